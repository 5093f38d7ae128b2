//! Finds where in a file's text each map is written, so that `record` can add a key and leave every other byte.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StructureStyle};

use super::parse::mask_variables;

/// Offsets are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// At its `{`, or at its first key.
    pub start: usize,
    /// After its last key or value, and so before any comment or `}`.
    pub content_end: usize,
    pub is_flow: bool,
    /// Where the key `then` is, unless it is the first.
    pub then: Option<usize>,
}

/// By the line and column that the map's node has.
pub(crate) fn map_extents(text: &str) -> HashMap<(u32, u32), Extent> {
    let masked = mask_variables(text);
    let options = granit_parser::options! { emit_comments: false };
    let mut extents = HashMap::new();
    // With the number of keys and values so far.
    let mut open: Vec<((u32, u32), Extent, usize)> = Vec::new();
    let mut content_end = 0;
    for (event, span) in
        Parser::new_from_str_with_options(masked.as_deref().unwrap_or(text), options).map_while(Result::ok)
    {
        let bytes = span.byte_range().unwrap_or_default();
        if let Some((_, extent, children)) = open.last_mut().filter(|_| event.is_node()) {
            if *children > 0 && *children % 2 == 0 && event.scalar().is_some_and(|(key, _)| key == "then") {
                extent.then = Some(bytes.start);
            }
            *children += 1;
        }
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let extent =
                    Extent { start: bytes.start, content_end, is_flow: style == StructureStyle::Flow, then: None };
                open.push(((span.start.line() as u32, span.start.col() as u32 + 1), extent, 0));
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some((place, extent, _)) = open.pop() else { continue };
                if matches!(event, Event::MappingEnd { .. }) {
                    extents.insert(place, Extent { content_end, ..extent });
                }
                if extent.is_flow {
                    content_end = bytes.start + 1;
                }
            }
            Event::Scalar { style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. } => {
                content_end = text[..bytes.end].trim_end().len();
            }
            Event::Scalar { .. } | Event::Alias { .. } if !bytes.is_empty() => content_end = bytes.end,
            _ => {}
        }
    }
    extents
}
