//! What a test does, in terms that both tools share. Each tool's reader ends here, and `scenario` begins here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use kubetrial_format::LoadError;
use kubetrial_format::foreign::Yaml;
use kubetrial_model::{Json, Located, Location, NAMESPACE, kind};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::Result;
use crate::documents::{Documents, objects_of};

pub struct Found {
    pub dir: PathBuf,
    /// Tells it from the other tests of its folder, if there are any.
    pub title: Option<String>,
    pub at: Location,
    /// One, unless it is run again with other values.
    pub runs: Result<Vec<Original>>,
}

/// What the tool does once, before all tests.
#[derive(Default)]
pub struct SetUp {
    /// A source's key, and its path.
    pub sources: Vec<(&'static str, PathBuf)>,
    pub crds: Vec<Value>,
    pub left: Vec<LoadError>,
}

/// Its strings hold [`NAMESPACE`] for the test's namespace.
#[derive(Default)]
pub struct Original {
    pub variant: Option<String>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// The name of its namespace, if that is fixed.
    pub namespace: Option<String>,
    /// That namespace's `labels` and `annotations`.
    pub namespace_metadata: Map<String, Value>,
    /// The server may drop fields that it does not know.
    pub is_lenient: bool,
    /// It ran against a bare API server, where pods stay Pending.
    pub has_no_nodes: bool,
    pub operations: Vec<Located<Operation>>,
}

impl Original {
    /// Every object that it sends.
    pub fn written(&self) -> impl Iterator<Item = &Value> {
        self.operations.iter().flat_map(|operation| match &operation.value {
            Operation::Write(write) => objects_of(&write.objects),
            _ => objects_of(&[]),
        })
    }
}

pub enum Operation {
    Write(Write),
    Delete(Delete),
    Expect(Expect),
    Run(Run),
    Sleep(Duration),
}

pub struct Write {
    pub verb: Verb,
    pub objects: Vec<Documents>,
    pub answer: Answer,
}

#[derive(Clone, PartialEq)]
pub enum Verb {
    Create,
    Apply,
    Replace,
    /// With its subresource.
    Patch(Option<String>),
    /// Only one that is to be denied.
    Delete,
}

/// What the server must say to each object.
#[derive(Clone, PartialEq)]
pub enum Answer {
    Admitted,
    /// With a `message` for each thing that the refusal must say.
    Denied(Vec<Value>),
}

/// Deletes all that exist, and then waits until they are gone.
pub struct Delete {
    /// Each has an `apiVersion`, a `kind`, and maybe a name, a namespace and labels.
    pub targets: Vec<Value>,
    /// As kubectl's `--cascade`, unless it is `background`.
    pub cascade: Option<String>,
    pub within: Duration,
}

/// Partial objects, which match literally but for the marks of [`crate::scenario::literal`].
#[derive(Clone, Default)]
pub struct Expect {
    pub present: Vec<Documents>,
    pub absent: Vec<Documents>,
    pub within: Duration,
    /// It is of one step with the operation before it.
    pub continues: bool,
}

impl Expect {
    pub fn partials(&self) -> impl Iterator<Item = &Value> {
        objects_of(&self.present).chain(objects_of(&self.absent))
    }
}

pub struct Run {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// `None` if any folder will do.
    pub dir: Option<PathBuf>,
    /// It goes first on `PATH`.
    pub bin_directory: Option<PathBuf>,
    pub timeout: Duration,
    /// `exitCode`, `stdout` and `stderr`.
    pub expect: Map<String, Value>,
}

impl Run {
    pub fn new(command: Vec<String>, timeout: Duration) -> Self {
        Self { command, env: BTreeMap::new(), dir: None, bin_directory: None, timeout, expect: Map::new() }
    }

    /// A program of the test's own: both tools start it in the test's folder, and tell it the namespace.
    pub fn in_test(command: Vec<String>, timeout: Duration, dir: PathBuf) -> Self {
        let env = [("NAMESPACE".to_owned(), NAMESPACE.to_owned())].into();
        Self { env, dir: Some(dir), ..Self::new(command, timeout) }
    }

    /// A text with `$NAME` and `${NAME}` filled in from `env`, as both tools do for a command that no shell reads.
    pub fn expand(&self, node: &Yaml) -> Result<String> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(?:\{([^}]*)\}|([$*#@!?0-9-]|[A-Za-z0-9_]+))").expect("the pattern is fixed")
        });
        let mut unknown = None;
        let text = node.text()?;
        let filled = VARIABLE.replace_all(&text, |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            let value = if name == "$" { Some(name) } else { self.env.get(name).map(String::as_str) };
            value.map(str::to_owned).unwrap_or_else(|| unknown.insert(found[0].to_owned()).clone())
        });
        match unknown {
            Some(name) => Err(node.error(format!("this is filled in from the tool's own environment: {name}"))),
            None => Ok(filled.into_owned()),
        }
    }

    /// Lets it end with any exit code.
    pub fn allow_failure(&mut self) {
        self.expect.insert("exitCode".into(), serde_json::json!({"$gte": 0}));
    }
}

/// A policy, a webhook, a role or a CRD: only the API server acts on it.
pub fn is_a_rule(object: &Value) -> bool {
    [kind::ADMISSION, kind::RBAC].contains(&object.group()) || kind::CRD.describes(object)
}

/// The object that names another, as a delete does.
pub fn reference(api_version: &str, kind: &str, name: Option<&str>, namespace: Option<&str>) -> Value {
    let mut object = serde_json::json!({"apiVersion": api_version, "kind": kind});
    for (key, text) in [("name", name), ("namespace", namespace)] {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            object["metadata"][key] = text.into();
        }
    }
    object
}

/// A kind as kubectl takes it, as in `Deployment.v1.apps`.
pub fn kubectl_kind(api_version: &str, kind: &str) -> String {
    api_version.split_once('/').map_or_else(|| kind.to_owned(), |(group, version)| format!("{kind}.{version}.{group}"))
}
