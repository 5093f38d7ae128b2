//! Asks the API server's authorizer about `can` and `cannot`, anew whenever a role or a binding has changed.

use futures::future::try_join_all;
use itertools::Itertools;
use kubetrial_judge::Review;
use kubetrial_kube::barrier::{Pending, SENTINEL, Write};
use kubetrial_kube::{Request, Resource};
use kubetrial_model::{AccessCheck, Failure, Json, Kind, did_you_mean, kind};
use serde_json::{Value, json};

use super::{Observer, Scope};
use crate::Needs;

static RBAC_KINDS: [&Kind; 4] = [&kind::ROLE, &kind::ROLE_BINDING, &kind::CLUSTER_ROLE, &kind::CLUSTER_ROLE_BINDING];

/// The latest answers.
#[derive(Default)]
pub struct Reviews {
    pub answers: Vec<Review>,
    /// The revisions of the roles and bindings that they rest on.
    revisions: Vec<u64>,
}

impl Observer<'_, '_> {
    pub(super) async fn add_access(&self, scope: &mut Scope, check: &AccessCheck) -> Result<(), Failure> {
        let user = &check.user;
        let mut spec = json!({"user": user.user, "groups": user.all_groups(), "uid": user.uid, "extra": user.extra});
        if check.is_about_a_path() {
            spec["nonResourceAttributes"] = json!({"verb": check.verb, "path": check.resource});
        } else {
            let attributes = self.attributes(check).await?;
            scope.namespaces.extend(attributes["namespace"].as_str().map(str::to_owned));
            spec["resourceAttributes"] = attributes;
        }
        scope.kinds.extend(RBAC_KINDS.map(Kind::clone));
        scope.asserted_kinds.extend(RBAC_KINDS.map(Kind::clone).into_iter().filter(|_| check.is_allowed));
        scope.reviews.push((check.clone(), spec));
        Ok(())
    }

    /// What the server would ask its authorizer for such a request.
    async fn attributes(&self, check: &AccessCheck) -> Result<Value, Failure> {
        let (name, subresource) = check.resource.split_once('/').unwrap_or((&check.resource, ""));
        let resource = resource(name, Resource::all(&self.case.cluster.simulator).await?)?;
        // Any key of a user's `extra` may follow `userextras`.
        let takes_any = ["*", "userextras"].contains(&&*resource.plural);
        if check.resource.contains('/') && !takes_any && !resource.subresources.iter().any(|it| it == subresource) {
            let known = resource.subresources.iter().unique().sorted().join(", ");
            let summary = format!("{} have no subresource `{subresource}`", resource.plural);
            return Err(
                Failure::scenario(summary).detail(format!("They have: {known}. An object's name goes in `name`."))
            );
        }
        let namespace = match check.namespace.as_deref() {
            Some(AccessCheck::EVERY_NAMESPACE) | None
                if resource.group.is_empty() && resource.plural == "namespaces" =>
            {
                check.name.as_deref().filter(|_| check.verb != "create")
            }
            Some(AccessCheck::EVERY_NAMESPACE) => None,
            Some(_) if !resource.namespaced => {
                return Err(Failure::scenario(format!(
                    "{} are in no namespace: leave `namespace` out",
                    resource.plural
                )));
            }
            namespace => resource.namespaced.then(|| namespace.unwrap_or(&self.case.plan.namespace)),
        };
        Ok(json!({"verb": check.verb, "group": resource.group, "resource": resource.plural,
            "subresource": subresource, "name": check.name, "namespace": namespace}))
    }

    /// Brings the answers up to date with the roles and bindings in the watch cache.
    pub async fn review(&mut self, scope: &Scope) -> Result<(), Failure> {
        if scope.reviews.is_empty() {
            return Ok(());
        }
        let cluster = self.case.cluster;
        let revisions: Vec<u64> = cluster.cache.read(|store| {
            let all = RBAC_KINDS.iter().flat_map(|kind| store.all(kind)).map(|entry| &entry.object);
            let counts =
                |object: &Value| object.namespace().is_empty() || scope.namespaces.contains(object.namespace());
            all.filter(|object| object.name() != SENTINEL && counts(object)).map(|object| object.revision()).collect()
        });
        let known = &self.created.reviews;
        let is_asked = known.answers.iter().map(|it| &it.check).eq(scope.reviews.iter().map(|(check, _)| check));
        if is_asked && known.revisions == revisions {
            return Ok(());
        }
        // The authorizer has caches of its own, and a controller's write has passed no barrier.
        cluster.provide(Needs::controllers_if(true)).await?;
        cluster.barriers.await_aggregated_roles().await?;
        let mut pending = Pending::default();
        pending.note(&kind::ROLE.key("", SENTINEL), &Value::Null, Write::Deleted);
        cluster.propagate(&mut pending).await?;

        let answers = try_join_all(scope.reviews.iter().map(|(check, spec)| async move {
            let request = Request::create(&kind::ACCESS_REVIEW, &json!({"spec": spec}));
            let status = cluster.simulator.send_ok(request).await?["status"].take();
            Ok::<_, Failure>(Review { check: check.clone(), status })
        }));
        self.created.reviews = Reviews { answers: answers.await?, revisions };
        Ok(())
    }

    /// The same, with every write so far.
    pub async fn review_now(&mut self, scope: &Scope) -> Result<(), Failure> {
        if !scope.reviews.is_empty() {
            self.refresh(scope).await?;
        }
        self.review(scope).await
    }
}

/// As for kubectl, the core group wins. Between other groups a guess could make `cannot` hold.
fn resource(name: &str, all: Vec<Resource>) -> Result<Resource, Failure> {
    let is_group = |group: &&str| *group == "*" || all.iter().any(|resource| resource.group == *group);
    if let Some(group) = name.strip_prefix("*.").or((name == "*").then_some("*")).filter(is_group) {
        return Ok(Resource::every(group));
    }
    match &all.iter().filter(|resource| resource.is_named(name)).collect_vec()[..] {
        [] => {
            let hint = did_you_mean(name, all.iter().map(|resource| &*resource.plural));
            Err(Failure::scenario(format!("the cluster has no resource `{name}`{hint}")))
        }
        [first, others @ ..] if others.is_empty() || first.group.is_empty() => Ok((*first).clone()),
        several => {
            let names = several.iter().map(|resource| format!("{}.{}", resource.plural, resource.group)).join(", ");
            Err(Failure::scenario(format!("several groups have a resource `{name}`, so write one of: {names}")))
        }
    }
}
