//! The first object that a rule's syntax tree leads to.

use std::cell::RefCell;

use kubetrial_model::{Attempt, Failure, Inquiry, Ruling, Rulings};
use kubetrial_witness::fill::{Miss, Search};
use kubetrial_witness::{Path, Server};
use rstest::rstest;
use serde_json::{Value, json};

use crate::{crd, yaml};

/// Notes what it is sent. It admits all of it, so the search goes on to its end.
#[derive(Default)]
struct Listener(RefCell<Vec<Vec<Attempt>>>);

impl Server for Listener {
    fn inquire(&self, inquiry: Inquiry) -> Result<Rulings, Failure> {
        let attempts = inquiry.attempts.iter().map(|attempt| Ruling::Admitted(attempt.sent.clone())).collect();
        self.0.borrow_mut().push(inquiry.attempts);
        Ok(Rulings { attempts, upgrade: Vec::new() })
    }
}

const FIELDS: &str = "
type: object
properties:
  size: {type: integer}
  most: {type: integer, default: 5}
  mode: {type: string, enum: [Open, Shut]}
  lid: {type: string}
  namespace: {type: string}
  notes: {type: object, additionalProperties: {type: string}}
  rows: {type: array, maxItems: 4, items: {type: array, maxItems: 4, items: {type: integer}}}
  pipes:
    type: array
    items:
      type: object
      required: [name]
      properties: {name: {type: string}, port: {type: integer}}
";

/// What is sent for the first of these rules, which are all on `spec`.
fn guesses(rules: &[&str]) -> Vec<Attempt> {
    let mut spec = yaml(FIELDS);
    spec["x-kubernetes-validations"] = rules.iter().map(|rule| json!({"rule": rule})).collect();
    let (server, target) = (Listener::default(), (Path::default().key("spec"), &spec["x-kubernetes-validations"][0]));
    let found = Search::new(&crd(&spec), "v1", &[], &server).unwrap().find_trips(&[target]).unwrap();
    assert!(matches!(found[..], [Err(Miss::NoChange)]), "only a server's refusal is a result: {found:?}");
    // The samples and the least object come first.
    server.0.take().into_iter().skip(2).flatten().collect()
}

#[rstest]
#[case(&["!has(self.size) || self.size <= 40"], "{size: 41}")]
#[case(&["!has(self.size) || self.size <= self.most"], "{size: 6}")]
#[case(&["self.?size.orValue(0) != 7"], "{size: 7}")]
#[case(&["!has(self.__namespace__)"], "{namespace: a}")]
#[case(&["has(self.mode) && self.mode == 'Shut' ? has(self.lid) : true"], "{mode: Shut}")]
#[case(&["has(self.lid) == has(self.size)"], "{size: 1}")]
#[case(&["[has(self.lid), has(self.size)].filter(x, x).size() <= 1"], "{lid: a, size: 1}")]
#[case(&["!has(self.lid) || self.lid.matches('^[a-z]*$')"], "{lid: A}")]
#[case(&["!has(self.notes) || !('owner' in self.notes)"], "{notes: {owner: a}}")]
#[case(&["!has(self.notes) || self.notes.all(k, v, v != 'none')"], "{notes: {a: none}}")]
#[case(&["!has(self.pipes) || self.pipes.all(p, self.pipes.exists_one(q, p.name == q.name))"], "{pipes: [{name: b}, {name: b}]}")]
#[case(&["!has(self.pipes) || !('x' in self.pipes.filter(p, has(p.port)).map(p, p.name))"], "{pipes: [{name: x, port: 8080}]}")]
#[case(&["!has(self.lid) || !self.lid.contains('..')", "!has(self.lid) || self.lid.startsWith('/')"], "{lid: /..}")]
#[case(&["!has(self.size)", "!has(self.size) || has(self.mode) && self.size > 9"], "{size: 10, mode: Open}")]
#[case(&["!has(self.lid) || self.lid.split('.').all(part, part != 'x')"], "{lid: x}")]
fn only_the_rule_in_question_is_broken(#[case] rules: &[&str], #[case] spec: &str) {
    assert_eq!(guesses(rules)[0].sent["spec"], yaml(spec));
}

#[rstest]
#[case("!has(oldSelf.lid) || has(self.lid)", "{lid: a}", "{}")]
#[case("self.most >= oldSelf.most", "{}", "{most: 4}")]
#[case(
    "!has(self.mode) || !has(oldSelf.mode) || oldSelf.mode != 'Shut' || self.mode == 'Shut'",
    "{mode: Shut}",
    "{mode: Open}"
)]
fn a_transition_rule_gets_an_update(#[case] rule: &str, #[case] stored: &str, #[case] sent: &str) {
    let first = &guesses(&[rule])[0];
    assert_eq!([&first.stored.as_ref().unwrap()["spec"], &first.sent["spec"]], [&yaml(stored), &yaml(sent)]);
}

#[test]
fn a_sum_of_sizes_gets_two_long_lists() {
    let sum = "!has(self.rows) || size(self.rows[0]) + size(self.rows) <= 6";
    assert_eq!(guesses(&[sum])[0].sent["spec"]["rows"].as_array().map(Vec::len), Some(4));
}

#[test]
fn a_list_is_also_tried_in_reverse() {
    assert!(
        guesses(&["!has(self.rows) || self.rows[0].isSorted()"])
            .iter()
            .any(|it| it.sent["spec"]["rows"] == json!([[2, 1]]))
    );
}

#[test]
fn where_only_the_server_knows_a_function_it_is_sent_values_of_both_sorts() {
    let lids: Vec<Value> =
        guesses(&["!has(self.lid) || isSemver(self.lid)"]).iter().map(|it| it.sent["spec"]["lid"].clone()).collect();
    assert!(lids.contains(&json!("a")) && lids.contains(&json!("1.2.3")), "{lids:?}");
}

#[rstest]
#[case(&["true"])]
#[case(&["self.most == self.most"])]
#[case(&["!has(self.mode) || self.mode in ['Open', 'Shut']"])]
#[case(&["!has(self.size) || self.size < 9", "!has(self.size) || self.size < 5"])]
#[case(&["!has(self.pipes) || self.pipes.filter(p, true).size() == self.pipes.size()"])]
fn a_rule_that_cannot_be_broken_alone_costs_no_request(#[case] rules: &[&str]) {
    assert_eq!(guesses(rules), []);
}
