//! The simulated app: a counter and a list of users, with at most one defect.
//!
//! It keeps the truth apart from the gate's own judgement. It notes each answer of its own that no
//! order of requests could explain, once the gate has received it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use blindgate_simulator::{Answer, Connection, Disconnected, HANG_UP, Process, Program};
use bytes::Bytes;
use itertools::Itertools;
use serde_json::{Value, json};

/// A way in which the app breaks its contract.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    /// It refuses nothing.
    NoCheck,
    /// Now and then it checks and writes outside a transaction.
    RareRace,
    /// The same, until the race has struck once. The request that notices hangs up.
    RaceThenHangUp,
    /// It writes in two statements, outside a transaction.
    Torn,
    /// One answer of the whole run is wrong, before any fault.
    WrongOnce,
    /// The first write of each process gets a 500.
    Early500,
    /// It forgets all at a restart.
    Forgetful,
}

impl Defect {
    pub const ALL: [Self; 7] = [
        Self::NoCheck,
        Self::RareRace,
        Self::RaceThenHangUp,
        Self::Torn,
        Self::WrongOnce,
        Self::Early500,
        Self::Forgetful,
    ];
}

/// What has really happened in one run.
#[derive(Debug, Default)]
pub struct Truth {
    /// The gate has received an answer that breaks the contract.
    pub was_seen: AtomicBool,
    /// The gate's own requests have led to a state that breaks the contract, and it has reset that.
    pub was_wiped: AtomicBool,
    has_struck: AtomicBool,
    ids: AtomicU64,
}

/// The app of one run. Its data is `entries`, a list of amounts or of users, and `copy`, their weight.
pub struct App {
    pub limit: Option<i64>,
    pub defect: Option<Defect>,
    /// Neither of these fails the gate: the first is a known finding, and the second is minor.
    pub has_wrong_word: bool,
    pub has_wrong_motto: bool,
    /// Whether a counter refuses from memory what it has refused before. That is correct, since its total
    /// never falls, and a restore does not reach it.
    pub remembers_refusals: bool,
    pub truth: Arc<Truth>,
}

fn entries(data: &Value) -> &[Value] {
    data["entries"].as_array().map_or(&[], Vec::as_slice)
}

/// An amount weighs what it is, and a user weighs one.
fn weight(entries: &[Value]) -> i64 {
    entries.iter().map(|it| it.as_i64().unwrap_or(1)).sum()
}

fn copy(data: &Value) -> i64 {
    data["copy"].as_i64().unwrap_or(0)
}

impl App {
    fn breaks_the_rule(&self, entries: &[Value]) -> bool {
        match self.limit {
            Some(limit) => weight(entries) > limit,
            None => !entries.iter().map(|it| &it["name"]).all_unique(),
        }
    }

    fn is_broken(&self, data: &Value) -> bool {
        self.breaks_the_rule(entries(data)) || weight(entries(data)) != copy(data)
    }

    /// `answer`, marked as one that breaks the contract. The model ignores fields that it does not name.
    fn marked(is_breach: bool, (status, mut body): Answer) -> Answer {
        body["breach"] = is_breach.into();
        (status, body)
    }

    async fn begin(&self, process: &Process) -> Result<Connection, Disconnected> {
        let mut database = process.connect()?;
        let is_unguarded = match self.defect {
            Some(Defect::Torn) => true,
            Some(Defect::RareRace) => !process.once_in(3),
            Some(Defect::RaceThenHangUp) => !self.truth.has_struck.load(Relaxed),
            _ => false,
        };
        if !is_unguarded {
            database.begin().await?;
        }
        Ok(database)
    }

