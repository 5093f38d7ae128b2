//! Helm makes hooks at different times, so they may share a name. Here they all exist at once, and so must not.

use std::collections::HashMap;

use kubetrial_model::{HOOK_ANNOTATION, Hook, Json, Manifest, kind};
use serde_json::Value;

/// A repeat of an object is dropped. A hook that differs gets its phase added to its name, so that it is judged too.
pub fn separate(objects: Vec<Manifest>) -> Vec<Manifest> {
    let mut kept: Vec<Manifest> = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::new();
    for mut manifest in objects {
        let hooks = Hook::all_of(&manifest.object);
        if let Some(first) = identity(&manifest.object).and_then(|key| positions.get(&key)).map(|&at| &mut kept[at]) {
            // Helm skips a CRD that exists, as when two subcharts bring it.
            let is_repeat = kind::CRD.describes(&manifest.object)
                || !hooks.is_empty() && without_hook_marks(&first.object) == without_hook_marks(&manifest.object);
            // Other objects refer to it by its name, so something of that name must be there in its turn.
            let is_referred_to = !kind::WORKLOADS.iter().any(|kind| kind.describes(&manifest.object));
            if let Some(origin) = first.chart.as_mut().filter(|_| is_repeat || is_referred_to) {
                origin.stands_in_for.extend_from_slice(&hooks);
            }
            if is_repeat {
                continue;
            }
            if let Some(Hook { phase, .. }) = hooks.first() {
                rename(&mut manifest.object, phase, &positions);
            }
        }
        positions.extend(identity(&manifest.object).map(|key| (key, kept.len())));
        kept.push(manifest);
    }
    kept
}

fn identity(object: &Value) -> Option<String> {
    let name = object["metadata"]["name"].as_str()?;
    Some(format!("{} {} {} {name}", object.group(), object.kind(), object.namespace()))
}

fn rename(object: &mut Value, phase: &str, taken: &HashMap<String, usize>) {
    let name = object.name().to_owned();
    for attempt in 1.. {
        let suffix = if attempt == 1 { phase.to_owned() } else { format!("{phase}-{attempt}") };
        // A Job's name becomes a label's value.
        let room = 62usize.saturating_sub(suffix.len());
        object["metadata"]["name"] = format!("{name:.room$}-{suffix}").into();
        if identity(object).is_none_or(|key| !taken.contains_key(&key)) {
            break;
        }
    }
}

fn without_hook_marks(object: &Value) -> Value {
    let mut object = object.clone();
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !key.starts_with(HOOK_ANNOTATION));
    object["metadata"]["annotations"] = annotations.into();
    object
}
