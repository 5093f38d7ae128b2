//! What `coverage --fill` and `diff` share: a cluster that has nothing but CRDs, and witnesses written as cases.

pub mod cases;

use kubetrial_engine::Needs;
use kubetrial_model::{ClusterOptions, Failure, Inquiry, Install, Located, Manifest, Rulings};
use kubetrial_witness::Server;

use crate::session::{ClusterArgs, Session};

pub struct CrdServer(Session);

impl CrdServer {
    /// The cluster is never a warm one, as an inquiry may change its CRDs.
    pub fn open(crds: Vec<Manifest>, options: &ClusterOptions, args: &ClusterArgs) -> Result<Self, Failure> {
        let mut plan = args.empty_plan();
        plan.cluster = args.spec(options);
        let at = crds.first().map(|crd| crd.at.clone()).unwrap_or_default();
        plan.install.push(Located { value: Install::Objects(crds.into_iter().map(without_webhook).collect()), at });
        Session::open(plan, Needs::default(), &ClusterArgs { reuse: false, keep: false, ..args.clone() }).map(Self)
    }
}

impl Server for CrdServer {
    fn inquire(&self, inquiry: Inquiry) -> Result<Rulings, Failure> {
        if inquiry.attempts.is_empty() && inquiry.upgrade.is_empty() {
            return Ok(Rulings::default());
        }
        self.0.inquire(Inquiry { upgrade: inquiry.upgrade.into_iter().map(without_webhook).collect(), ..inquiry })
    }
}

/// No program serves its conversions here.
pub fn without_webhook(mut crd: Manifest) -> Manifest {
    if let Some(spec) = crd.object.get_mut("spec").and_then(|spec| spec.as_object_mut()) {
        spec.shift_remove("conversion");
    }
    crd
}

/// A copy of `crd` that stores objects in `version`, if it has that version.
pub fn with_storage_version(crd: &Manifest, version: &str) -> Manifest {
    let mut crd = crd.clone();
    if let Some(versions) = crd.object.pointer_mut("/spec/versions").and_then(|versions| versions.as_array_mut())
        && versions.iter().any(|entry| entry["name"] == version)
    {
        for entry in versions.iter_mut().filter(|entry| entry.is_object()) {
            entry["storage"] = (entry["name"] == version).into();
        }
    }
    crd
}
