//! Compares what kubetrial makes of a chart with what the real `helm install` and `helm upgrade` make of it, in two
//! namespaces of one cluster. `suites/charts` has the verdicts on hooks and upgrades.

mod common;

use std::collections::BTreeMap;

use common::{Project, Ran};
use kubetrial_cluster::binaries::{self, Tool};
use kubetrial_model::{HelmVersion, Json};
use rstest::rstest;
use serde_json::{Value, json};

const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.example.com}
spec:
  group: example.com
  names: {kind: Till, plural: tills}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

/// No hook is a workload, as Helm would wait for its end.
const TEMPLATES: &str = r#"
{{- range $name, $hook := .Values.hooks }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, annotations: {helm.sh/hook: {{ first $hook | quote }}, helm.sh/hook-weight: {{ last $hook | quote }} } }
data: {revision: {{ $.Release.Revision | quote }} }
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: {{ omit .Release "Namespace" | toJson | quote }}
  values: {{ toJson .Values | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | splitList "+" | first }}
  groups: {{ range sortAlpha .Capabilities.APIVersions }}{{ if regexMatch "(^|/)v[^/]*$" . }}{{ . }} {{ end }}{{ end }}
  kinds: {{ range list "example.com/v1/Till" "apps/v1/Deployment" "policy/v1beta1/PodSecurityPolicy" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}
  site: {{ (lookup "v1" "ConfigMap" "default" "site").data | toJson | quote }}
  own: {{ dig "data" "revision" "none" (lookup "v1" "ConfigMap" .Release.Namespace "every") | quote }}
  tills: {{ (lookup "example.com/v1" "Till" .Release.Namespace "").items | default list | len | quote }}
{{- if .Values.old }}
---
{apiVersion: v1, kind: Secret, metadata: {name: goes} }
---
{apiVersion: v1, kind: Secret, metadata: {name: stays, annotations: {helm.sh/resource-policy: keep} } }
{{- else }}
---
{apiVersion: v1, kind: Secret, metadata: {name: comes} }
{{- end }}
---
apiVersion: example.com/v1
kind: Till
metadata: {name: front}
spec: {{ ternary "{open: true, lanes: [1, 2]}" "{lanes: [2]}" .Values.old }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {{ ternary "{old: x}" "{new: x}" .Values.old }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: web} }
  template:
    metadata: {labels: {app: web} }
    spec:
      volumes: [{name: data, {{ ternary "emptyDir: {}" "secret: {secretName: comes}" .Values.old }} }]
      containers:
        - name: main
          image: web
          env: {{ ternary "[{name: A, value: a}, {name: B, value: b}]" "[{name: C, value: c}, {name: A}]" .Values.old }}
"#;

const VALUES: &str = "
old: true
removed: default
blank: null
hooks:
  a-heavy: [pre-install, 5]
  b-light: [pre-install, -5]
  c-after: [post-install, -9]
  every: ['pre-install,pre-upgrade', 0]
";

const SCENARIO: &str = "
given: {apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: default}, data: {zone: east}}
input: {helm: {chart: shop, namespace: ours, values: {removed: null}}}
then:
  - input: {command: [sh, real.sh, install, --create-namespace]}
  - upgrade: {values: {old: false}}
  - input: {command: [sh, real.sh, upgrade, --set=old=false]}
";

const REAL: &str = r#"set -e
export HELM_CACHE_HOME=home HELM_CONFIG_HOME=home HELM_DATA_HOME=home KUBECACHEDIR=home
"$HELM" "$@" release shop --namespace theirs --values removed.yaml >&2
for side in ours theirs; do
  "$KUBECTL" get configmaps,secrets,deployments,tills --namespace $side --show-managed-fields --output json >$1-$side.json
done
echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: $1}}"
"#;

/// The chart's objects by name, less what differs between any two; and its ConfigMaps in the order of their writes.
fn stored(project: &Project, file: &str) -> (BTreeMap<String, Value>, Vec<String>) {
    let list: Value = serde_json::from_str(&project.read(file)).unwrap();
    let mut objects = list["items"].items().to_vec();
    objects.retain(|object| object.name() != "kube-root-ca.crt" && object["type"] != "helm.sh/release.v1");
    objects.sort_by_key(Json::revision);
    let order = objects.iter().filter(|object| object.kind() == "ConfigMap").map(|it| it.name().to_owned()).collect();
    let steady = |mut object: Value| {
        let writes = object["metadata"]["managedFields"].items().iter().filter(|it| it["manager"] == "helm");
        let operations: Value = writes.map(|write| write["operation"].clone()).collect();
        let annotations = json!({"meta.helm.sh/release-namespace": null, "deployment.kubernetes.io/revision": null});
        let metadata = json!({"namespace": null, "uid": null, "resourceVersion": null, "creationTimestamp": null,
            "managedFields": operations, "annotations": annotations});
        json_patch::merge(&mut object, &json!({"metadata": metadata, "status": null}));
        (object.name().to_owned(), object)
    };
    (objects.into_iter().map(steady).collect(), order)
}

