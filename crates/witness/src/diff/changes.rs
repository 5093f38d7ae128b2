//! The differences between two versions of a CRD that may break an object. A plain loosening is none.

use kubetrial_model::Json;
use kubetrial_variants::{Node, Path, Segment, Type};
use serde_json::{Value, json};

use crate::cel::Expr;
use crate::version::{Version, entry_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// As in `v1`.
    pub version: String,
    /// With `[*]` for items. Empty for the whole object.
    pub field: Path,
    pub kind: Kind,
    /// As in `maximum is now 5, and was 10`.
    pub words: String,
    /// Where it is in the new CRD, as a JSON pointer. For what was removed, that is its holder.
    pub pointer: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Unserved,
    Required,
    /// A schema with only the keywords that changed.
    Narrowed(Value),
    Format,
    /// Its entry of `x-kubernetes-validations`.
    Rule(Value),
    Pruned,
    Default,
    NotNullable,
    /// It matters to clients, and no object can show it.
    Behaviour,
    /// No difference of the schemas explains it, but an object has shown it.
    Unexplained,
}

/// Each keyword, whether a greater number admits more, and the keyword that makes it exclusive.
pub const BOUNDS: [(&str, bool, &str); 8] = [
    ("maximum", true, "exclusiveMaximum"),
    ("minimum", false, "exclusiveMinimum"),
    ("maxLength", true, ""),
    ("minLength", false, ""),
    ("maxItems", true, ""),
    ("minItems", false, ""),
    ("maxProperties", true, ""),
    ("minProperties", false, ""),
];
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";

pub fn served(crd: &Value) -> impl Iterator<Item = &str> {
    crd["spec"]["versions"].items().iter().filter(|entry| entry["served"] == true).map(|entry| entry["name"].text())
}

pub fn storage(crd: &Value) -> &str {
    crd["spec"]["versions"].items().iter().find(|entry| entry["storage"] == true).map_or("", |it| it["name"].text())
}

pub fn has_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// For each version that the old CRD serves. `new` is null if the CRD is gone.
pub fn changes(old: &Value, new: &Value) -> Vec<Change> {
    let mut all = Vec::new();
    for version in served(old) {
        let mut walk = Walk { version, changes: Vec::new() };
        walk.version(old, new);
        all.append(&mut walk.changes);
    }
    all
}

struct Walk<'a> {
    version: &'a str,
    changes: Vec<Change>,
}

/// A field, and its node in the new CRD.
struct At {
    field: Path,
    pointer: String,
}

impl At {
    fn root(index: usize) -> Self {
        Self { field: Path::default(), pointer: format!("/spec/versions/{index}/schema/openAPIV3Schema") }
    }

    fn keyword(&self, keyword: &str) -> Self {
        Self { field: self.field.clone(), pointer: format!("{}/{keyword}", self.pointer) }
    }

    /// The keyword's place if the new node has it, and else the node's.
    fn keyword_of(&self, new: Node, keyword: &str) -> Self {
        let pointer = new.json.get(keyword).map_or(self.pointer.clone(), |_| self.keyword(keyword).pointer);
        Self { field: self.field.clone(), pointer }
    }

    fn child(&self, new: Node, segment: Segment) -> Self {
        let below = match &segment {
            Segment::Key(key) if new.property(key).is_some() => Path::default().key("properties").key(key).pointer(),
            _ if new.element().is_none() => String::new(),
            _ if new.ty() == Type::Array => "/items".into(),
            _ => "/additionalProperties".into(),
        };
        Self { field: self.field.join(segment), pointer: format!("{}{below}", self.pointer) }
    }
}

