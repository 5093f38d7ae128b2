//! What needs no cluster: listing, choosing, checking, usage and exit codes.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use rstest::rstest;

use crate::common::Ran;
use crate::site::{PASSES, Site};

const TOO_NEW: &str = "requires: {kubernetes: '>=1.99'}\n";

fn site() -> Site {
    Site::new(&[
        ("a/kubetrial.yaml", "{}"),
        ("a/one.scenario.yaml", &format!("tags: [quick]\n{PASSES}")),
        ("a/one-more.scenario.yaml", &format!("tags: [quick, odd]\n{PASSES}")),
        ("b/kubetrial.yaml", "{}"),
        ("b/two.scenario.yaml", PASSES),
        ("b/future.scenario.yaml", &format!("{TOO_NEW}{PASSES}")),
    ])
}

/// Cases that end without a cluster, as each is ignored.
fn ignored_cases(count: usize) -> Site {
    let cases: String = (0..count).map(|number| format!("  - {{name: c{number}}}\n")).collect();
    Site::new(&[("s/kubetrial.yaml", TOO_NEW), ("s/many.scenario.yaml", &format!("{PASSES}cases:\n{cases}"))])
}

fn listed(ran: &Ran) -> Vec<&str> {
    ran.exits(0).stdout.lines().map(|line| line.strip_suffix(": test").unwrap()).collect()
}

#[rstest]
#[case("", "a::one a::one-more b::future b::two")]
#[case("b", "b::future b::two")]
#[case("b/two.scenario.yaml a/one.scenario.yaml", "a::one b::two")]
#[case("--filter one", "a::one a::one-more")]
#[case("--filter more --filter two", "a::one-more b::two")]
#[case("--filter a::one --exact", "a::one")]
#[case("--skip a::one --exact", "a::one-more b::future b::two")]
#[case("--skip a::one --skip fut", "b::two")]
#[case("--tag quick --skip-tag odd", "a::one")]
#[case("--tag odd,other", "a::one-more")]
#[case("--ignored", "b::future")]
#[case("a --ignored", "")]
#[case("--shard 2/2", "a::one-more b::two")]
#[case("--nocapture --show-output -Z unstable-options --include-ignored --color never b", "b::future b::two")]
fn lists_the_chosen_cases_and_starts_nothing(#[case] options: &str, #[case] names: &str) {
    let site = site();
    let mut command = site.command(&["run", "--list", "--format", "terse"]);
    let ran = command.args(options.split_whitespace()).env("KUBETRIAL_CACHE_DIR", site.temp()).output().unwrap().into();
    assert_eq!(listed(&ran).join(" "), names);
    assert_eq!(site.leftovers(), [""; 0]);
}

#[test]
fn a_variable_is_an_option_unless_it_is_empty_or_overridden() {
    let site = site();
    let list = |args: &[&str]| {
        let variables = [("KUBETRIAL_TAG", "odd"), ("KUBETRIAL_SHARD", ""), ("KUBETRIAL_REUSE", "0")];
        listed(&site.command(&["run", "--list"]).args(args).envs(variables).output().unwrap().into()).join(" ")
    };
    assert_eq!(list(&[]), "a::one-more");
    assert_eq!(list(&["--tag", "quick"]), "a::one a::one-more");
}

#[test]
fn shards_are_even_and_hold_each_case_once() {
    let site = ignored_cases(23);
    let shards: Vec<_> = (1..=5).map(|part| site.run(&["run", "--list", "--shard", &format!("{part}/5")])).collect();
    assert_eq!(shards.iter().map(|ran| listed(ran).len()).collect::<Vec<_>>(), [5, 5, 5, 4, 4]);
    assert_eq!(shards.iter().flat_map(listed).collect::<BTreeSet<_>>().len(), 23);
    site.run(&["run", "--shard", "30/30"]).exits(0).shows("running 0 tests").shows("23 filtered out");
}

#[test]
fn a_seed_gives_one_order() {
    let site = ignored_cases(20);
    let order = |args: &[&str]| {
        let ran: Ran = site.command(&["run", "--test-threads=1"]).args(args).output().unwrap().into();
        let lines = ran.exits(0).stdout.lines().filter(|line| line.starts_with("test s::"));
        (lines.map(String::from).collect::<Vec<_>>(), ran.stderr.clone())
    };
    let (shuffled, note) = order(&["--shuffle"]);
    assert_eq!(shuffled.len(), 20);
    assert_eq!(order(&["--shuffle-seed", note.split_whitespace().last().unwrap()]).0, shuffled);
    assert_ne!(order(&[]).0, shuffled);
}

#[test]
fn an_unmet_requirement_is_ignored_with_its_reason() {
    let ran = site().run(&["run", "--filter", "future", "--kubernetes", "1.33"]);
    ran.exits(0).shows("test b::future ... ignored (").shows(">=1.99").shows("1.33");
    ran.shows("0 passed; 0 failed; 1 ignored; 0 measured; 3 filtered out");
}

