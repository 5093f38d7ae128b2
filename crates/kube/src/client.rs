//! Sends requests and returns their answers whole. A refusal is an answer here and no error, since cases are about it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::{HeaderValue, Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use kubetrial_model::{Json, Key, Kind, User, from_json};
use percent_encoding::percent_encode_byte;
use serde_json::{Value, json};

use crate::{Error, FOREIGN, Probe, Result, UNREACHED};

/// Longer than the API server's own limit for a request, so that its answer comes first.
const REQUEST_LIMIT: Duration = Duration::from_secs(75);

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// The highest revision that a list or a watch has shown.
    reached: Arc<AtomicU64>,
    impersonated: Option<Arc<User>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    method: Method,
    path: String,
    body: Vec<u8>,
    content_type: &'static str,
    accept: &'static str,
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    /// The object, or a Status.
    pub body: Value,
    pub warnings: Vec<String>,
    request: String,
}

impl Request {
    fn new(method: Method, path: String, body: Option<&Value>) -> Self {
        let body = body.map(|body| serde_json::to_vec(body).unwrap_or_default()).unwrap_or_default();
        Self { method, path, body, content_type: "application/json", accept: "application/json" }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path.into(), None)
    }

    pub fn create(kind: &Kind, object: &Value) -> Self {
        Self::new(Method::POST, kind.collection(object.namespace()), Some(object))
    }

    pub fn replace(key: &Key, object: &Value) -> Self {
        Self::new(Method::PUT, key.path(), Some(object))
    }

    /// A list is a JSON patch, and a map a JSON merge patch.
    pub fn patch(key: &Key, patch: &Value) -> Self {
        let content_type =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        Self { content_type, ..Self::new(Method::PATCH, key.path(), Some(patch)) }
    }

    /// Merges lists by their keys. For built-in kinds only.
    pub fn strategic_patch(key: &Key, patch: &Value) -> Self {
        Self { content_type: "application/strategic-merge-patch+json", ..Self::patch(key, patch) }
    }

    /// Server-side apply. It needs a `fieldManager` in its query.
    pub fn apply(key: &Key, object: &Value) -> Self {
        Self { content_type: "application/apply-patch+yaml", ..Self::patch(key, object) }
    }

    /// As kubectl deletes: the garbage collector then removes what the object owns.
    pub fn delete(key: &Key) -> Self {
        Self::new(Method::DELETE, key.path(), Some(&json!({"propagationPolicy": "Background"})))
    }

    /// Deletes without a grace period, and only the object with this UID.
    pub fn delete_now(key: &Key, uid: &str) -> Self {
        let options =
            json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        Self::new(Method::DELETE, key.path(), Some(&options))
    }

    /// Deletes only the object with this UID. The garbage collector removes it from its dependents' owners, and keeps them.
    pub fn delete_orphaning(key: &Key, uid: &str) -> Self {
        let options = json!({"propagationPolicy": "Orphan", "preconditions": {"uid": uid}});
        Self::new(Method::DELETE, key.path(), Some(&options))
    }

    /// Asks to evict the pod with this UID.
    pub fn evict(pod: &Key, uid: &str) -> Self {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace}, "deleteOptions": {"preconditions": {"uid": uid}}});
        Self::new(Method::POST, pod.path(), Some(&eviction)).subresource("eviction")
    }

    /// Call before any `query`. An empty name is the object itself.
    pub fn subresource(mut self, name: &str) -> Self {
        if !name.is_empty() {
            self.path = format!("{}/{name}", self.path);
        }
        self
    }

    pub fn query(mut self, parameter: &str) -> Self {
        self.path.push(if self.path.contains('?') { '&' } else { '?' });
        self.path.push_str(parameter);
        self
    }

    pub fn dry_run(self) -> Self {
        self.query("dryRun=All")
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Spares parsing an answer that may be a megabyte long.
    pub fn metadata_only(self) -> Self {
        self.accept("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
    }

    /// The same for a list.
    pub fn metadata_of_items(self) -> Self {
        self.accept("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }

    fn describe(&self) -> String {
        format!("{} {}", self.method, self.path.split('?').next().unwrap_or_default())
    }

    fn unanswered(&self, error: &dyn std::error::Error) -> Error {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::Unanswered { request: self.describe(), cause: innermost.to_string() }
    }
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    pub fn message(&self) -> &str {
        self.body["message"].text()
    }

    pub fn success(self) -> Result<Value> {
        if self.is_success() {
            return Ok(self.body);
        }
        Err(Error::Refused { message: self.message().to_owned(), request: self.request, code: self.code })
    }

    /// `None` for a refusal with one of these codes.
    pub fn success_or(self, codes: &[u16]) -> Result<Option<Value>> {
        if codes.contains(&self.code) { Ok(None) } else { self.success().map(Some) }
    }

    /// The storage of a kind is being replaced or filled. The request has had no effect, and no validator spoke.
    fn came_too_early(&self) -> bool {
        match self.code {
            429 => self.message().starts_with("storage is (re)initializing"),
            500 | 503 => self.message().trim_end().ends_with("apiserver is shutting down"),
            _ => false,
        }
    }
}

impl Api {
    pub fn new(mut config: kube::Config) -> Result<Self> {
        // A repeated request could hide a verdict, or give two.
        config.default_retry = false;
        config.read_timeout = None;
        config.proxy_url = None;
        let client = kube::Client::try_from(config)
            .map_err(|error| Error::Unanswered { request: "a connection".into(), cause: error.to_string() })?;
        Ok(Self { client, reached: Arc::default(), impersonated: None })
    }

    pub fn as_user(&self, user: User) -> Self {
        Self { impersonated: Some(Arc::new(user)), ..self.clone() }
    }

    /// For requests that are only passed on.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    pub async fn send(&self, request: Request) -> Result<Answer> {
        let probe = Probe::start();
        loop {
            let answer = tokio::time::timeout(REQUEST_LIMIT, self.send_once(&request))
                .await
                .map_err(|elapsed| request.unanswered(&elapsed))??;
            tracing::trace!(code = answer.code, "{}", answer.request);
            if !answer.came_too_early() {
                return Ok(answer);
            }
            probe.again(format!("the storage behind {}", request.describe())).await?;
        }
    }

    async fn send_once(&self, request: &Request) -> Result<Answer> {
        let (head, body) = self.open(request).await?.into_parts();
        let bytes = body.collect_bytes().await.map_err(|error| request.unanswered(&error))?;
        let body = match from_json::<Value>(&bytes) {
            Ok(body) if body.is_object() => body,
            // Taken for an empty list, it would make `absent` hold.
            Err(error) if head.status.is_success() => return Err(request.unanswered(&error)),
            _ => json!({"message": String::from_utf8_lossy(&bytes).trim()}),
        };
        let message = || body["message"].text().to_owned();
        match body["reason"].text() {
            _ if head.status.is_success() => {}
            FOREIGN => return Err(Error::Foreign(message())),
            UNREACHED => return Err(Error::Unanswered { request: request.describe(), cause: message() }),
            _ => {}
        }
        let warnings = head.headers.get_all(header::WARNING).iter().map(warning_text).collect();
        Ok(Answer { code: head.status.as_u16(), body, warnings, request: request.describe() })
    }

    /// Sends a request, and leaves its answer's body unread.
    async fn open(&self, request: &Request) -> Result<http::Response<Body>> {
        let mut builder = http::Request::builder()
            .method(request.method.clone())
            .uri(&request.path)
            .header(header::CONTENT_TYPE, request.content_type)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, "kubetrial");
        if let Some(User { user, groups, uid, extra }) = self.impersonated.as_deref() {
            builder = builder.header("Impersonate-User", user.as_bytes());
            for group in groups {
                builder = builder.header("Impersonate-Group", group.as_bytes());
            }
            if let Some(uid) = uid {
                builder = builder.header("Impersonate-Uid", uid.as_bytes());
            }
            for (key, values) in extra {
                // A header's name keeps neither a slash nor its case.
                let name = format!("Impersonate-Extra-{}", key.bytes().map(percent_encode_byte).collect::<String>());
                builder = values.iter().fold(builder, |builder, value| builder.header(&name, value.as_bytes()));
            }
        }
        let message = builder.body(Body::from(request.body.clone())).map_err(|error| request.unanswered(&error))?;
        self.client.send(message).await.map_err(|error| request.unanswered(&error))
    }

    /// Sends a request that must succeed.
    pub async fn send_ok(&self, request: Request) -> Result<Value> {
        self.send(request).await?.success()
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Value>> {
        self.send(Request::get(key.path())).await?.success_or(&[404])
    }

    /// A consistent read, and its revision. A kind that is no longer served has no objects.
    ///
    /// kine, the store of k3s, looks up an empty list's revision only after its query, and so may count a write that
    /// the list lacks. Neither a watch from there nor a later list would then bring that object. So an empty list
    /// speaks only for a revision that was reached before it was asked for.
    pub async fn list(&self, kind: &Kind, namespace: &str) -> Result<(Vec<Value>, u64)> {
        let reached = self.reached.load(Ordering::SeqCst);
        let (items, revision) = self.list_once(kind, namespace).await?;
        self.reached.fetch_max(revision, Ordering::SeqCst);
        if !items.is_empty() || revision <= reached {
            return Ok((items, revision));
        }
        let (items, later) = self.list_once(kind, namespace).await?;
        Ok(if items.is_empty() { (items, revision) } else { (items, later) })
    }

    async fn list_once(&self, kind: &Kind, namespace: &str) -> Result<(Vec<Value>, u64)> {
        let Some(mut list) = self.send(Request::get(kind.collection(namespace))).await?.success_or(&[404])? else {
            return Ok((Vec::new(), self.revision().await?));
        };
        let mut items = if let Value::Array(items) = list["items"].take() { items } else { Vec::new() };
        for item in &mut items {
            // Lists of built-in kinds leave these out.
            item["apiVersion"] = kind.api_version().into();
            item["kind"] = kind.name.as_ref().into();
        }
        Ok((items, list.revision()))
    }

    /// Hands each change after `revision` to `take`, with whether it is a deletion, and moves `revision` along.
    /// The server ends a watch when its kind's CRD changes, and every so often.
    pub(crate) async fn watch(
        &self,
        kind: &Kind,
        namespace: &str,
        revision: &mut u64,
        mut take: impl FnMut(Value, bool),
    ) -> Result<()> {
        let request = Request::get(kind.collection(namespace)).query(&format!("watch=true&resourceVersion={revision}"));
        let (mut body, mut buffer) = (self.open(&request).await?.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|error| request.unanswered(&error))?.into_data() else { continue };
            buffer.extend_from_slice(&data);
            let Some(tail) = data.iter().rev().position(|byte| *byte == b'\n') else { continue };
            let end = buffer.len() - tail;
            for line in buffer[..end].split_inclusive(|byte| *byte == b'\n') {
                let mut event: Value = from_json(line).map_err(|error| request.unanswered(&error))?;
                if !matches!(event["type"].text(), "ADDED" | "MODIFIED" | "DELETED") {
                    let status = event.get("object").unwrap_or(&event);
                    let (code, message) = (status["code"].int() as u16, status["message"].text().to_owned());
                    return Err(Error::Refused { request: format!("a watch of {}", kind.resource()), code, message });
                }
                *revision = event["object"].revision();
                self.reached.fetch_max(*revision, Ordering::SeqCst);
                take(event["object"].take(), event["type"] == "DELETED");
            }
            buffer.drain(..end);
        }
        Ok(())
    }

    /// Every later write has a higher revision than this, and no earlier one. The list must not be empty for that:
    /// kine may give an empty one a revision that it has remembered from before the last write.
    pub async fn revision(&self) -> Result<u64> {
        let accounts = kubetrial_model::kind::SERVICE_ACCOUNT.collection(super::SYSTEM_NAMESPACE);
        Ok(self.send_ok(Request::get(accounts).query("limit=1")).await?.revision())
    }

    /// Lays `object` over the one of its name, or creates it.
    pub async fn upsert(&self, kind: &Kind, object: &Value) -> Result<Value> {
        let patch = Request::patch(&kind.key_of(object), object);
        if let Some(patched) = self.send(patch.clone()).await?.success_or(&[404])? {
            return Ok(patched);
        }
        match self.send(Request::create(kind, object)).await?.success_or(&[409])? {
            Some(created) => Ok(created),
            None => self.send_ok(patch).await,
        }
    }

    /// Removes an object at once, finalizers or not.
    pub async fn remove(&self, key: &Key, uid: &str) -> Result<()> {
        let left = self.send(Request::delete_now(key, uid)).await?.success_or(&[404, 409])?;
        if left.is_some_and(|left| !left["metadata"]["finalizers"].items().is_empty()) {
            let patch = json!({"metadata": {"uid": uid, "finalizers": null}});
            self.send(Request::patch(key, &patch)).await?.success_or(&[404, 409])?;
        }
        Ok(())
    }
}

/// The text of a header like `299 - "a \"quoted\" text"`.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let Some((_, quoted)) = header.split_once('"') else { return header.into_owned() };
    let (mut text, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_loses_its_quoting() {
        let header = HeaderValue::from_bytes(r#"299 - "unknown field \"spec.größe\" in C:\\x""#.as_bytes()).unwrap();
        assert_eq!(warning_text(&header), r#"unknown field "spec.größe" in C:\x"#);
    }
}
