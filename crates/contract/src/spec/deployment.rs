//! Reads `deployment.yaml`, which says how the app is started, reached and reset, and its
//! deadlines.
//!
//! docs/verifier.md describes each key.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::conventions::Pages;
use super::infer::{Compare, Samples};
use super::{Database, Infer, Login, Signature, StandIns, database};
use crate::schemas;

/// Environment variables for the app's deployment, by name.
pub type Variables = BTreeMap<String, String>;

/// The contents of `deployment.yaml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    /// The first file of the API's description, if that is not `openapi.yaml`.
    pub openapi: Option<String>,
    pub base_path: Option<String>,
    pub compose: Vec<PathBuf>,
    /// The processes that speak HTTP. Any of them may get any request.
    pub services: IndexMap<String, Service>,
    /// Services without a port.
    pub workers: Vec<String>,
    /// Services that run once, such as a migration. The app is not ready until they have succeeded.
    pub setup: Vec<String>,
    pub stand_ins: StandIns,
    pub signatures: BTreeMap<String, Signature>,
    /// The path that answers `GET` with a 2xx once the app is ready.
    pub health: Option<String>,
    pub variables: Variables,
    /// The names of variables that get a new random value on every run.
    pub secrets: Vec<String>,
    #[serde(rename = "database", deserialize_with = "database::one_or_more")]
    pub databases: Vec<Database>,
    /// For each caller with a fixed token, the name of the variable or secret that holds it.
    pub callers: BTreeMap<String, String>,
    pub login: Login,
    pub reset: Reset,
    /// The operations that change nothing, although their method is not `GET`.
    pub reads: Vec<String>,
    pub pages: BTreeMap<String, Pages>,
    /// For each write whose effect shows late, the seconds that it may take.
    pub delayed: BTreeMap<String, f64>,
    /// It is moved into `infer` when the file is read.
    pub samples: Option<Samples>,
    pub infer: Option<Infer>,
    pub compare: Option<Compare>,
    /// What is meant to differ from the reference: `OPERATION`, `OPERATION.FIELD` or `*.FIELD`.
    pub intended: Vec<String>,
    /// The callers of each tenant.
    pub tenants: IndexMap<String, Vec<String>>,
    pub seconds: Deadlines,
    /// The status that a fault excuses. Without it, a fault excuses any 5xx.
    pub unavailable: Option<u16>,
    pub malformed: Malformed,
    pub production: Option<Production>,
    /// The command that prints which of its lines the running app has executed.
    pub coverage: Option<CoverageCommand>,
}

/// A shell command that prints LCOV or Cobertura XML, and the service in which it runs.
#[derive(Debug, Deserialize)]
pub struct CoverageCommand {
    pub service: String,
    pub run: String,
}

/// One of the app's processes that speaks HTTP.
#[derive(Debug, Deserialize)]
pub struct Service {
    pub port: u16,
}

/// How the app is brought back to its starting state before each sequence.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reset {
    /// There is no reset. That is allowed only while the model has no write.
    #[default]
    Never,
    /// The gate calls this operation. `tokens` is a JSON pointer to a map of callers to tokens in
    /// its answer.
    Operation {
        id: String,
        caller: Option<String>,
        tokens: Option<String>,
    },
    /// The gate runs this command in this service.
    Command {
        service: String,
        run: String,
    },
    /// The gate draws a new value for this parameter of every operation.
    Namespace(String),
    /// The gate copies the databases' contents once the app is ready, and puts them back.
    #[serde(deserialize_with = "restore")]
    Snapshot(Restore),
    Relaunch(serde::de::IgnoredAny),
}

/// How much it takes to bring an app back to its snapshot. Each variant undoes more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restore {
    /// The databases get their contents back while the app runs.
    Data,
    /// The app's processes are then killed and started again, for it keeps state in memory.
    Restart,
    /// The whole deployment starts anew, for the app keeps state elsewhere too, as in files.
    Relaunch,
}

fn restore<'de, D: Deserializer<'de>>(from: D) -> Result<Restore, D::Error> {
    Ok(if Value::deserialize(from)? == "restart" { Restore::Restart } else { Restore::Data })
}

/// The time limits under `seconds` in `deployment.yaml`.
#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Deadlines {
    /// The longest time from a start until every service is healthy.
    #[serde(deserialize_with = "seconds")]
    pub start: Duration,
    /// The longest time for one answer, or for one look at the views.
    #[serde(deserialize_with = "seconds")]
    pub answer: Duration,
    /// How long the app may stay unavailable after it is healthy, or after a fault has ended.
    #[serde(deserialize_with = "seconds")]
    pub recover: Duration,
    /// How long a write that got no answer may still take effect.
    #[serde(deserialize_with = "seconds")]
    pub settle: Duration,
    /// The longest time for which the relay delays a round trip.
    #[serde(deserialize_with = "seconds")]
    pub hold_back: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        let [start, answer, recover, settle, hold_back] =
            [60, 10, 10, 10, 1].map(Duration::from_secs);
        Self { start, answer, recover, settle, hold_back }
    }
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(from)?).map_err(serde::de::Error::custom)
}

