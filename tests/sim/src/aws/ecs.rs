//! Task definitions, services, and rollouts that take time and can fail.
//!
//! A rollout starts all its tasks at once. It completes when they run, and the old tasks stop some time after that.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_core::{
    Time,
    ports::{
        AwsResult, RoleField, Rollout, RolloutState, ServiceName, ServiceView, TaskDefinition, TaskRoles, TaskView,
    },
};
use settle_spec::name_in_arn;

use super::{Aws, EPOCH, Millis, Part, Timelines, folded, refuse};

pub const CLUSTER: &str = "prod";
const BREAKER_THRESHOLD: u32 = 3;
const FIRST_RETRY: Millis = 5_000;
const LONGEST_RETRY: Millis = 120_000;

#[derive(Default)]
pub struct Ecs {
    /// How each of its ARNs starts.
    arn_prefix: String,
    /// By family, oldest first.
    pub revisions: BTreeMap<String, Vec<Revision>>,
    pub services: Timelines<String, Service>,
    /// Whether a rollout is undone once three of its tasks have failed.
    pub has_circuit_breakers: bool,
    /// The `stopCode` and the reason with which each task on a role fails whose ARN contains the text.
    pub failures: BTreeMap<String, (&'static str, String)>,
    /// When each rollout that is under way next tries to start its tasks, by its service.
    due: BTreeMap<String, Millis>,
}

#[derive(Clone)]
pub struct Revision {
    pub roles: TaskRoles,
    /// `release` in it stands for the code.
    pub settings: Value,
    pub is_active: bool,
}

#[derive(Clone)]
pub struct Service {
    pub view: ServiceView,
    pub tasks: Vec<Task>,
    /// The revision of its last completed rollout.
    last_good: String,
}

#[derive(Clone)]
pub struct Task {
    number: usize,
    pub revision: String,
    created_at: Millis,
    /// When it was told to stop, and when it has.
    pub stop: Option<(Millis, Millis)>,
    failure: Option<(&'static str, String)>,
}

impl Ecs {
    pub(super) fn in_account(account: &settle_spec::Account) -> Self {
        Self { arn_prefix: account.arn("ecs", ""), ..Self::default() }
    }
    /// By an ARN, `FAMILY:REVISION`, or a family for its latest active revision.
    pub fn find(&self, name: &str) -> Option<(String, &Revision)> {
        let (family, number) = name_in_arn(name).split_once(':').unwrap_or((name, ""));
        let all = self.revisions.get(family)?;
        let index = match number.parse::<usize>() {
            Ok(number) => number.checked_sub(1)?,
            Err(_) => all.iter().rposition(|revision| revision.is_active)?,
        };
        Some((format!("{}task-definition/{family}:{}", self.arn_prefix, index + 1), all.get(index)?))
    }

    pub fn revision(&self, arn: &str) -> &Revision {
        self.find(arn).expect("a service runs only what was registered").1
    }

    /// The revision that the service is on, or is moving to.
    pub fn current(&self, service: &str) -> &Revision {
        self.revision(&self.services.get(&service.into()).expect("the service exists").view.task_definition)
    }

    /// Until when a task runs as the role. For ever, if a service would start another.
    pub fn needs_until(&self, role: &str) -> Option<Millis> {
        let has_it = |revision: &str| self.revision(revision).roles.values().any(|arn| arn == role);
        let of_service = |(_, service): (_, &Service)| {
            let tasks = service.tasks.iter().filter(|task| task.failure.is_none() && has_it(&task.revision));
            let ends = tasks.map(|task| task.stop.map_or(Millis::MAX, |(_, stopped_at)| stopped_at));
            ends.chain(has_it(&service.view.task_definition).then_some(Millis::MAX)).max()
        };
        self.services.all().filter_map(of_service).max()
    }
}

impl Service {
    fn start_tasks(&mut self, at: Millis) {
        for _ in 0..self.view.desired_count {
            self.add_task(at, None);
        }
        let rollout = &mut self.view.rollouts[0];
        (rollout.state, rollout.running_count) = (Some(RolloutState::Completed), self.view.desired_count);
        self.view.rollouts.truncate(1);
        self.last_good.clone_from(&self.view.task_definition);
    }

