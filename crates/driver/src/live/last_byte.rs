//! Makes requests overlap: all but the last byte of each is sent first, and then all last bytes.

use std::cell::RefCell;
use std::time::Duration;

use blindgate_contract::Deployment;
use futures_util::future::join_all;

use super::http::{Client, Connection, Trigger};
use crate::app::EarlierRaces;

const MAX_REST: Duration = Duration::from_millis(50);
/// How many microseconds the others lag behind the first racer, by turns. With no core to spare,
/// requests that come together are served one after the other. One that comes a little later
/// interrupts the one that is being served.
const LAGS: [u64; 6] = [0, 100, 0, 200, 0, 400];

/// The connections of the race that is lined up.
#[derive(Default)]
pub(super) struct Racers {
    /// The contract's time for an answer.
    answer: Duration,
    is_wholly_relayed: bool,
    /// None for a racer that could not connect, or whose request has taken its connection.
    connections: RefCell<Vec<Option<Connection>>>,
    triggers: RefCell<Vec<Trigger>>,
}

impl Racers {
    pub fn new(deployment: &Deployment) -> Self {
        Self {
            answer: deployment.seconds.answer,
            is_wholly_relayed: deployment.is_wholly_relayed(),
            ..Self::default()
        }
    }

    /// Opens a connection with each client, which will keep back the last byte of its next request.
    pub async fn line_up(&self, clients: impl Iterator<Item = &Client>) {
        let connect = async |client: &Client| {
            tokio::time::timeout(self.answer, client.connect(false)).await.ok().flatten()
        };
        let connections = join_all(clients.map(connect)).await;
        self.triggers.replace(connections.iter().flatten().map(Connection::trigger).collect());
        self.connections.replace(connections);
    }

    pub fn connection(&self, racer: usize) -> Option<Connection> {
        self.connections.borrow_mut().get_mut(racer)?.take()
    }

    /// Sends the last bytes. True if every racer had a connection, and none had an answer by then.
    pub async fn release(&self, earlier: EarlierRaces) -> bool {
        let triggers = self.triggers.take();
        let primed = join_all(triggers.iter().map(Trigger::primed));
        _ = tokio::time::timeout(self.answer / 10, primed).await;
        Self::vary_scheduling(earlier.misses).await;
        Trigger::pull(&triggers, self.lag(earlier))
            && triggers.len() == self.connections.borrow().len()
    }

    /// A race misses when the scheduler gives our core to the app at the first byte. What prevents
    /// that depends on the machine's load, and any one way can fail many times in a row.
    async fn vary_scheduling(misses: u32) {
        match misses % 3 {
            // After a yield, this thread gets a whole time slice.
            1 => std::thread::yield_now(),
            // The scheduler favours a thread that has just slept.
            2 => tokio::time::sleep(MAX_REST.min(Duration::from_millis(misses.into()))).await,
            _ => {}
        }
    }

    /// There is no lag after a miss, nor where hold-backs will try each interleaving anyway.
    fn lag(&self, earlier: EarlierRaces) -> Duration {
        if earlier.misses > 0 || self.is_wholly_relayed {
            return Duration::ZERO;
        }
        Duration::from_micros(LAGS[earlier.overlapped % LAGS.len()])
    }
}
