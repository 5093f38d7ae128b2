//! Reads the few fields that are recorded, from JSON and from Kubernetes' protobuf alike, and skips the rest.
//!
//! The tags are those of `generated.proto` in k8s.io/apimachinery and k8s.io/api.

use std::collections::BTreeMap;

use hyper::body::Bytes;
use kubetrial_model::Json;
use kubetrial_model::traffic::{EventGist, Exchange, Rejection, WrittenObject, cut};
use prost::Message;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::changes::Fields;

const MAGIC: &[u8] = b"k8s\0";
const MOST_MAP_BYTES: usize = 4096;

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    head: Head,
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Head {
    #[prost(string, tag = "2")]
    kind: String,
}

/// Which state of which object.
#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Version {
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
}

impl Version {
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or_default()
    }
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Item {
    #[prost(message, required, tag = "1")]
    metadata: Version,
}

#[derive(Message, Deserialize)]
struct List {
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "nullable")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct JsonWatchEvent {
    r#type: String,
    object: Item,
}

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, required, tag = "2")]
    object: RawExtension,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

#[derive(Message, Deserialize)]
struct Written {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(bytes = "vec", optional, tag = "9")]
    #[serde(deserialize_with = "presence")]
    deletion_timestamp: Option<Vec<u8>>,
    #[prost(btree_map = "string, string", tag = "11")]
    #[serde(deserialize_with = "nullable")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    #[serde(deserialize_with = "nullable")]
    annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    #[serde(deserialize_with = "nullable")]
    owner_references: Vec<Reference>,
}

/// What follows the metadata. In nearly every kind that is a spec and a status, or data.
#[derive(Message)]
struct Parts {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spec: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    status: Vec<Bytes>,
}

/// An owner reference, or an object reference.
#[derive(Message, Deserialize)]
#[serde(default)]
struct Reference {
    #[prost(string, tag = "4")]
    uid: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CoreEvent {
    #[prost(message, required, tag = "2")]
    involved_object: Reference,
    #[prost(string, tag = "3")]
    reason: String,
    #[prost(string, tag = "9")]
    r#type: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct GroupEvent {
    #[prost(string, tag = "7")]
    reason: String,
    #[prost(message, required, tag = "8")]
    regarding: Reference,
    #[prost(string, tag = "11")]
    r#type: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Status {
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(message, required, tag = "5")]
    details: Details,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Details {
    #[prost(message, repeated, tag = "4")]
    causes: Vec<Cause>,
    #[prost(string, tag = "6")]
    uid: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Cause {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "3")]
    field: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeleteOptions {
    #[prost(string, repeated, tag = "5")]
    dry_run: Vec<String>,
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn presence<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<u8>>, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(from)?.map(|_| Vec::new()))
}

fn envelope(body: &Bytes) -> Option<Envelope> {
    body.starts_with(MAGIC).then(|| Envelope::decode(body.slice(MAGIC.len()..)).ok())?
}

/// The body tells its own format: some clients send no `Content-Type`.
fn read<T: Message + Default + DeserializeOwned>(body: &Bytes) -> Option<T> {
    match envelope(body) {
        Some(envelope) => T::decode(envelope.raw).ok(),
        None if body.trim_ascii_start().starts_with(b"{") => serde_json::from_slice(body).ok(),
        // A server-side apply.
        None => serde_yaml::from_slice(body).ok(),
    }
}

pub fn item(body: &Bytes) -> Option<Version> {
    read::<Item>(body).map(|item| item.metadata)
}

pub fn items(body: &Bytes) -> Vec<Version> {
    read::<List>(body).into_iter().flat_map(|list| list.items).map(|item| item.metadata).collect()
}

