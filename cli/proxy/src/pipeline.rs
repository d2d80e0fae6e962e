//! The way of one call through the proxy.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    autoscaling, aws_error::AwsError, ec2::Ec2, ecs, errors, exchange::Exchange, grants, iam::Iam, lambda::Lambda,
    mutex::lock, proxy::Proxy, reply::Reply, request::Request, rules::Effect, s3, sts,
};

const MAX_BODY_BYTES: usize = 256 << 20;

pub async fn handle(State(pipelines): State<Arc<Pipelines>>, http: axum::extract::Request) -> Response {
    let (parts, body) = http.into_parts();
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let request = Request::decode(parts, body);
    let identity = pipelines.default.sessions.identify(&request);
    let pipeline = pipelines.of(&identity.account, &request.region);
    let search_text = pipeline.search_text(&request);
    let exchange = Exchange::new(pipeline.proxy.clone(), request, identity, search_text);
    let is_unanswered = exchange.is_unanswered();
    let lands_late = matches!(exchange.effect, Some(Effect::LandLate(_)));
    // The call gets its own task so that it goes on when its caller hangs up, as it would on AWS.
    let task = tokio::spawn(async move { pipeline.run(&exchange).await });
    if lands_late {
        return hang_up();
    }
    match task.await {
        Ok(Some(reply)) if !is_unanswered => reply.into_response(),
        _ => hang_up(),
    }
}

/// The server closes the connection when a body fails before anything was flushed.
fn hang_up() -> Response {
    let failure: io::Result<Vec<u8>> = Err(io::ErrorKind::ConnectionAborted.into());
    Body::from_stream(futures::stream::iter([failure])).into_response()
}

/// One for each account and region.
pub struct Pipelines {
    default: Arc<Proxy>,
    by_account_and_region: Mutex<HashMap<(String, String), Arc<Pipeline>>>,
}

impl Pipelines {
    pub fn new(default: Arc<Proxy>) -> Self {
        Self { default, by_account_and_region: Mutex::default() }
    }

    fn of(&self, account: &str, region: &str) -> Arc<Pipeline> {
        let (mut pipelines, key) = (lock(&self.by_account_and_region), (account.to_owned(), region.to_owned()));
        if let Some(pipeline) = pipelines.get(&key) {
            return pipeline.clone();
        }
        // An account's regions share its IAM.
        let (proxy, iam) = match pipelines.values().find(|other| other.proxy.account == account) {
            Some(other) => (other.proxy.clone(), other.iam.clone()),
            None => (self.default.for_account(account).into(), Arc::default()),
        };
        let pipeline = Pipeline { proxy, iam, ec2: Ec2::default(), lambda: Lambda::default() };
        pipelines.entry(key).or_insert(pipeline.into()).clone()
    }
}

struct Pipeline {
    proxy: Arc<Proxy>,
    iam: Arc<Iam>,
    ec2: Ec2,
    lambda: Lambda,
}

impl Pipeline {
    /// A `name=value` line for each parameter. An instance's id is followed by the text of its launch, so that a scope
    /// named after a deployment covers `TerminateInstances` too.
    fn search_text(&self, request: &Request) -> String {
        let line = |(name, value): (&String, &Value)| match value {
            Value::String(text) => format!("{name}={text}\n{}", self.ec2.launch_text(text)),
            other => format!("{name}={other}\n"),
        };
        request.params.iter().map(line).collect::<String>().to_lowercase()
    }

    /// Gives no reply for a dropped call.
    async fn run(&self, exchange: &Exchange) -> Option<Reply> {
        exchange.travel().await;
        if let Some(Effect::LandLate(delay) | Effect::Slow(delay)) = exchange.effect {
            sleep(delay).await;
        }
        exchange.wait_if_held_by(Effect::Hold).await;
        let subjects = exchange.subjects().await;
        let reply = if exchange.effect == Some(Effect::Drop) {
            None
        } else {
            Some(self.answer(exchange).await.unwrap_or_else(|error| Reply::error(&exchange.request.service, &error)))
        };
        exchange.travel().await;
        exchange.log(reply.as_ref(), subjects);
        exchange.wait_if_held_by(Effect::HoldReply).await;
        reply
    }

    async fn answer(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        if exchange.effect == Some(Effect::NoCapacity) {
            self.ec2.bind_token(exchange).await?;
        }
        if let Some(effect) = &exchange.effect
            && let Some(error) = errors::refusal(effect, &exchange.request, &self.proxy.account)
        {
            return Err(error);
        }
        match exchange.request.service.as_str() {
            "iam" => self.iam.answer(exchange).await,
            "ec2" => self.ec2.answer(exchange).await,
            "lambda" => self.lambda.answer(exchange).await,
            "s3" => s3::answer(exchange).await,
            "sts" => sts::answer(exchange).await,
            "ecs" => ecs::answer(exchange).await,
            "autoscaling" => autoscaling::answer(exchange).await,
            "sqs" | "sns" | "kms" => grants::answer(exchange).await,
            _ => exchange.forward().await,
        }
    }
}
