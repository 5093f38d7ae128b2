//! Builds the TrainJob that an OptimizationJob's template gives, so that a scenario can see whether it can be created.

use serde_json::{Value, json};

use crate::shell::json::{items, text};

const PARAMETER_PREFIX: &str = "KUBEFLOW_TRAINER_OPT_";
const SUFFIX: &str = "-trial-0";
/// A TrainJob's name is a DNS label.
const MAX_NAME: usize = 63;

/// The template, with one more variable for each parameter, at the low end of its search space.
pub fn first(job: &Value) -> Value {
    let template = &job["spec"]["trainJobTemplate"];
    let parameters = items(&job["spec"]["parameters"]).iter().map(|parameter| {
        let space = &parameter["searchSpace"];
        let starts = [&space["uniform"]["min"], &space["logUniform"]["min"], &space["categorical"]["choices"][0]];
        let value = starts.into_iter().find_map(Value::as_str).unwrap_or_default();
        json!({"name": format!("{PARAMETER_PREFIX}{}", text(&parameter["name"])), "value": value})
    });
    let mut spec = template["spec"].clone();
    spec["trainer"]["env"] = items(&spec["trainer"]["env"]).iter().cloned().chain(parameters).collect();

    let stem: String = text(&job["metadata"]["name"]).chars().take(MAX_NAME - SUFFIX.len()).collect();
    json!({
        "apiVersion": job["apiVersion"],
        "kind": "TrainJob",
        "metadata": {
            "name": stem.replace('.', "-") + SUFFIX,
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
        },
        "spec": spec,
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::yaml;

    #[rstest]
    #[case::uniform("{uniform: {min: '1', max: '2'}}", "1")]
    #[case::log_uniform("{logUniform: {min: '0.1', max: '2'}}", "0.1")]
    #[case::categorical("{categorical: {choices: [adam, sgd]}}", "adam")]
    fn a_parameter_becomes_a_variable(#[case] space: &str, #[case] value: &str) {
        let job = json!({"spec": {"parameters": [{"name": "lr", "searchSpace": yaml(space)}]}});
        assert_eq!(first(&job)["spec"]["trainer"]["env"], json!([{"name": "KUBEFLOW_TRAINER_OPT_lr", "value": value}]));
    }

    #[test]
    fn the_template_is_kept_and_comes_first() {
        let job =
            yaml("spec: {parameters: [{name: lr}], trainJobTemplate: {spec: {trainer: {image: a, env: [{name: A}]}}}}");
        let expected = yaml("{image: a, env: [{name: A}, {name: KUBEFLOW_TRAINER_OPT_lr, value: ''}]}");
        assert_eq!(first(&job)["spec"]["trainer"], expected);
    }

    #[rstest]
    #[case::plain("tune".into(), "tune-trial-0".into())]
    #[case::dotted("llama-3.1".into(), "llama-3-1-trial-0".into())]
    #[case::long("a".repeat(80), "a".repeat(55) + "-trial-0")]
    fn the_name_is_a_dns_label(#[case] job: String, #[case] trial: String) {
        assert_eq!(first(&json!({"metadata": {"name": job}}))["metadata"]["name"], trial);
    }
}
