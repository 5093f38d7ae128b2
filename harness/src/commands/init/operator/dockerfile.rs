//! Reads what a Dockerfile's last stage puts into an image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parse_dockerfile::{Command, Instruction, Source};

/// What an operator may expect of its image.
#[derive(Default)]
pub struct Image {
    /// `ENTRYPOINT`, or else `CMD`.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files and directories of the build context, by their path in the image.
    pub files: BTreeMap<String, PathBuf>,
    /// Set if files are copied to paths relative to it, which the operator may then use.
    pub working_directory: Option<String>,
}

/// `context` is the directory that `COPY` reads from. `None` if the file cannot be parsed.
pub fn read_image(text: &str, context: &Path) -> Option<Image> {
    let dockerfile = parse_dockerfile::parse(text).ok()?;
    let mut image = Image::default();
    let mut working_directory = PathBuf::from("/");
    let mut default_command = Vec::new();
    for instruction in dockerfile.stages().last()?.instructions {
        match instruction {
            Instruction::Workdir(workdir) => working_directory.push(&*workdir.arguments.value),
            Instruction::Entrypoint(entrypoint) => image.command = split_command(&entrypoint.arguments),
            Instruction::Cmd(cmd) => default_command = split_command(&cmd.arguments),
            Instruction::Env(env) => image.env.extend(parse_variables(&env.arguments.value)),
            Instruction::Copy(copy) => {
                let is_from_stage = copy.options.iter().any(|flag| flag.name.value == "from");
                for source in &copy.src {
                    let Source::Path(source) = source else { continue };
                    let Some(source) = find_source(&source.value, is_from_stage, context) else { continue };
                    let mut target = working_directory.join(&*copy.dest.value);
                    if source.is_file() && (copy.dest.value.ends_with(['/', '.']) || copy.src.len() > 1) {
                        target.extend(source.file_name());
                    }
                    if Path::new(&*copy.dest.value).is_relative() {
                        image.working_directory = Some(normalize_path(&working_directory));
                    }
                    image.files.insert(normalize_path(&target), source);
                }
            }
            _ => {}
        }
    }
    if image.command.is_empty() {
        image.command = default_command;
    }
    image.files.retain(|target, _| !target.contains('$') && !target.to_lowercase().contains("license"));
    image.working_directory.take_if(|_| image.files.is_empty());
    Some(image)
}

/// A builder stage holds the context below a directory of its own, such as `/workspace`. Its executables are left out.
fn find_source(source: &str, is_from_stage: bool, context: &Path) -> Option<PathBuf> {
    let names: Vec<&str> = source.split('/').filter(|name| !["", "."].contains(name)).collect();
    let skipped_counts = if is_from_stage { 1..names.len() } else { 0..1 };
    let mut candidates = skipped_counts.map(|count| context.join(names[count..].join("/")));
    let path: PathBuf = candidates.find(|path| path.exists())?.components().collect();
    let is_binary = path.is_file()
        && (path.extension().is_none() && is_from_stage || path.parent().is_some_and(|parent| parent.ends_with("bin")));
    (!is_binary && !path.ends_with("bin")).then_some(path)
}

fn normalize_path(path: &Path) -> String {
    path.components().collect::<PathBuf>().to_string_lossy().into_owned()
}

fn split_command(command: &Command) -> Vec<String> {
    match command {
        Command::Exec(words) => words.value.iter().map(|word| word.value.to_string()).collect(),
        Command::Shell(line) => shlex::split(line.value).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Leaves out what refers to build arguments, and what describes the image's own directories.
fn parse_variables(arguments: &str) -> Vec<(String, String)> {
    let words = shlex::split(arguments).unwrap_or_default();
    let mut variables: Vec<_> = match &words[..] {
        [name, values @ ..] if !name.contains('=') => vec![(name.clone(), values.join(" "))],
        _ => words
            .iter()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
    };
    variables
        .retain(|(name, value)| !value.contains('$') && !["PATH", "HOME", "LD_LIBRARY_PATH"].contains(&name.as_str()));
    variables
}
