//! What makes a RayCluster invalid, beyond its schema.

use serde_json::Value;

use crate::Rules;
use crate::shell::json::{env_value, items, text};

const FT_ANNOTATION: &str = "ray.io/ft-enabled";
const REDIS_ADDRESS: &str = "RAY_REDIS_ADDRESS";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    #[error("headGroupSpec should have at least one container")]
    EmptyHead,
    #[error("worker group {0} should have at least one container")]
    EmptyWorkers(String),
    #[error("the annotation {FT_ANNOTATION} and GcsFaultToleranceOptions are both set; keep only the options")]
    ConfiguredTwice,
    #[error("{REDIS_ADDRESS} is set on the head, but fault tolerance is off; set GcsFaultToleranceOptions")]
    RedisWithoutFaultTolerance,
}

pub fn check(cluster: &Value, rules: Rules) -> Result<(), Invalid> {
    if rules == Rules::Unfixed {
        return Ok(());
    }
    let spec = &cluster["spec"];
    let ray = containers(&spec["headGroupSpec"]).first().ok_or(Invalid::EmptyHead)?;
    if let Some(group) = items(&spec["workerGroupSpecs"]).iter().find(|group| containers(group).is_empty()) {
        return Err(Invalid::EmptyWorkers(text(&group["groupName"]).into()));
    }

    let annotation = text(&cluster["metadata"]["annotations"][FT_ANNOTATION]);
    let has_options = !spec["gcsFaultToleranceOptions"].is_null();
    if has_options && !annotation.is_empty() {
        return Err(Invalid::ConfiguredTwice);
    }
    let fault_tolerant = has_options || annotation.eq_ignore_ascii_case("true");
    if !fault_tolerant && env_value(&ray["env"], REDIS_ADDRESS).is_some() {
        return Err(Invalid::RedisWithoutFaultTolerance);
    }
    Ok(())
}

fn containers(group: &Value) -> &[Value] {
    items(&group["template"]["spec"]["containers"])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::Invalid::*;
    use super::*;
    use crate::shell::json::yaml;

    const PLAIN: &str = "[{name: ray}]";
    const REDIS: &str = "[{name: ray, env: [{name: RAY_REDIS_ADDRESS}]}]";

    fn group(name: &str, containers: &str) -> Value {
        json!({"groupName": name, "template": {"spec": {"containers": yaml(containers)}}})
    }

    #[rstest]
    #[case::valid(PLAIN, PLAIN, None)]
    #[case::empty_head("[]", PLAIN, Some(EmptyHead))]
    #[case::head_without_the_field("null", PLAIN, Some(EmptyHead))]
    #[case::empty_second_group(PLAIN, "[]", Some(EmptyWorkers("gpu".into())))]
    #[case::redis_on_workers(PLAIN, REDIS, None)]
    fn each_group_has_a_container(#[case] head: &str, #[case] gpu: &str, #[case] expected: Option<Invalid>) {
        let workers = [group("cpu", PLAIN), group("gpu", gpu)];
        let cluster = json!({"spec": {"headGroupSpec": group("", head), "workerGroupSpecs": workers}});
        assert_eq!(check(&cluster, Rules::Fixed).err(), expected);
        assert_eq!(check(&cluster, Rules::Unfixed), Ok(()));
    }

    #[rstest]
    #[case::annotation_alone(Some("true"), false, PLAIN, None)]
    #[case::options_alone(None, true, PLAIN, None)]
    #[case::both(Some("true"), true, PLAIN, Some(ConfiguredTwice))]
    #[case::both_though_false(Some("false"), true, PLAIN, Some(ConfiguredTwice))]
    #[case::empty_annotation(Some(""), true, PLAIN, None)]
    #[case::redis_alone(None, false, REDIS, Some(RedisWithoutFaultTolerance))]
    #[case::redis_and_false(Some("false"), false, REDIS, Some(RedisWithoutFaultTolerance))]
    #[case::redis_and_yes(Some("yes"), false, REDIS, Some(RedisWithoutFaultTolerance))]
    #[case::redis_and_annotation(Some("TRUE"), false, REDIS, None)]
    #[case::redis_and_options(None, true, REDIS, None)]
    #[case::redis_in_a_sidecar(None, false, "[{name: ray}, {env: [{name: RAY_REDIS_ADDRESS}]}]", None)]
    fn fault_tolerance(
        #[case] annotation: Option<&str>,
        #[case] options: bool,
        #[case] head: &str,
        #[case] expected: Option<Invalid>,
    ) {
        let cluster = json!({
            "metadata": {"annotations": {FT_ANNOTATION: annotation}},
            "spec": {"headGroupSpec": group("", head), "gcsFaultToleranceOptions": options.then(|| json!({}))},
        });
        assert_eq!(check(&cluster, Rules::Fixed).err(), expected);
        assert_eq!(check(&cluster, Rules::Unfixed), Ok(()));
    }
}
