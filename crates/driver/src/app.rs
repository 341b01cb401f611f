//! The one trait through which the gate talks to an app, and the types that pass through it.
//!
//! Every app answers HTTP. Beyond that, an app offers the means that its deployment has: control of
//! its processes, a relay before its databases, stand-ins, and ways to read and restore its data. An app
//! that somebody else runs (`--url`) has no control, for example.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::failure::Halt;
use blindgate_base::process::SuiteRun;
use blindgate_contract::history::Reply;
use blindgate_contract::{Deployment, Variables};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An app that is ready to start, any number of times and side by side.
#[async_trait(?Send)]
pub trait Build: Send + Sync {
    /// Starts a deployment with no data. It does not wait for the app's health.
    async fn start<'a>(
        &self,
        deployment: &'a Deployment,
        variables: &Variables,
    ) -> Result<Box<dyn App + 'a>, Halt>;

    /// Whether it starts as plain processes of this machine.
    fn runs_as_processes(&self) -> bool {
        false
    }

    /// Where test suites run on the app's code, if the build has such a place.
    fn suites(&self) -> Option<&dyn Suites> {
        None
    }
}

/// One running deployment of an app.
#[async_trait(?Send)]
pub trait App {
    /// Sends a request, and waits for its answer for as long as the caller does. Also returns
    /// how many bytes of body came.
    async fn send(&self, request: Request) -> (Reply, usize);

    /// Prepares a race with one racer for each of these processes. A request that names its place
    /// in this list as its `racer` is then kept back until [`App::release_racers`].
    async fn line_up(&self, processes: &[usize]);

    /// Lets all racers go. True if they overlapped: all were sent before any was answered.
    async fn release_racers(&self, earlier: EarlierRaces) -> bool;

    /// Closes the connections that are kept for later requests.
    fn forget_connections(&self) {}

    fn control(&self) -> Option<&dyn Control> {
        None
    }

    fn relay(&self) -> Option<&dyn Relay> {
        None
    }

    fn stand_ins(&self) -> Option<&dyn StandIns> {
        None
    }

    fn reader(&self) -> Option<&dyn Reader> {
        None
    }

    /// The sessions on the database that this service runs, if the gate has a login there.
    fn sessions(&self, _service: &str) -> Option<&dyn Sessions> {
        None
    }

    /// Copies the contents of all the app's databases.
    async fn take_snapshot(&self) -> Result<Vec<Box<dyn Snapshot>>, DatabaseError> {
        Err(DatabaseError::Unfit("the app has no database that the gate can reach".to_owned()))
    }
}

/// An HTTP request to one process of an app.
pub struct Request {
    /// The index of a service in `deployment.yaml`.
    pub process: usize,
    /// Its place in the race that was lined up, if it is a racer.
    pub racer: Option<usize>,
    pub http: http::Request<Bytes>,
    /// The most bytes of the answer's body that are read.
    pub max_body: usize,
    /// Whether its connection may serve a later request.
    pub reuse: bool,
    /// Whether it changes nothing, and so may be sent again if a kept connection turns out closed.
    pub is_read: bool,
    /// For how long a stream of events is read. What has come by then is its body. With None it must end.
    pub listen: Option<Duration>,
}

impl Request {
    /// A `GET` that only asks whether a process is there.
    pub fn probe(process: usize, http: http::Request<Bytes>) -> Self {
        let (max_body, listen) = (1 << 16, Some(Duration::ZERO));
        Self { process, racer: None, http, max_body, reuse: false, is_read: true, listen }
    }
}

/// How the earlier races went, so that an app can vary how it releases the next one.
#[derive(Clone, Copy, Debug, Default)]
pub struct EarlierRaces {
    /// How many overlapped.
    pub overlapped: usize,
    /// How many of the latest ones in a row did not.
    pub misses: u32,
}

/// Control of the processes of a deployment that the gate has started.
#[async_trait(?Send)]
pub trait Control {
    /// Sends SIGKILL to every process of these services. `Ok` is the fault's receipt: they were
    /// running, and have been seen dead.
    async fn kill(&self, services: &[String]) -> Result<(), Halt>;

    /// Starts killed services again, with their data.
    async fn revive(&self, services: &[String]) -> Result<(), Halt>;

    /// One of the contract's `setup` services that has not yet succeeded, if there is one.
    async fn unfinished_setup(&self) -> Result<Option<String>, Halt> {
        Ok(None)
    }

    /// Notes that the app is healthy, so that [`Control::exits`] excuses the restarts so far.
    async fn mark_healthy(&self) -> Result<(), Halt>;

    /// A sentence for each service that is dead, or that a restart policy has brought back since
    /// the app was last healthy. What [`Control::kill`] did does not count, nor a `setup` service's success.
    async fn exits(&self) -> Result<Vec<String>, Halt>;

    /// Runs `sh -c command` in a service, and returns its standard output. What it prints goes to
    /// [`Control::logs`] and never into the error, because by now the app may have seen hidden requests.
    async fn exec(&self, service: &str, command: &str, timeout: Duration) -> Result<String, Halt>;

    /// How a test suite reaches the first HTTP service.
    fn entrance(&self) -> Option<Entrance> {
        None
    }

    /// The end of each service's output. It is for the verifier's owner only.
    async fn logs(&self) -> String;
}

