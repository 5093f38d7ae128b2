//! Both tools look for an object without a namespace in the test's own, and a scenario in all of the case's and
//! among all that its objects own. Where that could differ, or the test's namespace has a fixed name, the objects are
//! given theirs.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use kubetrial_format::{LoadError, read_manifests};
use kubetrial_model::{Json, Located, Location, Manifest, NAMESPACE, kind, map_strings};
use serde_json::{Value, json};

use crate::Result;
use crate::documents::{Documents, objects_of};
use crate::original::{Answer, Operation, Original, SetUp, Verb, Write, is_a_rule};

const BUILT_IN_GROUPS: &str = "apps autoscaling batch policy admissionregistration.k8s.io apiextensions.k8s.io \
    apiregistration.k8s.io certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io \
    flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io rbac.authorization.k8s.io resource.k8s.io \
    scheduling.k8s.io storage.k8s.io";
const CLUSTER_WIDE: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle \
    ComponentStatus CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass \
    IPAddress Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
    ServiceCIDR StorageClass VolumeAttachment VolumeAttributesClass";

/// Matches a name that is not one of a case's own namespace, which is `kt-` and ten more characters.
const OTHER_THAN_GENERATED: &str = "^([^k]|k[^t]|kt[^-]|.{1,12}$|.{14})";

/// Which kinds have namespaces, as far as files can tell, and where the test's objects go.
pub struct Scopes {
    custom: HashMap<(String, String), bool>,
    pub home: String,
    /// The case may see objects outside `home`, even before any script has run.
    pub sees_other_namespaces: bool,
    /// The identity of each object that the test writes.
    written: HashSet<[String; 4]>,
}

fn is_built_in(group: &str) -> bool {
    group.is_empty() || BUILT_IN_GROUPS.split(' ').any(|known| known == group)
}

impl Scopes {
    /// `None` for a custom kind of which nothing is known.
    pub fn is_namespaced(&self, object: &Value) -> Option<bool> {
        let (group, name) = (object.group(), object.kind());
        if is_built_in(group) {
            return Some(group != kind::ADMISSION && !CLUSTER_WIDE.split(' ').any(|known| known == name));
        }
        self.custom.get(&(group.to_owned(), name.to_owned())).copied()
    }

    /// What tells an object from all others.
    pub fn identity(&self, object: &Value) -> [String; 4] {
        let namespace = match object.namespace() {
            _ if self.is_namespaced(object) == Some(false) => "",
            "" => &self.home,
            namespace => namespace,
        };
        [object.group(), object.kind(), namespace, object.name()].map(str::to_owned)
    }

    /// Keeps a partial object that names no namespace from matching outside `home`, where it otherwise could.
    /// A script may have written to any namespace.
    pub fn confine(&self, partial: &mut Value, is_after_script: bool) {
        let is_exposed = match self.is_namespaced(partial) {
            // An event about a cluster-wide object is in `default`.
            Some(is_namespaced) => {
                is_namespaced && (is_after_script || self.sees_other_namespaces || partial.kind() == kind::EVENT.name)
            }
            None => is_after_script || self.sees_other_namespaces && !self.written.contains(&self.identity(partial)),
        };
        if is_exposed && self.is_namespaced(partial).is_some() {
            set_default_namespace(partial, self.home.as_str().into());
        } else if is_exposed {
            // It holds in `home`, and also for a kind that turns out to have no namespaces.
            set_default_namespace(partial, json!({"$not": {"$regex": build_complement_regex(&self.home)}}));
        }
    }
}

/// A regular expression for every name but `home`, which is a DNS label or the case's namespace.
fn build_complement_regex(home: &str) -> String {
    if home == NAMESPACE {
        return OTHER_THAN_GENERATED.to_owned();
    }
    let differences = home.chars().enumerate().map(|(index, character)| format!(".{{{index}}}[^{character}]"));
    let shorter = (home.len() > 1).then(|| format!(".{{1,{}}}$", home.len() - 1));
    format!("^({}|.{{{}}})", differences.chain(shorter).join("|"), home.len() + 1)
}

fn set_default_namespace(object: &mut Value, namespace: Value) {
    let has_none = object["metadata"]["namespace"].is_null() || object["metadata"]["namespace"] == "";
    if has_none && object.is_object() && (object["metadata"].is_object() || object["metadata"].is_null()) {
        object["metadata"]["namespace"] = namespace;
    }
}

fn all_objects(test: &Original) -> Vec<&Value> {
    let objects = test.operations.iter().flat_map(|operation| match &operation.value {
        Operation::Write(write) => objects_of(&write.objects).collect(),
        Operation::Expect(expect) => expect.partials().collect(),
        Operation::Delete(delete) => delete.targets.iter().collect(),
        Operation::Run(_) | Operation::Sleep(_) => Vec::new(),
    });
    objects.collect()
}

fn custom_scopes(test: &Original, set_up: &SetUp) -> HashMap<(String, String), bool> {
    let placed = all_objects(test).into_iter().filter(|object| !object.namespace().is_empty());
    let mut scopes: HashMap<_, _> = placed.map(|it| ((it.group().to_owned(), it.kind().to_owned()), true)).collect();
    for crd in set_up.crds.iter().chain(test.written().filter(|object| kind::CRD.describes(object))) {
        let name = (crd["spec"]["group"].text().to_owned(), crd["spec"]["names"].kind().to_owned());
        scopes.insert(name, crd["spec"]["scope"] != "Cluster");
    }
    scopes
}

