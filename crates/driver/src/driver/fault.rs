//! Does harm at a chosen round trip of a write, and takes a receipt for it.

use std::pin::pin;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::{Caught, Receipt};
use blindgate_contract::history::{Exchange, Reply};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Fault, FaultKind, Moment};
use futures_util::future::maybe_done;

use super::{Driver, PAUSE};
use crate::live::sql::Trouble;
use crate::relay::{Held, Relay, Side};

pub const AROUND: &str =
    "the app goes around the relay to reach its database, so no round trip can be held or cut";

#[derive(Clone, Debug)]
pub enum FaultResult {
    Bit(Receipt),
    /// The write was over after this many round trips.
    TooLate(usize),
    Missed(String),
    /// The app did not come back from a restart.
    Down(String),
}

impl FaultResult {
    /// Why this is no receipt.
    pub fn excuse(&self) -> &str {
        match self {
            Self::TooLate(0) => AROUND,
            Self::Missed(why) | Self::Down(why) => why,
            _ => "the write was over before the fault came",
        }
    }
}

pub(super) fn order<T>(done: std::io::Result<T>) -> Result<T, Halt> {
    done.map_err(|error| Halt::Machine(format!("the relay failed: {error}")))
}

impl Driver<'_> {
    pub(super) fn relay(&self) -> Result<&Relay, Halt> {
        self.app
            .running()?
            .relay()
            .ok_or_else(|| Halt::Machine("the deployment has no relay".to_owned()))
    }

    pub async fn fault(
        &self,
        during: Option<&Fault>,
        harm: &FaultKind,
        ids: &Ids,
    ) -> Result<(Option<Exchange>, FaultResult), Halt> {
        self.begin().await;
        let Some(Fault { ask, moment }) = during else {
            return Ok((None, self.harm(harm, None).await?));
        };
        let (trip, side) = match *moment {
            Moment::Before(trip) => (trip, Side::Request),
            Moment::After(trip) => (trip, Side::Reply),
            Moment::BeforeCall => return self.fault_at_a_call(ask, Side::Request, harm, ids).await,
            Moment::AfterCall => return self.fault_at_a_call(ask, Side::Reply, harm, ids).await,
        };
        let relay = self.relay()?;
        order(relay.arm(trip, side).await)?;
        let mut sending = pin!(maybe_done(self.send(ask, ids, None)));
        let stopped = async {
            let held = order(relay.held(self.contract.deployment.seconds.answer).await)?;
            self.shake();
            // If the write ends while the trip is held, the trip was not the write's.
            tokio::time::sleep(self.patience(ask)).await;
            Ok::<_, Halt>(held)
        };
        let held = tokio::select! {
            biased;
            () = &mut sending => None,
            held = stopped => held?,
        };
        let mut bite = match &held {
            Some(held) => tokio::join!(self.harm(harm, Some(held)), &mut sending).0?,
            None => {
                let trips = order(relay.release().await)?;
                (&mut sending).await;
                if trips >= trip || self.shaky_until.get() == Duration::MAX {
                    self.steady();
                }
                FaultResult::TooLate(trips)
            }
        };
        let exchange = sending.take_output().transpose()?;
        if let (FaultResult::Bit(receipt), Some(held), Some(exchange)) =
            (&mut bite, held, &exchange)
        {
            receipt.write = Some(Caught {
                operation: ask.call.operation.to_string(),
                moment: *moment,
                backend_pid: held.backend_pid,
                in_transaction: held.in_transaction,
                status: if let Reply::Answer(response) = &exchange.reply {
                    Some(response.status)
                } else {
                    None
                },
            });
        }
        Ok((exchange, bite))
    }

    pub(super) async fn harm(
        &self,
        harm: &FaultKind,
        held: Option<&Held>,
    ) -> Result<FaultResult, Halt> {
        self.shake();
        let bit = |effect: String| {
            FaultResult::Bit(Receipt {
                harm: harm.clone(),
                write: None,
                effect,
                seconds: self.now().as_secs_f64(),
            })
        };
        let gone =
            || FaultResult::Missed("the connection had closed before the fault came".to_owned());
        let bite = match (harm, held) {
            (FaultKind::Kill { services }, _) => {
                match self.restart(services, held.is_some()).await? {
                    Some(what) => FaultResult::Down(what),
                    None => bit("every process was seen dead, and healthy again after a new start"
                        .to_owned()),
                }
            }
            (FaultKind::Outage { ms }, _) => {
                let closed = order(self.relay()?.outage(true).await)?;
                tokio::time::sleep(Duration::from_millis(*ms)).await;
                order(self.relay()?.outage(false).await)?;
                if closed == 0 {
                    gone()
                } else {
                    bit(format!("the relay closed {closed} connections, and took no new ones"))
                }
            }
            (FaultKind::Terminate, Some(held)) => {
                let ended = self.terminate(held.backend_pid).await?;
                order(self.relay()?.release().await)?;
                ended.map_or_else(FaultResult::Missed, |()| {
                    bit("the session has left pg_stat_activity".to_owned())
                })
            }
            _ if order(self.relay()?.cut().await)? => {
                bit("the relay closed that connection".to_owned())
            }
            _ => gone(),
        };
        self.steady();
        Ok(bite)
    }

    async fn terminate(&self, pid: i32) -> Result<Result<(), String>, Halt> {
        let done = self.query(async |reader| {
            let signalled = reader.terminate(pid).await?;
            while signalled && reader.sessions().await?.iter().any(|session| session.pid == pid) {
                tokio::time::sleep(PAUSE / 5).await;
            }
            Ok(signalled)
        });
        Ok(match done.await? {
            Ok(true) => Ok(()),
            Ok(false) => Err("pg_terminate_backend found no such session".to_owned()),
            Err(Trouble::Silent(why) | Trouble::Unfit(why) | Trouble::Invariant(_, why)) => {
                Err(format!("pg_terminate_backend failed: {why}"))
            }
        })
    }

    /// SIGKILL and a new start. Says what went wrong if the app does not come back.
    async fn restart(&self, services: &[String], holding: bool) -> Result<Option<String>, Halt> {
        // A later mark would forgive an exit that came before this fault.
        if let Some(exits) = self.exits().await? {
            return Ok(Some(exits));
        }
        let running = self.app.running()?;
        running.kill(services).await?;
        if holding {
            order(self.relay()?.cut().await)?;
        }
        running.revive(services).await?;
        let database = self.contract.deployment.database.as_ref();
        if self.can_query() && database.is_some_and(|database| services.contains(&database.service))
        {
            // The time to recover counts from when the database is back, whatever health says.
            let deadline = self.now() + self.contract.deployment.seconds.start;
            while self.query(async |reader| reader.sessions().await).await?.is_err()
                && self.now() < deadline
            {
                tokio::time::sleep(2 * PAUSE).await;
            }
        }
        let trouble = self.await_health().await?;
        if trouble.is_none() {
            // A session need not outlive its process.
            self.steady();
            self.log_in().await?;
        }
        Ok(trouble)
    }
}
