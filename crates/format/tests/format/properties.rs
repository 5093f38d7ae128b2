//! Seeded properties of the loader and the matcher.

use std::path::Path;

use kubetrial_format::write::{block, flow};
use kubetrial_format::{LoadOptions, TextFile, cases_of_text, parse_manifests};
use kubetrial_model::Pattern;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{Tree, inline};

/// Texts that YAML could take for something else.
fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[-+0-9._exob]{0,5}",
        "y|no|null|~|<<|---",
        "[ -~]{0,8}",
        any::<String>(),
        "[\0-\u{a0}\u{2028}\u{feff}]{0,3}"
    ]
}

fn tree(leaf: BoxedStrategy<Value>, key: BoxedStrategy<String>) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(|it| json!(it)),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    tree(leaf.boxed(), text().boxed())
}

/// From so few parts that two often match.
fn small_value() -> impl Strategy<Value = Value> {
    tree(prop::option::of(0..2).prop_map(|it| json!(it)).boxed(), "[ab]".boxed())
}

fn shuffled_subset(value: &Value, random: &mut impl Rng) -> Value {
    match value {
        Value::Object(map) => {
            let kept: Vec<_> = map.iter().filter(|_| !random.next_u32().is_multiple_of(3)).collect();
            kept.into_iter().map(|(key, value)| (key.clone(), shuffled_subset(value, random))).collect()
        }
        Value::Array(items) => {
            let skipped = usize::from(items.len() > 1 && !random.next_u32().is_multiple_of(3));
            items.iter().rev().skip(skipped).map(|item| shuffled_subset(item, random)).collect()
        }
        other => other.clone(),
    }
}

/// Tries every way to give each wanted item a live one of its own.
fn by_brute_force(wanted: &[Value], items: &[Value]) -> bool {
    let Some((first, rest)) = wanted.split_first() else { return true };
    (0..items.len()).any(|index| {
        matches(first, &items[index]) && by_brute_force(rest, &[&items[..index], &items[index + 1..]].concat())
    })
}

fn matches(pattern: &Value, live: &Value) -> bool {
    Pattern::new(pattern.clone()).unwrap().matches(live)
}

const SCENARIO: &str = "nodes: [{name: a, count: 2, taints: ['k=v:NoExecute'], capacity: {cpu: 1}}]
input: &in {apiVersion: v1, kind: A, spec: {size: ${{ size }}}}
patch: [{op: add, path: /a, value: 1}]
expect: {placement: [{fits: [a], eviction: [{taint: 'k:NoExecute', after: 3s}]}], objects: [{kind: A, b: {$not: 1}}]}
cases:
  - {name: one, given: *in, requires: {kubernetes: '>=1.31'}}
  - name: two
    then: [{nodes: {name: a-1, state: Cordoned}}, {delete: A/a, expect: {denied: {$regex: 'a+'}}}]
";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_is_read_back(value in any_value()) {
        for written in [format!("v: {}", flow(&value)), block("v", &value).join("\n")] {
            let file = TextFile::decode(format!("apiVersion: v1\nkind: A\n{written}").as_bytes());
            prop_assert_eq!(&parse_manifests(&file, Path::new("x")).unwrap()[0].object["v"], &value);
        }
    }

    #[test]
    fn a_variable_never_changes_the_structure(value in text()) {
        let tree = Tree::of_scenario("input: {apiVersion: v1, kind: A, v: ['${{ word }}', ${{ word }}]}\nexpect: {admitted: true}");
        let options = LoadOptions { vars: [("word".to_owned(), value.clone())].into(), ..LoadOptions::default() };
        let scenario = tree.suites(&options).remove(0).cases.remove(0).scenario.unwrap();
        let [quoted, plain] = inline(&scenario)["v"].as_array().unwrap().as_slice() else { panic!() };
        prop_assert_eq!(quoted, &value);
        prop_assert!(plain == &value || plain.is_number() || plain.is_boolean());
    }

    #[test]
    fn a_damaged_file_loads_or_names_a_line(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, text()), 1..4)) {
        let mut bytes = SCENARIO.as_bytes().to_vec();
        for (index, removed, added) in edits {
            let at = index.index(bytes.len() - removed);
            bytes.splice(at..at + removed, added.into_bytes());
        }
        let tree = Tree::of_scenario("");
        let suite = tree.suites(&LoadOptions::default()).remove(0).suite.unwrap();
        let cases = cases_of_text(&TextFile::decode(&bytes), &tree.path("s/x.scenario.yaml"), &suite, &LoadOptions::default());
        prop_assert!(!cases.is_empty());
        for case in cases {
            match case.scenario {
                Ok(scenario) => prop_assert_eq!(scenario.in_namespace("a"), scenario),
                Err(error) => prop_assert!(error.at.line > 0 && error.at.column > 0, "{}", error),
            }
        }
    }

    #[test]
    fn a_value_matches_itself_and_its_parts((live, part) in small_value().prop_perturb(|live, mut random| {
        let part = shuffled_subset(&live, &mut random);
        (live, part)
    })) {
        let exactly = json!({"$exactly": live});
        prop_assert!(matches(&exactly, &live));
        prop_assert!(matches(&part, &live));
    }

    #[test]
    fn mismatches_and_not_agree_with_matches(pattern in small_value(), live in small_value(), exactly: bool) {
        let pattern = if exactly { json!({"$exactly": pattern}) } else { pattern };
        let (holds, not) = (matches(&pattern, &live), json!({"$not": pattern}));
        prop_assert_eq!(Pattern::new(pattern).unwrap().mismatches(Default::default(), &live).is_empty(), holds);
        prop_assert_eq!(matches(&not, &live), !holds);
    }

    #[test]
    fn a_list_matches_whenever_some_assignment_does(
        wanted in prop::collection::vec(prop::collection::btree_map("[abc]", Just(1), 0..3), 1..6),
        items in prop::collection::vec(prop::collection::btree_map("[abc]", Just(1), 0..4), 0..7),
    ) {
        let (wanted, items) = (json!(wanted), json!(items));
        prop_assert_eq!(matches(&wanted, &items), by_brute_force(wanted.as_array().unwrap(), items.as_array().unwrap()));
    }
}

#[test]
fn the_file_that_is_damaged_is_sound_at_first() {
    assert_eq!(Tree::of_scenario(SCENARIO).names(), ["s::x::one", "s::x::two"]);
}
