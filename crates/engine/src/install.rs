//! Applies a suite's `install` and starts its programs, in order, so that no case meets a half-installed cluster.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use itertools::Itertools;
use kubetrial_cluster::control_plane::{Program, ProgramSpec, Workload};
use kubetrial_model::{
    Failure, HelmSource, Install, Json, Key, Launch, Located, Location, Manifest, Source, SourcePart, Webhooks, kind,
};
use serde_json::Value;

use crate::actor::writer::{Purpose, Writer};
use crate::cluster::Cluster;
use crate::cluster::existing;
use crate::plan::SuitePlan;
use crate::programs::Roster;
use crate::runs::{self, LiveWebhooks};
use crate::secrets::Secrets;
use crate::webhooks::{self, Routes};
use crate::{render, stand_in};

pub struct Installed {
    pub programs: Vec<InstalledProgram>,
    pub roster: Roster,
    pub started: Instant,
    pub routes: Routes,
    /// Of the objects that it made.
    pub uids: HashSet<String>,
    /// It has some, or the cluster is one that exists and has its own.
    pub has_workloads: bool,
    /// A policy reads the request's namespace from a cache, and has no other way to find a new one.
    pub reads_namespaces: bool,
    pub secrets: Secrets,
    pub limits: existing::Limits,
}

pub struct InstalledProgram {
    pub program: Program,
    pub entry: kubetrial_model::Program,
    /// No case has used it yet.
    pub is_fresh: AtomicBool,
    pub webhooks: LiveWebhooks,
}

impl InstalledProgram {
    /// Starts it again, and returns once it is ready.
    pub async fn restart(&self, cluster: &Cluster) -> Result<(), Failure> {
        runs::start_program(cluster, &self.program, &self.webhooks).await
    }

    /// A program that only serves webhooks has nothing to do once a request is answered.
    pub fn is_controller(&self) -> bool {
        self.entry.runs.is_some() || self.entry.webhooks == Webhooks::None || self.program.traffic().has_watched()
    }

    /// For messages.
    pub fn name(&self) -> String {
        match (&self.entry.runs, &self.entry.launch) {
            (Some(runs), _) => runs.workload.to_string(),
            (None, Launch::Container { image, .. }) => image.clone(),
            (None, Launch::Process { command, .. }) => {
                let words = command.iter().filter(|word| !word.starts_with(['-', '$'])).take(2);
                words
                    .map(|word| format!("{:.30}", word.rsplit('/').next().unwrap_or(word).replace('\n', " ")))
                    .join(" ")
            }
        }
    }
}

impl Installed {
    pub fn has_programs(&self) -> bool {
        !self.programs.is_empty()
    }

    pub fn restarts_programs(&self) -> bool {
        self.programs.iter().any(|running| running.entry.restart)
    }
}

fn manifests(plan: &SuitePlan) -> impl Iterator<Item = (usize, &Manifest)> {
    plan.install.iter().enumerate().flat_map(|(index, entry)| {
        let manifests = if let Install::Objects(manifests) = &entry.value { manifests.as_slice() } else { &[] };
        manifests.iter().map(move |manifest| (index, manifest))
    })
}

