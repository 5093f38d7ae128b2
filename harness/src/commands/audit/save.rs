//! `--save`: an audit as a scenario. It expects what a healthy subject would give, so it fails until each
//! finding is mended, and from then on guards against its return.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use itertools::Itertools;
use kubetrial_format::write::flow;
use kubetrial_format::{scenario_stem, suite_files};
use kubetrial_model::{HelmVersion, Node, NodeState, Source, SourcePart};
use serde_json::{Value, json};

use super::findings::{Audit, Audited, Rule};
use super::fleet::AuditNodes;
use super::prepare::{ChartWorkload, Prepared, group};
use super::references::References;
use super::subject::Subject;

const SUITE_FILE: &str = "kubetrial.yaml";
/// What admission gives a pod that says nothing of an unreachable node.
const DEFAULT_TOLERATION_SECONDS: u64 = 300;
const DEFAULT_WITHIN_SECONDS: u64 = 10;

pub struct SaveTarget(PathBuf);

impl SaveTarget {
    /// Refuses early, so that nobody waits for a cluster for nothing.
    pub fn new(file: &Path, subject: &Subject) -> anyhow::Result<Self> {
        let is_scenario = scenario_stem(file).is_some();
        let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let better = file.with_extension(if is_scenario { "yaml" } else { "scenario.yaml" });
        ensure!(is_scenario && !is_json, "--save writes a *.scenario.yaml file: try --save {}", better.display());
        ensure!(file.symlink_metadata().is_err(), "{} exists already, and --save overwrites nothing", file.display());
        let beside = file.with_file_name(".").read_dir().into_iter().flatten().flatten();
        let mut beside = beside.map(|entry| file.with_file_name(entry.file_name()));
        if let Some(twin) = beside.find(|other| scenario_stem(other) == scenario_stem(file)) {
            bail!("{} exists already, and its tests would have the same names: choose another name", twin.display());
        }
        ensure!(
            subject.piped.is_none(),
            "a scenario cannot read standard input: put the manifests in a file to use --save"
        );
        Ok(Self(file.into()))
    }

    /// Returns what to tell the user.
    pub fn write(&self, draft: &SavedScenario) -> anyhow::Result<String> {
        let shown = self.0.display();
        let parent = self.0.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let dir = std::fs::create_dir_all(parent).and_then(|()| parent.canonicalize());
        let dir = dir.with_context(|| format!("cannot make the folder of {shown}"))?;
        create(&self.0, &draft.text(&dir))?;
        let mut written = shown.to_string();
        if dir.ancestors().all(|dir| suite_files(dir).is_empty()) {
            let suite = self.0.with_file_name(SUITE_FILE);
            let cluster = draft.helm.map(|version| format!("cluster: {{helm: {}}}\n", version as u8));
            create(&suite, &format!("description: Where the workloads may run.\n{}", cluster.unwrap_or_default()))?;
            written += &format!(" and {}", suite.display());
        }
        Ok(format!("wrote {written}; run it with: kubetrial run {shown}"))
    }
}

fn create(file: &Path, text: &str) -> anyhow::Result<()> {
    let written = std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))
}

pub struct SavedScenario<'a> {
    pub audit: &'a Audit,
    pub subject: &'a Subject,
    pub prepared: &'a Prepared,
    pub fleet: &'a AuditNodes,
    pub namespace: &'a str,
    pub helm: Option<HelmVersion>,
}

