//! What a sandbox is asked to be, and what it is once ready.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use settle_proxy::Scenario;

use crate::functions::Programs;

pub const ACCOUNT: &str = "123456789012";
pub const REGION: &str = "us-east-1";
pub const STACK: &str = "settle";
/// Both the access key and the secret. The emulator checks no signature.
pub const DUMMY_KEY: &str = "sandbox";

/// What `up` hands to the daemon.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub python: PathBuf,
    pub programs: Programs,
    pub port: Option<u16>,
    pub scenario: Scenario,
    pub seed: u64,
    pub via: Option<String>,
    pub parameters: BTreeMap<String, String>,
    /// The parameters of each member's stack, by its account.
    pub members: BTreeMap<String, BTreeMap<String, String>>,
    pub log_all_calls: bool,
    pub call_log: Option<PathBuf>,
    pub owner: Option<i32>,
}

/// A sandbox that is ready, as `settle sandbox up --json` prints it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub dir: PathBuf,
    /// The emulator itself: no faults, no checks, no log.
    pub emulator: String,
    /// The fault proxy and its control routes.
    pub proxy: String,
    pub via: Option<String>,
    /// The template's parameters, without those left at their defaults.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// The stack's outputs. `Endpoint` is the API's address on loopback.
    pub outputs: BTreeMap<String, String>,
}

impl State {
    /// The variables that point `settle` and any AWS client at the sandbox.
    pub fn environment(&self) -> BTreeMap<&'static str, String> {
        let output = |name: &str| self.outputs.get(name).cloned().unwrap_or_default();
        let mut environment = aws_environment(if self.via.is_some() { &self.emulator } else { &self.proxy });
        environment.extend([
            ("SETTLE_ENDPOINT", output("Endpoint")),
            ("SETTLE_EVENT_BUS", output("EventBusName")),
            ("SETTLE_SERVICE_TOKEN", output("ServiceToken")),
            ("SETTLE_PROXY", self.proxy.clone()),
            // A real session's token would otherwise be sent along with the dummy keys.
            ("AWS_SESSION_TOKEN", String::new()),
        ]);
        environment
    }
}

pub(crate) fn aws_environment(endpoint: &str) -> BTreeMap<&'static str, String> {
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", REGION),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", DUMMY_KEY),
        ("AWS_SECRET_ACCESS_KEY", DUMMY_KEY),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    variables.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}
