//! Follows the filter `NodePorts`, to name the host port that is already taken on a node.

use serde_json::Value;

use super::{OccupiedNode, is_sidecar, list, name};

const ANY_ADDRESS: &str = "0.0.0.0";

struct HostPort<'a> {
    address: &'a str,
    protocol: &'a str,
    number: u64,
}

impl HostPort<'_> {
    fn clashes_with(&self, other: &Self) -> bool {
        (self.number, self.protocol) == (other.number, other.protocol)
            && (self.address == other.address || self.address == ANY_ADDRESS || other.address == ANY_ADDRESS)
    }
}

pub fn objections(spec: &Value, host: &OccupiedNode) -> Vec<String> {
    let objection = |wanted: HostPort| {
        let holder = host.pods.iter().find(|pod| host_ports(&pod["spec"]).any(|held| held.clashes_with(&wanted)))?;
        Some(format!("its host port {}/{} is taken by Pod/{}", wanted.number, wanted.protocol, name(holder)))
    };
    host_ports(spec).filter_map(objection).collect()
}

fn host_ports(spec: &Value) -> impl Iterator<Item = HostPort<'_>> {
    let sidecars = list(&spec["initContainers"]).iter().filter(|container| is_sidecar(container));
    let ports = list(&spec["containers"]).iter().chain(sidecars).flat_map(|container| list(&container["ports"]));
    ports.filter_map(|port| {
        // The API server fills this in for a pod, but not for a template.
        let implied = || port["containerPort"].as_u64().filter(|_| spec["hostNetwork"] == true);
        Some(HostPort {
            number: port["hostPort"].as_u64().filter(|&number| number > 0).or_else(implied)?,
            address: port["hostIP"].as_str().filter(|address| !address.is_empty()).unwrap_or(ANY_ADDRESS),
            protocol: port["protocol"].as_str().unwrap_or("TCP"),
        })
    })
}
