//! `kubetrial schema`: prints the format's JSON Schema, so that editors can complete and check files.

use kubetrial_format::{FileKind, json_schema};

use super::Exit;

/// Print the JSON Schema of scenario and suite files, for editors
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubetrial schema > kubetrial.schema.json\n  kubetrial schema suite")]
pub struct Args {
    /// The kind of file to describe. Without it, the schema fits both.
    #[arg(value_enum)]
    kind: Option<SchemaKind>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum SchemaKind {
    /// A *.scenario.yaml file.
    Scenario,
    /// A kubetrial.yaml file.
    Suite,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let kind = args.kind.map(|kind| match kind {
        SchemaKind::Scenario => FileKind::Scenario,
        SchemaKind::Suite => FileKind::Suite,
    });
    kubetrial_report::print_result(&format!("{:#}\n", json_schema(kind)))?;
    Ok(Exit::Passed)
}
