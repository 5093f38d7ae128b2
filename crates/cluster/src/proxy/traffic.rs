//! The record of one program's requests, and the questions that it answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use kubetrial_model::traffic::{Exchange, Misstep, Verb};
use kubetrial_model::{Key, lock};
use tokio::sync::watch;

use super::changes::{Changes, Fields};
use super::sent::Sent;
use super::wire::Version;
use crate::ring::{Ring, Window};

const MOST_BYTES: usize = 32 << 20;
const MOST_OPEN: usize = 2_000;
const MOST_REFUSED_WATCHES: usize = 100;

/// The leader election locks that a program has written, and whether it created each.
pub(crate) type ElectionLocks = BTreeMap<Key, bool>;

/// A handle: its clones share one record.
#[derive(Clone, Default)]
pub struct Traffic {
    record: Arc<Mutex<Record>>,
    /// Holds the number of connections so far.
    changes: watch::Sender<usize>,
}

struct Record {
    run: u32,
    begun: u64,
    open: BTreeMap<u64, Arc<Exchange>>,
    ended: Ring<Exchange>,
    faults: Ring<Misstep>,
    sent: Sent,
    written: Changes,
    /// The highest resource version in any answer. A write that stores something gets a higher one.
    revision: u64,
    has_watched: bool,
    /// By verb and path.
    refused_watches: BTreeMap<(Verb, String), Arc<Exchange>>,
    election_locks: ElectionLocks,
    trip: Option<Armed>,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            run: 0,
            begun: 0,
            open: BTreeMap::new(),
            ended: Ring::new(MOST_BYTES),
            faults: Ring::new(64 << 10),
            sent: Sent::default(),
            written: Changes::default(),
            revision: 0,
            has_watched: false,
            refused_watches: BTreeMap::new(),
            election_locks: ElectionLocks::new(),
            trip: None,
        }
    }
}

type Spring = watch::Sender<Option<Arc<Exchange>>>;

struct Armed {
    /// 0 once it has sprung.
    writes_left: usize,
    matches: Box<dyn Fn(&Exchange) -> bool + Send>,
    spring: Spring,
}

/// Dropping it disarms it, and breaks off the requests that it held.
pub struct Trip(watch::Receiver<Option<Arc<Exchange>>>);

impl Trip {
    /// Resolves to the write whose answer is being withheld.
    pub async fn sprung(&mut self) -> Arc<Exchange> {
        let write = self.0.wait_for(Option::is_some).await.ok().and_then(|write| write.clone());
        match write {
            Some(write) => write,
            None => std::future::pending().await,
        }
    }
}

impl Traffic {
    /// Signals when a request begins, is answered or ends, when an object is sent, and on a fault.
    pub fn changes(&self) -> watch::Receiver<usize> {
        self.changes.subscribe()
    }

    /// The exchanges that are open, or ended at or after `from`, in the order in which they began.
    pub fn since(&self, from: Instant) -> Window<Exchange> {
        let record = lock(&self.record);
        let mut window = record.ended.since(from);
        window.items.extend(record.open.values().cloned());
        drop(record);
        window.items.sort_by_key(|exchange| exchange.number);
        window
    }

    pub fn faults_since(&self, from: Instant) -> Window<Misstep> {
        lock(&self.record).faults.since(from)
    }

    /// Whether it has ever asked for a watch, granted or not.
    pub fn has_watched(&self) -> bool {
        lock(&self.record).has_watched
    }

    /// The watches, and informers' lists, that RBAC has refused in this run and not granted since.
    pub fn refused_watches(&self) -> Vec<Arc<Exchange>> {
        lock(&self.record).refused_watches.values().cloned().collect()
    }

    /// When a watch, list or get first gave this run the object at `revision` or later.
    /// Once the object has changed 16 more times, the answer is a later moment.
    pub fn was_sent(&self, uid: &str, revision: u64) -> Option<Instant> {
        lock(&self.record).sent.revision(uid, revision)
    }

    /// When a watch told this run that the object is gone.
    pub fn was_sent_deletion(&self, uid: &str) -> Option<Instant> {
        lock(&self.record).sent.deletion(uid)
    }

    /// Withholds the answer to the `nth` stored write, from 1, that `matches`. From then on no request of this
    /// run reaches the server. It replaces an earlier trip. `matches` must not call this `Traffic`.
    pub fn trip(&self, nth: usize, matches: impl Fn(&Exchange) -> bool + Send + 'static) -> Trip {
        let (spring, sprung) = watch::channel(None);
        lock(&self.record).trip = Some(Armed { writes_left: nth.max(1), matches: Box::new(matches), spring });
        Trip(sprung)
    }

    pub(crate) fn take_election_locks(&self) -> ElectionLocks {
        std::mem::take(&mut lock(&self.record).election_locks)
    }

