//! From the SDK's errors back to what came over the wire.

use std::{error::Error, iter::successors};

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::{
    metadata::{ErrorMetadata, ProvideErrorMetadata},
    operation::BuildError,
};
use aws_types::request_id::RequestId;
use settle_core::ports::{AwsError, AwsResult};

pub(crate) trait Raw<T> {
    /// `action` names the call as a policy would.
    fn raw(self, action: &str) -> AwsResult<T>;
}

impl<T, E: Error + ProvideErrorMetadata + 'static> Raw<T> for Result<T, SdkError<E, HttpResponse>> {
    fn raw(self, action: &str) -> AwsResult<T> {
        self.map_err(|error| match &error {
            // A 200 whose body cannot be read is a service error too, but that call has worked.
            SdkError::ServiceError(answer) if !answer.raw().status().is_success() => {
                refusal(action, answer.raw(), answer.err().meta())
            }
            SdkError::ConstructionFailure(_) => AwsError::not_sent(action, causes(&error)),
            _ => AwsError::unanswered(action, causes(&error)),
        })
    }
}

impl<T> Raw<T> for Result<T, BuildError> {
    fn raw(self, action: &str) -> AwsResult<T> {
        self.map_err(|error| AwsError::not_sent(action, causes(&error)))
    }
}

pub(crate) fn refusal(action: &str, response: &HttpResponse, meta: &ErrorMetadata) -> AwsError {
    let status = response.status().as_u16();
    let message = meta.message().map_or_else(|| format!("HTTP status {status}"), str::to_owned);
    let error = match meta.code() {
        Some(code) => AwsError::new(action, status, code, message),
        None => AwsError::without_code(action, status, message),
    };
    AwsError { request_id: meta.request_id().or(response.request_id()).map(str::to_owned), ..error }
}

/// For a field that AWS always sends but the SDK's model leaves optional.
pub(crate) fn required<T>(field: Option<T>, action: &str, name: &str) -> AwsResult<T> {
    field.ok_or_else(|| AwsError::unanswered(action, format!("the reply has no {name}")))
}

/// Displays only: the `Debug` form of an SDK error holds the reply's body.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
