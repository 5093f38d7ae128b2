//! Sources, rendered by the real Helm and kustomize.

use std::path::{Path, PathBuf};

use kubetrial_engine::plan::{ClusterInfo, Rendered};
use kubetrial_engine::render::*;
use kubetrial_format::{LoadOptions, discover};
use kubetrial_model::Action;
use kubetrial_model::{Failure, FailureKind, Scenario, Source};
use rstest::rstest;
use serde_json::{Value, json};

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {x: '1'}}";

const FILES: [(&str, &str); 14] = [
    ("kubetrial.yaml", ""),
    ("empty.yaml", "# nothing\n"),
    ("two.yaml", "apiVersion: v1\nkind: A\nmetadata: {name: a}\n---\napiVersion: v1\nkind: B\nmetadata: {name: b}\n"),
    ("overlay/kustomization.yaml", "namePrefix: eu-\nresources: [map.yaml]"),
    ("overlay/map.yaml", MAP),
    ("a, b.yaml", "colour: green\nshade: light"),
    ("needy/Chart.yaml", "{apiVersion: v2, name: needy, version: 1.0.0, dependencies: [{name: b, version: 1.0.0}]}"),
    ("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
    ("app/values.yaml", "{colour: red, size: 1, image: {tag: a}}"),
    ("app/values.schema.json", r#"{"properties": {"size": {"maximum": 9}}}"#),
    ("app/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
    (
        "app/charts/sub/crds/box.yaml",
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: boxes}}",
    ),
    (
        "app/templates/facts.yaml",
        r#"apiVersion: v1
kind: Facts
metadata: {name: {{ .Release.Name }} }
values: {{ toJson (omit .Values "sub" "image") }}
seen: [{{ .Release.Namespace }}, {{ .Capabilities.KubeVersion.Version }}, {{ .Capabilities.APIVersions.Has "a.example.com/v1/A" }}]
tag: {{ required "give a tag" .Values.image.tag }}"#,
    ),
    (
        "app/templates/hooks.yaml",
        r#"{{- range list "pre-install" "pre-delete" }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: hook, annotations: {helm.sh/hook: {{ . }} } } }
---
{apiVersion: batch/v1, kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: {{ . }} } }, spec: {{ . }} }
{{- end }}"#,
    ),
];

fn folder() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in FILES {
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}

fn load(dir: &Path, text: &str) -> Scenario<Source> {
    std::fs::write(dir.join("x.scenario.yaml"), format!("{text}\nexpect: {{admitted: true}}")).unwrap();
    discover(&[dir.to_owned()], &LoadOptions::default()).unwrap().remove(0).cases.remove(0).scenario.unwrap()
}

fn render_in(dir: &Path, text: &str) -> Result<Rendered, Failure> {
    let api_versions = vec!["a.example.com/v1/A".into()];
    let cluster =
        ClusterInfo { version: "1.31.4".into(), api_versions, kubeconfig: "/the/kubeconfig".into(), helm: None };
    let bin_dir = std::env::var_os("KUBETRIAL_BIN_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let context = Context { namespace: "own", cluster: &cluster, bin_dir: bin_dir.as_deref() };
    let Action::Input(rendered) = scenario(&load(dir, text), &context)?.steps.remove(0).action else { panic!() };
    Ok(rendered)
}

#[track_caller]
fn objects_in(dir: &Path, text: &str) -> Vec<Value> {
    match render_in(dir, text).unwrap() {
        Rendered::Objects(objects) => objects.into_iter().map(|manifest| manifest.object).collect(),
        refused => panic!("{refused:?}"),
    }
}

#[track_caller]
fn objects(text: &str) -> Vec<Value> {
    objects_in(folder().path(), text)
}

#[rstest]
#[case("{file: two.yaml, exclude: A/a}", "B")]
#[case("{template: two.yaml, exclude: [b/b]}", "A")]
#[case("[{file: two.yaml}, {file: [two.yaml, overlay/map.yaml], exclude: [A/a]}]", "A B B ConfigMap")]
#[case("{command: [cat, two.yaml], exclude: [A/a]}", "B")]
#[case("{helm: {chart: app}, exclude: [CustomResourceDefinition/boxes, ServiceAccount/hook]}", "Facts Job Job")]
fn exclude_removes_objects_of_its_own_source(#[case] source: &str, #[case] expected_kinds: &str) {
    let objects = objects(&format!("input: {source}"));
    let kinds: Vec<_> = objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds.join(" "), expected_kinds);
}

