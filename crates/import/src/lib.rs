//! Turns chainsaw and kuttl tests into scenarios. It reads files, and writes and runs nothing.
//!
//! A test is converted whole or not at all, since a weakened check is a wrong pass. So every step here fails, with the
//! place and the reason, on whatever it cannot say as strictly.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod chainsaw;
mod documents;
mod folders;
mod kuttl;
mod layout;
mod original;
mod scenario;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kubetrial_format::LoadError;
use kubetrial_model::Location;
use serde_json::json;

use self::original::{Found, SetUp};

type Result<T> = std::result::Result<T, LoadError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Chainsaw,
    Kuttl,
}

/// All paths are absolute and without links.
pub struct Request<'a> {
    pub tool: Tool,
    pub paths: &'a [PathBuf],
    /// The tool's settings, in place of the nearest file of the usual name.
    pub config: Option<&'a Path>,
    /// The suite's folder. It need not exist.
    pub output: &'a Path,
}

pub struct File {
    pub path: PathBuf,
    pub text: String,
}

pub struct Import {
    pub suite: File,
    /// Whether the suite's file installs anything.
    pub installs: bool,
    /// What the tool does before its tests, and the suite does not.
    pub notes: Vec<LoadError>,
    pub tests: Vec<Test>,
}

pub struct Test {
    /// Its folder below the given paths, as in `upgrade/minor`.
    pub name: String,
    pub at: Location,
    /// Its scenarios and their manifests, or why it is left out.
    pub files: Result<Vec<File>>,
}

/// Fails only for what all tests share: a path that cannot be searched, or the tool's settings.
pub fn import(request: &Request) -> Result<Import> {
    let mut set_up = SetUp::default();
    let found = match request.tool {
        Tool::Chainsaw => chainsaw::find(request)?,
        Tool::Kuttl => kuttl::find(request, &mut set_up)?,
    };
    set_up.crds = scenario::installed_crds(&set_up);
    let base = folders::common(found.iter().map(|found| found.dir.as_path()));
    let mut taken = HashSet::new();
    let tests = found.into_iter().map(|Found { dir, title, at, runs }| {
        let name = folders::free_name(&folders::test_name(&dir, &base, title.as_deref()), &mut taken);
        let files = runs.and_then(|runs| {
            let mut files = Vec::new();
            for run in runs {
                let variant = run.variant.as_ref().map(|variant| format!("{name}/{}", folders::file_name(variant)));
                let stem = variant.map_or_else(|| name.clone(), |variant| folders::free_name(&variant, &mut taken));
                files.extend(scenario::write(run, &at, &request.output.join(stem), &set_up)?);
            }
            Ok(files)
        });
        Test { name, at, files }
    });
    let tests = tests.collect();
    Ok(Import { suite: suite(request, &set_up), installs: !set_up.sources.is_empty(), notes: set_up.left, tests })
}

fn suite(request: &Request, set_up: &SetUp) -> File {
    let tool = if request.tool == Tool::Chainsaw { "chainsaw" } else { "kuttl" };
    let mut text = format!("description: Imported from {tool}.\n");
    let sources = set_up.sources.iter().map(|(key, path)| json!({*key: folders::relative(path, request.output)}));
    if !set_up.sources.is_empty() {
        text += &layout::document(&json!({"install": sources.collect::<Vec<_>>()}));
    }
    text += "# The cluster starts empty. Under `install`, name what the tests rely on: CRDs, policies, the operator.\n";
    File { path: request.output.join("kubetrial.yaml"), text }
}
