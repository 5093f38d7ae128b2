//! Where a bundle's system pods go, checked by the API server's rules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::labels;

/// The placement of a whole bundle. No component has one of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Scheduling {
    /// Labels that a node must have.
    pub node_selector: BTreeMap<String, String>,
    /// Taints that it may have.
    pub tolerations: Vec<Toleration>,
}

/// A toleration in the API's form, where an empty text means "not set".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are those of Kubernetes")]
pub struct Toleration {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

/// The entry that is wrong, and how.
#[derive(Debug, thiserror::Error)]
#[error("{entry}: {fault}")]
pub struct InvalidScheduling {
    entry: String,
    fault: Fault,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Fault {
    #[error("expected {0}")]
    Syntax(&'static str),
    #[error("the key is not a valid label key")]
    Key,
    #[error("the value is not a valid label value")]
    Value,
    #[error("an empty key needs the operator Exists")]
    EmptyKey,
    #[error("the operator Exists takes no value")]
    ExistsWithValue,
    #[error("the operator must be Equal or Exists")]
    Operator,
    #[error("the effect must be NoSchedule, PreferNoSchedule or NoExecute")]
    Effect,
    #[error("tolerationSeconds needs the effect NoExecute")]
    Seconds,
}

impl Scheduling {
    /// Accepts what the API server would accept in a pod, and nothing else.
    pub fn check(&self) -> Result<(), InvalidScheduling> {
        for (key, value) in &self.node_selector {
            check_label(key, value).map_err(at(format!("selector {:?}", format!("{key}={value}"))))?;
        }
        for toleration in &self.tolerations {
            toleration.check().map_err(at(format!("toleration {}", serde_json::json!(toleration))))?;
        }
        Ok(())
    }

    /// Checks every entry, even one that a later flag overrides.
    pub(super) fn with_flags(
        mut self,
        selectors: &[String],
        tolerations: &[String],
    ) -> Result<Self, InvalidScheduling> {
        self.check()?;
        for flag in selectors {
            let (key, value) = parse_selector(flag).map_err(at(format!("selector {flag:?}")))?;
            self.node_selector.insert(key.into(), value.into());
        }
        for flag in tolerations {
            self.tolerations.push(Toleration::parse(flag).map_err(at(format!("toleration {flag:?}")))?);
        }
        Ok(self)
    }
}

fn at(entry: String) -> impl FnOnce(Fault) -> InvalidScheduling {
    |fault| InvalidScheduling { entry, fault }
}

fn require(holds: bool, fault: Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault) }
}

fn check_label(key: &str, value: &str) -> Result<(), Fault> {
    require(labels::is_key(key), Fault::Key)?;
    require(labels::is_value(value), Fault::Value)
}

fn parse_selector(flag: &str) -> Result<(&str, &str), Fault> {
    let (key, value) = flag.split_once('=').ok_or(Fault::Syntax("key=value"))?;
    check_label(key, value).map(|()| (key, value))
}

impl Toleration {
    pub(super) fn everything() -> Self {
        Self { operator: "Exists".into(), ..Self::default() }
    }

    fn parse(flag: &str) -> Result<Self, Fault> {
        if flag == "*" {
            return Ok(Self::everything());
        }
        let parts = flag.rsplit_once(':').filter(|(_, effect)| !effect.is_empty());
        let (taint, effect) = parts.ok_or(Fault::Syntax("key=value:effect, key:effect or *"))?;
        let (key, value) = taint.split_once('=').unwrap_or((taint, ""));
        let operator = if value.is_empty() { "Exists" } else { "Equal" };
        let [key, operator, value, effect] = [key, operator, value, effect].map(String::from);
        let toleration = Self { key, operator, value, effect, toleration_seconds: None };
        toleration.check().map(|()| toleration)
    }

