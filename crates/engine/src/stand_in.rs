//! Fits a rendered install to its programs with `runs`. It needs no cluster, so a mistake is told before one starts.

use std::collections::BTreeSet;

use kubetrial_cluster::control_plane::{STAND_IN_ANNOTATION, Workload, find_target_port};
use kubetrial_model::{
    Failure, Install, Json, Kind, Launch, Located, Location, Manifest, Program, Runs, WEBHOOK_PORT, Webhooks, kind,
};
use serde_json::{Value, json};

type Entry = Located<Install<Vec<Manifest>>>;

pub static KINDS: [&Kind; 3] = [&kind::DEPLOYMENT, &kind::STATEFUL_SET, &kind::DAEMON_SET];
/// No scheduler has this name, so the Pod of a program stays without a node.
const NO_SCHEDULER: &str = "kubetrial-none";
const OPENSHIFT_CERTIFICATE_ANNOTATION: &str = "service.beta.openshift.io/serving-cert-secret-name";
const CERT_MANAGER: &str = "cert-manager.io";

/// What a program's `runs` names.
pub struct Found {
    pub workload: Workload,
    pub at: Location,
    /// Those that lead to it and that webhooks call.
    pub webhook_services: Vec<String>,
    /// Those that lead to it and that APIServices call.
    pub api_services: Vec<String>,
    /// A process can be told another port for them.
    names_webhook_port: bool,
}

pub fn objects(install: &[Entry]) -> impl Iterator<Item = &Value> + Clone {
    let lists =
        install.iter().filter_map(|entry| if let Install::Objects(list) = &entry.value { Some(list) } else { None });
    lists.flatten().map(|manifest| &manifest.object)
}

/// Whether it is a workload that a program runs, or that one's ReplicaSet or Pod.
pub fn is_parked(object: &Value) -> bool {
    !object["metadata"]["annotations"][STAND_IN_ANNOTATION].is_null()
}

/// Keeps the pods of each workload that a program runs from being scheduled, gives the program its webhooks, and leaves out what
/// only cert-manager could use. Returns notes for the user.
pub fn arrange(install: &mut [Entry]) -> Result<Vec<String>, Failure> {
    let mut has_runs = false;
    for index in 0..install.len() {
        let Some(mut found) = find(install, index)? else { continue };
        has_runs = true;
        for entry in install.iter_mut() {
            match &mut entry.value {
                Install::Objects(list) => list.iter_mut().for_each(|it| park(&mut it.object, &found.workload)),
                Install::Program(Program { webhooks: Webhooks::Services(taken), .. }) => {
                    found.webhook_services.retain(|service| !taken.contains(service));
                }
                Install::Program(_) => {}
            }
        }
        if let Install::Program(program) = &mut install[index].value {
            give_webhooks(program, found);
        }
    }
    Ok(if has_runs { replace_cert_manager(install) } else { Vec::new() })
}

/// In a suite with no program, nothing could serve a conversion webhook, so its CRD is installed without it. Returns
/// notes for the user.
pub fn disable_conversion_webhooks(install: &mut [Entry]) -> Vec<String> {
    let mut notes = Vec::new();
    if install.iter().any(|entry| matches!(entry.value, Install::Program(_))) {
        return notes;
    }
    for entry in install {
        let Install::Objects(manifests) = &mut entry.value else { continue };
        for Manifest { object: crd, .. } in
            manifests.iter_mut().filter(|manifest| kind::CRD.describes(&manifest.object))
        {
            if crd["spec"]["conversion"]["strategy"] == "Webhook" && crd["spec"]["versions"].items().len() > 1 {
                crd["spec"]["conversion"] = json!({"strategy": "None"});
                notes.push(format!(
                    "{} is installed without its conversion webhook, as the suite has no program",
                    crd.name()
                ));
            }
        }
    }
    notes
}

