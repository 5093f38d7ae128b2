//! Finds what a partial object could never match, since `absent`, `null` and `$not` would hold for it for ever.

use std::sync::LazyLock;

use kubetrial_model::{Failure, Field, Json, Operator, PathStep, Pattern, decode_base64};
use regex::Regex;
use serde_json::Value;

/// Fails on a path of `partial` that is neither in the kind's schema nor in one of the `inputs` of that kind,
/// and on a value that its field can never hold.
pub fn check(partial: &Pattern, kind: &str, root: Field, inputs: &[&Value]) -> Result<(), Failure> {
    for path in partial.paths() {
        if let Err(unknown) = follow(root, &path)
            && inputs.iter().all(|input| values_at(input, &path).is_empty())
        {
            let summary = format!("{kind} has no field `{}`", shown(&path[..=unknown.depth]));
            return Err(Failure::scenario(summary).detail(unknown.hint).detail(
                "A path that is neither in the kind's schema nor in the input is never set, so it checks nothing.",
            ));
        }
    }
    for Leaf { path, value, .. } in leaves(partial, false) {
        let Ok(field) = follow(root, &path) else { continue };
        if let Some(operator) = Operator::of(value) {
            let never = |holds| format!("`{}` of a {kind} is {holds}, so it never matches {value}", shown(&path));
            field.rules_out_operator(operator).map_or(Ok(()), |holds| Err(Failure::scenario(never(holds))))?;
        } else if let Some(wanted) = field.rules_out(value)
            && (wanted == Field::TEXT || !inputs.iter().any(|input| values_at(input, &path).contains(&value)))
        {
            return Err(Failure::scenario(format!(
                "`{}` of a {kind} is {wanted}, so it is never {value}",
                shown(&path)
            ))
            .detail(if wanted == Field::TEXT { format!("Write \"{value}\".") } else { String::new() }));
        }
    }
    Ok(())
}

/// Fails on plain text under a Secret's `data`, and does not repeat it. Many a word is valid base64, though of
/// no text; that may be meant where it must match, and is not trusted where it must not.
pub fn check_secret(partial: &Pattern, is_absent: bool) -> Result<(), Failure> {
    let data = PathStep::Key("data".to_owned());
    for leaf in leaves(partial, is_absent).into_iter().filter(|leaf| leaf.path.first() == Some(&data)) {
        let is_plain = match (leaf.value.as_str(), Operator::of(leaf.value)) {
            (Some(text), _) => decode_base64(text).is_none() || leaf.is_negated && !is_base64_of_text(text),
            (_, Some(Operator::Regex(regex))) => {
                leaf.is_negated && REGEX_SYNTAX.split(regex.text()).any(|word| word.len() > 3 && !begins_text(word))
            }
            (_, Some(Operator::Contains(part))) => leaf.is_negated && !begins_text(part.text()),
            (_, Some(Operator::Length(_) | Operator::Changed(_))) => false,
            _ => true,
        };
        if is_plain {
            let summary = format!("`{}` of a Secret is base64, and this looks like plain text", shown(&leaf.path));
            return Err(Failure::scenario(summary).detail("Write it under `stringData`, which matches decoded values."));
        }
    }
    Ok(())
}

/// What stands between the literal words of a regular expression.
static REGEX_SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[.*?\]+|\{.*?\}|\\.|[^A-Za-z0-9/=]").expect("the pattern is fixed"));

fn is_base64_of_text(encoded: &str) -> bool {
    let text = decode_base64(encoded).and_then(|bytes| String::from_utf8(bytes).ok());
    text.is_some_and(|text| text.chars().all(|letter| !letter.is_control() || letter.is_ascii_whitespace()))
}

/// Whether the base64 of some text begins so.
fn begins_text(part: &str) -> bool {
    part.get(..part.len() / 4 * 4).is_some_and(|groups| !groups.is_empty() && is_base64_of_text(groups))
}

/// A scalar of a pattern, other than `null`, or an operator that looks no further into the object.
#[derive(Clone, Default)]
pub(crate) struct Leaf<'a> {
    pub path: Vec<PathStep>,
    pub value: &'a Value,
    /// It stands under `absent` or a `$not`.
    pub is_negated: bool,
}

