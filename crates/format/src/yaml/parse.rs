//! Builds the tree from the parser's events. Serde would lose how a scalar was typed, and copy each alias.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use base64::Engine;
use kubetrial_model::Location;
use serde_saphyr::granit_parser::{self, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::items::ItemsBuilder;
use super::{Entry, Kind, Node, Scalar, TextFile};
use crate::{LoadError, limits};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// Just as kubectl has it: of two equal keys the last wins, and unknown tags mean nothing.
    Manifest,
    /// The same, with variables.
    Template,
    /// kubetrial's own files, where those are mistakes.
    Own,
}

/// The only document of one of kubetrial's own files; an empty map if it has none.
pub(crate) fn read_one(path: &Path) -> Result<Node, LoadError> {
    only_document(&TextFile::read(path)?, path)
}

pub(crate) fn only_document(file: &TextFile, path: &Path) -> Result<Node, LoadError> {
    let mut documents = parse(file, path, Dialect::Own)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second.error("this file holds one document, and a second starts here")),
        (Some(only), None) => Ok(only),
        (None, None) => Ok(Node::new(Kind::Map([].into()), &Rc::new(path.to_owned()), 1, 1)),
    }
}

/// The documents that are not empty.
pub(crate) fn parse(file: &TextFile, path: &Path, dialect: Dialect) -> Result<Vec<Node>, LoadError> {
    // Files that were joined with `cat` have a byte order mark at the start of each.
    let mut text = Cow::from(&file.text);
    if text.contains('\u{feff}') {
        text = text.replace("\n\u{feff}", "\n").into();
    }
    let masked = if dialect == Dialect::Manifest { None } else { mask_variables(&text) };
    let text = masked.as_deref().unwrap_or(&text);
    let mut builder = Builder {
        file: Rc::new(path.to_owned()),
        dialect,
        masked: masked.is_some(),
        damaged: file.damaged,
        open: Vec::new(),
        anchors: HashMap::new(),
        aliased: 0,
        documents: Vec::new(),
    };
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| builder.syntax_error(&error, text))?;
        builder.take(event, span.start)?;
    }
    Ok(builder.documents)
}

const VARIABLE: [&str; 2] = ["${{", "}}"];
const MASK: [&str; 2] = ["$<<", ">>"];

/// Hides the braces of variables from the parser, so that `[${{ a }}]` needs no quotes. No byte moves.
pub(super) fn mask_variables(text: &str) -> Option<String> {
    (text.contains(VARIABLE[0]) && !text.contains(MASK[0])).then(|| swap_brackets(text, VARIABLE, MASK))
}

fn swap_brackets(text: &str, [open, close]: [&str; 2], [new_open, new_close]: [&str; 2]) -> String {
    let mut pieces = text.split(open);
    let mut swapped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_alphanumeric() && !" ._-".contains(c)).unwrap_or(piece.len()));
        match rest.strip_prefix(close) {
            Some(rest) => swapped.extend([new_open, name, new_close, rest]),
            None => swapped.extend([open, piece]),
        }
    }
    swapped
}

struct Builder {
    file: Rc<PathBuf>,
    dialect: Dialect,
    masked: bool,
    damaged: bool,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
    documents: Vec<Node>,
}

struct OpenCollection {
    start: Marker,
    anchor: usize,
    children: Children,
}

enum Children {
    /// Keys and values alternate.
    Map(Vec<Node>),
    List(ItemsBuilder),
}

