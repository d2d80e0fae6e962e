//! A plan under construction, and the bookkeeping that the kinds share.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;
use settle_spec::{Address, GuardList, Lifecycle, Problem, Seconds, Tags};

use super::{
    field::{DRIFTED, VANISHED},
    scene::Scene,
};
use crate::model::{
    Change, DEPLOYMENT_TAG, EntityType, Fault, HeldEntity, HeldResource, Holding, INSTALLATION_TAG, Kind, Observed, Op,
    Plan, RESOURCE_TAG, Stage, Standing, Step, StepId, TOKEN_TAG, Target, Warning, digest, join_hints,
};

pub struct Draft<'a> {
    pub scene: &'a Scene<'a>,
    pub seen: &'a Observed,
    pub plan: Plan,
    pub identities: BTreeMap<Address, Identity<'a>>,
    /// The step after which a new policy or role exists, or a profile has its role.
    pub made_by: BTreeMap<Target, StepId>,
    /// Steps that take a permission from something that stays. They are added last, once the drains are known.
    pub revocations: Vec<(Target, Step)>,
    /// Roles that a consumer leaves, and for how long it may go on using them.
    pub drains: BTreeMap<Target, Seconds>,
    /// Each pair of a function and an alias, or `$LATEST`, that this plan moves to another role.
    pub moved_aliases: BTreeSet<(String, String)>,
    /// Existing profiles that get their role in this plan. Their instances must be associated again.
    pub refilled_profiles: BTreeSet<String>,
    /// Tokens of old holdings whose earlier setting this plan puts back.
    pub put_back: BTreeSet<&'a str>,
    changes: BTreeMap<Target, PermissionChanges>,
    settle_pauses: BTreeMap<Target, Option<StepId>>,
    refusal: Option<Refusal>,
}

/// The role, policy or profile that a key of the spec stands for.
#[derive(Clone)]
pub struct Identity<'a> {
    pub address: Address,
    pub entity_type: EntityType,
    pub token: String,
    pub entity: HeldEntity,
    pub origin: Origin,
    /// Set with [`Origin::Held`] and [`Origin::Vanished`].
    pub held: Option<&'a Holding>,
    /// Whether we wrote it so recently that reads of it may be stale.
    pub is_recent: bool,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    New,
    /// It takes the place of the entity with the ARN `old`.
    Replacement {
        old: String,
        reason: String,
    },
    Held,
    /// It is held, but AWS does not show it. It is made again under its name, which is harmless if the read was stale.
    Vanished,
    Adopted,
}

/// The steps that change what one role, user, group or policy allows.
#[derive(Clone)]
pub struct PermissionChanges {
    /// The resource that the pause after them is shown under.
    pub address: Address,
    pub steps: Vec<StepId>,
}

/// Why the plan must not run.
pub struct Refusal {
    pub kind: Kind,
    pub problems: Vec<Problem>,
    /// The only problems are resources of somebody else's that are absent or in doubt. That may change in a moment.
    pub may_appear: bool,
}

impl Refusal {
    pub fn fault(self) -> Fault {
        self.kind.of_problems(self.problems)
    }
}

impl PermissionChanges {
    pub fn none(address: &Address) -> Self {
        Self { address: address.clone(), steps: Vec::new() }
    }
}

impl<'a> Draft<'a> {
    pub fn new(scene: &'a Scene<'a>, seen: &'a Observed) -> Self {
        let recent = scene.holdings.iter().filter(|holding| holding.is_recent(scene.now));
        let unsettled_since = scene.unsettled_since.filter(|since| scene.now < since.plus(scene.options.settle));
        Self {
            scene,
            seen,
            plan: Plan { fresh: recent.map(Holding::target).collect(), unsettled_since, ..Plan::default() },
            identities: BTreeMap::new(),
            made_by: BTreeMap::new(),
            revocations: Vec::new(),
            drains: BTreeMap::new(),
            moved_aliases: BTreeSet::new(),
            refilled_profiles: BTreeSet::new(),
            put_back: BTreeSet::new(),
            changes: BTreeMap::new(),
            settle_pauses: BTreeMap::new(),
            refusal: None,
        }
    }

