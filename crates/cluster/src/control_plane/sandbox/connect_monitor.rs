//! Observes a sandbox's `connect` calls through seccomp notifications. It only reports them: the network namespace
//! has no route out, and that is what makes them fail.
#![expect(unsafe_code, reason = "no maintained crate wraps seccomp notifications without linking libseccomp")]

use std::fs::File;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::event::{PollFd, PollFlags};

/// Makes each `connect` of this thread and its children wait for the returned listener. `None` before Linux 5.7, or
/// where an outer sandbox already has a listener.
pub fn install_filter() -> Option<OwnedFd> {
    let build_instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut instructions = [
        // The number of the system call is at offset 0.
        build_instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        build_instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_connect as u32, 1),
        build_instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0),
        build_instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    // A kernel that knows TSYNC_ESRCH can also continue a call. SPEC_ALLOW keeps it from slowing the process down.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `instructions`, which outlive the call.
    let descriptor = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
    (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// Calls `report` with each destination that cannot be reached, until the sandbox ends. Blocks.
pub fn monitor_connections(listener: &OwnedFd, pod_address: IpAddr, report: impl Fn(SocketAddr)) {
    while wait_for_notification(listener) {
        // SAFETY: the struct holds only integers, and the kernel requires it to be zeroed.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`. It fails if a signal has interrupted the call.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) } != 0 {
            continue;
        }
        if let Some(destination) = read_destination(&notification) {
            let address = destination.ip().to_canonical();
            let is_local = address.is_loopback() || address.is_unspecified() || address == pod_address;
            // Resolvers connect UDP sockets to these ports, to sort addresses and to ask our DNS server.
            let is_resolver = is_local && [0, 9, 53].contains(&destination.port());
            if !is_resolver && !(is_local && has_listener(notification.pid, destination.port())) {
                report(destination);
            }
        }
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let response = libc::seccomp_notif_resp { id: notification.id, val: 0, error: 0, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}

/// Returns false once no process has the filter.
fn wait_for_notification(listener: &OwnedFd) -> bool {
    let mut descriptors = [PollFd::new(listener, PollFlags::IN)];
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut descriptors, None)).is_ok()
        && descriptors[0].revents().contains(PollFlags::IN)
}

/// Reads the call's `sockaddr_in` or `sockaddr_in6`.
fn read_destination(notification: &libc::seccomp_notif) -> Option<SocketAddr> {
    let [_, pointer, length, ..] = notification.data.args;
    let mut bytes = [0; 24];
    let memory = File::open(format!("/proc/{}/mem", notification.pid)).ok()?;
    memory.read_exact_at(&mut bytes[..length.min(24) as usize], pointer).ok()?;
    let address = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
        libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..]).ok()?),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes([bytes[2], bytes[3]])))
}

/// Whether a TCP socket in the network namespace of `pid` listens on `port`.
fn has_listener(pid: u32, port: u16) -> bool {
    const LISTEN_STATE: &str = "0A";
    let suffix = format!(":{port:04X}");
    ["tcp", "tcp6"].iter().any(|table| {
        let rows = std::fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default();
        rows.lines().any(|row| {
            let columns: Vec<&str> = row.split_whitespace().collect();
            matches!(columns[..], [_, local_address, _, LISTEN_STATE, ..] if local_address.ends_with(&suffix))
        })
    })
}
