//! The way of one call through the proxy.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::time::sleep;

use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::proxy::Proxy;
use crate::reply::Reply;
use crate::request::Request;
use crate::rules::Effect;
use crate::{ec2, errors, iam, lambda, s3};

const MAX_BODY_BYTES: usize = 256 << 20;

pub async fn handle(State(proxy): State<Arc<Proxy>>, http: axum::extract::Request) -> Response {
    let (parts, body) = http.into_parts();
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let exchange = Exchange::new(proxy, Request::decode(parts, body));
    let is_unanswered = exchange.is_unanswered();
    let lands_late = matches!(exchange.effect, Some(Effect::LandLate(_)));
    // Its own task, so that a call goes on when its caller hangs up, as it would on AWS.
    let task = tokio::spawn(exchange.run());
    if lands_late {
        return hang_up();
    }
    match task.await {
        Ok(Some(reply)) if !is_unanswered => reply.into_response(),
        _ => hang_up(),
    }
}

/// The server closes the connection when a body fails before anything was flushed.
fn hang_up() -> Response {
    let failure: io::Result<Vec<u8>> = Err(io::ErrorKind::ConnectionAborted.into());
    Body::from_stream(futures::stream::iter([failure])).into_response()
}

impl Exchange {
    async fn run(self) -> Option<Reply> {
        match (&self.effect, &self.firing) {
            (Some(Effect::LandLate(delay) | Effect::Slow(delay)), _) => sleep(*delay).await,
            (Some(Effect::Hold), Some(firing)) => firing.released().await,
            _ => {}
        }
        let subjects = self.subjects().await;
        let reply = match self.effect {
            Some(Effect::Drop) => None,
            _ => Some(self.answer().await.unwrap_or_else(|error| Reply::error(&self.request.service, &error))),
        };
        self.log(reply.as_ref(), subjects);
        if let (Some(Effect::HoldReply), Some(firing)) = (&self.effect, &self.firing) {
            firing.released().await;
        }
        reply
    }

    async fn answer(&self) -> Result<Reply, AwsError> {
        if self.effect == Some(Effect::NoCapacity) {
            ec2::bind_token(self).await?;
        }
        let refusal =
            self.effect.as_ref().and_then(|effect| errors::refusal(effect, &self.request, &self.proxy.account));
        match (refusal, self.request.service.as_str()) {
            (Some(error), _) => Err(error),
            (None, "iam") => iam::answer(self).await,
            (None, "ec2") => ec2::answer(self).await,
            (None, "lambda") => lambda::answer(self).await,
            (None, "s3") => s3::answer(self).await,
            (None, _) => self.forward().await,
        }
    }
}