/// How the app answers a request that breaks the OpenAPI description.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Malformed {
    /// The status of the refusal. Without it, any 4xx will do.
    pub status: Option<u16>,
    /// The fields that the refusal must have. It is used only with `status`.
    pub body: Option<Value>,
    /// Whether a malformed request that the model's `guard` refuses gets the guard's answer.
    pub after_authorization: bool,
    /// Whether the app must also survive, without a 5xx, what the description leaves open.
    pub tolerant: bool,
}

/// How the app is started in production mode, and what must be gone there.
#[derive(Debug, Deserialize)]
pub struct Production {
    pub variables: Variables,
    /// Prefixes of the paths that answer 404 in production mode.
    pub absent: Vec<String>,
}

impl Deployment {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        let mut deployment: Self = source.load(schemas::DEPLOYMENT)?;
        deployment.settle_inference(source)?;
        let known = |pointer: &str, what: &str, name: &String, among: Vec<&String>| {
            if among.contains(&name) {
                return Ok(());
            }
            Err(source.error_at(pointer, format!("`{name}` is not {what}"), suggest(name, among)))
        };
        let variable = |pointer: &str, name| {
            let all = deployment.variables.keys().chain(&deployment.secrets).collect();
            known(pointer, "among `variables` or `secrets`", name, all)
        };
        for (caller, name) in &deployment.callers {
            variable(&format!("/callers/{caller}"), name)?;
        }
        for (index, database) in deployment.databases.iter().enumerate() {
            for (key, name) in database.passwords() {
                let at = Self::database_pointer(source, index);
                variable(&format!("{at}/{key}/password"), name)?;
            }
        }
        for (index, extra) in deployment.login.also.iter().enumerate() {
            if let Some(name) = &extra.variable {
                variable(&format!("/login/also/{index}/variable"), name)?;
            }
        }
        match &deployment.reset {
            Reset::Operation { caller: Some(caller), .. } => {
                let callers = deployment.callers.keys().collect();
                known("/reset/operation/caller", "among `callers`", caller, callers)?;
            }
            Reset::Command { service, .. } => {
                let services = deployment.every_service().collect();
                known("/reset/command/service", "a service", service, services)?;
            }
            _ => {}
        }
        if let Some(it) = &deployment.coverage {
            known("/coverage/service", "a service", &it.service, deployment.processes().collect())?;
        }
        deployment.check_databases(source)?;
        deployment.check_outside(source)?;
        Ok(deployment)
    }

    /// The app's own long-running services: those that speak HTTP, and then the workers.
    pub fn processes(&self) -> impl Iterator<Item = &String> {
        self.services.keys().chain(&self.workers)
    }

    /// The HTTP services, the workers, and then the databases' servers.
    pub fn every_service(&self) -> impl Iterator<Item = &String> {
        self.processes().chain(self.servers().map(|database| &database.service))
    }

    pub fn reset_operation(&self) -> Option<&str> {
        match &self.reset {
            Reset::Operation { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Whether `operation` is the reset or the login, which the gate calls by itself.
    pub fn is_ours(&self, operation: &str) -> bool {
        let login = self.login.operation.as_ref().and_then(|it| it.id.as_deref());
        [self.reset_operation(), login].contains(&Some(operation))
    }

    /// How long the effect of `operation` may take to show, if it is listed under `delayed`.
    pub fn delay(&self, operation: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(*self.delayed.get(operation)?).ok()
    }

    /// The parameter that gets a new value at each reset, if the app is reset that way.
    pub fn namespace(&self) -> Option<&str> {
        match &self.reset {
            Reset::Namespace(name) => Some(name),
            _ => None,
        }
    }

    /// Whether `status` says that the app is not ready yet. Unlike an error such as 500, that needs no
    /// fault to excuse it.
    pub fn means_not_ready(&self, status: u16) -> bool {
        self.unavailable.map_or(matches!(status, 502..=504), |unavailable| status == unavailable)
    }

    /// Whether `status` is the app's way to say that it cannot serve.
    pub fn means_unavailable(&self, status: u16) -> bool {
        self.unavailable.map_or(status >= 500, |unavailable| status == unavailable)
    }
}
