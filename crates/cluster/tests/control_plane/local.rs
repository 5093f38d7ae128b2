use std::path::Path;

use kubetrial_cluster::binaries::{DEFAULT_VERSION, Servers};
use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane, ProgramSpec};
use rstest::rstest;
use rustix::process::{Pid, Signal};

use crate::every_backend::{run_programs, see_a_program_die, start_with_options};
use crate::subject;
use crate::support::{Holder, assert_says, death, eventually, folder_of, nothing_left, processes_of, shell, start};

/// A program with one child in its process group, and one that has left it.
const FAMILY: &str = "sleep 600 & setsid sleep 601 & env; wait";

fn pids_of(component: &str, folder: &Path) -> Vec<Pid> {
    let is_it = |command: &str| command.split(" --").next().unwrap().ends_with(&format!("/{component}"));
    processes_of(folder).into_iter().filter(|(_, command)| is_it(command)).map(|(pid, _)| pid).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_runs_with_its_options_and_programs_and_leaves_nothing() {
    subject::play().await;
    let plane = start_with_options(ClusterSpec::default()).await;
    let folder = folder_of(&plane);
    assert_eq!(pids_of("kube-scheduler", &folder).len(), 1);

    let earlier = pids_of("kube-controller-manager", &folder);
    assert!(plane.capabilities().restarts_controllers);
    plane.restart_controllers().await.unwrap();
    let later = eventually(async || match pids_of("kube-controller-manager", &folder) {
        pids if pids.is_empty() => Err("no controller manager".into()),
        pids => Ok(pids),
    });
    assert!(matches!(later.await[..], [pid] if !earlier.contains(&pid)));

    let family = plane.prepare_program(shell(FAMILY)).await.unwrap();
    let deaf = plane.prepare_program(ProgramSpec { serves_webhooks: true, ..shell("sleep 600") }).await.unwrap();
    let (family_start, deaf_start, (), ()) = tokio::join!(
        family.start(),
        deaf.start(),
        programs_that_fail_to_start_say_why(&plane),
        run_programs(&plane, "subject", None)
    );
    family_start.unwrap();
    assert_says(&deaf_start.unwrap_err(), &["gone idle without serving its webhooks", "${{ webhookPort }}"]);
    see_a_program_die(&plane, "subject").await;

    plane.stop().await;
    assert!(!folder.exists());
    eventually(async || nothing_left(&folder)).await;
    assert_says(&family.start().await.unwrap_err(), &["has been stopped"]);
}

async fn programs_that_fail_to_start_say_why(plane: &ControlPlane) {
    let failure = async |spec| plane.prepare_program(spec).await.unwrap().start().await.unwrap_err();
    let quitter = shell("ls ${{ certDir }}; exit 3");
    assert_says(&failure(quitter.clone()).await, &["the program `sh` exited with code 3", "tls.key"]);
    assert_says(&failure(ProgramSpec { serves_webhooks: true, ..quitter }).await, &["exited with code 3"]);
    assert_says(&failure(shell("kill -9 $$")).await, &["was killed by signal 9. Its log is empty"]);

    let robbed = plane.prepare_program(ProgramSpec { serves_webhooks: true, ..shell("sleep 600") }).await.unwrap();
    let stranger = std::net::TcpListener::bind(robbed.webhook_url().trim_start_matches("https://")).unwrap();
    assert_says(&robbed.start().await.unwrap_err(), &["something else has taken port"]);
    let twin = ProgramSpec { webhook_port: Some(stranger.local_addr().unwrap().port()), ..shell("true") };
    assert_says(&plane.prepare_program(twin).await.err().unwrap(), &["two programs of this suite"]);
}

#[rstest]
#[tokio::test]
async fn the_death_of_a_component_is_seen(
    #[values("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")] component: &str,
) {
    let plane = start(&ClusterSpec::default()).await;
    tokio::try_join!(plane.start_scheduler(), plane.start_controllers()).unwrap();
    let folder = folder_of(&plane);
    let pid = eventually(async || pids_of(component, &folder).pop().ok_or(format!("no {component}"))).await;
    rustix::process::kill_process(pid, Signal::KILL).unwrap();

    let (first, second) = tokio::join!(death(&plane), death(&plane));
    assert_says(&first, &[&format!("{component} was killed by signal 9")]);
    assert_eq!(first.to_string(), second.to_string());
    // Dropping cleans up as `stop` does.
    drop(plane);
    eventually(async || nothing_left(&folder)).await;
}

#[tokio::test]
async fn the_users_settings_do_not_leak_in_and_nothing_outlives_sigkill() {
    if Holder::is_this_process() {
        let plane = start(&ClusterSpec::default()).await;
        tokio::try_join!(plane.start_scheduler(), plane.start_controllers()).unwrap();
        let family = plane.prepare_program(shell(FAMILY)).await.unwrap();
        family.start().await.unwrap();
        Holder::hold(&plane);
    }
    // The holder's proxy leads nowhere, so it could not download.
    ClusterSpec::default().prepare().unwrap();
    let holder = Holder::spawn();
    let has_detached = async || {
        let processes = processes_of(&holder.folder);
        processes.iter().any(|(_, command)| command == "sleep 601 ").then_some(processes).ok_or("no child".into())
    };
    for (pid, command) in eventually(has_detached).await {
        let variables = std::fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
        let variables = String::from_utf8_lossy(&variables);
        let leaks = ["127.0.0.1:0", "KUBECONFIG=/nowhere", "KUBERNETES_SERVICE_HOST"];
        assert!(command.contains("janitor") || !leaks.iter().any(|leak| variables.contains(leak)), "{command}");
    }
    let folder = holder.signal(Signal::KILL);
    eventually(async || nothing_left(&folder)).await;
}

#[tokio::test]
async fn a_failed_start_shows_the_guilty_log() {
    let failure = async |spec| ControlPlane::start(&spec, axum::Router::new()).await.err().unwrap();
    let gate = ClusterSpec { feature_gates: [("Teleport".into(), true)].into(), ..Default::default() };
    assert_says(&failure(gate).await, &["kube-apiserver exited with code 1", "unrecognized feature gate: Teleport"]);
    let plugin = ClusterSpec { admission_plugins: vec!["Bouncer".into()], ..Default::default() };
    assert_says(&failure(plugin).await, &["kube-apiserver exited with code 1", "\\\"Bouncer\\\" is unknown"]);

    let dir = tempfile::tempdir().unwrap();
    let own = ClusterSpec { bin_dir: Some(dir.path().to_owned()), ..Default::default() };
    assert_says(&failure(own.clone()).await, &["--bin-dir has no usable etcd"]);
    let servers = Servers::of_release(DEFAULT_VERSION).unwrap();
    for program in &servers.all()[1..] {
        std::os::unix::fs::symlink(program, dir.path().join(program.file_name().unwrap())).unwrap();
    }
    std::os::unix::fs::symlink(&servers.scheduler, dir.path().join("etcd")).unwrap();
    assert_says(&failure(own.clone()).await, &["etcd exited with code 1", "unknown flag: --data-dir"]);
    let older = ClusterSpec { version: Some("1.31".into()), ..own };
    assert_says(&failure(older).await, &["1.31 is asked for, but --bin-dir has 1.34.3"]);
}

#[tokio::test]
async fn a_scheduler_that_waits_for_an_unserved_api_is_named() {
    let plane =
        start(&ClusterSpec { feature_gates: [("DRADeviceTaints".into(), true)].into(), ..Default::default() }).await;
    plane.start_scheduler().await.unwrap();
    let error = death(&plane).await;
    plane.stop().await;
    assert_says(&error, &["kube-scheduler cannot start", "DeviceTaintRule at version v1alpha3", "runtimeConfig"]);
}
