//! Immutable values too large for one item: specs, plans, observations and inventories.

use std::{
    any::Any,
    collections::VecDeque,
    marker::PhantomData,
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Batch, check_format, deployment_partition, key, unreadable};
use crate::{
    Env, Time,
    digest::{digest, to_json},
    ports::{AwsError, AwsResult, Expect, Key},
};

const CHUNK_BYTES: usize = 350_000;
const CACHED: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub struct Blob<T> {
    deployment: String,
    /// The run that wrote it and a digest of its content, so that a name never has two meanings.
    name: String,
    chunks: usize,
    #[serde(skip)]
    content: PhantomData<fn() -> T>,
}

/// A warm function reads a run's plan once, however many steps it does.
#[derive(Default)]
pub struct BlobCache(Mutex<VecDeque<(String, Arc<dyn Any + Send + Sync>)>>);

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Blob<T> {
    pub async fn write(env: &Env, deployment: &str, run: &str, value: &T, expires_at: Option<Time>) -> AwsResult<Self> {
        let text = to_json(value);
        let name = format!("{run}-{}", digest(&text, 16));
        let mut blob = Self { deployment: deployment.into(), name, chunks: 0, content: PhantomData };
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (chunk, tail) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            let mut batch = Batch::new(env);
            batch.put_text(blob.key(blob.chunks), chunk.into(), expires_at, Expect::Anything);
            batch.commit().await?;
            blob.chunks += 1;
            rest = tail;
        }
        Ok(blob)
    }

    pub async fn read(&self, env: &Env) -> AwsResult<Arc<T>> {
        let cache = || env.blobs.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().iter().find(|(name, _)| *name == self.name).map(|(_, value)| value.clone());
        if let Some(value) = cached.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let mut text = String::new();
        for chunk in 0..self.chunks {
            let item = env.table.get(&self.key(chunk)).await?.ok_or_else(replaced_meanwhile)?;
            check_format(&item)?;
            text += &item.body;
        }
        let value: Arc<T> = Arc::new(serde_json::from_str(&text).map_err(|error| unreadable(&self.key(0), error))?);
        let mut cache = cache();
        // A large value is kept alone, to bound the function's memory.
        cache.truncate(if self.chunks > 1 { 0 } else { CACHED - 1 });
        cache.push_front((self.name.clone(), value.clone()));
        Ok(value)
    }

    pub fn delete(&self, batch: &mut Batch<'_>) {
        (0..self.chunks).for_each(|chunk| batch.delete(self.key(chunk)));
    }

    /// A partition takes 1,000 KB of writes a second, so each further chunk has one to itself.
    fn key(&self, chunk: usize) -> Key {
        let partition = deployment_partition(&self.deployment);
        key(if chunk == 0 { partition } else { format!("{partition}#{chunk}") }, format!("blob#{}#{chunk}", self.name))
    }
}

impl<T> Clone for Blob<T> {
    fn clone(&self) -> Self {
        Self { deployment: self.deployment.clone(), name: self.name.clone(), ..*self }
    }
}

fn replaced_meanwhile() -> AwsError {
    AwsError::new("dynamodb:GetItem", 400, "TransactionConflictException", "a run ended while this was being read")
}
