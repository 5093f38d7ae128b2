//! The matching rules.

use kubetrial_model::{KindSchema, PathStep, Pattern, Text};
use rstest::rstest;
use serde_json::{Value, json};

#[rstest]
#[case(json!({"a": 1}), json!({"a": 1.0, "b": 2}), true)]
#[case(json!({"a": 1}), json!({"a": "1"}), false)]
#[case(json!("ab"), json!("abc"), false)]
#[case(json!({"a": null}), json!({}), true)]
#[case(json!({"a": null}), json!({"a": false}), false)]
#[case(json!({"a": {"b": null}}), json!({}), true)]
#[case(json!({"a": {"b": null}}), json!({"a": 1}), false)]
#[case(json!({"a": {}}), json!({}), false)]
#[case(json!({"a": []}), json!({}), true)]
#[case(json!([]), json!([1]), false)]
#[case(json!([2, 1]), json!([1, 2, 3]), true)]
#[case(json!([1, 1]), json!([1, 2]), false)]
#[case(json!([{"a": 1}, {"a": 1, "b": 2}]), json!([{"a": 1, "b": 2}, {"a": 1}]), true)]
#[case(json!({"$exactly": [1, 2]}), json!([2, 1]), false)]
#[case(json!({"$exactly": {"a": {"b": 1}}}), json!({"a": {"b": 1, "c": 2}}), false)]
#[case(json!({"$exactly": {"a": {"$regex": "^x"}}}), json!({"a": "xy"}), true)]
#[case(json!({"$literally": [{"a": 1}, 2]}), json!([{"a": 1, "b": 2}, 2]), true)]
#[case(json!({"$literally": {"a": [1, 2]}}), json!({"a": [2, 1]}), false)]
#[case(json!({"$literally": [1]}), json!([1, 2]), false)]
#[case(json!({"$literally": {"a": []}}), json!({}), false)]
#[case(json!({"a": {"$literally": null}}), json!({}), false)]
#[case(json!({"$literally": {"a": null}}), json!({"a": null}), true)]
#[case(json!({"$literally": {"$length": 0}}), json!(null), false)]
#[case(json!({"$contains": "b"}), json!("abc"), true)]
#[case(json!({"$contains": "null"}), json!(null), false)]
#[case(json!({"$regex": "^4..$"}), json!(422), true)]
#[case(json!({"$not": null}), json!(0), true)]
#[case(json!({"$not": {"$contains": "--debug"}}), json!(["--port", "--debug=1"]), false)]
#[case(json!({"$length": 2}), json!({"a": 1, "b": 2, "c": null}), true)]
#[case(json!({"$length": {"$gt": 1}}), json!([1]), false)]
#[case(json!({"$length": 0}), json!(null), true)]
#[case(json!({"$length": 2}), json!("ab"), false)]
#[case(json!({"$gte": 0.5, "$lt": "1Ki"}), json!("500m"), true)]
#[case(json!({"$gte": 0.5, "$lt": "1Ki"}), json!(1024), false)]
#[case(json!({"$gt": -2}), json!(-1), true)]
#[case(json!({"$gt": 1}), json!(1), false)]
#[case(json!({"$lte": 1}), json!(null), false)]
#[case(json!({"$lte": 1}), json!(""), false)]
#[case(json!({"$lte": 1}), json!(false), false)]
#[case(json!({"$lte": 50}), json!("25%"), false)]
#[case(json!({"$yaml": {"a": [2], "on": true, "m": 420}}), json!("a: [1, 2]\non: yes\nm: 1\nm: 0644"), true)]
#[case(json!({"$yaml": {"a": "1", "b": "no"}}), json!("{\n\t\"a\":\"1\",\"b\":\"no\"}"), true)]
#[case(json!({"$yaml": [{"b": 2}]}), json!("a: 1\n---\nb: 2"), true)]
#[case(json!({"$yaml": {"a": null}}), json!("a: ["), false)]
#[case(json!({"$yaml": {"a": null}}), json!(null), false)]
#[case(json!({"$yaml": {"a": 1}}), json!({"a": 1}), false)]
fn patterns(#[case] pattern: Value, #[case] live: Value, #[case] matches: bool) {
    assert_eq!(Pattern::new(pattern).unwrap().matches(&live), matches);
}

