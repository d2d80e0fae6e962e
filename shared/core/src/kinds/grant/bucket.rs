//! S3 buckets as hosts of grants.

use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::{Account, BucketGrant, GuardList, Reference, Seconds, Section, Spec};

use super::host::{Policies, PolicyHost};
use crate::{
    env::Env,
    model::{AwsResult, HeldGrant, HeldResource, Holding, Observed, Op, Question, SHORT_GRACE, Target},
};

pub struct Bucket;

impl PolicyHost for Bucket {
    type Grant = BucketGrant;
    const SECTION: Section = Section::BucketGrants;
    const NOUN: &str = "bucket";
    const SERVICE: &str = "S3";
    const MAX_POLICY_BYTES: usize = 20 * 1024;
    const GUARDRAIL: GuardList = GuardList::ManagedBuckets;
    const SPREAD: Option<Seconds> = None;
    const STALE_FOR: Seconds = SHORT_GRACE;

    fn grants(spec: &Spec) -> &BTreeMap<String, BucketGrant> {
        &spec.bucket_grants
    }

    fn host_and_role(grant: &BucketGrant) -> (&str, &Reference) {
        (&grant.bucket, &grant.role)
    }

    fn statements(grant: &BucketGrant, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        grant.statements(role, sid, &account.partition)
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
