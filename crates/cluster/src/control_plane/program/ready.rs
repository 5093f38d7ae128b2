//! Tells when a program under test is ready.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use super::activity::processor_time;
use crate::control_plane::host::net::LOOPBACK;
use crate::control_plane::host::running::Running;
use crate::control_plane::{Error, pki};

const LISTEN_LIMIT: Duration = Duration::from_secs(60);
/// A process that has done nothing for this long is not about to listen.
const LISTEN_IDLE_LIMIT: Duration = Duration::from_secs(15);
/// Longer than the 100 ms at which client-go polls for its caches.
pub const QUIET: Duration = Duration::from_millis(150);
pub const CHATTER_LIMIT: Duration = Duration::from_secs(3);
/// A program that has neither connected nor computed for this long is taken not to want the API server.
pub const IDLE_LIMIT: Duration = Duration::from_secs(2);
const CONNECT_LIMIT: Duration = Duration::from_secs(20);

/// `authorities` is PEM.
pub fn build_tls_connector(authorities: &[u8]) -> tokio_rustls::TlsConnector {
    let config = rustls::ClientConfig::builder_with_provider(crate::binaries::choose_tls_provider())
        .with_safe_default_protocol_versions()
        .expect("a provider has the default versions")
        .with_root_certificates(pki::parse_roots(authorities))
        .with_no_client_auth();
    Arc::new(config).into()
}

/// Waits for a handshake with the program's own certificate, which no other listener can give.
pub async fn serves(
    program: &Running,
    group: Option<i32>,
    port: u16,
    authority: &str,
    hint: &str,
) -> Result<(), Error> {
    let connector = build_tls_connector(authority.as_bytes());
    let probe = || async {
        let handshake = async {
            let stream = TcpStream::connect((LOOPBACK, port)).await?;
            connector.connect(ServerName::from(LOOPBACK), stream).await
        };
        let Err(error) = handshake.await else { return Ok(Ok(())) };
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Ok(Err("answers with a certificate of its own")),
            Some(rustls::Error::InvalidMessage(_)) => Ok(Err("answers without TLS")),
            _ => Err(format!("{error}. {hint}")),
        }
    };
    tokio::select! {
        outcome = program.until_ready(LISTEN_LIMIT, probe) => outcome?,
        () = idles(group, LISTEN_IDLE_LIMIT), if group.is_some() && cfg!(target_os = "linux") => {
            Err("has gone idle without serving its webhooks")
        }
    }
    .map_err(|fault| program.blame(&format!("{fault}. {hint}")))
}

/// Waits until the program has reached the API server and then paused, as a controller does once
/// its caches are full. `group` is its process group, if it has one.
pub async fn settles(mut traffic: watch::Receiver<usize>, earlier_connections: usize, group: Option<i32>) {
    tokio::select! {
        // Traffic alone proves nothing: the API server is still taking leave of the earlier run.
        _connected = traffic.wait_for(|connections| *connections > earlier_connections) => {}
        _never_connects = timeout(CONNECT_LIMIT, idles(group, IDLE_LIMIT)) => return,
    }
    let pause = async { while let Ok(Ok(())) = timeout(QUIET, traffic.changed()).await {} };
    let _never_pauses = timeout(CHATTER_LIMIT, pause).await;
}

/// Resolves once a process group has not been seen computing for `span`.
async fn idles(group: Option<i32>, span: Duration) {
    let (mut worked, mut used) = (Instant::now(), 0);
    while worked.elapsed() < span {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let now_used = group.map_or(0, processor_time);
        if std::mem::replace(&mut used, now_used) != now_used {
            worked = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_last_bytes_of_an_earlier_run_do_not_make_a_program_ready() {
        let traffic = watch::Sender::new(1);
        let began = Instant::now();
        tokio::join!(biased; settles(traffic.subscribe(), 1, None), async { traffic.send_modify(|_| ()) });
        assert!(began.elapsed() >= IDLE_LIMIT);
    }
}
