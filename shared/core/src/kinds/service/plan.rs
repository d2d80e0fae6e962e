use std::collections::BTreeMap;

use serde_json::json;
use settle_spec::{Address, ECS_TASKS, GuardList, Lifecycle, Section, Service, name_in_arn};

use super::observe;
use crate::{
    model::{
        Change, GivenRole, HeldResource, HeldService, Holding, Kind, Op, RevisionFacts, RoleField, RolloutState,
        ServiceChange, ServiceName, ServiceView, Step, Switch, Target, of_kind,
    },
    toolkit::{DRIFTED, Draft, SPEC_CHANGED},
};

const BY_ITS_OWNER: &str = "Take it out of `services` and give it the new role with its own tools. \
    `retire: 6h` under `options` keeps the old role meanwhile.";

/// The move of one service to other roles.
struct Move<'a> {
    address: &'a Address,
    token: &'a str,
    old: Option<&'a Holding>,
    view: &'a ServiceView,
    running: &'a RevisionFacts,
    /// The roles that we set, or put back. `None` is no role.
    wanted: BTreeMap<RoleField, Option<String>>,
    reason: &'static str,
}

pub fn plan(draft: &mut Draft<'_>, key: &str, service: &Service) {
    let (address, name) = (&Section::Services.at(key), observe::name_of(service));
    draft.require_unclaimed(&Target::service(&name), address);
    let references = RoleField::ALL.into_iter().zip([&service.task_role, &service.execution_role]);
    let roles: BTreeMap<_, _> = references
        .filter_map(|(field, role)| Some((field, draft.use_role(role.as_ref()?, Some(ECS_TASKS), address))))
        .collect();
    if is_closed(draft, &name, address) {
        return;
    }
    let Some(view) = draft.seen.services.get(&Target::service(&name)) else {
        return draft.refuse_absent(address, format!("the service {} in the cluster {}", name.name, name.cluster));
    };
    let Some(running) = running_revision(draft, view, address) else { return };
    let (old, recorded) =
        of_kind(draft.scene.holdings, Holding::service).find(|(_, held)| held.service == name).unzip();
    let token = &draft.token(old, &name);
    let given = |field| recorded.and_then(|held| held.roles.get(field));

    let mut wanted: BTreeMap<_, _> = roles.iter().map(|(field, role)| (*field, Some(role.clone()))).collect();
    if let Some((old, held)) = old.zip(recorded) {
        for (field, given) in held.roles.iter().filter(|(field, _)| !roles.contains_key(field)) {
            wanted.insert(*field, role_to_put_back(draft, old, &name, given, running.roles.get(field)));
        }
    }
    let is_as_recorded = wanted.iter().all(|(field, role)| given(field).map(|given| &given.role) == role.as_ref());
    let reason = if is_as_recorded { DRIFTED } else { SPEC_CHANGED };
    Move { address, token, old, view, running, wanted, reason }.plan(draft);

    let hold = |(field, role): (&RoleField, &String)| {
        let first_role = recorded.and_then(|held| held.roles.get(field)).map(|given| given.first_role.as_ref());
        (*field, GivenRole { role: role.clone(), first_role: first_role.unwrap_or(running.roles.get(field)).cloned() })
    };
    let held = HeldService { service: name, roles: roles.iter().map(hold).collect() };
    draft.hold(old, token, address, Lifecycle::default(), HeldResource::Service(held));
}

/// Takes a service that has left the spec off our roles. It keeps whatever else its owner has released.
pub fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldService) {
    let (address, name) = (&old.address, &held.service);
    is_closed(draft, name, address);
    let Some(view) = draft.seen.services.get(&Target::service(name)) else { return };
    let Some(running) = running_revision(draft, view, address) else { return };
    let to_put_back =
        |(field, given): (&RoleField, _)| (*field, role_to_put_back(draft, old, name, given, running.roles.get(field)));
    let wanted = held.roles.iter().map(to_put_back).collect();
    let reason = "it left the spec, so its first role is put back";
    if (Move { address, token: &old.token, old: Some(old), view, running, wanted, reason }).plan(draft) {
        draft.put_back.insert(&old.token);
    }
}

