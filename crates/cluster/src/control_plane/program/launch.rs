//! What a program is given when it starts: in a sandbox, on the host, or in a container.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubetrial_model::{CERT_DIR, WEBHOOK_PORT, lock};
use testcontainers::core::{AccessMode, Mount};
use testcontainers::{CopyTargetOptions, ImageExt};
use tokio::process::Command;

use super::pod::{RootDirectory, RunningPod};
use super::workload::{File, Runtime, Settings};
use super::{Launch, Prepared};
use crate::control_plane::host::container::{Container, Published};
use crate::control_plane::host::process::{self, Children};
use crate::control_plane::host::running::Running;
use crate::control_plane::host::{docker, net};
use crate::control_plane::sandbox::{self, CommandSpec, MountSpec, NetworkSpec, SandboxSpec};
use crate::control_plane::{Error, access};

/// Where controller-runtime looks for `tls.crt` and `tls.key`.
const CERTIFICATE_DIRECTORY: &str = "/tmp/k8s-webhook-server/serving-certs";
/// Where OLM mounts a certificate for older operators.
const OLM_CERTIFICATE_DIRECTORY: &str = "/apiserver.local.config/certificates";
/// controller-runtime's default. With ports of its own, a program always finds it free.
pub const DEFAULT_WEBHOOK_PORT: u16 = 9443;
const KUBECONFIG_PATH: &str = "/kubetrial/kubeconfig";
const HOME_DIRECTORY: &str = "/kubetrial/home";
/// Where a client in a pod finds its token, its authority and its namespace.
const ACCOUNT_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
pub const API_SERVER_NAMES: [&str; 4] =
    ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

pub(super) fn webhook_hint(launch: &Launch) -> String {
    let addresses = if matches!(launch, Launch::Container { .. }) { " of every address (0.0.0.0)" } else { "" };
    format!(
        "It must serve HTTPS on port {WEBHOOK_PORT}{addresses}, with tls.crt and tls.key from {CERT_DIR}; if its port \
         is fixed, name that as `webhookPort`"
    )
}

impl Prepared {
    /// Starts the program. Also returns its process group, if it is a process.
    pub(super) async fn launch(&self) -> Result<(Running, Option<i32>), Error> {
        let pod = self.pod.get();
        let settings = match pod {
            Some(pod) => pod.load_settings().await?,
            None => Settings::default(),
        };
        let (running, group) = match (&self.spec.launch, pod) {
            (Launch::Container { image, args }, _) => {
                return Ok((self.start_container(image, args, settings).await?, None));
            }
            (Launch::Process { command, dir }, Some(pod)) if pod.runtime == Runtime::Sandbox => {
                self.start_in_sandbox(command, dir, pod, settings).await?
            }
            (Launch::Process { command, dir }, _) => self.start_on_host(command, dir, settings).await?,
        };
        Ok((running, Some(group)))
    }

    /// Adds the image's files, the kubeconfig and the certificates; and for a pod, its identity.
    fn add_environment(&self, settings: &mut Settings, api_url: &str) {
        let pod = self.pod.get();
        let (token, namespace) = pod.map_or((&self.admin_token, "default"), |pod| (&pod.token, pod.namespace()));
        let mut files = pod.map(|pod| pod.image_files.clone()).unwrap_or_default();
        let mut add_file = |path: String, content: &str| drop(files.insert(path, File::new(content)));
        add_file(KUBECONFIG_PATH.into(), &access::kubeconfig(api_url, &self.authority, token, namespace));
        if pod.is_some() {
            for (name, content) in [("token", token.as_str()), ("namespace", namespace), ("ca.crt", &self.authority)] {
                add_file(format!("{ACCOUNT_DIRECTORY}/{name}"), content);
            }
            add_file(format!("{OLM_CERTIFICATE_DIRECTORY}/apiserver.crt"), &self.serving.certificate);
            add_file(format!("{OLM_CERTIFICATE_DIRECTORY}/apiserver.key"), &self.serving.key);
            let (host, port) = api_url.trim_start_matches("https://").rsplit_once(':').unwrap_or_default();
            let variables = [("HOST", host), ("PORT", port), ("PORT_HTTPS", port)];
            settings.env.extend(variables.map(|(name, value)| (format!("KUBERNETES_SERVICE_{name}"), value.into())));
        }
        // A volume hides the image's files. An empty, writable one still gets the certificate.
        let is_below = |path: &str, mount_paths: &[String]| {
            mount_paths.iter().any(|mount_path| Path::new(path).starts_with(mount_path))
        };
        files.retain(|path, _| !is_below(path, &settings.mount_paths));
        if !is_below(CERTIFICATE_DIRECTORY, &settings.read_only_paths) {
            let serving = &self.serving;
            let entries =
                [("tls.crt", &serving.certificate), ("tls.key", &serving.key), ("ca.crt", &serving.authority)];
            files.extend(
                entries.map(|(name, content)| (format!("{CERTIFICATE_DIRECTORY}/{name}"), File::new(content.as_str()))),
            );
        }
        files.append(&mut settings.files);
        settings.files = files;
        settings.env.retain(|name, _| name.starts_with("KUBERNETES_SERVICE_") || !leads_elsewhere(name));
    }

