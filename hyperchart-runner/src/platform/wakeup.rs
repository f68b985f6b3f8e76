//! Lets one process end another's wait at once. It carries no data, so a stray wake-up only costs a look.
//!
//! On Linux it is a socket in the abstract namespace, which leaves no file behind and has no limit on the length of
//! a run's path. Elsewhere there is none, and the waiter polls.

use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

/// The waiting side.
pub(crate) struct Listener(UnixDatagram);

#[cfg(target_os = "linux")]
fn address(name: &str) -> io::Result<SocketAddr> {
    use std::os::linux::net::SocketAddrExt;
    SocketAddr::from_abstract_name(format!("hyperchart-{name}"))
}

#[cfg(not(target_os = "linux"))]
fn address(_name: &str) -> io::Result<SocketAddr> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Listener {
    /// Listens under `name`, in waits of at most `timeout`.
    pub fn bind(name: &str, timeout: Duration) -> io::Result<Self> {
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_read_timeout(Some(timeout))?;
        Ok(Self(socket))
    }

    /// Returns when it is woken, or has been since the last wait.
    pub fn wait(&self) {
        _ = self.0.recv(&mut [0]);
        while rustix::net::recv(&self.0, &mut [0], rustix::net::RecvFlags::DONTWAIT).is_ok() {}
    }
}

/// Wakes whoever listens under `name`, if anyone does. Never blocks.
pub(crate) fn wake(name: &str) {
    let send = || {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(&[0], &address(name)?)
    };
    _ = send();
}
