//! Tests `denied` against a real server's recorded answers, since it depends on their exact wording.

use kubetrial_model::{Denied, Pattern, Text};

use super::*;

/// Reads `denied` as a scenario writes it.
fn denied(written: Value) -> Denied {
    let written = if written.is_string() { json!({"message": written}) } else { written };
    let pattern = |key: &str| written.get(key).map(|value| Pattern::new(value.clone()).unwrap());
    let text = |value: &Value| match value.as_object().and_then(|operator| operator.iter().next()) {
        None => Text::Contains(value.as_str().unwrap().to_owned()),
        Some((operator, text)) => match (operator.as_str(), text.as_str().unwrap().to_owned()) {
            ("$exactly", text) => Text::Exactly(text),
            ("$regex", text) => Text::Regex(text),
            (_, text) => Text::Not(Box::new(Text::Contains(text))),
        },
    };
    Denied {
        message: written.get("message").map(text),
        field: pattern("field"),
        code: pattern("code"),
        reason: pattern("reason"),
        by: serde_json::from_value(written["by"].clone()).unwrap(),
        of: written["of"].as_str().map(object),
        is_of_each: false,
    }
}

fn shown(outcome: Result<(), Failure>) -> String {
    outcome.map_or_else(
        |failure| {
            format!(
                "{:?}: {}\n{}",
                failure.kind,
                kubetrial_report::summary(&failure),
                kubetrial_report::detail(&failure)
            )
        },
        |()| "holds".into(),
    )
}

#[test]
fn these_describe_a_cause() {
    for (answer, written) in [
        ("cel-message", json!({"by": "cel", "field": "spec", "message": "too long", "reason": "Invalid", "code": 422})),
        ("cel-message", json!({"reason": "FieldValueInvalid"})),
        ("cel-message", json!({"message": {"$exactly": "spec: Invalid value: \"object\": the shelf is too long"}})),
        ("cel-message", json!({"message": {"$not": "red"}, "reason": {"$not": "Forbidden"}})),
        ("cel-message", json!("Shelf.shop.test \"one\" is invalid: spec: Invalid value")),
        ("cel-message", json!("The Shelf \"one\" is invalid: spec: Invalid value")),
        ("cel-root", json!({"field": null, "message": "root is reserved"})),
        ("cel-root", json!({"field": "<nil>", "message": "<nil>: Invalid value: \"object\": root"})),
        ("cel-crash", json!({"by": "error", "message": "no such key"})),
        ("crd-minimum", json!("spec.size: Invalid value: -1")),
        ("crd-two", json!({"field": "spec.wood", "message": "\"elm\": supported values"})),
        ("builtin-struct", json!("must be empty")),
        ("builtin-type", json!({"by": "schema", "field": "data", "message": "cannot unmarshal number"})),
        ("crd-metadata-type", json!({"field": "metadata.labels"})),
        ("strict-create", json!({"by": "strict", "field": "spec.sizee"})),
        ("strict-create", json!({"by": "strict", "message": "strict decoding error"})),
        ("strict-duplicate", json!({"by": "strict", "message": "error: duplicate field \"spec.size\""})),
        ("rbac-escalation", json!({"by": "rbac", "message": "not currently held"})),
        ("policy-plain", json!({"message": {"$exactly": "maps are closed"}})),
        ("policy-plain", json!("ValidatingAdmissionPolicy 'plain'")),
        ("policy-plain", json!("plain-b")),
        ("policy-plain", json!("denied request: maps")),
        ("webhook-message", json!("admission webhook \"up.shop.test\" denied the request: too loud")),
        ("webhook-silent", json!("denied the request without explanation")),
        ("webhook-causes", json!({"by": "webhook", "field": "data.unit", "reason": "FieldValueRequired"})),
        ("webhook-causes", json!("up.shop.test")),
        ("plugin-podsecurity", json!("pods \"one\" is forbidden: violates")),
        ("large-etcd", json!("too large")),
    ] {
        let outcome = judge(&denied(written.clone()), &[object("one")], &[refusal(answer)]);
        assert_eq!(shown(outcome), "holds", "{answer}: {written}");
    }
}

