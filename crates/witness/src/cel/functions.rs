//! The operators and functions that rules use most. Of any other, only the server knows the value.

use std::cmp::Ordering;

use itertools::Itertools;
use kubetrial_model::{Json, decode_base64};
use kubetrial_variants::Pattern;
use serde_json::Value::{self, Array, Bool, Number, Object, String as Text};

use super::{Expr, Stuck, library, name};

/// Guesses the result of a call whose arguments are known.
pub fn apply(function: &str, args: &[&Value]) -> Result<Value, Stuck> {
    match (function, args) {
        (name::INDEX, [Array(items), index]) => {
            index.as_u64().and_then(|index| items.get(index as usize)).cloned().ok_or(Stuck::OutOfRange)
        }
        (name::DIVIDE | name::MODULO, [_, divisor]) if **divisor == 0 && divisor.is_i64() => Err(Stuck::OutOfRange),
        ("substring", [Text(text), start, end @ ..]) => {
            let characters = text.chars().collect_vec();
            let end = end.first().map_or(characters.len(), |end| end.int() as usize);
            Ok(String::from_iter(characters.get(start.int() as usize..end).ok_or(Stuck::OutOfRange)?).into())
        }
        ("int", [Text(text)]) => text.parse::<i64>().map(Value::from).map_err(|_| Stuck::Malformed),
        ("double", [Text(text)]) => text.parse::<f64>().map(Value::from).map_err(|_| Stuck::Malformed),
        ("duration", [Text(text)]) => parse_duration(text).map(Value::from),
        _ => apply_total(function, args).map_or_else(|| library::apply(function, args), Ok),
    }
}

/// Whether `expr` reads a field or calls a function that is undefined for some arguments.
pub fn can_fail(expr: &Expr) -> bool {
    let is_partial = |function| {
        [name::INDEX, name::DIVIDE, name::MODULO, "substring"].contains(&function)
            || library::PARSERS.contains(&function)
    };
    expr.parts().into_iter().filter_map(Expr::as_call).any(|(function, _)| is_partial(function))
}

/// The text that a `format: byte` value encodes. Any other string is returned as it is.
pub fn decode_bytes(text: &str) -> String {
    decode_base64(text).filter(|bytes| bytes.is_ascii()).and_then(|bytes| bytes.try_into().ok()).unwrap_or(text.into())
}

/// In seconds. `humantime` accepts more units than Go, and no sign.
fn parse_duration(text: &str) -> Result<f64, Stuck> {
    let pattern = Pattern::new(r"^[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)$").ok_or(Stuck::Unknown)?;
    if !pattern.is_match(text) {
        return Err(Stuck::Malformed);
    }
    let seconds = humantime::parse_duration(text.trim_start_matches(['-', '+'])).map_err(|_| Stuck::Unknown)?;
    Ok(if text.starts_with('-') { -seconds.as_secs_f64() } else { seconds.as_secs_f64() })
}

