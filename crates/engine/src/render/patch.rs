//! Applies a scenario's `patch` to its input, so that many cases can vary one object.

use kubetrial_format::{flatten_lists, limits};
use kubetrial_model::{Failure, Located, Manifest, ObjectRef, Patch, TargetedPatch, did_you_mean};
use serde_json::Value;

pub fn apply(edit: &Located<TargetedPatch>, objects: &mut [Manifest]) -> Result<(), Failure> {
    let index = select(edit.target.as_ref(), objects).map_err(|failure| failure.at(&edit.at))?;
    patch(&edit.patch, &mut objects[index]).map_err(|failure| failure.at(&edit.at))
}

fn name_of(manifest: &Manifest) -> String {
    let metadata = &manifest.object["metadata"];
    let name = metadata["name"].as_str().or(metadata["generateName"].as_str());
    format!("{}/{}", manifest.object["kind"].as_str().unwrap_or_default(), name.unwrap_or_default())
}

fn select(target: Option<&ObjectRef>, objects: &[Manifest]) -> Result<usize, Failure> {
    let names: Vec<String> = objects.iter().map(name_of).collect();
    let is_target = |name: &str| {
        let (kind, name) = name.split_once('/').unwrap_or_default();
        target.is_none_or(|target| target.kind.eq_ignore_ascii_case(kind) && target.name == name)
    };
    let chosen: Vec<usize> = (0..names.len()).filter(|&index| is_target(&names[index])).collect();
    let summary = match (target, chosen.as_slice()) {
        (_, [only]) => return Ok(*only),
        (None, all) => format!("the input has {} objects, so `patch` needs a `target: Kind/name`", all.len()),
        (Some(target), []) => {
            format!("the input has no {target}{}", did_you_mean(&target.to_string(), names.iter().map(String::as_str)))
        }
        (Some(target), several) => format!("the input has {} objects named {target}", several.len()),
    };
    Err(Failure::scenario(summary).detail(format!("Its objects are: {}", names.join(", "))))
}

fn patch(patch: &Patch, manifest: &mut Manifest) -> Result<(), Failure> {
    let name = name_of(manifest);
    let changed = match patch {
        Patch::Merge(merge) => {
            let changes = merge_changes(&manifest.object, merge);
            json_patch::merge(&mut manifest.object, merge);
            changes
        }
        Patch::Json(operations) => {
            let before = manifest.object.clone();
            for operation in operations.as_array().into_iter().flatten() {
                operate(operation, &mut manifest.object).map_err(|cause| {
                    Failure::scenario(format!("`patch` does not apply to {name}: {cause}"))
                        .detail(operation.to_string())
                })?;
            }
            manifest.object != before
        }
    };
    if !changed {
        return Err(Failure::scenario(format!("`patch` changes nothing in {name}"))
            .detail("The input has these values already, or lacks the keys that a null would remove."));
    }
    let broken = |message| Failure::scenario(format!("`patch` leaves no object of {name}: {message}"));
    flatten_lists(manifest.clone()).map(drop).map_err(|error| broken(error.message))
}

fn operate(operation: &Value, object: &mut Value) -> Result<(), String> {
    let parsed = serde_json::from_value(operation.clone()).map_err(|error| error.to_string())?;
    json_patch::patch(object, &[parsed]).map_err(|error| match error.kind {
        json_patch::PatchErrorKind::InvalidPointer => {
            format!("it has no {}", missing_part(error.path.as_str(), object))
        }
        kind => kind.to_string(),
    })?;
    // Each copy can double the object.
    if operation["op"] == "copy" && object.to_string().len() > limits::FILE_BYTES {
        return Err(format!("the object grows past the limit of {} MB", limits::FILE_MEGABYTES));
    }
    Ok(())
}

/// The shortest start of `pointer` that leads nowhere.
fn missing_part<'a>(pointer: &'a str, object: &Value) -> &'a str {
    let mut starts = pointer.match_indices('/').map(|(end, _)| &pointer[..end]);
    starts.find(|start| object.pointer(start).is_none()).unwrap_or(pointer)
}

/// The empty maps that a merge leaves on its way to a key that is not there are no change.
fn merge_changes(value: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(_) if !value.is_object() && !value.is_null() => true,
        Value::Object(keys) if keys.is_empty() => value.is_null(),
        Value::Object(keys) => keys.iter().any(|(key, patch)| match patch {
            Value::Null => value.get(key).is_some(),
            _ => merge_changes(&value[key], patch),
        }),
        _ => value != patch,
    }
}
