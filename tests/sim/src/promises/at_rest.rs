//! What must hold once the faults have stopped and every run has had time to end.

use serde_json::Value;
use settle_core::{
    api::{Action, Outputs, RunView},
    ports::Item,
    query,
};

use super::{conformance, rollback};
use crate::{
    RunKey, Sim, World,
    aws::{self, Field, Fields, Millis, Part, Subject, Table},
    sleep,
};

/// Longer than a deadline, a cleanup and every recheck of a tombstone together.
const PATIENCE: Millis = 4 * 3_600_000;
/// Longer than any call or duplicate invocation stays on its way.
const STRAGGLERS: Millis = 160_000;

impl Sim {
    /// Promise 4: waits until nothing runs, waits or is due.
    pub async fn come_to_rest(&self) {
        let give_up_at = self.now() + PATIENCE;
        sleep(STRAGGLERS).await;
        while let Some(busy) = self.with(|world| world.unfinished()) {
            if self.now() > give_up_at {
                return self.world().broken(format!("promise 4: it never comes to rest: {busy}"));
            }
            sleep(60_000).await;
        }
        let unjudged: Vec<_> = self.accounts().iter().flat_map(|account| account.world().runs_not_judged()).collect();
        for run in unjudged {
            // The front desk may end a run that has not left the queue, even as its execution starts.
            let has_ended_in_the_queue = |view: RunView| view.status.is_final() && view.started_at.is_none();
            if !self.look_up(&run).is_some_and(has_ended_in_the_queue) {
                self.world().broken(format!("promise 4: {run:?} never ended"));
            }
        }
    }

    /// Promises 2 and 6: the deployment matches the spec that it last committed, and accounts for all that it owns.
    pub fn check_accounted_for(&self, deployment: &str) {
        let view = self.probe(async |env| query::deployment(&env, deployment).await).ok();
        let outputs = view.as_ref().map(|view| view.outputs.clone()).unwrap_or_default();
        let retiring = view.map(|view| view.retiring).unwrap_or_default();
        let mut world = self.world();
        world.check_no_orphans(deployment, &outputs, retiring);
        world.check_matches_committed_spec(deployment, &outputs);
    }

    /// Once every deployment is destroyed, nothing may be claimed, and no copy of an inventory may stay.
    pub fn check_nothing_claimed(&self) {
        let mut world = self.world();
        let claims: Vec<_> = world.table.items().filter(|item| is_claim(item)).map(describe).collect();
        for claim in claims {
            world.broken(format!("a claim outlives its deployment: {claim}"));
        }
    }
}

impl World {
    /// An execution, a lock, a lease, a place in line or a duty of the reaper.
    pub fn unfinished(&self) -> Option<String> {
        if let Some(execution) = self.executions.running().pop() {
            return Some(format!("the execution {execution} is running"));
        }
        let now = aws::EPOCH.plus((self.aws.now / 1000) as u32).to_string();
        let body = |item: &Item| serde_json::from_str::<Value>(&item.body).unwrap_or_default();
        let soon = aws::EPOCH.plus((self.aws.now / 1000) as u32 + 600).to_string();
        let is_pending = |item: &&Item| match item.key.partition.as_str() {
            // A retirement is put off again and again for as long as the role is in use.
            "reminders" if body(item)["duty"] == "retire" => body(item)["due"].as_str() < Some(&soon),
            "line" | "line#members" | "reminders" => true,
            "deployments" => ["holder", "queued"].iter().any(|lock| !body(item)[lock].is_null()),
            _ => Table::is_lease(&item.key) && body(item)["until"].as_str() > Some(&now),
        };
        self.table.items().find(is_pending).map(describe)
    }

    /// Promise 2: once every deployment is destroyed, the account is as it began. What neighbours added stays, and
    /// what a committed spec adopted is gone.
    pub(crate) fn check_restored(&mut self, at_first: &Fields) {
        let now = self.aws.facts();
        let mut findings: Vec<_> =
            self.audit.theirs.iter().filter(|fact| !now.contains(fact)).map(|fact| format!("lost {fact}")).collect();
        let mut edits = at_first.edits_to(&self.aws.fields());
        // The owners of services and groups go on releasing. Each of our writes is checked for undoing that.
        edits.retain(|field, _| {
            !matches!((&field.subject, &field.part), (Subject::Service(_) | Subject::Group(_), Part::ReleaseOf(_)))
        });
        for (field, edit) in edits {
            if !self.audit.adopted.contains(&field.resource()) {
                findings.extend(edit.removed().iter().map(|fact| format!("lost {fact}")));
            }
            let left = edit
                .added()
                .into_iter()
                .filter(|fact| !self.audit.theirs.contains(fact) && !self.audit.chosen_by_vandals.contains(fact));
            findings.extend(left.map(|fact| format!("left {fact}")));
        }
        for finding in findings {
            self.broken(format!("promise 2: destroying everything {finding}"));
        }
    }

    fn runs_not_judged(&self) -> Vec<RunKey> {
        self.audit.runs.iter().filter(|(_, run)| !run.is_over).map(|(key, _)| key.clone()).collect()
    }

    /// Whatever bears the deployment's tag is among its outputs, or else is listed as retiring or remaining.
    fn check_no_orphans(&mut self, deployment: &str, outputs: &Outputs, mut listed: Vec<String>) {
        let last_run = self.audit.ended.iter().rfind(|run| run.deployment == deployment);
        listed.extend(last_run.map(rollback::remaining).unwrap_or_default());
        let in_use = conformance::subjects_in(outputs);
        for subject in self.aws.subjects() {
            let is_ours = self.aws.owner(&subject) == Some(deployment);
            if is_ours && !in_use.contains(&subject) && !self.is_listed(&subject, &listed) {
                self.broken(format!("promise 6: {subject:?} is an orphan of {deployment}"));
            }
        }
    }

    /// ECS carries on with a rollout that a stuck run has listed as remaining, and its circuit breaker may undo it.
    /// A later retire, sweep or refused plan changes nothing that is in the spec, and so leaves it like that.
    fn was_left_rolling_out(&self, deployment: &str, field: &Field) -> bool {
        let runs: Vec<_> = self.audit.ended.iter().filter(|run| run.deployment == deployment).collect();
        let last_to_plan = runs.iter().rposition(|run| {
            !matches!(run.action, Action::Retire | Action::Sweep) && !run.error.as_ref().is_some_and(|it| it.refused)
        });
        let remaining: Vec<_> =
            runs[last_to_plan.unwrap_or(0)..].iter().copied().flat_map(rollback::remaining).collect();
        matches!(field.subject, Subject::Service(_)) && self.is_listed(&field.subject, &remaining)
    }

    fn check_matches_committed_spec(&mut self, deployment: &str, outputs: &Outputs) {
        for difference in conformance::differences(self, &self.audit.committed(deployment), outputs) {
            let is_on_record = |field: &Field| self.standing_deviation(deployment, field).is_some();
            if !difference
                .field
                .as_ref()
                .is_some_and(|field| is_on_record(field) || self.was_left_rolling_out(deployment, field))
            {
                self.broken(format!("promise 2: at rest, {deployment}'s {difference}"));
            }
        }
    }
}

fn is_claim(item: &Item) -> bool {
    let sort = &item.key.sort;
    item.expires_at.is_none()
        && ["claimant", "watch#", "policy#", "use#", "blob#"].iter().any(|it| sort.starts_with(it))
}

fn describe(item: &Item) -> String {
    format!("{:?} {}", item.key, item.body)
}
