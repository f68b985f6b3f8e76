//! Spreads many small file operations over the machine's cores.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Beyond this many threads, the kernel's locks on a file system take back what more would gain.
const MOST_THREADS: usize = 8;
/// Fewer items than this are not worth a thread of their own.
const ITEMS_PER_BATCH: usize = 32;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// How many threads to use for `items` small operations.
pub(super) fn threads_for(items: usize) -> usize {
    CORES.min(MOST_THREADS).min(items.div_ceil(ITEMS_PER_BATCH)).max(1)
}

/// The result of `work` for each of `items`, in their order.
pub(super) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let take_batches = || {
        let mut done = Vec::new();
        loop {
            let start = next.fetch_add(ITEMS_PER_BATCH, Ordering::Relaxed);
            let Some(batch) = items.get(start..items.len().min(start + ITEMS_PER_BATCH)) else { return done };
            done.push((start, batch.iter().map(&work).collect::<Vec<_>>()));
        }
    };
    let mut batches =
        on_threads(threads_for(items.len()), |_| take_batches()).into_iter().flatten().collect::<Vec<_>>();
    batches.sort_unstable_by_key(|(start, _)| *start);
    batches.into_iter().flat_map(|(_, results)| results).collect()
}

/// Calls `work` with each number below `count` at once, with 0 on this thread.
pub(super) fn on_threads<U: Send>(count: usize, work: impl Fn(usize) -> U + Sync) -> Vec<U> {
    let work = &work;
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|number| scope.spawn(move || work(number))).collect();
        std::iter::once(work(0)).chain(others.into_iter().map(join)).collect()
    })
}

/// The result of a thread. If that panicked, so does this one.
pub(super) fn join<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
