//! `--upgrade-from`: installs the old chart and upgrades it to the audited one, with the same values. No workload is
//! edited, since an edit could hide just what the server refuses to change.

use std::path::Path;

use kubetrial_engine::plan::{CasePlan, ClusterInfo, Rendered};
use kubetrial_engine::render::{self, Context};
use kubetrial_model::{Action, Failure, HelmSource, HelmUpgrade, Json, Manifest, Source, SourcePart, StepFacts, kind};
use serde_json::Value;

use super::prepare::Prepared;
use super::{crds, subject};
use crate::session::Session;

/// `plan` is that of the audit itself, in a new namespace.
pub fn survey(
    session: &Session,
    mut plan: CasePlan,
    new: &HelmSource,
    old: &Path,
    prepared: &Prepared,
) -> Result<StepFacts, Failure> {
    let old = subject::chart_source(HelmSource { chart: old.to_owned(), ..new.clone() });
    let upgrade = subject::chart_source(HelmSource { upgrades: vec![HelmUpgrade::default()], ..new.clone() });
    let given = prepared
        .given
        .iter()
        .map(|it| subject::located(SourcePart::Inline(it.object.clone().into()), it.at.file.clone()));
    plan.scenario.given =
        Some(Rendered::Later(Source { parts: given.chain(old.parts.clone()).collect(), ..old.clone() }));
    plan.scenario.steps[0].action = Action::Upgrade(Rendered::Later(upgrade.clone()));
    plan.scenario.nodes.clear();

    let old_crds = std::cell::RefCell::new(Vec::<Manifest>::new());
    let facts = session.facts_rendering(&plan, |source, context| {
        // The chart sees the APIs of the old one's CRDs, installed or not.
        let mut api_versions = context.cluster.api_versions.clone();
        api_versions.extend(old_crds.borrow().iter().flat_map(render::api_versions_of));
        let cluster = &ClusterInfo { api_versions, ..context.cluster.clone() };
        let mut objects = match render::source(source, &Context { cluster, ..*context })? {
            Rendered::Objects(objects) if *source == old || *source == upgrade => objects,
            other => return Ok(other),
        };
        if *source == old {
            old_crds.replace(objects.iter().filter(|it| kind::CRD.describes(&it.object)).cloned().collect());
        }
        let (both, old_crds) = (objects.clone(), old_crds.borrow());
        let all: Vec<&Value> =
            both.iter().chain(&prepared.rendered).chain(&prepared.given).map(|it| &it.object).collect();
        let may_be_refused = |name: &str| {
            let [old, new] = [&*old_crds, &prepared.rendered].map(|all| fixed_parts(all, name));
            old.zip(new).is_some_and(|(old, new)| old != new)
        };
        objects.retain(|Manifest { object, .. }| {
            !crds::lacks_definition(object, &all, session.info())
                && (!crds::is_unused(object, &all) || may_be_refused(object.name()))
        });
        objects.iter_mut().for_each(|manifest| crds::drop_descriptions(&mut manifest.object));
        Ok(Rendered::Objects(objects))
    });
    facts.map_err(|mut failure| {
        let is_old = failure.context.iter().any(|during| during == "given");
        failure.context.clear();
        failure.during(if is_old { "--upgrade-from: the old chart cannot be installed" } else { "--upgrade-from" })
    })
}

/// What the server may refuse to change in the CRD of this name.
fn fixed_parts<'a>(objects: &'a [Manifest], name: &str) -> Option<Vec<&'a Value>> {
    let crd = objects.iter().map(|it| &it.object).find(|it| kind::CRD.describes(it) && it.name() == name)?;
    let versions = crd["spec"]["versions"].items().iter().map(|version| &version["name"]);
    Some([&crd["spec"]["scope"], &crd["spec"]["names"]].into_iter().chain(versions).collect())
}
