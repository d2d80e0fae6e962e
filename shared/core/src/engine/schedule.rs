//! Which steps are ready: a pure function of the plan, the journal and the time.

use std::collections::BTreeMap;

use settle_spec::Seconds;

use crate::model::{
    Entry, Fault, Journal, Kind, LONGEST_FORWARD_WAIT, Op, OpInfo, Phase, Plan, SEQUENCES_PER_INVOCATION,
    STEPS_PER_INVOCATION, Stage, StepId, Time, WAVE_SIZE, Wait, WaitCause, Work,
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
    /// If it waits for only one step that is not done: that step, and when all its other waits are over.
    follows: Option<(StepId, Time)>,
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

/// A step that has waited longer than this is tried less often, and waits in a Wait state instead of a Retry.
pub const SHORT_WAIT: Seconds = 60;

impl<'a> Schedule<'a> {
    pub fn of(phase: Phase, plan: &'a Plan, journal: &'a Journal, committed_at: Option<Time>) -> Self {
        match phase {
            Phase::RollBack => Self::backward(plan, journal),
            Phase::Retire => Self::forward(plan, journal, false, committed_at),
            Phase::Queued | Phase::Plan | Phase::Make | Phase::Over => {
                Self::forward(plan, journal, true, plan.unsettled_since)
            }
        }
    }

    /// A pause that waits for no step is counted from `origin`.
    fn forward(plan: &'a Plan, journal: &'a Journal, before_commit: bool, origin: Option<Time>) -> Self {
        let mut schedule = Self { nodes: BTreeMap::new(), undo: false };
        let is_in_phase = |stage| (stage == Stage::Make) == before_commit;
        for (id, step) in plan.steps.iter().enumerate().filter(|(_, step)| is_in_phase(step.stage)) {
            // A call does not wait for the origin, or a skewed clock could hold it up.
            let origin = origin.max(step.not_before).filter(|_| step.op.is_none()).unwrap_or_default();
            schedule.add(id, step.op.as_ref(), journal.forward.get(&id), &step.waits_for, origin, step.hold);
        }
        schedule
    }

    /// The same graph reversed, with an undo for each step that may have written.
    fn backward(plan: &'a Plan, journal: &'a Journal) -> Self {
        let forward = Self::forward(plan, journal, true, None);
        let has_written = |id: &StepId| journal.forward.get(id).is_some_and(Entry::may_have_written);
        let mut successors = vec![Vec::new(); plan.steps.len()];
        let mut schedule = Self { nodes: BTreeMap::new(), undo: true };
        for (&id, node) in forward.nodes.iter().rev() {
            let step = &plan.steps[id];
            let happened = match node.op {
                Some(_) => node.entry.is_some_and(Entry::may_have_written),
                // A pause's undo is a check. It must be made even if only some of the steps before it were done.
                None => node.state != State::Blocked || step.waits_for.iter().any(has_written),
            };
            let undo = step.undo.as_ref().filter(|_| happened);
            let quiet_at = node.entry.map(Entry::quiet_at).unwrap_or_default();
            let hold = if happened { step.undo_hold } else { 0 };
            schedule.add(id, undo, journal.undo.get(&id), &successors[id], quiet_at, hold);
            for &earlier in &step.waits_for {
                successors[earlier].push(id);
            }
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
            State::Blocked | State::Ready(_) | State::Failed => None,
        });
        let cleared = |from: Time| State::Cleared { from, until: from.plus(hold) };
        let state = match (start, op, entry) {
            (_, Some(_), Some(Entry { fault: Some(_), .. })) => State::Failed,
            (_, Some(_), Some(Entry { ended_at: Some(at), .. })) => cleared(*at),
            (None, ..) => State::Blocked,
            (Some(start), None, _) => cleared(start),
            (Some(start), Some(_), entry) => State::Ready(
                entry.and_then(|entry| entry.retry_at.max(entry.working_until)).unwrap_or_default().max(start),
            ),
        };
        let follows = (state == State::Blocked).then(|| self.only_open_step(waits_for, not_before)).flatten();
        self.nodes.insert(id, Node { op, entry, state, follows });
    }

    fn only_open_step(&self, waits_for: &[StepId], mut not_before: Time) -> Option<(StepId, Time)> {
        let mut open = None;
        for (&id, node) in waits_for.iter().filter_map(|id| self.nodes.get_key_value(id)) {
            if let State::Cleared { until, .. } = node.state {
                not_before = not_before.max(until);
            } else if open.replace(id).is_some() {
                return None;
            }
        }
        open.map(|id| (id, not_before))
    }

    /// The earliest failure.
    pub fn fault(&self) -> Option<&'a Fault> {
        let failed = self.nodes.values().filter(|node| node.state == State::Failed).filter_map(|node| node.entry);
        failed.min_by_key(|entry| entry.ended_at)?.fault.as_ref()
    }

    /// The fault for a missed deadline. It names the step that has waited longest.
    pub fn out_of_time(&self, plan: &Plan, now: Time) -> Fault {
        let waits = self.unfinished().filter_map(|(id, node)| Some((id, node.entry?.wait.as_ref()?)));
        let Some((id, wait)) = waits.min_by_key(|(_, wait)| wait.since) else {
            let fault = Kind::Deadline.fault("time ran out before every step was done and had settled");
            return fault.hint("Run it again. If AWS is slow today, raise options.deadline.");
        };
        let (step, seconds) = (&plan.steps[id], now.since(wait.since).as_secs());
        let message = format!("time ran out after {seconds} s of waiting to {}: {}", step.summary, wait.what);
        let fault =
            Kind::Deadline.fault(message).at(&step.resource).hint(wait.advice(!self.undo && step.stage == Stage::Make));
        if let Some(error) = &wait.error { fault.caused_by(error) } else { fault }
    }

    pub fn is_worth_more_time(&self, now: Time) -> bool {
        let waiting = self.nodes.values().filter(|node| matches!(node.state, State::Ready(_)));
        waiting.filter_map(|node| node.entry?.wait.as_ref()).any(|wait| wait.is_worth_more_time(now))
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

    /// The steps that may start now, in the order in which they are sent.
    pub fn ready(&self, now: Time) -> Vec<(StepId, OpInfo, Option<&'a Entry>)> {
        let mut ready: Vec<_> = (self.nodes.iter())
            .filter(|(_, node)| matches!(node.state, State::Ready(at) if at <= now))
            .filter_map(|(id, node)| Some((*id, node.op?.info(), node.entry)))
            .collect();
        ready.sort_by_key(|(id, info, entry)| (entry.and_then(|entry| entry.retry_at), !info.goes_first, *id));
        ready
    }

    /// The work to do now. Steps under one lease go to one invocation, so that a run never contends with itself.
    pub fn wave(&self, now: Time) -> Vec<Work> {
        let ready = self.ready(now);
        let waits: Vec<_> = ready.iter().map(|(.., entry)| (*entry)?.wait.as_ref()).collect();

        let mut sequences: Vec<Work> = Vec::new();
        let mut index_by_lease = BTreeMap::new();
        for (id, OpInfo { operation, lease, max_per_wave, .. }, _) in ready {
            if let Some(&index) = lease.as_ref().and_then(|target| index_by_lease.get(target)) {
                let work: &mut Work = &mut sequences[index];
                if work.operation == operation && work.steps.len() < STEPS_PER_INVOCATION {
                    work.steps.push(id);
                }
            } else if sequences.len() < WAVE_SIZE
                && sequences.iter().filter(|work| work.operation == operation).count() < max_per_wave
            {
                index_by_lease.extend(lease.map(|target| (target, sequences.len())));
                sequences.push(Work { operation, steps: vec![id], undo: self.undo, linger: false });
            }
        }
        let mut wave = self.share_invocations(sequences);
        let retry_in_wave = self.may_retry_in_wave(&wave, &waits, now);
        for work in &mut wave {
            work.linger = retry_in_wave;
        }
        self.add_followers(&mut wave, now);
        wave
    }

    /// A step that may follow another of its operation, and waits only for that one, joins its invocation. It then
    /// starts the moment that the other is done, and not a wave later.
    fn add_followers(&self, wave: &mut [Work], now: Time) {
        for (&id, node) in &self.nodes {
            let (Some((first, from)), Some(op)) = (node.follows, node.op) else { continue };
            let OpInfo { operation, may_follow_in_invocation, max_per_wave, .. } = op.info();
            let sent: usize = wave.iter().filter(|work| work.operation == operation).map(|work| work.steps.len()).sum();
            let is_ready = |id| matches!(self.nodes[id].state, State::Ready(_));
            if may_follow_in_invocation && from <= now && sent < max_per_wave && is_ready(&first) {
                let with_first =
                    wave.iter_mut().find(|work| work.operation == operation && work.steps.contains(&first));
                with_first.into_iter().for_each(|work| work.steps.push(id));
            }
        }
    }

    /// Each invocation costs a state transition and perhaps a cold start, so sequences of one operation share one. A
    /// step that has just crashed or got no answer goes alone, so that it cannot take others with it again.
    fn share_invocations(&self, sequences: Vec<Work>) -> Vec<Work> {
        let has_just_failed = |id: &StepId| self.nodes[id].entry.is_some_and(|entry| entry.faults_in_a_row > 0);
        let (alone, others): (Vec<_>, Vec<_>) =
            sequences.into_iter().partition(|work| work.steps.iter().any(has_just_failed));
        let mut shared: Vec<(Work, usize)> = Vec::new();
        for sequence in others {
            let has_room = |(work, count): &&mut (Work, usize)| {
                work.operation == sequence.operation
                    && *count < SEQUENCES_PER_INVOCATION
                    && work.steps.len() + sequence.steps.len() <= STEPS_PER_INVOCATION
            };
            match shared.iter_mut().find(has_room) {
                Some((work, count)) => {
                    work.steps.extend(sequence.steps);
                    *count += 1;
                }
                None => shared.push((sequence, 1)),
            }
        }
        shared.into_iter().map(|(work, _)| work).chain(alone).collect()
    }

    /// A Task's own Retry is cheaper than another wave, but the next wave cannot start until the Task ends. So it is
    /// used only if that holds up no other step. `waits` has an item for each step that is ready.
    fn may_retry_in_wave(&self, wave: &[Work], waits: &[Option<&Wait>], now: Time) -> bool {
        let has_every_ready_step = wave.iter().map(|work| work.steps.len()).sum::<usize>() == waits.len();
        let none_is_ready_soon = self.next_change(now).is_none_or(|at| at > now.plus(LONGEST_FORWARD_WAIT));
        let all_wait_alike =
            wave.iter().all(|work| work.operation == wave[0].operation) || waits.iter().all(Option::is_some);
        // A throttled step keeps its retries however long it has waited, or newer runs would get all the calls.
        let keeps_retries = |wait: &&Wait| now < wait.since.plus(SHORT_WAIT) || wait.cause == WaitCause::Throttling;
        has_every_ready_step && none_is_ready_soon && all_wait_alike && waits.iter().flatten().all(keeps_retries)
    }
}
