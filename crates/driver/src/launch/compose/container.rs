//! This module reads the state of a deployment's containers with `docker inspect`.

use std::net::{Ipv4Addr, SocketAddr};

use serde::Deserialize;
use serde_json::Value;

use super::docker::Docker;
use crate::launch::LaunchError;

/// A template for only the fields that we read. A full inspection includes health logs, whose size
/// the app decides.
const FORMAT: &str = r#"{"id": {{json .Id}}, "status": {{json .State.Status}},
    "service": {{json (index .Config.Labels "com.docker.compose.service")}},
    "code": {{.State.ExitCode}}, "out_of_memory": {{.State.OOMKilled}},
    "restarts": {{.RestartCount}}, "ports": {{json .NetworkSettings.Ports}} }"#;

/// The state of one container at the moment it was inspected.
#[derive(Deserialize)]
pub struct Container {
    pub id: String,
    pub service: String,
    status: String,
    code: i64,
    out_of_memory: bool,
    /// How often its restart policy has restarted it since we last started it.
    pub restarts: u64,
    ports: Value,
}

impl Container {
    pub async fn inspect(docker: &Docker, ids: &[&str]) -> Result<Vec<Self>, LaunchError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let text = docker.call(&[&["container", "inspect", "-f", FORMAT], ids].concat()).await?;
        let containers = serde_json::Deserializer::from_str(&text).into_iter();
        containers.collect::<Result<_, _>>().map_err(LaunchError::cannot("read `docker inspect`"))
    }

    pub fn is_running(&self) -> bool {
        self.status == "running"
    }

    /// Whether the container has stopped, with no restart to come.
    pub fn is_dead(&self) -> bool {
        !self.is_running() && self.status != "restarting"
    }

    /// Whether the container has exited, or could not be started. One that Compose created but
    /// never tried to start has not failed.
    pub fn has_failed(&self) -> bool {
        self.is_dead() && (self.status != "created" || self.code != 0)
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == "exited" && self.code == 0
    }

    /// How a dead container ended, as the end of a sentence such as "ran out of memory".
    pub fn ending(&self) -> String {
        match self.status.as_str() {
            "created" => "was never started".into(),
            _ if self.out_of_memory => "ran out of memory".into(),
            _ => format!("exited with code {}", self.code),
        }
    }

    /// The address on the host's loopback at which the container's TCP `port` is published.
    pub fn published(&self, port: u16) -> Option<SocketAddr> {
        let port = self.ports[format!("{port}/tcp")][0]["HostPort"].as_str()?.parse().ok()?;
        Some((Ipv4Addr::LOCALHOST, port).into())
    }
}
