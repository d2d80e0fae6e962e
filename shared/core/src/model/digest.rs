//! Short, stable fingerprints: the source of names, tokens and plan digests.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The first `length` hex digits of the SHA-256 of the value's JSON.
pub fn digest(value: &impl Serialize, length: usize) -> String {
    let mut hex = hex::encode(Sha256::digest(to_json(value)));
    hex.truncate(length);
    hex
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys and no failing serializer")
}
