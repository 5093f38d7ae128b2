//! Where each program comes from, and its checksum. Releases are pinned, so that every machine runs the same ones.

use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig, Subdir};

use super::{Error, Tool, Version};

/// One file to download.
#[derive(Clone, Debug)]
pub struct Package {
    /// Its folder in the cache.
    pub name: String,
    pub url: String,
    pub sum: Sum,
    pub programs: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Sum {
    Pinned(String),
    /// The address of the makers' SHA-256: a bare sum, or a list in the format of `sha256sum`.
    Published(String),
}

/// In Go's spelling, which every download site uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
}

impl Platform {
    pub const PINNED: Self = Self { os: "linux", arch: "amd64" };

    pub fn current() -> Result<Self, Error> {
        use std::env::consts::{ARCH, OS};
        let unknown = || Error(format!("there are no downloads for {OS} on {ARCH}: give the programs with --bin-dir"));
        let os = match OS {
            "linux" => "linux",
            "macos" => "darwin",
            _ => return Err(unknown()),
        };
        let arch = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            _ => return Err(unknown()),
        };
        Ok(Self { os, arch })
    }
}

/// A file in conda-forge's `linux-64`, and its SHA-256.
type Pin = (&'static str, &'static str);

const KUBERNETES: [Pin; 5] = [
    ("kubernetes-server-1.30.3-haa56f51_0.conda", "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6"),
    ("kubernetes-server-1.31.4-h6d84b8b_0.conda", "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8"),
    ("kubernetes-server-1.32.3-h6d84b8b_0.conda", "2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d"),
    ("kubernetes-server-1.33.4-hc050d84_0.conda", "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9"),
    ("kubernetes-server-1.34.3-h6950dcc_0.conda", "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907"),
];
const ETCD: Pin =
    ("etcd-3.4.16-ha8f183a_0.tar.bz2", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4");
const HELM: Pin =
    ("kubernetes-helm-4.2.0-h519d9b9_0.conda", "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b");
const HELM_3: Pin =
    ("kubernetes-helm-3.19.0-h519d9b9_0.conda", "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899");
const KUSTOMIZE: Pin =
    ("kustomize-5.8.1-ha8f183a_0.conda", "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856");
const KUBECTL: Pin =
    ("kubernetes-client-1.34.3-h6950dcc_0.conda", "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e");
const KIND: Pin =
    ("kubernetes-kind-0.31.0-ha770c72_0.conda", "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914");
const BUBBLEWRAP: Pin =
    ("bubblewrap-0.11.1-h008f793_0.conda", "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133");
const LIBCAP: Pin =
    ("libcap-2.77-hd0affe5_1.conda", "37c41b1024d0c75da76822e3c079aabaf121618a32fe05e53a897b35a88008fc");

const SERVERS: [&str; 3] = ["kube-apiserver", "kube-scheduler", "kube-controller-manager"];
const KUBERNETES_SITE: &str = "https://dl.k8s.io/release";
/// The etcd that goes with every release that is not pinned.
const OFFICIAL_ETCD: &str = "3.6.5";

/// Between them, these hold etcd and the three Kubernetes servers.
pub fn servers(release: Version, platform: Platform) -> Vec<Package> {
    let platform = Platform { os: "linux", ..platform };
    let pin = KUBERNETES.into_iter().find(|(file, _)| version_of(file) == release.to_string());
    if let Some(pin) = pin.filter(|_| platform == Platform::PINNED) {
        return vec![pinned(pin, &SERVERS), pinned(ETCD, &["etcd"])];
    }
    let site = format!("https://github.com/etcd-io/etcd/releases/download/v{OFFICIAL_ETCD}");
    let url = format!("{site}/etcd-v{OFFICIAL_ETCD}-linux-{}.tar.gz", platform.arch);
    let etcd = official("etcd", OFFICIAL_ETCD, platform, url, format!("{site}/SHA256SUMS"));
    SERVERS.into_iter().map(|program| kubernetes(program, &release.to_string(), platform)).chain([etcd]).collect()
}

/// A tool has the same version on every platform.
pub fn tool(tool: Tool, platform: Platform) -> Package {
    let pin = match tool {
        Tool::Helm => HELM,
        Tool::Helm3 => HELM_3,
        Tool::Kustomize => KUSTOMIZE,
        Tool::Kubectl => KUBECTL,
        Tool::Kind => KIND,
    };
    if platform == Platform::PINNED {
        return pinned(pin, &[tool.name()]);
    }
    let (version, Platform { os, arch }) = (version_of(pin.0), platform);
    let with_own_sum = |url: String| (url.clone(), format!("{url}.sha256sum"));
    let (url, sums) = match tool {
        Tool::Kubectl => return kubernetes(tool.name(), version, platform),
        Tool::Helm | Tool::Helm3 => with_own_sum(format!("https://get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz")),
        Tool::Kind => with_own_sum(format!(
            "https://github.com/kubernetes-sigs/kind/releases/download/v{version}/kind-{os}-{arch}"
        )),
        Tool::Kustomize => {
            let site = format!("https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v{version}");
            (format!("{site}/kustomize_v{version}_{os}_{arch}.tar.gz"), format!("{site}/checksums.txt"))
        }
    };
    official(tool.name(), version, platform, url, sums)
}

/// bubblewrap, and the one library that it needs. Its makers publish no binary, so other platforms have none.
pub fn list_bubblewrap_packages(platform: Platform) -> Option<[Package; 2]> {
    (platform == Platform::PINNED).then(|| [pinned(BUBBLEWRAP, &["bwrap"]), pinned(LIBCAP, &["libcap.so.2.77"])])
}

/// The address of a text file that names the newest release of a series.
pub fn newest_of_series(series: Version) -> String {
    format!("{KUBERNETES_SITE}/stable-{series}.txt")
}

/// A conda file is called `name-version-build`.
fn version_of(file: &str) -> &str {
    file.rsplit('-').nth(1).unwrap_or_default()
}

fn pinned((file, sum): Pin, programs: &[&'static str]) -> Package {
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::new()));
    Package {
        name: file.trim_end_matches(".conda").trim_end_matches(".tar.bz2").to_owned(),
        url: format!("{}{file}", channel.platform_url(Subdir::Linux64)),
        sum: Sum::Pinned(sum.to_owned()),
        programs: programs.to_vec(),
    }
}

fn kubernetes(program: &'static str, version: &str, platform: Platform) -> Package {
    let url = format!("{KUBERNETES_SITE}/v{version}/bin/{}/{}/{program}", platform.os, platform.arch);
    official(program, version, platform, url.clone(), format!("{url}.sha256"))
}

fn official(program: &'static str, version: &str, platform: Platform, url: String, sums: String) -> Package {
    let name = format!("{program}-{version}-{}-{}", platform.os, platform.arch);
    Package { name, url, sum: Sum::Published(sums), programs: vec![program] }
}
