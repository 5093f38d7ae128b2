//! Holds the engine that a supervisor runs cases on, and replaces it when it retires, so that one case's damage never
//! reaches the next.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use kubetrial_engine::plan::{CasePlan, ClusterInfo, SuitePlan};
use kubetrial_engine::trial::Trial;
use kubetrial_engine::{Engine, Needs, RenderRequests, Retired};
use kubetrial_model::{Failure, Inquiry, Outcome, Rulings};
use tokio::sync::RwLock;

use super::protocol::{Kept, Ran};
use super::{identity, memory};

/// Each engine that holds a failed case's objects is a whole cluster.
const MOST_KEPT: usize = 3;

pub struct Host {
    plan: SuitePlan,
    /// A link to the current engine's kubeconfig, so that clients need not learn of a replacement.
    kubeconfig: PathBuf,
    /// Cases hold it for reading, so a writer finds the engine drained.
    state: RwLock<State>,
    keeps_objects: AtomicBool,
    is_spoilt: AtomicBool,
}

#[derive(Default)]
struct State {
    /// A failure is remembered, so that each case does not wait for it again.
    current: Option<Result<Engine, Failure>>,
    generation: u64,
    needs: Needs,
    kept: Vec<Engine>,
}

impl Host {
    pub fn new(plan: SuitePlan, kubeconfig: PathBuf) -> Self {
        Self { plan, kubeconfig, state: RwLock::default(), keeps_objects: false.into(), is_spoilt: false.into() }
    }

    pub fn keeps_objects(&self) -> bool {
        self.keeps_objects.load(Ordering::SeqCst)
    }

    /// Whether the cluster is of no use to another run.
    pub fn is_broken(&self) -> bool {
        self.state.try_read().is_ok_and(|state| self.is_unusable(&state))
    }

    fn is_unusable(&self, state: &State) -> bool {
        self.is_spoilt.load(Ordering::SeqCst) || !matches!(&state.current, Some(Ok(engine)) if !engine.is_broken())
    }

    /// Lets go of what an earlier run kept or broke.
    pub async fn begin_run(&self) {
        if !self.keeps_objects() && !self.is_unusable(&*self.state.read().await) {
            return;
        }
        let mut state = self.state.write().await;
        if self.is_unusable(&state) || matches!(&state.current, Some(Ok(engine)) if engine.is_kept()) {
            self.retire(&mut state).await;
        }
        self.close_kept(&mut state).await;
    }

    pub async fn ready(&self, needs: Needs) -> Result<ClusterInfo, Failure> {
        loop {
            match &self.state.read().await.current {
                Some(Ok(engine)) => {
                    if !needs.is_engine_only {
                        engine.await_bootstrap().await?;
                    }
                    return Ok(ClusterInfo { kubeconfig: self.kubeconfig.clone(), ..engine.info() });
                }
                Some(Err(failure)) => return Err(failure.clone()),
                None => {}
            }
            let mut state = self.state.write().await;
            state.needs = needs;
            self.open(&mut state).await;
        }
    }

    pub async fn run(&self, mut case: CasePlan, trial: Option<Trial>, render: RenderRequests) -> Ran {
        let wants_keeping = case.keep;
        loop {
            let state = self.state.read().await;
            match &state.current {
                Some(Err(failure)) => return failure.clone().into(),
                Some(Ok(engine)) if !self.is_spoilt.load(Ordering::SeqCst) => {
                    case.keep = wants_keeping && self.has_room_to_keep(&state);
                    match unless_it_panics(engine.run_as(trial, &case, &render)).await {
                        Ok(Ok((verdict, facts))) => {
                            let is_due = wants_keeping && matches!(verdict.outcome, Outcome::Failed(_));
                            return Ran {
                                verdict,
                                kept: is_due.then(|| self.note_kept(engine, &case)).flatten(),
                                facts,
                            };
                        }
                        Ok(Err(Retired)) => {}
                        Err(failure) => {
                            // It was not cleaned up.
                            self.is_spoilt.store(true, Ordering::SeqCst);
                            return failure.into();
                        }
                    }
                }
                _ => {}
            }
            let generation = state.generation;
            drop(state);
            self.replace(generation).await;
        }
    }

    pub async fn inquire(&self, inquiry: &Inquiry) -> Result<Rulings, Failure> {
        match &self.state.read().await.current {
            Some(Ok(engine)) => unless_it_panics(engine.inquire(inquiry)).await?,
            Some(Err(failure)) => Err(failure.clone()),
            None => Err(Failure::cluster("the cluster has ended")),
        }
    }

    async fn replace(&self, generation: u64) {
        let mut state = self.state.write().await;
        if state.generation == generation {
            self.retire(&mut state).await;
        }
        self.open(&mut state).await;
    }

    fn has_fixed_port(&self) -> bool {
        !identity::fixed_ports(&self.plan).is_empty()
    }

    fn has_room_to_keep(&self, state: &State) -> bool {
        state.kept.len() < MOST_KEPT && (state.kept.is_empty() || memory::room_for_clusters() > 1)
    }

    fn note_kept(&self, engine: &Engine, case: &CasePlan) -> Option<Kept> {
        if !case.keep {
            return Some(Kept::NoRoom);
        }
        engine.is_kept().then(|| {
            self.keeps_objects.store(true, Ordering::SeqCst);
            Kept::In { kubeconfig: engine.info().kubeconfig, has_fixed_port: self.has_fixed_port() }
        })
    }

    async fn open(&self, state: &mut State) {
        if state.current.is_some() {
            return;
        }
        if self.has_fixed_port() {
            self.close_kept(state).await;
        }
        let opened = unless_it_panics(Engine::open(&self.plan, state.needs)).await.and_then(|opened| opened);
        if let Ok(engine) = &opened {
            let _ = std::fs::remove_file(&self.kubeconfig);
            let _ = std::os::unix::fs::symlink(engine.info().kubeconfig, &self.kubeconfig);
        }
        state.current = Some(opened);
        state.generation += 1;
    }

    async fn retire(&self, state: &mut State) {
        self.is_spoilt.store(false, Ordering::SeqCst);
        match state.current.take() {
            Some(Ok(engine)) if engine.is_kept() => state.kept.push(engine),
            Some(Ok(engine)) => engine.close().await,
            _ => {}
        }
    }

    async fn close_kept(&self, state: &mut State) {
        self.keeps_objects.store(false, Ordering::SeqCst);
        for engine in std::mem::take(&mut state.kept) {
            engine.close().await;
        }
    }

    /// Ends every engine but those that hold a failed case's objects.
    pub async fn shrink(&self) {
        self.retire(&mut *self.state.write().await).await;
    }

    pub async fn close(&self) {
        let mut state = self.state.write().await;
        self.retire(&mut state).await;
        self.close_kept(&mut state).await;
    }
}

async fn unless_it_panics<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| Failure::from_panic(&*panic))
}
