use rstest::rstest;

use super::*;

/// For a process, with `container` and `volumes` as YAML.
fn settings(container: &str, volumes: &str) -> Result<Settings, String> {
    let yaml = |text: &str| serde_yaml::from_str::<Value>(text).unwrap();
    let pod = format!(
        "{{metadata: {{name: op-0, namespace: ops, labels: {{b: two, a.io/b: one}}}}, \
         spec: {{containers: [{{name: side}}, {{name: main, {container}}}], volumes: [{volumes}]}}}}"
    );
    let sources = [
        "{kind: ConfigMap, metadata: {name: conf}, data: {A: from-map, B: bee}, binaryData: {raw: /w==}}",
        "{kind: Secret, metadata: {name: keys}, data: {K: c2VzYW1l}}",
    ];
    let own = [("OWN".to_owned(), "mine".to_owned())].into();
    let sources = sources.map(|text| Arc::new(yaml(text))).into();
    Pod::new(yaml(&pod), "main", sources, "TOKEN", "CA").resolve_settings(None, Runtime::Host, &own)
}

#[rstest]
#[case("value: '$(P_A) $(K) $$(K) $(LATER) $(OWN) $('", Some("from-map sesame $(K) $(LATER) mine $("))]
#[case("valueFrom: {fieldRef: {fieldPath: metadata.namespace}}", Some("ops"))]
#[case("valueFrom: {fieldRef: {fieldPath: \"metadata.labels['a.io/b']\"}}", Some("one"))]
#[case("valueFrom: {secretKeyRef: {name: keys, key: K}}", Some("sesame"))]
#[case("valueFrom: {configMapKeyRef: {name: conf, key: none, optional: true}}", None)]
#[case("valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: '0'}}", Some("2"))]
#[case("valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}", Some("1500"))]
#[case("valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}", Some("2048"))]
#[case("valueFrom: {resourceFieldRef: {resource: requests.memory}}", Some("12000"))]
#[case("valueFrom: {resourceFieldRef: {resource: requests.cpu, containerName: side}}", Some("0"))]
fn a_variable_is_resolved(#[case] variable: &str, #[case] expected: Option<&str>) {
    let container = format!(
        "resources: {{limits: {{cpu: 1500m, memory: 2Gi}}, requests: {{memory: '12e3'}}}}, \
         envFrom: [{{prefix: P_, configMapRef: {{name: conf}}}}, {{secretRef: {{name: keys}}}}], \
         env: [{{name: OWN, valueFrom: {{secretKeyRef: {{name: none, key: a}}}}}}, {{name: X, {variable}}}, {{name: LATER}}]"
    );
    assert_eq!(settings(&container, "").unwrap().env.get("X").map(String::as_str), expected);
}

#[rstest]
#[case("envFrom: [{secretRef: {name: conf}}]", "", "Secret/conf")]
#[case("env: [{name: X, valueFrom: {configMapKeyRef: {name: conf, key: Z}}}]", "", "the key Z of ConfigMap/conf")]
#[case("volumeMounts: [{name: v, mountPath: /v}]", "{name: v, secret: {secretName: db}}", "Secret/db")]
#[case("volumeMounts: [{name: v, mountPath: /v}]", "{name: v, configMap: {name: conf, items: [{key: Z}]}}", "key Z")]
fn what_would_stop_the_pod_is_an_error(#[case] container: &str, #[case] volumes: &str, #[case] missing: &str) {
    let error = settings(container, volumes).unwrap_err();
    assert!(error.contains(missing) && error.ends_with("the namespace ops"), "{error}");
}

#[rstest]
#[case("mountPath: /v/", "configMap: {name: conf}", "/v/A=from-map /v/B=bee /v/raw=\u{fffd}")]
#[case("mountPath: /v", "configMap: {name: conf, items: [{key: B, path: x/y}]}", "/v/x/y=bee")]
#[case("mountPath: /v/file, subPath: A", "configMap: {name: conf}", "/v/file=from-map")]
#[case("mountPath: /a/../../v", "secret: {secretName: keys}", "/v/K=sesame")]
#[case("mountPath: /v", "secret: {secretName: none, optional: true}", "")]
#[case("mountPath: /v", "emptyDir: {}", "")]
#[case(
    "mountPath: /v",
    "projected: {sources: [{serviceAccountToken: {path: t}}, {configMap: {name: kube-root-ca.crt}}, \
     {downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}}]}",
    "/v/ca.crt=CA /v/l=a.io/b=\"one\"\nb=\"two\" /v/t=TOKEN"
)]
fn a_volume_has_its_files(#[case] mount: &str, #[case] volume: &str, #[case] expected: &str) {
    let mounts = format!("volumeMounts: [{{name: v, {mount}}}]");
    let settings = settings(&mounts, &format!("{{name: v, {volume}}}")).unwrap();
    let live_files = settings
        .live_volumes
        .iter()
        .flat_map(|(path, files)| files.iter().map(move |(name, file)| (format!("{path}/{name}"), file)));
    let files = settings.files.iter().map(|(path, file)| (path.clone(), file)).chain(live_files);
    let files = files.map(|(path, file)| format!("{path}={}", String::from_utf8_lossy(&file.content)));
    assert_eq!(files.collect::<Vec<_>>().join(" "), expected);
    assert_eq!(settings.directories.is_empty() && settings.live_volumes.is_empty(), mount.contains("subPath"));
}

#[rstest]
#[case("args: [--leader-elect, --leader-election-id=a]", "--leader-election-id=a")]
#[case("args: [-enable-leader-election=true, run]", "-enable-leader-election=false run")]
#[case("args: [--leader-elect, 'true', run]", "--leader-elect false run")]
#[case("command: [python, -m, op, --a, b], args: ['--c=$(OWN)']", "--a b --c=mine")]
#[case("command: [/bin/sh, -c], args: [exec op]", "")]
#[case("args: ['--a=:80', --b, '80', '--c=http://localhost:81/x']", "--a=:1 --b 1 --c=http://localhost:2/x")]
#[case("args: ['--a=db:80', --b=80s, --c=800, '--d=:82']", "--a=db:80 --b=80s --c=800 --d=:82")]
#[case("args: ['--metrics-bind-address=127.0.0.1:82', --bind=0]", "--metrics-bind-address=127.0.0.1:3 --bind=0")]
#[case(
    "args: [--a=/etc/op, '/etc/op/a:/etc/op/b', 'file:///etc/op']",
    "--a=/R/etc/op /R/etc/op/a:/R/etc/op/b file:///R/etc/op"
)]
#[case("args: [/etc/ops, /x/etc/op, 'http://a/etc/op']", "/etc/ops /x/etc/op http://a/etc/op")]
fn a_process_gets_arguments_that_fit_this_machine(#[case] words: &str, #[case] expected: &str) {
    let container = format!(
        "{words}, ports: [{{containerPort: 80}}], readinessProbe: {{httpGet: {{port: 81}}}}, \
         volumeMounts: [{{name: v, mountPath: /etc/op}}]"
    );
    let mut settings = settings(&container, "{name: v, emptyDir: {}}").unwrap();
    settings.relocate("/R", [].iter(), &settings.ports.iter().copied().zip(1..).collect());
    assert_eq!(settings.args.join(" "), expected);
}
