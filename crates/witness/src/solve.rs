//! Changes a draft until a condition is true, or false. It takes the condition apart by its syntax tree, and tries
//! values only in the fields that its smallest parts read.

use std::iter::{empty, once};
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::Json;
use kubetrial_variants::{Node, Path, Type};
use serde_json::{Value, json};

use crate::cel::{Expr, Guesser, Loop, Slot, Spot, Stuck, compare, name};
use crate::draft::{Draft, Drafts, in_turn, lazily};
use crate::pool::{self, Clues, Values};

/// How many of the values that seem to work are tried in a field...
const SURE_VALUES: usize = 4;
/// ...and how many where only the server can tell.
const UNSURE_VALUES: usize = 40;
const MOST_SLOTS: usize = 8;
/// The number of values that are tried first because they satisfy the rules of their field.
const MAX_VALID_VALUES: usize = 500;
/// Of a list's items, so many are changed.
const ITEMS: usize = 3;
/// The number of items among which those are chosen.
const MAX_SCANNED_ITEMS: usize = 16;
/// No list grows beyond this, item by item.
const LONGEST_LIST: usize = 130;

impl<'a> Draft<'a> {
    pub fn guess(&self, condition: &Expr) -> Result<bool, Stuck> {
        Guesser::new(&self.objects).holds(condition)
    }

