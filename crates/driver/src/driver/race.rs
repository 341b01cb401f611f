//! Makes requests overlap.

use std::pin::pin;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use futures_util::future::{join_all, maybe_done, try_join_all};

use super::Driver;
use super::fault::order;
use crate::live::http::Trigger;
use crate::relay::Side;

const MAX_REST: Duration = Duration::from_millis(50);
/// In microseconds. With no core to spare, requests that come together are served one after the
/// other. One that comes a little later interrupts the one that is being served.
const LAGS: [u64; 6] = [0, 100, 0, 200, 0, 400];

impl Driver<'_> {
    /// Sends all but the last byte of each request, then all last bytes. Also says whether they
    /// overlapped: all were sent before any was answered.
    pub async fn race(&self, asks: &[Ask], ids: &Ids) -> Result<(Vec<Exchange>, bool), Halt> {
        self.begin().await;
        let connect = async |ask: &Ask| {
            let connection = self.clients[ask.process % self.clients.len()].connect();
            tokio::time::timeout(self.contract.deployment.seconds.answer, connection)
                .await
                .ok()
                .flatten()
        };
        let connections = join_all(asks.iter().map(connect)).await;
        let triggers: Vec<Trigger> =
            connections.iter().flatten().map(|connection| connection.trigger()).collect();
        let sending = try_join_all(
            asks.iter().zip(connections).map(|(ask, connection)| self.send(ask, ids, connection)),
        );
        let pull = async {
            let primed = join_all(triggers.iter().map(Trigger::primed));
            _ = tokio::time::timeout(self.contract.deployment.seconds.answer / 10, primed).await;
            self.change_footing().await;
            let overlapped =
                Trigger::pull(&triggers, self.next_lag()) && triggers.len() == asks.len();
            self.missed_races.set(if overlapped { 0 } else { self.missed_races.get() + 1 });
            overlapped
        };
        let (exchanges, overlapped) = tokio::join!(sending, pull);
        Ok((exchanges?, overlapped))
    }

    /// A race misses when the scheduler gives our core to the app at the first byte. What prevents
    /// that depends on the machine's load, and any one way can fail many times in a row.
    async fn change_footing(&self) {
        let misses = self.missed_races.get();
        match misses % 3 {
            // The next turn on the core is a whole one.
            1 => std::thread::yield_now(),
            // Whoever has just used the core most loses it first.
            2 => tokio::time::sleep(MAX_REST.min(Duration::from_millis(misses.into()))).await,
            _ => {}
        }
    }

    /// None after a miss, and none where hold-backs will try each interleaving anyway.
    fn next_lag(&self) -> Duration {
        if self.missed_races.get() > 0 || self.contract.deployment.has_relay() {
            return Duration::ZERO;
        }
        let turn = self.lag_turn.replace((self.lag_turn.get() + 1) % LAGS.len());
        Duration::from_micros(LAGS[turn])
    }

    /// Has the relay hold round trip number `trip` of the first request, and meanwhile sends the
    /// others. If the first request has no such trip, they are not sent.
    pub async fn hold_back(
        &self,
        asks: &[Ask],
        trip: usize,
        ids: &Ids,
    ) -> Result<Vec<Exchange>, Halt> {
        let Some((first, others)) = asks.split_first() else { return Ok(Vec::new()) };
        self.begin().await;
        let relay = self.relay()?;
        order(relay.arm(trip, Side::Request).await)?;
        let mut sending = pin!(maybe_done(self.send(first, ids, None)));
        let held = tokio::select! {
            biased;
            () = &mut sending => None,
            held = relay.held(self.contract.deployment.seconds.answer) => order(held)?,
        };
        let mut rest = Vec::new();
        if held.is_some() {
            self.shake();
            let mut rivals =
                pin!(maybe_done(try_join_all(others.iter().map(|ask| self.send(ask, ids, None)))));
            // Rivals that wait for a lock get the trip back. The app has then prevented the
            // interleaving, which counts as having tried it.
            let patience = others.iter().map(|ask| self.patience(ask)).max().unwrap_or_default();
            _ = tokio::time::timeout(patience, &mut rivals).await;
            order(relay.release().await)?;
            tokio::join!(&mut sending, &mut rivals);
            self.steady();
            rest = rivals.take_output().transpose()?.unwrap_or_default();
        } else {
            // It may have been held just as the answer came, and that counts as being cut off.
            if order(relay.release().await)? >= trip {
                self.steady();
            }
            (&mut sending).await;
        }
        Ok(sending.take_output().transpose()?.into_iter().chain(rest).collect())
    }
}
