//! The cases that share a suite's programs. A request can be given to its case only by knowing all of them.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use kubetrial_judge::conduct::{Footprint, Input};
use kubetrial_model::lock;

/// A program may still be at work on a case that has just ended.
const AFTERMATH: Duration = Duration::from_millis(500);
const MOST_REMEMBERED: usize = 64;

#[derive(Default)]
pub struct Roster(Mutex<Vec<Member>>);

struct Member {
    /// The case's own, which tells it from the others.
    namespace: String,
    footprint: Footprint,
    ended: Option<Instant>,
}

impl Roster {
    pub fn update(&self, namespace: &str, footprint: &Footprint, ended: Option<Instant>) {
        let mut members = lock(&self.0);
        members.retain(|member| member.namespace != namespace);
        members.push(Member { namespace: namespace.to_owned(), footprint: footprint.clone(), ended });
        let mut surplus = members.iter().filter(|it| it.ended.is_some()).count().saturating_sub(MOST_REMEMBERED);
        members.retain(|member| member.ended.is_none() || surplus.checked_sub(1).map(|less| surplus = less).is_none());
    }

    /// Each of the other cases that has not ended.
    pub fn open(&self, namespace: &str) -> Vec<Footprint> {
        let members = lock(&self.0);
        let open = members.iter().filter(|member| member.ended.is_none() && member.namespace != namespace);
        open.map(|member| member.footprint.clone()).collect()
    }

    /// The inputs of the cases that have ended, by UID alone: a later case may use their names.
    pub fn past_inputs(&self) -> Footprint {
        let members = lock(&self.0);
        let inputs = members.iter().filter(|member| member.ended.is_some()).flat_map(|it| &it.footprint.inputs);
        let inputs = inputs.map(|input| Input { uid: input.uid.clone(), ..Input::default() });
        Footprint { inputs: inputs.collect(), ..Footprint::default() }
    }

    /// All other cases as one, and whether any of them has been open at or shortly before `began`, or since.
    pub fn others(&self, namespace: &str, began: Instant) -> (Footprint, bool) {
        let (mut all, mut overlaps) = (Footprint::default(), false);
        for Member { footprint, ended, .. } in lock(&self.0).iter().filter(|member| member.namespace != namespace) {
            all.namespaces.extend(footprint.namespaces.iter().cloned());
            // A later case may give a cluster-wide object the name that an earlier one used.
            let is_recent = ended.is_none_or(|ended| ended + AFTERMATH > began);
            all.inputs.extend(
                footprint.inputs.iter().filter(|input| ended.is_none() || !input.namespace.is_empty()).cloned(),
            );
            overlaps |= is_recent;
        }
        (all, overlaps)
    }
}