pub(crate) fn leaves(partial: &Pattern, is_negated: bool) -> Vec<Leaf<'_>> {
    fn below(at: Leaf) -> Vec<Leaf> {
        let step = |step, value| Leaf { path: [&at.path[..], &[step]].concat(), value, ..at.clone() };
        match (Operator::of(at.value), at.value) {
            (Some(Operator::Not(value)), _) => below(Leaf { value, is_negated: true, ..at }),
            (Some(Operator::Exactly(value) | Operator::Literally(value)), _) => below(Leaf { value, ..at }),
            (None, Value::Null) => Vec::new(),
            (None, Value::Array(items)) => items.iter().flat_map(|item| below(step(PathStep::AnyItem, item))).collect(),
            (None, Value::Object(map)) => {
                map.iter().flat_map(|(key, value)| below(step(PathStep::Key(key.clone()), value))).collect()
            }
            _ => vec![at],
        }
    }
    below(Leaf { value: partial.as_value(), is_negated, ..Leaf::default() })
}

/// The step at which a path leaves the schema.
pub(crate) struct UnknownField {
    depth: usize,
    hint: String,
}

pub(crate) fn follow<'a>(root: Field<'a>, path: &[PathStep]) -> Result<Field<'a>, UnknownField> {
    path.iter().enumerate().try_fold(root, |field, (depth, step)| {
        field.follow(step).ok_or_else(|| UnknownField { depth, hint: hint(field.schema(), &path[..depth], step) })
    })
}

fn hint(schema: &Value, parent: &[PathStep], step: &PathStep) -> String {
    let parent = if parent.is_empty() { "The object".to_owned() } else { format!("`{}`", shown(parent)) };
    let PathStep::Key(key) = step else { return format!("{parent} is not a list.") };
    let names: Vec<&str> = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &key.to_lowercase());
    match names.iter().min_by_key(|name| distance(name)) {
        Some(name) if distance(name) <= key.len().div_ceil(3) => format!("Did you mean `{name}`?"),
        Some(_) => format!("{parent} has: {}.", names.join(", ")),
        None if schema["type"] == "array" => format!("{parent} is a list: write `[{{{key}: …}}]`."),
        None => format!("{parent} has no fields."),
    }
}

pub(crate) fn values_at<'a>(value: &'a Value, path: &[PathStep]) -> Vec<&'a Value> {
    match path {
        [] => vec![value],
        [PathStep::Key(key), rest @ ..] => value.get(key).map(|child| values_at(child, rest)).unwrap_or_default(),
        [PathStep::AnyItem, rest @ ..] => {
            value.as_array().into_iter().flatten().flat_map(|item| values_at(item, rest)).collect()
        }
    }
}

