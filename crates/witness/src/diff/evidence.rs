//! Reads the two servers' rulings on one object: whether it broke, and which change did that.

use itertools::Itertools;
use kubetrial_model::{Attempt, Cause, Fault, Json, Ruling, Validator};
use kubetrial_variants::{Node, Path};
use serde_json::Value;

use super::candidates::admits_but_for_format;
use super::changes::{Change, Kind};
use crate::cel::Side;
use crate::draft::Draft;
use crate::mend::depth_below;
use crate::version::{Rule, Version};

/// What the new CRD does to an object that the old one admitted.
#[derive(Clone, Debug, PartialEq)]
pub enum Harm {
    Refused(Cause),
    StoredDifferently { place: Path, old: Option<Value>, new: Option<Value> },
}

/// An object that the old CRD admitted, and all that the new one does to it.
pub struct Evidence<'a> {
    pub attempt: Attempt,
    pub harms: Vec<Harm>,
    /// The object under each version's defaults.
    old: Draft<'a>,
    new: Draft<'a>,
}

impl<'a> Evidence<'a> {
    /// `stored` is what the old server made of it, and `ruling` is the new one's.
    pub fn new(attempt: Attempt, versions: [&'a Version; 2], stored: &Value, ruling: &Ruling) -> Self {
        let mut harms = Vec::new();
        match ruling {
            Ruling::Admitted(now) => drift(versions[0].schema.root(), &Path::default(), stored, now, &mut harms),
            Ruling::Refused(refusal) => {
                // Any other fault is the server's own.
                let is_gone = matches!(refusal.fault, Some(Fault::UnknownKind | Fault::NotFound));
                harms.extend(refusal.causes.iter().filter(|it| is_gone || it.by.is_some()).cloned().map(Harm::Refused));
            }
            Ruling::NotStored(_) => {}
        }
        let [old, new] = versions.map(|version| Draft::of(version, &attempt));
        Self { attempt, harms, old, new }
    }

    pub fn harm_of(&self, change: &Change) -> Option<&Harm> {
        self.harms.iter().find(|harm| self.is_due_to(harm, change))
    }

    /// A harm that none of these changes has done.
    pub fn unexplained(&self, changes: &[&Change]) -> Option<&Harm> {
        self.harms.iter().find(|harm| !changes.iter().any(|change| self.is_due_to(harm, change)))
    }

    fn is_due_to(&self, harm: &Harm, change: &Change) -> bool {
        let field = &change.field;
        let cause = match harm {
            Harm::Refused(cause) => cause,
            Harm::StoredDifferently { place, new, .. } => {
                let own = Path(place.0.iter().take(field.0.len()).cloned().collect());
                let sent = own.get(&self.attempt.sent);
                return place.starts_with(field)
                    && match change.kind {
                        Kind::Pruned => *place == own && (new.is_none() || self.new.version.has_status),
                        Kind::Default => sent.is_none(),
                        Kind::NotNullable => sent == Some(&Value::Null),
                        _ => false,
                    };
            }
        };
        let object = &*self.old.objects.new;
        let places = field.within(object);
        let is_here = |place: &&Path| depth_below(cause, place) == Some(0);
        let mut values_here = places.iter().filter(is_here).filter_map(|place| Some((place, place.get(object)?)));
        match (&change.kind, cause.by) {
            (Kind::Unserved, _) => true,
            (Kind::Rule(entry), _) => {
                self.new.blamed(cause, Side::New).iter().any(|rule| rule.is(&Rule { entry, at: field.clone() }))
            }
            (Kind::Pruned, Some(Validator::Strict)) => values_here.next().is_some(),
            (Kind::Required, Some(Validator::Schema)) => {
                places.iter().filter(is_here).any(|place| place.get(&self.attempt.sent).is_none_or(Value::is_null))
            }
            (Kind::NotNullable, Some(Validator::Schema)) => values_here.any(|(_, value)| value.is_null()),
            (Kind::Format, Some(Validator::Schema)) => values_here
                .any(|(place, value)| self.new.node(place).is_some_and(|node| admits_but_for_format(node, value))),
            (Kind::Narrowed(keywords), Some(Validator::Schema)) => places.iter().any(|place| {
                // The server names no field for a failed `oneOf` and its like.
                (cause.field.is_none() || depth_below(cause, place).is_some())
                    && place.get(object).is_some_and(|value| !Node::new(keywords, "").admits_itself(value))
            }),
            _ => false,
        }
    }
}

/// Where two stored objects differ. A default in a field that the old schema lacks is an addition, and harms nobody.
fn drift(node: Node, at: &Path, old: &Value, new: &Value, harms: &mut Vec<Harm>) {
    let root = Path::default();
    let is_alike =
        old.is_object() && new.is_object() || !old.items().is_empty() && old.items().len() == new.items().len();
    if !is_alike {
        let (old, new) = (Some(old.clone()), Some(new.clone()));
        return harms.extend((old != new).then(|| Harm::StoredDifferently { place: at.clone(), old, new }));
    }
    let segments = root.children(old).into_iter().chain(root.children(new)).flat_map(|child| child.0).unique();
    for segment in segments {
        let (place, child) = (at.join(segment.clone()), node.child(&segment));
        match (segment.get(old), segment.get(new)) {
            _ if place == root.key("metadata") => {}
            (None, _) if child.is_none() => {}
            (Some(old), Some(new)) => drift(child.unwrap_or(Node::new(&Value::Null, "")), &place, old, new, harms),
            (old, new) => harms.push(Harm::StoredDifferently { place, old: old.cloned(), new: new.cloned() }),
        }
    }
}
