//! A sandbox's network, served from outside it: the API server's proxy, forwarded ports, and a DNS server that knows
//! no name.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use simple_dns::{Packet, PacketFlag, RCODE};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};
use tokio::task::JoinSet;

use super::launcher::{Client, CommandSpec, Request};
use crate::control_plane::host::net::{LOOPBACK, accept_connections, connect_loopback, relay_stream};
use crate::log::Log;
use crate::proxy::Proxy;

const DNS_PORT: u16 = 53;

/// What a sandbox can reach.
pub struct NetworkSpec {
    /// A further address of its loopback interface.
    pub pod_address: Ipv4Addr,
    pub proxy: Arc<Proxy>,
    pub proxy_port: u16,
    pub forwarded_ports: Vec<u16>,
    /// Gets a line for each connection or name lookup that cannot succeed.
    pub blocked_connections: Log,
}

/// Dropping it closes the listeners, and ends the sandbox.
pub struct Network {
    launcher: Client,
    pod_address: Ipv4Addr,
    _servers: JoinSet<()>,
}

impl Network {
    /// Opens the listeners, and then starts `command`.
    pub(super) async fn start(launcher: Client, spec: NetworkSpec, command: CommandSpec) -> io::Result<Arc<Self>> {
        let NetworkSpec { pod_address, proxy, proxy_port, forwarded_ports, blocked_connections } = spec;
        let mut servers = JoinSet::new();
        let listener = listen_on_port(&launcher, proxy_port).await?;
        servers.spawn(accept_connections(listener, move |stream| proxy.clone().serve(stream)));
        for port in forwarded_ports {
            let listener = listen_on_port(&launcher, port).await?;
            servers.spawn(accept_connections(listener, move |stream| relay_stream(stream, connect_loopback(port))));
        }
        let dns_socket = create_socket(&launcher, Request::UdpSocket).await?;
        rustix::net::bind(&dns_socket, &SocketAddr::new(LOOPBACK, DNS_PORT))?;
        #[cfg(target_os = "linux")]
        add_loopback_address(&dns_socket, pod_address)?;
        servers.spawn(serve_dns(UdpSocket::from_std(dns_socket.into())?, blocked_connections.clone()));

        let _connect_listener = launcher.send_request(Request::Execute(command)).await?;
        #[cfg(target_os = "linux")]
        if let Some(listener) = _connect_listener {
            let report = move |destination: SocketAddr| {
                let cause = match destination.ip().is_loopback() {
                    true => format!("nothing listens there; `forward: [{}]` leads to the host", destination.port()),
                    false => "the sandbox has no route there".to_owned(),
                };
                blocked_connections.append(format!("connect to {destination}: {cause}\n").as_bytes());
            };
            std::thread::spawn(move || {
                super::connect_monitor::monitor_connections(&listener, pod_address.into(), report);
            });
        }
        Ok(Arc::new(Self { launcher, pod_address, _servers: servers }))
    }

    /// Connects to a port in the sandbox, at the pod's address or else at loopback.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let connect_to = async |address| {
            let socket = create_tcp_socket(&self.launcher).await?;
            socket.set_nodelay(true)?;
            socket.connect(SocketAddr::new(address, port)).await
        };
        match connect_to(self.pod_address.into()).await {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => connect_to(LOOPBACK).await,
            result => result,
        }
    }
}

async fn create_socket(launcher: &Client, request: Request) -> io::Result<OwnedFd> {
    let socket = launcher.send_request(request).await?.ok_or_else(|| io::Error::other("too many open files"))?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    Ok(socket)
}

async fn create_tcp_socket(launcher: &Client) -> io::Result<TcpSocket> {
    Ok(TcpSocket::from_std_stream(create_socket(launcher, Request::TcpSocket).await?.into()))
}

async fn listen_on_port(launcher: &Client, port: u16) -> io::Result<TcpListener> {
    let socket = create_tcp_socket(launcher).await?;
    let listener = socket.bind(SocketAddr::new(LOOPBACK, port)).and_then(|()| socket.listen(1024));
    listener.map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))
}

/// Responds at once that the name does not exist. The names of the API server and the pod are in `/etc/hosts`.
async fn serve_dns(socket: UdpSocket, blocked_connections: Log) {
    let mut buffer = [0; 1500];
    while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
        let Ok(query) = Packet::parse(&buffer[..length]) else { continue };
        for question in &query.questions {
            let line = format!("look up {}: the sandbox has no DNS\n", question.qname.to_string().escape_debug());
            blocked_connections.append(line.as_bytes());
        }
        let mut response = query.into_reply();
        response.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
        *response.rcode_mut() = RCODE::NameError;
        if let Ok(bytes) = response.build_bytes_vec() {
            let _client_may_be_gone = socket.send_to(&bytes, client).await;
        }
    }
}

/// Acts on the network namespace of `socket`. The creator of a user namespace has every capability in it.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "rustix has no wrapper for SIOCSIFADDR")]
fn add_loopback_address(socket: &OwnedFd, address: Ipv4Addr) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    let mut name = [0; libc::IFNAMSIZ];
    name[..4].copy_from_slice(&b"lo:1".map(|byte| byte as libc::c_char));
    // After the family, a `sockaddr_in` has the port and then the address.
    let mut data = [0; 14];
    data[2..6].copy_from_slice(&address.octets().map(|byte| byte as libc::c_char));
    // SAFETY: the struct holds only integers and a pointer, for all of which zero is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name = name;
    request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data: data };
    // SAFETY: this request reads one `ifreq`.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
