//! A split run must be whole: a missing shard would only make the table shorter, and greener.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use kubetrial_report::json::{Run, Shard};
use kubetrial_report::one_line;

/// How many missing shards an error names.
const MOST_NAMED: usize = 10;

pub fn check(runs: &[(&PathBuf, Run)]) -> anyhow::Result<()> {
    let mut splits: BTreeMap<String, Vec<(Shard, &PathBuf)>> = BTreeMap::new();
    for (file, run) in runs {
        let Some(shard) = run.shard else { continue };
        let version = run.kubernetes.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        splits.entry(one_line(&format!("{}{version}", run.backend))).or_default().push((shard, file));
    }
    splits.iter().try_for_each(|(cluster, shards)| check_split(cluster, shards))
}

fn check_split(cluster: &str, shards: &[(Shard, &PathBuf)]) -> anyhow::Result<()> {
    let (Shard { count, .. }, first) = shards[0];
    let mut files = BTreeMap::new();
    for &(shard, file) in shards {
        let (index, file) = (shard.index, file.display().to_string());
        ensure!(
            shard.count == count,
            "the run on {cluster} is split in {count} in {}, but in {} in {file}",
            first.display(),
            shard.count
        );
        ensure!((1..=count).contains(&index), "{file} holds shard {index}/{count}, which cannot be");
        if let Some(other) = files.insert(index, file.clone()) {
            bail!("shard {index}/{count} of the run on {cluster} is given twice: in {other} and in {file}");
        }
    }
    let missing = (1..=count).filter(|index| !files.contains_key(index)).take(MOST_NAMED);
    let missing: Vec<_> = missing.map(|index| format!("{index}/{count}")).collect();
    let more = if files.len() + missing.len() < count { " and more" } else { "" };
    ensure!(missing.is_empty(), "the run on {cluster} is missing shard {}{more}", missing.join(", "));
    Ok(())
}
