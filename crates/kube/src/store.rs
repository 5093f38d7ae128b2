//! A copy of some of the cluster's objects. It only moves forward in time, so a late event cannot undo a newer read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kubetrial_model::{Entry, Key, Kind};
use serde_json::Value;

/// An object's new state, or `None` once it is gone.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: Key,
    pub entry: Option<Entry>,
}

#[derive(Clone, Default)]
pub struct Store {
    /// By kind, namespace and name.
    objects: BTreeMap<Kind, BTreeMap<String, BTreeMap<String, Entry>>>,
    /// By the owner's UID.
    owned: HashMap<String, BTreeSet<Key>>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.objects.get(&key.kind)?.get(&key.namespace)?.get(&key.name)
    }

    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Entry> + use<'_> {
        self.objects.get(kind).into_iter().flat_map(BTreeMap::values).flat_map(BTreeMap::values)
    }

    /// An empty `namespace` is all of them.
    pub fn within(&self, kind: &Kind, namespace: &str) -> Vec<&Entry> {
        if namespace.is_empty() {
            return self.all(kind).collect();
        }
        self.objects.get(kind).and_then(|all| all.get(namespace)).into_iter().flat_map(BTreeMap::values).collect()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.objects.keys()
    }

    pub fn owned_by(&self, uid: &str) -> impl Iterator<Item = (&Key, &Entry)> + use<'_> {
        self.owned.get(uid).into_iter().flatten().filter_map(|key| Some((key, self.get(key)?)))
    }

    /// Holds exactly these objects of this kind, in `namespace` or in all.
    pub(crate) fn replace(&mut self, kind: &Kind, namespace: &str, objects: Vec<Value>) {
        let known = self.within(kind, namespace).into_iter().map(|entry| (kind.key_of(&entry.object), None));
        let mut changes: BTreeMap<Key, Option<Entry>> = known.collect();
        for object in objects {
            let key = kind.key_of(&object);
            changes.insert(key.clone(), Some(Entry::new(object, self.get(&key))));
        }
        changes.into_iter().for_each(|(key, entry)| self.apply(&Change { key, entry }));
    }

    pub fn apply(&mut self, Change { key, entry }: &Change) {
        if !self.objects.contains_key(&key.kind) {
            self.objects.insert(key.kind.clone(), BTreeMap::new());
        }
        let Some(namespaces) = self.objects.get_mut(&key.kind) else { return };
        let names = namespaces.entry(key.namespace.clone()).or_default();
        let replaced = match entry {
            Some(entry) => names.insert(key.name.clone(), entry.clone()),
            None => names.remove(&key.name),
        };
        if names.is_empty() {
            namespaces.remove(&key.namespace);
        }
        for owner in replaced.iter().flat_map(Entry::owners) {
            if self.owned.get_mut(owner).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.owned.remove(owner);
            }
        }
        for owner in entry.iter().flat_map(Entry::owners) {
            self.owned.entry(owner.to_owned()).or_default().insert(key.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use kubetrial_model::kind;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_removed_object_leaves_its_owners_list() {
        let pod = json!({"metadata": {"name": "p", "namespace": "n", "ownerReferences": [{"uid": "job"}]}});
        let (mut store, key) = (Store::default(), kind::POD.key_of(&pod));
        store.apply(&Change { key: key.clone(), entry: Some(Entry::new(pod, None)) });
        assert_eq!(store.owned_by("job").count(), 1);
        store.apply(&Change { key, entry: None });
        assert!(store.owned.is_empty());
    }
}
