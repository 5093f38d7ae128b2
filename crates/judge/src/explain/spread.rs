//! Follows the filter `PodTopologySpread`, to say which constraint a pod would break on a node.

use std::collections::HashMap;

use serde_json::Value;

use super::{OccupiedNode, entries, labels, list, namespace, node_affinity, taints, text};

pub struct Spread<'a>(Vec<Constraint<'a>>);

struct Constraint<'a> {
    key: &'a str,
    max_skew: usize,
    /// The matching pods in each domain that counts.
    counts: HashMap<&'a str, usize>,
    /// The count that skew is measured from.
    least: usize,
    counts_itself: bool,
    /// Set when fewer domains count than this `minDomains`.
    short_of: Option<usize>,
}

impl<'a> Spread<'a> {
    pub fn count(pod: &'a Value, hosts: &[OccupiedNode<'a>]) -> Self {
        let rules = list(&pod["spec"]["topologySpreadConstraints"]).iter();
        let rules: Vec<&Value> = rules.filter(|rule| rule["whenUnsatisfiable"] == "DoNotSchedule").collect();
        // A node that lacks any one of the keys counts for none of the constraints.
        let has_keys = |host: &&OccupiedNode| rules.iter().all(|rule| host.label(text(&rule["topologyKey"])).is_some());
        Self(rules.iter().map(|rule| Constraint::count(rule, pod, hosts.iter().filter(has_keys))).collect())
    }

    pub fn objections(&self, host: &OccupiedNode) -> Vec<String> {
        self.0.iter().filter_map(|constraint| constraint.objection(host)).collect()
    }
}

impl<'a> Constraint<'a> {
    fn count<'h>(rule: &'a Value, pod: &Value, hosts: impl Iterator<Item = &'h OccupiedNode<'a>>) -> Self
    where
        'a: 'h,
    {
        let (key, selector) = (text(&rule["topologyKey"]), &rule["labelSelector"]);
        let own = &pod["metadata"]["labels"];
        let shared: Vec<&str> =
            list(&rule["matchLabelKeys"]).iter().map(text).filter(|key| !own[key].is_null()).collect();
        // Unlike elsewhere, an empty selector counts no other pod.
        let is_empty = shared.is_empty()
            && entries(&selector["matchLabels"]).next().is_none()
            && list(&selector["matchExpressions"]).is_empty();
        let counted = |other: &Value| {
            let theirs = &other["metadata"]["labels"];
            !is_empty
                && other["metadata"]["deletionTimestamp"].is_null()
                && namespace(other) == namespace(pod)
                && labels::selects(selector, theirs)
                && shared.iter().all(|key| theirs[key] == own[key])
        };
        let eligible = |host: &&OccupiedNode| {
            (rule["nodeAffinityPolicy"] == "Ignore"
                || node_affinity::objections(&pod["spec"], host.node, "").is_empty())
                && (rule["nodeTaintsPolicy"] != "Honor"
                    || taints::untolerated(&pod["spec"], host.node).next().is_none())
        };

        let mut counts = HashMap::new();
        for host in hosts.filter(eligible) {
            *counts.entry(host.label(key).unwrap_or_default()).or_default() +=
                host.pods.iter().filter(|other| counted(other)).count();
        }
        let number = |field: &str| rule[field].as_u64().map(|number| number as usize);
        let short_of = number("minDomains").filter(|&minimum| counts.len() < minimum);
        Self {
            key,
            max_skew: number("maxSkew").unwrap_or(1),
            least: if short_of.is_some() { 0 } else { counts.values().copied().min().unwrap_or(0) },
            counts,
            counts_itself: labels::selects(selector, own),
            short_of,
        }
    }

    fn objection(&self, host: &OccupiedNode) -> Option<String> {
        let Self { key, max_skew, .. } = self;
        let Some(value) = host.label(key) else {
            return Some(format!("lacks the label {key}, which its topology spread needs"));
        };
        let count = self.counts.get(value).copied().unwrap_or(0) + usize::from(self.counts_itself);
        let skew = count.saturating_sub(self.least);
        (skew > *max_skew).then(|| {
            let domains =
                self.short_of.map(|minimum| format!(" (only {} of minDomains {minimum} exist)", self.counts.len()));
            let domains = domains.unwrap_or_default();
            format!("its topology spread allows a skew of {max_skew}, and {key}={value} would have {skew}{domains}")
        })
    }
}
