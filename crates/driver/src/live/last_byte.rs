//! Makes requests overlap: all but the last byte of each is sent first, and then all last bytes.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use blindgate_contract::Deployment;
use futures_util::future::join_all;

use super::http::{Client, Connection, Trigger};

const MAX_REST: Duration = Duration::from_millis(50);
/// How many microseconds the last racer lags, by turns. With no core to spare, requests that come
/// together are served one after the other. One that comes a little later interrupts the one that is
/// being served.
const LAGS: [u64; 6] = [0, 100, 0, 200, 0, 400];

/// The connections of the race that is lined up, and how the races before it went.
#[derive(Default)]
pub(super) struct Racers {
    /// The contract's time for an answer.
    answer: Duration,
    has_relay: bool,
    /// None for a racer that could not connect, or whose request has taken its connection.
    connections: RefCell<Vec<Option<Connection>>>,
    triggers: RefCell<Vec<Trigger>>,
    /// How many races in a row have not overlapped.
    misses: Cell<u32>,
    lag_turn: Cell<usize>,
}

impl Racers {
    pub fn new(deployment: &Deployment) -> Self {
        Self {
            answer: deployment.seconds.answer,
            has_relay: deployment.has_relay(),
            ..Self::default()
        }
    }

    /// Opens a connection with each client, which will keep back the last byte of its next request.
    pub async fn line_up(&self, clients: impl Iterator<Item = &Client>) {
        let connect = async |client: &Client| {
            tokio::time::timeout(self.answer, client.connect()).await.ok().flatten()
        };
        let connections = join_all(clients.map(connect)).await;
        self.triggers.replace(connections.iter().flatten().map(Connection::trigger).collect());
        self.connections.replace(connections);
    }

    pub fn connection(&self, racer: usize) -> Option<Connection> {
        self.connections.borrow_mut().get_mut(racer)?.take()
    }

    /// Sends the last bytes. True if every racer had a connection, and none had an answer by then.
    pub async fn release(&self) -> bool {
        let triggers = self.triggers.take();
        let primed = join_all(triggers.iter().map(Trigger::primed));
        _ = tokio::time::timeout(self.answer / 10, primed).await;
        self.vary_scheduling().await;
        let overlapped = Trigger::pull(&triggers, self.next_lag())
            && triggers.len() == self.connections.borrow().len();
        self.misses.set(if overlapped { 0 } else { self.misses.get() + 1 });
        overlapped
    }

    /// A race misses when the scheduler gives our core to the app at the first byte. What prevents
    /// that depends on the machine's load, and any one way can fail many times in a row.
    async fn vary_scheduling(&self) {
        let misses = self.misses.get();
        match misses % 3 {
            // The next turn on the core is a whole one.
            1 => std::thread::yield_now(),
            // Whoever has just used the core most loses it first.
            2 => tokio::time::sleep(MAX_REST.min(Duration::from_millis(misses.into()))).await,
            _ => {}
        }
    }

    /// There is no lag after a miss, nor where hold-backs will try each interleaving anyway.
    fn next_lag(&self) -> Duration {
        if self.misses.get() > 0 || self.has_relay {
            return Duration::ZERO;
        }
        let turn = self.lag_turn.replace((self.lag_turn.get() + 1) % LAGS.len());
        Duration::from_micros(LAGS[turn])
    }
}
