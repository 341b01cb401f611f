//! Reads the `database` key of `deployment.yaml`: the app's data stores, and how the gate may reach
//! each of them.

use std::fmt;

use blindgate_base::source::{BadInput, Source};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Deployment, Reset};

/// One of the app's databases.
#[derive(Debug, Deserialize)]
pub struct Database {
    /// Without it, `file` or the port says which kind it is.
    kind: Option<DatabaseKind>,
    /// The service that runs the server, or that has the SQLite file.
    pub service: String,
    /// SQLite has none.
    #[serde(default)]
    pub port: u16,
    /// The path of an SQLite file, as its service sees it.
    pub file: Option<String>,
    /// The one database on the server that is the app's. Without it, all are.
    pub name: Option<String>,
    /// Whether the app connects through the gate's relay, which hold-backs and faults need.
    #[serde(default)]
    pub relay: bool,
    /// The login with which the gate restores the data and ends sessions. Without it, the gate takes
    /// the one in the service's own variables, such as `POSTGRES_USER`.
    pub login: Option<DatabaseLogin>,
    /// The login with which the gate reads the views.
    pub reader: Option<DatabaseLogin>,
    /// The views that the gate reads, each with its columns.
    #[serde(default)]
    pub views: IndexMap<String, IndexMap<String, ColumnType>>,
}

/// The program behind a database, by the protocol that it speaks. MariaDB is `MySql`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum DatabaseKind {
    PostgreSql,
    MySql,
    Redis,
    Sqlite,
    /// One that the gate can only kill and start again, such as `mongodb`.
    Other(String),
}

/// A role of the database, and where its password is.
#[derive(Debug, Deserialize)]
pub struct DatabaseLogin {
    pub role: String,
    /// The variable that holds the password, if there is one.
    pub password: Option<String>,
}

/// The type that a column of a view is cast to.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Text,
    Integer,
    Boolean,
}

impl From<String> for DatabaseKind {
    fn from(name: String) -> Self {
        match name.to_lowercase().as_str() {
            "postgresql" | "postgres" => Self::PostgreSql,
            "mysql" | "mariadb" => Self::MySql,
            "redis" | "valkey" => Self::Redis,
            "sqlite" => Self::Sqlite,
            _ => Self::Other(name),
        }
    }
}

impl From<DatabaseKind> for String {
    fn from(kind: DatabaseKind) -> Self {
        kind.to_string()
    }
}

impl fmt::Display for DatabaseKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PostgreSql => "postgresql",
            Self::MySql => "mysql",
            Self::Redis => "redis",
            Self::Sqlite => "sqlite",
            Self::Other(name) => name,
        })
    }
}

impl DatabaseKind {
    /// What a user of a database that the gate cannot speak to can still do.
    pub const STILL_WORKS: &str = "models, races without hold-backs and the check `restarts` work with \
        any database, and so does a `reset` by `command`, `operation`, `namespace` or `relaunch`; \
        `snapshot` works with postgresql, mysql, mariadb, redis and sqlite, and `relay` with all of \
        those but sqlite";

    /// Whether the relay can follow its protocol.
    pub fn can_be_relayed(&self) -> bool {
        matches!(self, Self::PostgreSql | Self::MySql | Self::Redis)
    }
}

impl Database {
    pub fn kind(&self) -> DatabaseKind {
        self.kind.clone().unwrap_or(match self.port {
            _ if self.file.is_some() => DatabaseKind::Sqlite,
            3306 => DatabaseKind::MySql,
            6379 => DatabaseKind::Redis,
            27017 => DatabaseKind::Other("mongodb".into()),
            _ => DatabaseKind::PostgreSql,
        })
    }

    /// The variables that hold the passwords of its logins, each with the key of its login.
    pub fn passwords(&self) -> impl Iterator<Item = (&str, &String)> {
        let logins = [("login", &self.login), ("reader", &self.reader)].into_iter();
        logins.filter_map(|(key, login)| Some((key, login.as_ref()?.password.as_ref()?)))
    }

    /// The key that this kind of database cannot have, the problem and the remedy.
    fn unfit_key(&self, is_restored: bool) -> Option<(&'static str, String, &'static str)> {
        let kind = self.kind();
        let cannot = |what| format!("the gate cannot {what} a database of the kind `{kind}`");
        let is_sqlite = kind == DatabaseKind::Sqlite;
        Some(match kind {
            _ if is_sqlite != self.file.is_some() => (
                "kind",
                "SQLite needs a `file`, and no other kind has one".to_owned(),
                "write `{service: NAME, file: PATH}`, or `{service: NAME, port: PORT}`",
            ),
            _ if self.relay && !kind.can_be_relayed() => {
                ("relay", cannot("relay"), DatabaseKind::STILL_WORKS)
            }
            DatabaseKind::Other(_) if is_restored => {
                ("service", cannot("take a snapshot of"), DatabaseKind::STILL_WORKS)
            }
            _ if self.reader.is_some() && kind != DatabaseKind::PostgreSql => (
                "reader",
                cannot("read the views of"),
                "remove `reader` and `views`; only PostgreSQL has them",
            ),
            _ => return None,
        })
    }
}

/// Reads one database, or a list of them.
pub(super) fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Database>, D::Error> {
    let list = match Value::deserialize(from)? {
        list @ Value::Array(_) => list,
        one => Value::Array(vec![one]),
    };
    serde_json::from_value(list).map_err(D::Error::custom)
}

impl Deployment {
    /// The databases that run as a service of their own, each service once.
    pub fn servers(&self) -> impl Iterator<Item = &Database> {
        self.databases.iter().filter(|it| it.file.is_none()).unique_by(|it| &it.service)
    }

