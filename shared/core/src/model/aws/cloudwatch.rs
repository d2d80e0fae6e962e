use serde::{Deserialize, Serialize};

use crate::model::time::Time;

/// A metric alarm or a composite one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AlarmView {
    pub name: String,
    /// Whether its state is `ALARM`.
    pub is_firing: bool,
    /// CloudWatch's own words for why it has its state.
    pub reason: String,
    pub state_updated_at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogEvent {
    pub time: Time,
    pub message: String,
}

/// It may be empty although more follows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogPage {
    pub events: Vec<LogEvent>,
    pub next_token: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct LogSearch<'a> {
    /// Letters, digits and dashes that a line must hold.
    pub term: &'a str,
    pub from: Time,
    pub until: Option<Time>,
    pub next_token: Option<&'a str>,
}
