//! Follows the filter `NodeResourcesFit`, to say which resource a node has too little of.

use std::collections::BTreeMap;

use kubetrial_model::{BINARY_SUFFIXES, quantity};
use serde_json::Value;

use super::{OccupiedNode, entries, is_sidecar, list};

/// Amounts are in billionths, the finest that a quantity keeps.
const ONE: u128 = 1_000_000_000;
const MILLI: u128 = ONE / 1000;

#[derive(Clone, Default)]
pub struct Requests<'a>(BTreeMap<&'a str, u128>);

impl<'a> Requests<'a> {
    /// What the scheduler sets aside for a pod: the most that its containers need at any one time, and its overhead.
    pub fn of(spec: &'a Value) -> Self {
        let (mut running, mut starting) = (Self::default(), Self::default());
        for container in list(&spec["initContainers"]) {
            let mut with_sidecars = running.clone();
            with_sidecars.add(&Self::of_container(container));
            starting.raise_to(&with_sidecars);
            if is_sidecar(container) {
                running = with_sidecars;
            }
        }
        for container in list(&spec["containers"]) {
            running.add(&Self::of_container(container));
        }
        running.raise_to(&starting);
        running.0.extend(Self::read(&spec["resources"]["requests"]).0);
        running.add(&Self::read(&spec["overhead"]));
        for (resource, amount) in &mut running.0 {
            *amount = round_up(resource, *amount);
        }
        running
    }

    pub fn objections(&self, host: &OccupiedNode) -> Vec<String> {
        let allocatable = Requests::read(&host.node["status"]["allocatable"]);
        let mut reasons = Vec::new();
        let slots = allocatable.get("pods") / ONE;
        if host.pods.len() as u128 >= slots {
            reasons.push(format!("Too many pods: holds {} of {slots}", host.pods.len()));
        }
        if self.0.is_empty() {
            return reasons;
        }

        let mut taken = Requests::default();
        for pod in &host.pods {
            taken.add(&Requests::of(&pod["spec"]));
        }
        for (&resource, &wanted) in &self.0 {
            let total = round_up(resource, allocatable.get(resource));
            let free = total.saturating_sub(taken.get(resource));
            if wanted > free {
                let show = |amount| show(resource, amount);
                let room = if free == total { show(total) } else { format!("{} of {} left", show(free), show(total)) };
                reasons.push(format!("Insufficient {resource}: it requests {}, and the node has {room}", show(wanted)));
            }
        }
        reasons
    }

    /// A limit stands in for a missing request. The API server fills that in for a pod, but not for a template.
    fn of_container(container: &'a Value) -> Self {
        let mut requests = Self::read(&container["resources"]["limits"]);
        requests.0.extend(Self::read(&container["resources"]["requests"]).0);
        requests
    }

    fn read(quantities: &'a Value) -> Self {
        let parse = |value: &Value| value.as_str().map_or_else(|| quantity(&value.to_string()), quantity);
        Self(entries(quantities).filter_map(|(resource, value)| Some((resource, parse(value)?))).collect())
    }

    fn get(&self, resource: &str) -> u128 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    fn add(&mut self, other: &Self) {
        for (resource, amount) in &other.0 {
            self.0.insert(resource, self.get(resource).saturating_add(*amount));
        }
    }

    fn raise_to(&mut self, other: &Self) {
        for (resource, amount) in &other.0 {
            self.0.insert(resource, self.get(resource).max(*amount));
        }
    }
}

/// The scheduler counts CPUs in thousandths, and all else in whole units.
fn round_up(resource: &str, amount: u128) -> u128 {
    amount.checked_next_multiple_of(if resource == "cpu" { MILLI } else { ONE }).unwrap_or(amount)
}

fn show(resource: &str, amount: u128) -> String {
    if !amount.is_multiple_of(ONE) {
        return format!("{}m", amount / MILLI);
    }
    let (mut units, mut suffix) = (amount / ONE, "");
    if matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-") {
        for larger in BINARY_SUFFIXES {
            if units == 0 || !units.is_multiple_of(1024) {
                break;
            }
            (units, suffix) = (units / 1024, larger);
        }
    }
    format!("{units}{suffix}")
}
