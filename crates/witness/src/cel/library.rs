//! Approximations of the Kubernetes CEL libraries: URLs, IP addresses, quantities and named formats.
//!
//! A URL, an address or a CIDR is represented by its string, and a quantity by its number.

use std::net::IpAddr;
use std::sync::LazyLock;

use kubetrial_model::amount;
use kubetrial_variants::Pattern;
use regex::{Captures, Regex};
use serde_json::Value::{self, Number, String as Text};

use super::{Stuck, name};

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_VALUE: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

/// The functions that fail on a string which they cannot parse.
pub const PARSERS: [&str; 8] = ["url", "ip", "ip.isCanonical", "cidr", "quantity", "duration", "int", "double"];

/// Returns [`Stuck::Unknown`] for a function that is not in these libraries.
pub fn apply(function: &str, args: &[&Value]) -> Result<Value, Stuck> {
    Ok(match (function, args) {
        ("isURL", [Text(text)]) => parse_url(text).is_ok().into(),
        ("url", [Text(text)]) => parse_url(text).map(|_| text.as_str())?.into(),
        ("getScheme", [Text(url)]) => get_url_part(url, "scheme")?.to_lowercase().into(),
        ("getHost", [Text(url)]) => get_url_part(url, "host")?.into(),
        ("getHostname", [Text(url)]) => get_url_part(url, "hostname")?.trim_matches(['[', ']']).into(),
        ("getPort", [Text(url)]) => get_url_part(url, "port")?.into(),
        ("getEscapedPath", [Text(url)]) => get_url_part(url, "path")?.into(),
        ("getQuery", [Text(url)]) => {
            let pairs = get_url_part(url, "query")?.split('&').filter(|pair| !pair.is_empty());
            pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).map(|(key, value)| (key, [value])).collect()
        }

        ("isIP", [Text(text)]) => parse_ip(text).is_ok().into(),
        ("ip", [Text(text)]) => parse_ip(text).or_else(|_| parse_cidr(text).map(|(ip, _)| ip))?.to_string().into(),
        ("ip.isCanonical", [Text(text)]) => (parse_ip(text)?.to_string() == *text).into(),
        ("family", [Text(ip)]) => (if parse_ip(ip)?.is_ipv4() { 4 } else { 6 }).into(),
        ("isLoopback", [Text(ip)]) => parse_ip(ip)?.is_loopback().into(),
        ("isUnspecified", [Text(ip)]) => parse_ip(ip)?.is_unspecified().into(),
        ("isGlobalUnicast", [Text(ip)]) => {
            parse_ip(ip).map(|ip| !ip.is_loopback() && !ip.is_unspecified() && !ip.is_multicast())?.into()
        }
        ("isCIDR", [Text(text)]) => parse_cidr(text).is_ok().into(),
        ("cidr", [Text(text)]) => parse_cidr(text).map(|_| text.as_str())?.into(),
        ("prefixLength", [Text(cidr)]) => parse_cidr(cidr)?.1.into(),

        ("isQuantity", [text @ Text(_)]) => amount(text).is_some().into(),
        ("quantity", [text @ Text(_)]) => (amount(text).ok_or(Stuck::Malformed)? as f64 / 1e9).into(),
        ("asInteger" | "asApproximateFloat", [quantity @ Number(_)]) => (*quantity).clone(),
        ("sign", [quantity @ Number(_)]) => compare_numbers(quantity, &0.into())?.into(),
        ("compareTo", [left, right]) => compare_numbers(left, right)?.into(),
        ("isGreaterThan", [left, right]) => (compare_numbers(left, right)? > 0).into(),
        ("isLessThan", [left, right]) => (compare_numbers(left, right)? < 0).into(),

        ("format.named", [format]) => (*format).clone(),
        (name::MATCHES_FORMAT, [Text(format), Text(text)]) => matches_format(format, text)?.into(),
        (_, []) => function.strip_prefix("format.").ok_or(Stuck::Unknown)?.into(),
        _ => return Err(Stuck::Unknown),
    })
}

/// Accepts an absolute URL or an absolute path, as Go's `url.ParseRequestURI` does.
fn parse_url(text: &str) -> Result<Captures<'_>, Stuck> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let host = r"(?<host>(?<hostname>\[[0-9a-fA-F:.]+\]|[-\w.~!$&'()*+,;=]*)(?::(?<port>\d*))?)";
        let rest = r"(?<path>/[^?#]*)?(?:\?(?<query>[^#]*))?(?:#.*)?";
        Regex::new(&format!(r"^(?:(?<scheme>[a-zA-Z][-a-zA-Z0-9+.]*)://(?:[^/?#]*@)?{host})?{rest}$"))
            .expect("the pattern is fixed")
    });
    URL.captures(text).filter(|url| url.name("scheme").or(url.name("path")).is_some()).ok_or(Stuck::Malformed)
}

fn get_url_part<'a>(url: &'a str, part: &str) -> Result<&'a str, Stuck> {
    Ok(parse_url(url)?.name(part).map_or("", |part| part.as_str()))
}

fn parse_ip(text: &str) -> Result<IpAddr, Stuck> {
    text.parse().map_err(|_| Stuck::Malformed)
}

fn parse_cidr(text: &str) -> Result<(IpAddr, u8), Stuck> {
    let (address, prefix_length) = text.split_once('/').ok_or(Stuck::Malformed)?;
    let address = parse_ip(address)?;
    let max_length = if address.is_ipv4() { 32 } else { 128 };
    Ok((address, prefix_length.parse().ok().filter(|length| *length <= max_length).ok_or(Stuck::Malformed)?))
}

fn compare_numbers(left: &Value, right: &Value) -> Result<i8, Stuck> {
    let (left, right) = left.as_f64().zip(right.as_f64()).ok_or(Stuck::Unknown)?;
    Ok(left.total_cmp(&right) as i8)
}

fn matches_format(format: &str, text: &str) -> Result<bool, Stuck> {
    let subdomain = format!(r"{DNS_LABEL}(\.{DNS_LABEL})*");
    let (pattern, max_length) = match format {
        "dns1123Label" => (DNS_LABEL.into(), 63),
        "dns1035Label" => ("[a-z]([-a-z0-9]*[a-z0-9])?".into(), 63),
        "dns1123Subdomain" => (subdomain, 253),
        "qualifiedName" => (format!("({subdomain}/)?{LABEL_VALUE}"), 317),
        "labelValue" => (format!("({LABEL_VALUE})?"), 63),
        "uri" => return Ok(parse_url(text).is_ok()),
        _ => return Err(Stuck::Unknown),
    };
    Ok(text.len() <= max_length && Pattern::new(&format!("^{pattern}$")).ok_or(Stuck::Unknown)?.is_match(text))
}