#[rstest]
#[case("run --filter nothing", "nothing to run")]
#[case("run --filter nothing --exact", "nothing to run")]
#[case("run --tag nothing", "nothing to run")]
#[case("run empty", "no scenario in empty")]
#[case("check empty", "no scenario in empty")]
#[case("run missing", "missing")]
#[case("run --shard 3/2", "as in 2/5")]
#[case("run --shard 0/2", "as in 2/5")]
#[case("run --var novalue", "NAME=VALUE")]
#[case("run --var nosuch=1", "no suite here has this variable")]
#[case("run --timeout soon", "such as 30s")]
#[case("run --kubernetes newest", "such as 1.33")]
#[case("run --backend minikube", "local, k3s, kind")]
#[case("run --test-threads 0", "--test-threads")]
#[case("chek", "check")]
fn wrong_usage_exits_2(#[case] line: &str, #[case] shown: &str) {
    let site = site();
    site.write("empty/kubetrial.yaml", "{}");
    site.run(&line.split(' ').collect::<Vec<_>>()).exits(2).shows(shown).hides("test result");
}

#[test]
fn a_file_that_does_not_load_fails_whatever_the_tags() {
    let site = site();
    site.write("b/typo.scenario.yaml", PASSES.replace("expect", "expcet"));
    let ran = site.run(&["run", "b", "--tag", "quick"]);
    assert!(ran.exits(1).failure("b::typo").contains("b/typo.scenario.yaml:2:1"), "{ran:?}");
    site.run(&["run", "--exact", "--filter", "b::typo::one-of-its-cases"]).exits(1).shows("expcet");
}

#[test]
fn a_suite_that_does_not_load_fails_even_with_no_scenario() {
    Site::new(&[("s/kubetrial.yaml", "instal: []")]).run(&["run"]).exits(1).shows("instal");
}

#[test]
fn the_rerun_line_can_be_pasted_into_a_shell() {
    let site = Site::new(&[("my dir/kubetrial.yaml", "vars: {a: x}"), ("my dir/other.scenario.yaml", "{")]);
    site.write("my dir/it's $(late).scenario.yaml", "{");
    let first = site.run(&["run", "my dir", "--filter", "late", "--var", "a=b, c", "--timeout", "90"]);
    let rerun = |ran: &Ran| ran.stdout.lines().find_map(|line| Some(line.strip_prefix("rerun: ")?.to_owned())).unwrap();
    let line = rerun(&first);
    assert!(line.ends_with(" --timeout '1m 30s' --var 'a=b, c'"), "{line}");
    let second: Ran = Command::new("sh").args(["-c", &line]).current_dir(site.root()).output().unwrap().into();
    assert_eq!(second.exits(1).verdicts(), first.verdicts());
}

#[test]
fn json_output_is_only_json() {
    let site = site();
    site.write("b/future-typo.scenario.yaml", "\"quoted\\\": {");
    let ran = site.run(&["run", "--filter", "future", "--format", "json", "--test-threads", "1"]);
    let event = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].to_string();
    let events: Vec<_> = ran.exits(1).stdout.lines().map(event).collect();
    assert_eq!(events.join(" ").replace('"', ""), "started started ignored started failed failed");
}

#[rstest]
#[case(&[], false)]
#[case(&["--color", "always"], true)]
fn no_color_gives_way_only_to_the_option(#[case] options: &[&str], #[case] coloured: bool) {
    let output = ignored_cases(1).command(&["run"]).args(options).env("CLICOLOR_FORCE", "1").output().unwrap();
    assert_eq!(output.stdout.contains(&0x1b), coloured);
}

#[rstest]
fn a_closed_output_is_no_panic(#[values("run", "run --list", "check", "completions bash")] line: &str) {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let site = ignored_cases(3);
    let output = site.command(&[]).args(line.split(' ')).stdout(Stdio::from(writer)).output().unwrap();
    Ran::from(output).hides("panicked").hides("error:");
}

#[test]
fn check_prints_the_cases_or_the_errors() {
    let site = site();
    assert_eq!(site.run(&["check"]).exits(0).stdout, "a::one\na::one-more\nb::future\nb::two\n");

    site.write("a/kubetrial.yaml", "install: [{file: no-crds.yaml}]");
    site.write("b/file.scenario.yaml", "input: {file: no-input.yaml}\nexpect: {admitted: true}");
    site.write("b/chart.scenario.yaml", "input: {helm: {chart: no-chart}}\nexpect: {admitted: true}");
    site.write("b/command.scenario.yaml", "input: {command: [touch, ran]}\nexpect: {admitted: true}");
    site.write("b/typo.scenario.yaml", PASSES.replace("expect", "expcet"));
    let ran = site.run(&["check"]);
    ran.exits(1).shows("no-crds.yaml").shows("no-input.yaml").shows("no-chart").shows("expcet").shows("4 errors");
    assert!(!site.path("b/ran").exists());
}

#[test]
fn every_command_has_examples_and_is_completed() {
    let site = Site::new(&[]);
    let (help, script) = (site.run(&["--help"]), site.run(&["completions", "fish"]));
    let listing = help.exits(0).stdout.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listing.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"), "{help:?}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        site.run(&[command, "--help"]).exits(0).shows("Example");
        script.shows(&format!("-a \"{command}\""));
    }
}