/// `None` unless the entry at `index` is a program with `runs`.
pub fn find(install: &[Entry], index: usize) -> Result<Option<Found>, Failure> {
    let Install::Program(Program { runs: Some(runs), .. }) = &install[index].value else { return Ok(None) };
    let (kind, object) = workload(&install[..index], runs).map_err(|failure| failure.at(&runs.at))?;
    let pod = &object["spec"]["template"];
    let container = container(pod, runs.container.as_deref())
        .map_err(|why| Failure::cluster(format!("install: {} {why}", runs.workload)).at(&runs.at))?;
    let mut workload = Workload {
        key: kind.key(namespace(object), object.name()),
        container: container["name"].text().to_owned(),
        args: runs.args.clone(),
        service_ports: BTreeSet::new(),
        webhook_port: None,
        options: runs.options.clone(),
    };
    let mut webhook_services = Vec::new();
    let mut api_services = Vec::new();
    let services =
        objects(install).filter(|service| kind::SERVICE.describes(service) && namespace(service) == namespace(object));
    for service in services {
        for port in service["spec"]["ports"].items() {
            let Some(target) = find_target_port(service, port, pod, container) else { continue };
            workload.service_ports.insert(target);
            let calls_it = |called: &Value| {
                called["name"] == service.name() && port["port"] == called["port"].as_i64().unwrap_or(443)
            };
            if objects(install).flat_map(called_services).any(calls_it) {
                workload.webhook_port.get_or_insert(target);
                webhook_services.push(service.name().to_owned());
            }
            if objects(install)
                .any(|object| kind::API_SERVICE.describes(object) && calls_it(&object["spec"]["service"]))
            {
                api_services.push(service.name().to_owned());
            }
        }
    }
    let names_webhook_port = workload.webhook_port.is_some_and(|port| workload.names_port(container, port));
    Ok(Some(Found { workload, at: runs.at.clone(), webhook_services, api_services, names_webhook_port }))
}

fn workload<'a>(above: &'a [Entry], runs: &Runs) -> Result<(&'static Kind, &'a Value), Failure> {
    let wanted = &runs.workload;
    let error = |why: &str| Failure::cluster(format!("install: this program runs {wanted}, {why}"));
    let kind = KINDS.into_iter().find(|kind| kind.name.eq_ignore_ascii_case(&wanted.kind));
    let kind = kind.ok_or_else(|| error("which is no Deployment, StatefulSet or DaemonSet"))?;
    let namesakes: Vec<_> = objects(above).filter(|it| kind.describes(it) && it.name() == wanted.name).collect();
    let Some(last) = namesakes.last() else {
        let others = objects(above).filter(|object| KINDS.iter().any(|kind| kind.describes(object)));
        let others = others.map(|object| format!("{}/{}", object.kind(), object.name())).collect::<Vec<_>>().join(", ");
        let detail = if others.is_empty() { String::new() } else { format!("Installed there: {others}") };
        return Err(error("which is not installed above it").detail(detail));
    };
    if namesakes.iter().any(|other| namespace(other) != namespace(last)) {
        return Err(error("which is installed in several namespaces"));
    }
    Ok((kind, last))
}

/// The one that is named; else the only one, the one that kubectl takes, or kubebuilder's.
pub fn container<'a>(pod: &'a Value, name: Option<&str>) -> Result<&'a Value, String> {
    let containers = pod["spec"]["containers"].items();
    let named = |name: &str| containers.iter().find(|container| container["name"] == name);
    let names = containers.iter().map(|container| container["name"].text()).collect::<Vec<_>>().join(", ");
    match (name, containers) {
        (Some(name), _) => named(name).ok_or_else(|| format!("has no container {name}; it has {names}")),
        (None, []) => Err("has no container".to_owned()),
        (None, [only]) => Ok(only),
        (None, _) => named(pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].text())
            .or_else(|| named("manager"))
            .ok_or_else(|| {
                format!("has the containers {names}; name one, as in `runs: {{workload: …, container: …}}`")
            }),
    }
}

fn namespace(object: &Value) -> &str {
    Some(object.namespace()).filter(|name| !name.is_empty()).unwrap_or("default")
}

