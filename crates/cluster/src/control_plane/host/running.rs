//! One handle for a started process or container, so that any wait can end as soon as the thing it waits for dies.

use std::fmt;
use std::time::Duration;

use tokio::sync::watch;

use super::log::{self, Output};
use crate::control_plane::Error;

/// Dropping it ends what it stands for.
pub struct Running {
    name: String,
    log: Output,
    stop: watch::Sender<bool>,
    end: watch::Receiver<Option<End>>,
}

#[derive(Clone)]
pub enum End {
    Asked,
    Unasked(Ended),
}

#[derive(Clone)]
pub enum Ended {
    Code(i64),
    Signal(i32),
    Lost(String),
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Lost(why) => write!(f, "is lost ({why})"),
        }
    }
}

/// The other side of a [`Running`], for the task that owns the process or container.
pub struct Keeper {
    stop: watch::Receiver<bool>,
    end: watch::Sender<Option<End>>,
}

impl Keeper {
    /// Waits for `exit`, or for the request to stop.
    pub async fn until(&mut self, exit: impl Future<Output = Ended>) -> End {
        tokio::select! {
            biased;
            _ = self.stop.wait_for(|stop| *stop) => End::Asked,
            how = exit => End::Unasked(how),
        }
    }

    /// To be called once nothing is left.
    pub fn report(self, end: End) {
        self.end.send_replace(Some(end));
    }
}

impl Running {
    pub fn new(name: &str, log: Output) -> (Self, Keeper) {
        let ((stop, stop_seen), (ended, end)) = (watch::channel(false), watch::channel(None));
        (Self { name: name.to_owned(), log, stop, end }, Keeper { stop: stop_seen, end: ended })
    }

    /// Resolves when it has ended: to an error, unless it was asked to.
    pub fn end(&self) -> impl Future<Output = Option<Error>> + use<> {
        let (name, log, mut end) = (self.name.clone(), self.log.clone(), self.end.clone());
        async move {
            match end.wait_for(Option::is_some).await.ok()?.clone()? {
                End::Asked => None,
                End::Unasked(how) => Some(Error(log::quote(&format!("{name} {how}"), &log))),
            }
        }
    }

    /// Resolves once `find` finds something in its log, or to nothing once it has ended.
    pub fn find_in_log<T>(&self, find: fn(&str) -> Option<T>) -> impl Future<Output = Option<T>> + use<T> {
        let (log, end) = (self.log.clone(), self.end.clone());
        async move {
            while end.borrow().is_none() {
                if let Some(found) = find(&log.end()) {
                    return Some(found);
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            None
        }
    }

    pub fn has_died(&self) -> bool {
        matches!(*self.end.borrow(), Some(End::Unasked(_)))
    }

    pub fn succeeded(&self) -> bool {
        matches!(*self.end.borrow(), Some(End::Unasked(Ended::Code(0))))
    }

    /// Waits for `work`, but no longer than this lives.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            end = self.end() => Err(end.unwrap_or_else(|| Error(format!("{} was stopped", self.name)))),
            outcome = work => outcome,
        }
    }

    /// Repeats `probe` until it succeeds. Its error says what is still missing.
    pub async fn until_ready<T, F>(&self, limit: Duration, probe: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, String>>,
    {
        let mut missing = "it gave no answer".to_owned();
        let probes = async {
            loop {
                match probe().await {
                    Ok(found) => return Ok(found),
                    Err(why) => missing = why,
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let outcome = tokio::time::timeout(limit, self.during(probes)).await;
        outcome.unwrap_or_else(|_| Err(self.blame(&format!("was not ready after {} s: {missing}", limit.as_secs()))))
    }

    /// An error about it, with the end of its log.
    pub fn blame(&self, what: &str) -> Error {
        Error(log::quote(&format!("{} {what}", self.name), &self.log))
    }

    pub async fn stop(&self) {
        self.stop.send_replace(true);
        self.end().await;
    }
}

/// Holds the first death in a cluster.
#[derive(Clone, Default)]
pub struct Deaths(watch::Sender<Option<Error>>);

impl Deaths {
    pub fn watch(&self, running: &Running) {
        let (deaths, end) = (self.clone(), running.end());
        tokio::spawn(async move {
            if let Some(error) = end.await {
                deaths.report(error);
            }
        });
    }

    pub fn report(&self, error: Error) {
        self.0.send_modify(|first| _ = first.get_or_insert(error));
    }

    pub fn forget(&self) {
        self.0.send_replace(None);
    }

    pub async fn first(&self) -> Error {
        let first = self.0.subscribe().wait_for(Option::is_some).await.ok().and_then(|first| first.clone());
        first.expect("the sender is held here")
    }
}
