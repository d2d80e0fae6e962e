//! Which account a call is for, and who makes it. The emulator goes by the access key, and so does the proxy.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::{mutex::lock, request::Request};

#[derive(Clone, Debug)]
pub struct Identity {
    pub account: String,
    /// The ARN of the role whose session this is.
    pub role: Option<String>,
}

pub struct Sessions {
    default_account: String,
    /// By access key.
    assumed: Mutex<HashMap<String, Identity>>,
}

impl Sessions {
    pub fn new(default_account: String) -> Self {
        Self { default_account, assumed: Mutex::default() }
    }

    pub fn record(&self, access_key: String, identity: Identity) {
        lock(&self.assumed).insert(access_key, identity);
    }

    /// A key of 12 digits is an account's id. The sandbox gives each function its role's ARN as its session token.
    pub fn identify(&self, request: &Request) -> Identity {
        if let Some(assumed) = lock(&self.assumed).get(&request.access_key) {
            return assumed.clone();
        }
        let is_id = request.access_key.len() == 12 && request.access_key.bytes().all(|byte| byte.is_ascii_digit());
        let token = request.headers.get("x-amz-security-token").and_then(|token| token.to_str().ok());
        Identity {
            account: if is_id { request.access_key.clone() } else { self.default_account.clone() },
            role: token.filter(|token| token.starts_with("arn:")).map(str::to_owned),
        }
    }
}
