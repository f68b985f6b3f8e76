//! A small cache that many requests share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one request leaves what the inspector keeps usable.
pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the `MOST` values that were used last.
pub(super) struct Recent<K, V, const MOST: usize>(Mutex<Vec<(K, V)>>);

impl<K, V, const MOST: usize> Default for Recent<K, V, MOST> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone, const MOST: usize> Recent<K, V, MOST> {
    pub fn get(&self, key: &K) -> Option<V> {
        move_to_front(&mut locked(&self.0), key)
    }

    pub fn get_or_insert_with(&self, key: K, make: impl FnOnce() -> V) -> V {
        let mut entries = locked(&self.0);
        move_to_front(&mut entries, &key).unwrap_or_else(|| {
            let value = make();
            entries.insert(0, (key, value.clone()));
            entries.truncate(MOST);
            value
        })
    }
}

fn move_to_front<K: PartialEq, V: Clone>(entries: &mut [(K, V)], key: &K) -> Option<V> {
    let place = entries.iter().position(|(known, _)| known == key)?;
    entries[..=place].rotate_right(1);
    Some(entries[0].1.clone())
}
