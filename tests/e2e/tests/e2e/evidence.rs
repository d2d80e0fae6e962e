//! Small specs to change, and ways to read runs, plans, snapshots and the call log.

use std::collections::BTreeSet;

use serde_json::Value;
use settle_e2e::{Call, Delay, Deployment, Snapshot, eventually, quick};

/// A policy on a role.
pub const ROLE: &str = "
policies:
  read: {document: {Statement: [{Effect: Allow, Action: 'sqs:ListQueues', Resource: '*'}]}}
roles:
  app: {trust: [ec2.amazonaws.com], policies: [read]}
";

/// The same, in a profile on two instances.
pub const FLEET: &str = "
policies:
  read: {document: {Statement: [{Effect: Allow, Action: 'sqs:ListQueues', Resource: '*'}]}}
roles:
  app: {trust: [ec2.amazonaws.com], policies: [read]}
instanceProfiles:
  app: {role: app}
instances:
  web: {count: 2, instanceProfile: app, imageId: ami-0123456789abcdef0, instanceType: t3.micro}
";

/// `spec` with each text replaced. A text that it lacks is a mistake in the test.
#[track_caller]
pub fn edited(spec: &str, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(spec.to_owned(), |spec, (old, new)| {
        assert!(spec.contains(old), "{old:?} is not in {spec}");
        spec.replace(old, new)
    })
}

/// As [`quick`], with more options, such as `retire: manual`.
pub fn quick_with(spec: &str, options: &str) -> String {
    edited(&quick(spec), &[("options: {", &format!("options: {{{options}, "))])
}

/// A delay that lasts until the test ends it.
pub fn never() -> Delay {
    Delay::seconds(3600.0)
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn assert_mentions(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{words:?} is not in {value:#}");
}

/// The steps of a plan or a run with this action.
pub fn steps<'a>(plan: &'a Value, action: &str) -> Vec<&'a Value> {
    items(&plan["steps"]).iter().filter(|step| step["action"] == action).collect()
}

/// The name of a run's output, such as `("roles", "app")`.
#[track_caller]
pub fn name_of<'a>(run: &'a Value, section: &str, key: &str) -> &'a str {
    text(&run["outputs"][section][key]["name"])
}

#[track_caller]
pub fn arn_of<'a>(run: &'a Value, section: &str, key: &str) -> &'a str {
    text(&run["outputs"][section][key]["arn"])
}

#[track_caller]
pub fn ids_of<'a>(run: &'a Value, group: &str) -> Vec<&'a str> {
    items(&run["outputs"]["instances"][group]["ids"]).iter().map(text).collect()
}

/// All of one kind, such as `role`.
pub fn all<'a>(account: &'a Snapshot, kind: &str) -> Vec<&'a Value> {
    account.iter().filter(|(key, _)| key.split('/').next() == Some(kind)).map(|(_, value)| value).collect()
}

#[track_caller]
pub fn only<'a>(account: &'a Snapshot, kind: &str) -> &'a Value {
    match all(account, kind)[..] {
        [one] => one,
        _ => panic!("there is not exactly one {kind} in {account:#?}"),
    }
}

/// The successful calls of an action, of which there must be some.
#[track_caller]
pub fn done<'a>(calls: &'a [Call], action: &str) -> Vec<&'a Call> {
    let found: Vec<_> = calls.iter().filter(|call| call.action == action && call.succeeded()).collect();
    assert!(!found.is_empty(), "no {action} succeeded in {:?}", actions(calls));
    found
}

pub fn actions(calls: &[Call]) -> Vec<&str> {
    calls.iter().map(|call| call.action.as_str()).collect()
}

/// From the end of the last successful `earlier` to the start of the first attempt at `later`.
#[track_caller]
pub fn gap_ms(calls: &[Call], earlier: &str, later: &str) -> i64 {
    let ended = done(calls, earlier).iter().map(|call| call.ended_ms).max().expect("a call");
    let started = calls.iter().filter(|call| call.action == later).map(|call| call.started_ms).min();
    started.unwrap_or_else(|| panic!("no {later} in {:?}", actions(calls))) as i64 - ended as i64
}

/// Every call of each action was over before the next action was first tried.
#[track_caller]
pub fn assert_in_order(calls: &[Call], order: &[&str]) {
    for pair in order.windows(2) {
        assert!(gap_ms(calls, pair[0], pair[1]) >= 0, "{pair:?} are out of order in {:?}", actions(calls));
    }
}

/// Waits until the proxy has refused `action` with these words in its code or message.
pub async fn refusal(test: &Deployment, action: &str, words: &str) {
    let has_words = |call: &Call| call.error.iter().chain(&call.message).any(|text| text.contains(words));
    let what = format!("{action} is refused with {words}");
    eventually(&what, async || test.calls_to(action).await.iter().any(has_words).then_some(())).await;
}

/// Applies a spec and leaves its calls out of later answers.
pub async fn given(test: &Deployment, spec: &str) -> Value {
    let run = test.apply(spec).await.succeeds();
    test.forget_calls().await;
    run
}

pub async fn assert_no_writes(test: &Deployment) {
    assert_eq!(actions(&test.writes().await), [""; 0]);
}

pub async fn assert_converged(test: &Deployment, spec: &str) {
    assert_eq!(items(&test.plan(spec).await.succeeds()["steps"]), &[] as &[Value]);
}

/// A denial that names a new entity is tried once a second for 5 s, since AWS may not see its path or boundary yet.
pub fn assert_denial_ended_it_soon(calls: u64) {
    assert!((1..=7).contains(&calls), "it was denied {calls} times");
}

/// `plan` and `apply` refuse the spec for the same reason, and nothing is written. Gives the error.
pub async fn refused(test: &Deployment, spec: &str, kind: &str) -> Value {
    test.forget_calls().await;
    let (planned, run) = (test.plan(spec).await.exits(2), test.apply(spec).await.exits(2));
    assert_eq!(planned["error"]["kind"], kind, "{planned:#}");
    assert_eq!((&run["error"]["kind"], &run["error"]["message"]), (&kind.into(), &planned["error"]["message"]));
    assert_no_writes(test).await;
    run["error"].clone()
}

/// The states that the latest execution has entered, and the errors that its tasks have raised.
pub async fn history(test: &Deployment) -> BTreeSet<String> {
    let sfn = &test.direct().sfn;
    let list = sfn.list_executions().state_machine_arn(test.sandbox.output("StateMachineArn"));
    let executions = list.into_paginator().items().send().try_collect().await.unwrap();
    let ours = executions.iter().filter(|execution| execution.name().starts_with(&test.name));
    let latest = ours.max_by_key(|execution| execution.start_date).expect("an execution");
    let events = sfn.get_execution_history().execution_arn(latest.execution_arn()).into_paginator().items().send();
    let names = events.try_collect().await.unwrap().into_iter().filter_map(|event| {
        (event.state_entered_event_details.map(|state| state.name))
            .or(event.task_failed_event_details.and_then(|failure| failure.error))
            .or(event.lambda_function_failed_event_details.and_then(|failure| failure.error))
    });
    names.collect()
}
