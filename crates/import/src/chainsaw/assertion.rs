//! Turns an assertion tree into partial objects. An expression is converted only where a matcher says as much.

use std::sync::LazyLock;

use kubetrial_format::foreign::Yaml;
use kubetrial_model::{Json, Location, Manifest};
use regex::Regex;
use serde_json::{Value, json};

use super::expression::{Bindings, Expression, Segment, not_converted, parse, source};
use crate::Result;
use crate::documents::{Documents, Origin, Written};
use crate::original::reference;
use crate::scenario::literal::{
    AMONG, LENGTH_OR_ZERO, UNSET, check_key, check_keys, has_mark, holds_for_nothing, is_operator,
};

/// All that is said of one value. A map has one pattern for each key, so several about one key stay apart.
#[derive(Default)]
struct Claims {
    hold: Vec<Value>,
    /// A filter finds exactly one item, which a list pattern does not say: these are the lists with two.
    never: Vec<Value>,
}

impl Claims {
    fn of(pattern: Value) -> Self {
        Self { hold: vec![pattern], never: Vec::new() }
    }

    fn wrapped(self, wrap: impl Fn(Value) -> Value) -> Self {
        Self { hold: self.hold.into_iter().map(&wrap).collect(), never: self.never.into_iter().map(&wrap).collect() }
    }

    fn add(&mut self, other: Self) {
        for pattern in other.hold {
            match self.hold.iter_mut().find_map(|held| merged(held, &pattern).map(|both| (held, both))) {
                Some((held, both)) => *held = both,
                None => self.hold.push(pattern),
            }
        }
        for pattern in other.never {
            if !self.never.contains(&pattern) {
                self.never.push(pattern);
            }
        }
    }
}

/// One pattern for both, if there is one.
fn merged(one: &Value, other: &Value) -> Option<Value> {
    if one == other {
        return Some(one.clone());
    }
    if let (Some(ones), Some([item])) = (one[AMONG].as_array(), other[AMONG].as_array().map(Vec::as_slice)) {
        // An item's first key is the one that it was filtered by.
        let (key, value) = item.as_object()?.iter().next()?;
        let mut items = ones.clone();
        match items.iter_mut().find(|held| held[key] == *value || !held[key].is_string()) {
            Some(held) if held[key] == *value => *held = merged(held, item)?,
            Some(_) => return None,
            None => items.push(item.clone()),
        }
        return Some(json!({AMONG: items}));
    }
    // `{}` asks for a map to be there, which a map of negative claims would no longer do.
    let is_fields = |map: &Value| !is_operator(map) && map.as_object().is_some_and(|map| !map.is_empty());
    let mut both = one.as_object().filter(|_| is_fields(one) && is_fields(other))?.clone();
    for (key, value) in other.as_object()? {
        both.insert(key.clone(), both.get(key).map_or_else(|| Some(value.clone()), |held| merged(held, value))?);
    }
    Some(both.into())
}

/// The partial objects that must match, and those that must not.
pub fn convert(written: &Written, is_error: bool, bindings: &Bindings) -> Result<(Documents, Documents)> {
    let (mut hold, mut never) = (Vec::new(), Vec::new());
    for document in &written.documents {
        if document.get("apiVersion").is_none() || document.get("kind").is_none() {
            return Err(document.error("this checks an expression, and no object: it has no `apiVersion` or `kind`"));
        }
        let tree = Tree { bindings, is_error, is_built_in: ["", "apps", "batch"].contains(&document.json().group()) };
        let claims = tree.node(document, &[])?;
        let first = &claims.hold[0];
        let identity = reference(first.api_version(), first.kind(), Some(first.name()), Some(first.namespace()));
        if claims.hold.len() > 1 && (is_error || first.name().is_empty()) {
            return Err(document.error("one partial object cannot hold several expressions about one value"));
        }
        let whole = |pattern: &Value| {
            let object = merged(&identity, pattern).ok_or_else(|| document.error("this names its object twice"))?;
            Ok(Manifest::new(object, document.at()))
        };
        let first = Manifest::new(first.clone(), document.at());
        hold.push(first);
        hold.extend(claims.hold[1..].iter().map(whole).collect::<Result<Vec<_>>>()?);
        never.extend(claims.never.iter().filter(|_| !is_error).map(whole).collect::<Result<Vec<_>>>()?);
    }
    Ok((written.as_it_is().with(hold), Documents { objects: never, origin: Origin::Inline }))
}

struct Tree<'a> {
    bindings: &'a Bindings,
    /// It must not match, so a pattern that says more than the expression would be the weaker check.
    is_error: bool,
    is_built_in: bool,
}

/// Loops and bindings, as in `~.items` and `spec->spec`.
static SYNTAX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^~\w*\.|->\s*\w+$").expect("the pattern is fixed"));

