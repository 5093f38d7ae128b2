//! The k3s backend, on its stand-in image, and programs in containers.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use kubetrial_cluster::binaries::{DEFAULT_VERSION, Servers};
use kubetrial_cluster::control_plane::{Backend, ClusterSpec, ControlPlane, image_id};
use rstest::rstest;
use rustix::process::Signal;

use crate::every_backend::{run_programs, see_a_program_die, start_with_options};
use crate::subject;
use crate::support::{Holder, assert_says, death, eventually, folder_of, nothing_left, processes_of, start};

const STAND_IN: &str = "kubetrial-k3s-stand-in";
const SUBJECT: &str = "kubetrial-test-subject";

fn output(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Builds both images, unless they are up to date.
fn k3s() -> ClusterSpec {
    let ci = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ci");
    output(ci.join("k3s-stand-in.sh"), &Servers::of_release(DEFAULT_VERSION).unwrap().all());
    output(ci.join("k3s-stand-in/image.sh"), &[SUBJECT.into(), std::env::current_exe().unwrap()]);
    ClusterSpec { backend: Backend::K3s, image: Some(STAND_IN.into()), ..Default::default() }
}

/// A line for each container of the cluster with this folder: its id, image, cluster and ports.
fn containers_of(folder: &Path) -> Vec<String> {
    let id = folder.to_str().unwrap().rsplit('-').next().unwrap();
    let format = r#"{{.ID}} {{.Image}} {{.Label "kubetrial.cluster"}} {{.Ports}}"#;
    output("docker", &["ps", "-a", "--format", format])
        .lines()
        .filter(|line| line.contains(id))
        .map(Into::into)
        .collect()
}

fn no_container_left(folder: &Path) -> Result<(), String> {
    let left = containers_of(folder);
    if left.is_empty() { nothing_left(folder) } else { Err(format!("containers are left: {left:?}")) }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn k3s_runs_with_its_options_and_programs_and_leaves_nothing() {
    subject::play().await;
    let plane = start_with_options(k3s()).await;
    let folder = folder_of(&plane);
    assert!(!plane.capabilities().restarts_controllers);
    run_programs(&plane, "process", None).await;
    run_programs(&plane, "container", Some(SUBJECT)).await;

    let containers = containers_of(&folder);
    assert_eq!(containers.len(), 2, "{containers:?}");
    assert!(containers.iter().all(|line| line.contains(" 127.0.0.1:") && !line.contains(',')), "{containers:?}");
    see_a_program_die(&plane, "container").await;
    plane.stop().await;
    assert_eq!(containers_of(&folder), [""; 0]);
    eventually(async || nothing_left(&folder)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn a_container_runs_against_the_local_backend() {
    subject::play().await;
    k3s();
    let plane = start(&ClusterSpec::default()).await;
    run_programs(&plane, "container", Some(SUBJECT)).await;
    let stand_in = plane.prepare_program(subject::spec("unused", Some(STAND_IN), true)).await.unwrap();
    assert_says(&stand_in.start().await.unwrap_err(), &["exited with code 1", "only the command 'server'"]);
    plane.stop().await;
    assert_eq!(containers_of(&folder_of(&plane)), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_death_of_k3s_is_seen() {
    let plane = start(&k3s()).await;
    let folder = folder_of(&plane);
    output("docker", &["kill", containers_of(&folder)[0].split(' ').next().unwrap()]);
    assert_says(&death(&plane).await, &["k3s (kubetrial-k3s-stand-in) exited with code 137"]);
    plane.stop().await;
    assert_eq!(containers_of(&folder), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_failed_start_of_k3s_says_why_and_leaves_no_container() {
    let failure = async |spec| ControlPlane::start(&spec, axum::Router::new()).await.err().unwrap();
    // Under a name of its own, this test's containers can be told from the others'.
    let alias = format!("{STAND_IN}:failing-{}", std::process::id());
    let spec = ClusterSpec { image: Some(alias.clone()), ..k3s() };
    output("docker", &["tag", STAND_IN, &alias]);
    let gate = failure(ClusterSpec { feature_gates: [("Teleport".into(), true)].into(), ..spec.clone() }).await;
    let version = failure(ClusterSpec { version: Some("1.31".into()), ..spec }).await;
    let images = output("docker", &["ps", "-a", "--format", "{{.Image}}"]);
    output("docker", &["rmi", &alias]);

    assert_says(&gate, &["exited with code 1", "unrecognized feature gate: Teleport"]);
    assert_says(&version, &["1.31 is asked for", "has 1.34.3"]);
    assert!(!images.contains(&alias), "{images}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn an_image_that_cannot_be_pulled_is_named() {
    let registry = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let image = format!("{}/k3s:none", registry.local_addr().unwrap());
    tokio::spawn(async { axum::serve(registry, axum::Router::new()).await });
    assert_eq!(image_id(&image).unwrap(), None);
    for backend in [Backend::K3s, Backend::Kind] {
        let error = ClusterSpec { backend, image: Some(image.clone()), ..Default::default() }.prepare().unwrap_err();
        assert_says(&error, &[&format!("Docker has no image {image}"), "name another with --image"]);
    }
}

#[test]
fn without_docker_the_error_says_what_to_do() {
    if Holder::is_this_process() {
        let error = ClusterSpec { backend: Backend::K3s, ..Default::default() }.prepare().unwrap_err();
        return assert_says(&error, &["Docker does not answer", "--backend local"]);
    }
    let home = tempfile::tempdir().unwrap();
    let run = Command::new(std::env::current_exe().unwrap())
        .args(crate::support::this_test())
        .env(subject::ROLE, "holder")
        .env("HOME", home.path())
        .env("DOCKER_HOST", format!("unix://{}/absent.sock", home.path().display()))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&run.stdout).contains("1 passed"), "{run:?}");
}

async fn hold_k3s_and_a_container() {
    subject::play().await;
    if Holder::is_this_process() {
        let plane = start(&k3s()).await;
        plane.prepare_program(subject::spec("held", Some(SUBJECT), true)).await.unwrap().start().await.unwrap();
        Holder::hold(&plane);
    }
    k3s();
}

#[rstest]
#[case::ctrl_c(Signal::INT)]
#[case::sigkill(Signal::KILL)]
#[tokio::test]
#[ignore = "needs Docker"]
async fn no_container_outlives(#[case] signal: Signal) {
    hold_k3s_and_a_container().await;
    let holder = Holder::spawn();
    assert_eq!(containers_of(&holder.folder).len(), 2);
    let folder = holder.signal(signal);
    eventually(async || no_container_left(&folder)).await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_next_start_sweeps_up_after_janitors_that_died_too() {
    hold_k3s_and_a_container().await;
    let holder = Holder::spawn();
    let id = holder.folder.to_str().unwrap().rsplit('-').next().unwrap();
    let janitors = processes_of(Path::new(id)).into_iter().filter(|(_, command)| command.contains("kubetrial-janitor"));
    assert_eq!(janitors.map(|(pid, _)| rustix::process::kill_process(pid, Signal::KILL).unwrap()).count(), 2);
    let folder = holder.signal(Signal::KILL);

    let broken = ClusterSpec { feature_gates: [("Teleport".into(), true)].into(), ..k3s() };
    assert!(ControlPlane::start(&broken, axum::Router::new()).await.is_err());
    eventually(async || no_container_left(&folder)).await;
}
