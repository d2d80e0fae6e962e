//! What a stack tells the functions through IAM: an installation's list of members, and a member's guardrails.
//!
//! Each is the condition of a policy on a role that nobody can assume. IAM shows it alike in every region, the stack can
//! write it, and no function or workload can. A function's environment is too small for either.

use serde_json::Value;
use settle_spec::{Guardrails, PolicyDocument, wildcard_match};

use super::api::Door;

/// The name of the inline policy that holds the settings.
pub const SETTINGS_POLICY: &str = "settings";
/// What this release needs of `infra/member.yaml`. Raise it when a function comes to need a further role or right.
pub const MEMBER_STACK_VERSION: u32 = 1;

/// The role in a member account that a function assumes, or with [`SETTINGS_POLICY`] the one that has the settings.
pub fn member_role_name(installation: &str, function: &str) -> String {
    format!("{installation}-in-{function}")
}

/// The template parameters `Members`, `HttpCallers`, `EventCallers` and `StackCallers`.
#[derive(Debug, Default)]
pub struct Membership {
    pub members: Vec<String>,
    http_callers: Vec<String>,
    event_callers: Vec<String>,
    stack_callers: Vec<String>,
}

/// What the administrator of a member account has decided.
#[derive(Debug)]
pub struct MemberStack {
    pub id: String,
    pub version: u32,
    /// Empty allows all of the installation's.
    pub regions: Vec<String>,
    pub guardrails: Guardrails,
}

impl Membership {
    pub fn read(document: &PolicyDocument) -> Self {
        let settings = Settings::of(document);
        Self {
            members: settings.list("Members"),
            http_callers: settings.list("HttpCallers"),
            event_callers: settings.list("EventCallers"),
            stack_callers: settings.list("StackCallers"),
        }
    }

    pub fn has_member(&self, account: &str) -> bool {
        self.members.iter().any(|pattern| wildcard_match(pattern, account))
    }

    /// `Err` names the parameter that would let the caller use the member.
    pub fn permit(&self, door: Door, caller: &str, member: &str) -> Result<(), &'static str> {
        let (parameter, entries) = match door {
            Door::Api => ("HttpCallers", &self.http_callers),
            Door::EventBridge => ("EventCallers", &self.event_callers),
            Door::CloudFormation => ("StackCallers", &self.stack_callers),
            Door::Drift | Door::Reaper => return Ok(()),
        };
        let mut pairs = entries.iter().filter_map(|entry| entry.split_once('='));
        let is_listed =
            pairs.any(|(accounts, callers)| wildcard_match(accounts, member) && wildcard_match(callers, caller));
        if is_listed { Ok(()) } else { Err(parameter) }
    }
}

impl MemberStack {
    pub fn read(document: &PolicyDocument) -> Self {
        let settings = Settings::of(document);
        let (path, boundary) = (settings.text("Path").into(), settings.text("Boundary").into());
        Self {
            id: settings.text("Stack").into(),
            version: settings.text("Version").parse().unwrap_or(0),
            regions: settings.list("Regions"),
            guardrails: Guardrails::from_lists(path, boundary, |name| settings.list(name)),
        }
    }
}

struct Settings(Value);

impl Settings {
    fn of(document: &PolicyDocument) -> Self {
        let first = document.statements().into_iter().next().unwrap_or_default();
        Self(first["Condition"]["StringEquals"].clone())
    }

    fn text(&self, name: &str) -> &str {
        self.0[format!("settle:{name}")].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.text(name).split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
    }
}
