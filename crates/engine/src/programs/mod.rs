//! Follows a suite's programs through one case: whether they were sent a step, what they did about it, and whether
//! they are done. It gathers; `kubetrial_judge::conduct` decides.

mod blame;
mod roster;
mod trace;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use kubetrial_cluster::proxy::Trip;
use kubetrial_judge::conduct::{self, Conduct, Controller, Footprint, Input, Made, Requests, Rest, StepChange};
use kubetrial_judge::{Observation, Reach};
use kubetrial_model::traffic::{Exchange, IdleTime};
use kubetrial_model::{Action, Failure, Json, Key, Kind, Step, kind, lock};
pub use roster::Roster;
pub use trace::Shortcut;
use trace::TrialRecord;

use crate::case::Case;
use crate::created::{CreatedObjects, Written};
use crate::install::InstalledProgram;
use crate::plan::Rendered;

/// How often the record is read while a program is at work. A busy one changes it without pause.
pub const PACE: Duration = Duration::from_millis(25);
/// How long a case that has been judged waits for rest, so that it takes its own blame.
const LINGER: Duration = Duration::from_secs(1);
/// Before that second begins, a program that has been told may be in the way of its own queue, or starved.
const LINGER_LIMIT: Duration = Duration::from_secs(15);

pub struct Programs<'a> {
    case: Case<'a>,
    began: Instant,
    /// Keeps each program's record going.
    _idle_times: Vec<Arc<Mutex<IdleTime>>>,
    footprint: Footprint,
    /// All that the case has written, and where in that the present step's writes begin.
    written: Vec<Written>,
    step_start: usize,
    step: StepChange,
    /// The highest revision among the case's objects, and when that was first seen or the step's action ended.
    changed: (u64, Instant),
    /// The UID and revision of each of those objects, as they were then.
    objects: Vec<(String, u64)>,
    has_lingered: bool,
    /// Up to here the logs have been searched for a panic of this case.
    searched: Instant,
    trips: Vec<(&'a InstalledProgram, Trip)>,
    /// The write at which a program was killed, and when it was back.
    interrupted: Option<(String, Instant)>,
    trial: TrialRecord,
}

impl<'a> Programs<'a> {
    pub fn new(case: Case<'a>) -> Self {
        let began = Instant::now();
        let footprint = Footprint { namespaces: [case.plan.namespace.clone()].into(), inputs: Vec::new() };
        let step = StepChange {
            began,
            is_custom: false,
            calls_for_work: false,
            is_interrupted: false,
            inputs: Vec::new(),
            deleted: None,
        };
        let (written, trips) = Default::default();
        let programs = Self {
            case,
            began,
            _idle_times: case.installed.programs.iter().map(|it| it.program.idle_time()).collect(),
            footprint,
            written,
            step_start: 0,
            step,
            changed: (0, began),
            objects: Vec::new(),
            has_lingered: false,
            searched: began,
            trips,
            interrupted: None,
            trial: TrialRecord::default(),
        };
        programs.enrol(None);
        programs
    }

    fn enrol(&self, ended: Option<Instant>) {
        if self.case.installed.has_programs() && !self.case.isolation.is_dry_run {
            self.case.installed.roster.update(&self.case.plan.namespace, &self.footprint, ended);
        }
    }

    pub fn controllers(&self) -> impl Iterator<Item = &'a InstalledProgram> + use<'a> {
        self.case.installed.programs.iter().filter(|program| program.is_controller())
    }

    /// The least time that the controllers take to be at rest.
    pub fn pause(&self) -> Duration {
        self.controllers().map(|program| program.entry.rest).max().unwrap_or_default()
    }

    /// Waits until the webhooks that the programs have registered or changed have propagated.
    pub async fn synchronize_webhooks(&self) -> Result<(), Failure> {
        for installed in &self.case.installed.programs {
            installed.webhooks.synchronize(self.case.cluster, &installed.program).await?;
        }
        Ok(())
    }

    /// Call just before a step's action.
    pub fn begin_step(&mut self, index: usize, step: &Step<Rendered>) {
        self.end_traced_step();
        self.trial.is_update = matches!(step.action, Action::Update { .. });
        (self.step.began, self.step.is_interrupted, self.has_lingered) = (Instant::now(), step.interrupt, false);
        let nth = self.case.plan.kill_at.filter(|(at, _)| *at == index).map(|(_, nth)| nth);
        let arm =
            |program: &'a InstalledProgram| Some((program, program.program.traffic().trip(nth?, self.own_writes())));
        self.trips = self.controllers().filter_map(arm).collect();
    }

