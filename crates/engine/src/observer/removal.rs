//! Finds the objects that a built-in controller is about to delete. Nothing in such an object shows it yet, so a check
//! that the object exists would pass or fail by timing.

use std::collections::HashMap;
use std::sync::Arc;

use kubetrial_judge::{PendingRemoval, Seen};
use kubetrial_kube::Request;
use kubetrial_model::{Action, Failure, Json, Key, kind, lock};
use serde_json::Value;

use super::{Observer, Scope};

/// Bounds the walk up a chain of owners, which may be a cycle.
const MAX_OWNER_DEPTH: usize = 8;

impl Observer<'_, '_> {
    /// Updates `scope.pending_removals`. Call directly after `refresh`, as it trusts the cache for `scope.kinds`.
    pub(super) async fn find_pending_removals(&mut self, scope: &Scope) -> Result<(), Failure> {
        if scope.asserted_kinds.is_empty() {
            return Ok(());
        }
        let objects = self.observe(scope).objects;
        let is_asserted = |object: &&Seen| scope.asserted_kinds.contains(&object.key.kind) && !object.is_terminating();
        let mut finder = RemovalFinder { observer: self, scope, lookups: HashMap::new() };
        let mut removals = HashMap::new();
        for object in objects.iter().filter(is_asserted) {
            if let Some(cause) = finder.find_cause(&object.key, object.json(), 0).await? {
                removals.insert(object.uid().to_owned(), PendingRemoval::new(object.json(), cause));
            }
        }
        *lock(&scope.pending_removals) = Arc::new(removals);
        Ok(())
    }
}

/// The result of reading an object that another one depends on.
#[derive(Clone)]
enum Lookup {
    Found(Arc<Value>),
    NotFound,
    Forbidden,
}

struct RemovalFinder<'f, 'o, 'a> {
    observer: &'f Observer<'o, 'a>,
    scope: &'f Scope,
    lookups: HashMap<Key, Lookup>,
}

