//! How a program's conduct is shown: the rule that it broke, by name, and what it did when.

use itertools::Itertools;
use kubetrial_model::{Breach, Moment, Right};

use super::listing;

pub fn summary(program: &str, breach: &Breach) -> String {
    match breach {
        Breach::Panic { message, .. } => format!("crash: `{program}` panicked: {message}"),
        Breach::Forbidden { request, .. } => format!("forbidden: `{program}` may not {request}"),
        Breach::SilentFailure { request, .. } => {
            format!("silent-failure: `{program}` could not {request}, and the input does not say so")
        }
        Breach::HotLoop { request, .. } => {
            format!("hot-loop: `{program}` never comes to rest, and keeps sending: {request}")
        }
        Breach::StuckDelete { of, finalizers } => {
            format!("stuck-delete: {of} is still held by the finalizer {}", finalizers.join(", "))
        }
        Breach::Leftover { of, .. } => format!("leftover: {of} is gone, and something that was made for it stays"),
    }
}

pub fn explanation(breach: &Breach) -> Vec<String> {
    match breach {
        Breach::Panic { frames, .. } => vec![frames.iter().map(|frame| format!("at {frame}")).join("\n")],
        Breach::Forbidden { message, missing, .. } => {
            let rule = |Right { group, resource, verbs }: &Right| {
                format!("- {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{}]}}", verbs.join(", "))
            };
            let rules = missing.iter().map(rule).collect_vec();
            [message.clone()]
                .into_iter()
                .chain((!rules.is_empty()).then(|| listing("Add to its role", &rules)))
                .collect()
        }
        Breach::SilentFailure { message, .. } => {
            vec![
                message.clone(),
                "Refuse such an input at admission, or report it in a condition or a Warning event.".into(),
            ]
        }
        Breach::HotLoop { times, fields, message, .. } if fields.is_empty() => {
            vec![format!("It came {times} times. {message}")]
        }
        Breach::HotLoop { times, fields, .. } => {
            vec![format!("It came {times} times. These keep changing: {}", fields.join(", "))]
        }
        Breach::StuckDelete { .. } => Vec::new(),
        Breach::Leftover { objects, .. } => vec![listing("still there", objects)],
    }
}

pub fn timeline(program: &str, moments: &[Moment], has_served_others: bool) -> String {
    let line = |Moment { seconds, text, times }: &Moment| {
        format!("\n{seconds:6.2}s  {text}{}", if *times > 1 { format!(" ({times} times)") } else { String::new() })
    };
    let lines = if moments.is_empty() { " nothing".into() } else { moments.iter().map(line).join("") };
    let advice = "\nIt has served other cases. If it keeps state, `restart: true` gives each case a new one.";
    format!("what `{program}` did:{lines}{}", if has_served_others { advice } else { "" })
}