    /// Takes in what an action, or else the set-up, has written.
    pub fn acted(&mut self, created: &mut CreatedObjects, action: Option<&Action<Rendered>>) {
        let is_custom = |key: &Key| self.case.cluster.catalog.is_custom(&key.kind);
        let written = std::mem::take(&mut created.written);
        let custom: Vec<&Written> = written.iter().filter(|it| is_custom(&it.key)).collect();
        let has_custom = created.made.iter().any(|(key, _)| is_custom(key));
        let inputs = created.made.iter().filter(|(key, _)| is_custom(key) || !has_custom);
        self.footprint.inputs = inputs
            .map(|(key, uid)| Input { uid: uid.clone(), namespace: key.namespace.clone(), name: key.name.clone() })
            .collect();
        self.footprint.namespaces.extend(created.own_namespaces.iter().cloned());
        self.enrol(None);

        let uids = self.footprint.inputs.iter().map(|input| input.uid.clone());
        self.step.inputs =
            if custom.is_empty() { uids.collect() } else { custom.iter().map(|it| it.uid.clone()).collect() };
        self.step.calls_for_work = written.iter().any(|it| it.calls_for_work && (is_custom(&it.key) || !has_custom));
        self.step.deleted = written
            .first()
            .filter(|_| matches!(action, Some(Action::Delete(_))))
            .map(|it| (it.key.clone(), it.uid.clone()));
        self.changed.1 = Instant::now();
        // A step that writes nothing itself is about the objects of the one before it.
        if !written.is_empty() {
            (self.step.is_custom, self.step_start) = (!custom.is_empty(), self.written.len());
            self.trial.input = self.trial.input.or(action.map(|_| self.step_start));
            self.written.extend(written);
        }
    }

    /// The controllers' conduct now. `seen` is the cluster now, if the caller has it.
    pub fn conduct(&mut self, seen: Option<&Observation>) -> Option<Conduct> {
        let own =
            seen.iter().flat_map(|seen| &seen.objects).filter(|it| it.reach == Reach::Own && it.kind() != "Lease");
        if let Some(revision) = own.clone().map(Json::revision).max().filter(|revision| *revision > self.changed.0) {
            self.changed = (revision, Instant::now());
            self.objects = own.map(|object| (object.uid().to_owned(), object.revision())).collect();
        }
        let controllers: Vec<Controller> = self.controllers().map(|program| self.controller(program)).collect();
        (!controllers.is_empty()).then(|| Conduct { controllers, step: self.step.clone(), leftovers: self.leftovers() })
    }

    fn controller(&self, installed: &InstalledProgram) -> Controller {
        let (program, pause, now) = (&installed.program, installed.entry.rest, Instant::now());
        let traffic = program.traffic();
        let back = self.interrupted.as_ref().map(|(_, back)| *back).filter(|back| *back > self.step.began);
        let sent = |written: &Written| match written.revision {
            Some(revision) => traffic.was_sent(&written.uid, revision),
            None => traffic.was_sent_deletion(&written.uid),
        };
        let of_step = self.written[self.step_start..].iter();
        let of_step = of_step.filter(|it| !self.step.is_custom || self.case.cluster.catalog.is_custom(&it.key.kind));
        // A new run is sent nothing of an object that has gone.
        let told = of_step.filter_map(sent).max().or(back.filter(|_| self.step.deleted.is_some()));
        let window = traffic.since(self.step.began);
        let requests = self.sort(&window.items);
        let notified = self.objects.iter().filter_map(|(uid, revision)| traffic.was_sent(uid, *revision)).max();
        let rest = conduct::rest(&requests, told, notified, self.changed.1, pause, &lock(&program.idle_time()), now);
        let rest = if window.is_complete { rest } else { Rest::Busy };
        Controller {
            name: installed.name(),
            refused_watches: traffic.refused_watches(),
            has_heard: told.is_some() || self.written.iter().any(|written| sent(written).is_some()),
            requests,
            told,
            rest,
        }
    }

    /// All other cases as one, and whether the programs may be at work on any of them.
    fn others(&self) -> (Footprint, bool) {
        let (others, overlaps) = self.case.installed.roster.others(&self.case.plan.namespace, self.began);
        (others, overlaps && !self.case.isolation.is_alone)
    }

    /// A request for no case is this one's, if there is no other that it could be for.
    fn sort(&self, record: &[Arc<Exchange>]) -> Requests {
        let (others, is_shared) = self.others();
        let mut requests = self.footprint.sort(record, &[others]);
        if !is_shared {
            requests.own.append(&mut requests.unclaimed);
            requests.own.sort_by_key(|exchange| exchange.number);
        }
        requests
    }

    /// What the programs have created for a footprint during this case, whether or not it still exists.
    fn made_for(&self, footprint: &Footprint) -> Vec<(Key, String)> {
        let programs = self.case.installed.programs.iter();
        self.keyed(programs.flat_map(|it| footprint.made(&it.program.traffic().since(self.began).items)))
    }

    fn keyed(&self, made: impl Iterator<Item = Made>) -> Vec<(Key, String)> {
        let catalog = &self.case.cluster.catalog;
        let kinds = std::cell::LazyCell::new(|| catalog.preferred());
        let keyed = made.filter_map(|made| {
            let kind = kinds.iter().find(|kind| kind.group == made.group && kind.plural == made.resource)?;
            (*kind != kind::EVENT).then(|| (kind.key(&made.namespace, &made.name), made.uid))
        });
        keyed.collect()
    }

