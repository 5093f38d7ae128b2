//! `kubetrial diff`: how the next version of a CRD breaks its users, with a witness for each way.

mod compare;
mod output;
mod save;
mod sources;

use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use kubetrial_format::read_manifests;
use kubetrial_model::{Failure, Manifest, Problem};
use kubetrial_report::{annotate_log, failure_text, one_line, place, print_result};

use self::compare::Releases;
use self::save::SaveFolder;
use self::sources::Crds;
use super::Exit;
use crate::session::ClusterArgs;

/// Show how a new version of CRDs breaks objects that the old one admitted
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubetrial diff git:v1.2.0:config/crd config/crd         against a release
  kubetrial diff old.yaml new.yaml --from samples/*.yaml  and see which of these objects break

Exit codes: 0 no finding; 1 a finding; 2 wrong usage, or a CRD that is refused; 3 no cluster")]
pub struct Args {
    /// The old CRDs: a file, a folder, or git:REF:PATH
    old: PathBuf,
    /// The new CRDs, likewise
    new: PathBuf,
    /// Files or folders with objects to try as they are, and to start the search from
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Print the findings and notes as JSON
    #[arg(long)]
    json: bool,
    /// Write each witness to this new folder, with a scenario that fails until its finding is mended
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let folder = args.save.as_deref().map(SaveFolder::new).transpose()?;
    let releases = Releases::new(Crds::read(&args.old)?, Crds::read(&args.new)?)?;
    let samples = samples(&args.from, &releases)?;
    let outcome = match releases.compare(&samples, &args.cluster) {
        Ok(outcome) => outcome,
        Err(failure) => return give_up(&failure),
    };
    print_result(&(if args.json { output::json } else { output::text }(&outcome, &samples) + "\n"))?;
    annotate_log(output::annotations(&outcome, &samples));
    if let Some((folder, dir)) = folder.zip(args.save).filter(|_| !outcome.findings.is_empty()) {
        folder.write(&outcome, &releases)?;
        eprintln!("{}", one_line(&format!("wrote the witnesses; run them with: kubetrial run {}", dir.display())));
    }
    Ok(if outcome.findings.is_empty() { Exit::Passed } else { Exit::Failed })
}

fn samples(paths: &[PathBuf], releases: &Releases) -> anyhow::Result<Vec<Manifest>> {
    let mut samples = Vec::new();
    for path in paths {
        let read = read_manifests(&std::path::absolute(path)?);
        samples.extend(read.map_err(|error| anyhow!("{}: {}", place(&error.at), error.message))?);
    }
    samples.retain(|sample| releases.describe(&sample.object));
    ensure!(paths.is_empty() || !samples.is_empty(), "--from has no object of a kind that the old CRDs define");
    Ok(samples)
}

fn give_up(failure: &Failure) -> anyhow::Result<Exit> {
    if let (Problem::SetUpRefused(refusal), Some(at)) = (&*failure.problem, &failure.at) {
        let causes: String =
            refusal.causes.iter().map(|cause| format!("\n  {:.600}", one_line(&cause.line()))).collect();
        bail!("{}: the API server refuses this CRD:{causes}", one_line(&place(at)));
    }
    eprintln!("error: {}", failure_text(failure));
    Ok(Exit::Cluster)
}
