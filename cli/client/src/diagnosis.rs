//! Putting a failed call to the API into words, with a hint.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use settle_core::{Fault, Kind};

use super::{
    endpoint::Endpoint,
    error::{CallError, Cause, SANDBOX_HINT, root_cause},
    signer::Signer,
};

const MAX_QUOTED_CHARS: usize = 300;

#[derive(Deserialize)]
struct ErrorBody {
    error: Fault,
}

impl CallError {
    pub(super) fn unreachable(endpoint: &Endpoint, error: &reqwest::Error) -> Self {
        let why = if error.is_timeout() { "no answer in time".to_owned() } else { root_cause(error) };
        let hint = if endpoint.is_sandbox() { SANDBOX_HINT } else { "check the network, any proxy, and the address" };
        let fault = Kind::Internal.fault(format!("cannot reach {}: {why}", endpoint.origin())).hint(hint);
        Self { may_have_acted: !error.is_connect(), ..Self::new(Cause::Network, fault) }
    }

    pub(super) fn unreadable_answer(endpoint: &Endpoint, error: &serde_json::Error) -> Self {
        let fault = Kind::Internal
            .fault(format!("cannot read the answer from {endpoint}: {error}"))
            .hint("check that this is settle's API, and that this command is not older than the installation");
        Self { may_have_acted: true, ..Self::unusable(fault) }
    }

    pub(super) fn from_response(endpoint: &Endpoint, signer: &Signer, status: StatusCode, body: &[u8]) -> Self {
        let own_fault = serde_json::from_slice::<ErrorBody>(body).ok().map(|body| body.error);
        let message = quote(endpoint, status, body);
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            let fault = own_fault.unwrap_or_else(|| Kind::Internal.fault(message).hint("try again in a moment"));
            return Self { may_have_acted: status.is_server_error(), ..Self::new(Cause::Busy, fault) };
        }
        match own_fault {
            Some(fault) => Self { is_not_found: status == StatusCode::NOT_FOUND, ..Self::refused(fault) },
            None => Self::from_gateway(endpoint, signer, status, message),
        }
    }

    /// The request never got as far as `settle`.
    fn from_gateway(endpoint: &Endpoint, signer: &Signer, status: StatusCode, message: String) -> Self {
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let hint = if endpoint.is_sandbox() {
                "if the sandbox was restarted, run `eval \"$(settle sandbox env)\"` again".to_owned()
            } else {
                format!("check that {endpoint} is settle's API")
            };
            return Self::new(Cause::Unusable, Kind::Invalid.fault(message).hint(hint));
        }
        let says = |words| message.to_lowercase().contains(words);
        let fault = Kind::Credentials.fault(&message);
        let fault = if says("signature expired") || says("signature not yet current") {
            fault.hint("this machine's clock is more than five minutes off")
        } else if says("security token") || says("expired") || says("signature") {
            fault.hint(signer.sign_in_hint())
        } else {
            // A bare "Forbidden" does not tell stale credentials from a missing permission.
            let hint = format!(
                "{}; they must allow execute-api:Invoke on this API. If they allow it for one account only, name that account",
                signer.sign_in_hint()
            );
            Kind::Denied.fault(&message).hint(hint)
        };
        Self::new(Cause::Credentials, fault)
    }
}

fn quote(endpoint: &Endpoint, status: StatusCode, body: &[u8]) -> String {
    let json = serde_json::from_slice::<Value>(body).unwrap_or_default();
    let text = String::from_utf8_lossy(body);
    let said = json["message"].as_str().or(json["Message"].as_str()).unwrap_or(&text);
    // Only the first line is kept: a signature error goes on to quote the request, with its session token.
    let said: String = said.trim().lines().next().unwrap_or_default().chars().take(MAX_QUOTED_CHARS).collect();
    let separator = if said.is_empty() { "" } else { ": " };
    format!("{} answered {}{separator}{said}", endpoint.origin(), status.as_u16())
}
