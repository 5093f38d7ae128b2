//! Writes a witness as a short case.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use kubetrial_format::{Case, LoadOptions, TextFile, cases_of_text};
use kubetrial_model::{Attempt, Json, Suite};
use serde_json::{Value, json};

use crate::paths::real_path;
use crate::writing::patch;

const LONGEST_NAME: usize = 80;

/// The object that the attempt creates. A status that is a subresource comes in a step of its own.
pub fn created(attempt: &Attempt) -> Value {
    let mut object = attempt.stored.as_ref().unwrap_or(&attempt.sent).clone();
    if let Some(fields) = object.as_object_mut().filter(|_| attempt.is_status_separate) {
        fields.shift_remove("status");
    }
    object
}

/// Adds the keys that make this attempt of a case whose input is `input`. `last` has those of its last step.
pub fn add_steps(case: &mut Value, input: &Value, attempt: &Attempt, last: Value) {
    let created = created(attempt);
    if created != *input {
        case["patch"] = patch(input, &created);
    }
    let Some(stored) = &attempt.stored else { return extend(case, last) };
    if created != *stored {
        add_update(case, [&created, stored], true, json!({}));
    }
    add_update(case, [stored, &attempt.sent], attempt.is_status, last);
}

/// Appends a step that updates the object from `before` to `after`, and that has the other `keys` too.
pub fn add_update(case: &mut Value, [before, after]: [&Value; 2], is_status: bool, keys: Value) {
    let mut step = json!({"update": {"patch": patch(before, after)}});
    if is_status {
        step["update"]["subresource"] = "status".into();
    }
    extend(&mut step, keys);
    case["then"] = case["then"].items().iter().cloned().chain([step]).collect();
}

fn extend(map: &mut Value, more: Value) {
    if let (Value::Object(map), Value::Object(more)) = (map, more) {
        map.extend(more);
    }
}

/// Loads the cases of a scenario that is not written yet, as if `text` were in `file`.
pub fn load_cases(text: &str, file: &Path, suite: &Suite) -> Vec<Case> {
    cases_of_text(&TextFile::decode(text.as_bytes()), file, suite, &LoadOptions::default())
}

/// A name of these words that `is_taken` does not know.
pub fn free_name(words: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut stem = String::new();
    for word in words.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if stem.len() + word.len() < LONGEST_NAME {
            stem.extend([if stem.is_empty() { "" } else { "-" }, word]);
        }
    }
    let stem = if stem.is_empty() { "case" } else { &stem };
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    [stem.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// A path as a file in `dir` writes it.
pub fn path_from(dir: &Path, path: &Path) -> String {
    pathdiff::diff_paths(path, dir).as_deref().unwrap_or(path).to_string_lossy().into_owned()
}

/// Refuses what cannot become a folder.
pub fn real_folder(path: &Path) -> anyhow::Result<PathBuf> {
    let path = real_path(path)?;
    let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
    anyhow::ensure!(existing.is_dir(), "{} is not a folder", existing.display());
    Ok(path)
}

/// Never overwrites.
pub fn create(file: &Path, text: &str) -> anyhow::Result<()> {
    let folder = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    let written = folder.and_then(|()| std::fs::File::create_new(file)?.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))
}
