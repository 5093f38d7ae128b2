//! Follows the filter `NodeAffinity`, to name the label that a node lacks for `nodeSelector` or required affinity.

use serde_json::Value;

use super::{entries, labels, list, name, text};

/// `subject` goes before each label that is lacking.
pub fn objections(spec: &Value, node: &Value, subject: &str) -> Vec<String> {
    let mut reasons: Vec<String> = entries(&spec["nodeSelector"])
        .filter(|(key, value)| node["metadata"]["labels"][key] != **value)
        .map(|(key, value)| format!("{subject}lacks the label {key}={}", text(value)))
        .collect();

    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    if !required.is_null() {
        // One term that holds is enough.
        let unmet: Option<Vec<String>> =
            list(&required["nodeSelectorTerms"]).iter().map(|term| unmet(term, node)).collect();
        reasons.extend(unmet.map(|terms| format!("its node affinity needs {}", terms.join(", or else "))));
    }
    reasons
}

/// The requirements of a term that the node does not meet, if there are any.
fn unmet(term: &Value, node: &Value) -> Option<String> {
    let (expressions, fields) = (list(&term["matchExpressions"]), list(&term["matchFields"]));
    if expressions.is_empty() && fields.is_empty() {
        return Some("an empty term, which matches no node".into());
    }
    let label = |rule: &Value| node["metadata"]["labels"][text(&rule["key"])].as_str();
    let expressions = expressions.iter().filter(|rule| !labels::holds(rule, label(rule)));
    // The API allows no field but `metadata.name`.
    let fields = fields.iter().filter(|rule| !labels::holds(rule, Some(name(node))));
    let unmet: Vec<String> = expressions.chain(fields).map(labels::describe).collect();
    (!unmet.is_empty()).then(|| unmet.join(" and "))
}