    fn check(&self) -> Result<(), Fault> {
        require(self.key.is_empty() || labels::is_key(&self.key), Fault::Key)?;
        match self.operator.as_str() {
            "Exists" => require(self.value.is_empty(), Fault::ExistsWithValue)?,
            "Equal" | "" => {
                require(!self.key.is_empty(), Fault::EmptyKey)?;
                require(labels::is_value(&self.value), Fault::Value)?;
            }
            // `Lt` and `Gt` too: they need a feature gate that a bundle cannot count on.
            _ => return Err(Fault::Operator),
        }
        require(matches!(self.effect.as_str(), "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute"), Fault::Effect)?;
        require(self.toleration_seconds.is_none() || self.effect == "NoExecute", Fault::Seconds)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn toleration(yaml: &str) -> Toleration {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[rstest]
    #[case::with_value("a=b:NoSchedule", Ok("{key: a, operator: Equal, value: b, effect: NoSchedule}"))]
    #[case::without_value("a:NoExecute", Ok("{key: a, operator: Exists, effect: NoExecute}"))]
    #[case::empty_value("a=:NoExecute", Ok("{key: a, operator: Exists, effect: NoExecute}"))]
    #[case::everything("*", Ok("{operator: Exists}"))]
    #[case::whole_effect(":NoSchedule", Ok("{operator: Exists, effect: NoSchedule}"))]
    #[case::value_without_key("=v:NoSchedule", Err(Fault::EmptyKey))]
    #[case::no_effect("a=b", Err(Fault::Syntax("key=value:effect, key:effect or *")))]
    #[case::empty_effect("a=b:", Err(Fault::Syntax("key=value:effect, key:effect or *")))]
    #[case::unknown_effect("a:noschedule", Err(Fault::Effect))]
    fn toleration_flags(#[case] flag: &str, #[case] expected: Result<&str, Fault>) {
        assert_eq!(Toleration::parse(flag), expected.map(toleration));
    }

    #[rstest]
    #[case::key_alone("{key: a}", None)]
    #[case::timed("{key: a, effect: NoExecute, tolerationSeconds: 0}", None)]
    #[case::nothing("{}", Some(Fault::EmptyKey))]
    #[case::exists_with_value("{operator: Exists, value: b}", Some(Fault::ExistsWithValue))]
    #[case::timed_no_schedule("{key: a, effect: NoSchedule, tolerationSeconds: 5}", Some(Fault::Seconds))]
    #[case::timed_any_effect("{key: a, tolerationSeconds: 5}", Some(Fault::Seconds))]
    #[case::less_than("{key: a, operator: Lt, value: '5'}", Some(Fault::Operator))]
    #[case::greater_than("{key: a, operator: Gt, value: '5'}", Some(Fault::Operator))]
    #[case::template_key("{key: '{{ x }}'}", Some(Fault::Key))]
    #[case::template_value("{key: a, value: '{{ x }}'}", Some(Fault::Value))]
    #[case::template_operator("{key: a, operator: '{{ x }}'}", Some(Fault::Operator))]
    #[case::template_effect("{key: a, effect: '{{ x }}'}", Some(Fault::Effect))]
    fn tolerations(#[case] yaml: &str, #[case] expected: Option<Fault>) {
        assert_eq!(toleration(yaml).check().err(), expected);
    }

    #[rstest]
    #[case::plain("pool=system", Ok(("pool", "system")))]
    #[case::empty_value("pool=", Ok(("pool", "")))]
    #[case::no_value("pool", Err(Fault::Syntax("key=value")))]
    #[case::no_key("=system", Err(Fault::Key))]
    #[case::two_in_one("a=b,c=d", Err(Fault::Value))]
    fn selector_flags(#[case] flag: &str, #[case] expected: Result<(&str, &str), Fault>) {
        assert_eq!(parse_selector(flag), expected);
    }

    #[rstest]
    #[case::overridden("old", true)]
    #[case::invalid_though_overridden("not valid", false)]
    fn a_flag_overrides_the_file(#[case] in_file: &str, #[case] valid: bool) {
        let file = Scheduling { node_selector: [("pool".into(), in_file.into())].into(), ..Scheduling::default() };
        let merged = file.with_flags(&["pool=new".into()], &[]).ok();
        assert_eq!(merged.map(|merged| merged.node_selector["pool"].clone()), valid.then(|| "new".into()));
    }
}