fn called_services(object: &Value) -> impl Iterator<Item = &Value> {
    let conversion = Some(&object["spec"]["conversion"]).filter(|conversion| conversion["strategy"] == "Webhook");
    let hooks = object["webhooks"].items().iter().chain(conversion.map(|conversion| &conversion["webhook"]));
    hooks.map(|hook| &hook["clientConfig"]["service"])
}

fn give_webhooks(program: &mut Program, found: Found) {
    if program.webhooks == Webhooks::None && !found.webhook_services.is_empty() {
        program.webhooks = Webhooks::Services(found.webhook_services);
    }
    let can_be_told = match &program.launch {
        Launch::Process { command, .. } if !program.is_isolated() => {
            let mut own = command.iter().chain(program.env.values()).chain(found.workload.args.iter().flatten());
            found.names_webhook_port || own.any(|word| word.contains(WEBHOOK_PORT))
        }
        _ => false,
    };
    if program.webhooks != Webhooks::None && !can_be_told {
        program.webhook_port = program.webhook_port.or(found.workload.webhook_port);
    }
}

fn park(object: &mut Value, Workload { key, .. }: &Workload) {
    if key.kind.describes(object) && object.name() == key.name && namespace(object) == key.namespace {
        let metadata = json!({"annotations": {STAND_IN_ANNOTATION: "true"}});
        let template = json!({"metadata": metadata, "spec": {"schedulerName": NO_SCHEDULER, "nodeName": null}});
        let spec = match &key.kind {
            kind if *kind == kind::DEPLOYMENT => json!({"replicas": 1, "paused": true}),
            kind if *kind == kind::STATEFUL_SET => json!({"replicas": 1, "ordinals": null}),
            _ => json!({"template": {"spec": {"nodeSelector": {STAND_IN_ANNOTATION: "true"}}}}),
        };
        json_patch::merge(object, &json!({"metadata": metadata, "spec": spec}));
        json_patch::merge(object, &json!({"spec": {"template": template}}));
    }
}

/// Neither cert-manager nor OpenShift runs. Each certificate that they would issue gets a blank Secret, which is
/// filled before the program starts.
fn replace_cert_manager(install: &mut [Entry]) -> Vec<String> {
    let is_installed =
        objects(install).any(|object| kind::CRD.describes(object) && object["spec"]["group"] == CERT_MANAGER);
    let secrets = objects(install).filter(|object| kind::SECRET.describes(object));
    let mut secrets: BTreeSet<_> = secrets.map(|secret| kind::SECRET.key(namespace(secret), secret.name())).collect();
    let mut skipped = Vec::new();
    for entry in install {
        let Install::Objects(list) = &mut entry.value else { continue };
        for Manifest { object, at, chart } in std::mem::take(list) {
            let is_theirs = object.group() == CERT_MANAGER;
            let annotation = &object["metadata"]["annotations"][OPENSHIFT_CERTIFICATE_ANNOTATION];
            let secret_name = if is_theirs { &object["spec"]["secretName"] } else { annotation };
            let key = kind::SECRET.key(namespace(&object), secret_name.text());
            if !key.name.is_empty() && secrets.insert(key.clone()) {
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
                    "metadata": {"name": key.name, "namespace": key.namespace, "annotations": {STAND_IN_ANNOTATION: "true"}},
                    "data": {"tls.crt": "", "tls.key": ""}});
                list.push(Manifest::new(secret, at.clone()));
            }
            if is_theirs && !is_installed {
                skipped.push(format!("{}/{}", object.kind(), object.name()));
            } else {
                list.push(Manifest { object, at, chart });
            }
        }
    }
    let note = format!("skipped {}, as cert-manager's CRDs are not installed", skipped.join(", "));
    Vec::from_iter((!skipped.is_empty()).then_some(note))
}

#[cfg(test)]
mod tests {
    use kubetrial_format::{TextFile, parse_manifests};
    use kubetrial_model::ObjectRef;
    use rstest::rstest;

    use super::*;

