//! One lock per resource, so that a check and the write that it guards are one step.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::mutex::lock;

#[derive(Default)]
pub struct Locks(Mutex<HashMap<String, Weak<AsyncMutex<()>>>>);

impl Locks {
    pub async fn wait_for(&self, key: &str) -> OwnedMutexGuard<()> {
        self.get(key).lock_owned().await
    }

    /// Gives `None` if the lock is held.
    pub fn try_take(&self, key: &str) -> Option<OwnedMutexGuard<()>> {
        self.get(key).try_lock_owned().ok()
    }

    fn get(&self, key: &str) -> Arc<AsyncMutex<()>> {
        let mut locks = lock(&self.0);
        locks.retain(|_, held| held.strong_count() > 0);
        let mutex = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(key.to_owned(), Arc::downgrade(&mutex));
        mutex
    }
}
