//! `answers.json` holds what a Kubernetes 1.34 API server answered; `schema.json` is the schema of its `Shelf`.

mod denied;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::json;

use kubetrial_model::{Failure, FailureKind};

use super::*;

static ANSWERS: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("answers.json")).unwrap());

fn object(name: &str) -> ObjectRef {
    ObjectRef { kind: "Shelf".to_owned(), name: name.to_owned() }
}

fn refusal(name: &str) -> Refusal {
    let answer = ANSWERS.get(name).unwrap_or_else(|| panic!("no answer is called {name}"));
    let schema: Value = serde_json::from_str(include_str!("schema.json")).unwrap();
    let crd = json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}});
    let sent = json!({"apiVersion": "shop.test/v1"});
    let circumstances = Circumstances { sent: Some(&sent), crd: (!name.starts_with("builtin-")).then_some(&crd) };
    from_status(object("one"), answer["code"].as_u64().unwrap() as u16, &answer["status"], &circumstances)
}

/// The authors of the causes, and the answers that have just those.
const AUTHORS: &[(&str, &str)] = &[
    ("schema", "crd-pattern crd-set crd-name crd-metadata-type patch-kind type-apply"),
    ("schema", "large-etcd large-grpc large-request"),
    ("schema", "builtin-type builtin-key builtin-long builtin-base64 builtin-type-patch builtin-quantity"),
    (
        "schema",
        "builtin-struct builtin-notfound builtin-pod-update builtin-nodeport builtin-port-taken builtin-selector",
    ),
    ("schema schema", "crd-minimum scale-negative"),
    ("schema -", "crd-enum crd-long crd-format crd-many crd-required no-name"),
    ("schema schema -", "crd-type crd-oneof crd-inner"),
    ("schema schema schema -", "crd-two"),
    ("schema cel", "crd-mixed"),
    ("cel", "cel-message cel-required cel-forbidden cel-duplicate cel-expression cel-bare cel-keypath cel-scalar"),
    ("cel", "cel-map cel-item cel-root cel-transition cel-scale"),
    ("error", "cel-crash cel-overload cel-cost webhook-condition"),
    ("error", "policy-crash policy-var policy-match policy-noref policy-mp policy-cost"),
    ("policy", "policy-plain policy-bare policy-forbid policy-large"),
    ("webhook", "webhook-message webhook-silent webhook-reason-only webhook-aggregate webhook-conflict"),
    ("webhook webhook", "webhook-causes"),
    ("plugin", "plugin-priority plugin-podsecurity plugin-quota plugin-limitrange plugin-lifecycle"),
    ("strict", "strict-duplicate strict-patch strict-apply builtin-strict builtin-strict-patch"),
    ("strict strict", "strict-create"),
    ("rbac", "rbac-verb rbac-escalation"),
];

/// What the failure says of each answer that no validator made, and whether it is the subject's doing.
const FAULTS: &[(&str, &str, FailureKind)] = &[
    ("webhook-panic", "a webhook panicked", FailureKind::Expectation),
    ("webhook-crash", "a webhook crashed", FailureKind::Expectation),
    ("webhook-slow", "a webhook timed out", FailureKind::Scenario),
    ("webhook-down", "a webhook could not be called", FailureKind::Scenario),
    ("webhook-bad-patch", "the API server failed on it", FailureKind::Scenario),
    ("conversion", "a conversion webhook failed", FailureKind::Scenario),
    ("policy-param", "parameter does not exist", FailureKind::Scenario),
    ("policy-paramkind", "a policy could not be set up", FailureKind::Scenario),
    ("no-serviceaccount", "ServiceAccount does not exist", FailureKind::Scenario),
    ("no-priorityclass", "PriorityClass does not exist", FailureKind::Scenario),
    ("no-runtimeclass", "RuntimeClass does not exist", FailureKind::Scenario),
    ("no-resource", "no such kind", FailureKind::Scenario),
    ("no-namespace not-found rbac-missing-role", "does not exist", FailureKind::Scenario),
    ("namespace-terminating", "is being deleted", FailureKind::Scenario),
    ("quota-no-status", "no status yet", FailureKind::Scenario),
    ("taken", "the name is taken", FailureKind::Scenario),
    ("conflict", "had changed", FailureKind::Scenario),
    ("put-no-version create-with-version", "resourceVersion is wrong", FailureKind::Scenario),
    ("patch-missing-path patch-test", "cannot be applied", FailureKind::Scenario),
    ("patch-malformed", "cannot be read", FailureKind::Scenario),
    ("patch-rename unauthorized", "could not be judged", FailureKind::Scenario),
];

