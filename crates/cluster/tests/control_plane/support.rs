use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane, Error, ProgramSpec};
use kubetrial_model::Launch;
use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::foreground::Foreground;
use crate::subject::ROLE;

const PATIENCE: Duration = Duration::from_secs(90);

pub async fn start(spec: &ClusterSpec) -> ControlPlane {
    ControlPlane::start(spec, axum::Router::new()).await.unwrap_or_else(|error| panic!("{error}"))
}

pub fn folder_of(plane: &ControlPlane) -> PathBuf {
    plane.kubeconfig().parent().unwrap().to_owned()
}

pub async fn send(client: &kube::Client, method: &str, path: &str, body: Value) -> Result<Value, String> {
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = http::Request::builder().method(method).uri(path).header("content-type", "application/json");
    client.request(request.body(body).unwrap()).await.map_err(|error| error.to_string())
}

pub async fn eventually<T>(probe: impl AsyncFn() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match probe().await {
            Ok(found) => return found,
            Err(why) => assert!(began.elapsed() < PATIENCE, "{why}"),
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub async fn death(plane: &ControlPlane) -> Error {
    tokio::time::timeout(PATIENCE, plane.death()).await.expect("no death was seen")
}

#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "expected {parts:?} in: {error}");
}

pub fn shell(script: &str) -> ProgramSpec {
    let launch = Launch::Process { command: ["/bin/sh", "-c", script].map(Into::into).into(), dir: "/".into() };
    ProgramSpec { launch, env: [].into(), serves_webhooks: false, webhook_port: None, workload: None }
}

/// The live processes whose arguments or environment name a cluster's folder, with their command lines.
pub fn processes_of(folder: &Path) -> Vec<(Pid, String)> {
    let found = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let read =
            |name| Some(String::from_utf8_lossy(&std::fs::read(entry.path().join(name)).ok()?).replace('\0', " "));
        let (command, folder) = (read("cmdline")?, folder.to_str()?);
        (command.contains(folder) || read("environ")?.contains(folder)).then_some((pid, command))
    });
    found.collect()
}

pub fn nothing_left(folder: &Path) -> Result<(), String> {
    match processes_of(folder) {
        left if !left.is_empty() => Err(format!("still running: {left:?}")),
        _ if folder.exists() => Err(format!("{} is left", folder.display())),
        _ => Ok(()),
    }
}

/// The arguments with which this test program runs the calling test alone.
pub fn this_test() -> Vec<String> {
    ["--exact", std::thread::current().name().unwrap(), "--include-ignored", "--nocapture"].map(Into::into).into()
}

/// The calling test, run again in a process group of its own, where it holds a cluster.
pub struct Holder {
    process: Child,
    pub folder: PathBuf,
}

impl Holder {
    /// The variables lead to a closed port, and to a file that does not exist.
    pub fn spawn() -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args(this_test())
            .env(ROLE, "holder")
            .envs(["HTTPS_PROXY", "http_proxy"].map(|name| (name, "http://127.0.0.1:0")))
            .envs([("KUBECONFIG", "/nowhere"), ("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("ETCD_DATA_DIR", "/nowhere")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .foreground()
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let folder = lines.find_map(|line| Some(line.split_once("holding ")?.1.into())).expect("the holder failed");
        Self { process, folder }
    }

    pub fn is_this_process() -> bool {
        std::env::var(ROLE).is_ok_and(|role| role == "holder")
    }

    /// The holder's last step. It ends with its parent at the latest.
    pub fn hold(plane: &ControlPlane) -> ! {
        println!("holding {}", folder_of(plane).display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        std::process::exit(1)
    }

    /// As a terminal or a CI runner does: to the whole group.
    pub fn signal(mut self, signal: Signal) -> PathBuf {
        rustix::process::kill_process_group(Pid::from_child(&self.process), signal).unwrap();
        self.process.wait().unwrap();
        self.folder
    }
}
