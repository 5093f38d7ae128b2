//! Where tests and their settings lie, and what the scenarios are called.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kubetrial_format::LoadError;
use walkdir::WalkDir;

use crate::Result;

/// `root` and the folders below it. Hidden ones are searched too, as tests are often kept in one.
pub fn below(root: &Path) -> Result<Vec<PathBuf>> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let is_a_tools = [".git", "node_modules"].iter().any(|name| entry.file_name() == *name);
        entry.depth() == 0 || entry.file_type().is_dir() && !is_a_tools
    };
    let unreadable = |error: walkdir::Error| LoadError::in_file(error.path().unwrap_or(root), error.to_string());
    let walk = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_searched);
    walk.map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(unreadable)).collect()
}

/// The nearest file of one of these names, in `dir` or above it within its repository.
pub fn nearest(dir: &Path, names: &[&str]) -> Option<PathBuf> {
    let folders = dir.ancestors().take_while_inclusive(|folder| !folder.join(".git").exists());
    folders.cartesian_product(names).map(|(folder, name)| folder.join(name)).find(|file| file.is_file())
}

/// The deepest folder that has all of these below it.
pub fn common<'a>(dirs: impl Iterator<Item = &'a Path>) -> PathBuf {
    let parents = dirs.map(|dir| visible(dir).parent().unwrap_or(dir));
    let shared = parents.reduce(|shared, dir| shared.ancestors().find(|above| dir.starts_with(above)).unwrap_or(dir));
    shared.map(Path::to_owned).unwrap_or_default()
}

fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// `policy/.chainsaw-test` is the test of `policy`.
fn visible(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| !dir.file_name().is_some_and(is_hidden)).unwrap_or(dir)
}

/// Hidden folders are no part of it, as kubetrial would not search them.
pub fn test_name(dir: &Path, base: &Path, title: Option<&str>) -> String {
    let folders = dir.strip_prefix(base).unwrap_or(dir).iter().filter(|name| !is_hidden(name));
    let parts = folders.map(|name| name.to_string_lossy()).chain(title.map(Into::into));
    Some(parts.map(|part| file_name(&part)).join("/")).filter(|name| !name.is_empty()).unwrap_or("test".into())
}

/// A name that is one visible part of a path, whatever the text.
pub fn file_name(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-");
    let name: String = name.trim_matches(['.', '-']).chars().take(50).collect();
    if name.is_empty() { "test".to_owned() } else { name }
}

/// `name`, or else `name-2` and so on.
pub fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut names = (1..).map(|number| if number == 1 { name.to_owned() } else { format!("{name}-{number}") });
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// A path as a file in `dir` writes it.
pub fn relative(path: &Path, dir: &Path) -> String {
    let relative = pathdiff::diff_paths(path, dir).unwrap_or_else(|| path.to_owned());
    if relative.as_os_str().is_empty() { ".".to_owned() } else { relative.to_string_lossy().into_owned() }
}
