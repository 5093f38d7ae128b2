//! The JSON Schema for editors, made from the same tables as the loader's keys.
//!
//! It describes the shape of a file. The loader checks more, and forgives more, such as letter case.

use serde_json::{Map, Value, json};

use crate::grammar::{CASE_NAME, EXPECTED_FILE, Key, SCENARIO, SOURCE, STEP, SUITE, Shape, Type};

/// Which of kubetrial's files a schema is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Scenario,
    Suite,
}

/// A draft 7 schema for one kind of file, or for both.
pub fn json_schema(kind: Option<FileKind>) -> Value {
    let (title, root) = match kind {
        Some(FileKind::Scenario) => ("kubetrial scenario", reference("scenario")),
        Some(FileKind::Suite) => ("kubetrial suite", reference("suite")),
        None => ("kubetrial scenario or suite", json!({"anyOf": [reference("scenario"), reference("suite")]})),
    };
    let file = |shape: &Shape, role| {
        let mut schema = map(shape.keys, role);
        schema["properties"]["$schema"] = json!({"type": "string", "description": "The schema of this file."});
        schema
    };
    let bound = |description: &str| json!({"description": description, "type": ["number", "string"]});
    let mut with_cases = file(&SCENARIO, Role::Overlay);
    with_cases["required"] = json!(["cases"]);
    let mut suite = file(&SUITE, Role::Whole);
    suite["type"] = json!(["object", "null"]);
    let mut case = map(SCENARIO.keys.iter().filter(|key| key.name != "cases").chain([&CASE_NAME]), Role::Overlay);
    case["required"] = json!(["name"]);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": title,
        "allOf": [root],
        "definitions": {
            "scenario": {"anyOf": [file(&SCENARIO, Role::Whole), with_cases]},
            "suite": suite,
            "case": case,
            "unfixed": map(SUITE.keys.iter().filter(|key| !["name", "unfixed"].contains(&key.name)), Role::Overlay),
            "source": source(),
            "text": {"type": ["string", "number", "boolean"]},
            "variable": {"type": "string", "pattern": "\\$\\{\\{"},
            "pattern": {"anyOf": [reference("text"), {"type": "null"}, {
                "type": "object",
                "additionalProperties": false,
                "minProperties": 1,
                "maxProperties": 2,
                "properties": {
                    "$exactly": {"description": "The whole value: no other keys, and lists in order."},
                    "$literally": {"description": "The value as it is stored: lists in order and by length, and no other spelling."},
                    "$contains": {"description": "A part of the text.", "allOf": [reference("text")]},
                    "$regex": {"description": "A regular expression, found anywhere.", "allOf": [reference("text")]},
                    "$not": {"description": "Anything that this does not match.", "allOf": [reference("pattern")]},
                    "$length": {"description": "The number of entries of a list or map.", "allOf": [reference("pattern")]},
                    "$yaml": {"description": "What the text holds, read as YAML or JSON."},
                    "$changed": {"description": "Whether it differs from what it was before the step."},
                    "$gt": bound("More than this."),
                    "$gte": bound("At least this."),
                    "$lt": bound("Less than this."),
                    "$lte": bound("At most this."),
                },
            }]},
        },
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Whole,
    /// Laid over another map, or under one, so it needs no key of its own.
    Overlay,
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn map<'a>(keys: impl IntoIterator<Item = &'a Key>, role: Role) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for key in keys {
        let inner = if key.name == "expect" { Role::Whole } else { role };
        let mut forms = vec![of_type(&key.takes, inner)];
        if key.required && role == Role::Whole {
            required.push(key.name);
        } else {
            forms.push(json!({"type": "null"}));
        }
        properties.insert(key.name.to_owned(), json!({"description": key.description, "anyOf": forms}));
    }
    json!({"type": "object", "additionalProperties": false, "properties": properties, "required": required})
}

fn source() -> Value {
    let object = json!({
        "description": "A Kubernetes object.",
        "type": "object",
        "required": ["apiVersion", "kind"],
    });
    json!({"anyOf": [object, map(SOURCE.keys, Role::Whole), {"type": "array", "items": reference("source")}]})
}

fn of_type(of: &Type, role: Role) -> Value {
    let or_variable = |schema: Value| json!({"anyOf": [schema, reference("variable")]});
    match of {
        Type::Text => reference("text"),
        Type::Flag => or_variable(json!({"type": "boolean"})),
        Type::Count => or_variable(json!({"type": "integer", "minimum": 0})),
        Type::Duration => or_variable(json!({"type": ["string", "number"], "pattern": "^[0-9.]", "minimum": 0})),
        Type::Reference => or_variable(json!({"type": "string", "pattern": "^[^/]+/[^/]+$"})),
        Type::Word(words) => or_variable(json!({"enum": words})),
        Type::Message | Type::Pattern => reference("pattern"),
        Type::PartialObject => {
            json!({"anyOf": [{"type": "object", "required": ["kind"]}, map(EXPECTED_FILE.keys, Role::Whole)]})
        }
        Type::Step => map(STEP.keys, role),
        // A case may give any part of an object.
        Type::Source if role == Role::Overlay => {
            json!({"anyOf": [reference("source"), map(SOURCE.keys, role), {"type": "object"}]})
        }
        Type::Source => reference("source"),
        Type::Anything => json!({}),
        Type::List(item) => {
            json!({"anyOf": [{"type": "array", "items": of_type(item, Role::Whole)}, of_type(item, role)]})
        }
        Type::Dictionary(value) => {
            json!({"type": "object", "additionalProperties": {"anyOf": [of_type(value, role), {"type": "null"}]}})
        }
        Type::Map(shape) => map(shape.keys, role),
        Type::Either(forms) => json!({"anyOf": forms.iter().map(|form| of_type(form, role)).collect::<Vec<_>>()}),
        Type::Case => reference("case"),
        Type::Unfixed => reference("unfixed"),
    }
}
