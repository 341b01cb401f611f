//! This module makes the pulls that may use a registry login. They come before the build, which gets none.
//!
//! A login opens private images, and lifts a registry's rate limit. So it is used for the images that
//! the verifier lists, and for those of the app's that anyone could pull without it.

use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_base::text::clip;
use http::header::{ACCEPT, WWW_AUTHENTICATE};
use serde_json::{Value, json};
use url::Url;

use super::docker::{ANSWER_TIME_LIMIT, Docker};
use super::images::BUILD_LIMIT;
use crate::launch::LaunchError;
use crate::launch::janitor::Janitor;

/// The variable that holds the registry's `USER:PASSWORD`. If it is unset, the user's own
/// `docker login` is used.
pub const LOGIN: &str = "BLINDGATE_REGISTRY_LOGIN";
/// The variable with which the Action names the runner's Docker configuration, which is not the gate's own.
const RUNNERS_CONFIG: &str = "BLINDGATE_DOCKER_CONFIG";
const HUB: &str = "docker.io";
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

/// The name under which Docker keeps the login for `registry`.
fn login_key(registry: &str) -> &str {
    if registry == HUB { "https://index.docker.io/v1/" } else { registry }
}

/// The folder with the logins of this machine's user.
fn users_config() -> Option<PathBuf> {
    let named = [RUNNERS_CONFIG, "DOCKER_CONFIG"].into_iter().find_map(std::env::var_os);
    named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

/// A pull with those logins. A credential helper may need any of the user's variables.
fn pull_as_the_user(docker: &Docker, image: &str) -> Command {
    let mut command = docker.client.command(&["pull", "--quiet", "--", image]);
    command.envs(std::env::vars_os()).envs(users_config().map(|it| ("DOCKER_CONFIG", it)));
    command
}

pub(super) async fn is_present(docker: &Docker, image: &str) -> Result<bool, LaunchError> {
    let inspect = docker.client.command(&["image", "inspect", "-f", "{{.Id}}", "--", image]);
    Ok(docker.run(inspect, ANSWER_TIME_LIMIT).await?.ending.succeeded())
}

/// An image's registry, its repository there, and its tag or digest. `None` if it is no plain name.
fn parts(image: &str) -> Option<(&str, String, &str)> {
    let is_plain = image.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_./:@".contains(&it));
    (is_plain && !image.contains("..") && !image.contains("/./") && image != "scratch")
        .then_some(())?;
    let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
    let (registry, rest) = image.split_once('/').filter(|it| is_host(it.0)).unwrap_or((HUB, image));
    let (tagged, digest) = rest.split_once('@').map_or((rest, None), |it| (it.0, Some(it.1)));
    let (name, tag) = tagged.split_once(':').unwrap_or((tagged, "latest"));
    let group = if registry == HUB && !name.contains('/') { "library/" } else { "" };
    Some((registry, format!("{group}{name}"), digest.unwrap_or(tag)))
        .filter(|it| !it.2.contains('/'))
}

/// Whether the registry shows this manifest to someone with no login. A `HEAD` does not count against a rate limit.
async fn is_public(registry: &str, name: &str, version: &str) -> Option<bool> {
    if registry == HUB && name.starts_with("library/") {
        return Some(true);
    }
    let host = if registry == HUB { "registry-1.docker.io" } else { registry };
    let with = |scheme| {
        blindgate_web::confidential_url(
            "",
            &format!("{scheme}://{host}/v2/{name}/manifests/{version}"),
        )
    };
    let url = with("http").or_else(|_| with("https")).ok()?;
    let client = blindgate_web::client(&url).ok()?;
    let head = || client.head(url.clone()).header(ACCEPT, MANIFESTS);
    let mut answer = head().send().await.ok()?;
    if let Some(challenge) = answer.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok())
    {
        let field = |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
        let query = [("service", field("service")?), ("scope", &format!("repository:{name}:pull"))];
        let granted =
            client.get(Url::parse_with_params(field("realm")?, query).ok()?).send().await.ok()?;
        answer = head()
            .bearer_auth(granted.json::<Value>().await.ok()?["token"].as_str()?)
            .send()
            .await
            .ok()?;
    }
    Some(answer.status().is_success())
}

/// Pulls those of the app's `images` that are public and missing, if the user has a login for their
/// registry. What fails here is left to the pull without a login, which says why.
pub(super) async fn pull_the_public(
    docker: &Docker,
    images: impl Iterator<Item = &String>,
) -> Result<(), LaunchError> {
    let config = users_config().and_then(|it| std::fs::read(it.join("config.json")).ok());
    let config: Value = serde_json::from_slice(&config.unwrap_or_default()).unwrap_or_default();
    for image in images {
        if let Some((registry, name, version)) = parts(image)
            && config["auths"].get(login_key(registry)).is_some()
            && !is_present(docker, image).await?
            && is_public(registry, &name, version).await == Some(true)
        {
            docker.run(pull_as_the_user(docker, image), BUILD_LIMIT).await?;
        }
    }
    Ok(())
}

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
        let config =
            json!({"auths": {login_key(registry): {"auth": BASE64_STANDARD.encode(login.trim())}}});
        std::fs::write(folder.join("docker/config.json"), config.to_string())
            .map_err(LaunchError::cannot("keep the registry's login"))?;
    }
    for image in images {
        let command = || match login {
            Some(_) => docker.client.command(&["pull", "--quiet", image]),
            None => pull_as_the_user(&docker, image),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_as_docker_reads_it() {
        for (image, expected) in [
            ("redis", "docker.io library/redis latest"),
            ("acme/base:3@sha256:1f", "docker.io acme/base sha256:1f"),
            ("docker.io/redis:7", "docker.io library/redis 7"),
            ("localhost:5000/a/b:1", "localhost:5000 a/b 1"),
            ("library/../acme/secret", ""),
            ("a/b?c", ""),
        ] {
            assert_eq!(
                parts(image).map(|(a, b, c)| format!("{a} {b} {c}")).unwrap_or_default(),
                expected
            );
        }
    }
}
