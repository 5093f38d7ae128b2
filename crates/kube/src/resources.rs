//! Finds a resource by any name that kubectl takes for it.

use kubetrial_model::Json;
use serde_json::Value;

use crate::discovery::groups;
use crate::{Api, Result};

/// What RBAC grants rights on.
#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub group: String,
    pub plural: String,
    pub namespaced: bool,
    pub subresources: Vec<String>,
    versions: Vec<String>,
    /// Its singular, its kind and its short names.
    aliases: Vec<String>,
}

/// The server asks for rights on these, and serves none: a group, a resource and its subresources.
const UNSERVED: [(&str, &str, &[&str]); 6] = [
    ("", "users", &[]),
    ("", "groups", &[]),
    ("", "nodes", &["checkpoint", "configz", "healthz", "log", "metrics", "pods", "stats"]),
    ("authentication.k8s.io", "uids", &[]),
    ("authentication.k8s.io", "userextras", &[]),
    ("certificates.k8s.io", "signers", &[]),
];

impl Resource {
    /// The core group's come first.
    pub async fn all(api: &Api) -> Result<Vec<Self>> {
        Ok(Self::of_groups(&groups(api).await?))
    }

    /// The `*` of a role.
    pub fn every(group: &str) -> Self {
        Self { group: group.into(), plural: "*".into(), namespaced: true, ..Self::default() }
    }

    fn of_groups(groups: &[Value]) -> Vec<Self> {
        let mut all = Vec::new();
        for group in groups {
            for version in group["versions"].items() {
                for served in version["resources"].items() {
                    let resource = Self::entry(&mut all, group.name(), served["resource"].text());
                    let names = [&served["singularResource"], &served["responseKind"]["kind"]];
                    let names = names.into_iter().chain(served["shortNames"].items());
                    let subresources = served["subresources"].items().iter().map(|it| it["subresource"].text());
                    resource.namespaced = served["scope"] == "Namespaced";
                    resource.versions.push(version["version"].text().to_owned());
                    resource.aliases.extend(names.filter_map(Value::as_str).map(str::to_lowercase));
                    resource.subresources.extend(subresources.map(str::to_owned));
                }
            }
        }
        for (group, plural, subresources) in UNSERVED {
            Self::entry(&mut all, group, plural).subresources.extend(subresources.iter().map(|name| name.to_string()));
        }
        all
    }

    fn entry<'a>(all: &'a mut Vec<Self>, group: &str, plural: &str) -> &'a mut Self {
        let index = all.iter().position(|it| it.group == group && it.plural == plural).unwrap_or_else(|| {
            // A right to block an owner's deletion is asked for as `finalizers`.
            let subresources = vec!["finalizers".into()];
            all.push(Self { group: group.into(), plural: plural.into(), subresources, ..Self::default() });
            all.len() - 1
        });
        &mut all[index]
    }

    /// `name` is as in `po`, `Job`, `jobs.batch` or `jobs.v1.batch`.
    pub fn is_named(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let (own, place) = name.split_once('.').unwrap_or((&name, ""));
        let is_its_version =
            |version: &String| place.trim_end_matches('.') == format!("{version}.{}", self.group).trim_end_matches('.');
        (own == self.plural || self.aliases.iter().any(|alias| alias == own))
            && (place.is_empty() || place == self.group || self.versions.iter().any(is_its_version))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_has_the_names_that_kubectl_takes() {
        let served = json!({"resource": "cronjobs", "singularResource": "cronjob", "shortNames": ["cj"]});
        let group = json!({"metadata": {"name": "batch"}, "versions": [{"version": "v1", "resources": [served]}]});
        let resource = &Resource::of_groups(&[group])[0];
        assert!(["cronjobs", "CronJob", "cj", "cj.batch", "cronjobs.v1.batch"].iter().all(|it| resource.is_named(it)));
        assert!(!["", "jobs", "cronjobs.apps", "cronjobs.v2.batch"].iter().any(|it| resource.is_named(it)));
    }
}
