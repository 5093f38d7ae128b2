//! Judges `objects`, `$count` and `absent` by matching partial objects. A status of an earlier generation satisfies no `objects`,
//! and neither does an object that is being deleted.

use std::borrow::Cow;

use kubetrial_model::{
    Failure, FailureKind, Json, Kind, KindSchema, Mismatch, Note, Pattern, Problem, Undecidable, UndecidableReason,
    decode_base64, kind,
};
use serde_json::Value;

use crate::conditions::{behind, stale_failure};
use crate::paths_check::{shown, values_at};
use crate::{Observation, Reach, Seen};

/// The kind that a partial object is about.
pub struct Target {
    pub kind: Kind,
    pub schema: KindSchema,
}

impl Target {
    fn matches(&self, partial: &Pattern, object: &Seen, seen: &Observation) -> bool {
        let live = self.as_written(partial, object);
        self.before(partial, object, seen)
            .is_some_and(|before| partial.matches_since(self.schema.root(), &before, &live))
    }

    /// An operator that cannot be evaluated on `object`, and on which it depends that the match has this `result`.
    fn find_undecidable(
        &self,
        partial: &Pattern,
        object: &Seen,
        result: bool,
        seen: &Observation,
    ) -> Option<Undecidable> {
        let before = self.before(partial, object, seen)?;
        partial.find_undecidable(self.schema.root(), &before, &self.as_written(partial, object), result)
    }

    fn mismatches(&self, partial: &Pattern, object: &Seen, seen: &Observation) -> Vec<Mismatch> {
        let Some(before) = self.before(partial, object, seen) else {
            let (expected, actual) = ("there before the step, for `$changed`".into(), "new".into());
            return vec![Mismatch { path: "metadata.name".into(), expected, actual }];
        };
        partial.mismatches_since(self.schema.root(), &before, &self.as_written(partial, object))
    }

    /// What `$changed` compares with. An object of a new name has neither changed nor stayed as it was.
    fn before<'a>(&self, partial: &Pattern, object: &Seen, seen: &'a Observation) -> Option<Cow<'a, Value>> {
        if !partial.looks_back() {
            return Some(Cow::Owned(Value::Null));
        }
        seen.before.iter().find(|earlier| earlier.key == object.key).map(|earlier| self.as_written(partial, earlier))
    }

    /// Fails if `$changed` has no object to compare with: it would never match, and `absent` would always hold.
    pub fn check_before(&self, partial: &Pattern, before: &[Seen]) -> Result<(), Failure> {
        let name = partial.as_value().name();
        if !partial.looks_back() || before.iter().any(|it| it.key.kind == self.kind && ["", it.name()].contains(&name))
        {
            return Ok(());
        }
        let what = if name.is_empty() { self.kind.name.to_string() } else { format!("{}/{name}", self.kind.name) };
        Err(Failure::scenario(format!("`$changed` has nothing to compare with: there was no {what} before this step"))
            .detail("Make it in `given` or in an earlier step, and expect it there if a controller makes it."))
    }

    /// The server folds a Secret's `stringData` into its `data`; this unfolds it again.
    fn as_written<'a>(&self, partial: &Pattern, object: &'a Seen) -> Cow<'a, Value> {
        let mut live = Cow::Borrowed(object.json());
        if self.kind == kind::SECRET && !partial.as_value()["stringData"].is_null() {
            for (key, encoded) in object.json()["data"].as_object().into_iter().flatten() {
                let bytes = decode_base64(encoded.text()).unwrap_or_default();
                live.to_mut()["stringData"][key] = String::from_utf8_lossy(&bytes).into();
            }
        }
        live
    }
}

fn candidates<'a>(partial: &'a Pattern, kind: &'a Kind, seen: &'a Observation) -> impl Iterator<Item = &'a Seen> {
    let wanted = partial.as_value();
    seen.of_kind(kind).filter(move |object| {
        // Kubernetes puts these in every namespace, the second only while its controllers run.
        let is_namespace_default = (*kind == kind::SERVICE_ACCOUNT && object.name() == "default")
            || (*kind == kind::CONFIG_MAP && object.name() == "kube-root-ca.crt");
        let is_named = if kind.namespaced { !wanted.namespace().is_empty() } else { wanted.name() == object.name() };
        let is_in_reach = object.reach != Reach::Elsewhere || is_named;
        is_in_reach && (!is_namespace_default || object.reach == Reach::Own || wanted.name() == object.name())
    })
}

