//! Manifests read as kubectl reads them. The expected values are what kubectl 1.34 prints.

use kubetrial_format::{locate, read_manifests};
use rstest::rstest;
use serde_json::{Value, json};

use crate::{Tree, assert_has};

const OBJECT: &str = "apiVersion: v1\nkind: A\n";

fn read(text: &str) -> Result<Vec<(u32, Value)>, String> {
    let manifests = read_manifests(&Tree::new(&[("a.yaml", text)]).path("a.yaml"));
    let manifests = manifests.map_err(|error| format!("{}: {}", error.at.line, error.message))?;
    Ok(manifests.into_iter().map(|manifest| (manifest.at.line, manifest.object)).collect())
}

#[rstest]
#[case("[0644, 0o17, 0x1F, -0b11, 1_000, 1e3, 1.0, .5, +1, 089, -0]", json!([420, 15, 31, -3, 1000, 1000, 1, 0.5, 1, 89, 0]))]
#[case("[y, Yes, on, TRUE, n, No, OFF, ~, NULL]", json!([true, true, true, true, false, false, false, null, null]))]
#[case("[tRue, 1:30, 2001-01-01, 1e400, _1, 1.2.3, -inf, 0x, =]", json!(["tRue", "1:30", "2001-01-01", "1e400", "_1", "1.2.3", "-inf", "0x", "="]))]
#[case("['1', !!str 1, !!int '1', !!binary aGk=, !other 1]", json!(["1", "1", 1, "hi", "1"]))]
#[case("{1: a, yes: b, 0644: c}", json!({"1": "a", "true": "b", "420": "c"}))]
#[case("{a: {b: 1}, a: {c: 2}}", json!({"a": {"c": 2}}))]
#[case("{a: 0, <<: [{a: 1, b: 1}, {a: 2, c: 2}], b: 3}", json!({"a": 1, "b": 3, "c": 2}))]
#[case("{'<<': {a: 1}}", json!({"<<": {"a": 1}}))]
#[case("[&a 1, *a, &a 2, *a]", json!([1, 1, 2, 2]))]
#[case("[\n1,\t2\n]", json!([1, 2]))]
#[case("${{ name }}", json!("${{ name }}"))]
fn values(#[case] text: &str, #[case] value: Value) {
    assert_eq!(read(&format!("{OBJECT}value: {text}")).unwrap()[0].1["value"], value);
}

#[rstest]
#[case("---\n# none\n---\napiVersion: v1\nkind: A\n---\n{}\n---\n\u{feff}apiVersion: v1\nkind: B\n", [4, 9])]
#[case("kind: List\nitems:\n- {apiVersion: v1, kind: A}\n- {apiVersion: v1, kind: B}", [3, 4])]
#[case("{\"apiVersion\": \"v1\", \"kind\": \"A\"}\n\n{\"apiVersion\": \"v1\", \"kind\": \"B\"}", [1, 3])]
#[case("{apiVersion: v1, kind: AList, items: [{}, {apiVersion: v1, kind: B}]}", [1, 1])]
fn documents(#[case] text: &str, #[case] lines: [u32; 2]) {
    let object = |kind| json!({"apiVersion": "v1", "kind": kind});
    assert_eq!(read(text).unwrap(), [(lines[0], object("A")), (lines[1], object("B"))]);
}

#[rstest]
#[case("apiVersion: v1\nkind: A\n---\nkind: B", "4: this object has no `apiVersion`")]
#[case("some words", "1: expected a Kubernetes object")]
#[case("a: .inf", "JSON has no number")]
#[case("a: {{ .Values.a }}", "must be rendered first")]
#[case("a: &x 1\n---\nb: *x", "3: this is not valid YAML")]
fn faults(#[case] text: &str, #[case] error: &str) {
    assert_has(&read(text).unwrap_err(), error);
}

#[test]
fn a_folder_or_a_glob_gives_its_manifests_in_order() {
    let tree = Tree::new(&[
        ("d [1]/b.yml", OBJECT),
        ("d [1]/a.YAML", OBJECT),
        ("d [1]/sub/c.yaml", OBJECT),
        ("d [1]/kustomization.yaml", "resources: []"),
        ("d [1]/.a.yaml", "["),
        ("d [1]/README.md", "["),
    ]);
    let files = |path| {
        let manifests = read_manifests(&tree.path(path)).map_err(|error| error.message)?;
        Ok::<Vec<_>, String>(
            manifests.iter().map(|it| it.at.file.file_name().unwrap().to_str().unwrap().to_owned()).collect(),
        )
    };
    assert_eq!(files("d [1]").unwrap(), ["a.YAML", "b.yml"]);
    assert_eq!(files("d [1]/**/*.{yaml,yml}").unwrap(), ["b.yml", "c.yaml"]);
    assert_has(&files("d [1]/*.json").unwrap_err(), "matches no file");
    assert_has(&files("d [1]/b.yaml").unwrap_err(), "did you mean `b.yml`?");
    assert_has(&files("").unwrap_err(), "holds no .yaml");
}

#[rstest]
#[case("apiVersion: v1\nkind: Z\n---\napiVersion: v1\nkind: A\nrules:\n  - a\n  - x/y: b\n", 8)]
#[case(
    "  {\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [{\"apiVersion\": \"v1\", \"kind\": \"A\",\n\"rules\": [1,\n{\"x/y\": 2}]}]}",
    3
)]
fn a_value_is_located(#[case] text: &str, #[case] line: u32) {
    let tree = Tree::new(&[("a.yaml", text)]);
    let manifest = read_manifests(&tree.path("a.yaml")).unwrap().pop().unwrap();
    let places = locate(&manifest, &["/rules/1/x~1y".into(), "/rules/2".into()]);
    assert_eq!(places.iter().map(|at| at.as_ref().map(|at| at.line)).collect::<Vec<_>>(), [Some(line), None]);
}
