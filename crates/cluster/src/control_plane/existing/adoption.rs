//! The ways in which Kubernetes' controllers make one object adopt, bind or overwrite another. No request for that
//! passes the gateway, so it has to be predicted. The rules err towards a conflict, and decide no verdict.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use kubetrial_model::simulation::OLD_CLASS;
use kubetrial_model::{Json, Kind, amount, get_pod_spec, kind};
use serde_json::{Value, json};

static AUTOSCALER: Kind = Kind {
    name: Cow::Borrowed("HorizontalPodAutoscaler"),
    group: Cow::Borrowed("autoscaling"),
    version: Cow::Borrowed("v1"),
    plural: Cow::Borrowed("horizontalpodautoscalers"),
    namespaced: true,
};

/// What a subject does to a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A workload becomes the controller of an object that its selector matches and that has none.
    Adopts,
    /// A StatefulSet uses any claim that has the name of one of its own.
    ReusesClaim,
    /// A CronJob deletes the finished Jobs whose controller has its name, whatever that controller's kind or UID.
    PrunesJob,
    /// A Service's endpoints are found by name, and deleted with it.
    OverwritesEndpoints,
    /// A claim binds a volume, which is released or deleted with the claim.
    BindsVolume,
    /// The same for a claim that a workload's template will create.
    BindsVolumeByTemplate,
    /// A pod writes to a claim, or has the scheduler bind it.
    MountsClaim,
    /// A default StorageClass is written into each unbound claim that has no class.
    AssignsClass,
    /// An autoscaler sets a workload's replicas.
    Scales,
}

/// An effect, and the kinds of its subject and target.
#[derive(Clone, Copy)]
pub struct Rule {
    pub subject: &'static Kind,
    pub effect: Effect,
    pub target: &'static Kind,
}

/// Every rule.
pub fn list_rules() -> impl Iterator<Item = Rule> {
    use kind::*;
    let pod_controllers = [&DEPLOYMENT, &REPLICA_SET, &REPLICATION_CONTROLLER, &DAEMON_SET, &STATEFUL_SET, &JOB];
    let scalable = [&DEPLOYMENT, &REPLICA_SET, &REPLICATION_CONTROLLER, &STATEFUL_SET];
    let table: [(&[&Kind], Effect, &[&Kind]); 11] = [
        (&pod_controllers, Effect::Adopts, &[&POD]),
        (&[&DEPLOYMENT], Effect::Adopts, &[&REPLICA_SET]),
        (&[&DAEMON_SET, &STATEFUL_SET], Effect::Adopts, &[&CONTROLLER_REVISION]),
        (&[&STATEFUL_SET], Effect::ReusesClaim, &[&CLAIM]),
        (&[&CRON_JOB], Effect::PrunesJob, &[&JOB]),
        (&[&SERVICE], Effect::OverwritesEndpoints, &[&ENDPOINTS, &ENDPOINT_SLICE]),
        (&[&CLAIM], Effect::BindsVolume, &[&VOLUME]),
        (&WORKLOADS, Effect::BindsVolumeByTemplate, &[&VOLUME]),
        (&WORKLOADS, Effect::MountsClaim, &[&CLAIM]),
        (&[&STORAGE_CLASS], Effect::AssignsClass, &[&CLAIM]),
        (&[&AUTOSCALER], Effect::Scales, &scalable),
    ];
    let mut rules = Vec::new();
    for (subjects, effect, targets) in table {
        for &subject in subjects {
            rules.extend(targets.iter().map(|&target| Rule { subject, effect, target }));
        }
    }
    rules.into_iter()
}

