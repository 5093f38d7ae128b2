//! Renders sources into objects. This runs in the test process, which alone reads the user's files and runs their
//! commands; only the charts of an `install` are rendered again beside the cluster. Every function here blocks.

mod helm;
mod patch;
mod process;
mod program;

use std::path::{Path, PathBuf};
use std::process::Command;

use kubetrial_cluster::binaries::{self, Tool};
use kubetrial_cluster::control_plane::ClusterSpec;
use kubetrial_format::{TextFile, flatten_lists, manifest_files, not_found, parse_manifests};
use kubetrial_model::{
    Action, CommandSource, Exclusions, Failure, FailureKind, HelmSource, Install, Json, Located, Location, Manifest,
    Ran, Run, Scenario, Source, SourcePart, Suite, Webhooks,
};
use serde_json::Value;

pub use self::helm::api_versions_of;
use crate::plan::{ClusterInfo, Rendered, SuitePlan};

pub struct Context<'a> {
    /// Helm's release namespace, unless the source names one.
    pub namespace: &'a str,
    pub cluster: &'a ClusterInfo,
    pub bin_dir: Option<&'a Path>,
}

/// Renders a source whose turn has come: a chart's `lookup` reads the cluster as it is now.
pub fn source(source: &Source, context: &Context) -> Result<Rendered, Failure> {
    Renderer { is_due: true, ..Renderer::new(context) }.source(source)
}

/// The same for objects that will only be read, which spares a large chart the measuring of its release.
pub fn preview_source(source: &Source, context: &Context) -> Result<Rendered, Failure> {
    Renderer { is_due: true, is_preview: true, ..Renderer::new(context) }.source(source)
}

/// The values that a chart is given, with its files and its `set` merged by Helm.
pub fn given_values(chart: &HelmSource, context: &Context) -> Result<Value, Failure> {
    helm::Chart::new(chart, &Location::default(), context, &[], false)?.given_values()
}

/// So that each chart of a list can look up what stands above it.
pub(crate) fn split_before_charts(source: &Source) -> Vec<Source> {
    let runs = source.parts.chunk_by(|_, next| !matches!(next.value, SourcePart::Helm(_)));
    runs.map(|parts| Source { parts: parts.to_vec(), patch: None, at: source.at.clone() }).collect()
}

/// For a source that is not on trial, and so may not refuse.
pub(crate) fn set_up_objects(rendered: Rendered, key: &str) -> Result<Vec<Manifest>, Failure> {
    match rendered {
        Rendered::Objects(objects) => Ok(objects),
        Rendered::Refused { program, code, stderr, at } => {
            Err(Failure::scenario(format!("`{key}` could not be rendered: {program} exited with {code}"))
                .note(process::tail(&stderr))
                .at(&at))
        }
        Rendered::Later(_) => unreachable!("only `scenario` puts a source off"),
    }
}

/// Runs the program of a step, which starts as that of a `command` source does.
pub fn run(Run { program, timeout }: &Run, context: &Context) -> Result<Ran, Failure> {
    must_exist(&program.dir)?;
    let (name, command) = users_command(program, context)?;
    process::run_step(name, command, program.stdin.as_deref(), *timeout)
}

/// Fills in the namespace and renders a case's sources, up to the first command or chart that could see its work.
pub fn scenario(scenario: &Scenario<Source>, context: &Context) -> Result<Scenario<Rendered>, Failure> {
    let Scenario { at, description, links, tags, requires, nodes, namespace, given, steps } =
        scenario.in_namespace(context.namespace);
    let mut renderer = Renderer::new(context);
    let given = given.map(|given| match renderer.ahead(given, true)? {
        later @ Rendered::Later(_) => Ok(later),
        rendered => set_up_objects(rendered, "given").map(Rendered::Objects),
    });
    let given = given.transpose()?;
    let has_set_up = given.is_some() || !nodes.is_empty() || namespace != Default::default();
    let is_command = |part: &Located<SourcePart>| matches!(part.value, SourcePart::Command(_));
    let is_upgrade =
        |part: &Located<SourcePart>| matches!(&part.value, SourcePart::Helm(it) if !it.upgrades.is_empty());
    let mut is_later = matches!(given, Some(Rendered::Later(_)));
    let steps = steps.into_iter().enumerate().map(|(index, step)| {
        is_later |= matches!(step.action, Action::Run(_));
        step.map_source(|source| {
            // A source after a command may read a file that the command has written.
            is_later |= (has_set_up || index > 0) && source.parts.iter().any(is_command);
            if is_later || source.parts.iter().any(is_upgrade) {
                is_later = true;
                return Ok::<_, Failure>(Rendered::Later(source));
            }
            let rendered = renderer.ahead(source, index == 0 && given.is_none())?;
            is_later = matches!(rendered, Rendered::Later(_));
            Ok(rendered)
        })
    });
    let steps = steps.collect::<Result<_, _>>()?;
    Ok(Scenario { at, description, links, tags, requires, nodes, namespace, given, steps })
}

