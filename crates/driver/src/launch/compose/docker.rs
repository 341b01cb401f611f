//! This module finds Docker and Compose, and calls them in a clean environment. Of the user's
//! configuration, only the way to reach the daemon is kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::launch::LaunchError;
use crate::launch::command::{self, Finished};
use crate::launch::janitor::{Janitor, make_folder};

/// The time limit for a quick Docker call. It is long because the machine may be very busy.
pub const ANSWER_TIME_LIMIT: Duration = Duration::from_secs(120);
const GET_COMPOSE: &str =
    "install Docker Compose 2 or later, or set BLINDGATE_COMPOSE to its executable";

/// The `docker` program and its environment. The janitor gets a copy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    program: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Client {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).env_clear().envs(&self.environment).current_dir("/");
        command
    }
}

/// The Docker client and the Compose executable that a run uses.
pub struct Docker {
    pub client: Client,
    pub janitor: Janitor,
    compose: PathBuf,
    /// What Compose prints as its version.
    pub compose_version: String,
    /// Whether builds use BuildKit. Compose 5 without buildx falls back to the classic builder.
    pub has_buildkit: bool,
    /// An empty folder that serves as `HOME`.
    home: PathBuf,
}

impl Docker {
    /// Finds Docker and Compose. Makes an empty home and configuration in `folder`, so that the app
    /// gets none of the user's registry logins or proxies.
    pub async fn find(folder: &Path, janitor: &Janitor) -> Result<Self, LaunchError> {
        let program = on_path("docker").next().ok_or_else(|| {
            LaunchError::Machine(
                "`docker` is not on PATH; install Docker, or use `--launcher process`".into(),
            )
        })?;
        let ask = async |args: &[&str]| {
            let mut command = Command::new(&program);
            command.args(args);
            let finished = command::run(command, ANSWER_TIME_LIMIT, janitor).await?;
            Ok::<Value, LaunchError>(serde_json::from_str(&finished.stdout).unwrap_or_default())
        };
        let (info, context) = tokio::try_join!(
            ask(&["info", "--format", "{{json .}}"]),
            ask(&["context", "inspect"])
        )?;
        if info["OSType"] != "linux" {
            let cause = info["ServerErrors"][0]
                .as_str()
                .unwrap_or("no engine for Linux containers answers");
            return Err(LaunchError::Machine(format!(
                "cannot use Docker ({cause}); start it, or use `--launcher process`"
            )));
        }
        let plugin = |name: &str| {
            let plugins = info["ClientInfo"]["Plugins"].as_array()?;
            let plugin = plugins.iter().find(|it| it["Name"] == name && it["Err"].is_null())?;
            plugin["Path"].as_str().map(PathBuf::from)
        };
        let (compose, compose_version) = find_compose(plugin("compose"), janitor).await?;

        let (home, config) = (folder.join("home"), folder.join("docker"));
        let prepare = || {
            make_folder(&home, 0o700)?;
            std::fs::create_dir_all(config.join("cli-plugins"))?;
            plugin("buildx").map_or(Ok(()), |buildx| {
                std::os::unix::fs::symlink(buildx, config.join("cli-plugins/docker-buildx"))
            })
        };
        prepare().map_err(LaunchError::cannot("make a configuration for Docker"))?;
        let mut environment = way_to_daemon(&context[0]);
        environment.insert("HOME".into(), home.display().to_string());
        environment.insert("DOCKER_CONFIG".into(), config.display().to_string());
        Ok(Self {
            client: Client { program, environment },
            janitor: janitor.clone(),
            compose,
            has_buildkit: major_of(&compose_version) < Some(5) || plugin("buildx").is_some(),
            compose_version,
            home,
        })
    }

    pub async fn run(&self, command: Command, limit: Duration) -> Result<Finished, LaunchError> {
        command::run(command, limit, &self.janitor).await
    }

