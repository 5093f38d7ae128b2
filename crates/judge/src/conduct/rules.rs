//! The rules that any operator should keep, and that show in its requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use kubetrial_model::{Breach, Json, Right};
use regex::Regex;
use serde_json::Value;

use super::describe;
use super::footprint::address;
use super::rest::is_work;
use kubetrial_model::traffic::{Exchange, Verb};

/// A long reconcile may read one object a few times.
const LOOP_REPEATS: usize = 5;

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let words = "(?i-u)fail|error|invalid|degraded|stalled|refused|rejected|denied|forbidden|unable|cannot";
    Regex::new(words).expect("it is a valid pattern")
});
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "(?i-u)progress|pending|waiting|creating|starting|initializ|provisioning|reconciling|deploying|updating";
    Regex::new(words).expect("it is a valid pattern")
});

/// RBAC refused a request for this case, or one of the program's watches.
pub fn forbidden(requests: &[Arc<Exchange>], refused_watches: &[Arc<Exchange>]) -> Option<Breach> {
    let all = requests.iter().chain(refused_watches);
    let refused: Vec<_> = all.filter(|it| it.refusal.as_ref().is_some_and(|refusal| refusal.by_rbac)).collect();
    let exchange = *refused.last()?;
    let mut missing: BTreeMap<_, BTreeSet<Verb>> = BTreeMap::new();
    // One that would grant rights which it lacks has the verb; the server's message lists those rights.
    for it in refused.iter().filter(|it| !message(it).contains("attempting to grant") && !it.resource.is_empty()) {
        let resource = [it.resource.as_str(), &it.subresource].join("/").trim_end_matches('/').to_owned();
        // An apply of a new object needs `create` too, and only the message says which verb was lacking.
        let verb = if message(it).contains("cannot create ") { Verb::Create } else { it.verb };
        let verbs = if it.fills_cache { vec![Verb::List, Verb::Watch] } else { vec![verb] };
        missing.entry((&it.group, resource)).or_default().extend(verbs);
    }
    let missing = missing.into_iter().map(|((group, resource), verbs)| Right {
        group: group.clone(),
        resource,
        verbs: verbs.iter().map(Verb::to_string).collect(),
    });
    Some(Breach::Forbidden {
        request: describe(exchange),
        message: message(exchange).to_owned(),
        missing: missing.collect(),
    })
}

/// A write for this case was refused, and none to that object has succeeded since. It is a breach only if the
/// program is at rest or out of time, and the input does not say so: see `reports_failure`.
pub fn silent_failure(requests: &[Arc<Exchange>]) -> Option<Breach> {
    let writes: Vec<_> =
        requests.iter().filter(|it| it.verb.is_write() && !it.dry_run && it.resource != "events").collect();
    let mends = |later: &Exchange, refused: &Exchange| {
        let is_generated =
            later.verb == Verb::Create && refused.name.ends_with('-') && later.name.starts_with(&refused.name);
        let is_same = address(later)[..3] == address(refused)[..3] && (later.name == refused.name || is_generated);
        later.succeeded() && is_same && (later.subresource == refused.subresource || later.verb == Verb::Create)
    };
    let mut judged = BTreeSet::new();
    let refusals = writes.iter().enumerate().rev().filter(|(_, it)| it.refusal.is_some() && it.code != Some(409));
    refusals.filter(|(_, it)| judged.insert((address(it), &it.subresource, it.verb))).find_map(|(index, last)| {
        let times = writes
            .iter()
            .filter(|it| it.verb == last.verb && it.code == last.code && address(it) == address(last))
            .count();
        let is_ordinary = match last.code? {
            404 if matches!(last.verb, Verb::Delete | Verb::DeleteCollection) => true,
            // A race with a delete, or a passing fault, unless it keeps coming.
            404 | 429 | 500.. => times < 3,
            _ => message(last).contains("because it is being terminated"),
        };
        (!is_ordinary && !writes[index + 1..].iter().any(|later| mends(later, last)))
            .then(|| Breach::SilentFailure { request: describe(last), message: message(last).to_owned() })
    })
}

/// Whether an input tells of a failure: by a Warning that the program has written in this step, or by its status.
pub fn reports_failure(uids: &[String], requests: &[Arc<Exchange>], inputs: &[&Value]) -> bool {
    let mut events = requests.iter().filter(|it| it.stored).filter_map(|it| it.object.as_ref()?.event.as_ref());
    events.any(|event| event.type_ == "Warning" && uids.contains(&event.involved_uid))
        || inputs.iter().any(|input| status_shows_failure(input))
}

/// By a condition, or by a field such as `phase` or `error`. "Not ready yet" is no word of a failure.
fn status_shows_failure(object: &Value) -> bool {
    let is_current = |part: &Value| part["observedGeneration"].as_i64().is_none_or(|seen| seen >= object.generation());
    let fails = |condition: &Value| {
        let (name, words) =
            (condition["type"].text(), format!("{} {}", condition["reason"].text(), condition["message"].text()));
        let is_goal = ["Ready", "Available", "Reconciled", "Synced", "Succe", "Valid", "Healthy", "Accepted"]
            .iter()
            .any(|it| name.contains(it));
        match condition["status"].text() {
            status if FAILURE.is_match(name) => status == "True",
            "True" => false,
            status => FAILURE.is_match(&words) || status == "False" && is_goal && !PROGRESS.is_match(&words),
        }
    };
    let mut fields =
        object["status"].as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
    object.conditions().iter().any(|condition| is_current(condition) && fails(condition))
        || fields.any(|(key, text)| !text.is_empty() && (FAILURE.is_match(key) || FAILURE.is_match(text)))
}

/// For a program that has not come to rest in time: what it has been repeating. `None` if it repeats
/// nothing, or only retries what is refused, at growing intervals.
pub fn hot_loop(requests: &[Arc<Exchange>]) -> Option<Breach> {
    let mut repeats: BTreeMap<_, Vec<&Arc<Exchange>>> = BTreeMap::new();
    let work = requests.iter().filter(|it| is_work(it));
    work.for_each(|it| repeats.entry((it.verb, &it.path, it.stored)).or_default().push(it));
    let backs_off = |times: &[&Arc<Exchange>]| {
        let gap = |index: usize| times[index + 1].began - times[index].began;
        gap(times.len() - 2) > 3 * gap(times.len() - LOOP_REPEATS)
    };
    let loops = repeats.into_values().filter(|times| times.len() >= LOOP_REPEATS && !backs_off(times));
    let times = loops.max_by_key(|times| {
        (times[0].stored && times[0].resource != "events", times[0].verb.is_write(), times.len())
    })?;
    let exchange = *times.last()?;
    let fields: BTreeSet<&str> =
        times[times.len() - 3..].iter().flat_map(|it| &it.changed).map(String::as_str).collect();
    let (fields, message) = (fields.into_iter().map(str::to_owned).collect(), message(exchange).to_owned());
    Some(Breach::HotLoop { request: describe(exchange), times: times.len(), fields, message })
}

fn message(exchange: &Exchange) -> &str {
    exchange.refusal.as_ref().map_or("", |refusal| &refusal.message)
}
