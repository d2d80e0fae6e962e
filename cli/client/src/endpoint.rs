//! Where the API is: `--endpoint`, `SETTLE_ENDPOINT`, or an output of the stack.

use std::{fmt, net::IpAddr, time::Duration};

use aws_sdk_cloudformation::{
    config::{Builder, timeout::TimeoutConfig},
    error::{ProvideErrorMetadata, SdkError},
    operation::describe_stacks::DescribeStacksError,
};
use reqwest::Url;
use settle_core::{Fault, Kind};

use super::{
    error::{CallError, SANDBOX_HINT, root_cause},
    signer::Signer,
};
use crate::target::Target;

const DEFAULT_STACK: &str = "settle";
const STACK_OUTPUT: &str = "Endpoint";
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

/// Displays as the address up to and including `/v1`.
pub struct Endpoint(Url);

impl Endpoint {
    /// A flag outranks the environment, so `--stack` works in a shell that has `SETTLE_ENDPOINT`.
    pub fn given(target: &Target) -> Result<Option<Self>, CallError> {
        let inherited = std::env::var("SETTLE_ENDPOINT").ok().filter(|text| !text.is_empty() && target.stack.is_none());
        match (&target.endpoint, inherited) {
            (Some(text), _) => Self::parse(text, "--endpoint").map(Some),
            (None, Some(text)) => Self::parse(&text, "SETTLE_ENDPOINT").map(Some),
            (None, None) => Ok(None),
        }
    }

    pub async fn of_stack(target: &Target, signer: &Signer) -> Result<Self, CallError> {
        let name = target.stack.as_deref().unwrap_or(DEFAULT_STACK);
        let config = Builder::from(&signer.config)
            .credentials_provider(signer.credentials().await?)
            .timeout_config(TimeoutConfig::builder().operation_timeout(LOOKUP_TIMEOUT).build())
            .build();
        let reply = aws_sdk_cloudformation::Client::from_conf(config).describe_stacks().stack_name(name).send().await;
        let reply = reply.map_err(|error| CallError::unusable(lookup_fault(name, signer, &error)))?;
        let mut outputs = reply.stacks().iter().flat_map(|stack| stack.outputs());
        let output = outputs.find(|output| output.output_key() == Some(STACK_OUTPUT));
        match output.and_then(|output| output.output_value()) {
            Some(text) => Self::parse(text, "the stack's output"),
            None => Err(CallError::unusable(
                Kind::Invalid
                    .fault(format!("the stack {name} has no output {STACK_OUTPUT}"))
                    .hint("wait until it has been deployed, or name settle's own stack with --stack"),
            )),
        }
    }

    /// The region in an API Gateway host name, which the signature must name.
    pub fn region(&self) -> Option<String> {
        let mut labels = self.0.host_str()?.split('.').skip_while(|label| *label != "execute-api");
        labels.nth(1).filter(|label| label.ends_with(|last: char| last.is_ascii_digit())).map(str::to_owned)
    }

    pub fn is_sandbox(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        loopback && self.0.scheme() == "http"
    }

    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    fn parse(text: &str, from: &str) -> Result<Self, CallError> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| {
            let fault = Kind::Invalid.fault(format!("{from} is not an http or https URL: {text}"));
            CallError::refused(fault.hint("it looks like https://ID.execute-api.REGION.amazonaws.com"))
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.0.path().trim_end_matches('/');
        write!(f, "{}{}/v1", self.origin(), path.strip_suffix("/v1").unwrap_or(path))
    }
}

fn lookup_fault(stack: &str, signer: &Signer, error: &SdkError<DescribeStacksError>) -> Fault {
    let said = error.message().map_or_else(|| root_cause(error), str::to_owned);
    let message = format!("cannot look up the stack {stack} in {}: {said}", signer.region);
    let mut fault = match error.code() {
        Some("ValidationError") if said.contains("does not exist") => {
            Kind::Invalid.fault(format!("there is no stack {stack} in {}", signer.region)).hint(
                "install settle there with `sam deploy`, or point to it with --stack, --region or --endpoint; \
                 to try it locally, run `settle sandbox up` and `eval \"$(settle sandbox env)\"`",
            )
        }
        Some("AccessDenied" | "AccessDeniedException") => Kind::Denied
            .fault(message)
            .hint("allow cloudformation:DescribeStacks on the stack, or pass --endpoint to skip the lookup"),
        Some("ExpiredToken" | "InvalidClientTokenId" | "SignatureDoesNotMatch") => {
            Kind::Credentials.fault(message).hint(signer.sign_in_hint())
        }
        None if signer.config.endpoint_url().is_some() => {
            Kind::Internal.fault(message).hint(format!("check AWS_ENDPOINT_URL; {SANDBOX_HINT}"))
        }
        _ => Kind::Internal.fault(message).hint("check the network and --region, or pass --endpoint"),
    };
    fault.aws_code = error.code().map(str::to_owned);
    fault
}
