//! What variants there are, in which order, and what holds for any schema.

use itertools::Itertools;
use kubetrial_variants::{Edit, Hints, Path, Pattern, Placement, Schema, differences, shrink, variants};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use serde_json::{Value, json};

fn schema_of(spec: Value) -> Schema {
    let root =
        json!({"type": "object", "required": ["spec"], "properties": {"spec": spec, "status": {"type": "object"}}});
    let version = json!({"name": "v1", "schema": {"openAPIV3Schema": root}});
    Schema::of_crd(&json!({"spec": {"group": "a.example", "names": {"kind": "Cache"}, "versions": [version]}}), "v1")
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

fn cache() -> (Schema, Value) {
    let text = json!({"type": "string"});
    let list = |items: Value| json!({"type": "array", "items": items});
    let map = json!({"type": "object", "additionalProperties": text});
    let container = json!({
        "name": text, "image": text, "livenessProbe": {"type": "object"}, "terminationMessagePath": text,
        "env": list(object(json!({"name": text, "value": text}), &["name"])),
    });
    let toleration = json!({"key": text, "operator": text, "effect": text, "tolerationSeconds": {"type": "integer"}});
    let pod = json!({
        "containers": list(object(container, &["name"])), "dnsPolicy": text, "hostNetwork": {"type": "boolean"},
        "tolerations": list(object(toleration, &[])), "nodeSelector": map,
    });
    let spec = json!({
        "engine": {"type": "string", "enum": ["memory", "disk"]},
        "note": {"type": "string", "maxLength": 100},
        "shards": {"type": "integer", "maximum": 9, "default": 1},
        "replicas": {"type": "integer", "maximum": 100_000},
        "since": {"type": "string", "format": "date"},
        "code": {"type": "string", "pattern": "^[A-Z]{2}-\\d+$", "maxLength": 12},
        "labels": map,
        "admin": object(json!({"enabled": {"type": "boolean"}, "port": {"type": "integer"}, "user": text}), &["user"]),
        "zones": {"type": "array", "items": text, "maxItems": 4},
        "peers": {
            "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"],
            "items": object(json!({"id": {"type": "integer"}}), &["id"]),
        },
        "pools": list(object(json!({"pod": object(pod, &["containers"])}), &["pod"])),
    });
    let schema = schema_of(object(spec, &["engine"]));
    let mut sample = schema.least_object();
    sample["spec"] = json!({"engine": "memory", "note": "n", "pools": [{"pod": {"containers": [{"name": "main"}]}}]});
    (schema, sample)
}

fn singles(schema: &Schema, sample: &Value, hints: &Hints) -> Vec<Value> {
    let found = variants(schema, sample, hints, 1).take_while(|variant| variant.edits.len() == 1);
    found.map(|variant| variant.apply(sample)).collect()
}

#[test]
fn every_kind_of_single_change_is_made() {
    let (schema, sample) = cache();
    let container = json!({"name": "own", "env": [{"name": "OWN"}], "ports": [{"containerPort": 6379}]});
    let child = json!({"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [container]}});
    let all = singles(&schema, &sample, &Hints { names: Hints::names_in([&child]), ..Hints::default() });
    let wanted = json!({
        "spec.engine": ["disk"],
        "spec.note": [null, "", "a".repeat(100)],
        "spec.shards": [0, -1, 2, 9],
        "spec.since": ["2030-01-02"],
        "spec.code": ["AA-1", "AA-111111111"],
        "spec.admin": [{"user": "a"}, {"user": "a", "enabled": true}, {"user": "a", "enabled": false}],
        "spec.admin.port": [6379, 65_536],
        "spec.labels": [{}, {"a": "a"}, {"a": "a", "b": "a"}, {"app": "a"}],
        "spec.zones": [[], ["a"], ["a", "b"], ["a", "a"], ["a", "b", "c", "d"]],
        "spec.peers": [[{"id": 1}, {"id": 2}]],
        "spec.pools[0].pod.containers": [[]],
        "spec.pools[0].pod.containers[1].name": ["own"],
        "spec.pools[0].pod.containers[0].env": [[{"name": "OWN", "value": "a"}]],
        "spec.pools[0].pod.tolerations": [[{"operator": "Exists"}]],
        "metadata.name": ["a".repeat(63), "a".repeat(253), "a.b"],
    });
    let is_made =
        |field: &str, value: &Value| all.iter().any(|object| path(field).get(object).unwrap_or(&Value::Null) == value);
    for (field, values) in wanted.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            assert!(is_made(field, value), "{field} is never {value}");
        }
    }
    assert!(!is_made("spec.engine", &Value::Null), "it is required");
    assert!(!is_made("spec.peers", &json!([{"id": 1}, {"id": 1}])), "its keys are unique");
    assert!(!is_made("spec.replicas", &json!(100_000)), "that would flood the cluster");
    assert!(all.iter().all(|object| path("spec.pools[0].pod.dnsPolicy").get(object).is_none()));
}

