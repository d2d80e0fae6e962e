//! A grant is one role's statements. When the role is replaced, the new one gets its own beside the old one's.

use serde_json::{Value, json};
use settle_spec::{BucketGrant, Lifecycle, PolicyDocument, Section, wildcard_match};

use crate::toolkit::{
    Draft,
    field::{Field, reason_with_dead_principals},
};
use crate::{
    api::Change,
    digest::digest,
    inventory::{HeldGrant, Holding, Thing, document_of, statements_with_sid},
    op::Op,
    plan::Step,
    target::Target,
};

pub fn plan(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    for (key, grant) in &scene.spec.bucket_grants {
        let (address, bucket) = (Section::BucketGrants.at(key), &grant.bucket);
        let role = draft.role(&grant.role, None, &address);
        let sid = format!("Settle{}", digest(&(&scene.installation.id, scene.deployment, key, &role), 16));
        let statements = statements(grant, &role, &sid, &scene.installation.account.partition);
        let held = HeldGrant { bucket: bucket.clone(), role, sid, statements };
        let old =
            scene.holdings.iter().find(|h| h.grant().is_some_and(|old| old.sid == held.sid && old.bucket == *bucket));
        let token = old.map_or_else(|| draft.new_token(&(bucket, &held.sid)), |old| old.token.clone());
        match draft.seen.buckets.get(bucket) {
            None => draft.refuse_absent(&address, format!("the bucket {bucket}")),
            Some(policy) => {
                let observed =
                    policy.as_ref().map_or_else(|| document_of(&[]), |own| statements_with_sid(own, &held.sid));
                if let Some(step) = put(draft, Step::new(&address, Change::Attach, ""), &held, old, &observed) {
                    draft.add_change(&Target::role(&held.role), step.writes(&token));
                }
            }
        }
        draft.hold(old, &token, &address, Lifecycle::default(), Thing::Grant(held));
    }
}

fn put(
    draft: &Draft<'_>,
    mut step: Step,
    held: &HeldGrant,
    old: Option<&Holding>,
    observed: &PolicyDocument,
) -> Option<Step> {
    let (wanted, recorded) = (held.document(), old.and_then(Holding::grant).map(HeldGrant::document));
    let field = Field { wanted: &wanted, observed, recorded: recorded.as_ref(), recent: draft.is_recent(old) };
    let edit = field.edit_by(PolicyDocument::same_meaning)?;
    let set = |statements| Op::SetGrant { bucket: held.bucket.clone(), sid: held.sid.clone(), statements };
    let reason = reason_with_dead_principals(edit.before, edit.reason);
    // A new grant is simply removed; a dead principal cannot be put back.
    let undo = edit
        .prior
        .filter(|_| reason == edit.reason)
        .map(|prior| if old.is_some() { prior.statements() } else { vec![] });
    let before = if edit.before.statements().is_empty() { Value::Null } else { json!({"document": edit.before}) };
    step.summary = format!("grant access in the policy of bucket {}", held.bucket);
    step.change = if before.is_null() { Change::Attach } else { Change::Update };
    let step = step.op(set(held.statements.clone())).undo(undo.map(set)).after(draft.principals_made_by(&wanted));
    Some(step.shows(before, json!({"document": wanted})).because(if old.is_some() {
        &reason
    } else {
        "the spec grants it"
    }))
}

/// S3 refuses an action on a resource that it does not apply to, so actions are sorted by what they act on.
fn statements(grant: &BucketGrant, role: &str, sid: &str, partition: &str) -> Vec<Value> {
    let bucket = format!("arn:{partition}:s3:::{}", grant.bucket);
    let prefixes: Vec<_> = grant.prefixes.iter().map(|prefix| format!("{}*", prefix.trim_end_matches('*'))).collect();
    let objects: Vec<_> = match prefixes.as_slice() {
        [] => vec![format!("{bucket}/*")],
        prefixes => prefixes.iter().map(|prefix| format!("{bucket}/{prefix}")).collect(),
    };
    let whole = [objects.clone(), vec![bucket.clone()]].concat();
    let groups = [
        (Scope::Objects, "Objects", objects),
        (Scope::Listing, "Listing", vec![bucket.clone()]),
        (Scope::Bucket, "Bucket", vec![bucket]),
        (Scope::Both, "All", whole),
    ];
    let statement = |(scope, suffix, resources): (Scope, &str, Vec<String>)| {
        let actions: Vec<_> =
            grant.actions.iter().filter(|action| Scope::of(action, prefixes.is_empty()) == scope).collect();
        let mut statement = json!({
            "Sid": format!("{sid}{suffix}"), "Effect": "Allow", "Principal": {"AWS": role},
            "Action": actions, "Resource": resources,
        });
        if scope == Scope::Listing && !prefixes.is_empty() {
            statement["Condition"] = json!({"StringLike": {"s3:prefix": prefixes}});
        }
        (!actions.is_empty()).then_some(statement)
    };
    groups.into_iter().filter_map(statement).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scope {
    Objects,
    Listing,
    Bucket,
    Both,
}

impl Scope {
    fn of(action: &str, whole_bucket: bool) -> Self {
        let action = action.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| action.contains(word));
        let lists = ["s3:listbucket", "s3:listbucketversions"].iter().any(|listing| wildcard_match(&action, listing));
        match action.as_str() {
            "s3:objectowneroverridetobucketowner" | "s3:initiatereplication" => Self::Objects,
            _ if has(&["*", "?"]) && whole_bucket => Self::Both,
            _ if has(&["bucket"]) && lists => Self::Listing,
            _ if has(&["bucket"]) => Self::Bucket,
            _ if has(&["*", "?", "object", "multipartupload", "replicate", "bypassgovernance"]) => Self::Objects,
            _ => Self::Bucket,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Scope;

    #[test]
    fn with_prefixes_no_action_lists_the_whole_bucket() {
        for (action, scope) in [
            ("s3:ListBucket", Scope::Listing),
            ("s3:ListBucket*", Scope::Listing),
            ("s3:*Bucket*", Scope::Listing),
            ("s3:List*", Scope::Objects),
            ("s3:GetBucket*", Scope::Bucket),
            ("s3:ListBucketMultipartUploads", Scope::Bucket),
            ("s3:ObjectOwnerOverrideToBucketOwner", Scope::Objects),
        ] {
            assert_eq!(Scope::of(action, false), scope, "{action}");
        }
    }
}
