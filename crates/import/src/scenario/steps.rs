//! Turns operations into steps. Ours refuse what proves nothing, such as deleting what is not there or expecting what
//! was already true, and the tools allow it. So this follows what the test has made so far.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use kubetrial_format::LoadError;
use kubetrial_model::{Json, Location, NAMESPACE};
use serde_json::{Map, Value, json};

use super::namespaces::Scopes;
use super::sources::Sources;
use crate::documents::{Documents, objects_of};
use crate::layout::duration;
use crate::original::{
    Answer, Delete, Expect, Operation, Original, Run, Verb, Write, is_a_rule, kubectl_kind, reference,
};
use crate::{Result, folders};

/// `absent` alone needs a `for`.
const SHORT_HOLD: Duration = Duration::from_secs(1);
const DEFAULT_WITHIN: Duration = Duration::from_secs(10);
const DEFAULT_RUN_TIMEOUT: Duration = Duration::from_secs(30);
/// Runs its arguments with the directory `$0` first on `PATH`. kuttl looks up the program itself before that.
const PREPEND_TO_PATH: &str =
    r#"program=$(command -v "$1" || echo "$1"); shift; export PATH="$PWD/$0:$PATH"; exec "$program" "$@""#;

type Step = Map<String, Value>;
type Identity = [String; 4];

pub fn write(test: &Original, scopes: &Scopes, sources: &mut Sources) -> Result<Vec<Step>> {
    let mut writer = Writer {
        test,
        scopes,
        sources,
        steps: Vec::new(),
        existing: HashMap::new(),
        last: Last::Other,
        is_after_script: false,
    };
    let operations: Vec<_> = test.operations.iter().collect();
    let (mut index, mut only_rules) = (0, true);
    while let Some(operation) = operations.get(index) {
        index += 1;
        let next = operations.get(index).map(|next| &next.value);
        match &operation.value {
            Operation::Write(write) => {
                only_rules &= objects_of(&write.objects).all(is_a_rule);
                writer.write(write, &operation.at)?;
            }
            Operation::Delete(delete) => writer.delete(delete, next, &operation.at)?,
            Operation::Expect(expect) => {
                let mut expect = expect.clone();
                while let Some(Operation::Expect(next)) = operations.get(index).map(|next| &next.value)
                    && next.continues
                    && next.within == expect.within
                    && !writer.overlap(&expect, next)
                {
                    expect.present.extend(next.present.clone());
                    expect.absent.extend(next.absent.clone());
                    index += 1;
                }
                writer.expect(&expect, SHORT_HOLD)?;
            }
            Operation::Run(run) => writer.run(run),
            Operation::Sleep(time) => match next {
                _ if time.is_zero() => {}
                None => {}
                // A rule has taken effect before the next step in any case.
                Some(Operation::Write(_)) if only_rules && !writer.steps.is_empty() => {}
                Some(Operation::Expect(expect)) if expect.present.is_empty() => {
                    writer.expect(expect, *time)?;
                    index += 1;
                }
                Some(_) => writer.sleep(*time),
            },
        }
        only_rules &= !matches!(operation.value, Operation::Run(_) | Operation::Delete(_));
    }
    Ok(writer.steps)
}

fn short_name(object: &Value, at: &Location) -> Result<String> {
    match object.name() {
        "" => Err(LoadError { at: at.clone(), message: format!("this {} needs a name", object.kind()) }),
        name => Ok(format!("{}/{name}", object.kind())),
    }
}

fn is_namespace_default(object: &Value) -> bool {
    matches!((object.kind(), object.name()), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
}

/// Why an object is taken to exist.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// It did, and may have gone since.
    Once,
    Seen,
    Written,
}

/// What the latest step lets an expectation beside it prove.
enum Last {
    /// It wrote objects, and these are new.
    Wrote(Vec<Identity>),
    Other,
}

struct Writer<'a> {
    test: &'a Original,
    scopes: &'a Scopes,
    sources: &'a mut Sources,
    steps: Vec<Step>,
    existing: HashMap<Identity, Evidence>,
    last: Last,
    is_after_script: bool,
}

