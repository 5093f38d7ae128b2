//! When each object of a source is written, where some are a chart's: CRDs, the hooks before, the release, the hooks
//! after, and then the hooks that Helm would not run now.

use itertools::Itertools;
use kubetrial_model::{Hook, INSTALL_PHASES, Json, Manifest, kind};

use super::retention::{Retention, decide_retention};
use crate::actor::order::{self, RuleOrder};

#[derive(Clone, Copy)]
pub struct Turn<'m> {
    pub manifest: &'m Manifest,
    /// The phase, if Helm runs it as a hook now.
    pub phase: Option<&'static str>,
    /// Helm would leave it in the cluster.
    pub remains: bool,
    pub retention: Retention,
}

/// An upgrade has things to do between these.
#[derive(Default)]
pub struct Stages<'m> {
    pub before: Vec<Turn<'m>>,
    pub release: Vec<&'m Manifest>,
    pub after: Vec<Turn<'m>>,
    pub idle: Vec<Turn<'m>>,
}

/// Helm takes nothing in a `crds` folder for a hook.
pub fn is_hook(manifest: &Manifest) -> bool {
    manifest.chart.as_ref().is_some_and(|origin| !origin.is_from_crds) && !Hook::all_of(&manifest.object).is_empty()
}

fn weight_in(phase: &str, manifest: &Manifest) -> Option<i64> {
    manifest.chart.as_ref().filter(|origin| !origin.is_from_crds)?;
    Hook::turns_of(manifest).iter().filter(|hook| hook.phase == phase).map(|hook| hook.weight).min()
}

impl<'m> Stages<'m> {
    /// A hook of both phases has the first turn only.
    pub fn of(manifests: impl IntoIterator<Item = &'m Manifest>, [before, after]: [&'static str; 2]) -> Self {
        let mut stages = Self::default();
        let manifests: Vec<&Manifest> = manifests.into_iter().collect();
        let get_turn = |manifest, phase| Turn {
            manifest,
            phase,
            remains: Hook::remains_after(manifest, [before, after]),
            retention: decide_retention(manifest, phase, [before, after], &manifests),
        };
        let mut idle = Vec::new();
        for &manifest in &manifests {
            if weight_in(before, manifest).is_some() {
                stages.before.push(get_turn(manifest, Some(before)));
            } else if !is_hook(manifest) {
                stages.release.push(manifest);
            } else if weight_in(after, manifest).is_some() {
                stages.after.push(get_turn(manifest, Some(after)));
            } else {
                idle.push(manifest);
            }
        }
        stages.idle = order::sorted(idle, RuleOrder::AsWritten).into_iter().map(|hook| get_turn(hook, None)).collect();
        // Helm sorts by weight and name. Only where both are equal does its order of kinds remain.
        for (turns, phase) in [(&mut stages.before, before), (&mut stages.after, after)] {
            turns.sort_by_cached_key(|turn| (weight_in(phase, turn.manifest), turn.manifest.object.name()));
        }
        stages
    }
}

pub fn in_order<'m>(manifests: impl IntoIterator<Item = &'m Manifest>, rules: RuleOrder) -> Vec<Turn<'m>> {
    order::sorted(manifests, rules)
        .into_iter()
        .map(|manifest| Turn { manifest, phase: None, remains: true, retention: Retention::Visible })
        .collect()
}

/// Only a chart's `pre-install` hooks divide a source. On each side of them, objects are sorted as in any source.
pub fn of_install(manifests: &[Manifest], rules: RuleOrder) -> Vec<Turn<'_>> {
    let (mut turns, mut open, mut after, mut idle) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (_, part) in
        &manifests.iter().chunk_by(|manifest| manifest.chart.as_ref().map(|it| (&it.release, &manifest.at)))
    {
        let mut stages = Stages::of(part, INSTALL_PHASES);
        if !stages.before.is_empty() {
            open.extend(
                stages.release.extract_if(.., |it| it.chart.as_ref().is_some_and(|origin| origin.is_from_crds)),
            );
            turns.extend(in_order(open.drain(..), rules));
            turns.extend(after.drain(..).chain(stages.before));
        }
        open.extend(stages.release);
        after.extend(stages.after);
        idle.extend(stages.idle);
    }
    turns.extend(in_order(open, rules).into_iter().chain(after).chain(idle));
    turns.sort_by_key(|turn| rules == RuleOrder::Last && turn.manifest.object.group() == kind::ADMISSION);
    turns
}

#[cfg(test)]
mod tests {
    use kubetrial_model::{ChartOrigin, Release};
    use serde_json::json;

    use super::*;

    /// Each is a template, a kind, a name, phases and a weight. `-` is none.
    fn order(objects: &[&str]) -> String {
        let manifest = |line: &&str| {
            let words: Vec<&str> = line.split(' ').map(|word| if word == "-" { "" } else { word }).collect();
            let annotations = json!({"helm.sh/hook": words[3], "helm.sh/hook-weight": words[4]});
            let metadata = json!({"name": words[2], "annotations": annotations});
            let origin = ChartOrigin {
                release: Release { name: "r".into(), namespace: "n".into(), helm: Default::default() },
                template: words[0].into(),
                is_from_crds: words[0] == "crds",
                stands_in_for: Vec::new(),
                stored_size: None,
            };
            let api_version = if words[1] == kind::POLICY.name { kind::POLICY.api_version() } else { "v1".into() };
            let object = json!({"apiVersion": api_version, "kind": words[1], "metadata": metadata});
            Manifest { object, at: Default::default(), chart: (!words[0].is_empty()).then(|| origin.into()) }
        };
        let manifests: Vec<Manifest> = objects.iter().map(manifest).collect();
        of_install(&manifests, RuleOrder::AsWritten).iter().map(|turn| turn.manifest.object.name()).join(" ")
    }

    #[test]
    fn hooks_go_by_weight_then_by_name_around_the_release() {
        let chart = [
            "- Secret listed-first - -",
            "crds Thing definition pre-delete -",
            "t ConfigMap release - -",
            "t ServiceAccount test test -",
            "t ServiceAccount after post-install -9",
            "t ServiceAccount job-account pre-install heavy",
            "t Pod job post-install,pre-install -",
            "t Pod ten pre-install 10",
            "t Pod two Pre-Install 2",
            "t Pod first pre-install -1",
        ];
        assert_eq!(order(&chart), "listed-first definition first job job-account two ten release after test");
    }

    #[test]
    fn a_release_keeps_helms_order_and_its_policy_precedes_only_what_is_listed_later() {
        let source = [
            "- Pod earlier - -",
            "t Pod workload - -",
            "t RuntimeClass class - -",
            "t ValidatingAdmissionPolicy policy - -",
            "t Widget resource - -",
            "- ConfigMap later - -",
            "- Namespace namespace - -",
        ];
        assert_eq!(order(&source), "namespace earlier workload class resource policy later");
    }

    #[test]
    fn an_annotation_means_nothing_outside_a_chart() {
        assert_eq!(order(&["- Pod hook pre-install -", "- ServiceAccount account - -"]), "account hook");
    }
}
