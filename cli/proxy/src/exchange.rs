//! One call, and what was decided for it when it arrived.

use std::sync::Arc;

use serde_json::Value;

use crate::aws_error::AwsError;
use crate::faults::Faults;
use crate::lag::{Change, Consumer, Fact, Replica};
use crate::log::{self, Call};
use crate::proxy::Proxy;
use crate::reply::Reply;
use crate::request::Request;
use crate::rules::Effect;
use crate::script::Firing;
use crate::subjects::Subjects;

/// A call, with all that decides its fate.
pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub request: Request,
    pub faults: Arc<Faults>,
    pub replica: Replica,
    pub effect: Option<Effect>,
    /// The lower-cased text that scopes, rules and searches of the log look in.
    pub subject: String,
    pub firing: Option<Firing>,
    started_ms: u64,
}

impl Exchange {
    pub fn new(proxy: Arc<Proxy>, request: Request) -> Self {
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

    pub fn is_unanswered(&self) -> bool {
        matches!(self.effect, Some(Effect::Drop | Effect::LoseReply | Effect::LandLate(_)))
    }

    pub async fn subjects(&self) -> Option<Subjects> {
        if !(self.proxy.logs_subjects && self.request.meets_faults() && self.request.is_write()) {
            return None;
        }
        Subjects::of(&self.request, &self.proxy.upstream).await.ok()
    }

    pub fn log(&self, reply: Option<&Reply>, subjects: Option<Subjects>) {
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
