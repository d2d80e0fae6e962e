//! One call, and what was decided for it when it arrived.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::{
    accounts::Identity,
    aws_error::AwsError,
    faults::Faults,
    lag::{Change, Fact, Lag, Replica},
    log::{self, Call},
    mutex::lock,
    proxy::Proxy,
    reply::Reply,
    request::Request,
    rules::Effect,
    script::FiredRule,
    subjects::Subjects,
};

pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub request: Request,
    pub identity: Identity,
    pub faults: Arc<Faults>,
    replica: Replica,
    pub effect: Option<Effect>,
    /// The round trip that rules add to it.
    latency: Duration,
    /// The lower-cased text that scopes, rules and searches of the log look in.
    pub search_text: String,
    rule: Option<FiredRule>,
    faults_met: Mutex<BTreeSet<String>>,
    started_ms: u64,
}

impl Exchange {
    pub fn new(proxy: Arc<Proxy>, request: Request, identity: Identity, search_text: String) -> Self {
        let faults = proxy.scopes.of(&search_text);
        let rule = proxy.script.fire(&request, &search_text);
        let effect = rule.as_ref().map(|rule| rule.effect.clone());
        let latency = proxy.script.latency(&request, &search_text);
        let replica = Replica::pick(&proxy.random, faults.clone(), &random_stream(&request));
        let faults_met = Mutex::default();
        let started_ms = log::now_ms();
        let mut exchange = Self {
            proxy,
            request,
            identity,
            faults,
            replica,
            effect,
            latency,
            search_text,
            rule,
            faults_met,
            started_ms,
        };
        if exchange.effect.is_none() && exchange.request.can_meet_faults() && exchange.request.action != "Invoke" {
            exchange.draw_random_effect();
        }
        exchange
    }

    fn draw_random_effect(&mut self) {
        let random = &self.proxy.random;
        let stream = random_stream(&self.request);
        if random.chance(self.faults.throttle_rate, ("throttle", &stream)) {
            self.effect = Some(Effect::Throttle);
            self.note_fault("throttleRate");
        } else if self.request.is_write() && random.chance(self.faults.lost_reply_rate, ("lose", &stream)) {
            self.effect = Some(Effect::LoseReply);
            self.note_fault("lostReplyRate");
        }
    }

    pub async fn forward(&self) -> Result<Reply, AwsError> {
        self.proxy.upstream.forward(&self.request).await
    }

    /// Whether `lag` still hides `fact` from the replica that this call landed on. If so, the log names the fault.
    pub fn meets_lag(&self, lag: Lag, fact: &Fact) -> bool {
        self.proxy.changes.behind(fact).is_some_and(|change| self.meets_lag_of(lag, &change))
    }

    /// Like `meets_lag`, for a change that the caller has kept.
    pub fn meets_lag_of(&self, lag: Lag, change: &Change) -> bool {
        if self.replica.has_seen(change, lag) {
            return false;
        }
        self.note_fault(lag.setting());
        if self.replica.has_seen(&change.without_tail(), lag) {
            self.note_fault("tailRate");
        }
        true
    }

    /// Records for the log that `setting`, as a fault file names it, changed this call's outcome.
    pub fn note_fault(&self, setting: &str) {
        lock(&self.faults_met).insert(setting.to_owned());
    }

    /// This call as a change that has just been made.
    pub fn change(&self) -> Change {
        Change::now(&self.proxy.random, &self.faults, &random_stream(&self.request))
    }

    /// Waits for one way of the round trip.
    pub async fn travel(&self) {
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency / 2).await;
        }
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self.effect, Some(Effect::Drop | Effect::LoseReply | Effect::LandLate(_)))
    }

    /// Waits for the rule's release if the rule's effect is `hold`.
    pub async fn wait_if_held_by(&self, hold: Effect) {
        if let Some(rule) = &self.rule
            && rule.effect == hold
        {
            rule.released().await;
        }
    }

    pub async fn subjects(&self) -> Option<Subjects> {
        if !(self.proxy.logs_subjects && self.request.can_meet_faults() && self.request.is_write()) {
            return None;
        }
        Subjects::of(&self.request, &self.proxy.upstream).await.ok()
    }

    pub fn log(&self, reply: Option<&Reply>, subjects: Option<Subjects>) {
        let failure = reply.and_then(Reply::failure);
        let call = Call {
            started_ms: self.started_ms,
            caller: self.request.caller.clone(),
            account: self.identity.account.clone(),
            region: self.request.region.clone(),
            role: self.identity.role.clone(),
            service: self.request.service.clone(),
            action: self.request.action.clone(),
            parameters: self.request.params.clone(),
            write: self.request.is_write(),
            status: reply.map_or(0, |reply| reply.status.as_u16()),
            error: failure.as_ref().map(|failure| failure.code.clone()),
            message: failure.map(|failure| failure.message),
            unanswered: self.is_unanswered(),
            rule: self.rule.as_ref().map(|rule| rule.id),
            faults: lock(&self.faults_met).clone(),
            subjects,
            ..Call::default()
        };
        self.proxy.log.append(call, self.search_text.clone());
    }
}

/// Calls of one action on one resource share a stream. Generated ids are left out, so that a seed repeats.
fn random_stream(request: &Request) -> String {
    let names = ["RoleName", "InstanceProfileName", "PolicyArn", "PolicyName", "FunctionName", "Bucket"];
    format!("{} {}", request.action, names.map(|name| request.text(name)).join(" "))
}
