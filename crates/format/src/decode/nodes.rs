//! Decodes `nodes`, and tracks them from step to step, so that a check that names an unknown node fails at load.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use kubetrial_model::{Drain, Effect, Node, NodeState, Taint, did_you_mean, listed};

use super::{Fields, Result};
use crate::grammar::{EFFECTS, NODE, NODES_FILE, STATES, TAINT};
use crate::limits;
use crate::yaml::{self, Node as Yaml};

/// Files of nodes, each read once for all the cases of a scenario.
pub(crate) type NodeFiles = HashMap<PathBuf, Result<Yaml>>;

#[derive(Default)]
pub(super) struct KnownNodes {
    nodes: Vec<Node>,
    positions: HashMap<String, usize>,
    groups: BTreeMap<String, NodeGroup>,
}

/// The nodes of an entry with `count`.
struct NodeGroup {
    count: usize,
    /// What a node that joins it later starts as.
    template: Node,
}

impl KnownNodes {
    pub fn nodes(&self) -> Vec<Node> {
        self.nodes.clone()
    }

    /// Adds the nodes of a `nodes` key, and changes those that an earlier one made.
    pub fn apply(&mut self, list: &Yaml, files: &mut NodeFiles) -> Result<()> {
        let list = if list.get("file").is_some() { from_file(list, files)? } else { list.clone() };
        let mut named = BTreeSet::new();
        let earlier = self.nodes.len();
        for entry in list.items() {
            let fields = entry.fields(&NODE)?;
            let name = fields.required("name", node_name)?;
            if !named.insert(name.clone()) || self.positions.get(&name).is_some_and(|&position| position >= earlier) {
                return Err(entry.error(format!("two nodes are named `{name}`")));
            }
            self.apply_entry(&name, fields)?;
        }
        Ok(())
    }

    fn apply_entry(&mut self, name: &str, fields: Fields) -> Result<()> {
        let change = NodeChange::decode(fields)?;
        let count = fields.optional("count", Yaml::count)?;
        if count.is_none() && !self.groups.contains_key(name) {
            if !self.positions.contains_key(name) {
                self.add(Node { name: name.to_owned(), ..Node::default() }, fields)?;
            }
            return change.apply(&mut self.nodes[self.positions[name]]);
        }
        if self.positions.contains_key(name) {
            return Err(fields.error("count", format!("`{name}` is a single node already, and cannot get a `count`")));
        }

        let mut group = self.groups.remove(name).unwrap_or(NodeGroup { count: 0, template: Node::default() });
        let (count, least) = (count.unwrap_or(group.count), group.count.max(1));
        if count < least {
            return Err(fields.error("count", format!("`count` must be at least {least}: nodes are never removed")));
        }
        for index in 0..count {
            let member = format!("{name}-{index}");
            if index >= group.count {
                self.add(Node { name: member.clone(), ..group.template.clone() }, fields)?;
            }
            change.apply(&mut self.nodes[self.positions[&member]])?;
        }
        // The template may lack a label that was removed from every member.
        let _ = change.apply(&mut group.template);
        self.groups.insert(name.to_owned(), NodeGroup { count, ..group });
        Ok(())
    }

    fn add(&mut self, node: Node, fields: Fields) -> Result<()> {
        if self.nodes.len() >= limits::NODES {
            return Err(fields.error("count", format!("there are more nodes than the limit of {}", limits::NODES)));
        }
        if self.groups.contains_key(&node.name) || self.positions.insert(node.name.clone(), self.nodes.len()).is_some()
        {
            return Err(fields.error("name", format!("two nodes are named `{}`", node.name)));
        }
        self.nodes.push(node);
        Ok(())
    }

    /// A later `nodes` step finds them `Cordoned`, and `state: Ready` undoes that.
    pub fn drain(&mut self, name: &Yaml) -> Result<Drain> {
        let names = name.name().and_then(|_| self.expand(name))?;
        for node in self.nodes.iter_mut().filter(|node| names.contains(&node.name) && node.state == NodeState::Ready) {
            node.state = NodeState::Cordoned;
        }
        Ok(Drain { names, nodes: self.nodes() })
    }

    /// The nodes that a list of node and group names stands for.
    pub fn expand(&self, names: &Yaml) -> Result<BTreeSet<String>> {
        let mut expanded = BTreeSet::new();
        for item in names.items() {
            let name = item.text()?;
            if let Some(group) = self.groups.get(&name) {
                expanded.extend((0..group.count).map(|index| format!("{name}-{index}")));
            } else if self.positions.contains_key(&name) {
                expanded.insert(name);
            } else {
                let known = || self.groups.keys().chain(self.nodes.iter().map(|node| &node.name)).map(String::as_str);
                let nodes = if self.nodes.is_empty() { "none; add `nodes`".to_owned() } else { listed(known()) };
                let hint = did_you_mean(&name, known());
                return Err(item.error(format!("the scenario has no node `{name}`{hint}\nIts nodes are: {nodes}")));
            }
        }
        Ok(expanded)
    }
}