impl Effect {
    /// Completes "it would …", before the target's name.
    pub fn describe_as_subject(self) -> &'static str {
        match self {
            Self::Adopts | Self::ReusesClaim | Self::PrunesJob => "adopt",
            Self::OverwritesEndpoints => "overwrite",
            Self::BindsVolume | Self::BindsVolumeByTemplate => "bind",
            Self::MountsClaim => "mount",
            Self::AssignsClass => "become the class of",
            Self::Scales => "scale",
        }
    }

    /// The same before the subject's name. `None` if a new target leaves an existing subject as it is.
    pub fn describe_as_target(self) -> Option<&'static str> {
        match self {
            Self::Adopts | Self::ReusesClaim | Self::PrunesJob => Some("be adopted by"),
            Self::BindsVolume => Some("be bound by"),
            Self::MountsClaim => Some("be mounted by"),
            Self::OverwritesEndpoints | Self::BindsVolumeByTemplate | Self::AssignsClass | Self::Scales => None,
        }
    }

    /// Whether it applies to two objects of a rule's kinds, which share a namespace if both have one.
    /// `default_class` is the name of the cluster's default StorageClass, or empty.
    pub fn applies(self, subject: &Value, target: &Value, default_class: &str) -> bool {
        let labels = &target["metadata"]["labels"];
        match self {
            _ if subject.is_terminating() || target.is_terminating() => false,
            Self::Adopts => adopts(subject, target),
            Self::ReusesClaim => is_claim_of(subject, target.name()),
            Self::PrunesJob => target.controller_reference().is_some_and(|owner| owner["name"] == subject.name()),
            Self::OverwritesEndpoints if kind::ENDPOINTS.describes(target) => target.name() == subject.name(),
            Self::OverwritesEndpoints => {
                labels["kubernetes.io/service-name"] == subject.name()
                    && labels["endpointslice.kubernetes.io/managed-by"].text().ends_with("-controller.k8s.io")
            }
            Self::BindsVolume | Self::BindsVolumeByTemplate => binds(subject, target, default_class),
            Self::MountsClaim => get_pod_volumes(subject).iter().any(|volume| {
                let source = &volume["persistentVolumeClaim"];
                source["claimName"] == target.name() && (source["readOnly"] != true || is_unbound(target))
            }),
            Self::AssignsClass => is_default_class(subject) && is_unbound(target) && get_class(target).is_none(),
            Self::Scales => {
                let reference = &subject["spec"]["scaleTargetRef"];
                reference.kind() == target.kind() && reference["name"] == target.name()
            }
        }
    }
}

fn adopts(workload: &Value, target: &Value) -> bool {
    let selector = match &workload["spec"]["selector"] {
        labels if kind::REPLICATION_CONTROLLER.describes(workload) => &json!({"matchLabels": labels}),
        selector => selector,
    };
    let is_eligible = match workload.kind() {
        _ if !kind::POD.describes(target) => true,
        // The selector of its ReplicaSets has this label too.
        "Deployment" => !target["metadata"]["labels"]["pod-template-hash"].is_null(),
        "StatefulSet" => has_ordinal(target.name(), workload.name()),
        _ => true,
    };
    is_eligible && target.controller_reference().is_none() && selector.is_object() && matches_selector(selector, target)
}

/// A selector that cannot be parsed matches everything.
fn matches_selector(selector: &Value, object: &Value) -> bool {
    let labels: BTreeMap<String, String> =
        serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
    let selector = serde_json::from_value::<LabelSelector>(selector.clone()).ok();
    selector.and_then(|selector| Selector::try_from(selector).ok()).is_none_or(|selector| selector.matches(&labels))
}

fn has_ordinal(name: &str, prefix: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(start, ordinal)| start == prefix && ordinal.parse::<u32>().is_ok())
}

/// Whether a StatefulSet has a claim of this name at any number of replicas.
pub fn is_claim_of(stateful_set: &Value, claim_name: &str) -> bool {
    let templates = stateful_set["spec"]["volumeClaimTemplates"].items();
    templates.iter().any(|template| has_ordinal(claim_name, &format!("{}-{}", template.name(), stateful_set.name())))
}

fn get_pod_volumes(object: &Value) -> &[Value] {
    get_pod_spec(object).map_or(&[], |spec| spec["volumes"].items())
}

