//! Candidate values for a string field: mutations of the current value with the literals and patterns of a rule.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use kubetrial_model::Json;
use kubetrial_variants::{Node, Pattern};
use serde_json::Value;

use crate::cel::decode_bytes;
use crate::pool::{Clues, Values, later};

const ODD: &[&str] = &["", "A", "1", "a.b", "a-b", "a_b", "a b", "a/b", "-", "a-", ".", "*", "/", "1a", "a:b", "é"];
const SIGNS: &str = "!#$%&'()*+,;<=>?@[\\]^`{|}~\"";
const LENGTHS: [usize; 7] = [1, 2, 3, 5, 12, 64, 254];
const SEPARATORS: [char; 6] = ['/', ':', '.', '-', '@', ','];
/// The number of separators of the current value at which a token is spliced in.
const MAX_SPLICE_POINTS: usize = 5;

/// The most likely values first. The caller filters them by the schema.
pub fn generate_strings<'a>(node: Node<'a>, current: &Value, clues: Rc<Clues>) -> Values<'a> {
    if node.json["format"] != "byte" {
        return generate_text(node, current.text().into(), clues);
    }
    // A rule sees the decoded bytes.
    let literals = clues.values.clone().into_iter().filter(Value::is_string);
    let decoded = literals.chain(generate_text(node, decode_bytes(current.text()), clues));
    Box::new(decoded.map(|text| STANDARD.encode(text.text()).into()))
}

fn generate_text<'a>(node: Node<'a>, current: String, clues: Rc<Clues>) -> Values<'a> {
    let sizes = clues.sizes().collect_vec();
    let words = clues.values.iter().filter_map(Value::as_str).filter(|word| !word.is_empty());
    let words = words.map(String::from).collect_vec();
    let patterns = clues.patterns.iter().unique().filter_map(|pattern| Pattern::new(pattern));
    let patterns = patterns.chain(node.pattern()).collect_vec();

    let ordinary = later(move || node.ordinary_scalars().take(3));
    let joined = words.iter().flat_map(|word| concatenate(&current, word));
    let joined = joined.chain(clues.numbers().map(|number| number.to_string())).collect_vec();
    let suffixes = words.clone();
    let sized = sizes.clone().into_iter().filter_map(move |size| node.string_of(size)).flat_map(move |long| {
        let followed = suffixes.iter().map(|word| Value::from(format!("{}{word}a", long.text()))).collect_vec();
        std::iter::once(long).chain(followed)
    });
    let guided = ordinary.chain(joined.into_iter().map(Value::from)).chain(sized);

    let plain = generate_matches(patterns.clone(), 2, &LENGTHS[..1]);
    let odd = ODD.iter().map(|&text| text.into()).chain(SIGNS.chars().map(|sign| format!("{current}{sign}a")));
    let odd = odd.chain(edit_ends(&current)).collect_vec();
    let tokens = words.into_iter().chain(generate_matches(patterns.clone(), 1, &LENGTHS[..1]));
    let tokens = tokens.chain(["a", "A", "_", "0"].map(String::from)).chain(sizes.into_iter().flat_map(pad_to));
    let spliced = tokens.unique().flat_map(move |token| splice(&current, &token));
    let unguided = plain.chain(odd).chain(spliced).chain(generate_matches(patterns, 24, &LENGTHS));
    Box::new(guided.chain(unguided.map(Value::from)).chain(later(move || node.edge_scalars())))
}

/// Up to `count` matches for each pattern and length.
fn generate_matches(
    patterns: Vec<std::sync::Arc<Pattern>>,
    count: usize,
    lengths: &'static [usize],
) -> impl Iterator<Item = String> {
    let requests = lengths.iter().cartesian_product(patterns);
    requests.flat_map(move |(&length, pattern)| pattern.matches(length).take(count).collect_vec())
}

fn concatenate(current: &str, token: &str) -> [String; 3] {
    [format!("{current}{token}"), format!("{token}{current}"), format!("{current}{token}a")]
}

/// Without the first or the last character, in upper case, and with a numeric suffix.
fn edit_ends(current: &str) -> impl Iterator<Item = String> {
    let shortened = [current.chars().skip(1).collect(), current.chars().dropping_back(1).collect()];
    let numbered = (1..=9).map(move |digit| format!("{}{digit}", current.chars().dropping_back(1).as_str()));
    shortened.into_iter().chain([current.to_uppercase()]).chain(numbered)
}

/// Inserts `token` at the ends and at each separator, and replaces what precedes or follows a separator with it.
fn splice(current: &str, token: &str) -> Vec<String> {
    let inner = current.match_indices(SEPARATORS).take(MAX_SPLICE_POINTS).flat_map(|(index, separator)| {
        let before = &current[..index];
        let after = &current[index + separator.len()..];
        [
            format!("{token}{separator}{after}"),
            format!("{before}{separator}{token}"),
            format!("{before}{token}{separator}{after}"),
            format!("{before}{separator}{token}{after}"),
        ]
    });
    let appended = SEPARATORS.iter().map(|separator| format!("{current}{separator}{token}"));
    concatenate(current, token).into_iter().chain(overwrite(current, token)).chain(inner).chain(appended).collect()
}

/// Overwrites the start or the end of `current`, for a field of a fixed length.
fn overwrite(current: &str, token: &str) -> [String; 2] {
    let length = token.chars().count();
    let tail = current.chars().dropping(length).as_str();
    let head = current.chars().dropping_back(length).as_str();
    [format!("{token}{tail}"), format!("{head}{token}")]
}

/// Strings of this length: one word, and a DNS name with short labels.
fn pad_to(length: usize) -> [String; 2] {
    let is_dot = |index: usize| index % 32 == 31 && index + 1 < length;
    ["a".repeat(length), (0..length).map(|index| if is_dot(index) { '.' } else { 'a' }).collect()]
}
