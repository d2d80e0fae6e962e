//! Locking without poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one call must not take the proxy down for the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
