//! Other writers in the account: neighbours who mind their own things, and vandals who cause drift.

use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use settle_core::drift;
use settle_spec::{Account, PolicyDocument, Principal, PrincipalKind};

use crate::{
    Actor, Sim, World,
    account::{self, LEGACY_PROFILE, LEGACY_ROLE, SHARED, TENANTS, allow, aws_policy},
    aws::{Aws, CLUSTER, Fields, Part, Role, Subject},
    sleep,
};

const VANDALS_POLICY: usize = 15;

impl Sim {
    /// Changes something that deployments share, and takes the change back after a while.
    pub async fn neighbour(self) {
        let pause = self.random(1_000..60_000);
        let tenant = TENANTS[self.random(0..5).saturating_sub(2) as usize];
        match self.random(0..8) {
            4 | 5 => self.release_when_safe(Subject::Service(format!("svc-{tenant}"))).await,
            6 => self.release_when_safe(Subject::Group(format!("grp-{tenant}"))).await,
            7 => self.world().scale_out(&format!("grp-{tenant}")),
            0 => {
                let function = format!("fn-{tenant}");
                self.release(&function, 2).await;
                sleep(pause).await;
                self.release(&function, 1).await;
            }
            1 => self.world().add_bucket_statement(),
            _ => {
                let kind = [PrincipalKind::Role, PrincipalKind::User, PrincipalKind::Group][self.random(0..3) as usize];
                let (principal, policy) = (account::shared(kind), aws_policy(self.random(10..13) as usize));
                let busy_for = self.random(100..5_000);
                let mut world = self.world();
                let until = world.aws.now + busy_for;
                world.account.busy_until.insert(principal.to_string(), until);
                world.as_neighbour(&Subject::attachment(&principal, &policy), |aws| {
                    aws.attach_policy(&principal, &policy).is_ok()
                });
            }
        }
    }

    /// Updates the function's code, as soon as Lambda lets it.
    pub async fn release(&self, function: &str, release: u32) {
        while self.world().aws.update_function(function, |next| next.release = release).is_err() {
            sleep(1000).await;
        }
        self.world().note(format_args!("a neighbour puts release {release} on {function}"));
    }

    /// The owner of a service or a group releases new code, with whatever role or profile it has at that moment.
    ///
    /// Neither has a conditional write. So this waits until `settle` is not between a read and a write of its own.
    pub async fn release_when_safe(&self, subject: Subject) {
        while self.world().is_being_switched(&subject) {
            sleep(100).await;
        }
        let mut world = self.world();
        match &subject {
            Subject::Service(name) => world.aws.release_service(name, |revision| {
                revision.settings["release"] = json!(revision.settings["release"].as_u64().map(|release| release + 1));
            }),
            _ => world.aws.release_group(subject.name(), |version| version.release += 1),
        }
        world.disturbs("Release", true);
        world.note(format_args!("its owner releases to {subject:?}"));
    }

    /// Damages something that the deployment manages, as CloudTrail then reports. `false` when there is nothing to.
    pub async fn vandalize(&self, deployment: &str) -> bool {
        let Some(changed) = self.world().vandalize(deployment) else { return false };
        sleep(self.random(5_000..15_000)).await;
        self.report_change(changed).await;
        true
    }

    pub async fn report_change(&self, changed: drift::Subject) {
        let Account { id, region, .. } = self.world().aws.account.clone();
        let report = async |env| drift::on_change_in(&env, Some(&id), Some(&region), &[changed]).await;
        let _ = self.invoke(Actor::outside_runs("drift"), report).await;
    }

    /// The drift function's schedule, for so many minutes.
    pub async fn check_drift(&self, minutes: u32) {
        for _ in 0..minutes {
            sleep(60_000).await;
            let _ = self.invoke(Actor::outside_runs("drift"), async |env| drift::check_due(&env).await).await;
        }
    }
}

