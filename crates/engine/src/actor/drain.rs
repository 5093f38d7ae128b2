//! `drain`: cordons nodes and evicts their pods, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`.
//!
//! kubectl tries a refused eviction again for ever. Here a refusal is final once nothing is left that could lift it:
//! the replacements of the evicted pods have settled, the programs are at rest, and the budgets have counted again.

use std::collections::BTreeSet;

use kubetrial_judge::{Observation, Strictness, settled, workloads};
use kubetrial_kube::Request;
use kubetrial_kube::barrier::Write;
use kubetrial_model::{Drain, Expect, Failure, Json, Key, ObjectRef, kind};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Actor;
use super::writer::{Reply, Sender, reference};
use crate::observer::Scope;
use crate::observer::wait::deadline;

const CORDON: &str = "node.kubernetes.io/unschedulable";

impl Actor<'_> {
    /// Also returns whether the nodes had any pod.
    pub(super) async fn drain(
        &mut self,
        drain: &Drain,
        expect: Option<&Expect>,
        sender: &Sender,
    ) -> Result<(Reply, bool), Failure> {
        let (cluster, mut reply) = (self.case.cluster, Reply::default());
        let gate = self.case.shut_for(true).unwrap_or(cluster.extender.gate());
        for name in &drain.names {
            let key = kind::NODE.key("", name);
            let answer = sender.send(Request::patch(&key, &json!({"spec": {"unschedulable": true}}))).await?;
            reply.sent = vec![reference(&key)];
            if self.writer.hear(&key.kind, reference(&key), None, answer, &mut reply).await?.is_none() {
                return self.case.reopen(Some(gate)).await.map(|()| (reply, true));
            }
        }
        // If it came later, the evicted pods' successors would seem to be bound before the nodes changed.
        let tainted = cluster.cache.until("the taint of a cordoned node", |store| {
            let mut nodes = drain.names.iter().filter_map(|name| store.get(&kind::NODE.key("", name)));
            nodes.all(|node| node.object["spec"]["taints"].items().iter().any(|it| it["key"] == CORDON)).then_some(())
        });
        tainted.await?;
        cluster.cache.watch([&kind::DAEMON_SET]).await?;
        cluster.fleet().await?.change(&drain.nodes, gate).await?;

        // An operator may open a budget on a timer of its own, which is worth waiting for if the drain is to succeed.
        let may_open = self.programs.controllers().next().is_some() && expect.is_none_or(|it| !it.has("denied"));
        let within = expect.and_then(|expect| expect.within).unwrap_or(self.case.plan.timeout);
        let patience = deadline(if may_open { within } else { Default::default() });
        let mut had_pods = false;
        for name in &drain.names {
            let (mut pods, _) = cluster.simulator.list(&kind::POD, "").await?;
            pods.retain(|pod| pod.node_name() == name);
            had_pods |= !pods.is_empty();
            pods.retain(|pod| !stays(pod));
            let node = reference(&kind::NODE.key("", name));
            self.evict_all(pods, &node, patience, sender, &mut reply).await?;
            reply.sent = vec![node];
            if !reply.refusals.is_empty() {
                break;
            }
        }
        Ok((reply, had_pods))
    }

    /// Leaves at most one refusal, which is the node's.
    async fn evict_all(
        &mut self,
        mut pods: Vec<Value>,
        node: &ObjectRef,
        patience: Instant,
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        // `None` until something has been waited for.
        let mut rest: Option<Result<(), Failure>> = None;
        while !pods.is_empty() {
            self.recount_budgets(&pods).await?;
            let (tried, mut refused) = (pods.len(), Reply::default());
            for pod in std::mem::take(&mut pods) {
                if !self.evict(&pod, node, sender, &mut refused).await? {
                    pods.push(pod);
                }
            }
            reply.warnings.append(&mut refused.warnings);
            let is_stuck = pods.len() == tried && Instant::now() >= patience;
            if let Some(rest) = rest.filter(|_| is_stuck) {
                // A refusal that no validator made must not hide behind one that is expected.
                refused.refusals.sort_by_key(|refusal| refusal.fault.is_none());
                reply.refusals.extend(refused.refusals.into_iter().next());
                return rest.map_err(|failure| failure.during("drain"));
            }
            rest = if pods.is_empty() { None } else { Some(self.await_rest().await?) };
        }
        Ok(())
    }

    /// Returns whether the pod is on its way out.
    async fn evict(
        &mut self,
        pod: &Value,
        node: &ObjectRef,
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<bool, Failure> {
        let (cluster, key) = (self.case.cluster, kind::POD.key_of(pod));
        // Its controller may have replaced it by one of the same name.
        if cluster.simulator.get(&key).await?.is_none_or(|live| live.uid() != pod.uid()) {
            return Ok(true);
        }
        let answer = sender.api.send(Request::evict(&key, pod.uid())).await?;
        let is_gone = matches!(answer.body["reason"].text(), "NotFound" | "Conflict")
            && answer.body["details"]["name"] == key.name;
        if !is_gone && self.writer.hear(&kind::POD, node.clone(), None, answer, reply).await?.is_none() {
            return Ok(false);
        }
        self.writer.record(&key, pod.clone(), Write::Deleted);
        cluster.cache.refresh(&kind::POD, &key.namespace).await?;
        Ok(true)
    }

    /// The inner result is a failure if there was no rest in time.
    async fn await_rest(&mut self) -> Result<Result<(), Failure>, Failure> {
        self.programs.acted(&mut self.writer.created, None);
        let has_conduct = self.programs.controllers().next().is_some();
        let scope = Scope { has_every_workload: true, has_conduct, ..self.observer().workload_scope() };
        let judge = |seen: &Observation, _| {
            let doubts = settled(workloads(seen).iter(), seen, Strictness::Pods)?;
            seen.conduct.iter().try_for_each(|conduct| conduct.has_had_turn(false, true)).map(|()| doubts)
        };
        self.observer().wait_for_set_up(&scope, judge).await
    }

    /// Returns once the budgets beside these pods have a status that knows of every pod.
    async fn recount_budgets(&self, pods: &[Value]) -> Result<(), Failure> {
        let cluster = self.case.cluster;
        let has_failed = |budget: &Value| budget.condition("DisruptionAllowed")["reason"] == "SyncFailed";
        let mut budgets: Vec<Key> = Vec::new();
        cluster.cache.watch([&kind::BUDGET]).await?;
        for namespace in pods.iter().map(Json::namespace).collect::<BTreeSet<_>>() {
            cluster.cache.refresh(&kind::BUDGET, namespace).await?;
            let counted = cluster.cache.until(format!("the disruption budgets in {namespace}"), |store| {
                let all = store.within(&kind::BUDGET, namespace).into_iter().map(|entry| entry.object.clone());
                let all: Vec<_> = all.filter(|budget| !has_failed(budget)).collect();
                all.iter().all(|it| it["status"]["observedGeneration"].int() >= it.generation()).then_some(all)
            });
            for budget in counted.await? {
                let key = kind::BUDGET.key_of(&budget);
                // An evicted pod goes so fast here that its successor of the same name can be taken for it, for two minutes.
                if !budget["status"]["disruptedPods"].is_null() {
                    let forget = Request::patch(&key, &json!({"status": {"disruptedPods": null}}));
                    cluster.barriers.await_pod_cache().await?;
                    cluster.simulator.send(forget.subresource("status")).await?.success_or(&[404])?;
                }
                budgets.push(key);
            }
        }
        Ok(cluster.barriers.resync(&budgets).await?)
    }
}

/// A DaemonSet would put it back, and a static pod is not the server's to remove.
fn stays(pod: &Value) -> bool {
    let is_daemon_set = |owner: &Value| owner["controller"] == true && owner.kind() == kind::DAEMON_SET.name;
    pod["metadata"]["ownerReferences"].items().iter().any(is_daemon_set) && !pod.has_finished()
        || !pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_null()
}
