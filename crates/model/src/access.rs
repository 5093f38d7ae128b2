//! Users, and what `can` and `cannot` ask about them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Whom a step impersonates, or an access review asks about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub user: String,
    pub groups: Vec<String>,
    pub uid: Option<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// Its namespace and name, if it is one.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.user.strip_prefix("system:serviceaccount:")?.split_once(':')
    }

    /// With those that authentication adds. An access review adds none.
    pub fn all_groups(&self) -> Vec<String> {
        let mut groups = self.groups.clone();
        if let Some((namespace, _)) = self.service_account() {
            groups.extend(["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]);
        }
        let is_anonymous = self.user == "system:anonymous" || groups.iter().any(|it| it == "system:unauthenticated");
        groups.push(if is_anonymous { "system:unauthenticated" } else { "system:authenticated" }.to_owned());
        groups
    }
}

/// An item of `can` or `cannot`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccessCheck {
    pub is_allowed: bool,
    pub user: User,
    pub verb: String,
    /// As written: `pods/log`, `deploy`, `jobs.batch` or `/healthz`.
    pub resource: String,
    pub name: Option<String>,
    /// Unset, it is the case's own.
    pub namespace: Option<String>,
}

impl AccessCheck {
    pub const EVERY_NAMESPACE: &str = "*";

    pub fn is_about_a_path(&self) -> bool {
        self.resource.starts_with('/')
    }
}

/// The request, as in `get secrets "key" in shop`.
impl fmt::Display for AccessCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        match self.namespace.as_deref() {
            Some(Self::EVERY_NAMESPACE) => f.write_str(" in all namespaces"),
            Some(namespace) => write!(f, " in {namespace}"),
            None => Ok(()),
        }
    }
}
