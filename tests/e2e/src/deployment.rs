//! One test's name in a sandbox: its commands, faults and calls.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use settle_proxy::Control;

use crate::{Aws, Call, Faults, Outcome, Rule, Sandbox, eventually, repository};

/// A unique name, and everything in a sandbox that mentions it.
#[derive(Debug)]
pub struct Deployment {
    pub name: String,
    pub sandbox: Sandbox,
    forgotten_calls: AtomicU64,
}

impl Deployment {
    /// A fresh name in the shared sandbox. Keep `label` short: names hold 40 characters, and this adds nine.
    pub fn new(label: &str) -> Self {
        Sandbox::shared().deployment(label)
    }

    pub(crate) fn named(sandbox: Sandbox, name: String) -> Self {
        Self { name, sandbox, forgotten_calls: AtomicU64::new(0) }
    }

    /// Another deployment, `$NAME-suffix`, which this one's faults, rules, calls and snapshots also cover.
    pub fn child(&self, suffix: &str) -> Self {
        Self::named(self.sandbox.clone(), self.name_for(suffix))
    }

    /// `$NAME-suffix`.
    pub fn name_for(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// Clients that go straight to the emulator.
    pub fn direct(&self) -> &Aws {
        &self.sandbox.direct
    }

    /// Clients that go through the fault proxy.
    pub fn proxied(&self) -> &Aws {
        &self.sandbox.proxied
    }

    /// A spec as the commands below send it: `$NAME` replaced, and `name` added if it has none.
    pub fn spec(&self, text: &str) -> String {
        let text = text.replace("$NAME", &self.name);
        if let Ok(Value::Object(mut spec)) = serde_json::from_str(&text) {
            spec.entry("name").or_insert(self.name.clone().into());
            return Value::Object(spec).to_string();
        }
        let (text, indent) = (text.trim_end(), indent_of(&text));
        match text.lines().any(|line| line.strip_prefix(indent).is_some_and(|line| line.starts_with("name:"))) {
            true => format!("{text}\n"),
            false => format!("{text}\n{indent}name: {}\n", self.name),
        }
    }

    /// `examples/STEM.yaml` under this name. Names that start with the example's own follow it, so the function
    /// `orders-api` of the deployment `orders` becomes `$NAME-api`.
    pub fn example(&self, stem: &str) -> String {
        let text = std::fs::read_to_string(repository(&format!("examples/{stem}.yaml"))).expect("an example");
        let line = text.lines().find(|line| line.starts_with("name: ")).expect("a name");
        let old = line.split_whitespace().nth(1).expect("a name");
        let mut text = text.replacen(&format!("\n{line}\n"), "\nname: $NAME\n", 1);
        for (before, after) in [(": ", "-"), ("name: ", "\n"), ("name: ", " ")] {
            text = text.replace(&format!("{before}{old}{after}"), &format!("{before}$NAME{after}"));
        }
        text.replace("$NAME", &self.name)
    }

    /// `settle apply --yes`, to the run's end.
    pub async fn apply(&self, spec: &str) -> Outcome {
        self.apply_with(spec, &[]).await
    }

    pub async fn apply_with(&self, spec: &str, flags: &[&str]) -> Outcome {
        self.sandbox.settle(&[&["apply", "-", "--yes"], flags].concat(), &self.spec(spec)).await
    }

    /// Applies without waiting, and gives the run as accepted.
    pub async fn start(&self, spec: &str) -> Value {
        self.apply_with(spec, &["--no-wait"]).await.succeeds()
    }

    /// Follows the latest run to its end.
    pub async fn finish(&self) -> Outcome {
        self.command("status", &["--follow"]).await
    }

    pub async fn plan(&self, spec: &str) -> Outcome {
        self.sandbox.settle(&["plan", "-"], &self.spec(spec)).await
    }

    pub async fn destroy(&self) -> Outcome {
        self.command("destroy", &["--yes"]).await
    }

    /// `settle --json VERB $NAME FLAGS`, for `status`, `runs`, `cancel`, `retire`, `release` and `drift`.
    pub async fn command(&self, verb: &str, flags: &[&str]) -> Outcome {
        self.sandbox.settle(&[&[verb, &self.name], flags].concat(), "").await
    }

    /// Sets the delays and rates of the calls that mention this name. [`Faults::calm`] ends every wait at once.
    pub async fn faults(&self, faults: Faults) {
        self.sandbox.proxy.set_faults(&self.name, &faults).await.expect("valid faults");
    }

    /// Adds a rule for the calls that mention this name. Those about an instance mention all that its launch did.
    pub async fn rule(&self, rule: Rule) -> ActiveRule {
        ActiveRule::add(&self.sandbox, rule.containing(&self.name)).await
    }

    /// The finished calls through the proxy that mention this name, in order of ending.
    pub async fn calls(&self) -> Vec<Call> {
        let after = self.forgotten_calls.load(Ordering::Relaxed);
        let mut calls = self.sandbox.proxy.calls(&self.name, after).await.expect("the call log");

        calls.retain(|call| self.sandbox.shows_all_calls || !is_own_machinery(call));
        calls
    }

    pub async fn calls_to(&self, action: &str) -> Vec<Call> {
        self.calls().await.into_iter().filter(|call| call.action == action).collect()
    }

    /// The attempted writes to what specs declare, refused ones included.
    pub async fn writes(&self) -> Vec<Call> {
        let is_account_write = |call: &Call| call.write && !is_own_machinery(call);
        self.calls().await.into_iter().filter(is_account_write).collect()
    }

    /// Leaves the calls so far out of later answers.
    pub async fn forget_calls(&self) {
        if let Some(last) = self.calls().await.last() {
            self.forgotten_calls.store(last.sequence, Ordering::Relaxed);
        }
    }
}

/// Whether the call is for `settle`'s own table, workflow, events or logs, and not for what a spec declares.
pub fn is_own_machinery(call: &Call) -> bool {
    ["dynamodb", "states", "events", "monitoring", "logs", "sts"].contains(&&*call.service)
}

/// A YAML spec that has no `options`, with no wait for permissions to settle or invocations to drain.
pub fn quick(spec: &str) -> String {
    format!("{}\n{}options: {{settle: 0s, drain: 0s}}\n", spec.trim_end(), indent_of(spec))
}

/// A spec in a test's source is indented as a whole.
fn indent_of(spec: &str) -> &str {
    let first = spec.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    &first[..first.len() - first.trim_start().len()]
}

/// A rule in the proxy. It stays in force until it is released.
#[derive(Debug)]
pub struct ActiveRule {
    /// As in [`Call::rule`].
    pub id: u64,
    proxy: Control,
}

impl ActiveRule {
    /// Adds `rule` as it is. In the shared sandbox it must match only this test's calls.
    pub async fn add(sandbox: &Sandbox, rule: Rule) -> Self {
        Self { id: sandbox.proxy.add_rule(&rule).await.expect("a valid rule").id, proxy: sandbox.proxy.clone() }
    }

    /// How many calls it has affected, those being held included.
    pub async fn fired(&self) -> u64 {
        self.proxy.rule(self.id).await.expect("the rule's status").fired
    }

    pub async fn wait_until_fired(&self) {
        eventually("the rule fires", async || (self.fired().await > 0).then_some(())).await;
    }

    /// Lets held calls go, and stops the rule from firing again.
    pub async fn release(&self) {
        self.proxy.release_rule(self.id).await.expect("the rule's release");
    }
}
