//! The steps after the commit: revocations, then instances, profiles, roles and policies, users before the used.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{Address, Principal, name_in_arn};

use super::{Draft, retirement::is_replaced};
use crate::{
    api::Change,
    inventory::{HeldGrant, HeldProfile, HeldRole, Holding},
    op::{Detach, Op, Owned, RoleContents},
    plan::{Stage, Step, StepId},
    store::owner_claimant,
    target::Target,
};

const INSTANCES_PER_CALL: usize = 50;

type Doomed<'a> = (&'a Holding, Stage);

pub fn plan(draft: &mut Draft<'_>, doomed: &[Doomed<'_>]) {
    let mut removal = Removal { draft, drained: BTreeMap::new(), freed_by: BTreeMap::new() };
    let doomed_roles: BTreeSet<_> =
        doomed.iter().filter_map(|(holding, _)| Some(&holding.role()?.entity.arn)).collect();
    for &(holding, stage) in doomed {
        if let Some(grant) = holding.grant().filter(|grant| !doomed_roles.contains(&grant.role)) {
            let step = removal.ungrant(holding, stage, grant);
            removal.draft.revocations.push((Target::role(&grant.role), step));
        }
    }
    removal.revocations();
    removal.instances(doomed);
    for &(holding, stage) in doomed {
        holding.profile().inspect(|profile| removal.profile(holding, stage, profile, doomed));
    }
    for &(holding, stage) in doomed {
        holding.role().inspect(|role| removal.role(holding, stage, role, doomed));
    }
    for &(holding, stage) in doomed.iter().filter(|(holding, _)| holding.policy().is_some()) {
        removal.policy(holding, stage);
    }
}

struct Removal<'d, 'a> {
    draft: &'d mut Draft<'a>,
    drained: BTreeMap<Target, Option<StepId>>,
    /// For an ARN: the steps that take its users away.
    freed_by: BTreeMap<String, Vec<StepId>>,
}

impl Removal<'_, '_> {
    fn add(&mut self, step: Step) -> StepId {
        let freed = match &step.op {
            Some(Op::Detach(detach)) => Some(detach.policy.clone()),
            _ => None,
        };
        let id = self.draft.add(step);
        freed.into_iter().for_each(|arn| self.freed_by.entry(arn).or_default().push(id));
        id
    }

    fn freed(&self, arn: &str) -> Vec<StepId> {
        self.freed_by.get(arn).cloned().unwrap_or_default()
    }

    fn step(&self, holding: &Holding, stage: Stage, change: Change, summary: String) -> Step {
        let reason = match holding.is_live() {
            true if is_replaced(self.draft, holding) => "it is replaced",
            true => "it is no longer in the spec",
            false => "an earlier run replaced it or left it behind",
        };
        Step::new(&holding.address, change, summary).stage(stage).because(reason)
    }

    fn delete(&self, holding: &Holding, stage: Stage, noun: &str, op: impl FnOnce(Owned) -> Op) -> Step {
        let arn = holding.describe();
        let id = holding.role().and_then(|role| role.id.clone());
        (self.step(holding, stage, Change::Delete, format!("delete {noun} {}", name_in_arn(&arn))))
            .shows(json!({"arn": arn}), Value::Null)
            .op(op(Owned { arn, token: holding.token.clone(), id }))
            .removes(&holding.token)
    }

    fn drain(&mut self, role: &Target, address: &Address) -> Option<StepId> {
        let draft = &mut *self.draft;
        *self.drained.entry(role.clone()).or_insert_with(|| {
            let seconds = draft.drains.get(role).copied().filter(|seconds| *seconds > 0)?;
            let pause = Step::pause(address, seconds, format!("drain for {seconds} s")).stage(Stage::Tidy);
            Some(draft.add(pause.because("invocations may still be running on the old role")))
        })
    }

    fn revocations(&mut self) {
        let mut revoked: BTreeMap<Target, (Address, Vec<StepId>)> = BTreeMap::new();
        for (target, step) in std::mem::take(&mut self.draft.revocations) {
            let address = step.resource.clone();
            // A role that gets its boundary after the commit also gets its new policies then, and those come first.
            let after = self.draft.changes_of(&target).into_iter().chain(self.drain(&target, &address));
            let id = self.add(step.after(after));
            // Even a step that means to leave a policy detaches it, if the other claimants have gone by then.
            revoked.entry(target).or_insert((address, Vec::new())).1.push(id);
        }
        for (address, steps) in revoked.into_values() {
            self.add(self.draft.settling(&address).stage(Stage::Revoke).after(steps));
        }
    }

    fn ungrant(&self, holding: &Holding, stage: Stage, grant: &HeldGrant) -> Step {
        let summary = format!("remove the grant to {} from bucket {}", name_in_arn(&grant.role), grant.bucket);
        (self.step(holding, stage, Change::Detach, summary).removes(&holding.token))
            .op(Op::SetGrant { bucket: grant.bucket.clone(), sid: grant.sid.clone(), statements: Vec::new() })
            .shows(json!({"document": grant.document()}), Value::Null)
    }

