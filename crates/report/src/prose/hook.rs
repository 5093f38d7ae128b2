//! Words for a hook that Helm would wait for in vain.

use kubetrial_model::{HookObstacle, StuckHook};

pub fn summary(StuckHook { of, phase, obstacle, .. }: &StuckHook) -> String {
    match obstacle {
        HookObstacle::MadeLater(needed) => {
            format!("the {phase} hook {of} cannot start: it needs {needed}, which the chart writes only after it")
        }
        HookObstacle::DeletedBefore(needed) => {
            format!("the {phase} hook {of} cannot start: it needs {needed}, which Helm has deleted by then")
        }
        HookObstacle::PodRefused(_) => format!("the {phase} hook {of} cannot start: its pod is refused"),
        HookObstacle::Suspended => format!("the {phase} hook {of} never ends: it is set to run no pod"),
        HookObstacle::Restarts => format!("the {phase} hook {of} never ends: its restartPolicy is Always"),
    }
}

pub fn explanation(StuckHook { phase, template, obstacle, .. }: &StuckHook) -> Vec<String> {
    let more = match obstacle {
        HookObstacle::MadeLater(needed) => format!("Make {needed} a {phase} hook with a lower helm.sh/hook-weight."),
        HookObstacle::DeletedBefore(needed) => {
            format!("{needed} has the delete policy hook-succeeded. Make it a {phase} hook too.")
        }
        HookObstacle::PodRefused(message) => message.clone(),
        HookObstacle::Suspended => String::new(),
        HookObstacle::Restarts => "Give it `restartPolicy: Never`.".into(),
    };
    vec![format!("Helm would not get past this hook. It comes from {template}."), more]
}
