//! Works out what a run that has stopped leaves behind: its status, and the next inventory. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use settle_spec::{Lifecycle, shortened};

use super::schedule::Schedule;
use crate::{
    kinds,
    model::{
        Entry, Fault, Holding, Journal, Kind, MAX_NOTES, Op, Ownership, Phase, Plan, Run, Stage, Standing, Status,
        Step, StepId, Time, Warning,
    },
    planner::way_out_by_release,
};

pub struct Conclusion {
    pub status: Status,
    pub fault: Option<Fault>,
    pub warnings: Vec<Warning>,
    pub holdings: Vec<Holding>,
    /// What may still appear, because a call to create it got no answer. Those that are held have a `written_at`.
    pub tombstones: Vec<Holding>,
    /// Whether it wrote to an adopted entity that does not stay adopted.
    pub has_undone_adoption: bool,
}

/// A run's last phase, as its journal tells it.
struct StoppedRun<'a> {
    plan: &'a Plan,
    journal: &'a Journal,
    /// The steps, or undos, that are not done.
    unfinished: BTreeMap<StepId, &'a Step>,
    /// Why they are not.
    cause: Fault,
}

/// `old` is the inventory from before the run.
pub fn conclude(run: &Run, old: &[Holding], plan: &Plan, journal: &Journal, now: Time) -> Conclusion {
    let is_committed = run.progress.phase == Phase::Retire;
    let schedule = Schedule::of(run.progress.phase, plan, journal, run.progress.committed_at);
    let stopped = StoppedRun {
        plan,
        journal,
        unfinished: schedule.unfinished().map(|(id, _)| (id, &plan.steps[id])).collect(),
        cause: schedule.fault().cloned().unwrap_or_else(|| schedule.out_of_time(plan, now)),
    };
    let mut conclusion = if is_committed { stopped.after_commit() } else { stopped.after_rollback(run, old) };
    for (id, entry) in journal.entries() {
        conclusion.warnings.extend(entry.memo.warning.clone().map(|message| warning(&plan.steps[id], message)));
    }

    let written = stopped.tokens_where(Entry::may_have_written);
    for holding in &mut conclusion.holdings {
        // A stuck rollback may or may not have restored somebody else's resource, so the next plan must trust a read.
        let is_unknown = !is_committed && holding.ownership() != Ownership::Owned && holding.written_at.is_none();
        if holding.awaits_drain() || (written.contains(&holding.token) && !is_unknown) {
            holding.written_at = Some(now);
        }
    }
    let is_undone = |holding: &Holding| {
        let is_new = old.iter().all(|known| known.token != holding.token);
        !holding.pending_undos.is_empty() || (holding.is_adopted() && is_new && !is_committed)
    };
    conclusion.has_undone_adoption = plan.holdings.iter().any(|it| written.contains(&it.token) && is_undone(it));
    stopped.record_possible_writes(&mut conclusion.holdings, old, is_committed, now);

    if conclusion.status == Status::Stuck {
        let address = stopped.cause.resource.as_ref().and_then(|resource| resource.parse().ok());
        if let Some(way_out) = address.and_then(|at| way_out_by_release(&run.deployment, &at, &conclusion.holdings)) {
            conclusion.fault = conclusion.fault.map(|fault| fault.and_hint(&way_out));
        }
    }
    if conclusion.status == Status::Stuck && run.progress.phase == Phase::RollBack {
        for consumer in kinds::consumers() {
            for &id in journal.forward.keys() {
                consumer.record_missed_drain(&plan.steps[id], &mut conclusion.holdings, now);
            }
        }
    }
    // An unanswered create may land even after a later run has deleted what its retry made.
    let in_doubt = stopped.forward_steps_where(Entry::is_in_doubt);
    let may_appear = tokens(in_doubt.filter(|step| step.op.as_ref().is_some_and(|op| op.info().may_create_late)));
    let held = conclusion.holdings.iter().filter(|holding| may_appear.contains(&holding.token));
    conclusion.tombstones.extend(held.cloned());
    conclusion
}

