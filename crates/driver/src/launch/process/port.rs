//! This module reserves ports that stay ours even while the service that listens on them is dead.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use crate::launch::LaunchError;

/// The ports to choose from. They lie below the default ephemeral ranges of Linux and macOS.
const PORTS: Range<u16> = 10_240..32_768;

/// A TCP port on the loopback address, reserved against other runs until dropped.
pub struct Port {
    pub address: SocketAddr,
    /// The UDP port of the same number is the lock. Unlike a lock file it works between users,
    /// needs no shared folder and leaves nothing behind.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self, LaunchError> {
        let ephemeral = ephemeral_ports();
        let mut ports: Vec<u16> = PORTS.filter(|port| !ephemeral.contains(port)).collect();
        if ports.is_empty() {
            ports = PORTS.collect();
        }
        let start = getrandom::u32().map_err(LaunchError::cannot("draw a port"))? as usize;
        let start = start % ports.len();
        ports.rotate_left(start);
        ports.into_iter().find_map(Self::take).ok_or_else(|| {
            LaunchError::Machine(format!("no port in {PORTS:?} is free on 127.0.0.1"))
        })
    }

    fn take(port: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let lock = UdpSocket::bind(address).ok()?;
        // It must not listen: a child that another thread forks just now would keep the port until its `exec`.
        let trial = tokio::net::TcpSocket::new_v4().ok()?;
        trial.set_reuseaddr(true).and_then(|()| trial.bind(address)).ok()?;
        Some(Self { address, _lock: lock })
    }
}

fn ephemeral_ports() -> std::ops::RangeInclusive<u16> {
    let text = std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range");
    let text = text.unwrap_or_default();
    let mut bounds = text.split_whitespace().flat_map(str::parse);
    bounds.next().unwrap_or(PORTS.end)..=bounds.next().unwrap_or(u16::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_not_given_out_again_though_nothing_listens() {
        let port = Port::reserve().unwrap();
        assert!(Port::take(port.address.port()).is_none());
    }

    #[test]
    fn a_port_on_which_something_listens_is_not_given_out() {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert!(Port::take(listener.local_addr().unwrap().port()).is_none());
    }
}
