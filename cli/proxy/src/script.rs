//! The rules in force, and their counts.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::{
    mutex::lock,
    request::Request,
    rules::{Effect, Rule, RuleStatus},
};

#[derive(Default)]
pub struct Script {
    last_id: AtomicU64,
    rules: Mutex<BTreeMap<u64, watch::Sender<RuleStatus>>>,
    /// For each rule with a rate limit and each action: the tokens left, and when they were counted.
    buckets: Mutex<BTreeMap<(u64, String), (f64, Instant)>>,
}

/// The rule that affects one call.
pub struct FiredRule {
    pub id: u64,
    pub effect: Effect,
    status: watch::Receiver<RuleStatus>,
}

impl FiredRule {
    pub async fn released(&self) {
        // An error means that the rule was removed, which releases too.
        let _ = self.status.clone().wait_for(|status| status.released).await;
    }
}

impl Script {
    pub fn add(&self, rule: Rule) -> RuleStatus {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let status = RuleStatus { id, rule, matched: 0, fired: 0, released: false };
        lock(&self.rules).insert(id, watch::Sender::new(status.clone()));
        status
    }

    pub fn all(&self) -> Vec<RuleStatus> {
        lock(&self.rules).values().map(|status| status.borrow().clone()).collect()
    }

    pub fn status(&self, id: u64) -> Option<RuleStatus> {
        Some(lock(&self.rules).get(&id)?.borrow().clone())
    }

    pub fn release(&self, id: u64) -> Option<RuleStatus> {
        lock(&self.rules).get(&id)?.send_modify(|status| status.released = true);
        self.status(id)
    }

    pub fn remove(&self, id: u64) -> Option<RuleStatus> {
        Some(lock(&self.rules).remove(&id)?.borrow().clone())
    }

    /// Counts the call against each matching rule up to the first that fires.
    pub fn fire(&self, request: &Request, search_text: &str) -> Option<FiredRule> {
        for (&id, status) in lock(&self.rules).iter() {
            if !matches(&status.borrow().rule, request, search_text) {
                continue;
            }
            let effect = status.borrow().rule.effect.clone();
            let lets_it_through = match effect {
                Effect::Latency(_) => true,
                Effect::RateLimit(per_second) => self.take_token(id, &request.action, per_second, Instant::now()),
                _ => false,
            };
            if !lets_it_through && status.send_if_modified(count_match) {
                return Some(FiredRule { id, effect, status: status.subscribe() });
            }
        }
        None
    }

    /// The sum of the latencies that rules give the call.
    pub fn latency(&self, request: &Request, search_text: &str) -> Duration {
        let latency = |status: &watch::Sender<RuleStatus>| {
            let Effect::Latency(latency) = status.borrow().rule.effect else { return None };
            let is_match = matches(&status.borrow().rule, request, search_text);
            (is_match && status.send_if_modified(count_match)).then_some(latency)
        };
        lock(&self.rules).values().filter_map(latency).sum()
    }

    fn take_token(&self, rule: u64, action: &str, per_second: u32, now: Instant) -> bool {
        let (rate, mut buckets) = (f64::from(per_second), lock(&self.buckets));
        let (tokens, counted_at) = buckets.entry((rule, action.into())).or_insert((2.0 * rate, now));
        *tokens = (*tokens + (now - *counted_at).as_secs_f64() * rate).min(2.0 * rate);
        *counted_at = now;
        let has_token = *tokens >= 1.0;
        if has_token {
            *tokens -= 1.0;
        }
        has_token
    }
}

/// Counts one more matching call, and says whether the rule fires on it.
fn count_match(status: &mut RuleStatus) -> bool {
    status.matched += 1;
    let is_spent = status.released || status.rule.times.is_some_and(|times| status.fired >= times);
    let fires = !is_spent && status.matched >= status.rule.from;
    if fires {
        status.fired += 1;
    }
    fires
}

fn matches(rule: &Rule, request: &Request, search_text: &str) -> bool {
    rule.service.as_ref().map_or(request.can_meet_faults(), |service| *service == request.service)
        && rule.action.as_ref().is_none_or(|action| *action == request.action)
        && rule.caller.as_ref().is_none_or(|caller| request.caller.contains(caller))
        && (request.is_write() || !rule.writes_only)
        && rule.contains.iter().all(|text| search_text.contains(&text.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::tests::request;

    #[test]
    fn a_rule_fires_from_its_nth_match_as_often_as_it_was_told() {
        let script = Script::default();
        let id = script.add(Rule::new(Effect::Deny).action("CreateRole").containing("Shop").nth(2).times(2)).id;
        let create = request("iam", "POST", "/", "Action=CreateRole");
        assert!(script.fire(&create, "blog").is_none());
        assert!(script.fire(&request("iam", "POST", "/", "Action=GetRole"), "shop").is_none());
        let fired: Vec<bool> = (0..4).map(|_| script.fire(&create, "shop").is_some()).collect();
        assert_eq!(fired, [false, true, true, false]);
        assert_eq!(script.status(id).map(|status| (status.matched, status.fired)), Some((4, 2)));
    }

    #[test]
    fn a_latency_adds_up_and_leaves_the_call_to_later_rules() {
        let (script, create) = (Script::default(), request("iam", "POST", "/", "Action=CreateRole"));
        for (service, millis) in [("iam", 100), ("iam", 20), ("ec2", 3)] {
            script.add(Rule::new(Effect::Latency(Duration::from_millis(millis))).service(service));
        }
        script.add(Rule::new(Effect::Deny));
        assert_eq!(script.latency(&create, ""), Duration::from_millis(120));
        assert_eq!(script.fire(&create, "").map(|rule| rule.effect), Some(Effect::Deny));
    }

    #[test]
    fn a_rate_limit_lets_a_burst_through_and_then_its_rate_for_each_action() {
        let (script, start) = (Script::default(), Instant::now());
        let admitted = |action, seconds| {
            (0..30).filter(|_| script.take_token(1, action, 5, start + Duration::from_secs(seconds))).count()
        };
        let calls = [("CreateRole", 0), ("CreatePolicy", 0), ("CreateRole", 1), ("CreateRole", 60)];
        assert_eq!(calls.map(|(action, seconds)| admitted(action, seconds)), [10, 10, 5, 10]);
    }

    #[test]
    fn a_rule_spares_other_services_unless_it_names_them() {
        let script = Script::default();
        let put = request("dynamodb", "POST", "/", "Action=PutItem");
        script.add(Rule::new(Effect::Drop));
        assert!(script.fire(&put, "").is_none());
        script.add(Rule::new(Effect::Throttle).service("dynamodb"));
        assert_eq!(script.fire(&put, "").map(|rule| rule.effect), Some(Effect::Throttle));
    }
}
