//! Sends calls to an app as the contract's callers, and records each with its reply and its times.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::text::redacted;
use blindgate_contract::call::{Call, Demand};
use blindgate_contract::history::{Exchange, Reply};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::{Contract, Reset, Variables, is_stream};
use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::traffic::{Planted, TrafficDefect};
use super::{Identities, PAUSE, Timing, Wire, login, pages, rate_limit};
use crate::app::{App, Control, EarlierRaces, Entrance, Relay, Request};
use crate::host::Host;
use crate::timeout::within;

/// The most bytes that the answers to one step, or to one read-back, may have together.
const ROOM: usize = 32 << 20;
/// The most bytes of one answer.
const MAX_BODY: usize = 8 << 20;
/// How many reads each process gets at once.
const READS_AT_ONCE: usize = 3;

const SILENT_STREAM: &str = "a stream of events sent nothing in time, not even its headers; list its operation under the `skip` of `infer` or `samples`";
const ENDLESS_WRITE: &str = "the stream that answers a write did not end in time; raise `seconds.answer`, or list its operation under `reads`";

/// The gate as a client of one deployment.
pub struct Client<'a> {
    pub(super) contract: &'a Contract,
    pub(super) host: Arc<dyn Host>,
    pub(super) app: Box<dyn App + 'a>,
    pub identities: Identities,
    pub(super) timing: Timing<'a>,
    /// It is kept here because it must outlast a reset that starts the app anew.
    pub(super) races: Cell<EarlierRaces>,
    /// What is left of [`ROOM`].
    room: Cell<usize>,
    requests: Cell<u64>,
    pub(super) waits_out_429: bool,
    throttled: Cell<u64>,
    pub(super) planted: Option<Planted>,
    /// The pages of the lists that were read, once [`Client::keep_pages`] has asked for them.
    pub(super) pages_read: RefCell<Option<Vec<(Ask, pages::Pagination)>>>,
}

impl<'a> Client<'a> {
    pub(super) fn new(
        contract: &'a Contract,
        host: Arc<dyn Host>,
        app: Box<dyn App + 'a>,
        variables: &Variables,
    ) -> Result<Self, Halt> {
        Ok(Self {
            contract,
            app,
            identities: Identities::new(&contract.deployment, variables, host.random_hex()?),
            timing: Timing::new(&contract.deployment, Instant::now(), Default::default()),
            host,
            races: Cell::default(),
            room: Cell::new(ROOM),
            requests: Cell::default(),
            waits_out_429: false,
            throttled: Cell::default(),
            planted: None,
            pages_read: RefCell::default(),
        })
    }

    /// How many requests it has sent.
    pub fn requests(&self) -> u64 {
        self.requests.get()
    }

    /// How often it has waited out a 429.
    pub fn throttled(&self) -> u64 {
        self.throttled.get()
    }

    /// Plays one request as a step of its own.
    pub async fn ask(&self, ask: &Ask, ids: &Ids) -> Result<Exchange, Halt> {
        self.begin_step().await?;
        let exchange = self.send(ask, ids, None).await?;
        if exchange.response().is_some_and(|response| response.status < 400) {
            self.timing.note_latency(&ask.call.operation, exchange.ended - exchange.sent);
        }
        Ok(exchange)
    }

