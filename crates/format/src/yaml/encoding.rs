//! Bytes to text as kubectl reads them: UTF-8, or what a byte order mark says. `record` saves a file as it found it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{LoadError, limits};

/// A file's text, and how it was encoded.
#[derive(Clone, Debug)]
pub struct TextFile {
    pub text: String,
    /// Some bytes were not valid, and became U+FFFD, as they do in kubectl.
    pub damaged: bool,
    bom: Option<&'static Encoding>,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let unreadable = |error| LoadError::in_file(path, format!("cannot read {}: {error}", path.display()));
        let mut bytes = Vec::new();
        let most = limits::FILE_BYTES as u64 + 1;
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(unreadable)?;
        if bytes.len() > limits::FILE_BYTES {
            let (name, limit) = (path.display(), limits::FILE_MEGABYTES);
            return Err(LoadError::in_file(path, format!("{name} is larger than the limit of {limit} MB a file")));
        }
        Ok(Self::decode(&bytes))
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let (text, _, damaged) = UTF_8.decode(bytes);
        Self { text: text.into_owned(), damaged, bom: Encoding::for_bom(bytes).map(|(encoding, _)| encoding) }
    }

    /// Another text, in this file's encoding.
    pub fn with_text(&self, text: String) -> Self {
        Self { text, ..*self }
    }

    /// By hand, as `encoding_rs` writes no UTF-16.
    pub fn encode(&self) -> Vec<u8> {
        let text = format!("{}{}", self.bom.map_or("", |_| "\u{feff}"), self.text);
        match self.bom {
            Some(bom) if bom == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(bom) if bom == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}
