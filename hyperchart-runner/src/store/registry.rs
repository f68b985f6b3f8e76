//! What a store keeps besides its runs, such as their keys and the schedules that start them.

use super::StoreResult;

/// Small entries that any process may change. A name is `FOLDER/NAME`.
pub trait Registry: Send + Sync {
    /// An entry's content, if there is such an entry.
    fn entry(&self, name: &str) -> StoreResult<Option<Vec<u8>>>;

    /// The whole name and the content of each entry in `folder`, sorted by name.
    fn entries(&self, folder: &str) -> StoreResult<Vec<(String, Vec<u8>)>>;

    /// Makes `new` an entry's content if that is still `expected`, atomically and durably. `None` is no entry.
    ///
    /// Says whether the entry now holds `new`, so a request that is sent twice gets the same answer.
    fn swap(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> StoreResult<bool>;
}