    /// Returns a process's variables, with `root` before the paths in them.
    fn build_process_env(&self, settings: &Settings, root: &str) -> BTreeMap<String, String> {
        let mut env = BTreeMap::from([("KUBECONFIG".to_owned(), format!("{root}{KUBECONFIG_PATH}"))]);
        env.extend((!root.is_empty()).then(|| ("TMPDIR".to_owned(), format!("{root}/tmp"))));
        if self.pod.get().is_some() {
            env.insert("HOME".to_owned(), format!("{root}{HOME_DIRECTORY}"));
            env.extend(std::env::var("PATH").ok().map(|path| ("PATH".to_owned(), path)));
        }
        let variables = settings.env.iter().chain(&self.spec.env);
        env.extend(variables.map(|(name, value)| (name.clone(), fill_variables(value, self.port, root))));
        env
    }

    async fn start_in_sandbox(
        &self,
        words: &[String],
        suite_directory: &Path,
        pod: &Arc<RunningPod>,
        mut settings: Settings,
    ) -> Result<(Running, i32), Error> {
        let options = &pod.workload.options;
        let is_taken = |port: &u16| {
            settings.ports.contains(port)
                || pod.workload.service_ports.contains(port)
                || options.forwarded_ports.contains(port)
                || *port == self.port
        };
        let proxy_port = [443].into_iter().chain(16443..).find(|port| !is_taken(port)).unwrap_or_default();
        self.add_environment(&mut settings, &format!("https://127.0.0.1:{proxy_port}"));
        let hosts =
            format!("127.0.0.1 localhost {}\n{} {}\n", API_SERVER_NAMES.join(" "), pod.address(), pod.hostname());
        let host_name = format!("{}\n", pod.hostname());
        for (path, content) in [
            ("/etc/hosts", hosts.as_str()),
            ("/etc/hostname", &host_name),
            ("/etc/resolv.conf", "nameserver 127.0.0.1\n"),
        ] {
            settings.files.entry(path.to_owned()).or_insert(File::new(content));
        }
        settings.directories.extend([HOME_DIRECTORY.to_owned()].into_iter().chain(options.working_directory.clone()));
        pod.root.reset(&settings)?;

        let (program, own_args) = split_command(words)?;
        let command = CommandSpec {
            program: program.clone(),
            args: own_args.iter().chain(&settings.args).map(|word| fill_variables(word, self.port, "")).collect(),
            env: self.build_process_env(&settings, ""),
            working_directory: options.working_directory.as_deref().map_or(suite_directory, Path::new).to_owned(),
        };
        let own_words = words.iter().chain(pod.workload.args.iter().flatten()).chain(self.spec.env.values());
        let path_words = own_words.chain(command.env.get("PATH")).flat_map(|word| word.split(['=', ':']));
        let resolve_paths = |paths: &[String]| paths.iter().map(|path| pod.root.resolve_path(path)).collect();
        let output_directories = self.spec.env.values().map(PathBuf::from).filter(|path| path.is_absolute());
        let mounts = MountSpec {
            root: pod.root.path.clone(),
            volume_paths: resolve_paths(&settings.mount_paths),
            read_only_paths: resolve_paths(&settings.read_only_paths),
            required_paths: path_words.chain([""]).map(|word| suite_directory.join(word)).collect(),
            writable_paths: output_directories.chain([suite_directory.to_owned()]).collect(),
        };
        let network = NetworkSpec {
            pod_address: pod.address(),
            proxy: self.proxy.clone(),
            proxy_port,
            forwarded_ports: options.forwarded_ports.clone(),
            blocked_connections: self.blocked_connections.clone(),
        };
        let spec = SandboxSpec { hostname: pod.hostname().to_owned(), command, mounts, network };
        let bin_dir = self.site.bin_dir.clone();
        let (running, group, network) =
            sandbox::spawn_sandboxed(&name_process(program), spec, bin_dir, self.output()).await?;
        *lock(&pod.network) = Some(network);
        Ok((running, group))
    }

