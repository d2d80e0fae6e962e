//! Idempotency keys.

use serde::{Deserialize, Serialize};

use super::request::Request;
use crate::{
    env::Env,
    model::{IDEMPOTENCY_RETENTION, Kind, Rejection, Time, digest},
    store::{self, Record, Stored},
};

/// Remembers which run an idempotency key stands for.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    run: String,
    /// A digest of the request.
    body: String,
    until: Time,
}

impl Record for Receipt {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        Some(self.until)
    }
}

pub(super) enum KeyUse {
    /// The request is new. If it has a key, this is the receipt to store.
    New(Option<Stored<Receipt>>),
    Repeat {
        run: String,
    },
}

pub(super) async fn look_up_key(env: &Env, request: &Request, body: &str, run: &str) -> Result<KeyUse, Rejection> {
    let Some(given) = &request.idempotency_key else { return Ok(KeyUse::New(None)) };
    let key = store::key(store::deployment_partition(&request.deployment), format!("key#{}", digest(given, 32)));
    let receipt = Receipt { run: run.into(), body: body.into(), until: env.now().plus(IDEMPOTENCY_RETENTION) };
    Ok(match store::get::<Receipt>(env, &key).await? {
        None => KeyUse::New(Some(Stored::new(key, receipt))),
        Some(expired) if expired.until <= env.now() => KeyUse::New(Some(Stored { value: receipt, ..expired })),
        Some(earlier) if earlier.body == body => KeyUse::Repeat { run: earlier.value.run },
        Some(earlier) => {
            let message = format!("the idempotency key was used for a different request, run {}", earlier.run);
            return Err(Kind::Conflict.fault(message).hint("Use a new key for each new request.").into());
        }
    })
}