fn quote(heading: &str, partial: &Pattern, kind: &Kind) -> String {
    if *kind == kind::SECRET {
        let name = partial.as_value().name();
        return if name.is_empty() { String::new() } else { format!("{heading}: Secret/{name}") };
    }
    format!("{heading}: {partial}")
}

fn place(object: &Seen) -> String {
    match object.namespace() {
        "" => object.key.to_string(),
        namespace => format!("{} in {namespace}", object.key),
    }
}

/// The generation that the parts of the status which `partial` looks at are about, if that is an earlier one.
fn stale_status(partial: &Pattern, object: &Seen) -> Option<i64> {
    let (wanted, object) = (partial.as_value().get("status")?, object.json());
    let wanted = wanted.get("$literally").unwrap_or(wanted);
    if wanted.to_string().contains("observedGeneration") {
        return None;
    }
    let types: Vec<&str> = wanted["conditions"].items().iter().map(|condition| condition["type"].text()).collect();
    let is_wanted = |live: &&Value| types.contains(&live["type"].text()) || types.contains(&"");
    let mut holders = object.conditions().iter().filter(is_wanted).chain([&object["status"]]);
    holders.find_map(|holder| behind(holder, object))
}

/// Whether `partial` names `metadata.deletionTimestamp`, and so may match a terminating object.
pub(crate) fn names_deletion(partial: &Pattern) -> bool {
    partial.paths().iter().any(|path| shown(path) == "metadata.deletionTimestamp")
}

/// The failure of a check that rests on an operator which cannot be evaluated on `object`.
fn reject_undecidable(object: &Seen, Undecidable { path, reason }: Undecidable) -> Failure {
    let kind = if reason == UndecidableReason::NeverSet { FailureKind::Scenario } else { FailureKind::Expectation };
    Failure::new(kind, Problem::Undecidable { of: object.key.to_string(), path: shown(&path), reason })
}

/// Fails if `object` matches only because an operator cannot be evaluated.
fn require_decidable_match(
    partial: &Pattern,
    target: &Target,
    object: &Seen,
    seen: &Observation,
) -> Result<(), Failure> {
    target.find_undecidable(partial, object, true, seen).map_or(Ok(()), |found| Err(reject_undecidable(object, found)))
}

/// Fails if some object misses only because an operator cannot be evaluated, as a comparison cannot on `10GB`.
fn require_decidable_mismatches(partial: &Pattern, target: &Target, seen: &Observation) -> Result<(), Failure> {
    let name = partial.as_value().name();
    let named = || candidates(partial, &target.kind, seen).filter(|object| ["", object.name()].contains(&name));
    for object in named() {
        let Some(found) = target.find_undecidable(partial, object, false, seen) else { continue };
        // Of several objects, only some need have the field.
        let has_field = |other: &Seen| !values_at(&target.as_written(partial, other), &found.path).is_empty();
        if found.reason != UndecidableReason::NeverSet || !named().any(has_field) {
            return Err(reject_undecidable(object, found));
        }
    }
    Ok(())
}

pub(crate) fn present(partial: &Pattern, target: &Target, seen: &Observation) -> Result<(), Failure> {
    let kind = &target.kind;
    let mut rejection = None;
    for object in candidates(partial, kind, seen).filter(|object| target.matches(partial, object, seen)) {
        let result = seen
            .require_lasting(object, names_deletion(partial))
            .and_then(|()| require_decidable_match(partial, target, object, seen))
            .and_then(|()| require_current_status(partial, object));
        match result {
            Ok(()) => return Ok(()),
            Err(failure) => rejection = Some(failure),
        }
    }
    Err(rejection.unwrap_or_else(|| {
        let failure = Failure::expectation(Problem::NoMatch { kind: kind.name.to_string() });
        with_nearest(failure.detail(quote("expected", partial, kind)), partial, target, seen)
    }))
}

