//! What a file that loads means.

use std::time::Duration;

use kubetrial_format::*;
use kubetrial_model::*;
use rstest::rstest;
use serde_json::json;

use crate::{INPUT, PASSES, Tree, assert_has, inline, input, load, utf16};

#[test]
fn a_case_merges_maps_and_replaces_the_rest() {
    let scenario = load(
        "tags: [a]
input: {apiVersion: v1, kind: A, spec: {kept: 1, gone: 2, list: [1, 2]}}
patch: {spec: {first: 1}}
expect: {denied: big, within: 1s}
cases:
  - name: one
    tags: [b]
    input: {spec: {gone: null, list: [3], new: 4}}
    patch: {spec: {second: null}}
    expect: {admitted: true}",
    );
    assert_eq!(inline(&scenario)["spec"], json!({"kept": 1, "list": [3], "new": 4}));
    assert_eq!(scenario.tags, ["b"]);
    let Step { action: Action::Input(source), expect: Some(expect), .. } = &scenario.steps[0] else { panic!() };
    assert_eq!(source.patch.as_ref().unwrap().patch, Patch::Merge(json!({"spec": {"second": null}})));
    assert_eq!((expect.checks.len(), expect.within, expect.at.line, scenario.at.line), (0, None, 10, 6));
}

#[test]
fn a_null_under_helm_values_is_kept() {
    let scenario = load(
        "input: {helm: {chart: c, release: r, values: {a: {b: 1, c: 2}}}}\nexpect: {admitted: true}
cases: {name: one, input: {helm: {release: null, values: {a: {b: null, d: null}}}}}",
    );
    let SourcePart::Helm(helm) = input(&scenario) else { panic!() };
    assert_eq!((&helm.values, &helm.release), (&Some(json!({"a": {"b": null, "c": 2, "d": null}})), &None));
}

#[test]
fn a_case_may_take_another_sort_of_source() {
    let scenario = load(&format!("{PASSES}cases: [{{name: one, input: {{apiVersion: v1, kind: A}}}}]"));
    assert_eq!(inline(&scenario), &json!({"apiVersion": "v1", "kind": "A"}));
}

#[test]
fn a_case_completes_a_source_of_no_sort_yet() {
    let case = |base: &str, over: &str| {
        load(&format!("input: {base}\ncases: {{name: a, input: {over}, expect: {{admitted: true}}}}"))
    };
    assert_eq!(inline(&case("{spec: 1}", "{apiVersion: v1, kind: A}"))["spec"], 1);
    let scenario = case("{env: {A: b}}", "{command: c}");
    assert!(matches!(input(&scenario), SourcePart::Command(command) if command.env["A"] == "b"));
}

#[test]
fn a_variable_fills_a_scalar_and_nothing_more() {
    let scenario = load(
        "input:
  apiVersion: v1
  kind: A
  spec: {n1: ${{size}}, n2: '${{ size }}', w: ${{ word }}, b: ${{ blank }}, '${{ namespace }}': x-${{ namespace }}}
  kept: $${{ namespace }} ${HOME}
  path: ${{ env.CARGO_PKG_NAME }}
expect: {denied: {$regex: '^${{ namespace }}$'}}",
    )
    .in_namespace("kt-1");
    let object = inline(&scenario);
    assert_eq!(object["spec"], json!({"n1": 3, "n2": "3", "w": "a: [b", "b": "", "kt-1": "x-kt-1"}));
    assert_eq!((&object["kept"], &object["path"]), (&json!("${{ namespace }} ${HOME}"), &json!("kubetrial-format")));
    let Check::Denied(denied) = &*scenario.steps[0].expect.as_ref().unwrap().checks[0] else { panic!() };
    assert!(denied.message.as_ref().unwrap().matches("kt-1"));
}

