//! Keeps the values of Secrets out of verdicts, wherever a server or a program has echoed them.
//!
//! All redaction happens here, before a verdict leaves the engine and so before any report shortens its text.

mod escapes;
mod search;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use itertools::Itertools;
use kubetrial_model::{Failure, Json, Outcome, Verdict, decode_base64, kind, map_strings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::search::{MIN_VALUE_BYTES, Searcher};
use crate::cluster::Cluster;
use crate::plan::SuitePlan;
use crate::trial::TrialFacts;

/// What a report shows in place of a value.
pub const PLACEHOLDER: &str = "<a Secret's value>";
const MIN_LINE_BYTES: usize = 16;
/// For a cluster whose install has failed, and that may not respond.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// The values of some Secrets, each in all of its encodings.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<Vec<u8>>);

/// The key and the decoded value of each entry of `object`, if it is a Secret.
pub fn list_entries(object: &Value) -> Vec<(&str, Vec<u8>)> {
    let mut entries = Vec::new();
    for field in ["data", "stringData"].into_iter().filter(|_| kind::SECRET.describes(object)) {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            let decoded = if field == "data" { decode_base64(value.text()) } else { None };
            entries.push((key.as_str(), decoded.unwrap_or_else(|| value.text().into())));
        }
    }
    entries
}

fn list_encodings(bytes: &[u8]) -> Vec<String> {
    let plain = String::from_utf8_lossy(bytes);
    // Go prints the bytes of a Secret as a list of numbers.
    let mut encodings = vec![plain.trim().to_owned(), STANDARD.encode(bytes), bytes.iter().join(" ")];
    // A program may print a key or a file in part, or indented.
    encodings.extend(plain.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES).map(str::to_owned));
    if bytes.len() >= MIN_VALUE_BYTES {
        encodings.extend([URL_SAFE_NO_PAD.encode(bytes), format!("{:02x}", bytes.iter().format(""))]);
        // Within a longer text, such as `user:password`, its base64 depends on its offset.
        for aligned in (0..3).map(|skipped| &bytes[skipped..]) {
            encodings.push(STANDARD_NO_PAD.encode(aligned)[..aligned.len() * 4 / 3].to_owned());
        }
    }
    encodings
}

/// Redacts each string of `value` that is not below one of `spared_keys`. `None` if the result is no longer a `T`.
fn redact_strings<T: Serialize + DeserializeOwned>(
    value: &T,
    spared_keys: &[&str],
    redact: &impl Fn(&str) -> String,
) -> Option<T> {
    serde_json::from_value(map_strings(serde_json::to_value(value).ok()?, spared_keys, redact)).ok()
}

/// Every string of it, so that no new fact can be forgotten.
fn redact_failure(failure: &Failure, redact: &impl Fn(&str) -> String) -> Failure {
    redact_strings(failure, &Failure::FIXED_KEYS, redact)
        .unwrap_or_else(|| Failure::scenario("its failure quotes a Secret").blaming(failure.kind))
}

impl Secrets {
    /// Takes note of the values of `object`, if it is a Secret.
    pub fn note(&mut self, object: &Value) {
        list_entries(object).into_iter().for_each(|(_, value)| self.add_value(&value));
    }