fn require_current_status(partial: &Pattern, object: &Seen) -> Result<(), Failure> {
    stale_status(partial, object).map_or(Ok(()), |observed| Err(stale_failure(None, observed, object)))
}

pub(crate) fn counted(partial: &Pattern, count: &Pattern, target: &Target, seen: &Observation) -> Result<(), Failure> {
    let kind = &target.kind;
    if count.limits_count() {
        require_decidable_mismatches(partial, target, seen)?;
    }
    let allows_terminating = names_deletion(partial);
    let is_lasting = |object: &&Seen| seen.require_lasting(object, allows_terminating).is_ok();
    // An object whose status is behind may be about to match, or to stop matching.
    let mut rest = partial.as_value().clone();
    rest.as_object_mut().and_then(|keys| keys.remove("status"));
    let rest = Pattern::new(rest).map_err(Failure::scenario)?;
    for object in
        candidates(partial, kind, seen).filter(|object| target.matches(&rest, object, seen)).filter(is_lasting)
    {
        require_current_status(partial, object)?;
    }
    let (mut found, mut deleted): (Vec<&Seen>, Vec<&Seen>) =
        candidates(partial, kind, seen).filter(|object| target.matches(partial, object, seen)).partition(is_lasting);
    found.iter().try_for_each(|object| require_decidable_match(partial, target, object, seen))?;
    if found.is_empty() && count.matches(&0.into()) {
        // As under `absent`, nothing is gone while a finalizer holds it.
        found.append(&mut deleted);
    }
    if count.matches(&found.len().into()) {
        return Ok(());
    }
    let problem = Problem::Count { kind: kind.name.to_string(), found: found.len(), expected: count.to_string() };
    let failure = Failure::expectation(problem).detail(quote("counted", partial, kind));
    let excluded = deleted.iter().filter_map(|object| seen.require_lasting(object, allows_terminating).err());
    let failure = failure.list("found", found.into_iter().map(place)).notes(excluded.take(3).map(Note::Also));
    Err(with_nearest(failure, partial, target, seen))
}

/// Adds how the nearest objects that do not match differ.
fn with_nearest(mut failure: Failure, partial: &Pattern, target: &Target, seen: &Observation) -> Failure {
    let kind = &target.kind;
    let mut misses: Vec<(&Seen, Vec<Mismatch>)> =
        candidates(partial, kind, seen).map(|object| (object, target.mismatches(partial, object, seen))).collect();
    misses.sort_by_key(|(object, mismatches)| (object.name() != partial.as_value().name(), mismatches.len()));
    if misses.is_empty() {
        failure =
            failure.detail(format!("There is no {} among the scenario's objects, or in its namespaces.", kind.name));
    }
    for (object, mut mismatches) in misses.into_iter().filter(|(_, mismatches)| !mismatches.is_empty()).take(3) {
        for Mismatch { path, expected, actual } in &mut mismatches {
            if *kind == kind::SECRET && !path.starts_with("metadata.name") && path != "type" {
                (*expected, *actual) = Default::default();
            }
        }
        failure = failure.note(Note::Mismatches { object: place(object), mismatches });
    }
    failure
}

pub(crate) fn absent(partial: &Pattern, target: &Target, seen: &Observation) -> Result<(), Failure> {
    let kind = &target.kind;
    require_decidable_mismatches(partial, target, seen)?;
    let describe = |object: &Seen| {
        let finalizers: Vec<&str> = object.json()["metadata"]["finalizers"].items().iter().map(Json::text).collect();
        if object.is_terminating() && !finalizers.is_empty() {
            format!("{}, deleted but held by the finalizer {}", place(object), finalizers.join(", "))
        } else {
            place(object)
        }
    };
    let found: Vec<String> =
        candidates(partial, kind, seen).filter(|object| target.matches(partial, object, seen)).map(describe).collect();
    if found.is_empty() {
        return Ok(());
    }
    Err(Failure::expectation(Problem::Present { kind: kind.name.to_string() })
        .detail(quote("should be absent", partial, kind))
        .list("found", found))
}
