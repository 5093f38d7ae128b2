//! Rejects a user or a verb that `cannot` and `denied: {by: rbac}` would hold for, whatever the roles say.

use itertools::Itertools;
use kubetrial_model::{
    About, AccessCheck, Check, Expect, Failure, Json, Kind, Step, User, Validator, did_you_mean, kind,
};
use serde_json::Value;

use super::Observer;
use crate::isolation;
use crate::plan::Rendered;

/// Those that Kubernetes itself asks about.
const VERBS: &str = "* get list watch create update patch delete deletecollection \
                     approve attest bind escalate impersonate proxy sign use";
const PATH_VERBS: &str = "* get head options post put patch delete";
const IF_INTENDED: &str = "If that is meant, add something that it `can` do.";

impl Observer<'_, '_> {
    /// `cannot` holds for any misspelt name. Call once it holds, as a controller may have had to make what it names.
    pub async fn check_access_names(&self, expect: &Expect) -> Result<(), Failure> {
        let mut known_users = Vec::new();
        for check in &expect.checks {
            let About::Access(access) = check.about() else { continue };
            self.require_verb(access).await.map_err(|failure| failure.at(&check.at))?;
            if !known_users.contains(&&access.user) {
                self.require_user(&access.user).await.map_err(|failure| failure.at(&check.at))?;
                known_users.push(&access.user);
            }
        }
        Ok(())
    }

    /// The same for the `as` of a step that expects the authorizer to deny it.
    pub async fn check_denied_user(&self, step: &Step<Rendered>) -> Result<(), Failure> {
        let mut checks = step.expect.iter().flat_map(|expect| &expect.checks);
        let is_denied_by_rbac =
            checks.any(|check| matches!(&check.value, Check::Denied(denied) if denied.by == Some(Validator::Rbac)));
        match &step.user {
            Some(user) if is_denied_by_rbac => self.require_user(user).await,
            _ => Ok(()),
        }
    }

    /// The objects of `kinds` that the scenario sends, and the live ones that are not another case's.
    async fn list_visible(&self, kinds: &[&Kind]) -> Result<Vec<Value>, Failure> {
        let mut objects = Vec::new();
        for kind in kinds {
            objects.extend(self.case.cluster.simulator.list(kind, "").await?.0);
        }
        objects.retain(|object| {
            object.namespace().is_empty()
                || self.case.installed.uids.contains(object.uid())
                || self.created.namespaces.contains(object.namespace())
        });
        let sent = isolation::objects(&self.case.plan.scenario);
        objects.extend(sent.filter(|object| kinds.iter().any(|kind| kind.describes(object))).cloned());
        Ok(objects)
    }

    /// One of a project's own is in some role.
    async fn require_verb(&self, check: &AccessCheck) -> Result<(), Failure> {
        let known = if check.is_about_a_path() { PATH_VERBS } else { VERBS }.split(' ');
        if known.clone().contains(&&*check.verb) {
            return Ok(());
        }
        let roles = self.list_visible(&[&kind::ROLE, &kind::CLUSTER_ROLE]).await?;
        let mut rules = roles.iter().flat_map(|role| role["rules"].items());
        if rules.any(|rule| rule["verbs"].items().iter().any(|verb| *verb == check.verb)) {
            return Ok(());
        }
        let hint = did_you_mean(&check.verb, known.clone());
        Err(Failure::scenario(format!("neither Kubernetes nor any role has the verb `{}`{hint}", check.verb))
            .detail(format!("Kubernetes has: {}", known.format(", "))))
    }

    /// RBAC needs no subject to exist, so one that the scenario binds or finds a permission for is accepted.
    async fn require_user(&self, user: &User) -> Result<(), Failure> {
        let scenario = &self.case.plan.scenario;
        let mut topics = scenario.steps.iter().flat_map(|step| &step.expect).flat_map(Expect::topics);
        if topics.any(|about| matches!(about, About::Access(check) if check.is_allowed && check.user.user == user.user))
        {
            return Ok(());
        }
        match user.service_account() {
            Some((namespace, name)) => self.require_account(namespace, name).await,
            None if user.groups.is_empty() => self.reject_mistaken_user(&user.user).await,
            None => Ok(()),
        }
    }

