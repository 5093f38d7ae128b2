//! Reads kuttl's `commands`, of a step, an assertion or the suite.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use kubetrial_format::foreign::Yaml;
use kubetrial_model::NAMESPACE;

use crate::Result;
use crate::documents::join;
use crate::original::Run;

/// For a command that kuttl gives no limit.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

fn words(command: &Yaml, run: &Run) -> Result<Vec<String>> {
    let is_namespaced = command.flag("namespaced")? == Some(true);
    match (command.text_of("script")?, command.text_of("command")?) {
        (Some(script), None) if !is_namespaced => Ok(vec!["sh".to_owned(), "-c".to_owned(), script]),
        (None, Some(_)) => {
            let line = command.required("command")?;
            let words = shlex::split(&run.expand(&line)?).filter(|words| !words.is_empty());
            let mut words = words.ok_or_else(|| line.error("this cannot be split into words"))?;
            let names_one = |word: &String| word.starts_with("-n") || word.split('=').next() == Some("--namespace");
            if is_namespaced && !words.iter().any(names_one) {
                words.extend(["--namespace", NAMESPACE].map(str::to_owned));
            }
            Ok(words)
        }
        _ => Err(command.error("this needs a `command`, or else a `script` without `namespaced`")),
    }
}

/// `env` has the variables that kuttl sets besides `NAMESPACE`.
pub fn of_step(command: &Yaml, dir: &Path, timeout: Duration, env: &[(&str, String)]) -> Result<Run> {
    command.only("command namespaced script ignoreFailure background timeout skipLogOutput")?;
    if command.flag("background")? == Some(true) {
        return Err(command.required("background")?.error("`background`: a step's program must end within its step"));
    }
    let timeout = match command.get("timeout").map(|seconds| seconds.json().as_i64().ok_or(seconds)) {
        None | Some(Ok(0)) => timeout,
        Some(Ok(seconds)) => seconds.try_into().map_or(LONGEST, Duration::from_secs),
        Some(Err(other)) => return Err(other.error("expected a whole number of seconds")),
    };
    let mut run = Run::in_test(Vec::new(), timeout, dir.to_owned());
    run.env.extend(env.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
    run.command = words(command, &run)?;
    if command.flag("ignoreFailure")? == Some(true) {
        run.allow_failure();
    }
    Ok(run)
}

/// kuttl tries these again each second, until all succeed in one round.
pub fn of_assertion(commands: &[Yaml], dir: &Path, timeout: Duration) -> Result<Run> {
    let mut run = Run::in_test(Vec::new(), timeout, dir.to_owned());
    let mut scripts = Vec::new();
    for command in commands {
        // It takes the keys of a step's command too, and heeds only its own.
        command.only("command namespaced script skipLogOutput ignoreFailure background timeout")?;
        let words = words(command, &run)?;
        scripts.push(match command.text_of("script")? {
            Some(script) => script,
            None => {
                shlex::try_join(words.iter().map(String::as_str)).map_err(|error| command.error(error.to_string()))?
            }
        });
    }
    // Each is an argument of its own, so that no script's text can change the loop around it.
    let round = (1..=scripts.len()).map(|number| format!("sh -c \"${{{number}}}\"")).join(" && ");
    let head = ["sh", "-c", &format!("until {round}; do sleep 1; done"), "retry"].map(str::to_owned);
    run.command = head.into_iter().chain(scripts).collect();
    Ok(run)
}

/// A suite's `kubectl apply` of one path, as a source of `install`.
pub fn as_source(command: &Yaml, dir: &Path) -> Option<(&'static str, PathBuf)> {
    let words = shlex::split(&command.text_of("command").ok()??)?;
    let (key, path) = match words.iter().map(String::as_str).filter(|word| *word != "--server-side").collect_vec()[..] {
        ["kubectl", "apply" | "create", "-f", path] => ("file", path),
        ["kubectl", "apply" | "create", "-k", path] => ("kustomize", path),
        _ => return None,
    };
    Some((key, join(dir, path))).filter(|(_, path)| path.exists())
}