impl World {
    /// From now on, what `change` makes true of the subject is not ours to remove.
    pub fn as_neighbour(&mut self, subject: &Subject, change: impl FnOnce(&mut Aws) -> bool) {
        let before = self.aws.facts_of(subject);
        if self.aws.truly(change) {
            self.disturbs("Neighbour", true);
            self.note(format_args!("a neighbour changes {subject:?}"));
            self.audit.theirs.extend(self.aws.facts_of(subject).into_iter().filter(|fact| !before.contains(fact)));
        }
    }

    /// Changes what the deployment manages, and puts each field that changes on the checks' record.
    pub fn as_vandal<T>(&mut self, deployment: &str, change: impl FnOnce(&mut Aws) -> T) -> T {
        let before = self.aws.fields();
        let result = self.aws.truly(change);
        self.record_vandalism(deployment, before.edits_to(&self.aws.fields()));
        result
    }

    /// A run never deletes a role that holds somebody else's policy, so somebody has to take it off.
    pub(crate) fn detach_vandals_policy(&mut self) {
        let policy = aws_policy(VANDALS_POLICY);
        self.aws.truly(|aws| {
            for holder in aws.policy_holders(&policy).unwrap_or_default() {
                aws.detach_policy(&holder, &policy).expect("it is attached");
            }
        });
    }

    /// If a stuck rollback has left a role adopted, its owner deletes it and makes another of its name. From then on
    /// the account must end with the new role. Returns whether there was such a role.
    pub(crate) fn replace_half_adopted_role(&mut self, tenant: &str, at_first: &mut Fields) -> bool {
        let name = format!("old-role-{tenant}");
        let subject = Subject::role(&name);
        if self.aws.owner(&subject).is_none() || self.audit.has_adopted(&subject) {
            return false;
        }
        self.aws.truly(|aws| {
            let boundary = aws.roles.get(&name).and_then(|role| role.settings.permissions_boundary.clone());
            aws.roles.set(name.clone(), aws.now, None::<Role>);
            account::create_outside_role(aws, &name, "/", &["glue"]).expect("its name is free");
            if let Some(boundary) = boundary {
                aws.put_boundary(&name, &boundary).expect("it exists");
            }
        });
        self.disturbs("RoleReplaced", true);
        self.note(format_args!("its owner replaces {name}"));
        let trust = subject.field(Part::Trust);
        at_first.0.insert(trust.clone(), self.aws.facts_about(&trust));
        self.audit.theirs.extend(self.aws.facts_about(&trust));
        true
    }

    fn is_being_switched(&self, subject: &Subject) -> bool {
        let is_switching = |function: &&str| ["roll-out-service", "switch-launch-template"].contains(function);
        self.running_functions.values().any(is_switching) || self.audit.has_write_on_its_way(subject, self.aws.now)
    }

    fn scale_out(&mut self, group: &str) {
        self.aws.scale_out(group);
        self.disturbs("ScaleOut", true);
        self.note(format_args!("{group} launches an instance"));
    }

    /// S3 has no conditional write, so an outside writer can only be safe while no run is under way.
    fn add_bucket_statement(&mut self) {
        if !self.executions.running().is_empty() {
            return;
        }
        let (now, delay) = (self.aws.now, self.aws.delays.describe.1);
        self.as_neighbour(&Subject::Bucket(SHARED.into()), |aws| {
            let Some(Some(mut policy)) = aws.buckets.get(&SHARED.into()).cloned() else { return false };
            let Some(Value::Array(statements)) = policy.get_mut("Statement") else { return false };
            let resource = format!("arn:aws:s3:::shared/private-{now}/*");
            statements.push(json!({"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": resource}));
            aws.buckets.set(SHARED.into(), now.saturating_sub(delay), Some(Some(policy)));
            true
        });
    }

