//! Has one rule refuse a draft, and every other rule admit it: first by guess, and then by what the server said.

use std::iter::once;
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::{Cause, Json, Ruling, Validator};
use kubetrial_variants::{Path, Segment};
use serde_json::Value;

use crate::cel::{Expr, Guesser, OLD_SELF, Objects, SELF, Side, Spot, Stuck};
use crate::draft::{Draft, Drafts, STEPS, in_turn, lazily};
use crate::pool::{self, Clues};
use crate::version::Rule;

/// A mend may break another rule, but not this often.
const MOST_MENDS: usize = 40;
/// The drafts that follow from one refusal.
const SECOND_TRIES: usize = 8;
/// The steps to repair one candidate.
const REPAIR_STEPS: usize = 700;

impl<'a> Draft<'a> {
    /// The ways to have this rule, given by its field, be false. For a transition rule they are updates.
    pub fn tripping(self, rule: Rule<'a>) -> Drafts<'a> {
        self.evaluating(rule, Self::breaking)
    }

    /// Calls `then` with each of a few creates and updates in which the server evaluates this rule, and with the rule
    /// at its path there. Each call has its own budget.
    pub fn evaluating(self, rule: Rule<'a>, then: fn(Self, &Rule<'a>) -> Drafts<'a>) -> Drafts<'a> {
        let is_transition = self.version.tree(&rule).is_transition();
        let runs_on_create = !is_transition || rule.has_optional_old_self();
        let aimed = self.aimed_at(&rule).with_budget(STEPS);
        lazily(move || {
            in_turn(aimed.reaching(&rule.at).into_iter().flat_map(|(draft, at)| {
                let rule = Rule { at, ..rule };
                let create = runs_on_create.then(|| {
                    let rule = rule.clone();
                    let starts = draft.clone().with_budget(STEPS).repairing_ancestors(&rule.at);
                    Box::new(starts.flat_map(move |draft| then(draft, &rule))) as Drafts
                });
                let update = is_transition.then(|| {
                    let path = rule.at.clone();
                    let stored = draft.with_budget(STEPS).holding(path.clone()).mended().take(2);
                    let stored = stored.map(move |draft| draft.unconstrained(STEPS).holding(path.clone()).stored());
                    Box::new(stored.flat_map(move |draft| then(draft, &rule)).flat_map(Self::with_change)) as Drafts
                });
                create.into_iter().chain(update)
            }))
        })
    }

    /// Adds an unrelated change to an update that changes nothing, as a case cannot send such an update.
    fn with_change(self) -> Drafts<'a> {
        if self.objects.old.as_ref() != Some(&self.objects.new) {
            return Box::new(once(self));
        }
        let status = Spot { side: Side::New, path: Path::default().key("status") };
        let Some((node, current)) = self.node(&status.path).zip(self.objects.get(&status).cloned()) else {
            let label = Spot { side: Side::New, path: Path::default().key("metadata").key("labels").key("touched") };
            return Box::new(self.setting(&label, Some("yes".into())).into_iter());
        };
        lazily(move || {
            let mut values = pool::values(node, Some(&current), Rc::default());
            values.find_map(|value| self.setting(&status, Some(value))?.mended().next())
        })
    }

