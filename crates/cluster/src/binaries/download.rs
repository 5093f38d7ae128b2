//! Fetches a file, from its site or a download mirror, and checks its sum, since what it holds is going to be run.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use ring::digest::{Context, Digest, SHA256};

use super::catalog::{Package, Sum};
use super::{Error, block_on};

const ATTEMPTS: usize = 3;
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const LARGEST_TEXT: u64 = 1 << 20;
const LARGEST_PACKAGE: u64 = 1 << 30;

/// Draws on standard error, and only when that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub struct Downloader {
    /// Takes the place of the scheme and host of every address.
    pub mirror: Option<String>,
}

enum DownloadFault {
    Missing,
    /// Another attempt may do better.
    Passing(String),
    Lasting(String),
}

impl Downloader {
    pub fn text(&self, url: &str) -> Result<String, Error> {
        let url = self.mirrored(url);
        let attempt = || {
            let mut body = Vec::new();
            get(&url, &mut body, LARGEST_TEXT, &ProgressBar::hidden())?;
            Ok(String::from_utf8_lossy(&body).into_owned())
        };
        persist(attempt).map_err(|fault| failure(&url, fault))
    }

    /// Saves a package as `file`, and fails unless it has the right sum.
    pub fn save(&self, package: &Package, file: &Path) -> Result<(), Error> {
        let sum = match &package.sum {
            Sum::Pinned(sum) => sum.clone(),
            Sum::Published(url) => {
                let name = package.url.rsplit('/').next().unwrap_or_default();
                let missing = || Error(format!("{} has no SHA-256 for {name}", shown(&self.mirrored(url))));
                sum_in(&self.text(url)?, name).ok_or_else(missing)?
            }
        };
        let from = |url: &str| persist(|| save_once(url, &package.name, &sum, file));
        let url = self.mirrored(&package.url);
        match from(&url) {
            // A mirror of the official sites need not carry the pinned packages too.
            Err(DownloadFault::Missing) if url != package.url && matches!(package.sum, Sum::Pinned(_)) => {
                from(&package.url)
                    .map_err(|fault| Error(format!("{} does not exist; {}", shown(&url), failure(&package.url, fault))))
            }
            outcome => outcome.map_err(|fault| failure(&url, fault)),
        }
    }

    fn mirrored(&self, url: &str) -> String {
        match (&self.mirror, url.splitn(4, '/').nth(3)) {
            (Some(mirror), Some(path)) => format!("{}/{path}", mirror.trim_end_matches('/')),
            _ => url.to_owned(),
        }
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(ring::digest::digest(&SHA256, bytes))
}

pub fn hex(digest: Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn sum_in(list: &str, file: &str) -> Option<String> {
    list.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let ours = words.next().is_none_or(|name| name.rsplit(['/', '*']).next() == Some(file));
        ours.then(|| sum.to_ascii_lowercase())
    })
}

fn persist<T>(attempt: impl Fn() -> Result<T, DownloadFault>) -> Result<T, DownloadFault> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(DownloadFault::Passing(_)) => {}
            outcome => return outcome,
        }
    }
    attempt()
}

fn save_once(url: &str, name: &str, sum: &str, path: &Path) -> Result<(), DownloadFault> {
    let mut file = File::create(path).map_err(unwritable)?;
    let style = ProgressStyle::with_template("downloading {msg} [{bar:25}] {bytes}/{total_bytes}")
        .expect("the template is valid")
        .progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_message(name.to_owned());
    let actual = get(url, &mut file, LARGEST_PACKAGE, &BARS.add(bar.with_finish(ProgressFinish::AndClear)))?;
    if actual == sum {
        Ok(())
    } else {
        Err(DownloadFault::Passing(format!("its SHA-256 is {actual}, and should be {sum}")))
    }
}

/// Returns the SHA-256 of the body.
fn get(url: &str, sink: &mut (impl Write + Send), limit: u64, bar: &ProgressBar) -> Result<String, DownloadFault> {
    block_on(async {
        let mut response = client(url)?.get(url).send().await.map_err(broken)?;
        match response.status() {
            status if status.is_success() => {}
            http::StatusCode::NOT_FOUND => return Err(DownloadFault::Missing),
            status if status.is_server_error() => {
                return Err(DownloadFault::Passing(format!("the server answers {status}")));
            }
            status => return Err(DownloadFault::Lasting(format!("the server answers {status}"))),
        }
        response.content_length().inspect(|length| bar.set_length(*length));
        let (mut hash, mut size) = (Context::new(&SHA256), 0);
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            size += chunk.len() as u64;
            if size > limit {
                return Err(DownloadFault::Lasting(format!("it is larger than {} MB", limit >> 20)));
            }
            hash.update(&chunk);
            sink.write_all(&chunk).map_err(unwritable)?;
            bar.set_position(size);
        }
        Ok(hex(hash.finish()))
    })
}

/// reqwest's defaults bring the system's trust store, `SSL_CERT_FILE` and the proxy variables.
fn client(url: &str) -> Result<reqwest::Client, DownloadFault> {
    super::choose_tls_provider();
    let builder = reqwest::Client::builder();
    // As in Go and so in kubectl, a proxy is never asked for this machine.
    let builder = if is_remote(url) { builder } else { builder.no_proxy() };
    builder
        .user_agent(concat!("kubetrial/", env!("CARGO_PKG_VERSION")))
        // A sum is of the bytes as they are served.
        .no_gzip()
        .no_deflate()
        .connect_timeout(CONNECT_LIMIT)
        .read_timeout(SILENCE_LIMIT)
        .build()
        .map_err(broken)
}

/// Whether an address names a host other than this machine.
pub fn is_remote(url: &str) -> bool {
    reqwest::Url::parse(url)
        .is_ok_and(|url| url.host_str().is_some_and(|host| !["localhost", "127.0.0.1", "[::1]"].contains(&host)))
}

fn broken(error: reqwest::Error) -> DownloadFault {
    let lasting = error.is_timeout() || error.is_builder();
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let text = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    if lasting { DownloadFault::Lasting(text) } else { DownloadFault::Passing(text) }
}

fn unwritable(error: std::io::Error) -> DownloadFault {
    DownloadFault::Lasting(format!("cannot write to the cache: {error}"))
}

fn failure(url: &str, fault: DownloadFault) -> Error {
    let why = match fault {
        DownloadFault::Missing => "there is no such file (404)".to_owned(),
        DownloadFault::Passing(why) => format!("{why} ({ATTEMPTS} attempts)"),
        DownloadFault::Lasting(why) => why,
    };
    Error(format!(
        "cannot download {}: {why}\n\
         Downloads follow HTTPS_PROXY, SSL_CERT_FILE and KUBETRIAL_MIRROR; --bin-dir uses programs that you have.",
        shown(url)
    ))
}

/// A mirror's address may hold a password.
fn shown(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else { return url.to_owned() };
    let _has_none = (url.set_username(""), url.set_password(None));
    url.into()
}
