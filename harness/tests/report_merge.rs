//! `kubetrial report`, and the files that it draws. No cluster is started.

mod common;

use common::{Project, Ran};
use rstest::rstest;
use serde_json::{Value, json};

/// Written by the first release. It is never edited: every later release must read it.
const VERSION_1: &str = include_str!("fixtures/report-v1.json");

/// A report of one run, of cases that are `passed` or `failed`.
fn run_of(version: &str, shard: Option<(usize, usize)>, cases: &[(&str, &str)]) -> Value {
    let mut report: Value = serde_json::from_str(VERSION_1).unwrap();
    let run = &mut report["runs"][0];
    let case = |&(name, outcome): &(&str, &str)| {
        let mut case = run["cases"][if outcome == "passed" { 0 } else { 2 }].clone();
        json_patch::merge(&mut case, &json!({"name": format!("gate::{name}"), "kubernetes": version}));
        case
    };
    run["cases"] = cases.iter().map(case).collect();
    run["kubernetes"] = version.into();
    run["shard"] = shard.map(|(index, count)| json!({"index": index, "count": count})).into();
    report
}

/// Saves the runs as `0.json`, `1.json` and so on, and merges them.
fn merge(project: &Project, runs: &[Value], options: &[&str]) -> Ran {
    let names: Vec<_> = (0..runs.len()).map(|index| format!("{index}.json")).collect();
    names.iter().zip(runs).for_each(|(name, run)| project.write(name, run.to_string()));
    project.command(&["report"]).args(names).args(options).output().unwrap().into()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn version_1_is_read_and_written_back_whole() {
    let project = Project::new(&[("run.json", VERSION_1)]);
    let ran = project.run(&["report", "run.json", "--json", "out/again.json"]);
    ran.exits(1).shows("suite  local 1.34.3\ngate   2 failed, 1 passed, 1 ignored\n");
    ran.shows("gate::typo fails on local 1.34.3: unknown key `expct`");

    let [old, new] = [VERSION_1, &project.read("out/again.json")].map(|text| text.parse::<Value>().unwrap());
    assert_eq!(new["version"], 1);
    let changes = json_patch::diff(&old["runs"], &new["runs"]);
    assert!(changes.iter().all(|change| matches!(change, json_patch::PatchOperation::Add(_))), "{changes}");
}

#[test]
fn junit_tells_failures_errors_and_skips_apart() {
    let project = Project::new(&[("run.json", VERSION_1)]);
    project.run(&["report", "run.json", "--junit", "junit.xml"]).exits(1);
    assert_has(
        &project.read("junit.xml"),
        &[
            r#"<testsuite name="gate" tests="4" skipped="1" errors="1" failures="1""#,
            r#"<testcase name="gate::deadline" classname="gate" time="0.250" file="gate/deadline.scenario.yaml"/>"#,
            r#"<skipped message="needs Kubernetes &gt;=1.99"/>"#,
            r#"type="expectation">placement of Job/gate: fits 1 node that it should not"#,
            "\n  --&gt; gate/tolerant.scenario.yaml:14:7\n\n  node    expected",
            r#"<error message="unknown key `expct`" type="scenario">"#,
        ],
    );
}

#[test]
fn the_page_has_each_case_and_a_grid_and_loads_nothing() {
    let project = Project::new(&[("run.json", VERSION_1)]);
    project.run(&["report", "run.json", "--html", "report.html"]).exits(1);
    let page = project.read("report.html");
    assert_has(
        &page,
        &[
            "<p>The gate has a deadline.</p>",
            r#"<a href="https://example.com/issues/1">"#,
            "✓ 250 ms",
            "Ignored: needs Kubernetes &gt;=1.99",
            "<th>system</th><th>broken</th><th>gpu</th></tr><tr><th>Job/gate</th>",
            r#"<td class="failed">fits <b>but should not</b> <small>it tolerates everything</small></td>"#,
        ],
    );
    assert!(!["src=", "<link", "@import", "url("].iter().any(|loads| page.contains(loads)));
}

#[test]
fn a_thousand_like_nodes_share_a_column() {
    let project = Project::new(&[]);
    let mut run = run_of("1.34.3", None, &[("wide", "failed")]);
    let node = |n| json!({"node": format!("n-{n}"), "expected": true, "fits": n != 500, "bound": false, "why": ""});
    run["runs"][0]["cases"][0]["placement"][0]["nodes"] = (0..1000).map(node).collect();
    merge(&project, &[run], &["--html", "report.html"]).exits(1);
    let headings = "<th>n-0 <small>and 499 more</small></th><th>n-500</th><th>n-501 <small>and 498 more</small></th>";
    assert_has(&project.read("report.html"), &[headings, "but should fit"]);
}

#[test]
fn users_text_stays_text_everywhere() {
    const TEXT: &str = "<b id=\"x\">|```]]>&\u{1b}[1m\u{ffff}\n::warning::x";
    let project = Project::new(&[]);
    let mut run = run_of("1.34.3", None, &[(TEXT, "failed")]);
    let node = json!({"node": TEXT, "expected": null, "fits": true, "bound": false, "why": TEXT});
    let patch = json!({
        "suite": TEXT, "kubernetes": TEXT, "description": TEXT, "tags": [TEXT], "at": {"file": TEXT},
        "links": ["javascript:void(0)", format!("https://example.com/{TEXT}")],
        "failure": {"summary": TEXT, "detail": TEXT},
        "placement": [{"step": 1, "workload": TEXT, "unknown": TEXT, "nodes": [node]}],
    });
    json_patch::merge(&mut run["runs"][0]["cases"][0], &patch);
    project.write("run.json", run.to_string());
    let mut command = project.command(&["report", "run.json", "--html", "page.html", "--junit", "junit.xml"]);
    let ran = Ran::from(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "step.md").output().unwrap());
    ran.exits(1).hides("\u{1b}").hides("\n::");

    for file in ["page.html", "junit.xml"] {
        let text = project.read(file);
        assert_has(&text, &["&lt;b id=&quot;x&quot;&gt;", r"&amp;\u{1b}[1m\u{ffff}"]);
        for live in ["<b id", "]]>", "\u{1b}", "\u{ffff}", "href=\"javascript"] {
            assert!(!text.contains(live), "{live:?} is in {file}");
        }
    }
    assert_has(&project.read("step.md"), &[r#"| \<b id="x"\>\|\`\`\`\]\]\>\&"#, "\n````text\n<b id", "\n````\n"]);
}

#[test]
fn shards_and_versions_make_one_table() {
    let project = Project::new(&[]);
    let runs = [
        run_of("1.34.3", Some((2, 3)), &[("b", "passed")]),
        run_of("1.9.0", None, &[("a", "passed")]),
        run_of("1.34.3", Some((1, 3)), &[("a", "passed")]),
        run_of("1.34.3", Some((3, 3)), &[]),
    ];
    let table = "suite  local 1.9.0          local 1.34.3\ngate   1 passed, 1 not run  2 passed\n";
    merge(&project, &runs, &["--json", "all.json", "--junit", "all.xml"]).exits(0).shows(table);
    assert_has(&project.read("all.xml"), &[r#"classname="local_1_9_0.gate""#, r#"classname="local_1_34_3.gate""#]);
    project.run(&["report", "all.json"]).exits(0).shows(table);
}

#[rstest]
#[case(&[Some((1, 3)), Some((3, 3))], "the run on local 1.34.3 is missing shard 2/3")]
#[case(&[Some((1, usize::MAX))], "and more")]
#[case(&[Some((1, 2)), Some((2, 2)), Some((2, 2))], "shard 2/2 of the run on local 1.34.3 is given twice: in 1.json and in 2.json")]
#[case(&[Some((1, 2)), Some((2, 3))], "is split in 2 in 0.json, but in 3 in 1.json")]
#[case(&[Some((0, 0))], "0.json holds shard 0/0")]
#[case(&[None, None], "two of these runs hold gate::a on local 1.34.3")]
fn a_split_run_must_be_whole(#[case] shards: &[Option<(usize, usize)>], #[case] error: &str) {
    let project = Project::new(&[]);
    let runs: Vec<_> = shards.iter().map(|&shard| run_of("1.34.3", shard, &[("a", "passed")])).collect();
    merge(&project, &runs, &["--html", "report.html"]).exits(2).shows(error);
    assert!(!project.path("report.html").exists());
}

#[test]
fn one_versions_shard_does_not_stand_in_for_anothers() {
    let runs = [run_of("1.33.4", Some((1, 2)), &[("a", "passed")]), run_of("1.34.3", Some((2, 2)), &[("b", "passed")])];
    merge(&Project::new(&[]), &runs, &[]).exits(2).shows("the run on local 1.33.4 is missing shard 2/2");
}

#[test]
fn a_baseline_marks_what_changed() {
    let project = Project::new(&[]);
    let before = run_of("1.34.1", None, &[("broke", "passed"), ("known", "failed"), ("mended", "failed")]);
    project.write("before.json", before.to_string());
    let now = [("added", "failed"), ("broke", "failed"), ("known", "failed"), ("mended", "passed")];
    let ran = merge(&project, &[run_of("1.34.3", None, &now)], &["--baseline", "before.json", "--html", "page.html"]);
    ran.exits(1).shows("3 failed (2 new), 1 passed (1 fixed)");
    ran.shows("gate::added newly fails").shows("gate::broke newly fails").shows("gate::known fails");
    assert_eq!(project.read("page.html").matches("<b>new</b>").count(), 2);
}

#[rstest]
#[case("", "EOF while parsing a value at line 1")]
#[case(&VERSION_1[..400], "EOF while parsing")]
#[case(r#"{"version": 2}"#, "its format is version 2, and this kubetrial reads version 1")]
#[case(r#"{"version": 1, "kubetrial": "0.1.0", "runs": []}"#, "hold no case")]
#[case(&VERSION_1.replace("\"failed\"", "\"passed\""), "the `outcome` and the `failure` of gate::tolerant disagree")]
fn a_file_that_is_no_report_is_refused(#[case] text: &str, #[case] error: &str) {
    Project::new(&[("run.json", text)]).run(&["report", "run.json"]).exits(2).shows(error);
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_others() {
    let project = Project::new(&[("run.json", VERSION_1)]);
    let ran = project.run(&["report", "run.json", "--json", "run.json/out.json", "--html", "page.html"]);
    ran.exits(2).shows("cannot write the report run.json/out.json");
    assert!(project.path("page.html").exists());
}
