//! A client of the HTTP API, for the command line and the Terraform provider. It signs for `execute-api`.

mod call;
mod diagnosis;
mod endpoint;
mod error;
mod pace;
mod signer;
mod target;

use std::{sync::Arc, time::Duration};

pub use reqwest::Method;
use reqwest::redirect;
use serde::de::DeserializeOwned;
use serde_json::Value;
use settle_core::{Kind, api::Page, limits::MAX_PAGE};

pub use self::{
    call::Call,
    error::{CallError, Cause},
    pace::{has_progressed, pause_before_poll},
    signer::load_aws_config,
    target::Target,
};
use self::{endpoint::Endpoint, signer::Signer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// API Gateway gives up after 30 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(35);
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(2)];

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    signer: Arc<Signer>,
    account: Option<String>,
}

/// An answer. Its JSON is kept as it came, so that `--json` passes on fields that this version does not know.
pub struct Reply<T> {
    pub view: T,
    pub json: Value,
}

impl Client {
    pub async fn connect(target: &Target) -> Result<Self, CallError> {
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
            CallError::unusable(Kind::Internal.fault(format!("cannot set up HTTPS: {}", error::root_cause(&error))))
        })?;
        Ok(Self { http, endpoint: endpoint.into(), signer: signer.into(), account: target.account.clone() })
    }

    /// The same client, with every call confined to one account's deployments.
    pub fn confined_to(&self, account: &str) -> Self {
        Self { account: Some(account.into()), ..self.clone() }
    }

    /// Retries transient errors. Every call is a read, a cancel or carries an idempotency key, so a repeat is safe.
    pub async fn send<T: DeserializeOwned>(&self, call: &Call) -> Result<Reply<T>, CallError> {
        self.send_while(call, |_| false).await
    }

    /// Asks for a plan or a drift report, which for a large spec takes the installation several requests. It asks
    /// again for as long as the reads get further, and tells `on_progress` how many are made and how many remain.
    pub async fn read_to_the_end<T: DeserializeOwned>(
        &self,
        call: &Call,
        on_progress: impl Fn(usize, usize),
    ) -> Result<Reply<T>, CallError> {
        let mut most_reads = 0;
        let has_got_further = |error: &CallError| {
            let Some(progress) = error.fault.progress.filter(|progress| progress.reads > most_reads) else {
                return false;
            };
            most_reads = progress.reads;
            on_progress(progress.reads, progress.remaining);
            true
        };
        self.send_while(call, has_got_further).await
    }

    /// As [`Self::send`], but a try that `has_got_further` does not count, and the next one follows at once.
    async fn send_while<T: DeserializeOwned>(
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

    pub fn address(&self) -> String {
        self.endpoint.to_string()
    }

    async fn exchange(&self, call: &Call, timeout: Duration) -> Result<Value, CallError> {
        let account = self.account.as_ref().map(|id| Call::get(&["accounts", id]).path_and_query).unwrap_or_default();
        let url = format!("{}{account}{}", self.endpoint, call.path_and_query);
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
