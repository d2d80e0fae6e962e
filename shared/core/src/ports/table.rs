use crate::model::{AwsResult, Time};

/// A sorted key-value store with compare-and-swap. Reads are strongly consistent.
#[async_trait::async_trait]
pub trait Table: Send + Sync {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>>;
    /// Returns `limit` items unless the range ends first.
    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>>;
    /// Applies all of up to 100 writes, or none. `false` means that an expectation did not hold.
    ///
    /// The adapter may send a write again after a lost reply, so `false`, like an error, does not prove that
    /// nothing was written. The store settles that by reading the revision back.
    async fn write(&self, writes: &[Write]) -> AwsResult<bool>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// The version of the stored format.
    pub format: u32,
    /// Unique to the write that stored it.
    pub revision: String,
    pub body: String,
    /// For the table's TTL, which is housekeeping: an expired item may still be read.
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Query<'a> {
    pub partition: &'a str,
    /// Of the sort key; may be empty.
    pub prefix: &'a str,
    /// Go on after this sort key, which has the prefix and need not exist.
    pub after: Option<&'a str>,
    pub descending: bool,
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put(Item, Expect),
    Delete(Key, Expect),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Absent,
    Revision(String),
}
