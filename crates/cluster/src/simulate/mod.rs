//! What stands in for machines: nodes, their kubelets, volumes, and the scheduler extender. With these the real
//! scheduler and controllers work as usual, though no container runs.

mod canary;
mod claims;
mod extender;
mod fleet;
mod kubelet;
mod node;
mod pod_needs;
mod pod_status;
mod requeue;
mod volume_retry;
mod volumes;

pub use claims::volume_outlook;
pub use extender::{Extender, Gate};
pub use fleet::Fleet;
pub use kubelet::change_pod;
pub use node::SimulatedNode;
pub use pod_needs::NEEDED_KINDS;
pub(crate) use pod_status::build_running_status;
pub use pod_status::{due_status, waits_for};

/// For a task that no case waits on directly, and that must go on.
fn logged<T>(part: &str, result: kubetrial_kube::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(%error, "the simulated {part} has failed")).ok()
}

fn now() -> String {
    let now = k8s_openapi::jiff::Timestamp::now();
    now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A node's (18) or a pod's (19), from the range that is set aside for benchmarks.
fn address(network: u8, number: u32) -> String {
    format!("198.{network}.{}.{}", number / 254 % 256, number % 254 + 1)
}