    pub fn add(&mut self, mut step: Step) -> StepId {
        step.is_repair = [DRIFTED, VANISHED].contains(&step.explanation.reason.as_str());
        step.waits_for.sort_unstable();
        step.waits_for.dedup();
        // A step before the commit cannot wait for one after it. That arises only when a role is being adopted.
        let mut earlier = step.waits_for.iter().map(|&id| &self.plan.steps[id]);
        let after_commit = earlier.find(|earlier| earlier.stage != Stage::Make).map(|late| late.resource.clone());
        match after_commit.filter(|_| step.stage == Stage::Make) {
            Some(_) if step.change == Change::Wait => step.stage = Stage::Revoke,
            Some(role) => self.refuse(
                Kind::Invalid,
                &step.resource,
                format!("it needs {role}, which gets its permissions boundary only after the commit"),
                format!("Adopt {role} in one apply, and add what uses it in the next."),
            ),
            None => {}
        }
        self.plan.steps.push(step);
        self.plan.steps.len() - 1
    }

    /// Adds a step that changes what `target` allows.
    pub fn add_change(&mut self, target: &Target, step: Step) -> StepId {
        let address = step.resource.clone();
        let id = self.add(step);
        self.note_change(target, &address, id);
        id
    }

    pub fn note_change(&mut self, target: &Target, address: &Address, step: StepId) {
        self.plan.fresh.insert(target.clone());
        self.changes.entry(target.clone()).or_insert_with(|| PermissionChanges::none(address)).steps.push(step);
    }

    pub fn changes_of(&self, target: &Target) -> Vec<StepId> {
        self.changes.get(target).map(|changes| changes.steps.clone()).unwrap_or_default()
    }

    /// The pause after which every change to `target` is older than `options.settle`, if one is needed.
    /// The first call adds it, so every change to `target` must have been added by then.
    pub fn settle(&mut self, target: &Target, user: &Address) -> Option<StepId> {
        if let Some(&known) = self.settle_pauses.get(target) {
            return known;
        }
        let from_earlier_run = self.plan.unsettled_since.map(|_| PermissionChanges::none(user));
        let mut pause = None;
        if let Some(changes) = self.changes.get(target).cloned().or(from_earlier_run) {
            let step = self.settling_after(&changes.address, changes.steps);
            pause = Some(self.add(step.undo(self.check_before_rollback(target))));
        }
        self.settle_pauses.insert(target.clone(), pause);
        pause
    }

    /// The pause after these steps. It is as long as the slowest of their services needs.
    pub fn settling_after(&self, address: &Address, steps: Vec<StepId>) -> Step {
        let spread = steps.iter().filter_map(|id| self.plan.steps[*id].spread).max();
        Step::settling_with(address, self.scene.options.settle, spread).after(steps)
    }

    /// Others may start to use a role that this plan creates, so a rollback must look before it strips that role.
    fn check_before_rollback(&self, target: &Target) -> Option<Op> {
        let Some(Op::DeleteRole { role, .. }) = &self.plan.steps[*self.made_by.get(target)?].undo else { return None };
        let spec = self.scene.spec;
        let functions: Vec<_> = spec.functions.values().map(|function| function.function_name.clone()).collect();
        Some(Op::ConfirmRoleUnused { role: role.arn.clone(), functions, contents: None })
    }

    /// Makes the commit wait for the changes that no other step waits for.
    pub fn settle_everything(&mut self) {
        for (target, changes) in self.changes.clone() {
            self.settle(&target, &changes.address);
        }
        // A plan that changes nothing must still wait for an earlier run's changes.
        if let Some(first) = self.plan.holdings.first().cloned() {
            self.settle(&first.target(), &first.address);
        }
    }

    /// Merges this plan's drains with what is left of earlier ones. A role's holding records its drain, because a later
    /// run may come to delete it before that drain is over.
    pub fn merge_drains(&mut self) {
        for holding in &mut self.plan.holdings {
            let (target, left) = (holding.target(), holding.drain_left(self.scene.now));
            let Some(role) = holding.role_mut() else { continue };
            if let Some(drain) = self.drains.get_mut(&target) {
                *drain = left.max(*drain);
                role.drain = *drain;
                holding.written_at = None;
            } else if left > 0 && role.drain > 0 {
                self.drains.insert(target, left);
            } else {
                role.drain = 0;
            }
        }
    }

