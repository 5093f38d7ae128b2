//! An object on its way to being a witness. Each change keeps to the schema and to what earlier steps have achieved.

use std::cell::Cell;
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::Attempt;
use kubetrial_variants::{Edit, Node, Path, Segment};
use serde_json::Value;

use crate::cel::{Objects, Side, Spot};
use crate::defaults;
use crate::pool::Clues;
use crate::version::{Rule, Version};

/// The steps that one search may take from one sample, so that a rule which nothing can trip costs little.
pub const STEPS: usize = 3_000;
/// Of the places that a field has in a sample, so many are tried.
const PLACES: usize = 2;

/// The ways to do something, the likeliest first. Each is worked out only when it is asked for.
pub type Drafts<'a> = Box<dyn Iterator<Item = Draft<'a>> + 'a>;

type Promise<'a> = Rc<dyn Fn(&Objects) -> bool + 'a>;

/// The remaining steps of a search. A step also counts against each enclosing budget.
struct Budget {
    remaining: Cell<usize>,
    parent: Option<Rc<Budget>>,
}

impl Budget {
    fn consume_step(&self) -> bool {
        self.remaining.replace(self.remaining.get().saturating_sub(1)) > 0
            && self.parent.as_ref().is_none_or(|parent| parent.consume_step())
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Draft<'a> {
    pub version: &'a Version,
    /// As it was written.
    pub sample: Rc<Value>,
    /// With their defaults.
    pub objects: Objects,
    /// The rule that is to refuse it.
    pub quarry: Option<Rule<'a>>,
    pub clues: Rc<Clues>,
    /// What is sent lacks this field, even if the sample spells out its default.
    pub left_out: Option<Path>,
    /// A repair leaves other rules that crash as they are.
    pub ignores_crashes: bool,
    promises: Vec<Promise<'a>>,
    budget: Rc<Budget>,
}

impl<'a> Draft<'a> {
    pub fn new(version: &'a Version, sample: &Value) -> Self {
        Self::of(version, &Attempt::create(sample.clone()))
    }

    pub fn of(version: &'a Version, attempt: &Attempt) -> Self {
        let defaulted = |object: &Value| {
            let mut object = object.clone();
            defaults::fill(version.schema.root(), &mut object, &[]);
            Rc::new(object)
        };
        Self {
            version,
            sample: attempt.sent.clone().into(),
            objects: Objects { new: defaulted(&attempt.sent), old: attempt.stored.as_ref().map(defaulted) },
            quarry: None,
            clues: Rc::default(),
            left_out: None,
            ignores_crashes: false,
            promises: Vec::new(),
            budget: Rc::new(Budget { remaining: STEPS.into(), parent: None }),
        }
    }

    /// What to send.
    pub fn attempt(&self) -> Attempt {
        let written = |object: &Value, like: &Value| {
            let mut object = object.clone();
            defaults::strip(self.version.schema.root(), &mut object, like);
            self.left_out.iter().for_each(|field| Edit::remove(field.clone()).apply(&mut object));
            object
        };
        let stored = self.objects.old.as_ref().map(|old| written(old, &self.sample));
        let sent = written(&self.objects.new, stored.as_ref().unwrap_or(&self.sample));
        let is_status =
            self.version.has_status && sent.get("status") != stored.as_ref().and_then(|it| it.get("status"));
        let without_status = || Edit::remove(Path::default().key("status")).applied_to(&sent);
        Attempt {
            stored: stored.or_else(|| is_status.then(without_status)),
            sent,
            is_status,
            is_status_separate: self.version.has_status,
            is_strict: true,
        }
    }

    /// From here on it is an update of what it is now.
    pub fn stored(mut self) -> Self {
        self.objects.old = Some(self.objects.new.clone());
        self
    }

    /// No later change may make this false.
    pub fn promising(mut self, promise: impl Fn(&Objects) -> bool + 'a) -> Self {
        self.promises.push(Rc::new(promise));
        self
    }

    /// False once the search has had all its steps.
    pub fn step(&self) -> bool {
        self.budget.consume_step()
    }

    /// Starts an independent search of `step_count` steps, which no other search can starve.
    pub fn with_budget(self, step_count: usize) -> Self {
        Self { budget: Rc::new(Budget { remaining: step_count.into(), parent: None }), ..self }
    }

    /// Limits a branch of this search to `step_count` steps, so that it leaves some for the other branches.
    pub fn with_sub_budget(self, step_count: usize) -> Self {
        Self { budget: Rc::new(Budget { remaining: step_count.into(), parent: Some(self.budget.clone()) }), ..self }
    }

    /// The same objects without the promises so far, as the start of an independent search of `step_count` steps.
    pub fn unconstrained(&self, step_count: usize) -> Self {
        Self { promises: Vec::new(), ..self.clone() }.with_budget(step_count)
    }

    pub fn node(&self, place: &Path) -> Option<Node<'a>> {
        self.version.schema.node(place)
    }

