//! Reads and writes records of any type.

use std::ops;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    env::Env,
    model::{AwsResult, CoreResult, Error, FIRST_FORMAT, Format, MAX_SWAPS, NEWEST_FORMAT, Time, to_json},
    ports::{Expect, Item, Key, Metric, Query, Write},
};

const QUERY_PAGE: usize = 1000;
pub const WRITES_PER_BATCH: usize = 100;

/// A record, and what a write to it must expect to find.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub key: Key,
    pub value: T,
    pub expect: Expect,
}

impl<T> Stored<T> {
    pub fn new(key: Key, value: T) -> Self {
        Self { key, value, expect: Expect::Absent }
    }

    pub fn exists(&self) -> bool {
        self.expect != Expect::Absent
    }
}

impl<T: Record> Stored<T> {
    /// `false` when somebody else wrote it first.
    pub async fn save(&mut self, env: &Env) -> AwsResult<bool> {
        self.save_with(Batch::new(env)).await
    }

    /// Writes it in one transaction with what `batch` holds.
    pub async fn save_with(&mut self, mut batch: Batch<'_>) -> AwsResult<bool> {
        batch.put(self);
        let saved = batch.commit().await?;
        if saved {
            self.expect = Expect::Revision(batch.revision);
        }
        Ok(saved)
    }
}

impl<T> ops::Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> ops::DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    /// When the table may drop it, if it is written at `now`.
    fn expires_at(&self, _now: Time) -> Option<Time> {
        None
    }

    /// The lowest format that holds all of this value.
    fn format(&self) -> Format {
        FIRST_FORMAT
    }
}

pub async fn get<T: Record>(env: &Env, key: &Key) -> CoreResult<Option<Stored<T>>> {
    env.table.get(key).await?.map(decode_item).transpose()
}

pub async fn get_or_default<T: Record + Default>(env: &Env, key: Key) -> CoreResult<Stored<T>> {
    Ok(get(env, &key).await?.unwrap_or_else(|| Stored::new(key, T::default())))
}

/// Fails if one of them cannot be read. That is right where leaving one out could do harm.
pub async fn all<T: Record>(env: &Env, partition: &str, prefix: &str) -> CoreResult<Vec<Stored<T>>> {
    let mut records: Vec<Stored<T>> = Vec::new();
    loop {
        let after = records.last().map(|last| last.key.sort.as_str());
        let page = env.table.query(&Query { partition, prefix, after, descending: false, limit: QUERY_PAGE }).await?;
        let is_last = page.len() < QUERY_PAGE;
        for item in page {
            records.push(decode_item(item)?);
        }
        if is_last {
            return Ok(records);
        }
    }
}

/// For a range that mixes deployments, where one item must not hold up the rest. Those that cannot be read are
/// reported, and do not count toward the limit.
pub async fn readable<T: Record>(env: &Env, query: &Query<'_>) -> CoreResult<Vec<Stored<T>>> {
    let (mut records, mut after) = (Vec::new(), query.after.map(str::to_owned));
    while records.len() < query.limit {
        let limit = QUERY_PAGE.min(query.limit - records.len());
        let page = env.table.query(&Query { after: after.as_deref(), limit, ..*query }).await?;
        let is_last = page.len() < limit;
        after = page.last().map(|last| last.key.sort.clone());
        for item in page {
            records.extend(unless_unreadable(env, decode_item(item))?);
        }
        if is_last {
            break;
        }
    }
    Ok(records)
}

pub async fn first_readable<T: Record>(env: &Env, partition: &str, limit: usize) -> CoreResult<Vec<Stored<T>>> {
    readable(env, &Query { partition, prefix: "", after: None, descending: false, limit }).await
}

pub async fn all_readable<T: Record>(env: &Env, partition: &str, prefix: &str) -> CoreResult<Vec<Stored<T>>> {
    readable(env, &Query { partition, prefix, after: None, descending: false, limit: usize::MAX }).await
}

