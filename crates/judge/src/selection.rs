//! Selects the pods that a `placement` check or a `pods` step is about, so that both read a selector alike.

use std::collections::HashSet;

use kubetrial_model::{Failure, Json, PlacementCheck, PodSelector, kind};
use serde_json::json;

use crate::{Observation, Reach, Seen, Workload};

/// A workload, and those of its pods that are selected. It may have none yet.
pub struct Selected<'a> {
    pub workload: &'a Workload<'a>,
    pub pods: Vec<&'a Seen>,
}

impl<'a> Selected<'a> {
    /// Pods of an earlier template say nothing of where those of the present one would fit or stay.
    pub(crate) fn current_pods(&self) -> Vec<&'a Seen> {
        self.pods.iter().copied().filter(|pod| self.workload.is_current(pod)).collect()
    }
}

pub fn select<'a>(
    check: &PlacementCheck,
    all: &'a [Workload<'a>],
    seen: &'a Observation,
) -> Result<Vec<Selected<'a>>, Failure> {
    let mut excepted = HashSet::new();
    for reference in &check.except {
        let found = seen.find(reference).map_err(|failure| failure.during("except"))?;
        excepted.extend(seen.family(found));
    }
    let (family, labels) = match &check.pods {
        PodSelector::OwnedBy(owner) => (Some(seen.family(seen.find(owner)?)), None),
        PodSelector::Labels(labels) => (None, Some(json!(labels))),
        PodSelector::EveryWorkload => (None, None),
    };
    let is_meant = |object: &Seen, pod_labels: &serde_json::Value| {
        !excepted.contains(object.uid())
            && match (&family, &labels) {
                (Some(family), _) => family.contains(object.uid()),
                (_, Some(labels)) => object.reach <= Reach::Nearby && pod_labels.includes(labels),
                _ => object.reach == Reach::Own,
            }
    };
    let selected = all.iter().filter_map(|workload| {
        let pods = workload.pods.iter().copied();
        let pods: Vec<&Seen> = pods.filter(|pod| is_meant(pod, &pod.json()["metadata"]["labels"])).collect();
        let would_be = workload.pods.is_empty()
            && !workload.is(&kind::POD)
            && !workload.root.is_terminating()
            && is_meant(workload.root, workload.pod_labels());
        (would_be || !pods.is_empty()).then_some(Selected { workload, pods })
    });
    Ok(selected.collect())
}

pub fn describe(selector: &PodSelector) -> String {
    match selector {
        PodSelector::EveryWorkload => "the scenario's workloads".to_owned(),
        PodSelector::OwnedBy(owner) => owner.to_string(),
        PodSelector::Labels(labels) => {
            let labels: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("the pods labelled {}", labels.join(","))
        }
    }
}
