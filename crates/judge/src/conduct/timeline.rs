//! A short account of what a program did in a case, to stand below its failure.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use kubetrial_model::Moment;
use kubetrial_model::traffic::{Exchange, Line, Verb};

use super::is_work;
use super::log::is_error;

const MOST_MOMENTS: usize = 30;

/// How much a moment tells. A real operator makes hundreds of writes, and few of them explain anything.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// A write that changed nothing, a conflict, or "already exists".
    Routine,
    Write,
    Trouble,
    /// A change of conditions. It is never folded, so that the last one shown is the one that stands.
    Transition,
}

/// The case's writes and refused reads, its error lines, and `more`, such as Warning events.
/// Repeats are folded into their first time. If there are still too many, those that tell least are left out.
pub fn timeline(
    requests: &[Arc<Exchange>],
    log: &[Arc<Line>],
    more: Vec<(Instant, String)>,
    from: Instant,
) -> Vec<Moment> {
    // client-go first asks for a streamed list, and lists as usual where the server has none.
    let is_probe = |it: &Exchange| it.refusal.as_ref().is_some_and(|it| it.message.contains("sendInitialEvents"));
    let is_refused = |it: &Exchange| it.refusal.is_some() && it.code != Some(404) && !is_probe(it);
    let mut conditions = HashMap::new();
    let shown = requests.iter().filter(|it| it.verb.is_write() && is_work(it) || is_refused(it)).map(|it| {
        let written = it.object.as_ref().filter(|_| it.stored && it.subresource == "status");
        let set = written.map_or_else(Vec::new, |object| {
            let before = conditions.insert(&object.uid, &object.conditions);
            object.conditions.iter().filter(|it| before.is_none_or(|before| !before.contains(it))).collect()
        });
        let (weight, answer) = answer(it, &set);
        (it.began, weight, format!("{}: {answer}", describe(it)))
    });
    let errors = log.iter().filter(|line| is_error(&line.text));
    // Lines that repeat differ in their times and ids.
    let pattern = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.chars().all(char::is_alphabetic) && !word.chars().all(|c| c.is_ascii_hexdigit()))
            .collect::<String>()
    };
    let more = more.into_iter().map(|(at, text)| (at, Weight::Trouble, text));
    let mut all: Vec<_> = shown.chain(more).map(|(at, weight, text)| (at, weight, text.clone(), text)).collect();
    all.extend(errors.map(|line| (line.at, Weight::Trouble, pattern(&line.text), format!("log: {:.300}", line.text))));
    all.sort_by_key(|(at, ..)| *at);

    let (mut moments, mut places) = (Vec::new(), HashMap::new());
    for (at, weight, key, text) in all.into_iter().filter(|(at, ..)| *at >= from) {
        let next = moments.len();
        let place = if weight == Weight::Transition { next } else { *places.entry(key).or_insert(next) };
        if place == next {
            moments.push((weight, Moment { seconds: (at - from).as_millis() as f64 / 1000.0, text, times: 0 }));
        }
        moments[place].1.times += 1;
    }
    if moments.len() > MOST_MOMENTS {
        moments.retain(|(weight, _)| *weight != Weight::Routine);
    }
    shortened(&moments)
}

/// Keeps the weightiest, and among equals those near the start and twice as many near the end.
fn shortened(moments: &[(Weight, Moment)]) -> Vec<Moment> {
    let mut ranked: Vec<usize> = (0..moments.len()).collect();
    ranked.sort_by_key(|&index| (Reverse(moments[index].0), (2 * index).min(moments.len() - 1 - index)));
    let with_gaps = |kept: &[usize]| {
        let (mut lines, mut next) = (Vec::new(), 0);
        for index in kept.iter().copied().sorted().chain([moments.len()]) {
            if index > next {
                let text = format!("… {} more", index - next);
                lines.push(Moment { seconds: moments[next].1.seconds, text, times: 1 });
            }
            lines.extend(moments.get(index).map(|(_, moment)| moment.clone()));
            next = index + 1;
        }
        lines
    };
    let mut choices = (0..=ranked.len().min(MOST_MOMENTS)).rev().map(|count| with_gaps(&ranked[..count]));
    choices.find(|lines| lines.len() <= MOST_MOMENTS).unwrap_or_default()
}

/// `set` are the conditions that are new with this write.
fn answer(exchange: &Exchange, set: &[&String]) -> (Weight, String) {
    let Some(code) = exchange.code else { return (Weight::Trouble, "no answer".to_owned()) };
    if let Some(refusal) = &exchange.refusal {
        let is_routine = code == 409 || code == 404 && exchange.verb == Verb::Delete;
        let text = format!("{code} {:.300}", refusal.message.replace('\n', " "));
        return (if is_routine { Weight::Routine } else { Weight::Trouble }, text);
    }
    if !exchange.stored {
        return (Weight::Routine, format!("{code}, {}", if exchange.dry_run { "a dry run" } else { "no change" }));
    }
    let part = |verb, items: String| if items.is_empty() { items } else { format!(", {verb} {items:.200}") };
    let mut changed = exchange.changed.iter().filter(|path| set.is_empty() || !path.starts_with("status.conditions"));
    let text = format!("{code}{}{}", part("set", set.iter().join(", ")), part("changed", changed.join(", ")));
    (if set.is_empty() { Weight::Write } else { Weight::Transition }, text)
}

/// As in `patch Deployment/web` or `update Cache/a/status`. A read has no kind, so it gives the resource.
pub fn describe(exchange: &Exchange) -> String {
    let kind = exchange.object.as_ref().map(|object| &object.kind).filter(|kind| !kind.is_empty());
    let kind = kind.filter(|_| matches!(exchange.subresource.as_str(), "" | "status")).unwrap_or(&exchange.resource);
    let parts = [kind, &exchange.name, &exchange.subresource].map(String::as_str);
    let target = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
    format!("{} {}", exchange.verb, if exchange.resource.is_empty() { &exchange.path } else { &target })
}