pub(crate) fn shown(path: &[PathStep]) -> String {
    let step = |step: &PathStep| match step {
        PathStep::Key(key) => format!(".{key}"),
        PathStep::AnyItem => "[]".to_owned(),
    };
    path.iter().map(step).collect::<String>().trim_start_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use kubetrial_model::KindSchema;
    use serde_json::json;

    use super::*;

    #[test]
    fn plain_text_under_a_secrets_data_is_an_error() {
        // Each with whether it is refused under `objects`, and under `absent`.
        for (data, refused) in [
            (json!({"key": "c3dvcmRmaXNo"}), [false, false]),
            (json!({"key": {"$not": "c3dvcmRm\naXNoCg=="}}), [false, false]),
            (json!({"key": {"$not": ""}, "other": {"$not": null}}), [false, false]),
            (json!({"key": {"$regex": "^[[:alnum:]]{1000,}$|^LS0tLS1CR"}}), [false, false]),
            (json!({"key": {"$contains": "c3dvcm"}}), [false, false]),
            (json!({"key": "password"}), [false, true]),
            (json!({"key": {"$exactly": "AAAA"}}), [false, true]),
            (json!({"key": {"$regex": "(?i)^password$"}}), [false, true]),
            (json!({"$contains": "pw"}), [false, true]),
            (json!({"key": {"$not": "password"}}), [true, true]),
            (json!({"$not": {"key": {"$contains": "pässword"}}}), [true, true]),
            (json!({"key": "not base64"}), [true, true]),
            (json!({"key": 1234}), [true, true]),
        ] {
            let partial = Pattern::new(json!({"type": {"$not": "plain"}, "data": data})).unwrap();
            assert_eq!([false, true].map(|is_absent| check_secret(&partial, is_absent).is_err()), refused, "{data}");
        }
    }

    fn outcome(partial: Value, schema: &KindSchema, inputs: &[&Value]) -> String {
        match check(&Pattern::new(partial).unwrap(), "Shelf", schema.root(), inputs) {
            Ok(()) => "fine".to_owned(),
            Err(failure) => format!(
                "{}. {}",
                kubetrial_report::summary(&failure),
                kubetrial_report::detail(&failure).lines().next().unwrap_or_default()
            ),
        }
    }

    #[test]
    fn a_custom_resources_paths_are_those_of_its_schema_its_metadata_and_the_input() {
        let schema = json!({"type": "object", "properties": {
            "metadata": {"type": "object"},
            "spec": {"type": "object", "properties": {
                "colour": {"type": "string"},
                "tags": {"type": "object", "additionalProperties": {"type": "string"}},
                "boards": {"type": "array", "items": {"type": "object", "properties": {"width": {"type": "integer"}}}},
            }},
            "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }});
        let crd = json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}});
        let schema = KindSchema::custom(crd.into(), "v1");
        let input = json!({"spec": {"boards": [{}, {"pruned": 1}]}});
        for (partial, expected) in [
            (json!({"kind": "Shelf", "metadata": {"labels": {"a": "b"}, "ownerReferences": [{"kind": "K"}]}}), "fine"),
            (json!({"spec": {"tags": {"any": null}, "boards": [{"width": 1, "pruned": null}]}}), "fine"),
            (json!({"status": {"any": [{"thing": 1}]}}), "fine"),
            (json!({"spec": {"color": null}}), "Shelf has no field `spec.color`. Did you mean `colour`?"),
            (json!({"spec": {"$not": {"color": 1}}}), "Shelf has no field `spec.color`. Did you mean `colour`?"),
            (
                json!({"metadata": {"lables": {"a": "b"}}}),
                "Shelf has no field `metadata.lables`. Did you mean `labels`?",
            ),
            (json!({"metadata": {"generation": 1}, "spec": {"boards": {"$contains": "a"}}}), "fine"),
            (
                json!({"metadata": {"labels": {"a": {"$not": true}}}}),
                "`metadata.labels.a` of a Shelf is a string, so it is never true. Write \"true\".",
            ),
            (json!({"spec": {"boards": 1}}), "`spec.boards` of a Shelf is a list, so it is never 1. "),
            (json!({"spec": {"x": 1}}), "Shelf has no field `spec.x`. `spec` has: colour, tags, boards."),
            (json!({"spec": {"colour": [1]}}), "Shelf has no field `spec.colour[]`. `spec.colour` is not a list."),
            (
                json!({"spec": {"boards": {"width": 1}}}),
                "Shelf has no field `spec.boards.width`. `spec.boards` is a list: write `[{width: …}]`.",
            ),
        ] {
            assert_eq!(outcome(partial, &schema, &[&input]), expected);
        }
    }

    #[test]
    fn a_built_in_kinds_references_are_followed() {
        let to = |name: &str| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}], "default": {}});
        let openapi = json!({"components": {"schemas": {
            "v1.Shelf": {
                "type": "object",
                "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Shelf"}],
                "properties": {"data": to("Raw"), "boards": {"type": "array", "items": to("v1.Board")}},
            },
            "v1.Board": {"type": "object", "properties": {"width": to("Quantity")}},
            "Quantity": {"oneOf": [{"type": "string"}, {"type": "number"}]},
            "Raw": {"type": "object"},
        }}});
        let openapi = KindSchema::built_in(openapi.into(), "Shelf");
        for (partial, expected) in [
            (json!({"boards": [{"width": "1"}, {"width": 0.5}], "data": {"any": 1}}), "fine"),
            (
                json!({"boards": [{"width": "1GB"}]}),
                "`boards[].width` of a Shelf is a quantity such as 500m or 16Gi, so it is never \"1GB\". ",
            ),
            (json!({"boards": [{"widht": 1}]}), "Shelf has no field `boards[].widht`. Did you mean `width`?"),
            (
                json!({"boards": [{"width": {"a": 1}}]}),
                "Shelf has no field `boards[].width.a`. `boards[].width` has no fields.",
            ),
        ] {
            assert_eq!(outcome(partial, &openapi, &[]), expected);
        }
    }
}