    /// A program that starts anew has been told nothing.
    pub(crate) fn begin_run(&self) {
        let mut record = lock(&self.record);
        record.run += 1;
        record.sent = Sent::default();
        record.refused_watches.clear();
        record.trip.take_if(|trip| trip.writes_left == 0);
    }

    /// Returns the run that it belongs to.
    pub(super) fn connect(&self) -> u32 {
        self.changes.send_modify(|connections| *connections += 1);
        lock(&self.record).run
    }

    pub(super) fn fault(&self, what: String) {
        self.change(|record| {
            let at = Instant::now();
            record.faults.push(at, what.len(), Arc::new(Misstep { at, what }));
        });
    }

    /// Numbers the exchange, and returns the highest resource version so far. `None` if too many are open.
    pub(super) fn begin(&self, exchange: &mut Exchange) -> Option<u64> {
        self.change(|record| {
            (record.open.len() < MOST_OPEN).then(|| {
                record.begun += 1;
                exchange.number = record.begun;
                record.has_watched |= exchange.verb == Verb::Watch;
                record.open.insert(exchange.number, Arc::new(exchange.clone()));
                record.revision
            })
        })
    }

    pub(super) fn answer(&self, exchange: &Exchange) {
        self.change(|record| {
            if exchange.fills_cache && exchange.succeeded() {
                record.refused_watches.remove(&(exchange.verb, exchange.path.clone()));
            }
            record.open.insert(exchange.number, Arc::new(exchange.clone()));
        });
    }

    /// Each object comes with whether it is gone.
    pub(super) fn send(&self, run: u32, objects: Vec<(Version, bool)>) {
        let mut objects = objects.into_iter().filter(|(version, _)| !version.uid.is_empty()).peekable();
        if objects.peek().is_none() {
            return;
        }
        self.change(|record| {
            let (now, is_current) = (Instant::now(), run == record.run);
            for (version, is_deleted) in objects.filter(|_| is_current) {
                let revision = version.revision();
                record.revision = record.revision.max(revision);
                record.sent.note(version.uid, revision, is_deleted, now);
            }
        });
    }

    pub(super) fn end(&self, mut exchange: Exchange, fields: Option<Fields>) {
        self.change(|record| {
            if let Some((object, fields)) = exchange.object.as_ref().zip(fields) {
                exchange.changed = record.written.note(&object.uid, fields, exchange.subresource == "status");
            }
            let now = Instant::now();
            exchange.ended = Some(now);
            let exchange = Arc::new(exchange);
            record.open.remove(&exchange.number);
            record.ended.push(now, exchange.heap(), exchange.clone());
            if let Some(object) = exchange.object.as_ref().filter(|_| exchange.succeeded() && !exchange.dry_run) {
                record.revision = record.revision.max(object.revision);
            }
            if let Some(key) = exchange.get_election_lock().filter(|_| exchange.stored) {
                *record.election_locks.entry(key).or_default() |= exchange.code == Some(201);
            }
            let is_forbidden = exchange.refusal.as_ref().is_some_and(|refusal| refusal.by_rbac);
            if exchange.fills_cache
                && is_forbidden
                && exchange.run == record.run
                && record.refused_watches.len() < MOST_REFUSED_WATCHES
            {
                record.refused_watches.insert((exchange.verb, exchange.path.clone()), exchange.clone());
            }
            if let Some(trip) = &mut record.trip
                && exchange.stored
                && trip.writes_left > 0
                && (trip.matches)(&exchange)
            {
                trip.writes_left -= 1;
                if trip.writes_left == 0 {
                    trip.spring.send_replace(Some(exchange));
                }
            }
        });
    }

    /// Whether a sprung trip has stopped the program's requests. If so, it waits until that is dropped.
    pub(super) async fn is_held(&self) -> bool {
        let spring = lock(&self.record).trip.as_ref().filter(|trip| trip.writes_left == 0).map(|it| it.spring.clone());
        let Some(spring) = spring.filter(|spring| !spring.is_closed()) else { return false };
        spring.closed().await;
        true
    }

    fn change<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let outcome = change(&mut lock(&self.record));
        self.changes.send_modify(|_| ());
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_requests_takes_bounded_room() {
        let (traffic, start) = (Traffic::default(), Instant::now());
        let uri = format!("/api/v1/pods/{}", "a".repeat(2000)).parse().unwrap();
        let mut exchange = Exchange::of(&http::Method::GET, &uri);
        for _ in 0..20_000 {
            traffic.begin(&mut exchange).unwrap();
            traffic.end(exchange.clone(), None);
        }
        let window = traffic.since(start);
        assert!(!window.is_complete && window.items.len() * exchange.heap() < MOST_BYTES);
        assert_eq!((0..2 * MOST_OPEN).filter_map(|_| traffic.begin(&mut exchange)).count(), MOST_OPEN);
    }
}
