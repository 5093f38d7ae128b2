//! When a controller has had its turn. Until then, that nothing has happened proves nothing.

use std::time::{Duration, Instant};

use itertools::Itertools;
use kubetrial_model::traffic::{Exchange, IdleTime};

use super::Requests;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// A request is open. Ask again when the traffic changes.
    Busy,
    /// It will be at rest then, at the earliest.
    Due(Instant),
    Reached,
}

/// `pause` is the program's `rest`. It counts from the last request, or from `changed` if that is later: a program
/// answers what happens to the case's objects too. Only `idle` time counts towards it.
///
/// The step, each write of the program's own, and each change to the case's objects that it is `notified` of may put
/// the case into its queue behind the others. Their requests then count too, until it has come back or has paused.
pub fn rest(
    requests: &Requests,
    told: Option<Instant>,
    notified: Option<Instant>,
    changed: Instant,
    pause: Duration,
    idle: &IdleTime,
    now: Instant,
) -> Rest {
    let stored = requests.own.iter().filter(|it| it.stored && is_work(it)).filter_map(|it| it.ended);
    let stirred = told.map(|told| stored.chain(notified).fold(told, Instant::max));
    let is_queued = stirred.is_some_and(|at| !has_come_back(requests, at) && !has_paused(requests, at, pause, idle));
    let others = requests.others.iter().filter(|_| is_queued);
    let mut work = requests.own.iter().chain(&requests.unclaimed).chain(others).filter(|it| is_work(it));
    let last = work.try_fold(changed.max(told.unwrap_or(changed)), |last, exchange| Some(last.max(exchange.ended?)));
    match last.map(|last| pause.saturating_sub(idle.between(last, now))) {
        None => Rest::Busy,
        Some(Duration::ZERO) => Rest::Reached,
        Some(missing) => Rest::Due(now + missing),
    }
}

/// Whether a reconcile of this case has begun since. Requests that follow its own with no other case's between them
/// may be the rest of an earlier one.
fn has_come_back(requests: &Requests, since: Instant) -> bool {
    let [own, others] =
        [&requests.own, &requests.others].map(|all| all.iter().filter(|it| is_work(it)).map(|it| it.began));
    let earlier = own.clone().filter(|began| *began < since).max();
    let left = earlier.and_then(|earlier| others.filter(|began| *began >= earlier).min());
    own.max().is_some_and(|last| last >= since.max(left.unwrap_or(since)))
}

/// Whether the work for other cases has had a pause, so that the program's queue was empty.
fn has_paused(requests: &Requests, since: Instant, pause: Duration, idle: &IdleTime) -> bool {
    let mut busy_until = since;
    for exchange in requests.others.iter().merge_by(&requests.unclaimed, |a, b| a.began <= b.began) {
        if !is_work(exchange) {
            continue;
        }
        if idle.between(busy_until, exchange.began) >= pause {
            return true;
        }
        let Some(ended) = exchange.ended else { break };
        busy_until = busy_until.max(ended);
    }
    false
}

/// Watches and leases go on for ever, and so does the retry of an informer that is refused.
pub fn is_work(exchange: &Exchange) -> bool {
    let is_lease = exchange.get_election_lock().is_some();
    !(exchange.is_stream || is_lease || exchange.fills_cache && exchange.refusal.is_some())
}