impl Builder {
    fn take(&mut self, event: Event, start: Marker) -> Result<(), LoadError> {
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (self.scalar(value, style, tag.as_deref(), start)?, anchor_id)
            }
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id, start)?, 0),
            Event::SequenceStart { anchor_id: anchor, .. } | Event::MappingStart { anchor_id: anchor, .. } => {
                self.check_depth(1, start)?;
                let is_map = matches!(event, Event::MappingStart { .. });
                let children = if is_map { Children::Map(Vec::new()) } else { Children::List(ItemsBuilder::default()) };
                self.open.push(OpenCollection { start, anchor, children });
                return Ok(());
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(OpenCollection { start, anchor, children }) = self.open.pop() else { return Ok(()) };
                let kind = match children {
                    Children::Map(children) => self.map(children)?,
                    Children::List(items) => Kind::List(items.finish()),
                };
                (self.node(kind, start), anchor)
            }
            _ => return Ok(()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut().map(|parent| &mut parent.children) {
            Some(Children::Map(children)) => children.push(node),
            Some(Children::List(items)) => items.push(node),
            None if node.is_null() => {}
            None => self.documents.push(node),
        }
        Ok(())
    }

    fn node(&self, kind: Kind, start: Marker) -> Node {
        Node::new(kind, &self.file, start.line() as u32, start.col() as u32 + 1)
    }

    fn error(&self, start: Marker, message: impl Into<String>) -> LoadError {
        let at =
            Location { file: PathBuf::clone(&self.file), line: start.line() as u32, column: start.col() as u32 + 1 };
        LoadError { at, message: message.into() }
    }

    fn too_deep(&self, start: Marker) -> LoadError {
        self.error(start, format!("the nesting is deeper than the limit of {} levels", limits::NESTING))
    }

    fn check_depth(&self, added: usize, start: Marker) -> Result<(), LoadError> {
        if self.open.len() + added > limits::NESTING { Err(self.too_deep(start)) } else { Ok(()) }
    }

    fn syntax_error(&self, error: &ScanError, text: &str) -> LoadError {
        // The scanner looks ahead, so it can reach its own, higher limit first.
        if matches!(error.kind(), granit_parser::ErrorKind::RecursionLimitExceeded) {
            return self.too_deep(*error.marker());
        }
        let nearby: Vec<&str> = text.lines().take(error.marker().line()).collect();
        let line = nearby.last().copied().unwrap_or_default();
        let hint = if line.trim_start_matches(' ').starts_with('\t') {
            "; indent with spaces, not tabs"
        } else if nearby.iter().rev().take(3).any(|line| line.contains('\u{a0}')) {
            "; there is a no-break space (U+00A0) on or just above this line: type a plain space"
        } else if line.contains('\0') {
            "; save the file as UTF-8"
        } else if line.starts_with("```") {
            "; remove the Markdown fence"
        } else if line.contains("{{") {
            "; a template must be rendered first, by a `helm` or `command` source"
        } else if line.contains(['*', '>', '@', '!']) {
            "; a string that starts with `*`, `>`, `@` or `!` needs quotes"
        } else {
            ""
        };
        self.error(*error.marker(), format!("this is not valid YAML: {}{hint}", error.info()))
    }

    fn alias(&mut self, anchor: usize, start: Marker) -> Result<Node, LoadError> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| self.error(start, "this alias is inside the value that it stands for"))?;
        self.check_depth(node.depth, start)?;
        self.aliased += node.weight;
        if self.aliased > limits::ALIAS_VALUES {
            let limit = limits::ALIAS_VALUES;
            return Err(self.error(start, format!("the aliases expand to more than the limit of {limit} values")));
        }
        Ok(node)
    }

    fn scalar(&self, text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>, start: Marker) -> Result<Node, LoadError> {
        let mut text =
            if self.masked && text.contains(MASK[0]) { swap_brackets(&text, MASK, VARIABLE).into() } else { text };
        if self.dialect == Dialect::Own && self.damaged && text.contains('\u{fffd}') {
            return Err(self.error(start, "this text is not valid UTF-8; save the file as UTF-8"));
        }
        let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
        let mut typed = plain;
        match tag.map(|tag| (tag, tag.suffix_in_namespace("tag:yaml.org,2002:"))) {
            None => {}
            Some((_, Some(name))) if name == "binary" => {
                let bytes = base64::engine::general_purpose::STANDARD.decode(text.replace(['\n', ' '], ""));
                let bytes = bytes.map_err(|error| self.error(start, format!("this is not base64: {error}")))?;
                text = String::from_utf8_lossy(&bytes).into_owned().into();
            }
            Some((_, Some(name))) => typed = matches!(&*name, "int" | "float" | "bool" | "null"),
            Some(_) if self.dialect != Dialect::Own => {}
            // To YAML, an unquoted `!glob` is a tag on nothing.
            Some((tag, None)) if text.is_empty() => text = tag.original().into(),
            Some((tag, None)) => {
                let message = format!("unknown tag `{}`; a string that starts with `!` needs quotes", tag.original());
                return Err(self.error(start, message));
            }
        }
        let value = if typed { Scalar::of_plain(&text) } else { Some(Scalar::Text) };
        let value = value.ok_or_else(|| self.error(start, format!("JSON has no number `{text}`; quote it")))?;
        Ok(self.node(Kind::Scalar { text: (*text).into(), value, plain }, start))
    }

    fn map(&self, children: Vec<Node>) -> Result<Kind, LoadError> {
        // kubectl lets `<<` override the keys before it. Outside of objects, YAML's own rule holds: it never does.
        let is_object = |keys: &[Node]| keys.iter().step_by(2).any(|key| key.scalar_text() == Some("apiVersion"));
        let merge_overrides = children.iter().step_by(2).any(is_merge_key)
            && (self.dialect != Dialect::Own
                || is_object(&children)
                || self.open.iter().any(|outer| matches!(&outer.children, Children::Map(keys) if is_object(keys))));

        let mut map = MapBuilder::default();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            if is_merge_key(&key) {
                if value.is_null() || !value.items().iter().all(Node::is_map) {
                    return Err(key.error("`<<` takes a map or a list of maps"));
                }
                for entry in value.items().iter().rev().flat_map(Node::entries) {
                    if merge_overrides || map.written(entry).is_none() {
                        map.set(entry.clone(), false);
                    }
                }
                continue;
            }
            if key.is_null() || key.scalar().is_none() {
                return Err(key.error(
                    "a key must be a string; if this is `{{ … }}`, a template must be rendered first, \
                     by a `helm` or `command` source",
                ));
            }
            let entry = Entry { key, value };
            // `{a:1}` is the key "a:1" with no value, which as a pattern or a value would do nothing, silently.
            let is_bare = matches!(entry.key.kind, Kind::Scalar { plain: true, .. }) && is_blank(&entry.value);
            if self.dialect == Dialect::Own && is_bare && entry.name().contains([':', '=']) {
                let key = kubetrial_model::shortened(entry.name());
                return Err(entry
                    .key
                    .error(format!("`{key}` is a key with no value: write `key: value`, with the space")));
            }
            if let Some(first) = map.written(&entry).filter(|_| self.dialect == Dialect::Own) {
                let message = format!("duplicate key `{}`: it is also on line {}", entry.name(), first.key.line);
                return Err(entry.key.error(message));
            }
            map.set(entry, true);
        }
        Ok(Kind::Map(map.entries.into_iter().map(|(entry, _)| entry).collect()))
    }
}

