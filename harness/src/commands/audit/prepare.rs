//! Makes rendered objects fit for a bare cluster, so that every workload gets a pod that the scheduler judges.

use std::collections::BTreeMap;

use kubetrial_engine::plan::ClusterInfo;
use kubetrial_model::{Hook, Json, Manifest, ObjectRef, pod_spec_pointer};
use serde_json::{Value, json};

use super::{crds, stay};

/// More pods say nothing more about taints, and would fill the nodes.
const MOST_REPLICAS: u64 = 20;
/// The keys by which a claim asks for more than just any volume.
const PARTICULAR_STORAGE: [&str; 5] = ["storageClassName", "volumeName", "selector", "dataSource", "dataSourceRef"];

pub struct Prepared {
    /// What the cluster is given.
    pub objects: Vec<Manifest>,
    pub workloads: Vec<ChartWorkload>,
    /// The custom resources whose CRD is missing, counted by `apiVersion` and `kind`. They are left out.
    pub unknown: BTreeMap<(String, String), usize>,
    /// Before any edit.
    pub rendered: Vec<Manifest>,
    pub given: Vec<Manifest>,
    cluster: ClusterInfo,
}

pub struct ChartWorkload {
    pub id: ObjectRef,
    /// In `Prepared::rendered`.
    pub index: usize,
    pub namespace: Option<String>,
    /// It has only a `generateName`.
    pub is_unnamed: bool,
    /// Its phases, if it is a Helm hook.
    pub hooks: Vec<String>,
    pub pod_spec: Value,
    pub edits: Edits,
    /// The object before anything was taken out of it, if something was.
    pub uncut: Option<Manifest>,
}

/// What was changed in a workload.
#[derive(Default)]
pub struct Edits {
    /// JSON patch operations.
    pub patch: Vec<Value>,
    /// For the changes that a reader should know of.
    pub notes: Vec<String>,
    /// How much longer it takes to roll out without these edits.
    pub seconds_saved: u64,
}

impl ChartWorkload {
    pub fn is_test_hook(&self) -> bool {
        !self.hooks.is_empty() && self.hooks.iter().all(|phase| phase.starts_with("test"))
    }
}

impl Prepared {
    pub fn new(mut rendered: Vec<Manifest>, given: Vec<Manifest>, cluster: &ClusterInfo) -> Self {
        rendered.iter_mut().for_each(|manifest| crds::drop_descriptions(&mut manifest.object));
        let all: Vec<&Value> = rendered.iter().chain(&given).map(|manifest| &manifest.object).collect();
        let (mut objects, mut workloads, mut unknown) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (index, manifest) in rendered.iter().enumerate().filter(|(_, it)| !crds::is_unused(&it.object, &all)) {
            let mut manifest = manifest.clone();
            let object = &manifest.object;
            if crds::lacks_definition(object, &all, cluster) {
                *unknown.entry((object.api_version().into(), object.kind().into())).or_default() += 1;
                continue;
            }
            if let Some(pointer) = pod_spec_pointer(object) {
                workloads.push(ChartWorkload { index, ..workload(&mut manifest, pointer, &all, workloads.len()) });
            }
            objects.push(manifest);
        }
        Self { objects, workloads, unknown, rendered, given, cluster: cluster.clone() }
    }

    pub fn is_custom(&self, object: &Value) -> bool {
        crds::is_custom(object, &self.cluster)
    }
}

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn workload(manifest: &mut Manifest, pointer: &str, all: &[&Value], index: usize) -> ChartWorkload {
    let object = &mut manifest.object;
    let prefix = object["metadata"]["generateName"].as_str().filter(|_| object.name().is_empty());
    let stand_in = prefix.map(|prefix| format!("{prefix}{index}"));
    if let Some(name) = &stand_in {
        object["metadata"]["name"] = json!(name);
    }

    let pod_spec = object.pointer(pointer).cloned().unwrap_or_default();
    if let Some(spec) = object.pointer_mut(pointer) {
        stay::prolong(spec);
    }
    let mut editor = Preparer { object, edits: Edits::default() };
    editor.wake();
    let awake = editor.object.clone();
    editor.hurry();
    editor.leave_to_the_scheduler(pointer);
    editor.simplify_storage(pointer, all);
    let Preparer { object, edits } = editor;

    let metadata = &object["metadata"];
    ChartWorkload {
        index,
        id: ObjectRef { kind: object.kind().into(), name: metadata["name"].text().into() },
        namespace: metadata["namespace"].as_str().filter(|namespace| !namespace.is_empty()).map(Into::into),
        is_unnamed: stand_in.is_some(),
        hooks: Hook::all_of(object).into_iter().map(|hook| hook.phase).collect(),
        pod_spec,
        edits,
        uncut: (awake != *object).then(|| Manifest::new(awake, manifest.at.clone())),
    }
}

