//! Chainsaw's settings. Its configuration, a test, a step and an operation each lay theirs over those before.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kubetrial_format::LoadError;
use kubetrial_format::foreign::Yaml;
use kubetrial_model::{Json, NAMESPACE};

use super::expression::Bindings;
use crate::Result;
use crate::original::Original;

const DEFAULT_SECONDS: [(&str, u64); 6] =
    [("apply", 5), ("assert", 30), ("cleanup", 30), ("delete", 15), ("error", 30), ("exec", 5)];

#[derive(Clone)]
pub struct Context {
    /// The test's folder, from which its paths start.
    pub dir: PathBuf,
    pub bindings: Bindings,
    /// Expressions in the objects that it writes are evaluated.
    pub is_templating: bool,
    pub propagation: String,
    timeouts: BTreeMap<&'static str, Duration>,
}

impl Context {
    /// With the settings and bindings of a test, a step or an operation.
    pub fn within(&self, scope: &Yaml) -> Result<Self> {
        let mut inner = self.clone();
        if let Some(other) =
            ["cluster", "clusters"].iter().find_map(|key| scope.get(key).filter(|it| !it.is_empty() && it.json() != ""))
        {
            return Err(other.error("a case runs on one cluster, and this names another"));
        }
        check_compiler(scope.get("compiler"))?;
        inner.is_templating = scope.flag("template")?.unwrap_or(self.is_templating);
        inner.propagation = scope.text_of("deletionPropagationPolicy")?.unwrap_or(inner.propagation);
        inner.set_timeouts(scope)?;
        if let Some(timeout) = scope.duration("timeout")? {
            inner.timeouts.values_mut().for_each(|any| *any = timeout);
        }
        inner.bind(scope)?;
        Ok(inner)
    }

    fn set_timeouts(&mut self, scope: &Yaml) -> Result<()> {
        let Some(timeouts) = scope.get("timeouts") else { return Ok(()) };
        timeouts.only("apply assert cleanup delete error exec")?;
        for (name, timeout) in &mut self.timeouts {
            *timeout = timeouts.duration(name)?.unwrap_or(*timeout);
        }
        Ok(())
    }

    pub fn bind(&mut self, scope: &Yaml) -> Result<()> {
        scope.list("bindings")?.iter().try_for_each(|binding| self.bindings.add(binding).map(drop))
    }

    pub fn timeout(&self, name: &str) -> Duration {
        self.timeouts[name]
    }
}

pub fn check_compiler(compiler: Option<Yaml>) -> Result<()> {
    match compiler {
        Some(compiler) if compiler.json() != "jp" => Err(compiler.error("expressions in CEL are not converted")),
        _ => Ok(()),
    }
}

/// A `Configuration`, of either version.
pub struct Config {
    context: Context,
    test_file: String,
    namespace: Option<String>,
    namespace_template: Option<Yaml>,
}

impl Config {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let context = Context {
            dir: PathBuf::new(),
            bindings: Bindings::of("namespace", NAMESPACE),
            is_templating: true,
            propagation: "Background".to_owned(),
            timeouts: DEFAULT_SECONDS.map(|(name, seconds)| (name, Duration::from_secs(seconds))).into(),
        };
        let mut config = Self { context, test_file: "chainsaw-test".into(), namespace: None, namespace_template: None };
        let Some(file) = file else { return Ok(config) };
        let documents = Yaml::read(file)?;
        let Some(document) = documents.first().filter(|document| document.json().kind() == "Configuration") else {
            return Err(LoadError::in_file(file, "expected chainsaw's Configuration"));
        };
        let Some(spec) = document.get("spec") else { return Ok(config) };
        let is_flat = document.json().api_version() == super::API_VERSION;
        let setting =
            |flat: &str, group: &str, key: &str| if is_flat { spec.get(flat) } else { spec.get(group)?.get(key) };
        let text = |flat, group, key| {
            let text = setting(flat, group, key).map(|value| value.text()).transpose();
            text.map(|text| text.filter(|text| !text.is_empty()))
        };
        check_compiler(setting("compiler", "templating", "compiler"))?;
        let context = &mut config.context;
        context.set_timeouts(&spec)?;
        context.is_templating = setting("template", "templating", "enabled").is_none_or(|flag| flag.json() != false);
        if let Some(propagation) = text("deletionPropagationPolicy", "deletion", "propagation")? {
            context.propagation = propagation;
        }
        config.test_file = text("testFile", "discovery", "testFile")?.unwrap_or(config.test_file);
        config.namespace = text("namespace", "namespace", "name")?;
        config.namespace_template = setting("namespaceTemplate", "namespace", "template");
        Ok(config)
    }

    pub fn test_file(&self, dir: &Path) -> Option<PathBuf> {
        let endings = if self.test_file.contains('.') { &[""][..] } else { &[".yaml", ".yml"] };
        endings.iter().map(|ending| dir.join(format!("{}{ending}", self.test_file))).find(|file| file.exists())
    }

    pub fn context(&self, dir: &Path) -> Context {
        Context { dir: dir.to_owned(), ..self.context.clone() }
    }

    /// A test with its namespace, and no operation yet.
    pub fn original(&self, context: &Context, spec: Option<&Yaml>) -> Result<Original> {
        let name = spec.map(|spec| spec.text_of("namespace")).transpose()?.flatten();
        let mut original = Original { namespace: name.or_else(|| self.namespace.clone()), ..Original::default() };
        check_compiler(spec.and_then(|spec| spec.get("namespaceTemplateCompiler")))?;
        let template = spec.and_then(|spec| spec.get("namespaceTemplate")).or_else(|| self.namespace_template.clone());
        let Some(template) = template else { return Ok(original) };
        if let Some(metadata) = template.only("apiVersion kind metadata")?.get("metadata") {
            for (key, _, value) in metadata.only("labels annotations")?.entries().filter(|(.., it)| !it.is_empty()) {
                original.namespace_metadata.insert(key, context.bindings.fill(&value)?);
            }
        }
        Ok(original)
    }
}