fn unescaped(text: &str) -> &str {
    let inner = text.strip_prefix('\\').and_then(|text| text.strip_suffix('\\'));
    inner.filter(|inner| !inner.is_empty() && !inner.contains('\n')).unwrap_or(text)
}

impl Tree<'_> {
    /// `keys` lead from the object to this node.
    fn node(&self, node: &Yaml, keys: &[String]) -> Result<Claims> {
        if node.is_list() {
            let items: Vec<Claims> = node.items()?.iter().map(|item| self.node(item, keys)).collect::<Result<_>>()?;
            let lists = (0..items.iter().map(|item| item.hold.len()).max().unwrap_or(1))
                .map(|index| items.iter().map(|item| item.hold.get(index).unwrap_or(&item.hold[0]).clone()).collect());
            let never = items.iter().flat_map(|item| &item.never).map(|item| json!({AMONG: [item]}));
            return Ok(Claims { hold: lists.collect(), never: never.collect() });
        }
        if !node.is_map() || node.is_empty() {
            return self.leaf(node).map(Claims::of);
        }
        let mut claims = Claims::default();
        // Plain keys first, so that the first pattern names the object.
        let (plain, computed): (Vec<_>, Vec<_>) = node.entries().partition(|(key, ..)| source(key).is_none());
        for (key, at, value) in plain.into_iter().chain(computed) {
            if SYNTAX.is_match(&key) {
                return Err(not_converted(&key, &at));
            }
            claims.add(
                match source(&key) {
                    None => self.along(&[Segment::Key(unescaped(&key).to_owned())], keys, &at, &|keys| {
                        self.node(&value, keys)
                    })?,
                    Some(source) => {
                        let claims = parse(source).map(|expression| self.computed(&expression, &value, keys, &at));
                        claims.transpose()?.flatten()
                    }
                }
                .ok_or_else(|| not_converted(&key, &at))?,
            );
        }
        // The map itself must be there, whatever its expressions say.
        if claims.hold.iter().all(holds_for_nothing) && claims.hold.iter().any(has_mark) {
            claims.hold.push(json!({}));
        }
        Ok(claims)
    }

    fn leaf(&self, node: &Yaml) -> Result<Value> {
        let value = match node.json() {
            Value::String(text) if SYNTAX.is_match(&text) => return Err(not_converted(&text, &node.at())),
            Value::String(text) if source(&text).is_none() => unescaped(&text).into(),
            _ => self.bindings.fill(node)?,
        };
        check_keys(&value, &node.at()).map(|()| value)
    }

    /// The claims about the end of a path, as claims about its start. `None` for a path that no pattern follows.
    fn along(
        &self,
        path: &[Segment],
        keys: &[String],
        at: &Location,
        end: &dyn Fn(&[String]) -> Result<Claims>,
    ) -> Result<Option<Claims>> {
        match path {
            [] => end(keys).map(Some),
            [Segment::Key(key), rest @ ..] => {
                check_key(key, at)?;
                let claims = self.along(rest, &[keys, std::slice::from_ref(key)].concat(), at, end)?;
                Ok(claims.map(|claims| claims.wrapped(|pattern| json!({key: pattern}))))
            }
            [Segment::Filter(key, value), Segment::First, rest @ ..] => {
                let value = self.bindings.evaluate(value).transpose()?.filter(Value::is_string);
                let (Some(value), Some(claims)) = (value, self.along(rest, keys, at, end)?) else { return Ok(None) };
                check_key(key, at)?;
                let item = json!({key: value});
                let named =
                    |pattern: &Value| if *pattern == json!({}) { Some(item.clone()) } else { merged(&item, pattern) };
                let all = |patterns: &[Value]| patterns.iter().map(named).collect::<Option<Vec<_>>>();
                let Some((hold, never)) = all(&claims.hold).zip(all(&claims.never)) else { return Ok(None) };
                let mut claims = Claims { hold, never }.wrapped(|item| json!({AMONG: [item]}));
                let list = keys.last().map_or("", String::as_str);
                let is_unique = matches!(
                    (list, &**key),
                    ("conditions", "type") | ("containers" | "initContainers" | "volumes", "name")
                );
                claims.never.extend((!is_unique || !self.is_built_in).then(|| json!({AMONG: [item, item]})));
                Ok(Some(claims))
            }
            _ => Ok(None),
        }
    }

    /// The claims of a key that is an expression.
    fn computed(
        &self,
        expression: &Expression,
        wanted: &Yaml,
        keys: &[String],
        at: &Location,
    ) -> Result<Option<Claims>> {
        if let Expression::Path(path) = expression {
            if let (Some(Segment::Filter(..)), Ok([item])) = (path.last(), wanted.items().as_deref()) {
                return self.along(&[&path[..], &[Segment::First]].concat(), keys, at, &|keys| self.node(item, keys));
            }
            if self.is_error && path.contains(&Segment::First) {
                return Ok(None);
            }
            // Unlike a plain key, a path yields null for what is missing.
            let is_null = wanted.json().is_null();
            let end =
                |keys: &[String]| if is_null { Ok(Claims::of(json!({UNSET: true}))) } else { self.node(wanted, keys) };
            return self.along(path, keys, at, &end);
        }
        if let Expression::Call(function, arguments) = expression
            && let ("parse_yaml", [Expression::Path(path)]) = (function.as_str(), &arguments[..])
            && !self.is_error
            && wanted.is_map()
        {
            let read = |_: &[String]| Ok(self.node(wanted, &[])?.wrapped(|pattern| json!({"$yaml": pattern})));
            return self.along(path, keys, at, &read);
        }
        if self.is_error || wanted.is_map() || wanted.is_list() {
            return Ok(None);
        }
        let test = Test { bindings: self.bindings, keys };
        let Some((path, pattern)) = test.of(expression, &self.leaf(wanted)?) else { return Ok(None) };
        self.along(&path, keys, at, &|_| Ok(Claims::of(pattern.clone())))
    }
}

