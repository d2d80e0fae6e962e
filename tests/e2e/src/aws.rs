//! SDK clients for a sandbox.

use std::fmt::Debug;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_sdk_iam::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_iam::error::ProvideErrorMetadata;
use settle_sandbox::{DUMMY_KEY, REGION};

/// Clients that never retry, and that the proxy logs as the caller `test`.
#[derive(Debug, Clone)]
pub struct Aws {
    pub iam: aws_sdk_iam::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub lambda: aws_sdk_lambda::Client,
    pub s3: aws_sdk_s3::Client,
    pub autoscaling: aws_sdk_autoscaling::Client,
    pub sqs: aws_sdk_sqs::Client,
    pub sns: aws_sdk_sns::Client,
    pub kms: aws_sdk_kms::Client,
    pub dynamodb: aws_sdk_dynamodb::Client,
    pub sfn: aws_sdk_sfn::Client,
    pub sts: aws_sdk_sts::Client,
    pub events: aws_sdk_eventbridge::Client,
    pub cloudformation: aws_sdk_cloudformation::Client,
}

impl Aws {
    /// Reads nothing from the environment, so no real credential or endpoint can get in.
    pub fn at(endpoint: &str) -> Self {
        Self::in_scope(endpoint, DUMMY_KEY, REGION)
    }

    /// The emulator takes an access key of 12 digits for the account.
    pub fn in_scope(endpoint: &str, account: &str, region: &str) -> Self {
        let credentials = Credentials::new(account, DUMMY_KEY, None, None, "sandbox");
        // The emulator closes a connection after 75 idle seconds, and a call sent down it just then fails.
        let http = aws_smithy_http_client::Builder::new().pool_idle_timeout(Duration::from_secs(20)).build_http();
        let config = SdkConfig::builder()
            .http_client(http)
            .behavior_version(BehaviorVersion::latest())
            .endpoint_url(endpoint)
            .region(Region::new(region.to_owned()))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .retry_config(RetryConfig::disabled())
            .app_name(AppName::new("test").expect("a valid name"))
            .build();
        Self {
            iam: aws_sdk_iam::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            lambda: aws_sdk_lambda::Client::new(&config),
            s3: aws_sdk_s3::Client::new(&config),
            autoscaling: aws_sdk_autoscaling::Client::new(&config),
            sqs: aws_sdk_sqs::Client::new(&config),
            sns: aws_sdk_sns::Client::new(&config),
            kms: aws_sdk_kms::Client::new(&config),
            dynamodb: aws_sdk_dynamodb::Client::new(&config),
            sfn: aws_sdk_sfn::Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            events: aws_sdk_eventbridge::Client::new(&config),
            cloudformation: aws_sdk_cloudformation::Client::new(&config),
        }
    }
}

/// `Code: message` for a call that must have failed, or `unanswered` if no reply came.
#[track_caller]
pub fn failure<T: Debug>(result: Result<T, impl ProvideErrorMetadata>) -> String {
    match result {
        Ok(output) => panic!("the call succeeded: {output:?}"),
        Err(error) => match error.code() {
            Some(code) => format!("{code}: {}", error.message().unwrap_or_default()),
            None => "unanswered".to_owned(),
        },
    }
}
