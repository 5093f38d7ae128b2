//! Finds the values key that carries a toleration to a workload, by rendering.
//!
//! Each candidate key gets a toleration with a mark of its own, all in one render. The marks that come out in a
//! workload's pod name its keys.

use std::collections::{BTreeMap, BTreeSet};

use kubetrial_engine::plan::Rendered;
use kubetrial_engine::render;
use kubetrial_model::{HelmSource, get_pod_spec};
use serde_json::{Value, json};

use super::chart::{Chart, merge};
use super::findings::{Audit, Rule};
use super::prepare::ChartWorkload;
use super::subject;

const MARK: &str = "kubetrial.invalid/mark-";
/// A chart may refuse a candidate, and then the others are tried in halves. This bounds that search.
const MOST_RENDERS: usize = 40;
/// A map with one of these keys describes a pod, so its template may well read `tolerations` there too.
const POD_SETTINGS: [&str; 7] =
    ["nodeSelector", "affinity", "resources", "image", "replicas", "replicaCount", "podAnnotations"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    ValuesKey(String),
    Item(usize),
}

type ValuesKey = Vec<Segment>;

/// For each workload by its index, the keys whose marks reached it.
type KeyReach = BTreeMap<usize, BTreeSet<ValuesKey>>;

/// Names the keys in each finding that a toleration would mend.
pub fn attach(audit: &mut Audit, helm: &HelmSource, workloads: &[ChartWorkload], context: &render::Context) {
    let wanted = audit.workloads.iter().map(|workload| workload.remarks().any(|remark| !remark.tolerations.is_empty()));
    let wanted: Vec<usize> = wanted.enumerate().filter_map(|(index, wanted)| wanted.then_some(index)).collect();
    if wanted.is_empty() {
        return;
    }
    let mut chart = Chart::read(&helm.chart);
    for file in &helm.values_files {
        chart.lay_over(file);
    }
    helm.values.iter().for_each(|values| merge(&mut chart.values, values.clone()));
    let mut search = Search { helm, context, workloads, values: &chart.values, renders: 0 };

    let (mut named, mut guessed) = (BTreeSet::new(), BTreeSet::new());
    collect(&chart.values, &mut Vec::new(), &mut named, &mut guessed);
    named.extend(chart.mentioned.iter().map(|key| key.iter().cloned().map(Segment::ValuesKey).collect::<ValuesKey>()));
    guessed.retain(|key| !named.contains(key));
    let mut reach = KeyReach::new();
    for candidates in [named, guessed] {
        if wanted.iter().any(|index| !reach.contains_key(index)) {
            for (index, keys) in search.confirmed(candidates) {
                reach.entry(index).or_insert(keys);
            }
        }
    }

    for index in wanted {
        // The deepest key is the workload's own; a shallower one is shared.
        let mut keys: Vec<&ValuesKey> = reach.get(&index).into_iter().flatten().collect();
        keys.sort_by_key(|key| (key[0] == Segment::ValuesKey("global".into()), std::cmp::Reverse(key.len())));
        let workload = &mut audit.workloads[index];
        for remark in
            workload.findings.iter_mut().chain(&mut workload.notes).filter(|remark| !remark.tolerations.is_empty())
        {
            let holds_the_culprit = |key: &ValuesKey| holds_any(get(&chart.values, key), &remark.tolerations);
            let adds = matches!(remark.rule, Rule::MissesPool | Rule::EvictedFromPool);
            let keys = keys.iter().filter(|key| adds || holds_the_culprit(key)).map(|key| show(key)).collect();
            remark.advise(Some(keys));
        }
    }
}

struct Search<'a> {
    helm: &'a HelmSource,
    context: &'a render::Context<'a>,
    workloads: &'a [ChartWorkload],
    values: &'a Value,
    renders: usize,
}

