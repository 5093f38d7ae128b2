//! Resolves an `expect` into a question about this cluster, and finds the typos that only the cluster can tell.

use kubetrial_judge::{Question, Target, check_excluded_values, paths_check};
use kubetrial_model::{
    About, Action, Change, Check, ConditionCheck, Expect, Failure, Json, Key, Kind, KindSchema, Patch, Pattern,
    PodSelector, kind,
};
use serde_json::Value;

use super::{Observer, Scope};
use crate::isolation;

/// Whether the check is the likelier to hold, the fewer objects match.
fn is_negated(check: &Check) -> bool {
    matches!(check, Check::Absent(_)) || matches!(check, Check::Count { count, .. } if count.matches(&0.into()))
}

impl Observer<'_, '_> {
    /// The kinds of this name, one for each group that has it; never none.
    pub async fn kinds_named(&self, name: &str) -> Result<Vec<Kind>, Failure> {
        let catalog = &self.case.cluster.catalog;
        if catalog.named(name).is_empty() {
            catalog.rediscover().await?;
        }
        let kinds = catalog.named(name);
        if !kinds.is_empty() {
            return Ok(kinds);
        }
        let likeness = |kind: &Kind| strsim::jaro_winkler(&kind.name.to_lowercase(), &name.to_lowercase());
        let closest = catalog.preferred().into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
        let hint = closest.filter(|kind| likeness(kind) > 0.8).map(|kind| format!("; did you mean {}?", kind.name));
        Err(Failure::scenario(format!("the cluster has no kind {name}{}", hint.unwrap_or_default())))
    }

    async fn kind_of_partial(&self, partial: &Value) -> Result<Kind, Failure> {
        let (name, catalog) = (partial.kind(), &self.case.cluster.catalog);
        let kinds = self.kinds_named(name).await?;
        let versions = || {
            let served = catalog.all().into_iter().filter(|kind| kind.name == name);
            served.map(|kind| kind.api_version()).collect::<Vec<_>>().join(", ")
        };
        if !partial.api_version().is_empty() {
            let unknown = || {
                Failure::scenario(format!("{name} is not served as {}, only as {}", partial.api_version(), versions()))
            };
            return catalog.kind_of(partial).ok_or_else(unknown);
        }
        let [kind] = &kinds[..] else {
            return Err(Failure::scenario(format!(
                "several groups have a kind {name}, so add `apiVersion`: one of {}",
                versions()
            )));
        };
        let as_written = self.created.made.iter().map(|(key, _)| &key.kind).find(|made| made.is_version_of(kind));
        Ok(as_written.unwrap_or(kind).clone())
    }

    async fn target_of(&self, partial: &Value) -> Result<Target, Failure> {
        let kind = self.kind_of_partial(partial).await?;
        let mut keys = partial.as_object().into_iter().flat_map(|keys| keys.keys());
        let schema = if keys.all(|key| key == "kind" || key == "apiVersion") {
            KindSchema::default()
        } else if let Some(crd) = self.case.cluster.catalog.crd_of(&kind).await? {
            KindSchema::custom(crd, &kind.version)
        } else {
            KindSchema::built_in(self.case.cluster.openapi(&kind).await?, &kind.name)
        };
        Ok(Target { kind, schema })
    }

