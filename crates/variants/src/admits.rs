//! Whether a value is worth sending. This is a guess that saves requests, never a verdict: it knows no format and no
//! CEL rule.

use itertools::Itertools;
use kubetrial_model::Json;
use serde_json::Value;

use crate::{Node, Pattern, Type};

impl Node<'_> {
    pub fn admits(self, value: &Value) -> bool {
        self.admits_itself(value)
            && self.element().is_none_or(|element| value.items().iter().all(|item| element.admits(item)))
            && value.as_object().into_iter().flatten().all(|(key, entry)| {
                self.property(key).or_else(|| self.element()).is_none_or(|child| entry.is_null() || child.admits(entry))
            })
    }

    /// As `admits`, but whatever the items and entries hold.
    pub fn admits_itself(self, value: &Value) -> bool {
        let json = self.json;
        let holds = |branch: &&Value| Node::new(branch, self.name).admits(value);
        let holding = |keyword| json.get(keyword).map(|branches| branches.items().iter().filter(holds).count());
        let is_within = |least: &str, most: &str, count: usize| {
            json[least].int() <= count as i64 && json[most].as_i64().is_none_or(|most| count as i64 <= most)
        };
        let fits = match value {
            Value::Null => return json["nullable"] == true,
            Value::Bool(_) => true,
            Value::Number(number) => number.as_f64().is_some_and(|number| self.admits_number(number)),
            Value::String(text) => {
                is_within("minLength", "maxLength", text.chars().count())
                    && self.pattern().is_none_or(|pattern| pattern.is_match(text))
            }
            Value::Array(items) => is_within("minItems", "maxItems", items.len()) && self.has_no_duplicate(items),
            Value::Object(map) => {
                is_within("minProperties", "maxProperties", map.len())
                    && self.required().all(|name| map.contains_key(name) || !self.requires(name))
            }
        };
        fits && self.ty().includes(Type::of(value))
            && (self.choices().is_empty() || self.choices().contains(value))
            && json["allOf"].items().iter().all(|branch| holds(&branch))
            && holding("anyOf") != Some(0)
            && holding("oneOf").is_none_or(|count| count == 1)
            && json.get("not").is_none_or(|branch| !holds(&branch))
    }

    pub fn pattern(self) -> Option<std::sync::Arc<Pattern>> {
        Pattern::new(self.json["pattern"].as_str()?)
    }

    fn admits_number(self, number: f64) -> bool {
        let keyword = |name: &str| self.json[name].as_f64();
        let may_equal = |exclusive: &str, bound| number == bound && self.json[exclusive] != true;
        keyword("minimum").is_none_or(|least| number > least || may_equal("exclusiveMinimum", least))
            && keyword("maximum").is_none_or(|most| number < most || may_equal("exclusiveMaximum", most))
            && keyword("multipleOf").is_none_or(|step| (number / step).fract() == 0.0)
            && (self.json["format"] != "int32" || (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number))
    }

    fn has_no_duplicate(self, items: &[Value]) -> bool {
        let default = |key| self.element().and_then(|element| element.property(key)?.default());
        match self.list_type() {
            "set" => items.iter().all_unique(),
            "map" => items
                .iter()
                .map(|item| self.list_keys().map(|key| item.get(key).or_else(|| default(key))).collect_vec())
                .all_unique(),
            _ => true,
        }
    }
}
