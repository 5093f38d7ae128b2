//! Tests downloads and the cache against a local web server, so that they need no network.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rstest::rstest;
use tempfile::TempDir;

use super::catalog::{Package, Sum};
use super::download::Downloader;
use super::*;

const ARM: Platform = Platform { os: "linux", arch: "arm64" };
const PROGRAM: &[u8] = b"#!/bin/sh\necho a program\n";

/// A download site on loopback.
struct Site {
    url: String,
    state: Arc<Mutex<Served>>,
}

#[derive(Default)]
struct Served {
    files: BTreeMap<String, Vec<u8>>,
    /// This many answers break off half-way.
    cuts: usize,
    requests: usize,
}

impl Site {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = site.state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let mut state = state.lock().unwrap();
                state.requests += 1;
                let body = state.files.get(head[0].split(' ').nth(1).unwrap()).cloned();
                let (status, body) = body.map_or((404, Vec::new()), |body| (200, body));
                let sent = if state.cuts > 0 { body.len() / 2 } else { body.len() };
                state.cuts = state.cuts.saturating_sub(1);
                let head =
                    format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                stream.write_all(&[head.as_bytes(), &body[..sent]].concat()).unwrap();
            }
        });
        site
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        self.state.lock().unwrap().files.insert(path.to_owned(), content.as_ref().to_vec());
    }

    fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }

    /// A pinned package that this site has.
    fn package(&self) -> Package {
        let archive = tar_gz("bin/tool");
        self.put("/tool.tar.gz", &archive);
        let (url, sum) = (format!("{}/tool.tar.gz", self.url), Sum::Pinned(sha256_hex(&archive)));
        Package { name: "tool-1".into(), url, sum, programs: vec!["tool"] }
    }

    /// An empty cache whose every download comes from here.
    fn cache(&self) -> (Cache, TempDir) {
        let dir = tempfile::tempdir().unwrap();
        (Cache { root: dir.path().join("cache"), downloader: Downloader { mirror: Some(self.url.clone()) } }, dir)
    }
}

fn tar_gz(path: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in [("README.md", b"read me".as_slice()), (path, PROGRAM)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names.into_iter().map(|name| name.into_string().unwrap()).collect()
}

fn set_time(file: &Path, time: SystemTime) {
    File::options().write(true).open(file).unwrap().set_modified(time).unwrap();
}

#[test]
fn racing_runs_download_once() {
    let site = Site::new();
    let ((cache, _dir), package) = (site.cache(), site.package());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                assert_eq!(fs::read(cache.ensure(&package, Check::Quick).unwrap().join("tool")).unwrap(), PROGRAM);
            });
        }
    });
    assert_eq!(site.requests(), 1);
    assert_eq!(names_in(&cache.root.join("tool-1")), ["receipt.json", "tool"]);
}

#[test]
fn a_download_that_is_cut_once_is_repeated() {
    let site = Site::new();
    site.state.lock().unwrap().cuts = 1;
    let (cache, _dir) = site.cache();
    assert_eq!(fs::read(cache.ensure(&site.package(), Check::Quick).unwrap().join("tool")).unwrap(), PROGRAM);
    assert_eq!(site.requests(), 2);
}

#[rstest]
#[case::always_cut(|site: &Site| site.state.lock().unwrap().cuts = 99, "(3 attempts)")]
#[case::other_content(|site: &Site| site.put("/tool.tar.gz", "<html>log in</html>"), "its SHA-256 is ")]
#[case::missing(|site: &Site| site.state.lock().unwrap().files.clear(), "no such file (404)")]
fn a_failed_download_says_why_and_leaves_nothing(#[case] fault: fn(&Site), #[case] expected: &str) {
    let site = Site::new();
    let ((cache, _dir), package) = (site.cache(), site.package());
    fault(&site);
    let error = cache.ensure(&package, Check::Quick).unwrap_err().to_string();
    assert!(error.contains(expected) && error.contains(&package.url), "{error}");
    assert_eq!(names_in(&cache.root), ["tool-1.lock"]);
}

