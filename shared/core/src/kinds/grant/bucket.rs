//! S3 buckets as hosts of grants.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Account, BucketGrant, GuardList, Reference, Section, Spec, wildcard_match};

use super::host::{Policies, PolicyHost};
use crate::{
    env::Env,
    model::{AwsResult, HeldGrant, HeldResource, Holding, Observed, Op, Question, Target},
};

pub struct Bucket;

impl PolicyHost for Bucket {
    type Grant = BucketGrant;
    const SECTION: Section = Section::BucketGrants;
    const NOUN: &str = "bucket";
    const SERVICE: &str = "S3";
    const MAX_POLICY_BYTES: usize = 20 * 1024;
    const GUARDRAIL: GuardList = GuardList::ManagedBuckets;

    fn grants(spec: &Spec) -> &BTreeMap<String, BucketGrant> {
        &spec.bucket_grants
    }

    fn host_and_role(grant: &BucketGrant) -> (&str, &Reference) {
        (&grant.bucket, &grant.role)
    }

    fn statements(grant: &BucketGrant, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        statements(grant, role, sid, &account.partition)
    }

    fn held(holding: &Holding) -> Option<&HeldGrant> {
        holding.grant()
    }

    fn hold(grant: HeldGrant) -> HeldResource {
        HeldResource::Grant(grant)
    }

    fn arn(host: &str, account: &Account) -> String {
        format!("arn:{}:s3:::{host}", account.partition)
    }

    fn target(host: &str) -> Target {
        Target::bucket(host)
    }

    fn question(host: &str) -> Question {
        Question::Bucket(host.into())
    }

    fn policies(observed: &Observed) -> &Policies {
        &observed.buckets
    }

    fn policies_mut(observed: &mut Observed) -> &mut Policies {
        &mut observed.buckets
    }

    fn set(grant: &HeldGrant, statements: Vec<Value>) -> Op {
        Op::SetGrant { bucket: grant.host.clone(), sid: grant.sid.clone(), statements }
    }

    async fn read(env: &Env, host: &str) -> AwsResult<Option<String>> {
        match env.s3_reader().get_bucket_policy(host).await {
            Err(error) if error.code == "NoSuchBucketPolicy" => Ok(None),
            text => text.map(Some),
        }
    }

    async fn write(env: &Env, host: &str, policy: Option<&str>) -> AwsResult<()> {
        match policy {
            Some(policy) => env.s3().put_bucket_policy(host, policy).await,
            None => env.s3().delete_bucket_policy(host).await,
        }
    }
}

/// S3 refuses an action on a resource that it does not apply to, so actions are grouped by what they act on.
fn statements(grant: &BucketGrant, role: &str, sid: &str, partition: &str) -> Vec<Value> {
    let bucket = format!("arn:{partition}:s3:::{}", grant.bucket);
    let prefixes: Vec<_> = grant.prefixes.iter().map(|prefix| format!("{}*", prefix.trim_end_matches('*'))).collect();
    let objects: Vec<_> = match prefixes.as_slice() {
        [] => vec![format!("{bucket}/*")],
        prefixes => prefixes.iter().map(|prefix| format!("{bucket}/{prefix}")).collect(),
    };
    let whole = [objects.clone(), vec![bucket.clone()]].concat();
    let groups = [
        (ActsOn::Objects, "Objects", objects),
        (ActsOn::Listing, "Listing", vec![bucket.clone()]),
        (ActsOn::Bucket, "Bucket", vec![bucket]),
        (ActsOn::Both, "All", whole),
    ];
    let statement = |(acts_on, suffix, resources): (ActsOn, &str, Vec<String>)| {
        let actions: Vec<_> =
            grant.actions.iter().filter(|action| ActsOn::of(action, prefixes.is_empty()) == acts_on).collect();
        let mut statement = json!({
            "Sid": format!("{sid}{suffix}"), "Effect": "Allow", "Principal": {"AWS": role},
            "Action": actions, "Resource": resources,
        });
        if acts_on == ActsOn::Listing && !prefixes.is_empty() {
            statement["Condition"] = json!({"StringLike": {"s3:prefix": prefixes}});
        }
        (!actions.is_empty()).then_some(statement)
    };
    groups.into_iter().filter_map(statement).collect()
}

/// What an action applies to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ActsOn {
    Objects,
    /// The bucket, limited to the prefixes by a condition.
    Listing,
    Bucket,
    /// A wildcard that may cover actions of both sorts.
    Both,
}

impl ActsOn {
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
    use super::ActsOn;

    #[test]
    fn with_prefixes_no_action_lists_the_whole_bucket() {
        for (action, acts_on) in [
            ("s3:ListBucket", ActsOn::Listing),
            ("s3:ListBucket*", ActsOn::Listing),
            ("s3:*Bucket*", ActsOn::Listing),
            ("s3:List*", ActsOn::Objects),
            ("s3:GetBucket*", ActsOn::Bucket),
            ("s3:ListBucketMultipartUploads", ActsOn::Bucket),
            ("s3:ObjectOwnerOverrideToBucketOwner", ActsOn::Objects),
        ] {
            assert_eq!(ActsOn::of(action, false), acts_on, "{action}");
        }
    }
}
