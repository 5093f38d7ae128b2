//! What the programs left after a step, field by field: to compare two runs, and say their difference as an `expect`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use kubetrial_engine::secrets::PLACEHOLDER;
use kubetrial_format::write::flow;
use kubetrial_model::{Json, NAMESPACE};
use serde_json::{Map, Value, json};

use super::samples::is_built_in;

/// Stands for the input's UID, as [`NAMESPACE`] does for the case's namespace.
pub const UID: &str = "<uid>";
/// So many differences are enough for a test.
const MOST_EXPECTED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub kind: String,
    api_version: String,
    namespace: String,
    /// A generated one ends in `*`.
    name: String,
    /// Among those of one generated name.
    nth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step {
    Key(String),
    /// The item of this name.
    Named(String),
    /// An item of any other list, as JSON. Order is not compared.
    Member(String),
}

type Fields = BTreeMap<Vec<Step>, Value>;

#[derive(Clone, Debug, Default)]
pub struct Snapshot(BTreeMap<ObjectId, Fields>);

/// What differs between equal runs.
#[derive(Debug, Default)]
pub struct Noise {
    /// Their names differ.
    kinds: BTreeSet<String>,
    fields: BTreeSet<(ObjectId, Vec<Step>)>,
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub object: ObjectId,
    /// Empty for the whole object.
    place: Vec<Step>,
    expected: Option<Value>,
    found: Option<Value>,
}

impl ObjectId {
    pub fn of(object: &Value) -> Self {
        let generated = object["metadata"]["generateName"].as_str().map(|start| format!("{start}*"));
        Self {
            kind: object.kind().to_owned(),
            api_version: object.api_version().to_owned(),
            namespace: object.namespace().to_owned(),
            name: generated.unwrap_or_else(|| object.name().to_owned()),
            nth: 0,
        }
    }

    pub fn has_fixed_name(&self) -> bool {
        !self.name.ends_with('*') && !self.name.contains(UID)
    }

    pub fn is_elsewhere(&self) -> bool {
        self.namespace != NAMESPACE
    }

    /// The same for the like object of an input of another name, and for its siblings: those that are numbered, or
    /// named after another item of a list. `states` are those that the input has had.
    pub fn role(&self, states: &[Value]) -> String {
        fn names_an_item(value: &Value, name: &str) -> bool {
            let mut fields = value.as_object().into_iter().flat_map(|map| map.values());
            value.items().iter().any(|item| item == name || item["name"] == name || names_an_item(item, name))
                || fields.any(|field| names_an_item(field, name))
        }
        let name = self.name.replace(states.last().map_or("", Json::name), "");
        let mut parts = name.split('-').filter(|part| !states.iter().any(|state| names_an_item(&state["spec"], part)));
        format!("{}/{}", self.kind, parts.join("-").replace(|c: char| c.is_ascii_digit(), ""))
    }

    /// A partial object that selects it.
    pub fn partial(&self) -> Value {
        let pattern = || format!("^{}$", self.name.replace('.', r"\.").replace('*', ".*").replace(UID, ".*"));
        let name = if self.has_fixed_name() { json!(self.name) } else { json!({"$regex": pattern()}) };
        let mut partial = json!({"kind": self.kind, "metadata": {"name": name}});
        if self.is_elsewhere() && !self.namespace.is_empty() {
            partial["metadata"]["namespace"] = json!(self.namespace);
        }
        if self.api_version.split_once('/').is_some_and(|(group, _)| !is_built_in(group)) {
            partial["apiVersion"] = json!(self.api_version);
        }
        partial
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl Snapshot {
    pub fn of(objects: &[Value]) -> Self {
        let mut snapshot = Self::default();
        for object in objects {
            let (mut id, mut fields, mut content) = (ObjectId::of(object), Fields::new(), object.clone());
            let identity = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
            json_patch::merge(&mut content, &identity);
            flatten(Vec::new(), &content, &mut fields);
            while snapshot.0.contains_key(&id) {
                id.nth += 1;
            }
            snapshot.0.insert(id, fields);
        }
        snapshot
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.0.keys().map(|id| id.kind.as_str()).collect()
    }

    /// Equal for runs that differ only by noise.
    pub fn fingerprint(&self, noise: &Noise) -> u64 {
        let objects = self
            .0
            .iter()
            .filter(|(id, _)| !noise.kinds.contains(&id.kind))
            .map(|(id, fields)| (id, fields.iter().filter(|(place, _)| !noise.covers(id, place)).collect_vec()));
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.kinds(), objects.collect_vec()))
    }

    fn get(&self, id: &ObjectId, place: &[Step]) -> Option<Value> {
        self.0.get(id).and_then(|fields| if place.is_empty() { Some(Value::Null) } else { fields.get(place).cloned() })
    }

