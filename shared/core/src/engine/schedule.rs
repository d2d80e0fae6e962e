//! Which steps are ready: a pure function of the plan, the journal and the time.

use std::collections::BTreeMap;

use settle_spec::Seconds;

use crate::{
    Fault, Time,
    api::Phase,
    limits::{LAUNCHES_PER_WAVE, LONGEST_FORWARD_WAIT, STEPS_PER_INVOCATION, WAVE_SIZE},
    op::Op,
    plan::{Plan, Stage, StepId},
    protocol::{Operation, Work},
    store::{Entry, Journal},
};

/// The steps of one phase.
pub struct Schedule<'a> {
    pub nodes: BTreeMap<StepId, Node<'a>>,
    undo: bool,
}

pub struct Node<'a> {
    /// `None` when there is nothing to call.
    pub op: Option<&'a Op>,
    pub entry: Option<&'a Entry>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Something that it waits for is not done.
    Blocked,
    Ready(Time),
    /// Its own work was done at `from`, and its successors may start at `until`.
    Cleared {
        from: Time,
        until: Time,
    },
    Failed,
}

/// Waits longer than this go through Wait states rather than Retry, and at a slower pace.
pub const SHORT_WAIT: Seconds = 60;

impl<'a> Schedule<'a> {
    pub fn of(phase: Phase, plan: &'a Plan, journal: &'a Journal, committed_at: Option<Time>) -> Self {
        match phase {
            Phase::RollBack => Self::backward(plan, journal),
            Phase::Retire => Self::forward(plan, journal, false, committed_at),
            _ => Self::forward(plan, journal, true, plan.unsettled_since),
        }
    }

    fn forward(plan: &'a Plan, journal: &'a Journal, before_commit: bool, origin: Option<Time>) -> Self {
        let mut schedule = Self { nodes: BTreeMap::new(), undo: false };
        for (id, step) in plan.steps.iter().enumerate().filter(|(_, s)| (s.stage == Stage::Make) == before_commit) {
            // Only a pause is measured from the origin: a skewed clock must not hold up a call.
            let origin = origin.filter(|_| step.op.is_none()).unwrap_or_default();
            schedule.add(id, step.op.as_ref(), journal.forward.get(&id), &step.waits_for, origin, step.hold);
        }
        schedule
    }

    /// The same graph reversed, with an undo for each step that may have written.
    fn backward(plan: &'a Plan, journal: &'a Journal) -> Self {
        let forward = Self::forward(plan, journal, true, None);
        let mut successors = vec![Vec::new(); plan.steps.len()];
        let mut schedule = Self { nodes: BTreeMap::new(), undo: true };
        for (&id, node) in forward.nodes.iter().rev() {
            let step = &plan.steps[id];
            let happened = match node.op {
                Some(_) => node.entry.is_some_and(Entry::may_have_written),
                None => node.state != State::Blocked,
            };
            let undo = step.undo.as_ref().filter(|_| happened);
            let quiet_at = node.entry.map(Entry::quiet_at).unwrap_or_default();
            let hold = if happened { step.undo_hold } else { 0 };
            schedule.add(id, undo, journal.undo.get(&id), &successors[id], quiet_at, hold);
            step.waits_for.iter().for_each(|&earlier| successors[earlier].push(id));
        }
        schedule
    }

    fn add(
        &mut self,
        id: StepId,
        op: Option<&'a Op>,
        entry: Option<&'a Entry>,
        waits_for: &[StepId],
        not_before: Time,
        hold: Seconds,
    ) {
        let mut earlier = waits_for.iter().filter_map(|earlier| self.nodes.get(earlier));
        let start = earlier.try_fold(not_before, |start, node| match node.state {
            State::Cleared { until, .. } => Some(start.max(until)),
            _ => None,
        });
        let cleared = |from: Time| State::Cleared { from, until: from.plus(hold) };
        let state = match (start, op, entry) {
            (_, Some(_), Some(Entry { fault: Some(_), .. })) => State::Failed,
            (_, Some(_), Some(Entry { ended_at: Some(at), .. })) => cleared(*at),
            (None, ..) => State::Blocked,
            (Some(start), None, _) => cleared(start),
            (Some(start), Some(_), entry) => {
                State::Ready(entry.and_then(|e| e.retry_at.max(e.working_until)).unwrap_or_default().max(start))
            }
        };
        self.nodes.insert(id, Node { op, entry, state });
    }

    /// The earliest failure.
    pub fn fault(&self) -> Option<&'a Fault> {
        let failed = self.nodes.values().filter(|node| node.state == State::Failed).filter_map(|node| node.entry);
        failed.min_by_key(|entry| entry.ended_at)?.fault.as_ref()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = (StepId, &Node<'a>)> {
        let is_open = |node: &Node<'_>| node.op.is_some() && !matches!(node.state, State::Cleared { .. });
        self.nodes.iter().filter(move |(_, node)| is_open(node)).map(|(id, node)| (*id, node))
    }

    /// When something next becomes ready or clear. `None`, with an empty wave, means that the phase is over.
    pub fn next_change(&self, now: Time) -> Option<Time> {
        let times = self.nodes.values().filter_map(|node| match node.state {
            State::Ready(at) | State::Cleared { until: at, .. } => Some(at),
            State::Blocked | State::Failed => None,
        });
        times.filter(|at| *at > now).min()
    }

    /// Steps under one lease go to one invocation, so that a run never contends with itself.
    pub fn wave(&self, now: Time) -> Vec<Work> {
        let mut ready: Vec<_> = (self.nodes.iter())
            .filter(|(_, node)| matches!(node.state, State::Ready(at) if at <= now))
            .filter_map(|(id, node)| Some((*id, node.op?, node.entry)))
            .collect();
        // A role goes into its profile before its policies are attached: that starts EC2's clock the sooner.
        ready.sort_by_key(|(id, op, entry)| {
            (entry.and_then(|entry| entry.retry_at), op.operation() != Operation::AddRoleToProfile, *id)
        });
        let mut wave: Vec<Work> = Vec::new();
        let mut leased = BTreeMap::new();
        for (id, op, _) in &ready {
            let operation = op.operation();
            if let Some(&index) = op.lease().and_then(|target| leased.get(&target)) {
                let work: &mut Work = &mut wave[index];
                if work.operation == operation && work.steps.len() < STEPS_PER_INVOCATION {
                    work.steps.push(*id);
                }
                continue;
            }
            let launches = wave.iter().filter(|work| work.operation == Operation::LaunchInstance).count();
            if wave.len() < WAVE_SIZE && (operation != Operation::LaunchInstance || launches < LAUNCHES_PER_WAVE) {
                leased.extend(op.lease().map(|target| (target, wave.len())));
                wave.push(Work { operation, steps: vec![*id], undo: self.undo, linger: false });
            }
        }
        let waiting_since = || ready.iter().map(|(.., entry)| entry.and_then(|e| Some(e.wait.as_ref()?.since)));
        let holds_up_nothing = wave.iter().map(|work| work.steps.len()).sum::<usize>() == ready.len()
            && self.next_change(now).is_none_or(|at| at > now.plus(LONGEST_FORWARD_WAIT))
            && (wave.iter().all(|work| work.operation == wave[0].operation) || waiting_since().all(|s| s.is_some()));
        let linger = holds_up_nothing && waiting_since().flatten().all(|since| now < since.plus(SHORT_WAIT));
        wave.iter_mut().for_each(|work| work.linger = linger);
        wave
    }
}