fn is_closed(draft: &mut Draft<'_>, name: &ServiceName, address: &Address) -> bool {
    let arn = observe::arn(name, draft.scene.account);
    draft.refuse_if_closed(GuardList::ManagedServices, &arn, &Target::service(name), address)
}

fn running_revision<'a>(draft: &mut Draft<'a>, view: &ServiceView, address: &Address) -> Option<&'a RevisionFacts> {
    let running = draft.seen.revisions.get(&view.task_definition);
    if running.is_none() {
        let message = format!("the service {} has no task definition that could be copied", view.name);
        draft.refuse(Kind::Invalid, address, message, BY_ITS_OWNER);
    }
    running
}

/// If somebody has moved the service off our role since, it stays on the role that they chose.
fn role_to_put_back(
    draft: &mut Draft<'_>,
    old: &Holding,
    service: &ServiceName,
    given: &GivenRole,
    current: Option<&String>,
) -> Option<String> {
    let is_ours = |arn: &&String| {
        old.may_use(&Target::role(arn)) || draft.scene.held(Holding::role).any(|own| own.entity.arn == **arn)
    };
    match (current.filter(is_ours), &given.first_role) {
        (None, _) => current.cloned(),
        (Some(_), Some(first)) if draft.seen.lasting_role(first).is_none() => {
            draft.warn(&old.address, format!("{first} no longer exists, so {service} stays on its present role"));
            current.cloned()
        }
        (Some(_), first) => first.clone(),
    }
}

