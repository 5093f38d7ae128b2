//! Decides what counts against one workload, from where the real scheduler let it fit and what it tolerates.

use kubetrial_cluster::simulate::SimulatedNode;
use kubetrial_judge::explain;
use kubetrial_model::{Effect, Json, Node, NodeState, Taint, WorkloadFacts};
use kubetrial_report::count;
use serde_json::{Value, json};

use super::findings::{Audited, Eviction, NodeFinding, Remark, Rule};
use super::fleet::{AuditNodes, Member};
use super::prepare::ChartWorkload;

fn built_in(key: &str, effect: Effect) -> Taint {
    Taint { key: format!("node.kubernetes.io/{key}"), value: String::new(), effect }
}

pub struct Judge<'a> {
    pub workload: &'a ChartWorkload,
    pub seen: &'a WorkloadFacts,
    pub fleet: &'a AuditNodes,
}

impl Judge<'_> {
    pub fn judge(&self, audited: &mut Audited) -> Vec<Remark> {
        let mut remarks = Vec::new();
        if let Some(why) = &self.seen.pods_refused {
            let why = why.split_once("Error creating: ").map_or(why.as_str(), |(_, cause)| cause);
            remarks.push(Remark::new(Rule::Refused, "has a pod that is refused", [why.into()]));
            if self.seen.pods == 0 {
                return remarks;
            }
        }
        let pool_taints = self.fleet.taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
        let unreachable = built_in("unreachable", Effect::NoExecute);
        if let Some(pod) = &self.seen.pod {
            let eviction = |taint: &Taint| Eviction {
                taint: taint.to_string(),
                after_seconds: explain::evicted_after(pod, taint).map(|after| after.as_secs()),
            };
            audited.eviction = [&unreachable].into_iter().chain(pool_taints.clone()).map(eviction).collect();
        }

        if let Some(why) = &self.seen.fits_unknown {
            remarks.push(Remark::new(
                Rule::PlacementUnknown,
                "is not placed by the scheduler's filters alone",
                [why.clone()],
            ));
        } else {
            let row = |member: &Member| {
                let row = self.seen.nodes.iter().find(|row| row.node == member.node.name);
                let why = row.map(|row| row.why.clone()).unwrap_or_default();
                NodeFinding { node: member.node.name.clone(), fits: row.is_some_and(|row| row.fits), why }
            };
            audited.nodes = self.fleet.members.iter().map(row).collect();
            audited.unschedulable = self.seen.unschedulable;
            let rows: Vec<(&Member, &NodeFinding)> = self.fleet.members.iter().zip(&audited.nodes).collect();
            remarks.extend(self.fits_broken_node(&rows));
            remarks.extend(
                self.selects_no_node(&rows).or_else(|| self.misses_pool(&rows)).or_else(|| self.unschedulable(&rows)),
            );
            if rows.iter().any(|(member, row)| member.in_pool && row.fits) {
                remarks.extend(pool_taints.filter_map(|taint| self.evicted_from_pool(taint)));
            }
        }
        remarks.extend(self.never_leaves(&unreachable));
        remarks
    }

    /// A Windows node among the others would change where they fit. So this takes a node that the scheduler has
    /// accepted, and asks whether the pod's selectors would mind another OS on it.
    pub fn fits_windows(&self, audited: &Audited) -> Option<Remark> {
        let spec = if self.workload.id.kind == "DaemonSet" { &self.workload.pod_spec } else { self.spec() };
        let fitting = self.fleet.members.iter().zip(&audited.nodes).filter(|(_, row)| row.fits);
        let mut as_windows = fitting.map(|(member, _)| {
            let mut node = member.node.clone();
            node.labels.insert("kubernetes.io/os".into(), "windows".into());
            labelled(&node)
        });
        let fits = as_windows.any(|node| explain::unmet_selectors(spec, &node, "").is_empty());
        let asks =
            ["os", "nodeSelector", "affinity"].iter().any(|field| spec[field].to_string().contains(r#""windows""#));
        let mut remark = Remark::new(Rule::FitsWindows, "fits a Windows node without asking for one", []);
        remark.fix = Some("in a cluster with such nodes, add the nodeSelector kubernetes.io/os: linux".into());
        (fits && !asks).then_some(remark)
    }

    /// Whether a toleration names this taint by its key, as nobody does by accident.
    fn is_meant(&self, taint: &Taint) -> bool {
        let mut named = self.spec()["tolerations"].items().iter().filter(|it| it["key"] == taint.key.as_str());
        named.any(|it| explain::toleration_of(&json!({"tolerations": [it]}), taint).is_some())
    }

    /// As admitted, where there is a pod.
    fn spec(&self) -> &Value {
        self.seen.pod.as_ref().map_or(&self.workload.pod_spec, |pod| &pod["spec"])
    }

    fn toleration_of(&self, taint: &Taint) -> Option<Value> {
        explain::toleration_of(self.spec(), taint).cloned()
    }

    fn fits_broken_node(&self, rows: &[(&Member, &NodeFinding)]) -> Option<Remark> {
        let (mut states, mut details, mut blamed) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_meant = true;
        for (state, name, key) in [
            (NodeState::NotReady, "not ready", "not-ready"),
            (NodeState::Unreachable, "unreachable", "unreachable"),
            (NodeState::Cordoned, "cordoned", "unschedulable"),
        ] {
            let Some((_, row)) = rows.iter().find(|(member, row)| member.node.state == state && row.fits) else {
                continue;
            };
            states.push(name);
            is_meant &= self.is_meant(&built_in(key, Effect::NoSchedule));
            details.push(row.why.clone());
            blamed.extend(
                self.toleration_of(&built_in(key, Effect::NoSchedule))
                    .filter(|toleration| !blamed.contains(toleration)),
            );
        }
        let last = states.pop().filter(|_| self.workload.id.kind != "DaemonSet")?;
        let states = if states.is_empty() { last.into() } else { format!("{} or {last}", states.join(", ")) };
        let remark = Remark::new(Rule::FitsBrokenNode, format!("fits a node that is {states}"), details);
        Some(if is_meant { remark.meant() } else { remark.about(blamed) })
    }

    fn never_leaves(&self, unreachable: &Taint) -> Option<Remark> {
        let stays = explain::evicted_after(self.seen.pod.as_ref()?, unreachable).is_none();
        let toleration = self.toleration_of(unreachable)?;
        (stays && matches!(self.workload.id.kind.as_str(), "Deployment" | "StatefulSet")).then(|| {
            let why =
                format!("its toleration {} matches {unreachable} for ever", explain::describe_toleration(&toleration));
            let remark = Remark::new(Rule::NeverLeavesUnreachableNode, "would never leave an unreachable node", [why]);
            if toleration["key"] == unreachable.key.as_str() { remark.meant() } else { remark.about([toleration]) }
        })
    }

    fn selects_no_node(&self, rows: &[(&Member, &NodeFinding)]) -> Option<Remark> {
        if rows.iter().any(|(_, row)| row.fits) {
            return None;
        }
        let spec = if self.workload.id.kind == "DaemonSet" { &self.workload.pod_spec } else { self.spec() };
        let unmet =
            rows.iter().map(|(member, _)| explain::unmet_selectors(spec, &labelled(&member.node), "every node "));
        let first = unmet
            .map(|reasons| (!reasons.is_empty()).then_some(reasons))
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .next()?;
        let mut remark = Remark::new(Rule::SelectsNoNode, "selects none of these nodes", first);
        remark.fix = Some("to audit where it runs, give the nodes its labels with --label KEY=VALUE".into());
        Some(remark)
    }

    fn misses_pool(&self, rows: &[(&Member, &NodeFinding)]) -> Option<Remark> {
        let pool: Vec<&NodeFinding> =
            rows.iter().filter(|(member, _)| member.in_pool && !member.is_broken()).map(|(_, row)| *row).collect();
        let barring = self.fleet.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        let needed: Vec<Value> =
            barring.filter(|taint| self.toleration_of(taint).is_none()).map(toleration_for).collect();
        // One that tolerates the pool and fits nowhere has another trouble than the pool.
        let is_the_pools_doing = !needed.is_empty() || rows.iter().any(|(_, row)| row.fits);
        let why = &pool.first().filter(|_| is_the_pools_doing && !pool.iter().any(|row| row.fits))?.why;
        Some(Remark::new(Rule::MissesPool, "misses the pool", [format!("pool-0: {why}")]).about(needed))
    }

    fn evicted_from_pool(&self, taint: &Taint) -> Option<Remark> {
        let after = explain::evicted_after(self.seen.pod.as_ref()?, taint)?;
        let toleration = self.toleration_of(taint)?;
        let why = format!("the first toleration that matches {taint} is {}", explain::describe_toleration(&toleration));
        let message = format!("would be evicted from the pool after {}s", after.as_secs());
        Some(Remark::new(Rule::EvictedFromPool, message, [why]).about([toleration]))
    }

    fn unschedulable(&self, rows: &[(&Member, &NodeFinding)]) -> Option<Remark> {
        let WorkloadFacts { pods, unschedulable, .. } = *self.seen;
        if !rows.iter().any(|(_, row)| row.fits) {
            return Some(Remark::new(
                Rule::Unschedulable,
                "fits no node",
                [self.scheduler_message().unwrap_or(rows.first()?.1.why.clone())],
            ));
        }
        let message = format!("finds no node for {unschedulable} of its {}", count(pods, "pod"));
        (unschedulable > 0).then(|| Remark::new(Rule::Unschedulable, message, self.scheduler_message()))
    }

    fn scheduler_message(&self) -> Option<String> {
        let conditions = self.seen.pod.as_ref()?["status"]["conditions"].as_array()?;
        let message =
            conditions.iter().find(|condition| condition["reason"] == "Unschedulable")?["message"].as_str()?;
        message.split(" preemption:").next().map(Into::into)
    }
}

fn toleration_for(taint: &Taint) -> Value {
    match taint.value.as_str() {
        "" => json!({"key": taint.key, "operator": "Exists", "effect": taint.effect}),
        value => json!({"key": taint.key, "value": value, "effect": taint.effect}),
    }
}

/// As much of the live node as a selector sees.
fn labelled(node: &Node) -> Value {
    node.object("")
}