impl<'a> StoppedRun<'a> {
    fn after_commit(&self) -> Conclusion {
        let done = self.plan.steps.iter().enumerate().filter(|(id, _)| !self.unfinished.contains_key(id));
        let done: Vec<_> = done.map(|(_, step)| step).collect();
        let removed = tokens(done.iter().copied().filter(|step| step.removes));
        let (mut tombstones, mut holdings): (Vec<_>, Vec<_>) =
            self.planned_holdings().into_iter().partition(|holding| removed.contains(&holding.token));
        for (step, op) in done.iter().filter_map(|step| Some((step, step.op.as_ref()?))) {
            for holding in holdings.iter_mut().filter(|holding| step.holdings.contains(&holding.token)) {
                holding.record_done(op);
            }
        }
        // AWS never showed these, so the step that was to delete one may have missed it.
        let unseen = tokens(self.forward_steps_where(|entry| entry.memo.unseen).filter(|step| step.removes));
        tombstones.retain(|holding| {
            holding.entity().is_some() && holding.pending_undos.is_empty() && unseen.contains(&holding.token)
        });
        if self.unfinished.values().any(|step| step.stage == Stage::Revoke) {
            let mut fault = self.cause.clone();
            fault.remaining = self.describe_unfinished(&holdings, "");
            return Conclusion { tombstones, ..Conclusion::new(Status::Stuck, Some(fault), holdings) };
        }
        let mut conclusion = Conclusion { tombstones, ..Conclusion::new(Status::Succeeded, None, holdings) };
        for step in self.unfinished.values().filter(|step| step.removes) {
            let cause = shortened(&self.cause.message, 500);
            conclusion
                .warnings
                .push(warning(step, format!("could not {}; the next run tries again. {cause}", step.summary)));
        }
        conclusion
    }

    /// The next inventory is the `old` one, with whatever the rollback could not undo.
    fn after_rollback(&self, run: &Run, old: &[Holding]) -> Conclusion {
        let planned = self.planned_holdings();
        let mut fault = run.progress.fault.clone().unwrap_or_else(|| Kind::Internal.fault("the run stopped short"));
        let mut status = if fault.kind == Kind::Cancelled { Status::Cancelled } else { Status::Failed };
        if !self.unfinished.is_empty() {
            status = Status::Stuck;
            fault.message += &format!(". The rollback could not finish: {}", self.cause);
            let hint = self.cause.hint.as_deref().unwrap_or_default();
            fault.hint = Some(format!("{hint} The next apply or destroy clears what remains."));
            fault.remaining = self.describe_unfinished(&planned, "undo: ");
        }
        let mut conclusion = Conclusion::new(status, Some(fault), old.into());
        // A repair has no undo when the read behind it may have been stale.
        for step in self.forward_steps_where(Entry::may_have_written) {
            if step.undo.is_none() && !step.holdings.is_empty() {
                conclusion.warnings.push(warning(step, format!("this repair was not rolled back: {}", step.summary)));
            }
        }

        let stuck = tokens(self.unfinished.values().copied());
        let may_appear = self.tokens_where(|entry| entry.is_in_doubt() || entry.memo.unseen);
        for holding in planned {
            let is_stuck = stuck.contains(&holding.token);
            let was_created = holding.ownership() == Ownership::Owned && !holding.is_adopted();
            if let Some(known) = conclusion.holdings.iter_mut().find(|known| known.token == holding.token) {
                known.remember_leftovers(&holding, is_stuck);
            } else if is_stuck {
                conclusion.holdings.push(self.for_next_run_to_clear(holding));
            } else if was_created && may_appear.contains(&holding.token) {
                conclusion.tombstones.push(holding);
            }
        }
        conclusion
    }

    /// Notes in each holding what the journal says may be in force although the holding says otherwise.
    fn record_possible_writes(&self, holdings: &mut [Holding], old: &[Holding], is_committed: bool, now: Time) {
        // An adoption that is half undone has its pending undos instead.
        for holding in holdings.iter_mut().filter(|holding| holding.pending_undos.is_empty()) {
            let (token, is_held) = (holding.token.clone(), old.iter().any(|known| known.token == holding.token));
            for (id, step) in self.plan.steps.iter().enumerate().filter(|(_, step)| step.holdings.contains(&token)) {
                let op = match (is_committed, is_held) {
                    (true, _) => self.against_the_plan_after_commit(id, holding),
                    // A stale read of the repair would agree with the inventory, and hide that the damage is back.
                    (false, true) if step.is_repair && holding.ownership() != Ownership::Exclusive => {
                        let is_undone = self.journal.undo.get(&id).is_some_and(Entry::may_have_written);
                        // A role or profile that somebody else put there must not come to count as ours.
                        step.undo.as_ref().filter(|undo| is_undone && undo.uses().is_empty())
                    }
                    (false, true) => self.not_undone(id),
                    // The next plan trusts its reads of a replaced setting, and they may not show this yet.
                    (false, false) if holding.ownership() == Ownership::Exclusive && self.is_certainly_in_force(id) => {
                        self.not_undone(id)
                    }
                    (false, false) => step.undo.as_ref().filter(|_| !self.is_certainly_in_force(id)),
                };
                if let Some(op) = op {
                    holding.note_possible_write(op, now);
                }
            }
        }
    }

