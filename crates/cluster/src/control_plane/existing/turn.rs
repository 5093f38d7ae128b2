//! Gives a cluster to one suite at a time. Installs are cluster-wide, so two at once could judge each other's cases.
//!
//! The turn is a Lease in the system namespace, and ends with that namespace. Its holder renews it every second.
//! Clocks are never compared: a holder counts as dead once it has been watched not to renew.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use k8s_openapi::jiff::Timestamp;
use kubetrial_kube::{Api, PATIENCE, Probe, Request, Result, SYSTEM_NAMESPACE};
use kubetrial_model::{Json, Key, kind, lock};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::ledger::LEASE;
use crate::control_plane::{Error, pki};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Half the least silence after which anybody takes a turn over.
const TRUST: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(250);
/// A label of the system namespace, without which it is somebody else's.
const MARK: &str = "kubetrial.test/guest";
/// An annotation of an abandoned turn.
const TROUBLE: &str = "kubetrial.test/trouble";

pub struct Turn {
    api: Api,
    holder: String,
    namespace_uid: String,
    /// When the last renewal was sent. This clock goes on while the machine sleeps.
    renewed: Mutex<SystemTime>,
}

pub enum Attempt {
    Fresh(Turn),
    /// From a run that has died or could not clean up.
    Inherited(Turn),
    /// By a run that is alive.
    Taken,
    /// There is no system namespace, or no longer.
    Vacant,
}

fn lease() -> Key {
    LEASE.key(SYSTEM_NAMESPACE, "turn")
}

fn namespace() -> Key {
    kind::NAMESPACE.key("", SYSTEM_NAMESPACE)
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

/// `api` impersonates, as all of kubetrial's own work does.
pub async fn check_rights(api: &Api) -> Result<(), Error> {
    match api.get(&namespace()).await {
        Err(kubetrial_kube::Error::Refused { code: 403, message, .. }) => {
            Err(Error(format!("its user needs the rights of cluster-admin: {message}")))
        }
        other => Ok(other.map(drop)?),
    }
}

/// What the last holder could not clean up.
pub async fn trouble(api: &Api) -> Result<Option<String>> {
    let abandoned = api.get(&lease()).await?.filter(|lease| lease["spec"]["holderIdentity"].is_null());
    Ok(abandoned.map(|lease| lease["metadata"]["annotations"][TROUBLE].text().to_owned()))
}

impl Turn {
    /// Without `may_begin`, it takes only a turn that another has begun.
    pub async fn attempt(api: &Api, longest_silence: Duration, may_begin: bool) -> Result<Attempt, Error> {
        if may_begin {
            let marked = json!({"metadata": {"name": SYSTEM_NAMESPACE, "labels": {MARK: "true"}}});
            api.send(Request::create(&kind::NAMESPACE, &marked)).await?.success_or(&[409])?;
        }
        let (holder, mut last_sign) = (pki::secret(), None::<(Value, Instant)>);
        loop {
            let Some(home) = api.get(&namespace()).await? else { return Ok(Attempt::Vacant) };
            if home["metadata"]["labels"][MARK].is_null() {
                return Err(Error(format!("it has a namespace {SYSTEM_NAMESPACE} that no run with --context made")));
            }
            if home.is_terminating() {
                await_end(api, home.uid()).await?;
                return Ok(Attempt::Vacant);
            }
            let (sent, spec) = (SystemTime::now(), json!({"holderIdentity": holder, "renewTime": now()}));
            let namespace_uid = home.uid().to_owned();
            let turn = Self { api: api.clone(), holder: holder.clone(), namespace_uid, renewed: sent.into() };
            let Some(held) = api.get(&lease()).await? else {
                let new = json!({"metadata": {"name": lease().name, "namespace": SYSTEM_NAMESPACE}, "spec": spec});
                let answer = api.send(Request::create(&LEASE, &new)).await?;
                if answer.message().contains("being terminated") || answer.success_or(&[404, 409])?.is_none() {
                    continue;
                }
                return Ok(Attempt::Fresh(turn));
            };
            let (earlier, since) = last_sign.get_or_insert_with(|| (held["spec"].clone(), Instant::now()));
            let is_abandoned = held["spec"]["holderIdentity"].is_null();
            if *earlier != held["spec"] && !is_abandoned {
                return Ok(Attempt::Taken);
            }
            if is_abandoned || since.elapsed() >= longest_silence {
                let claim = json!({"metadata": {"resourceVersion": held["metadata"]["resourceVersion"]}, "spec": spec});
                if api.send(Request::patch(&lease(), &claim)).await?.success_or(&[404, 409])?.is_some() {
                    return Ok(Attempt::Inherited(turn));
                }
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    /// Renews the turn for as long as `work` takes.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                // `confirm` finds out what this means.
                drop(self.renew().await);
            }
        };
        tokio::select! {
            done = work => done,
            never = heartbeat => never,
        }
    }

    /// Fails if another may have the turn by now, and may have removed the install.
    pub async fn confirm(&self) -> Result<(), Error> {
        let is_recent = lock(&self.renewed).elapsed().is_ok_and(|age| age < TRUST);
        if is_recent { Ok(()) } else { self.renew().await }
    }

    async fn renew(&self) -> Result<(), Error> {
        let sent = SystemTime::now();
        self.edit(&[json!({"op": "add", "path": "/spec/renewTime", "value": now()})]).await?;
        *lock(&self.renewed) = sent;
        Ok(())
    }

    async fn edit(&self, operations: &[Value]) -> Result<(), Error> {
        let test = json!({"op": "test", "path": "/spec/holderIdentity", "value": self.holder});
        let patch: Value = [&test].into_iter().chain(operations).cloned().collect();
        let edited = self.api.send(Request::patch(&lease(), &patch)).await?.success_or(&[404, 422])?;
        let lost = "this run was silent for so long that another took it for dead, and removed what it had made";
        edited.map(drop).ok_or_else(|| Error(lost.into()))
    }

    /// Leaves the ledger for the next holder to finish with.
    pub async fn abandon(&self, trouble: &str) -> Result<(), Error> {
        let note = json!({"op": "add", "path": "/metadata/annotations", "value": {TROUBLE: trouble}});
        self.edit(&[note, json!({"op": "remove", "path": "/spec/holderIdentity"})]).await
    }

    /// Returns once the system namespace is gone.
    pub async fn end(&self) -> Result<(), Error> {
        self.confirm().await?;
        super::sweep::delete(&self.api, &namespace(), &self.namespace_uid).await?;
        await_end(&self.api, &self.namespace_uid).await
    }
}

async fn await_end(api: &Api, uid: &str) -> Result<(), Error> {
    let probe = Probe::start();
    while let Some(home) = api.get(&namespace()).await?.filter(|home| home.uid() == uid) {
        let why = super::sweep::obstacles(&home);
        let late = |_| Error(format!("the namespace {SYSTEM_NAMESPACE} has not gone in {PATIENCE:?}: {why}"));
        probe.again("").await.map_err(late)?;
        sleep(LOOK_AGAIN).await;
    }
    Ok(())
}