/// The CRDs that a suite installs from files.
pub fn installed_crds(set_up: &SetUp) -> Vec<Value> {
    let files = set_up.sources.iter().filter(|(key, _)| *key == "file");
    let objects = files.flat_map(|(_, path)| read_manifests(path).unwrap_or_default()).map(|manifest| manifest.object);
    objects.filter(|object| kind::CRD.describes(object)).collect()
}

pub fn settle(test: &mut Original, at: &Location, set_up: &SetUp) -> Result<Scopes> {
    // A fixed name that nothing mentions is as good as any, and a namespace of its own lets the case run beside others.
    let has_program = test.operations.iter().any(|operation| matches!(operation.value, Operation::Run(_)));
    let is_mentioned = |name: &String| has_program || all_objects(test).iter().any(|it| it.to_string().contains(name));
    let fixed = test.namespace.clone().filter(is_mentioned);
    let mut scopes = Scopes {
        custom: custom_scopes(test, set_up),
        home: fixed.clone().unwrap_or(NAMESPACE.to_owned()),
        sees_other_namespaces: false,
        written: HashSet::new(),
    };
    let leads_elsewhere = |object: &Value| {
        let namespace = if kind::NAMESPACE.describes(object) { object.name() } else { object.namespace() };
        // An operator may put what a custom resource or a cluster-wide object owns into any namespace.
        let may_own_elsewhere = !is_built_in(object.group()) || scopes.is_namespaced(object) == Some(false);
        !["", NAMESPACE].contains(&namespace) || may_own_elsewhere && !is_a_rule(object)
    };
    scopes.sees_other_namespaces = fixed.is_some() || test.written().any(leads_elsewhere);
    scopes.written = test.written().map(|object| scopes.identity(object)).collect();

    let named =
        |value: &mut Value| *value = map_strings(value.take(), &[], &|text| text.replace(NAMESPACE, &scopes.home));
    let place = |object: &mut Value| {
        named(object);
        if fixed.is_some() && scopes.is_namespaced(object) != Some(false) {
            set_default_namespace(object, scopes.home.as_str().into());
        }
    };
    let pin = |Manifest { object, .. }: &mut Manifest, is_absent: bool, is_after_script: bool| {
        named(object);
        // `absent` would not see a cluster-wide object without its name. With a namespace, such a kind is an error.
        if is_absent && object.name().is_empty() && scopes.is_namespaced(object).is_none() {
            set_default_namespace(object, scopes.home.as_str().into());
        }
        scopes.confine(object, is_after_script);
    };

    let mut is_after_script = false;
    for operation in &mut test.operations {
        match &mut operation.value {
            Operation::Write(write) => write.objects.iter_mut().for_each(|file| file.edit(|it| place(&mut it.object))),
            Operation::Delete(delete) => delete.targets.iter_mut().for_each(named),
            Operation::Expect(expect) => {
                let is_unseen = |partial: &&Manifest| {
                    partial.object.name().is_empty() && scopes.is_namespaced(&partial.object) == Some(false)
                };
                if let Some(partial) = expect.absent.iter().flat_map(|file| &file.objects).find(is_unseen) {
                    let message = "`absent` sees a cluster-wide object that others made only by its name".to_owned();
                    return Err(LoadError { at: partial.at.clone(), message });
                }
                expect.present.iter_mut().for_each(|file| file.edit(|partial| pin(partial, false, is_after_script)));
                expect.absent.iter_mut().for_each(|file| file.edit(|partial| pin(partial, true, is_after_script)));
            }
            Operation::Run(run) => {
                is_after_script = true;
                let texts = run.command.iter_mut().chain(run.env.values_mut());
                texts.for_each(|text| *text = text.replace(NAMESPACE, &scopes.home));
                run.expect.values_mut().for_each(named);
            }
            Operation::Sleep(_) => {}
        }
    }
    if let Some(name) = fixed {
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        std::mem::take(&mut test.namespace_metadata)
            .into_iter()
            .for_each(|(key, map)| namespace["metadata"][key] = map);
        named(&mut namespace);
        let objects = vec![Documents::inline(namespace, at.clone())];
        let value = Operation::Write(Write { verb: Verb::Apply, objects, answer: Answer::Admitted });
        test.operations.insert(0, Located { value, at: at.clone() });
    }
    Ok(scopes)
}

#[test]
fn a_complement_regex_matches_every_name_but_one() {
    for (home, own) in [(NAMESPACE, "kt-bcdfghjklm"), ("my-shop", "my-shop"), ("a", "a")] {
        let regex = regex::Regex::new(&build_complement_regex(home)).unwrap();
        assert!(!regex.is_match(own), "{regex}");
        for other in ["default", "k", "my", "my-shoe", "kt-copy", "kx-bcdfghjklm", &format!("{own}-copy")] {
            assert!(regex.is_match(other), "{regex} on {other}");
        }
    }
}
