//! This module holds the state that all connections of a relay share: the count of round trips, the
//! trip that is held, and the outage switch.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot, watch};

use super::{Held, Side, lock};

const MAX_CONNECTIONS: usize = 2048;
const MAX_SESSIONS: usize = 8192;

/// A future that resolves when [`RelayState`] drops the sender. No value is ever sent.
pub type Signal = oneshot::Receiver<()>;

/// The shared state of one relay. The gate's orders change it, and connections report to it.
#[derive(Default)]
pub struct RelayState {
    state: Mutex<State>,
    /// Written only under `state`'s lock, so the two always agree.
    held: watch::Sender<Option<Held>>,
    /// For each database's service, tells the relay to close that port until the database is back.
    gone: Mutex<HashMap<String, Arc<Notify>>>,
}

#[derive(Default)]
struct State {
    /// How often the relay has been armed.
    arming: u64,
    /// The number of the trip to hold and the side to hold it on, while the relay is armed.
    target: Option<(usize, Side)>,
    trips: usize,
    /// The id of the connection that has the target trip, and the sender whose drop releases it.
    holder: Option<(u64, oneshot::Sender<()>)>,
    outage: bool,
    admitted: u64,
    /// Removing a connection from here closes it.
    open: HashMap<u64, oneshot::Sender<()>>,
    /// The latest sessions, each with its database's service.
    sessions: VecDeque<(String, i32)>,
}

/// These methods carry out the gate's orders.
impl RelayState {
    pub(super) fn arm(&self, trip: usize, side: Side) {
        let mut state = lock(&self.state);
        self.disarm(&mut state);
        state.arming += 1;
        state.target = Some((trip, side));
    }

    pub(super) async fn held(&self, wait: Duration) -> Option<Held> {
        let mut held = self.held.subscribe();
        tokio::time::timeout(wait, held.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    pub(super) fn release(&self) -> usize {
        self.disarm(&mut lock(&self.state))
    }

    pub(super) fn cut(&self) -> bool {
        let mut state = lock(&self.state);
        let held = self.held.borrow().is_some();
        if held && let Some((id, _)) = state.holder {
            state.open.remove(&id);
        }
        self.disarm(&mut state);
        held
    }

    pub(super) fn outage(&self, on: bool) -> usize {
        let mut state = lock(&self.state);
        state.outage = on;
        if !on {
            return 0;
        }
        let closed = state.open.drain().count();
        self.disarm(&mut state);
        closed
    }

    pub(super) fn sessions(&self, service: &str) -> Vec<i32> {
        lock(&self.state).sessions.iter().filter(|it| it.0 == service).map(|it| it.1).collect()
    }

    pub(super) fn await_database(&self, service: &str) {
        lock(&self.gone).get(service).into_iter().for_each(|it| it.notify_waiters());
    }

    fn disarm(&self, state: &mut State) -> usize {
        state.target = None;
        state.holder = None;
        self.held.send_replace(None);
        std::mem::take(&mut state.trips)
    }
}

/// These methods are called by the connections.
impl RelayState {
    /// A new connection's id and the signal to close it, unless it is to be turned away.
    pub(super) fn admit(&self) -> Option<(u64, Signal)> {
        let mut state = lock(&self.state);
        if state.outage || state.open.len() >= MAX_CONNECTIONS {
            return None;
        }
        state.admitted += 1;
        let (id, (close, closed)) = (state.admitted, oneshot::channel());
        state.open.insert(id, close);
        Some((id, closed))
    }

    /// Whether the connection is still open. It asks after a hold, since a cut on another thread
    /// also ends the hold.
    pub(super) fn is_open(&self, id: u64) -> bool {
        lock(&self.state).open.contains_key(&id)
    }

    pub(super) fn leave(&self, id: u64) {
        let mut state = lock(&self.state);
        state.open.remove(&id);
        if state.holder.take_if(|(holder, _)| *holder == id).is_some() {
            self.held.send_replace(None);
        }
    }

    pub(super) fn arming(&self) -> u64 {
        lock(&self.state).arming
    }

    /// Counts a trip. If it is the target, returns the side to hold and the signal that releases
    /// it.
    pub(super) fn count(&self, id: u64) -> Option<(Side, Signal)> {
        let mut state = lock(&self.state);
        let (trip, side) = state.target?;
        state.trips += 1;
        (state.trips == trip).then(|| {
            let (release, released) = oneshot::channel();
            state.holder = Some((id, release));
            (side, released)
        })
    }

    pub(super) fn announce(&self, id: u64, held: Held) {
        let state = lock(&self.state);
        if state.holder.as_ref().is_some_and(|(holder, _)| *holder == id) {
            self.held.send_replace(Some(held));
        }
    }

    pub(super) fn saw_session(&self, service: &str, id: i32) {
        let mut state = lock(&self.state);
        if state.sessions.len() == MAX_SESSIONS {
            state.sessions.pop_front();
        }
        state.sessions.push_back((service.to_owned(), id));
    }

    /// Returns when the gate says that it has killed this service.
    pub(super) async fn is_gone(&self, service: &str) {
        let signal = lock(&self.gone).entry(service.to_owned()).or_default().clone();
        signal.notified().await;
    }
}
