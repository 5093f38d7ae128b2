//! `kubetrial audit`, on small charts and manifests. Each run that reaches a cluster starts one, so each holds many workloads.

mod common;

use std::collections::BTreeMap;

use common::{Project, Ran};
use itertools::Itertools;
use kubetrial_model::Json;
use rstest::rstest;
use serde_json::{Value, json};

const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
const LINUX: &str = "nodeSelector: {kubernetes.io/os: linux},";
const POOL: &str = "dedicated=infra:NoExecute";

/// A workload on one line. `spec` and `pod` are YAML map entries, each followed by a comma.
fn workload(kind: &str, name: &str, spec: &str, pod: &str) -> String {
    let (name, annotations) = match name.split_once(' ') {
        Some((name, hook)) => (name, format!("{{helm.sh/hook: {hook}}}")),
        None => (name, "{}".into()),
    };
    let containers = if pod.contains("containers:") { "" } else { "containers: [{name: main, image: app}]" };
    let pod = if pod.contains("nodeSelector:") { pod.into() } else { format!("{LINUX} {pod}") };
    let batch = format!("template: {{spec: {{restartPolicy: Never, {pod} {containers} }} }}");
    let (version, spec) = match kind {
        "Pod" => ("v1", format!("{pod} {containers}")),
        "Job" => ("batch/v1", format!("{spec} {batch}")),
        "CronJob" => ("batch/v1", format!("{spec} schedule: '0 0 1 1 *', jobTemplate: {{spec: {{ {batch} }} }}")),
        _ => (
            "apps/v1",
            format!(
                "{spec} selector: {{matchLabels: {{app: {name} }} }}, \
                 template: {{metadata: {{labels: {{app: {name} }} }}, spec: {{ {pod} {containers} }} }}"
            ),
        ),
    };
    format!(
        "---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}, annotations: {annotations} }}\nspec: {{ {spec} }}\n"
    )
}

/// For the pods of the workload of this name.
fn budget(app: &str, limit: &str) -> String {
    format!(
        "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {{name: {app} }}\n\
         spec: {{selector: {{matchLabels: {{app: {app} }} }}, {limit} }}\n"
    )
}

fn tolerations_from(key: &str) -> String {
    format!("tolerations: {{{{ toJson {key} }}}},")
}

/// Each workload by name, from `--json`.
fn by_name(ran: &Ran) -> BTreeMap<String, Value> {
    let audit: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"));
    let workloads = audit["workloads"].as_array().unwrap().iter();
    workloads.map(|workload| (workload["name"].as_str().unwrap().into(), workload.clone())).collect()
}

fn each(remarks: &Value, field: &str) -> Value {
    remarks.as_array().unwrap().iter().map(|remark| remark[field].clone()).collect()
}

#[test]
fn a_healthy_chart_gets_a_table_and_nothing_else() {
    let claim = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp3, volumeName: far, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }],";
    let zones = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web} } }],";
    let templates = [
        workload("Deployment", "web", "replicas: 2, minReadySeconds: 1,", &format!("priorityClassName: shop, {zones}")),
        workload("Deployment", "idle", "replicas: 0,", "volumes: [{name: old, persistentVolumeClaim: {claimName: elsewhere} }],"),
        workload("StatefulSet", "db", claim, ""),
        workload("DaemonSet", "agent", "", "priorityClassName: system-node-critical, tolerations: [{operator: Exists}],"),
        workload("CronJob", "backup", "suspend: true,", ""),
        workload("Job", "train post-install", "suspend: true,", "containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 8} } }],"),
        "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: shop}, value: 100}\n".into(),
        "---\napiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: guard}\n\
         webhooks: [{name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, \
         clientConfig: {service: {name: guard, namespace: shop} }, \
         rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]\n"
            .into(),
    ];
    let project = Project::new(&[("shop/Chart.yaml", CHART), ("shop/templates/all.yaml", &templates.concat())]);
    let ran = project.run(&["audit", "--helm", "shop", "--save", "tests/shop.scenario.yaml"]);
    let mut lines: Vec<&str> = ran.exits(0).stdout.lines().collect();
    lines[1..7].sort_unstable();
    assert_eq!(
        lines.join("\n"),
        "\
workload                       plain  not-ready  unreachable  cordoned  leaves a lost node
CronJob/backup                 fits   -          -            -         after 300s
DaemonSet/agent                fits   fits       fits         fits      never
Deployment/idle                fits   -          -            -         after 300s
Deployment/web                 fits   -          -            -         after 300s
Job/train (post-install hook)  fits   -          -            -         after 300s
StatefulSet/db                 fits   -          -            -         after 300s

no findings in 6 workloads"
    );
    assert!(project.read("tests/shop.scenario.yaml").contains("within: 11s"));
    project.run(&["run", "tests/shop.scenario.yaml"]).exits(0).shows("statefulset-db");
}

