//! The recent past of something that may go on for ever, in bounded memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

/// What was recorded from some moment on.
#[derive(Clone, Debug)]
pub struct Window<T> {
    pub items: Vec<Arc<T>>,
    /// How many have been dropped to make room, ever.
    pub dropped: u64,
    /// None of those belonged in this window.
    pub is_complete: bool,
}

pub(crate) struct Ring<T> {
    items: VecDeque<(Instant, usize, Arc<T>)>,
    bytes: usize,
    most_bytes: usize,
    dropped: u64,
    last_dropped: Option<Instant>,
}

impl<T> Ring<T> {
    pub fn new(most_bytes: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, most_bytes, dropped: 0, last_dropped: None }
    }

    /// `at` never goes back. `heap` is about what the item holds beyond its own size.
    pub fn push(&mut self, at: Instant, heap: usize, item: Arc<T>) {
        let bytes = heap + size_of::<T>() + 64;
        self.items.push_back((at, bytes, item));
        self.bytes += bytes;
        while self.bytes > self.most_bytes
            && let Some((at, bytes, _)) = self.items.pop_front()
        {
            self.bytes -= bytes;
            self.dropped += 1;
            self.last_dropped = Some(at);
        }
    }

    pub fn since(&self, from: Instant) -> Window<T> {
        let first = self.items.partition_point(|(at, ..)| *at < from);
        Window {
            items: self.items.range(first..).map(|(.., item)| item.clone()).collect(),
            dropped: self.dropped,
            is_complete: self.last_dropped.is_none_or(|at| at < from),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_pushes_out_the_oldest_and_a_window_says_so() {
        let (mut ring, start) = (Ring::new(10_000), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        (0..100).for_each(|number| ring.push(at(number), 900, Arc::new(number)));
        let (all, last) = (ring.since(start), ring.since(at(98)));
        assert_eq!((all.items.len(), all.dropped, all.is_complete), (10, 90, false));
        assert_eq!((last.items, last.is_complete), (vec![Arc::new(98), Arc::new(99)], true));
    }
}
