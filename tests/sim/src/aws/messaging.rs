//! The policies of queues and topics.

use serde_json::Value;
use settle_core::ports::AwsResult;

use super::{Aws, documents::one_or_many, refuse};

const MAX_QUEUE_POLICY_BYTES: usize = 8192;
const MAX_ACTIONS_PER_STATEMENT: usize = 7;

impl Aws {
    pub fn queue_policy(&mut self, name: &str) -> AwsResult<Option<String>> {
        let moment = self.seen(self.delays.slow_reads);
        let Some(policy) = self.queues.at(&name.into(), moment) else { return no_queue() };
        Ok(policy.as_ref().map(|policy| self.read_principals(policy).0.to_string()))
    }

    pub fn set_queue_policy(&mut self, name: &str, text: &str) -> AwsResult<()> {
        if self.queues.get(&name.into()).is_none() {
            return no_queue();
        }
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        let statements = one_or_many(&policy["Statement"]);
        if text.len() > MAX_QUEUE_POLICY_BYTES {
            return refuse(403, "OverLimit", "Submitted policy is over max allowed size.");
        }
        if statements.iter().any(|statement| one_or_many(&statement["Action"]).len() > MAX_ACTIONS_PER_STATEMENT) {
            return refuse(403, "OverLimit", "8 actions were found in a statement. The maximum allowed is 7.");
        }
        let stored = match self.pin_principals(&policy) {
            _ if text.is_empty() => None,
            Ok(stored) if !statements.is_empty() => Some(stored),
            _ => return refuse(400, "InvalidAttributeValue", "Invalid value for the parameter Policy."),
        };
        self.queues.set(name.into(), self.now, Some(stored));
        Ok(())
    }

    pub fn topic_policy(&mut self, name: &str) -> AwsResult<Option<String>> {
        let moment = self.seen(self.delays.describe);
        let Some(policy) = self.topics.at(&name.into(), moment) else { return no_topic() };
        Ok(policy.as_ref().map(|policy| self.read_principals(policy).0.to_string()))
    }

    pub fn set_topic_policy(&mut self, name: &str, text: &str) -> AwsResult<()> {
        if self.topics.get(&name.into()).is_none() {
            return no_topic();
        }
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        if one_or_many(&policy["Statement"]).is_empty() {
            return refuse(400, "InvalidParameter", "Invalid parameter: Policy Error: null");
        }
        let Ok(stored) = self.pin_principals(&policy) else {
            return refuse(400, "InvalidParameter", "Invalid parameter: Policy Error: PrincipalNotFound");
        };
        self.topics.set(name.into(), self.now, Some(Some(stored)));
        Ok(())
    }
}

fn no_queue<T>() -> AwsResult<T> {
    refuse(400, "AWS.SimpleQueueService.NonExistentQueue", "The specified queue does not exist.")
}

fn no_topic<T>() -> AwsResult<T> {
    refuse(404, "NotFound", "Topic does not exist")
}
