//! Reads the checks of `$error`, `$stdout` and `$stderr`: what a write or a program must come to.

use kubetrial_format::foreign::Yaml;
use kubetrial_model::Pattern;
use serde_json::{Value, json};

use super::expression::{Bindings, Expression, not_converted, parse, source};
use crate::Result;
use crate::original::{Answer, Run};
use crate::scenario::literal::check_keys;

enum Claim {
    IsSet(bool),
    /// As a `message` is written.
    Says(Value),
}

/// Each key's variable, which is one of `variables`, and what it claims of it.
fn claims(check: &Yaml, variables: &[&'static str], bindings: &Bindings) -> Result<Vec<(&'static str, Claim)>> {
    if !check.is_map() || check.is_empty() {
        return Err(check.error("this check says nothing of the outcome"));
    }
    let claims = check.entries().map(|(key, at, wanted)| {
        let wanted = bindings.fill(&wanted)?;
        let claim = source(&key).and_then(parse).and_then(|expression| claim(&expression, &wanted, bindings));
        let known = |(name, claim): (String, _)| Some((*variables.iter().find(|known| **known == name)?, claim));
        claim.and_then(known).ok_or_else(|| not_converted(&key, &at))
    });
    claims.collect()
}

fn claim(expression: &Expression, wanted: &Value, bindings: &Bindings) -> Option<(String, Claim)> {
    let variable = |expression: &Expression| match expression {
        Expression::Variable(name, path) if path.is_empty() => Some(name.clone()),
        _ => None,
    };
    let says = |text: Value, holds: bool| Claim::Says(if holds { text } else { json!({"$not": text}) });
    let equals = |value: Value, holds: bool| match value {
        Value::Null => Some(Claim::IsSet(!holds)),
        Value::String(text) => Some(says(json!({"$exactly": text}), holds)),
        _ => None,
    };
    match (expression, wanted.as_bool()) {
        (Expression::Not(inner), Some(holds)) => claim(inner, &(!holds).into(), bindings),
        (Expression::Compare(left, sign @ ("==" | "!="), right), Some(holds)) => {
            variable(left).zip(equals(bindings.evaluate(right)?.ok()?, holds == (*sign == "==")))
        }
        (Expression::Call(function, arguments), None) if function == "trim_space" => {
            let ([subject], text) = (&arguments[..], wanted.as_str().filter(|text| *text == text.trim())?) else {
                return None;
            };
            variable(subject).zip(Some(Claim::Says(json!({"$regex": format!(r"^\s*{}\s*\z", regex::escape(text))}))))
        }
        (Expression::Call(function, arguments), Some(holds)) => {
            let [subject, part] = &arguments[..] else { return None };
            let part = bindings.evaluate(part)?.ok()?;
            let text = match (function.as_str(), part.as_str()?) {
                ("contains", part) => part.into(),
                ("starts_with", part) => json!({"$regex": format!("^{}", regex::escape(part))}),
                ("ends_with", part) => json!({"$regex": format!("{}$", regex::escape(part))}),
                _ => return None,
            };
            variable(subject).zip(Some(says(text, holds)))
        }
        _ => variable(expression).zip(equals(wanted.clone(), true)),
    }
}

/// What an operation's `expect` asks of the server for this object.
pub fn answer(operation: &Yaml, object: &Value, bindings: &Bindings) -> Result<Answer> {
    let (mut verdicts, mut messages) = (Vec::new(), Vec::new());
    for expectation in operation.list("expect")? {
        if let Some(selector) = expectation.only("match check")?.get("match")
            && !selects(&selector, object)?
        {
            continue;
        }
        let check = expectation.required("check")?;
        for (_, claim) in claims(&check, &["error"], bindings)? {
            match claim {
                Claim::IsSet(is_denied) => verdicts.push(is_denied),
                // `denied` looks at one cause of a refusal, and another could say it.
                Claim::Says(text) if text.get("$not").is_some() => {
                    return Err(check.error("`denied` cannot rule words out of the whole refusal"));
                }
                Claim::Says(text) => messages.push(text),
            }
        }
    }
    match (verdicts.contains(&false), verdicts.contains(&true) || !messages.is_empty()) {
        (true, true) => Err(operation.error("this expects an error, and also none")),
        (_, true) => Ok(Answer::Denied(messages)),
        (_, false) => Ok(Answer::Admitted),
    }
}

/// Maps and scalars match here as they do in chainsaw; lists and expressions would not.
fn selects(selector: &Yaml, object: &Value) -> Result<bool> {
    fn check(node: &Yaml) -> Result<()> {
        let is_computed = |text: &str| source(text).is_some() || text.starts_with(['~', '\\']) || text.contains("->");
        if node.is_list() || node.json().is_null() || node.json().as_str().is_some_and(is_computed) {
            return Err(node.error("a `match` is converted only if it has plain keys and values"));
        }
        node.entries().try_for_each(
            |(key, at, value)| if is_computed(&key) { Err(not_converted(&key, &at)) } else { check(&value) },
        )
    }
    check(selector)?;
    check_keys(&selector.json(), &selector.at())?;
    if let Some(namespace) = selector.get("metadata").and_then(|metadata| metadata.get("namespace"))
        && object["metadata"]["namespace"].is_null()
    {
        return Err(namespace.error("this object's namespace is not known before the test runs"));
    }
    Ok(Pattern::new(selector.json()).map_err(|message| selector.error(message))?.matches(object))
}

/// Whether it says how a text ends, and not with a line's end. chainsaw counts that, and `stdout` does not.
fn ends_mid_line(text: &Value) -> bool {
    let ending = text["$exactly"].as_str().or_else(|| text["$regex"].as_str()?.strip_suffix('$'));
    ending.is_some_and(|ending| !ending.ends_with(['\r', '\n', '\\']))
}

/// Adds a program's `check` to what is expected of it.
pub fn expect_of(run: &mut Run, check: &Yaml, bindings: &Bindings) -> Result<()> {
    // With a check, the exit code counts only as far as that says.
    run.allow_failure();
    let (mut failures, mut texts) = (Vec::new(), [("stdout", Vec::new()), ("stderr", Vec::new())]);
    for (variable, claim) in claims(check, &["error", "stdout", "stderr"], bindings)? {
        match (texts.iter_mut().find(|(name, _)| *name == variable), claim) {
            (Some((_, texts)), Claim::Says(text)) => {
                let no_line_end = ends_mid_line(&text).then(|| json!({"$not": {"$regex": r"[\r\n]$"}}));
                texts.extend([text].into_iter().chain(no_line_end));
            }
            (None, Claim::IsSet(fails)) => failures.push(if fails { json!({"$not": 0}) } else { 0.into() }),
            (None, Claim::Says(text)) => {
                let code =
                    text["$exactly"].as_str().and_then(|text| text.strip_prefix("exit status ")?.parse::<u8>().ok());
                failures
                    .push(code.ok_or_else(|| check.error("of a program's error, only its exit code is known"))?.into());
            }
            (Some(_), Claim::IsSet(true)) => {}
            (Some(_), Claim::IsSet(false)) => return Err(check.error("a program's output is never null")),
        }
    }
    match &failures[..] {
        [] => {}
        [code] if *code == 0 => drop(run.expect.shift_remove("exitCode")),
        [code] => run.expect["exitCode"] = code.clone(),
        _ => return Err(check.error("`exitCode` takes one check")),
    }
    for (name, mut texts) in texts.into_iter().filter(|(_, texts)| !texts.is_empty()) {
        run.expect.insert(name.to_owned(), if texts.len() == 1 { texts.remove(0) } else { texts.into() });
    }
    Ok(())
}
