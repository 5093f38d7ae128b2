//! The matching rules of `expect`. They are here so that the loader can refuse a pattern by the rules that judge it.

mod field;
mod operator;
mod pattern;
mod spelling;
mod text;
mod undecidable;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use field::{Field, KindSchema};
pub use operator::{COMPARISONS, COUNT, OPERATORS, Operator};
pub use pattern::{Mismatch, PathStep, Pattern};
use regex::Regex;
pub use spelling::{BINARY_SUFFIXES, amount, decode_base64, quantity};
pub use text::Text;
pub use undecidable::{Undecidable, UndecidableReason};

/// Patterns travel between processes as text and are tried at every event, so each is compiled once.
pub fn regex(source: &str) -> Result<Arc<Regex>, String> {
    const KEPT: usize = 256;
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = compiled.get(source) {
        return Ok(regex.clone());
    }
    let regex = Arc::new(Regex::new(source).map_err(|error| format!("this `$regex` is not valid\n{error}"))?);
    if compiled.len() >= KEPT {
        compiled.clear();
    }
    compiled.insert(source.to_owned(), regex.clone());
    Ok(regex)
}