impl Walk<'_> {
    fn add(&mut self, at: At, kind: Kind, words: impl Into<String>) {
        let At { field, pointer } = at;
        self.changes.push(Change { version: self.version.into(), field, kind, words: words.into(), pointer });
    }

    fn version(&mut self, old_crd: &Value, new_crd: &Value) {
        let whole = |pointer: String| At { field: Path::default(), pointer };
        let Some((index, entry)) = entry_of(new_crd, self.version) else {
            let words = if new_crd.is_null() { "the CRD is removed" } else { "the version is removed" };
            return self.add(whole("/spec/versions".into()), Kind::Unserved, words);
        };
        let version = whole(format!("/spec/versions/{index}"));
        if entry["served"] != true {
            return self.add(version.keyword("served"), Kind::Unserved, "the version is no longer served");
        }
        let (old, new) = (Version::of(old_crd, self.version), Version::of(new_crd, self.version));
        self.node(old.schema.root(), new.schema.root(), &At::root(index));

        if old.has_status != new.has_status {
            let at = At { field: Path::default().key("status"), pointer: version.pointer.clone() };
            self.add(
                at,
                Kind::Pruned,
                format!("is {} a subresource", if new.has_status { "now" } else { "no longer" }),
            );
        }
        let has_scale =
            |crd| entry_of(crd, self.version).is_some_and(|(_, it)| it["subresources"]["scale"].is_object());
        if has_scale(old_crd) && !has_scale(new_crd) {
            self.add(version, Kind::Behaviour, "the subresource scale is removed");
        }
        // Without a webhook, an object keeps only the fields that the storage version has too.
        let kept_as = storage(new_crd);
        if kept_as != storage(old_crd) && kept_as != self.version && !has_conversion_webhook(new_crd) {
            let mut stored = Walk { version: self.version, changes: Vec::new() };
            let root = At::root(entry_of(new_crd, kept_as).map_or(index, |(index, _)| index));
            stored.node(old.schema.root(), Version::of(new_crd, kept_as).schema.root(), &root);
            stored.changes.retain(|it| it.kind == Kind::Pruned && self.changes.iter().all(|own| own.field != it.field));
            let words = format!("is not in {kept_as}, the new storage version");
            self.changes.extend(stored.changes.into_iter().map(|change| Change { words: words.clone(), ..change }));
        }
    }

    fn node(&mut self, old: Node, new: Node, at: &At) {
        if old.json == new.json {
            return;
        }
        if !new.ty().includes(old.ty()) {
            let keyword = if new.ty() == Type::IntOrString { "x-kubernetes-int-or-string" } else { "type" };
            let words = format!("type is now {}, and was {}", new.ty().word(), old.ty().word());
            self.add(at.keyword(keyword), Kind::Narrowed(json!({keyword: new.json[keyword]})), words);
            if !old.ty().includes(new.ty()) || old.ty() == Type::Any {
                return;
            }
        }
        self.keywords(old, new, at);
        self.merging(old, new, at);
        for (index, entry) in new.rules().iter().enumerate() {
            let tree = |entry: &Value| (Expr::parse(entry["rule"].text()), entry["optionalOldSelf"] == true);
            if !old.rules().contains(entry) && old.rules().iter().all(|known| tree(known) != tree(entry)) {
                let words = format!("has a new or changed rule, {}", entry["rule"].text());
                self.add(
                    at.keyword(&format!("x-kubernetes-validations/{index}/rule")),
                    Kind::Rule(entry.clone()),
                    words,
                );
            }
        }
        let is_given_anyway = |name| at.field.0.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name);
        for (index, name) in new.required().enumerate() {
            if new.requires(name) && !old.requires(name) && !is_given_anyway(name) {
                let at = At { field: at.field.key(name), ..at.keyword(&format!("required/{index}")) };
                self.add(at, Kind::Required, "is now required");
            }
        }
        self.children(old, new, at);
    }

    fn keywords(&mut self, old: Node, new: Node, at: &At) {
        let words = |keyword: &str| match (old.json.get(keyword), &new.json[keyword]) {
            (Some(before), now) => format!("{keyword} is now {}, and was {}", plain(now), plain(before)),
            (None, now) => format!("{keyword} is now {}", plain(now)),
        };
        let is_new = |keyword: &str| new.json.get(keyword).is_some_and(|now| *now != old.json[keyword]);
        let narrowed = |keyword: &str| Kind::Narrowed(json!({keyword: new.json[keyword]}));
        for (keyword, _, exclusive) in BOUNDS.into_iter().filter(|bound| is_tighter(old, new, *bound)) {
            let only = Kind::Narrowed(json!({keyword: new.json[keyword], exclusive: new.json[exclusive]}));
            match is_new(keyword) {
                true => self.add(at.keyword(keyword), only, words(keyword)),
                false => self.add(at.keyword(exclusive), only, format!("{keyword} is now exclusive")),
            }
        }
        let lost: Vec<_> = old.choices().iter().filter(|choice| !new.choices().contains(choice)).map(plain).collect();
        if !new.choices().is_empty() && (old.choices().is_empty() || !lost.is_empty()) {
            let words = if lost.is_empty() { words("enum") } else { format!("enum no longer has {}", lost.join(", ")) };
            self.add(at.keyword("enum"), narrowed("enum"), words);
        }
        for keyword in ["pattern", "multipleOf"].into_iter().filter(|keyword| is_new(keyword)) {
            self.add(at.keyword(keyword), narrowed(keyword), words(keyword));
        }
        // The branches of an int-or-string only repeat its type.
        let has_branches = |keyword: &&str| is_new(keyword) && (*keyword != "anyOf" || new.ty() != Type::IntOrString);
        for keyword in ["allOf", "anyOf", "oneOf", "not"].into_iter().filter(has_branches) {
            self.add(at.keyword(keyword), narrowed(keyword), format!("has a new or changed {keyword}"));
        }
        if is_new("format") && !["int64", "double"].contains(&new.json["format"].text()) {
            self.add(at.keyword("format"), Kind::Format, words("format"));
        }
        if old.json["nullable"] == true && new.json["nullable"] != true {
            self.add(at.keyword_of(new, "nullable"), Kind::NotNullable, "is no longer nullable");
        }
        if new.json[EMBEDDED] == true && old.json[EMBEDDED] != true {
            let kind = Kind::Narrowed(json!({"required": ["apiVersion", "kind"]}));
            self.add(at.keyword(EMBEDDED), kind, "is now an embedded resource");
        }
    }

    /// What tells a list's items apart, and how server-side apply merges a list or a map.
    fn merging(&mut self, old: Node, new: Node, at: &At) {
        let identity = |node: Node| match node.list_type() {
            "map" => format!("map by {}", node.list_keys().collect::<Vec<_>>().join(", ")),
            other => other.into(),
        };
        let item_type = |node: Node| node.element().map(Node::ty);
        if new.ty() == Type::Array && identity(old) != identity(new) && item_type(old) == item_type(new) {
            let keeps_keys = old.list_type() == "map" && old.list_keys().all(|key| new.list_keys().any(|it| it == key));
            let kind = match new.list_type() == "atomic" || keeps_keys {
                true => Kind::Behaviour,
                false => Kind::Narrowed(json!({LIST_TYPE: new.json[LIST_TYPE], LIST_KEYS: new.json[LIST_KEYS]})),
            };
            let words = format!("list type is now {}, and was {}", identity(new), identity(old));
            self.add(at.keyword_of(new, LIST_TYPE), kind, words);
        }
        if new.json[MAP_TYPE] == "atomic" && old.json[MAP_TYPE] != "atomic" {
            self.add(at.keyword(MAP_TYPE), Kind::Behaviour, "map type is now atomic");
        }
    }

    fn children(&mut self, old: Node, new: Node, at: &At) {
        let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
        let unknown = |holder: Node| holder.is_open().then_some(Node::new(&anything, ""));
        let added = new.properties().filter(|child| old.property(child.name).is_none());
        let names = old.properties().chain(added).map(|child| Segment::Key(child.name.into()));
        for segment in names.chain([Segment::Each]) {
            let Some(before) = old.child(&segment).or(unknown(old)) else { continue };
            let below = at.child(new, segment.clone());
            let name = below.field.name();
            match new.child(&segment).or(unknown(new)) {
                None if segment == Segment::Each => self.add(below, Kind::Pruned, "other fields are no longer kept"),
                None => self.add(below, Kind::Pruned, "is removed"),
                Some(now) => {
                    if before.default() != now.default() && !old.requires(name) && !new.requires(name) {
                        let shown = |node: Node| node.default().map_or("none".into(), Value::to_string);
                        let words = format!("default is now {}, and was {}", shown(now), shown(before));
                        self.add(below.keyword_of(now, "default"), Kind::Default, words);
                    }
                    self.node(before, now, &below);
                }
            }
        }
    }
}

pub fn is_tighter(old: Node, new: Node, (keyword, is_upper, exclusive): (&str, bool, &str)) -> bool {
    // The greater, the tighter.
    let strictness = |node: Node| {
        let unset = (keyword.starts_with("min") && keyword != "minimum").then_some(0.0);
        let bound = node.json[keyword].as_f64().or(unset)?;
        Some((if is_upper { -bound } else { bound }, node.json[exclusive] == true))
    };
    strictness(new) > strictness(old)
}

fn plain(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), Into::into)
}
