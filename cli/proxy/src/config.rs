//! How to start a proxy.

use std::path::PathBuf;

use crate::scenario::Scenario;

/// How to start a proxy.
#[derive(Debug, Clone)]
pub struct Config {
    /// The emulator's address, such as `http://127.0.0.1:4566`.
    pub upstream: String,
    /// The account of a call whose access key chooses none. Principals of other accounts are taken on trust.
    pub account: String,
    pub seed: u64,
    pub scenario: Scenario,
    /// A file to which each call is appended as a line of JSON.
    pub call_log: Option<PathBuf>,
    /// Whether to look up and log the [`Subjects`](crate::Subjects) of each write.
    pub logs_subjects: bool,
}
