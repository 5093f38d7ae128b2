//! Decodes the actions that take a map of their own.

use kubetrial_model::{Action, Change, PodChange, Run, Source, Subresource};

use super::expect::lasting;
use super::placement::selector;
use super::source::{command, patch, source};
use super::{Fields, Result};
use crate::grammar::{PHASES, PODS, RUN, SUBRESOURCES, UPDATE};
use crate::yaml::Node;

pub(super) fn update(node: &Node) -> Result<Action<Source>> {
    use Subresource::*;
    let fields = node.fields(&UPDATE)?;
    Ok(Action::Update {
        target: fields.filled("target", Node::reference)?,
        change: match fields.one_of(&["patch", "with"])? {
            "patch" => Change::Patch(fields.required("patch", patch)?),
            _ => Change::Replace(fields.required("with", source)?),
        },
        subresource: fields
            .filled("subresource", |name| name.word(SUBRESOURCES, [Status, Scale, EphemeralContainers, Resize]))?,
    })
}

pub(super) fn pods(node: &Node) -> Result<Action<Source>> {
    let fields = node.fields(&PODS)?;
    let target = fields.filled("target", selector)?;
    if fields.one_of(&["phase", "ready"])? == "ready" {
        fields.forbid(&["exitCode"], "belongs with `phase`")?;
        return Ok(Action::Pods { target, change: PodChange::Ready(fields.required("ready", Node::flag)?) });
    }
    let has_failed = fields.required("phase", |phase| phase.word(PHASES, [false, true]))?;
    let code = |code: &Node| u8::try_from(code.count()?).map_err(|_| code.expected("an exit code, from 0 to 255"));
    let code = fields.written("exitCode", code)?.unwrap_or(has_failed.into());
    if has_failed == (code == 0) {
        return Err(fields.error("exitCode", "a pod has `Succeeded` if its `exitCode` is 0, and otherwise `Failed`"));
    }
    Ok(Action::Pods { target, change: PodChange::Exit(code) })
}

pub(super) fn run(node: &Node) -> Result<Action<Source>> {
    decode_run(node.fields(&RUN)?).map(Action::Run)
}

/// Decodes a `run` step or a `build`.
pub(super) fn decode_run(fields: Fields) -> Result<Run> {
    let mut program = command(fields)?;
    program.dir = fields.written("dir", Node::path)?.unwrap_or(program.dir);
    Ok(Run { program, timeout: fields.written("timeout", lasting)? })
}
