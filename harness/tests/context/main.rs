//! `--context`, against a control plane that holds somebody else's node and objects.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod host;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::{Project, Ran};
use host::{Host, until};
use kubetrial_kube::{Probe, Request};
use kubetrial_model::{Json, Kind, User, kind};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

fn spawn(mut command: Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn end(child: Child) -> Ran {
    tokio::task::block_in_place(|| child.wait_with_output()).unwrap().into()
}

/// `strict` and `lax` install one CRD, and only `strict` a policy for it.
#[tokio::test(flavor = "multi_thread")]
async fn runs_at_once_take_turns_and_leave_the_cluster_as_it_was() {
    let host = Host::start().await;
    let runs = [
        "run context/strict --context by-file",
        "run context/lax --context by-plugin --test-threads 1",
        "run context/overwrites --context by-file",
    ];
    let [strict, lax, overwrites] = runs.map(|line| spawn(host.command(line))).map(end);

    strict.exits(1).shows("--context by-file");
    assert_eq!(strict.verdicts().len(), 21, "{}", strict.stdout);
    for (name, verdict) in strict.verdicts() {
        let expected = [("::pass::", "ok"), ("::fail::", "FAILED"), ("::ignored::", "ignored")];
        assert!(expected.iter().any(|it| name.contains(it.0) && verdict == it.1), "{name}:\n{}", strict.stdout);
    }
    for (name, cause) in [
        ("wrongly-admitted", "at most 3 jars"),
        ("their-namesake", "Pod/till"),
        ("deletes-theirs", "will not delete ClusterRole/shopkeeper: this run did not make it"),
        ("for-their-owner", "will not create ConfigMap/receipt in shop: this run did not make its owner"),
        ("labels-their-node", "will not patch Node/theirs: it touches no Node"),
        ("replaces-theirs", "will not update ConfigMap/prices in shop: this run did not make it"),
        ("takes-their-namespace", "will not update Namespace/shop: this run did not make it"),
    ] {
        let failure = strict.failure(&format!("strict::fail::cases::{name}"));
        assert!(failure.contains(cause), "{name}: {failure}");
    }
    strict.shows("needs simulated nodes").shows("needs `fits`").shows("needs a simulated kubelet");

    lax.exits(1);
    assert_eq!(lax.verdicts().into_values().collect::<Vec<_>>(), ["ok", "FAILED"], "{}", lax.stdout);
    lax.shows("a request of a program or command was refused").shows("will not delete ConfigMap/prices in shop");

    overwrites.exits(3).shows("it would overwrite CustomResourceDefinition/wares.shop.test").shows("kubetrial.yaml:");
    host.assert_as_it_was().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_would_adopt_another_is_rejected_and_a_stuck_one_stalls_no_step() {
    let mut host = Host::start().await;
    host.add_objects(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/context/theirs.yaml")).await;
    let start = Instant::now();
    let ran = end(spawn(host.command("run context/adopts --context by-file --timeout 2m")));
    assert!(start.elapsed() < Duration::from_mins(2), "a step waited for its timeout:\n{}", ran.stdout);

    ran.exits(1).shows("4 passed; 8 failed");
    for (name, cause) in [
        ("claim", "create StatefulSet/db in shop: it would adopt PersistentVolumeClaim/data-db-0 in shop, which"),
        ("pod", "create DaemonSet/agent in shop: it would adopt Pod/debug in shop, which"),
        ("replica-set", "it would adopt ReplicaSet/cart in shop"),
        ("volume-from-own-namespace", "it would bind PersistentVolume/archive"),
        ("volume-for-their-claim", "it would be bound by PersistentVolumeClaim/data-db-0 in shop"),
        ("endpoints", "it would overwrite Endpoints/mainframe in shop"),
        ("autoscaler", "it would scale ReplicaSet/cart in shop"),
        ("relabelled-for-their-controller", "patch Pod/visitor in shop: it would be adopted by ReplicaSet/cart"),
    ] {
        let failure = ran.failure(&format!("adopts::fail::{name}"));
        assert!(failure.contains(cause), "{name}: {failure}");
    }
    host.assert_as_it_was().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_an_unseen_operator_adopts_is_not_collected() {
    let host = Host::start().await;
    let stock = json!({"metadata": {"name": "stock", "namespace": "shop"}});
    let stock = kind::CONFIG_MAP.key_of(&host.api.send_ok(Request::create(&kind::CONFIG_MAP, &stock)).await.unwrap());
    let run = spawn(host.command("run context/adopted --context by-file"));

    let owner = kind::DEPLOYMENT.key("shop", "owner");
    until(&host.api, &owner, |_| true).await;
    let uid = host.api.get(&owner).await.unwrap().unwrap().uid().to_owned();
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "owner", "uid": uid});
    host.api.send_ok(Request::patch(&stock, &json!({"metadata": {"ownerReferences": [reference]}}))).await.unwrap();

    end(run).shows("1 failed").shows("a controller made Deployment/owner an owner of ConfigMap/stock in shop");
    assert_eq!(host.api.get(&stock).await.unwrap().expect("it was collected").owner_uids().count(), 0);
    host.api.send_ok(Request::delete(&stock)).await.unwrap();
    host.assert_as_it_was().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreachable_webhook_admits_nothing_of_the_run_and_blocks_nobody_else() {
    let host = Host::start().await;
    let run = spawn(host.command("run context/fails-open --context by-file"));

    until(&host.api, &kind::SECRET.key("shop", "ready"), |_| true).await;
    let other_user = User { user: "bob".into(), groups: vec!["system:masters".into()], ..User::default() };
    let order = json!({"metadata": {"name": "order", "namespace": "shop", "labels": {"hooked": "true"}}});
    host.api.as_user(other_user).send_ok(Request::create(&kind::CONFIG_MAP, &order)).await.unwrap();

    let ran = end(run);
    ran.shows("2 passed; 2 failed");
    for name in ["admin", "impersonated"] {
        let failure = ran.failure(&format!("fails-open::cases::{name}"));
        assert!(failure.contains("failed calling webhook \"hook.shop.test\""), "{name}: {failure}");
    }
    host.api.send_ok(Request::delete(&kind::CONFIG_MAP.key_of(&order))).await.unwrap();
    host.assert_as_it_was().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn down_spares_a_living_run_and_removes_what_a_killed_one_left() {
    let host = Host::start().await;
    let down = || end(spawn(host.command("down --context by-file")));
    down().exits(0).shows("no run has left anything");

    let mut run = spawn(host.command("run context/killed --context by-file"));
    let kennels =
        Kind { name: "Kennel".into(), group: "pets.test".into(), plural: "kennels".into(), ..kind::POD.clone() };
    let probe = Probe::start();
    while !host.api.list(&kennels, "").await.unwrap().0.iter().any(|kennel| kennel.is("Ready")) {
        assert!(run.try_wait().unwrap().is_none(), "{:?}", end(run));
        probe.again("the operator to put its finalizer on a Kennel").await.unwrap();
    }
    down().exits(0).shows("a run is using that cluster");

    // The supervisor first, or it would clean up.
    let threads = std::fs::read_dir(format!("/proc/{}/task", run.id())).unwrap().flatten();
    let children: String = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok()).collect();
    kill_process(Pid::from_raw(children.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    run.kill().unwrap();
    end(run);
    let left = host.additions().await;
    for path in ["/kennels/yard", "/clusterroles/kennels", "/shop/configmaps/leaflet", "/namespaces/kubetrial-system"] {
        assert!(left.iter().any(|it| it.ends_with(path)), "no {path} in {left:?}");
    }

    down().exits(0).shows("removed what a run had left");
    host.assert_as_it_was().await;
}

#[test]
fn what_cannot_work_there_is_said_before_any_request() {
    let scenario = "{input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, expect: {admitted: true}}";
    let project = Project::new(&[
        ("config", "{current-context: other, contexts: [{name: other, context: {cluster: none}}]}"),
        ("plain/kubetrial.yaml", ""),
        ("plain/a.scenario.yaml", scenario),
        ("gated/kubetrial.yaml", "cluster: {admissionPlugins: [AlwaysPullImages]}"),
        ("gated/a.scenario.yaml", scenario),
        ("hooked/kubetrial.yaml", "install: [{process: {command: [sh], webhooks: true}}]"),
        ("hooked/a.scenario.yaml", scenario),
    ]);
    let run = |line: &str| -> Ran {
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        for name in ["KUBETRIAL_KUBERNETES", "KUBETRIAL_BACKEND", "KUBETRIAL_IMAGE"] {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", project.path("config")).output().unwrap().into()
    };
    run("run plain --context typo").exits(3).shows("context typo: the kubeconfig has no such context; it has other");
    run("down --context typo").exits(3).shows("no such context");
    run("run gated --context typo").exits(0).shows("ignored (needs `cluster` options");
    run("run hooked --context typo").exits(0).shows("ignored (needs a way from the API server");
    run("run plain --context other --reuse").exits(2).shows("cannot be used with");
    run("coverage plain --context other").exits(2).shows("`kubetrial coverage` needs a cluster of its own");
}