    /// Puts a resource in the next inventory as live. `old` is its holding in the present inventory.
    pub fn hold(
        &mut self,
        old: Option<&Holding>,
        token: &str,
        address: &Address,
        lifecycle: Lifecycle,
        held: HeldResource,
    ) {
        let holding = Holding {
            token: token.into(),
            address: address.clone(),
            standing: Standing::Live,
            lifecycle,
            written_at: old.and_then(|old| old.written_at),
            held,
            pending_undos: Vec::new(),
            possible_writes: Vec::new(),
            former_keys: old.map(|old| old.former_keys.clone()).unwrap_or_default(),
            retention: None,
            generation: None,
            released_users: old.map(|old| old.released_users.clone()).unwrap_or_default(),
        };
        if let Some(old) = old {
            let address = self.scene.moves.get(&old.address).unwrap_or(&old.address).clone();
            self.show_inventory_change(&Holding { address, ..old.clone() }, &holding);
        }
        self.plan.holdings.push(holding);
    }

    /// A change to the record alone gets a step too, or the plan would hide it. One step stands for a whole key.
    fn show_inventory_change(&mut self, old: &Holding, new: &Holding) {
        let shown = |holding: &Holding| {
            let Lifecycle { retain, protect } = holding.lifecycle;
            json!({"key": holding.address, "retain": retain, "protect": protect})
        };
        let changes = [
            (!old.is_live(), "take it back into use".into()),
            (old.address != new.address, format!("rename it from {}", old.address)),
            (old.lifecycle.retain != new.lifecycle.retain, format!("set `retain: {}`", new.lifecycle.retain)),
            (old.lifecycle.protect != new.lifecycle.protect, format!("set `protect: {}`", new.lifecycle.protect)),
        ];
        let changes: Vec<String> =
            changes.into_iter().filter_map(|(is_made, words)| is_made.then_some(words)).collect();
        let shows_it = |step: &Step| step.resource == new.address && step.change == Change::Update && step.op.is_none();
        if !changes.is_empty() && !self.plan.steps.iter().any(shows_it) {
            let step = Step::new(&new.address, Change::Update, changes.join(", and "));
            self.add(step.shows(shown(old), shown(new)).because("nothing changes in AWS"));
        }
    }

    /// The token of the `old` holding, or else a new one for `what`. A preview and the run that follows it choose the
    /// same new token, and no later plan does.
    pub fn token(&self, old: Option<&Holding>, what: &impl Serialize) -> String {
        match old {
            Some(old) => old.token.clone(),
            None => digest(&(&self.scene.installation.id, self.scene.deployment, self.scene.seed, what), 24),
        }
    }

    /// The spec's tags, the resource's `own`, and ours.
    pub fn tags(&self, address: &Address, own: &Tags, token: &str) -> Tags {
        let mut tags = self.scene.spec.tags.clone();
        tags.retain(|key, _| !own.keys().any(|own| own.eq_ignore_ascii_case(key)));
        tags.extend(own.clone());
        tags.insert(INSTALLATION_TAG.into(), self.scene.installation.name.clone());
        tags.insert(DEPLOYMENT_TAG.into(), self.scene.deployment.into());
        tags.insert(RESOURCE_TAG.into(), address.to_string());
        tags.insert(TOKEN_TAG.into(), token.into());
        tags
    }

    pub fn is_recent(&self, holding: Option<&Holding>) -> bool {
        holding.is_some_and(|holding| holding.is_recent(self.scene.now))
    }

    pub fn warn(&mut self, address: &Address, message: String) {
        let warning = Warning::new(address, message);
        if !self.plan.warnings.contains(&warning) {
            self.plan.warnings.push(warning);
        }
    }

    pub fn refuse(&mut self, kind: Kind, address: &Address, message: impl Into<String>, hint: impl Into<String>) {
        self.note_problem(kind, Problem::at(address, message, hint), false);
    }

    pub fn refuse_absent(&mut self, address: &Address, what: impl std::fmt::Display) {
        let hint = "Check the name, the account and the region, or create it first.";
        self.note_problem(Kind::Invalid, Problem::at(address, format!("{what} does not exist"), hint), true);
    }

    /// Refuses the plan if another deployment has begun to remove what `user` needs.
    pub fn require_lasting(&mut self, target: &Target, name: &str, user: &Address) {
        if let Some(remover) = self.seen.removers.get(target) {
            let message = format!("the deployment {remover} has begun to remove {name}");
            let hint = format!("Name something else, or first apply a spec to {remover} that has it.");
            self.note_problem(Kind::Conflict, Problem::at(user, message, hint), true);
        }
    }

