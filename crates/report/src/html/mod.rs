//! One self-contained page. It reads without scripts; its script only filters.

mod grid;

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{DOCTYPE, Html, html};

use crate::json::{Case, Outcome};
use crate::table::{Cell, Column, Row, Tally};
use crate::{Change, Table, count, harmless};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(table: &Table) -> String {
    let total = table.total();
    let runs = &table.report.runs;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "kubetrial: " (total) }
                style { "\n" (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body style={ "--columns: " (table.columns.len().max(1)) } {
                h1 { "kubetrial " span.badge.(state(&total)) { (total) } }
                p.facts {
                    (count(table.rows().count(), "case")) " in " (count(table.suites.len(), "suite"))
                    " on " (count(table.columns.len(), "cluster"))
                    " · started " (runs.iter().map(|run| run.started.as_str()).min().unwrap_or_default())
                    " · took " (time(runs.iter().map(|run| run.seconds).sum()))
                    " · kubetrial " (table.report.kubetrial)
                }
                div.scroll { table.overview { "\n" (overview(table)) } }
                search hidden {
                    input type="search" placeholder="Filter by name, tag or message" aria-label="Filter";
                    select aria-label="Outcome" {
                        option value="" { "all cases" }
                        option value="failed" { "failing" }
                        @if total.newly_failed > 0 { option value="new" { "newly failing" } }
                        option value="ignored" { "ignored" }
                    }
                    output {}
                }
                main.scroll {
                    @for (index, (name, rows)) in table.suites.iter().enumerate() {
                        "\n" (suite(index, name, rows, &table.columns))
                    }
                }
                script { "\n" (Html::from_already_escaped_const(include_str!("filter.js"))) }
            }
        }
    };
    harmless(&page.into_string())
}

fn overview(table: &Table) -> Html {
    html! {
        tr { th { "suite" } @for column in &table.columns { th { (heading(column)) } } } "\n"
        @for (index, (name, tallies)) in table.tallies().enumerate() {
            tr {
                th { a href={ "#suite-" (index) } { (name) } }
                // A tally holds only our own words.
                @for tally in &tallies { td.(state(tally)) { (Html::from_already_escaped(tally.to_string().replace(", ", "<br>"))) } }
            } "\n"
        }
    }
}

fn heading(column: &Column) -> Html {
    html! { small { (column.backend) } " " (column.version) }
}

fn state(tally: &Tally) -> &'static str {
    match tally {
        Tally { failed: 1.., .. } => "failed",
        Tally { passed: 1.., not_run: 0, .. } => "passed",
        _ => "ignored",
    }
}

fn suite(index: usize, name: &str, rows: &BTreeMap<&str, Row>, columns: &[Column]) -> Html {
    let tally = Tally::of(rows.values().flatten());
    let rows = rows.values().map(|row| (Tally::of(row.iter()), row));
    html! {
        details.suite id={ "suite-" (index) } open[tally.failed > 0] {
            summary { h2 { (name) } " " span.badge.(state(&tally)) { (tally) } } "\n"
            div.row.head { span { "case" } @for column in columns { span { (heading(column)) } } } "\n"
            @for (tally, row) in rows.sorted_by_key(|(tally, _)| (tally.newly_failed == 0, tally.failed == 0)) {
                (case(row, &tally, columns)) "\n"
            }
        }
    }
}

fn case(row: &Row, tally: &Tally, columns: &[Column]) -> Html {
    let Some(Cell { case, .. }) = row.iter().flatten().next() else { return html! {} };
    let outcome = |case: &Case| match (&case.failure, &case.reason) {
        (Some(failure), _) => html! { pre { (failure.text()) } },
        (_, Some(reason)) => html! { p { "Ignored: " (reason) } },
        _ => html! {},
    };
    html! {
        details.case.has-failed[tally.failed > 0].has-new[tally.newly_failed > 0].has-ignored[tally.ignored > 0] {
            summary.row {
                span { (case.name.strip_prefix(&format!("{}::", case.suite)).unwrap_or(&case.name)) }
                @for cell in row { (chip(cell)) }
            }
            div.body {
                (about(case))
                (once_each("Outcome", row, columns, outcome))
                (once_each("Placement", row, columns, |case| grid::render(&case.placement)))
            }
        }
    }
}

fn chip(cell: &Option<Cell>) -> Html {
    let Some(Cell { case, change }) = cell else { return html! { span.ignored { "not run" } } };
    html! {
        span.(case.outcome.word()) {
            @if case.outcome == Outcome::Ignored { "ignored" } @else {
                @if case.outcome == Outcome::Failed { "✗ " } @else { "✓ " }
                @if let Some(change) = change { b { @if *change == Change::Fixed { "fixed" } @else { "new" } } " " }
                (time(case.seconds))
            }
        }
    }
}

fn about(case: &Case) -> Html {
    let is_web = |link: &str| link.starts_with("https://") || link.starts_with("http://");
    html! {
        @if let Some(text) = &case.description { p { (text) } }
        p.facts {
            code { (case.name) } " " span { (case.at) }
            @for tag in &case.tags { " " span.badge.ignored { (tag) } }
            @for link in &case.links { " " @if is_web(link) { a href=(link) { (link) } } @else { span { (link) } } }
        }
    }
}

/// Draws a part of a case once for all the clusters on which it is the same.
fn once_each(part: &str, row: &Row, columns: &[Column], draw: impl Fn(&Case) -> Html) -> Html {
    let drawn =
        columns.iter().zip(row).filter_map(|(column, cell)| Some((column, draw(cell.as_ref()?.case).into_string())));
    let drawn = drawn.filter(|(_, markup)| !markup.is_empty()).collect_vec();
    html! {
        @for (_, markup) in drawn.iter().unique_by(|(_, markup)| markup) {
            @let clusters = drawn.iter().filter(|(_, other)| other == markup).map(|same| same.0).collect_vec();
            @if clusters.len() < columns.len() { h3 { (part) " on " (clusters.iter().join(", ")) } }
            (Html::from_already_escaped(markup.clone()))
        }
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        _ => format!("{:.0} min", seconds / 60.0),
    }
}