#[test]
fn these_do_not_and_the_failure_says_why() {
    for (answer, written, says) in [
        ("cel-message", json!("too short"), "Expectation: Shelf/one was denied for another reason: spec: Invalid"),
        ("cel-message", json!({"by": "schema", "code": 403}), "differs in `by`, `code`"),
        ("cel-message", json!({"reason": {"$not": "Invalid"}}), "differs in `reason`"),
        ("cel-message", json!({"message": {"$not": "too long"}}), "differs in `message`"),
        ("cel-message", json!({"field": "<nil>"}), "differs in `field`"),
        ("cel-message", json!("one"), "only in what the server puts before"),
        ("cel-root", json!("nil"), "only in what the server puts before"),
        ("crd-two", json!({"field": "spec.wood", "message": "greater than"}), "differs in `field`"),
        ("crd-two", json!({"field": "spec.wood", "message": {"$regex": "greater than.*elm"}}), "differs in"),
        ("crd-enum", json!("the shelf is too long"), "only in the echoed input value"),
        ("crd-format", json!("the shelf is too long"), "only in the echoed input value"),
        ("crd-enum", json!({"by": "cel"}), "the CEL rules did not run"),
        ("crd-enum", json!("some validation rules were not checked"), "no validator made this"),
        ("webhook-causes", json!("deafening"), "only in the echoed input value"),
        ("webhook-aggregate", json!("deafening"), "only in the echoed input value"),
        ("webhook-message", json!("request"), "only in what the server puts before"),
        ("policy-plain", json!("forbidden"), "only in what the server puts before"),
        ("plugin-podsecurity", json!("one"), "only in what the server puts before"),
        ("cel-crash", json!("red lids are out"), "matches only with `by: error`"),
        ("cel-crash", json!({"by": "cel"}), "Expectation: "),
        ("policy-crash", json!({"code": 422}), "matches only with `by: error`"),
        ("strict-create", json!("spec.size"), "Scenario: Shelf/one was refused before any rule saw it"),
        ("strict-patch", json!({"reason": "Invalid"}), "matches only with `by: strict`"),
        ("strict-create", json!({"by": "strict", "field": "spec.size"}), "Expectation: "),
        ("rbac-verb", json!({"code": 403}), "matches only with `by: rbac`"),
    ] {
        let shown = shown(judge(&denied(written.clone()), &[object("one")], &[refusal(answer)]));
        assert!(shown.contains(says), "{answer}: {written}\n{shown}");
    }
}

#[test]
fn only_the_named_object_may_be_refused() {
    let inputs = [object("one"), object("two")];
    let of = |name: &str| Refusal { of: Some(object(name)), ..refusal("cel-message") };
    for (named, refusals, says) in [
        (Some("one"), vec![of("one")], "holds"),
        (Some("one"), vec![], "Expectation: Shelf/one should be denied, but was admitted"),
        (Some("one"), vec![of("two")], "Expectation: Shelf/two should be admitted"),
        (Some("one"), vec![of("one"), of("two")], "Expectation: Shelf/two should be admitted"),
        (Some("three"), vec![of("one")], "Scenario: `denied` is about Shelf/three"),
        (None, vec![of("one")], "Scenario: the input has several objects"),
        (None, vec![], "Expectation: the input should be denied"),
    ] {
        let shown = shown(judge(&denied(json!({"message": "too long", "of": named})), &inputs, &refusals));
        assert!(shown.starts_with(says), "{shown}");
    }
}

#[test]
fn a_program_denies_only_by_choice() {
    for (code, stderr, written, says) in [
        (1, "bad flag\n", json!({"by": "command", "message": "bad flag"}), "holds"),
        (1, "bad flag\n", json!("bad flag"), "holds"),
        (1, "bad flag\n", json!("bad file"), "`gen` was denied for another reason: bad flag"),
        (1, "bad flag\n", json!({"by": "command"}), "only with a `message`"),
        (1, "", json!({"message": {"$regex": "."}}), "it gave no reason"),
        (127, "sh: bad flag: not found", json!("bad flag"), "could not start"),
        (139, "bad flag", json!("bad flag"), "died of a signal"),
        (2, "panic: bad flag\n\ngoroutine 1 [running]:", json!("bad flag"), "it panicked"),
    ] {
        let shown = shown(judge(&denied(written), &[], &[from_command("gen", code, stderr)]));
        assert!(shown.contains(says), "{shown}");
    }
}
