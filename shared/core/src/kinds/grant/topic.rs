//! SNS topics as hosts of grants.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Account, GuardList, Reference, Seconds, Section, Spec, TopicGrant};

use super::host::{Policies, PolicyHost};
use crate::{
    env::Env,
    model::{AwsResult, HeldGrant, HeldResource, Holding, Observed, Op, Question, SHORT_GRACE, Target},
};

pub struct Topic;

impl PolicyHost for Topic {
    type Grant = TopicGrant;
    const SECTION: Section = Section::TopicGrants;
    const NOUN: &str = "topic";
    const SERVICE: &str = "SNS";
    const MAX_POLICY_BYTES: usize = 30 * 1024;
    const GUARDRAIL: GuardList = GuardList::ManagedTopics;
    const SPREAD: Option<Seconds> = None;
    const STALE_FOR: Seconds = SHORT_GRACE;

    fn grants(spec: &Spec) -> &BTreeMap<String, TopicGrant> {
        &spec.topic_grants
    }

    fn host_and_role(grant: &TopicGrant) -> (&str, &Reference) {
        (&grant.topic, &grant.role)
    }

    fn statements(grant: &TopicGrant, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        grant.statements(role, sid, account)
    }

    fn held(holding: &Holding) -> Option<&HeldGrant> {
        holding.topic_grant()
    }

    fn hold(grant: HeldGrant) -> HeldResource {
        HeldResource::TopicGrant(grant)
    }

    fn arn(host: &str, account: &Account) -> String {
        account.arn("sns", host)
    }

    fn target(host: &str) -> Target {
        Target::topic(host)
    }

    fn question(host: &str) -> Question {
        Question::Topic(host.into())
    }

    fn policies(observed: &Observed) -> &Policies {
        &observed.topics
    }

    fn policies_mut(observed: &mut Observed) -> &mut Policies {
        &mut observed.topics
    }

    fn set(grant: &HeldGrant, statements: Vec<Value>) -> Op {
        Op::SetTopicGrant { topic: grant.host.clone(), sid: grant.sid.clone(), statements }
    }

    async fn read(env: &Env, host: &str) -> AwsResult<Option<String>> {
        env.sns_reader().topic_policy(&Self::arn(host, env.account())).await
    }

    async fn write(env: &Env, host: &str, policy: Option<&str>) -> AwsResult<()> {
        let arn = Self::arn(host, env.account());
        let policy = policy.map_or_else(|| default_policy(&arn, &env.account().id), Into::into);
        env.sns().set_topic_policy(&arn, &policy).await
    }
}

/// A topic's policy cannot be empty. This is the one that a new topic has, which admits its own account alone.
fn default_policy(topic: &str, account: &str) -> String {
    let actions = [
        "GetTopicAttributes",
        "SetTopicAttributes",
        "AddPermission",
        "RemovePermission",
        "DeleteTopic",
        "Subscribe",
        "ListSubscriptionsByTopic",
        "Publish",
    ];
    let statement = json!({
        "Sid": "__default_statement_ID", "Effect": "Allow", "Principal": {"AWS": "*"},
        "Action": actions.map(|action| format!("SNS:{action}")), "Resource": topic,
        "Condition": {"StringEquals": {"AWS:SourceOwner": account}},
    });
    json!({"Version": "2008-10-17", "Id": "__default_policy_ID", "Statement": [statement]}).to_string()
}