#[test]
fn a_switch_is_soon_paired_with_the_fields_beside_it() {
    let (schema, sample) = cache();
    let pairs = variants(&schema, &sample, &Hints::default(), 1).skip_while(|variant| variant.edits.len() == 1);
    let wanted = json!({"user": "a", "enabled": true, "port": 0});
    assert!(pairs.take(100).any(|variant| variant.apply(&sample)["spec"]["admin"] == wanted));
}

#[test]
fn the_seed_changes_the_order_and_not_the_set() {
    let (schema, sample) = cache();
    let run = |seed| {
        let found = variants(&schema, &sample, &Hints::default(), seed).take_while(|variant| variant.edits.len() == 1);
        found.map(|variant| variant.apply(&sample)).collect_vec()
    };
    let (one, two) = (run(1), run(2));
    assert_eq!(one, run(1));
    assert_ne!(one, two);
    assert!(one.len() == two.len() && one.iter().all(|object| two.contains(object)));
}

#[test]
fn placement_fields_are_found_and_can_be_left_alone() {
    let (schema, mut sample) = cache();
    let fields = schema.placement_fields();
    assert_eq!(
        fields.iter().map(|field| (field.path.to_string(), field.kind)).collect_vec(),
        [
            ("spec.pools[*].pod.tolerations".into(), Placement::Tolerations),
            ("spec.pools[*].pod.nodeSelector".into(), Placement::NodeSelector)
        ]
    );
    let [place] = &fields[0].path.within(&sample)[..] else { panic!("the sample has one pool") };
    schema.set(place.clone(), json!([{"key": "mark"}])).apply(&mut sample);
    let hints = Hints { leave_alone: vec![fields[0].path.clone()], ..Hints::default() };
    let edits = variants(&schema, &sample, &hints, 1).take(500).flat_map(|variant| variant.edits);
    assert_eq!(edits.filter(|edit| edit.path.starts_with(place)).count(), 0);
    assert_eq!(schema.field_of(&path("spec.labels.a")), path("spec.labels[*]"));
}

#[test]
fn without_a_schema_the_sample_is_the_guide() {
    let schema = Schema::of_crd(&json!({"spec": {"versions": [{"name": "v1"}]}}), "v1");
    let sample =
        json!({"metadata": {"name": "a"}, "spec": {"size": 3, "tls": {"on": false}, "tolerations": [{"key": "k"}]}});
    let all = singles(&schema, &sample, &Hints::default());
    for (field, value) in [("spec.size", json!(-1)), ("spec.tls.on", json!(true)), ("spec.tls", json!({}))] {
        assert!(all.iter().any(|object| path(field).get(object) == Some(&value)), "{field} is never {value}");
    }
    assert_eq!(schema.with(&sample).placement_fields()[0].path, path("spec.tolerations"));
}

#[rstest]
#[case("^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$", 253)]
#[case("^([0-9]{1,5}(h|m|s|ms)){1,4}$", 8)]
#[case("^$|^v\\d+(alpha|beta)?$", 6)]
#[case("^\\p{Lu}+$", 3)]
fn a_pattern_is_matched_at_a_wanted_length(#[case] source: &str, #[case] length: usize) {
    let regex = regex::Regex::new(source).unwrap();
    assert!(Pattern::new(source).unwrap().matches(length).any(|text| text.len() == length && regex.is_match(&text)));
}

