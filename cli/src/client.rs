//! What the command line adds to the API's client: its flags, its specs and its exit codes.

use std::{collections::BTreeMap, ops::Deref};

use serde::Deserialize;
use serde_json::{Value, json};
pub use settle_client::{Call, CallError, Cause, Reply};
use settle_sandbox::shell_word;
use settle_spec::Account;

use crate::{
    args::{BakeArgs, Target},
    check::CheckedSpec,
    failure::Failure,
};

pub struct Client {
    api: settle_client::Client,
    target: Target,
}

impl Client {
    pub async fn connect(target: &Target) -> Result<Self, Failure> {
        Ok(Self { api: settle_client::Client::connect(&target.into()).await?, target: target.clone() })
    }

    /// Confined to the account that the spec names, unless `--account` has named one.
    pub fn for_spec(&self, checked: &CheckedSpec) -> Self {
        let account = self.target.account.clone().or(checked.spec.account.clone());
        let api = account.as_ref().map_or_else(|| self.api.clone(), |id| self.api.confined_to(id));
        Self { api, target: Target { account, ..self.target.clone() } }
    }

    /// The deployment that a spec names at this installation.
    pub async fn name_of(&self, checked: &CheckedSpec) -> Result<String, Failure> {
        if checked.name_may_hold_placeholder() {
            let info: Reply<Value> = self.send(&Call::get(&["info"])).await?;
            if let Ok(account) = Account::deserialize(&info.view["account"]) {
                return checked.name_in(account);
            }
        }
        Ok(checked.spec.name.clone())
    }

    /// The command that follows a run, or the latest one, at this installation.
    pub fn follow_command(&self, deployment: &str, run: Option<&str>) -> String {
        let run = run.map(|id| format!(" --run {}", shell_word(id))).unwrap_or_default();
        format!("settle status {}{run} --follow{}", shell_word(deployment), self.target.flags())
    }
}

impl Deref for Client {
    type Target = settle_client::Client;

    fn deref(&self) -> &Self::Target {
        &self.api
    }
}

pub trait CallWithArgs {
    fn with_spec(self, checked: &CheckedSpec) -> Self;
    fn with_bake(self, bake: BakeArgs) -> Self;
}

impl CallWithArgs for Call {
    /// Sends the spec as it was written, because only the server can resolve the built-in vars.
    fn with_spec(self, checked: &CheckedSpec) -> Self {
        let CheckedSpec { source, vars, .. } = checked;
        if source.included.is_empty() && vars.is_empty() {
            return self.with_text(source.text.to_string());
        }
        let files: BTreeMap<_, _> = source.included.iter().map(|(path, file)| (path, &*file.text)).collect();
        self.with_json(&json!({"spec": &*source.text, "vars": vars, "files": files}))
    }

    fn with_bake(self, bake: BakeArgs) -> Self {
        self.with_query("skipBake", bake.skip_bake.then_some("true"))
    }
}

impl From<&Target> for settle_client::Target {
    fn from(target: &Target) -> Self {
        let Target { endpoint, stack, profile, region, account } = target.clone();
        Self { endpoint, stack, profile, region, account }
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error.cause {
            Cause::Refused => Self::refused(error.fault),
            Cause::Credentials | Cause::Network | Cause::Busy | Cause::Unusable => Self::failed(error.fault),
        }
    }
}
