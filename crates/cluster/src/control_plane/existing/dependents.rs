//! Finds what would be collected with an object of the run's, outside the run's namespaces.
//!
//! An operator in a pod does not use the gateway, so it can give a pre-existing object an owner that the run made.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use kubetrial_kube::{Request, Result, SYSTEM_NAMESPACE};
use kubetrial_model::{Json, Key, Kind, kind};
use serde_json::Value;

use super::adoption::is_claim_of;
use super::ledger::{Ledger, parse_creation_time};

const PARALLEL_LISTS: usize = 8;

/// The direct and indirect dependents of one owner.
#[derive(Default)]
pub struct Dependents {
    /// Those that were created during the run, with their UIDs.
    pub created: Vec<(Key, String)>,
    /// Those that existed before it.
    pub adopted: Vec<Key>,
}

/// Keys and metadata of objects, by the UID of each of their owners.
pub struct OwnerGraph(HashMap<String, Vec<(Key, Value)>>);

/// Whether a controller could have made this object the owner of somebody else's.
pub fn may_adopt(ledger: &Ledger, owner: &Key) -> bool {
    let is_shared = owner.namespace != SYSTEM_NAMESPACE && ledger.namespace(&owner.namespace).is_none();
    is_shared && (owner.kind.is_workload() || ledger.catalog.is_custom(&owner.kind))
}

impl OwnerGraph {
    /// Lists wherever `owners` can have dependents: in its namespace or, for one without, everywhere.
    pub async fn list(ledger: &Ledger, owners: impl Iterator<Item = &Key>) -> Result<Self> {
        let mut namespaces: BTreeSet<String> = owners.map(|owner| owner.namespace.clone()).collect();
        if namespaces.contains("") {
            namespaces.retain(String::is_empty);
        }
        if !namespaces.is_empty() {
            ledger.catalog.rediscover().await?;
        }
        let mut collections = Vec::new();
        for kind in ledger.catalog.preferred().into_iter().filter(|kind| *kind != kind::EVENT) {
            let scopes = namespaces.iter().filter(|namespace| kind.namespaced || namespace.is_empty());
            collections.extend(scopes.map(|namespace| (kind.clone(), namespace.clone())));
        }
        let list_collection = |(kind, namespace): (Kind, String)| async move {
            // A kind that cannot be listed has no items here, and the garbage collector cannot list it either.
            let response = ledger.api.send(Request::get(kind.collection(&namespace)).metadata_of_items()).await;
            response.map(|response| (kind, response.body))
        };
        let lists: Vec<_> =
            stream::iter(collections).map(list_collection).buffered(PARALLEL_LISTS).try_collect().await?;
        let mut graph: HashMap<String, Vec<_>> = HashMap::new();
        for (kind, list) in &lists {
            for object in list["items"].items() {
                for owner in object.owner_uids() {
                    graph.entry(owner.to_owned()).or_default().push((kind.key_of(object), object.clone()));
                }
            }
        }
        Ok(Self(graph))
    }

    /// Leaves out the dependents of adopted objects.
    pub fn find_dependents(&self, ledger: &Ledger, owner_uid: &str) -> Dependents {
        let mut dependents = Dependents::default();
        let mut visited = HashSet::from([owner_uid]);
        let mut queue = vec![owner_uid];
        while let Some(uid) = queue.pop() {
            for (key, object) in self.0.get(uid).into_iter().flatten() {
                if ledger.predates_run(object) {
                    dependents.adopted.extend(visited.insert(object.uid()).then(|| key.clone()));
                // One with another owner would outlive these.
                } else if object.owner_uids().all(|owner| visited.contains(owner)) && visited.insert(object.uid()) {
                    dependents.created.push((key.clone(), object.uid().to_owned()));
                    queue.push(object.uid());
                }
            }
        }
        dependents
    }
}

/// Whether the StatefulSet's controller created this claim during the run. It gives a claim no owner by default.
pub fn is_claim_created_by(ledger: &Ledger, stateful_set: &Value, claim: &Value) -> bool {
    is_claim_of(stateful_set, claim.name())
        && claim["metadata"]["labels"].includes(&stateful_set["spec"]["selector"]["matchLabels"])
        && parse_creation_time(claim) >= parse_creation_time(stateful_set)
        && !ledger.predates_run(claim)
}

/// The claims that were created for `owner`, if it is a StatefulSet in a shared namespace. Left behind, they would
/// make the guard reject that StatefulSet in the next run.
pub async fn list_created_claims(ledger: &Ledger, owner: &Key, uid: &str) -> Result<Vec<(Key, String)>> {
    if owner.kind != kind::STATEFUL_SET || !may_adopt(ledger, owner) {
        return Ok(Vec::new());
    }
    let Some(stateful_set) = ledger.api.get(owner).await?.filter(|live| live.uid() == uid) else {
        return Ok(Vec::new());
    };
    let mut claims = ledger.api.list(&kind::CLAIM, &owner.namespace).await?.0;
    claims.retain(|claim| is_claim_created_by(ledger, &stateful_set, claim));
    Ok(claims.iter().map(|claim| (kind::CLAIM.key_of(claim), claim.uid().to_owned())).collect())
}
