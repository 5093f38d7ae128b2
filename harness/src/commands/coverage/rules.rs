//! Lists the CEL rules that a suite installs, each with its place, so that it can be reported and switched off.

use kubetrial_engine::plan::SuitePlan;
use kubetrial_model::{Install, Location, Manifest, ObjectRef};
use serde_json::Value;

pub const CRD: &str = "CustomResourceDefinition";
pub const POLICY: &str = "ValidatingAdmissionPolicy";

/// A rule of a CRD, or a validation of a policy.
#[derive(Clone, Debug, PartialEq)]
pub struct CelRule {
    /// The CRD or policy.
    pub owner: ObjectRef,
    /// Where its entry is in the owner, as a JSON pointer.
    pub pointer: String,
    pub at: Location,
    /// `None` for a policy's.
    pub scope: Option<RuleScope>,
    pub expression: String,
    pub message: Option<String>,
    /// The message is computed, or the server leaves it out: the text of a refusal does not tell this rule.
    pub is_anonymous: bool,
}

/// What a CRD's rule is evaluated on.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleScope {
    pub api_version: String,
    pub kind: String,
    pub path: Vec<Segment>,
    /// It has a `fieldPath`, and so reports a field below its own.
    pub reports_below: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Property(String),
    /// Any item of a list, or value of a map.
    Element,
}

/// A suite's CRDs and policies, and their rules.
pub struct InstalledRules {
    owners: Vec<Manifest>,
    pub rules: Vec<CelRule>,
}

impl InstalledRules {
    pub fn of(plan: &SuitePlan) -> Self {
        let mut owners: Vec<Manifest> = Vec::new();
        for entry in &plan.install {
            let Install::Objects(manifests) = &entry.value else { continue };
            for manifest in manifests.iter().filter(|manifest| [CRD, POLICY].contains(&text(&manifest.object["kind"])))
            {
                owners.retain(|earlier| reference(&earlier.object) != reference(&manifest.object));
                owners.push(manifest.clone());
            }
        }
        Self { rules: owners.iter().flat_map(rules_of).collect(), owners }
    }

    pub fn owner(&self, owner: &ObjectRef) -> Option<&Manifest> {
        self.owners.iter().find(|manifest| reference(&manifest.object) == *owner)
    }
}

pub fn reference(object: &Value) -> ObjectRef {
    ObjectRef { kind: text(&object["kind"]).into(), name: text(&object["metadata"]["name"]).into() }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn rules_of(owner: &Manifest) -> Vec<CelRule> {
    let spec = &owner.object["spec"];
    let mut rules = Vec::new();
    for (index, entry) in items(&spec["validations"]).iter().enumerate() {
        rules.push(CelRule::new(owner, format!("/spec/validations/{index}"), entry, None));
    }
    // Nothing can be sent in a version that is not served, so its rules never run.
    for (index, version) in items(&spec["versions"]).iter().enumerate().filter(|(_, version)| version["served"] == true)
    {
        let mut scope = RuleScope {
            api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
            kind: text(&spec["names"]["kind"]).into(),
            path: Vec::new(),
            reports_below: false,
        };
        let pointer = format!("/spec/versions/{index}/schema/openAPIV3Schema");
        walk(owner, &version["schema"]["openAPIV3Schema"], &pointer, &mut scope, &mut rules);
    }
    let pointers: Vec<_> = rules.iter().map(|rule| format!("{}/{}", rule.pointer, rule.expression_key())).collect();
    for (rule, at) in rules.iter_mut().zip(kubetrial_format::locate(owner, &pointers)) {
        rule.at = at.unwrap_or_else(|| owner.at.clone());
    }
    rules.sort_by_key(|rule| (rule.at.line, rule.at.column));
    rules
}

fn walk(owner: &Manifest, schema: &Value, pointer: &str, scope: &mut RuleScope, rules: &mut Vec<CelRule>) {
    for (index, entry) in items(&schema["x-kubernetes-validations"]).iter().enumerate() {
        let scope = RuleScope { reports_below: !text(&entry["fieldPath"]).is_empty(), ..scope.clone() };
        rules.push(CelRule::new(owner, format!("{pointer}/x-kubernetes-validations/{index}"), entry, Some(scope)));
    }
    let properties = schema["properties"].as_object().into_iter().flatten().map(|(name, child)| {
        let key = format!("properties/{}", name.replace('~', "~0").replace('/', "~1"));
        (key, Segment::Property(name.clone()), child)
    });
    let elements = ["items", "additionalProperties"].map(|key| (key.to_owned(), Segment::Element, &schema[key]));
    for (key, segment, child) in properties.chain(elements).filter(|(.., child)| child.is_object()) {
        scope.path.push(segment);
        walk(owner, child, &format!("{pointer}/{key}"), scope, rules);
        scope.path.pop();
    }
}

impl CelRule {
    fn new(owner: &Manifest, pointer: String, entry: &Value, scope: Option<RuleScope>) -> Self {
        let mut rule = Self {
            owner: reference(&owner.object),
            pointer,
            at: owner.at.clone(),
            scope,
            expression: String::new(),
            message: Some(text(&entry["message"]).trim().to_owned()).filter(|message| !message.is_empty()),
            is_anonymous: !text(&entry["messageExpression"]).is_empty() || entry["reason"] == "FieldValueDuplicate",
        };
        rule.expression = text(&entry[rule.expression_key()]).into();
        rule
    }

    pub fn expression_key(&self) -> &'static str {
        if self.scope.is_some() { "rule" } else { "expression" }
    }
}

impl RuleScope {
    /// As in `spec.rules[*].name`; empty for the whole object.
    pub fn field(&self) -> String {
        let segments = self.path.iter().map(|segment| match segment {
            Segment::Property(name) => format!(".{name}"),
            Segment::Element => "[*]".into(),
        });
        segments.collect::<String>().trim_start_matches('.').into()
    }

    /// Whether the server could name this field in a refusal by the rule.
    pub fn covers(&self, field: &str) -> bool {
        fn covers(path: &[Segment], field: &str, below: bool) -> bool {
            match path.split_first() {
                None => field.is_empty() || below,
                Some((Segment::Property(name), path)) => {
                    let rest = field.strip_prefix('.').unwrap_or(field).strip_prefix(name.as_str());
                    rest.is_some_and(|rest| covers(path, rest, below))
                }
                // A map's key may hold brackets itself.
                Some((Segment::Element, path)) => {
                    field.starts_with('[')
                        && field.match_indices(']').any(|(end, _)| covers(path, &field[end + 1..], below))
                }
            }
        }
        covers(&self.path, if field == "<nil>" { "" } else { field }, self.reports_below)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", "<nil>", false, true)]
    #[case("", "spec", false, false)]
    #[case("spec", "spec", false, true)]
    #[case("spec", "specs", false, false)]
    #[case("spec", "spec.size", false, false)]
    #[case("spec", "spec.size", true, true)]
    #[case("spec * name", "spec[12].name", false, true)]
    #[case("spec * name", "spec[a.b/c[0]].name", false, true)]
    #[case("spec * name", "spec.name", false, false)]
    #[case("spec *", "spec[0].name", false, false)]
    fn a_rule_covers_its_own_fields(
        #[case] path: &str,
        #[case] field: &str,
        #[case] below: bool,
        #[case] covers: bool,
    ) {
        let segment = |word: &str| if word == "*" { Segment::Element } else { Segment::Property(word.into()) };
        let path = path.split_whitespace().map(segment).collect();
        let scope = RuleScope { api_version: String::new(), kind: String::new(), path, reports_below: below };
        assert_eq!(scope.covers(field), covers);
    }
}
