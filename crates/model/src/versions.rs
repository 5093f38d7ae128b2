//! Kubernetes versions, and their ranges as a chart's `kubeVersion` writes them.

use semver::{Version, VersionReq};

use crate::Requires;

impl Requires {
    /// Why a cluster of this version (`1.34`, `1.34.3`, `v1.34.1+k3s1`) will not do, if it will not.
    pub fn unmet_by(&self, version: &str) -> Option<String> {
        let range = self.kubernetes.as_deref()?;
        // Where either cannot be read the case runs, since ignoring it would hide a failure.
        let (alternatives, version) = (parse_range(range)?, parse_version(version)?);
        let met = alternatives.iter().any(|alternative| alternative.matches(&version));
        (!met).then(|| format!("needs Kubernetes {range}, and the cluster is {version}"))
    }
}

/// The release that `1.34`, `1.34.3` or `v1.34.1+k3s1` names. A series counts as its first release.
pub fn parse_version(text: &str) -> Option<Version> {
    let release = text.trim().trim_start_matches('v').split(['+', '-']).next()?;
    release.parse().or_else(|_| format!("{release}.0").parse()).ok()
}

pub fn parse_range(text: &str) -> Option<Vec<VersionReq>> {
    text.split("||").map(parse_alternative).collect()
}

fn parse_alternative(text: &str) -> Option<VersionReq> {
    let mut comparators = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (operator, after) = rest.split_at(rest.find(|c| !"<>=~^ ".contains(c))?);
        let (version, after) = after.split_at(after.find([' ', ',']).unwrap_or(after.len()));
        // To Cargo a bare `1.31` allows 1.34; to Kubernetes' users it does not.
        let operator = if operator.is_empty() { "=" } else { operator };
        let version = version.trim_start_matches('v').trim_end_matches("-0");
        comparators.push(format!("{operator}{version}").parse().ok()?);
        rest = after.trim_start_matches([' ', ',']);
    }
    (!comparators.is_empty()).then_some(VersionReq { comparators })
}
