//! Which kinds the cluster serves. Cases and programs add and remove CRDs, so this is kept up to date as they do.

use std::sync::{Arc, Mutex};

use kubetrial_model::{Json, Kind, kind, lock};
use serde_json::Value;

use crate::{Api, Request, Result};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Clone)]
struct Served {
    kind: Kind,
    watchable: bool,
    has_status: bool,
    /// For a custom resource, its definition, once that is known.
    crd: Option<Arc<Value>>,
}

pub struct Catalog {
    api: Api,
    /// Within a group, the preferred version comes first.
    served: Mutex<Vec<Served>>,
    built_in_groups: Vec<String>,
}

impl Catalog {
    /// Call before anything is installed: what is served now, and by no CRD, counts as built in.
    pub async fn discover(api: Api) -> Result<Self> {
        let crds = api.send_ok(Request::get(kind::CRD.collection("")).metadata_of_items());
        let (served, crds) = futures::try_join!(fetch(&api), crds)?;
        let mut built_in_groups: Vec<String> = served.iter().map(|served| served.kind.group.to_string()).collect();
        built_in_groups.dedup();
        let custom: Vec<_> = crds["items"].items().iter().filter_map(|crd| crd.name().split_once('.')).collect();
        built_in_groups.retain(|group| custom.iter().all(|(_, custom)| custom != group));
        Ok(Self { api, served: Mutex::new(served), built_in_groups })
    }

    /// Learns of the CRDs that a program has made.
    pub async fn rediscover(&self) -> Result<()> {
        for found in fetch(&self.api).await? {
            let mut served = lock(&self.served);
            if !served.iter().any(|known| known.kind == found.kind) {
                served.push(found);
            }
        }
        Ok(())
    }

    pub fn add_crd(&self, crd: Value) {
        self.remove_crd(crd.name());
        let crd = Arc::new(crd);
        let versions = crd["spec"]["versions"].items();
        let stored = versions.iter().find(|version| version["storage"] == true).map_or("", |v| v["name"].text());
        let mut kinds = Kind::of_crd(&crd);
        // The stored version can be read without a conversion webhook.
        kinds.sort_by_key(|kind| kind.version != stored);
        let served = |kind| Served { kind, watchable: true, has_status: true, crd: Some(crd.clone()) };
        lock(&self.served).extend(kinds.into_iter().map(served));
    }

    /// Returns the kinds that it served.
    pub fn remove_crd(&self, name: &str) -> Vec<Kind> {
        let mut served = lock(&self.served);
        served.extract_if(.., |served| served.kind.resource() == name).map(|served| served.kind).collect()
    }

    pub fn find(&self, api_version: &str, name: &str) -> Option<Kind> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let served = lock(&self.served);
        let mut kinds = served.iter().map(|served| &served.kind);
        kinds.find(|kind| kind.name == name && kind.group == group && kind.version == version).cloned()
    }

    pub fn kind_of(&self, object: &Value) -> Option<Kind> {
        self.find(object.api_version(), object.kind())
    }

    /// The preferred version of each kind that can be watched. Events are there once, as the core group's.
    pub fn preferred(&self) -> Vec<Kind> {
        let mut kinds: Vec<Kind> = Vec::new();
        for Served { kind, watchable, .. } in lock(&self.served).iter() {
            if *watchable && kind.group != "events.k8s.io" && !kinds.iter().any(|known| known.is_version_of(kind)) {
                kinds.push(kind.clone());
            }
        }
        kinds
    }

    /// The kinds of this name, one for each group that has it.
    pub fn named(&self, name: &str) -> Vec<Kind> {
        self.preferred().into_iter().filter(|kind| kind.name == name).collect()
    }

    pub fn all(&self) -> Vec<Kind> {
        lock(&self.served).iter().map(|served| served.kind.clone()).collect()
    }

    pub fn is_custom(&self, kind: &Kind) -> bool {
        !self.built_in_groups.iter().any(|group| *group == kind.group)
    }

    /// `false` for kinds that are only ever answered, such as access reviews.
    pub fn is_stored(&self, kind: &Kind) -> bool {
        lock(&self.served).iter().any(|served| served.kind == *kind && served.watchable)
    }

    pub fn has_status(&self, kind: &Kind) -> bool {
        self.is_custom(kind) || lock(&self.served).iter().any(|served| served.kind == *kind && served.has_status)
    }

    pub async fn crd_of(&self, kind: &Kind) -> Result<Option<Arc<Value>>> {
        let known = lock(&self.served).iter().find(|served| served.kind == *kind).and_then(|served| served.crd.clone());
        if known.is_some() || !self.is_custom(kind) {
            return Ok(known);
        }
        Ok(self.api.get(&kind::CRD.key("", &kind.resource())).await?.map(Arc::new))
    }
}

/// Every API group, with its versions and their resources. The core group comes first.
pub(crate) async fn groups(api: &Api) -> Result<Vec<Value>> {
    let document = |path| api.send_ok(Request::get(path).accept(AGGREGATED));
    let (core, others) = futures::try_join!(document("/api"), document("/apis"))?;
    Ok([core["items"].items(), others["items"].items()].concat())
}

async fn fetch(api: &Api) -> Result<Vec<Served>> {
    let mut served = Vec::new();
    for group in &groups(api).await? {
        for version in group["versions"].items() {
            served.extend(version["resources"].items().iter().map(|resource| Served {
                kind: Kind {
                    name: resource["responseKind"]["kind"].text().to_owned().into(),
                    group: group.name().to_owned().into(),
                    version: version["version"].text().to_owned().into(),
                    plural: resource["resource"].text().to_owned().into(),
                    namespaced: resource["scope"] == "Namespaced",
                },
                watchable: resource["verbs"].items().iter().any(|verb| verb == "watch"),
                has_status: resource["subresources"].items().iter().any(|sub| sub["subresource"] == "status"),
                crd: None,
            }));
        }
    }
    Ok(served)
}
