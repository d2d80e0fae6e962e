//! The log of calls.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{mutex::lock, subjects::Subjects};

/// Older calls are only in the file.
const CALLS_IN_MEMORY: usize = 100_000;

/// One call, logged when it ends and before its reply is sent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// The order of ending, from 1.
    pub sequence: u64,
    /// Milliseconds since 1970.
    pub started_ms: u64,
    pub ended_ms: u64,
    /// The SDK's application id, such as `settle-fn-create-role`, or else its name.
    pub caller: String,
    /// Where the call took effect.
    #[serde(default)]
    pub account: String,
    #[serde(default)]
    pub region: String,
    /// The ARN of the role whose session made it, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    pub service: String,
    pub action: String,
    /// As sent: flat for IAM and EC2 (`Tags.member.1.Key`), nested for the JSON services.
    pub parameters: Map<String, Value>,
    /// Whether the action changes something when it succeeds. `Invoke` and dry runs do not count.
    pub write: bool,
    /// The reply's status, even if the reply was then lost. Zero for a dropped call.
    pub status: u16,
    /// The error's code, or the type of a failed invocation's error.
    pub error: Option<String>,
    pub message: Option<String>,
    /// Whether the connection was closed without a reply.
    pub unanswered: bool,
    /// The rule that fired.
    pub rule: Option<u64>,
    /// The settings that changed the call's outcome, as a fault file names them: `iamReads`, `throttleRate` and so on.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub faults: BTreeSet<String>,
    /// Present only for a write, and only if the proxy was configured to look them up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subjects: Option<Subjects>,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name)?.as_str()
    }

    pub fn succeeded(&self) -> bool {
        self.status != 0 && self.error.is_none()
    }
}

pub(crate) struct Log(Mutex<Entries>);

struct Entries {
    recent: VecDeque<Entry>,
    file: Option<File>,
}

struct Entry {
    call: Call,
    search_text: String,
}

impl Log {
    pub fn new(path: Option<&Path>) -> anyhow::Result<Self> {
        let open = |path: &Path| {
            File::options().create(true).append(true).open(path).with_context(|| format!("cannot write {path:?}"))
        };
        Ok(Self(Mutex::new(Entries { recent: VecDeque::new(), file: path.map(open).transpose()? })))
    }

    pub fn append(&self, mut call: Call, search_text: String) {
        let mut entries = lock(&self.0);
        call.sequence = entries.recent.back().map_or(0, |last| last.call.sequence) + 1;
        call.ended_ms = now_ms();
        // Each line is a single write, so that several proxies can share the file.
        if let Some(file) = &mut entries.file
            && let Ok(line) = serde_json::to_string(&call)
            && let Err(error) = file.write_all((line + "\n").as_bytes())
        {
            eprintln!("cannot append to the call log: {error}");
        }
        if entries.recent.len() == CALLS_IN_MEMORY {
            entries.recent.pop_front();
        }
        entries.recent.push_back(Entry { call, search_text });
    }

    /// The successful writes that both started and ended after `start_ms`.
    pub fn writes_since(&self, start_ms: u64) -> Vec<Call> {
        let entries = lock(&self.0);
        let calls = entries.recent.iter().rev().map(|entry| &entry.call).take_while(|call| call.ended_ms > start_ms);
        calls.filter(|call| call.write && call.succeeded() && call.started_ms > start_ms).cloned().collect()
    }

    /// The calls that mention `text` and have a sequence number above `after`.
    pub fn select(&self, text: &str, after: u64) -> Vec<Call> {
        let text = text.to_lowercase();
        let is_selected = |entry: &&Entry| entry.call.sequence > after && entry.search_text.contains(&text);
        lock(&self.0).recent.iter().filter(is_selected).map(|entry| entry.call.clone()).collect()
    }
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}