    /// With a value at this field, at each of a few places. Those that the sample has come first.
    pub fn reaching(&self, field: &Path) -> Vec<(Self, Path)> {
        let object = &*self.objects.new;
        let first = field.0.iter().fold(Path::default(), |place, segment| match (segment, self.node(&place)) {
            (Segment::Each, Some(node)) => place.children(object).into_iter().next().unwrap_or_else(|| {
                if node.json["type"] == "array" { place.index(0) } else { place.key(&node.map_key(0)) }
            }),
            _ => place.join(segment.clone()),
        });
        let present = field.within(object).into_iter().filter(|place| place.get(object).is_some());
        let places = present.take(PLACES).chain([first]).unique();
        places.filter_map(|path| Some((self.providing(&Spot { side: Side::New, path: path.clone() })?, path))).collect()
    }

    /// With a value at this spot. In an update both objects get it, if they may, so that it is no part of the update.
    pub fn providing(&self, spot: &Spot) -> Option<Self> {
        if self.objects.get(spot).is_some() {
            return Some(self.clone());
        }
        let value = self.node(&spot.path)?.usual(0);
        let other = Spot { side: if spot.side == Side::New { Side::Old } else { Side::New }, path: spot.path.clone() };
        let provided = self.setting(spot, Some(value.clone()))?;
        let both = self.objects.get(&other).is_none().then(|| provided.setting(&other, Some(value)));
        Some(both.flatten().unwrap_or(provided))
    }

    /// The ways to set a value or, with `None`, to remove it. A change to the stored object is first tried on both.
    pub fn changing(&self, spot: &Spot, value: Option<Value>) -> impl Iterator<Item = Self> + use<'a> {
        let new = Spot { side: Side::New, path: spot.path.clone() };
        let is_shared = spot.side == Side::Old && self.objects.get(spot) == self.objects.get(&new);
        let both = is_shared.then(|| self.edited(spot, value.clone())?.setting(&new, value.clone())).flatten();
        both.into_iter().chain(self.setting(spot, value))
    }

    /// `None` if that changes nothing, or breaks the schema or a promise.
    pub fn setting(&self, spot: &Spot, value: Option<Value>) -> Option<Self> {
        self.edited(spot, value).filter(|draft| draft.promises.iter().all(|promise| promise(&draft.objects)))
    }

    fn edited(&self, spot: &Spot, value: Option<Value>) -> Option<Self> {
        let (before, path) = (self.objects.side(spot.side).filter(|_| self.step())?, &spot.path);
        let has_holder = path.parent()?.get(before).is_some();
        let edit = match value {
            None => Edit::remove(path.clone()),
            Some(value) if has_holder => Edit::set(path.clone(), value),
            Some(value) => self.version.schema.set(path.clone(), value),
        };
        let mut after = edit.applied_to(before);
        defaults::fill(self.version.schema.root(), &mut after, &path.0);
        for depth in (0..path.0.len()).rev() {
            let holder = Path(path.0[..depth].to_vec());
            let Some((node, value)) = self.node(&holder).zip(holder.get_mut(&mut after)) else { continue };
            // A sample that was amiss already is no worse for this.
            if !node.admits_itself(value) && holder.get(before).is_none_or(|before| node.admits_itself(before)) {
                *value = fitted(node, value, &path.0[depth])?;
            }
        }
        let mut draft = (after != *before).then(|| self.clone())?;
        match spot.side {
            Side::New => draft.objects.new = after.into(),
            _ => draft.objects.old = Some(after.into()),
        }
        Some(draft)
    }
}

/// An object that has left the branch of its `oneOf` or `anyOf`, with one other field removed or added.
fn fitted(node: Node, object: &Value, changed: &Segment) -> Option<Value> {
    ["oneOf", "anyOf", "not"].iter().find(|keyword| node.json.get(keyword).is_some())?;
    let toggled = |child: Node| {
        let field = Path::default().key(child.name);
        let edit = if field.get(object).is_some() { Edit::remove(field) } else { Edit::set(field, child.usual(0)) };
        edit.applied_to(object)
    };
    let others = node.properties().filter(|child| *changed != Segment::Key(child.name.into()));
    others.map(toggled).find(|object| node.admits_itself(object))
}

pub fn lazily<'a, I: IntoIterator<Item = Draft<'a>> + 'a>(work: impl FnOnce() -> I + 'a) -> Drafts<'a> {
    Box::new(std::iter::once_with(work).flatten())
}

/// One of each in turn.
pub fn in_turn<'a>(ways: impl IntoIterator<Item = Drafts<'a>>) -> Drafts<'a> {
    let mut ways: std::collections::VecDeque<_> = ways.into_iter().collect();
    Box::new(std::iter::from_fn(move || {
        loop {
            let mut way = ways.pop_front()?;
            if let Some(draft) = way.next() {
                ways.push_back(way);
                return Some(draft);
            }
        }
    }))
}
