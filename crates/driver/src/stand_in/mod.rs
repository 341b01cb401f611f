//! Stand-ins are fake servers for the outside services that an app calls. They answer as the
//! contract says, record each call that has an effect, and can hold a call while its caller is
//! killed.

mod server;
mod state;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use blindgate_contract::StandIns;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::JoinSet;

use crate::app::{self, Side};
use crate::sidecar_link::Remote;

pub use server::serve;
pub use state::{Order, StandInState};

/// A handle that controls all stand-ins of a deployment, in this process or in the sidecar.
pub struct StandInServers(Place);

enum Place {
    Here { state: Arc<StandInState>, _servers: JoinSet<()> },
    Sidecar(Remote),
}

impl StandInServers {
    /// Serves until dropped. `listeners` has one listener for each stand-in, in the same order.
    pub fn spawn(stand_ins: &StandIns, listeners: Vec<TcpListener>) -> io::Result<Self> {
        let (state, mut servers) = (Arc::new(StandInState::new(stand_ins.clone())), JoinSet::new());
        for (index, listener) in listeners.into_iter().enumerate() {
            listener.set_nonblocking(true)?;
            servers.spawn(serve(
                tokio::net::TcpListener::from_std(listener)?,
                state.clone(),
                index,
            ));
        }
        Ok(Self(Place::Here { state, _servers: servers }))
    }

    pub fn remote(address: SocketAddr, token: String) -> Self {
        Self(Place::Sidecar(Remote::new(address, token)))
    }

    async fn answer_to(&self, order: Order) -> io::Result<String> {
        let wait = if let Order::Held(wait) = order { wait } else { Duration::ZERO };
        match &self.0 {
            Place::Here { state, .. } => Ok(state.carry_out(order).await),
            Place::Sidecar(remote) => remote.send(order, wait).await,
        }
    }

    async fn order<T: DeserializeOwned>(&self, order: Order) -> io::Result<T> {
        Ok(serde_json::from_str(&self.answer_to(order).await?)?)
    }
}

#[async_trait(?Send)]
impl app::StandIns for StandInServers {
    async fn recordings(&self) -> io::Result<Vec<Value>> {
        // The rows hold what the app has sent.
        match blindgate_base::json::parse(self.answer_to(Order::Recordings).await?.as_bytes())? {
            Value::Array(rows) => Ok(rows),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    async fn clear(&self) -> io::Result<()> {
        self.order(Order::Clear).await
    }

    async fn arm(&self, side: Side) -> io::Result<()> {
        self.order(Order::Arm(side)).await
    }

    async fn held(&self, wait: Duration) -> io::Result<bool> {
        self.order(Order::Held(wait)).await
    }

    async fn cut(&self) -> io::Result<()> {
        self.order(Order::Cut).await
    }
}
