//! Undoes the escaping of a text. Encoders disagree on what they escape, so a value's escaped forms cannot be listed.

use std::ops::Range;

/// A URL in a JSON string in a JSON log line has three layers.
const MAX_LAYERS: usize = 3;

/// The first byte of an escape in a URL; in a JSON, Go, Python or YAML string; in HTML; and in YAML's single quotes.
const SYNTAXES: &[u8] = b"%\\&'";
/// That of a surrogate pair in JSON.
const MAX_ESCAPE_BYTES: usize = 12;

/// A text with some layers of escaping removed.
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// For each byte and for the end, its offset in the original text. Empty if nothing was decoded.
    offsets: Vec<usize>,
}

impl Decoded {
    /// The text as it is, and under each sequence of syntaxes. One at a time, since a value may look escaped itself.
    pub fn list_all(text: &str) -> Vec<Self> {
        let mut all = vec![Self { bytes: text.into(), offsets: Vec::new() }];
        let mut layer = 0..1;
        for _ in 0..MAX_LAYERS {
            for index in layer.clone() {
                for syntax in SYNTAXES {
                    let decoded = all[index].bytes.contains(syntax).then(|| all[index].decode(*syntax));
                    let is_new = |decoded: &Self| all.iter().all(|known| known.bytes != decoded.bytes);
                    let decoded = decoded.filter(is_new);
                    all.extend(decoded);
                }
            }
            layer = layer.end..all.len();
        }
        all
    }

    /// The range of the original text from which these bytes were decoded.
    pub fn map_range(&self, range: Range<usize>) -> Range<usize> {
        self.map_offset(range.start)..self.map_offset(range.end)
    }

    fn map_offset(&self, offset: usize) -> usize {
        self.offsets.get(offset).copied().unwrap_or(offset)
    }

    fn decode(&self, syntax: u8) -> Self {
        let mut decoded = Self { bytes: Vec::new(), offsets: Vec::new() };
        let mut position = 0;
        while let rest @ [first, ..] = &self.bytes[position..] {
            let max_length = if *first == syntax { rest.len().min(MAX_ESCAPE_BYTES) } else { 0 };
            let escape = (2..=max_length).find_map(|length| Some((length, decode_escape(&rest[..length])?)));
            let (length, bytes) = escape.as_ref().map_or((1, &rest[..1]), |(length, bytes)| (*length, bytes));
            decoded.bytes.extend_from_slice(bytes);
            decoded.offsets.resize(decoded.bytes.len(), self.map_offset(position));
            position += length;
        }
        decoded.offsets.push(self.map_offset(position));
        decoded
    }
}

/// `None` unless `escape` is exactly one escape sequence.
fn decode_escape(escape: &[u8]) -> Option<Vec<u8>> {
    let parse_number = |digits: &[u8], radix| u32::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok();
    let character = match escape {
        b"''" | b"\\'" | b"&apos;" => '\'',
        b"&amp;" => '&',
        b"&lt;" => '<',
        b"&gt;" => '>',
        b"&quot;" => '"',
        b"\\a" => '\x07',
        b"\\v" => '\x0b',
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] if digits.len() == 2 => {
            return Some(vec![parse_number(digits, 16)?.try_into().ok()?]);
        }
        [b'\\', b'U', digits @ ..] if digits.len() == 8 => char::from_u32(parse_number(digits, 16)?)?,
        [b'&', b'#', b'x', digits @ .., b';'] => char::from_u32(parse_number(digits, 16)?)?,
        [b'&', b'#', digits @ .., b';'] => char::from_u32(parse_number(digits, 10)?)?,
        [b'\\', ..] => serde_json::from_slice(&[b"\"", escape, b"\""].concat()).ok()?,
        _ => return None,
    };
    Some(character.to_string().into_bytes())
}