#[test]
fn each_rule_flags_its_workload_and_the_rest_are_notes() {
    let everything = "tolerations: [{operator: Exists}],";
    let pool = "tolerations: [{key: dedicated, operator: Exists}],";
    let and = |more: &str| format!("{pool} {more}");
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: crowd} } }]} },";
    let beside = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: other} } }]} },";
    let workloads = [
        ("Deployment", "good", "minReadySeconds: 300,", and("priorityClassName: ours, nodeSelector: {tier: web},"), json!([]), json!(["fits-windows"])),
        ("Job", "rescue", "", and("").replace('[', "[{key: node.kubernetes.io/not-ready, operator: Exists}, "), json!([]), json!(["fits-broken-node"])),
        ("Deployment", "greedy", "", everything.into(), json!(["fits-broken-node", "never-leaves-unreachable-node"]), json!([])),
        ("Job", "gate", "", everything.into(), json!(["fits-broken-node"]), json!([])),
        ("StatefulSet", "stuck", "replicas: 2,", "tolerations: [{operator: Exists, effect: NoExecute}],".into(), json!(["never-leaves-unreachable-node"]), json!([])),
        ("DaemonSet", "skips", "", String::new(), json!(["misses-pool"]), json!([])),
        ("Deployment", "shadowed", "", "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 300}, {key: dedicated, operator: Exists}],".into(), json!(["evicted-from-pool"]), json!([])),
        ("DaemonSet", "fleeting", "", "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 0}],".into(), json!(["evicted-from-pool"]), json!([])),
        ("Deployment", "orphan", "", and("serviceAccountName: nobody,"), json!(["refused"]), json!(["missing-reference"])),
        ("Deployment", "invalid-until-edited", "minReadySeconds: 600,", and(""), json!(["refused"]), json!([])),
        ("Deployment", "invalid", "replicas: -1,", and(""), json!(["refused"]), json!([])),
        ("Pod", "probe test", "", everything.replace("Exists", "Exists, effect: NoSchedule"), json!([]), json!(["fits-broken-node", "misses-pool"])),
        ("DaemonSet", "windows", "", "nodeSelector: {kubernetes.io/os: windows},".into(), json!([]), json!(["selects-no-node"])),
        ("Deployment", "crowd", "replicas: 7,", and(apart), json!([]), json!(["unschedulable"])),
        ("Deployment", "huge", "", and("containers: [{name: main, image: app, resources: {requests: {cpu: 100} } }],"), json!([]), json!(["unschedulable"])),
        ("Deployment", "beside", "", and(beside), json!([]), json!(["edited"])),
        ("Job", "batch", "", and("schedulerName: volcano,"), json!([]), json!(["edited"])),
        ("Deployment", "pinned", "", and("nodeName: worker-7,"), json!([]), json!(["placement-unknown"])),
    ];
    let manifests: String =
        workloads.iter().map(|(kind, name, spec, pod, ..)| workload(kind, name, spec, pod)).collect();
    let elsewhere =
        workload("Job", "elsewhere", "", pool).replace("name: elsewhere,", "name: elsewhere, namespace: kube-system,");
    let project = Project::new(&[
        ("deploy/all.yaml", &(manifests + &elsewhere)),
        ("deploy/monitor.yaml", "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}}"),
        ("deploy/service.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 0}]}}"),
        ("cluster.yaml", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: ours}, value: 0}"),
    ]);

    let ran =
        project.run(&["audit", "deploy", "--taint", POOL, "--label", "tier=web", "--given", "cluster.yaml", "--json"]);
    ran.exits(1)
        .shows("left out 1 custom resource with no CRD here: ServiceMonitor")
        .shows("Service/web is refused by the API server")
        .shows(r#"serviceaccount \"nobody\" not found"#)
        .shows("its toleration {operator: Exists} matches node.kubernetes.io/unschedulable:NoSchedule")
        .shows("every node lacks the label kubernetes.io/os=windows")
        .shows("finds no node for 1 of its 7 pods")
        .shows("Insufficient cpu")
        .shows("would be evicted from the pool after 0s")
        .shows("tolerationSeconds: 0} matches dedicated=infra:NoExecute")
        .hides("kt-");
    let audited = by_name(&ran);
    for (_, name, _, _, findings, notes) in workloads {
        let workload = &audited[name.split(' ').next().unwrap()];
        assert_eq!(
            [each(&workload["findings"], "rule"), each(&workload["notes"], "rule")],
            [findings, notes],
            "{workload:#}"
        );
    }
    assert_eq!(audited["elsewhere"]["namespace"], "kube-system");
    assert_eq!(audited["elsewhere"]["findings"], json!([]));
    assert_eq!(audited["good"]["nodes"].as_array().unwrap().len(), 12);
}

