//! Plays steps against a live app, and records what happened. It judges nothing.

mod app;
mod fault;
mod identities;
mod login;
mod pages;
mod race;
mod request;
mod reset;
mod signature;
mod stand_ins;
mod tables;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blindgate_base::failure::Halt;
use blindgate_contract::call::Demand;
use blindgate_contract::history::{Exchange, Reply};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::{Contract, Variables};
use futures_util::future::try_join_all;

use crate::live::http::{Client, Connection};
use crate::live::sql::{self, SqlQuery};
use crate::live::{Late, within};

pub use app::{App, Remote, Sibling, secrets, spec};
pub use fault::{AROUND, FaultResult};
pub use identities::Identities;
pub use request::Wire;

/// The most that the answers to one step, or to one read-back, may weigh together.
const ROOM: usize = 8 << 20;
/// The reads that each process gets at once.
const LANES: usize = 3;
const PAUSE: Duration = Duration::from_millis(10);

/// Whether requests go out while the result of a write may still be to come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Haste {
    #[default]
    Never,
    Allowed,
    /// One has, so a wrong state may only be an early look.
    Used,
    /// The app has given a 5xx or no answer, which no haste excuses.
    Moot,
}

pub struct Driver<'a> {
    contract: &'a Contract,
    invariants: Arc<[SqlQuery]>,
    app: App,
    variables: Variables,
    clients: Vec<Client>,
    pub identities: Identities,
    reader: tokio::sync::Mutex<Option<sql::Reader<'a>>>,
    /// The views just after the reset.
    start_rows: RefCell<Option<Vec<serde_json::Value>>>,
    epoch: Instant,
    /// A request that was sent before this may find the app unavailable.
    shaky_until: Cell<Duration>,
    /// By then, no unanswered write can land any more.
    quiet_at: Cell<Duration>,
    /// By then, every write whose result may be late has shown.
    shown_at: Cell<Duration>,
    pub haste: Cell<Haste>,
    logged_in_at: Cell<Option<Duration>>,
    room: Cell<usize>,
    /// How long each operation has lately taken when nothing stood in its way.
    usual: RefCell<HashMap<Arc<str>, Duration>>,
    requests: Cell<u64>,
    /// The latest races in a row whose requests did not overlap.
    missed_races: Cell<u32>,
    lag_turn: Cell<usize>,
}

