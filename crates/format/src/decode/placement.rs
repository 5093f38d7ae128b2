//! Decodes a `placement` check. Group names are expanded here, so that the judge compares plain sets of nodes.

use std::collections::BTreeSet;

use kubetrial_model::{Effect, EvictionCheck, PlacementCheck, PodSelector, Unschedulable};

use super::Result;
use super::nodes::{KnownNodes, taint};
use super::pattern::message;
use crate::grammar::{EVICTION, PLACEMENT, SELECTOR};
use crate::yaml::Node;

pub(super) fn placement(node: &Node, fleet: &KnownNodes) -> Result<PlacementCheck> {
    let fields = node.fields(&PLACEMENT)?;
    let check = PlacementCheck {
        pods: fields.filled("pods", selector)?.unwrap_or_default(),
        except: fields.or_default("except", |except| except.list(Node::reference))?,
        fits: fields.written("fits", |names| fleet.expand(names))?,
        bound_to: fields.written("boundTo", |names| fleet.expand(names))?,
        count: fields.written("count", Node::count)?,
        unschedulable: fields.written("unschedulable", unschedulable)?,
        because: fields.filled("because", message)?,
        eviction: fields.filled_list("eviction", eviction)?,
    };
    let some_unschedulable = match check.unschedulable {
        Some(number) => number != Unschedulable::Count(0),
        None => check.fits.as_ref().is_some_and(BTreeSet::is_empty),
    };
    if !some_unschedulable {
        fields
            .forbid(&["because"], "says why pods are unschedulable, and none is expected to be: add `unschedulable`")?;
    }
    Ok(check)
}

pub(super) fn selector(node: &Node) -> Result<PodSelector> {
    if node.is_map() {
        node.fields(&SELECTOR)?.required("labels", Node::text_map).map(PodSelector::Labels)
    } else {
        node.reference().map(PodSelector::OwnedBy)
    }
}

fn unschedulable(node: &Node) -> Result<Unschedulable> {
    match node.as_flag() {
        Some(true) => Ok(Unschedulable::All),
        Some(false) => Ok(Unschedulable::Count(0)),
        None => node.count().map(Unschedulable::Count).map_err(|_| node.expected("true, or a number of pods")),
    }
}

fn eviction(node: &Node) -> Result<EvictionCheck> {
    let fields = node.fields(&EVICTION)?;
    let taint = fields.required("taint", taint)?;
    if taint.effect != Effect::NoExecute {
        return Err(fields.error("taint", format!("only a NoExecute taint evicts pods, and this is {taint}")));
    }
    let after = fields.required("after", |after| match after.scalar_text() {
        Some(text) if text.eq_ignore_ascii_case("never") => Ok(None),
        _ => after.duration().map(Some).map_err(|_| after.expected("a duration such as 300s, or `never`")),
    })?;
    Ok(EvictionCheck { taint, after })
}
