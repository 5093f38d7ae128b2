//! The list of what a suite has made outside its own namespaces, and of those. It is kept on the cluster, a Lease for
//! each object, so that it outlives a killed run. The objects themselves get no mark that a case could see.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use k8s_openapi::jiff::Timestamp;
use kubetrial_kube::{Api, Catalog, Probe, Request, Result, SYSTEM_NAMESPACE};
use kubetrial_model::traffic::Exchange;
use kubetrial_model::{Json, Key, Kind, kind, lock};
use serde_json::{Value, json};

pub static LEASE: Kind = Kind {
    name: Cow::Borrowed("Lease"),
    group: Cow::Borrowed("coordination.k8s.io"),
    version: Cow::Borrowed("v1"),
    plural: Cow::Borrowed("leases"),
    namespaced: true,
};

const PATH: &str = "kubetrial.test/path";
const UID: &str = "kubetrial.test/uid";
/// How many seconds after an intent its object may have been created.
const FOLLOWS_WITHIN: i64 = 10;
/// Of a chain of owners, which may be a circle.
const MOST_OWNERS: usize = 8;

pub struct Ledger {
    /// Leads to the cluster itself, past the guard.
    pub api: Api,
    pub catalog: Catalog,
    made: Mutex<Made>,
    /// When the system namespace was created, in the server's seconds.
    start_time: Option<i64>,
}

#[derive(Default)]
struct Made {
    uids: HashSet<String>,
    /// Their UIDs, by name.
    namespaces: HashMap<String, String>,
}

/// An entry that is written before its object, since a run can be killed between the two.
pub struct Intent(Key);

impl Ledger {
    pub async fn open(api: Api) -> Result<Self> {
        let start_time =
            api.get(&kind::NAMESPACE.key("", SYSTEM_NAMESPACE)).await?.as_ref().and_then(parse_creation_time);
        Ok(Self { catalog: Catalog::discover(api.clone()).await?, api, made: Mutex::default(), start_time })
    }

    /// Creation times are whole seconds, so [`Self::predates_run`] is exact only if the run creates nothing in its first.
    pub async fn wait_for_next_second(&self) -> Result<()> {
        let lease = json!({"metadata": {"generateName": "clock-", "namespace": SYSTEM_NAMESPACE}});
        let probe = Probe::start();
        while self.predates_run(&self.api.send_ok(Request::create(&LEASE, &lease).dry_run()).await?) {
            probe.again("the API server's clock to advance").await?;
        }
        Ok(())
    }

    /// Whether an object existed before the run. No owner reference makes such an object the run's.
    pub fn predates_run(&self, object: &Value) -> bool {
        parse_creation_time(object).is_some_and(|created| Some(created) <= self.start_time)
            && !self.has_uid(object.uid())
    }

    /// Enters objects, given with their UIDs, that controllers have created for the run.
    pub async fn enter_all(&self, objects: &[(Key, String)]) -> Result<()> {
        for (key, uid) in objects {
            if !self.has_uid(uid) {
                self.confirm(self.intend(key).await?, key, uid).await?;
            }
        }
        Ok(())
    }

    /// The object that a request is aimed at. For a collection the name is empty.
    pub fn key_of(&self, Exchange { path, group, resource, namespace, name, .. }: &Exchange) -> Key {
        let version = path.split('/').nth(if group.is_empty() { 2 } else { 3 }).unwrap_or_default();
        let known = self.catalog.all().into_iter().find(|kind| kind.group == *group && kind.plural == *resource);
        let kind = Kind {
            name: known.map_or_else(|| resource.clone().into(), |kind| kind.name),
            group: group.clone().into(),
            version: version.to_owned().into(),
            plural: resource.clone().into(),
            namespaced: !namespace.is_empty(),
        };
        kind.key(namespace, name)
    }

    /// An object's metadata, if it exists.
    pub async fn look_up(&self, key: &Key) -> Result<Option<Value>> {
        // A name that no object can have is a bad request.
        self.api.send(Request::get(key.path()).metadata_only()).await?.success_or(&[400, 404])
    }

    /// Call only for a name that is free.
    pub async fn intend(&self, key: &Key) -> Result<Intent> {
        let metadata =
            json!({"generateName": "made-", "namespace": SYSTEM_NAMESPACE, "annotations": {PATH: key.path()}});
        let entry = self.api.send_ok(Request::create(&LEASE, &json!({"metadata": metadata}))).await?;
        Ok(Intent(LEASE.key_of(&entry)))
    }

