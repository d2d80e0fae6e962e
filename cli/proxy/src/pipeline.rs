//! The way of one call through the proxy.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::time::sleep;

use crate::lag::{Change, Consumer, Fact, Replica};
use crate::reply::Reply;
use crate::request::Request;
use crate::script::Firing;
use crate::{AwsError, Call, Effect, Faults, Proxy, Subjects, ec2, errors, iam, lambda, log, s3};

const MAX_BODY_BYTES: usize = 256 << 20;

pub async fn handle(State(proxy): State<Arc<Proxy>>, http: axum::extract::Request) -> Response {
    let (parts, body) = http.into_parts();
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let exchange = Exchange::new(proxy, Request::decode(parts, body));
    let is_unanswered = exchange.is_unanswered();
    let lands_late = matches!(exchange.effect, Some(Effect::LandLate(_)));
    // Its own task, so that a call goes on when its caller hangs up, as it would on AWS.
    let task = tokio::spawn(exchange.run());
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

/// A call, with all that decides its fate.
pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub request: Request,
    pub faults: Arc<Faults>,
    pub replica: Replica,
    pub effect: Option<Effect>,
    /// The lower-cased text that scopes, rules and searches of the log look in.
    pub subject: String,
    firing: Option<Firing>,
    started_ms: u64,
}

impl Exchange {
    fn new(proxy: Arc<Proxy>, request: Request) -> Self {
        let subject = subject(&proxy, &request);
        let faults = proxy.scopes.of(&subject);
        let firing = proxy.script.fire(&request, &subject);
        let stream = dice_stream(&request);
        let effect = match &firing {
            Some(firing) => Some(firing.effect.clone()),
            None if !request.meets_faults() || request.action == "Invoke" => None,
            None if proxy.dice.chance(faults.throttle_rate, ("throttle", &stream)) => Some(Effect::Throttle),
            None if request.is_write() && proxy.dice.chance(faults.lost_reply_rate, ("lose", &stream)) => {
                Some(Effect::LoseReply)
            }
            None => None,
        };
        let replica = Replica::pick(&proxy.dice, faults.clone(), &stream);
        Self { proxy, request, faults, replica, effect, subject, firing, started_ms: log::now_ms() }
    }

    async fn run(self) -> Option<Reply> {
        match (&self.effect, &self.firing) {
            (Some(Effect::LandLate(delay) | Effect::Slow(delay)), _) => sleep(*delay).await,
            (Some(Effect::Hold), Some(firing)) => firing.released().await,
            _ => {}
        }
        let subjects = self.subjects().await;
        let reply = match self.effect {
            Some(Effect::Drop) => None,
            _ => Some(self.answer().await.unwrap_or_else(|error| Reply::error(&self.request.service, &error))),
        };
        self.log(reply.as_ref(), subjects);
        if let (Some(Effect::HoldReply), Some(firing)) = (&self.effect, &self.firing) {
            firing.released().await;
        }
        reply
    }

    async fn answer(&self) -> Result<Reply, AwsError> {
        if self.effect == Some(Effect::NoCapacity) {
            ec2::bind_token(self).await?;
        }
        let refusal =
            self.effect.as_ref().and_then(|effect| errors::refusal(effect, &self.request, &self.proxy.account));
        match (refusal, self.request.service.as_str()) {
            (Some(error), _) => Err(error),
            (None, "iam") => iam::answer(self).await,
            (None, "ec2") => ec2::answer(self).await,
            (None, "lambda") => lambda::answer(self).await,
            (None, "s3") => s3::answer(self).await,
            (None, _) => self.forward().await,
        }
    }

    pub async fn forward(&self) -> Result<Reply, AwsError> {
        self.proxy.upstream.forward(&self.request).await
    }

    /// Whether the replica that this call landed on has yet to learn of `fact`.
    pub fn is_news(&self, fact: Fact, consumer: Consumer) -> bool {
        self.proxy.changes.is_news_to(&self.replica, &fact, consumer)
    }

    /// This call as a change that has just been made.
    pub fn change(&self) -> Change {
        Change::now(&self.proxy.dice, &self.faults, &dice_stream(&self.request))
    }

    fn is_unanswered(&self) -> bool {
        matches!(self.effect, Some(Effect::Drop | Effect::LoseReply | Effect::LandLate(_)))
    }

    async fn subjects(&self) -> Option<Subjects> {
        if !(self.proxy.logs_subjects && self.request.meets_faults() && self.request.is_write()) {
            return None;
        }
        Subjects::of(&self.request, &self.proxy.upstream).await.ok()
    }

    fn log(&self, reply: Option<&Reply>, subjects: Option<Subjects>) {
        let (error, message) = reply.and_then(Reply::failure).unzip();
        let call = Call {
            started_ms: self.started_ms,
            caller: self.request.caller.clone(),
            service: self.request.service.clone(),
            action: self.request.action.clone(),
            parameters: self.request.params.clone(),
            write: self.request.is_write(),
            status: reply.map_or(0, |reply| reply.status.as_u16()),
            error,
            message,
            unanswered: self.is_unanswered(),
            rule: self.firing.as_ref().map(|firing| firing.id),
            subjects,
            ..Call::default()
        };
        self.proxy.log.append(call, self.subject.clone());
    }
}

/// One `name=value` line a parameter. A call about an instance also mentions what its launch did, so that a scope
/// named after a deployment covers `TerminateInstances` too.
fn subject(proxy: &Proxy, request: &Request) -> String {
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}={text}\n{}", proxy.ec2.origin_of(text)),
        other => format!("{name}={other}\n"),
    };
    request.params.iter().map(line).collect::<String>().to_lowercase()
}

/// Calls of one kind on one resource share a stream of chance. Generated ids are left out, so that a seed repeats.
fn dice_stream(request: &Request) -> String {
    let names = ["RoleName", "InstanceProfileName", "PolicyArn", "PolicyName", "FunctionName", "Bucket"];
    format!("{} {}", request.action, names.map(|name| request.text(name)).join(" "))
}
