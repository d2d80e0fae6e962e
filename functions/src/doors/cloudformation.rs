//! `Custom::SettleDeployment`. A stack that gets no answer waits an hour, so even a broken request gets one.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use settle_core::{
    Env,
    ports::{AwsResult, SecretUrl},
    stack::{self, RequestKind, StackRequest},
};

use super::reply_url;
use crate::runtime::{Failure, Function, Reply, catch_panic};

/// A reply may have 4,096 bytes, and must leave room for its ids.
const MAX_REASON_CHARS: usize = 300;

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        // serde's own message is left out, because it may quote the secret URL.
        let envelope: Envelope =
            serde_json::from_str(event).map_err(|_| Failure::unreadable("no ResponseURL".into()))?;
        let env = &function.env;
        let extra_origins = &function.settings.extra_reply_origins;
        if !reply_url::is_allowed(&envelope.response_url, &env.installation.account, extra_origins) {
            return Err(Failure::unhandled("the ResponseURL is not HTTPS to CloudFormation's response bucket"));
        }
        tracing::info!(
            stack = envelope.stack_id.as_str(),
            resource = envelope.logical_resource_id.as_str(),
            requestType = envelope.request_type.as_str(),
            "received"
        );
        let answered = match envelope.request() {
            Ok(request) => match catch_panic(stack::handle(env, request)).await {
                Ok(answered) => answered,
                Err(crash) => envelope.fail(env, &crash.message).await,
            },
            Err(why) => envelope.fail(env, &why).await,
        };
        answered.map_err(Failure::unhandled)?;
        Ok(json!({}))
    })
}

/// The request is loosely typed, so that any request with a URL can be read and answered.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope<'a> {
    #[serde(rename = "ResponseURL")]
    response_url: SecretUrl,
    #[serde(default)]
    request_type: Value,
    #[serde(default)]
    stack_id: Value,
    #[serde(default)]
    request_id: Value,
    #[serde(default)]
    logical_resource_id: Value,
    #[serde(default)]
    physical_resource_id: Value,
    #[serde(borrow)]
    resource_properties: Option<&'a RawValue>,
}

impl Envelope<'_> {
    fn request(&self) -> Result<StackRequest, String> {
        let text = |value: &Value, name| value.as_str().map(str::to_owned).ok_or(format!("the request has no {name}"));
        let physical_id = text(&self.physical_resource_id, "PhysicalResourceId");
        let kind = match self.request_type.as_str() {
            Some("Create") => RequestKind::Create,
            Some("Update") => RequestKind::Update { physical_id: physical_id? },
            Some("Delete") => RequestKind::Delete { physical_id: physical_id? },
            _ => return Err("RequestType must be Create, Update or Delete".into()),
        };
        let properties = match serde_json::from_str(self.resource_properties.map_or("null", RawValue::get)) {
            Ok(properties) => properties,
            // The Delete after a failed Create brings the same properties, and has to succeed.
            Err(_) if matches!(kind, RequestKind::Delete { .. }) => Value::Null,
            Err(error) => return Err(format!("cannot read the properties: {error}")),
        };
        Ok(StackRequest {
            kind,
            stack_id: text(&self.stack_id, "StackId")?,
            logical_id: text(&self.logical_resource_id, "LogicalResourceId")?,
            request_id: text(&self.request_id, "RequestId")?,
            response_url: self.response_url.clone(),
            properties,
        })
    }

    async fn fail(&self, env: &Env, reason: &str) -> AwsResult<()> {
        tracing::error!("{reason}");
        let unrecorded = stack::unrecorded_id(self.request_id.as_str().unwrap_or_default(), &self.response_url);
        let body = json!({
            "Status": "FAILED",
            "Reason": reason.chars().take(MAX_REASON_CHARS).collect::<String>(),
            // Another id would count as a replacement, and an empty one would hide the reason.
            "PhysicalResourceId": self.physical_resource_id.as_str().unwrap_or(&unrecorded),
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        });
        let replies = env.stack_replies.as_deref().expect("this door's row connects StackReplies");
        replies.send(&self.response_url, &body.to_string()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fakes::{Health, function};

    fn request(request_type: &str) -> Value {
        json!({
            "RequestType": request_type,
            "ResponseURL": "https://cloudformation-custom-resource-response-euwest1.s3.amazonaws.com/a%3Ab?Signature=secret",
            "StackId": "arn:aws:cloudformation:eu-west-1:123456789012:stack/shop/77",
            "RequestId": "r1",
            "LogicalResourceId": "Workload",
            "ResourceProperties": {"Spec": {"name": "shop"}},
        })
    }

    async fn only_reply(event: String, table: Health) -> Value {
        let (function, cloud) = function();
        cloud.state().table = table;
        handle(&function, &event).await.unwrap();
        let replies = &cloud.state().replies;
        assert_eq!(replies.len(), 1);
        replies[0].clone()
    }

    #[tokio::test]
    async fn a_create_starts_a_run_and_leaves_the_answer_to_it() {
        let (function, cloud) = function();
        handle(&function, &request("Create").to_string()).await.unwrap();
        let cloud = cloud.state();
        assert_eq!((cloud.started.len(), cloud.replies.len()), (1, 0));
    }

    #[tokio::test]
    async fn a_broken_envelope_is_answered_with_what_is_wrong() {
        for (request_type, cause) in [("Import", "RequestType"), ("Update", "PhysicalResourceId")] {
            let reply = only_reply(request(request_type).to_string(), Health::Up).await;
            assert_eq!([&reply["Status"], &reply["RequestId"]], ["FAILED", "r1"]);
            assert!(reply["Reason"].as_str().unwrap().contains(cause), "{reply}");
            assert_ne!(reply["PhysicalResourceId"], "");
        }
    }

    #[tokio::test]
    async fn a_panic_is_answered() {
        let reply = only_reply(request("Create").to_string(), Health::Panics).await;
        assert_eq!([&reply["Status"], &reply["Reason"]], ["FAILED", "settle crashed on this request"]);
    }

    #[tokio::test]
    async fn properties_nested_too_deeply_fail_a_create_and_not_the_delete_after_it() {
        let deep = |request: Value| request.to_string().replace("\"shop\"", &("[".repeat(500) + &"]".repeat(500)));
        let failed = only_reply(deep(request("Create")), Health::Up).await;
        assert_eq!(failed["Status"], "FAILED");
        let mut delete = request("Delete");
        delete["PhysicalResourceId"] = failed["PhysicalResourceId"].clone();
        assert_eq!(only_reply(deep(delete), Health::Up).await["Status"], "SUCCESS");
    }

    #[tokio::test]
    async fn a_foreign_url_gets_nothing_and_stays_out_of_the_error() {
        let (function, cloud) = function();
        let mut event = request("Create");
        event["ResponseURL"] = "https://example.invalid/?Signature=secret".into();
        let failure = handle(&function, &event.to_string()).await.unwrap_err();
        assert!(failure.message.contains("response bucket") && !failure.message.contains("secret"));
        let cloud = cloud.state();
        assert_eq!((cloud.started.len(), cloud.replies.len()), (0, 0));
    }
}
