//! Guesses the value of an expression, and notes which fields it read. An interpreter would tell neither which field is
//! missing nor which to change. A wrong guess costs a request, or a witness, and never gives a verdict.

use std::borrow::Cow;
use std::rc::Rc;

use kubetrial_model::Json;
use kubetrial_variants::{Path, Segment};
use serde_json::Value;

use super::{Expr, Loop, functions, name};

/// Which object of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    New,
    Old,
    /// What `oldSelf` is in a create.
    Absent,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub side: Side,
    pub path: Path,
}

/// What an expression read: a value, or the key that it has in its map.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub spot: Spot,
    pub is_key: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stuck {
    /// The rule would crash, for want of this field.
    Missing(Spot),
    /// The rule would crash on an index that is out of range, or on a division by zero.
    OutOfRange,
    /// The rule would crash on a string that it cannot parse.
    Malformed,
    Unknown,
}

impl Stuck {
    /// Whether the server is expected to fail to evaluate the rule.
    pub fn is_failure(&self) -> bool {
        *self != Self::Unknown
    }
}

#[derive(Clone, Debug)]
pub struct Objects {
    pub new: Rc<Value>,
    /// In an update.
    pub old: Option<Rc<Value>>,
}

impl Objects {
    pub fn side(&self, side: Side) -> Option<&Value> {
        match side {
            Side::New => Some(&self.new),
            Side::Old => self.old.as_deref(),
            Side::Absent => None,
        }
    }

    pub fn get(&self, spot: &Spot) -> Option<&Value> {
        spot.path.get(self.side(spot.side)?).filter(|value| !value.is_null())
    }
}

type Guess<T> = Result<T, Stuck>;

pub struct Guesser<'a> {
    objects: &'a Objects,
    bound: Vec<(usize, Expr)>,
    pub reads: Vec<Slot>,
}