    const OBJECTS: &str = "
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: KIND
  metadata: {name: op}
  spec:
    template:
      metadata: {labels: {app: op}}
      spec:
        containers:
          - {name: main, args: [ARG], ports: [{name: hooks, containerPort: 9000}]}
          - {name: side}
- {apiVersion: v1, kind: Service, metadata: {name: hooks}, spec: {selector: {app: op}, ports: [{port: 443, targetPort: hooks}]}}
- {apiVersion: v1, kind: Service, metadata: {name: others}, spec: {selector: {app: other}, ports: [{port: 443}]}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  webhooks: [{clientConfig: {service: {name: hooks}}}, {clientConfig: {service: {name: others}}}]
- {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: serving}, spec: {secretName: pair}}
";

    fn install(kind: &str, arg: &str, name: &str, container: Option<&str>) -> [Entry; 2] {
        let text = OBJECTS.replace("KIND", kind).replace("ARG", arg);
        let objects = parse_manifests(&TextFile::decode(text.as_bytes()), "a.yaml".as_ref()).unwrap();
        let (workload, at) =
            (ObjectRef { kind: kind.into(), name: name.into() }, Location { line: 7, ..Location::default() });
        let program = Program {
            launch: Launch::Process { command: vec!["op".into()], dir: "/".into() },
            env: [].into(),
            webhooks: Webhooks::None,
            webhook_port: None,
            restart: false,
            runs: Some(Runs {
                workload,
                container: container.map(Into::into),
                args: None,
                options: Default::default(),
                at,
            }),
            build: None,
            rest: Default::default(),
            panics: None,
        };
        [Install::Objects(objects), Install::Program(program)].map(|value| Located { value, at: Location::default() })
    }

    #[rstest]
    #[case("main", "--port=9000", true, None)]
    #[case("main", "--verbose", true, Some(9000))]
    #[case("side", "--verbose", false, None)]
    fn it_serves_the_webhooks_that_lead_to_its_container(
        #[case] container: &str,
        #[case] arg: &str,
        #[case] serves: bool,
        #[case] fixed_port: Option<u16>,
    ) {
        let mut install = install("Deployment", arg, "op", Some(container));
        arrange(&mut install).unwrap();
        let Install::Program(program) = &install[1].value else { unreachable!() };
        let webhooks = if serves { Webhooks::Services(vec!["hooks".into()]) } else { Webhooks::None };
        assert_eq!((&program.webhooks, program.webhook_port), (&webhooks, fixed_port));
    }

    #[rstest]
    #[case("StatefulSet", "/spec/template/spec/schedulerName", json!(NO_SCHEDULER))]
    #[case("DaemonSet", "/spec/template/spec/nodeSelector", json!({STAND_IN_ANNOTATION: "true"}))]
    fn the_workload_is_not_scheduled_and_a_certificate_becomes_a_secret(
        #[case] kind: &str,
        #[case] field: &str,
        #[case] value: Value,
    ) {
        let mut install = install(kind, "a", "op", Some("main"));
        assert_eq!(
            arrange(&mut install).unwrap(),
            ["skipped Certificate/serving, as cert-manager's CRDs are not installed"]
        );
        let [workload, .., last] = objects(&install).collect::<Vec<_>>()[..] else { unreachable!() };
        assert_eq!((workload.pointer(field), is_parked(workload)), (Some(&value), true));
        assert_eq!((last.kind(), last.name()), ("Secret", "pair"));
    }

    #[rstest]
    #[case("Deployment", "po", None, "not installed above it Installed there: Deployment/op")]
    #[case("Job", "op", None, "no Deployment, StatefulSet or DaemonSet")]
    #[case("Deployment", "op", None, "has the containers main, side; name one")]
    #[case("Deployment", "op", Some("man"), "has no container man; it has main, side")]
    fn a_wrong_runs_is_told_at_its_line(
        #[case] kind: &str,
        #[case] name: &str,
        #[case] container: Option<&str>,
        #[case] error: &str,
    ) {
        let failure = arrange(&mut install(kind, "a", name, container)).unwrap_err();
        let (summary, detail, at) =
            (kubetrial_report::summary(&failure), kubetrial_report::detail(&failure), failure.at);
        assert!(format!("{summary} {detail}").contains(error), "{summary} {detail}");
        assert_eq!(at.unwrap().line, 7);
    }
}
