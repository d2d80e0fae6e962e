//! The record of single fields that a vandal or an unfinished run left wrong.
//!
//! A check excuses a field only if it is on this record. It leaves the record when a later run has committed and the
//! account shows the field as that run's spec wants it.

use std::collections::{BTreeMap, BTreeSet};

use settle_core::api::{Named, Outputs, RunView, Status};

use super::{DeploymentRecord, conformance, rollback::remaining, runs::RunRecord, writes::Effect};
use crate::{
    RunKey, World,
    aws::{Edit, Facts, Field, Millis, Subject},
};

pub(super) struct Deviation {
    right: Right,
    /// What the field was left as.
    left: Facts,
    pub vandalized_at: Option<Millis>,
}

/// What a repair would make of a field.
enum Right {
    /// What it was before it went wrong.
    Was(Facts),
    /// What this run's spec wanted, and the run never delivered.
    WantedBy(RunKey),
}

/// A resource that a stuck run made, or whose create landed late. The inventory has it as that run's spec wanted it,
/// so a later run that takes it up treats what is missing as damage.
pub(super) struct HalfMade {
    resource: Subject,
    by: RunKey,
}

impl DeploymentRecord {
    /// A field that goes wrong a second time is still right as it first was.
    fn record_deviation(&mut self, field: Field, edit: Edit) -> &mut Deviation {
        let first = Deviation { right: Right::Was(edit.before), left: Vec::new(), vandalized_at: None };
        let deviation = self.deviations.entry(field).or_insert(first);
        deviation.left = edit.after;
        deviation
    }
}

impl World {
    pub(crate) fn record_vandalism(&mut self, deployment: &str, edits: BTreeMap<Field, Edit>) {
        let record = self.audit.deployment(deployment);
        for (field, edit) in edits {
            record.record_deviation(field, edit).vandalized_at = Some(self.aws.now);
        }
    }

    pub(super) fn record_late_create(&mut self, effect: &Effect<'_>) {
        let record = self.audit.deployment(effect.deployment());
        record.late_creates.extend(effect.edits.keys().map(|field| (field.subject.clone(), effect.run.clone())));
        record.half_made.push(HalfMade { resource: effect.subject.clone(), by: effect.run.clone() });
    }

    /// Call it at the end of a run, after the checks have judged it by the record as it was.
    pub(super) fn record_deviations_left(&mut self, key: &RunKey, view: &RunView) {
        for (field, edit) in self.lasting_edits(key) {
            self.audit.deployment(&view.deployment).record_deviation(field, edit);
        }
        let run = self.audit.runs.get_mut(key).expect("the run has started");
        if run.is_committed && run.converges() {
            run.resources = view.outputs.clone();
            self.clear_deviations(key);
        } else if !run.is_committed {
            // A rollback that is not stuck leaves only what an earlier stuck run may have made.
            let left = run.made.iter().filter(|resource| view.status == Status::Stuck || self.aws.exists(resource));
            let made = left.map(|resource| HalfMade { resource: resource.clone(), by: key.clone() });
            self.audit.deployments.entry(view.deployment.clone()).or_default().half_made.extend(made);
        }
        self.audit.deployment(&view.deployment).listed_as_remaining.extend(remaining(view));
    }

    /// Whether the field was wrong before this edit, and is right after it.
    pub(super) fn is_put_right(&self, deployment: &str, field: &Field, edit: &Edit) -> bool {
        let record = &self.audit.deployments[deployment];
        let is_repaired = record.deviations.get(field).is_some_and(|deviation| match &deviation.right {
            Right::Was(former) => *former == edit.after,
            Right::WantedBy(run) => !self.differing_fields(run, &self.audit.runs[run].resources).contains(field),
        });
        let mut half_made = record.half_made.iter().filter(|made| made.resource == field.resource());
        is_repaired || half_made.any(|made| self.completes(made, field))
    }

