//! What becomes of a hook that Helm deletes, or does not run at all. A workload stays, so that its placement can be
//! checked. Any other object must not serve the release, as it would not be there.

use kubetrial_model::{Hook, Json, Manifest, PodNeed, get_pod_spec, kind};
use serde_json::Value;

use super::turns::is_hook;

/// Whether an object of a chart is stored, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// It stays, and checks see it.
    Visible,
    /// It stays for the pod of a hook, and checks do not see it.
    Hidden,
    /// It is deleted at the end of its phase.
    Deleted { is_needed_by_release: bool },
    /// It is only validated.
    DryRun,
}

/// Helm deletes no CRD of a hook, and a namespace would take the case with it.
pub fn is_permanent(object: &Value) -> bool {
    kind::CRD.describes(object) || kind::NAMESPACE.describes(object)
}

/// `phase` is the one of `phases` in which Helm runs `manifest`, if any. `chart` is all that was rendered with it.
pub fn decide_retention(manifest: &Manifest, phase: Option<&str>, phases: [&str; 2], chart: &[&Manifest]) -> Retention {
    let object = &manifest.object;
    if Hook::remains_after(manifest, phases) || is_permanent(object) || get_pod_spec(object).is_some() {
        return Retention::Visible;
    }
    let has_user = |among_hooks: bool| {
        let mut workloads = chart.iter().filter(|workload| is_hook(workload) == among_hooks);
        workloads.any(|workload| get_pod_spec(&workload.object).is_some_and(|spec| is_needed(object, spec)))
    };
    let is_needed_by_release = has_user(false);
    // These give a hook's claim its volume.
    let is_storage = kind::VOLUME.describes(object) || kind::STORAGE_CLASS.describes(object);
    // The release's pods exist by then, and would start with it or not by timing. No hook's pod is denied without it.
    let is_racy = phase == Some(phases[1]) && (kind::SECRET.describes(object) || kind::CONFIG_MAP.describes(object));
    if !is_needed_by_release && (is_storage || has_user(true)) {
        Retention::Hidden
    } else if phase.is_none() || is_needed_by_release && is_racy {
        Retention::DryRun
    } else {
        Retention::Deleted { is_needed_by_release }
    }
}

fn is_needed(object: &Value, pod_spec: &Value) -> bool {
    match object.kind() {
        "PriorityClass" => pod_spec["priorityClassName"] == object.name(),
        "RuntimeClass" => pod_spec["runtimeClassName"] == object.name(),
        _ => PodNeed::all_of(pod_spec).iter().any(|need| need.is_met_by(object)),
    }
}