    /// Adds an amount or a user, unless that would break the rule.
    async fn insert(&self, process: &Process, entry: Value) -> Result<Answer, Disconnected> {
        if self.defect == Some(Defect::Early500) && process.set("has failed") {
            return Ok(Self::marked(!process.has_met_a_fault(), (500, json!({}))));
        }
        let refusal = (409, json!({"error": if self.has_wrong_word { "No" } else { "no" }}));
        if self.remembers_refusals && process.cache().as_ref() == Some(&entry) {
            return Ok(refusal);
        }
        let mut database = self.begin(process).await?;
        let after = [entries(&database.read().await?), std::slice::from_ref(&entry)].concat();
        if self.breaks_the_rule(&after) && self.defect != Some(Defect::NoCheck) {
            *process.cache() = Some(entry);
            return Ok(refusal);
        }
        let append = |data: &mut Value| {
            data["entries"] = [entries(data), std::slice::from_ref(&entry)].concat().into()
        };
        let weigh = |data: &mut Value| {
            data["copy"] = (copy(data) + weight(std::slice::from_ref(&entry))).into()
        };
        if self.defect == Some(Defect::Torn) {
            database.write(append).await?;
            database.write(weigh).await?;
        } else {
            database.write(|data| (append(data), weigh(data)).0).await?;
        }
        if self.defect == Some(Defect::RaceThenHangUp) && self.is_broken(&database.read().await?) {
            self.truth.has_struck.store(true, Relaxed);
            return Ok(HANG_UP);
        }
        database.commit().await?;
        let answer = match self.limit {
            Some(_) => (200, json!({"total": weight(&after)})),
            None => (201, json!({"id": entry["id"]})),
        };
        Ok(Self::marked(self.breaks_the_rule(&after), answer))
    }

    async fn remove(&self, process: &Process, id: &str) -> Result<Answer, Disconnected> {
        let mut database = process.connect()?;
        database.begin().await?;
        if entries(&database.read().await?).iter().all(|it| it["id"] != id) {
            return Ok((404, json!({})));
        }
        let remove = |data: &mut Value| {
            let rest = entries(data).iter().filter(|it| it["id"] != id).collect_vec();
            *data = json!({"entries": rest, "copy": copy(data) - 1});
        };
        database.write(remove).await?;
        database.commit().await.map(|()| (200, json!({})))
    }

    async fn read(&self, process: &Process) -> Result<Answer, Disconnected> {
        let mut data = process.connect()?.read().await?;
        if self.defect == Some(Defect::WrongOnce)
            && !process.has_met_a_fault()
            && process.once_in(100)
            && !self.truth.has_struck.swap(true, Relaxed)
        {
            data["copy"] = 99.into();
        }
        let body = match self.limit {
            Some(_) => json!({"total": weight(entries(&data)), "copy": copy(&data)}),
            None => json!({"users": entries(&data), "count": copy(&data)}),
        };
        Ok(Self::marked(self.is_broken(&data), (200, body)))
    }
}

#[async_trait]
impl Program for App {
    async fn start(&self, process: &Process) -> Result<(), Disconnected> {
        if self.defect == Some(Defect::Forgetful) {
            process.connect()?.write(|data| *data = Value::Null).await?;
        }
        Ok(())
    }

    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        let argument =
            request.uri().query().and_then(|it| it.split_once('=')).map_or("", |it| it.1);
        match (request.method().as_str(), request.uri().path()) {
            (_, "/health") => Ok((200, json!({}))),
            (_, "/motto") => {
                Ok((200, json!({"motto": if self.has_wrong_motto { "wrong" } else { "right" }})))
            }
            (_, "/reset") => {
                let wipe = |data: &mut Value| self.restored(&data.take());
                process.connect()?.write(wipe).await.map(|()| (200, json!({})))
            }
            ("GET", _) => self.read(process).await,
            ("DELETE", _) => self.remove(process, argument).await,
            (_, "/total") => {
                self.insert(process, argument.parse::<i64>().unwrap_or(0).into()).await
            }
            _ => {
                let id = format!("u{}", self.truth.ids.fetch_add(1, Relaxed));
                self.insert(process, json!({"id": id, "name": argument})).await
            }
        }
    }

    fn restored(&self, replaced: &Value) {
        self.truth.was_wiped.fetch_or(self.is_broken(replaced), Relaxed);
    }

    fn delivered(&self, (_, body): &Answer) {
        self.truth.was_seen.fetch_or(body["breach"] == true, Relaxed);
    }
}
