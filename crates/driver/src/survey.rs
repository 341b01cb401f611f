//! Starts an app that has no contract yet, so that `blindgate init` can look at it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use blindgate_contract::history::Reply;
use blindgate_contract::{DatabaseKind, Response, Variables};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::app::{Control, Request};
use crate::launch::{self, Ended, LaunchError, Launcher, Running, Service, Spec};
use crate::live::http::Client;

const ANSWER_TIME_LIMIT: Duration = Duration::from_secs(10);
const GREETING_TIME_LIMIT: Duration = Duration::from_secs(1);
/// As much as a description may have.
const MAX_BODY: usize = 32 << 20;

/// A running app, of which the gate knows only some ports that may answer.
pub struct Survey {
    launcher: Launcher,
    running: Running,
}

impl Survey {
    /// Builds and starts the app that `spec` describes. It does not wait for any service.
    pub async fn start(
        launcher: Launcher,
        spec: &Spec,
        variables: &Variables,
    ) -> Result<Self, LaunchError> {
        let built = launch::build(launcher, spec, None, variables).await?;
        Ok(Self { launcher, running: built.launch(variables).await? })
    }

    /// The answer to a `GET`, if one comes.
    pub async fn get(&self, service: &Service, path: &str) -> Option<Response> {
        let client = Client::new(self.running.address(&service.name, service.port)?);
        let http = http::Request::get(path).body(Default::default()).ok()?;
        let request = Request { max_body: MAX_BODY, ..Request::probe(0, http) };
        match tokio::time::timeout(ANSWER_TIME_LIMIT, client.send(None, request)).await.ok()?.0 {
            Reply::Answer(response) => Some(response),
            _ => None,
        }
    }

    /// The kind of database that listens there, by what it says first or answers to a greeting.
    pub async fn database_at(&self, service: &Service) -> Option<DatabaseKind> {
        let address = self.running.address(&service.name, service.port)?;
        let answer = async |greeting: &[u8]| {
            let mut stream = TcpStream::connect(address).await.ok()?;
            stream.write_all(greeting).await.ok()?;
            let mut start = vec![0; 16];
            let length = tokio::time::timeout(GREETING_TIME_LIMIT, stream.read(&mut start))
                .await
                .ok()?
                .ok()?;
            start.truncate(length);
            Some(start)
        };
        // This asks PostgreSQL whether it speaks TLS. MySQL speaks first anyway.
        match answer(b"\0\0\0\x08\x04\xd2\x16\x2f").await.as_deref() {
            Some(b"S" | b"N") => Some(DatabaseKind::PostgreSql),
            Some([_, _, 0, 0, 10, ..]) => Some(DatabaseKind::MySql),
            _ => answer(b"PING\r\n")
                .await
                .filter(|it| it.starts_with(b"+PONG") || it.starts_with(b"-NOAUTH"))
                .map(|_| DatabaseKind::Redis),
        }
    }

    /// Those of these services that have ended.
    pub async fn ended(&self, services: &[String]) -> Result<Vec<Ended>, LaunchError> {
        self.running.ended(services).await
    }

    /// The SQLite files of a service, as `deployment.yaml` would write their paths.
    pub async fn sqlite_files(&self, service: &str) -> Vec<String> {
        let data = self.running.settings(service).and_then(|it| it.environment.get("DATA_DIR"));
        let folders = match self.launcher {
            Launcher::Compose => vec![PathBuf::from("/")],
            Launcher::Process => [".".into()].into_iter().chain(data.map(PathBuf::from)).collect(),
        };
        let Some(helper) = self.running.sqlite_helper(service) else { return Vec::new() };
        let found = tokio::time::timeout(ANSWER_TIME_LIMIT * 6, helper.find(folders)).await;
        let written = |path: PathBuf| match data.and_then(|it| path.strip_prefix(it).ok()) {
            Some(inner) => Path::new("$DATA_DIR").join(inner),
            None => path.strip_prefix(".").unwrap_or(&path).to_owned(),
        };
        found.into_iter().flatten().flatten().map(|it| written(it).display().to_string()).collect()
    }

    /// The end of each service's output.
    pub async fn logs(&self) -> String {
        self.running.logs().await
    }
}
