//! A client for the control routes.

use anyhow::{Context, Result, bail};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;

use crate::{
    faults::Faults,
    log::Call,
    rules::{Rule, RuleStatus},
};

/// Reconfigures a running proxy and reads its log. The empty scope stands for all calls.
#[derive(Debug, Clone)]
pub struct Control {
    address: String,
    http: reqwest::Client,
}

impl Control {
    pub fn new(address: &str) -> Result<Self> {
        Ok(Self { address: address.to_owned(), http: reqwest::Client::builder().no_proxy().build()? })
    }

    /// Applies `faults` to the calls that mention `scope`.
    pub async fn set_faults(&self, scope: &str, faults: &Faults) -> Result<Faults> {
        send(self.route(Method::PUT, "faults").query(&[("scope", scope)]).json(faults)).await
    }

    /// Returns the settings that now apply instead.
    pub async fn clear_faults(&self, scope: &str) -> Result<Faults> {
        send(self.route(Method::DELETE, "faults").query(&[("scope", scope)])).await
    }

    pub async fn add_rule(&self, rule: &Rule) -> Result<RuleStatus> {
        send(self.route(Method::POST, "rules").json(rule)).await
    }

    pub async fn rule(&self, id: u64) -> Result<RuleStatus> {
        send(self.route(Method::GET, &format!("rules/{id}"))).await
    }

    /// Lets the rule's held calls go and stops it firing. Its counts stay readable.
    pub async fn release_rule(&self, id: u64) -> Result<RuleStatus> {
        send(self.route(Method::POST, &format!("rules/{id}/release"))).await
    }

    /// The calls that mention `text` and have a sequence number above `after`.
    pub async fn calls(&self, text: &str, after: u64) -> Result<Vec<Call>> {
        send(self.route(Method::GET, "calls").query(&[("contains", text), ("after", &after.to_string())])).await
    }

    fn route(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/_proxy/{path}", self.address))
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response = request.send().await.context("the fault proxy does not answer")?;
    if !response.status().is_success() {
        bail!("the fault proxy refused: {}", response.text().await?.trim());
    }
    Ok(response.json().await?)
}
