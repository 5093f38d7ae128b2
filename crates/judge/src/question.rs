//! Judges a step's checks against one observation, once the workloads that they are about have settled.

use kubetrial_model::{About, Check, Expect, Failure, Json, Key, Located, Note, Pattern, WorkloadFacts, kind};

use crate::conduct::Conduct;
use crate::{
    Detail, Doubt, Doubts, Finding, Observation, Reach, Strictness, Target, access, conditions, objects, placement,
    select, settled, workload_facts, workloads,
};

/// A report draws no more than this many of a step's workloads.
const MOST_DRAWN: usize = 50;

/// A step's `expect`, with what it leaves unsaid filled in.
pub struct Question<'a> {
    pub expect: &'a Expect,
    /// The object that a check is about, unless it says `of`.
    pub subject: Option<Key>,
    /// For each check that has a partial object, in order, the kind of that.
    pub targets: Vec<Target>,
    /// The revision at which the step began.
    pub since: u64,
    /// A controller stands in for its workload, so only what holds at rest counts.
    pub has_stand_in: bool,
}

impl Question<'_> {
    /// Each check, and its target if it has a partial object.
    pub fn checks(&self) -> impl Iterator<Item = (&Located<Check>, Option<&Target>)> {
        let mut targets = self.targets.iter();
        let target = move |check: &Check| matches!(check.about(), About::Partial(_)).then(|| targets.next()).flatten();
        self.expect.checks.iter().scan(target, |target, check| Some((check, target(check))))
    }

    /// The name of the kind whose state a check is about. Events are history, and have no state.
    fn kind_name<'q>(&'q self, about: About<'q>) -> Option<&'q str> {
        match about {
            About::State(Some(of)) => Some(&of.kind),
            About::State(None) | About::Writes => Some(&self.subject.as_ref()?.kind.name),
            About::Partial(partial) => Some(partial.as_value().kind()),
            About::Pods(_) | About::Conduct => Some(&kind::POD.name),
            About::Answer | About::Events(_) | About::Access(_) => None,
        }
    }

    /// What it asks of things that another controller derives from pods, and that so change a little after they do.
    fn derived_from_pods(&self) -> Doubts {
        let derived = |about| match (about, self.kind_name(about)?) {
            (About::Partial(_), "Endpoints" | "EndpointSlice") => Some(&kind::SERVICE),
            (About::Partial(partial), _) if partial.as_value()["status"].is_null() => None,
            (About::Writes, _) => None,
            (_, name) => [&kind::BUDGET, &kind::QUOTA].into_iter().find(|kind| kind.name == name),
        };
        self.expect.topics().filter_map(derived).map(|kind| Doubt::Derived(kind.clone())).collect()
    }

    /// How far built-in workloads must have settled before this is judged, if it is about them at all.
    pub fn strictness(&self) -> Option<Strictness> {
        let names = || self.expect.topics().filter_map(|about| self.kind_name(about));
        let made_for_them = [&kind::CLAIM, &kind::CONTROLLER_REVISION];
        let is_of_workloads = |name| kind::WORKLOADS.iter().chain(&made_for_them).any(|kind| kind.name == name);
        if names().any(|name| name == kind::JOB.name || name == kind::CRON_JOB.name) {
            Some(Strictness::JobStatus)
        } else {
            // An operator that waits for its pods is silent too, and what it says meanwhile is not its answer.
            let awaits_rest = self.has_stand_in && self.expect.watches();
            (awaits_rest || names().any(is_of_workloads) || !self.derived_from_pods().is_empty())
                .then_some(Strictness::Pods)
        }
    }

    /// Judges a state that has settled, once the controllers have had their turn, and fails on any other.
    pub fn judge(&self, seen: &Observation, detail: Detail) -> Finding {
        let finding = self.judge_settled(seen, detail);
        let finding = match &seen.conduct {
            Some(conduct) => self.after_turn(conduct, finding, detail),
            None => finding,
        };
        finding.map_err(|failure| failure.notes(seen.waiting_pods()))
    }

    fn after_turn(&self, conduct: &Conduct, finding: Finding, detail: Detail) -> Finding {
        let expect = self.expect;
        if let Some(failure) = conduct.forbidden().filter(|_| expect.has("handled")) {
            return Err(failure.at(&expect.at));
        }
        // What outlasts a deletion is known only once the operator has finished its clean-up.
        let expects_survivor = conduct.step.is_custom
            && conduct.step.deleted.is_some()
            && !self.list_expected_objects().all(objects::names_deletion);
        let must_rest = self.has_stand_in
            || expects_survivor
            || conduct.step.is_interrupted
            || expect.checks.iter().any(|check| check.is_negative());
        let must_be_told = conduct.step.is_custom && (must_rest || expect.hold.is_some() || expect.has("quiet"));
        let turn = || conduct.has_had_turn(must_be_told, must_rest).map_err(|failure| failure.at(&expect.at));
        let finding = finding.and_then(|doubts| turn().map(|()| doubts));
        finding.map_err(|failure| if detail == Detail::Full { conduct.explain(failure) } else { failure })
    }

    fn judge_settled(&self, seen: &Observation, detail: Detail) -> Finding {
        let Some(strictness) = self.strictness() else { return self.judge_moment(seen, detail) };
        let all = workloads(seen);
        let selected = self.expect.placement().filter_map(|check| select(check, &all, seen).ok()).flatten();
        let concerned = all.iter().filter(|workload| workload.root.reach == Reach::Own);
        match settled(concerned.chain(selected.map(|selected| selected.workload)), seen, strictness) {
            Ok(mut doubts) => {
                doubts.extend(self.judge_moment(seen, detail)?);
                doubts.extend(self.derived_from_pods());
                Ok(doubts)
            }
            Err(unsettled) if detail == Detail::Brief => Err(unsettled),
            Err(unsettled) => Err(match self.judge_moment(seen, detail) {
                Ok(_) => unsettled
                    .detail("All that is expected held at the last look, but may not have lasted.")
                    .at(&self.expect.at),
                Err(failure) => failure.note(Note::Also(unsettled)),
            }),
        }
    }

    /// The partial objects of `objects`, other than those with a `$count`.
    fn list_expected_objects(&self) -> impl Iterator<Item = &Pattern> {
        self.expect
            .checks
            .iter()
            .filter_map(|check| if let Check::Object(partial) = &check.value { Some(partial) } else { None })
    }

    /// The kinds of which it expects a terminating object.
    fn list_terminating_kinds(&self) -> Vec<&str> {
        let terminating = self.list_expected_objects().filter(|partial| objects::names_deletion(partial));
        terminating.map(|partial| partial.as_value().kind()).collect()
    }

    /// Judges a state as it is.
    pub fn judge_moment(&self, seen: &Observation, detail: Detail) -> Finding {
        let all = self.expect.placement().next().map(|_| workloads(seen)).unwrap_or_default();
        let (subject, mut doubts) = (self.subject.as_ref(), Doubts::new());
        for (check, target) in self.checks() {
            let target = || target.ok_or_else(|| Failure::scenario("this partial object has no kind"));
            let judged = match &check.value {
                Check::Condition(check) => conditions::condition(check, subject, &self.list_terminating_kinds(), seen),
                Check::Event(check) => conditions::event(check, subject, self.since, seen),
                Check::Object(partial) => objects::present(partial, target()?, seen),
                Check::Count { partial, count } => objects::counted(partial, count, target()?, seen),
                Check::Absent(partial) => objects::absent(partial, target()?, seen),
                Check::Placement(check) => placement::judge(check, &all, seen, detail).map(|more| doubts.extend(more)),
                Check::Access(check) => access::access(check, seen),
                Check::Denied(_) | Check::Warnings(_) | Check::Quiet(_) => Ok(()),
                Check::ExitCode(_) | Check::Printed(..) => Ok(()),
                // `for` goes on without it: a resync is no lapse.
                Check::Handled => seen.conduct.as_ref().map_or(Ok(()), |conduct| conduct.handled(seen)),
            };
            judged.map_err(|failure| failure.at(&check.at))?;
        }
        Ok(doubts)
    }

    /// Where the selected workloads fit.
    pub fn placement_facts(&self, seen: &Observation) -> Vec<WorkloadFacts> {
        let all = workloads(seen);
        let facts = self.expect.placement().flat_map(|check| {
            let selected = select(check, &all, seen).unwrap_or_default().into_iter();
            selected.map(|selected| workload_facts(&selected, check.fits.as_ref(), seen))
        });
        facts.take(MOST_DRAWN).collect()
    }
}