    /// The run's edits that are still in force. One that somebody has overwritten since is no longer the run's.
    pub(super) fn lasting_edits(&self, key: &RunKey) -> BTreeMap<Field, Edit> {
        let mut edits = self.audit.runs[key].edits.clone();
        edits.retain(|field, edit| edit.before != edit.after && self.aws.facts_about(field) == edit.after);
        edits
    }

    /// Whether a vandal changed the field so late that the run's plan may not have seen it.
    pub(super) fn is_unseen_damage(&self, run: &RunRecord, deviation: &Deviation) -> bool {
        let read_lag = self.aws.delays.iam.1.max(self.aws.delays.describe.1);
        deviation.vandalized_at.is_some_and(|at| at + read_lag >= run.started_at)
    }

    /// The record of the field, if the field is still as it was left.
    pub(super) fn standing_deviation(&self, deployment: &str, field: &Field) -> Option<&Deviation> {
        let deviation = self.audit.deployments.get(deployment)?.deviations.get(field)?;
        (self.aws.facts_about(field) == deviation.left).then_some(deviation)
    }

    /// After a commit, the record keeps what still differs from the spec, and what the spec says nothing about.
    fn clear_deviations(&mut self, key: &RunKey) {
        let (deployment, _) = key;
        let mut deviations = std::mem::take(&mut self.audit.deployment(deployment).deviations);
        let run = &self.audit.runs[key];
        let in_use = conformance::subjects_in(&run.resources);
        let differing = self.differing_fields(key, &run.resources);
        deviations.retain(|field, deviation| {
            let resource = field.resource();
            let is_still_damaged = differing.contains(field) && self.is_unseen_damage(run, deviation);
            is_still_damaged || (!in_use.contains(&resource) && self.may_be_taken_up(&resource, deployment))
        });
        for field in differing {
            let left = self.aws.facts_about(&field);
            let undelivered = Deviation { right: Right::WantedBy(key.clone()), left, vandalized_at: None };
            deviations.entry(field).or_insert(undelivered);
        }
        let record = self.audit.deployment(deployment);
        record.deviations = deviations;
        record.listed_as_remaining.clear();
        record.half_made.retain(|made| !in_use.contains(&made.resource));
    }

    /// Whether the field is as the spec that half made the resource wanted it. Where that spec refers to a role, its
    /// run may have meant any of the deployment's roles under that key, since a run can take up a retired one.
    fn completes(&self, made: &HalfMade, field: &Field) -> bool {
        let (deployment, _) = &made.by;
        let resources = &self.audit.runs[&made.by].resources;
        let mut meanings = vec![resources.clone()];
        for (name, role) in self.aws.roles.all() {
            let Some(key) = role.tags.get("settle:resource").and_then(|tag| tag.strip_prefix("roles.")) else {
                continue;
            };
            let mut meaning = resources.clone();
            meaning.roles.insert(key.into(), Named { name: name.clone(), arn: role.arn.clone() });
            let is_ours = self.aws.owner(&Subject::role(name)) == Some(deployment);
            if is_ours && conformance::subjects_in(&meaning).contains(&made.resource) {
                meanings.push(meaning);
            }
        }
        meanings.iter().any(|meaning| !self.differing_fields(&made.by, meaning).contains(field))
    }

    fn differing_fields(&self, run: &RunKey, resources: &Outputs) -> BTreeSet<Field> {
        let differences = conformance::differences(self, &self.audit.runs[run].spec, resources);
        differences.into_iter().filter_map(|difference| difference.field).collect()
    }

    /// Whether a later spec can put a retired resource back into use. An entity in IAM can be even after its
    /// deletion, if the run never learned that the deletion worked.
    fn may_be_taken_up(&self, resource: &Subject, deployment: &str) -> bool {
        let is_ours = self.aws.owner(resource) == Some(deployment);
        match resource {
            Subject::Role(_) | Subject::Policy(_) | Subject::Profile(_) => is_ours || !self.aws.exists(resource),
            Subject::Instance(_) => is_ours && self.aws.exists(resource),
            _ => false,
        }
    }
}
