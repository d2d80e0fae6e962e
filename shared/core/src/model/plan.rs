//! A plan: every choice of a run, made before its first write.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{Address, Bake, Seconds, shortened};

use super::{
    api::{AccessChange, BAKE, Change, PlanView, PlannedStep, Warning},
    aws::LaunchSettings,
    holding::Holding,
    op::{Op, StepId},
    target::Target,
    time::Time,
    uses::Uses,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Plan {
    pub digest: String,
    pub steps: Vec<Step>,
    /// The inventory as it will be at the commit. It still lists what is to be retired afterwards.
    pub holdings: Vec<Holding>,
    pub launch_settings: BTreeMap<String, LaunchSettings>,
    /// What this plan writes or a recent one wrote. Some parts of AWS may not see it yet.
    pub fresh: BTreeSet<Target>,
    /// When an earlier run last changed a permission without waiting for it to settle.
    pub unsettled_since: Option<Time>,
    /// Whether the plan takes something out of service and keeps it in place.
    pub keeps_replaced: bool,
    pub warnings: Vec<Warning>,
    /// The uses that its holdings and ops do not show: the roles of functions' versions, and their drains.
    #[serde(skip_serializing_if = "Uses::is_empty")]
    pub further_uses: Uses,
    /// How the spec's `options` differ from the committed ones. They belong to no resource, and so to no step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_of_options: Option<PlannedStep>,
    /// How the run holds before its commit, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake: Option<Bake>,
    /// The longest drain before the commit. Like the bake, it does not count against the deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_before_commit: Option<Seconds>,
    /// It rests on reads that may be from before an adoption was undone, so a run must plan again later.
    #[serde(skip)]
    pub needs_fresher_reads: bool,
    /// Only a preview works this out.
    #[serde(skip)]
    pub access: Vec<AccessChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub resource: Address,
    pub change: Change,
    pub summary: String,
    pub stage: Stage,
    pub waits_for: Vec<StepId>,
    /// `None` for a pause, and for a step that changes only the inventory.
    pub op: Option<Op>,
    pub undo: Option<Op>,
    /// How long its successors wait after it, going forward and in a rollback.
    pub hold: Seconds,
    pub undo_hold: Seconds,
    /// A pause does not begin before this, even if it waits for no step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// Tokens of the holdings that it writes to.
    pub holdings: Vec<String>,
    /// Whether those holdings are gone once it is done.
    pub removes: bool,
    /// Whether it corrects a change that was made outside settle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repair: bool,
    /// Shown in a plan and not stored, since documents are large.
    #[serde(skip)]
    pub explanation: Explanation,
    /// Set if another service than IAM has to spread what it changes. The pause after it then has that length.
    #[serde(skip)]
    pub spread: Option<Spread>,
}

/// How long a service takes to bring a changed grant into force, or out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spread {
    pub seconds: Seconds,
    pub service: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Before the commit.
    Make,
    /// After it, and needed for the spec to hold: if it fails, the run is stuck.
    Revoke,
    /// After it, clearing away what was replaced: if it fails, that is a warning.
    Tidy,
}

#[derive(Clone, Debug, Default)]
pub struct Explanation {
    pub before: Value,
    pub after: Value,
    pub reason: String,
}

impl Step {
    pub fn new(resource: &Address, change: Change, summary: impl Into<String>) -> Self {
        Self {
            resource: resource.clone(),
            change,
            summary: summary.into(),
            stage: Stage::Make,
            waits_for: Vec::new(),
            op: None,
            undo: None,
            hold: 0,
            undo_hold: 0,
            not_before: None,
            holdings: Vec::new(),
            removes: false,
            is_repair: false,
            explanation: Explanation::default(),
            spread: None,
        }
    }

    pub fn pause(resource: &Address, seconds: Seconds, summary: impl Into<String>) -> Self {
        Self { hold: seconds, ..Self::new(resource, Change::Wait, summary) }
    }

    /// The pause that lets changed permissions spread through AWS.
    pub fn settling(resource: &Address, seconds: Seconds) -> Self {
        Self::pause(resource, seconds, format!("let permissions settle for {seconds} s"))
            .because("IAM needs time to spread a change; options.settle sets how long")
    }