    /// `subject` is the input object. Watches all that the question is about.
    pub async fn ask<'e>(
        &self,
        expect: &'e Expect,
        subject: Option<Key>,
        since: u64,
    ) -> Result<(Question<'e>, Scope), Failure> {
        let has_stand_in = self.programs.controllers().any(|program| program.entry.runs.is_some());
        let mut question = Question { expect, subject, targets: Vec::new(), since, has_stand_in };
        let mut scope =
            Scope { is_blind_to_start: crate::cluster::existing::pods::is_blind_to_start(expect), ..Scope::default() };
        for check in &expect.checks {
            self.add_check(&mut question, &mut scope, check).await.map_err(|failure| failure.at(&check.at))?;
        }
        for (check, target) in question.checks() {
            match &check.value {
                Check::Object(_) | Check::Count { .. } => {
                    scope.asserted_kinds.extend(target.map(|target| target.kind.clone()))
                }
                Check::Condition(ConditionCheck { of: Some(of), .. }) => {
                    scope.asserted_kinds.extend(self.kinds_named(&of.kind).await?)
                }
                Check::Condition(_) => scope.asserted_kinds.extend(question.subject.iter().map(|key| key.kind.clone())),
                Check::Placement(_) => scope.asserted_kinds.extend(kind::WORKLOADS.map(Kind::clone)),
                _ => {}
            }
        }
        scope.has_conduct = self.programs.controllers().next().is_some();
        if question.strictness().is_some() {
            scope.kinds.extend(self.workload_scope().kinds);
        }
        self.case.cluster.cache.watch(scope.kinds.iter().chain(expect.has("events").then_some(&kind::EVENT))).await?;
        Ok((question, scope))
    }

    async fn add_check(&self, question: &mut Question<'_>, scope: &mut Scope, check: &Check) -> Result<(), Failure> {
        match check.about() {
            About::Answer => {}
            About::Access(check) => self.add_access(scope, check).await?,
            About::Conduct if self.programs.controllers().next().is_none() => {
                let failure = Failure::scenario("the suite has no controller").during(check.key());
                return Err(failure.detail("Add the operator to `install`, as a `process` or `container`."));
            }
            About::Conduct => scope.kinds.extend(self.created.kinds()),
            About::State(Some(of)) | About::Events(Some(of)) => self.add_reference(scope, of).await?,
            about @ (About::State(None) | About::Events(None) | About::Writes) => {
                let advice = if let About::Writes = about { "" } else { ", so say which with `of: Kind/name`" };
                let unclear =
                    || Failure::scenario(format!("the input is not one admitted object{advice}")).during(check.key());
                scope.kinds.insert(question.subject.as_ref().ok_or_else(unclear)?.kind.clone());
            }
            About::Partial(partial) => {
                let (partial, target) = (partial.as_value(), self.target_of(partial.as_value()).await?);
                let (kind, name, namespace) = (&target.kind, partial.name(), partial.namespace());
                scope.kinds.insert(kind.clone());
                scope.cluster_wide.extend((!kind.namespaced && !name.is_empty()).then(|| kind.key("", name)));
                scope.namespaces.extend((!namespace.is_empty()).then(|| namespace.to_owned()));
                question.targets.push(target);
            }
            About::Pods(check) => {
                let owner = if let PodSelector::OwnedBy(owner) = &check.pods { Some(owner) } else { None };
                for reference in owner.into_iter().chain(&check.except) {
                    self.add_reference(scope, reference).await?;
                }
                scope.checks.push(check.clone());
            }
        }
        Ok(())
    }

    /// A path that no object of the kind can have would make `null`, `$not` and `absent` hold for ever.
    pub fn check_paths(&self, question: &Question<'_>) -> Result<(), Failure> {
        question.checks().try_for_each(|(check, target)| {
            let (About::Partial(partial), Some(target)) = (check.about(), target) else { return Ok(()) };
            self.check_paths_of(partial, target, is_negated(check), question.expect)
                .map_err(|failure| failure.at(&check.at))
        })
    }

    fn check_paths_of(
        &self,
        partial: &Pattern,
        target: &Target,
        is_absent: bool,
        expect: &Expect,
    ) -> Result<(), Failure> {
        let kind = &target.kind;
        if !kind.namespaced && !partial.as_value().namespace().is_empty() {
            return Err(Failure::scenario(format!("a {} has no namespace, so none could match", kind.name)));
        }
        if is_absent {
            self.require_observable_namespace(partial)?;
        }
        if *kind == kind::SECRET {
            paths_check::check_secret(partial, is_absent)?;
        }
        let patches = self.case.plan.scenario.steps.iter().filter_map(|step| match &step.action {
            Action::Update { change: Change::Patch(Patch::Merge(patch)), .. } => Some(patch),
            _ => None,
        });
        let inputs: Vec<&Value> = isolation::objects(&self.case.plan.scenario)
            .filter(|object| kind.describes(object))
            .chain(patches)
            .collect();
        paths_check::check(partial, &kind.name, target.schema.root(), &inputs)?;
        // A denied step may have sent the value in a way that `inputs` does not show.
        if !expect.is_refusal() {
            check_excluded_values(partial, kind, target.schema.root(), is_absent, &inputs)?;
        }
        target.check_before(partial, &self.created.before)
    }

    /// Another namespace than the case's is searched only if `metadata.namespace` spells it out.
    fn require_observable_namespace(&self, partial: &Pattern) -> Result<(), Failure> {
        let namespace = &partial.as_value()["metadata"]["namespace"];
        let Some(matcher) = Pattern::new(namespace.clone()).ok().filter(|_| namespace.is_object()) else {
            return Ok(());
        };
        // What a cluster-scoped custom resource owns is seen in any namespace.
        let may_own_elsewhere = |key: &Key| !key.kind.namespaced && self.case.cluster.catalog.is_custom(&key.kind);
        if self.created.namespaces.iter().any(|name| matcher.matches(&name.as_str().into()))
            || self.created.made.iter().any(|(key, _)| may_own_elsewhere(key))
        {
            return Ok(());
        }
        Err(Failure::scenario(format!("`metadata.namespace: {matcher}` matches none of the case's namespaces"))
            .detail("Another namespace is searched only if it is spelt out, so write one item for each."))
    }
}
