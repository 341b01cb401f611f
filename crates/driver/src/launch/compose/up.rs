//! Runs `docker compose up`, with the databases ahead of the services that depend on them.
//!
//! A bare `depends_on` waits only until a container has started. That is enough on a developer's machine,
//! where the database has its volume already. Here it first has to make its files, every time.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::container::Container;
use super::docker::Docker;
use super::wiring::Wired;
use crate::launch::LaunchError;
use crate::launch::command::Finished;

const POLL: Duration = Duration::from_millis(150);

/// Starts every service of `file`. Each of its steps has the time `limit`.
pub async fn all(
    docker: &Docker,
    project: &str,
    (file, wired): (&Path, &Wired),
    limit: Duration,
) -> Result<Finished, LaunchError> {
    // Not `--wait`, which fails when a one-shot job succeeds.
    let up = |services: Vec<&String>| {
        let mut command = docker.compose(project, file);
        command.args(["up", "--detach", "--no-build", "--"]).args(services);
        docker.run(command, limit)
    };
    if !wired.awaited.is_empty() {
        let first =
            up(wired.awaited.iter().map(|(name, _)| name).chain([&wired.sidecar]).collect())
                .await?;
        if !first.ending.succeeded() {
            return Ok(first);
        }
        // A database that never listens shows in the app's health.
        timeout(limit, await_databases(docker, project, wired)).await.unwrap_or(Ok(()))?;
    }
    up(Vec::new()).await
}

pub async fn containers(docker: &Docker, project: &str) -> Result<Vec<Container>, LaunchError> {
    let filter = format!("label=com.docker.compose.project={project}");
    let ids = docker.call(&["ps", "-aq", "--filter", &filter]).await?;
    Container::inspect(docker, &ids.lines().collect::<Vec<_>>()).await
}

async fn await_databases(docker: &Docker, project: &str, wired: &Wired) -> Result<(), LaunchError> {
    for (_, port) in &wired.awaited {
        loop {
            let all = containers(docker, project).await?;
            let sidecar = all.iter().find(|it| it.service == wired.sidecar);
            match sidecar.and_then(|it| it.published(*port)) {
                Some(address)
                    if !all.iter().any(Container::has_failed) && !listens(address).await =>
                {
                    tokio::time::sleep(POLL).await;
                }
                _ => break,
            }
        }
    }
    Ok(())
}

/// The sidecar takes every connection, and closes it at once if the service behind it does not.
async fn listens(address: SocketAddr) -> bool {
    let Ok(mut stream) = TcpStream::connect(address).await else { return false };
    !matches!(timeout(2 * POLL, stream.read_u8()).await, Ok(Err(_)))
}