/// Reports an item that cannot be read, and turns that error into `None`.
pub fn unless_unreadable<T>(env: &Env, result: CoreResult<T>) -> CoreResult<Option<T>> {
    match result {
        Err(error @ (Error::Unreadable { .. } | Error::NewerFormat { .. })) => {
            tracing::error!(%error, "an item is skipped");
            env.host.metric(Metric::UnreadableItems, 1.0);
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Reads, edits and writes, and starts again if another writer got in between. `edit` returns whether to write.
pub async fn update<T: Record>(
    env: &Env,
    key: &Key,
    mut edit: impl FnMut(&mut T) -> bool + Send,
) -> CoreResult<Option<Stored<T>>> {
    for _ in 0..MAX_SWAPS {
        let Some(mut record) = get(env, key).await? else { return Ok(None) };
        if !edit(&mut record.value) || record.save(env).await? {
            return Ok(Some(record));
        }
    }
    Err(Error::Contended)
}

pub async fn remove<T>(env: &Env, record: &Stored<T>) -> AwsResult<bool> {
    env.table.write(&[Write::Delete(record.key.clone(), record.expect.clone())]).await
}

pub(super) fn unreadable(key: &Key, why: impl ToString) -> Error {
    Error::Unreadable { item: describe(key), why: why.to_string() }
}

fn describe(key: &Key) -> String {
    format!("{} / {}", key.partition, key.sort)
}

/// Every stored value is read through here, blobs too. So this is the place to migrate one of an older format.
pub(super) fn decode<T: Record>(key: &Key, format: Format, body: &str) -> CoreResult<T> {
    if format > NEWEST_FORMAT {
        return Err(Error::NewerFormat { item: describe(key), format });
    }
    serde_json::from_str(body).map_err(|error| unreadable(key, error))
}

fn decode_item<T: Record>(item: Item) -> CoreResult<Stored<T>> {
    let value = decode(&item.key, item.format, &item.body)?;
    Ok(Stored { key: item.key, value, expect: Expect::Revision(item.revision) })
}

/// Writes that happen together or not at all.
pub struct Batch<'a> {
    env: &'a Env,
    revision: String,
    writes: Vec<Write>,
}

impl<'a> Batch<'a> {
    pub fn new(env: &'a Env) -> Self {
        Self { env, revision: env.host.unique(), writes: Vec::new() }
    }

    pub fn put<T: Record>(&mut self, record: &Stored<T>) {
        let (body, expires_at) = (to_json(&record.value), record.expires_at(self.env.now()));
        self.put_text(record.key.clone(), record.format(), body, expires_at, record.expect.clone());
    }

    pub fn overwrite<T: Record>(&mut self, key: Key, value: T) {
        self.put(&Stored { key, value, expect: Expect::Anything });
    }

    pub(super) fn put_text(
        &mut self,
        key: Key,
        format: Format,
        body: String,
        expires_at: Option<Time>,
        expect: Expect,
    ) {
        let item = Item { key, format, revision: self.revision.clone(), body, expires_at };
        self.writes.push(Write::Put(item, expect));
    }

    pub fn delete(&mut self, key: Key) {
        self.writes.push(Write::Delete(key, Expect::Anything));
    }

    /// `false` when an expectation did not hold.
    pub async fn commit(&self) -> AwsResult<bool> {
        let answer = self.env.table.write(&self.writes).await;
        // The write may have worked and lost its reply. Then the first item has this batch's revision.
        if let (Ok(false) | Err(_), Some(Write::Put(first, _))) = (&answer, self.writes.first()) {
            let stored = self.env.table.get(&first.key).await.map_err(|error| answer.clone().err().unwrap_or(error))?;
            if stored.is_some_and(|item| item.revision == self.revision) {
                return Ok(true);
            }
        }
        answer
    }

    /// For unconditional writes, of any number, that need not happen together.
    pub async fn commit_in_parts(&self) -> AwsResult<()> {
        for part in self.writes.chunks(WRITES_PER_BATCH) {
            self.env.table.write(part).await?;
        }
        Ok(())
    }
}
