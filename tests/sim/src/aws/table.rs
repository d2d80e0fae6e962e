//! DynamoDB, as the core uses it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use settle_core::ports::{Expect, Item, Key, Query, Write};

const MAX_ITEM_BYTES: usize = 400 * 1024;
const MAX_TRANSACTION_BYTES: usize = 4 * 1024 * 1024;
const MAX_TRANSACTION_ITEMS: usize = 100;
/// Attribute names, the format and the expiry.
const ITEM_OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Table {
    partitions: BTreeMap<String, BTreeMap<String, Item>>,
    /// Forgets every lease at once, so that everybody gets it.
    pub drops_leases: bool,
    pub largest_item: usize,
}

impl Table {
    pub fn get(&self, key: &Key) -> Option<&Item> {
        self.partitions.get(&key.partition)?.get(&key.sort)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.partitions.values().flat_map(BTreeMap::values)
    }

    /// Rewrites what is stored, to stand for the items of an earlier release.
    pub fn edit_bodies(&mut self, edit: impl Fn(&str) -> String) {
        for item in self.partitions.values_mut().flat_map(BTreeMap::values_mut) {
            item.body = edit(&item.body);
        }
    }

    pub fn remove_where(&mut self, is_removed: impl Fn(&Key) -> bool) {
        for partition in self.partitions.values_mut() {
            partition.retain(|_, item| !is_removed(&item.key));
        }
    }

    pub fn query(&self, query: &Query<'_>) -> Vec<Item> {
        let Some(partition) = self.partitions.get(query.partition) else { return Vec::new() };
        let past_prefix = format!("{}{}", query.prefix, char::MAX);
        let (first, last) = (Bound::Included(query.prefix), Bound::Included(past_prefix.as_str()));
        let after = query.after.map(Bound::Excluded);
        let range = if query.descending { (first, after.unwrap_or(last)) } else { (after.unwrap_or(first), last) };
        let items = partition.range::<str, _>(range).map(|(_, item)| item);
        if query.descending {
            items.rev().take(query.limit).cloned().collect()
        } else {
            items.take(query.limit).cloned().collect()
        }
    }

    /// `Err` names the limit that the request breaks.
    pub fn write(&mut self, writes: &[Write]) -> Result<bool, String> {
        self.check_limits(writes)?;
        let kept = || writes.iter().filter(|write| !(self.drops_leases && Self::is_lease(Self::key(write))));
        let kept: Vec<_> = kept().collect();
        if !kept.iter().all(|write| self.holds(write)) {
            return Ok(false);
        }
        for write in kept {
            let key = Self::key(write);
            let partition = self.partitions.entry(key.partition.clone()).or_default();
            match write {
                Write::Put(item, _) => partition.insert(key.sort.clone(), item.clone()),
                Write::Delete(..) => partition.remove(&key.sort),
            };
        }
        Ok(true)
    }

    pub fn is_lease(key: &Key) -> bool {
        key.sort == "lease"
    }

    pub fn key(write: &Write) -> &Key {
        match write {
            Write::Put(Item { key, .. }, _) | Write::Delete(key, _) => key,
        }
    }

    pub fn size(item: &Item) -> usize {
        item.key.partition.len() + item.key.sort.len() + item.revision.len() + item.body.len() + ITEM_OVERHEAD
    }

    fn holds(&self, write: &Write) -> bool {
        let (Write::Put(_, expect) | Write::Delete(_, expect)) = write;
        let current = self.get(Self::key(write));
        match expect {
            Expect::Anything => true,
            Expect::Absent => current.is_none(),
            Expect::Revision(revision) => current.is_some_and(|item| item.revision == *revision),
        }
    }

    fn check_limits(&mut self, writes: &[Write]) -> Result<(), String> {
        let keys: BTreeSet<_> = writes.iter().map(Self::key).collect();
        if writes.is_empty() || writes.len() > MAX_TRANSACTION_ITEMS || keys.len() < writes.len() {
            return Err(format!("a transaction of {} writes to {} items", writes.len(), keys.len()));
        }
        if let Some(key) = keys.iter().find(|key| key.partition.len() > 2048 || !(1..=1024).contains(&key.sort.len())) {
            return Err(format!("the key {key:?} is empty or too long"));
        }
        let mut total = 0;
        for write in writes {
            let Write::Put(item, _) = write else { continue };
            let size = Self::size(item);
            self.largest_item = self.largest_item.max(size);
            total += size;
            if size > MAX_ITEM_BYTES {
                return Err(format!("the item {:?} has {size} bytes", item.key));
            }
        }
        if total > MAX_TRANSACTION_BYTES { Err(format!("a transaction of {total} bytes")) } else { Ok(()) }
    }
}
