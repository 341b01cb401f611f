//! This module is the sidecar, our one container in a deployment. It is the only way in, and it
//! runs the relay and the stand-ins.
//!
//! A port cannot be published from an internal network, and containers' addresses are not routable
//! from every host. So the sidecar joins the app's networks and one ordinary one, and forwards from
//! that one inward.

mod dns;
mod image;

use std::io;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use blindgate_contract::StandIns;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::files::escape;
use crate::launch::janitor::remove_folder;
use crate::relay::{RelayState, Relayed};
use crate::stand_in::StandInState;
use crate::{relay, sidecar_link, stand_in};

pub use image::Image;

/// The port on which the relay takes orders. The forwarded ports are numbered upward from it.
pub const CONTROL_PORT: u16 = 61000;
/// The port on which the stand-ins take orders.
pub const STAND_IN_CONTROL_PORT: u16 = CONTROL_PORT - 1;
const JOB: &str = "sidecar";
const EMPTY_JOB: &str = "empty-binds";
/// The folder that [`EMPTY_JOB`] empties. It is not an argument, so the job cannot be aimed
/// elsewhere.
const BINDS: &str = "/blindgate-binds";
const SETTINGS: &str = "BLINDGATE_SIDECAR";
/// After this long, a service that has no address or does not answer counts as down.
const DIAL_LIMIT: Duration = Duration::from_secs(3);

/// A service's host name and port on the app's networks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub host: String,
    pub port: u16,
}

/// The sidecar's configuration, which it gets as JSON in a variable.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    token: String,
    /// The sidecar's own name on the ordinary network.
    outside: String,
    forwards: Vec<(u16, Target)>,
    pub relayed: Vec<(Relayed, Target)>,
    pub stand_ins: StandIns,
}

impl Settings {
    pub fn new(token: &str, outside: &str) -> Self {
        Self {
            token: token.into(),
            outside: outside.into(),
            forwards: Vec::new(),
            relayed: Vec::new(),
            stand_ins: StandIns::new(),
        }
    }

    /// Adds a forward to `target`, and returns the sidecar's port for it.
    pub fn forward(&mut self, target: Target) -> u16 {
        let port = self.forwards.last().map_or(CONTROL_PORT, |(port, _)| *port) + 1;
        self.forwards.push((port, target));
        port
    }
}

/// The sidecar's entry in a Compose file, without its networks.
pub fn service(image: &Image, settings: &Settings) -> Map<String, Value> {
    let forwarded = settings.forwards.iter().map(|(port, _)| *port);
    let ports = forwarded.chain((!settings.relayed.is_empty()).then_some(CONTROL_PORT));
    let ports = ports.chain((!settings.stand_ins.is_empty()).then_some(STAND_IN_CONTROL_PORT));
    let entry = json!({
        "image": image.name,
        "pull_policy": "never",
        "entrypoint": image.entrypoint,
        "command": ["__helper", JOB],
        "environment": {SETTINGS: escape(&json!(settings).to_string())},
        "ports": ports.map(|port| format!("127.0.0.1::{port}")).collect::<Vec<_>>(),
        "user": "65534:65534",
        "read_only": true,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "sysctls": {"net.ipv4.ip_forward": "0"},
        "dns": ["127.0.0.1"],
        "logging": {"driver": "json-file", "options": {"max-size": "1m"}},
    });
    entry.as_object().cloned().unwrap_or_default()
}

/// Runs a `blindgate __helper` job inside a container: the sidecar, or the emptying of binds.
pub fn helper_main(args: &[String]) -> io::Result<()> {
    match args {
        [job] if job == JOB => {
            let settings = std::env::var(SETTINGS).map_err(io::Error::other)?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(serve(serde_json::from_str(&settings)?))
        }
        [job] if job == EMPTY_JOB => {
            // The mount point itself stays.
            remove_folder(BINDS.as_ref());
            Ok(())
        }
        _ => Err(io::Error::other("`__helper` is for blindgate's own use; see `blindgate --help`")),
    }
}

async fn serve(settings: Settings) -> io::Result<()> {
    let relay_state = Arc::new(RelayState::default());
    for (database, target) in settings.relayed {
        let address = (Ipv4Addr::UNSPECIFIED, target.port).into();
        tokio::spawn(relay::serve(address, database, relay_state.clone(), move || {
            dial(target.clone())
        }));
    }
    let state = Arc::new(StandInState::new(settings.stand_ins.clone()));
    for (index, it) in settings.stand_ins.values().enumerate() {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, it.port)).await?;
        tokio::spawn(stand_in::serve(listener, state.clone(), index));
    }
    let outside = tokio::time::timeout(DIAL_LIMIT * 10, dns::resolve(&settings.outside)).await??;
    let (orders, token) =
        (TcpListener::bind((outside, STAND_IN_CONTROL_PORT)).await?, settings.token.clone());
    tokio::spawn(async move {
        loop {
            let (stream, token, state) = (accept_gate(&orders).await, token.clone(), state.clone());
            tokio::spawn(async move {
                sidecar_link::obey(stream, &token, |order| state.carry_out(order)).await
            });
        }
    });
    for (port, target) in settings.forwards {
        let listener = TcpListener::bind((outside, port)).await?;
        tokio::spawn(async move {
            loop {
                tokio::spawn(forward(accept_gate(&listener).await, target.clone()));
            }
        });
    }
    let control = TcpListener::bind((outside, CONTROL_PORT)).await?;
    loop {
        let stream = accept_gate(&control).await;
        let (token, relay_state) = (settings.token.clone(), Arc::clone(&relay_state));
        tokio::spawn(async move { relay::obey(stream, &token, &relay_state).await });
    }
}

/// The next connection from the ordinary network. Linux answers for any of its addresses on any
/// interface, so it is not enough to listen on the right one.
async fn accept_gate(listener: &TcpListener) -> TcpStream {
    // Connecting a UDP socket sends nothing, and shows which of our addresses faces the peer.
    let facing = |stream: &TcpStream| -> io::Result<IpAddr> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket.connect(stream.peer_addr()?)?;
        Ok(socket.local_addr()?.ip())
    };
    loop {
        let stream = relay::accept(listener).await;
        if facing(&stream).is_ok_and(|ip| stream.local_addr().is_ok_and(|own| own.ip() == ip)) {
            return stream;
        }
    }
}

async fn forward(mut gate: TcpStream, target: Target) -> io::Result<()> {
    let mut service = dial(target).await?;
    service.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut gate, &mut service).await.map(drop)
}

/// Connects to `target`. The name is looked up each time, because restarted containers may trade
/// addresses.
async fn dial(target: Target) -> io::Result<TcpStream> {
    let connect =
        async { TcpStream::connect((dns::resolve(&target.host).await?, target.port)).await };
    tokio::time::timeout(DIAL_LIMIT, connect).await?
}