    /// What was stripped from a resource that was to go, or what a live one had before a step that is not done.
    fn against_the_plan_after_commit(&self, id: StepId, holding: &Holding) -> Option<&'a Op> {
        let step = &self.plan.steps[id];
        if holding.is_live() {
            let changes_aws = !step.op.as_ref().is_some_and(Op::only_claims);
            step.undo.as_ref().filter(|_| changes_aws && self.unfinished.contains_key(&id))
        } else {
            step.op.as_ref().filter(|_| self.journal.forward.get(&id).is_some_and(Entry::may_have_written))
        }
    }

    fn not_undone(&self, id: StepId) -> Option<&'a Op> {
        self.unfinished.get(&id)?.op.as_ref()
    }

    fn is_certainly_in_force(&self, id: StepId) -> bool {
        self.journal.forward.get(&id).is_some_and(|entry| entry.wrote)
            && !self.journal.undo.get(&id).is_some_and(|entry| entry.may_have_written() || entry.is_done())
    }

    /// Turns something new that could not be undone into a holding that the next plan will get rid of.
    fn for_next_run_to_clear(&self, mut holding: Holding) -> Holding {
        holding.lifecycle = Lifecycle::default();
        // A replaced setting stays live, so that the next plan puts the earlier one back.
        if holding.ownership() != Ownership::Exclusive {
            holding.standing = Standing::Retiring;
        }
        // What was adopted must be restored, and not deleted.
        if holding.is_adopted() {
            let steps = self.unfinished.values().rev().filter(|step| step.holdings.contains(&holding.token));
            holding.pending_undos = steps.filter_map(|step| step.undo.clone()).collect();
        }
        holding
    }

    /// The plan's holdings, with the ids that only AWS could give.
    fn planned_holdings(&self) -> Vec<Holding> {
        let (mut ids, mut private_ips) = (BTreeMap::new(), BTreeMap::new());
        for (&id, entry) in &self.journal.forward {
            let step = &self.plan.steps[id];
            if step.op.as_ref().is_some_and(|op| op.info().returns_id) {
                ids.extend(step.holdings.first().zip(entry.memo.made.clone()));
            }
            private_ips.extend(entry.memo.private_ips.clone());
        }
        let mut holdings = self.plan.holdings.clone();
        for holding in &mut holdings {
            if let Some(id) = ids.remove(&holding.token) {
                holding.record_id(id, &private_ips);
            }
        }
        holdings
    }

    /// The lines of `error.remaining`.
    fn describe_unfinished(&self, holdings: &[Holding], prefix: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for step in self.unfinished.values().filter(|step| !step.holdings.is_empty()) {
            let written = holdings.iter().filter(|holding| step.holdings.contains(&holding.token));
            let resources = written.map(Holding::describe).collect::<Vec<_>>().join(", ");
            lines.push(shortened(&format!("{}: {prefix}{} ({resources})", step.resource, step.summary), 1200));
        }
        if lines.len() > MAX_NOTES {
            let more = lines.len() - MAX_NOTES;
            lines.truncate(MAX_NOTES);
            lines.push(format!("and {more} more; `settle plan` lists all"));
        }
        lines
    }

    fn forward_steps_where(&self, test: impl Fn(&Entry) -> bool) -> impl Iterator<Item = &'a Step> {
        self.journal.forward.iter().filter(move |(_, entry)| test(entry)).map(|(&id, _)| &self.plan.steps[id])
    }

    /// The tokens of the holdings that have a step, or an undo, whose entry passes the test.
    fn tokens_where(&self, test: impl Fn(&Entry) -> bool) -> BTreeSet<&'a String> {
        tokens(self.journal.entries().filter(|(_, entry)| test(entry)).map(|(id, _)| &self.plan.steps[id]))
    }
}

impl Conclusion {
    fn new(status: Status, fault: Option<Fault>, holdings: Vec<Holding>) -> Self {
        Self { status, fault, warnings: Vec::new(), holdings, tombstones: Vec::new(), has_undone_adoption: false }
    }
}

fn tokens<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<&'a String> {
    steps.flat_map(|step| &step.holdings).collect()
}

fn warning(step: &Step, message: String) -> Warning {
    Warning::new(&step.resource, message)
}
