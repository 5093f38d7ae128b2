//! Removes what a suite made from an existing cluster, each object by its UID.
//!
//! A finalizer there may stand for something real, such as a disk or a load balancer. So it gets time to do its work,
//! and is then taken off only if the suite brought it or the object's kind. No namespace is ever finalized by force.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kubetrial_kube::{Api, PATIENCE, Request, Result};
use kubetrial_model::{Json, Key, Kind, kind};
use serde_json::{Value, json};

use super::dependents::{OwnerGraph, list_created_claims, may_adopt};
use super::ledger::{Ledger, describe_key};

/// How long a controller has for its finalizer.
const GRACE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 8;
/// The field managers under which the engine writes.
const OUR_MANAGERS: [&str; 2] = ["kubetrial", "helm"];

/// In the order of removal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// They affect other people, and may forbid the other removals.
    Rules,
    /// Their operator may be among the rest.
    CustomResources,
    Rest,
    Crds,
}

/// The result of [`remove`].
#[derive(Default)]
pub struct Removal {
    /// A line for each object that stays, with the cause.
    pub remaining: Vec<String>,
    /// A line for each pre-existing object that an object of the run's had adopted. It has been orphaned.
    pub adoptions: Vec<String>,
}

/// Removes those of `objects`, given with their UIDs, that the run made.
pub async fn remove(ledger: &Ledger, mut objects: Vec<(Key, String)>) -> Result<Removal> {
    objects.retain(|(key, uid)| ledger.has_uid(uid) || ledger.namespace(&key.namespace).is_some());
    for (crd, uid) in objects.clone().into_iter().filter(|(key, _)| key.kind == kind::CRD) {
        objects.extend(instances(ledger, &crd, &uid).await?.0);
    }
    let mut removal = Removal::default();
    let mut orphaning_uids = HashSet::new();
    let owners: Vec<_> = objects.iter().filter(|(key, _)| may_adopt(ledger, key)).cloned().collect();
    let graph = OwnerGraph::list(ledger, owners.iter().map(|(key, _)| key)).await?;
    for (owner, uid) in owners {
        let mut created = list_created_claims(ledger, &owner, &uid).await?;
        let dependents = graph.find_dependents(ledger, &uid);
        if !dependents.adopted.is_empty() {
            // A controller would restore an owner reference that is merely patched away, so nothing here cascades.
            orphaning_uids.extend(dependents.created.iter().map(|(_, uid)| uid.clone()).chain([uid]));
            created.extend(dependents.created);
        }
        removal.adoptions.extend(dependents.adopted.iter().map(|adopted| {
            format!("a controller made {owner} an owner of {}, which this run did not make", describe_key(adopted))
        }));
        ledger.enter_all(&created).await?;
        objects.extend(created);
    }
    let stage_of = |key: &Key| match &key.kind {
        of if of.group == kind::ADMISSION => Stage::Rules,
        of if *of == kind::CRD => Stage::Crds,
        of if ledger.catalog.is_custom(of) => Stage::CustomResources,
        _ => Stage::Rest,
    };
    for stage in [Stage::Rules, Stage::CustomResources, Stage::Rest, Stage::Crds] {
        let due = objects.iter().filter(|(key, _)| stage_of(key) == stage).cloned().collect();
        removal.remaining.extend(remove_all(ledger, due, &orphaning_uids).await);
    }
    Ok(removal)
}

/// Goes on for as long as objects keep going.
async fn remove_all(ledger: &Ledger, mut due: Vec<(Key, String)>, orphaning_uids: &HashSet<String>) -> Vec<String> {
    let (began, mut progress) = (Instant::now(), Instant::now());
    loop {
        let (before, is_late) = (due.len(), began.elapsed() >= GRACE);
        let advance = |(key, uid): (Key, String)| async move {
            let advanced = advance(ledger, &key, &uid, is_late, orphaning_uids.contains(&uid)).await;
            let why = advanced.unwrap_or_else(|error| Some(error.to_string()))?;
            Some((format!("{}: {why}", describe_key(&key)), (key, uid)))
        };
        let staying: Vec<_> = stream::iter(due).map(advance).buffered(AT_ONCE).collect().await;
        let left: Vec<String>;
        (left, due) = staying.into_iter().flatten().unzip();
        if due.len() < before {
            progress = Instant::now();
        }
        if due.is_empty() || progress.elapsed() > PATIENCE {
            return left;
        }
        tokio::time::sleep((began.elapsed() / 4).min(Duration::from_millis(250))).await;
    }
}