#[test]
fn the_values_key_is_the_one_that_a_render_carries_to_the_pod() {
    let jobs = [
        ("own", tolerations_from(".Values.web.tolerations"), json!(["web.tolerations"])),
        (
            "fallback",
            tolerations_from("(.Values.hooks.tolerations | default .Values.tolerations)"),
            json!(["hooks.tolerations"]),
        ),
        (
            "both",
            tolerations_from("(concat .Values.global.tolerations .Values.web.extraTolerations)"),
            json!(["web.extraTolerations", "global.tolerations"]),
        ),
        ("undocumented", tolerations_from(".Values.audit.tolerations"), json!(["audit.tolerations"])),
        (
            "scoped",
            format!("{{{{ with .Values.cache }}}}{}{{{{ end }}}}", tolerations_from(".tolerations")),
            json!(["cache.tolerations"]),
        ),
        ("listed", tolerations_from("(index .Values.groups 1).tolerations"), json!(["groups[1].tolerations"])),
        (
            "text",
            "tolerations: {{ fromYamlArray .Values.vault.tolerations | toJson }},".into(),
            json!(["vault.tolerations"]),
        ),
        (
            "misguarded",
            format!("{{{{ if .Values.decoy.tolerations }}}}{}{{{{ end }}}}", tolerations_from(".Values.tolerations")),
            json!([]),
        ),
        ("forgotten", String::new(), json!([])),
    ];
    let templates: String = jobs.iter().map(|(name, pod, _)| workload("Job", name, "", pod)).collect();
    let values = "tolerations: []\nglobal: {tolerations: []}\nweb: {tolerations: [], extraTolerations: []}\nhooks: {tolerations: []}\n\
                  audit: {}\ncache: {image: redis}\ngroups: [{tolerations: []}, {tolerations: []}]\nvault: {tolerations: ''}\n\
                  decoy: {tolerations: []}\nlegacy: {tolerations: []}\n";
    let project = Project::new(&[
        ("shop/Chart.yaml", &format!("{CHART}dependencies: [{{name: redis, version: 1.0.0, alias: store}}]\n")),
        ("shop/values.yaml", values),
        ("shop/templates/jobs.yaml", &templates),
        ("shop/templates/legacy.yaml", "{{ if .Values.legacy.tolerations }}{{ fail \"legacy is gone\" }}{{ end }}"),
        ("shop/charts/redis/Chart.yaml", &CHART.replace("shop", "redis")),
        ("shop/charts/redis/values.yaml", "primary: {tolerations: []}"),
        (
            "shop/charts/redis/templates/job.yaml",
            &workload("Job", "subchart", "", &tolerations_from(".Values.primary.tolerations")),
        ),
    ]);
    let packed =
        flate2::write::GzEncoder::new(std::fs::File::create(project.path("shop.tgz")).unwrap(), Default::default());
    let mut archive = tar::Builder::new(packed);
    archive.append_dir_all("shop", project.path("shop")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();

    let ran = project.run(&["audit", "--helm", "shop.tgz", "--taint", POOL, "--json"]);
    let audited = by_name(ran.exits(1).shows("no values key was found"));
    for (name, _, keys) in jobs.into_iter().chain([("subchart", String::new(), json!(["store.primary.tolerations"]))]) {
        assert_eq!(each(&audited[name]["findings"], "valuesKeys"), json!([keys]), "{name}");
    }
}

#[test]
fn a_saved_scenario_fails_until_the_findings_are_mended() {
    let templates = [
        workload("Deployment", "operator", "", &tolerations_from(".Values.tolerations")),
        workload("Job", "cleanup pre-delete", "", &tolerations_from(".Values.hooks.tolerations")),
        "---\n{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}, spec: {endpoints: []} }".into(),
    ];
    let project = Project::new(&[
        ("my shop/Chart.yaml", CHART),
        ("my shop/values.yaml", "tolerations: []\nhooks: {tolerations: []}"),
        ("my shop/templates/all.yaml", &templates.concat()),
        ("prod.yaml", "tolerations: [{operator: Exists}]"),
    ]);
    let saved = "tests/pool.scenario.yaml";
    project
        .run(&["audit", "--helm", "my shop", "-f", "prod.yaml", "--taint", POOL, "--save", saved])
        .exits(1)
        .shows("finding: Deployment/operator fits a node that is not ready, unreachable or cordoned")
        .shows("help: narrow or remove {operator: Exists} in the value tolerations\n")
        .shows("finding: Job/cleanup (pre-delete hook) misses the pool")
        .shows("help: add {key: dedicated, value: infra, effect: NoExecute} to the value hooks.tolerations\n")
        .shows("3 findings in 2 of 2 workloads");
    project.run(&["run", saved, "--timeout", "3s"]).exits(1).shows("placement of");

    project.write(
        "prod.yaml",
        "tolerations: &pool [{key: dedicated, value: infra, effect: NoExecute}]\nhooks: {tolerations: *pool}",
    );
    project.run(&["run", saved]).exits(0);
}

/// The rules of each object that has a remark, as `name: finding finding / note`.
fn remarks(ran: &Ran) -> Vec<String> {
    let audit: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"));
    let rules = |remarks: &Value| remarks.items().iter().map(|remark| remark["rule"].text()).join(" ");
    let all = audit["workloads"].items().iter().chain(audit["objects"].items());
    let lines = all.map(|it| format!("{}: {} / {}", it["name"].text(), rules(&it["findings"]), rules(&it["notes"])));
    lines.filter(|line| !line.ends_with(":  / ")).sorted().collect()
}

#[test]
fn a_charts_hooks_references_budgets_and_upgrade() {
    let reads = |secret: &str| {
        format!("containers: [{{name: main, image: app, envFrom: [{{secretRef: {{name: {secret} }} }}]}}],")
    };
    let templates = [
        workload("Job", "seed {{ .Values.phase }}", "", &reads("login")),
        workload("Job", "farewell post-delete", "", &reads("farewell")),
        workload("Deployment", "single", "", &reads("elsewhere")),
        workload("Deployment", "pair", "replicas: {{ .Values.pair }},", &reads("issued")),
        budget("single", "minAvailable: 1"),
        budget("pair", "minAvailable: 50%"),
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: login} }\n".into(),
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: farewell, annotations: {helm.sh/hook: post-delete, helm.sh/hook-weight: '1'} } }\n".into(),
        "---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: tls}, spec: {secretName: issued} }\n".into(),
        "---\n{apiVersion: example.com/v1, kind: Database, metadata: {name: orders} }\n".into(),
    ]
    .concat();
    let values = "{phase: post-install, pair: 2}";
    let project = Project::new(&[
        ("shop/Chart.yaml", CHART),
        ("shop/values.yaml", values),
        ("shop/templates/all.yaml", &templates),
        ("old/Chart.yaml", CHART),
        ("old/templates/all.yaml", &workload("Deployment", "pair", "", "").replace("app: pair", "app: before")),
    ]);
    let audit = |more: &[&str]| project.run(&[&["audit", "--helm", "shop", "--json"], more].concat());

    // No install would fail, so neither does the audit.
    assert_eq!(
        remarks(audit(&["--save", "a.scenario.yaml"]).exits(0)),
        ["farewell: hook-cannot-start / ", "orders:  / not-audited", "single: blocks-drain / missing-reference"]
    );

    // Its pod waits for a Secret, so no change to the budget could make this pass.
    assert!(!project.read("a.scenario.yaml").contains("disruptionsAllowed"));

    let accepted = ["--accept", "blocks-drain=PodDisruptionBudget/single", "--accept", "misses-pool"];
    let ran =
        audit(&[&accepted[..], &["--set", "phase=pre-install,pair=1", "--upgrade-from", "old", "--strict"]].concat());
    ran.exits(1)
        .shows("cannot start in pre-install: it needs Secret/login")
        .shows("field is immutable")
        .shows("--accept misses-pool matches no finding")
        .shows(r#""failing": 4"#);
    assert_eq!(
        remarks(&ran),
        [
            "farewell: hook-cannot-start / ",
            "orders:  / not-audited",
            "pair: blocks-drain upgrade-refused / ",
            "seed: hook-cannot-start / ",
            "single:  / missing-reference blocks-drain",
        ]
    );
}