    fn add_task(&mut self, at: Millis, failure: Option<(&'static str, String)>) {
        let (number, revision) = (self.tasks.len(), self.view.task_definition.clone());
        self.tasks.push(Task {
            number,
            revision,
            created_at: at,
            stop: failure.is_some().then_some((at, at)),
            failure,
        });
    }

    fn begin_rollout(&mut self, revision: String, at: Millis) {
        let rollout = Rollout {
            task_definition: revision.clone(),
            created_at: wall_clock(at),
            state: Some(RolloutState::InProgress),
            state_reason: String::new(),
            running_count: 0,
            failed_tasks: 0,
        };
        self.view.task_definition = revision;
        self.view.rollouts.insert(0, rollout);
    }

    /// The last good rollout becomes the primary one again. Its tasks never stopped.
    fn trip_breaker(&mut self) {
        let failed = &mut self.view.rollouts[0];
        failed.state = Some(RolloutState::Failed);
        failed.state_reason = "ECS deployment circuit breaker: tasks failed to start.".into();
        let good = self.view.rollouts.iter().rposition(|it| it.task_definition == self.last_good);
        let good = self.view.rollouts.remove(good.expect("a rollout stays listed until another completes"));
        self.view.task_definition.clone_from(&self.last_good);
        self.view.rollouts.insert(0, good);
    }
}

impl Aws {
    /// With two tasks that run already.
    pub fn create_service(&mut self, name: &str, roles: &TaskRoles) {
        let settings =
            json!({"family": name, "release": 1, "containerDefinitions": [{"name": "app", "image": "app:1"}]});
        let revision = self.register_task_definition(&settings, roles);
        let view = ServiceView {
            name: ServiceName { cluster: CLUSTER.into(), name: name.into() },
            task_definition: String::new(),
            desired_count: 2,
            controller: "ECS".into(),
            strategy: "ROLLING".into(),
            is_express: false,
            has_circuit_breaker: false,
            rollouts: Vec::new(),
            events: Vec::new(),
        };
        let mut service = Service { view, tasks: Vec::new(), last_good: String::new() };
        service.begin_rollout(revision, self.now);
        service.start_tasks(self.now);
        self.ecs.services.set(name.into(), self.oldest_view(), Some(service));
    }

    pub fn services(&mut self, cluster: &str, names: &[String]) -> AwsResult<Vec<ServiceView>> {
        let moment = self.seen(self.delays.describe);
        if cluster != CLUSTER {
            return refuse(400, "ClusterNotFoundException", "Cluster not found.");
        }
        let has_circuit_breaker = self.ecs.has_circuit_breakers;
        let services = names.iter().filter_map(|name| self.ecs.services.at(name, moment));
        Ok(services.map(|service| ServiceView { has_circuit_breaker, ..service.view.clone() }).collect())
    }

    pub fn task_definition(&self, name: &str) -> AwsResult<TaskDefinition> {
        let Some((arn, Revision { roles, settings, is_active })) = self.ecs.find(name) else {
            return refuse(400, "ClientException", "Unable to describe task definition.");
        };
        Ok(TaskDefinition { arn, is_active: *is_active, roles: roles.clone(), settings: settings.clone() })
    }

    pub fn tasks(&mut self, only_of: Option<&str>) -> Vec<TaskView> {
        let moment = self.seen(self.delays.describe);
        let view = |service: &String, task: &Task| {
            let (stop_code, stopped_reason) =
                task.failure.clone().unwrap_or(("ServiceSchedulerInitiated", "Scaling activity".into()));
            TaskView {
                arn: format!("{}task/{CLUSTER}/{service}-{}", self.ecs.arn_prefix, task.number),
                task_definition: task.revision.clone(),
                role_overrides: TaskRoles::new(),
                created_at: wall_clock(task.created_at),
                is_told_to_stop: task.stop.is_some(),
                is_stopped: task.stop.is_some_and(|(_, stopped_at)| stopped_at <= moment),
                stop_code: stop_code.into(),
                stopped_reason,
            }
        };
        let services = self.ecs.services.all_at(moment).filter(|(name, _)| only_of.is_none_or(|only| only == *name));
        services.flat_map(|(name, service)| service.tasks.iter().map(|task| view(name, task))).collect()
    }

    pub fn register_task_definition(&mut self, settings: &Value, roles: &TaskRoles) -> String {
        let family = settings["family"].as_str().expect("a definition has a family");
        let revision = Revision { roles: roles.clone(), settings: settings.clone(), is_active: true };
        self.ecs.revisions.entry(family.into()).or_default().push(revision);
        self.ecs.find(family).expect("it was just added").0
    }

    pub fn deregister_task_definition(&mut self, arn: &str) -> AwsResult<()> {
        self.task_definition(arn)?;
        let (family, number) = name_in_arn(arn).split_once(':').expect("it is an ARN");
        let number: usize = number.parse().expect("it is an ARN");
        self.ecs.revisions.get_mut(family).expect("it was found")[number - 1].is_active = false;
        Ok(())
    }

