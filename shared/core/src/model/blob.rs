use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

/// Points to an immutable value that may be too large for one item: a spec, a plan, observations or an inventory.
#[derive(Debug, Serialize, Deserialize)]
pub struct Blob<T> {
    pub deployment: String,
    /// The run that wrote it and a digest of its content, so that one name never stands for two values.
    pub name: String,
    pub chunks: usize,
    #[serde(skip)]
    pub content: PhantomData<fn() -> T>,
}

impl<T> Blob<T> {
    /// Two blobs with the same digest hold the same value.
    pub fn content_digest(&self) -> &str {
        self.name.rsplit('-').next().unwrap_or_default()
    }
}

impl<T> Clone for Blob<T> {
    fn clone(&self) -> Self {
        Self { deployment: self.deployment.clone(), name: self.name.clone(), ..*self }
    }
}