#[test]
fn a_suite_takes_var_and_unfixed() {
    let tree = Tree::new(&[(
        "s/kubetrial.yaml",
        "cluster: {version: 1.30}
vars: {rules: fixed, log: '${{ env.KUBETRIAL_TEST_NEVER_SET }}'}
install: {process: {command: [a, '${{ rules }}', '${{ log }}', '${{webhookPort}}'], webhooks: hooks}}
unfixed: [{vars: {rules: old}}, {cluster: null}]",
    )]);
    let vars = [("rules", "given"), ("log", "on")].map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let mut options = LoadOptions { vars, ..LoadOptions::default() };
    for (unfixed, rules, version) in
        [(None, "given", Some("1.30")), (Some(0), "old", Some("1.30")), (Some(1), "given", None)]
    {
        options.unfixed = unfixed;
        let suite = tree.suites(&options).remove(0).suite.unwrap();
        let Install::Program(Program { launch: Launch::Process { command, .. }, webhooks, .. }) = &*suite.install[0]
        else {
            panic!()
        };
        assert_eq!(command, &["a", rules, "on", WEBHOOK_PORT]);
        assert_eq!(webhooks, &Webhooks::Services(vec!["hooks".into()]));
        assert_eq!((suite.cluster.version.as_deref(), suite.unfixed), (version, 2));
    }
    assert_eq!(options.unknown_var(&tree.suites(&options)), None);
    options.vars.insert("rule".into(), String::new());
    assert_has(&options.unknown_var(&tree.suites(&options)).unwrap(), "did you mean `rules`?");
}

#[test]
fn a_nodes_step_merges_into_the_named_nodes() {
    let scenario = load(&format!(
        "{INPUT}nodes: [{{name: w, count: 2, labels: {{a: 1.10, b: yes}}, taints: 'k=v:noschedule', state: not-ready}}]
then:
  - nodes: [{{name: w, count: 3, labels: {{a: null}}}}, {{name: w-1, taints: [], state: READY}}, {{name: new}}]
    expect: {{placement: {{fits: [w, new], boundTo: w-2}}}}"
    ));
    assert_eq!(scenario.nodes[1].labels, [("a".into(), "1.10".into()), ("b".into(), "yes".into())].into());
    let Action::Nodes(nodes) = &scenario.steps[1].action else { panic!() };
    let seen: Vec<_> =
        nodes.iter().map(|node| (&*node.name, node.labels.len(), node.taints.len(), node.state)).collect();
    use NodeState::*;
    assert_eq!(seen, [("w-0", 1, 1, NotReady), ("w-1", 1, 0, Ready), ("w-2", 1, 1, NotReady), ("new", 0, 0, Ready)]);
    assert_eq!(nodes[0].taints[0].to_string(), "k=v:NoSchedule");
    let check = scenario.steps[1].expect.as_ref().unwrap().placement().next().unwrap();
    assert!(check.fits.as_ref().unwrap().iter().eq(["new", "w-0", "w-1", "w-2"]));
}

#[test]
fn a_node_is_unknown_before_its_step() {
    let tree = Tree::of_scenario(format!("{INPUT}expect: {{placement: {{fits: a}}}}\nthen: {{nodes: {{name: a}}}}"));
    assert_has(&tree.error(), "no node `a`");
}

#[test]
fn short_forms_mean_what_the_long_ones_do() {
    let expect = |text: &str| load(&format!("{INPUT}expect: {text}")).steps.remove(0).expect.unwrap();
    let short = expect(
        "{conditions: {type: A, status: {$not: false}, reason: null}, within: 300, for: 1.5, quiet: 1M30S,
          absent: {kind: A, status: {conditions: [{status: True}]}}, denied: {code: '422'}}",
    );
    let checks: Vec<&Check> = short.checks.iter().map(|check| &check.value).collect();
    let [Check::Denied(denied), Check::Condition(condition), Check::Absent(absent), _] = checks[..] else { panic!() };
    assert_eq!(condition.status.as_ref().unwrap().as_value(), &json!({"$not": "False"}));
    assert_eq!(absent.as_value()["status"], json!({"conditions": [{"status": "True"}]}));
    assert_eq!(denied.code.as_ref().unwrap().as_value(), &json!(422));
    assert_eq!(
        [short.within, short.hold, short.quiet()],
        [300_000, 1500, 90_000].map(|ms| Some(Duration::from_millis(ms)))
    );

    // A plan reaches the cluster's process as JSON, where `reason: null` must not become no check.
    assert!(condition.reason.is_some());
    assert_eq!(serde_json::from_str::<Expect>(&serde_json::to_string(&short).unwrap()).unwrap(), short);
}