/// `crds_are_in` is called once no CRD is left to install.
pub async fn run(cluster: &Cluster, plan: &SuitePlan, crds_are_in: impl FnOnce()) -> Result<Installed, Failure> {
    let limits = existing::Limits::of(cluster, plan).await?;
    let nothing = SuitePlan { cluster: plan.cluster.clone(), install: Vec::new(), charts: Vec::new() };
    let plan = if limits.ignores_suite() { &nothing } else { plan };
    if cluster.is_existing() {
        existing::install::check_names(cluster, plan).await?;
    }
    let (mut programs, started) = (Vec::new(), Instant::now());
    for (index, entry) in plan.install.iter().enumerate() {
        if let Install::Program(program) = &entry.value {
            let workload = stand_in::find(&plan.install, index)?.map(|found| found.workload);
            let prepared = cluster
                .plane
                .prepare_program(build_program_spec(program, workload))
                .await
                .map_err(|error| Failure::from(error).at(&entry.at))?;
            programs.push((index, program, &entry.at, prepared));
        }
    }
    let routes = route(plan, &programs, cluster.is_existing())?;

    let mut installed_programs = Vec::new();
    let mut crds_are_in = Some(crds_are_in);
    let is_crd = |manifest: &Manifest| kind::CRD.describes(&manifest.object);
    let last_crd = manifests(plan).filter(|(_, manifest)| is_crd(manifest)).map(|(index, _)| index).max();
    let mut writer = Writer::new(cluster, &routes, "default", true);
    let mut waiting: Vec<(usize, Manifest)> = Vec::new();
    let mut plan = Cow::Borrowed(plan);
    for index in 0..plan.install.len() {
        let charts = plan.charts.iter().filter(|(entry, _)| *entry == index).map(|(_, chart)| chart.clone());
        let charts = charts.collect_vec();
        if !charts.is_empty() || !matches!(&plan.install[index].value, Install::Objects(all) if all.iter().all(is_crd))
        {
            cluster.plane.await_bootstrap().await?;
        }
        for chart in charts {
            writer.establish_crds().await?;
            render_again(cluster, plan.to_mut(), index, chart, &routes).await?;
        }
        if let Install::Objects(manifests) = &plan.install[index].value {
            let mut now = Vec::new();
            for manifest in manifests {
                let starts = webhooks::servers(&manifest.object)
                    .into_iter()
                    .filter_map(|server| server_of(&server, index, &programs));
                match starts.map(|program| program.0).max().filter(|start| *start > index) {
                    Some(start) if webhooks::blocks_requests(&manifest.object) => {
                        waiting.push((start, manifest.clone()))
                    }
                    _ => now.push(manifest.clone()),
                }
            }
            writer.set_up(&now, Purpose::Install).await?;
            if cluster.is_existing() {
                existing::install::await_containers(cluster, &writer.created.made).await?;
            }
        }
        if last_crd.is_none_or(|last| index >= last)
            && let Some(crds_are_in) = crds_are_in.take()
        {
            writer.establish_crds().await?;
            crds_are_in();
        }
        if let Some((_, entry, at, program)) = programs.iter().find(|program| program.0 == index) {
            runs::create_pod(cluster, &plan, index, program, &mut writer).await?;
            let due: Vec<Manifest> =
                waiting.extract_if(.., |(start, _)| *start == index).map(|(_, manifest)| manifest).collect();
            writer.set_up(&due, Purpose::Install).await?;
            writer.establish_crds().await?;
            let webhooks = LiveWebhooks::new(list_converted_crds(&plan, program));
            let installed =
                InstalledProgram { program: program.clone(), entry: (*entry).clone(), is_fresh: true.into(), webhooks };
            installed.restart(cluster).await.map_err(|failure| failure.at(at))?;
            installed_programs.push(installed);
        }
    }
    crds_are_in.into_iter().for_each(|call| call());
    let watch = async {
        if !programs.is_empty() {
            cluster.catalog.rediscover().await?;
            cluster.watch_everything().await?;
        }
        Ok(())
    };
    futures::try_join!(writer.propagate(), watch)?;
    // A hook may have had the controllers started before the last CRD.
    cluster.renew_controllers().await?;

    let objects = || manifests(&plan).map(|(_, manifest)| &manifest.object);
    let (secrets, uids) = (writer.created.secrets, writer.created.uids);
    Ok(Installed {
        programs: installed_programs,
        has_workloads: cluster.is_existing()
            || objects()
                .filter(|object| !stand_in::is_parked(object))
                .any(|object| kind::WORKLOADS.iter().any(|kind| kind.describes(object))),
        reads_namespaces: objects()
            .any(|object| object.group() == kind::ADMISSION && object.to_string().contains("namespaceObject")),
        secrets,
        limits,
        roster: Roster::default(),
        started,
        uids,
        routes,
    })
}

/// Replaces a chart's objects in the entry at `index`, now that it can see the cluster and all that stands above it.
async fn render_again(
    cluster: &Cluster,
    plan: &mut SuitePlan,
    index: usize,
    Located { value: chart, at }: Located<HelmSource>,
    routes: &Routes,
) -> Result<(), Failure> {
    cluster.catalog.rediscover().await?;
    let Install::Objects(manifests) = &mut plan.install[index].value else { return Ok(()) };
    let is_its = |manifest: &Manifest| manifest.at == at;
    let place = manifests.iter().position(is_its).unwrap_or(manifests.len());
    let (mut info, bin_dir) = (cluster.info(), plan.cluster.bin_dir.clone());
    info.api_versions.extend(manifests[..place].iter().flat_map(render::api_versions_of));
    let parts = vec![Located { value: SourcePart::Helm(chart), at: at.clone() }];
    let source = Source { parts, patch: None, at: at.clone() };
    let rendered = tokio::task::spawn_blocking(move || {
        render::source(&source, &render::Context { namespace: "default", cluster: &info, bin_dir: bin_dir.as_deref() })
    });
    let rendered = rendered.await.map_err(|error| Failure::cluster(error.to_string()))??;
    let objects = render::set_up_objects(rendered, "install")?;
    manifests.retain(|manifest| !is_its(manifest));
    manifests.splice(place..place, objects);
    stand_in::arrange(&mut plan.install)?;
    if !cluster.is_existing() {
        stand_in::disable_conversion_webhooks(&mut plan.install);
    }
    self::manifests(plan).try_for_each(|(_, manifest)| require_server(manifest, routes))
}

