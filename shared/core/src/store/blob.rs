//! Splits a blob over as many items as it needs, and joins them again.

use std::{
    marker::PhantomData,
    sync::{Arc, PoisonError},
};

use super::{
    keys::{deployment_partition, key},
    record::{Batch, Record, Stored, decode},
};
use crate::{
    env::Env,
    model::{
        Blob, CoreResult, Error, FIRST_FORMAT, Format, Inventory, NEWEST_FORMAT, Observed, Plan, RequestedSpec, Run,
        Time, digest, format_of_inventory, format_of_plan, format_of_spec, to_json,
    },
    ports::{Expect, Key},
};

const CHUNK_BYTES: usize = 350_000;
const CACHED: usize = 8;

impl Record for Observed {
    /// Reads are kept for a day at most, and any new kind adds to them.
    fn format(&self) -> Format {
        NEWEST_FORMAT
    }
}

impl Record for RequestedSpec {
    fn format(&self) -> Format {
        format_of_spec(&self.spec)
    }
}

impl Record for Plan {
    fn format(&self) -> Format {
        format_of_plan(self)
    }
}

impl Record for Inventory {
    fn format(&self) -> Format {
        format_of_inventory(self)
    }
}

impl<T: Record + 'static> Blob<T> {
    pub async fn write(
        env: &Env,
        deployment: &str,
        run: &str,
        value: &T,
        expires_at: Option<Time>,
    ) -> CoreResult<Self> {
        let (blob, batches) = Self::split(env, deployment, run, value, expires_at);
        for batch in batches {
            batch.commit().await?;
        }
        Ok(blob)
    }

    /// The blob, and the write of each of its chunks.
    fn split<'a>(
        env: &'a Env,
        deployment: &str,
        run: &str,
        value: &T,
        expires_at: Option<Time>,
    ) -> (Self, Vec<Batch<'a>>) {
        let (text, format) = (to_json(value), value.format());
        let name = format!("{run}-{}", digest(&text, 16));
        let mut blob = Self { deployment: deployment.into(), name, chunks: 0, content: PhantomData };
        let (mut rest, mut batches) = (text.as_str(), Vec::new());
        while !rest.is_empty() {
            let (chunk, tail) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            let mut batch = Batch::new(env);
            batch.put_text(blob.key(blob.chunks), format, chunk.into(), expires_at, Expect::Anything);
            batches.push(batch);
            blob.chunks += 1;
            rest = tail;
        }
        (blob, batches)
    }

    pub async fn read(&self, env: &Env) -> CoreResult<Arc<T>> {
        let cache = || env.blobs.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().iter().find(|(name, _)| *name == self.name).map(|(_, value)| value.clone());
        if let Some(value) = cached.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let (mut text, mut format) = (String::new(), FIRST_FORMAT);
        for chunk in 0..self.chunks {
            let item = env.table.get(&self.key(chunk)).await?.ok_or(Error::InventoryReplaced)?;
            format = format.max(item.format);
            text += &item.body;
        }
        let value: Arc<T> = Arc::new(decode(&self.key(0), format, &text)?);
        let mut cache = cache();
        // A large value is cached alone, to bound the function's memory.
        cache.truncate(if self.chunks > 1 { 0 } else { CACHED - 1 });
        cache.push_front((self.name.clone(), value.clone()));
        Ok(value)
    }

    pub async fn read_or_default(blob: &Option<Self>, env: &Env) -> CoreResult<Arc<T>>
    where
        T: Default,
    {
        match blob {
            Some(blob) => blob.read(env).await,
            None => Ok(Arc::default()),
        }
    }

    pub fn delete(&self, batch: &mut Batch<'_>) {
        for chunk in 0..self.chunks {
            batch.delete(self.key(chunk));
        }
    }

    /// A partition takes 1,000 KB of writes a second, so each further chunk has one to itself.
    fn key(&self, chunk: usize) -> Key {
        let partition = deployment_partition(&self.deployment);
        key(if chunk == 0 { partition } else { format!("{partition}#{chunk}") }, format!("blob#{}#{chunk}", self.name))
    }
}

impl Blob<Inventory> {
    /// Stores the inventory that the run will end with. It never expires, so each chunk is written with the run, which
    /// points to it. A later try can then delete this one's copy. `None` when the run has changed.
    pub async fn write_next(env: &Env, run: &mut Stored<Run>, inventory: &Inventory) -> CoreResult<Option<Self>> {
        let (blob, mut batches) = Self::split(env, &run.deployment, &run.id, inventory, None);
        let earlier = run.progress.next_inventory.replace(blob.clone());
        if let Some(earlier) = earlier.filter(|earlier| earlier.name != blob.name) {
            earlier.delete(&mut batches[0]);
        }
        for batch in batches {
            if !run.save_with(batch).await? {
                return Ok(None);
            }
        }
        Ok(Some(blob))
    }
}
