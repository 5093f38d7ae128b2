//! Decodes `expect` into checks, and refuses one that would check nothing, as it would pass whatever happened.

use std::time::Duration;

use kubetrial_model::{
    Action, COUNT, Check, ConditionCheck, Denied, EventCheck, Expect, Pattern, Source, Stream, User, Validator,
};

use super::access::access;
use super::nodes::KnownNodes;
use super::pattern::{
    condition_status, is_operator, message, name_pattern, number_pattern, object, partial_object, text_pattern,
};
use super::placement::placement;
use super::{Fields, Result};
use crate::grammar::{CONDITION, DENIED, EVENT, EXPECT, VALIDATORS};
use crate::yaml::{Node, Scalar};
use crate::{LoadError, limits};

pub(super) fn expect(node: &Node, action: &Action<Source>, user: Option<&User>, fleet: &KnownNodes) -> Result<Expect> {
    let fields = node.fields(&EXPECT)?;
    let items =
        |key, check: &dyn Fn(&Node) -> Result<Check>| fields.filled_list(key, |item| Ok(item.locate(check(item)?)));
    let whole = |key, check: Option<Check>| Vec::from_iter(check.map(|check| fields.place(key).locate(check)));
    let checks = [
        whole("denied", fields.filled("denied", denied)?.map(Check::Denied)),
        whole("warnings", fields.written("warnings", |list| list.list(message))?.map(Check::Warnings)),
        whole("exitCode", fields.written("exitCode", exit_code)?),
        items("stdout", &|item| Ok(Check::Printed(Stream::Stdout, message(item)?)))?,
        items("stderr", &|item| Ok(Check::Printed(Stream::Stderr, message(item)?)))?,
        items("conditions", &|item| condition(item).map(Check::Condition))?,
        items("events", &|item| event(item).map(Check::Event))?,
        items("objects", &object)?,
        items("absent", &absent)?,
        items("placement", &|item| placement(item, fleet).map(Check::Placement))?,
        items("can", &|item| access(item, true, user).map(Check::Access))?,
        items("cannot", &|item| access(item, false, user).map(Check::Access))?,
        whole("handled", fields.written("handled", handled)?),
        whole("quiet", fields.written("quiet", lasting)?.map(Check::Quiet)),
    ];
    let (within, hold) = (fields.written("within", wait)?, fields.written("for", lasting)?);
    let expect = Expect { at: node.at(), checks: checks.into_iter().flatten().collect(), within, hold };
    match fields.written("admitted", Node::flag)? {
        Some(false) => {
            let message =
                "`admitted: false` would hold for any refusal, even a typo's: write `denied` with its message";
            return Err(fields.error("admitted", message));
        }
        Some(true) => fields.forbid(&["denied"], "contradicts `admitted: true`")?,
        None => {}
    }
    check_substance(node, &expect, fields, action)?;
    Ok(expect)
}

fn check_substance(node: &Node, expect: &Expect, fields: Fields, action: &Action<Source>) -> Result<()> {
    if expect.checks.is_empty() && !fields.has("admitted") {
        return Err(node.error("this `expect` checks nothing: it says how long to wait, but not for what"));
    }
    let shows_progress = expect.checks.iter().any(|check| check.shows_progress());
    let may_remove = matches!(action, Action::Delete(_) | Action::Upgrade(_) | Action::Drain(_) | Action::Run(_));
    if !shows_progress && expect.hold.is_none() && !may_remove {
        let why = "alone would hold before any controller has acted: add `for` (such as `for: 2s`), \
                   or a condition, event or object that shows that it has";
        fields.forbid(&["absent"], why)?;
        if let Some(check) = expect.checks.iter().find(|check| matches!(check.value, Check::Count { .. })) {
            return Err(LoadError { at: check.at.clone(), message: format!("a `$count` that may be 0 {why}") });
        }
    }
    if expect.looks_back() && *action == Action::Observe {
        return Err(node.error("`$changed` compares with the time before an action, and this has none"));
    }
    if expect.checks.iter().any(|check| matches!(&check.value, Check::Denied(denied) if denied.of.is_none())) {
        fields.forbid(&["handled"], "cannot hold beside `denied`: the operator never sees a refused object")?;
    }
    if !matches!(action, Action::Run(_)) {
        fields.forbid(&["exitCode", "stdout", "stderr"], "needs a step with `run`")?;
    }
    match action {
        Action::Observe => fields.forbid(
            &["admitted", "denied", "warnings", "quiet", "handled"],
            "needs an `input` or another action beside it",
        ),
        Action::Run(_) => {
            if !expect.observes() {
                fields.forbid(&["for"], "has nothing to watch: the program runs once")?;
            }
            let why = "needs a step that sends an object; a program has `exitCode`, `stdout` and `stderr`";
            fields.forbid(&["admitted", "denied", "warnings"], why)
        }
        Action::Nodes(_) | Action::Pods { .. } => {
            fields.forbid(&["denied", "warnings"], "needs a step that sends an object: `input`, `update` or `delete`")
        }
        _ => Ok(()),
    }
}

