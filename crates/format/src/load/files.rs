//! Resolves paths, folders and globs to files. Finding none is an error, since an empty input would test nothing.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use kubetrial_model::did_you_mean;
use walkdir::{DirEntry, WalkDir};

use super::suite::FILE_NAMES;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// `path` from `dir`, without `.`, and without `..` where that leads to the same file.
pub(crate) fn resolve_path(dir: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in dir.join(path).components() {
        let can_leave = || resolved.file_name().is_some() && !resolved.is_symlink();
        if component == Component::ParentDir && can_leave() {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

/// Says that a path does not exist, and what lies near it.
pub fn not_found(path: &Path) -> String {
    let missing = path.ancestors().take_while(|part| !part.exists()).last().unwrap_or(path);
    let beside = missing.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
    let beside: Vec<String> = beside.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let name = missing.file_name().unwrap_or_default().to_string_lossy();
    let hint = match name.contains('\\') {
        true => "; separate folders with `/`".to_owned(),
        false => did_you_mean(&name, beside.iter().map(String::as_str)),
    };
    format!("there is no file {}{hint}", path.display())
}

pub(super) fn has_manifest_extension(file: &Path) -> bool {
    file.extension().is_some_and(|given| ["yaml", "yml", "json"].iter().any(|known| given.eq_ignore_ascii_case(known)))
}

/// The name before `.scenario.yaml`.
pub fn scenario_stem(file: &Path) -> Option<&OsStr> {
    let stem = Path::new(file.file_stem()?);
    (has_manifest_extension(file) && stem.extension()?.eq_ignore_ascii_case("scenario")).then(|| stem.file_stem())?
}

/// Files that lie among manifests without being any. They are read only when named.
fn is_skipped(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default();
    ["kustomization", "kustomizeconfig"].iter().any(|known| stem.eq_ignore_ascii_case(known))
        || FILE_NAMES.iter().any(|name| file.ends_with(name))
        || scenario_stem(file).is_some()
}

pub(super) fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The manifests that a file, folder or glob stands for, in order. Never empty.
pub fn manifest_files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if path.metadata().is_ok_and(|found| !found.is_dir()) {
        return Ok(vec![path.to_owned()]);
    }
    // What exists is no pattern, whatever brackets its name has.
    let base = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new(""));
    let pattern = path.strip_prefix(base).unwrap_or(path).to_string_lossy();
    Glob::new(if base.as_os_str().is_empty() { Path::new(".") } else { base }, &pattern)?.files()
}

/// A glob, a folder or a single file.
pub(super) struct Glob {
    /// The part before the first wildcard.
    base: PathBuf,
    rest: Rest,
}

enum Rest {
    File(PathBuf),
    /// As in kubectl, without its subfolders.
    Folder,
    Pattern(GlobMatcher),
}

impl Glob {
    pub fn new(dir: &Path, pattern: &str) -> Result<Self, String> {
        let whole = resolve_path(dir, pattern);
        let Some(wildcard) = pattern.find(WILDCARDS).filter(|_| !whole.exists()) else {
            return Ok(match whole.parent() {
                Some(parent) if !whole.is_dir() => Self { base: parent.to_owned(), rest: Rest::File(whole) },
                _ => Self { base: whole, rest: Rest::Folder },
            });
        };
        let (fixed, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let glob = GlobBuilder::new(rest).literal_separator(true).build().map_err(|error| error.to_string())?;
        Ok(Self { base: resolve_path(dir, fixed), rest: Rest::Pattern(glob.compile_matcher()) })
    }

    pub fn base(&self) -> &Path {
        &self.base
    }

    pub fn matches(&self, file: &Path) -> bool {
        match &self.rest {
            Rest::File(only) => file == only,
            Rest::Folder => file.starts_with(&self.base),
            Rest::Pattern(glob) => file.strip_prefix(&self.base).is_ok_and(|below| glob.is_match(below)),
        }
    }

    /// Whether it is about files that a glob leaves out anyway.
    pub fn names_skipped_files(&self) -> bool {
        match &self.rest {
            Rest::File(only) => is_skipped(only),
            Rest::Folder => false,
            Rest::Pattern(glob) => glob.glob().glob().contains("kustomiz") || is_skipped(glob.glob().glob().as_ref()),
        }
    }

    /// Never empty.
    pub fn files(&self) -> Result<Vec<PathBuf>, String> {
        let pattern = match &self.rest {
            Rest::File(only) if only.exists() => return Ok(vec![only.clone()]),
            Rest::File(only) => return Err(not_found(only)),
            Rest::Folder => "*",
            Rest::Pattern(glob) => glob.glob().glob(),
        };
        let depth = if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() + 1 };
        let walk = WalkDir::new(&self.base).min_depth(1).max_depth(depth).follow_links(true).sort_by_file_name();
        let mut files = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)).take_while(|_| self.base.is_dir()) {
            let file = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                Err(error) if error.loop_ancestor().is_some() => continue,
                // A broken link is an error when it is read, and only if it matches.
                Err(error) => match error.path().filter(|path| path.is_symlink()) {
                    Some(link) if link.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) => {
                        continue;
                    }
                    Some(link) => link.to_owned(),
                    None => return Err(error.to_string()),
                },
            };
            if self.matches(&file) && !is_skipped(&file) && (has_manifest_extension(&file) || !pattern.ends_with('*')) {
                if file.to_str().is_none() {
                    return Err(format!("the name of {} is not valid UTF-8; rename it", file.display()));
                }
                files.push(file);
            }
        }
        let base = self.base.display();
        match self.rest {
            _ if !files.is_empty() => Ok(files),
            Rest::Folder => Err(format!(
                "the folder {base} holds no .yaml, .yml or .json manifest; \
                 for its subfolders write a glob with `**`, and for a kustomization use `kustomize`"
            )),
            _ => Err(format!("the glob {base}/{pattern} matches no file")),
        }
    }
}