impl SavedScenario<'_> {
    fn text(&self, dir: &Path) -> String {
        let mut lines = vec![
            "description: Every workload runs on the healthy nodes that are meant for it.".to_owned(),
            "nodes:".into(),
        ];
        lines.extend(self.fleet.members.iter().map(|member| format!("  - {}", flow(&node(&member.node)))));

        let mut given = self.subject.given.as_ref().map(|source| sources(source, dir)).unwrap_or_default();
        given.extend(self.stand_in_definitions());
        if !given.is_empty() {
            lines.push("given:".into());
            lines.extend(given.iter().map(|source| format!("  - {}", flow(source))));
        }
        lines.push(match sources(&self.subject.input, dir).as_slice() {
            [source] => format!("input: {}", flow(source)),
            several => format!("input: {}", flow(&json!(several))),
        });

        let (mut shared, mut cases) = (Vec::new(), Vec::new());
        for (workload, audited) in self.prepared.workloads.iter().zip(&self.audit.workloads) {
            let id = &workload.id;
            let namesakes = self.prepared.workloads.iter().filter(|other| other.id == *id).count();
            match self.check(workload, audited) {
                Some(_) if workload.is_unnamed || namesakes > 1 => {
                    shared.push(format!("# {id} has no name of its own to select it by."))
                }
                None => shared.push(format!("# {id} is left out: see the audit's note.")),
                Some(check) if workload.edits.patch.is_empty() || audited.nodes.is_empty() => shared.extend(check),
                // A patch has one target, so each edited workload is a case.
                Some(check) => {
                    let name = format!("{}-{}", id.kind.to_lowercase(), id.name.replace(self.namespace, "namespace"));
                    cases.push(format!("  - name: {}", flow(&json!(name))));
                    cases.push(format!("    target: {}", flow(&json!(id.to_string()))));
                    cases.push("    patch:".into());
                    cases.extend(workload.edits.patch.iter().map(|operation| format!("      - {}", flow(operation))));
                    cases.extend(self.expect(&check, "    "));
                }
            }
        }
        if let Some((old, new)) = self.subject.upgrade_from.as_ref().zip(self.subject.helm()) {
            cases.push("  - name: upgrade".into());
            cases.push(format!("    input: {}", flow(&json!({"helm": {"chart": relative(old, dir)}}))));
            cases.push(format!("    then: {}", flow(&json!([{"upgrade": {"chart": relative(&new.chart, dir)}}]))));
        }
        cases.extend(self.write_policy_case(dir));
        if cases.is_empty() {
            lines.extend(self.expect(&shared, "").into_iter().chain(self.write_objects("")));
        } else {
            lines.extend(["cases:".into(), "  - name: as-rendered".into()]);
            lines.extend(self.expect(&shared, "    ").into_iter().chain(self.write_objects("    ")));
            lines.extend(cases);
        }
        (lines.join("\n") + "\n").replace(self.namespace, "${{ namespace }}")
    }

    fn expect(&self, placement: &[String], indent: &str) -> Vec<String> {
        let has_check = placement.iter().any(|line| !line.starts_with('#'));
        let mut lines = vec![
            format!("{indent}expect:"),
            format!("{indent}  {}", if has_check { "placement:" } else { "admitted: true" }),
        ];
        lines.extend(placement.iter().map(|line| format!("{indent}    {}", line.replace(char::is_control, " "))));
        // A case is judged only once every workload has rolled out, and it edits one at most.
        let delay = self.prepared.workloads.iter().map(|workload| workload.edits.seconds_saved).max().unwrap_or(0);
        lines.extend(
            (delay > 0).then(|| format!("{indent}  within: {}s", delay.saturating_add(DEFAULT_WITHIN_SECONDS))),
        );
        lines
    }

    /// `apply` writes a chart's policies before its workloads, as they are for any later pod or update.
    fn write_policy_case(&self, dir: &Path) -> Vec<String> {
        let denied = self.audit.workloads.iter().filter(|audited| audited.has_finding(Rule::DeniedByOwnPolicy));
        let placement =
            denied.map(|audited| json!({"pods": format!("{}/{}", audited.kind, audited.name)})).collect_vec();
        if placement.is_empty() {
            return Vec::new();
        }
        let step = json!({"apply": sources(&self.subject.input, dir), "expect": {"placement": placement}});
        vec!["  - name: policies-first".into(), "    input: null".into(), format!("    then: {}", flow(&json!([step])))]
    }

    /// The key `objects`. A pod that never gets healthy here would fail it even once the finding is fixed.
    fn write_objects(&self, indent: &str) -> Option<String> {
        let (prepared, namespace) = (self.prepared, self.namespace);
        let workloads = prepared.workloads.iter().zip(&self.audit.workloads);
        let healthy = workloads.filter(|(workload, audited)| {
            audited.unschedulable == 0 && References { prepared, workload, namespace }.unmet().next().is_none()
        });
        let waiting = healthy.clone().filter(|(workload, audited)| {
            audited.has_finding(Rule::NeedsAbsentHook) && workload.edits.patch.is_empty()
        });
        let started = waiting.filter_map(|(workload, _)| {
            let status = match workload.id.kind.as_str() {
                "Pod" => json!({"phase": "Running"}),
                "Job" => json!({"ready": {"$gte": 1}}),
                "DaemonSet" => json!({"numberReady": {"$gte": 1}}),
                "CronJob" => return None,
                _ => json!({"readyReplicas": {"$gte": 1}}),
            };
            Some(json!({"kind": workload.id.kind, "metadata": {"name": workload.id.name}, "status": status}))
        });
        let findings = healthy.flat_map(|(_, audited)| &audited.findings);
        let blocking = findings.filter(|it| it.rule == Rule::BlocksDrain).filter_map(|it| it.cause.as_ref()).unique();
        let status = json!({"disruptionsAllowed": {"$not": 0}});
        let objects = blocking.map(|it| json!({"kind": it.kind, "metadata": {"name": it.name}, "status": status}));
        let objects: Vec<Value> = objects.chain(started).collect();
        (!objects.is_empty()).then(|| format!("{indent}  objects: {}", flow(&json!(objects))))
    }

    /// One entry of `placement`, under a comment for each finding.
    fn check(&self, workload: &ChartWorkload, audited: &Audited) -> Option<Vec<String>> {
        let is_noted = |rule| audited.notes.iter().any(|note| note.rule == rule);
        if is_noted(Rule::PlacementUnknown) || is_noted(Rule::Refused) {
            return None;
        }
        let found = |rule| audited.has_finding(rule);
        let is_placement = |rule| {
            !matches!(
                rule,
                Rule::HookCannotStart
                    | Rule::BlocksDrain
                    | Rule::UpgradeRefused
                    | Rule::NeedsAbsentHook
                    | Rule::DeniedByOwnPolicy
            )
        };
        let guarded = audited.findings.iter().filter(|finding| is_placement(finding.rule));
        let mut lines: Vec<String> = guarded.map(|finding| format!("# Fails while it {}.", finding.message)).collect();
        lines.push(format!("- pods: {}", flow(&json!(workload.id.to_string()))));
        if found(Rule::Refused) {
            return Some(lines);
        }

        let fitted = |name: &str| audited.nodes.iter().any(|row| row.node == name && row.fits);
        let members = self.fleet.members.iter().enumerate();
        let should_fit = members.filter(|(index, member)| {
            let model = if found(Rule::MissesPool) { self.fleet.plain_twin(*index) } else { member };
            fitted(&model.node.name) && !(member.is_broken() && found(Rule::FitsBrokenNode))
        });
        let fits: Vec<&str> = should_fit.map(|(_, member)| member.node.name.as_str()).collect();
        lines.push(format!("  fits: {}", flow(&json!(fits))));
        let is_as_seen = !found(Rule::MissesPool) && !found(Rule::FitsBrokenNode);
        if is_as_seen && !fits.is_empty() && audited.unschedulable > 0 {
            lines.push(format!("  unschedulable: {}", audited.unschedulable));
        }

        // The first is about an unreachable node, and the rest about the pool.
        let evictions = audited.eviction.iter().enumerate().filter_map(|(index, eviction)| {
            let seconds = match index {
                0 if found(Rule::NeverLeavesUnreachableNode) => Some(DEFAULT_TOLERATION_SECONDS),
                0 if matches!(audited.kind.as_str(), "Deployment" | "StatefulSet") => eviction.after_seconds,
                1.. if !fits.is_empty() && !workload.is_test_hook() && !is_noted(Rule::EvictedFromPool) => None,
                _ => return None,
            };
            Some(json!({"taint": eviction.taint, "after": seconds.map_or("never".into(), |seconds| format!("{seconds}s"))}))
        });
        let evictions: Vec<Value> = evictions.collect();
        if !evictions.is_empty() {
            lines.push(format!("  eviction: {}", flow(&json!(evictions))));
        }
        Some(lines)
    }

    /// A scenario cannot leave objects out, so each unknown kind gets a CRD that accepts anything.
    fn stand_in_definitions(&self) -> Vec<Value> {
        let mut kinds: BTreeMap<(&str, &str), Vec<Value>> = BTreeMap::new();
        for (api_version, kind) in self.prepared.unknown.keys() {
            let versions = kinds.entry((group(api_version), kind)).or_default();
            versions.push(json!({
                "name": api_version.rsplit('/').next(),
                "served": true,
                "storage": versions.is_empty(),
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }));
        }
        let definition = |((group, kind), versions): ((&str, &str), Vec<Value>)| {
            let plural = format!("{}s", kind.to_lowercase());
            let mut metadata = json!({"name": format!("{plural}.{group}")});
            if group.ends_with("k8s.io") || group.ends_with("kubernetes.io") {
                metadata["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, a stand-in"});
            }
            json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": metadata,
                "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions},
            })
        };
        kinds.into_iter().map(definition).collect()
    }
}