fn exit_code(node: &Node) -> Result<Check> {
    let code = number_pattern(node)?;
    let is_possible = (0..=u8::MAX).any(|number| code.matches(&number.into()));
    is_possible.then_some(Check::ExitCode(code)).ok_or_else(|| node.error("no exit code, from 0 to 255, matches this"))
}

fn absent(node: &Node) -> Result<Check> {
    match node.entry(COUNT) {
        Some(count) => Err(count.key.error("`absent` means a `$count` of 0: for another, move this to `objects`")),
        None => partial_object(node).map(Check::Absent),
    }
}

fn handled(node: &Node) -> Result<Check> {
    let vague =
        || node.error("`handled: false` would hold for any fault: expect the condition or event that tells of it");
    node.flag()?.then_some(Check::Handled).ok_or_else(vague)
}

fn wait(node: &Node) -> Result<Duration> {
    match node.duration()? {
        duration if duration > limits::WAIT => Err(node.error("this is longer than the limit of 24h for a wait")),
        duration => Ok(duration),
    }
}

pub(super) fn lasting(node: &Node) -> Result<Duration> {
    wait(node).and_then(|time| if time.is_zero() { Err(node.error("a time of zero checks nothing")) } else { Ok(time) })
}

fn denied(node: &Node) -> Result<Denied> {
    use Validator::*;
    if let Some(Scalar::Bool(is_denied)) = node.scalar() {
        return is_denied
            .then(Denied::default)
            .ok_or_else(|| node.error("for `denied: false`, write `admitted: true`"));
    }
    if !node.is_map() || is_operator(node) {
        return Ok(Denied { message: Some(message(node)?), ..Denied::default() });
    }
    let fields = node.fields(&DENIED)?;
    let validators = [Schema, Cel, Webhook, Policy, Plugin, Command, Strict, Rbac, Error];
    let is_of_each = node.get("of").and_then(Node::scalar_text).is_some_and(|of| of.eq_ignore_ascii_case("each"));
    let of = |of: &Node| of.reference().map_err(|_| of.expected("Kind/name, such as Deployment/web, or `each`"));
    let denied = Denied {
        message: fields.filled("message", message)?,
        field: fields.filled("field", name_pattern)?,
        code: fields.filled("code", number_pattern)?,
        reason: fields.filled("reason", name_pattern)?,
        by: fields.filled("by", |by| by.word(VALIDATORS, validators))?,
        of: if is_of_each { None } else { fields.filled("of", of)? },
        is_of_each,
    };
    if denied.by == Some(Command) && is_of_each {
        return Err(fields.error("of", "a command that refuses gives no object, so `of: each` could never hold"));
    }
    if denied.by == Some(Command) && denied.message.is_none() {
        return Err(fields.error("by", "`by: command` needs a `message`, since a program can fail for any reason"));
    }
    Ok(denied)
}

fn condition(node: &Node) -> Result<ConditionCheck> {
    let fields = node.fields(&CONDITION)?;
    Ok(ConditionCheck {
        kind: fields.required("type", name_pattern)?,
        status: fields.filled("status", |status| text_pattern(status, &condition_status))?,
        reason: nullable_reason(fields)?,
        message: fields.filled("message", message)?,
        of: fields.filled("of", Node::reference)?,
    })
}

fn event(node: &Node) -> Result<EventCheck> {
    const TYPES: [&str; 2] = ["Normal", "Warning"];
    let fields = node.fields(&EVENT)?;
    if node.is_empty() {
        return Err(node.error("this would hold for any event: give its `reason`, `type` or `message`"));
    }
    Ok(EventCheck {
        kind: fields.filled("type", |kind| text_pattern(kind, &|kind| Ok(kind.word(TYPES, TYPES)?.into())))?,
        reason: nullable_reason(fields)?,
        message: fields.filled("message", message)?,
        of: fields.filled("of", Node::reference)?,
    })
}

fn nullable_reason(fields: Fields) -> Result<Option<Pattern>> {
    let reason = |reason: &Node| text_pattern(reason, &|reason| Ok(reason.text()?.into()));
    fields.entry("reason").map(|entry| reason(&entry.value)).transpose()
}
