use std::time::Duration;

use aws_smithy_runtime_api::client::{http::HttpConnector, orchestrator::HttpRequest};
use aws_smithy_types::{body::SdkBody, error::metadata::ErrorMetadata};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use settle_core::{
    classify,
    ports::{AwsError, AwsResult, SecretUrl, StackReplies},
};

use crate::{
    connection::Patience,
    error::{causes, refusal},
    transport::Transport,
};

const ACTION: &str = "cloudformation:Reply";

/// Sends the URL byte for byte, and follows no redirect.
pub struct RepliesAdapter;

#[async_trait::async_trait]
impl StackReplies for RepliesAdapter {
    async fn send(&self, url: &SecretUrl, body: &str) -> AwsResult<()> {
        let may_pass = |error: &AwsError| classify(error).may_pass();
        Patience::NOTIFY.persist(|| put(url, body), may_pass).await.unwrap_or_else(|| Err(timed_out()))
    }
}

async fn put(url: &SecretUrl, body: &str) -> AwsResult<()> {
    // The URL's signature may cover the content type, and then it is an empty one.
    let request = http::Request::put(&url.0).header(CONTENT_TYPE, "").header(CONTENT_LENGTH, body.len());
    let request = request.body(SdkBody::from(body)).ok().and_then(|request| HttpRequest::try_from(request).ok());
    let request = request.ok_or_else(|| AwsError::not_sent(ACTION, "the response URL is malformed"))?;
    let response = tokio::time::timeout(Duration::from_secs(Patience::NOTIFY.seconds_each), Transport.call(request))
        .await
        .map_err(|_| timed_out())?
        .map_err(|error| AwsError::unanswered(ACTION, causes(&error)))?;
    // The body stays unread, because S3 quotes the signed request in it.
    if response.status().is_success() { Ok(()) } else { Err(refusal(ACTION, &response, &ErrorMetadata::default())) }
}

fn timed_out() -> AwsError {
    AwsError::unanswered(ACTION, "timed out")
}
