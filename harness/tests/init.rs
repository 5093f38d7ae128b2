//! `kubetrial init` and `kubetrial schema`. The test of the guide runs `init` on a whole project.

mod common;

use common::Project;

const CRD: &str = include_str!("guide/project/config/crd/bases/caches.yaml");
const SAMPLE: &str = include_str!("guide/project/config/samples/cache.yaml");

#[test]
fn in_an_empty_folder_it_writes_an_example_that_passes() {
    let project = Project::new(&[]);
    project.run(&["init"]).exits(0).shows("Next: kubetrial run scenarios");
    project.run(&["run"]).exits(0).shows("4 passed");

    assert!(project.read("scenarios/example/backup.scenario.yaml").starts_with("# yaml-language-server: $schema=../"));
    assert_eq!(project.read("scenarios/kubetrial.schema.json"), project.run(&["schema"]).exits(0).stdout);
    project.run(&["schema", "suite"]).exits(0).shows("\"title\": \"kubetrial suite\"");
}

#[test]
fn it_overwrites_nothing() {
    let project = Project::new(&[("crd.yaml", CRD), ("scenarios/kubetrial.schema.json", "mine")]);
    project.run(&["init", "--no-verify"]).exits(0);
    project.write("scenarios/crds/schema.scenario.yaml", "mine");
    project.run(&["init", "--no-verify"]).exits(0).shows("kept scenarios/crds").hides("wrote");
    assert_eq!(project.read("scenarios/crds/schema.scenario.yaml"), "mine");
    assert_eq!(project.read("scenarios/kubetrial.schema.json"), "mine");
}