#[rstest]
#[case("input: {file: tow.yaml}", "did you mean `two.yaml`?")]
#[case("input: [{file: two.yaml}, {file: empty.yaml}]", "empty.yaml holds no object")]
#[case("input: {file: two.yaml}\npatch: {a: 1}", "needs a `target")]
#[case("input: {file: two.yaml}\npatch: {a: 1}\ntarget: B/c", "did you mean `B/b`?")]
#[case("input: MAP\npatch: {data: {x: '1'}}", "changes nothing")]
#[case("input: MAP\npatch: {metadata: {labels: {x: null}}}", "changes nothing")]
#[case("input: MAP\npatch: [{op: test, path: /data/x, value: '1'}]", "changes nothing")]
#[case("input: MAP\npatch: [{op: add, path: /dtaa/y, value: '1'}]", "it has no /dtaa\n")]
#[case("input: MAP\npatch: {kind: null}", "has no `kind`")]
#[case("input: {file: two.yaml, exclude: [B/c]}", "this source has no B/c; did you mean `B/b`?")]
#[case("input: {file: two.yaml, exclude: [A/a, B/b]}", "removes every object")]
#[case("input: [MAP, {file: two.yaml, exclude: [ConfigMap/a]}]", "this source has no ConfigMap/a")]
#[case("input: {helm: {chart: ap}}", "did you mean `app`?")]
#[case("input: {helm: {chart: overlay}}", "Chart.yaml")]
#[case("input: {helm: {chart: app, valuesFiles: gone.yaml}}", "gone.yaml")]
#[case("input: {kustomize: overlays}", "did you mean `overlay`?")]
fn faults_that_need_no_program(#[case] text: &str, #[case] message: &str) {
    let (dir, text) = (folder(), text.replace("MAP", MAP));
    let failure = render_in(dir.path(), &text).unwrap_err();
    assert!(
        format!("{}\n{}", kubetrial_report::summary(&failure), kubetrial_report::detail(&failure)).contains(message),
        "{failure:?}"
    );
    assert!(failure.at.as_ref().unwrap().file.ends_with("x.scenario.yaml"), "{failure:?}");
    assert_eq!(check_scenario(&load(dir.path(), &text)), Err(failure));
}

#[rstest]
#[case("input: {command: 'echo hello'}", "as a list")]
#[case("input: {command: [./two.yaml]}", "two.yaml")]
#[case("input: {command: ['true']}", "printed no object")]
#[case("input: {command: [echo, hello]}", "line 1 of its output: hello")]
#[case("input: {command: [sh, -c, 'echo bye >&2; kill -KILL $$']}", "died of signal 9\nbye")]
#[case("input: {command: [sh, -c, ./gone]}", "could not start")]
#[case("input: {command: ['yes']}", "limit of 16 MB")]
#[case("input: MAP\ngiven: {command: [sh, -c, 'echo no >&2; exit 2']}", "`given` could not be rendered")]
#[case("input: {helm: {chart: needy}}", "helm dependency build")]
#[case("input: {helm: {chart: app, release: Not_Valid}}", "release name")]
#[case("input: {helm: {chart: two.yaml}}", "helm cannot render")]
#[case("input: {kustomize: app}", "kustomize cannot build")]
fn faults_that_are_no_denial(#[case] text: &str, #[case] message: &str) {
    let failure = render_in(folder().path(), &text.replace("MAP", MAP)).unwrap_err();
    assert!(
        format!("{}\n{}", kubetrial_report::summary(&failure), kubetrial_report::detail(&failure)).contains(message),
        "{failure:?}"
    );
    assert_eq!(failure.kind, FailureKind::Scenario);
}

