//! What a kubelet would give a workload's container, worked out for the program that stands in for it.
//! An operator then needs no second copy of its settings, which could drift from its chart.

mod env;
mod flags;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubetrial_model::{Json, Key, PodOptions};
use serde_json::Value;

pub use volumes::normalize_path;

/// By path.
pub type Files = BTreeMap<String, File>;
/// The entries of a ConfigMap or Secret.
type Data = BTreeMap<String, Vec<u8>>;

/// A file of a volume or an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub content: Vec<u8>,
    pub is_executable: bool,
}

impl File {
    pub fn new(content: impl Into<Vec<u8>>) -> Self {
        Self { content: content.into(), is_executable: false }
    }

    /// Anyone can read it, since a container's user is not ours.
    pub fn get_mode(&self) -> u32 {
        if self.is_executable { 0o755 } else { 0o644 }
    }
}

/// Where a program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Sandbox,
    /// It shares the host's paths and ports, so its arguments are rewritten.
    Host,
    Container,
}

/// One container of an installed workload.
#[derive(Clone, Debug)]
pub struct Workload {
    pub key: Key,
    pub container: String,
    /// In place of the container's.
    pub args: Option<Vec<String>>,
    /// The container's ports that Services lead to.
    pub service_ports: BTreeSet<u16>,
    /// The one among them that webhooks call.
    pub webhook_port: Option<u16>,
    pub options: PodOptions,
}

/// A pod, and all that it can refer to.
pub(super) struct Pod<'a> {
    object: Value,
    container: Value,
    /// The ConfigMaps and Secrets of its namespace.
    sources: Vec<Arc<Value>>,
    token: &'a str,
    /// Of the API server, as the program reaches it.
    api_authority: &'a str,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// In place of the image's entry point. A process has none.
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub mount_paths: Vec<String>,
    pub read_only_paths: Vec<String>,
    pub directories: Vec<String>,
    /// Those that stay as they are while the program runs.
    pub files: Files,
    /// The volumes that follow a ConfigMap or Secret, by their mount paths.
    pub live_volumes: BTreeMap<String, Files>,
    /// Those that it may listen on.
    pub ports: BTreeSet<u16>,
}

impl Workload {
    /// Whether a process is told `port` by this container's arguments or variables, so that it can be told another.
    pub fn names_port(&self, container: &Value, port: u16) -> bool {
        let (_, args) = flags::command_line(container, self.args.as_deref(), true);
        let values = container["env"].items().iter().map(|variable| variable["value"].text());
        args.iter().map(String::as_str).chain(values).any(|word| flags::port(word).is_some_and(|it| it.0 == port))
    }
}

impl<'a> Pod<'a> {
    pub fn new(
        object: Value,
        container: &str,
        sources: Vec<Arc<Value>>,
        token: &'a str,
        api_authority: &'a str,
    ) -> Self {
        let container = named(&object["spec"]["containers"], container).clone();
        Self { object, container, sources, token, api_authority }
    }

    /// The error says what would keep the container from starting.
    pub fn resolve_settings(
        &self,
        args: Option<&[String]>,
        runtime: Runtime,
        own_env: &BTreeMap<String, String>,
    ) -> Result<Settings, String> {
        let env = self.env(own_env)?;
        let (command, args) = flags::command_line(&self.container, args, runtime != Runtime::Container);
        let [command, args]: [Vec<_>; 2] =
            [command, args].map(|words| words.iter().map(|word| env::expand(word, &env)).collect());
        let ports = self.declared_ports().chain(flags::listening_ports(&args)).collect();
        let mut settings = Settings { command, args, env, ports, ..Settings::default() };
        self.add_volumes(&mut settings)?;
        Ok(settings)
    }

    fn declared_ports(&self) -> impl Iterator<Item = u16> {
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].into_iter();
        let probed =
            probes.flat_map(|probe| ["httpGet", "tcpSocket", "grpc"].map(|how| &self.container[probe][how]["port"]));
        let declared = self.container["ports"].items().iter().map(|port| &port["containerPort"]);
        declared.chain(probed).filter_map(|port| port.as_u64()?.try_into().ok())
    }

    /// The data of a ConfigMap or Secret, if it exists.
    fn data(&self, kind: &str, name: &str) -> Option<Data> {
        let source = self.sources.iter().find(|source| source.kind() == kind && source.name() == name)?;
        let entries = |field: &'static str| {
            let is_encoded = kind == "Secret" || field == "binaryData";
            source[field].as_object().into_iter().flatten().map(move |(key, value)| {
                let text = value.text();
                (key.clone(), if is_encoded { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.into() })
            })
        };
        Some(entries("data").chain(entries("binaryData")).collect())
    }

    /// Nothing, if the reference is optional; or else an error.
    fn lacks<T: Default>(&self, reference: &Value, what: String) -> Result<T, String> {
        let missing =
            || format!("it needs {what}, which is not installed in the namespace {}", self.object.namespace());
        (reference["optional"] == true).then(T::default).ok_or_else(missing)
    }
}

impl Settings {
    /// For a process on the host: `root` stands for `/` in mount paths and `image_paths`, and `ports` for their keys.
    pub fn relocate<'a>(
        &mut self,
        root: &str,
        image_paths: impl Iterator<Item = &'a String>,
        ports: &BTreeMap<u16, u16>,
    ) {
        let mut paths = self.mount_paths.clone();
        paths.extend(image_paths.map(|path| normalize_path(path)).filter(|path| !path.is_empty()));
        self.args = flags::without_leader_election(std::mem::take(&mut self.args));
        for word in self.args.iter_mut().chain(self.env.values_mut()) {
            *word = flags::with_root(&flags::with_ports(word, ports), &paths, root);
        }
    }
}

pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.items().iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}
