//! Objects stay JSON here: the rules read few fields, and must work on upstream's CRDs as on ours.

use serde_json::Value;

/// The items of a list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string that may be absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The value that a container would see for this variable: the last entry wins.
pub fn env_value<'a>(env: &'a Value, name: &str) -> Option<&'a str> {
    items(env).iter().rfind(|entry| entry["name"] == name).map(|entry| text(&entry["value"]))
}

/// Whether `live` says all that `wanted` does. The API server adds defaults and drops empty strings.
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, field)| covers(&live[key], field)),
        Value::Array(list) => {
            items(live).len() == list.len() && items(live).iter().zip(list).all(|(live, item)| covers(live, item))
        }
        _ => live == wanted || (live.is_null() && wanted == ""),
    }
}

#[cfg(test)]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::added_default("{a: [{b: 1, c: 2}]}", "{a: [{b: 1}]}", true)]
    #[case::dropped_empty_string("{}", "{a: ''}", true)]
    #[case::already_removed("{}", "{a: null}", true)]
    #[case::not_yet_removed("{a: x}", "{a: null}", false)]
    #[case::other_value("{a: 1}", "{a: 2}", false)]
    #[case::extra_item("{a: [1, 2]}", "{a: [1]}", false)]
    #[case::missing_item("{a: [1]}", "{a: [1, 2]}", false)]
    fn what_needs_no_write(#[case] live: &str, #[case] wanted: &str, #[case] expected: bool) {
        assert_eq!(covers(&yaml(live), &yaml(wanted)), expected);
    }
}