impl Move<'_> {
    /// Adds the steps to register a revision and to roll it out. Returns whether there was anything to do.
    fn plan(&self, draft: &mut Draft<'_>) -> bool {
        let (address, name) = (self.address, &self.view.name);
        let switch = |(field, to): (&RoleField, &Option<String>)| {
            (*field, Switch { from: self.running.roles.get(field).cloned(), to: to.clone() })
        };
        let mut change = ServiceChange { service: name.clone(), switches: self.wanted.iter().map(switch).collect() };
        if change.switches.values().all(|switch| switch.from == switch.to) {
            return self.await_unconfirmed_rollout(draft, change);
        }
        change.switches.retain(|_, switch| switch.from != switch.to);
        let undo = self.undo_of(draft, &change);
        self.require_movable(draft, &change, undo.is_some());
        self.warn_of_side_effects(draft);

        // The new tasks start with the role that stays too, so that must have settled as well.
        let roles = change.applied_to(&self.running.roles);
        let settled: Vec<_> = roles.values().filter_map(|role| draft.settle_role(role, address)).collect();
        let register = (self.step(format!("register a revision of {name} with {}", change.describe())))
            .op(Op::RegisterRevision(change.clone()))
            .undo(Op::DeregisterRevision(change.clone()))
            .after(settled)
            .because("a revision keeps its roles");
        let register = draft.add(register);
        let outlasts_old_tasks = change.old_roles().any(|role| may_lose_permissions(draft, role));
        let roll_out = (self.step(format!("roll it out to {name}")))
            .op(Op::RollOut { change, register: Some(register), outlasts_old_tasks })
            .undo(undo.map(|change| Op::RollOut { change, register: None, outlasts_old_tasks: false }))
            .after([register])
            .shows(json!(self.running.roles), json!(roles))
            .because(self.reason);
        draft.add(roll_out);
        true
    }

    /// The service has its roles, but a rollout that brings them may not be over. A later release is its owner's affair.
    fn await_unconfirmed_rollout(&self, draft: &mut Draft<'_>, change: ServiceChange) -> bool {
        let is_confirmed = self.reason == DRIFTED && !self.follows_stuck_run();
        let has_other_roles = |arn| {
            draft.seen.revisions.get(arn).is_some_and(|it| {
                change.switches.iter().any(|(field, switch)| it.roles.get(field) != switch.to.as_ref())
            })
        };
        if is_confirmed || !self.view.revisions().any(has_other_roles) {
            return false;
        }
        let step = Step::new(self.address, Change::Check, format!("wait for the rollout of {}", self.view.name))
            .op(Op::RollOut { change, register: None, outlasts_old_tasks: false })
            .because("tasks with another role may still run");
        draft.add(step);
        true
    }

    fn undo_of(&self, draft: &mut Draft<'_>, change: &ServiceChange) -> Option<ServiceChange> {
        let mut switches = BTreeMap::new();
        for (field, switch) in &change.switches {
            if let Some(from) = &switch.from {
                if draft.seen.lasting_role(from).is_none() && !draft.may_be_too_new_to_see(&Target::role(from)) {
                    draft.warn(
                        self.address,
                        format!("its role {from} no longer exists, so a rollback cannot put it back"),
                    );
                    continue;
                }
                draft.require_restorable(from, self.address);
            }
            switches.insert(*field, switch.reversed());
        }
        (!switches.is_empty()).then(|| ServiceChange { service: change.service.clone(), switches })
    }

    fn require_movable(&self, draft: &mut Draft<'_>, change: &ServiceChange, can_be_undone: bool) {
        let ServiceView { name, controller, strategy, task_definition, .. } = self.view;
        // ECS asks for the right to pass a role that stays, too.
        for role in change.applied_to(&self.running.roles).values() {
            draft.require_listed(GuardList::PassableRoles, role, self.address);
        }
        // A repair or a put-back waits for the rollout instead. And one that fails may need this very change to end.
        let may_fail_for_its_role = self.view.is_failing() && (self.old.is_some() || !can_be_undone);
        let may_wait = self.reason != SPEC_CHANGED || self.follows_stuck_run() || may_fail_for_its_role;
        let (kind, why, hint) = if controller != "ECS" {
            (
                Kind::Invalid,
                format!("its deployment controller is {controller}, so ECS takes no revision from us"),
                BY_ITS_OWNER,
            )
        } else if self.view.is_express {
            (Kind::Invalid, "it is an Express service, whose task definition ECS manages".into(), BY_ITS_OWNER)
        } else if strategy != "ROLLING" {
            (
                Kind::Invalid,
                format!("its strategy is {strategy}, and settle can only follow and undo ROLLING"),
                BY_ITS_OWNER,
            )
        } else if !self.running.is_active {
            let why = format!(
                "its revision {} is deregistered, so a rollback could not return to it",
                name_in_arn(task_definition)
            );
            (Kind::Invalid, why, "Put the service on an active revision first.")
        } else if self.view.state() != RolloutState::Completed && !may_wait {
            let hint = "Apply again once it has completed. If it is failing, put the service on a revision that works.";
            (Kind::Conflict, "another rollout of it is under way, or has failed".into(), hint)
        } else {
            return;
        };
        draft.refuse(kind, self.address, format!("the service {name} cannot be moved: {why}"), hint);
    }

    fn warn_of_side_effects(&self, draft: &mut Draft<'_>) {
        if self.view.desired_count == 0 {
            let message =
                format!("{} has a desired count of 0, so no task will show that ECS can use the role", self.view.name);
            draft.warn(self.address, message);
        }
        if !self.running.floating_images.is_empty() {
            let images = self.running.floating_images.join(", ");
            draft.warn(self.address, format!("the rollout pulls {images} afresh, which may bring newer code"));
        }
    }

    fn follows_stuck_run(&self) -> bool {
        self.old.is_some_and(|old| !old.possible_writes.is_empty())
    }

    fn step(&self, summary: String) -> Step {
        Step::new(self.address, Change::Update, summary).writes(self.token)
    }
}

/// Whether this plan may take something from the role and leave the role itself. A deletion has a check of its own.
fn may_lose_permissions(draft: &Draft<'_>, role: &String) -> bool {
    let target = Target::role(role);
    let loses_grant = draft.scene.holdings.iter().any(|it| it.grantee() == Some(role) && !draft.plan.holds(&it.token));
    let is_leaving = draft.leaving_entities().iter().any(|holding| holding.target() == target);
    draft.revocations.iter().any(|(revoked, _)| *revoked == target) || (loses_grant && !is_leaving)
}