#[rstest]
#[case("expect: {absent: {kind: A}, for: 1s}")]
#[case("expect: {absent: {kind: A}, events: {reason: Done}}")]
#[case("expect: {denied: {$regex: '.'}}")]
#[case("expect: {placement: {fits: [], because: taint}}")]
#[case("then: {delete: A/a, expect: {absent: {kind: A}}}")]
fn these_check_something(#[case] text: &str) {
    assert!(load(&format!("{INPUT}{text}")).steps.iter().any(|step| step.expect.is_some()));
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let text =
        "description: |\n  café 😀\n  two\ninput: {apiVersion: v1, kind: A, text: 😀}\nexpect: {admitted: true}\n";
    let json = r#"{"description": "caf\u00e9 \ud83d\ude00\ntwo\n",
	"input": {"apiVersion":"v1","kind":"A","text":"😀"}, "expect": {"admitted": true}}"#;
    let with_bom = format!("\u{feff}{text}");
    for content in [
        with_bom.clone().into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("---\n# nothing\n---\n{text}...\n---\n").into_bytes(),
        [b"# caf\xe9\n", text.as_bytes()].concat(),
        utf16(&with_bom, u16::to_le_bytes),
        utf16(&with_bom, u16::to_be_bytes),
        json.into(),
    ] {
        let scenario = Tree::of_scenario(&content).scenario();
        assert_eq!(
            (scenario.description.as_deref(), &inline(&scenario)["text"]),
            (Some("café 😀\ntwo\n"), &json!("😀"))
        );
    }
    assert_has(&Tree::of_scenario(b"expect: {denied: caf\xe9}").error(), "save the file as UTF-8");
    // kubectl reads no UTF-16 without its byte order mark either.
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for text in [text, &format!("# a comment\n{text}")] {
            assert_has(&Tree::of_scenario(utf16(text, order)).error(), "save the file as UTF-8");
        }
    }
}

#[test]
fn a_merge_key_overrides_earlier_keys_only_within_an_object() {
    let tree = Tree::of_scenario(
        "input: {apiVersion: v1, kind: A, spec: {a: 1, <<: {a: 2}}}
cases: [&one {name: one, expect: {admitted: true}}, {name: two, <<: *one}]",
    );
    assert_eq!(tree.names(), ["s::x::one", "s::x::two"]);
    assert_eq!(inline(tree.cases()[0].scenario.as_ref().unwrap())["spec"]["a"], 2);
}

#[rstest]
#[case(">=1.31", "1.31", true)]
#[case(">=1.31", "1.30.9", false)]
#[case(">= v1.31.0-0", "v1.34.1+k3s1", true)]
#[case(">=1.31", "1.31.0-rc.1", true)]
#[case("1.31", "1.31.4", true)]
#[case("1.31", "1.34.3", false)]
#[case("<=1.32", "1.32.3", true)]
#[case(">=1.30 <1.33", "1.33.4", false)]
#[case(">=1.30, <1.33", "1.32.3", true)]
#[case("1.30.x || >1.33", "1.34.3", true)]
fn requires(#[case] range: &str, #[case] version: &str, #[case] met: bool) {
    let scenario = load(&format!("{PASSES}requires: {{kubernetes: '{range}'}}"));
    assert_eq!(scenario.requires.unmet_by(version).is_none(), met);
}
