//! The items of a YAML list. A long run of unquoted scalars is kept as its text, in a seventh of the memory, since
//! `1,` is two bytes in a file and over a hundred as a node.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

use super::{Kind, Node, Scalar};

/// Shorter lists are never packed.
const PACKED_FROM: usize = 256;

/// As a slice it has a node for every item, and unpacks for that.
#[derive(Clone, Debug)]
pub(crate) struct Items(Rc<ItemsBuilder>);

#[derive(Debug, Default)]
pub(crate) struct ItemsBuilder {
    nodes: Vec<Node>,
    /// The scalars that follow `nodes`, back to back.
    text: String,
    marks: Vec<Mark>,
    unpacked: OnceCell<Vec<Node>>,
    weight: usize,
    depth: usize,
}

#[derive(Debug)]
struct Mark {
    length: u32,
    line: u32,
    column: u32,
}

impl ItemsBuilder {
    pub fn push(&mut self, node: Node) {
        (self.weight, self.depth) = (self.weight + node.weight, self.depth.max(node.depth));
        match &node.kind {
            Kind::Scalar { text, plain: true, .. } if self.nodes.len() >= PACKED_FROM && self.is_in_file_of(&node) => {
                self.text.push_str(text);
                self.marks.push(Mark { length: text.len() as u32, line: node.line, column: node.column });
            }
            _ => {
                if !self.marks.is_empty() {
                    let packed: Vec<Node> = self.packed().collect();
                    self.nodes.extend(packed);
                    (self.text, self.marks) = Default::default();
                }
                self.nodes.push(node);
            }
        }
    }

    fn is_in_file_of(&self, node: &Node) -> bool {
        self.nodes.first().is_some_and(|first| Rc::ptr_eq(&first.file, &node.file))
    }

    fn packed(&self) -> impl Iterator<Item = Node> {
        let mut rest = self.text.as_str();
        self.marks.iter().map(move |mark| {
            let text;
            (text, rest) = rest.split_at(mark.length as usize);
            let value = Scalar::of_plain(text).unwrap_or(Scalar::Text);
            Node::new(
                Kind::Scalar { text: text.into(), value, plain: true },
                &self.nodes[0].file,
                mark.line,
                mark.column,
            )
        })
    }

    pub fn finish(mut self) -> Items {
        self.nodes.shrink_to_fit();
        Items(Rc::new(self))
    }
}

impl Items {
    /// Leaves them packed.
    pub fn each(&self) -> impl Iterator<Item = Cow<'_, Node>> {
        self.0.nodes.iter().map(Cow::Borrowed).chain(self.0.packed().map(Cow::Owned))
    }

    /// The items' weights together, and the greatest depth among them.
    pub fn weight_and_depth(&self) -> (usize, usize) {
        (self.0.weight, self.0.depth)
    }
}

impl Deref for Items {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        if self.0.marks.is_empty() {
            return &self.0.nodes;
        }
        self.0.unpacked.get_or_init(|| self.each().map(Cow::into_owned).collect())
    }
}

impl FromIterator<Node> for Items {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> Self {
        let mut items = ItemsBuilder::default();
        nodes.into_iter().for_each(|node| items.push(node));
        items.finish()
    }
}

impl From<Vec<Node>> for Items {
    fn from(nodes: Vec<Node>) -> Self {
        nodes.into_iter().collect()
    }
}

#[test]
fn a_long_list_keeps_its_values_and_places_whether_packed_or_not() {
    use serde_json::json;

    let samples = [("0644", json!(420)), ("yes", json!(true)), ("größe", json!("größe")), ("", json!(null))];
    let plain = || samples.iter().cycle().take(2 * PACKED_FROM).cloned();
    let all: Vec<_> = plain().chain([("'1'", json!("1")), ("{a: 1}", json!({"a": 1}))]).chain(plain()).collect();
    let text: String = all.iter().map(|(text, _)| format!("- {text}\n")).collect();
    let file = super::TextFile::decode(text.as_bytes());
    let list = super::parse(&file, "list.yaml".as_ref(), super::Dialect::Manifest).unwrap().remove(0);
    assert!(matches!(&list.kind, Kind::List(items) if items.0.marks.len() == 2 * PACKED_FROM));
    assert_eq!(list.to_json(), all.iter().map(|(_, value)| value.clone()).collect::<serde_json::Value>());
    assert_eq!((list.weight, list.depth), (1 + all.len() + 2, 2));
    let lines = list.items().iter().zip(1..).filter(|(item, _)| !item.is_null());
    lines.for_each(|(item, line)| assert_eq!((item.line, item.column), (line, 3)));
}
