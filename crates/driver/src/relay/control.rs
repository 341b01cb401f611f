//! This module defines the orders that the gate gives a relay, and carries them out.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpStream;

use super::{RelayState, Side};
use crate::sidecar_link;

/// An order from the gate to the relay.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Hold this side of the round trip with this number, counted from 1 and from now.
    Arm(usize, Side),
    /// Wait up to this long for a trip to be held, and describe it.
    Held(Duration),
    /// Disarm and let a held trip go on. The answer is the number of trips since arming.
    Release,
    /// Disarm and close the held trip's connection. The answer is whether a trip was held.
    Cut,
    /// Close all connections and refuse new ones, or with `false` accept them again.
    Outage(bool),
    /// Close the port of this service's database until that takes connections again.
    AwaitDatabase(String),
    /// List the sessions on this service's database that the relay has seen.
    Sessions(String),
}

impl Order {
    /// How long the order itself may wait before it answers.
    pub fn wait(&self) -> Duration {
        if let Self::Held(wait) = self { *wait } else { Duration::ZERO }
    }

    /// Carries out the order, and returns its answer as JSON.
    pub async fn carry_out(self, relay_state: &RelayState) -> String {
        let answer = match self {
            Self::Arm(trip, side) => {
                relay_state.arm(trip, side);
                json!(null)
            }
            Self::Held(wait) => json!(relay_state.held(wait).await),
            Self::Release => json!(relay_state.release()),
            Self::Cut => json!(relay_state.cut()),
            Self::Outage(on) => json!(relay_state.outage(on)),
            Self::AwaitDatabase(service) => {
                relay_state.await_database(&service);
                json!(null)
            }
            Self::Sessions(service) => json!(relay_state.sessions(&service)),
        };
        answer.to_string()
    }
}

pub async fn obey(stream: TcpStream, token: &str, relay_state: &RelayState) -> io::Result<()> {
    sidecar_link::obey(stream, token, |order: Order| order.carry_out(relay_state)).await
}