const WEB_CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suites/charts/web");

#[rstest]
#[case::deleted_hook(
    "secret: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}",
    "web: needs-absent-hook / ",
    "it needs Secret/db, a pre-install hook that Helm deletes"
)]
#[case::hook_of_another_phase(
    "secret: {helm.sh/hook: pre-upgrade}",
    "web: needs-absent-hook / ",
    "which no install runs"
)]
#[case::own_crd("widget: {plain: 'true'}", "first: crd-in-templates / not-audited", "web/templates/widget.yaml")]
#[case::own_policy_on_workloads("deny: deployments", "web: denied-by-own-policy / ", "the namespace is frozen")]
#[case::own_policy_on_pods("deny: pods", "web: denied-by-own-policy / ", "the namespace is frozen")]
fn a_chart_that_helm_rejects_or_that_cannot_start_has_a_finding(
    #[case] values: &str,
    #[case] finding: &str,
    #[case] cause: &str,
) {
    let project = Project::new(&[("values.yaml", values)]);
    let ran =
        project.run(&["audit", "--helm", WEB_CHART, "-f", "values.yaml", "--json", "--save", "web.scenario.yaml"]);
    assert_eq!(remarks(ran.exits(1).shows(cause)), [finding]);

    project.run(&["run", "web.scenario.yaml", "--timeout", "3s"]).exits(1);
    project.write("values.yaml", "{}");
    project.run(&["run", "web.scenario.yaml"]).exits(0);
}

