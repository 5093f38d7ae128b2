//! A cluster that exists, on which kubetrial is a guest.
//!
//! One suite at a time has its `turn` there. Every request, of the engine, a program or a command alike, passes the
//! `gateway`, whose `guard` lets it change only what is in the `ledger`, and which rejects an object that a controller
//! would bring into `conflicts` with somebody else's. The `sweep` removes what is in the ledger, and spares the
//! `dependents` that existed before.

mod adoption;
mod conflicts;
mod dependents;
mod gateway;
mod guard;
mod kubeconfig;
mod ledger;
mod sweep;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use kubetrial_kube::Api;
use kubetrial_kube::barrier::simulator;
use kubetrial_model::Key;
use serde_json::Value;
use tokio::sync::{RwLock, oneshot, watch};

use self::gateway::Gateway;
use self::ledger::Ledger;
use self::turn::{Attempt, Turn};
use super::access::Access;
use super::host::running::Deaths;
use super::{Error, blocking};
use crate::binaries::block_on;

pub use gateway::RUN_MARKER;
pub use guard::has_built_in_parameters;
pub(super) use kubeconfig::version;

/// A run takes another for dead after this long without a sign of life.
const SILENCE_FOR_A_RUN: Duration = Duration::from_secs(30);
/// Whoever calls `down` has reason to think so already.
const SILENCE_FOR_DOWN: Duration = Duration::from_secs(10);

/// Each stay holds it for reading.
static STAYS: RwLock<()> = RwLock::const_new(());

/// Dropping it ends the stay too, but without waiting for that.
pub struct Guest {
    ledger: Arc<Ledger>,
    deaths: Deaths,
    /// The stay ends once this is true or dropped, and then drops its receiver.
    must_leave: watch::Sender<bool>,
}

/// What [`down`] found.
#[derive(Debug, PartialEq, Eq)]
pub enum Down {
    Nothing,
    Removed,
    /// A living run has the cluster.
    InUse,
}

impl Guest {
    /// Waits for its turn. The access leads to the gateway.
    pub(super) async fn arrive(context: &str, deaths: &Deaths) -> Result<(Self, Access), Error> {
        let context = context.to_owned();
        let gateway_deaths = deaths.clone();
        let ((arrived, arrival), (must_leave, mut leaves)) = (oneshot::channel(), watch::channel(false));
        let counted = STAYS.read().await;
        // A task of its own, so that it cleans up even if the start is given up halfway.
        tokio::spawn(async move {
            let _counted = counted;
            match Stay::begin(&context, gateway_deaths, || arrived.is_closed()).await {
                Err(error) => drop(arrived.send(Err(on(&context, &error)))),
                Ok(stay) => {
                    let until_told = async {
                        drop(arrived.send(Ok((stay.ledger.clone(), stay.gateway.access().clone()))));
                        drop(leaves.wait_for(|must_leave| *must_leave).await);
                        stay.gateway.close().await;
                    };
                    stay.turn.during(until_told).await;
                    // The turn keeps a note of any failure, for `leftovers`.
                    drop(leave(&stay.turn, &stay.ledger).await);
                }
            }
        });
        let (ledger, access) = arrival.await.map_err(|error| Error(error.to_string()))??;
        Ok((Self { ledger, deaths: deaths.clone(), must_leave }, access))
    }

    /// Whether this suite made the object, or its namespace.
    pub fn has_made(&self, object: &Value) -> bool {
        self.ledger.has_made(object)
    }

    /// Removes those of these objects, given with their UIDs, that this suite made. Returns whether they are gone.
    /// If one has adopted a pre-existing object, the open cases fail.
    pub async fn remove(&self, objects: Vec<(Key, String)>) -> kubetrial_kube::Result<bool> {
        let removal = sweep::remove(&self.ledger, objects).await?;
        if !removal.adoptions.is_empty() {
            self.deaths.report(Error(describe_adoptions(&removal.adoptions)));
        }
        Ok(removal.remaining.is_empty())
    }

    /// The key and UID of a namespace that this suite made.
    pub fn namespace(&self, name: &str) -> Option<(Key, String)> {
        self.ledger.namespace(name)
    }

    /// Deletes a namespace that this suite made, and leaves the wait for that to the end of the stay.
    pub async fn dismiss(&self, namespace: &str) -> kubetrial_kube::Result<()> {
        let Some((key, uid)) = self.namespace(namespace) else { return Ok(()) };
        sweep::delete(&self.ledger.api, &key, &uid).await
    }

