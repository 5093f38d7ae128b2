//! Generates objects on which a rule fails to evaluate: it reads an unset field, indexes out of range, and so on.

use std::iter::once;
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_variants::{Edit, Path, Type};
use serde_json::{Value, json};

use crate::cel::{Expr, Guesser, Objects, Side, Spot, Stuck, can_fail};
use crate::draft::{Draft, Drafts, in_turn};
use crate::pool;
use crate::version::Rule;

/// For each result of the rule, the number of objects with that result from which crashes are derived.
const MAX_BRANCHES: usize = 8;
/// The steps to find those objects, and again to derive and repair each crash.
const CRASH_STEPS: usize = 400;
/// The number of values that are evaluated in each scalar that the rule reads.
const MAX_SCANNED_VALUES: usize = 40;
const MAX_CRASHES: usize = 24;
/// The number of unset fields that [`Draft::holds_with_zero_values`] fills in.
const MAX_ZERO_VALUES: usize = 8;

impl<'a> Draft<'a> {
    /// The ways to make this rule, given by its field, fail to evaluate. For a transition rule they are updates.
    pub fn crashing(self, rule: Rule<'a>) -> Drafts<'a> {
        let is_dynamic = self.node(&rule.at).is_some_and(|node| node.ty() == Type::IntOrString);
        if !is_dynamic && !can_fail(&self.version.tree(&rule)) {
            return Box::new(std::iter::empty());
        }
        self.evaluating(rule, |draft, rule| {
            let Some(condition) = draft.condition(rule, Side::New) else { return Box::new(std::iter::empty()) };
            let start = draft.unconstrained(CRASH_STEPS).holding(rule.at.clone());
            // An object that makes the rule false has passed its guards, so the rule reads the fields behind them.
            let branches = [false, true].map(|result| {
                let branches = start.unconstrained(CRASH_STEPS).making(condition.clone(), result);
                Box::new(branches.take(MAX_BRANCHES)) as Drafts
            });
            let path = rule.at.clone();
            let crashes = once(start).chain(in_turn(branches)).flat_map(move |branch| {
                branch.unconstrained(CRASH_STEPS).holding(path.clone()).derive_crashes(&condition)
            });
            let distinct = crashes.unique_by(|draft| (draft.objects.old.clone(), draft.objects.new.clone()));
            let repaired = distinct.take(MAX_CRASHES).map(|draft| draft.with_budget(CRASH_STEPS));
            Box::new(repaired.flat_map(|draft| draft.mended().take(1)))
        })
    }

    /// Removes or replaces one value that `condition` reads. Later changes keep the failure.
    fn derive_crashes(self, condition: &Expr) -> Vec<Self> {
        let mut guesser = Guesser::new(&self.objects);
        _ = guesser.holds(condition);
        let reads = guesser.reads.into_iter().filter(|slot| !slot.is_key).map(|slot| slot.spot).unique().collect_vec();
        let with_ancestors = reads.iter().flat_map(|spot| {
            let paths = std::iter::successors(Some(spot.path.clone()), Path::parent);
            paths.map(|path| Spot { side: spot.side, path })
        });
        let removed = with_ancestors.unique().flat_map(|spot| self.changing(&spot, None));
        let fails = |draft: &Self| is_failure(&draft.guess(condition));
        let replaced = reads.iter().filter_map(|spot| self.replace_scalar(spot).find(fails));
        let failing = once(self.clone()).chain(removed).filter(fails).chain(replaced).map(|draft| {
            let condition = condition.clone();
            draft.promising(move |objects| is_failure(&Guesser::new(objects).holds(&condition)))
        });
        let retyped = reads.iter().flat_map(|spot| self.replace_int_or_string(spot));
        failing.chain(retyped.filter(|draft| draft.guess(condition) == Err(Stuck::Unknown))).collect()
    }

    fn replace_scalar(&self, spot: &Spot) -> impl Iterator<Item = Self> {
        let node = self.node(&spot.path).filter(|node| !matches!(node.ty(), Type::Object | Type::Array));
        let values = node.map(|node| pool::values(node, self.objects.get(spot), Rc::default()));
        let draft = self.clone().with_budget(CRASH_STEPS);
        // An empty string is the least convincing valid value.
        let values = values.into_iter().flatten().take(MAX_SCANNED_VALUES).sorted_by_key(|value| *value == "");
        values.flat_map(move |value| draft.changing(spot, Some(value)))
    }

    /// One value of each type. Only the server knows whether the rule's functions have an overload for it.
    fn replace_int_or_string(&self, spot: &Spot) -> Vec<Self> {
        let Some(node) = self.node(&spot.path).filter(|node| node.ty() == Type::IntOrString) else { return Vec::new() };
        let values = [json!(1), json!("50%")].into_iter().chain(node.ordinary_scalars().take(1));
        let values = values.filter(|value| node.admits(value)).unique_by(Value::is_string);
        let set = |value: Value| {
            let draft = self.changing(spot, Some(value.clone())).next().unwrap_or_else(|| self.clone());
            let spot = spot.clone();
            draft.promising(move |objects| objects.get(&spot) == Some(&value))
        };
        values.map(set).collect()
    }

    /// The guess for the rule under test, at the first path where it does not hold.
    pub fn guess_target(&self) -> Option<(Expr, Stuck)> {
        let target = self.quarry.as_ref()?;
        target.at.within(&self.objects.new).into_iter().find_map(|at| {
            let condition = self.condition(&Rule { at, entry: target.entry }, Side::New)?;
            self.guess(&condition).err().map(|stuck| (condition, stuck))
        })
    }

    /// Whether `condition` holds if each unset field has its Go zero value, which is what its author usually assumed.
    pub fn holds_with_zero_values(&self, condition: &Expr) -> bool {
        let mut objects = self.objects.clone();
        for _ in 0..MAX_ZERO_VALUES {
            match Guesser::new(&objects).holds(condition) {
                Err(Stuck::Missing(spot)) => self.set_zero_value(&mut objects, spot),
                guess => return guess == Ok(true),
            }
        }
        false
    }

    fn set_zero_value(&self, objects: &mut Objects, spot: Spot) {
        let zero = match self.node(&spot.path).map(|node| node.ty()) {
            Some(Type::String) => json!(""),
            Some(Type::Boolean) => json!(false),
            Some(Type::Array) => json!([]),
            Some(Type::Object) => json!({}),
            _ => json!(0),
        };
        let object = if spot.side == Side::New { Some(&mut objects.new) } else { objects.old.as_mut() };
        object.into_iter().for_each(|object| Edit::set(spot.path.clone(), zero.clone()).apply(Rc::make_mut(object)));
    }
}

fn is_failure(guess: &Result<bool, Stuck>) -> bool {
    guess.as_ref().is_err_and(Stuck::is_failure)
}
