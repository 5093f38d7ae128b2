//! Finds and stops this user's other supervisors: for `down`, and when a new cluster needs an idle one's memory or
//! port.

use std::time::Duration;

use kubetrial_engine::plan::CasePlan;

use super::folder::Home;
use super::memory;
use super::protocol::{Call, Connection, Lease, Response, Status, Tenure};

const MOST_WARM: usize = 16;
/// nextest moves from suite to suite, and seldom comes back.
const MOST_IDLE_IN_A_RUN: usize = 2;

/// What `kubetrial down` did.
#[derive(Default)]
pub struct Stopped {
    pub now: usize,
    /// In use: these end with their run.
    pub later: usize,
}

pub fn stop_all() -> Stopped {
    let mut stopped = Stopped::default();
    for folder in Home::all() {
        match stop(&folder, true) {
            Some(Response::Ending) => stopped.now += 1,
            Some(_) => stopped.later += 1,
            None => folder.remove_if_abandoned(),
        }
    }
    stopped
}

/// Stops the idle clusters that a new one replaces, or whose memory it needs.
pub fn make_room(own: &Home, status: &Status, lease: &Lease) {
    let lingers = lease.tenure == Tenure::Reuse || lease.keep;
    let mut spare = Vec::new();
    for (folder, other) in others(own) {
        let same_run = other.run == status.run;
        if lingers && !same_run && other.origin == status.origin {
            stop(&folder, false);
        } else if let Some(idle_for) = other.idle_for
            && !other.keeps_objects
            && (lingers || same_run)
        {
            spare.push((idle_for, folder));
        }
    }
    spare.sort_by_key(|(idle_for, _)| *idle_for);
    let most = if lingers { MOST_WARM } else { MOST_IDLE_IN_A_RUN };
    while spare.len() > most || memory::room_for_clusters() == 1 {
        let Some((_, longest_idle)) = spare.pop() else { break };
        stop(&longest_idle, false);
    }
}

/// Stops the longest idle clusters, until this run's and the warm ones are `most` together.
pub fn keep_to(most: usize, own: &Home, run: &str) {
    let (mut busy, mut idle) = (1, Vec::new());
    for (folder, other) in others(own) {
        match other.idle_for {
            Some(idle_for) if !other.keeps_objects => idle.push((idle_for, folder)),
            None if other.run == run => busy += 1,
            _ => {}
        }
    }
    idle.sort_by_key(|(idle_for, _)| *idle_for);
    for (_, folder) in idle.iter().skip(most.saturating_sub(busy)) {
        stop(folder, false);
    }
}

/// Stops the idle clusters whose programs listen on one of these ports.
pub fn free_ports(own: &Home, ports: &[u16]) {
    for (folder, _) in others(own).filter(|(_, other)| other.fixed_ports.iter().any(|port| ports.contains(port))) {
        stop(&folder, false);
    }
}

fn others(own: &Home) -> impl Iterator<Item = (Home, Status)> {
    Home::all().into_iter().filter(|folder| folder.path() != own.path()).filter_map(|folder| {
        if let Some((_, Response::Status(status))) = ask(&folder, &Call::Status) {
            return Some((folder, status));
        }
        folder.remove_if_abandoned();
        None
    })
}

fn stop(folder: &Home, or_later: bool) -> Option<Response> {
    let (mut connection, reply) = ask(folder, &Call::Stop { or_later })?;
    if matches!(reply, Response::Ending) {
        connection.await_end();
    }
    Some(reply)
}

fn ask(folder: &Home, request: &Call<&CasePlan>) -> Option<(Connection, Response)> {
    let mut connection = folder.connect().ok()?;
    connection.stream().set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    connection.send(request).ok()?;
    let reply = connection.receive().ok()?;
    Some((connection, reply))
}