    /// If a rule above `path` rejects the value that was added there, as a union does, then a repaired draft comes
    /// first, so that not every candidate repeats that repair.
    fn repairing_ancestors(self, path: &Path) -> Drafts<'a> {
        let is_above = |rule: &Rule| rule.at.0.len() < path.0.len() && path.starts_with(&rule.at);
        let needs_repair = self.rules(Side::New).any(|rule| is_above(&rule) && self.is_broken(&rule, Side::New));
        let repaired = needs_repair.then(|| self.clone().with_budget(STEPS).holding(path.clone()).mended().take(1));
        Box::new(repaired.into_iter().flatten().map(|draft| draft.unconstrained(STEPS)).chain([self]))
    }

    fn aimed_at(mut self, rule: &Rule<'a>) -> Self {
        (self.quarry, self.clues) = (Some(rule.clone()), Rc::new(Clues::of(&self.version.tree(rule))));
        self
    }

    /// It keeps a value at this place.
    pub fn holding(self, place: Path) -> Self {
        self.promising(move |objects| place.get(&objects.new).is_some())
    }

    fn breaking(self, rule: &Rule<'a>) -> Drafts<'a> {
        let ways = self.condition(rule, Side::New).map(|condition| self.making(condition, false));
        // Unless each gets its turn, one way that cannot be mended hides all the others.
        Box::new(ways.into_iter().flatten().flat_map(|draft| draft.with_sub_budget(REPAIR_STEPS).mended().take(2)))
    }

    /// The ways to make every rule but the quarry hold, as far as can be guessed.
    pub fn mended(self) -> Drafts<'a> {
        self.mended_within(MOST_MENDS)
    }

    fn mended_within(self, mends: usize) -> Drafts<'a> {
        lazily(move || -> Drafts {
            let rules = [Side::Old, Side::New].into_iter().flat_map(|side| self.rules(side).map(move |it| (it, side)));
            // The rules around the target are the likeliest to conflict with it, and fail before unrelated choices.
            let is_unrelated = |rule: &Rule| self.quarry.as_ref().is_some_and(|target| !target.at.overlaps(&rule.at));
            let mut rules = rules.sorted_by_key(|(rule, side)| (*side == Side::New, is_unrelated(rule)));
            let broken = rules.find(|(rule, side)| self.is_broken(rule, *side));
            match broken {
                None => Box::new(once(self)),
                Some((rule, side)) => {
                    let ways = self.mending(&rule, side).take_while(move |_| mends > 0);
                    Box::new(ways.flat_map(move |draft| draft.mended_within(mends - 1)))
                }
            }
        })
    }

    /// Whether every rule but the target may hold, in the object that is sent.
    pub fn is_likely_valid(&self) -> bool {
        self.rules(Side::New).all(|rule| !self.is_broken(&rule, Side::New))
    }

    fn is_broken(&self, rule: &Rule, side: Side) -> bool {
        !self.is_quarry(rule, side)
            && self
                .verdict_on(rule, side)
                .map_or_else(|stuck| stuck.is_failure() && !self.ignores_crashes, |holds| !holds)
    }

    /// Whether the rules of the node at `path`, except the target and transition rules, may hold for `value`.
    pub fn satisfies_own_rules(&self, path: &Path, value: &Value) -> bool {
        let objects = Objects { new: value.clone().into(), old: None };
        let root = Expr::At(Spot { side: Side::New, path: Path::default() });
        self.get_own_rules(path).filter(|rule| !self.is_quarry(rule, Side::New)).all(|rule| {
            let tree = self.version.tree(&rule);
            let guess = Guesser::new(&objects).binding(SELF, root.clone()).holds(&tree);
            matches!(guess, Ok(true) | Err(Stuck::Unknown)) || tree.is_transition()
        })
    }

    /// The rules of the node at `path`.
    pub fn get_own_rules(&self, path: &Path) -> impl Iterator<Item = Rule<'a>> {
        let entries = self.node(path).into_iter().flat_map(|node| node.rules());
        entries.map(|entry| Rule { entry, at: path.clone() })
    }

    /// Other drafts, which the rules that refused this one may admit.
    pub fn mended_after(self, ruling: &Ruling) -> Drafts<'a> {
        let (causes, side) = match ruling {
            Ruling::Admitted(_) => (&[][..], Side::New),
            Ruling::Refused(refusal) => (&refusal.causes[..], Side::New),
            Ruling::NotStored(refusal) if self.objects.old.is_none() => (&refusal.causes[..], Side::New),
            Ruling::NotStored(refusal) => (&refusal.causes[..], Side::Old),
        };
        let blamed = causes.iter().flat_map(|cause| self.blamed(cause, side));
        let blamed = blamed.filter(|rule| !self.is_quarry(rule, side)).collect_vec();
        let start = self.with_budget(STEPS);
        let tries = 0..if blamed.is_empty() { 0 } else { SECOND_TRIES };
        Box::new(tries.flat_map(move |number| {
            let mend = |draft: Self, rule| {
                let is_changed = |other: &Self| other.objects.side(side) != draft.objects.side(side);
                let other = draft.mending(rule, side).filter(is_changed).nth(number);
                other.unwrap_or(draft)
            };
            blamed.iter().fold(start.clone(), mend).mended().take(1)
        }))
    }

    /// The rules that may have made this cause of a refusal. The server names only a field and a message.
    pub fn blamed(&self, cause: &Cause, side: Side) -> Vec<Rule<'a>> {
        if !matches!(cause.by, Some(Validator::Cel | Validator::Error)) {
            return Vec::new();
        }
        let could_say_so = |rule: &Rule| {
            let words = Some(rule.entry["message"].text().trim()).filter(|message| !message.is_empty());
            let is_computed =
                rule.entry["messageExpression"].is_string() || rule.entry["reason"] == "FieldValueDuplicate";
            let depth = depth_below(cause, &rule.at);
            depth.is_some_and(|depth| depth == 0 || rule.entry["fieldPath"].is_string())
                && (is_computed || cause.message.contains(words.unwrap_or(rule.text().trim())))
        };
        let (likely, unlikely): (Vec<_>, Vec<_>) =
            self.rules(side).filter(could_say_so).partition(|rule| self.verdict_on(rule, side) != Ok(true));
        if likely.is_empty() { unlikely } else { likely }
    }

    fn rules(&self, side: Side) -> impl Iterator<Item = Rule<'a>> + use<'a> {
        self.objects.side(side).map(|object| self.version.rules_in(object)).into_iter().flatten()
    }

    fn is_quarry(&self, rule: &Rule, side: Side) -> bool {
        side == Side::New && self.quarry.as_ref().is_some_and(|quarry| quarry.is(rule))
    }

    /// Makes it hold, or else removes what it is about.
    fn mending(&self, rule: &Rule, side: Side) -> Drafts<'a> {
        let made = self.condition(rule, side).map(|condition| self.clone().making(condition, true));
        let (draft, spot) = (self.clone(), Spot { side, path: rule.at.clone() });
        Box::new(made.into_iter().flatten().chain(lazily(move || draft.changing(&spot, None))))
    }

    fn verdict_on(&self, rule: &Rule, side: Side) -> Result<bool, Stuck> {
        let tree = self.version.tree(rule);
        let Some([own, old]) = self.subjects(rule, &tree, side) else { return Ok(true) };
        Guesser::new(&self.objects).binding(SELF, own).binding(OLD_SELF, old).holds(&tree)
    }

    /// The expression of `rule`, bound to its path in this draft. `None` if the server does not evaluate it.
    pub fn condition(&self, rule: &Rule, side: Side) -> Option<Expr> {
        let tree = self.version.tree(rule);
        self.subjects(rule, &tree, side).map(|[own, old]| tree.with(SELF, &own).with(OLD_SELF, &old))
    }

    /// `self` and `oldSelf`, or `None` for a transition rule that does not run.
    fn subjects(&self, rule: &Rule, tree: &Expr, side: Side) -> Option<[Expr; 2]> {
        let at = |side| Spot { side, path: rule.at.clone() };
        let has_old = side == Side::New && self.objects.get(&at(Side::Old)).is_some();
        let runs = has_old || rule.has_optional_old_self() || !tree.is_transition();
        runs.then(|| [side, if has_old { Side::Old } else { Side::Absent }].map(|side| Expr::At(at(side))))
    }
}

/// How far below this place the cause's field lies, if it is not elsewhere. The server writes a map's key in several
/// ways, so only the names between dots and brackets are compared.
pub fn depth_below(cause: &Cause, place: &Path) -> Option<usize> {
    let names = |text: &str| text.split(['.', '[', ']']).filter(|it| !it.is_empty()).map(String::from).collect_vec();
    let own = place.0.iter().flat_map(|segment| match segment {
        Segment::Key(key) => names(key),
        Segment::Index(index) => vec![index.to_string()],
        Segment::Each => vec!["*".into()],
    });
    names(cause.field.as_deref().unwrap_or_default()).strip_prefix(&own.collect_vec()[..]).map(<[_]>::len)
}