#[test]
fn shrinking_keeps_only_the_change_that_matters() {
    let sample = json!({"spec": {"a": 1, "b": [1, 2]}});
    let mut object = json!({"spec": {"b": [1, 2, 3, 4], "c": {"d": [{"e": 9, "f": 1}, {"g": 1}], "h": true}}});
    let fails = |object: &Value| path("spec.c.d[0].e").get(object).is_some_and(|e| e.as_i64() > Some(1));
    while let Some(smaller) = shrink(&sample, &object).into_iter().find(fails) {
        object = smaller;
    }
    assert_eq!(differences(&sample, &object), [Edit::set(path("spec.c"), json!({"d": [{"e": 2}]}))]);
}

fn any_schema() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!({"type": "boolean"})),
        Just(json!({"type": "string", "enum": ["x", "y", "z"]})),
        Just(json!({"x-kubernetes-int-or-string": true})),
        (-5..5, 1..20, any::<bool>()).prop_map(|(least, span, exclusive)| {
            json!({"type": "integer", "minimum": least, "maximum": least + span, "exclusiveMinimum": exclusive})
        }),
        (0..4, 4..80, prop::sample::select(vec!["", "^[A-Z]+$", "^x(-\\d+)*$"])).prop_map(|(least, most, pattern)| {
            json!({"type": "string", "minLength": least, "maxLength": most, "pattern": pattern})
        }),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let names = prop::sample::select(vec!["name", "port", "a.b", "timeout", "size", "x"]);
        prop_oneof![
            (inner.clone(), 0..3, 2..5).prop_map(|(items, least, most)| {
                json!({"type": "array", "items": items, "minItems": least, "maxItems": most})
            }),
            inner.clone().prop_map(|values| json!({"type": "object", "additionalProperties": values})),
            prop::collection::btree_map(names, (inner, any::<bool>()), 1..4).prop_map(|fields| {
                let required = fields.iter().filter(|(_, field)| field.1).map(|(name, _)| *name).collect_vec();
                object(fields.into_iter().map(|(name, field)| (name, field.0)).collect(), &required)
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn variants_are_valid_distinct_and_reach_every_field(field in any_schema(), seed: u64) {
        let schema = schema_of(object(json!({"field": field}), &[]));
        let sample = schema.least_object();
        let found = variants(&schema, &sample, &Hints::default(), seed).take(300).collect_vec();
        let objects = found.iter().map(|variant| variant.apply(&sample)).chain([sample.clone()]).collect_vec();
        prop_assert!(objects.iter().all_unique());
        prop_assert!(found.iter().map(|variant| variant.edits.len()).is_sorted());
        for object in &objects {
            prop_assert!(schema.root().admits(object), "{object}");
        }
        for field in schema.fields() {
            prop_assert_eq!(Path::parse(&field.to_string()), Some(field.clone()));
            let has = |object| field.within(object).iter().any(|place| place.get(object).is_some());
            prop_assert!(objects.iter().any(has), "{field} is never set");
        }
    }

    #[test]
    fn differences_lead_there_and_shrinking_ends(field in any_schema(), picks: [prop::sample::Index; 3]) {
        let schema = schema_of(object(json!({"field": field}), &["field"]));
        let least = schema.least_object();
        let objects = variants(&schema, &least, &Hints::default(), 0).take(60).map(|v| v.apply(&least)).collect_vec();
        let (sample, mut changed) = (picks[0].get(&objects), picks[1].get(&objects).clone());
        let rebuilt = differences(sample, &changed).iter().fold(sample.clone(), |object, edit| edit.applied_to(&object));
        prop_assert_eq!(&rebuilt, &changed);
        let mut seen = vec![sample.clone()];
        while let candidates @ [_, ..] = &shrink(sample, &changed)[..] {
            seen.push(std::mem::replace(&mut changed, picks[2].get(candidates).clone()));
            prop_assert!(!seen.contains(&changed) && seen.len() < 500);
        }
    }
}
