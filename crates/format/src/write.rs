//! Writing YAML that the loader reads back as it was meant.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use crate::LoadError;
use crate::yaml::{self, Extent, Node, Scalar, TextFile};

/// A value on one line, as in `{type: Ready, status: "True"}`.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(map) => {
            let mut entries = map.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// A string, quoted unless it is plain beyond doubt.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || c == '/') || text.starts_with("../");
    let is_plain = is_plain
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " -_./=()*".contains(c))
        && Scalar::of_plain(text) == Some(Scalar::Text);
    if is_plain { text.to_owned() } else { json(&text.into()) }
}

/// JSON, without the characters that YAML forbids or takes for line breaks.
fn json(value: &Value) -> String {
    let is_special =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffd}'..='\u{ffff}');
    value
        .to_string()
        .chars()
        .map(|c| if is_special(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() })
        .collect()
}

/// A string in which nothing is taken for a variable.
pub fn literal(text: &str) -> String {
    text.replace("${{", "$${{")
}

/// `key: value` as lines: each key of a map on its own, and each map in a list.
pub fn block(key: &str, value: &Value) -> Vec<String> {
    let inner: Vec<String> = match value {
        Value::Object(map) if !map.is_empty() => map
            .iter()
            .flat_map(|(key, value)| match value {
                Value::Array(_) => block(key, value),
                _ => vec![format!("{}: {}", scalar(key), flow(value))],
            })
            .collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().map(|item| format!("- {}", flow(item))).collect()
        }
        _ => return vec![format!("{}: {}", scalar(key), flow(value))],
    };
    std::iter::once(format!("{}:", scalar(key))).chain(inner.iter().map(|line| format!("  {line}"))).collect()
}

/// A scenario file with `expect` added to the scenario (`None`) or to entries of its `cases`. No other byte changes.
pub fn with_expectations(
    content: &TextFile,
    path: &Path,
    expectations: &BTreeMap<Option<usize>, Value>,
) -> Result<TextFile, LoadError> {
    if content.damaged {
        return Err(LoadError::in_file(path, "this file is not valid UTF-8, and so cannot be written back as it is"));
    }
    let root = yaml::only_document(content, path)?;
    let extents = yaml::map_extents(&content.text);
    let mut wanted = root.to_json();
    let mut targets = Vec::new();
    for (index, expect) in expectations {
        let node = index.map_or(Some(&root), |index| root.get("cases")?.items().get(index));
        let extent = node.and_then(|node| extents.get(&(node.line, node.column)));
        let (node, extent) = node.zip(extent).ok_or_else(|| root.error("this file has changed since it was loaded"))?;
        if let Some(entry) = node.entry("expect") {
            return Err(entry.key.error("remove this `expect` to have it recorded"));
        }
        let slot = match index {
            None => &mut wanted,
            Some(index) if wanted["cases"].is_array() => &mut wanted["cases"][index],
            Some(_) => &mut wanted["cases"],
        };
        slot["expect"] = expect.clone();
        targets.push((node, *extent, expect));
    }

    let editor = Editor {
        text: &content.text,
        newline: if content.text.contains("\r\n") { "\r\n" } else { "\n" },
        is_json: serde_json::from_str::<serde::de::IgnoredAny>(&content.text).is_ok(),
    };
    // The end of a map is hard to find in some layouts. Its start never is.
    [Editor::at_end, Editor::at_start]
        .into_iter()
        .map(|place| editor.insert(targets.iter().map(|(node, extent, expect)| place(&editor, node, *extent, expect))))
        .map(|text| content.with_text(text))
        .find(|edited| yaml::only_document(edited, path).is_ok_and(|root| root.to_json() == wanted))
        .ok_or_else(|| root.error("`expect` cannot be added here without changing something else, through an alias"))
}

struct Editor<'a> {
    text: &'a str,
    newline: &'a str,
    is_json: bool,
}

/// A string, and the offset at which it goes.
type Insertion = (usize, String);

impl Editor<'_> {
    fn at_end(&self, node: &Node, extent: Extent, expect: &Value) -> Insertion {
        match (extent.then, extent.is_flow) {
            (Some(then), _) => self.before(then, node, extent, expect),
            (None, true) => (extent.content_end, format!(", {}", self.pair(expect))),
            (None, false) => {
                let rest = self.text.get(extent.content_end..).unwrap_or_default();
                let line_end = self.text.len() - rest.len() + rest.find(['\r', '\n']).unwrap_or(rest.len());
                let next_line = self.next_line(node);
                (line_end, format!("{next_line}{}", block("expect", expect).join(&next_line)))
            }
        }
    }

    fn at_start(&self, node: &Node, extent: Extent, expect: &Value) -> Insertion {
        self.before(extent.start + usize::from(extent.is_flow), node, extent, expect)
    }

    fn before(&self, key: usize, node: &Node, extent: Extent, expect: &Value) -> Insertion {
        if extent.is_flow {
            return (key, format!("{}, ", self.pair(expect)));
        }
        let next_line = self.next_line(node);
        (key, block("expect", expect).join(&next_line) + &next_line)
    }

    fn pair(&self, expect: &Value) -> String {
        if self.is_json { format!("\"expect\": {}", json(expect)) } else { format!("expect: {}", flow(expect)) }
    }

    fn next_line(&self, node: &Node) -> String {
        format!("{}{}", self.newline, " ".repeat(node.column as usize - 1))
    }

    fn insert(&self, insertions: impl Iterator<Item = Insertion>) -> String {
        let insertions: BTreeMap<usize, String> = insertions.collect();
        let (mut edited, mut copied) = (String::new(), 0);
        for (offset, added) in &insertions {
            edited.extend([self.text.get(copied..*offset).unwrap_or_default(), added]);
            copied = *offset;
        }
        edited + self.text.get(copied..).unwrap_or_default()
    }
}
