//! A plan under construction, and the bookkeeping that its sections share.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;
use settle_spec::{Address, GuardList, Lifecycle, Problem, Seconds, Tags};

use super::identity::Identity;
use crate::planner::{Refusal, Scene};
use crate::{
    Kind,
    api::{Change, Warning},
    digest::digest,
    inventory::{DEPLOYMENT_TAG, Holding, INSTALLATION_TAG, RESOURCE_TAG, Standing, TOKEN_TAG, Thing},
    observe::Observed,
    op::Op,
    plan::{Plan, Stage, Step, StepId},
    target::Target,
};

pub struct Draft<'a> {
    pub scene: &'a Scene<'a>,
    pub seen: &'a Observed,
    pub plan: Plan,
    refusal: Option<Refusal>,
    pub identities: BTreeMap<Address, Identity<'a>>,
    /// The step after which a new policy or role exists, or a profile has its role.
    pub made_by: BTreeMap<Target, StepId>,
    /// For a role, user, group or policy: the steps that change what it may do.
    changes: BTreeMap<Target, (Address, Vec<StepId>)>,
    settled: BTreeMap<Target, Option<StepId>>,
    /// Steps that take a permission from something that stays. They wait for its drain, which is known last.
    pub revocations: Vec<(Target, Step)>,
    /// Roles that a function leaves, and for how long invocations may go on using them.
    pub drains: BTreeMap<Target, Seconds>,
    /// Pairs of a function and an alias, or `$LATEST`, that this plan moves.
    pub moved: BTreeSet<(String, String)>,
    /// Existing profiles that get their role in this plan; their instances must be told.
    pub refilled: BTreeSet<String>,
    /// Tokens of old holdings that a section has given back.
    pub returned: BTreeSet<&'a str>,
}