impl Driver<'_> {
    /// The time since the app was healthy.
    pub fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    pub fn requests(&self) -> u64 {
        self.requests.get()
    }

    pub async fn ask(&self, ask: &Ask, ids: &Ids) -> Result<Exchange, Halt> {
        self.begin().await;
        let exchange = self.send(ask, ids, None).await?;
        if exchange.response().is_some_and(|response| response.status < 400) {
            let took = exchange.ended - exchange.sent;
            let mut usual = self.usual.borrow_mut();
            let usual = usual.entry(ask.call.operation.clone()).or_insert(took);
            // One slow answer says little about the next.
            *usual = (*usual * 3 + took.min(*usual * 4)) / 4;
        }
        Ok(exchange)
    }

    /// Before each step, and each read-back.
    async fn begin(&self) {
        self.let_show().await;
        self.room.set(ROOM);
    }

    async fn send(
        &self,
        ask: &Ask,
        ids: &Ids,
        connection: Option<Connection>,
    ) -> Result<Exchange, Halt> {
        if let Some(ms) = ask.call.wait {
            tokio::time::sleep(Duration::from_millis(ms.into())).await;
        }
        let sent = self.now();
        let pages = self.contract.deployment.pages.get(&*ask.call.operation);
        let reply = match pages.filter(|_| ask.call.alteration.is_none()) {
            Some(pages) => self.turn_pages(ask, ids, pages).await?,
            None => {
                self.talk(ask, self.identities.wire(self.contract, &ask.call, ids)?, connection)
                    .await?
            }
        };
        let unavailable = match &reply {
            Reply::Answer(response) => self.contract.deployment.means_unavailable(response.status),
            Reply::Garbage(_) => false,
            Reply::TimedOut | Reply::Lost => true,
        };
        let ended = self.now();
        if unavailable && !self.contract.is_read(&ask.call.operation) {
            self.quiet_at.set(ended + self.contract.deployment.seconds.settle);
        }
        let excused = unavailable && sent <= self.shaky_until.get();
        let is_broken = unavailable || matches!(&reply, Reply::Answer(it) if it.status >= 500);
        match self.haste.get() {
            Haste::Never => {}
            _ if is_broken && !excused => self.haste.set(Haste::Moot),
            Haste::Allowed if sent < self.shown_at.get() => self.haste.set(Haste::Used),
            _ => {}
        }
        if ask.call.demand() != Some(Demand::Refusal) {
            self.expect_result(ask);
        }
        if ask.call.demand() == Some(Demand::Conformance)
            && !self.contract.is_read(&ask.call.operation)
        {
            // It may have been a logout.
            self.logged_in_at.take();
        }
        Ok(Exchange { ask: ask.clone(), sent, ended, reply, excused })
    }

    /// If the result of `ask` may be late, its time begins now. Nothing shows when a worker is
    /// ready, so with one it begins no sooner than the app must have recovered.
    fn expect_result(&self, ask: &Ask) {
        let deployment = &self.contract.deployment;
        let Some(delay) = deployment.delay(&ask.call.operation) else { return };
        let recovered = self.shaky_until.get().min(self.now() + deployment.seconds.recover);
        let from =
            if deployment.workers.is_empty() { self.now() } else { self.now().max(recovered) };
        self.shown_at.set(self.shown_at.get().max(from + delay));
    }

    /// One request and its answer.
    async fn talk(
        &self,
        ask: &Ask,
        wire: Wire,
        connection: Option<Connection>,
    ) -> Result<Reply, Halt> {
        let (request, client) = (wire.request()?, &self.clients[ask.process % self.clients.len()]);
        let talk = async {
            let connection = match connection {
                Some(connection) => Some(connection),
                None => client.connect().await,
            };
            // A server may leave a malformed request half read, or hang up after it.
            let reuse = ask.call.alteration.is_none();
            Some(client.exchange(connection?, request, self.room.get(), reuse).await)
        };
        let (reply, size) = match within(self.contract.deployment.seconds.answer, talk).await {
            Ok(done) => done.unwrap_or((Reply::Lost, 0)),
            Err(late) => (blame(late, Reply::TimedOut)?, 0),
        };
        self.room.set(self.room.get().saturating_sub(size));
        self.requests.set(self.requests.get() + 1);
        Ok(reply)
    }

    /// Whether it is in haste, and the result of a write may still be to come.
    pub fn is_early(&self) -> bool {
        matches!(self.haste.get(), Haste::Allowed | Haste::Used) && self.now() < self.shown_at.get()
    }

    /// Waits until every result has shown, unless it is in haste.
    pub async fn let_show(&self) {
        if !self.is_early() {
            self.sleep_past(self.shown_at.get()).await;
        }
    }

    /// Sends reads, each again for as long as the contract excuses its failure. While a write may
    /// still land they go one by one, so that their order is known.
    pub async fn read(&self, asks: &[Ask], ids: &Ids) -> Result<Vec<Exchange>, Halt> {
        self.begin().await;
        let lanes = if self.is_quiet() { LANES * self.clients.len() } else { 1 };
        let failed = Cell::new(false);
        let lane = async |first: usize| {
            let mut exchanges = Vec::new();
            for ask in asks.iter().skip(first).step_by(lanes).take_while(|_| !failed.get()) {
                let mut exchange = self.send(ask, ids, None).await?;
                while exchange.excused {
                    tokio::time::sleep(PAUSE).await;
                    exchange = self.send(ask, ids, None).await?;
                }
                failed.set(failed.get() || !matches!(exchange.reply, Reply::Answer(_)));
                exchanges.push(exchange);
            }
            Ok::<_, Halt>(exchanges)
        };
        let mut exchanges = try_join_all((0..lanes).map(lane)).await?.concat();
        exchanges.sort_by_key(|exchange| exchange.sent);
        Ok(exchanges)
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet_at.get() <= self.now()
    }

    /// Waits until no unanswered write can land any more.
    pub async fn settle(&self) {
        self.sleep_past(self.quiet_at.get()).await;
    }

    /// Every unanswered write has been seen to land, so there is none to wait for.
    pub fn all_landed(&self) {
        self.quiet_at.set(Duration::ZERO);
    }

    /// Waits until the contract no longer excuses an unavailable app.
    pub async fn calm(&self) {
        self.sleep_past(self.shaky_until.get()).await;
    }

    async fn sleep_past(&self, time: Duration) {
        if let Some(left) = time.checked_sub(self.now()) {
            tokio::time::sleep(left + PAUSE).await;
        }
    }

    /// A fault has begun.
    fn shake(&self) {
        self.shaky_until.set(Duration::MAX);
    }

    /// The fault is over, and the app has the contract's time to recover.
    fn steady(&self) {
        self.shaky_until.set(self.now() + self.contract.deployment.seconds.recover);
    }

    /// Long enough for `ask` to be answered if nothing stops it, and well inside a hold-back.
    fn patience(&self, ask: &Ask) -> Duration {
        let usual = self.usual.borrow().get(&ask.call.operation).copied().unwrap_or(PAUSE);
        (usual * 2).min(self.contract.deployment.seconds.hold_back / 4)
    }
}

/// `apps`, unless our own clock shows that the machine stalled.
fn blame<T>(late: Late, apps: T) -> Result<T, Halt> {
    match late {
        Late::App => Ok(apps),
        Late::Machine => {
            Err(Halt::Machine("the machine stalled while the gate waited for an answer".to_owned()))
        }
    }
}
