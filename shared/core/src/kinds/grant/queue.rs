//! SQS queues as hosts of grants.

use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::{Account, GuardList, QueueGrant, Reference, Seconds, Section, Spec};

use super::host::{Policies, PolicyHost};
use crate::{
    env::Env,
    model::{AwsResult, HeldGrant, HeldResource, Holding, Observed, Op, Question, READ_LAG, Target},
};

pub struct Queue;

impl PolicyHost for Queue {
    type Grant = QueueGrant;
    const SECTION: Section = Section::QueueGrants;
    const NOUN: &str = "queue";
    const SERVICE: &str = "SQS";
    const MAX_POLICY_BYTES: usize = 8192;
    const GUARDRAIL: GuardList = GuardList::ManagedQueues;
    const SPREAD: Option<Seconds> = Some(60);
    const STALE_FOR: Seconds = READ_LAG;

    fn grants(spec: &Spec) -> &BTreeMap<String, QueueGrant> {
        &spec.queue_grants
    }

    fn host_and_role(grant: &QueueGrant) -> (&str, &Reference) {
        (&grant.queue, &grant.role)
    }

    fn statements(grant: &QueueGrant, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        grant.statements(role, sid, account)
    }

    fn held(holding: &Holding) -> Option<&HeldGrant> {
        holding.queue_grant()
    }

    fn hold(grant: HeldGrant) -> HeldResource {
        HeldResource::QueueGrant(grant)
    }

    fn arn(host: &str, account: &Account) -> String {
        account.arn("sqs", host)
    }

    fn target(host: &str) -> Target {
        Target::queue(host)
    }

    fn question(host: &str) -> Question {
        Question::Queue(host.into())
    }

    fn policies(observed: &Observed) -> &Policies {
        &observed.queues
    }

    fn policies_mut(observed: &mut Observed) -> &mut Policies {
        &mut observed.queues
    }

    fn set(grant: &HeldGrant, statements: Vec<Value>) -> Op {
        Op::SetQueueGrant { queue: grant.host.clone(), sid: grant.sid.clone(), statements }
    }

    async fn read(env: &Env, host: &str) -> AwsResult<Option<String>> {
        env.sqs_reader().queue_policy(host).await
    }

    async fn write(env: &Env, host: &str, policy: Option<&str>) -> AwsResult<()> {
        env.sqs().set_queue_policy(host, policy.unwrap_or_default()).await
    }
}