impl RemovalFinder<'_, '_, '_> {
    /// Why a controller is about to delete `object`, if one is. `depth` counts the dependents that led to it.
    async fn find_cause(&mut self, key: &Key, object: &Value, depth: usize) -> Result<Option<String>, Failure> {
        if key.kind == kind::JOB
            && object["spec"]["ttlSecondsAfterFinished"] == 0
            && (object.is("Complete") || object.is("Failed"))
        {
            return Ok(Some("it has finished, and its ttlSecondsAfterFinished is 0".into()));
        }
        for container in self.list_containers(key) {
            if matches!(self.look_up(&container).await?, Lookup::Found(found) if found.is_terminating()) {
                return Ok(Some(format!("{container} is being deleted")));
            }
        }
        if let Some((parent, uid)) = self.get_implicit_owner(key, object)
            && self.is_deleted(&parent, uid, depth).await?
        {
            return Ok(Some(format!("{parent} is deleted")));
        }
        self.find_deleted_owners(key, object, depth).await
    }

    /// The namespace and the CRD whose deletion would include `key`. None for a case in which nothing can delete one.
    fn list_containers(&self, key: &Key) -> Vec<Key> {
        let case = self.observer.case;
        let mut actions = case.plan.scenario.steps.iter().map(|step| &step.action);
        let may_delete = case.installed.has_programs()
            || actions.any(|action| matches!(action, Action::Delete(_) | Action::Upgrade(_) | Action::Run(_)));
        let namespace = key.kind.namespaced.then(|| kind::NAMESPACE.key("", &key.namespace));
        let crd = case.cluster.catalog.is_custom(&key.kind).then(|| kind::CRD.key("", &key.kind.resource()));
        namespace.into_iter().chain(crd).filter(|_| may_delete).collect()
    }

    /// The object without which a controller deletes `object`, although no owner reference names it; and its UID.
    fn get_implicit_owner<'v>(&self, key: &Key, object: &'v Value) -> Option<(Key, Option<&'v str>)> {
        let spec = &object["spec"];
        if key.kind == kind::ENDPOINTS {
            // The controller deletes them only when it sees their Service go.
            let service = kind::SERVICE.key(&key.namespace, &key.name);
            let created = &self.observer.created;
            let mut written =
                created.made.iter().map(|(key, _)| key).chain(created.originals.iter().map(|(key, _)| key));
            written.any(|key| *key == service).then_some((service, None))
        } else if key.kind == kind::SECRET && object["type"] == "kubernetes.io/service-account-token" {
            let annotations = &object["metadata"]["annotations"];
            let name = annotations["kubernetes.io/service-account.name"].as_str()?;
            let uid = annotations["kubernetes.io/service-account.uid"].as_str();
            Some((kind::SERVICE_ACCOUNT.key(&key.namespace, name), uid))
        } else if key.kind == kind::VOLUME && spec["persistentVolumeReclaimPolicy"] == "Delete" {
            let claim = &spec["claimRef"];
            Some((kind::CLAIM.key(claim["namespace"].text(), claim["name"].text()), Some(claim["uid"].as_str()?)))
        } else if key.kind == kind::POD && !object["status"]["hostIP"].is_null() {
            Some((kind::NODE.key("", object.node_name()), None)).filter(|(node, _)| !node.name.is_empty())
        } else {
            None
        }
    }

    /// The garbage collector deletes an object once it has no owner left.
    async fn find_deleted_owners(
        &mut self,
        key: &Key,
        object: &Value,
        depth: usize,
    ) -> Result<Option<String>, Failure> {
        let catalog = &self.observer.case.cluster.catalog;
        let mut owners = Vec::new();
        for reference in object["metadata"]["ownerReferences"].items() {
            let name = reference["name"].text();
            let uid = reference["uid"].text();
            let is_deleted = match catalog.kind_of(reference) {
                // It ignores such a reference as invalid.
                Some(kind) if kind.namespaced && !key.kind.namespaced => false,
                Some(kind) => self.is_deleted(&kind.key(&key.namespace, name), Some(uid), depth).await?,
                // The owner existed, and went with its CRD.
                None => self.observer.created.uids.contains(uid) && catalog.named(reference.kind()).is_empty(),
            };
            if !is_deleted {
                return Ok(None);
            }
            owners.push(format!("{}/{name}", reference.kind()));
        }
        Ok((!owners.is_empty()).then(|| format!("its owner {} is deleted", owners.join(" and "))))
    }

    /// Whether the object at `key`, with this `uid` if one is given, is gone or will go without anyone's help.
    async fn is_deleted(&mut self, key: &Key, uid: Option<&str>, depth: usize) -> Result<bool, Failure> {
        let object = match self.look_up(key).await? {
            Lookup::Found(object) if uid.is_none_or(|uid| uid == object.uid()) => object,
            Lookup::Found(_) | Lookup::NotFound => return Ok(true),
            Lookup::Forbidden => return Ok(false),
        };
        let finalizers = object["metadata"]["finalizers"].items();
        if object.is_terminating() && finalizers.iter().any(|finalizer| finalizer == "foregroundDeletion") {
            return Ok(true);
        }
        // An operator's finalizer keeps the dependents too, for as long as it likes, and `orphan` keeps them for good.
        let is_built_in = |finalizer: &Value| {
            ["kubernetes.io/", "batch.kubernetes.io/"].iter().any(|prefix| finalizer.text().starts_with(prefix))
        };
        if !finalizers.iter().all(is_built_in) || depth == MAX_OWNER_DEPTH {
            return Ok(false);
        }
        Ok(object.is_terminating() || Box::pin(self.find_cause(key, &object, depth + 1)).await?.is_some())
    }

    async fn look_up(&mut self, key: &Key) -> Result<Lookup, Failure> {
        let cluster = self.observer.case.cluster;
        if let Some(object) = cluster.cache.get(key).filter(|_| self.scope.kinds.contains(&key.kind)) {
            return Ok(Lookup::Found(object));
        }
        if let Some(lookup) = self.lookups.get(key) {
            return Ok(lookup.clone());
        }
        let request = Request::get(key.path());
        let response =
            cluster.simulator.send(if key.kind == kind::JOB { request } else { request.metadata_only() }).await?;
        let lookup = match response.code {
            403 => Lookup::Forbidden,
            404 => Lookup::NotFound,
            _ => Lookup::Found(response.success()?.into()),
        };
        self.lookups.insert(key.clone(), lookup.clone());
        Ok(lookup)
    }
}