    async fn require_account(&self, namespace: &str, name: &str) -> Result<(), Failure> {
        let is_account = |subject: &Subject| {
            subject.kind == kind::SERVICE_ACCOUNT.name && subject.name == name && subject.namespace == namespace
        };
        let sent = isolation::objects(&self.case.plan.scenario);
        let key = kind::SERVICE_ACCOUNT.key(namespace, name);
        if name == "default"
            || self.list_subjects(sent).iter().any(is_account)
            || self.case.cluster.simulator.get(&key).await?.is_some()
        {
            return Ok(());
        }
        Err(Failure::scenario(format!("there is no {key} in {namespace}, so it could do nothing")).detail(IF_INTENDED))
    }

    /// A user that nothing binds is valid, unless `name` evidently stands for a ServiceAccount, a group or another user.
    async fn reject_mistaken_user(&self, name: &str) -> Result<(), Failure> {
        let is_bound =
            |subjects: &[Subject]| subjects.iter().any(|subject| subject.kind == "User" && subject.name == name);
        if is_bound(&self.list_subjects(isolation::objects(&self.case.plan.scenario))) {
            return Ok(());
        }
        let objects =
            self.list_visible(&[&kind::SERVICE_ACCOUNT, &kind::ROLE_BINDING, &kind::CLUSTER_ROLE_BINDING]).await?;
        let subjects = self.list_subjects(&objects);
        let intended = subjects.iter().find_map(|subject| subject.suggest_for(name));
        match intended.filter(|_| !is_bound(&subjects)) {
            Some(intended) => {
                let summary =
                    format!("no binding names the user `{name}`, so it could do nothing; did you mean `{intended}`?");
                Err(Failure::scenario(summary).detail(IF_INTENDED))
            }
            None => Ok(()),
        }
    }

    /// The ServiceAccounts among `objects`, and the subjects of the bindings among them.
    fn list_subjects<'s>(&'s self, objects: impl IntoIterator<Item = &'s Value>) -> Vec<Subject<'s>> {
        let mut subjects = Vec::new();
        for object in objects {
            let own_namespace =
                if object.namespace().is_empty() { &self.case.plan.namespace } else { object.namespace() };
            if kind::SERVICE_ACCOUNT.describes(object) {
                subjects.push(Subject { kind: object.kind(), namespace: own_namespace, name: object.name() });
            }
            subjects.extend(object["subjects"].items().iter().map(|subject| Subject {
                kind: subject.kind(),
                namespace: subject["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or(own_namespace),
                name: subject["name"].text(),
            }));
        }
        subjects
    }
}

/// A subject of a role binding.
struct Subject<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl Subject<'_> {
    /// The `as` that names this subject, if `user` is a wrong way to write it.
    fn suggest_for(&self, user: &str) -> Option<String> {
        let Self { kind, namespace, name } = *self;
        match kind {
            "ServiceAccount" => {
                let is_meant = user.rsplit([':', '/']).next() == Some(name)
                    && (user == name || !user.starts_with("system:"))
                    || user.ends_with(&format!("{namespace}:{name}"));
                is_meant.then(|| format!("system:serviceaccount:{namespace}:{name}"))
            }
            "Group" => (user == name).then(|| format!("{{user: someone, groups: [\"{name}\"]}}")),
            // A name that differs by a letter, as `dev-b` does from `dev-a`, is more often another user than a typo.
            _ => {
                let sort_letters = |text: &str| text.to_lowercase().chars().sorted().collect::<String>();
                let is_transposed =
                    strsim::damerau_levenshtein(user, name) == 1 && sort_letters(user) == sort_letters(name);
                (is_transposed || user.eq_ignore_ascii_case(name)).then(|| name.to_owned())
            }
        }
    }
}
