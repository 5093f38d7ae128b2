//! Claims ports, so that clusters that start at once never pick the same one, and runs this process's listeners.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::time::{Duration, Instant};

use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use crate::control_plane::{Error, pki};

pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// A loopback TCP port that is kept for another process to listen on.
///
/// The claim is the UDP port of the same number: every kubetrial on the machine sees it, whoever
/// runs it, and it ends with its process.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    /// Below the range that the kernel gives to outgoing connections, so that none of them takes it.
    pub async fn any() -> Result<Self, Error> {
        for _ in 0..200 {
            let number = fastrand::u16(12_000..30_000);
            if let Ok(claim) = UdpSocket::bind((LOOPBACK, number))
                && !is_served(number).await
            {
                return Ok(Self { number, _claim: claim });
            }
        }
        Err(Error("found no free port on 127.0.0.1".into()))
    }

    /// Waits while another kubetrial cluster has the port.
    pub async fn fixed(number: u16, patience: Duration) -> Result<Self, Error> {
        let deadline = Instant::now() + patience;
        let why = loop {
            match UdpSocket::bind((LOOPBACK, number)) {
                Ok(claim) if becomes_free(number).await => return Ok(Self { number, _claim: claim }),
                Ok(_) => break "something else on this machine listens there".to_owned(),
                Err(error) if error.kind() != ErrorKind::AddrInUse => break error.to_string(),
                Err(_) if Instant::now() >= deadline => {
                    break "another kubetrial cluster keeps it (`kubetrial down` stops a warm one)".to_owned();
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        };
        Err(Error(format!(
            "cannot use webhookPort {number}: {why}. Free it, or leave `webhookPort` out and pass \
             ${{{{ webhookPort }}}} to the program"
        )))
    }
}

pub async fn is_served(port: u16) -> bool {
    TcpStream::connect((LOOPBACK, port)).await.is_ok()
}

/// A process that has just been killed holds its port for a moment more.
pub async fn becomes_free(port: u16) -> bool {
    let freed = async {
        while is_served(port).await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(2), freed).await.is_ok()
}

/// How a process or container reaches a listener of ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub listen_on: IpAddr,
    pub host: String,
}

impl Route {
    pub fn loopback() -> Self {
        Self { listen_on: LOOPBACK, host: LOOPBACK.to_string() }
    }

    /// The listener, and its `host:port`.
    async fn listen(&self) -> Result<(TcpListener, String), Error> {
        let failed = |error| Error(format!("cannot listen on {}: {error}", self.listen_on));
        let listener = TcpListener::bind((self.listen_on, 0)).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        Ok((listener, format!("{}:{port}", self.host)))
    }
}

/// Listens until it is closed or dropped.
pub struct Listener {
    pub url: String,
    task: AbortHandle,
}

impl Listener {
    /// The address holds a secret, so that only the scheduler can report a placement.
    pub async fn extender(route: &Route, router: axum::Router) -> Result<Self, Error> {
        let (listener, address) = route.listen().await?;
        let prefix = format!("/{}", pki::secret());
        let router = axum::Router::new().nest(&prefix, router).layer(axum::extract::DefaultBodyLimit::disable());
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let task = tokio::spawn(async { axum::serve(listener, router).await }).abort_handle();
        Ok(Self { url: format!("http://{address}{prefix}"), task })
    }

    /// Gives each TLS connection to `serve`.
    pub async fn serve<F>(route: &Route, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self, Error>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (listener, address) = route.listen().await?;
        let task = tokio::spawn(accept_connections(listener, serve));
        Ok(Self { url: format!("https://{address}"), task: task.abort_handle() })
    }

    pub fn close(&self) {
        self.task.abort();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.close();
    }
}

/// Gives each connection to `serve`. Dropping the future closes them all.
pub async fn accept_connections<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => {
                let _only_slower = client.set_nodelay(true);
                connections.spawn(serve(client));
            }
            // Out of file descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

pub async fn connect_loopback(port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect((LOOPBACK, port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Copies both ways until the end. If `server` cannot be reached, the client's connection closes.
pub async fn relay_stream(mut client: TcpStream, server: impl Future<Output = std::io::Result<TcpStream>>) {
    if let Ok(mut server) = server.await {
        let _either_may_disconnect = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn clusters_take_turns_at_a_fixed_port() {
        let first = Port::any().await.unwrap();
        let number = first.number;
        let impatient = Port::fixed(number, Duration::ZERO).await.err().unwrap();
        assert!(impatient.0.contains("another kubetrial cluster keeps it"), "{impatient}");

        let mut second = std::pin::pin!(Port::fixed(number, Duration::from_secs(60)));
        assert!(futures::poll!(&mut second).is_pending());
        drop(first);
        assert_eq!(second.await.unwrap().number, number);
    }

    #[tokio::test]
    async fn a_fixed_port_that_a_stranger_serves_is_refused() {
        let stranger = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
        let error = Port::fixed(stranger.local_addr().unwrap().port(), Duration::from_secs(60)).await.err().unwrap();
        assert!(error.0.contains("something else on this machine listens there"), "{error}");
    }
}
