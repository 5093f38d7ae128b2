//! Strings and numbers for a field: those that its users would write, and those at its edges.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{Node, Type};

/// The formats that the API server checks.
const FORMATS: &[(&[&str], &[&str])] = &[
    (&["date-time", "datetime"], &["2030-01-02T03:04:05Z", "1970-01-01T00:00:00Z"]),
    (&["date"], &["2030-01-02", "1970-01-01"]),
    (&["duration"], &["30s", "1h", "0s"]),
    (&["uri"], &["https://a.example/a", "https://b.example:8443/b?c=d", "/a"]),
    (&["email"], &["a@a.example", "b@b.example"]),
    (&["hostname", "k8s-long-name"], &["a.example", "b"]),
    (&["k8s-short-name"], &["a", "b"]),
    (&["ipv4"], &["192.0.2.1", "192.0.2.2"]),
    (&["ipv6"], &["2001:db8::1", "2001:db8::2"]),
    (&["cidr"], &["192.0.2.0/24", "2001:db8::/32"]),
    (&["mac"], &["00:00:5e:00:53:01", "00:00:5e:00:53:02"]),
    (&["uuid", "uuid4"], &["9b2f6c1e-4d3a-4b5c-8d7e-0f1a2b3c4d5e", "1c7d8e9f-0a1b-4c2d-9e3f-4a5b6c7d8e9f"]),
    (&["uuid3"], &["9b2f6c1e-4d3a-3b5c-8d7e-0f1a2b3c4d5e"]),
    (&["uuid5"], &["9b2f6c1e-4d3a-5b5c-8d7e-0f1a2b3c4d5e"]),
    (&["byte"], &["YQ==", "Yg=="]),
    (&["hexcolor"], &["#aabbcc", "#000"]),
    (&["rgbcolor"], &["rgb(1,2,3)"]),
    (&["bsonobjectid"], &["507f1f77bcf86cd799439011"]),
    (&["isbn", "isbn10"], &["0321751043"]),
    (&["isbn13"], &["978-0321751041"]),
    (&["creditcard"], &["4111111111111111"]),
    (&["ssn"], &["000-00-0000"]),
];

/// Go types that a schema shows as plain strings, by a word of the field's name. An operator cannot even decode
/// another value of some, so no other is tried. Addresses are of those kept for examples, which lead nowhere.
const CONVENTIONS: &[(&[&str], &[&str])] = &[
    (&["pull"], &["IfNotPresent", "Always"]),
    (&["restart"], &["OnFailure", "Never", "Always"]),
    (&["protocol"], &["TCP", "UDP"]),
    (&["access"], &["ReadWriteOnce", "ReadWriteMany"]),
    (&["timeout", "interval", "duration", "period", "ttl", "delay"], &["30s", "1h", "0s"]),
];

/// What users write in a free string, by a word of the field's name.
const HABITS: &[(&[&str], &[&str])] = &[
    (&["name"], &["a", "b"]),
    (&["image"], &["app", "registry.example:5000/app:2"]),
    (&["schedule", "cron"], &["0 3 1 1 *", "@yearly"]),
    (&["size", "storage", "memory", "capacity"], &["1Gi", "2Gi"]),
    (&["cpu"], &["100m", "1"]),
    (&["version", "tag"], &["1.2.3", "v2"]),
    (&["url", "uri", "endpoint"], &["https://a.example/a", "https://b.example:8443"]),
    (&["host", "hostname", "domain", "address", "registry", "repository"], &["a.example", "b.example"]),
    (&["ip"], &["192.0.2.1", "192.0.2.2"]),
    (&["cidr"], &["192.0.2.0/24", "198.51.100.0/24"]),
    (&["path", "dir", "directory", "root"], &["/a", "/b"]),
];

/// Numbers of pods and the like. A huge one would only flood the cluster.
const COUNTS: &[&str] = &[
    "replica",
    "count",
    "num",
    "number",
    "size",
    "instance",
    "node",
    "host",
    "worker",
    "member",
    "shard",
    "pod",
    "parallelism",
    "completion",
    "partition",
    "server",
    "trial",
];

const LONGEST_STRING: usize = 65_536;