    fn instances(&mut self, doomed: &[Doomed<'_>]) {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(holding, stage) in doomed {
            if let Some(held) = holding.instance() {
                // One without an id has a step to itself, since a step remembers one id that it has found.
                let alone = held.id.is_none().then_some(&holding.token);
                groups.entry((&holding.address, stage == Stage::Tidy, alone)).or_default().push((holding, stage, held));
            }
        }
        for part in groups.values().flat_map(|group| group.chunks(INSTANCES_PER_CALL)) {
            let (first, stage, _) = part[0];
            let ids: Vec<_> = part.iter().filter_map(|(.., held)| held.id.clone()).collect();
            let tokens = if ids.is_empty() { vec![first.token.clone()] } else { Vec::new() };
            let summary = match part.len() {
                1 => format!("terminate {}", first.describe()),
                count => format!("terminate {count} instances"),
            };
            let step = self.step(first, stage, Change::Terminate, summary).shows(json!({"ids": ids}), Value::Null);
            let step =
                part.iter().fold(step.op(Op::Terminate { ids, tokens }), |step, (own, ..)| step.removes(&own.token));
            let id = self.add(step);
            for profile in part.iter().filter_map(|(.., held)| held.profile.clone()) {
                self.freed_by.entry(profile).or_default().push(id);
            }
        }
    }

    fn profile(&mut self, holding: &Holding, stage: Stage, held: &HeldProfile, doomed: &[Doomed<'_>]) {
        let (profile, role) = (held.entity.arn.clone(), held.role.clone());
        // An instance that is on it against the inventory's word may be among the doomed too.
        let strays = doomed
            .iter()
            .filter_map(|(holding, _)| holding.instance()?.profile.as_ref())
            .flat_map(|arn| self.freed(arn));
        let guard =
            (self.step(holding, stage, Change::Check, format!("confirm that no instance uses {}", held.entity.name())))
                .op(Op::ConfirmProfileUnused { profile: profile.clone() })
                .after(strays.collect::<Vec<_>>());
        let guard = self.add(guard);
        let empty = (self.step(holding, stage, Change::Detach, format!("take role {} out", name_in_arn(&role))))
            .op(Op::RemoveRoleFromProfile { profile, role: role.clone() })
            .shows(json!({"role": role}), Value::Null);
        let emptied = self.add(empty.writes(&holding.token).after([guard]));
        self.freed_by.entry(role.clone()).or_default().push(emptied);
        self.add(
            self.delete(holding, stage, "instance profile", |profile| Op::DeleteProfile { profile, role })
                .after([emptied]),
        );
    }

    fn role(&mut self, holding: &Holding, stage: Stage, held: &HeldRole, doomed: &[Doomed<'_>]) {
        let (role, target, scene) = (&held.entity.arn, holding.target(), self.draft.scene);
        let claimant = owner_claimant(scene.deployment);
        let claimed =
            self.draft.seen.attached.get(&target).into_iter().flat_map(|attached| attached.claimed_by(&claimant));
        let policies: BTreeSet<_> = held.policies.iter().chain(claimed).cloned().collect();
        let inline: BTreeSet<_> = held.inline_policies.keys().chain(&held.former_inline_policies).cloned().collect();
        let profiles = scene.holdings.iter().filter_map(Holding::profile).filter(|profile| profile.role == *role);
        let contents = RoleContents {
            policies: policies.iter().cloned().collect(),
            inline_policies: inline.iter().cloned().collect(),
            profiles: profiles.map(|profile| profile.entity.arn.clone()).collect(),
        };
        let functions = held.functions.iter().cloned().collect();
        let revoked = (0..self.draft.plan.steps.len()).filter(|&id| {
            matches!(&self.draft.plan.steps[id].op, Some(Op::Detach(detach)) if Target::principal(&detach.principal) == target)
        });
        let guard =
            (self.step(holding, stage, Change::Check, format!("confirm that nothing uses {}", held.entity.name())))
                .op(Op::ConfirmRoleUnused { role: role.clone(), functions, contents: Some(contents.clone()) })
                .after(revoked.collect::<Vec<_>>())
                .after(self.freed(role))
                .after(self.drain(&target, &holding.address));
        let guard = self.add(guard);

        let mut strips = Vec::new();
        for &(holding, stage) in doomed {
            strips.extend(
                holding.grant().filter(|grant| grant.role == *role).map(|grant| self.ungrant(holding, stage, grant)),
            );
        }
        for policy in policies {
            let step = self.step(holding, stage, Change::Detach, format!("detach policy {}", name_in_arn(&policy)));
            let step = step.shows(json!({"policy": policy}), Value::Null).writes(&holding.token);
            let principal = Principal::role(held.entity.name());
            strips.push(step.op(Op::Detach(Detach { principal, policy, claimant: claimant.clone(), as_owner: true })));
        }
        let shown = self.draft.seen.inline_policies.get(&target);
        let may_be_there = |name: &String| {
            shown.is_some_and(|shown| shown.contains_key(name))
                || (holding.is_recent(scene.now) && held.inline_policies.contains_key(name))
        };
        for name in inline.into_iter().filter(may_be_there) {
            let step = self
                .step(holding, stage, Change::Detach, format!("delete inline policy {name}"))
                .writes(&holding.token);
            strips.push(
                step.shows(json!({"name": name}), Value::Null).op(Op::DeleteInlinePolicy { role: role.clone(), name }),
            );
        }
        let stripped: Vec<_> = strips.into_iter().map(|step| self.add(step.after([guard]))).collect();
        self.add(
            self.delete(holding, stage, "role", |role| Op::DeleteRole { role, contents })
                .after(stripped)
                .after([guard]),
        );
    }

    fn policy(&mut self, holding: &Holding, stage: Stage) {
        let arn = holding.describe();
        let detached_from = (self.draft.plan.steps.iter())
            .filter_map(|step| if let Some(Op::Detach(detach)) = &step.op { Some((step, detach)) } else { None })
            .filter(|(step, detach)| detach.policy == arn && step.change != Change::Forget)
            .map(|(_, detach)| Target::principal(&detach.principal))
            .collect();
        self.add(
            self.delete(holding, stage, "policy", |policy| Op::DeletePolicy { policy, detached_from })
                .after(self.freed(&arn)),
        );
    }
}
