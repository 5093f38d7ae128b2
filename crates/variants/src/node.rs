//! Reads one node of a structural schema. It is a view of the JSON, so a large CRD costs nothing until it is walked.

use kubetrial_model::Json;
use serde_json::Value;

use crate::Segment;

/// A keyword that is never sent to a server: values that satisfy the node's CEL rules, which this crate cannot evaluate.
pub const EXAMPLES: &str = "x-kubetrial-examples";

#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub json: &'a Value,
    /// The property that it describes, or whose element it is. It hints at the values that make sense.
    pub name: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
    Any,
}

impl Type {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            Value::String(_) => Self::String,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::Bool(_) => Self::Boolean,
            Value::Null => Self::Any,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::IntOrString => "integer or string",
            Self::Any => "any",
        }
    }

    /// Whether every value of `other` is one of this type.
    pub fn includes(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Any, _) | (Self::Number | Self::IntOrString, Self::Integer) | (Self::IntOrString, Self::String)
            )
    }
}

impl<'a> Node<'a> {
    pub fn new(json: &'a Value, name: &'a str) -> Self {
        Self { json, name }
    }

    pub fn ty(self) -> Type {
        let named = [Type::Object, Type::Array, Type::String, Type::Integer, Type::Number, Type::Boolean];
        let word = self.json["type"].text();
        let untyped = || if self.json["x-kubernetes-int-or-string"] == true { Type::IntOrString } else { Type::Any };
        named.into_iter().find(|ty| ty.word() == word).unwrap_or_else(untyped)
    }

    pub fn properties(self) -> impl Iterator<Item = Node<'a>> {
        self.json["properties"].as_object().into_iter().flatten().map(|(name, json)| Node { json, name })
    }

    pub fn property(self, name: &str) -> Option<Self> {
        self.json["properties"].as_object()?.get_key_value(name).map(|(name, json)| Self { json, name })
    }

    /// A list's items, or a map's values.
    pub fn element(self) -> Option<Self> {
        let json = ["items", "additionalProperties"].iter().map(|key| &self.json[key]).find(|json| json.is_object())?;
        Some(Self { json, ..self })
    }

    pub fn child(self, segment: &Segment) -> Option<Self> {
        match segment {
            Segment::Key(key) => self.property(key).or_else(|| self.element()),
            _ => self.element(),
        }
    }

    /// It keeps fields that it does not describe.
    pub fn is_open(self) -> bool {
        self.json["x-kubernetes-preserve-unknown-fields"] == true || self.json["additionalProperties"] == true
    }

    pub fn required(self) -> impl Iterator<Item = &'a str> {
        self.json["required"].items().iter().map(Json::text)
    }

    /// Whether an author must give this property. The server fills in a default before it validates.
    pub fn requires(self, name: &str) -> bool {
        self.required().any(|required| required == name) && self.property(name).and_then(Self::default).is_none()
    }

    pub fn default(self) -> Option<&'a Value> {
        self.json.get("default").filter(|default| !default.is_null())
    }

    /// Its `enum`.
    pub fn choices(self) -> &'a [Value] {
        self.json["enum"].items()
    }

    /// Its [`EXAMPLES`], which take precedence over generated values.
    pub fn examples(self) -> &'a [Value] {
        self.json[EXAMPLES].items()
    }

    /// The entries of its `x-kubernetes-validations`.
    pub fn rules(self) -> &'a [Value] {
        self.json["x-kubernetes-validations"].items()
    }

    /// `atomic`, `set` or `map`.
    pub fn list_type(self) -> &'a str {
        self.json["x-kubernetes-list-type"].as_str().unwrap_or("atomic")
    }

    pub fn list_keys(self) -> impl Iterator<Item = &'a str> {
        self.json["x-kubernetes-list-map-keys"].items().iter().map(Json::text)
    }

    /// The least and the greatest number of characters, items or entries.
    pub fn size(self) -> (usize, Option<usize>) {
        let [least, most] = match self.ty() {
            Type::Array => ["minItems", "maxItems"],
            Type::Object => ["minProperties", "maxProperties"],
            _ => ["minLength", "maxLength"],
        };
        let count = |keyword| self.json.get(keyword).and_then(Value::as_u64).map(|count| count as usize);
        (count(least).unwrap_or(0), count(most))
    }

    /// Whether the name has one of these words, as `nodePort` has `port` and `support` has not.
    pub(crate) fn is_about(self, words: &[&str]) -> bool {
        let mut spaced = String::new();
        for (before, letter) in std::iter::once(' ').chain(self.name.chars()).zip(self.name.chars()) {
            spaced.extend((letter.is_uppercase() && !before.is_uppercase()).then_some(' '));
            spaced.push(letter.to_ascii_lowercase());
        }
        let is_listed =
            |word: &str| words.contains(&word) || word.strip_suffix('s').is_some_and(|one| words.contains(&one));
        spaced.split([' ', '_', '-']).any(is_listed)
    }
}
