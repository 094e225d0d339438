//! Locking what is only a cache.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in another thread cannot spoil a cache, so a poisoned lock is taken all the same.
pub(crate) fn locked<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