    /// Plays one request, and again for as long as the contract excuses its failure. Before the exchange that counts
    /// comes the first that failed, if that was a write, which may have taken effect all the same.
    pub async fn insist(&self, ask: &Ask, ids: &Ids) -> Result<Vec<Exchange>, Halt> {
        let mut lost = None;
        loop {
            let exchange = self.ask(ask, ids).await?;
            if !exchange.excused {
                return Ok(lost.into_iter().chain([exchange]).collect());
            } else if !self.contract.is_read(&ask.call.operation) {
                lost.get_or_insert(exchange);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Sends reads, each again for as long as the contract excuses its failure. While a write may
    /// still land they go one by one, so that their order is known.
    pub async fn read(&self, asks: &[Ask], ids: &Ids) -> Result<Vec<Exchange>, Halt> {
        self.begin_step().await?;
        let at_once = if self.timing.is_settled() { READS_AT_ONCE * self.processes() } else { 1 };
        let failed = Cell::new(false);
        let share = async |first: usize| {
            let mut exchanges = Vec::new();
            for ask in asks.iter().skip(first).step_by(at_once).take_while(|_| !failed.get()) {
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
        let mut exchanges = try_join_all((0..at_once).map(share)).await?.concat();
        exchanges.sort_by_key(|exchange| exchange.sent);
        Ok(exchanges)
    }

    /// The request that `call` stands for.
    pub fn wire(&self, call: &Call, ids: &Ids) -> Result<Wire, Halt> {
        let credentials = self.identities.credentials(self.contract, call, ids);
        self.identities.wire(self.contract, call, ids, credentials, self.host.unix_seconds())
    }

    /// From now on, keeps each request for a page of a list, with its reply.
    pub fn keep_pages(&self) {
        self.pages_read.replace(Some(Vec::new()));
    }

    /// The HTTP requests that `exchange` took, each with its reply in words.
    pub fn requests_of(&self, exchange: &Exchange, ids: &Ids) -> Result<pages::Pagination, Halt> {
        let kept = self.pages_read.borrow();
        match kept.iter().flatten().rfind(|(ask, _)| *ask == exchange.ask) {
            Some((_, pages)) => Ok(pages.clone()),
            None => Ok(vec![(self.wire(&exchange.ask.call, ids)?, exchange.reply.to_string())]),
        }
    }

    /// Comes before each step, and each read-back.
    pub(super) async fn begin_step(&self) -> Result<(), Halt> {
        self.timing.await_results().await;
        self.room.set(ROOM);
        self.renew_tokens().await
    }

    async fn renew_tokens(&self) -> Result<(), Halt> {
        if self.identities.logins.get().is_some_and(|it| it.are_running_out(self.timing.now())) {
            Box::pin(login::renew(self)).await?;
        }
        Ok(())
    }

    /// Sends a call, and for a list the requests for its further pages. `racer` is its place in the
    /// race that is lined up.
    pub(super) async fn send(
        &self,
        ask: &Ask,
        ids: &Ids,
        racer: Option<usize>,
    ) -> Result<Exchange, Halt> {
        if let Some(ms) = ask.call.wait {
            tokio::time::sleep(Duration::from_millis(ms.into())).await;
            self.renew_tokens().await?;
        }
        let sent = self.timing.now();
        let reply = match &self.planted {
            Some(planted) => Box::pin(planted.reply(self, ask, ids, racer)).await?,
            None => self.pass_on(ask, ids, racer).await?,
        };
        Ok(self.record(ask, sent, reply))
    }

    /// What the app itself replies to a call.
    pub(super) async fn pass_on(
        &self,
        ask: &Ask,
        ids: &Ids,
        racer: Option<usize>,
    ) -> Result<Reply, Halt> {
        match self.contract.deployment.pages_of(&ask.call) {
            Some(paging) => pages::read_all(self, ask, ids, paging).await,
            None => self.exchange(ask, self.wire(&ask.call, ids)?, racer).await,
        }
    }

    /// Takes in the reply to a request that went out at `sent`.
    pub(super) fn record(&self, ask: &Ask, sent: Duration, reply: Reply) -> Exchange {
        let (call, deployment) = (&ask.call, &self.contract.deployment);
        let (ended, is_write) = (self.timing.now(), !self.contract.is_read(&call.operation));
        let excused =
            self.timing.update(|it| it.record(deployment, (sent, ended), is_write, &reply));
        if call.demand() != Some(Demand::Refusal) {
            self.timing.expect_result(&call.operation);
        }
        let outlasts_reset =
            call.is_inferred() && matches!(deployment.reset, Reset::Never | Reset::Namespace(_));
        if (outlasts_reset || matches!(call.demand(), Some(Demand::Conformance | Demand::Entry)))
            && is_write
        {
            // A write without a model may have been a logout.
            self.identities.logins.take();
        }
        Exchange { ask: ask.clone(), sent, ended, reply, excused }
    }

    /// Sends one HTTP request, and again after each 429 that it can wait out.
    pub(super) async fn exchange(
        &self,
        ask: &Ask,
        wire: Wire,
        mut racer: Option<usize>,
    ) -> Result<Reply, Halt> {
        let (http, mut waited) = (wire.request()?, Duration::ZERO);
        loop {
            let refusal = match self.exchange_once(ask, http.clone(), racer.take()).await {
                Reply::Answer(it) if it.status == 429 && self.waits_out_429 => it,
                other => return Ok(other),
            };
            let Some(wait) = rate_limit::next_wait(&refusal, waited, self.host.unix_seconds())
            else {
                // Without a model it is a refusal like any other, such as that of a used-up quota.
                let operation = self.contract.api.operations.get(&*ask.call.operation);
                let is_described = operation.is_some_and(|it| it.responses.contains_key("429"));
                let is_sample =
                    ask.call.is_inferred() || ask.call.demand() == Some(Demand::Conformance);
                return Ok(match is_described && is_sample {
                    true => Reply::Answer(refusal),
                    false => Reply::OverLimit { status: 429, limit: rate_limit::STILL_LIMITED },
                });
            };
            self.throttled.set(self.throttled.get() + 1);
            tokio::time::sleep(wait).await;
            waited += wait;
        }
    }

    /// Sends one HTTP request, and waits for the contract's time for its answer.
    async fn exchange_once(
        &self,
        ask: &Ask,
        http: http::Request<Bytes>,
        racer: Option<usize>,
    ) -> Reply {
        let limit = self.contract.deployment.seconds.answer;
        let operation = self.contract.api.operations.get(&*ask.call.operation);
        let is_read = http.method().is_safe()
            || operation.is_some_and(|it| it.is_read && it.method == http.method().as_str());
        let request = Request {
            process: ask.process % self.processes(),
            racer,
            is_read,
            http,
            max_body: self.room.get().min(MAX_BODY),
            // A server may leave a malformed request half read, or hang up after it.
            reuse: ask.call.alteration.is_none(),
            // A write of the model's is acknowledged only by the end of its answer.
            listen: (is_read || ask.call.demand().is_some()).then_some(limit / 2),
        };
        let (reply, size) = within(limit, self.app.send(request)).await.unwrap_or_else(|| {
            // Many servers send the headers of a stream only with its first event.
            let limit = if is_read { SILENT_STREAM } else { ENDLESS_WRITE };
            match operation.is_some_and(|it| it.answer_types().into_iter().any(is_stream)) {
                true => (Reply::OverLimit { status: 200, limit }, 0),
                false => (Reply::TimedOut, 0),
            }
        });
        self.room.set(self.room.get().saturating_sub(size));
        self.requests.set(self.requests.get() + 1);
        reply
    }

    pub(super) fn processes(&self) -> usize {
        self.contract.deployment.services.len()
    }

    /// Whether the gate has started the app, and so can stop it.
    pub fn has_control(&self) -> bool {
        self.app.control().is_some()
    }

    /// How a test suite reaches the app. `None` if the gate did not start it.
    pub fn entrance(&self) -> Option<Entrance> {
        self.app.control()?.entrance()
    }

    /// What the contract's `coverage` command prints. `None` if there is none, or it fails.
    pub async fn coverage(&self) -> Option<String> {
        let deployment = &self.contract.deployment;
        let command = deployment.coverage.as_ref()?;
        self.app
            .control()?
            .exec(&command.service, &command.run, deployment.seconds.start)
            .await
            .ok()
    }

    /// Whether the database's views can be read.
    pub fn can_query(&self) -> bool {
        self.app.reader().is_some()
    }

    pub(super) fn control(&self) -> Result<&dyn Control, Halt> {
        let why = "this needs control of the app, which --url does not give";
        self.app.control().ok_or_else(|| Halt::Machine(why.to_owned()))
    }

    pub(super) fn relay(&self) -> Result<&dyn Relay, Halt> {
        self.control()?;
        self.app.relay().ok_or_else(|| Halt::Machine("the deployment has no relay".to_owned()))
    }

    /// The services that have exited by themselves, in words.
    pub async fn exits(&self) -> Result<Option<String>, Halt> {
        if self.planted.as_ref().is_some_and(|it| it.defect == TrafficDefect::DeadApp) {
            return Ok(Some("the app has exited".to_owned()));
        }
        let Some(control) = self.app.control() else { return Ok(None) };
        Ok(Some(control.exits().await?.join("; ")).filter(|exits| !exits.is_empty()))
    }

    /// `text` without the secrets and tokens that the gate knows.
    pub fn redacted(&self, text: &str) -> String {
        redacted(text, self.identities.secrets())
    }

    /// The app's output, without the secrets and tokens that the gate knows. Once a hidden request has
    /// been sent, it is for the verifier's owner alone.
    pub async fn logs(&self) -> String {
        match self.app.control() {
            Some(control) => self.redacted(&control.logs().await),
            None => String::new(),
        }
    }
}
