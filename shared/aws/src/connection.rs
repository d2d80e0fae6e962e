//! SDK settings from Lambda's environment. `aws-config` would add its whole credential chain to every binary.

use std::{collections::BTreeMap, time::Duration};

use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::{
    behavior_version::BehaviorVersion, stalled_stream_protection::StalledStreamProtectionConfig,
};
use aws_smithy_types::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_types::{SdkConfig, app_name::AppName, region::Region};
use settle_core::limits::FUNCTION_TIMEOUT;

use crate::transport;

/// Who calls, and where.
#[derive(Clone)]
pub struct Connection {
    base: SdkConfig,
    /// The `AWS_ENDPOINT_URL*` variables.
    endpoints: BTreeMap<String, String>,
}

impl Connection {
    /// `app` goes into the user agent, so CloudTrail shows which function made a call.
    pub fn new(app: &str, environment: &BTreeMap<String, String>) -> Result<Self, String> {
        let optional = |name: &str| environment.get(name).filter(|value| !value.is_empty()).cloned();
        let required = |name| optional(name).ok_or_else(|| format!("the environment variable {name} is not set"));
        // Lambda ends an environment before its keys expire, so they need no refreshing.
        let credentials = Credentials::from_keys(
            required("AWS_ACCESS_KEY_ID")?,
            required("AWS_SECRET_ACCESS_KEY")?,
            optional("AWS_SESSION_TOKEN"),
        );
        let base = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .app_name(AppName::new(app.to_owned()).map_err(|error| error.to_string())?)
            .region(Region::new(required("AWS_REGION")?))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .http_client(transport::client())
            .sleep_impl(TokioSleep::new())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        let mut endpoints = environment.clone();
        endpoints.retain(|name, url| name.starts_with("AWS_ENDPOINT_URL") && !url.is_empty());
        Ok(Self { base, endpoints })
    }

    pub fn in_region(&self, region: &str) -> Self {
        Self { base: self.base.to_builder().region(Region::new(region.to_owned())).build(), ..self.clone() }
    }

    pub(crate) fn with_credentials(&self, credentials: Credentials) -> Self {
        let base = self.base.to_builder().credentials_provider(SharedCredentialsProvider::new(credentials));
        Self { base: base.build(), ..self.clone() }
    }

    /// `service` is the suffix of its `AWS_ENDPOINT_URL_` variable.
    pub(crate) fn config(&self, service: &str, patience: Patience) -> SdkConfig {
        let retries = RetryConfig::standard()
            .with_max_attempts(patience.attempts)
            .with_initial_backoff(Duration::from_millis(40))
            .with_max_backoff(Duration::from_secs(1));
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Duration::from_secs(patience.seconds_each))
            .operation_timeout(Duration::from_secs(patience.seconds_in_all))
            .build();
        let own = self.endpoints.get(&format!("AWS_ENDPOINT_URL_{service}"));
        let mut builder = self.base.to_builder().retry_config(retries).timeout_config(timeouts);
        builder.set_endpoint_url(own.or(self.endpoints.get("AWS_ENDPOINT_URL")).cloned());
        builder.build()
    }
}

/// How often and how long one call is tried.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub attempts: u32,
    pub seconds_each: u64,
    pub seconds_in_all: u64,
}

impl Patience {
    /// Sent once: only the step knows whether a repeat is safe, and the state machine does the repeating.
    pub const WRITE: Self = Self::new(1, 10, 10);
    pub const READ: Self = Self::new(2, 5, 10);
    /// It comes before a step's own calls, and must leave them their time.
    pub const ASSUME: Self = Self::new(2, 2, 4);
    /// A user's function, cold start included.
    pub const INVOKE: Self = Self::new(1, 20, 20);
    /// Conditional writes, which are safe to repeat and often collide.
    pub const TABLE: Self = Self::new(6, 4, 8);
    /// Starting an execution, publishing an event, answering a stack.
    pub const NOTIFY: Self = Self::new(4, 4, 8);

    const fn new(attempts: u32, seconds_each: u64, seconds_in_all: u64) -> Self {
        assert!(seconds_in_all + 10 <= FUNCTION_TIMEOUT as u64, "a call must leave time to journal its outcome");
        Self { attempts, seconds_each, seconds_in_all }
    }

    /// For what the SDK cannot retry: calls again while `may_pass` holds for the error. `None` when time ran out.
    pub async fn persist<T, E, F: Future<Output = Result<T, E>>>(
        self,
        call: impl Fn() -> F,
        may_pass: fn(&E) -> bool,
    ) -> Option<Result<T, E>> {
        let attempts = async {
            for attempt in 1..self.attempts {
                match call().await {
                    Err(error) if may_pass(&error) => tokio::time::sleep(Duration::from_millis(50 << attempt)).await,
                    outcome => return outcome,
                }
            }
            call().await
        };
        tokio::time::timeout(Duration::from_secs(self.seconds_in_all), attempts).await.ok()
    }
}
