//! Which requests are for a case, and which objects were made for its inputs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use kubetrial_model::traffic::{Exchange, Verb};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Input {
    pub uid: String,
    pub namespace: String,
    pub name: String,
}

/// What a case has to itself.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub namespaces: BTreeSet<String>,
    pub inputs: Vec<Input>,
}

/// A record, sorted for one case. Each list keeps the record's order.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    pub own: Vec<Arc<Exchange>>,
    /// For no case, as far as can be told.
    pub unclaimed: Vec<Arc<Exchange>>,
    pub others: Vec<Arc<Exchange>>,
}

/// An object that the program created.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Made {
    pub group: String,
    pub resource: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Made {
    pub fn by(request: &Exchange) -> Option<Self> {
        let created = Some(request).filter(|it| it.stored && it.code == Some(201) && it.subresource.is_empty())?;
        let Exchange { group, resource, namespace, name, object, .. } = created.clone();
        object.map(|object| Self { group, resource, kind: object.kind, namespace, name, uid: object.uid })
    }
}

impl Input {
    /// Whether `texts` hold its uid, or between them its name and its namespace.
    pub fn is_named_in(&self, texts: &[&str]) -> bool {
        let has = |word: &str| !word.is_empty() && texts.iter().any(|text| has_word(text, word));
        has(&self.uid) || has(&self.name) && (self.namespace.is_empty() || has(&self.namespace))
    }
}

impl Footprint {
    /// Whether a line of the program's log names this case.
    pub fn is_named_in(&self, line: &str) -> bool {
        self.namespaces.iter().any(|name| has_word(line, name)) || self.inputs.iter().any(|it| it.is_named_in(&[line]))
    }

    /// `others` are the cases that share the program, those that have just ended too.
    pub fn sort(&self, record: &[Arc<Exchange>], others: &[Self]) -> Requests {
        let (own, others) = (self.claims(record), others.iter().map(|other| other.claims(record)).collect::<Vec<_>>());
        let mut requests = Requests::default();
        for (index, exchange) in record.iter().enumerate() {
            let list = match (own[index], others.iter().any(|claims| claims[index])) {
                (true, _) => &mut requests.own,
                (_, true) => &mut requests.others,
                _ => &mut requests.unclaimed,
            };
            list.push(exchange.clone());
        }
        requests
    }

    /// All that the program created for this case, whether or not it still exists.
    pub fn made(&self, record: &[Arc<Exchange>]) -> Vec<Made> {
        let own = record.iter().zip(self.marks(record)).filter_map(|(exchange, is_own)| is_own.then_some(exchange));
        own.filter_map(|exchange| Made::by(exchange)).collect()
    }

    /// A read or a delete shows no labels and no owner, so it goes with the writes to the same object.
    fn claims(&self, record: &[Arc<Exchange>]) -> Vec<bool> {
        let marked = record.iter().zip(self.marks(record)).collect::<Vec<_>>();
        let writes = marked.iter().filter(|(it, is_own)| *is_own && it.verb.is_write() && !it.name.is_empty());
        let addresses: HashSet<_> = writes.map(|(it, _)| address(it)).collect();
        marked.iter().map(|(it, is_own)| *is_own || addresses.contains(&address(it))).collect()
    }

    /// Whether each request shows by itself that it is for this case, or for something that was made for it.
    fn marks(&self, record: &[Arc<Exchange>]) -> Vec<bool> {
        let mut uids: HashSet<&str> = self.inputs.iter().map(|input| input.uid.as_str()).collect();
        let marks = record.iter().map(|exchange| {
            let is_own = self.is_marked(exchange, &uids);
            uids.extend(
                exchange.object.iter().filter(|_| is_own && exchange.code == Some(201)).map(|it| it.uid.as_str()),
            );
            is_own
        });
        marks.collect()
    }

    pub fn has(&self, exchange: &Exchange) -> bool {
        self.is_marked(exchange, &self.inputs.iter().map(|input| input.uid.as_str()).collect())
    }

    fn is_marked(&self, exchange: &Exchange, uids: &HashSet<&str>) -> bool {
        if self.namespaces.contains(&exchange.namespace) {
            return true;
        }
        let mut texts = vec![exchange.name.as_str(), &exchange.label_selector, &exchange.field_selector];
        if let Some(object) = &exchange.object {
            let mut related =
                object.owner_uids.iter().chain(object.event.iter().map(|it| &it.involved_uid)).chain([&object.uid]);
            if related.any(|uid| !uid.is_empty() && uids.contains(uid.as_str())) {
                return true;
            }
            texts
                .extend(object.labels.iter().chain(&object.annotations).flat_map(|(key, value)| [key.as_str(), value]));
        }
        let is_its_namespace = exchange.resource == "namespaces" && self.namespaces.contains(&exchange.name);
        is_its_namespace || exchange.verb != Verb::Watch && self.inputs.iter().any(|input| input.is_named_in(&texts))
    }
}

pub(super) fn address(exchange: &Exchange) -> [&str; 4] {
    [&exchange.group, &exchange.resource, &exchange.namespace, &exchange.name].map(String::as_str)
}

/// Not as a part of a longer word.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}
