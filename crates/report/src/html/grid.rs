//! Draws placement as a grid of workloads and nodes. Like nodes share a column, so that a large cluster stays legible.

use std::collections::HashMap;

use itertools::Itertools;
use kubetrial_model::NodeRow;
use maud::{Html, html};

use crate::json::Workload;

/// Past this many nodes, neighbours that look the same share a column.
const MOST_COLUMNS: usize = 12;

pub fn render(placement: &[Workload]) -> Html {
    html! { @for workloads in placement.chunk_by(|a, b| a.step == b.step) { (step(workloads)) } }
}

fn step(workloads: &[Workload]) -> Html {
    let names = workloads.iter().flat_map(|workload| &workload.nodes).map(|node| node.node.as_str());
    let rows: Vec<HashMap<&str, &NodeRow>> =
        workloads.iter().map(|workload| workload.nodes.iter().map(|node| (&*node.node, node)).collect()).collect();
    let cells =
        |name| workloads.iter().zip(&rows).map(|(workload, row)| cell(workload, row.get(name)).into_string()).collect();
    let nodes: Vec<(&str, Vec<String>)> = names.unique().map(|name| (name, cells(name))).collect();
    let columns = nodes.chunk_by(|a, b| nodes.len() > MOST_COLUMNS && a.1 == b.1).collect_vec();
    html! {
        div.scroll { table.grid {
            tr {
                th { "step " (workloads[0].step) }
                @for column in &columns {
                    th { (column[0].0) @if column.len() > 1 { " " small { "and " (column.len() - 1) " more" } } }
                }
            }
            @for (index, workload) in workloads.iter().enumerate() {
                tr {
                    th { (workload.workload) @if let Some(why) = &workload.unknown { " " small { (why) } } }
                    @for column in &columns { (Html::from_already_escaped(column[0].1[index].clone())) }
                }
            }
        } }
    }
}

fn cell(workload: &Workload, node: Option<&&NodeRow>) -> Html {
    let Some(node) = node else { return html! { td {} } };
    let fits = node.fits && workload.unknown.is_none();
    let seen = match (fits, node.bound) {
        (true, true) => "fits, bound",
        (true, false) => "fits",
        (false, true) => "bound",
        (false, false) => "–",
    };
    let (class, note) = match node.expected.filter(|_| workload.unknown.is_none()) {
        Some(true) if !fits => ("failed", Some("but should fit")),
        Some(false) if fits => ("failed", Some("but should not")),
        _ if fits || node.bound => ("passed", None),
        _ => ("ignored", None),
    };
    html! { td.(class) { (seen) @if let Some(note) = note { " " b { (note) } } " " small { (node.why) } } }
}