#[test]
fn a_release_over_the_size_limit_and_a_hook_after_the_uninstall_have_findings() {
    let templates = [
        workload("Job", "farewell post-delete", "", "serviceAccountName: app,"),
        "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: app} }\n".into(),
    ];
    let project = Project::new(&[]);
    project.write_large_chart("shop", 900_000, &templates.concat());
    let ran = project.run(&["audit", "--helm", "shop", "--json"]);
    ran.exits(1).shows(".helmignore").shows("it needs ServiceAccount/app, which Helm has deleted by then");
    assert_eq!(remarks(&ran), ["farewell: hook-cannot-start / ", "shop: release-too-large / "]);
}

#[test]
fn a_budget_blocks_a_drain_just_where_the_real_controller_allows_no_disruption() {
    let limits = ["", "minAvailable: 0", "minAvailable: 2", "minAvailable: 51%", "minAvailable: 100%"];
    let limits = limits.into_iter().chain(["maxUnavailable: 0", "maxUnavailable: 0%", "maxUnavailable: 1%"]);
    let app = |(index, (limit, replicas))| {
        let name = format!("app-{index}");
        workload("Deployment", &name, &format!("replicas: {replicas},"), "") + &budget(&name, limit)
    };
    let manifests: String = limits.cartesian_product([2, 3]).enumerate().map(app).collect();
    let project = Project::new(&[("apps.yaml", &manifests), ("kubetrial.yaml", "")]);
    let audited =
        by_name(project.run(&["audit", "apps.yaml", "--json", "--strict", "--save", "saved.scenario.yaml"]).exits(1));
    assert!(project.read("saved.scenario.yaml").contains("{name: app-0}, status: {disruptionsAllowed"));

    let expected = audited.iter().flat_map(|(name, workload)| {
        let is_blocked = each(&workload["findings"], "rule") == json!(["blocks-drain"]);
        let allowed = if is_blocked { json!(0) } else { json!({"$gt": 0}) };
        let status = json!({"currentHealthy": {"$gte": 2}, "disruptionsAllowed": allowed});
        [
            json!({"kind": "Deployment", "metadata": {"name": name}, "status": {"unavailableReplicas": 0, "readyReplicas": {"$gte": 2}}}),
            json!({"kind": "PodDisruptionBudget", "metadata": {"name": name}, "status": status}),
        ]
    });
    let expect = json!({"objects": expected.collect_vec(), "within": "2m"});
    let scenario = json!({"nodes": [{"name": "worker"}], "input": {"file": "apps.yaml"}, "expect": expect});
    project.write("real.scenario.json", scenario.to_string());
    project.run(&["run", "real.scenario.json"]).exits(0);
}

