use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::{Account, GuardList, PolicyDocument, Reference, Seconds, Section, Spec};

use crate::{
    env::Env,
    model::{AwsResult, HeldGrant, HeldResource, Holding, Observed, Op, Question, Target},
};

/// By the name of each host that exists: its policy, if it has one.
pub type Policies = BTreeMap<String, Option<PolicyDocument>>;

/// A type of resource whose policy can name a role. The rest of this folder is the same for all of them.
pub trait PolicyHost: Sync + 'static {
    /// An entry of its section in the spec.
    type Grant;
    const SECTION: Section;
    /// For messages, such as "bucket" and "S3".
    const NOUN: &str;
    const SERVICE: &str;
    const MAX_POLICY_BYTES: usize;
    const GUARDRAIL: GuardList;
    /// How long the service says that it takes to spread a change, where that is longer than IAM's time.
    const SPREAD: Option<Seconds>;
    /// For how long after a write a read may still show the policy from before it.
    const STALE_FOR: Seconds;

    fn grants(spec: &Spec) -> &BTreeMap<String, Self::Grant>;
    fn host_and_role(grant: &Self::Grant) -> (&str, &Reference);
    /// Each statement's `Sid` must start with `sid`.
    fn statements(grant: &Self::Grant, role: &str, sid: &str, account: &Account) -> Vec<Value>;

    fn held(holding: &Holding) -> Option<&HeldGrant>;
    fn hold(grant: HeldGrant) -> HeldResource;
    fn arn(host: &str, account: &Account) -> String;
    fn target(host: &str) -> Target;
    fn question(host: &str) -> Question;
    fn policies(observed: &Observed) -> &Policies;
    fn policies_mut(observed: &mut Observed) -> &mut Policies;
    /// The op that makes `statements` the grant's only ones.
    fn set(grant: &HeldGrant, statements: Vec<Value>) -> Op;

    /// The policy as JSON text. `None` when the host has no policy.
    fn read(env: &Env, host: &str) -> impl Future<Output = AwsResult<Option<String>>> + Send;
    /// `None` when the policy has no statement left.
    fn write(env: &Env, host: &str, policy: Option<&str>) -> impl Future<Output = AwsResult<()>> + Send;
}
