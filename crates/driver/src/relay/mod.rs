//! The relay is a TCP proxy between an app and its databases that can hold or cut one chosen
//! round trip.
//!
//! The window of a torn write is under a millisecond, so luck will not find it. The relay follows
//! the framing of the wire protocol, which turns "somewhere inside this request" into a short list
//! of numbered trips. The trips to all of an app's databases are counted together.

mod connection;
mod control;
mod conversation;
mod mysql;
mod postgresql;
mod redis;
mod state;
#[cfg(test)]
mod tests;
mod wire;

use blindgate_base::failure::lock;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use async_trait::async_trait;
use blindgate_contract::DatabaseKind;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::app;
use crate::app::{Held, Side};
use crate::sidecar_link::Remote;
use control::Order;

pub(crate) use connection::{accept, serve};
pub(crate) use control::obey;
pub use conversation::follow;
pub(crate) use state::RelayState;

/// A database behind the relay.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relayed {
    pub service: String,
    pub kind: DatabaseKind,
}

/// A handle that controls a relay, whether that runs in this process or in the sidecar.
pub struct Relay(Place);

enum Place {
    Here { relay_state: Arc<RelayState>, _thread: Worker },
    Sidecar(Remote),
}

impl Relay {
    /// Relays each database from the first address to the second, until dropped. It gets a thread of
    /// its own, so that the app's queries never wait for the gate's computing.
    pub fn spawn(databases: Vec<(Relayed, SocketAddr, SocketAddr)>) -> io::Result<Self> {
        let relay_state = Arc::new(RelayState::default());
        let (stop, stopped) = oneshot::channel::<()>();
        let (report, ready) = std::sync::mpsc::channel();
        let shared = Arc::clone(&relay_state);
        let work = move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let _ = report.send(());
                for (database, from, to) in databases {
                    tokio::spawn(serve(from, database, shared.clone(), move || {
                        TcpStream::connect(to)
                    }));
                }
                let _ = stopped.await;
                Ok(())
            })
        };
        let thread = std::thread::Builder::new().name("relay".into()).spawn(work)?;
        if ready.recv().is_err() {
            let cause = thread.join().ok().and_then(Result::err);
            return Err(cause.unwrap_or_else(|| io::Error::other("the relay's thread ended")));
        }
        Ok(Self(Place::Here { relay_state, _thread: Worker(Some((stop, thread))) }))
    }

    /// A handle on the relay whose control port is at `address`.
    pub(crate) fn remote(address: SocketAddr, token: String) -> Self {
        Self(Place::Sidecar(Remote::new(address, token)))
    }

    /// Gives the relay an order. A local relay answers in JSON just as the sidecar does, so that
    /// the two cannot come to differ.
    async fn order<T: serde::de::DeserializeOwned>(&self, order: Order) -> io::Result<T> {
        let answer = match &self.0 {
            Place::Here { relay_state, .. } => order.carry_out(relay_state).await,
            Place::Sidecar(remote) => remote.send(&order, order.wait()).await?,
        };
        Ok(serde_json::from_str(&answer)?)
    }
}

#[async_trait(?Send)]
impl app::Relay for Relay {
    async fn arm(&self, trip: usize, side: Side) -> io::Result<()> {
        self.order(Order::Arm(trip, side)).await
    }

    async fn held(&self, wait: Duration) -> io::Result<Option<Held>> {
        self.order(Order::Held(wait)).await
    }

    async fn release(&self) -> io::Result<usize> {
        self.order(Order::Release).await
    }

    async fn cut(&self) -> io::Result<bool> {
        self.order(Order::Cut).await
    }

    async fn outage(&self, on: bool) -> io::Result<usize> {
        self.order(Order::Outage(on)).await
    }

    async fn await_database(&self, service: &str) -> io::Result<()> {
        self.order(Order::AwaitDatabase(service.to_owned())).await
    }

    async fn sessions(&self, service: &str) -> io::Result<Vec<i32>> {
        self.order(Order::Sessions(service.to_owned())).await
    }
}

/// Ends the relay's thread, and with it every connection, when dropped.
struct Worker(Option<(oneshot::Sender<()>, JoinHandle<io::Result<()>>)>);

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