fn is_blank(value: &Node) -> bool {
    value.is_null() && value.scalar_text() != Some("null")
}

fn is_merge_key(key: &Node) -> bool {
    matches!(&key.kind, Kind::Scalar { text, plain: true, .. } if &**text == "<<")
}

#[derive(Default)]
struct MapBuilder {
    /// With whether the key was written out, as against merged in.
    entries: Vec<(Entry, bool)>,
    /// Filled only once a search would be slower.
    index: HashMap<String, usize>,
}

impl MapBuilder {
    const SEARCHED: usize = 8;

    fn position(&self, entry: &Entry) -> Option<usize> {
        let key = entry.json_key();
        let searched = self.entries.iter().take(Self::SEARCHED).position(|(other, _)| other.json_key() == key);
        searched.or_else(|| self.index.get(&*key).copied())
    }

    fn written(&self, entry: &Entry) -> Option<&Entry> {
        let (first, written) = &self.entries[self.position(entry)?];
        written.then_some(first)
    }

    fn set(&mut self, entry: Entry, written: bool) {
        match self.position(&entry) {
            Some(position) => self.entries[position] = (entry, written || self.entries[position].1),
            None => {
                if self.entries.len() >= Self::SEARCHED {
                    self.index.insert(entry.json_key().into_owned(), self.entries.len());
                }
                self.entries.push((entry, written));
            }
        }
    }
}