    /// Where `found` is not as this one is.
    pub fn differences(&self, found: &Self, noise: &Noise) -> Vec<Difference> {
        let mut differences = Vec::new();
        for id in self.0.keys().merge(found.0.keys()).dedup() {
            let places = match (self.0.get(id), found.0.get(id)) {
                (Some(one), Some(other)) => {
                    let places = one.keys().merge(other.keys()).dedup();
                    places.filter(|place| one.get(*place) != other.get(*place)).cloned().collect()
                }
                _ => vec![Vec::new()],
            };
            differences.extend(places.into_iter().filter(|place| !noise.covers(id, place)).map(|place| Difference {
                object: id.clone(),
                expected: self.get(id, &place),
                found: found.get(id, &place),
                place,
            }));
        }
        differences
    }

    /// Where `updated` is still as it was `before` the update, and not as this one is. A field that has moved on to
    /// some third value may just count the updates. Pods, jobs and claims cannot follow an update.
    pub fn stale_in(&self, updated: &Self, before: &Self, noise: &Noise) -> Vec<Difference> {
        let mut differences = self.differences(updated, noise);
        differences.retain(|Difference { object, place, found, .. }| {
            let can_follow = match object.kind.as_str() {
                "Pod" => place.is_empty(),
                kind => !["Job", "PersistentVolumeClaim", "PersistentVolume", "ControllerRevision"].contains(&kind),
            };
            can_follow && before.get(object, place) == *found && (place.is_empty() || before.0.contains_key(object))
        });
        differences
    }

    /// The keys `objects` and `absent` that hold of this one, and not where it has these differences.
    pub fn expectation(&self, differences: &[Difference]) -> Map<String, Value> {
        let checks = Difference::telling(differences).filter_map(|it| self.check(it));
        let mut expect = Map::new();
        for (key, partial) in checks.unique().take(MOST_EXPECTED) {
            expect
                .entry(key)
                .or_insert(json!([]))
                .as_array_mut()
                .into_iter()
                .for_each(|list| list.push(partial.clone()));
        }
        expect
    }

    fn check(&self, Difference { object, place, expected, found }: &Difference) -> Option<(&'static str, Value)> {
        let mut partial = object.partial();
        if place.is_empty() {
            let count = self.0.keys().filter(|id| ObjectId { nth: object.nth, ..(*id).clone() } == *object).count();
            if count > 0 && object.name.ends_with('*') {
                partial["$count"] = count.into();
            }
            return Some((if count > 0 { "objects" } else { "absent" }, partial));
        }
        let value = expected.as_ref().or(found.as_ref())?;
        let is_secret = object.kind == "Secret" && *value == true;
        let mut nested = if is_secret { json!({"$not": null}) } else { value.clone() };
        for step in place.iter().rev() {
            nested = match step {
                Step::Key(key) => json!({key: nested}),
                Step::Named(name) => {
                    let mut item = json!({"name": name});
                    item.as_object_mut()?.append(nested.as_object_mut()?);
                    json!([item])
                }
                Step::Member(_) => json!([nested]),
            };
        }
        let text = nested.to_string();
        for (key, value) in nested.as_object()? {
            match (&mut partial[key], value) {
                (Value::Object(known), Value::Object(more)) => known.extend(more.clone()),
                (slot, value) => *slot = value.clone(),
            }
        }
        (!text.contains(UID) && !text.contains(PLACEHOLDER))
            .then_some((if expected.is_some() { "objects" } else { "absent" }, partial))
    }
}

fn flatten(place: Vec<Step>, value: &Value, fields: &mut Fields) {
    let below = |step| [&place[..], &[step]].concat();
    match value {
        Value::Null => {}
        Value::Object(map) => map.iter().for_each(|(key, child)| flatten(below(Step::Key(key.clone())), child, fields)),
        Value::Array(items)
            if items.iter().all(|it| it["name"].is_string()) && items.iter().map(|it| &it["name"]).all_unique() =>
        {
            items.iter().for_each(|item| flatten(below(Step::Named(item["name"].text().into())), item, fields));
        }
        Value::Array(items) => {
            fields.extend(items.iter().map(|item| (below(Step::Member(item.to_string())), item.clone())))
        }
        _ => drop(fields.insert(place, value.clone())),
    }
}

impl Noise {
    /// Takes in two runs of the same case.
    pub fn learn(&mut self, one: &Snapshot, other: &Snapshot) {
        for Difference { object, mut place, .. } in one.differences(other, self) {
            if place.is_empty() {
                self.kinds.insert(object.kind);
                continue;
            }
            place.pop_if(|step| matches!(step, Step::Member(_)));
            self.fields.insert((object, place));
        }
    }

    fn covers(&self, id: &ObjectId, place: &[Step]) -> bool {
        match place {
            [] => self.kinds.contains(&id.kind),
            [list @ .., Step::Member(_)] | list => self.fields.contains(&(id.clone(), list.to_vec())),
        }
    }
}

