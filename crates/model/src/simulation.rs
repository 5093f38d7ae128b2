//! The marks that the simulated machines leave on objects. The cluster writes them, and the judge must not be
//! fooled by them.

use serde_json::Value;

use crate::Json;

/// The prefix of kubetrial's own labels and annotations.
pub const LABEL_PREFIX: &str = "kubetrial.test/";
/// On a simulated volume: the UID of its claim.
pub const VOLUME_LABEL: &str = "kubetrial.test/claim";
pub const OLD_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
/// Why the scheduler extender turns a pod away.
pub const HELD: &str = "held back by kubetrial";

/// Whether it is the extender, and not the scheduler's filters, that last turned this pod away.
pub fn is_held(pod: &Value) -> bool {
    pod.condition("PodScheduled")["message"].text().contains(HELD)
}

/// Whether an event only reports that, or that the Pod of a program has no node. No real cluster would have it.
pub fn is_simulation_event(event: &Value) -> bool {
    // The last two are what the EndpointSlice and Endpoints controllers say about an empty node name.
    const MESSAGES: [&str; 3] = [HELD, "Node  Not Found", "].nodeName: Invalid value: \"\""];
    ["message", "note"].iter().any(|key| MESSAGES.iter().any(|text| event[key].text().contains(text)))
}

/// Whether this claim is still pending, and is sure to be bound.
pub fn awaits_simulated_volume(claim: &Value) -> bool {
    let volume = claim["spec"]["volumeName"].text();
    let is_chosen_by_user =
        !volume.is_empty() && claim["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"].is_null();
    // An empty class asks for a volume that exists, and no provisioner can serve a selector.
    let is_provisioned = claim["spec"]["storageClassName"].is_null()
        && claim["metadata"]["annotations"][OLD_CLASS].is_null()
        && claim["spec"]["selector"].is_null();
    claim["status"]["phase"] == "Pending" && is_provisioned && !is_chosen_by_user && !claim.is_terminating()
}

/// What will become of a pod that was turned away for want of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeOutlook {
    /// Each of its claims is bound, or is sure to be, so the scheduler has to try it again.
    Provided,
    /// It is for the scheduler or the volume controller to find a match.
    Open,
    /// There is no volume that one of its claims could get.
    Hopeless,
}