    /// Refuses the plan if the read of the target was denied, and returns whether it was.
    pub fn refuse_if_denied(&mut self, target: &Target, address: &Address) -> bool {
        let Some(denial) = self.seen.denials.get(target) else { return false };
        let fault = Fault::from(denial.clone());
        self.refuse(fault.kind, address, &fault.message, fault.hint.as_deref().unwrap_or_default());
        true
    }

    /// Adds a way out to the hint of each problem of the resource.
    pub fn add_way_out(&mut self, address: &Address, way_out: &str) {
        let problems = self.refusal.iter_mut().flat_map(|refusal| &mut refusal.problems);
        for problem in problems.filter(|problem| problem.path == address.to_string()) {
            problem.hint = problem.hint.as_deref().map(|hint| join_hints(hint, way_out));
        }
    }

    /// Refuses the plan because a resource of somebody else's was not read: it is unlisted, closed to us, or absent.
    pub fn refuse_unread(&mut self, list: GuardList, arn: &str, target: &Target, address: &Address, what: String) {
        if !self.refuse_if_closed(list, arn, target, address) {
            self.refuse_absent(address, what);
        }
    }

    /// Refuses the plan if a guardrail was narrowed or AWS denied the read, and returns whether either is so.
    pub fn refuse_if_closed(&mut self, list: GuardList, arn: &str, target: &Target, address: &Address) -> bool {
        self.require_listed(list, arn, address);
        !self.scene.guardrails.lists(list, arn) || self.refuse_if_denied(target, address)
    }

    /// Refuses the plan unless the guardrail lists `arn`.
    pub fn require_listed(&mut self, list: GuardList, arn: &str, address: &Address) {
        if let Err(problem) = self.scene.guardrails.permit(list, arn, address) {
            self.note_problem(Kind::Denied, problem, false);
        }
    }

    /// Refuses to take somebody's role out of use unless a rollback would be allowed to put it back.
    pub fn require_restorable(&mut self, role: &str, user: &Address) {
        if let Err(mut problem) = self.scene.guardrails.permit(GuardList::PassableRoles, role, user) {
            problem.message = format!("its present role could not be put back: {}", problem.message);
            self.note_problem(Kind::Denied, problem, false);
        }
    }

    /// Refuses what another deployment has claimed or owns.
    pub fn require_unclaimed(&mut self, target: &Target, address: &Address) {
        if let Some(other) = self.seen.claimants.get(target).filter(|claimant| *claimant != self.scene.deployment) {
            let hint = format!("Remove it from {other} first, or release that deployment.");
            self.refuse(Kind::Conflict, address, format!("{target} is managed by the deployment {other}"), hint);
        }
    }

    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    /// `may_appear` says that a later read may put it right.
    pub fn note_problem(&mut self, kind: Kind, problem: Problem, may_appear: bool) {
        let refusal = self.refusal.get_or_insert(Refusal { kind, problems: Vec::new(), may_appear });
        refusal.may_appear &= may_appear;
        if !refusal.problems.contains(&problem) {
            refusal.problems.push(problem);
        }
    }

    pub fn finish(mut self) -> (Plan, Option<Refusal>) {
        self.plan.further_uses = std::mem::take(&mut self.plan.further_uses).without_owned(&self.plan.holdings);
        // Pauses are left out of the digest, because they come and go as time passes.
        let changes: Vec<_> = (self.plan.steps.iter())
            .filter(|step| step.change != Change::Wait)
            .map(|step| (&step.resource, &step.summary, &step.explanation.before, &step.explanation.after))
            .collect();
        self.plan.digest = digest(&(self.scene.deployment, self.scene.spec, changes), 16);
        // An approval of a plan that bakes is none of a plan that does not.
        if self.plan.bake.is_some() {
            self.plan.digest = digest(&(&self.plan.digest, &self.plan.bake), 16);
        }
        (self.plan, self.refusal)
    }
}

/// When the further steps on a role may run: after which steps, and on which side of the commit.
pub struct Prerequisites {
    pub after: Vec<StepId>,
    pub stage: Stage,
}

impl Prerequisites {
    pub fn after(step: Option<StepId>) -> Self {
        Self { after: step.into_iter().collect(), stage: Stage::Make }
    }

    pub fn apply_to(&self, step: Step) -> Step {
        step.after(self.after.clone()).stage(self.stage)
    }
}