fn is_unbound(claim: &Value) -> bool {
    claim["spec"]["volumeName"].text().is_empty()
}

/// Whether no claim has ever bound this volume. Only such a volume can be bound.
pub fn is_available(volume: &Value) -> bool {
    volume["spec"]["claimRef"]["uid"].text().is_empty()
}

/// Whether claims without a class get this StorageClass.
pub fn is_default_class(class: &Value) -> bool {
    let keys = ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
    keys.iter().any(|key| class["metadata"]["annotations"][key] == "true")
}

fn get_class(object: &Value) -> Option<&str> {
    let annotation = object["metadata"]["annotations"][OLD_CLASS].as_str();
    annotation.or(object["spec"]["storageClassName"].as_str())
}

/// `subject` is a claim, or a workload with templates of claims.
fn binds(subject: &Value, volume: &Value, default_class: &str) -> bool {
    let reservation = &volume["spec"]["claimRef"];
    let reserved_name = reservation["name"].text();
    // Each claim, and whether it may have the name for which the volume is reserved.
    let mut claims = Vec::from_iter(kind::CLAIM.describes(subject).then(|| (subject, reserved_name == subject.name())));
    for template in subject["spec"]["volumeClaimTemplates"].items() {
        claims.push((template, is_claim_of(subject, reserved_name)));
    }
    for pod_volume in get_pod_volumes(subject) {
        let template = pod_volume["ephemeral"].get("volumeClaimTemplate");
        claims.extend(template.map(|template| (template, reserved_name.ends_with(pod_volume["name"].text()))));
    }
    is_available(volume)
        && claims.into_iter().any(|(claim, has_reserved_name)| {
            if !is_unbound(claim) {
                claim["spec"]["volumeName"] == volume.name()
            } else if reservation.is_object() {
                has_reserved_name && reservation["namespace"] == subject.namespace()
            } else {
                get_class(claim).unwrap_or(default_class) == get_class(volume).unwrap_or_default()
                    && satisfies_claim(volume, &claim["spec"])
            }
        })
}