#[rstest]
#[case::truncated(|folder: &Path| fs::write(folder.join("tool"), "#!").unwrap())]
#[case::deleted(|folder: &Path| fs::remove_file(folder.join("tool")).unwrap())]
#[case::same_size(|folder: &Path| {
    fs::write(folder.join("tool"), vec![0; PROGRAM.len()]).unwrap();
    set_time(&folder.join("tool"), SystemTime::now() + Duration::from_secs(1));
})]
#[case::not_executable(|folder: &Path| fs::set_permissions(folder.join("tool"), fs::Permissions::from_mode(0o644)).unwrap())]
#[case::bad_receipt(|folder: &Path| fs::write(folder.join("receipt.json"), "{").unwrap())]
#[case::file_for_folder(|folder: &Path| { fs::remove_dir_all(folder).unwrap(); fs::write(folder, "").unwrap() })]
#[case::killed_while_downloading(|folder: &Path| fs::rename(folder, folder.with_extension("partial")).unwrap())]
fn a_damaged_cache_mends_itself(#[case] damage: fn(&Path)) {
    let site = Site::new();
    let ((cache, _dir), package) = (site.cache(), site.package());
    damage(&cache.ensure(&package, Check::Quick).unwrap());
    let tool = cache.ensure(&package, Check::Quick).unwrap().join("tool");
    assert_eq!((fs::read(&tool).unwrap().as_slice(), why_not_runnable(&tool)), (PROGRAM, None));
    assert_eq!(names_in(&cache.root), ["tool-1", "tool-1.lock"]);
}

#[test]
fn a_thorough_check_finds_damage_that_kept_size_and_time() {
    let site = Site::new();
    let ((cache, _dir), package) = (site.cache(), site.package());
    let tool = cache.ensure(&package, Check::Quick).unwrap().join("tool");
    let time = tool.metadata().unwrap().modified().unwrap();
    fs::write(&tool, vec![0; PROGRAM.len()]).unwrap();
    set_time(&tool, time);
    cache.ensure(&package, Check::Thorough).unwrap();
    assert_eq!(fs::read(&tool).unwrap(), PROGRAM);
}

#[test]
fn a_restored_cache_is_not_downloaded_again() {
    let site = Site::new();
    let ((cache, _dir), package) = (site.cache(), site.package());
    set_time(&cache.ensure(&package, Check::Quick).unwrap().join("tool"), SystemTime::UNIX_EPOCH);
    cache.ensure(&package, Check::Quick).unwrap();
    assert_eq!(site.requests(), 1);
}

#[test]
fn a_pinned_package_that_the_mirror_lacks_comes_from_its_own_site() {
    let (own, mirror) = (Site::new(), Site::new());
    let (cache, _dir) = mirror.cache();
    cache.ensure(&own.package(), Check::Quick).unwrap();
    assert_eq!((mirror.requests(), own.requests()), (1, 1));
}

/// The layout of Kubernetes' and etcd's download sites.
fn site_with_release(release: &str) -> Site {
    let site = Site::new();
    for program in ["kube-apiserver", "kube-scheduler", "kube-controller-manager"] {
        let path = format!("/release/v{release}/bin/linux/arm64/{program}");
        site.put(&path, program);
        site.put(&format!("{path}.sha256"), sha256_hex(program.as_bytes()));
    }
    let (folder, etcd) = ("/etcd-io/etcd/releases/download/v3.6.5", tar_gz("etcd-v3.6.5-linux-arm64/etcd"));
    let sums = format!(
        "{}  etcd-v3.6.5-linux-amd64.tar.gz\n{}  etcd-v3.6.5-linux-arm64.tar.gz\n",
        sha256_hex(b"another"),
        sha256_hex(&etcd)
    );
    site.put(&format!("{folder}/SHA256SUMS"), sums);
    site.put(&format!("{folder}/etcd-v3.6.5-linux-arm64.tar.gz"), etcd);
    site
}

