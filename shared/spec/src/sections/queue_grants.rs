//! `queueGrants`: statements in an existing SQS queue's policy.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    arn::{name_in_arn, wildcard_match},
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

const MAX_ACTIONS_PER_STATEMENT: usize = 7;
/// SQS refuses any other action with the same words as a role that it cannot see yet, so they are checked here.
const ACTIONS: [&str; 19] = [
    "sqs:AddPermission",
    "sqs:CancelMessageMoveTask",
    "sqs:ChangeMessageVisibility",
    "sqs:CreateQueue",
    "sqs:DeleteMessage",
    "sqs:DeleteQueue",
    "sqs:GetQueueAttributes",
    "sqs:GetQueueUrl",
    "sqs:ListDeadLetterSourceQueues",
    "sqs:ListMessageMoveTasks",
    "sqs:ListQueueTags",
    "sqs:PurgeQueue",
    "sqs:ReceiveMessage",
    "sqs:RemovePermission",
    "sqs:SendMessage",
    "sqs:SetQueueAttributes",
    "sqs:StartMessageMoveTask",
    "sqs:TagQueue",
    "sqs:UntagQueue",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueGrant {
    /// A bare name, even when the user gave an ARN.
    pub queue: String,
    pub role: Reference,
    pub actions: Vec<String>,
}

objects! {
    #[schemars(rename = "QueueGrant")]
    pub struct QueueGrantForm {
        /// The name or ARN of an existing queue.
        queue: Text,
        /// Who is granted: a key under `roles`, or an ARN.
        role: Text,
        /// SQS actions, such as sqs:SendMessage.
        actions: Many<Text>,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl QueueGrant {
    /// What it adds to the queue's policy. Each `Sid` starts with `sid`.
    pub fn statements(&self, role: &str, sid: &str, account: &Account) -> Vec<Value> {
        let statement = |(index, actions): (usize, &[String])| {
            json!({
                "Sid": format!("{sid}Part{}", index + 1), "Effect": "Allow", "Principal": {"AWS": role},
                "Action": actions, "Resource": account.arn("sqs", &self.queue),
            })
        };
        self.actions.chunks(MAX_ACTIONS_PER_STATEMENT).enumerate().map(statement).collect()
    }
}

impl Entry for QueueGrant {
    fn read(field: &Field) -> Option<Self> {
        let grant = field.object::<QueueGrantForm>()?;
        let queue = grant.required("queue", "name an existing queue", queue_name);
        let actions = grant.required_set("actions", "list SQS actions, such as sqs:SendMessage", sqs_action);
        let role = grant.required("role", ROLE_HINT, references::role_in_any_account);
        Some(Self { queue: queue?, role: role?, actions })
    }

    fn write(&self) -> Value {
        json!({"queue": self.queue, "role": self.role.as_written(), "actions": self.actions})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_grant(at, GuardList::ManagedQueues, &review.account.arn("sqs", &self.queue), &self.role);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::default()
    }
}

fn queue_name(field: &Field) -> Option<String> {
    let name = names::name_or_arn(field, "queue", "sqs", "")?;
    if name.contains("://") {
        let hint = format!("write only the name: {}", quoted(name_in_arn(&name)));
        return field.refuse("this is a URL, where a name or an ARN belongs", hint);
    }
    names::with_optional_fifo(field, name, 80)
}

fn sqs_action(field: &Field) -> Option<String> {
    let action = policy::action(field)?;
    let folded = action.to_ascii_lowercase();
    if folded.starts_with("sqs:") && ACTIONS.iter().any(|known| wildcard_match(&folded, &known.to_ascii_lowercase())) {
        return Some(action);
    }
    let hint = match action.strip_suffix("Batch") {
        Some(single) => format!("{single} allows the batch call too"),
        None => advice::did_you_mean(field, &action, ACTIONS.into_iter())
            .unwrap_or_else(|| "write an action on one queue, such as sqs:SendMessage".into()),
    };
    field.refuse(format!("a queue's policy does not take {}", quoted(&action)), hint)
}
