//! Adding `expect` to a file.

use std::path::Path;

use kubetrial_format::TextFile;
use kubetrial_format::write::with_expectations;
use rstest::rstest;
use serde_json::json;

use crate::{assert_has, utf16};

fn edit(content: &[u8], slots: &[Option<usize>]) -> Result<Vec<u8>, String> {
    let expectations = slots.iter().map(|slot| (*slot, json!({"denied": "no"}))).collect();
    let edited = with_expectations(&TextFile::decode(content), Path::new("x"), &expectations);
    edited.map(|file| file.encode()).map_err(|error| error.message)
}

/// What is added stands between `«` and `»`.
#[rstest]
#[case(&[None], "# é\ninput: {file: a}  # why«\nexpect:\n  denied: \"no\"»\n\n# end\n")]
#[case(&[None], "input:\r\n  file: a«\r\nexpect:\r\n  denied: \"no\"»")]
#[case(&[None], "input: a\n«expect:\n  denied: \"no\"\n»then:\n- delete: A/a\n")]
#[case(&[None], "---\ninput:\n  text: |\n    a\n    # b«\nexpect:\n  denied: \"no\"»\n\n...\n")]
#[case(&[None], "«expect:\n  denied: \"no\"\n»text: |+\n  a\n\n")]
#[case(&[None], "tags: [\n  ${{ a }}, # one\n]«\nexpect:\n  denied: \"no\"»\n")]
#[case(&[None], "{\n  \"input\": {}«, \"expect\": {\"denied\":\"no\"}»\n}\n")]
#[case(&[Some(0), Some(2)], "cases:\n  - name: a«\n    expect:\n      denied: \"no\"»\n  # b\n  - name: b\n  - {name: 'c'«, expect: {denied: \"no\"}», }\ntags: []\n")]
#[case(&[Some(0), Some(1)], "cases:\n- &a\n  name: a\n  tags: &t [x]«\n  expect:\n    denied: \"no\"»\n- name: b\n  tags: *t«\n  expect:\n    denied: \"no\"»\n")]
fn nothing_else_changes(#[case] slots: &[Option<usize>], #[case] marked: &str) {
    let before: String = marked.split(['«', '»']).step_by(2).collect();
    let after = marked.replace(['«', '»'], "");
    assert_eq!(String::from_utf8(edit(before.as_bytes(), slots).unwrap()).unwrap(), after);
    let saved = |text: &str| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes);
    assert_eq!(edit(&saved(&before), slots).unwrap(), saved(&after));
}

#[test]
fn an_edit_that_would_change_more_is_refused() {
    assert_has(&edit(b"cases: [&a {name: a}, {<<: *a, name: b}]", &[Some(0)]).unwrap_err(), "through an alias");
    assert_has(&edit(b"cases: [{name: a, expect: null}]", &[Some(0)]).unwrap_err(), "remove this `expect`");
    assert_has(&edit(b"# caf\xe9\ntags: []", &[None]).unwrap_err(), "not valid UTF-8");
}