impl Search<'_> {
    /// A second render, with only the keys that showed, drops one that got through only because another was
    /// set, as under `{{ if .Values.a.tolerations }}` around `b.tolerations`.
    fn confirmed(&mut self, candidates: BTreeSet<ValuesKey>) -> KeyReach {
        let candidates = Vec::from_iter(candidates);
        let reach = self.mark(&candidates);
        let shown = Vec::from_iter(reach.values().flatten().cloned().collect::<BTreeSet<ValuesKey>>());
        if shown.len() == candidates.len() { reach } else { self.mark(&shown) }
    }

    fn mark(&mut self, keys: &[ValuesKey]) -> KeyReach {
        if keys.is_empty() || self.renders == MOST_RENDERS {
            return KeyReach::new();
        }
        self.renders += 1;
        match self.render(keys) {
            Some(reach) => reach,
            None if keys.len() == 1 => KeyReach::new(),
            None => {
                let (first, second) = keys.split_at(keys.len() / 2);
                let mut reach = self.mark(first);
                for (index, keys) in self.mark(second) {
                    reach.entry(index).or_default().extend(keys);
                }
                reach
            }
        }
    }

    fn render(&self, keys: &[ValuesKey]) -> Option<KeyReach> {
        let mut values = self.helm.values.clone().unwrap_or_else(|| json!({}));
        for (number, key) in keys.iter().enumerate() {
            let mark = json!({"key": format!("{MARK}{number}"), "operator": "Exists"});
            *place(&mut values, self.values, key) = with_mark(get(self.values, key), mark);
        }
        let source = subject::chart_source(HelmSource { values: Some(values), ..self.helm.clone() });
        let Rendered::Objects(objects) = render::preview_source(&source, self.context).ok()? else { return None };

        let objects = objects.iter().map(|manifest| &manifest.object);
        let rendered: Vec<(&Value, &Value)> =
            objects.filter_map(|object| Some((object, get_pod_spec(object)?))).collect();
        let mut reach = KeyReach::new();
        for (index, workload) in self.workloads.iter().enumerate() {
            let is_it = |(object, _): &&(&Value, &Value)| {
                object["kind"] == workload.id.kind.as_str()
                    && object["metadata"]["name"] == workload.id.name.as_str()
                    && object["metadata"]["namespace"].as_str() == workload.namespace.as_deref()
            };
            // A hook's name may be random, or a hash of the values.
            let in_its_place = || rendered.get(index).filter(|_| rendered.len() == self.workloads.len());
            let Some((_, spec)) = rendered.iter().find(is_it).or_else(in_its_place) else { continue };
            for toleration in spec["tolerations"].as_array().into_iter().flatten() {
                let number = toleration["key"].as_str().and_then(|key| key.strip_prefix(MARK)?.parse::<usize>().ok());
                if let Some(key) = number.and_then(|number| keys.get(number)) {
                    reach.entry(index).or_default().insert(key.clone());
                }
            }
        }
        Some(reach)
    }
}

/// Walks the values for keys that are named for tolerations, and for maps that might take one.
fn collect(value: &Value, path: &mut ValuesKey, named: &mut BTreeSet<ValuesKey>, guessed: &mut BTreeSet<ValuesKey>) {
    let children: Vec<(Segment, &Value)> = match value {
        Value::Object(map) => {
            if path.is_empty() || POD_SETTINGS.iter().any(|key| map.contains_key(*key)) {
                guessed.insert([path.as_slice(), &[Segment::ValuesKey("tolerations".into())]].concat());
            }
            map.iter().map(|(key, value)| (Segment::ValuesKey(key.clone()), value)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (Segment::Item(index), item)).collect(),
        _ => return,
    };
    for (step, child) in children {
        let is_named = matches!(&step, Segment::ValuesKey(key) if key.to_lowercase().contains("toleration"));
        let is_empty = child.is_null() || child.as_object().is_some_and(|map| map.is_empty());
        path.push(step);
        if is_named && (is_empty || child.is_array() || child.is_string()) {
            named.insert(path.clone());
        } else {
            collect(child, path, named, guessed);
        }
        path.pop();
    }
}

fn get<'a>(values: &'a Value, key: &[Segment]) -> &'a Value {
    key.iter().fold(values, |value, step| match step {
        Segment::ValuesKey(key) => &value[key],
        Segment::Item(index) => &value[index],
    })
}

/// Makes room for a key in an overlay. Helm replaces a list whole, so one on the way is copied from `current`.
fn place<'a>(overlay: &'a mut Value, current: &Value, key: &[Segment]) -> &'a mut Value {
    match key.split_first() {
        None => overlay,
        Some((Segment::ValuesKey(name), rest)) => {
            if !overlay.is_object() {
                *overlay = json!({});
            }
            place(&mut overlay[name], &current[name], rest)
        }
        Some((&Segment::Item(index), rest)) => {
            if overlay.get(index).is_none() {
                *overlay = current.clone();
            }
            place(&mut overlay[index], &current[index], rest)
        }
    }
}

fn with_mark(current: &Value, mark: Value) -> Value {
    match current {
        // Some charts take their tolerations as YAML text, for `tpl`.
        Value::String(_) => json!(format!("- {mark}\n")),
        _ => json!([mark]),
    }
}

/// Whether a value may be where one of these tolerations of an admitted pod comes from.
fn holds_any(value: &Value, tolerations: &[Value]) -> bool {
    let same = |one: &Value, other: &Value| {
        ["key", "effect"]
            .iter()
            .all(|field| one[field].as_str().unwrap_or_default() == other[field].as_str().unwrap_or_default())
    };
    match value {
        Value::Array(items) => items.iter().any(|item| tolerations.iter().any(|toleration| same(item, toleration))),
        Value::String(text) => !text.is_empty(),
        _ => false,
    }
}

/// As `helm --set` takes it.
fn show(key: &[Segment]) -> String {
    let step = |step: &Segment| match step {
        Segment::ValuesKey(key) => format!(".{}", key.replace('.', r"\.")),
        Segment::Item(index) => format!("[{index}]"),
    };
    key.iter().map(step).collect::<String>().split_off(1)
}