/// Runs the project's scenarios, whose programs find the real Helm in `$HELM`.
fn run_with_helm(project: &Project, version: HelmVersion) -> Ran {
    let mut run = project.command(&["run"]);
    run.env("HELM", binaries::helm(Some(version), None).unwrap().0).env_remove("KUBETRIAL_BIN_DIR");
    run.env("KUBECTL", binaries::tool(Tool::Kubectl, None).unwrap()).env_remove("KUBETRIAL_HELM_VERSION");
    run.output().unwrap().into()
}

#[rstest]
#[case::helm_3(HelmVersion::Three)]
#[case::helm_4(HelmVersion::Four)]
fn an_install_and_an_upgrade_leave_what_helms_own_do(#[case] version: HelmVersion) {
    let project = Project::new(&[
        ("kubetrial.yaml", &format!("cluster: {{helm: {}}}", version as u8)),
        ("shop/Chart.yaml", CHART),
        ("shop/crds/till.yaml", CRD),
        ("shop/values.yaml", VALUES),
        ("shop/templates/all.yaml", TEMPLATES),
        ("removed.yaml", "removed: null"),
        ("real.sh", REAL),
        ("both.scenario.yaml", SCENARIO),
    ]);
    run_with_helm(&project, version).exits(0);

    for (action, secrets) in [("install", ["goes", "stays"]), ("upgrade", ["comes", "stays"])] {
        let [(ours, our_order), (theirs, their_order)] =
            ["ours", "theirs"].map(|side| stored(&project, &format!("{action}-{side}.json")));
        assert_eq!(theirs.values().filter(|it| it.kind() == "Secret").map(Json::name).collect::<Vec<_>>(), secrets);
        assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>(), "{action}");
        for (name, object) in &theirs {
            assert_eq!(&ours[name], object, "{action}: {name}");
        }
        assert_eq!(our_order, their_order, "{action}");
    }
}

const REAL_INSTALL: &str = r#"export HELM_CACHE_HOME=home HELM_CONFIG_HOME=home HELM_DATA_HOME=home KUBECACHEDIR=home
exec "$HELM" install release "$@"
"#;

/// What must follow an install, by Helm and by kubetrial alike.
enum Outcome {
    /// It succeeds, and this `expect` holds.
    Installed(Value),
    /// It fails, with these texts in Helm's error and in kubetrial's failure.
    Rejected { helm_error: &'static str, failure: &'static str },
}

