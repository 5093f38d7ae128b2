//! The toleration and the node selector that an input is marked with, and whether its workloads have kept them.

use kubetrial_model::{Effect, Json, Node, Taint, kind};
use kubetrial_variants::{Path, Placement, PlacementField, Schema};
use serde_json::{Value, json};

const TAINT: &str = "example.com/reserved";
const LABEL: &str = "example.com/pool";
const VALUE: &str = "marked";

pub struct Marks {
    schema: Schema,
    fields: Vec<PlacementField>,
}

impl Marks {
    pub fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), fields: schema.placement_fields() }
    }

    /// The schema's placement fields, and those of any pod that it lets through unseen.
    pub fn places(&self, object: &Value) -> Vec<(Path, Placement)> {
        let declared =
            self.fields.iter().flat_map(|it| it.path.within(object).into_iter().map(|place| (place, it.kind)));
        let (mut places, mut due): (Vec<_>, _) = (declared.collect(), vec![Path::default()]);
        while let Some(place) = due.pop() {
            if place.key("containers").get(object).is_none() {
                due.extend(place.children(object));
            } else if self.schema.node(&place).is_none_or(|node| node.is_open()) {
                let own = [("tolerations", Placement::Tolerations), ("nodeSelector", Placement::NodeSelector)];
                let own = own.map(|(key, kind)| (place.key(key), kind));
                places.extend(own.into_iter().filter(|(place, _)| self.schema.node(place).is_none()));
            }
        }
        places
    }

    pub fn apply(&self, object: &Value, kinds: &[Placement]) -> Value {
        let mut marked = object.clone();
        for (place, kind) in self.places(object).into_iter().filter(|(_, kind)| kinds.contains(kind)) {
            let mut value = place.get(object).cloned().unwrap_or_default();
            match kind {
                Placement::Tolerations => {
                    let mark = json!({"key": TAINT, "operator": "Equal", "value": VALUE, "effect": "NoSchedule"});
                    value = value.items().iter().cloned().chain([mark]).collect();
                }
                Placement::NodeSelector => json_patch::merge(&mut value, &json!({LABEL: VALUE})),
            }
            self.schema.set(place, value).apply(&mut marked);
        }
        marked
    }

    /// A node that the object's own selectors accept.
    pub fn worker_for(&self, object: &Value) -> Node {
        let selectors = self.places(object).into_iter().filter(|(_, kind)| *kind == Placement::NodeSelector);
        let labels = selectors.filter_map(|(place, _)| place.get(object)?.as_object()).flatten();
        let labels = labels.map(|(key, value)| (key.clone(), value.text().to_owned())).collect();
        Node { name: "worker".into(), labels, ..Node::default() }
    }
}

/// The node with the mark's taint or label.
pub fn marked(mut node: Node, kind: Placement) -> Node {
    match kind {
        Placement::Tolerations => {
            node.taints.push(Taint { key: TAINT.into(), value: VALUE.into(), effect: Effect::NoSchedule })
        }
        Placement::NodeSelector => drop(node.labels.insert(LABEL.into(), VALUE.into())),
    }
    node
}

pub fn noun(kind: Placement) -> &'static str {
    match kind {
        Placement::Tolerations => "tolerations",
        Placement::NodeSelector => "node selector",
    }
}

/// A pod, or the template of a workload's pods.
pub fn pod_of(object: &Value) -> Option<&Value> {
    kind::WORKLOADS.iter().any(|kind| kind.describes(object)).then(|| match object.kind() {
        "Pod" => object,
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    })
}

/// Only a lead: the scheduler has the last word.
pub fn seems_dropped(object: &Value, kind: Placement) -> bool {
    let Some(spec) = pod_of(object).map(|pod| &pod["spec"]).filter(|spec| spec["nodeName"].is_null()) else {
        return false;
    };
    let tolerates = |it: &Value| it["key"] == TAINT || it["key"].text().is_empty() && it["operator"] == "Exists";
    match kind {
        Placement::Tolerations => !spec["tolerations"].items().iter().any(tolerates),
        Placement::NodeSelector => {
            spec["nodeSelector"][LABEL].is_null() && !spec["affinity"].to_string().contains(LABEL)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: [Placement; 2] = [Placement::Tolerations, Placement::NodeSelector];

    #[test]
    fn a_pod_that_the_schema_does_not_describe_is_marked_and_keeps_its_own_placement() {
        let marks = Marks::new(&Schema::of_crd(&json!({}), "v1"));
        let pod = json!({"containers": [], "tolerations": [{"key": "gpu"}], "nodeSelector": {"disk": "ssd"}});
        let input = json!({"spec": {"groups": [{"template": {"spec": pod}}]}});
        let spec = |input: &Value| input["spec"]["groups"][0]["template"]["spec"].clone();
        let as_pod = |input: &Value| json!({"apiVersion": "v1", "kind": "Pod", "spec": spec(input)});
        let marked = as_pod(&marks.apply(&input, &BOTH));
        assert_eq!(BOTH.map(|kind| seems_dropped(&as_pod(&input), kind)), [true; 2]);
        assert_eq!(BOTH.map(|kind| seems_dropped(&marked, kind)), [false; 2]);
        assert_eq!(marked["spec"]["tolerations"][0], json!({"key": "gpu"}));
        assert_eq!(marked["spec"]["nodeSelector"]["disk"], "ssd");
        assert_eq!(marks.worker_for(&input).labels["disk"], "ssd");
    }
}