fn from_file(reference: &Yaml, files: &mut NodeFiles) -> Result<Yaml> {
    let path = reference.fields(&NODES_FILE)?.required("file", Yaml::path)?;
    if !files.contains_key(&path) && !path.is_file() {
        return Err(reference.error(crate::load::not_found(&path)));
    }
    let list = files.entry(path).or_insert_with_key(|path| yaml::read_one(path)).clone()?;
    if list.is_empty() { Err(list.error("this file holds no node")) } else { Ok(list) }
}

/// What an entry says. In its maps, `None` removes a key.
struct NodeChange<'a> {
    fields: Fields<'a>,
    labels: BTreeMap<String, Option<String>>,
    capacity: BTreeMap<String, Option<String>>,
    taints: Option<Vec<Taint>>,
    state: Option<NodeState>,
}

impl<'a> NodeChange<'a> {
    fn decode(fields: Fields<'a>) -> Result<Self> {
        use NodeState::*;
        let nullable = |map: &Yaml, decode: fn(&Yaml) -> Result<String>| {
            map.dictionary(|value| (!value.is_null()).then(|| decode(value)).transpose())
        };
        Ok(Self {
            fields,
            labels: fields.or_default("labels", |labels| nullable(labels, Yaml::text))?,
            capacity: fields.or_default("capacity", |capacity| nullable(capacity, quantity))?,
            taints: fields.optional("taints", taints)?.or_else(|| fields.has("taints").then(Vec::new)),
            state: fields.optional("state", |state| state.word(STATES, [Ready, NotReady, Unreachable, Cordoned]))?,
        })
    }

    fn apply(&self, node: &mut Node) -> Result<()> {
        if let Some(taints) = &self.taints {
            node.taints.clone_from(taints);
        }
        node.state = self.state.unwrap_or(node.state);
        let mut missing = None;
        for (field, changes, map) in
            [("labels", &self.labels, &mut node.labels), ("capacity", &self.capacity, &mut node.capacity)]
        {
            for (key, value) in changes {
                match value {
                    Some(value) => drop(map.insert(key.clone(), value.clone())),
                    None if map.remove(key).is_none() => missing = Some((field, key)),
                    None => {}
                }
            }
        }
        missing.map_or(Ok(()), |(field, key)| {
            let message =
                format!("null removes `{key}`, which no earlier step gave this node; for an empty value write \"\"");
            Err(self.fields.error(field, message))
        })
    }
}

fn node_name(node: &Yaml) -> Result<String> {
    let name = node.name()?;
    let valid_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    if name.len() <= 253 && name.split('.').all(valid_part) {
        Ok(name)
    } else {
        Err(node.expected("a node's name, of lower-case letters, digits, `-` and `.`"))
    }
}

fn quantity(node: &Yaml) -> Result<String> {
    const SUFFIXES: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some(yaml::Scalar::Number(number)) = node.scalar().filter(|_| !node.described().contains('-')) {
        return Ok(number.to_string());
    }
    let text = node.text()?;
    let amount = text.trim_end_matches(char::is_alphabetic);
    let valid = SUFFIXES.contains(&&text[amount.len()..]) && amount.parse::<f64>().is_ok_and(|amount| amount >= 0.0);
    if valid { Ok(text) } else { Err(node.expected("a quantity such as 8, 500m or 16Gi")) }
}

fn taints(list: &Yaml) -> Result<Vec<Taint>> {
    let mut seen = BTreeSet::new();
    list.list(|item| {
        let taint = taint(item)?;
        match seen.insert((taint.key.clone(), taint.effect as u8)) {
            true => Ok(taint),
            false => Err(item.error(format!("a node cannot have two taints with the key and effect of {taint}"))),
        }
    })
}

pub(super) fn taint(node: &Yaml) -> Result<Taint> {
    let effect = |node: &Yaml| node.word(EFFECTS, [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute]);
    let malformed = || node.expected("a taint: key=value:Effect or key:Effect");
    let taint = if node.is_map() {
        let fields = node.fields(&TAINT)?;
        Taint {
            key: fields.required("key", Yaml::name)?,
            value: fields.or_default("value", Yaml::text)?,
            effect: fields.required("effect", effect)?,
        }
    } else {
        let (pair, word) = node.scalar_text().and_then(|text| text.rsplit_once(':')).ok_or_else(malformed)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        // To kubectl, a final `-` removes the taint.
        if word.ends_with('-') {
            return Err(node.error("to remove a taint, list the taints that stay"));
        }
        Taint { key: key.trim().to_owned(), value: value.trim().to_owned(), effect: effect(&node.with_text(word))? }
    };
    let valid = |text: &str, marks: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if !taint.key.is_empty() && valid(&taint.key, "-_./") && valid(&taint.value, "-_.") {
        Ok(taint)
    } else {
        Err(malformed())
    }
}

/// `key=value:Effect` or `key:Effect`.
pub fn parse_taint(text: &str) -> std::result::Result<Taint, String> {
    let scalar = yaml::Kind::Scalar { text: text.into(), value: yaml::Scalar::Text, plain: false };
    taint(&Yaml::new(scalar, &Default::default(), 1, 1)).map_err(|error| error.message)
}