/// Comparisons and functions. Each gives a path, and the pattern for its end.
struct Test<'a> {
    bindings: &'a Bindings,
    keys: &'a [String],
}

impl Test<'_> {
    fn scalar(&self, expression: &Expression) -> Option<Value> {
        self.bindings.evaluate(expression)?.ok().filter(|value| !value.is_array() && !value.is_object())
    }

    fn of(&self, expression: &Expression, wanted: &Value) -> Option<(Vec<Segment>, Value)> {
        match (expression, wanted.as_bool()) {
            (Expression::Not(inner), Some(holds)) => self.of(inner, &(!holds).into()),
            (Expression::Compare(left, sign, right), Some(holds)) => {
                let pattern = comparison(sign, holds, self.scalar(right)?)?;
                match &**left {
                    Expression::Path(path) => Some((path.clone(), pattern)),
                    _ if pattern.get(UNSET).is_some() || pattern.get("$not").is_some() => None,
                    other => length(other, pattern),
                }
            }
            (Expression::Call(function, arguments), Some(holds)) => match &arguments[..] {
                [subject, part] => self.search(function, subject, self.scalar(part)?.as_str()?, holds),
                _ => None,
            },
            _ if wanted.is_u64() => length(expression, wanted.clone()),
            _ => None,
        }
    }

    fn search(&self, function: &str, subject: &Expression, part: &str, holds: bool) -> Option<(Vec<Segment>, Value)> {
        let (path, pattern) = match (function, subject) {
            _ if part.is_empty() => return None,
            // `keys` fails on a map that is not there, so only the positive form is the same.
            ("contains", Expression::Call(keys, map)) if keys == "keys" && holds => {
                let [Expression::Path(path)] = &map[..] else { return None };
                return Some(([&path[..], &[Segment::Key(part.to_owned())]].concat(), json!({"$not": null})));
            }
            ("starts_with", Expression::Path(path)) => (path, json!({"$regex": format!("^{}", regex::escape(part))})),
            ("ends_with", Expression::Path(path)) => (path, json!({"$regex": format!("{}$", regex::escape(part))})),
            // Of a list it asks for a whole item, and of a string for a part. Only the field's name tells which it is.
            ("contains", Expression::Path(path)) => {
                let own =
                    path.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(key) } else { None });
                match self.keys.iter().chain(own).map(String::as_str).collect::<Vec<_>>()[..] {
                    [.., "args" | "command" | "finalizers"] => (path, json!({AMONG: [part]})),
                    ["data", _] | [.., "labels" | "annotations", _] | [.., "message" | "image" | "value" | "name"] => {
                        (path, json!({"$contains": part}))
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        // These functions fail on a missing value, which `$not` would accept.
        holds.then(|| (path.clone(), pattern))
    }
}

fn length(expression: &Expression, pattern: Value) -> Option<(Vec<Segment>, Value)> {
    let Expression::Call(function, arguments) = expression else { return None };
    let (path, operator) = match &arguments[..] {
        [Expression::Path(path)] => (path, "$length"),
        [Expression::Or(value, fallback)] => match (&**value, &**fallback) {
            (Expression::Path(path), Expression::Literal(empty)) if *empty == json!([]) || *empty == json!({}) => {
                (path, LENGTH_OR_ZERO)
            }
            _ => return None,
        },
        _ => return None,
    };
    (function == "length").then(|| (path.clone(), json!({operator: pattern})))
}

fn comparison(sign: &str, holds: bool, value: Value) -> Option<Value> {
    let operator = match (sign, holds) {
        ("==", true) | ("!=", false) => return Some(if value.is_null() { json!({UNSET: true}) } else { value }),
        ("==" | "!=", _) => return Some(json!({"$not": value})),
        (">", true) | ("<=", false) => "$gt",
        (">=", true) | ("<", false) => "$gte",
        ("<", true) | (">=", false) => "$lt",
        _ => "$lte",
    };
    value.is_number().then(|| json!({operator: value}))
}
