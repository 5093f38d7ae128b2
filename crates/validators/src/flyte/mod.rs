//! Flyte's sidecar task: <https://github.com/flyteorg/flyte/issues/417>.

mod task;

use crate::Rules;
use crate::shell::command;

pub fn run(rules: Rules) -> anyhow::Result<()> {
    let task: task::Task = command::read("-".as_ref())?;
    command::print(&task.pod(rules)?)
}