    /// Runs a `docker` command and returns its output. Any failure is blamed on the machine.
    pub async fn call(&self, args: &[&str]) -> Result<String, LaunchError> {
        let Finished { ending, stdout, output, .. } =
            self.run(self.client.command(args), ANSWER_TIME_LIMIT).await?;
        if ending.succeeded() {
            return Ok(stdout);
        }
        let name = args.first().unwrap_or(&"");
        let last = output.lines().last().unwrap_or_default();
        Err(LaunchError::Machine(format!("`docker {name}` {ending}: {last}")))
    }

    /// A Compose command for a file that we wrote. It runs in an empty folder.
    pub fn compose(&self, project: &str, file: &Path) -> Command {
        let mut command = self.offline_compose(project);
        command.envs(&self.client.environment).args(["--env-file", "/dev/null", "-f"]).arg(file);
        // Set this only for Compose: with it, `docker builder prune` would insist on buildx.
        command.env("DOCKER_BUILDKIT", "1").arg("--project-directory").arg(&self.home);
        command
    }

    /// A Compose command for reading the app's files. Its environment is minimal, since those files
    /// can copy any variable from it.
    pub fn offline_compose(&self, project: &str) -> Command {
        let mut command = Command::new(&self.compose);
        command.env_clear().current_dir(&self.home).env("HOME", &self.home);
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("DOCKER_CONFIG", &self.home);
        command.env("COMPOSE_EXPERIMENTAL_GIT_REMOTE", "0");
        command.env("COMPOSE_EXPERIMENTAL_OCI_REMOTE", "0");
        command.args(["--ansi", "never", "--progress", "plain", "-p", project]);
        command
    }
}

/// The user's context, as variables that work without the user's configuration.
fn way_to_daemon(context: &Value) -> BTreeMap<String, String> {
    let inherited =
        ["PATH", "DOCKER_HOST", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_API_VERSION"];
    let mut environment: BTreeMap<String, String> = inherited
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
        .collect();
    if let Some(host) = context["Endpoints"]["docker"]["Host"].as_str() {
        environment.insert("DOCKER_HOST".into(), host.into());
    }
    if let Some(store) = context["Storage"]["TLSPath"].as_str()
        && Path::new(store).join("docker").is_dir()
    {
        environment.insert("DOCKER_CERT_PATH".into(), format!("{store}/docker"));
        environment.insert("DOCKER_TLS_VERIFY".into(), "1".into());
    }
    environment
}

/// Compose's executable and version. The plugin runs by itself just as well.
async fn find_compose(
    plugin: Option<PathBuf>,
    janitor: &Janitor,
) -> Result<(PathBuf, String), LaunchError> {
    let candidates: Vec<PathBuf> = match std::env::var("BLINDGATE_COMPOSE") {
        Ok(path) if path.contains('/') => std::path::absolute(path).into_iter().collect(),
        Ok(name) if !name.is_empty() => on_path(&name).collect(),
        _ => plugin.into_iter().chain(on_path("docker-compose")).collect(),
    };
    let mut why = "Docker Compose was not found".to_owned();
    for path in candidates {
        let mut command = Command::new(&path);
        command.args(["version", "--short"]);
        let version = command::run(command, ANSWER_TIME_LIMIT, janitor).await.map(|it| it.stdout);
        let version = version.as_deref().unwrap_or_default().trim();
        why = match major_of(version) {
            Some(2..) => return Ok((path, version.to_owned())),
            Some(_) => format!("{} is Compose {version}, which is too old", path.display()),
            None => format!("{} does not run as Docker Compose", path.display()),
        };
    }
    Err(LaunchError::Machine(format!("{why}; {GET_COMPOSE}")))
}

/// Some distributions build Compose without its version, and it then prints `dev`.
fn major_of(version: &str) -> Option<u32> {
    if version == "dev" {
        return Some(u32::MAX);
    }
    version.trim_start_matches('v').split('.').next()?.parse().ok()
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = std::env::split_paths(&path).filter(|it| it.is_absolute()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_compose_without_a_version_is_taken_for_a_new_one() {
        let majors = ["v2.40.1", "1.29.2", "dev", "Usage: other"].map(super::major_of);
        assert_eq!(majors, [Some(2), Some(1), Some(u32::MAX), None]);
    }
}
