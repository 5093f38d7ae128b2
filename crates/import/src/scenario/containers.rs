//! No container runs here. A test that looks at one would fail, or worse, pass because its command failed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use kubetrial_format::{LoadError, TextFile};
use kubetrial_model::{Json, Located, Location, kind};
use regex::Regex;
use serde_json::Value;

use crate::Result;
use crate::documents::join;
use crate::original::{Operation, Original, Run, is_a_rule};

static IN_A_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let client = r"(?i:kubectl|\boc\b)[^\n|;&]*?\s";
    let inside =
        r"(exec|logs|port-forward|cp|attach|top|rsh)\s|(run|debug)(\s[^\n|;&]*)?\s(-i|-it|-ti|--rm|--attach|--stdin)\b";
    let ended = r"wait\s[^\n|;&]*(?i:=complete\b|=succeeded\b)|get\s[^\n|;&]*/proxy\b";
    Regex::new(&format!("{client}({inside}|{ended})")).expect("the pattern is fixed")
});

static IN_A_STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let states = r#""(succeeded|failed|terminated|lastState|completionTime|lastSuccessfulTime)":"#;
    let words = r#":"(Succeeded|Failed|Complete|Completed|CrashLoopBackOff|ImagePullBackOff|ErrImagePull)""#;
    Regex::new(&format!(r#"{states}|{words}|"restartCount":[^0]"#)).expect("the pattern is fixed")
});

pub fn check(operation: &Located<Operation>) -> Result<()> {
    let refuse = |at: &Location, what: String| {
        Err(LoadError { at: at.clone(), message: format!("no container runs here, and {what}") })
    };
    match &operation.value {
        Operation::Run(run) => match texts(run).iter().find_map(|text| IN_A_COMMAND.captures(text)) {
            Some(found) => {
                let verb = found[1].split_whitespace().next().unwrap_or_default();
                refuse(&operation.at, format!("this `kubectl {verb}` needs one"))
            }
            None => Ok(()),
        },
        Operation::Expect(expect) => {
            let mut partials = expect.present.iter().chain(&expect.absent).flat_map(|file| &file.objects);
            let ended = partials.find(|partial| {
                [&kind::POD, &kind::JOB, &kind::CRON_JOB].iter().any(|kind| kind.describes(&partial.object))
                    && IN_A_STATUS.is_match(&partial.object["status"].to_string())
            });
            ended.map_or(Ok(()), |ended| refuse(&ended.at, format!("this checks how a {} ends", ended.object.kind())))
        }
        Operation::Write(_) | Operation::Delete(_) | Operation::Sleep(_) => Ok(()),
    }
}

/// Its command, and the scripts that this names, at any depth.
fn texts(run: &Run) -> Vec<String> {
    let (mut texts, mut seen) = (vec![run.command.join(" ")], BTreeSet::new());
    let mut index = 0;
    while let Some((text, dir)) = texts.get(index).zip(run.dir.as_deref()) {
        let words = text.split(|c: char| c.is_whitespace() || "\"';|&()".contains(c));
        let on_path = words.clone().filter_map(|word| Some(join(run.bin_directory.as_ref()?, word)));
        let named = words.filter(|word| word.contains(['/', '.'])).map(|word| join(dir, word.trim_start_matches('/')));
        let named = named.chain(on_path.filter(|path| path.parent() == run.bin_directory.as_deref()));
        let scripts: Vec<String> =
            named.filter(|path| seen.insert(path.clone())).filter_map(|path| script(&path)).collect();
        texts.extend(scripts);
        index += 1;
    }
    texts.iter().map(|text| text.replace("\\\n", " ")).collect()
}

fn script(path: &Path) -> Option<String> {
    let text = path.is_file().then(|| TextFile::read(path).ok())??.text;
    (text.starts_with("#!") || path.extension().is_some_and(|ending| ending == "sh")).then_some(text)
}

/// Whether it may depend on pods that run, as may anything that a controller makes or reports.
/// A case with a node waits for the other such cases, so none is added idly.
pub fn needs_a_node(test: &Original) -> bool {
    let is_as_written = |partial: &Value| {
        let is_it = |object: &Value| (object.kind(), object.name()) == (partial.kind(), partial.name());
        partial.get("status").is_none() && !kind::POD.describes(partial) && test.written().any(is_it)
    };
    !test.has_no_nodes
        && test.operations.iter().any(|operation| match &operation.value {
            Operation::Run(_) => true,
            Operation::Expect(expect) => !expect.partials().all(|partial| is_a_rule(partial) || is_as_written(partial)),
            Operation::Write(_) | Operation::Delete(_) | Operation::Sleep(_) => false,
        })
}