fn node(node: &Node) -> Value {
    without_empty(json!({
        "name": node.name,
        "state": (node.state != NodeState::Ready).then_some(node.state),
        "taints": node.taints.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "labels": node.labels,
        "capacity": node.capacity,
    }))
}

fn sources(source: &Source, dir: &Path) -> Vec<Value> {
    let part = |part: &SourcePart| match part {
        SourcePart::File(path) => Some(json!({"file": relative(path, dir)})),
        SourcePart::Kustomize(path) => Some(json!({"kustomize": relative(path, dir)})),
        SourcePart::Helm(helm) => Some(json!({"helm": without_empty(json!({
            "chart": relative(&helm.chart, dir),
            "valuesFiles": helm.values_files.iter().map(|file| relative(file, dir)).collect::<Vec<_>>(),
            "values": helm.values,
            "release": helm.release,
            "namespace": helm.namespace,
        }))})),
        SourcePart::Inline(_) | SourcePart::Command(_) | SourcePart::Exclude { .. } => None,
    };
    source.parts.iter().filter_map(|located| part(located)).collect()
}

fn without_empty(mut map: Value) -> Value {
    if let Some(map) = map.as_object_mut() {
        map.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
    map
}

/// The way from `dir`, which is canonical, to `path`.
fn relative(path: &Path, dir: &Path) -> String {
    // A glob does not exist as such, but the folder above it does.
    let resolved = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    let path = path.ancestors().find_map(resolved).unwrap_or(path.into());
    let way = pathdiff::diff_paths(&path, dir).unwrap_or(path);
    if way.as_os_str().is_empty() { ".".into() } else { way.to_string_lossy().into() }
}