    /// The ways to give `condition` this value. Later changes keep it so.
    pub fn making(self, condition: Expr, wanted: bool) -> Drafts<'a> {
        lazily(move || -> Drafts {
            if !self.step() {
                return Box::new(empty());
            }
            if self.guess(&condition) == Ok(wanted) {
                return Box::new(once(self.keeping(condition, wanted)));
            }
            let either = |ways: Vec<Vec<(&Expr, bool)>>| in_turn(ways.iter().map(|goals| self.making_all(goals)));
            match condition.as_call() {
                Some((name::LOGICAL_NOT, [inner])) => self.making(inner.clone(), !wanted),
                Some((operator @ (name::LOGICAL_AND | name::LOGICAL_OR), operands)) => {
                    let goals = operands.iter().map(|operand| (operand, wanted));
                    let needs_all = (operator == name::LOGICAL_AND) == wanted;
                    either(if needs_all { vec![goals.collect()] } else { goals.map(|goal| vec![goal]).collect() })
                }
                Some((name::CONDITIONAL, [test, then, otherwise])) => {
                    let mut ways = vec![vec![(test, true), (then, wanted)], vec![(test, false), (otherwise, wanted)]];
                    ways.rotate_left(usize::from(self.guess(test) == Ok(false)));
                    either(ways)
                }
                Some((operator @ (name::EQUALS | name::NOT_EQUALS), [left, right]))
                    if self.is_condition(left) || self.is_condition(right) =>
                {
                    let is_alike = (operator == name::EQUALS) == wanted;
                    either([true, false].map(|value| vec![(left, value), (right, value == is_alike)]).into())
                }
                _ => self.providing_for(&condition).map_or_else(
                    || Box::new(empty()) as Drafts,
                    |draft| match Count::of(&condition) {
                        Some(count) => draft.recounting(count, wanted),
                        None => {
                            let swollen = draft.clone().swelling(condition.clone(), wanted);
                            Box::new(draft.trying_values(condition.clone(), wanted).chain(swollen))
                        }
                    },
                ),
            }
        })
    }

    fn making_all(&self, goals: &[(&Expr, bool)]) -> Drafts<'a> {
        if goals.iter().any(|&(goal, wanted)| *goal == Expr::Literal((!wanted).into())) {
            return Box::new(empty());
        }
        goals.iter().fold(Box::new(once(self.clone())), |drafts, &(goal, wanted)| {
            let goal = goal.clone();
            Box::new(drafts.flat_map(move |draft| draft.making(goal.clone(), wanted)))
        })
    }

    fn keeping(self, condition: Expr, wanted: bool) -> Self {
        self.promising(move |objects| may_be(&Guesser::new(objects).holds(&condition), wanted))
    }

    /// It is true or false, and neither a field nor a literal.
    fn is_condition(&self, expr: &Expr) -> bool {
        let mut guesser = Guesser::new(&self.objects);
        expr.as_call().is_some() && guesser.spot(expr) == Ok(None) && guesser.holds(expr).is_ok()
    }

    /// With each field that the condition cannot do without.
    fn providing_for(mut self, condition: &Expr) -> Option<Self> {
        while let Err(Stuck::Missing(spot)) = self.guess(condition) {
            self = self.objects.get(&spot).is_none().then(|| self.providing(&spot))??;
        }
        Some(self)
    }

    /// Changes one of the fields that the condition reads.
    fn trying_values(self, condition: Expr, wanted: bool) -> Drafts<'a> {
        let mut guesser = Guesser::new(&self.objects);
        let guess = guesser.holds(&condition);
        // To change what the search has added makes a patch no longer.
        let order = |slot: &Slot| (slot.spot.side, slot.spot.path.get(&self.sample).is_some());
        let slots = guesser.reads.into_iter().unique().sorted_by_key(order).take(MOST_SLOTS).collect_vec();
        let read = Clues { values: slots.iter().filter_map(|slot| self.value_of(slot)).collect(), ..Clues::default() };
        let clues = Rc::new(Clues::of(&condition).and(&read).and(&self.clues));
        // Where nothing but a value of the rule can help, the odd ones would only use up steps.
        let is_sure = guess != Err(Stuck::Unknown);
        let tries = match condition.as_call() {
            Some((name::EQUALS | name::NOT_EQUALS, [left, right])) if left == right => 0,
            Some((name::HAS | name::PRESENT, _)) => usize::from(wanted) * SURE_VALUES,
            Some((name::EQUALS, sides)) if wanted && sides.iter().all(|side| self.is_plain(side)) => clues.values.len(),
            _ => usize::MAX,
        };
        let unchanged = may_be(&guess, wanted).then(|| self.clone());
        let changes = slots.into_iter().map(|slot| {
            let (draft, condition, clues) = (self.clone(), condition.clone(), clues.clone());
            let changed = lazily(move || draft.refilling(slot, clues, tries));
            let hopeful = changed.filter(move |draft| match draft.guess(&condition) {
                Err(Stuck::Unknown) => !is_sure,
                guess => guess == Ok(wanted),
            });
            Box::new(hopeful.take(if is_sure { SURE_VALUES } else { UNSURE_VALUES })) as Drafts
        });
        let is_met = guess == Ok(wanted);
        let changes = in_turn(changes.filter(|_| !is_met));
        Box::new(unchanged.into_iter().chain(changes).map(move |draft| draft.keeping(condition.clone(), wanted)))
    }

    /// A sum may need two changes: first one of its lists is filled.
    fn swelling(self, condition: Expr, wanted: bool) -> Drafts<'a> {
        lazily(move || {
            let mut guesser = Guesser::new(&self.objects);
            let is_sum = condition.parts().iter().any(|part| matches!(part.as_call(), Some((name::ADD | "sum", _))));
            _ = guesser.holds(&condition);
            let filled = guesser.reads.into_iter().filter(|_| is_sum).unique().take(MOST_SLOTS).filter_map(|slot| {
                let node = self.node(&slot.spot.path).filter(|node| node.element().is_some())?;
                let present = self.value_of(&slot).unwrap_or_else(|| node.least());
                self.setting(&slot.spot, Some(pool::resized(node, &present, node.size().1?.min(LONGEST_LIST))))
            });
            // A long list of short ones is then rarely needed, so the inner ones come first.
            let ways = filled.collect_vec().into_iter().rev();
            ways.flat_map(move |draft| draft.trying_values(condition.clone(), wanted).take(1))
        })
    }

    fn is_plain(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Literal(_)) || matches!(Guesser::new(&self.objects).spot(expr), Ok(Some(_)))
    }

    fn value_of(&self, slot: &Slot) -> Option<Value> {
        if slot.is_key { Some(slot.spot.path.name().into()) } else { self.objects.get(&slot.spot).cloned() }
    }

    /// With each of the first `tries` values in the slot, and with none.
    fn refilling(self, slot: Slot, clues: Rc<Clues>, tries: usize) -> Drafts<'a> {
        static KEY: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| json!({"type": "string"}));
        let node = if slot.is_key { Some(Node::new(&KEY, "")) } else { self.node(&slot.spot.path) };
        let Some(node) = node else { return Box::new(empty()) };
        let current = self.value_of(&slot);
        let values: Values =
            if slot.is_key || matches!(node.ty(), Type::Object | Type::Array) || node.rules().is_empty() {
                Box::new(pool::values(node, current.as_ref(), clues).take(tries))
            } else {
                // A value that breaks a rule of its own field needs a further repair, so those come last.
                let generate =
                    || self.generate_values(&slot.spot.path, node, current.as_ref(), clues.clone()).take(tries);
                let draft = self.clone();
                let path = slot.spot.path.clone();
                let valid = generate().filter(move |value| draft.satisfies_own_rules(&path, value));
                Box::new(valid.take(MAX_VALID_VALUES).chain(generate()).unique())
            };
        let (spot, draft) = (slot.spot.clone(), self.clone());
        let holder = Spot { side: spot.side, path: spot.path.parent().unwrap_or_default() };
        let set = values.take_while(move |_| draft.step()).map(Some).chain(once(None).filter(move |_| !slot.is_key));
        Box::new(set.flat_map(move |value| match value {
            Some(Value::String(key)) if slot.is_key => {
                let entries = self.objects.get(&holder).and_then(Value::as_object).into_iter().flatten();
                let renamed = entries.map(|(own, it)| (if own == spot.path.name() { &key } else { own }, it.clone()));
                self.changing(&holder, Some(renamed.collect()))
            }
            value => self.changing(&spot, value),
        }))
    }

    /// The values for `node`, which is at `path`, from `clues` and from the literals and patterns of its own rules.
    pub fn generate_values(
        &self,
        path: &Path,
        node: Node<'a>,
        current: Option<&Value>,
        clues: Rc<Clues>,
    ) -> Values<'a> {
        let own_clues = self.get_own_rules(path).map(|rule| Clues::of(&self.version.tree(&rule)));
        pool::values(node, current, own_clues.fold(Rc::unwrap_or_clone(clues), |all, own| all.and(&own)).into())
    }

    /// Makes one more item count, or one fewer, and goes on from there.
    fn recounting(self, count: Count, wanted: bool) -> Drafts<'a> {
        let (each, mut guesser) = (count.each.clone(), Guesser::new(&self.objects));
        let (Ok(entries), Ok(bound)) = (guesser.entries(&each.over), guesser.value(&count.bound)) else {
            return self.clone().trying_values(count.condition, wanted);
        };
        let list = guesser.spot(&each.over).ok().flatten();
        // The items of a computed list, such as the parts of a string, cannot be changed one by one.
        if list.is_none() && !matches!(each.over.as_call(), Some((name::LIST, _))) {
            return self.clone().trying_values(count.condition, wanted);
        }
        let tests = entries.into_iter().map(|entry| (each.keeps.with(each.entry, &entry), entry)).collect_vec();
        let (counted, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(|(test, _)| self.guess(test) == Ok(true));
        let suits = |number: usize| count.holds(number, &bound) == Some(wanted);
        let guess = self.guess(&count.condition);
        if guess == Ok(wanted) {
            return Box::new(once(self.keeping(count.condition, wanted)));
        }

        let mut steps: Vec<Drafts> = Vec::new();
        if guess.is_err() && suits(counted.len()) {
            steps.push(self.making_all(&others.iter().map(|(test, _)| (test, false)).collect_vec()));
        }
        if (counted.len() + 1..=LONGEST_LIST).any(suits) {
            // An item that an earlier goal needs cannot change, and must not use up the limit.
            let changed = others.iter().take(MAX_SCANNED_ITEMS).filter_map(|(test, _)| {
                let mut ways = self.clone().making(test.clone(), true).peekable();
                ways.peek().is_some().then(|| Box::new(ways) as Drafts)
            });
            let changed = changed.take(ITEMS);
            let added = list.map(|list| self.clone().adding(list, each.clone()));
            steps.push(in_turn(changed.chain(added)));
        }
        if (0..counted.len()).any(suits) {
            steps.push(in_turn(counted.iter().rev().take(ITEMS).map(|(test, entry)| -> Drafts {
                let removed = Guesser::new(&self.objects).spot(entry).ok().flatten().map(|it| self.changing(&it, None));
                Box::new(self.clone().making(test.clone(), false).chain(removed.into_iter().flatten()))
            })));
        }
        let steps = steps.into_iter().flatten();
        if guess.is_err() {
            return Box::new(steps);
        }
        Box::new(steps.flat_map(move |draft| draft.making(count.condition.clone(), wanted)))
    }

    /// Adds an item that counts: one like its list's first, a copy of the last, or one with only what is required.
    fn adding(self, list: Spot, each: Rc<Loop>) -> Drafts<'a> {
        lazily(move || {
            let present = self.objects.get(&list).cloned().unwrap_or_default();
            let size = Path::default().children(&present).len();
            let node = self.node(&list.path).filter(|_| size < LONGEST_LIST);
            let with = |item: Value| present.items().iter().cloned().chain([item]).collect::<Value>();
            let plain = node.and_then(Node::element).filter(|_| present.is_array()).map(|item| with(item.usual(size)));
            let grown = node.map(|node| pool::resized(node, &present, size + 1));
            let copied = node.and(present.items().last()).cloned().map(with);
            let longer = [plain, grown, copied].into_iter().flatten().unique();
            let ways = longer.flat_map(|longer| self.changing(&list, Some(longer))).filter_map(|draft| {
                let added = Guesser::new(&draft.objects).entries(&each.over).ok()?.pop()?;
                Some(draft.making(each.keeps.with(each.entry, &added), true))
            });
            in_turn(ways.collect_vec())
        })
    }
}

fn may_be(guess: &Result<bool, Stuck>, wanted: bool) -> bool {
    *guess == Ok(wanted) || *guess == Err(Stuck::Unknown)
}

/// A comparison of the number of a loop's items.
struct Count {
    condition: Expr,
    each: Rc<Loop>,
    bound: Expr,
}

impl Count {
    fn of(condition: &Expr) -> Option<Self> {
        let (_, [left, right]) = condition.as_call().filter(|(it, _)| name::COMPARISONS.contains(it))? else {
            return None;
        };
        let (each, bound) = left.as_count().zip(Some(right)).or(right.as_count().zip(Some(left)))?;
        Some(Self { condition: condition.clone(), each: each.clone(), bound: bound.clone() })
    }

    fn holds(&self, number: usize, bound: &Value) -> Option<bool> {
        let (comparison, sides) = self.condition.as_call()?;
        let number = &number.into();
        if sides[0].as_count().is_some() {
            compare(comparison, number, bound)
        } else {
            compare(comparison, bound, number)
        }
    }
}
