//! An imported assertion holds exactly where the original does, and an imported object is the original.

use kubetrial_import::Tool;
use kubetrial_model::{Check, SourcePart};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::Imported;

/// What both tools document: a map's keys must be there, and a list's items match one for one.
fn is_subset(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(wanted), Value::Object(live)) => {
            wanted.iter().all(|(key, wanted)| live.get(key).is_some_and(|live| is_subset(wanted, live)))
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len() && wanted.iter().zip(live).all(|(wanted, live)| is_subset(wanted, live))
        }
        _ => wanted == live,
    }
}

fn tree(leaf: impl Strategy<Value = Value> + 'static, key: &'static str) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// The value, and each that one small change makes of it.
fn near(value: &Value) -> Vec<Value> {
    let mut all = vec![value.clone(), Value::Null, json!("other"), json!([]), json!({})];
    match value {
        Value::Array(items) => {
            all.extend([items.iter().rev().cloned().collect(), items.iter().cloned().chain([json!(1)]).collect()]);
            for (index, item) in items.iter().enumerate() {
                all.extend(
                    near(item).into_iter().map(|item| [&items[..index], &[item], &items[index + 1..]].concat().into()),
                );
            }
        }
        Value::Object(map) => {
            let with = |key: &str, value| map.clone().into_iter().chain([(key.to_owned(), value)]).collect::<Value>();
            all.push(with("extra", json!(1)));
            for (key, inner) in map {
                all.push(map.clone().into_iter().filter(|(other, _)| other != key).collect());
                all.extend(near(inner).into_iter().map(|inner| with(key, inner)));
            }
        }
        _ => {}
    }
    all
}

fn shelf(spec: &Value) -> Value {
    json!({"apiVersion": "a.test/v1", "kind": "Shelf", "metadata": {"name": "s"}, "spec": spec})
}

fn chainsaw(operation: Value) -> Imported {
    let spec = json!({"template": false, "steps": [{"try": [operation]}]});
    let test = json!({"apiVersion": "chainsaw.kyverno.io/v1alpha1", "kind": "Test", "spec": spec});
    Imported::new(Tool::Chainsaw, &[("t/chainsaw-test.yaml", &test.to_string())])
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_assertion_holds_where_the_original_does(
        spec in tree(prop::sample::select(vec![Value::Null, json!(0), json!(1), json!(false), json!(""), json!("a")]), "[abc]"),
    ) {
        let wanted = shelf(&spec);
        let in_a_file = Imported::new(Tool::Kuttl, &[("t/00-assert.yaml", &wanted.to_string())]);
        for imported in [in_a_file, chainsaw(json!({"assert": {"resource": wanted}}))] {
            let expect = imported.scenario().steps.remove(0).expect.unwrap();
            let Check::Object(pattern) = &expect.checks[0].value else { panic!("{expect:?}") };
            for live in near(&spec).iter().map(shelf) {
                prop_assert_eq!(pattern.matches(&live), is_subset(&wanted, &live), "{} against {}", pattern, live);
            }
        }
    }

    #[test]
    fn an_object_in_place_reads_back_as_it_was(
        spec in tree(r#"(\$\{\{|\}\}|[a-c -]|\n|\n  |yes|[0-9.:#'"$|>\\\té]|a long run of plain words){0,12}"#.prop_map(Value::from), r"[a-z$<:# -]{1,4}"),
    ) {
        let scenario = chainsaw(json!({"create": {"resource": shelf(&spec)}})).scenario();
        prop_assert_eq!(&scenario.steps[0].action.source().unwrap().parts[0].value, &SourcePart::Inline(shelf(&spec).into()));
    }
}