    /// Takes note of one decoded value.
    pub fn add_value(&mut self, value: &[u8]) {
        let encodings = list_encodings(value).into_iter().map(String::into_bytes).chain([value.trim_ascii().into()]);
        self.0.extend(encodings.filter(|encoding| !encoding.trim_ascii().is_empty()));
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Forgets the values that are hidden only as words.
    pub fn forget_short(&mut self) {
        self.0.retain(|value| value.len() >= MIN_VALUE_BYTES);
    }

    /// A function that replaces each value in a text, or part of one, with `placeholder`.
    pub fn build_redactor(&self, placeholder: &str) -> impl Fn(&str) -> String {
        // Most verdicts have no text.
        let searcher = LazyCell::new(|| Searcher::new(self.0.iter()));
        move |text| {
            let mut redacted = String::new();
            let mut position = 0;
            // All ranges are found first, so that no value is found in the placeholder of another.
            for range in searcher.find_ranges(text).into_iter().sorted_by_key(|range| range.start) {
                if range.start >= position {
                    redacted.extend([&text[position..range.start], placeholder]);
                }
                position = position.max(range.end);
            }
            redacted + &text[position..]
        }
    }

    pub(crate) fn hide_in_trial(&self, facts: &mut TrialFacts) {
        let redact = self.build_redactor(PLACEHOLDER);
        for object in facts.traces.iter_mut().flat_map(|trace| &mut trace.objects) {
            *object = map_strings(object.take(), &["apiVersion", "kind", "name", "namespace"], &redact);
        }
        let refused = facts.traces.iter_mut().filter_map(|trace| trace.refused.as_mut());
        for breach in refused.chain(&mut facts.strays).chain(facts.death.iter_mut().map(|(_, breach)| breach)) {
            if let Some(redacted) = redact_strings(breach, &["is"], &redact) {
                *breach = redacted;
            }
        }
    }

    pub(crate) fn hide_in(&self, verdict: &mut Verdict) {
        let redact = self.build_redactor(PLACEHOLDER);
        let hide = |text: &mut String| *text = redact(text);
        let failure = if let Outcome::Failed(failure) = &mut verdict.outcome { Some(failure) } else { None };
        for failure in failure.into_iter().chain(&mut verdict.lapse) {
            *failure = redact_failure(failure, &redact);
        }
        for step in &mut verdict.steps {
            step.warnings.iter_mut().for_each(hide);
            for refusal in &mut step.refusals {
                hide(&mut refusal.message);
                refusal.causes.iter_mut().for_each(|cause| hide(&mut cause.message));
            }
            step.workloads.iter_mut().filter_map(|workload| workload.pods_refused.as_mut()).for_each(hide);
            for condition in step.conditions.iter_mut().flat_map(|(_, conditions)| conditions) {
                if let Some(Value::String(message)) = condition.get_mut("message") {
                    hide(message);
                }
            }
        }
    }
}

/// Redacts a failure that belongs to no case, such as a program's log at its start. A chart or a program may have
/// generated Secrets that `plan` does not have.
pub(crate) async fn redact_install_failure(cluster: &Cluster, plan: &SuitePlan, failure: &Failure) -> Failure {
    let listed = tokio::time::timeout(LIST_TIMEOUT, cluster.simulator.list(&kind::SECRET, "")).await;
    let stored = listed.ok().and_then(Result::ok).unwrap_or_default().0;
    let mut secrets = Secrets::default();
    stored.iter().filter(|secret| !cluster.is_foreign(secret)).for_each(|secret| secrets.note(secret));
    crate::stand_in::objects(&plan.install).for_each(|object| secrets.note(object));
    redact_failure(failure, &secrets.build_redactor(PLACEHOLDER))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn redact(values: Value, text: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.note(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}));
        secrets.build_redactor("#")(text)
    }

    #[rstest]
    #[case("4711 is weak: \"4711\", pin=4711.", "# is weak: \"#\", pin=#.")]
    #[case("NDcxMQ== YXBw [97 112 112]", "# # [#]")]
    #[case("db://app:4711@host/app value", "db://#:#@host/# #")]
    #[case("Pod/app: apps happen at 47110, éapp app_1", "Pod/app: apps happen at 47110, éapp app_1")]
    fn a_short_value_is_hidden_as_a_whole_word(#[case] text: &str, #[case] expected: &str) {
        let values = json!({"pin": "4711", "user": "app", "word": "value", "empty": "", "blank": " "});
        assert_eq!(redact(values, text), expected);
    }

    #[rstest]
    #[case::plain("a/b <\"é'😀%41")]
    #[case::query("a%2Fb+%3C%22%C3%A9%27%F0%9F%98%80%2541")]
    #[case::path_in_lower_case("a/b%20%3c%22%c3%a9'%f0%9f%98%80%2541")]
    #[case::json_from_go(r#"a/b \u003c\"é'😀%41"#)]
    #[case::json_in_ascii(r#"a\/b <\"\u00e9'\ud83d\ude00%41"#)]
    #[case::json_in_json(r#"a/b \\u003c\\\"é'😀%41"#)]
    #[case::url_in_json(r#"a\/b%20\u003c%22%C3%A9'%F0%9F%98%80%2541"#)]
    #[case::python_bytes(r#"a/b <"\xc3\xa9\'\xf0\x9f\x98\x80%41"#)]
    #[case::html("a/b &lt;&#34;é&#x27;😀%41")]
    #[case::yaml("a/b <\"é''😀%41")]
    #[case::base64("YS9iIDwiw6kn8J+YgCU0MQ==")]
    #[case::hex("612f62203c22c3a927f09f9880253431")]
    fn a_value_is_hidden_under_any_escaping(#[case] escaped: &str) {
        assert_eq!(redact(json!({"key": "a/b <\"é'😀%41"}), &format!("é%20 ({escaped}) \\n")), "é%20 (#) \\n");
    }

    #[test]
    fn a_value_is_hidden_in_the_base64_of_a_longer_text() {
        for user in ["a", "ab", "abc"] {
            let header = STANDARD.encode(format!("{user}:swordfish-4711"));
            let redacted = redact(json!({"key": "swordfish-4711"}), &header);
            assert!(redacted.len() <= header.len() - 14, "{redacted}");
        }
    }

    #[test]
    fn a_long_value_is_hidden_wherever_the_text_was_truncated() {
        let value = (1000..1200).map(|number| format!("k{number}")).join("/");
        let padding = "é".repeat(100);
        let redact = |text: String| redact(json!({"key": value}), &text);
        for length in [4, 7, 19, 20, 200, value.len() - 1] {
            let start = &value[..length];
            assert_eq!(redact(format!("is \"{start}…, should be")), "is \"#…, should be", "{length}");
            assert_eq!(redact(format!("{padding}{start}\nnext")), format!("{padding}#\nnext"), "{length}");
        }
        assert_eq!(redact(format!("…{}", &value[503..])), "…#");
        assert_eq!(redact("k1000%2Fk1001%2…".into()), "#%2…");
        assert_eq!(redact("k1000 is a short part".into()), "k1000 is a short part");
    }

    #[test]
    fn a_repetitive_value_is_one_match() {
        assert_eq!(redact(json!({"key": "x".repeat(50_000)}), &format!("({})", "x".repeat(40_000))), "(#)");
    }

    #[test]
    fn every_string_of_a_failure_is_redacted() {
        let mut secrets = Secrets::default();
        secrets.note(&json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVuInRlcjI="}}));
        let mut verdict = Failure::scenario(r#"hun"ter2"#).detail(r#""hun\"ter2", aHVuInRlcjI="#).into();
        secrets.hide_in(&mut verdict);
        let expected = Failure::scenario(PLACEHOLDER).detail(format!("\"{PLACEHOLDER}\", {PLACEHOLDER}"));
        assert_eq!(verdict.outcome, Outcome::Failed(expected));
    }
}
