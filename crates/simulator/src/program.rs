//! What a simulated app is written against.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use blindgate_base::failure::lock;
use blindgate_contract::Variables;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::watch;

use crate::database::{Connection, Database, Disconnected};

/// A status, and a JSON body. A field `etag` of the body becomes that header too.
pub type Answer = (u16, Value);

/// In place of an answer: the app closes the connection.
pub const HANG_UP: Answer = (0, Value::Null);

/// The code of a simulated app.
#[async_trait]
pub trait Program: Send + Sync {
    /// Runs each time that a process starts, before its first request.
    async fn start(&self, _process: &Process) -> Result<(), Disconnected> {
        Ok(())
    }

    /// Answers one request. An error becomes a 503.
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected>;

    /// Learns that the gate has received this answer.
    fn delivered(&self, _answer: &Answer) {}

    /// Learns that the gate has put a snapshot in the place of this data.
    fn restored(&self, _replaced: &Value) {}
}

/// One process of a simulated app, from its start to its end.
pub struct Process {
    variables: Variables,
    database: Arc<Database>,
    /// The process's memory, which a restart clears.
    flags: Mutex<BTreeSet<&'static str>>,
    cache: Mutex<Option<Value>>,
    pub(crate) life: watch::Sender<Life>,
}

/// Whether a process runs, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Life {
    Running,
    Exited(i32),
    Killed,
}

impl Process {
    pub(crate) fn new(variables: Variables, database: Arc<Database>) -> Self {
        Self {
            variables,
            database,
            flags: Mutex::default(),
            cache: Mutex::default(),
            life: watch::Sender::new(Life::Running),
        }
    }

    /// A variable of the deployment. One that is not set is empty, as in a shell.
    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn connect(&self) -> Result<Connection, Disconnected> {
        self.database.connect(true)
    }

    /// Connects at the database's own address, where the relay sees nothing.
    pub fn connect_around_the_relay(&self) -> Result<Connection, Disconnected> {
        self.database.connect(false)
    }

    /// The time since its deployment was made.
    pub fn age(&self) -> std::time::Duration {
        self.database.made.elapsed()
    }

    /// Whether the gate has injected a fault into this deployment.
    pub fn has_met_a_fault(&self) -> bool {
        self.database.has_met_a_fault()
    }

    /// True with a probability of one in `times`, as the simulation's seed has it.
    pub fn once_in(&self, times: usize) -> bool {
        self.database.chance.below(times) == 0
    }

    /// Sets a flag in memory. True if it was not yet set.
    pub fn set(&self, flag: &'static str) -> bool {
        lock(&self.flags).insert(flag)
    }

    pub fn is_set(&self, flag: &str) -> bool {
        lock(&self.flags).contains(flag)
    }

    /// A value that it keeps in memory.
    pub fn cache(&self) -> MutexGuard<'_, Option<Value>> {
        lock(&self.cache)
    }

    /// Ends the process, and with it every request that it is serving.
    pub fn exit(&self, code: i32) {
        self.life.send_replace(Life::Exited(code));
    }

    pub(crate) fn life(&self) -> Life {
        *self.life.borrow()
    }
}