impl<'a> Draft<'a> {
    pub fn new(scene: &'a Scene<'a>, seen: &'a Observed) -> Self {
        let recent = scene.holdings.iter().filter(|holding| holding.is_recent(scene.now));
        let unsettled_since = scene.unsettled_since.filter(|since| scene.now < since.plus(scene.options.settle));
        Self {
            scene,
            seen,
            plan: Plan { fresh: recent.map(Holding::target).collect(), unsettled_since, ..Plan::default() },
            refusal: None,
            identities: BTreeMap::new(),
            made_by: BTreeMap::new(),
            changes: BTreeMap::new(),
            settled: BTreeMap::new(),
            revocations: Vec::new(),
            drains: BTreeMap::new(),
            moved: BTreeSet::new(),
            refilled: BTreeSet::new(),
            returned: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, mut step: Step) -> StepId {
        step.waits_for.sort_unstable();
        step.waits_for.dedup();
        let late = step.waits_for.iter().map(|&id| &self.plan.steps[id]).find(|earlier| earlier.stage != Stage::Make);
        match (late.map(|late| late.resource.clone()), step.stage, step.change) {
            (Some(_), Stage::Make, Change::Wait) => step.stage = Stage::Revoke,
            (Some(role), Stage::Make, _) => self.refuse(
                Kind::Invalid,
                &step.resource,
                format!("it needs {role}, which gets its permissions boundary only after the commit"),
                format!("Adopt {role} in one apply, and add what uses it in the next."),
            ),
            _ => {}
        }
        self.plan.steps.push(step);
        self.plan.steps.len() - 1
    }

    /// Adds a step that changes what `target` may do.
    pub fn add_change(&mut self, target: &Target, step: Step) -> StepId {
        let address = step.resource.clone();
        let id = self.add(step);
        self.note_change(target, &address, id);
        id
    }

    pub fn note_change(&mut self, target: &Target, address: &Address, step: StepId) {
        self.plan.fresh.insert(target.clone());
        self.changes.entry(target.clone()).or_insert_with(|| (address.clone(), Vec::new())).1.push(step);
    }

    pub fn changes_of(&self, target: &Target) -> Vec<StepId> {
        self.changes.get(target).map(|(_, steps)| steps.clone()).unwrap_or_default()
    }

    /// The step after which every change to `target` is older than `settle`. Ask only once they are all known.
    pub fn settled(&mut self, target: &Target, asker: &Address) -> Option<StepId> {
        if let Some(&known) = self.settled.get(target) {
            return known;
        }
        let unsettled = self.plan.unsettled_since.map(|_| (asker.clone(), Vec::new()));
        let pause = self.changes.get(target).cloned().or(unsettled).map(|(address, changes)| {
            let undo = self.guard_for_rollback(target);
            self.add(self.settling(&address).after(changes).undo(undo))
        });
        self.settled.insert(target.clone(), pause);
        pause
    }

    pub fn settling(&self, address: &Address) -> Step {
        let seconds = self.scene.options.settle;
        Step::pause(address, seconds, format!("let permissions settle for {seconds} s"))
            .because("nothing may rely on a younger change")
    }

    /// A role that this plan made and put in a profile may have gained users before a rollback strips it.
    fn guard_for_rollback(&self, target: &Target) -> Option<Op> {
        let Some(Op::DeleteRole { role, .. }) = &self.plan.steps[*self.made_by.get(target)?].undo else { return None };
        let spec = self.scene.spec;
        let functions: Vec<_> = spec.functions.values().map(|function| function.function_name.clone()).collect();
        let is_in_profile = self.plan.holdings.iter().filter_map(Holding::profile).any(|held| held.role == role.arn);
        (is_in_profile || !functions.is_empty()).then(|| Op::ConfirmRoleUnused {
            role: role.arn.clone(),
            functions,
            contents: None,
        })
    }

    pub fn settle_everything(&mut self) {
        // A new policy that the plan attaches to nothing is there for the caller to attach.
        let ops = || self.plan.steps.iter().enumerate().filter_map(|(id, step)| Some((id, step.op.as_ref()?)));
        let is_attached = |arn: &String| ops().any(|(_, op)| matches!(op, Op::Attach(attach) if attach.policy == *arn));
        let unattached = ops().filter_map(|(id, op)| match op {
            Op::CreatePolicy { arn, .. } if !is_attached(arn) => Some((Target::policy(arn), id)),
            _ => None,
        });
        for (target, id) in unattached.collect::<Vec<_>>() {
            self.note_change(&target, &self.plan.steps[id].resource.clone(), id);
        }
        let changed: Vec<_> =
            self.changes.iter().map(|(target, (address, _))| (target.clone(), address.clone())).collect();
        let first_held = self.plan.holdings.first().map(|holding| (holding.target(), holding.address.clone()));
        for (target, address) in changed.into_iter().chain(first_held) {
            self.settled(&target, &address);
        }
    }

    /// Puts something in the next inventory as live.
    pub fn hold(&mut self, old: Option<&Holding>, token: &str, address: &Address, lifecycle: Lifecycle, thing: Thing) {
        let is_noted = |step: &Step| step.resource == *address && step.change == Change::Update && step.op.is_none();
        if let Some(old) = old
            && (old.lifecycle != lifecycle || !old.is_live() || old.address != *address)
            && !self.plan.steps.iter().any(is_noted)
        {
            let record = |address, lifecycle: Lifecycle, standing| json!({"key": address, "retain": lifecycle.retain, "protect": lifecycle.protect, "standing": standing});
            let step =
                Step::new(address, Change::Update, "record it in the inventory").because("nothing changes in AWS");
            self.add(
                step.shows(
                    record(&old.address, old.lifecycle, old.standing),
                    record(address, lifecycle, Standing::Live),
                ),
            );
        }
        let (token, address, written_at) = (token.into(), address.clone(), old.and_then(|old| old.written_at));
        let (standing, give_back) = (Standing::Live, Vec::new());
        self.plan.holdings.push(Holding { token, address, standing, lifecycle, written_at, thing, give_back });
    }

    pub fn holds(&self, token: &str) -> bool {
        self.plan.holdings.iter().any(|holding| holding.token == token)
    }

    /// The same in a preview and in the run that follows it, and never again.
    pub fn new_token(&self, what: &impl Serialize) -> String {
        digest(&(&self.scene.installation.id, self.scene.deployment, self.scene.seed, what), 24)
    }

    pub fn tags(&self, address: &Address, own: &Tags, token: &str) -> Tags {
        let mut tags = self.scene.spec.tags.clone();
        tags.retain(|key, _| !own.keys().any(|own| own.eq_ignore_ascii_case(key)));
        tags.extend(own.clone());
        let ours = [
            (INSTALLATION_TAG, self.scene.installation.name.clone()),
            (DEPLOYMENT_TAG, self.scene.deployment.into()),
            (RESOURCE_TAG, address.to_string()),
            (TOKEN_TAG, token.into()),
        ];
        tags.extend(ours.map(|(key, value)| (key.into(), value)));
        tags
    }

    pub fn is_recent(&self, holding: Option<&Holding>) -> bool {
        holding.is_some_and(|holding| holding.is_recent(self.scene.now))
    }

    pub fn warn(&mut self, address: &Address, message: String) {
        self.plan.warnings.push(Warning { resource: address.to_string(), message });
    }

    pub fn refuse(&mut self, kind: Kind, address: &Address, message: impl Into<String>, hint: impl Into<String>) {
        self.note_problem(kind, Problem::at(address, message, hint), false);
    }

    pub fn refuse_absent(&mut self, address: &Address, what: impl std::fmt::Display) {
        let hint = "Check the name, the account and the region, or create it first.";
        self.note_problem(Kind::Invalid, Problem::at(address, format!("{what} does not exist"), hint), true);
    }

    pub fn permit(&mut self, list: GuardList, arn: &str, address: &Address) {
        if let Err(problem) = self.scene.installation.guardrails.permit(list, arn, address) {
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

    pub fn note_problem(&mut self, kind: Kind, problem: Problem, may_appear: bool) {
        let refusal = self.refusal.get_or_insert(Refusal { kind, problems: Vec::new(), may_appear });
        refusal.may_appear &= may_appear;
        if !refusal.problems.contains(&problem) {
            refusal.problems.push(problem);
        }
    }

    pub fn finish(mut self) -> (Plan, Option<Refusal>) {
        self.complete_undos();
        // Pauses shrink as time passes, and approving a plan is not approving their length.
        let steps = self.plan.steps.iter().filter(|step| step.change != Change::Wait);
        let changes: Vec<_> =
            steps.map(|s| (&s.resource, &s.summary, &s.explanation.before, &s.explanation.after)).collect();
        self.plan.digest = digest(&(self.scene.deployment, self.scene.spec, changes), 16);
        (self.plan, self.refusal)
    }

    /// A rollback's deletes must know what else this plan attaches, to tell a stale read from somebody's work.
    fn complete_undos(&mut self) {
        let ops: Vec<_> = self.plan.steps.iter().filter_map(|step| step.op.clone()).collect();
        for undo in self.plan.steps.iter_mut().filter_map(|step| step.undo.as_mut()) {
            for op in &ops {
                match (&mut *undo, op) {
                    (Op::DeletePolicy { policy, detached_from }, Op::Attach(attach)) if attach.policy == policy.arn => {
                        detached_from.push(Target::principal(&attach.principal));
                    }
                    (Op::DeleteRole { role, contents }, Op::AddRoleToProfile { profile, role: added })
                        if *added == role.arn =>
                    {
                        contents.profiles.push(profile.clone());
                    }
                    _ => {}
                }
            }
        }
    }
}
