//! What is recorded of a program: its requests with their answers, and its log. The proxy writes these, and the
//! judge reads them.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::{Key, kind};

/// Marks a ConfigMap or Endpoints that an older client-go uses as a leader election lock.
pub const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// As RBAC names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
}

impl Verb {
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A string that does not apply is empty.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Counts up in the order in which requests began.
    pub number: u64,
    /// Which start of the program made it, from 1.
    pub run: u32,
    pub began: Instant,
    /// `None` while it is open.
    pub ended: Option<Instant>,
    pub verb: Verb,
    /// Without its query.
    pub path: String,
    pub group: String,
    /// Empty for discovery, `/version` and the like.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    /// For a create, known once it has ended.
    pub name: String,
    pub label_selector: String,
    pub field_selector: String,
    pub dry_run: bool,
    /// It may stay open for ever: a watch, a followed log, an upgraded connection.
    pub is_stream: bool,
    /// A watch, or the list with which an informer begins.
    pub fills_cache: bool,
    /// `None` until the server has answered, and for good if the program hung up first.
    pub code: Option<u16>,
    pub refusal: Option<Rejection>,
    /// Of a write: as answered, or else as sent.
    pub object: Option<WrittenObject>,
    /// A write that changed the storage: no dry run, no review, no update that left all as it was.
    /// One that changed nothing counts too, if it is the program's first sight of somebody else's change.
    pub stored: bool,
    /// Of a stored write: up to 12 fields that differ from what its last write left. Protobuf has no names, so
    /// there they are only labels, annotations, `spec`, `status` and `data`.
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rejection {
    pub reason: String,
    /// For a Secret, a message that could quote a value is replaced by the fields at fault.
    pub message: String,
    pub by_rbac: bool,
}

/// An object's metadata. Labels and annotations are cut to a few kilobytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenObject {
    pub kind: String,
    /// Its `generateName`, if it never got a name.
    pub name: String,
    pub uid: String,
    /// Its resource version, or 0.
    pub revision: u64,
    pub is_terminating: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_uids: Vec<String>,
    pub event: Option<EventGist>,
    /// Of a write to `status` in JSON: up to 16, as in `Ready=False (Pending)`.
    pub conditions: Vec<String>,
}

/// What an Event of either API group says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventGist {
    pub involved_uid: String,
    /// `Normal` or `Warning`.
    pub type_: String,
    pub reason: String,
}

/// Something that was no proper exchange: wrong TLS or HTTP, a request left unfinished, a flood.
#[derive(Clone, Debug)]
pub struct Misstep {
    pub at: Instant,
    /// Completes "the program …".
    pub what: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Counts up, over all runs.
    pub number: u64,
    /// When it arrived.
    pub at: Instant,
    pub text: String,
}

/// The spans in which a program was seen to want no processor. Other time shows nothing: a silent program may have
/// been computing or starved, or kubetrial may have been too starved to hear it.
#[derive(Clone, Debug, Default)]
pub struct IdleTime(VecDeque<Range<Instant>>);

impl IdleTime {
    const MOST_SPANS: usize = 4096;

    /// Spans come in order.
    pub fn add(&mut self, span: Range<Instant>) {
        match self.0.back_mut() {
            Some(last) if last.end >= span.start => last.end = span.end,
            _ => self.0.push_back(span),
        }
        if self.0.len() > Self::MOST_SPANS {
            self.0.pop_front();
        }
    }

    pub fn between(&self, from: Instant, to: Instant) -> Duration {
        let later = self.0.range(self.0.partition_point(|span| span.end <= from)..);
        later.take_while(|span| span.start < to).map(|span| span.end.min(to) - span.start.max(from)).sum()
    }
}

