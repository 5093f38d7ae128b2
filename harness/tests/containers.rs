//! Whole runs on the k3s backend's stand-in image, with a validator in a container.
#![cfg(target_os = "linux")]

mod common;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::foreground::Foreground;
use common::{Project, Ran};
use kubetrial_cluster::binaries::{DEFAULT_VERSION, Servers, find_program};
use rstest::rstest;
use rustix::process::{Pid, Signal};

const IMAGES: [&str; 2] = ["kubetrial-k3s-stand-in", "kubetrial-validators"];

/// The kuberay webhook's suite, with an image in place of its process.
const SUITE: &str = r#"
vars: {rules: fixed, image: none}
install:
  - file: ../crds
  - file: webhook.yaml
  - container:
      image: ${{ image }}
      args: [kuberay-webhook, --address=0.0.0.0, "--rules=${{ rules }}"]
      webhooks: true
"#;

const ENDLESS: &str = "
input: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}}
expect: {objects: [{kind: ConfigMap, metadata: {name: one}}], for: 5m}
";

fn output(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> String {
    let ran = Ran::from(Command::new(program).args(arguments).output().unwrap());
    ran.exits(0).stdout.clone()
}

/// Both images have a tag of the test's own, by which its containers are known.
struct Trial {
    project: Project,
    tag: String,
}

impl Trial {
    fn new() -> Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let validators = find_program(IMAGES[1], repository).expect("run this with `cargo test --workspace`");
        output(repository.join("ci/k3s-stand-in.sh"), &Servers::of_release(DEFAULT_VERSION).unwrap().all());
        output(repository.join("ci/k3s-stand-in/image.sh"), &[Path::new(IMAGES[1]), &validators]);

        let project = Project::new(&[]);
        output("cp", &[Path::new("-R"), &repository.join("scenarios/kuberay"), project.root()]);
        project.write("kuberay/webhook/kubetrial.yaml", SUITE);
        let tag = format!("test{}", project.root().file_name().unwrap().display());
        for image in IMAGES {
            output("docker", &["tag", image, &format!("{image}:{tag}")]);
        }
        Self { project, tag }
    }

    fn command(&self, more: &[&str]) -> Command {
        let [k3s, validators] = IMAGES.map(|image| format!("{image}:{}", self.tag));
        let mut command = self.project.command(&["run", "kuberay/webhook", "--backend", "k3s", "--image", &k3s]);
        command.args(["--var", &format!("image={validators}")]).args(more).env_remove("KUBETRIAL_KUBERNETES");
        command
    }

    fn containers(&self) -> usize {
        output("docker", &["ps", "-a", "--format", "{{.Image}}"]).matches(&self.tag).count()
    }

    fn wait_for_containers(&self, count: usize) {
        let began = Instant::now();
        while self.containers() != count {
            assert!(began.elapsed() < Duration::from_secs(90), "there are not {count} containers");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let tags = IMAGES.map(|image| format!("{image}:{}", self.tag));
        let _only_names = Command::new("docker").arg("rmi").args(tags).output();
    }
}

#[rstest]
#[case::pass("rules=fixed", 0, "test result: ok")]
#[case::failure("rules=unfixed", 1, "admitted")]
#[ignore = "needs Docker"]
fn a_validator_runs_from_an_image_and_no_container_is_left(#[case] var: &str, #[case] code: i32, #[case] text: &str) {
    let trial = Trial::new();
    Ran::from(trial.command(&["--var", var]).output().unwrap()).exits(code).shows(text);
    assert_eq!(trial.containers(), 0);
}

#[rstest]
#[case::ctrl_c(Signal::INT)]
#[case::sigkill(Signal::KILL)]
#[ignore = "needs Docker"]
fn no_container_outlives_an_interrupted_run(#[case] signal: Signal) {
    let trial = Trial::new();
    trial.project.write("kuberay/webhook/endless.scenario.yaml", ENDLESS);
    let mut run = trial.command(&[]).stdout(Stdio::null()).foreground().spawn().unwrap();
    trial.wait_for_containers(2);
    rustix::process::kill_process_group(Pid::from_child(&run), signal).unwrap();
    assert!(!run.wait().unwrap().success());
    trial.wait_for_containers(0);
}

/// The validator serves the webhook's Service. The other container copies its volume and its host name to a ConfigMap.
const POD_SUITE: &str = r#"
vars: {image: none, shell: none}
install:
  - file: ../crds
  - file: webhook.yaml
  - file: pod.yaml
  - container: {image: "${{ image }}", runs: {workload: Deployment/operator, container: webhook}}
  - container: {image: "${{ shell }}", runs: {workload: Deployment/operator, container: shell}, files: {/report.sh: report.sh}}
"#;

const POD_MANIFESTS: &str = r#"
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NAMESPACE}, data: {color: red}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: report, namespace: NAMESPACE}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: NAMESPACE}]
---
apiVersion: v1
kind: Service
metadata: {name: SERVICE, namespace: NAMESPACE}
spec: {selector: {app: operator}, ports: [{port: 443, targetPort: webhook}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: NAMESPACE}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: webhook
          image: webhook
          args: [kuberay-webhook, --address=0.0.0.0]
          ports: [{name: webhook, containerPort: 9443}]
        - {name: shell, image: shell, command: [bash, /report.sh], volumeMounts: [{name: settings, mountPath: /etc/settings}]}
      volumes: [{name: settings, configMap: {name: settings}}]
"#;

const REPORT_SCRIPT: &str = r#"
account=/var/run/secrets/kubernetes.io/serviceaccount
until [[ $(</etc/settings/color) == blue ]]; do sleep 0.05; done
curl --silent --cacert $account/ca.crt --oauth2-bearer "$(<$account/token)" --request PATCH \
  --header 'Content-Type: application/merge-patch+json' --data "{\"data\": {\"host\": \"$HOSTNAME\"}}" \
  "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(<$account/namespace)/configmaps/report"
exec sleep 600
"#;

#[test]
#[ignore = "needs Docker"]
fn a_container_with_runs_has_its_service_its_identity_and_live_volumes() {
    let trial = Trial::new();
    let webhooks = kubetrial_format::read_manifests(&trial.project.path("kuberay/webhook/webhook.yaml")).unwrap();
    let service = &webhooks[0].object["webhooks"][0]["clientConfig"]["service"];
    let [name, namespace] = ["name", "namespace"].map(|key| service[key].as_str().unwrap());
    let scenario = format!(
        "then:\n  - update: {{target: ConfigMap/settings, patch: {{data: {{color: blue}}}}}}\n    expect:\n      \
         objects: [{{kind: ConfigMap, metadata: {{name: report, namespace: {namespace}}}, data: {{host: operator-0}}}}]"
    );
    trial.project.write("kuberay/webhook/kubetrial.yaml", POD_SUITE);
    trial
        .project
        .write("kuberay/webhook/pod.yaml", POD_MANIFESTS.replace("SERVICE", name).replace("NAMESPACE", namespace));
    trial.project.write("kuberay/webhook/report.sh", REPORT_SCRIPT);
    trial.project.write("kuberay/webhook/volume.scenario.yaml", scenario);
    let shell = format!("shell={}:{}", IMAGES[0], trial.tag);
    let ran = Ran::from(trial.command(&["--var", &shell]).output().unwrap());
    assert!(ran.exits(0).verdicts().len() > 1, "{}", ran.stdout);
    assert_eq!(trial.containers(), 0);
}
