//! `${{ name }}`. It is filled in within parsed scalars, so that no value can change a file's structure.

use std::cell::Cell;
use std::collections::BTreeMap;

use kubetrial_model::{CERT_DIR, NAMESPACE, WEBHOOK_PORT, did_you_mean, listed, shortened};

use crate::decode::Result;
use crate::limits;
use crate::yaml::{Entry, Kind, Node, Scalar};

pub(super) const BUILT_IN: [&str; 3] = ["namespace", "webhookPort", "certDir"];

pub(crate) fn namespace_as_typed(text: &str) -> String {
    text.replace(NAMESPACE, "${{ namespace }}")
}

/// Where a variable is used, which decides the built-in ones that are known.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum VarScope {
    Scenario,
    Suite,
    Program,
}

pub(super) struct Vars<'a> {
    values: &'a BTreeMap<String, String>,
    inserted_bytes: Cell<usize>,
}

impl<'a> Vars<'a> {
    pub fn new(values: &'a BTreeMap<String, String>) -> Self {
        Self { values, inserted_bytes: Cell::new(0) }
    }

    pub fn fill(&self, node: &Node, scope: VarScope) -> Result<Node> {
        if !has_variable(node) {
            return Ok(node.clone());
        }
        Ok(node.with(match &node.kind {
            Kind::List(items) => Kind::List(items.iter().map(|item| self.fill(item, scope)).collect::<Result<_>>()?),
            Kind::Map(entries) => {
                Kind::Map(entries.iter().map(|entry| self.fill_entry(entry, scope)).collect::<Result<_>>()?)
            }
            Kind::Scalar { text, plain, .. } => {
                let text = self.fill_text(text, scope).map_err(|message| node.error(message))?;
                // Unquoted, it may become a number or a boolean; never null, which would remove its key.
                let value = Scalar::of_plain(&text).filter(|value| *plain && *value != Scalar::Null);
                Kind::Scalar { text: text.into(), value: value.unwrap_or(Scalar::Text), plain: false }
            }
        }))
    }

    fn fill_entry(&self, entry: &Entry, scope: VarScope) -> Result<Entry> {
        let starts_program = scope == VarScope::Suite && matches!(entry.name(), "process" | "container");
        let inner = if starts_program { VarScope::Program } else { scope };
        Ok(Entry { key: self.fill(&entry.key, scope)?, value: self.fill(&entry.value, inner)? })
    }

    fn fill_text(&self, text: &str, scope: VarScope) -> std::result::Result<String, String> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${{") {
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, "${{"]);
                rest = after;
                continue;
            }
            let (name, after) =
                after.split_once("}}").ok_or("this `${{` has no `}}`; for the text itself, write `$${{`")?;
            let value = self.value(name.trim(), scope)?;
            self.inserted_bytes.set(self.inserted_bytes.get() + value.len());
            if self.inserted_bytes.get() > limits::FILE_BYTES {
                return Err(format!("the variables add more than the limit of {} MB a file", limits::FILE_MEGABYTES));
            }
            filled.extend([before, &value]);
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value(&self, name: &str, scope: VarScope) -> std::result::Result<String, String> {
        let value = match (name, name.strip_prefix("env.")) {
            ("namespace", _) => NAMESPACE.to_owned(),
            ("webhookPort" | "certDir", _) if scope != VarScope::Program => {
                return Err(format!("`{name}` is known only in a suite's `process` or `container`"));
            }
            ("webhookPort", _) => WEBHOOK_PORT.to_owned(),
            ("certDir", _) => CERT_DIR.to_owned(),
            (_, Some(variable)) => std::env::var(variable)
                .map_err(|_| format!("the environment variable `{}` is not set", shortened(variable)))?,
            _ => self.values.get(name).cloned().ok_or_else(|| self.unknown(name, scope))?,
        };
        if scope != VarScope::Scenario && value.contains(NAMESPACE) {
            return Err("each case has its own `namespace`, so a suite's file cannot use it; name one".to_owned());
        }
        Ok(value)
    }

    fn unknown(&self, name: &str, scope: VarScope) -> String {
        let built_in = match scope {
            VarScope::Scenario => &BUILT_IN[..1],
            VarScope::Suite => &[],
            VarScope::Program => &BUILT_IN[1..],
        };
        let known = || self.values.keys().map(String::as_str).chain(built_in.iter().copied());
        format!(
            "unknown variable `{}`{}\nKnown here: {}. For the text itself, write `$${{{{`.",
            shortened(name),
            did_you_mean(name, known()),
            listed(known().chain(["env.NAME"]))
        )
    }
}

fn has_variable(node: &Node) -> bool {
    match &node.kind {
        Kind::Scalar { text, .. } => text.contains('$') && text.contains("${{"),
        Kind::List(items) => items.each().any(|item| has_variable(&item)),
        Kind::Map(entries) => entries.iter().any(|entry| has_variable(&entry.key) || has_variable(&entry.value)),
    }
}