    fn vandalize(&mut self, deployment: &str) -> Option<drift::Subject> {
        let spec = self.audit.committed(deployment);
        let last = self.audit.ended.iter().rfind(|run| run.deployment == deployment)?;
        let outputs = last.outputs.clone();
        let entities = |section: &std::collections::BTreeMap<_, settle_core::api::Named>| {
            section.values().map(|named| named.name.clone()).collect::<Vec<_>>()
        };
        let mut targets: Vec<_> = entities(&outputs.roles).into_iter().map(Subject::Role).collect();
        targets.extend(entities(&outputs.instance_profiles).into_iter().map(Subject::Profile));
        targets.extend(outputs.policies.values().map(|named| Subject::Policy(named.arn.clone())));
        targets.extend(outputs.instances.values().flat_map(|fleet| fleet.ids.first().cloned()).map(Subject::Instance));
        targets.extend(spec.functions.values().map(|function| Subject::Function(function.function_name.clone())));
        targets.extend(spec.services.values().map(|service| Subject::Service(service.service_name.clone())));
        targets.extend(spec.auto_scaling_groups.values().map(|group| Subject::Group(group.group_name.clone())));
        let target = targets.choose(&mut self.aws.rng)?.clone();
        let choice = *[0, 1, 2].choose(&mut self.aws.rng)?;
        let changed = self.as_vandal(deployment, |aws| damage(aws, target.clone(), choice))?;
        if matches!(target, Subject::Service(_)) {
            self.audit.chosen_by_vandals.extend(
                self.aws.facts_of(&target).into_iter().filter(|fact| fact.ends_with(&self.aws.own(LEGACY_ROLE))),
            );
        }
        self.disturbs("Vandal", true);
        self.note(format_args!("a vandal damages {target:?} ({choice})"));
        Some(changed)
    }
}

fn damage(aws: &mut Aws, target: Subject, choice: u8) -> Option<drift::Subject> {
    match target {
        Subject::Role(name) => {
            let principal = Principal::role(&name);
            let done = match (choice, aws.attached_policies(&principal).ok()?.first()) {
                (0, Some(policy)) => aws.detach_policy(&principal, policy),
                (1, _) => aws.attach_policy(&principal, &aws_policy(VANDALS_POLICY)),
                _ => aws.update_trust(&name, &account::trust(&["ec2", "lambda", "glue"])),
            };
            done.ok().map(|()| drift::Subject::Role(name))
        }
        Subject::Policy(arn) => {
            aws.create_policy_version(&arn, &PolicyDocument(allow("*"))).ok().map(|_| drift::Subject::Policy(arn))
        }
        Subject::Profile(name) => {
            let role = aws.get_profile(&name).ok()?.role?;
            aws.remove_role_from_profile(&name, &role).ok().map(|()| drift::Subject::Profile(name))
        }
        Subject::Instance(id) => aws.terminate(std::slice::from_ref(&id)).ok().map(|()| drift::Subject::Instance(id)),
        Subject::Function(name) => {
            aws.set_role(&name, &aws.own(LEGACY_ROLE), None).ok().map(|()| drift::Subject::Function(name))
        }
        Subject::Service(name) => {
            let legacy = aws.own(LEGACY_ROLE);
            aws.release_service(&name, |revision| {
                revision.roles.values_mut().for_each(|role| role.clone_from(&legacy))
            });
            Some(drift::Subject::Service { cluster: CLUSTER.into(), name })
        }
        Subject::Group(name) if choice == 0 => {
            let member = aws.group(&name)?.view.members.pop()?;
            let association = aws.associations(std::slice::from_ref(&member)).pop()?;
            aws.replace_association(&association.id, &aws.own(LEGACY_PROFILE))
                .ok()
                .map(|()| drift::Subject::GroupMember(member))
        }
        Subject::Group(name) => {
            aws.release_group(&name, |version| version.profile = Some("legacy".into()));
            Some(drift::Subject::AutoScalingGroup(name))
        }
        _ => None,
    }
}