#[rstest]
#[case::no_subject(&[], "--helm")]
#[case::two_subjects(&["--helm", "shop", "job.yaml"], "cannot be used with")]
#[case::no_workload(&["settings.yaml"], "no workload to audit among 1 object")]
#[case::missing_chart(&["--helm", "bitnami/redis"], "cannot read bitnami/redis")]
#[case::missing_values(&["--helm", "shop", "-f", "prod.yaml"], "cannot read prod.yaml")]
#[case::chart_as_a_file(&["shop"], "--helm shop")]
#[case::broken_file(&["broken.yaml"], "broken.yaml:")]
#[case::taint_without_effect(&["job.yaml", "--taint", "dedicated=infra"], "key=value:Effect")]
#[case::label_without_value(&["job.yaml", "--label", "pool"], "KEY=VALUE")]
#[case::unknown_rule(&["job.yaml", "--accept", "block-drain"], "did you mean `blocks-drain`?")]
#[case::accepted_object_without_kind(&["job.yaml", "--accept", "refused=gate"], "Kind/name")]
#[case::set_without_a_chart(&["job.yaml", "--set", "a=b"], "cannot be used with")]
#[case::missing_old_chart(&["--helm", "shop", "--upgrade-from", "old.tgz"], "cannot read old.tgz")]
#[case::save_over_a_file(&["job.yaml", "--save", "old.scenario.yaml"], "overwrites nothing")]
#[case::save_beside_its_twin(&["job.yaml", "--save", "old.scenario.yml"], "old.scenario.yaml exists already")]
#[case::save_as_json(&["job.yaml", "--save", "new.scenario.json"], "try --save new.scenario.yaml")]
#[case::save_without_suffix(&["job.yaml", "--save", "new.yaml"], "new.scenario.yaml")]
#[case::save_from_a_pipe(&["-", "--save", "new.scenario.yaml"], "standard input")]
fn wrong_usage_is_refused_before_any_cluster(#[case] args: &[&str], #[case] message: &str) {
    let project = Project::new(&[
        ("shop/Chart.yaml", CHART),
        ("job.yaml", &workload("Job", "gate", "", "")),
        ("settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"),
        ("broken.yaml", "kind: [Job"),
        ("old.scenario.yaml", "mine"),
    ]);
    project.run(&[&["audit", "--bin-dir", "nothing-here"], args].concat()).exits(2).shows(message);
    assert_eq!(project.read("old.scenario.yaml"), "mine");
}

#[test]
fn a_cluster_that_cannot_start_is_exit_3() {
    let project = Project::new(&[("job.yaml", &workload("Job", "gate", "", ""))]);
    project.run(&["audit", "job.yaml", "--bin-dir", "nothing-here", "--backend", "local"]).exits(3).shows("--bin-dir");
}

#[rstest]
#[case::beside("tests/kubetrial.yml")]
#[case::above("kubetrial.json")]
fn save_joins_a_suite_of_any_spelling(#[case] suite_file: &str) {
    let project = Project::new(&[("pod.yaml", &workload("Pod", "web", "", "")), (suite_file, r#"{"name": "mine"}"#)]);
    project.run(&["audit", "pod.yaml", "--save", "tests/web.scenario.yaml"]).exits(0).hides("kubetrial.yaml");
    project.run(&["check"]).exits(0).shows("mine::");
}