/// A program's index in `install`, its entry there, and its handle.
type PreparedProgram<'a> = (usize, &'a kubetrial_model::Program, &'a Location, Program);

/// The program that names this server; else the next below with `webhooks: true`; else the nearest above.
fn server_of<'a>(
    server: &str,
    installed_at: usize,
    programs: &'a [PreparedProgram<'a>],
) -> Option<&'a PreparedProgram<'a>> {
    let names_it = |program: &&PreparedProgram| matches!(&program.1.webhooks, Webhooks::Services(names) if names.iter().any(|name| name == server));
    let serving_all = || programs.iter().filter(|program| program.1.webhooks == Webhooks::All);
    let next = || serving_all().find(|program| program.0 > installed_at);
    programs.iter().find(names_it).or_else(next).or_else(|| serving_all().next_back())
}

fn route(plan: &SuitePlan, programs: &[PreparedProgram], runs_containers: bool) -> Result<Routes, Failure> {
    let (mut routes, mut used, mut known) = (Routes::default(), BTreeSet::new(), BTreeSet::new());
    let mut pod_services = BTreeSet::new();
    for (index, _, _, program) in programs.iter().filter(|_| !runs_containers) {
        let Some(found) = stand_in::find(&plan.install, *index)? else { continue };
        found.api_services.iter().for_each(|name| routes.add(name.clone(), program, true));
        pod_services.extend(found.webhook_services.into_iter().map(|name| (*index, name)));
    }
    for (index, manifest) in manifests(plan) {
        for server in webhooks::servers(&manifest.object) {
            if let Some(program) = server_of(&server, index, programs) {
                used.insert(program.0);
                routes.add(server.clone(), &program.3, pod_services.contains(&(program.0, server.clone())));
            } else if runs_containers {
                routes.leave(server.clone());
            }
            known.insert(server);
        }
        require_server(manifest, &routes)?;
    }
    for (index, program, at, _) in programs {
        let unknown = match &program.webhooks {
            Webhooks::All if !used.contains(index) => {
                "it has `webhooks: true`, but no webhook is installed for it".to_owned()
            }
            Webhooks::Services(names) => match names.iter().find(|name| !known.contains(*name)) {
                Some(name) => format!("no installed webhook calls the Service {name}"),
                None => continue,
            },
            _ => continue,
        };
        let known = Vec::from_iter(known).join(", ");
        let detail = if known.is_empty() {
            "Install its webhook configuration above it.".to_owned()
        } else {
            format!("They call: {known}")
        };
        return Err(Failure::cluster(format!("install: this program would never be asked: {unknown}"))
            .detail(detail)
            .at(at));
    }
    Ok(routes)
}

fn require_server(Manifest { object, at, .. }: &Manifest, routes: &Routes) -> Result<(), Failure> {
    let never_converts = kind::CRD.describes(object) && object["spec"]["versions"].items().len() < 2;
    if let Some(server) = routes.unserved(object).filter(|_| !never_converts) {
        let advice = if kind::API_SERVICE.describes(object) {
            "It would break discovery for the whole cluster. Leave it out with `exclude`, or add a program that `runs` its server."
        } else {
            "It would block the cluster. Leave it out of `install`, or add its server there: \
                 a `process` or `container` with `webhooks: true`."
        };
        let summary = format!("install: {}/{} calls {server}, which no program serves", object.kind(), object.name());
        return Err(Failure::cluster(summary).detail(advice).at(at));
    }
    Ok(())
}

/// The installed CRDs whose conversion webhook calls the pod of `program`.
fn list_converted_crds(plan: &SuitePlan, program: &Program) -> Vec<Key> {
    let calls_pod = |crd: &&Value| {
        let service = &crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
        program.pod().is_some_and(|pod| pod.resolve_service_reference(service).is_some())
    };
    stand_in::objects(&plan.install).filter(calls_pod).map(|crd| kind::CRD.key_of(crd)).collect()
}

fn build_program_spec(program: &kubetrial_model::Program, workload: Option<Workload>) -> ProgramSpec {
    ProgramSpec {
        launch: program.launch.clone(),
        env: program.env.clone(),
        serves_webhooks: program.webhooks != Webhooks::None,
        webhook_port: program.webhook_port,
        workload,
    }
}