#[rstest]
#[case(json!({"spec": {"size": 2, "tier": "a"}}), "spec.size: 2, not 3; spec.tier: \"a\", not not set")]
#[case(json!({"spec": {"ports": [{"name": "b", "port": 1}]}}), "spec.ports[1].port: 1, not 2")]
#[case(json!({"spec": {"ports": [{"$exactly": {"name": "a"}}]}}), "spec.ports: an item")]
#[case(json!({"spec": {"$exactly": {"ports": {"$not": null}}}}), "spec.size: not set, not 3")]
#[case(json!({"spec": {"$literally": {"ports": [{"name": "b"}, {}]}}}), "spec.ports[0].name: \"b\", not \"a\"")]
#[case(json!({"spec": {"$literally": {"tier": null}}}), "spec.tier: null, not left out")]
fn mismatches_name_their_place(#[case] pattern: Value, #[case] start: &str) {
    let live = json!({"spec": {"size": 3, "ports": [{"name": "a", "port": 3}, {"name": "b", "port": 2}]}});
    let mismatches = Pattern::new(pattern).unwrap().mismatches(Default::default(), &live);
    let shown: Vec<_> =
        mismatches.iter().map(|it| format!("{}: {}, not {}", it.path, it.expected, it.actual)).collect();
    assert!(shown.join("; ").starts_with(start), "{shown:?}");
}

#[rstest]
#[case(json!({"size": {"$changed": true}, "tier": {"$changed": false}}), true)]
#[case(json!({"size": {"$changed": false}}), false)]
#[case(json!({"gone": {"a": {"$changed": true}}}), true)]
#[case(json!({"ports": [{"name": "a", "port": {"$changed": false}}]}), true)]
#[case(json!({"ports": [{"name": "a", "port": {"$changed": true}}]}), false)]
#[case(json!({"ports": [{"name": "b", "port": {"$changed": true}}]}), true)]
#[case(json!({"text": {"$yaml": {"a": {"$changed": false}, "b": {"$changed": true}}}}), true)]
fn a_change_is_from_the_same_place_before(#[case] pattern: Value, #[case] matches: bool) {
    let (a, b) = (json!({"name": "a", "port": 1}), |port: u8| json!({"name": "b", "port": port}));
    let before = json!({"size": 1, "tier": "x", "gone": {"a": 1}, "ports": [a, b(2)], "text": "{a: 1, b: 1}"});
    let live = json!({"size": 2, "tier": "x", "ports": [b(1), a], "text": "a: 1\nb: 2"});
    let pattern = Pattern::new(pattern).unwrap();
    assert_eq!(pattern.matches_since(Default::default(), &before, &live), matches);
    assert_eq!(pattern.mismatches_since(Default::default(), &before, &live).is_empty(), matches);
}

#[rstest]
#[case(json!({"$length": 2}), true)]
#[case(json!({"$length": {"$gte": 2}}), false)]
#[case(json!({"$length": {"$not": 0}}), false)]
#[case(json!({"$lt": 2}), true)]
#[case(json!({"$gt": 2}), false)]
#[case(json!({"$changed": false}), true)]
#[case(json!({"$changed": true}), false)]
#[case(json!({"$yaml": {"a": null}}), true)]
fn what_a_later_write_could_undo_by_adding_is_negative(#[case] pattern: Value, #[case] is_negative: bool) {
    assert_eq!(Pattern::new(json!({"a": [pattern]})).unwrap().is_negative(), is_negative);
}

