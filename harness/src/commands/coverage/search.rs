//! The search of `--fill`, on a cluster that has only the CRDs: a case for each untested rule, and defects of any rule.

use itertools::Itertools;
use kubetrial_model::{Failure, Inquiry, Json};
use kubetrial_witness::Server;
use kubetrial_witness::diff::has_conversion_webhook;
use kubetrial_witness::fill::{Miss, Search, Trip};
use serde_json::Value;

use super::measure::Measured;
use super::rules::{RuleScope, Segment};
use super::{Findings, defects};
use crate::session::ClusterArgs;
use crate::witnesses::{CrdServer, with_storage_version};

/// Searches the rules at the indexes `entries` for defects, and records those that reproduce in the suite. Returns a
/// trip for each of the `untested` ones, with its index, or else sets its `unfilled`.
pub fn search_rules(
    measured: &Measured,
    entries: &[usize],
    untested: &[usize],
    samples: &[Value],
    args: &ClusterArgs,
    findings: &mut Findings,
) -> Result<Vec<(usize, Trip)>, Failure> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let scoped = entries.iter().filter_map(|&entry| {
        let rule = &findings.rules[entry].rule;
        let scope = rule.scope.as_ref()?;
        let crd = measured.installed.owner(&rule.owner)?;
        let version = scope.api_version.rsplit('/').next()?.to_owned();
        Some(((crd, version), (entry, (get_field(scope), crd.object.pointer(&rule.pointer)?))))
    });
    let scoped = scoped.collect_vec();
    let crds = scoped.iter().map(|((crd, _), _)| *crd).unique_by(|crd| crd.object.name()).cloned().collect();
    let server = CrdServer::open(crds, &measured.suite.cluster, args)?;
    let mut trips = Vec::new();
    let mut defects = Vec::new();
    for rules in scoped.chunk_by(|((one, a), _), ((other, b), _)| std::ptr::eq(*one, *other) && a == b) {
        let (crd, version) = &rules[0].0;
        // Without its webhook, an object would lose the fields that the storage version lacks.
        if has_conversion_webhook(&crd.object) && crd.object["spec"]["versions"].items().len() > 1 {
            let upgrade = vec![with_storage_version(crd, version)];
            if let Some(refusal) = server.inquire(Inquiry { attempts: Vec::new(), upgrade })?.upgrade.first() {
                return Err(refusal.unexpected().during(&format!("making {version} the storage version")));
            }
        }
        let search = Search::new(&crd.object, version, samples, &server)?;
        let (entries, targets): (Vec<_>, Vec<_>) = rules.iter().map(|(_, rule)| rule.clone()).unzip();
        for (entry, found) in entries.into_iter().zip(search.find_defects(&targets)?) {
            defects.extend(found.into_iter().map(|defect| (entry, defect)));
        }

        let open = rules.iter().filter(|(_, (entry, _))| untested.contains(entry));
        let (entries, targets): (Vec<_>, Vec<_>) = open.map(|(_, rule)| rule.clone()).unzip();
        for (entry, trip) in entries.into_iter().zip(search.find_trips(&targets)?) {
            match trip {
                Ok(trip) => trips.push((entry, trip)),
                Err(miss) => findings.rules[entry].unfilled = Some(describe_miss(miss).into()),
            }
        }
    }
    drop(server);
    for (entry, defect) in defects::reproduce(measured.suite, defects, args)? {
        findings.rules[entry].defects.push(defect);
    }
    Ok(trips)
}

fn describe_miss(miss: Miss) -> &'static str {
    match miss {
        Miss::NoSample => "no object of this kind was admitted: add a case with one",
        Miss::NoChange => "no change was found that only this rule refuses",
    }
}

/// The field at which a rule is evaluated, with `[*]` for items.
pub fn get_field(scope: &RuleScope) -> kubetrial_witness::Path {
    let segment = |segment: &Segment| match segment {
        Segment::Property(name) => kubetrial_witness::Segment::Key(name.clone()),
        Segment::Element => kubetrial_witness::Segment::Each,
    };
    scope.path.iter().map(segment).collect()
}
