//! `deployment.yaml`: how the app is started, reached and reset, and its deadlines.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::conventions::{Login, Pages, Samples};
use super::{Signature, StandIns};
use crate::schemas;

pub type Variables = BTreeMap<String, String>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub openapi: Option<String>,
    pub base_path: Option<String>,
    pub compose: Vec<PathBuf>,
    /// The processes that speak HTTP. Any of them may get any request.
    pub services: IndexMap<String, Service>,
    /// Services without a port.
    pub workers: Vec<String>,
    pub stand_ins: StandIns,
    pub signatures: BTreeMap<String, Signature>,
    pub health: Option<String>,
    pub variables: Variables,
    pub secrets: Vec<String>,
    pub database: Option<Database>,
    /// Callers whose token is the value of a variable.
    pub callers: BTreeMap<String, String>,
    pub login: Login,
    pub reset: Reset,
    /// The operations that change nothing, although they are no `GET`.
    pub reads: Vec<String>,
    pub pages: BTreeMap<String, Pages>,
    /// The seconds that each of these writes may take to show.
    pub delayed: BTreeMap<String, f64>,
    pub samples: Option<Samples>,
    pub seconds: Deadlines,
    /// The status that a fault excuses. Without it, a fault excuses any 5xx.
    pub unavailable: Option<u16>,
    pub malformed: Malformed,
    pub production: Option<Production>,
}

#[derive(Debug, Deserialize)]
pub struct Service {
    pub port: u16,
}

#[derive(Debug, Deserialize)]
pub struct Database {
    pub service: String,
    pub port: u16,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub relay: bool,
    pub reader: Option<Reader>,
    #[serde(default)]
    pub views: IndexMap<String, IndexMap<String, ColumnType>>,
}

#[derive(Debug, Deserialize)]
pub struct Reader {
    pub role: String,
    /// The variable that holds the password.
    pub password: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Text,
    Integer,
    Boolean,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reset {
    /// This will do until the model has a write.
    #[default]
    Never,
    Operation {
        id: String,
        caller: Option<String>,
        tokens: Option<String>,
    },
    Command {
        service: String,
        run: String,
    },
    Namespace(String),
    Relaunch(serde::de::IgnoredAny),
}

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Deadlines {
    #[serde(deserialize_with = "seconds")]
    pub start: Duration,
    #[serde(deserialize_with = "seconds")]
    pub answer: Duration,
    #[serde(deserialize_with = "seconds")]
    pub recover: Duration,
    #[serde(deserialize_with = "seconds")]
    pub settle: Duration,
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
    /// Without it, any 4xx will do.
    pub status: Option<u16>,
    pub body: Option<Value>,
    pub after_authorization: bool,
    pub tolerant: bool,
}

#[derive(Debug, Deserialize)]
pub struct Production {
    pub variables: Variables,
    /// Prefixes of the paths that answer 404 in production mode.
    pub absent: Vec<String>,
}

impl Deployment {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        let deployment: Self = source.load(schemas::DEPLOYMENT)?;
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
        if let Some(reader) = deployment.reader() {
            variable("/database/reader/password", &reader.password)?;
        }
        if let Some(caller) = deployment.samples.as_ref().and_then(|it| it.caller.as_ref()) {
            known(
                "/samples/caller",
                "among `callers`",
                caller,
                deployment.callers.keys().collect(),
            )?;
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
        deployment.check_outside(source)?;
        Ok(deployment)
    }

    pub fn has_relay(&self) -> bool {
        self.database.as_ref().is_some_and(|database| database.relay)
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.database.as_ref()?.reader.as_ref()
    }

    pub fn views(&self) -> impl Iterator<Item = (&String, &IndexMap<String, ColumnType>)> {
        self.database.iter().flat_map(|database| &database.views)
    }

    /// The HTTP services, the workers, and then the database.
    pub fn every_service(&self) -> impl Iterator<Item = &String> {
        self.services
            .keys()
            .chain(&self.workers)
            .chain(self.database.iter().map(|database| &database.service))
    }

    pub fn reset_operation(&self) -> Option<&str> {
        match &self.reset {
            Reset::Operation { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Whether the gate calls this operation for ends of its own.
    pub fn is_ours(&self, operation: &str) -> bool {
        let login = self.login.operation.as_ref().map(|it| it.id.as_str());
        [self.reset_operation(), login].contains(&Some(operation))
    }

    pub fn delay(&self, operation: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(*self.delayed.get(operation)?).ok()
    }

    pub fn namespace(&self) -> Option<&str> {
        match &self.reset {
            Reset::Namespace(name) => Some(name),
            _ => None,
        }
    }

    pub fn means_unavailable(&self, status: u16) -> bool {
        self.unavailable.map_or(status >= 500, |unavailable| status == unavailable)
    }
}
