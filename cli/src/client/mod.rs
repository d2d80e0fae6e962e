//! The HTTP API, signed for `execute-api`.

mod call;
mod diagnosis;
mod endpoint;
mod error;
mod signer;

use std::time::Duration;

use reqwest::{Method, redirect};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use settle_core::{Kind, api::Page, limits::MAX_PAGE};
use settle_sandbox::shell_word;
use settle_spec::Account;

pub use self::{
    call::Call,
    error::{CallError, Cause},
};
use self::{endpoint::Endpoint, signer::Signer};
use crate::{args::Target, check::CheckedSpec, failure::Failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// API Gateway gives up after 30 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(35);
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(2)];

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    signer: Signer,
    target: Target,
}

/// An answer. Its JSON is kept as it came, so that `--json` passes on fields that this version does not know.
pub struct Reply<T> {
    pub view: T,
    pub json: Value,
}

impl Client {
    pub async fn connect(target: &Target) -> Result<Self, Failure> {
        let given = Endpoint::given(target)?;
        let signer = Signer::load(target, given.as_ref().and_then(Endpoint::region)).await?;
        let endpoint = match given {
            Some(endpoint) => endpoint,
            None => Endpoint::of_stack(target, &signer).await?,
        };
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("settle/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        if endpoint.is_sandbox() {
            http = http.no_proxy().tls_certs_only([]);
        }
        let http = http.build().map_err(|error| {
            Failure::failed(Kind::Internal.fault(format!("cannot set up HTTPS: {}", error::root_cause(&error))))
        })?;
        Ok(Self { http, endpoint, signer, target: target.clone() })
    }

    /// Retries transient errors. Every call is a read, a cancel or carries an idempotency key, so a repeat is safe.
    pub async fn send<T: DeserializeOwned>(&self, call: &Call) -> Result<Reply<T>, CallError> {
        self.send_while(call, |_| false).await
    }

    /// As [`Self::send`], but a try that `has_got_further` does not count, and the next one follows at once.
    pub async fn send_while<T: DeserializeOwned>(
        &self,
        call: &Call,
        mut has_got_further: impl FnMut(&CallError) -> bool,
    ) -> Result<Reply<T>, CallError> {
        let mut pauses = RETRY_PAUSES.iter();
        let mut may_have_acted = false;
        loop {
            let mut error = match self.send_once(call, CALL_TIMEOUT).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if has_got_further(&error) {
                pauses = RETRY_PAUSES.iter();
                continue;
            }
            may_have_acted |= error.may_have_acted;
            error.may_have_acted = may_have_acted;
            match pauses.next() {
                Some(pause) if error.is_transient() => tokio::time::sleep(*pause).await,
                _ => return Err(error),
            }
        }
    }

    /// One try, and a second with fresh credentials if the first ones are refused.
    pub async fn send_once<T: DeserializeOwned>(&self, call: &Call, timeout: Duration) -> Result<Reply<T>, CallError> {
        let mut answer = self.exchange(call, timeout).await;
        if answer.as_ref().is_err_and(|error| error.cause == Cause::Credentials) {
            let had_credentials = self.signer.forget().await;
            if had_credentials {
                answer = self.exchange(call, timeout).await;
            }
        }
        let json = answer?;
        let view = T::deserialize(&json).map_err(|error| CallError::unreadable_answer(&self.endpoint, &error))?;
        Ok(Reply { view, json })
    }

    /// Up to `limit` items of a list, from as many pages as that takes.
    pub async fn list<T: DeserializeOwned>(&self, path: &[&str], limit: usize) -> Result<Reply<Vec<T>>, CallError> {
        let mut views = Vec::new();
        let mut items = Vec::new();
        let mut token = None;
        loop {
            let size = (limit - views.len()).min(MAX_PAGE).to_string();
            let call = Call::get(path).with_query("limit", Some(&size)).with_query("nextToken", token.as_deref());
            let page: Reply<Page<T>> = self.send(&call).await?;
            views.extend(page.view.items);
            items.extend(page.json["items"].as_array().into_iter().flatten().cloned());
            token = page.view.next_token;
            if token.is_none() || views.len() >= limit {
                views.truncate(limit);
                items.truncate(limit);
                return Ok(Reply { view: views, json: serde_json::json!({"items": items}) });
            }
        }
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

    pub fn address(&self) -> String {
        self.endpoint.to_string()
    }

    /// The command that follows a run, or the latest one, at this installation.
    pub fn follow_command(&self, deployment: &str, run: Option<&str>) -> String {
        let run = run.map(|id| format!(" --run {}", shell_word(id))).unwrap_or_default();
        format!("settle status {}{run} --follow{}", shell_word(deployment), self.target.flags())
    }

    async fn exchange(&self, call: &Call, timeout: Duration) -> Result<Value, CallError> {
        let url = format!("{}{}", self.endpoint, call.path_and_query);
        let mut headers = vec![("accept", "application/json")];
        headers.extend(call.idempotency_key.as_deref().map(|key| ("idempotency-key", key)));
        headers.extend(call.body.as_ref().map(|_| ("content-type", call.content_type)));
        let body = call.body.as_deref().unwrap_or_default();
        let signature = self.signer.sign(call.method.as_str(), &url, &headers, body.as_bytes()).await?;

        let mut request = self.http.request(call.method.clone(), url).timeout(timeout).headers(signature);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if call.method != Method::GET {
            request = request.body(body.to_owned());
        }
        let unreachable = |error| CallError::unreachable(&self.endpoint, &error);
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let bytes = response.bytes().await.map_err(unreachable)?;
        if !status.is_success() {
            return Err(CallError::from_response(&self.endpoint, &self.signer, status, &bytes));
        }
        serde_json::from_slice(&bytes).map_err(|error| CallError::unreadable_answer(&self.endpoint, &error))
    }
}