    async fn start_on_host(
        &self,
        words: &[String],
        dir: &Path,
        mut settings: Settings,
    ) -> Result<(Running, i32), Error> {
        let (program, own_args) = split_command(words)?;
        if self.spec.serves_webhooks && !net::becomes_free(self.port).await {
            return Err(Error(format!("something else has taken port {}, which {program} needs", self.port)));
        }
        let pod = self.pod.get();
        let root = self.root.to_string_lossy();
        if let Some(pod) = pod {
            settings.relocate(&root, pod.workload.options.files.keys(), &pod.port_map);
        }
        self.add_environment(&mut settings, &self.proxy_listener.url);
        settings.directories.push(HOME_DIRECTORY.to_owned());
        match pod {
            Some(pod) => pod.root.reset(&settings)?,
            None => RootDirectory::new(self.root.clone(), Runtime::Host).reset(&settings)?,
        }
        let is_inherited =
            |(name, _): &(OsString, OsString)| pod.is_none() && !leads_elsewhere(&name.to_string_lossy());
        let mut command = Command::new(program);
        command
            .args(own_args.iter().chain(&settings.args).map(|word| fill_variables(word, self.port, &root)))
            .current_dir(dir)
            .env_clear()
            .envs(std::env::vars_os().filter(is_inherited))
            .envs(self.build_process_env(&settings, &root));
        process::spawn(&name_process(program), command, self.output(), Children::MayDetach).await
    }

    async fn start_container(
        &self,
        image: &str,
        own_args: &[String],
        mut settings: Settings,
    ) -> Result<Running, Error> {
        let pod = self.pod.get();
        let webhook_port = self.spec.webhook_port.unwrap_or(DEFAULT_WEBHOOK_PORT);
        let fill = |text: &String| fill_variables(text, webhook_port, "");
        self.add_environment(&mut settings, &self.proxy_listener.url);
        let Settings { command, args, mut env, files, directories, live_volumes, .. } = settings;
        let image_request = match command.first() {
            Some(entrypoint) => docker::image(image).with_entrypoint(entrypoint),
            None => docker::image(image),
        };
        let mut request = image_request.with_cmd(command.iter().skip(1).chain(own_args).chain(&args).map(fill));
        env.insert("KUBECONFIG".into(), KUBECONFIG_PATH.into());
        env.entry("TMPDIR".into()).or_insert("/tmp".into());
        for (name, value) in env.iter().chain(&self.spec.env) {
            request = request.with_env_var(name, fill(value));
        }
        // A mount would hide the files that are copied below it.
        for directory in
            directories.iter().filter(|directory| !files.keys().any(|path| Path::new(path).starts_with(directory)))
        {
            request = request.with_mount(Mount::tmpfs_mount(directory));
        }
        for (path, file) in files {
            request = request.with_copy_to(CopyTargetOptions::new(path).with_mode(file.get_mode()), file.content);
        }
        let mut ports = BTreeMap::from_iter(self.spec.serves_webhooks.then_some((webhook_port, self.port)));
        if let Some(pod) = pod {
            request = request.with_hostname(pod.hostname());
            for path in live_volumes.keys() {
                let mount = Mount::bind_mount(pod.root.to_host_path(path).to_string_lossy(), path);
                request = request.with_mount(mount.with_access_mode(AccessMode::ReadOnly));
            }
            pod.root.reset(&Settings { live_volumes, ..Settings::default() })?;
            for (container_port, host_port) in pod.port_map.iter().filter(|(_, host_port)| **host_port != self.port) {
                ports.entry(*container_port).or_insert(*host_port);
            }
        }
        let ports = ports.into_iter().map(|(inside, outside)| Published { inside, outside: Some(outside) }).collect();
        let name = format!("the container `{image}`");
        let container = Container::start(self.site.engine().await?, &name, request, [], ports, self.output()).await?;
        *lock(&self.follower) = Some(container.follower);
        Ok(container.running)
    }
}

fn split_command(words: &[String]) -> Result<(&String, &[String]), Error> {
    words.split_first().ok_or_else(|| Error("a `command` is empty".into()))
}

fn name_process(program: &str) -> String {
    format!("the program `{}`", Path::new(program).file_name().unwrap_or_default().display())
}

/// `root` is where the program finds its pod's `/`.
fn fill_variables(text: &str, webhook_port: u16, root: &str) -> String {
    text.replace(WEBHOOK_PORT, &webhook_port.to_string()).replace(CERT_DIR, &format!("{root}{CERTIFICATE_DIRECTORY}"))
}

/// Whether a variable could lead a program to another cluster, or through a proxy.
fn leads_elsewhere(name: &str) -> bool {
    const NAMES: [&str; 6] = ["KUBECONFIG", "KUBERNETES_MASTER", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
    NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
        || ["KUBERNETES_SERVICE_", "KUBERNETES_PORT", "KUBE_RS_DEBUG_"].iter().any(|prefix| name.starts_with(prefix))
}