#[rstest]
#[case::helm_3(HelmVersion::Three)]
#[case::helm_4(HelmVersion::Four)]
fn a_chart_installs_and_starts_only_if_it_does_under_helm(#[case] version: HelmVersion) {
    let project = Project::new(&[
        ("kubetrial.yaml", &format!("{{name: both, cluster: {{helm: {}}}}}", version as u8)),
        ("install.sh", REAL_INSTALL),
    ]);
    // The release reaches 1 MiB at about 780,000 bytes.
    for (chart, file_size) in [("large", 745_000), ("too-large", 795_000)] {
        project.write_large_chart(chart, file_size, "{apiVersion: v1, kind: ConfigMap, metadata: {name: small} }");
    }
    let web = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suites/charts/web");
    let exists = |kind: &str| Outcome::Installed(json!({"objects": [{"kind": kind}]}));
    let starts = || Outcome::Installed(json!({"objects": [{"kind": "Deployment", "status": {"readyReplicas": 1}}]}));
    let lacks_secret = || {
        let state = json!({"waiting": {"message": "secret \"db\" not found"}});
        let pod = json!({"kind": "Pod", "status": {"containerStatuses": [{"state": state}]}});
        Outcome::Installed(json!({"objects": [pod], "absent": [{"kind": "Secret", "metadata": {"name": "db"}}]}))
    };
    let rejected = |helm_error, failure| Outcome::Rejected { helm_error, failure };
    let deleted_hook = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"});
    let cases = [
        ("remaining-hook", web, json!({"secret": {"helm.sh/hook": "pre-install"}}), starts()),
        ("deleted-hook", web, json!({"secret": deleted_hook}), lacks_secret()),
        ("hook-of-another-phase", web, json!({"secret": {"helm.sh/hook": "pre-upgrade"}}), lacks_secret()),
        ("own-policy", web, json!({"deny": "deployments"}), starts()),
        ("own-runtime-class", web, json!({"sandboxed": "Pod"}), rejected("RuntimeClass", "RuntimeClass")),
        (
            "own-crd",
            web,
            json!({"widget": {"plain": "true"}}),
            rejected("no matches for kind", "its CRD is in the same release"),
        ),
        ("large", "large", json!({}), exists("ConfigMap")),
        ("too-large", "too-large", json!({}), rejected("Too long", "exceeds the 1048576 bytes")),
    ];
    for (name, chart, values, outcome) in &cases {
        let (our_expect, their_expect) = match outcome {
            Outcome::Installed(expect) => (expect.clone(), expect.clone()),
            Outcome::Rejected { helm_error, .. } => {
                (json!({"admitted": true}), json!({"exitCode": 1, "stderr": helm_error}))
            }
        };
        let values_file = format!("{name}.json");
        project.write(&values_file, values.to_string());
        let command = ["sh", "install.sh", chart, "--values", &values_file, "--namespace", "${{ namespace }}"];
        let scenario = json!({"nodes": [{"name": "worker"}], "cases": [
            {"name": "ours", "input": {"helm": {"chart": chart, "values": values}}, "expect": our_expect},
            {"name": "theirs", "then": [{"run": {"command": command}, "expect": their_expect}]},
        ]});
        project.write(&format!("{name}.scenario.json"), scenario.to_string());
    }

    let ran = run_with_helm(&project, version);
    let verdicts = ran.verdicts();
    for (name, _, _, outcome) in cases {
        let [ours, theirs] = ["ours", "theirs"].map(|side| format!("both::{name}::{side}"));
        assert_eq!(verdicts.get(&*theirs), Some(&"ok"), "{theirs}\n{}\n{}", ran.stdout, ran.stderr);
        match outcome {
            Outcome::Installed(_) => assert_eq!(verdicts[&*ours], "ok", "{}", ran.failure(&ours)),
            Outcome::Rejected { failure, .. } => {
                assert!(ran.failure(&ours).contains(failure), "{}", ran.failure(&ours))
            }
        }
    }
}

fn with_scenario(scenario: &str) -> Project {
    let hook = "{apiVersion: v1, kind: Pod, metadata: {name: wait, annotations: {helm.sh/hook: pre-install} }, \
                spec: {containers: [{name: main, image: app}]} }";
    Project::new(&[
        ("kubetrial.yaml", ""),
        ("shop/Chart.yaml", CHART),
        ("shop/templates/hook.yaml", hook),
        ("a.scenario.yaml", scenario),
    ])
}

#[rstest]
#[case::no_release("{apiVersion: v1, kind: Secret, metadata: {name: a}}", "{}", "needs a `helm` source")]
#[case::unknown_release("{helm: {chart: shop}}", "{release: releas}", "did you mean `release`?")]
#[case::two_releases("[{helm: {chart: shop}}, {helm: {chart: shop, release: b}}]", "{}", "several releases")]
#[case::unknown_key("{helm: {chart: shop}}", "{value: {a: 1}}", "did you mean `values`?")]
#[case::values_as_a_list("{helm: {chart: shop}}", "{values: [a]}", "a map")]
#[case::missing_chart("{helm: {chart: shop}}", "{chart: shop-2}", "shop-2")]
#[case::missing_values("{helm: {chart: shop}}", "{valuesFiles: [prod.yaml]}", "prod.yaml")]
fn a_mistaken_upgrade_is_found_without_a_cluster(#[case] input: &str, #[case] upgrade: &str, #[case] message: &str) {
    let project = with_scenario(&format!("input: {input}\nthen:\n  - upgrade: {upgrade}\n"));
    project.run(&["check"]).exits(1).shows(message).shows("a.scenario.yaml:3");
}

#[test]
fn nothing_is_recorded_for_an_install_that_would_hang() {
    let scenario = "input: {helm: {chart: shop}}\n";
    let project = with_scenario(scenario);
    project.run(&["record", "a.scenario.yaml"]).exits(1).shows("the pre-install hook Pod/wait never ends");
    assert_eq!(project.read("a.scenario.yaml"), scenario);
}
