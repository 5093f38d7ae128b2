//! The status that a kubelet would give a pod, if its containers started at once and never failed.
//!
//! The simulated kubelet writes it, and a wait uses it to tell whether the kubelet has caught up.

use kubetrial_kube::Store;
use kubetrial_model::{Json, kind};
use serde_json::{Map, Value, json};

use super::now;
use super::pod_needs::{Obstacle, closed_gates, obstacles};

const LONG_AGO: &str = "2000-01-01T00:00:00Z";
/// These tell our own `Ready=False` from one that a scenario wrote, which stays.
const NODE_DOWN: &str = "NodeNotReady";
const GATES_CLOSED: &str = "ReadinessGatesNotReady";

/// A change to a pod's status.
pub struct Due {
    /// A strategic merge patch.
    pub status: Value,
    pub obstacles: Vec<Obstacle>,
    /// Its sandbox is up, so it has an address.
    pub has_network: bool,
}

/// What its kubelet has yet to write on a pod.
pub fn due_status(pod: &Value, store: &Store) -> Option<Due> {
    let node = node_of(pod, store)?;
    if pod["status"]["phase"] == "Running" {
        let ready = pod.condition("Ready");
        let wanted = if node.is("Ready") { readiness(pod) } else { condition("Ready", Some((NODE_DOWN, ""))) };
        let is_ours = pod.is("Ready") || [NODE_DOWN, GATES_CLOSED].contains(&ready["reason"].text());
        let differs = ["status", "reason", "message"].iter().any(|key| ready[key].text() != wanted[key].text());
        let is_due = is_ours && differs && !(pod.is("Ready") && wanted["status"] == "True");
        let mut status = if node.is("Ready") { changed_containers(pod) } else { Map::new() };
        status.extend(is_due.then(|| ("conditions".to_owned(), json!([wanted]))));
        return (!status.is_empty()).then(|| Due { status: status.into(), obstacles: vec![], has_network: true });
    }
    if !node.is("Ready") {
        return None;
    }
    let obstacles = obstacles(pod, node, store);
    let status = match obstacles.first() {
        Some(Obstacle::OtherOs { reason, message }) => {
            // A controller would replace a failed pod at once, for ever, and its workload would never settle.
            let phase = if pod.owner_uids().next().is_some() { "Pending" } else { "Failed" };
            json!({"phase": phase, "reason": reason, "message": format!("Pod was rejected: {message}")})
        }
        _ => started(pod, &obstacles),
    };
    let has_network = obstacles.iter().all(|obstacle| matches!(obstacle, Obstacle::Config { .. }));
    (gist(&status) != gist(&pod["status"])).then_some(Due { status, obstacles, has_network })
}

/// Why a pod on a healthy node is not ready, as far as that is the kubelet's doing.
pub fn waits_for(pod: &Value, store: &Store) -> Option<String> {
    if pod["status"]["reason"].text().starts_with("PodOS") {
        return Some(format!("{}: {}", pod["status"]["reason"].text(), pod["status"]["message"].text()));
    }
    let node = node_of(pod, store).filter(|node| node.is("Ready"))?;
    match pod["status"]["phase"].text() {
        "Running" => closed_gates(pod),
        _ if pod["status"]["containerStatuses"].is_null() => None,
        _ => obstacles(pod, node, store).first().map(|obstacle| obstacle.message().to_owned()),
    }
}

/// The node of a pod that is still its kubelet's business.
fn node_of<'a>(pod: &Value, store: &'a Store) -> Option<&'a Value> {
    let node = store.get(&kind::NODE.key("", pod.node_name()))?;
    (!pod.has_finished() && !pod.is_terminating()).then_some(&node.object)
}

/// A status without its times.
fn gist(status: &Value) -> (&Value, &Value, Vec<&Value>) {
    let containers = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    (&status["phase"], &status["reason"], containers.map(|container| &container["state"]["waiting"]).collect())
}

/// The status of a pod whose containers have all started.
pub fn build_running_status(pod: &Value) -> Value {
    started(pod, &[])
}

fn started(pod: &Value, obstacles: &[Obstacle]) -> Value {
    let (inits, containers) = (&pod["spec"]["initContainers"], &pod["spec"]["containers"]);
    let own_error = |of: &Value| {
        obstacles.iter().find_map(|obstacle| match obstacle {
            Obstacle::Config { container, message } if of["name"] == *container => {
                Some(json!({"waiting": {"reason": "CreateContainerConfigError", "message": message}}))
            }
            _ => None,
        })
    };
    let reason = if inits.items().is_empty() { "ContainerCreating" } else { "PodInitializing" };
    let not_yet = || json!({"waiting": {"reason": reason}});
    let is_mounted = !matches!(obstacles, [Obstacle::Mount(_)]);
    let mut is_blocked = !is_mounted;
    let init_statuses = container_statuses(inits, |init| match own_error(init) {
        _ if is_blocked => not_yet(),
        Some(error) => {
            is_blocked = true;
            error
        }
        None if init["restartPolicy"] == "Always" => running(),
        None => terminated(0),
    });
    let statuses =
        container_statuses(
            containers,
            |one| if is_blocked { not_yet() } else { own_error(one).unwrap_or_else(running) },
        );
    let unready = unready_message(&statuses);
    let unready = (!obstacles.is_empty()).then_some(("ContainersNotReady", unready.as_str()));
    let mut conditions = vec![
        condition("PodReadyToStartContainers", (!is_mounted).then_some(("", ""))),
        condition("Initialized", (is_blocked && !inits.items().is_empty()).then_some(("ContainersNotInitialized", ""))),
        condition("ContainersReady", unready),
        if unready.is_some() { condition("Ready", unready) } else { readiness(pod) },
    ];
    conditions.extend((!pod.is("PodScheduled")).then(|| condition("PodScheduled", None)));
    json!({
        "phase": if obstacles.is_empty() { "Running" } else { "Pending" },
        "reason": null,
        "message": null,
        "startTime": pod["status"]["startTime"].as_str().map_or_else(now, str::to_owned),
        "conditions": conditions,
        "initContainerStatuses": init_statuses,
        "containerStatuses": statuses,
    })
}

