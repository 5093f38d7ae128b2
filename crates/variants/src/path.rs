//! A place in an object, or with `[*]` a field of a schema.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// Any item of a list, or value of a map.
    Each,
}

/// Displays as `spec.a[0].b`, and a key that is no plain word as `labels["example.org/a"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Segment>);

impl Path {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut path, mut rest) = (Self::default(), text);
        while !rest.is_empty() {
            let (segment, after) = if rest.starts_with("[\"") {
                let mut strings = serde_json::Deserializer::from_str(&rest[1..]).into_iter::<String>();
                (Segment::Key(strings.next()?.ok()?), rest[1 + strings.byte_offset()..].strip_prefix(']')?)
            } else if let Some(inside) = rest.strip_prefix('[') {
                let (index, after) = inside.split_once(']')?;
                (if index == "*" { Segment::Each } else { Segment::Index(index.parse().ok()?) }, after)
            } else {
                let word = if path.0.is_empty() { rest } else { rest.strip_prefix('.')? };
                let (key, after) = word.split_at(word.find(['.', '[']).unwrap_or(word.len()));
                (Segment::Key(Some(key).filter(|key| !key.is_empty())?.into()), after)
            };
            path.0.push(segment);
            rest = after;
        }
        Some(path)
    }

    pub fn join(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(Segment::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(Segment::Index(index))
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, parent)| Self(parent.to_vec()))
    }

    /// The last key.
    pub fn name(&self) -> &str {
        self.keys().next_back().unwrap_or_default()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            _ => None,
        })
    }

    /// Whether this is `other` or lies below it. `[*]` in either stands for any one segment.
    pub fn starts_with(&self, other: &Self) -> bool {
        let agree = |(a, b): (&Segment, &Segment)| a == b || *a == Segment::Each || *b == Segment::Each;
        self.0.len() >= other.0.len() && self.0.iter().zip(&other.0).all(agree)
    }

    /// Whether one of the two holds the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, segment| segment.get(value))
    }

    pub fn get_mut<'a>(&self, object: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(object, |value, segment| segment.get_mut(value))
    }

    /// The places that this field has or could have in an object: each `[*]` becomes the items that are there.
    pub fn within(&self, object: &Value) -> Vec<Self> {
        self.0.iter().fold(vec![Self::default()], |places, segment| match segment {
            Segment::Each => places.iter().flat_map(|place| place.children(object)).collect(),
            _ => places.iter().map(|place| place.join(segment.clone())).collect(),
        })
    }

    /// The items or entries that an object has here.
    pub fn children(&self, object: &Value) -> Vec<Self> {
        match self.get(object) {
            Some(Value::Array(items)) => (0..items.len()).map(|index| self.index(index)).collect(),
            Some(Value::Object(map)) => map.keys().map(|key| self.key(key)).collect(),
            _ => Vec::new(),
        }
    }

    /// As a JSON pointer.
    pub fn pointer(&self) -> String {
        let token = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
            Segment::Each => "/*".into(),
        };
        self.0.iter().map(token).collect()
    }
}

impl Segment {
    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Index(index) => value.get(index),
            Self::Each => None,
        }
    }

    pub fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => value.get_mut(key),
            Self::Index(index) => value.get_mut(index),
            Self::Each => None,
        }
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_$".contains(c));
        self.0.iter().enumerate().try_for_each(|(position, segment)| match segment {
            Segment::Key(key) if is_word(key) => write!(out, "{}{key}", if position == 0 { "" } else { "." }),
            Segment::Key(key) => write!(out, "[{}]", Value::from(key.as_str())),
            Segment::Index(index) => write!(out, "[{index}]"),
            Segment::Each => out.write_str("[*]"),
        })
    }
}