impl Writer<'_> {
    fn push(&mut self, key: &str, value: Value) -> &mut Step {
        self.last = Last::Other;
        self.steps.push_mut(Step::from_iter([(key.to_owned(), value)]))
    }

    /// The object without its content. It has a namespace if one of the same name could be elsewhere.
    fn named(&self, object: &Value) -> Value {
        let identity = self.scopes.identity(object);
        let is_sure = self.scopes.is_namespaced(object) == Some(true);
        let is_ambiguous = self.existing.keys().any(|other| !["", &identity[2]].contains(&&*other[2]));
        let is_needed = !object.namespace().is_empty() || is_sure && is_ambiguous;
        let mut partial =
            reference(object.api_version(), object.kind(), Some(object.name()), is_needed.then_some(&identity[2]));
        self.scopes.confine(&mut partial, self.is_after_script);
        partial
    }

    /// Nothing of its name can be there before the case.
    fn is_in_own_namespace(&self, object: &Value) -> bool {
        self.scopes.identity(object)[2] == NAMESPACE
            && !is_namespace_default(object)
            && (self.scopes.is_namespaced(object).is_some() || !object.kind().starts_with("Cluster"))
    }

    fn write(&mut self, write: &Write, at: &Location) -> Result<()> {
        let objects: Vec<&Value> = objects_of(&write.objects).collect();
        let identities: Vec<Identity> = objects.iter().map(|object| self.scopes.identity(object)).collect();
        // `apply` would create what `patch` fails on, and `Kind/name` would find a namesake in another namespace.
        let must_exist = match write.verb {
            Verb::Create | Verb::Apply => false,
            Verb::Patch(None) => true,
            Verb::Replace | Verb::Patch(Some(_)) | Verb::Delete => {
                self.is_after_script || self.scopes.sees_other_namespaces
            }
        };
        let is_unsure = |object: &&&Value| self.existing.get(&self.scopes.identity(object)) != Some(&Evidence::Written);
        let unsure: Vec<Value> = objects.iter().filter(is_unsure).map(|object| self.named(object)).collect();
        if must_exist && !unsure.is_empty() {
            objects.iter().try_for_each(|object| short_name(object, at).map(drop))?;
            self.push("expect", json!({"objects": unsure}));
        }
        let mut actions = Vec::new();
        match &write.verb {
            Verb::Create | Verb::Apply | Verb::Patch(None) => {
                let are_new = self.steps.is_empty()
                    && identities.iter().all_unique()
                    && objects.iter().all(|object| self.is_in_own_namespace(object));
                let key = if write.verb == Verb::Create || are_new { "input" } else { "apply" };
                actions.push((key, self.sources.manifests(&write.objects), objects.len()));
            }
            Verb::Replace | Verb::Patch(Some(_)) | Verb::Delete => {
                for (file, manifest) in
                    write.objects.iter().flat_map(|file| file.objects.iter().map(move |it| (file, it)))
                {
                    let target = self.target(&manifest.object, &manifest.at)?;
                    let (key, action) = match &write.verb {
                        Verb::Delete => ("delete", target.into()),
                        Verb::Patch(subresource) => {
                            let mut patch = manifest.object.clone();
                            // The scale is an object of another kind.
                            if let Some(patch) = patch.as_object_mut() {
                                patch.retain(|key, _| key != "apiVersion" && key != "kind");
                            }
                            ("update", json!({"target": target, "subresource": subresource, "patch": patch}))
                        }
                        _ => ("update", json!({"with": self.sources.manifests(&[file.with(vec![manifest.clone()])])})),
                    };
                    actions.push((key, action, 1));
                }
            }
        }
        for (key, action, count) in actions {
            // A refused write changes nothing, so it can be sent again for each thing that the refusal must say.
            let expectations = match &write.answer {
                Answer::Admitted => vec![None],
                Answer::Denied(messages) if messages.is_empty() => vec![Some(denied(None, count))],
                Answer::Denied(messages) => messages.iter().map(|message| Some(denied(Some(message), count))).collect(),
            };
            for expect in expectations {
                let is_lenient = self.test.is_lenient;
                let step = self.push(key, action.clone());
                step.extend(is_lenient.then(|| ("strict".to_owned(), false.into())));
                step.extend(expect.map(|expect| ("expect".to_owned(), expect)));
            }
        }
        if write.answer == Answer::Admitted {
            let is_new = |identity: &Identity| self.existing.insert(identity.clone(), Evidence::Written).is_none();
            let new = identities.into_iter().filter(is_new).collect();
            self.last = Last::Wrote(if matches!(write.verb, Verb::Create | Verb::Apply) { new } else { Vec::new() });
        }
        Ok(())
    }

    /// `Kind/name`, which says no namespace.
    fn target(&self, object: &Value, at: &Location) -> Result<String> {
        let name = short_name(object, at)?;
        if self.has_namesake(object) {
            let message = format!("a step cannot tell this object from its namesake in another namespace: {name}");
            return Err(LoadError { at: at.clone(), message });
        }
        Ok(name)
    }

    fn has_namesake(&self, object: &Value) -> bool {
        let identity = self.scopes.identity(object);
        self.existing.keys().any(|other| *other != identity && other[1] == identity[1] && other[3] == identity[3])
    }

    fn delete(&mut self, delete: &Delete, next: Option<&Operation>, at: &Location) -> Result<()> {
        let is_within_reach = |target: &Value| match self.existing.get(&self.scopes.identity(target)) {
            Some(Evidence::Written) => true,
            Some(Evidence::Seen) => self.is_in_own_namespace(target),
            Some(Evidence::Once) | None => false,
        };
        let is_plain =
            |target: &Value| !target.name().is_empty() && is_within_reach(target) && !self.has_namesake(target);
        if delete.cascade.is_none() && delete.targets.iter().all(is_plain) {
            let is_expected_again = |target: &Value, next: &Expect| {
                objects_of(&next.present).any(|partial| self.scopes.identity(partial) == self.scopes.identity(target))
            };
            let gone: Vec<Value> = delete.targets.iter().map(|target| self.named(target)).collect();
            let (expect, within) = match (&delete.targets[..], next) {
                // Its controller may make it anew too soon for anyone to see it gone.
                ([only], Some(Operation::Expect(next))) if is_expected_again(only, next) => {
                    let mut successor = self.named(only);
                    successor["metadata"]["uid"] = json!({"$changed": true});
                    (json!({"objects": [successor]}), delete.within.max(next.within))
                }
                _ => (json!({"absent": gone}), delete.within),
            };
            for target in &delete.targets {
                self.push("delete", short_name(target, at)?.into());
            }
            self.attach(expect, within, None);
        } else if self.steps.is_empty() && delete.targets.iter().all(|target| self.is_in_own_namespace(target)) {
            return Ok(());
        } else {
            // kubectl deletes by label, and what may not be there. The last command waits for all.
            let early = if delete.targets.len() > 1 { &delete.targets[..] } else { &[] };
            let rounds = early.iter().map(|target| (target, false)).chain(delete.targets.iter().map(|it| (it, true)));
            for (target, waits) in rounds {
                let command = self.kubectl_delete(target, delete.cascade.as_deref(), waits);
                self.start(&Run::new(command, delete.within));
            }
        }
        for target in &delete.targets {
            let identity = self.scopes.identity(target);
            self.existing.remove(&identity);
            let [_, kind, _, name] = identity;
            for (other, evidence) in &mut self.existing {
                let is_among = other[1] == kind && name.is_empty() || kind == "Namespace" && other[2] == name;
                // What was only seen may have been owned by it.
                if is_among || *evidence == Evidence::Seen {
                    *evidence = Evidence::Once;
                }
            }
        }
        Ok(())
    }

    fn kubectl_delete(&self, target: &Value, cascade: Option<&str>, waits: bool) -> Vec<String> {
        let labels = target["metadata"]["labels"].as_object().into_iter().flatten();
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let which = match (target.name(), labels.map(|(key, value)| format!("{key}={}", text(value))).join(",")) {
            ("", selector) if selector.is_empty() => "--all".to_owned(),
            ("", selector) => format!("--selector={selector}"),
            (name, _) => name.to_owned(),
        };
        let [_, _, namespace, _] = self.scopes.identity(target);
        let kind = kubectl_kind(target.api_version(), target.kind());
        let mut command = vec!["kubectl".to_owned(), "delete".to_owned(), kind, which, "--ignore-not-found".to_owned()];
        command.extend((!namespace.is_empty()).then(|| format!("--namespace={namespace}")));
        command.extend(cascade.map(|cascade| format!("--cascade={cascade}")));
        command.extend((!waits).then(|| "--wait=false".to_owned()));
        command
    }

    /// Whether they may be about one object, which the tools would let pass through both states in turn.
    fn overlap(&self, one: &Expect, other: &Expect) -> bool {
        let identities =
            |expect: &Expect| -> Vec<Identity> { expect.partials().map(|it| self.scopes.identity(it)).collect() };
        let pairs = identities(one).into_iter().cartesian_product(identities(other));
        pairs.into_iter().any(|(one, other)| {
            one[..3] == other[..3] && (one[3] == other[3] || one[3].is_empty() || other[3].is_empty())
        })
    }

    /// `hold` is for an expectation that has only `absent`.
    fn expect(&mut self, expect: &Expect, hold: Duration) -> Result<()> {
        let mut checks = Map::new();
        let lists: [(&str, &[Documents]); 2] = [("objects", &expect.present), ("absent", &expect.absent)];
        for (key, files) in lists.into_iter().filter(|(_, files)| !files.is_empty()) {
            checks.insert(key.to_owned(), self.sources.partials(files)?.into());
        }
        let hold = expect.present.is_empty().then_some(hold);
        // Beside an action it must be news. On its own it only has to hold, as in the original.
        let is_news = match &self.last {
            Last::Wrote(new) => {
                objects_of(&expect.present).any(|partial| {
                    let is_first = self.steps.len() == 1 && self.is_in_own_namespace(partial);
                    is_first || self.is_in_own_namespace(partial) && new.contains(&self.scopes.identity(partial))
                }) || hold.is_some()
            }
            Last::Other => false,
        };
        if !is_news {
            self.push("expect", Value::Null);
        }
        self.attach(checks.into(), expect.within, hold);
        for partial in objects_of(&expect.absent) {
            self.existing.entry(self.scopes.identity(partial)).and_modify(|evidence| *evidence = Evidence::Once);
        }
        for partial in objects_of(&expect.present).filter(|partial| !partial.name().is_empty()) {
            let evidence = self.existing.entry(self.scopes.identity(partial)).or_insert(Evidence::Seen);
            *evidence = Evidence::Seen.max(*evidence);
        }
        Ok(())
    }

    fn attach(&mut self, mut expect: Value, within: Duration, hold: Option<Duration>) {
        for (key, time) in [("within", Some(within).filter(|within| *within != DEFAULT_WITHIN)), ("for", hold)] {
            if let Some(time) = time {
                expect[key] = duration(time).into();
            }
        }
        self.last = Last::Other;
        self.steps.last_mut().map(|step| step.insert("expect".to_owned(), expect));
    }

    fn run(&mut self, run: &Run) {
        self.start(run);
        self.is_after_script = true;
        // It may have deleted anything.
        self.existing.values_mut().for_each(|evidence| *evidence = Evidence::Once);
    }

    fn sleep(&mut self, time: Duration) {
        let timeout = DEFAULT_RUN_TIMEOUT.max(time.saturating_mul(2));
        self.start(&Run::new(vec!["sleep".to_owned(), time.as_secs_f64().to_string()], timeout));
    }

    fn start(&mut self, run: &Run) {
        let mut command = Vec::new();
        if let Some((bin_directory, dir)) = run.bin_directory.as_ref().zip(run.dir.as_ref()) {
            command.extend(["sh", "-c", PREPEND_TO_PATH, &folders::relative(bin_directory, dir)].map(str::to_owned));
        }
        command.extend(run.command.iter().cloned());
        let mut action = json!({"command": command});
        if !run.env.is_empty() {
            action["env"] = json!(run.env);
        }
        if let Some(dir) = &run.dir {
            action["dir"] = self.sources.path(dir).into();
        }
        if run.timeout != DEFAULT_RUN_TIMEOUT {
            action["timeout"] = duration(run.timeout).into();
        }
        let step = self.push("run", action);
        step.extend((!run.expect.is_empty()).then(|| ("expect".to_owned(), run.expect.clone().into())));
    }
}

fn denied(message: Option<&Value>, objects: usize) -> Value {
    // The refusal of an unknown field counts only where it is asked for by name.
    let is_strict = message.is_some_and(|message| message.to_string().contains("unknown field"));
    let mut keys = Map::new();
    keys.extend((objects > 1).then(|| ("of".to_owned(), "each".into())));
    keys.extend(is_strict.then(|| ("by".to_owned(), "strict".into())));
    if keys.is_empty() {
        return json!({"denied": message.unwrap_or(&true.into())});
    }
    keys.extend(message.map(|message| ("message".to_owned(), message.clone())));
    json!({"denied": keys})
}