/// A built-in kind with a field of each sort.
fn built_in() -> KindSchema {
    let to = |name: &str| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}]});
    let (count, flag, text) = (json!({"type": "integer"}), json!({"type": "boolean"}), json!({"type": "string"}));
    let openapi = json!({"components": {"schemas": {
        "v1.Pump": {"x-kubernetes-group-version-kind": [{"kind": "Pump"}], "properties": {
            "size": to("resource.Quantity"), "at": to("v1.Time"), "claim": to("v1.PersistentVolumeClaimSpec"),
            "limits": {"additionalProperties": to("resource.Quantity")}, "labels": {"additionalProperties": text},
            "hostPID": flag, "privileged": flag, "runAsUser": count, "name": text,
            "status": {"properties": {"ready": count, "ended": {"properties": {"exitCode": count}}}},
        }},
        "v1.PersistentVolumeClaimSpec": {"properties": {"storageClassName": text}},
        "v1.Time": {"type": "string", "format": "date-time"},
        "resource.Quantity": {"oneOf": []},
    }}});
    KindSchema::built_in(openapi.into(), "Pump")
}

#[rstest]
#[case(json!({"size": 0.5}), json!({"size": "500m"}), true)]
#[case(json!({"size": "1e3"}), json!({"size": "1k"}), true)]
#[case(json!({"size": "-1Ki"}), json!({"size": "-1024"}), true)]
#[case(json!({"size": "-1"}), json!({"size": "1"}), false)]
#[case(json!({"size": "1G"}), json!({"size": "1Gi"}), false)]
#[case(json!({"size": 0}), json!({}), false)]
#[case(json!({"size": "100u"}), json!({"size": "1m"}), false)]
#[case(json!({"limits": {"cpu": "100u"}}), json!({"limits": {"cpu": "1m"}}), true)]
#[case(json!({"name": "0.5"}), json!({"name": "500m"}), false)]
#[case(json!({"at": "2030-01-01T01:00:00.9+01:00"}), json!({"at": "2030-01-01T00:00:00Z"}), true)]
#[case(json!({"at": "2030-01-01T00:00:01Z"}), json!({"at": "2030-01-01T00:00:00Z"}), false)]
#[case(json!({"hostPID": false, "name": ""}), json!({}), true)]
#[case(json!({"hostPID": {"$not": null}}), json!({}), false)]
#[case(json!({"name": {"$regex": ".*"}}), json!({}), false)]
#[case(json!({"privileged": false}), json!({}), false)]
#[case(json!({"runAsUser": 0}), json!({}), false)]
#[case(json!({"labels": {"a": ""}}), json!({"labels": {}}), false)]
#[case(json!({"claim": {"storageClassName": ""}}), json!({"claim": {}}), false)]
#[case(json!({"status": {"ready": 0}}), json!({"status": {}}), true)]
#[case(json!({"status": {"ready": null}}), json!({"status": {}}), true)]
#[case(json!({"status": {"ready": {"$regex": "^0$"}}}), json!({"status": {}}), true)]
#[case(json!({"status": {"ready": {"$lt": 1}}}), json!({"status": {}}), true)]
#[case(json!({"status": {"ready": 1}}), json!({"status": {}}), false)]
#[case(json!({"status": {"ended": {"exitCode": 0}}}), json!({"status": {}}), false)]
fn a_value_matches_by_what_its_field_makes_of_it(#[case] pattern: Value, #[case] live: Value, #[case] matches: bool) {
    let schema = built_in();
    for (pattern, matches) in [(json!({"$not": pattern}), !matches), (pattern, matches)] {
        let pattern = Pattern::new(pattern).unwrap();
        assert_eq!(pattern.matches_as(schema.root(), &live), matches);
        assert_eq!(pattern.mismatches(schema.root(), &live).is_empty(), matches);
    }
}

#[test]
fn paths_look_through_operators() {
    let key = |name: &str| PathStep::Key(name.to_owned());
    let pattern = Pattern::new(json!({"a": {"$not": [{"b": {"$regex": "x"}}]}, "c": []})).unwrap();
    assert_eq!(pattern.paths(), [vec![key("a"), PathStep::AnyItem, key("b")], vec![key("c")]]);
}

#[test]
fn a_text_is_found_at_overlapping_places() {
    assert_eq!(Text::Contains("éé".into()).find_all("ééé"), [0..4, 2..6]);
    assert_eq!(Text::Regex("^a|b+".into()).find_all("aabb"), [0..1, 2..4, 3..4]);
    assert!(Text::Not(Box::new(Text::Exactly("ab".into()))).find_all("ab").is_empty());
}
