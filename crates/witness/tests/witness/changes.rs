//! Which differences between two schemas are worth a search.

use kubetrial_witness::diff::changes;
use rstest::rstest;
use serde_json::json;

use crate::{crd, yaml};

/// Each change to the field `spec.a`, as its pointer below that field's, and its words.
fn changes_of(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|field| crd(&json!({"type": "object", "properties": {"a": yaml(field)}})));
    let listed = changes(&old, &new).into_iter().map(|change| {
        assert!(new.pointer(&change.pointer).is_some(), "{change:?}");
        let (_, below) = change.pointer.split_once("/spec/properties/a").unwrap();
        format!("{} {below}: {}", change.field, change.words)
    });
    listed.collect()
}

#[rstest]
#[case("{type: integer, maximum: 9}", "{type: integer, maximum: 5}", "spec.a /maximum: maximum is now 5, and was 9")]
#[case("{type: integer}", "{type: integer, minimum: 0}", "spec.a /minimum: minimum is now 0")]
#[case("{minimum: 0}", "{minimum: 0, exclusiveMinimum: true}", "spec.a /exclusiveMinimum: minimum is now exclusive")]
#[case("{enum: [a, b]}", "{enum: [a, c]}", "spec.a /enum: enum no longer has b")]
#[case("{type: number}", "{type: integer}", "spec.a /type: type is now integer, and was number")]
#[case(
    "{x-kubernetes-int-or-string: true}",
    "{type: string}",
    "spec.a /type: type is now string, and was integer or string"
)]
#[case("{type: string, nullable: true}", "{type: string}", "spec.a : is no longer nullable")]
#[case("{default: 1}", "{}", "spec.a : default is now none, and was 1")]
#[case("{properties: {b: {}}}", "{properties: {c: {}}}", "spec.a.b : is removed")]
#[case(
    "{required: [b], properties: {b: {default: 1}}}",
    "{required: [b], properties: {b: {}}}",
    "spec.a.b /required/0: is now required"
)]
#[case(
    "{type: object, x-kubernetes-preserve-unknown-fields: true}",
    "{type: object}",
    "spec.a[*] : other fields are no longer kept"
)]
#[case(
    "{type: array, items: {}}",
    "{type: array, items: {maxLength: 3}}",
    "spec.a[*] /items/maxLength: maxLength is now 3"
)]
#[case(
    "{x-kubernetes-preserve-unknown-fields: true}",
    "{x-kubernetes-preserve-unknown-fields: true, properties: {b/c: {type: string}}}",
    r#"spec.a["b/c"] /properties/b~1c/type: type is now string, and was any"#
)]
#[case(
    "{x-kubernetes-validations: [{rule: self == oldSelf}]}",
    "{x-kubernetes-validations: [{rule: self == oldSelf, optionalOldSelf: true}]}",
    "spec.a /x-kubernetes-validations/0/rule: has a new or changed rule, self == oldSelf"
)]
#[case(
    "{x-kubernetes-validations: [{rule: 'self.?b.c.hasValue()'}]}",
    "{x-kubernetes-validations: [{rule: 'self.b.?c.hasValue()'}]}",
    "spec.a /x-kubernetes-validations/0/rule: has a new or changed rule, self.b.?c.hasValue()"
)]
fn a_tightening_is_a_change_at_its_keyword(#[case] old: &str, #[case] new: &str, #[case] change: &str) {
    assert_eq!(changes_of(old, new), [change]);
}

#[rstest]
#[case("{maximum: 5, minimum: 1, exclusiveMaximum: true}", "{maximum: 5, minimum: 0}")]
#[case("{type: string, maxLength: 5, pattern: a, format: date}", "{type: string, maxLength: 9, minLength: 0}")]
#[case("{enum: [a, b]}", "{enum: [c, b, a]}")]
#[case("{enum: [a]}", "{}")]
#[case("{type: integer, format: int32}", "{type: integer, format: int64}")]
#[case("{type: integer}", "{type: number}")]
#[case("{type: string}", "{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}")]
#[case("{required: [b], properties: {b: {}}}", "{properties: {b: {default: 1}}}")]
#[case("{properties: {b: {}}}", "{required: [c], properties: {b: {}, c: {default: 1, maximum: 3}}}")]
#[case("{type: array}", "{type: array, x-kubernetes-list-type: atomic}")]
#[case("{description: Old words.}", "{description: New words.}")]
#[case("{x-kubernetes-validations: [{rule: self > 0}]}", "{}")]
#[case(
    r#"{x-kubernetes-validations: [{rule: "self.all(x, size(x) > 0 && (x != 'a' && x != 'b'))", message: old}]}"#,
    r#"{x-kubernetes-validations: [{rule: '(self.all(item,item.size()>0&&item!="a"&&item!="b"))', message: new}]}"#
)]
fn a_loosening_or_a_respelling_is_none(#[case] old: &str, #[case] new: &str) {
    assert_eq!(changes_of(old, new), [""; 0]);
}