#[rstest]
#[case("{command: [sh, -c, 'echo bad flag >&2; exit 2']}", "bad flag")]
#[case("{helm: {chart: app, values: {image: {tag: ''}}}}", "give a tag")]
#[case("{helm: {chart: app, values: {image: null}}}", "nil pointer")]
#[case("{helm: {chart: app, values: {size: 10}}}", "size")]
fn denials(#[case] source: &str, #[case] message: &str) {
    let rendered = render_in(folder().path(), &format!("input: {source}\npatch: {{a: 1}}")).unwrap();
    assert!(matches!(&rendered, Rendered::Refused { stderr, .. } if stderr.contains(message)), "{rendered:?}");
}

#[test]
fn a_patch_edits_its_target_which_keeps_its_place() {
    let rendered = render_in(folder().path(), "input: {file: two.yaml}\ntarget: b/b\npatch: {spec: {}}").unwrap();
    let Rendered::Objects(objects) = rendered else { panic!() };
    let seen: Vec<_> = objects.iter().map(|manifest| (manifest.at.line, manifest.object.get("spec"))).collect();
    assert_eq!(seen, [(1, None), (5, Some(&json!({})))]);
}

#[test]
fn a_command_gets_its_input_environment_and_folder() {
    let dir = folder();
    let script = dir.path().join("print it");
    std::fs::write(
        &script,
        "cat; printf '\\n---\\napiVersion: v1\\nkind: %s\\n---\\n' \"$A $1 $KUBECONFIG\"; cat two.yaml",
    )
    .unwrap();
    let text = format!("input: {{command: [sh, print it, '$A'], env: {{A: '${{{{ namespace }}}}'}}, stdin: {MAP}}}");
    let kinds: Vec<Value> = objects_in(dir.path(), &text).iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(kinds, ["ConfigMap", "own $A /the/kubeconfig", "A", "B"]);
}

#[test]
fn what_a_command_leaves_running_does_not_hold_it_up() {
    assert_eq!(objects("input: {command: [sh, -c, 'sleep 600 & cat two.yaml']}").len(), 2);
}

#[test]
fn an_overlay_is_built() {
    assert_eq!(objects("input: {kustomize: overlay}")[0]["metadata"]["name"], "eu-a");
}

#[test]
fn a_chart_gets_its_values_and_the_clusters_facts() {
    let facts =
        |helm: &str| objects(&format!("input: {{helm: {helm}}}")).into_iter().find(|it| it["kind"] == "Facts").unwrap();
    let plain = facts("{chart: app}");
    assert_eq!((&plain["metadata"], &plain["seen"]), (&json!({"name": "release"}), &json!(["own", "v1.31.4", true])));

    let set = facts(
        "{chart: app, release: r, namespace: shop, valuesFiles: ['a, b.yaml'], values: {size: null, shade: 'on'}}",
    );
    assert_eq!(set["metadata"], json!({"name": "r", "namespace": "shop"}));
    assert_eq!((&set["values"], &set["seen"][0]), (&json!({"colour": "green", "shade": "on"}), &json!("shop")));
}

#[test]
fn a_packaged_chart_gives_its_crds_and_every_hook() {
    let dir = folder();
    let file = std::fs::File::create(dir.path().join("app.tgz")).unwrap();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
    archive.append_dir_all("app", dir.path().join("app")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();

    let objects = objects_in(dir.path(), "input: {helm: {chart: app.tgz}}");
    let name = |object: &Value| {
        format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
    };
    assert_eq!(
        objects.iter().map(name).collect::<Vec<_>>(),
        ["CustomResourceDefinition/boxes", "Facts/release", "ServiceAccount/hook", "Job/hook", "Job/hook-pre-delete"]
    );
}