/// Renders a suite's install, before any cluster is up, and resolves its programs.
pub fn suite(suite: &Suite, cluster: ClusterSpec) -> Result<SuitePlan, Failure> {
    let info = ClusterInfo { version: cluster.expected_version()?, helm: cluster.helm, ..ClusterInfo::default() };
    let context = Context { namespace: "default", cluster: &info, bin_dir: cluster.bin_dir.as_deref() };
    let mut renderer = Renderer::new(&context);
    // These are matched to the install's objects before any cluster is up.
    renderer.spares_charts = !suite.install.iter().any(|entry| {
        matches!(&entry.value, Install::Program(program) if program.runs.is_some() || program.webhooks != Webhooks::None)
    });
    let mut charts = Vec::new();
    let install = suite.install.iter().enumerate().map(|(index, entry)| {
        let value = match &entry.value {
            Install::Objects(source) => {
                charts.extend(source.parts.iter().filter_map(|part| match &part.value {
                    SourcePart::Helm(chart) => Some((index, Located { value: chart.clone(), at: part.at.clone() })),
                    _ => None,
                }));
                renderer.source(source).and_then(|it| set_up_objects(it, "install")).map(Install::Objects)
            }
            Install::Program(entry) => program::resolve_program(entry, context.bin_dir).map(Install::Program),
        };
        let value = value.map_err(|failure| failure.at(&entry.at).blaming(FailureKind::Cluster))?;
        Ok(Located { value, at: entry.at.clone() })
    });
    let mut install = install.collect::<Result<Vec<_>, Failure>>()?;
    let mut notes = crate::stand_in::arrange(&mut install)?;
    if cluster.context.is_none() {
        notes.extend(crate::stand_in::disable_conversion_webhooks(&mut install));
    }
    for note in notes {
        eprintln!("note: {}: {note}", suite.name);
    }
    Ok(SuitePlan { cluster, install, charts })
}

/// Finds what is wrong with a case's sources without a cluster, and without starting a program:
/// it reads files, applies patches, and looks for charts and overlays.
pub fn check_scenario(scenario: &Scenario<Source>) -> Result<(), Failure> {
    scenario.in_namespace("default").sources().try_for_each(check_source)
}

/// The same for a suite's install. Its programs need not be built yet.
pub fn check_suite(suite: &Suite) -> Result<(), Failure> {
    if let Some(config) = &suite.cluster.admission_config {
        must_exist(config).map_err(|failure| failure.at(&Location { file: suite.file.clone(), line: 1, column: 1 }))?;
    }
    suite.install.iter().try_for_each(|entry| match &entry.value {
        Install::Objects(source) => check_source(source),
        Install::Program(entry) => program::check_paths(entry),
    })
}

