//! `kubetrial init`: writes a first suite from a project's CRDs, samples and charts. It tries each case first, so that
//! a new user starts from a passing run.

mod charts;
mod crds;
mod draft;
mod operator;
mod project;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kubetrial_engine::Needs;
use kubetrial_format::json_schema;
use kubetrial_report::{count, one_line, print, relative};

use self::draft::{Draft, DraftSuite};
use self::project::Project;
use super::Exit;
use crate::parallel::in_parallel;
use crate::paths::real_path;
use crate::session::ClusterArgs;
use crate::shell;

const SCHEMA_FILE: &str = "kubetrial.schema.json";

type SuiteWriter<'a> = Box<dyn FnOnce(&mut Draft) + Send + 'a>;

const EXAMPLE: [(&str, &str); 4] = [
    ("kubetrial.yaml", include_str!("example/suite.yaml.in")),
    ("crd.yaml", include_str!("example/crd.yaml.in")),
    ("backup.scenario.yaml", include_str!("example/backup.yaml.in")),
    ("placement.scenario.yaml", include_str!("example/placement.yaml.in")),
];

/// Write a first suite from the CRDs, samples and charts of a project, or else a small example
///
/// It builds the operator, tries each case on a cluster, and leaves out those that fail, saying why. It overwrites nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubetrial init\n  kubetrial init operator --output test/kubetrial")]
pub struct Args {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Where the suites go [default: DIR/scenarios]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Build nothing and start no cluster, and write the cases untried
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let root = real_path(&args.dir)?;
    ensure!(!root.is_file(), "{} is not a folder", args.dir.display());
    let output = real_path(&args.output.clone().unwrap_or_else(|| root.join("scenarios")))?;
    let project = Project::scan(&root);
    let cluster = (!args.no_verify).then_some(&args.cluster);
    let is_free = |name: &str| {
        let path = output.join(name);
        path.symlink_metadata().is_err() || path.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    };

    let mut taken = Vec::new();
    let mut claim_directory = |name: &'static str, has_content: bool| {
        taken.extend((has_content && !is_free(name)).then_some(name));
        (has_content && is_free(name)).then(|| output.join(name))
    };
    let bin_dir = args.cluster.bin_dir.as_deref();
    let mut writers: Vec<SuiteWriter> = Vec::new();
    let project = &project;
    if let Some(dir) = claim_directory("crds", !project.crds.is_empty()) {
        let samples = count(project.samples.values().map(Vec::len).sum(), "sample");
        print(format!("found {} and {samples}", count(project.crds.len(), "CRD")));
        writers.push(Box::new(move |draft| {
            let bench = DraftSuite::open(dir, &project.crd_paths(), Needs::default(), cluster, draft);
            crds::write(project, &bench, draft);
            cluster.inspect(|_| print("tried the CRDs and their samples"));
        }));
    }
    if let Some(dir) = claim_directory("charts", !project.charts.is_empty()) {
        print(format!("found {}", count(project.charts.len(), "chart")));
        writers.push(Box::new(move |draft| {
            charts::write(project, &dir, cluster, bin_dir, draft);
            cluster.inspect(|_| print("tried the charts"));
        }));
    }
    if let Some(dir) = claim_directory("operator", !project.crds.is_empty()) {
        writers.push(Box::new(move |draft| operator::write(project, &dir, cluster, bin_dir, draft)));
    }
    // Each suite has its own cluster, and mostly waits for it.
    let mut draft = Draft::default();
    let write_suite = |write: SuiteWriter| {
        let mut part = Draft::default();
        write(&mut part);
        part
    };
    for part in in_parallel(writers.len(), writers, write_suite) {
        draft.append(part);
    }
    let has_nothing = draft.files.is_empty() && is_free("crds") && is_free("charts");
    if let Some(dir) = claim_directory("example", has_nothing) {
        print("found no CRD and no chart to test, so here is an example");
        draft.files.extend(EXAMPLE.map(|(name, text)| (dir.join(name), text.to_owned())));
    }

    for note in &draft.notes {
        print(one_line(note));
    }
    for name in taken {
        print(format!("kept {}, which exists", relative(&output.join(name))));
    }
    if draft.files.is_empty() {
        print("nothing to add; `--output DIR` writes the suites anew elsewhere");
        return Ok(Exit::Passed);
    }
    if is_free(SCHEMA_FILE) {
        draft.files.push((output.join(SCHEMA_FILE), format!("{:#}\n", json_schema(None))));
    }
    for (file, text) in &draft.files {
        create(file, text).with_context(|| format!("cannot write {}", relative(file)))?;
        print(format!("wrote {}", relative(file)));
    }
    print(format!("\nNext: kubetrial run {}", shell::quote(&relative(&output))));
    Ok(Exit::Passed)
}

fn create(file: &Path, text: &str) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut created = std::fs::File::create_new(file)?;
    if file.ends_with("kubetrial.yaml") || file.to_string_lossy().ends_with(".scenario.yaml") {
        writeln!(created, "# yaml-language-server: $schema=../{SCHEMA_FILE}")?;
    }
    created.write_all(text.as_bytes())
}