fn satisfies_claim(volume: &Value, requested: &Value) -> bool {
    let offered = &volume["spec"];
    (requested["volumeMode"] == "Block") == (offered["volumeMode"] == "Block")
        && requested["accessModes"].items().iter().all(|mode| offered["accessModes"].items().contains(mode))
        && amount(&requested["resources"]["requests"]["storage"]) <= amount(&offered["capacity"]["storage"])
        && (requested["selector"].is_null() || matches_selector(&requested["selector"], volume))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const SELECTOR: &str = "spec: {selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}}";
    const LABELS: &str = "metadata: {name: db-0, labels: {app: db}}";
    const TEMPLATES: &str = "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {}}]}";
    const CLAIM: &str = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    const MOUNT: &str = "spec: {volumes: [{persistentVolumeClaim: {claimName: db, readOnly: true}}]}";

    /// The object is named `db` in `team`, unless `fields` has metadata.
    fn build_object(kind: &Kind, fields: &str) -> Value {
        let mut object: Value = serde_yaml::from_str(&format!("{{{fields}}}")).unwrap();
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name.as_ref().into();
        if object["metadata"].is_null() {
            object["metadata"] = json!({"name": "db", "namespace": "team"});
        }
        object
    }

    #[rstest]
    #[case("DaemonSet", SELECTOR, "Pod", LABELS, true)]
    #[case("DaemonSet", SELECTOR, "Pod", "metadata: {labels: {app: web}}", false)]
    #[case("DaemonSet", SELECTOR, "Pod", "metadata: {labels: {app: db}, ownerReferences: [{uid: a}]}", true)]
    #[case("DaemonSet", SELECTOR, "Pod", "metadata: {labels: {app: db}, ownerReferences: [{controller: true}]}", false)]
    #[case("DaemonSet", SELECTOR, "ControllerRevision", LABELS, true)]
    #[case("Job", SELECTOR, "Pod", LABELS, true)]
    #[case("ReplicationController", "spec: {selector: {app: db}}", "Pod", LABELS, true)]
    #[case("ReplicationController", "spec: {selector: {app: web}}", "Pod", LABELS, false)]
    #[case("Deployment", SELECTOR, "ReplicaSet", LABELS, true)]
    #[case("Deployment", SELECTOR, "Pod", LABELS, false)]
    #[case("Deployment", SELECTOR, "Pod", "metadata: {labels: {app: db, pod-template-hash: a}}", true)]
    #[case("StatefulSet", SELECTOR, "Pod", LABELS, true)]
    #[case("StatefulSet", SELECTOR, "Pod", "metadata: {name: debug, labels: {app: db}}", false)]
    #[case("StatefulSet", TEMPLATES, "PersistentVolumeClaim", "metadata: {name: data-db-12}", true)]
    #[case("StatefulSet", TEMPLATES, "PersistentVolumeClaim", "metadata: {name: data-db-old-0}", false)]
    #[case("StatefulSet", TEMPLATES, "PersistentVolume", "spec: {storageClassName: standard}", true)]
    #[case("StatefulSet", TEMPLATES, "PersistentVolume", "spec: {storageClassName: local}", false)]
    #[case("StatefulSet", TEMPLATES, "PersistentVolume", "spec: {claimRef: {namespace: team, name: data-db-0}}", true)]
    #[case("CronJob", "", "Job", "metadata: {ownerReferences: [{name: db, controller: true}]}", true)]
    #[case("Service", "", "Endpoints", "", true)]
    #[case("Service", "", "Endpoints", LABELS, false)]
    #[case("Pod", MOUNT, "PersistentVolumeClaim", "", true)]
    #[case("Pod", MOUNT, "PersistentVolumeClaim", "spec: {volumeName: a}", false)]
    #[case("HorizontalPodAutoscaler", "spec: {scaleTargetRef: {kind: Deployment, name: db}}", "Deployment", "", true)]
    #[case("HorizontalPodAutoscaler", "spec: {scaleTargetRef: {kind: Deployment, name: db}}", "ReplicaSet", "", false)]
    fn a_rule_applies_only_where_a_controller_would_act(
        #[case] subject_kind: &str,
        #[case] subject: &str,
        #[case] target_kind: &str,
        #[case] target: &str,
        #[case] expected: bool,
    ) {
        let mut rules =
            list_rules().filter(|rule| rule.subject.name == subject_kind && rule.target.name == target_kind);
        let applies = |rule: Rule| {
            rule.effect.applies(&build_object(rule.subject, subject), &build_object(rule.target, target), "standard")
        };
        assert_eq!(rules.any(applies), expected);
    }

    #[rstest]
    #[case("accessModes: [ReadWriteOnce, ReadOnlyMany], capacity: {storage: 2Gi}", true)]
    #[case("accessModes: [ReadOnlyMany], capacity: {storage: 2Gi}", false)]
    #[case("accessModes: [ReadWriteOnce], capacity: {storage: 1G}", false)]
    #[case("accessModes: [ReadWriteOnce], capacity: {storage: 2Gi}, volumeMode: Block", false)]
    #[case("accessModes: [ReadWriteOnce], capacity: {storage: 2Gi}, claimRef: {namespace: team, name: web}", false)]
    #[case("claimRef: {namespace: team, name: db}", true)]
    #[case("claimRef: {namespace: team, name: db, uid: deleted}", false)]
    fn a_claim_binds_only_an_available_volume_that_satisfies_it(#[case] spec: &str, #[case] expected: bool) {
        let volume = build_object(&kind::VOLUME, &format!("spec: {{{spec}}}"));
        assert_eq!(Effect::BindsVolume.applies(&build_object(&kind::CLAIM, CLAIM), &volume, ""), expected);
    }
}