/// A relay between an app and its databases, which can hold or cut one chosen round trip.
#[async_trait(?Send)]
pub trait Relay {
    /// Counts round trips from now, over all connections and from 1, and holds number `trip`.
    ///
    /// Only trips that execute something count, and messages that are pipelined before the reply
    /// are one trip. Whatever an earlier `arm` still holds is forwarded.
    async fn arm(&self, trip: usize, side: Side) -> io::Result<()>;

    /// Returns as soon as the trip is held, or `None` after `wait`. Cancel-safe.
    async fn held(&self, wait: Duration) -> io::Result<Option<Held>>;

    /// Forwards what is held and disarms. Returns the trips counted since `arm`.
    async fn release(&self) -> io::Result<usize>;

    /// Drops what is held, closes both sides of its connection and disarms. False if nothing was held.
    async fn cut(&self) -> io::Result<bool>;

    /// On: disarms, closes every connection, returns how many, and turns new ones away until off.
    async fn outage(&self, on: bool) -> io::Result<usize>;

    /// Closes the relay's port for this service until its database takes connections again.
    async fn await_database(&self, _service: &str) -> io::Result<()> {
        Ok(())
    }

    /// The ids of the latest sessions on this service's database. An app's session that is not among
    /// them went around the relay.
    async fn sessions(&self, service: &str) -> io::Result<Vec<i32>>;
}

/// Which half of a round trip is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// Before the database sees it.
    Request,
    /// After the database has answered in full, before the app sees any of the answer.
    Reply,
}

/// The receipt for a held trip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// The service that runs the database.
    pub service: String,
    /// The id of the connection's [`Session`].
    pub session: i32,
    /// As of the server's latest answer; for [`Side::Reply`], the held one.
    pub in_transaction: bool,
}

/// The stand-ins for the outside services that an app calls.
#[async_trait(?Send)]
pub trait StandIns {
    /// The calls that have had an effect, as a list of rows for each route.
    async fn recordings(&self) -> io::Result<Vec<Value>>;

    /// Forgets the recordings.
    async fn clear(&self) -> io::Result<()>;

    /// The next call gets no answer. It has its effect only if `side` is the reply.
    async fn arm(&self, side: Side) -> io::Result<()>;

    /// Whether that call comes within `wait`.
    async fn held(&self, wait: Duration) -> io::Result<bool>;

    /// Disarms, and hangs up on the call that is held.
    async fn cut(&self) -> io::Result<()>;
}

/// An app's database, as the contract's read-only role sees it.
#[async_trait(?Send)]
pub trait Reader {
    /// Reads every view and runs every invariant, all on one state. `start` has the rows from just
    /// after the reset; without it, the present rows stand in. `invariants` is the same each time.
    async fn look(
        &self,
        invariants: &[SqlQuery],
        start: Option<&[Value]>,
    ) -> Result<Look, DatabaseError>;
}

/// The app's connections to one database server.
#[async_trait(?Send)]
pub trait Sessions {
    /// All sessions but the gate's own.
    async fn list(&self) -> Result<Vec<Session>, DatabaseError>;

    /// Tells the server to end a session. True if there was such a session.
    async fn end(&self, id: i32) -> Result<bool, DatabaseError>;
}

/// A copy of one database's contents.
#[async_trait(?Send)]
pub trait Snapshot {
    /// Puts the contents back, with sequences and counters, while the app stays connected.
    async fn restore(&self) -> Result<(), DatabaseError>;
}

/// A query that gives the rows that break a rule.
#[derive(Clone)]
pub struct SqlQuery {
    pub query: String,
    /// Where it begins in `hidden/invariants.sql`.
    pub line: usize,
}

/// What the views and the invariants showed at one moment.
pub struct Look {
    /// A list of rows for each view of the contract.
    pub rows: Vec<Value>,
    /// For each invariant, the first rows that break it, or null.
    pub breaches: Vec<Value>,
}

/// Why a database could not be read or restored.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum DatabaseError {
    /// The database is out of reach, or not ready.
    #[error("{0}")]
    Silent(String),
    /// The login, the views or the data are not as the contract says.
    #[error("{0}")]
    Unfit(String),
    #[error("a transaction of the app holds a lock")]
    Locked,
    /// The invariant with this index is at fault, not the app.
    #[error("{1}")]
    Invariant(usize, String),
}

/// A session on one of the app's databases.
pub struct Session {
    /// PostgreSQL's server process, MySQL's connection id, or the port from which Redis is reached.
    pub id: i32,
    /// Whether the gate's login has the right to end it.
    pub can_be_ended: bool,
}

/// A place where test suites run on an app's code.
#[async_trait(?Send)]
pub trait Suites {
    async fn run(&self, suite: &Suite<'_>) -> Result<SuiteRun, Halt>;
}

/// A test command, with the files, variables and time limit that it runs with.
pub struct Suite<'a> {
    pub command: &'a str,
    /// A folder, and the test files in it. The command runs in a copy of those files, away from the
    /// candidate's configuration. With `None`, it runs in the candidate's folder.
    pub tests: Option<(&'a Path, &'a [PathBuf])>,
    /// With this, the suite is a client of the running app, and under Compose has none of its files.
    pub entrance: Option<&'a Entrance>,
    pub variables: &'a Variables,
    /// The shell's patterns for the files in `$REPORTS` that are read.
    pub reports: &'a str,
    pub time_limit: Duration,
}

/// The way from a test suite to a running app.
#[derive(Clone, Debug)]
pub struct Entrance {
    /// Such as `http://api:8080`.
    pub url: String,
    /// The Docker network on which that address holds. `None` for this machine.
    pub network: Option<String>,
}
