use serde_json::json;
use settle_spec::{Policy, PolicyDocument, Section};

use crate::{
    model::{Change, HeldPolicy, HeldResource, Holding, Kind, Op, Stage, Step, StepId, Target, version_number},
    toolkit::{Deletion, Draft, Field, Identity, Origin, Removal},
};

const MAX_SIZE: usize = 6144;
/// A policy has at most five versions. From this version on, an edit may add the fifth.
const PRUNE_FROM: u64 = 4;

pub fn plan(draft: &mut Draft<'_>, key: &str, policy: &Policy) {
    let identity = draft.identities[&Section::Policies.at(key)].clone();
    let mut held = HeldPolicy {
        entity: identity.entity.clone(),
        description: policy.description.clone().unwrap_or_default(),
        document: draft.resolve(&policy.document),
        version: "v1".into(),
    };
    if held.document.size() > MAX_SIZE {
        let message = format!("with its ARNs filled in it has {} characters, of {MAX_SIZE}", held.document.size());
        draft.refuse(Kind::Quota, &identity.address, message, "Split it into two policies.");
    }
    if identity.must_create() {
        create(draft, &identity, &held);
    } else {
        update(draft, &identity, policy, &mut held);
    }
    identity.hold(draft, policy.entity.lifecycle, HeldResource::Policy(held));
}

fn create<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, held: &HeldPolicy) {
    let (description, document) = (held.description.clone(), held.document.clone());
    let shown = json!({"document": document, "description": Some(&description).filter(|text| !text.is_empty())});
    let op = Op::CreatePolicy { entity: identity.new_entity(), arn: held.entity.arn.clone(), description, document };
    let undo = Op::DeletePolicy { policy: identity.owned(), detached_from: Vec::new() };
    let created = identity.create(draft, op, undo, shown, Vec::new());
    // If it is there after all, its document may not be the wanted one.
    if let Some(recorded) = identity.recently_recorded(Holding::policy) {
        let document = draft.seen.documents.get(&held.entity.arn).unwrap_or(&recorded.document);
        put_document(draft, identity, &held.document, document, &recorded.version, Some(created));
    }
}

fn update<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, policy: &Policy, held: &mut HeldPolicy) {
    let (seen, arn) = (draft.seen, &identity.entity.arn);
    let (Some(view), Some(document)) = (seen.policies.get(arn), seen.documents.get(arn)) else { return };
    if identity.origin == Origin::Adopted && policy.description.as_ref().is_some_and(|own| *own != view.description) {
        let message = format!("the description of {arn} is {:?}, and IAM cannot change it", view.description);
        draft.refuse(Kind::Invalid, &identity.address, message, "Leave `description` out, or make it the same.");
    }
    // Only its tags show that a policy is adopted, so a rollback must take them off last.
    let adopted = identity.retag(draft, &view.tags).filter(|_| identity.origin == Origin::Adopted);
    let recorded = identity.recently_recorded(Holding::policy);
    held.version = recorded.map_or(&view.default_version, |recorded| &recorded.version).clone();
    put_document(draft, identity, &held.document, document, &held.version, adopted);
}

/// `version` is the one that is the default before the edit.
fn put_document(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &PolicyDocument,
    observed: &PolicyDocument,
    version: &str,
    after: Option<StepId>,
) {
    let recorded = identity.recorded(Holding::policy).map(|held| &held.document);
    let field = Field { wanted, observed, recorded, recent: identity.is_recent };
    let Some(edit) = field.edit_by(PolicyDocument::same_meaning) else { return };
    let policy = identity.entity.arn.clone();
    let step = (identity.step(Change::Update, "make a new version of its document the default"))
        .op(Op::PutPolicyDocument { policy: policy.clone(), document: wanted.clone(), prior_version: version.into() })
        .undo(edit.prior.map(|_| Op::RestorePolicyVersion { policy: policy.clone(), version: version.into() }))
        .after(after)
        .shows(json!({"document": edit.before}), json!({"document": wanted}))
        .because(edit.reason);
    draft.add_change(&identity.target(), step);
    if version_number(version) >= PRUNE_FROM {
        let step = Step::new(&identity.address, Change::Update, "prune its oldest version").stage(Stage::Tidy);
        let step = step.op(Op::PrunePolicyVersions { policy }).after(after);
        draft.add(step.because("a policy has at most five versions"));
    }
}

/// Completes the step that creates a policy, once it is known where the plan attaches that policy.
pub fn complete_creations(draft: &mut Draft<'_>) {
    for id in 0..draft.plan.steps.len() {
        let Some(Op::CreatePolicy { arn, .. }) = draft.plan.steps[id].op.clone() else { continue };
        let mut principals = Vec::new();
        for (_, op) in draft.plan.ops() {
            if let Op::Attach(attach) = op
                && attach.policy == arn
            {
                principals.push(Target::principal(&attach.principal));
            }
        }
        // The caller will attach it, so it must have settled by the end of the run.
        if principals.is_empty() {
            draft.note_change(&Target::policy(&arn), &draft.plan.steps[id].resource.clone(), id);
        }
        // A rollback must tell a stale read of our own attachment from somebody else's attachment.
        if let Some(Op::DeletePolicy { detached_from, .. }) = &mut draft.plan.steps[id].undo {
            *detached_from = principals;
        }
    }
}

pub fn delete(removal: &mut Removal<'_, '_>, deletion: Deletion<'_>, arn: &str) {
    let mut detached_from = Vec::new();
    for step in removal.draft.plan.steps.iter().filter(|step| step.change != Change::Forget) {
        if let Some(Op::Detach(detach)) = &step.op
            && detach.policy == arn
        {
            detached_from.push(Target::principal(&detach.principal));
        }
    }
    let step = deletion.delete_entity(|policy| Op::DeletePolicy { policy, detached_from });
    removal.add(step.after(removal.steps_that_free(arn)));
}
