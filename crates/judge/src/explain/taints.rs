//! Follows the filters `TaintToleration` and `NodeUnschedulable` and the taint eviction controller, to say which taint
//! keeps a pod off a node, and when it evicts one.

use std::time::Duration;

use kubetrial_model::{Effect, Taint};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{list, text};

const BUILT_IN: &str = "node.kubernetes.io/";

/// How long an admitted pod stays on a node that gets this `NoExecute` taint. `None` is for ever.
pub fn evicted_after(pod: &Value, taint: &Taint) -> Option<Duration> {
    if taint.effect != Effect::NoExecute {
        return None;
    }
    // The controller looks no further than the first match, even if a later one would be more patient.
    let Some(toleration) = toleration_of(&pod["spec"], taint) else { return Some(Duration::ZERO) };
    let seconds = toleration["tolerationSeconds"].as_i64().filter(|&seconds| seconds != i64::MAX)?;
    Some(Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

pub fn objections(spec: &Value, node: &Value) -> Vec<String> {
    let mut reasons = Vec::new();
    let cordon = Taint { key: format!("{BUILT_IN}unschedulable"), value: String::new(), effect: Effect::NoSchedule };
    if node["spec"]["unschedulable"] == true && toleration_of(spec, &cordon).is_none() {
        reasons.push("is cordoned".into());
    }
    reasons.extend(untolerated(spec, node).map(|taint| format!("has the untolerated taint {taint}")));
    reasons
}

pub fn untolerated(spec: &Value, node: &Value) -> impl Iterator<Item = Taint> {
    barring(node).filter(|taint| toleration_of(spec, taint).is_none())
}

/// The tolerations that let a pod past the node's taints, those of a broken node first.
pub fn tolerated(spec: &Value, node: &Value) -> Vec<String> {
    let mut taints: Vec<Taint> = barring(node).collect();
    // Every pod is given a toleration of a broken node's `NoExecute` taint, so its twin is the news.
    let twins: Vec<String> =
        taints.iter().filter(|taint| taint.effect == Effect::NoSchedule).map(|taint| taint.key.clone()).collect();
    taints.retain(|taint| {
        taint.effect == Effect::NoSchedule || !taint.key.starts_with(BUILT_IN) || !twins.contains(&taint.key)
    });
    taints.sort_by_key(|taint| !taint.key.starts_with(BUILT_IN));

    let mut sentences: Vec<(&Value, String)> = Vec::new();
    for taint in &taints {
        let Some(toleration) = toleration_of(spec, taint) else { continue };
        match sentences.iter_mut().find(|(known, _)| *known == toleration) {
            Some((_, sentence)) => sentence.push_str(&format!(" and {taint}")),
            None => sentences.push((toleration, format!("its toleration {} matches {taint}", describe(toleration)))),
        }
    }
    sentences.into_iter().map(|(_, sentence)| sentence).collect()
}

/// A template's tolerations, and those that the DaemonSet controller adds.
pub fn of_daemon_pod(spec: &Value) -> Value {
    let mut added = vec![("not-ready", "NoExecute"), ("unreachable", "NoExecute")];
    added.extend(["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].map(|key| (key, "NoSchedule")));
    if spec["hostNetwork"] == true {
        added.push(("network-unavailable", "NoSchedule"));
    }
    let added = added
        .into_iter()
        .map(|(key, effect)| json!({"key": format!("{BUILT_IN}{key}"), "operator": "Exists", "effect": effect}));
    list(&spec["tolerations"]).iter().cloned().chain(added).collect()
}

/// The first toleration that matches the taint.
pub fn toleration_of<'a>(spec: &'a Value, taint: &Taint) -> Option<&'a Value> {
    list(&spec["tolerations"]).iter().find(|toleration| {
        let (key, value) = (text(&toleration["key"]), text(&toleration["value"]));
        let order = || Some(taint.value.parse::<i64>().ok()?.cmp(&value.parse().ok()?));
        let value_matches = match text(&toleration["operator"]) {
            "" | "Equal" => value == taint.value,
            "Exists" => true,
            "Gt" => order().is_some_and(|order| order.is_gt()),
            "Lt" => order().is_some_and(|order| order.is_lt()),
            _ => false,
        };
        let effect = &toleration["effect"];
        value_matches
            && (key.is_empty() || key == taint.key)
            && (text(effect).is_empty() || Effect::deserialize(effect).is_ok_and(|effect| effect == taint.effect))
    })
}

/// A toleration as its author would write it.
pub fn describe(toleration: &Value) -> String {
    let field = |key| match &toleration[key] {
        Value::String(value) if !value.is_empty() => Some(format!("{key}: {value}")),
        Value::Number(value) => Some(format!("{key}: {value}")),
        _ => None,
    };
    let fields: Vec<String> =
        ["key", "operator", "value", "effect", "tolerationSeconds"].into_iter().filter_map(field).collect();
    format!("{{{}}}", fields.join(", "))
}

/// The taints that keep pods away.
fn barring(node: &Value) -> impl Iterator<Item = Taint> {
    let taints = list(&node["spec"]["taints"]).iter().filter_map(|taint| Taint::deserialize(taint).ok());
    taints.filter(|taint| taint.effect != Effect::PreferNoSchedule)
}