#[test]
fn each_cause_has_its_author() {
    for (expected, names) in AUTHORS {
        for name in names.split(' ') {
            let refusal = refusal(name);
            let authors: Vec<_> =
                refusal.causes.iter().map(|cause| cause.by.map_or("-".into(), |by| by.to_string())).collect();
            assert_eq!(authors.join(" "), *expected, "{name}: {refusal:#?}");
            assert_eq!(refusal.unexpected().kind, FailureKind::Expectation, "{name}");
        }
    }
}

#[test]
fn what_no_validator_made_satisfies_no_denial() {
    let anything =
        kubetrial_model::Denied { message: Some(kubetrial_model::Text::Regex(".".into())), ..<_>::default() };
    for (names, says, kind) in FAULTS {
        for name in names.split(' ') {
            let refusal = refusal(name);
            assert!(refusal.causes.iter().all(|cause| cause.by.is_none()), "{name}");
            let judged = judge(&anything, &[object("one")], std::slice::from_ref(&refusal)).unwrap_err();
            for failure in [refusal.unexpected(), judged] {
                assert!(kubetrial_report::summary(&failure).contains(says), "{name}: {failure:#?}");
                assert!(kubetrial_report::detail(&failure).contains(&refusal.message), "{name}: {failure:#?}");
                assert_eq!(failure.kind, *kind, "{name}");
            }
        }
    }
}

#[test]
fn every_recorded_answer_is_in_a_table() {
    let names = AUTHORS.iter().map(|row| row.1).chain(FAULTS.iter().map(|row| row.0));
    let tested: BTreeSet<_> = names.flat_map(|names| names.split(' ')).collect();
    assert_eq!(tested, ANSWERS.as_object().unwrap().keys().map(String::as_str).collect());
}

#[test]
fn an_overloaded_server_is_the_clusters_fault() {
    for code in [429, 503, 504] {
        let refusal = from_status(object("one"), code, &Value::Null, &Circumstances { sent: None, crd: None });
        assert_eq!(refusal.unexpected().kind, FailureKind::Cluster);
    }
}

#[test]
fn a_crash_is_told_from_a_warning() {
    let policy = "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': ";
    for (warning, is_crash) in [
        (format!("{policy}expression 'object.a' resulted in error: no such key: a"), true),
        (format!("{policy}failed expression: object.a"), false),
        (r#"spec: Invalid value: "object": no such key: a evaluating rule: needs a"#.to_owned(), true),
        (r#"spec: Invalid value: "object": needs a"#.to_owned(), false),
        ("compilation error: so says a webhook".to_owned(), false),
    ] {
        assert_eq!(is_crash_warning(&warning), is_crash, "{warning}");
    }
}

#[test]
fn a_refused_patch_does_not_repeat_the_object() {
    assert_eq!(
        refusal("builtin-strict-patch").message,
        r#"the patched object is invalid: strict decoding error: unknown field "dta""#
    );
}

#[test]
fn the_order_in_which_the_server_lists_fields_changes_nothing() {
    let mut status = ANSWERS["crd-two"]["status"].clone();
    status["details"]["causes"].as_array_mut().unwrap().reverse();
    let fields = |status: &Value| -> Vec<_> {
        let refusal = from_status(object("one"), 422, status, &Circumstances { sent: None, crd: None });
        refusal.causes.into_iter().map(|cause| cause.field).collect()
    };
    assert_eq!(fields(&status), fields(&ANSWERS["crd-two"]["status"]));
}
