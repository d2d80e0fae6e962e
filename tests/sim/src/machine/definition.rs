//! The real state-machine file, read once.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::expression::Expression;
use crate::aws::Millis;

pub static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../infra/state-machine.asl.json"))
        .unwrap_or_else(|error| panic!("infra/state-machine.asl.json: {error}"))
});

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Machine {
    pub start_at: String,
    pub states: BTreeMap<String, State>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(flatten)]
    pub exit: Exit,
}

/// How a state, a choice or a catcher is left.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Exit {
    pub output: Option<Expression>,
    pub assign: Option<Expression>,
    #[serde(alias = "Default")]
    pub next: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "Type", rename_all_fields = "PascalCase")]
pub enum Kind {
    Pass,
    Task {
        arguments: Expression,
        #[serde(default)]
        retry: Vec<Retrier>,
        #[serde(default)]
        catch: Vec<Catcher>,
    },
    Choice {
        choices: Vec<Choice>,
    },
    Wait {
        seconds: Expression,
    },
    Map {
        items: Expression,
        max_concurrency: usize,
        item_processor: Machine,
    },
    Fail {
        error: String,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Choice {
    pub condition: Expression,
    #[serde(flatten)]
    pub exit: Exit,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Catcher {
    pub error_equals: Errors,
    #[serde(flatten)]
    pub exit: Exit,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Retrier {
    pub error_equals: Errors,
    interval_seconds: Option<f64>,
    max_attempts: Option<i32>,
    backoff_rate: Option<f64>,
    max_delay_seconds: Option<f64>,
    jitter_strategy: Option<String>,
}

impl Retrier {
    /// The least and the most to wait after `retries` earlier retries; `None` when they are spent.
    pub fn delay(&self, retries: i32) -> Option<(Millis, Millis)> {
        let seconds = self.interval_seconds.unwrap_or(1.0) * self.backoff_rate.unwrap_or(2.0).powi(retries);
        let most = (seconds.min(self.max_delay_seconds.unwrap_or(f64::MAX)) * 1000.0) as Millis;
        let least = if self.jitter_strategy.as_deref() == Some("FULL") { 0 } else { most };
        (retries < self.max_attempts.unwrap_or(3)).then_some((least, most))
    }
}

#[derive(Deserialize)]
pub struct Errors(Vec<String>);

impl Errors {
    pub fn matches(&self, error: &str) -> bool {
        self.0.iter().any(|name| name == error || name == "States.ALL" || name == "States.TaskFailed")
    }
}
