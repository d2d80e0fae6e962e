//! What must hold once the faults have stopped and every run has had time to end.

use std::collections::BTreeSet;

use serde_json::Value;
use settle_core::{api::Status, query};

use super::conformance;
use crate::{
    Sim, World,
    aws::{self, Millis, Subject, Table, folded},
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
        let runs: Vec<_> =
            self.world().audit.runs.iter().filter(|(_, run)| !run.is_over).map(|(key, _)| key.clone()).collect();
        for run in runs {
            if !self.look_up(&run).is_some_and(|view| view.status.is_final()) {
                self.world().broken(format!("promise 4: {run:?} never ended"));
            }
        }
    }

    /// Promises 2 and 6: the deployment matches the spec that it last committed, and accounts for all that it owns.
    pub fn check_accounted_for(&self, deployment: &str) {
        let view = self.probe(async |env| query::deployment(&env, deployment).await).ok();
        let mut world = self.world();
        let last = world.audit.ended.iter().rfind(|run| run.deployment == deployment);
        let remaining =
            last.and_then(|run| run.error.as_ref()).map(|error| error.remaining.join(" ")).unwrap_or_default();
        let mut known = BTreeSet::new();
        if let Some(view) = &view {
            let outputs = &view.outputs;
            let entities =
                outputs.roles.values().chain(outputs.policies.values()).chain(outputs.instance_profiles.values());
            known.extend(entities.map(|entity| folded(&entity.name)));
            known.extend(outputs.instances.values().flat_map(|fleet| fleet.ids.clone()));
            known.extend(view.retiring.iter().map(|it| folded(it)));
        }
        let mut findings = Vec::new();
        for subject in world.aws.subjects().iter().filter(|subject| world.aws.owner(subject) == Some(deployment)) {
            let (Subject::Role(name) | Subject::Policy(name) | Subject::Profile(name) | Subject::Instance(name)) =
                subject
            else {
                continue;
            };
            let token = world.aws.tags_of(subject).and_then(|tags| tags.get("settle:token"));
            let is_named = |name: &str| remaining.contains(name) || known.iter().any(|it| it.contains(name));
            if !is_named(name) && !token.is_some_and(|token| is_named(token)) {
                findings.push(format!("promise 6: {subject:?} is an orphan of {deployment}"));
            }
        }
        let was_stuck = world.audit.ended.iter().any(|run| run.deployment == deployment && run.status == Status::Stuck);
        let is_disturbed = world.audit.deployments.get(deployment).is_some_and(|it| it.disturbed_at.is_some());
        if let Some(view) = view.filter(|_| !was_stuck && !is_disturbed) {
            let differences = conformance::differences(&world, &world.audit.committed(deployment), &view.outputs);
            findings.extend(differences.into_iter().map(|it| format!("promise 2: at rest, {deployment}'s {it}")));
        }
        findings.into_iter().for_each(|finding| world.broken(finding));
    }

    /// Once every deployment is destroyed, nothing may be claimed.
    pub fn check_nothing_claimed(&self) {
        let mut world = self.world();
        let is_claim = |item: &&settle_core::ports::Item| {
            let sort = &item.key.sort;
            sort == "claimant" || sort.starts_with("watch#") || sort.starts_with("policy#") && item.expires_at.is_none()
        };
        let claims: Vec<_> =
            world.table.items().filter(is_claim).map(|it| format!("{:?} {}", it.key, it.body)).collect();
        claims.into_iter().for_each(|claim| world.broken(format!("a claim outlives its deployment: {claim}")));
    }
}

impl World {
    /// The account is as it began, but for what neighbours added and what was adopted.
    pub(crate) fn check_restored(&mut self, before: &[String]) {
        let after = self.aws.facts();
        let is_adoptable = |fact: &String| fact.starts_with("old-") || fact.starts_with("role old-");
        let lost = before.iter().chain(&self.audit.theirs).filter(|fact| !after.contains(fact) && !is_adoptable(fact));
        let left = after.iter().filter(|fact| !before.contains(fact) && !self.audit.theirs.contains(*fact));

        let findings: Vec<_> =
            lost.map(|fact| format!("lost {fact}")).chain(left.map(|fact| format!("left {fact}"))).collect();
        findings.into_iter().for_each(|finding| self.broken(format!("promise 2: destroying everything {finding}")));
    }

    /// An execution, a lock, a lease, a place in line or a duty of the reaper.
    pub fn unfinished(&self) -> Option<String> {
        if let Some(execution) = self.executions.running().pop() {
            return Some(format!("the execution {execution} is running"));
        }
        let now = aws::EPOCH.plus((self.aws.now / 1000) as u32).to_string();
        let body = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        let item = self.table.items().find(|item| match item.key.partition.as_str() {
            "line" | "reminders" => true,
            "deployments" => ["holder", "queued"].iter().any(|lock| !body(&item.body)[lock].is_null()),
            _ => Table::is_lease(&item.key) && body(&item.body)["until"].as_str() > Some(&now),
        })?;
        Some(format!("{:?} {}", item.key, item.body))
    }
}