struct Preparer<'a> {
    object: &'a mut Value,
    edits: Edits,
}

impl Preparer<'_> {
    fn get(&self, pointer: &str) -> &Value {
        self.object.pointer(pointer).unwrap_or(&Value::Null)
    }

    fn replace(&mut self, pointer: &str, value: Value) {
        if let Some(place) = self.object.pointer_mut(pointer) {
            self.edits.patch.push(json!({"op": "replace", "path": pointer, "value": value}));
            *place = value;
        }
    }

    fn remove(&mut self, parent: &str, key: &str) {
        if self
            .object
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .and_then(|map| map.shift_remove(key))
            .is_some()
        {
            self.edits.patch.push(json!({"op": "remove", "path": format!("{parent}/{key}")}));
        }
    }

    /// A workload that is suspended or scaled to zero today runs some day.
    fn wake(&mut self) {
        for spec in ["/spec", "/spec/jobTemplate/spec"] {
            for pointer in ["suspend", "paused"].map(|key| format!("{spec}/{key}")) {
                if *self.get(&pointer) == true {
                    self.replace(&pointer, json!(false));
                }
            }
            for pointer in ["replicas", "parallelism"].map(|key| format!("{spec}/{key}")) {
                match self.get(&pointer).as_u64() {
                    Some(0) => self.replace(&pointer, json!(1)),
                    Some(wanted) if wanted > MOST_REPLICAS => {
                        self.replace(&pointer, json!(MOST_REPLICAS));
                        self.edits.notes.push(format!("is audited with {MOST_REPLICAS} of its {wanted} pods"));
                    }
                    _ => {}
                }
            }
        }
    }

    /// The controller would wait this long before it calls the workload rolled out.
    fn hurry(&mut self) {
        if let Some(seconds) = self.get("/spec/minReadySeconds").as_u64().filter(|&seconds| seconds > 0) {
            let in_turn = self.get("/spec/replicas").as_u64().filter(|_| self.object.kind() == "StatefulSet");
            self.edits.seconds_saved = seconds.saturating_mul(in_turn.unwrap_or(1));
            self.remove("/spec", "minReadySeconds");
        }
    }

    fn leave_to_the_scheduler(&mut self, spec: &str) {
        let scheduler = self.get(&format!("{spec}/schedulerName")).text().to_owned();
        if !matches!(scheduler.as_str(), "" | "default-scheduler") {
            self.remove(spec, "schedulerName");
            self.edits.notes.push(format!("is audited with the default scheduler, in place of {scheduler}"));
        }
        if !self.get(&format!("{spec}/schedulingGates")).items().is_empty() {
            self.remove(spec, "schedulingGates");
        }
        // Otherwise the result would depend on where some other pod happened to land.
        let (affinity, required) =
            (format!("{spec}/affinity/podAffinity"), "requiredDuringSchedulingIgnoredDuringExecution");
        if !self.get(&affinity)[required].items().is_empty() {
            self.remove(&affinity, required);
            self.edits.notes.push("is audited without its required pod affinity".into());
        }
    }

    /// Only a claim that asks for nothing in particular gets a volume here. One that the objects bring is left to bind.
    fn simplify_storage(&mut self, spec: &str, all: &[&Value]) {
        let of_kind = |kind: &'static str| all.iter().filter(move |object| object["kind"] == kind);
        let is_stuck = |claim: &Value| {
            let class = &claim["storageClassName"];
            PARTICULAR_STORAGE.iter().any(|key| !claim[key].is_null())
                && !of_kind("PersistentVolume").any(|volume| volume["spec"]["storageClassName"].text() == class.text())
        };
        let templates = (0..self.get("/spec/volumeClaimTemplates").items().len())
            .map(|index| format!("/spec/volumeClaimTemplates/{index}/spec"));
        let mut claims: Vec<String> = templates.collect();
        for (index, volume) in self.get(&format!("{spec}/volumes")).items().to_vec().iter().enumerate() {
            let pointer = format!("{spec}/volumes/{index}");
            claims.push(format!("{pointer}/ephemeral/volumeClaimTemplate/spec"));
            let Some(name) = volume["persistentVolumeClaim"]["claimName"].as_str() else { continue };
            let claim = of_kind("PersistentVolumeClaim").find(|claim| claim["metadata"]["name"] == name);
            if claim.is_none_or(|claim| is_stuck(&claim["spec"])) {
                self.replace(&pointer, json!({"name": volume["name"], "emptyDir": {}}));
            }
        }
        for claim in claims {
            if is_stuck(self.get(&claim)) {
                for key in PARTICULAR_STORAGE {
                    self.remove(&claim, key);
                }
            }
        }
    }
}
