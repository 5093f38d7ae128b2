//! Whole values for a node: the least that it allows, an ordinary one, and lists and maps of distinct items.

use kubetrial_model::Json;
use serde_json::{Map, Value, json};

use crate::{Node, Type, embedded};

/// No list or map is filled beyond this.
pub(crate) const MOST_ITEMS: usize = 200;

impl<'a> Node<'a> {
    /// As small as the schema allows, though a string is not empty.
    pub fn least(self) -> Value {
        match self.ty() {
            Type::Object if self.choices().is_empty() => self.object(Self::least),
            Type::Array if self.size().0 == 0 => json!([]),
            _ => self.usual(0),
        }
    }

    /// Small, but as a user would write it: a list has an item, and a pod a container. Another `number` gives another
    /// value, where the schema leaves a choice.
    pub fn usual(self, number: usize) -> Value {
        match self.examples().first() {
            Some(list @ Value::Array(_)) => return list.clone(),
            Some(object @ Value::Object(_)) => return self.renamed(object, number, &[]),
            _ => {}
        }
        if let Some(example) = embedded::examples(self).next() {
            return self.renamed(&example, number, &[]);
        }
        match self.ty() {
            Type::Object if self.choices().is_empty() => self.object(|child| child.usual(number)),
            Type::Array => self.grown(&json!([]), self.size().0.max(1).min(self.size().1.unwrap_or(usize::MAX))),
            Type::Any if self.choices().is_empty() && self.is_open() => json!({}),
            _ => self
                .ordinary_scalars()
                .take(number + 1)
                .last()
                .or_else(|| self.default().cloned())
                .unwrap_or(json!("a")),
        }
    }

    /// What an edit below it starts from. The default is what the object has had so far.
    pub(crate) fn as_ancestor(self) -> Value {
        match self.default() {
            Some(default) => default.clone(),
            None if self.ty() == Type::Array && self.size().0 == 0 && self.examples().is_empty() => json!([]),
            None => self.usual(0),
        }
    }

    /// An object with all of its own fields.
    pub(crate) fn full(self, present: Option<&Value>) -> Value {
        let mut object = present.filter(|present| present.is_object()).cloned().unwrap_or_else(|| self.usual(0));
        if let Value::Object(map) = &mut object {
            for child in embedded::varied(self) {
                map.entry(child.name).or_insert_with(|| child.default().cloned().unwrap_or_else(|| child.usual(0)));
            }
        }
        object
    }

    fn object(self, fill: impl Fn(Self) -> Value) -> Value {
        let first = |keyword: &str| self.json[keyword].items().first();
        let branches = self.json["allOf"].items().iter().chain(first("oneOf")).chain(first("anyOf"));
        let chosen = branches.flat_map(|branch| Node::new(branch, "").required());
        let mut map = Map::new();
        for name in self.required().filter(|name| self.requires(name)).chain(chosen) {
            map.insert(name.into(), self.property(name).or_else(|| self.element()).map_or(json!("a"), &fill));
        }
        if self.json["x-kubernetes-embedded-resource"] == true {
            map.insert("apiVersion".into(), "v1".into());
            map.insert("kind".into(), "ConfigMap".into());
        }
        let least = self.size().0;
        for child in self.properties() {
            if map.len() < least {
                map.entry(child.name).or_insert_with(|| fill(child));
            }
        }
        self.grown(&map.into(), least)
    }

    /// A list or a map with distinct items added, until it has `count`. They take after its first item.
    pub fn grown(self, present: &Value, count: usize) -> Value {
        let Some(element) = self.element() else { return present.clone() };
        let count = count.min(MOST_ITEMS);
        if let Value::Object(map) = present {
            let mut map = map.clone();
            for key in (0..2 * count).map(|number| self.map_key(number)) {
                if map.len() < count {
                    map.entry(key).or_insert_with(|| element.usual(0));
                }
            }
            return map.into();
        }
        let keys: Vec<_> = self.list_keys().collect();
        let mut items = present.items().to_vec();
        if items.is_empty() && count > 0 {
            items.push(element.with_keys(element.usual(0), &keys));
        }
        let identity = |item: &Value| match &keys[..] {
            [] => item.clone(),
            keys => keys.iter().map(|key| item[key].clone()).collect(),
        };
        let mut taken: Vec<_> = items.iter().map(identity).collect();
        for number in 1..2 * count {
            if items.len() >= count {
                break;
            }
            let item = element.renamed(&items[0], number, &keys);
            if !taken.contains(&identity(&item)) {
                taken.push(identity(&item));
                items.push(item);
            }
        }
        // Some items leave no choice.
        while items.len() < count {
            items.push(items[0].clone());
        }
        items.into()
    }

    pub fn map_key(self, number: usize) -> String {
        let resources = ["cpu", "memory"].get(number).filter(|_| self.element().is_some_and(Self::is_quantity));
        match (resources, number) {
            (Some(&resource), _) => resource.into(),
            (None, ..26) => char::from(b'a' + number as u8).into(),
            _ => format!("a{number}"),
        }
    }

    fn with_keys(self, mut item: Value, keys: &[&str]) -> Value {
        for key in keys.iter().filter_map(|key| self.property(key)).filter(|key| key.default().is_none()) {
            if let Value::Object(map) = &mut item {
                map.entry(key.name).or_insert_with(|| key.usual(0));
            }
        }
        item
    }

    /// A copy of an item, in which what tells items apart has its `number`th value.
    fn renamed(self, item: &Value, number: usize, keys: &[&str]) -> Value {
        let Value::Object(map) = item else { return if number == 0 { item.clone() } else { self.usual(number) } };
        let is_scalar = |child: &Self| !matches!(child.ty(), Type::Object | Type::Array | Type::Any);
        let present = || self.properties().filter(|child| map.contains_key(child.name)).filter(is_scalar);
        let is_identity = |child: &Self| {
            keys.contains(&child.name)
                || ["key", "mountPath", "port", "containerPort"].contains(&child.name)
                || child.name == "name"
                || (child.is_about(&["name", "id"]) && self.requires(child.name))
        };
        let mut identities: Vec<_> = present().filter(is_identity).collect();
        if identities.is_empty() {
            identities.extend(keys.iter().filter_map(|key| self.property(key)).chain(present()).take(1));
        }
        let mut item = item.clone();
        for child in identities.into_iter().filter(|_| number > 0) {
            item[child.name] = child.usual(number);
        }
        item
    }
}