/// Takes the next step in removing an object. `None` once it is gone, or else why it is not.
async fn advance(ledger: &Ledger, key: &Key, uid: &str, is_late: bool, orphans: bool) -> Result<Option<String>> {
    let Some(live) = ledger.look_up(key).await?.filter(|live| live.uid() == uid) else { return Ok(None) };
    if !live.is_terminating() {
        if key.kind == kind::CRD
            && let Some(theirs) = instances(ledger, key, uid).await?.1.first()
        {
            return Ok(Some(format!("deleting it would delete {}, which the run did not make", describe_key(theirs))));
        }
        if orphans {
            ledger.api.send(Request::delete_orphaning(key, uid)).await?.success_or(&[404, 409])?;
        } else {
            delete(&ledger.api, key, uid).await?;
        }
    }
    if is_late {
        release(ledger, key, &live).await?;
    }
    if key.kind != kind::NAMESPACE {
        return Ok(Some(format!("it has the finalizers {}", live["metadata"]["finalizers"])));
    }
    let Some(namespace) = ledger.api.get(key).await?.filter(|live| live.uid() == uid) else { return Ok(None) };
    if is_late && namespace.is("NamespaceFinalizersRemaining") {
        ledger.catalog.rediscover().await?;
        for kind in ledger.catalog.preferred().iter().filter(|kind| kind.namespaced) {
            for held in ledger.api.list(kind, &key.name).await?.0.iter().filter(|it| it.is_terminating()) {
                release(ledger, &kind.key_of(held), held).await?;
            }
        }
    }
    Ok(Some(obstacles(&namespace)))
}

/// Asks for the deletion of exactly this object.
pub async fn delete(api: &Api, key: &Key, uid: &str) -> Result<()> {
    let is_deleted = api.send(Request::delete_now(key, uid).metadata_only()).await?.success_or(&[404, 409])?.is_some();
    if is_deleted && key.kind == kind::NAMESPACE {
        // The namespace would wait out their grace periods, and for ever if their node is down.
        for pod in api.list(&kind::POD, &key.name).await?.0 {
            api.send(Request::delete_now(&kind::POD.key_of(&pod), pod.uid())).await?.success_or(&[404, 409])?;
        }
    }
    Ok(())
}

/// What keeps a namespace from going, in its controller's words.
pub fn obstacles(namespace: &Value) -> String {
    let held = namespace.conditions().iter().filter(|condition| condition["status"] == "True");
    let held: Vec<&str> = held.map(|condition| condition["message"].text()).collect();
    if held.is_empty() { "the namespace controller has not got to it".to_owned() } else { held.join("; ") }
}

/// Takes off the finalizers that nobody else has a claim to.
async fn release(ledger: &Ledger, key: &Key, live: &Value) -> Result<()> {
    let all = live["metadata"]["finalizers"].items();
    if all.is_empty() {
        return Ok(());
    }
    let crd = ledger.look_up(&kind::CRD.key("", &key.kind.resource())).await?;
    let is_our_kind = crd.is_some_and(|crd| ledger.has_uid(crd.uid()));
    // Without `orphan`, the garbage collector would delete the dependents.
    let is_kept = |name: &&Value| **name == "orphan" || !is_our_kind && !is_our_finalizer(live, name);
    let kept: Vec<&Value> = all.iter().filter(is_kept).collect();
    if kept.len() < all.len() {
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "finalizers": kept}});
        ledger.api.send(Request::patch(key, &patch)).await?.success_or(&[404, 409])?;
    }
    Ok(())
}

fn is_our_finalizer(object: &Value, name: &Value) -> bool {
    object["metadata"]["managedFields"].items().iter().any(|entry| {
        OUR_MANAGERS.contains(&entry["manager"].text())
            && !entry["fieldsV1"]["f:metadata"]["f:finalizers"][format!("v:{name}")].is_null()
    })
}

/// The objects that would go with a CRD: the suite's with their UIDs, and other people's.
async fn instances(ledger: &Ledger, crd: &Key, uid: &str) -> Result<(Vec<(Key, String)>, Vec<Key>)> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let crd = ledger.api.get(crd).await?.filter(|crd| crd.uid() == uid).unwrap_or_default();
    // The stored version can be read without a conversion webhook.
    let is_stored = |kind: &Kind| crd["status"]["storedVersions"].items().last().is_some_and(|it| *it == *kind.version);
    let Some(kind) = Kind::of_crd(&crd).into_iter().max_by_key(is_stored) else { return Ok((ours, theirs)) };
    for object in ledger.api.list(&kind, "").await?.0 {
        if ledger.owns(&object).await? {
            ours.push((kind.key_of(&object), object.uid().to_owned()));
        } else {
            theirs.push(kind.key_of(&object));
        }
    }
    Ok((ours, theirs))
}

#[test]
fn a_finalizer_is_ours_only_if_we_wrote_it() {
    let wrote = |manager: &str, name: &str| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:finalizers": {format!("v:\"{name}\""): {}}}}});
    let object =
        json!({"metadata": {"managedFields": [wrote("kubetrial", "a.test/hold"), wrote("cloud", "b.test/disk")]}});
    let names = ["a.test/hold", "b.test/disk", "kubernetes.io/pvc-protection"];
    assert_eq!(names.map(|name| is_our_finalizer(&object, &name.into())), [true, false, false]);
}
