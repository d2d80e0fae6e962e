//! `topicGrants`: statements in an existing SNS topic's policy.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    form::{Many, MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::{Account, Reference},
    problem::quoted,
    read::{
        advice,
        field::Field,
        names, policy,
        references::{self, ROLE_HINT},
    },
};

/// SNS refuses any other action, and any wildcard, as "out of service scope".
const ACTIONS: [&str; 11] = [
    "sns:AddPermission",
    "sns:DeleteTopic",
    "sns:GetDataProtectionPolicy",
    "sns:GetTopicAttributes",
    "sns:ListSubscriptionsByTopic",
    "sns:ListTagsForResource",
    "sns:Publish",
    "sns:PutDataProtectionPolicy",
    "sns:RemovePermission",
    "sns:SetTopicAttributes",
    "sns:Subscribe",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicGrant {
    /// A bare name, even when the user gave an ARN.
    pub topic: String,
    pub role: Reference,
    pub actions: Vec<String>,
}

objects! {
    #[schemars(rename = "TopicGrant")]
    pub struct TopicGrantForm {
        /// The name or ARN of an existing topic.
        topic: Text,
        /// Who is granted: a key under `roles`, or an ARN.
        role: Text,
        /// SNS actions, such as sns:Publish. No wildcards.
        actions: Many<Text>,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl TopicGrant {
    /// What it adds to the topic's policy.
    pub fn statements(&self, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        vec![json!({
            "Sid": sid, "Effect": "Allow", "Principal": {"AWS": role},
            "Action": self.actions, "Resource": account.arn("sns", &self.topic),
        })]
    }
}

impl Entry for TopicGrant {
    fn read(field: &Field) -> Option<Self> {
        let grant = field.object::<TopicGrantForm>()?;
        let topic = grant.required("topic", "name an existing topic", topic_name);
        let actions = grant.required_set("actions", "list SNS actions, such as sns:Publish", sns_action);
        let role = grant.required("role", ROLE_HINT, references::role_in_any_account);
        Some(Self { topic: topic?, role: role?, actions })
    }

    fn write(&self) -> Value {
        json!({"topic": self.topic, "role": self.role.as_written(), "actions": self.actions})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_grant(at, GuardList::ManagedTopics, &review.account.arn("sns", &self.topic), &self.role);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::default()
    }
}

fn topic_name(field: &Field) -> Option<String> {
    names::with_optional_fifo(field, names::name_or_arn(field, "topic", "sns", "")?, 256)
}

fn sns_action(field: &Field) -> Option<String> {
    let action = policy::action(field)?;
    if ACTIONS.iter().any(|known| known.eq_ignore_ascii_case(&action)) {
        return Some(action);
    }
    let hint = advice::did_you_mean(field, &action, ACTIONS.into_iter())
        .unwrap_or_else(|| format!("it takes no wildcard, and only {}", ACTIONS.join(", ")));
    field.refuse(format!("a topic's policy does not take {}", quoted(&action)), hint)
}