/// The functions that are defined for all arguments of their types.
fn apply_total(function: &str, args: &[&Value]) -> Option<Value> {
    Some(match (function, args) {
        (name::LIST, _) => args.iter().copied().cloned().collect(),
        (name::LOGICAL_NOT, [Bool(holds)]) => (!holds).into(),
        (_, [left, right]) if name::COMPARISONS.contains(&function) => compare(function, left, right)?.into(),
        (name::IN, [wanted, Array(items)]) => items.contains(wanted).into(),
        (name::INDEX, [Object(map), Text(key)]) => map.get(key)?.clone(),
        (name::SIZE, [Text(text)]) => text.chars().count().into(),
        (name::SIZE, [Array(items)]) => items.len().into(),
        (name::SIZE, [Object(map)]) => map.len().into(),
        (name::ADD, [Text(left), Text(right)]) => format!("{left}{right}").into(),
        (name::ADD, [Array(left), Array(right)]) => left.iter().chain(right).cloned().collect(),
        (name::NEGATE, [number]) => arithmetic(name::SUBSTRACT, &0.into(), number)?,
        (_, [left @ Number(_), right @ Number(_)]) => arithmetic(function, left, right)?,
        ("sum", [Array(items)]) => items.iter().try_fold(0.into(), |sum, item| arithmetic(name::ADD, &sum, item))?,
        ("contains", [Text(text), Text(part)]) => text.contains(part).into(),
        ("startsWith", [Text(text), Text(part)]) => text.starts_with(part).into(),
        ("endsWith", [Text(text), Text(part)]) => text.ends_with(part).into(),
        ("matches", [Text(text), Text(pattern)]) => Pattern::new(pattern)?.is_match(text).into(),
        ("split", [Text(text), Text(separator)]) => text.split(separator).collect(),
        ("split", [Text(text), Text(separator), limit]) => text.splitn(limit.int() as usize, separator).collect(),
        ("join", [Array(items), separator @ ..]) => {
            items.iter().map(Json::text).join(separator.first().map_or("", |separator| separator.text())).into()
        }
        ("find", [Text(text), Text(pattern)]) => {
            Pattern::new(pattern)?.find_all(text).into_iter().next().unwrap_or_default().into()
        }
        ("findAll", [Text(text), Text(pattern)]) => Pattern::new(pattern)?.find_all(text).into(),
        ("replace", [Text(text), Text(old), Text(new), limit @ ..]) => {
            text.replacen(old, new, limit.first().map_or(usize::MAX, |limit| limit.int() as usize)).into()
        }
        ("indexOf", [Text(text), Text(part)]) => text.find(part).map_or(-1, |index| index as i64).into(),
        ("lastIndexOf", [Text(text), Text(part)]) => text.rfind(part).map_or(-1, |index| index as i64).into(),
        ("trim", [Text(text)]) => text.trim().into(),
        ("lowerAscii", [Text(text)]) => text.to_ascii_lowercase().into(),
        ("upperAscii", [Text(text)]) => text.to_ascii_uppercase().into(),
        ("int", [Number(number)]) => (number.as_f64()? as i64).into(),
        ("double", [Number(number)]) => number.as_f64()?.into(),
        ("string", [Text(text)]) => decode_bytes(text).into(),
        ("string", [Number(number)]) => number.to_string().into(),
        _ => return None,
    })
}

pub fn compare(comparison: &str, left: &Value, right: &Value) -> Option<bool> {
    let order = match (left, right) {
        (Number(left), Number(right)) => left.as_f64()?.partial_cmp(&right.as_f64()?),
        (Text(left), Text(right)) => Some(left.cmp(right)),
        // As for a duration or a time, which a rule sees as no string.
        (Number(_), Text(_)) | (Text(_), Number(_)) => return None,
        _ => (left == right).then_some(Ordering::Equal),
    };
    Some(match comparison {
        name::EQUALS => order == Some(Ordering::Equal),
        name::NOT_EQUALS => order != Some(Ordering::Equal),
        name::LESS => order?.is_lt(),
        name::LESS_EQUALS => order?.is_le(),
        name::GREATER => order?.is_gt(),
        _ => order?.is_ge(),
    })
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Option<Value> {
    if let Some((left, right)) = left.as_i64().zip(right.as_i64()) {
        let result = match operator {
            name::ADD => left.checked_add(right),
            name::SUBSTRACT => left.checked_sub(right),
            name::MULTIPLY => left.checked_mul(right),
            name::DIVIDE => left.checked_div(right),
            name::MODULO => left.checked_rem(right),
            _ => None,
        };
        return result.map(Value::from);
    }
    let (left, right) = (left.as_f64()?, right.as_f64()?);
    Some(Value::from(match operator {
        name::ADD => left + right,
        name::SUBSTRACT => left - right,
        name::MULTIPLY => left * right,
        name::DIVIDE => left / right,
        _ => return None,
    }))
}