fn unready_message(statuses: &[Value]) -> String {
    let unready = statuses.iter().filter(|status| status["ready"] == false).map(|status| status["name"].text());
    format!("containers with unready status: [{}]", unready.collect::<Vec<_>>().join(" "))
}

/// What a running pod has yet to report of a resize, which is always granted, and of new ephemeral containers.
fn changed_containers(pod: &Value) -> Map<String, Value> {
    let mut changed = Map::new();
    for (specs, field) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        let mut statuses = pod["status"][field].items().to_vec();
        // Where resizing is switched off, the server drops this field.
        for status in statuses.iter_mut().filter(|status| status["resources"].is_object()) {
            if let Some(spec) = pod["spec"][specs].items().iter().find(|spec| spec["name"] == status["name"]) {
                status["resources"] = resources(spec);
            }
        }
        changed.extend((statuses != pod["status"][field].items()).then(|| (field.to_owned(), statuses.into())));
    }
    let (specs, field) = (&pod["spec"]["ephemeralContainers"], "ephemeralContainerStatuses");
    let known = pod["status"][field].items();
    if known.len() < specs.items().len() {
        let mut statuses = container_statuses(specs, |_| running());
        for status in &mut statuses {
            status["ready"] = false.into();
            *status = known.iter().find(|known| known["name"] == status["name"]).unwrap_or(status).clone();
        }
        changed.insert(field.to_owned(), statuses.into());
    }
    changed
}

fn resources(container: &Value) -> Value {
    let all = container["resources"].as_object().into_iter().flatten();
    Value::Object(all.filter(|(key, _)| *key != "claims").map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// The status of a running pod whose readiness probes all pass, or all fail.
pub(super) fn probed(pod: &Value, is_ready: bool) -> Value {
    let mut statuses = pod["status"]["containerStatuses"].items().to_vec();
    statuses.iter_mut().for_each(|status| status["ready"] = is_ready.into());
    let message = unready_message(&statuses);
    let unready = (!is_ready).then_some(("ContainersNotReady", message.as_str()));
    let ready = if is_ready { readiness(pod) } else { condition("Ready", unready) };
    json!({"conditions": [condition("ContainersReady", unready), ready], "containerStatuses": statuses})
}

/// The status of a pod whose containers have exited.
pub(super) fn finished(pod: &Value, code: u8) -> Value {
    let succeeded = code == 0;
    let why = Some((if succeeded { "PodCompleted" } else { "PodFailed" }, ""));
    json!({
        "phase": if succeeded { "Succeeded" } else { "Failed" },
        "conditions": [condition("ContainersReady", why), condition("Ready", why)],
        "initContainerStatuses": container_statuses(&pod["spec"]["initContainers"], |_| terminated(0)),
        "containerStatuses": container_statuses(&pod["spec"]["containers"], |_| terminated(code)),
    })
}

fn readiness(pod: &Value) -> Value {
    condition("Ready", closed_gates(pod).as_deref().map(|message| (GATES_CLOSED, message)))
}

/// True, or false with this reason and message.
fn condition(name: &str, unless: Option<(&str, &str)>) -> Value {
    // No container has to warm up, so a pod counts as ready for longer than any `minReadySeconds`.
    let since = if unless.is_none() && name == "Ready" { LONG_AGO.to_owned() } else { now() };
    let (status, (reason, message)) = (if unless.is_none() { "True" } else { "False" }, unless.unwrap_or_default());
    json!({"type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
}

fn container_statuses(containers: &Value, mut state: impl FnMut(&Value) -> Value) -> Vec<Value> {
    let status = |container: &Value| {
        let state = state(container);
        let is_running = !state["running"].is_null();
        json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "ready": is_running, "started": is_running, "state": state,
            "resources": is_running.then(|| resources(container))})
    };
    containers.items().iter().map(status).collect()
}

fn running() -> Value {
    json!({"running": {"startedAt": now()}})
}

fn terminated(code: u8) -> Value {
    let reason = if code == 0 { "Completed" } else { "Error" };
    // A Job's back-off, of 10 s and more, counts from this time.
    let ended = if code == 0 { now() } else { LONG_AGO.to_owned() };
    json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": ended, "finishedAt": ended}})
}