    pub fn made(&self) -> Vec<(Key, String)> {
        self.made_in_lone_trial().unwrap_or_else(|| self.made_for(&self.footprint))
    }

    /// What they have made for this case or an earlier one, and is still there. A reconcile can outlast its input.
    pub fn made_late(&self) -> Vec<(Key, String)> {
        let mut made = [self.made(), self.made_for(&self.case.installed.roster.past_inputs())].concat();
        made.retain(|(key, uid)| self.case.cluster.cache.get(key).is_some_and(|it| it.uid() == uid));
        made
    }

    /// The UIDs of what they have made for the cases that are open beside this one.
    pub fn made_for_others(&self) -> HashSet<String> {
        let open = self.case.installed.roster.open(&self.case.plan.namespace);
        open.iter().flat_map(|footprint| self.made_for(footprint)).map(|(_, uid)| uid).collect()
    }

    /// What was made for the input that this step has deleted. While another input is left, only what names it.
    fn made_for_deleted(&self) -> Vec<(Key, String)> {
        let Some((_, uid)) = &self.step.deleted else { return Vec::new() };
        let (deleted, others): (Vec<_>, Vec<_>) =
            self.footprint.inputs.iter().cloned().partition(|input| input.uid == *uid);
        let is_gone = |input: &Input| self.written.iter().any(|it| it.uid == input.uid && it.is_delete);
        let namespaces =
            if others.iter().all(is_gone) { self.footprint.namespaces.clone() } else { Default::default() };
        let mut made =
            if deleted.is_empty() { Vec::new() } else { self.made_for(&Footprint { namespaces, inputs: deleted }) };
        made.retain(|(key, _)| key.kind != kind::CLAIM);
        made
    }

    /// The kinds that must be read afresh before nothing counts as left over.
    pub fn leftover_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        self.made_for_deleted().into_iter().map(|(key, _)| key.kind)
    }

    fn leftovers(&self) -> Vec<String> {
        let stays = |(key, uid): &(Key, String)| self.case.cluster.cache.get(key).is_some_and(|it| it.uid() == uid);
        let place =
            |key: &Key| if key.namespace.is_empty() { key.to_string() } else { format!("{key} in {}", key.namespace) };
        self.made_for_deleted().iter().filter(|made| stays(made)).map(|(key, _)| place(key)).collect()
    }

    /// Tells the writes to interrupt. Nothing rests on an event, and a late write for an earlier case is not this one's.
    fn own_writes(&self) -> impl Fn(&Exchange) -> bool + use<> {
        let (others, _) = self.others();
        move |it| it.stored && conduct::is_work(it) && it.resource != "events" && !others.has(it)
    }

    /// How many writes of this step one program has had stored, at most.
    pub fn writes(&self) -> usize {
        let is_own_write = self.own_writes();
        let writes = |program: &InstalledProgram| {
            program.program.traffic().since(self.step.began).items.iter().filter(|it| is_own_write(it)).count()
        };
        self.controllers().map(writes).max().unwrap_or_default()
    }

    /// Kills a program whose write is being held, and starts it again. Returns whether there was one.
    pub async fn restart_if_tripped(&mut self) -> Result<bool, Failure> {
        let sprung = self.trips.iter_mut().find_map(|(program, trip)| Some((*program, trip.sprung().now_or_never()?)));
        let Some((installed, write)) = sprung else { return Ok(false) };
        installed.program.stop().await;
        self.trips.clear();
        installed.restart(self.case.cluster).await?;
        self.interrupted = Some((conduct::describe(&write), Instant::now()));
        self.changed.1 = Instant::now();
        Ok(true)
    }

    /// Gives the controllers a moment to deal with the step, once. That they do not is no failure.
    pub async fn linger(&mut self) {
        self.trips.clear();
        let watches = self.controllers().any(|program| program.program.traffic().has_watched());
        if std::mem::replace(&mut self.has_lingered, true) || self.written.is_empty() || !watches {
            return;
        }
        tracing::debug!(case = self.case.plan.name, "lingers");
        let (mut since, patience) = (Instant::now(), LINGER.max(self.pause() * 3 / 2));
        let end = since + LINGER_LIMIT.max(patience);
        while let Some(conduct) = self.conduct(None) {
            let now = Instant::now();
            if conduct.controllers.iter().any(Controller::has_yet_to_begin) {
                since = now;
            }
            let is_at_rest = conduct.controllers.iter().all(|controller| controller.rest == Rest::Reached);
            let has_had_time =
                self.controllers().all(|it| lock(&it.program.idle_time()).between(since, now) >= patience);
            if is_at_rest && (conduct.is_told() || !self.step.is_custom) || has_had_time || now >= end {
                break;
            }
            tokio::time::sleep_until(conduct.due().unwrap_or(now + PACE).min(end).into()).await;
        }
    }
}

impl Drop for Programs<'_> {
    fn drop(&mut self) {
        self.enrol(Some(Instant::now()));
    }
}
