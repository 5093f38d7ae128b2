//! Values that have several spellings. The server keeps one of them, so a check that compared strings
//! would never find the value as it was written, and `absent` and `$not` would hold for ever.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

/// A quantity's amount is in billionths, the finest that it keeps.
const MILLI: u128 = 1_000_000;
pub const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Quantity,
    /// A quantity in a built-in kind's list of resources, which the server rounds up to thousandths.
    Resource,
    /// A CRD's int-or-string that has no pattern. It may be a quantity, or a port or its name.
    IntOrString,
    /// A built-in kind's time, of which the server keeps whole seconds.
    Seconds,
    Time,
    Duration,
    Base64,
}

#[derive(PartialEq)]
enum Meaning {
    Number(i128),
    Bytes(Vec<u8>),
}

impl Spelling {
    pub(super) fn is_same(self, one: &Value, other: &Value) -> bool {
        let is_port_and_name = self == Self::IntOrString && one != other && text(one) == text(other);
        !is_port_and_name && self.read(one).is_some_and(|one| Some(one) == self.read(other))
    }

    /// What a field of this spelling holds, if that is never `value`.
    pub(super) fn rules_out(self, value: &Value) -> Option<&'static str> {
        let holds = match self {
            Self::Quantity | Self::Resource => "a quantity such as 500m or 16Gi",
            Self::Seconds => "a time such as 2030-01-31T12:00:00Z",
            Self::Base64 => "base64",
            // For these, a CRD admits more than is read here.
            Self::IntOrString | Self::Time | Self::Duration => return None,
        };
        self.read(value).is_none().then_some(holds)
    }

    fn read(self, value: &Value) -> Option<Meaning> {
        Some(Meaning::Number(match self {
            Self::Quantity | Self::Resource | Self::IntOrString => {
                amount_in(value, if self == Self::Resource { MILLI } else { 1 })?
            }
            Self::Seconds => value.as_str()?.parse::<Timestamp>().ok()?.as_second().into(),
            Self::Time => value.as_str()?.parse::<Timestamp>().ok()?.as_nanosecond(),
            Self::Duration => value.as_str()?.parse::<SignedDuration>().ok()?.as_nanos(),
            Self::Base64 => return decode_base64(value.as_str()?).map(Meaning::Bytes),
        }))
    }
}

/// A number or a quantity, in billionths.
pub fn amount(value: &Value) -> Option<i128> {
    amount_in(value, 1)
}

fn amount_in(value: &Value, step: u128) -> Option<i128> {
    let text = text(value)?;
    let (sign, size) = text.strip_prefix('-').map_or((1, text.trim()), |size| (-1, size));
    Some(sign * i128::try_from(quantity(size)?.div_ceil(step)).unwrap_or(i128::MAX))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// As the server reads it: line breaks are skipped.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Reads `100m`, `1.5Gi` or `12e6`, in billionths.
pub fn quantity(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let binary = BINARY_SUFFIXES.iter().position(|known| *known == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix);
    let (amount, exponent) = match (binary, decimal) {
        (Some(power), _) => (digits.saturating_mul(1024 << (10 * power)), 9),
        (_, Some(power)) => (digits, 3 * power as i64),
        _ => (digits, 9 + i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?)),
    };
    let exponent = exponent - fraction.len() as i64;
    let scale = 10_u128.saturating_pow(exponent.unsigned_abs().min(40) as u32);
    Some(if exponent < 0 { amount.div_ceil(scale) } else { amount.saturating_mul(scale) })
}