    /// The same, or the longer pause that another service needs.
    pub fn settling_with(resource: &Address, seconds: Seconds, spread: Option<Spread>) -> Self {
        match spread.filter(|spread| spread.seconds > seconds) {
            Some(Spread { seconds, service }) => {
                Self::pause(resource, seconds, format!("let {service} spread the change for {seconds} s"))
                    .because(format!("{service} gives no sign of when a change is in force everywhere"))
            }
            None => Self::settling(resource, seconds),
        }
    }

    pub fn op(self, op: Op) -> Self {
        Self { op: Some(op), ..self }
    }

    pub fn undo(self, undo: impl Into<Option<Op>>) -> Self {
        Self { undo: undo.into(), ..self }
    }

    pub fn stage(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    pub fn after(mut self, steps: impl IntoIterator<Item = StepId>) -> Self {
        self.waits_for.extend(steps);
        self
    }

    pub fn writes(mut self, token: &str) -> Self {
        self.holdings.push(token.into());
        self
    }

    pub fn removes(self, token: &str) -> Self {
        Self { removes: true, ..self.writes(token) }
    }

    pub fn shows(mut self, before: Value, after: Value) -> Self {
        self.explanation.before = before;
        self.explanation.after = after;
        self
    }

    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.explanation.reason = reason.into();
        self
    }

    pub fn view(&self) -> PlannedStep {
        PlannedStep {
            resource: self.resource.to_string(),
            action: self.change,
            summary: self.summary.clone(),
            before: self.explanation.before.clone(),
            after: self.explanation.after.clone(),
            reason: self.explanation.reason.clone(),
        }
    }
}

impl Plan {
    /// All that a run of it may come to use of others', in its rollback too.
    pub fn uses(&self) -> Uses {
        let mut uses = Uses::of_holdings(&self.holdings);
        for step in &self.steps {
            for op in step.op.iter().chain(&step.undo) {
                uses.add_user(&step.resource, op.uses());
            }
        }
        uses.add(&self.further_uses);
        uses.without_owned(&self.holdings)
    }

    /// The profile that a launch puts on its instance. `None` for any other op.
    pub fn profile_at_launch(&self, op: &Op) -> Option<Target> {
        let Op::Launch(launch) = op else { return None };
        self.launch_settings[&launch.group].profile.as_deref().map(Target::profile)
    }

    pub fn ops(&self) -> impl Iterator<Item = (StepId, &Op)> {
        self.steps.iter().enumerate().filter_map(|(id, step)| Some((id, step.op.as_ref()?)))
    }

    pub fn holds(&self, token: &str) -> bool {
        self.holdings.iter().any(|holding| holding.token == token)
    }

    /// The holding of the role, policy or profile, if the deployment owns it.
    pub fn entity(&self, target: &Target) -> Option<&Holding> {
        self.holdings.iter().find(|holding| holding.entity().is_some() && holding.target() == *target)
    }

    /// Whether a step creates the role, policy or profile.
    pub fn creates(&self, target: &Target) -> bool {
        self.ops().map(|(_, op)| op.info()).any(|info| info.may_create_late && info.lease.as_ref() == Some(target))
    }

    /// Waiting for an earlier run's changes to settle is not a change.
    pub fn changes_resources(&self) -> bool {
        self.steps.iter().any(|step| step.change != Change::Wait)
    }

    /// The bake belongs to no resource, and so is none of `steps`.
    pub fn bake_step(&self) -> Option<PlannedStep> {
        let Bake { time, alarms } = self.bake.as_ref()?;
        let watching = if alarms.is_empty() {
            String::new()
        } else {
            format!(", watching {}", shortened(&alarms.join(", "), 300))
        };
        Some(PlannedStep {
            resource: BAKE.into(),
            action: Change::Wait,
            summary: format!("bake for {time} s{watching}"),
            before: Value::Null,
            after: Value::Null,
            reason: "until then an alarm or a cancel rolls everything back".into(),
        })
    }

    pub fn view(&self, account: &settle_spec::Account) -> PlanView {
        let steps = if self.changes_resources() { self.steps.as_slice() } else { &[] };
        let steps = self
            .change_of_options
            .iter()
            .cloned()
            .chain(steps.iter().map(Step::view))
            .chain(self.bake_step())
            .collect();
        PlanView {
            digest: self.digest.clone(),
            account: account.id.clone(),
            region: account.region.clone(),
            access: self.access.clone(),
            warnings: self.warnings.clone(),
            steps,
            keeps_replaced: self.keeps_replaced,
            outputs: None,
        }
    }
}