    /// The servers that the app reaches through the relay.
    pub fn relayed(&self) -> impl Iterator<Item = &Database> {
        self.servers().filter(|it| it.relay)
    }

    pub fn has_relay(&self) -> bool {
        self.relayed().next().is_some()
    }

    /// The databases that no hold-back and no cut can reach.
    pub fn unrelayed(&self) -> impl Iterator<Item = &Database> {
        let is_relayed = |it: &Database| {
            it.file.is_none() && self.relayed().any(|own| own.service == it.service)
        };
        self.databases.iter().filter(move |it| !is_relayed(it))
    }

    /// Whether hold-backs can try each interleaving of a race, so that it needs no luck.
    pub fn is_wholly_relayed(&self) -> bool {
        self.has_relay() && self.unrelayed().next().is_none()
    }

    /// Whether the contract gives the gate a login on each relayed database, with which it can end the
    /// app's sessions there.
    pub fn can_end_sessions(&self) -> bool {
        let has_login = |it: &Database| it.login.is_some() || it.reader.is_some();
        self.has_relay() && (self.is_restored() || self.relayed().all(has_login))
    }

    /// Whether the app is reset by a snapshot of its databases.
    pub fn is_restored(&self) -> bool {
        matches!(self.reset, Reset::Snapshot(_))
    }

    pub fn views(&self) -> impl Iterator<Item = (&String, &IndexMap<String, ColumnType>)> {
        self.databases.iter().flat_map(|database| &database.views)
    }

    /// The JSON pointer to a database in the file, which may have one or a list.
    pub(super) fn database_pointer(source: &Source, index: usize) -> String {
        match source.yaml().is_ok_and(|file| file["database"].is_array()) {
            true => format!("/database/{index}"),
            false => "/database".to_owned(),
        }
    }

    /// Refuses what is asked of a database that its kind, or another database, rules out.
    pub(super) fn check_databases(&self, source: &Source) -> Result<(), BadInput> {
        if self.is_restored() && self.databases.is_empty() {
            let remedy = "add `database: {service: db, port: 5432}`, or for SQLite `database: {service: app, file: PATH}`";
            return Err(source.error_at("/reset/snapshot", "a snapshot needs a database", remedy));
        }
        for (index, database) in self.databases.iter().enumerate() {
            let earlier = || self.databases[..index].iter();
            let shares_a_port = |it: &Database| {
                it.relay && it.port == database.port && it.service != database.service
            };
            let is_process = |name| self.processes().any(|it| it == name);
            let clash = if database.relay && earlier().any(shares_a_port) {
                let problem = "another relayed database has this port";
                Some(("port", problem, "move one to another port, or relay only one"))
            } else if !database.views.is_empty() && earlier().any(|it| !it.views.is_empty()) {
                Some((
                    "views",
                    "another database has views too",
                    "keep `views` on only one database",
                ))
            } else if database.file.is_some() && !is_process(&database.service) {
                let remedy = "set `service` to the entry of `services` or `workers` that has the SQLite file";
                Some(("service", "SQLite has no service of its own", remedy))
            } else {
                None
            };
            let clash = clash.map(|(key, problem, remedy)| (key, problem.to_owned(), remedy));
            if let Some((key, problem, remedy)) = database.unfit_key(self.is_restored()).or(clash) {
                let pointer = format!("{}/{key}", Self::database_pointer(source, index));
                return Err(source.error_at(&pointer, problem, remedy));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(keys: &str) -> Result<Deployment, BadInput> {
        let text = format!("format: 1\nservices: {{app: {{port: 80}}}}\n{keys}");
        Deployment::parse(&Source::new("deployment.yaml", &text))
    }

    #[test]
    fn the_kind_follows_from_the_port_or_the_file() {
        let all = "database:\n- {service: a, port: 5432}\n- {service: b, port: 3306}\n- {service: c, port: 6379}\n\
            - {service: app, file: a.db}\n- {service: d, port: 1, kind: MariaDB}\nreset: {snapshot: true}";
        let deployment = parse(all).unwrap();
        let kinds = deployment.databases.iter().map(Database::kind).join(" ");
        assert_eq!(kinds, "postgresql mysql redis sqlite mysql");
        assert_eq!(deployment.every_service().join(" "), "app a b c d");
    }

    #[test]
    fn a_database_that_is_not_supported_is_told_what_still_works() {
        let mongo = "database:\n- {service: a, port: 5432}\n- {service: b, port: 27017";
        assert!(parse(&format!("{mongo}}}\nreset: {{relaunch: true}}")).is_ok());
        for rest in ["}\nreset: {snapshot: true}", ", relay: true}"] {
            let error = parse(&format!("{mongo}{rest}")).unwrap_err();
            assert!(error.to_string().contains("`mongodb`") && error.remedy.contains("`relaunch`"));
            assert_eq!(error.line(), Some(5));
        }
    }

    #[test]
    fn what_cannot_work_is_refused_with_its_cause() {
        for (keys, cause) in [
            ("reset: {snapshot: true}", "needs a database"),
            ("database: {service: app, file: a.db, relay: true}", "cannot relay"),
            ("database: {service: db, file: a.db}", "no service of its own"),
            ("database: {service: db, port: 1, kind: sqlite}", "needs a `file`"),
            ("database: {service: db}", "port"),
            ("database: [{service: db, port: 1, login: {role: a, password: B}}]", "`B` is not"),
            (
                "database: [{service: a, port: 1, relay: true}, {service: b, port: 1, relay: true}]",
                "has this port",
            ),
        ] {
            let error = parse(keys).unwrap_err().to_string();
            assert!(error.contains(cause), "{keys}: {error}");
        }
    }
}