impl Difference {
    /// Without the fields of an item that should not be there at all.
    pub fn telling(all: &[Self]) -> impl Iterator<Item = &Self> {
        all.iter().filter(|it| !all.iter().any(|other| other.is_surplus_item_of(it)))
    }

    fn surplus_item(&self) -> Option<&[Step]> {
        let (_, item) = self.place.split_last()?;
        (self.expected.is_none() && self.is_about("name") && matches!(item.last(), Some(Step::Named(_))))
            .then_some(item)
    }

    pub fn is_about(&self, key: &str) -> bool {
        matches!(self.place.last(), Some(Step::Key(last)) if last == key)
    }

    /// Whether this says that a whole item should not be there, and `other` is about one of its fields.
    fn is_surplus_item_of(&self, other: &Self) -> bool {
        let is_within = |item| other.place.starts_with(item);
        self.object == other.object && self.place != other.place && self.surplus_item().is_some_and(is_within)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.surplus_item().unwrap_or(&self.place).iter().map(|step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Named(name) => format!("[name={name}]"),
            Step::Member(_) => "[]".into(),
        });
        let (object, path) = (&self.object, path.collect::<String>());
        let shown = |value: &Option<Value>| value.as_ref().map_or("not set".into(), |it| format!("{:.200}", flow(it)));
        match path.get(1..) {
            None if self.found.is_some() => write!(f, "{object} is there, and should not be"),
            None => write!(f, "{object} is missing"),
            Some(path) if self.surplus_item().is_some() => write!(f, "{object}: {path} is there, and should not be"),
            Some(path) => {
                write!(f, "{object}: {path} is {}, and should be {}", shown(&self.found), shown(&self.expected))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &str, name: &str, spec: Value) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec})
    }

    fn service(spec: Value) -> Snapshot {
        Snapshot::of(&[object("Service", "web", spec)])
    }

    #[test]
    fn the_children_of_a_lists_items_have_one_role() {
        let states = [object("Depot", "main", json!({"shards": [{"name": "a"}, {"name": "b"}], "mode": "agent"}))];
        let role = |name| ObjectId::of(&object("Service", name, json!({}))).role(&states);
        assert_eq!(role("main-shard-a"), role("main-shard-b"));
        assert_ne!(role("main-agent"), role("main"));
    }

    #[test]
    fn only_what_has_stayed_as_it_was_is_stale() {
        let before = service(json!({"ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}], "generation": 1}));
        let updated = service(json!({"ports": [{"name": "b", "port": 2}, {"name": "a", "port": 1}], "generation": 2}));
        let fresh = service(json!({"ports": [{"name": "a", "port": 3}], "generation": 1}));
        let stale = fresh.stale_in(&updated, &before, &Noise::default());
        assert_eq!(stale[0].to_string(), "Service/web: spec.ports[name=a].port is 1, and should be 3");
        let partial = |port| json!([{"kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [port]}}]);
        let expected =
            json!({"objects": partial(json!({"name": "a", "port": 3})), "absent": partial(json!({"name": "b"}))});
        assert_eq!(Value::from(fresh.expectation(&stale)), expected);
    }

    #[test]
    fn a_pod_need_not_follow_an_update_but_must_come_and_go() {
        let pods = |names: &[&str], image| {
            Snapshot::of(&names.iter().map(|it| object("Pod", it, json!({"image": image}))).collect_vec())
        };
        let (old, fresh) = (pods(&["a", "b"], "old"), pods(&["a"], "new"));
        let stale = fresh.stale_in(&old, &old, &Noise::default());
        assert_eq!(stale.iter().join("; "), "Pod/b is there, and should not be");
    }

    #[test]
    fn what_differs_between_equal_runs_is_no_difference() {
        let run = |random: &str, size: u32| {
            let spec = json!({"token": random, "args": [random], "size": size});
            Snapshot::of(&[object("Service", "web", spec), object("ConfigMap", random, json!({}))])
        };
        let mut noise = Noise::default();
        noise.learn(&run("x", 1), &run("y", 1));
        assert_eq!(run("x", 1).fingerprint(&noise), run("z", 1).fingerprint(&noise));
        assert_ne!(run("x", 1).fingerprint(&noise), run("x", 2).fingerprint(&noise));
        let differences = run("x", 1).differences(&run("z", 2), &noise);
        assert_eq!(differences.iter().join("; "), "Service/web: spec.size is 2, and should be 1");
    }

    #[test]
    fn a_second_object_of_a_generated_name_is_told_by_its_count() {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "key-", "namespace": "ops"}});
        let (once, twice) = (Snapshot::of(std::slice::from_ref(&secret)), Snapshot::of(&[secret.clone(), secret]));
        let expected =
            json!([{"kind": "Secret", "metadata": {"name": {"$regex": "^key-.*$"}, "namespace": "ops"}, "$count": 1}]);
        assert_eq!(once.expectation(&once.differences(&twice, &Noise::default()))["objects"], expected);
    }
}