fn check_source(source: &Source) -> Result<(), Failure> {
    let is_edited =
        source.patch.is_some() || source.parts.iter().any(|part| matches!(part.value, SourcePart::Exclude { .. }));
    let mut objects = Some(Vec::new());
    let mut part_offsets = Vec::new();
    for part in &source.parts {
        part_offsets.push(objects.as_ref().map_or(0, Vec::len));
        let read = match &part.value {
            // Loading has checked all of it, which spares a copy.
            SourcePart::Inline(object) if !is_edited && !object.kind().ends_with("List") => Ok(None),
            SourcePart::Inline(_) | SourcePart::File(_) => read(part).map(Some),
            SourcePart::Helm(chart) => helm::check_paths(chart).map(|()| None),
            SourcePart::Kustomize(dir) => must_exist(dir).map(|()| None),
            SourcePart::Command(_) => Ok(None),
            SourcePart::Exclude { part_count, exclusions } => {
                let offset = part_offsets[part_offsets.len() - 1 - part_count];
                objects.iter_mut().try_for_each(|objects| exclude_objects(objects, offset, exclusions))?;
                continue;
            }
        };
        let read = read.map_err(|failure| failure.at(&part.at))?;
        objects = objects.zip(read).map(|(mut objects, read)| {
            objects.extend(read);
            objects
        });
    }
    source.patch.as_ref().zip(objects).map_or(Ok(()), |(edit, mut objects)| patch::apply(edit, &mut objects))
}

/// Renders sources in order, so that a chart knows of the CRDs that come before it.
struct Renderer<'a> {
    context: &'a Context<'a>,
    added_api_versions: Vec<String>,
    /// The cluster is as the source will find it.
    is_due: bool,
    /// The objects will not be installed.
    is_preview: bool,
    /// A chart that refuses, or gives nothing, may do otherwise once it sees a cluster.
    spares_charts: bool,
    /// The paths that charts have asked for.
    lookups: Vec<String>,
}

impl<'a> Renderer<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            added_api_versions: Vec::new(),
            is_due: false,
            is_preview: false,
            spares_charts: false,
            lookups: Vec::new(),
        }
    }

    /// Puts the source off if a chart looks something up. Many look only for a Secret of an earlier install, and
    /// there is none while the source `is_first` in a new namespace.
    fn ahead(&mut self, source: Source, is_first: bool) -> Result<Rendered, Failure> {
        self.lookups.clear();
        let rendered = self.source(&source);
        let secrets = kubetrial_model::kind::SECRET.collection(self.context.namespace);
        let finds_nothing = |path: &String| is_first && source.parts.len() == 1 && path.starts_with(&secrets);
        if self.lookups.iter().all(finds_nothing) { rendered } else { Ok(Rendered::Later(source)) }
    }

    fn source(&mut self, source: &Source) -> Result<Rendered, Failure> {
        let mut objects = Vec::new();
        let mut part_offsets = Vec::new();
        for part in &source.parts {
            part_offsets.push(objects.len());
            let rendered = match &part.value {
                SourcePart::Inline(_) | SourcePart::File(_) => read(part).map(Rendered::Objects),
                SourcePart::Helm(chart) => self.chart(chart, &part.at),
                SourcePart::Kustomize(dir) => kustomize(dir, &part.at, self.context).map(Rendered::Objects),
                SourcePart::Command(source) => command(source, &part.at, self.context),
                SourcePart::Exclude { part_count, exclusions } => {
                    exclude_objects(&mut objects, part_offsets[part_offsets.len() - 1 - part_count], exclusions)?;
                    continue;
                }
            };
            match rendered.map_err(|failure| failure.at(&part.at))? {
                Rendered::Objects(found) => {
                    self.added_api_versions.extend(found.iter().flat_map(api_versions_of));
                    objects.extend(found);
                }
                refused => return Ok(refused),
            }
        }
        if let Some(edit) = &source.patch {
            patch::apply(edit, &mut objects)?;
        }
        Ok(Rendered::Objects(objects))
    }

    fn chart(&mut self, source: &HelmSource, at: &Location) -> Result<Rendered, Failure> {
        let mut chart = helm::Chart::new(source, at, self.context, &self.added_api_versions, self.is_due)?;
        chart.is_preview = self.is_preview;
        let rendered = chart.render();
        self.lookups.append(&mut chart.lookups);
        match rendered? {
            Rendered::Refused { .. } if self.spares_charts => Ok(Rendered::Objects(Vec::new())),
            Rendered::Objects(objects) if objects.is_empty() && !self.spares_charts => {
                Err(Failure::scenario("helm printed no object"))
            }
            // An upgrade, or a chart that has yet to see the cluster, may lack an excluded object.
            Rendered::Objects(mut objects) if self.spares_charts || !source.upgrades.is_empty() => {
                objects.retain(|manifest| !source.exclude.contains(&manifest.object));
                Ok(Rendered::Objects(objects))
            }
            Rendered::Objects(mut objects) => {
                exclude_objects(&mut objects, 0, &source.exclude).map(|()| Rendered::Objects(objects))
            }
            rendered => Ok(rendered),
        }
    }
}

