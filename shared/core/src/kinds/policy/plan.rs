use serde_json::json;
use settle_spec::{Policy, PolicyDocument, Section};

use crate::toolkit::{
    Draft,
    field::Field,
    identity::{Identity, Origin},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldPolicy, Holding, Thing},
    op::Op,
    plan::{Stage, Step},
    ports::{Taggable, version_number},
};

const MAX_SIZE: usize = 6144;
/// From this version on, an edit may fill the last of a policy's five places.
const PRUNE_FROM: u64 = 4;

pub fn plan(draft: &mut Draft<'_>) {
    for (key, policy) in &draft.scene.spec.policies {
        let identity = draft.identities[&Section::Policies.at(key)].clone();
        let held = HeldPolicy {
            entity: identity.entity.clone(),
            description: policy.description.clone().unwrap_or_default(),
            document: draft.resolve(&policy.document),
            version: "v1".into(),
        };
        if held.document.size() > MAX_SIZE {
            let message = format!("with its ARNs filled in it has {} characters, of {MAX_SIZE}", held.document.size());
            draft.refuse(Kind::Quota, &identity.address, message, "Split it into two policies.");
        }
        let held = if identity.must_create() {
            create(draft, &identity, held)
        } else {
            update(draft, &identity, policy, held)
        };
        draft.hold(identity.held, &identity.token, &identity.address, policy.entity.lifecycle, Thing::Policy(held));
    }
}

fn create<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, held: HeldPolicy) -> HeldPolicy {
    let (description, document) = (held.description.clone(), held.document.clone());
    let shown = json!({"document": document, "description": Some(&description).filter(|text| !text.is_empty())});
    let op = Op::CreatePolicy { entity: identity.new_entity(), arn: held.entity.arn.clone(), description, document };
    let undo = Op::DeletePolicy { policy: identity.owned(), detached_from: Vec::new() };
    let created = identity.create(draft, "policy", op, undo, shown, Vec::new());
    // If it was there after all, it has the recorded document, which may not be the wanted one.
    if let Some(recorded) = identity.held.and_then(Holding::policy).filter(|_| draft.is_recent(identity.held)) {
        let made = draft.plan.steps.len();
        put_document(draft, identity, &held.document, &recorded.document, &recorded.version);
        draft.plan.steps.iter_mut().skip(made).for_each(|step| step.waits_for.push(created));
    }
    held
}

fn update<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, policy: &Policy, held: HeldPolicy) -> HeldPolicy {
    let (seen, arn) = (draft.seen, &identity.entity.arn);
    let (Some(view), Some(document)) = (seen.policies.get(arn), seen.documents.get(arn)) else { return held };
    if identity.origin == Origin::Adopted && policy.description.as_ref().is_some_and(|own| *own != view.description) {
        let message = format!("the description of {arn} is {:?}, and IAM cannot change it", view.description);
        draft.refuse(Kind::Invalid, &identity.address, message, "Leave `description` out, or make it the same.");
    }
    identity.retag(draft, Taggable::Policy(arn.clone()), &view.tags);
    let recorded = identity.held.and_then(Holding::policy).filter(|_| draft.is_recent(identity.held));
    let version = recorded.map_or(&view.default_version, |recorded| &recorded.version);
    put_document(draft, identity, &held.document, document, version);
    HeldPolicy { version: version.clone(), ..held }
}

fn put_document(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &PolicyDocument,
    observed: &PolicyDocument,
    version: &str,
) {
    let recorded = identity.held.and_then(Holding::policy).map(|held| &held.document);
    let field = Field { wanted, observed, recorded, recent: draft.is_recent(identity.held) };
    let Some(edit) = field.edit_by(PolicyDocument::same_meaning) else { return };
    let policy = identity.entity.arn.clone();
    let step = (identity.step(Change::Update, "make a new version of its document the default"))
        .op(Op::PutPolicyDocument { policy: policy.clone(), document: wanted.clone(), prior_version: version.into() })
        .undo(edit.prior.map(|_| Op::RestorePolicyVersion { policy: policy.clone(), version: version.into() }))
        .shows(json!({"document": edit.before}), json!({"document": wanted}))
        .because(edit.reason);
    draft.add_change(&identity.target(), step);
    if version_number(version) >= PRUNE_FROM {
        let step = Step::new(&identity.address, Change::Update, "prune its oldest version").stage(Stage::Tidy);
        draft.add(step.op(Op::PrunePolicyVersions { policy }).because("a policy has at most five versions"));
    }
}
