//! Builds the readiness gate's Job, with or without the fix, so that a scenario can show where each form may run.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Scheduling, Toleration};

/// Helm waits this much longer than the gate does. The Job must fail first, or nobody learns why.
const HELM_MARGIN: Duration = Duration::from_secs(5 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Rules {
    Fixed,
    /// No placement and no deadline.
    Unfixed,
    /// Keeps tolerations with no key, and tolerates everything by default.
    FirstDraft,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidTiming {
    #[error("--max-wait must be more than 0s, and at most 365 days")]
    Wait,
    #[error("--deadline-buffer must be below Helm's margin of 5m")]
    Buffer,
}

pub struct Timing {
    max_wait: Duration,
    deadline_seconds: u64,
}

impl Timing {
    pub fn new(max_wait: Duration, buffer: Duration) -> Result<Self, InvalidTiming> {
        if max_wait.is_zero() || max_wait > LONGEST_WAIT {
            return Err(InvalidTiming::Wait);
        }
        if buffer >= HELM_MARGIN {
            return Err(InvalidTiming::Buffer);
        }
        let deadline = max_wait + buffer;
        Ok(Self { max_wait, deadline_seconds: deadline.as_secs() + u64::from(deadline.subsec_nanos() > 0) })
    }
}

pub fn job(mut scheduling: Scheduling, timing: &Timing, rules: Rules) -> Value {
    match rules {
        // With no key it would also match the taints of broken nodes, and cancel the eviction from them.
        Rules::Fixed => scheduling.tolerations.retain(|toleration| !toleration.key.is_empty()),
        Rules::Unfixed => scheduling = Scheduling::default(),
        Rules::FirstDraft if scheduling.tolerations.is_empty() => scheduling.tolerations.push(Toleration::everything()),
        Rules::FirstDraft => {}
    }
    let wait = format!("--max-wait={}s", timing.max_wait.as_secs_f64());
    let mut pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "gate", "image": "aicr-gate", "args": [wait]}]});
    if !scheduling.node_selector.is_empty() {
        pod["nodeSelector"] = json!(scheduling.node_selector);
    }
    if !scheduling.tolerations.is_empty() {
        pod["tolerations"] = json!(scheduling.tolerations);
    }
    let mut spec = json!({"template": {"spec": pod}});
    if rules != Rules::Unfixed {
        spec["activeDeadlineSeconds"] = timing.deadline_seconds.into();
    }
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "readiness-gate"}, "spec": spec})
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::yaml;

    const MIXED: &str = "{nodeSelector: {a: b}, tolerations: [{operator: Exists}, {key: c}]}";

    fn timing(max_wait: &str, buffer: &str) -> Result<Timing, InvalidTiming> {
        Timing::new(humantime::parse_duration(max_wait).unwrap(), humantime::parse_duration(buffer).unwrap())
    }

    #[rstest]
    #[case::nothing_set(Rules::Fixed, "{}", "{}")]
    #[case::keyless_dropped(Rules::Fixed, MIXED, "{nodeSelector: {a: b}, tolerations: [{key: c}]}")]
    #[case::only_keyless(Rules::Fixed, "tolerations: [{operator: Exists, effect: NoExecute}]", "{}")]
    #[case::unfixed(Rules::Unfixed, MIXED, "{}")]
    #[case::first_draft(Rules::FirstDraft, MIXED, MIXED)]
    #[case::first_draft_default(Rules::FirstDraft, "{}", "tolerations: [{operator: Exists}]")]
    fn placement(#[case] rules: Rules, #[case] given: &str, #[case] expected: &str) {
        let mut job = job(serde_saphyr::from_str(given).unwrap(), &timing("90m", "3m").unwrap(), rules);
        assert_eq!(job["spec"]["activeDeadlineSeconds"].as_u64(), (rules != Rules::Unfixed).then_some(5580));
        let pod = &mut job["spec"]["template"]["spec"];
        pod.as_object_mut().unwrap().retain(|field, _| !["restartPolicy", "containers"].contains(&field.as_str()));
        assert_eq!(*pod, yaml(expected));
    }

    #[rstest]
    #[case::no_buffer("1s", "0s", Ok(1))]
    #[case::rounded_up("1ms", "0s", Ok(1))]
    #[case::longest_buffer("1h30m", "4m59s", Ok(5699))]
    #[case::buffer_at_the_margin("90m", "5m", Err(InvalidTiming::Buffer))]
    #[case::no_wait("0s", "3m", Err(InvalidTiming::Wait))]
    #[case::endless_wait("500000000000years", "3m", Err(InvalidTiming::Wait))]
    fn deadline(#[case] max_wait: &str, #[case] buffer: &str, #[case] expected: Result<u64, InvalidTiming>) {
        assert_eq!(timing(max_wait, buffer).map(|timing| timing.deadline_seconds), expected);
    }
}