/// The object of a watch event, and whether the event is its deletion.
pub fn watch_event(frame: &[u8], is_protobuf: bool) -> Option<(Version, bool)> {
    if is_protobuf {
        let event = WatchEvent::decode(frame).ok()?;
        Some((item(&event.object.raw)?, event.r#type == "DELETED"))
    } else {
        let event: JsonWatchEvent = serde_json::from_slice(frame).ok()?;
        Some((event.object.metadata, event.r#type == "DELETED"))
    }
}

pub fn fields(body: &Bytes) -> Option<Fields> {
    let Some(Envelope { head, raw }) = envelope(body) else {
        return Some(Fields::of_json(&serde_json::from_slice(body).ok()?));
    };
    let (Metadata { labels, annotations, .. }, mut fields) =
        (Written::decode(raw.clone()).ok()?.metadata, Fields::default());
    for (name, map) in [("labels", labels), ("annotations", annotations)] {
        map.iter().take(100).for_each(|(key, value)| fields.add(&format!("metadata.{name}.{key}"), value));
    }
    let Parts { spec, status } = Parts::decode(raw).unwrap_or_default();
    match head.kind.as_str() {
        "ConfigMap" | "Secret" => fields.add("data", (spec, status)),
        kind if kind.contains("Role")
            || kind.contains("Webhook")
            || ["ServiceAccount", "Event", "Endpoints", "EndpointSlice"].contains(&kind) => {}
        _ => [("spec", spec), ("status", status)].iter().for_each(|(name, part)| fields.add(name, part)),
    }
    Some(fields)
}

/// A delete says so in its body.
pub fn is_dry_delete(body: &Bytes) -> bool {
    read::<DeleteOptions>(body).is_some_and(|options| !options.dry_run.is_empty())
}

/// A `Status`, with which a delete or an eviction may be answered, gives only a UID and no kind.
pub fn object(body: &Bytes, of: &Exchange) -> Option<WrittenObject> {
    let kind = envelope(body).map(|envelope| envelope.head).or_else(|| read(body))?.kind;
    if kind == "Status" {
        return Some(WrittenObject {
            name: of.name.clone(),
            uid: read::<Status>(body)?.details.uid,
            ..WrittenObject::default()
        });
    }
    let mut metadata = read::<Written>(body)?.metadata;
    let event = |involved: Reference, type_: String, reason: String| EventGist {
        involved_uid: cut(&involved.uid, 64),
        type_: cut(&type_, 64),
        reason: cut(&reason, 128),
    };
    if of.is_for_secrets() {
        // Tools keep a copy of the whole object in an annotation.
        metadata.annotations.retain(|_, value| !value.contains('{') && value.len() <= 128);
    }
    Some(WrittenObject {
        kind: cut(&kind, 64),
        name: cut(if metadata.name.is_empty() { &metadata.generate_name } else { &metadata.name }, 512),
        uid: cut(&metadata.uid, 64),
        revision: metadata.resource_version.parse().unwrap_or_default(),
        is_terminating: metadata.deletion_timestamp.is_some(),
        labels: bounded(metadata.labels),
        annotations: bounded(metadata.annotations),
        owner_uids: metadata.owner_references.iter().take(32).map(|owner| cut(&owner.uid, 64)).collect(),
        event: match (of.group.as_str(), of.resource.as_str()) {
            ("", "events") => read(body).map(|it: CoreEvent| event(it.involved_object, it.r#type, it.reason)),
            ("events.k8s.io", "events") => read(body).map(|it: GroupEvent| event(it.regarding, it.r#type, it.reason)),
            _ => None,
        },
        conditions: if of.subresource == "status" { conditions(body) } else { Vec::new() },
    })
}

fn conditions(body: &Bytes) -> Vec<String> {
    let object: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let shown = object.conditions().iter().take(16).map(|condition| {
        let [name, status, reason] = ["type", "status", "reason"].map(|key| cut(condition[key].text(), 64));
        if reason.is_empty() { format!("{name}={status}") } else { format!("{name}={status} ({reason})") }
    });
    shown.collect()
}

/// The shortest entries first: those are the ones that name an owner.
fn bounded(map: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut entries: Vec<_> = map.iter().map(|(key, value)| (cut(key, 320), cut(value, 512))).collect();
    entries.sort_by_key(|(_, value)| value.len());
    let mut bytes = 0;
    let fits = |(key, value): &(String, String)| {
        bytes += key.len() + value.len() + 16;
        bytes <= MOST_MAP_BYTES
    };
    entries.into_iter().take_while(fits).collect()
}

pub fn refusal(body: &Bytes, of: &Exchange) -> Rejection {
    let plain = || Status { message: String::from_utf8_lossy(body).trim().to_owned(), ..Status::default() };
    let Status { mut message, reason, details } = read(body).unwrap_or_else(plain);
    // A webhook or a policy may say anything.
    let is_servers_own = !message.starts_with("admission webhook") && !message.contains("AdmissionPolicy");
    let says = |words: &[&str]| is_servers_own && words.iter().any(|words| message.contains(words));
    let by_rbac = of.code == Some(403) && says(&["forbidden: User \"", "attempting to grant RBAC permissions"]);
    let is_harmless = by_rbac
        || is_servers_own && ["NotFound", "AlreadyExists", "Conflict"].contains(&reason.as_str())
        || of.code == Some(403) && says(&["exceeded quota", "because it is being terminated"]);
    if of.is_for_secrets() && !is_harmless {
        let causes = details.causes.iter().filter(|cause| !cause.field.is_empty() && cause.field != "patch");
        let causes = causes.map(|cause| format!("; {}: {}", cause.field, cause.reason));
        message = causes.fold("the message is withheld, as it may quote the Secret".to_owned(), |all, one| all + &one);
    }
    Rejection { reason: cut(&reason, 64), message: cut(&message, 4096), by_rbac }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn post(resource: &str, code: u16) -> Exchange {
        let uri = format!("/api/v1/namespaces/a/{resource}").parse().unwrap();
        Exchange { code: Some(code), ..Exchange::of(&http::Method::POST, &uri) }
    }

    #[test]
    fn nothing_that_could_hold_a_secrets_value_is_kept() {
        let annotations = json!({"last-applied": "{\"data\":{\"a\":\"hunter2\"}}", "owner": "a/b"});
        let secret = json!({"kind": "Secret", "metadata": {"name": "s", "labels": null, "annotations": annotations}});
        let kept = object(&secret.to_string().into(), &post("secrets", 201)).unwrap();
        assert_eq!(kept.annotations, [("owner".to_owned(), "a/b".to_owned())].into());

        for (code, reason, message) in [
            (422, "Invalid", "Secret \"s\" is invalid: data[a]: Invalid value: \"hunter2\""),
            (409, "Conflict", "admission webhook \"w\" denied the request: hunter2 is taken"),
            (403, "Forbidden", "admission webhook \"w\" denied the request: forbidden: User \"hunter2\""),
        ] {
            let causes = json!([{"field": "data[a]", "reason": "FieldValueInvalid", "message": message}]);
            let body = json!({"reason": reason, "message": message, "details": {"causes": causes}}).to_string().into();
            let Rejection { message: kept, by_rbac, .. } = refusal(&body, &post("secrets", code));
            assert!(!by_rbac && !kept.contains("hunter2") && kept.contains("data[a]"), "{kept}");
            assert_eq!(refusal(&body, &post("configmaps", code)).message, message);
        }
    }

    #[test]
    fn a_write_to_status_keeps_its_conditions_without_their_messages() {
        let conditions = json!([
            {"type": "Ready", "status": "False", "reason": "Pending", "message": "hunter2"},
            {"type": "Error", "status": "True"},
        ]);
        let body = json!({"metadata": {}, "status": {"conditions": conditions}}).to_string().into();
        let kept = |path| object(&body, &post(path, 200)).unwrap().conditions;
        assert_eq!(kept("pods/a/status"), ["Ready=False (Pending)", "Error=True"]);
        assert!(kept("pods/a").is_empty());
    }

    #[test]
    fn huge_metadata_is_cut_and_keeps_its_short_entries() {
        let mut annotations: BTreeMap<_, _> = (0..500).map(|key| (key.to_string(), "é".repeat(999))).collect();
        annotations.insert("owner".into(), "a/b".into());
        let body = json!({"metadata": {"generateName": "x-", "annotations": annotations}}).to_string();
        let kept = object(&body.into(), &post("pods", 422)).unwrap();
        assert_eq!((kept.name.as_str(), kept.annotations["owner"].as_str(), kept.annotations.len()), ("x-", "a/b", 8));
    }

    #[test]
    fn an_apply_in_yaml_is_read_and_rubbish_is_not() {
        let read = |body: &'static [u8]| object(&Bytes::from_static(body), &post("pods", 400)).map(|it| it.name);
        assert_eq!(read(b"kind: Pod\nmetadata: {name: a}").as_deref(), Some("a"));
        assert_eq!([read(b"k8s\0\xff\xff"), read(b"{"), read(b"[]"), read(b"")], [None, None, None, None]);
    }
}
