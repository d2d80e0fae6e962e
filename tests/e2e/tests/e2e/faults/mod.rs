//! Never hang, never duplicate: every run ends, says why, and leaves no twin, orphan or lock.

mod crashes;
mod diagnosis;
mod hostile;
mod lost_replies;
mod reaper;
mod second_interpreter;
mod stopping;

use serde_json::Value;
use settle_e2e::{ActiveRule, Deployment, Effect, Rule, eventually};

const ROLE: &str = "roles: {app: {trust: [ec2.amazonaws.com]}}";
const SERVER: &str = "
roles: {app: {trust: [ec2.amazonaws.com]}}
instanceProfiles: {app: {role: app}}
instances: {web: {instanceProfile: app, imageId: ami-0123456789abcdef0, instanceType: t3.micro}}";
const SERVER_CENSUS: &str = "1 instance, 1 profile, 1 role";

/// Keeps a run at `action` until released. Unlike a held call, a refusal leaves nothing in doubt.
async fn stall(deployment: &Deployment, action: &str) -> ActiveRule {
    deployment.rule(Rule::new(Effect::ConcurrentModification).action(action)).await
}

/// The first step of the latest run that waits for something with `text` in it.
async fn step_waiting_for(deployment: &Deployment, text: &str) -> Value {
    eventually(text, async || {
        let run = deployment.command("status", &[]).await.json;
        let waits = |step: &&Value| step["waitingFor"].as_str().is_some_and(|what| what.contains(text));
        run["steps"].as_array()?.iter().find(waits).cloned()
    })
    .await
}

#[track_caller]
pub fn assert_says(value: &Value, texts: &[&str]) {
    for text in texts {
        assert!(value.to_string().contains(text), "{text:?} is not in {value:#}");
    }
}
