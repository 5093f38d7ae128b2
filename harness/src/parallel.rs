//! Maps blocking work over a few threads and keeps its order, so that output does not depend on timing.

use std::sync::Mutex;

use itertools::Itertools;

/// Maps on up to `threads` threads, and keeps the order.
pub fn in_parallel<T: Send, U: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    map: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let items = Vec::from_iter(items);
    let threads = threads.max(1).min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let work = || {
        let next = || queue.lock().ok()?.next();
        std::iter::from_fn(next).map(|(index, item)| (index, map(item))).collect::<Vec<_>>()
    };
    let mapped = std::thread::scope(|scope| {
        let workers = (0..threads).map(|_| scope.spawn(work)).collect_vec().into_iter();
        workers.map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).concat()
    });
    mapped.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, item)| item).collect()
}