impl<'a> Guesser<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self { objects, bound: Vec::new(), reads: Vec::new() }
    }

    pub fn binding(mut self, variable: usize, value: Expr) -> Self {
        self.bound.push((variable, value));
        self
    }

    pub fn holds(&mut self, expr: &Expr) -> Guess<bool> {
        self.value(expr)?.as_bool().ok_or(Stuck::Unknown)
    }

    pub fn value(&mut self, expr: &Expr) -> Guess<Cow<'a, Value>> {
        if let Some(spot) = self.spot(expr)? {
            return self.read(spot).map(Cow::Borrowed);
        }
        let value = match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Variable(variable) => return self.value(&self.meaning(*variable)?),
            Expr::Loop(each) => self.list(each)?,
            Expr::Call(function, args) => self.call(function, args)?,
            Expr::At(_) => return Err(Stuck::Unknown),
        };
        Ok(Cow::Owned(value))
    }

    /// Where in the objects an expression points, whether or not anything is there.
    pub fn spot(&mut self, expr: &Expr) -> Guess<Option<Spot>> {
        Ok(match (expr, expr.as_call()) {
            (Expr::At(spot), _) => Some(spot.clone()),
            (Expr::Variable(variable), _) => self.spot(&self.meaning(*variable)?)?,
            (_, Some((name::ITEM, [entry]))) => {
                self.spot(entry)?.filter(|spot| matches!(spot.path.0.last(), Some(Segment::Index(_))))
            }
            (_, Some((name::ENTRY, [Expr::At(map), Expr::Literal(position)]))) => {
                let keys = self.objects.get(map).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
                let key = keys.into_iter().nth(position.int() as usize).ok_or_else(|| Stuck::Missing(map.clone()))?;
                Some(Spot { side: map.side, path: map.path.key(key) })
            }
            (_, Some((name::INDEX, [holder, key]))) => {
                let Some(mut spot) = self.spot(holder)? else { return Ok(None) };
                spot.path.0.push(match &*self.value(key)? {
                    Value::String(key) => Segment::Key(key.clone()),
                    index => Segment::Index(index.as_u64().ok_or(Stuck::Unknown)? as usize),
                });
                Some(spot)
            }
            _ => None,
        })
    }

    /// What a loop's variable stands for in turn.
    pub fn entries(&mut self, over: &Expr) -> Guess<Vec<Expr>> {
        if let Some(spot) = self.spot(over)? {
            let item = |index| Expr::At(Spot { side: spot.side, path: spot.path.index(index) });
            let entry =
                |position: usize| Expr::call(name::ENTRY, [Expr::At(spot.clone()), Expr::Literal(position.into())]);
            return Ok(match self.read(spot.clone())? {
                Value::Object(map) => (0..map.len()).map(entry).collect(),
                list => (0..list.items().len()).map(item).collect(),
            });
        }
        if let Some((name::LIST, items)) = over.as_call() {
            return Ok(items.to_vec());
        }
        Ok(self.value(over)?.as_array().ok_or(Stuck::Unknown)?.iter().cloned().map(Expr::Literal).collect())
    }

    fn meaning(&self, variable: usize) -> Guess<Expr> {
        self.bound.iter().rfind(|(own, _)| *own == variable).map(|(_, expr)| expr.clone()).ok_or(Stuck::Unknown)
    }

    fn read(&mut self, spot: Spot) -> Guess<&'a Value> {
        let value = self.objects.get(&spot).ok_or_else(|| Stuck::Missing(spot.clone()));
        self.reads.push(Slot { spot, is_key: false });
        value
    }

    fn list(&mut self, each: &Loop) -> Guess<Value> {
        let mut items = Vec::new();
        for entry in self.entries(&each.over)? {
            self.bound.push((each.entry, entry));
            let item = self.holds(&each.keeps).and_then(|is_kept| is_kept.then(|| self.value(&each.gives)).transpose());
            self.bound.pop();
            items.extend(item?.map(Cow::into_owned));
        }
        Ok(items.into())
    }

    fn call(&mut self, function: &str, args: &[Expr]) -> Guess<Value> {
        match (function, args) {
            (name::LOGICAL_AND | name::LOGICAL_OR, _) => {
                // One operand can decide, even if another crashes.
                let (deciding, mut stuck) = (function == name::LOGICAL_OR, None);
                for arg in args {
                    match self.holds(arg) {
                        Ok(holds) if holds == deciding => return Ok(deciding.into()),
                        Ok(_) => {}
                        Err(Stuck::Unknown) => stuck = Some(Stuck::Unknown),
                        Err(missing) => stuck = stuck.or(Some(missing)),
                    }
                }
                stuck.map_or(Ok((!deciding).into()), Err)
            }
            (name::CONDITIONAL, [test, then, otherwise]) => {
                let chosen = if self.holds(test)? { then } else { otherwise };
                self.value(chosen).map(Cow::into_owned)
            }
            (name::HAS | name::PRESENT, [field, base @ ..]) => {
                base.iter().try_for_each(|base| self.value(base).map(drop))?;
                let spot = self.spot(field)?.ok_or(Stuck::Unknown)?;
                let holder = spot.path.parent().map(|path| Spot { side: spot.side, path });
                match holder.filter(|holder| function == name::HAS && self.objects.get(holder).is_none()) {
                    Some(holder) => Err(Stuck::Missing(holder)),
                    None => Ok(self.read(spot).is_ok().into()),
                }
            }
            (name::ITEM | name::KEY, [entry]) => match self.spot(entry)? {
                Some(spot) => {
                    let key = match spot.path.0.last() {
                        Some(Segment::Index(index)) => return Ok((*index).into()),
                        _ => spot.path.name().into(),
                    };
                    self.reads.push(Slot { spot, is_key: true });
                    Ok(key)
                }
                None if function == name::ITEM => self.value(entry).map(Cow::into_owned),
                None => Err(Stuck::Unknown),
            },
            _ => {
                // Each is read even if one is unknown, as the search changes what was read.
                let values: Vec<_> = args.iter().map(|arg| self.value(arg)).collect();
                if let Some(Err(missing)) = values.iter().find(|value| matches!(value, Err(Stuck::Missing(_)))) {
                    return Err(missing.clone());
                }
                let values = values.into_iter().collect::<Guess<Vec<_>>>()?;
                functions::apply(function, &values.iter().map(|value| &**value).collect::<Vec<_>>())
            }
        }
    }
}
