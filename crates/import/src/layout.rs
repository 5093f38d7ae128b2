//! Lays YAML out as a person would: what fits on a line stays on one, and a script keeps its lines.

use std::time::Duration;

use itertools::Itertools;
use kubetrial_format::write;
use kubetrial_model::NAMESPACE;
use serde_json::Value;

const WIDTH: usize = 110;

/// A map, for a file in which `${{ }}` is filled in.
pub fn document(map: &Value) -> String {
    nested(map, 0).iter().map(|line| format!("{}\n", line.trim_end_matches(' '))).collect()
}

/// As in `1m30s`.
pub fn duration(time: Duration) -> String {
    humantime::format_duration(time).to_string().replace(' ', "")
}

fn with_variables(text: &str) -> String {
    write::literal(text).replace(NAMESPACE, "${{ namespace }}")
}

fn scalar(text: &str) -> String {
    let is_word = |word: &str| word.starts_with(char::is_alphabetic) && word.chars().all(char::is_alphabetic);
    let is_bare = ["$", "-", "--"].iter().any(|sign| text.strip_prefix(sign).is_some_and(is_word));
    if is_bare { text.to_owned() } else { write::scalar(&with_variables(text)) }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(map) => {
            format!("{{{}}}", map.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).join(", "))
        }
        other => other.to_string(),
    }
}

/// Whether a `|` block reads back as this text, and is needed.
fn is_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    let is_safe = |c: char| c == '\n' || c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    body.contains('\n')
        && !body.starts_with([' ', '\n'])
        && !body.ends_with('\n')
        && body.chars().all(is_safe)
        && body.lines().all(|line| !line.ends_with(' '))
}

fn has_block(value: &Value) -> bool {
    match value {
        Value::String(text) => is_block(text),
        Value::Array(items) => items.iter().any(has_block),
        Value::Object(map) => map.values().any(has_block),
        _ => false,
    }
}

/// `head` is a key with its colon, or an item's dash.
fn entry(head: &str, value: &Value, indent: usize) -> Vec<String> {
    let below = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));
    let (line, is_item) = (format!("{head} {}", flow(value)), head == "-");
    let size = match value {
        Value::String(text) if is_block(text) => {
            let head = format!("{head} |{}", if text.ends_with('\n') { "" } else { "-" });
            let lines = with_variables(text).lines().map(str::to_owned).collect();
            return [head].into_iter().chain(below(lines)).collect();
        }
        Value::Array(items) => items.len(),
        Value::Object(map) => map.len(),
        _ => 0,
    };
    // The steps of a scenario, and the keys of each, get their own lines.
    let is_outline = indent == 0 && head == "then:" || indent == 2 && is_item;
    if size == 0 || !is_outline && !has_block(value) && indent + line.len() <= WIDTH {
        return vec![line];
    }
    let mut lines: Vec<String> = below(nested(value, indent + 2)).collect();
    if is_item {
        lines[0].replace_range(..1, head);
    } else {
        lines.insert(0, head.to_owned());
    }
    lines
}

fn nested(value: &Value, indent: usize) -> Vec<String> {
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| entry(&format!("{}:", scalar(key)), value, indent)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| entry("-", item, indent)).collect(),
        scalar => vec![flow(scalar)],
    }
}
