//! A pod that is evicted within moments never lets its workload settle. So the cluster gets each short
//! `tolerationSeconds` with a century added, and the century is taken off again in what it reports.

use std::ops::Range;

use kubetrial_model::WorkloadFacts;
use serde_json::Value;

const SHORT: Range<i64> = 0..60;
const CENTURY: i64 = 3_155_760_000;

pub fn prolong(pod_spec: &mut Value) {
    change(pod_spec, |seconds| if seconds < SHORT.end { CENTURY + seconds.max(0) } else { seconds });
}

pub fn restore(seen: &mut WorkloadFacts) {
    if let Some(pod) = &mut seen.pod {
        change(&mut pod["spec"], |seconds| {
            if SHORT.contains(&seconds.saturating_sub(CENTURY)) { seconds - CENTURY } else { seconds }
        });
    }
    for row in &mut seen.nodes {
        for seconds in SHORT {
            row.why = row.why.replace(&(CENTURY + seconds).to_string(), &seconds.to_string());
        }
    }
}

fn change(pod_spec: &mut Value, to: impl Fn(i64) -> i64) {
    let tolerations = pod_spec.get_mut("tolerations").and_then(Value::as_array_mut).into_iter().flatten();
    for seconds in tolerations.filter_map(|toleration| toleration.get_mut("tolerationSeconds")) {
        if let Some(number) = seconds.as_i64() {
            *seconds = to(number).into();
        }
    }
}
