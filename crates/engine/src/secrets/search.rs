//! Finds values in a text: whole, truncated, or in part.
//!
//! A text may have been truncated or wrapped before kubetrial sees it, by the API server or by a program.

use std::collections::HashMap;
use std::ops::Range;

use super::escapes::Decoded;

/// A shorter value is found only as a whole word: redacting it inside others would garble the message.
pub const MIN_VALUE_BYTES: usize = 6;
/// Any part of a value that has this length is found. A shorter one may well be ordinary text, as in a configuration file.
const MIN_PART_BYTES: usize = 20;
/// The start of a value is found from this length, where the text was truncated.
const MIN_PREFIX_BYTES: usize = 4;
/// Each part of `MIN_PART_BYTES` contains a seed, which is `MIN_VALUE_BYTES` long and starts at a multiple of this.
const SEED_STRIDE: usize = MIN_PART_BYTES - MIN_VALUE_BYTES + 1;
/// Seeds are taken from so much of a value. A match that starts there is followed to its end.
const MAX_INDEXED_BYTES: usize = 16 << 10;
/// A line that ends so far into a text may have been truncated without an ellipsis.
const MIN_TRUNCATED_BYTES: usize = 200;

/// An index of values.
#[derive(Default)]
pub struct Searcher {
    values: Vec<Vec<u8>>,
    /// For each seed, the index of each value that contains it, and its first offset there.
    seeds: HashMap<Vec<u8>, Vec<(usize, usize)>>,
}

/// A query writes a space as `+`, and a message on one line writes a line break as a space.
fn normalize_spaces(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|&byte| if byte == b'+' || byte == b'\n' { b' ' } else { byte }).collect()
}

fn count_equal<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

impl Searcher {
    /// No value may be empty.
    pub fn new<'a>(values: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let mut searcher = Self { values: values.map(|value| normalize_spaces(value)).collect(), ..Self::default() };
        for (index, value) in searcher.values.iter().enumerate() {
            for (offset, seed) in
                value.windows(MIN_VALUE_BYTES).enumerate().take(MAX_INDEXED_BYTES).step_by(SEED_STRIDE)
            {
                let entries = searcher.seeds.entry(seed.to_vec()).or_default();
                if entries.last().is_none_or(|(last, _)| *last != index) {
                    entries.push((index, offset));
                }
            }
        }
        searcher
    }

    /// The ranges of `text` that show a value under any escaping. They may overlap, and are in no order.
    pub fn find_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for decoded in if self.values.is_empty() { Vec::new() } else { Decoded::list_all(text) } {
            let bytes = normalize_spaces(&decoded.bytes);
            let mut found = self.find_parts(&bytes);
            for value in self.values.iter().filter(|value| value.len() < MIN_VALUE_BYTES) {
                let starts = bytes.windows(value.len()).enumerate().filter(|(_, window)| window == value);
                found
                    .extend(starts.map(|(start, _)| start..start + value.len()).filter(|range| is_word(&bytes, range)));
            }
            for end in list_truncations(&decoded) {
                found.extend(self.values.iter().filter_map(|value| {
                    let mut lengths = (MIN_PREFIX_BYTES..value.len().min(MIN_PART_BYTES)).rev();
                    lengths.find(|&length| bytes[..end].ends_with(&value[..length])).map(|length| end - length..end)
                }));
            }
            let originals = found.into_iter().map(|range| decoded.map_range(range));
            ranges.extend(
                originals.map(|range| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end)),
            );
        }
        ranges
    }

    /// Extends each seed that occurs in `text` in both directions.
    fn find_parts(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        // By the index of a value. Without it, a repetitive value would take quadratic time.
        let mut last_ends = HashMap::new();
        for (position, window) in text.windows(MIN_VALUE_BYTES).enumerate() {
            for &(index, offset) in self.seeds.get(window).into_iter().flatten() {
                if last_ends.get(&index).is_some_and(|end| position + MIN_VALUE_BYTES <= *end) {
                    continue;
                }
                let value = &self.values[index];
                let start = position - count_equal(text[..position].iter().rev(), value[..offset].iter().rev());
                let end = position + count_equal(text[position..].iter(), value[offset..].iter());
                let is_whole = end - start == value.len();
                // A run of indentation is part of many values, and shows nothing of any.
                if is_whole || end - start >= MIN_PART_BYTES && text[start..end].trim_ascii().len() >= MIN_VALUE_BYTES {
                    last_ends.insert(index, end);
                    ranges.push(start..end);
                }
            }
        }
        ranges
    }
}

/// The offsets at which a text may have been truncated, and those of an escape that such a truncation has split.
fn list_truncations(decoded: &Decoded) -> Vec<usize> {
    let text = &decoded.bytes;
    let is_truncated = |&offset: &usize| {
        let is_line_end = text.get(offset).is_none_or(|byte| *byte == b'\n');
        text[offset..].starts_with("…".as_bytes())
            || text[offset..].starts_with(b"...")
            || is_line_end && decoded.map_range(0..offset).end >= MIN_TRUNCATED_BYTES
    };
    let mut offsets = Vec::new();
    for end in (0..=text.len()).filter(is_truncated) {
        offsets.push(end);
        offsets.extend((end.saturating_sub(r"\u00e".len())..end).filter(|&offset| b"%\\&".contains(&text[offset])));
    }
    offsets
}

/// The name in `Kind/name` is no quotation, and to redact it would reveal the value.
fn is_word(text: &[u8], range: &Range<usize>) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_letter_character = |character: char| character.is_alphanumeric() || character == '_';
    let kind = text[..range.start].strip_suffix(b"/").and_then(|before| before.rsplit(u8::is_ascii_whitespace).next());
    let is_name =
        kind.is_some_and(|kind| kind.first().is_some_and(u8::is_ascii_uppercase) && kind.iter().all(is_letter));
    let before = String::from_utf8_lossy(&text[range.start.saturating_sub(char::MAX_LEN_UTF8)..range.start]);
    let after = String::from_utf8_lossy(&text[range.end..text.len().min(range.end + char::MAX_LEN_UTF8)]);
    !is_name && !before.ends_with(is_letter_character) && !after.starts_with(is_letter_character)
}