#[rstest]
#[case::a_later_series("1.40", "1.40.2")]
#[case::another_patch("1.33.1", "1.33.1")]
#[case::a_pinned_series_on_arm("1.34", "1.34.3")]
fn other_releases_come_from_the_official_sites_once(#[case] asked: &str, #[case] release: &str) {
    let site = site_with_release(release);
    site.put("/release/stable-1.40.txt", "v1.40.2\n");
    let (cache, _dir) = site.cache();
    let fetch = || Servers::in_cache(&cache, Version::parse(asked).unwrap(), ARM, Check::Quick).unwrap();
    let servers = fetch();
    assert_eq!(fs::read(servers.scheduler).unwrap(), b"kube-scheduler");
    assert_eq!(fs::read(servers.etcd).unwrap(), PROGRAM);
    let requests = site.requests();
    fetch();
    assert_eq!(site.requests(), requests);
}

#[rstest]
#[case::wrong_sum(&"0".repeat(64), "and should be 0000")]
#[case::no_sum("<html>", "has no SHA-256 for kube-scheduler")]
fn an_official_program_must_match_its_published_sum(#[case] published: &str, #[case] expected: &str) {
    let site = site_with_release("1.40.2");
    site.put("/release/v1.40.2/bin/linux/arm64/kube-scheduler.sha256", published);
    let (cache, _dir) = site.cache();
    let error = Servers::in_cache(&cache, Version::parse("1.40.2").unwrap(), ARM, Check::Quick).unwrap_err();
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn an_unknown_series_names_the_pinned_ones_and_no_password() {
    let site = Site::new();
    let (mut cache, _dir) = site.cache();
    cache.downloader.mirror = Some(site.url.replace("//", "//me:hunter2@"));
    let error = Version::parse("1.99").unwrap().resolve(&cache).unwrap_err().to_string();
    assert!(
        error.contains("stable-1.99.txt") && error.contains("1.30.3, 1.31.4") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn every_pinned_version_has_a_pinned_sum() {
    for version in PINNED_VERSIONS {
        let packages = catalog::servers(Version::parse(version).unwrap(), Platform::PINNED);
        assert!(packages.iter().all(|package| matches!(package.sum, Sum::Pinned(_))), "{version}");
    }
}

#[rstest]
#[case(Tool::Helm, "/helm-v4.2.0-darwin-arm64.tar.gz")]
#[case(Tool::Kustomize, "/kustomize/v5.8.1/kustomize_v5.8.1_darwin_arm64.tar.gz")]
#[case(Tool::Kubectl, "/v1.34.3/bin/darwin/arm64/kubectl")]
#[case(Tool::Kind, "/v0.31.0/kind-darwin-arm64")]
fn a_mac_gets_the_same_version_of_each_tool(#[case] tool: Tool, #[case] end: &str) {
    let package = catalog::tool(tool, Platform { os: "darwin", arch: "arm64" });
    assert!(package.url.ends_with(end), "{package:?}");
}

#[rstest]
#[case("1.3", "for 1.30, put the version in quotes")]
#[case("latest", "`latest` is not a Kubernetes version")]
#[case("1.33.4/../x", "is not a Kubernetes version")]
#[case(">=1.33", "is not a Kubernetes version")]
#[case("2.33", "is not a Kubernetes version")]
#[case("", "is not a Kubernetes version")]
fn a_bad_version_is_refused(#[case] text: &str, #[case] expected: &str) {
    let error = Version::parse(text).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[rstest]
#[case("./gone", "gone does not exist")]
#[case("./plain.py", "plain.py is not executable")]
#[case("plain.py", "write `./plain.py`")]
#[case("python3 plain.py", "no shell is used")]
fn a_program_that_cannot_run_gets_a_hint(#[case] name: &str, #[case] expected: &str) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("plain.py"), "").unwrap();
    let error = find_program(name, dir.path()).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
    assert!(find_program("sh", dir.path()).unwrap().is_absolute());
}
