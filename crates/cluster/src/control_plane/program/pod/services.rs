//! The Services that select a program's pod: which container port each leads to, and their endpoints.

use std::net::SocketAddr;

use kubetrial_model::{Json, Key, kind};
use serde_json::{Value, json};

use super::RunningPod;
use super::object::build_owner_references;

/// The port of `container` that an entry of a Service's `ports` leads to. `None` if the Service does not select
/// `pod`, which may be a template, or if the port is another container's.
pub fn find_target_port(service: &Value, service_port: &Value, pod: &Value, container: &Value) -> Option<u16> {
    let selector = &service["spec"]["selector"];
    if selector.as_object().is_none_or(|labels| labels.is_empty()) || !pod["metadata"]["labels"].includes(selector) {
        return None;
    }
    let target = Some(&service_port["targetPort"]).filter(|target| !target.is_null()).unwrap_or(&service_port["port"]);
    let find_declared_port = |container: &Value| {
        let mut ports = container["ports"].items().iter();
        ports.find(|port| port["name"] == *target || port["containerPort"] == *target)?["containerPort"].as_u64()
    };
    let is_undeclared = pod["spec"]["containers"].items().iter().all(|other| find_declared_port(other).is_none());
    find_declared_port(container).or(target.as_u64().filter(|_| is_undeclared))?.try_into().ok()
}

impl RunningPod {
    /// The container port behind a cluster IP and port.
    pub(in crate::control_plane) async fn resolve_service_address(&self, address: SocketAddr) -> Option<u16> {
        let cluster_ip = address.ip().to_string();
        let find_service =
            || self.cache.all(&kind::SERVICE).into_iter().find(|service| service["spec"]["clusterIP"] == cluster_ip);
        if find_service().is_none() {
            self.cache.refresh(&kind::SERVICE, self.namespace()).await.ok()?;
        }
        self.resolve_service_port(&*find_service()?, address.port().into())
    }

    /// The container port behind the `service` of a webhook's `clientConfig`, or of an APIService.
    pub fn resolve_service_reference(&self, reference: &Value) -> Option<u16> {
        let service = self.cache.get(&kind::SERVICE.key(reference["namespace"].text(), reference["name"].as_str()?))?;
        self.resolve_service_port(&service, reference["port"].as_i64().unwrap_or(443))
    }

    fn resolve_service_port(&self, service: &Value, port: i64) -> Option<u16> {
        let service_port = service["spec"]["ports"].items().iter().find(|entry| entry["port"] == port)?;
        find_target_port(service, service_port, &self.object, self.container())
            .filter(|_| service.namespace() == self.namespace())
    }

    /// An APIService is available only if its Service has endpoints, and the EndpointSlice controller skips a pod
    /// that has no node. Up to Kubernetes 1.33, the API server reads the Endpoints instead.
    pub(super) async fn publish_endpoints(&self, key: &Key) -> kubetrial_kube::Result<()> {
        let Some(service) = self.cache.get(key) else { return Ok(()) };
        let build_port = |entry: &Value| {
            let port = self.resolve_service_port(&service, entry["port"].int())?;
            Some(json!({"name": entry["name"].text(), "port": port, "protocol": entry["protocol"]}))
        };
        let ports: Vec<Value> = service["spec"]["ports"].items().iter().filter_map(build_port).collect();
        if ports.is_empty() {
            return Ok(());
        }
        let target =
            json!({"kind": "Pod", "namespace": key.namespace, "name": self.object.name(), "uid": self.object.uid()});
        let slice = json!({
            "metadata": {
                "name": format!("{}-{}", key.name, self.workload.container),
                "namespace": key.namespace,
                "labels": {"kubernetes.io/service-name": key.name, "endpointslice.kubernetes.io/managed-by": "kubetrial"},
                "ownerReferences": build_owner_references(&kind::SERVICE, &service),
            },
            "addressType": "IPv4",
            "ports": ports,
            "endpoints": [{"addresses": [self.address()], "conditions": {"ready": true}, "targetRef": target}],
        });
        let endpoints = json!({
            "metadata": {"name": key.name, "namespace": key.namespace},
            "subsets": [{"addresses": [{"ip": self.address(), "targetRef": target}], "ports": ports}],
        });
        futures::try_join!(
            self.api.upsert(&kind::ENDPOINT_SLICE, &slice),
            self.api.upsert(&kind::ENDPOINTS, &endpoints)
        )?;
        Ok(())
    }
}
