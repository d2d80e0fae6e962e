//! Queues, topics and keys that are in the account before a deployment, and what a snapshot has of them.

use aws_sdk_sqs::types::QueueAttributeName;
use serde_json::{Value, json};

use crate::{Deployment, Named, Snapshot};

impl Deployment {
    /// A queue's name. A null `policy` is none.
    pub async fn existing_queue(&self, suffix: &str, policy: &Value) -> String {
        let name = self.name_for(suffix);
        let attributes = (!policy.is_null()).then(|| [(QueueAttributeName::Policy, policy.to_string())].into());
        self.direct().sqs.create_queue().queue_name(&name).set_attributes(attributes).send().await.expect("a queue");
        name
    }

    /// A null `policy` leaves the topic with the one that SNS gives it.
    pub async fn existing_topic(&self, suffix: &str, policy: &Value) -> Named {
        let (sns, name) = (&self.direct().sns, self.name_for(suffix));
        let arn = sns.create_topic().name(&name).send().await.expect("a topic").topic_arn.expect("an ARN");
        if !policy.is_null() {
            let set = sns.set_topic_attributes().topic_arn(&arn).attribute_name("Policy");
            set.attribute_value(policy.to_string()).send().await.expect("a policy");
        }
        Named { name, arn }
    }

    /// A key's id. Its description stands for a name.
    pub async fn existing_key(&self, suffix: &str) -> String {
        let created = self.direct().kms.create_key().description(self.name_for(suffix)).send().await;
        created.expect("a key").key_metadata.expect("a key").key_id
    }

    pub(crate) async fn queues_and_topics(&self) -> Snapshot {
        let (aws, mut snapshot) = (self.direct(), Snapshot::new());
        let described = |policy: Option<&String>| json!({"policy": policy.and_then(|it| it.parse::<Value>().ok())});
        for url in aws.sqs.list_queues().send().await.expect("queues").queue_urls() {
            let name = url.rsplit('/').next().unwrap_or_default();
            if self.mentions(name, &[]) {
                let get = aws.sqs.get_queue_attributes().queue_url(url).attribute_names(QueueAttributeName::Policy);
                let attributes = get.send().await.expect(name).attributes.unwrap_or_default();
                snapshot.insert(format!("queue/{name}"), described(attributes.get(&QueueAttributeName::Policy)));
            }
        }
        let topics = aws.sns.list_topics().send().await.expect("topics");
        for arn in topics.topics().iter().filter_map(|topic| topic.topic_arn()) {
            let name = arn.rsplit(':').next().unwrap_or_default();
            if self.mentions(name, &[]) {
                let attributes = aws.sns.get_topic_attributes().topic_arn(arn).send().await.expect(name).attributes;
                snapshot.insert(format!("topic/{name}"), described(attributes.unwrap_or_default().get("Policy")));
            }
        }
        snapshot
    }

    pub(crate) async fn keys(&self) -> Snapshot {
        let (kms, mut snapshot) = (&self.direct().kms, Snapshot::new());
        for id in kms.list_keys().send().await.expect("keys").keys().iter().filter_map(|key| key.key_id()) {
            let key = kms.describe_key().key_id(id).send().await.expect(id).key_metadata.expect(id);
            let name = key.description().unwrap_or_default();
            if self.mentions(name, &[]) {
                let grants = kms.list_grants().key_id(id).send().await.expect(id).grants.unwrap_or_default();
                let grants = grants.iter().map(|grant| {
                    let operations: Vec<_> = grant.operations().iter().map(|operation| operation.as_str()).collect();
                    json!({"id": grant.grant_id(), "name": grant.name(), "role": grant.grantee_principal(), "operations": operations})
                });
                snapshot.insert(format!("key/{name}"), json!({"id": id, "grants": Value::from_iter(grants)}));
            }
        }
        snapshot
    }
}