impl Node<'_> {
    /// Distinct values that it admits, the most ordinary first.
    pub fn ordinary_scalars(self) -> impl Iterator<Item = Value> {
        let candidates: Box<dyn Iterator<Item = Value>> = match self.ty() {
            _ if !self.choices().is_empty() => Box::new(self.choices().iter().cloned()),
            Type::Boolean => Box::new([true, false].into_iter().map(Value::from)),
            Type::Integer | Type::Number => Box::new(self.ordinary_numbers()),
            Type::IntOrString if !self.is_quantity() => {
                Box::new(self.ordinary_numbers().chain(self.ordinary_strings()))
            }
            _ => Box::new(self.ordinary_strings()),
        };
        let candidates = self.examples().iter().cloned().chain(candidates);
        candidates.filter(move |value| !value.is_null() && self.admits(value)).unique()
    }

    fn ordinary_numbers(self) -> impl Iterator<Item = Value> {
        let step = self.json["multipleOf"].as_f64().unwrap_or(1.0);
        let (least, most) = (self.json["minimum"].as_f64(), self.json["maximum"].as_f64());
        let wanted: f64 = if self.is_about(&["port"]) { 8080.0 } else { 1.0 };
        let start = (wanted.max(least.unwrap_or(f64::MIN)).min(most.unwrap_or(f64::MAX)) / step).ceil();
        let steps = (0..200).chain((-200..0).rev()).map(move |offset| (start + f64::from(offset)) * step);
        steps.chain(least.zip(most).map(|(least, most)| least.midpoint(most))).map(number)
    }

    fn ordinary_strings(self) -> impl Iterator<Item = Value> {
        let known = self.closed_strings();
        let habits = HABITS.iter().find(|(words, _)| self.is_about(words)).map_or(&[][..], |(_, texts)| texts);
        let length = self.size().0.clamp(1, LONGEST_STRING);
        let words = (0..200_u8).map(move |n| match n {
            ..26 => char::from(b'a' + n).to_string().repeat(length),
            _ => format!("{:a>length$}", format!("a{n}")),
        });
        // Each stage is entered only if the earlier ones gave too few.
        let matches = [length, length + 4].into_iter().flat_map(move |length| {
            self.pattern().map(|pattern| pattern.matches(length).collect_vec()).unwrap_or_default()
        });
        let free = habits.iter().map(|&text| text.to_owned()).chain(words).chain(matches);
        let is_free = known.is_empty();
        known.into_iter().chain(is_free.then_some(free).into_iter().flatten().map(Value::from))
    }

    /// All the strings to try, where a format or a convention says what the field holds.
    fn closed_strings(self) -> Vec<Value> {
        let format = self.json["format"].as_str().unwrap_or_default();
        let by_convention = || match self.name {
            "serviceType" => Some(&["ClusterIP", "NodePort", "LoadBalancer"][..]),
            _ if self.is_quantity() && self.is_about(&["size", "storage", "memory"]) => Some(&["1Gi", "2Gi", "0"][..]),
            _ if self.is_quantity() => Some(&["1", "100m", "1Gi", "0"][..]),
            _ if self.is_about(&["name", "secret", "key", "id"]) => None,
            _ => CONVENTIONS.iter().find(|(words, _)| self.is_about(words)).map(|(_, texts)| *texts),
        };
        let texts = FORMATS.iter().find(|(names, _)| names.contains(&format)).map(|(_, texts)| *texts);
        let texts = texts.or_else(by_convention).unwrap_or_default();
        texts.iter().map(|&text| Value::from(text)).filter(|value| self.admits(value)).collect()
    }

    pub(crate) fn is_quantity(self) -> bool {
        self.ty() == Type::IntOrString
            && self.json["pattern"].as_str().is_some_and(|pattern| pattern.contains("KMGTPE"))
    }

    /// The greatest and the least number that its bounds allow.
    pub fn bounds(self) -> impl Iterator<Item = Value> {
        let step = self.json["multipleOf"].as_f64().unwrap_or(1.0);
        [("maximum", -1.0), ("minimum", 1.0)].into_iter().filter_map(move |(keyword, inward)| {
            let (written, bound) = (&self.json[keyword], self.json[keyword].as_f64()?);
            let near = [0.0, inward / 8.0].map(|offset| bound + offset).into_iter();
            let steps = [0.0, inward].map(|offset| ((bound / step).round() + offset) * step);
            [written.clone()].into_iter().chain(near.chain(steps).map(number)).find(|value| self.admits(value))
        })
    }

    /// Values at its edges that it admits, those that break most first.
    pub fn edge_scalars(self) -> Vec<Value> {
        let mut edges = match self.ty() {
            _ if !self.choices().is_empty() => Vec::new(),
            Type::Integer | Type::Number => self.edge_numbers(),
            Type::IntOrString if !self.is_quantity() => {
                let texts = if self.is_about(&["port"]) { vec!["http"] } else { vec!["50%", "100%", "0%"] };
                self.edge_numbers().into_iter().chain(texts.into_iter().map(Value::from)).collect()
            }
            Type::String | Type::IntOrString => {
                Some(self.closed_strings()).filter(|known| !known.is_empty()).unwrap_or_else(|| self.edge_strings())
            }
            _ => Vec::new(),
        };
        edges.retain(|value| self.admits(value));
        edges.into_iter().unique().collect()
    }

    fn edge_numbers(self) -> Vec<Value> {
        let is_harmless = |bound: &Value| !self.is_about(COUNTS) || bound.as_f64().is_some_and(|bound| bound <= 32.0);
        let mut edges = vec![json!(0), json!(-1)];
        edges.extend(self.bounds().filter(is_harmless));
        if self.is_about(&["port"]) {
            edges.push(json!(65_536));
        } else if self.is_about(&["second", "timeout", "period", "day", "percent", "percentage", "weight"]) {
            edges.push(json!(i32::MAX));
        } else {
            edges.extend([json!(2), json!(3)]);
        }
        edges.push(json!(0.5));
        edges
    }

    fn edge_strings(self) -> Vec<Value> {
        let (least, most) = self.size();
        // A label holds 63 characters and a name 253, so a string that is put into either, or added to, breaks there.
        let longest = self.string_of(most.unwrap_or(253).min(LONGEST_STRING));
        let mut edges = vec![self.string_of(least), longest];
        if self.is_about(&["name", "id", "key", "prefix", "suffix"]) {
            edges.extend([Some("a.b".into()), self.string_of(63), self.string_of(253)]);
        }
        edges.push(["A_b c", "A_b", "A"].map(Value::from).into_iter().find(|text| self.admits(text)));
        edges.into_iter().flatten().collect()
    }

    /// A string that it admits, of this length or the nearest that was found.
    pub fn string_of(self, length: usize) -> Option<Value> {
        let plain = Value::from("a".repeat(length.min(16 * LONGEST_STRING)));
        if self.admits(&plain) {
            return Some(plain);
        }
        let pattern = self.pattern()?;
        let found =
            pattern.matches(length.min(LONGEST_STRING)).take(8).filter(|text| self.admits(&text.as_str().into()));
        found.min_by_key(|text| text.chars().count().abs_diff(length)).map(Value::from)
    }
}

/// A whole number is written as one, as an integer field needs.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { json!(value as i64) } else { json!(value) }
}