    pub fn update_service(&mut self, name: &str, revision: &str) -> AwsResult<ServiceView> {
        self.update_service_as_of(name, revision, self.now)
    }

    /// Its owner rolls out an edited copy of the current revision. Every read shows that at once.
    pub fn release_service(&mut self, name: &str, edit: impl FnOnce(&mut Revision)) {
        let mut next = self.ecs.current(name).clone();
        edit(&mut next);
        let revision = self.register_task_definition(&next.settings, &next.roles);
        self.update_service_as_of(name, &revision, self.oldest_view()).expect("the revision is new");
    }

    fn update_service_as_of(&mut self, name: &str, revision: &str, visible_from: Millis) -> AwsResult<ServiceView> {
        let Some(mut service) = self.ecs.services.get(&name.into()).cloned() else {
            return refuse(400, "ServiceNotFoundException", "Service not found.");
        };
        if !self.task_definition(revision)?.is_active {
            return refuse(400, "ClientException", "TaskDefinition is inactive");
        }
        if service.view.task_definition != revision {
            service.begin_rollout(revision.into(), self.now);
            self.ecs.due.insert(name.into(), self.now + self.delays.task_start.draw(&mut self.rng));
        }
        let view = service.view.clone();
        self.ecs.services.set(name.into(), visible_from, Some(service));
        Ok(view)
    }

    /// Brings the rollouts up to the present.
    pub(crate) fn run_scheduler(&mut self) {
        while let Some((name, at)) =
            self.ecs.due.iter().find(|(_, at)| **at <= self.now).map(|(name, at)| (name.clone(), *at))
        {
            self.ecs.due.remove(&name);
            if let Some(mut service) = self.ecs.services.get(&name).cloned() {
                self.try_to_start(&name, &mut service, at);
                self.ecs.services.set(name, at, Some(service));
            }
        }
    }

    fn try_to_start(&mut self, name: &str, service: &mut Service, at: Millis) {
        if service.view.rollouts[0].state != Some(RolloutState::InProgress) {
            // The rollout that the breaker undid leaves the list.
            return service.view.rollouts.truncate(1);
        }
        let failure = self.why_tasks_fail(&service.view.task_definition, at).filter(|_| service.view.desired_count > 0);
        if failure.is_none() {
            let stopped_at = at + self.delays.task_stop.draw(&mut self.rng);
            for task in &mut service.tasks {
                task.stop.get_or_insert((at, stopped_at));
            }
            return service.start_tasks(at);
        }
        service.add_task(at, failure);
        service.view.rollouts[0].failed_tasks += 1;
        let failed = service.view.rollouts[0].failed_tasks;
        if self.ecs.has_circuit_breakers && failed >= BREAKER_THRESHOLD {
            service.trip_breaker();
        }
        self.ecs.due.insert(name.into(), at + (FIRST_RETRY * Millis::from(failed)).min(LONGEST_RETRY));
    }

    fn why_tasks_fail(&mut self, revision: &str, at: Millis) -> Option<(&'static str, String)> {
        let moment = at.saturating_sub(self.delays.iam_to_ecs.draw(&mut self.rng));
        self.ecs.revision(revision).roles.values().find_map(|arn| {
            let is_assumable = |moment| {
                let role = self.roles.at(&folded(arn), moment);
                role.is_some_and(|role| role.arn == *arn && role.settings.trust.trusts_service("ecs-tasks"))
            };
            if is_assumable(moment) && self.roles.at(&folded(arn), at).is_some() {
                return self
                    .ecs
                    .failures
                    .iter()
                    .find(|(text, _)| arn.contains(*text))
                    .map(|(_, failure)| failure.clone());
            }
            Some((
                "TaskFailedToStart",
                format!("ECS was unable to assume the role '{arn}' that was provided for this task."),
            ))
        })
    }

    pub(super) fn service_facts(&self, name: &String) -> Vec<(Part, String)> {
        if self.ecs.services.get(name).is_none() {
            return Vec::new();
        }
        let Revision { roles, settings, .. } = self.ecs.current(name);
        let role = |(field, arn): (&RoleField, _)| {
            (Part::RoleOf(field.noun().into()), format!("{name}: {} {arn}", field.noun()))
        };
        let release = (Part::ReleaseOf(name.clone()), format!("{name}: release {settings}"));
        roles.iter().map(role).chain([release]).collect()
    }
}

fn wall_clock(at: Millis) -> Time {
    Time(EPOCH.0 + at)
}
