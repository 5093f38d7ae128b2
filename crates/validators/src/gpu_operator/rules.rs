//! What a ClusterPolicy's spec must say for GPU containers to start.

use serde_json::Value;

use crate::Rules;
use crate::shell::json::env_value;

pub const STRATEGY: &str = "DEVICE_LIST_STRATEGY";
const VOLUME_MOUNTS: &str = "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS";

#[derive(Debug, thiserror::Error)]
#[error("CDI is enabled, so {STRATEGY} in spec.devicePlugin.env must include cdi-annotations or cdi-cri; it is {0:?}")]
pub struct NoCdiStrategy(String);

fn cdi_enabled(spec: &Value) -> bool {
    spec["cdi"]["enabled"] != false
}

pub fn device_plugin_enabled(spec: &Value) -> bool {
    spec["devicePlugin"]["enabled"] != false
}

/// The value that the device plugin runs with.
pub fn strategy(spec: &Value) -> &str {
    let default = if cdi_enabled(spec) { "cdi-annotations,cdi-cri" } else { "envvar" };
    env_value(&spec["devicePlugin"]["env"], STRATEGY).unwrap_or(default)
}

pub fn check(spec: &Value, rules: Rules) -> Result<(), NoCdiStrategy> {
    let applies = rules == Rules::Fixed && cdi_enabled(spec) && device_plugin_enabled(spec);
    let strategy = strategy(spec);
    if applies && !strategy.split(',').any(|item| matches!(item.trim(), "cdi-annotations" | "cdi-cri")) {
        return Err(NoCdiStrategy(strategy.into()));
    }
    Ok(())
}

/// A doubtful setting that upstream has not ruled on, and so only a warning.
pub fn conflict(spec: &Value, rules: Rules) -> Option<String> {
    let accepted = env_value(&spec["toolkit"]["env"], VOLUME_MOUNTS)?.trim().eq_ignore_ascii_case("true");
    (rules == Rules::Fixed && accepted && cdi_enabled(spec))
        .then(|| format!("{VOLUME_MOUNTS}=true in spec.toolkit.env conflicts with CDI, which is enabled"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn env(name: &str, values: &[&str]) -> Value {
        values.iter().map(|value| json!({"name": name, "value": value})).collect()
    }

    #[rstest]
    #[case::default(&[], true)]
    #[case::annotations(&["cdi-annotations"], true)]
    #[case::cri(&["cdi-cri"], true)]
    #[case::among_others_with_spaces(&["envvar, cdi-cri ,volume-mounts"], true)]
    #[case::last_is_good(&["envvar", "cdi-cri"], true)]
    #[case::last_is_bad(&["cdi-cri", "envvar"], false)]
    #[case::volume_mounts(&["volume-mounts"], false)]
    #[case::empty(&[""], false)]
    #[case::part_of_an_item(&["no-cdi-cri"], false)]
    #[case::no_comma(&["envvar cdi-cri"], false)]
    #[case::other_letter_case(&["CDI-CRI"], false)]
    fn cdi_needs_a_cdi_strategy(#[case] values: &[&str], #[case] valid: bool) {
        let spec = json!({"devicePlugin": {"env": env(STRATEGY, values)}});
        assert_eq!(check(&spec, Rules::Fixed).is_ok(), valid);
        assert!(check(&spec, Rules::Unfixed).is_ok());
    }

    #[rstest]
    #[case::both_on(true, true, false)]
    #[case::cdi_off(false, true, true)]
    #[case::plugin_off(true, false, true)]
    fn only_what_is_on_is_checked(#[case] cdi: bool, #[case] plugin: bool, #[case] valid: bool) {
        let spec =
            json!({"cdi": {"enabled": cdi}, "devicePlugin": {"enabled": plugin, "env": env(STRATEGY, &["envvar"])}});
        assert_eq!(check(&spec, Rules::Fixed).is_ok(), valid);
    }

    #[rstest]
    #[case::set(true, &["true"], true)]
    #[case::capitalised(true, &["True"], true)]
    #[case::unset(true, &[], false)]
    #[case::last_is_false(true, &["true", "false"], false)]
    #[case::cdi_off(false, &["true"], false)]
    fn volume_mounts_conflict_with_cdi(#[case] cdi: bool, #[case] values: &[&str], #[case] warned: bool) {
        let spec = json!({"cdi": {"enabled": cdi}, "toolkit": {"env": env(VOLUME_MOUNTS, values)}});
        assert_eq!(conflict(&spec, Rules::Fixed).is_some(), warned);
        assert_eq!(conflict(&spec, Rules::Unfixed), None);
    }
}