impl Exchange {
    /// Reads a request's line as the API server's `RequestInfo` does.
    pub fn of(method: &http::Method, uri: &http::Uri) -> Self {
        let query: Vec<_> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let parameter = |name: &str| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_ref());
        let is_set = |name| parameter(name).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"));
        let path = percent_encoding::percent_decode_str(uri.path()).decode_utf8_lossy();
        let parts: Vec<&str> = path.trim_matches('/').split('/').collect();
        let (group, rest) = match parts.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => ("", &[][..]),
        };
        let (watches, rest) = rest.strip_prefix(&["watch"]).map_or((false, rest), |rest| (true, rest));
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] | ["namespaces", _] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let [resource, name, subresource] = [0, 1, 2].map(|index| rest.get(index).copied().unwrap_or_default());
        let is_collection = !resource.is_empty() && name.is_empty();
        let verb = match method.as_str() {
            "POST" => Verb::Create,
            "PUT" => Verb::Update,
            "PATCH" => Verb::Patch,
            "DELETE" if is_collection => Verb::DeleteCollection,
            "DELETE" => Verb::Delete,
            _ if watches || is_collection && is_set("watch") => Verb::Watch,
            _ if is_collection => Verb::List,
            _ => Verb::Get,
        };
        let is_paged = parameter("resourceVersion").or(parameter("limit")).is_some();
        Self {
            number: 0,
            run: 0,
            began: Instant::now(),
            ended: None,
            verb,
            path: cut(&path, 1024),
            group: cut(group, 256),
            resource: cut(resource, 256),
            subresource: cut(subresource, 256),
            namespace: cut(namespace, 256),
            name: cut(name, 512),
            label_selector: cut(parameter("labelSelector").unwrap_or_default(), 1024),
            field_selector: cut(parameter("fieldSelector").unwrap_or_default(), 1024),
            dry_run: parameter("dryRun").is_some(),
            is_stream: verb == Verb::Watch
                || is_set("follow")
                || ["exec", "attach", "portforward", "proxy"].contains(&subresource),
            fills_cache: verb == Verb::Watch || verb == Verb::List && is_paged,
            code: None,
            refusal: None,
            object: None,
            stored: false,
            changed: Vec::new(),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.code.is_some_and(|code| code < 300)
    }

    /// The leader election lock that it reads or writes. A read of a ConfigMap or Endpoints is not known to be one.
    pub fn get_election_lock(&self) -> Option<Key> {
        let is_annotated =
            self.object.as_ref().is_some_and(|object| object.annotations.contains_key(LEADER_ANNOTATION));
        let kinds: &[_] = if is_annotated { &[&kind::CONFIG_MAP, &kind::ENDPOINTS] } else { &[&kind::LEASE] };
        let kind = kinds.iter().find(|kind| kind.group == self.group && kind.plural == self.resource)?;
        Some(kind.key(&self.namespace, &self.name))
    }

    pub fn is_for_secrets(&self) -> bool {
        self.group.is_empty() && self.resource == "secrets"
    }

    /// About how many bytes its strings and maps take.
    pub fn heap(&self) -> usize {
        let object = self.object.iter().map(|object| {
            let entries = object.labels.iter().chain(&object.annotations);
            let maps: usize = entries.map(|(key, value)| key.len() + value.len() + 96).sum();
            maps + 1024 + object.owner_uids.len() * 96 + object.conditions.len() * 256
        });
        let refusal = self.refusal.iter().map(|refusal| refusal.reason.len() + refusal.message.len());
        let changed = self.changed.iter().map(|path| path.len() + 32);
        2 * self.path.len()
            + self.label_selector.len()
            + self.field_selector.len()
            + object.chain(refusal).chain(changed).sum::<usize>()
    }
}

pub fn cut(string: &str, most_bytes: usize) -> String {
    string[..string.floor_char_boundary(most_bytes)].to_owned()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("GET /api/v1/namespaces/a/pods/b/log", "get |pods|log|a|b")]
    #[case("GET /api/v1/pods?watch=false", "list |pods|||")]
    #[case("GET /apis/apps/v1/deployments?watch=True", "watch apps|deployments|||")]
    #[case("GET /api/v1/watch/namespaces/a/pods/b", "watch |pods||a|b")]
    #[case("PUT /api/v1/namespaces/a/finalize", "update |namespaces|finalize||a")]
    #[case("DELETE /api/v1/namespaces/a", "delete |namespaces|||a")]
    #[case("DELETE /api/v1/namespaces/a/pods/", "deletecollection |pods||a|")]
    #[case("PATCH /apis/x.io/v1/roles/system%3Aa", "patch x.io|roles|||system:a")]
    #[case("GET /apis/apps/v1", "get apps||||")]
    #[case("GET /", "get ||||")]
    fn a_request_line_is_read(#[case] line: &str, #[case] expected: &str) {
        let (method, uri) = line.split_once(' ').unwrap();
        let Exchange { verb, group, resource, subresource, namespace, name, .. } =
            Exchange::of(&method.parse().unwrap(), &uri.parse().unwrap());
        assert_eq!(format!("{verb} {group}|{resource}|{subresource}|{namespace}|{name}"), expected);
    }
}