/// Applies `exclusions` to the objects from the index `offset` on.
fn exclude_objects(objects: &mut Vec<Manifest>, offset: usize, exclusions: &Exclusions) -> Result<(), Failure> {
    let validation = exclusions.validate(objects[offset..].iter().map(|manifest| &manifest.object));
    validation.map_err(|error| Failure::scenario(error.value).at(&error.at))?;
    objects.extract_if(offset.., |manifest| exclusions.contains(&manifest.object)).for_each(drop);
    Ok(())
}

/// The objects of a source that needs no program.
fn read(part: &Located<SourcePart>) -> Result<Vec<Manifest>, Failure> {
    let mut objects = Vec::new();
    let mut name = "this list".to_owned();
    match &part.value {
        SourcePart::Inline(object) => objects = flatten_lists(Manifest::new(Value::clone(object), part.at.clone()))?,
        SourcePart::File(path) => {
            name = path.display().to_string();
            for file in manifest_files(path).map_err(Failure::scenario)? {
                objects.extend(parse_manifests(&TextFile::read(&file)?, &file)?);
            }
        }
        _ => {}
    }
    if objects.is_empty() { Err(Failure::scenario(format!("{name} holds no object"))) } else { Ok(objects) }
}

/// With its name.
fn users_command<'s>(source: &'s CommandSource, context: &Context) -> Result<(&'s str, Command), Failure> {
    let (name, program) = find_program(&source.command, &source.dir)?;
    let mut command = Command::new(program);
    // A program that reads a cluster gets the test's, never the user's own.
    let kubeconfig = Some(context.cluster.kubeconfig.as_path()).filter(|path| !path.as_os_str().is_empty());
    command.env("KUBECONFIG", kubeconfig.unwrap_or(Path::new("/dev/null")));
    command.args(&source.command[1..]).envs(&source.env).current_dir(&source.dir);
    Ok((name, command))
}

fn command(source: &CommandSource, at: &Location, context: &Context) -> Result<Rendered, Failure> {
    let (name, command) = users_command(source, context)?;
    let output = process::run(name, command, source.stdin.as_deref())?;
    if output.code == 0 { output.objects(at).map(Rendered::Objects) } else { Ok(output.refusal(at)) }
}

fn kustomize(dir: &Path, at: &Location, context: &Context) -> Result<Vec<Manifest>, Failure> {
    must_exist(dir)?;
    let is_its_file = dir.is_file() && dir.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"));
    let mut command = Command::new(tool(Tool::Kustomize, context)?);
    command.arg("build").arg(dir.parent().filter(|_| is_its_file).unwrap_or(dir));
    let output = process::run("kustomize", command, None)?;
    if output.code != 0 {
        return Err(
            Failure::scenario(format!("kustomize cannot build {}", dir.display())).note(process::tail(&output.stderr))
        );
    }
    output.objects(at)
}

/// The first word of a command, and the program that it names.
fn find_program<'a>(command: &'a [String], dir: &Path) -> Result<(&'a str, PathBuf), Failure> {
    let name = command.first().map_or("", String::as_str);
    binaries::find_program(name, dir).map(|program| (name, program)).map_err(|error| {
        let hint = "No shell reads a `command`: write it as a list of the program and each of its arguments.";
        Failure::scenario(error.to_string()).detail(if name.contains(' ') { hint } else { "" })
    })
}

fn tool(tool: Tool, context: &Context) -> Result<PathBuf, Failure> {
    binaries::tool(tool, context.bin_dir).map_err(|error| Failure::cluster(error.to_string()))
}

fn must_exist(path: &Path) -> Result<(), Failure> {
    if path.exists() { Ok(()) } else { Err(Failure::scenario(not_found(path))) }
}