    pub(super) async fn leave(&self) {
        self.must_leave.send_replace(true);
        self.must_leave.closed().await;
    }
}

struct Stay {
    turn: Arc<Turn>,
    ledger: Arc<Ledger>,
    gateway: gateway::Open,
}

impl Stay {
    async fn begin(context: &str, deaths: Deaths, is_given_up: impl Fn() -> bool) -> Result<Self, Error> {
        let user = connect(context).await?;
        let api = simulator(&user);
        turn::check_rights(&api).await?;
        let mut has_said_so = false;
        loop {
            if is_given_up() {
                return Err(Error("the run has ended".into()));
            }
            match Turn::attempt(&api, SILENCE_FOR_A_RUN, true).await? {
                Attempt::Fresh(turn) => {
                    let turn = Arc::new(turn);
                    let open = async {
                        let ledger = Arc::new(Ledger::open(api.clone()).await?);
                        ledger.wait_for_next_second().await?;
                        let gateway = Gateway::open(user, turn.clone(), ledger.clone(), deaths).await?;
                        Ok(Self { turn: turn.clone(), ledger, gateway })
                    };
                    let opened = turn.during(open).await;
                    if opened.is_err() {
                        turn.end().await?;
                    }
                    return opened;
                }
                Attempt::Inherited(turn) => {
                    tracing::warn!("removing what an earlier run left on the cluster of context {context}");
                    leave(&turn, &turn.during(Ledger::open(api.clone())).await?).await?;
                }
                Attempt::Taken if !std::mem::replace(&mut has_said_so, true) => {
                    tracing::warn!("waiting for another run to finish with the cluster of context {context}");
                }
                Attempt::Taken | Attempt::Vacant => {}
            }
        }
    }
}

/// Removes all that is in the ledger, and then the ledger.
async fn leave(turn: &Turn, ledger: &Ledger) -> Result<(), Error> {
    let sweep = async {
        let objects = ledger.read().await?;
        // Otherwise that was the next holder's ledger.
        turn.confirm().await?;
        let removal = sweep::remove(ledger, objects).await?;
        if !removal.adoptions.is_empty() {
            tracing::warn!("{}", describe_adoptions(&removal.adoptions));
        }
        Ok::<_, Error>(removal.remaining)
    };
    let swept = turn.during(sweep).await;
    let trouble = match swept {
        Ok(left) if left.is_empty() => return turn.end().await,
        Ok(left) => format!("some of what a run made is still there:\n  {}", left.join("\n  ")),
        Err(error) => format!("what a run made could not be removed: {error}"),
    };
    turn.abandon(&trouble).await?;
    Err(Error(trouble))
}

fn describe_adoptions(adoptions: &[String]) -> String {
    format!("with --context, {}. Clean-up orphans such an object, and does not delete it.", adoptions.join("; "))
}

async fn connect(context: &str) -> Result<Api, Error> {
    let (context, runtime) = (context.to_owned(), tokio::runtime::Handle::current());
    // An exec plugin blocks.
    blocking(move || runtime.block_on(kubeconfig::connect(&context))).await
}

fn on(context: &str, error: &dyn std::fmt::Display) -> Error {
    Error(format!("context {context}: {error}"))
}

/// Returns once every guest of this process has cleaned up, even one whose start was given up.
pub async fn departures() {
    drop(STAYS.write().await);
}

/// Removes what a killed run left. Blocks.
pub fn down(context: &str) -> Result<Down, Error> {
    let work = async {
        let api = simulator(&kubeconfig::connect(context).await?);
        turn::check_rights(&api).await?;
        match Turn::attempt(&api, SILENCE_FOR_DOWN, false).await? {
            Attempt::Vacant => Ok(Down::Nothing),
            Attempt::Taken => Ok(Down::InUse),
            Attempt::Fresh(turn) | Attempt::Inherited(turn) => {
                leave(&turn, &turn.during(Ledger::open(api.clone())).await?).await.map(|()| Down::Removed)
            }
        }
    };
    block_on(work).map_err(|error: Error| on(context, &error))
}

/// Why the last run could not clean up, if it could not. Blocks.
pub fn leftovers(context: &str) -> Result<Option<String>, Error> {
    let work = async { turn::trouble(&kubeconfig::connect(context).await?).await.map_err(Error::from) };
    block_on(work).map_err(|error: Error| on(context, &error))
}

impl From<kubetrial_kube::Error> for Error {
    fn from(error: kubetrial_kube::Error) -> Self {
        Self(error.to_string())
    }
}
