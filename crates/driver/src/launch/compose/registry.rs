//! This module pulls the private base images that the verifier lists. It runs before the build,
//! which gets no registry login.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_base::text::clip;
use serde_json::json;

use super::docker::Docker;
use super::images::BUILD_LIMIT;
use crate::launch::LaunchError;
use crate::launch::janitor::Janitor;

/// The variable that holds the registry's `USER:PASSWORD`. If it is unset, the user's own
/// `docker login` is used.
pub const LOGIN: &str = "BLINDGATE_REGISTRY_LOGIN";

/// Pulls `images`. They are the verifier's choice, so a failure is never blamed on the app.
pub async fn pull(images: &[String]) -> Result<(), LaunchError> {
    let Some((registry, _)) = images.first().and_then(|it| it.split_once('/')) else {
        return Ok(());
    };
    let janitor = Janitor::spawn()?;
    // The login lies in this folder, which is gone before a build begins.
    let (folder, _ticket) = janitor.folder(0o700)?;
    let docker = Docker::find(&folder, &janitor).await?;
    let login = std::env::var(LOGIN).ok().filter(|login| !login.trim().is_empty());
    if let Some(login) = &login {
        // Docker keeps the login for Docker Hub under another name.
        let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
        let config = json!({"auths": {key: {"auth": BASE64_STANDARD.encode(login.trim())}}});
        std::fs::write(folder.join("docker/config.json"), config.to_string())
            .map_err(LaunchError::cannot("keep the registry's login"))?;
    }
    for image in images {
        let command = || {
            let mut command = docker.client.command(&["pull", "--quiet", image]);
            if login.is_none() {
                command.env_remove("DOCKER_CONFIG").envs(std::env::vars_os());
            }
            command
        };
        let mut finished = docker.run(command(), BUILD_LIMIT).await?;
        if !finished.ending.succeeded() {
            finished = docker.run(command(), BUILD_LIMIT).await?;
        }
        if !finished.ending.succeeded() {
            return Err(LaunchError::Machine(format!(
                "cannot pull {image} ({}); check the registry, and the login in the Action's \
                 `registry-login` or in {LOGIN}",
                clip(finished.output.lines().last().unwrap_or_default(), 300)
            )));
        }
    }
    Ok(())
}
