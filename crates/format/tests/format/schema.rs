//! The JSON Schema agrees with the loader.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use kubetrial_format::{FileKind, json_schema, read_value};
use regex::Regex;
use rstest::rstest;
use serde_json::Value;

use crate::Tree;

/// Knows just the keywords that the schema uses, and panics on any other.
fn accepts(root: &Value, schema: &Value, value: &Value) -> bool {
    fn each(forms: &Value) -> std::slice::Iter<'_, Value> {
        forms.as_array().map_or(std::slice::from_ref(forms), Vec::as_slice).iter()
    }
    let mut entries = value.as_object().into_iter().flatten();
    schema.as_object().unwrap().iter().all(|(keyword, operand)| match keyword.as_str() {
        "$ref" => accepts(root, root.pointer(&operand.as_str().unwrap()[1..]).unwrap(), value),
        "allOf" => each(operand).all(|form| accepts(root, form, value)),
        "anyOf" => each(operand).any(|form| accepts(root, form, value)),
        "enum" => each(operand).any(|word| word == value),
        "type" => each(operand).any(|name| match value {
            Value::Null => name == "null",
            Value::Bool(_) => name == "boolean",
            Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
            Value::String(_) => name == "string",
            Value::Array(_) => name == "array",
            Value::Object(_) => name == "object",
        }),
        "pattern" => value.as_str().is_none_or(|text| matches(operand.as_str().unwrap(), text)),
        "minimum" => !value.is_number() || value.as_f64() >= operand.as_f64(),
        "items" => value.as_array().into_iter().flatten().all(|item| accepts(root, operand, item)),
        "required" => !value.is_object() || each(operand).all(|key| value.get(key.as_str().unwrap()).is_some()),
        "minProperties" => value.as_object().is_none_or(|map| Some(map.len() as u64) >= operand.as_u64()),
        "maxProperties" => value.as_object().is_none_or(|map| Some(map.len() as u64) <= operand.as_u64()),
        "additionalProperties" => entries.all(|(key, value)| match schema["properties"].get(key) {
            Some(known) => accepts(root, known, value),
            None => operand.is_object() && accepts(root, operand, value),
        }),
        "properties" => schema.get("additionalProperties").is_some(),
        "$schema" | "title" | "description" | "definitions" => true,
        other => panic!("unknown keyword {other}"),
    })
}

/// Compiling a pattern for each value would take most of these tests' time.
fn matches(pattern: &str, text: &str) -> bool {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).unwrap()).is_match(text)
    })
}

fn is_valid(kind: Option<FileKind>, file: &Path) -> bool {
    const KINDS: [Option<FileKind>; 3] = [None, Some(FileKind::Scenario), Some(FileKind::Suite)];
    static SCHEMAS: LazyLock<[Value; 3]> = LazyLock::new(|| KINDS.map(json_schema));
    let schema = &SCHEMAS[KINDS.iter().position(|known| *known == kind).unwrap()];
    accepts(schema, schema, &read_value(file).unwrap())
}

#[rstest]
#[case("given: [{file: a}, {kustomize: b}, {command: [c], stdin: {a: 1}, env: {A: 1}}]", true)]
#[case("given: {helm: {chart: a, values: {a: null}, valuesFiles: b, release: c, namespace: d}}", true)]
#[case("nodes: [{name: a, count: '${{ size }}', taints: [{key: a, effect: NoExecute}, 'b:NoSchedule']}]", true)]
#[case("then: [{update: {with: {file: a}, subresource: status}, as: {user: a, groups: [b]}, strict: false}]", true)]
#[case("then: {pods: {phase: Failed}, expect: {events: {reason: {$not: A}}, within: 3}}", true)]
#[case("cases: [{name: a, input: {file: null, helm: {chart: a}}, expect: {denied: {by: cel, code: 422}}}]", true)]
#[case(
    "then: [{run: {command: [a], dir: ., timeout: 1m}, expect: {exitCode: {$gt: 0, $lt: 9}, stdout: [a, b]}}]",
    true
)]
#[case(
    "nodes: [{name: a}]\nthen: [{drain: a}, {apply: {file: a}}, {pods: {target: {labels: {a: b}}, ready: false}}]",
    true
)]
#[case("then: {expect: {cannot: {as: {user: a, uid: b, extra: {c: [d]}}, verb: get, resource: pods}}}", true)]
#[case("then: {expect: {can: {as: a, verb: get}}}", false)]
#[case("then: {run: {env: {}}}", false)]
#[case("tgas: []", false)]
#[case("given: {helm: {values: {}}}", false)]
#[case("given: {kind: A}", false)]
#[case("nodes: [{name: a, state: Down}]", false)]
#[case("nodes: [{name: a, count: -1}]", false)]
#[case("then: [{delete: a}]", false)]
#[case("cases: [{tags: []}]", false)]
#[case("cases: [{name: a, expect: {placement: [{fit: []}]}}]", false)]
#[case("cases: [{name: a, expect: {conditions: [{status: True}]}}]", false)]
fn both_accept_or_both_refuse(#[case] more: &str, #[case] valid: bool) {
    let tree = Tree::of_scenario(format!("{}{more}", crate::PASSES));
    let loads = tree.cases().iter().all(|case| case.scenario.is_ok());
    assert_eq!((loads, is_valid(Some(FileKind::Scenario), &tree.path("s/x.scenario.yaml"))), (valid, valid));
}

#[test]
fn the_projects_own_suites_are_valid() {
    let suites = kubetrial_format::discover(
        &[concat!(env!("CARGO_MANIFEST_DIR"), "/../../scenarios").into()],
        &Default::default(),
    );
    let suites = suites.unwrap();
    assert!(!suites.is_empty());
    for found in suites {
        let file = found.suite.unwrap().file;
        assert!(is_valid(Some(FileKind::Suite), &file) && is_valid(None, &file), "{}", file.display());
        for file in found.cases.into_iter().map(|case| case.file).collect::<std::collections::BTreeSet<_>>() {
            assert!(is_valid(None, &file), "{}", file.display());
        }
    }
}

#[test]
fn every_key_is_described_in_the_schema_and_in_the_reference() {
    fn check(schema: &Value, reference: &str) {
        for (key, property) in
            schema["properties"].as_object().into_iter().flatten().filter(|(key, _)| *key != "$schema")
        {
            assert!(property["description"].as_str().is_some_and(|text| text.ends_with('.')), "{key}");
            let is_documented = ["`", ":", ",", "}"].iter().any(|end| reference.contains(&format!("{key}{end}")));
            assert!(is_documented, "docs/format.md lacks `{key}`");
        }
        let children = schema.as_object().into_iter().flat_map(|map| map.values());
        children.chain(schema.as_array().into_iter().flatten()).for_each(|child| check(child, reference));
    }
    let reference = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/format.md")).unwrap();
    check(&json_schema(None), &reference);
}
