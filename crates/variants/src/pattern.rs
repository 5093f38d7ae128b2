//! Strings that a regular expression matches, of a wanted length where it allows that.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use kubetrial_model::lock;
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    tree: Hir,
}

/// In the order in which they make a string easy to read.
const CHARACTERS: &str =
    "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ-._/:*+=@~!#$%&'(),;<>?[]^`{|}\"\\ ";

impl Pattern {
    /// `None` for the few of Go's expressions that Rust reads otherwise. A CRD repeats a few patterns many times, so
    /// each is compiled once.
    pub fn new(source: &str) -> Option<Arc<Self>> {
        static COMPILED: Mutex<BTreeMap<String, Option<Arc<Pattern>>>> = Mutex::new(BTreeMap::new());
        let compile = || {
            // In Go, `\w` and `\d` are ASCII.
            let unicode = !source.is_ascii() || source.contains("\\p") || source.contains("\\P");
            let tree = ParserBuilder::new().unicode(unicode).utf8(false).build().parse(source).ok()?;
            Some(Arc::new(Self { regex: RegexBuilder::new(source).unicode(unicode).build().ok()?, tree }))
        };
        lock(&COMPILED).entry(source.into()).or_insert_with(compile).clone()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text.as_bytes())
    }

    /// The non-overlapping matches in `text`, from left to right.
    pub fn find_all(&self, text: &str) -> Vec<String> {
        self.regex.find_iter(text.as_bytes()).map(|found| String::from_utf8_lossy(found.as_bytes()).into()).collect()
    }

    /// Matches of about this length: plain ones first, then ones with any of the characters that it allows.
    pub fn matches(&self, length: usize) -> impl Iterator<Item = String> {
        let attempt = move |number: u64| {
            let spare = length.saturating_sub(shortest(&self.tree));
            let mut writer = Writer { text: String::new(), spare, number, random: Rng::with_seed(number) };
            writer.write(&self.tree);
            writer.text
        };
        (0..ATTEMPTS).map(attempt).filter(|text| self.is_match(text))
    }
}

const ATTEMPTS: u64 = 200;
const PLAIN_ATTEMPTS: u64 = 4;

struct Writer {
    text: String,
    /// How many characters to add to the shortest match.
    spare: usize,
    number: u64,
    random: Rng,
}

impl Writer {
    fn write(&mut self, tree: &Hir) {
        let is_plain = self.number < PLAIN_ATTEMPTS;
        match tree.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(class) => {
                let members = members(class);
                let index = if is_plain { self.number as usize } else { self.random.usize(..) };
                self.text.extend(index.checked_rem(members.len()).map(|index| members[index]));
            }
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(branches) => {
                let affordable: Vec<_> =
                    branches.iter().filter(|branch| shortest(branch) <= shortest(tree) + self.spare).collect();
                let branch = match self.number {
                    0 => affordable.first().copied().unwrap_or(&branches[0]),
                    _ => &branches[self.random.usize(..branches.len())],
                };
                self.spare = self.spare.saturating_sub(shortest(branch).saturating_sub(shortest(tree)));
                self.write(branch);
            }
            HirKind::Repetition(repeated) => {
                (0..repeated.min).for_each(|_| self.write(&repeated.sub));
                let cost = shortest(&repeated.sub);
                for _ in repeated.min..repeated.max.unwrap_or(u32::MAX) {
                    // Stopping early leaves characters for the parts that follow.
                    if self.spare < cost.max(1) || (!is_plain && self.random.usize(..=self.spare.max(3) / 2) == 0) {
                        break;
                    }
                    let before = self.text.len();
                    self.spare -= cost;
                    self.write(&repeated.sub);
                    if self.text.len() == before {
                        break;
                    }
                }
            }
        }
    }
}

fn shortest(tree: &Hir) -> usize {
    tree.properties().minimum_len().unwrap_or(0)
}

fn members(class: &Class) -> Vec<char> {
    let ranges: Vec<(char, char)> = match class {
        Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
        Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
    };
    let readable: Vec<_> =
        CHARACTERS.chars().filter(|c| ranges.iter().any(|&(first, last)| (first..=last).contains(c))).collect();
    if readable.is_empty() { ranges.iter().map(|range| range.0).collect() } else { readable }
}
