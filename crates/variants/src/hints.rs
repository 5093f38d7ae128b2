//! What the caller knows beyond the schema. An input that reuses a name which the operator puts into its children
//! collides with it, and no schema says which names those are.

use itertools::Itertools;
use kubetrial_model::Json;
use serde_json::Value;

use crate::Path;

#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// See [`Hints::names_in`].
    pub names: Vec<Name>,
    /// Nothing at or below these is varied. What holds them may still be removed or replaced.
    pub leave_alone: Vec<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub role: Role,
    pub text: String,
}

/// What a name names. It is tried in the fields that seem to name the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Variable,
    Container,
    Volume,
    MountPath,
    PortName,
    /// In decimal digits.
    PortNumber,
    Label,
    Annotation,
    /// A key of a ConfigMap.
    Setting,
}

impl Hints {
    /// The names in the objects that an operator made.
    pub fn names_in<'a>(children: impl IntoIterator<Item = &'a Value>) -> Vec<Name> {
        let mut names = Vec::new();
        for child in children {
            collect(child, &mut names);
            if child.kind() == "ConfigMap" {
                names.extend(keys(&child["data"], Role::Setting));
            }
        }
        names.into_iter().unique().collect()
    }

    pub(crate) fn named(&self, role: Role) -> impl Iterator<Item = &str> {
        self.names.iter().filter(move |name| name.role == role).map(|name| name.text.as_str())
    }
}

const LISTED: [(&str, &str, Role); 8] = [
    ("env", "name", Role::Variable),
    ("containers", "name", Role::Container),
    ("initContainers", "name", Role::Container),
    ("volumes", "name", Role::Volume),
    ("volumeMounts", "mountPath", Role::MountPath),
    ("ports", "name", Role::PortName),
    ("ports", "port", Role::PortNumber),
    ("ports", "containerPort", Role::PortNumber),
];

fn collect(value: &Value, names: &mut Vec<Name>) {
    for (list, key, role) in LISTED {
        let found = value[list].items().iter().map(|item| &item[key]).filter(|name| !name.is_null());
        names.extend(found.map(|name| Name { role, text: name.as_str().map_or_else(|| name.to_string(), Into::into) }));
    }
    names.extend(keys(&value["metadata"]["labels"], Role::Label));
    names.extend(keys(&value["metadata"]["annotations"], Role::Annotation));
    let entries = value.as_object().into_iter().flatten().filter(|(key, _)| !["metadata", "status"].contains(&&***key));
    entries.map(|(_, child)| child).chain(value.items()).for_each(|child| collect(child, names));
}

fn keys(map: &Value, role: Role) -> impl Iterator<Item = Name> {
    map.as_object().into_iter().flatten().map(move |(key, _)| Name { role, text: key.clone() })
}

impl Role {
    /// What the string or number at this place may name. For a map, `place` ends with its key.
    pub(crate) fn at(place: &Path, is_key: bool) -> Option<Self> {
        let mut keys = place.keys().rev().map(str::to_lowercase).skip(is_key.into());
        let (own, parent) = (keys.next()?, keys.next().unwrap_or_default());
        let holder = if !is_key && ["name", "key"].contains(&&*own) { &parent } else { &own };
        let is_entry = is_key || *holder == parent;
        let roles = [
            (is_entry, "env", Self::Variable),
            (is_entry, "label", Self::Label),
            (is_entry, "annotation", Self::Annotation),
            (true, "mountpath", Self::MountPath),
            (is_entry, "container", Self::Container),
            (is_entry, "sidecar", Self::Container),
            (is_entry, "volume", Self::Volume),
            (is_entry, "ports", Self::PortName),
            (true, "portname", Self::PortName),
            (is_entry, "listener", Self::PortName),
            (is_key, "", Self::Setting),
        ];
        roles.into_iter().find(|(applies, word, _)| *applies && holder.contains(word)).map(|(.., role)| role)
    }
}