    pub async fn confirm(&self, Intent(entry): Intent, key: &Key, uid: &str) -> Result<()> {
        self.remember(key, uid);
        let patch = json!({"metadata": {"annotations": {PATH: key.path(), UID: uid}}});
        self.api.send_ok(Request::patch(&entry, &patch)).await.map(drop)
    }

    pub async fn withdraw(&self, Intent(entry): Intent) -> Result<()> {
        self.api.send_ok(Request::delete(&entry)).await.map(drop)
    }

    fn remember(&self, key: &Key, uid: &str) {
        let mut made = lock(&self.made);
        made.uids.insert(uid.to_owned());
        if key.kind == kind::NAMESPACE {
            made.namespaces.insert(key.name.clone(), uid.to_owned());
        }
    }

    /// The key and UID of each object that was entered, whichever process did that.
    pub async fn read(&self) -> Result<Vec<(Key, String)>> {
        let mut objects = Vec::new();
        for entry in self.api.list(&LEASE, SYSTEM_NAMESPACE).await?.0 {
            let notes = &entry["metadata"]["annotations"];
            let Ok(uri) = notes[PATH].text().parse() else { continue };
            let key = self.key_of(&Exchange::of(&http::Method::GET, &uri));
            let uid = match notes[UID].as_str() {
                Some(uid) => Some(uid.to_owned()),
                None => self.look_up(&key).await?.filter(|live| follows(live, &entry)).map(|live| live.uid().into()),
            };
            objects.extend(uid.map(|uid| (key, uid)));
        }
        objects.iter().for_each(|(key, uid)| self.remember(key, uid));
        Ok(objects)
    }

    pub fn namespace(&self, name: &str) -> Option<(Key, String)> {
        lock(&self.made).namespaces.get(name).map(|uid| (kind::NAMESPACE.key("", name), uid.clone()))
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        lock(&self.made).uids.contains(uid)
    }

    /// Without asking the cluster: it is in the ledger, or its namespace has the name of one that is.
    pub fn has_made(&self, object: &Value) -> bool {
        self.has_uid(object.uid()) || self.namespace(object.namespace()).is_some()
    }

    /// Whether all that is in this namespace is the suite's. It may have lost the name to somebody else's since.
    pub async fn owns_namespace(&self, name: &str) -> Result<bool> {
        let Some((key, _)) = self.namespace(name) else { return Ok(name == SYSTEM_NAMESPACE) };
        Ok(self.look_up(&key).await?.is_some_and(|live| self.has_uid(live.uid())))
    }

    /// Whether the suite made an object, its namespace, or something that owns it.
    pub async fn owns(&self, object: &Value) -> Result<bool> {
        if self.has_uid(object.uid()) || self.owns_namespace(object.namespace()).await? {
            return Ok(true);
        }
        if self.predates_run(object) {
            return Ok(false);
        }
        let mut owners = object["metadata"]["ownerReferences"].clone();
        for _ in 0..MOST_OWNERS {
            // With a second owner it would outlive the first.
            let [owner] = owners.items() else { break };
            if self.has_uid(owner["uid"].text()) {
                return Ok(true);
            }
            if self.catalog.kind_of(owner).is_none() {
                self.catalog.rediscover().await?;
            }
            let Some(kind) = self.catalog.kind_of(owner) else { break };
            let live = self.look_up(&kind.key(object.namespace(), owner["name"].text())).await?;
            let Some(mut live) = live.filter(|live| owner["uid"] == live.uid() && !self.predates_run(live)) else {
                break;
            };
            owners = live["metadata"]["ownerReferences"].take();
        }
        Ok(false)
    }
}

/// In seconds since the epoch.
pub fn parse_creation_time(object: &Value) -> Option<i64> {
    object["metadata"]["creationTimestamp"].text().parse().map(Timestamp::as_second).ok()
}

/// As in `Pod/web in shop`.
pub fn describe_key(key: &Key) -> String {
    if key.namespace.is_empty() { key.to_string() } else { format!("{key} in {}", key.namespace) }
}

/// Whether an object is the one that an intent was for, and no later namesake. Both times are the server's.
fn follows(object: &Value, intent: &Value) -> bool {
    parse_creation_time(object)
        .zip(parse_creation_time(intent))
        .is_some_and(|(made, meant)| (0..=FOLLOWS_WITHIN).contains(&(made - meant)))
}

#[test]
fn an_intent_claims_only_what_was_created_right_after_it() {
    let at = |time| json!({"metadata": {"creationTimestamp": format!("2026-01-01T12:{time}Z")}});
    let claimed = ["00:59", "01:00", "01:10", "01:11"].map(|time| follows(&at(time), &at("01:00")));
    assert_eq!(claimed, [false, true, true, false]);
    assert!(!follows(&json!({}), &at("01:00")));
}
