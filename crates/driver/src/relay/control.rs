//! Orders to a relay.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpStream;

use super::{RelayState, Side};
use crate::sidecar_link;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    Arm(usize, Side),
    Held(Duration),
    Release,
    Cut,
    Outage(bool),
    Backends,
}

impl Order {
    pub fn wait(self) -> Duration {
        if let Self::Held(wait) = self { wait } else { Duration::ZERO }
    }

    /// The answer, as JSON.
    pub async fn carry_out(self, board: &RelayState) -> String {
        let answer = match self {
            Self::Arm(trip, side) => {
                board.arm(trip, side);
                json!(null)
            }
            Self::Held(wait) => json!(board.held(wait).await),
            Self::Release => json!(board.release()),
            Self::Cut => json!(board.cut()),
            Self::Outage(on) => json!(board.outage(on)),
            Self::Backends => json!(board.backends()),
        };
        answer.to_string()
    }
}

pub async fn obey(stream: TcpStream, token: &str, board: &RelayState) -> io::Result<()> {
    sidecar_link::obey(stream, token, |order: Order| order.carry_out(board)).await
}
