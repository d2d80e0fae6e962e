//! CloudFormation's side of a custom resource, for the requests that the emulator never sends.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use axum::{Router, extract::Path, http::StatusCode, routing::put};
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, REGION, Sandbox, eventually, unique};
use tokio::net::TcpListener;

use super::{invoke, text};

/// The secret in every response URL.
pub const SIGNATURE: &str = "5ec2e75ec2e75ec2e7";

#[derive(Default)]
struct Bucket {
    replies: BTreeMap<String, Vec<String>>,
    refusals_left: u32,
}

/// The resource `Workload` of a stack of its own, and the server that takes its replies.
pub struct Resource {
    pub stack_id: String,
    pub origin: String,
    sandbox: Sandbox,
    bucket: Arc<Mutex<Bucket>>,
    clock: AtomicU32,
}

impl Resource {
    pub async fn new(deployment: &Deployment) -> Self {
        let (bucket, listener) = (Arc::<Mutex<Bucket>>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (origin, shared) = (format!("http://{}", listener.local_addr().unwrap()), bucket.clone());
        let store = async move |Path(key): Path<String>, body: String| {
            let mut bucket = shared.lock().unwrap();
            if bucket.refusals_left > 0 {
                bucket.refusals_left -= 1;
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            bucket.replies.entry(key).or_default().push(body);
            StatusCode::OK
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/{key}", put(store))).into_future());
        let stack_id = format!("arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/{}/{}", deployment.name, unique("id"));
        Self { stack_id, origin, sandbox: deployment.sandbox.clone(), bucket, clock: AtomicU32::new(0) }
    }

    pub fn create(&self, spec: &Value) -> Request<'_> {
        self.request("Create", spec)
    }

    /// `earlier` is the reply whose id the request names.
    pub fn update(&self, earlier: &Value, spec: &Value) -> Request<'_> {
        self.request("Update", spec).with("PhysicalResourceId", &earlier["PhysicalResourceId"])
    }

    pub fn delete(&self, earlier: &Value, spec: &Value) -> Request<'_> {
        self.request("Delete", spec).with("PhysicalResourceId", &earlier["PhysicalResourceId"])
    }

    /// As when a sibling fails while the Create is under way.
    pub fn delete_made_up_id(&self, spec: &Value) -> Request<'_> {
        self.delete(&json!({"PhysicalResourceId": "shop-Workload-1K2J3H4G5F6D"}), spec)
    }

    /// Each is signed a second after the one before.
    fn request(&self, kind: &str, spec: &Value) -> Request<'_> {
        let second = self.clock.fetch_add(1, Ordering::Relaxed);
        let query = format!("X-Amz-Date=20260101T0000{second:02}Z&X-Amz-Expires=7200&X-Amz-Signature={SIGNATURE}");
        let event = json!({
            "RequestType": kind,
            "ResponseURL": format!("{}/{second}?{query}", self.origin),
            "StackId": self.stack_id,
            "RequestId": format!("request-{second}"),
            "ResourceType": "Custom::SettleDeployment",
            "LogicalResourceId": "Workload",
            "ResourceProperties": {"ServiceToken": self.sandbox.output("ServiceToken"), "Spec": spec},
        });
        Request { event, key: second.to_string(), resource: self }
    }

    /// Answers so many replies with 503.
    pub fn refuse(&self, replies: u32) {
        self.bucket.lock().unwrap().refusals_left = replies;
    }

    pub fn refusals_left(&self) -> u32 {
        self.bucket.lock().unwrap().refusals_left
    }
}

pub struct Request<'a> {
    pub event: Value,
    key: String,
    resource: &'a Resource,
}

impl Request<'_> {
    pub fn with(mut self, field: &str, value: &Value) -> Self {
        self.event[field] = value.clone();
        self
    }

    pub fn with_property(mut self, name: &str, value: Value) -> Self {
        self.event["ResourceProperties"][name] = value;
        self
    }

    pub async fn send(&self) -> &Self {
        invoke(&self.resource.sandbox, "cloudformation", &self.event).await.expect("the request is handled");
        self
    }

    pub fn replies(&self) -> Vec<String> {
        self.resource.bucket.lock().unwrap().replies.get(&self.key).cloned().unwrap_or_default()
    }

    /// The first reply, which must have this status and be one that CloudFormation would take.
    pub async fn reply(&self, status: &str) -> Value {
        let body = eventually("the stack is answered", async || self.replies().into_iter().next()).await;
        assert!(body.len() <= 4096, "the reply has {} bytes", body.len());
        let reply: Value = serde_json::from_str(&body).expect("a reply in JSON");
        assert_eq!(reply["Status"], status, "{reply}");
        for echoed in ["StackId", "RequestId", "LogicalResourceId"] {
            assert_eq!(reply[echoed], self.event[echoed]);
        }
        assert_ne!(text(&reply["PhysicalResourceId"]), "");
        if self.event["RequestType"] == "Delete" {
            assert_eq!(reply["PhysicalResourceId"], self.event["PhysicalResourceId"]);
        }
        reply
    }

    pub async fn succeeds(&self) -> Value {
        self.send().await.reply("SUCCESS").await
    }

    pub async fn fails(&self, cause: &str) -> Value {
        let reply = self.send().await.reply("FAILED").await;
        assert!(text(&reply["Reason"]).contains(cause), "{cause:?} is not in {reply}");
        reply
    }
}