#[test]
fn it_takes_the_projects_own_files_once() {
    let project = Project::new(&[
        ("my app/a-copy/crd.yaml", CRD),
        ("my app/config/crd/bases/crd.yaml", CRD),
        ("my app/vendor/crd.yaml", &CRD.replace("example.com", "example.org")),
        ("my app/suite/kubetrial.yml", ""),
        ("my app/suite/crd.yaml", &CRD.replace("example.com", "example.net")),
        ("my app/examples/é: one.yml", SAMPLE),
        ("my app/examples/other.yaml", "apiVersion: v1\nkind: ConfigMap"),
        ("my app/chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("my app/chart/templates/a.yaml", "{{ required \"set a host\" .Values.host }}"),
    ]);
    let init = project.run(&["init", "my app", "--no-verify", "--output", "tests"]);
    init.exits(0).shows("found 1 CRD and 1 sample").shows("left out the chart my app/chart").shows("set a host");
    assert!(project.read("tests/crds/kubetrial.yaml").ends_with("install:\n  - file: ../../my app/config/crd/bases\n"));
    project.run(&["check"]).exits(0).shows("crds::examples::é--one\n").shows("2 cases");
}

const OPERATOR: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: manager, image: a, command: [/manager]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a}
rules: [{apiGroups: ['*'], resources: ['*'], verbs: [watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: a}
subjects: [{kind: ServiceAccount, name: default}]
";

#[test]
fn it_runs_the_operator_of_a_kubebuilder_layout_or_a_chart() {
    let chart =
        [("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"), ("chart/templates/a.yaml", OPERATOR)];
    let overlay = [
        ("config/default/kustomization.yaml", "{namePrefix: a-, resources: [a.yaml]}"),
        ("config/default/a.yaml", OPERATOR),
    ];
    for (layout, source, runs) in
        [(chart, "helm: ", "Deployment/controller"), (overlay, "kustomize: ", "Deployment/a-controller")]
    {
        let common = [
            ("config/crd/crd.yaml", CRD),
            ("config/samples/a.yaml", SAMPLE),
            ("go.mod", ""),
            ("cmd/main.go", "package main"),
        ];
        let project = Project::new(&[&layout[..], &common].concat());
        project.run(&["init", "--no-verify"]).exits(0).hides("building");
        let suite = project.read("scenarios/operator/kubetrial.yaml");
        assert!(suite.contains(&format!("  - file: ../../config/crd\n  - {source}")), "{suite}");
        let build = r#"build: {command: [go, build, "-o", bin/manager, "./cmd"], dir: ../..}"#;
        assert!(
            suite.ends_with(&format!("{build}\n      command: [../../bin/manager]\n      runs: {runs}\n")),
            "{suite}"
        );
        project.run(&["check"]).exits(0).shows("operator::sample\n");
    }
}

const DOCKERFILE: &str = r#"
FROM golang AS builder
COPY . /src
FROM scratch
WORKDIR /app
ENV MODE=fast VERSION=$VERSION
COPY --from=builder /src/cache-operator /usr/bin/
COPY --from=builder /src/templates templates
COPY assets/motto.txt /opt/cache/
ENTRYPOINT ["/usr/bin/cache-operator", "serve"]
"#;

#[test]
fn it_reads_plain_manifests_a_dockerfile_and_what_a_sample_needs() {
    let (workload, rbac) = OPERATOR.split_once("---").unwrap();
    let sample = |name: &str, spec: &str| {
        format!("{{apiVersion: example.com/v1, kind: Cache, metadata: {{name: {name}}}, spec: {spec}}}")
    };
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}}";
    let project = Project::new(&[
        ("deploy/crd.yaml", CRD),
        ("deploy/operator.yaml", &workload.replace(", command: [/manager]", "")),
        ("deploy/rbac.yaml", rbac),
        ("docker/Dockerfile", DOCKERFILE),
        ("assets/motto.txt", ""),
        ("templates/a.tmpl", ""),
        ("go.mod", ""),
        ("cmd/cli/main.go", "package main"),
        ("cmd/cacheoperator/main.go", "package main\nconst label = \"feature.node.kubernetes.io/pci-1.present\""),
        ("examples/advanced.yaml", &format!("{}\n---\n{secret}", sample("large", "{replicas: 9}"))),
        ("examples/basic.yaml", &sample("small", "{replicas: 1, secretName: login, nodeSelector: {disk: ssd}}")),
    ]);
    project.run(&["init", "--no-verify"]).exits(0);
    let expected_install = r#"
  - file: [../../deploy/rbac.yaml, ../../deploy/operator.yaml]
  - process:
      build: {command: [go, build, "-o", bin/cache-operator, "./cmd/cacheoperator"], dir: ../..}
      command: [../../bin/cache-operator, serve]
      runs: Deployment/controller
      files:
        /app/templates: ../../templates
        /opt/cache/motto.txt: ../../assets/motto.txt
      workingDir: /app
      env: {MODE: fast}
"#;
    let suite = project.read("scenarios/operator/kubetrial.yaml");
    assert!(suite.replace('"', "").ends_with(&expected_install.replace('"', "")), "{suite}");
    let scenario = project.read("scenarios/operator/sample.scenario.yaml");
    let expected_parts = [
        "feature.node.kubernetes.io/pci-1.present: \"true\", disk: ssd",
        "{file: ../../examples/advanced.yaml, exclude: [Cache/large]}",
        "input:\n  file: ../../examples/basic.yaml",
    ];
    assert!(expected_parts.iter().all(|part| scenario.contains(part)), "{scenario}");
    project.run(&["check"]).exits(0);
}

#[test]
fn it_says_so_when_the_operator_does_nothing_with_a_sample() {
    let script = r#"import os, ssl, urllib.request
account = "/var/run/secrets/kubernetes.io/serviceaccount/"
url = f"https://kubernetes:{os.environ['KUBERNETES_SERVICE_PORT']}/apis/example.com/v1/caches?watch=true"
request = urllib.request.Request(url, headers={"Authorization": "Bearer " + open(account + "token").read()})
while True:
    try:
        urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account + "ca.crt")).read()
    except OSError:
        pass
"#;
    let manifests = OPERATOR
        .replace(", command: [/manager]", "")
        .replace("kind: RoleBinding", "kind: ClusterRoleBinding")
        .replace("name: default}", "name: default, namespace: default}");
    let project = Project::new(&[
        ("deploy/crd.yaml", CRD),
        ("deploy/operator.yaml", &manifests),
        ("examples/a.yaml", SAMPLE),
        ("main.py", script),
        ("Dockerfile", "FROM python\nCOPY main.py /app/\nCMD python3 /app/main.py"),
    ]);
    project.run(&["init"]).exits(0).shows("the operator does not handle examples/a.yaml: ").shows("did nothing");
}

#[test]
fn a_crd_with_a_conversion_webhook_gets_a_suite_that_passes() {
    let mut crd: serde_json::Value =
        kubetrial_format::read_value(&Project::new(&[("crd.yaml", CRD)]).path("crd.yaml")).unwrap();
    let mut version = crd["spec"]["versions"][0].clone();
    version["name"] = "v2".into();
    version["storage"] = false.into();
    crd["spec"]["versions"].as_array_mut().unwrap().push(version);
    let client = serde_json::json!({"service": {"name": "converter", "namespace": "system"}});
    crd["spec"]["conversion"] = serde_json::json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    let project = Project::new(&[("crd.json", &crd.to_string()), ("samples/a.yaml", &SAMPLE.replace("/v1", "/v2"))]);
    project.run(&["init"]).exits(0).hides("not tried");
    project.run(&["run"]).exits(0).shows("2 passed").shows("installed without its conversion webhook");
}
