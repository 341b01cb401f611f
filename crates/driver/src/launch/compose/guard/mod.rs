//! This module turns the Compose files of an untrusted app into a deployment that stays inside its
//! containers, or refuses them.
//!
//! Some keys act while Compose reads a file, and leave no trace; [`raw`] checks those first. Then
//! Compose resolves the files, and [`allow`] builds a new deployment from the keys that it knows.

mod allow;
mod build;
mod limits;
mod mounts;
mod place;
mod raw;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::{Path, PathBuf};

use serde_json::Value;

use place::Place;

use super::docker::{ANSWER_TIME_LIMIT, Docker};
use super::{blame, files};
use crate::launch::{LaunchError, Variables};

pub use allow::{Deployment, Service};

/// A private copy of the app whose Compose files have passed the raw check.
pub struct Project {
    root: PathBuf,
    checked: raw::Checked,
}

impl Project {
    /// Copies `app` to `folder`, which must be a real path, and checks its files there.
    pub fn open(app: &Path, files: &[PathBuf], folder: &Path) -> Result<Self, LaunchError> {
        let root = folder.join("app");
        app.canonicalize()
            .and_then(|app| files::copy(&app, &root))
            .map_err(LaunchError::cannot(format!("copy the app from {}", app.display())))?;
        let checked = raw::check(&root, files, &folder.join("env"))?;
        Ok(Self { root, checked })
    }

    /// Resolves the app's files with `variables` exported to them, and applies the allow-list.
    pub async fn resolve(
        &self,
        docker: &Docker,
        name: &str,
        variables: &Variables,
    ) -> Result<Deployment, LaunchError> {
        let raw::Checked { directory, files, env_file, .. } = &self.checked;
        let mut command = docker.offline_compose(name);
        command.envs(variables).current_dir(directory).env("PWD", directory);
        command.arg("--project-directory").arg(directory).arg("--env-file").arg(env_file);
        for file in files {
            command.arg("-f").arg(file);
        }
        command.args(["config", "--format", "json"]);
        let mut finished = docker.run(command, ANSWER_TIME_LIMIT).await?;
        if !finished.ending.succeeded() {
            finished.output = self.checked.as_written(&finished.output, &self.root);
            return Err(blame::local("`docker compose config` on the app's files", &finished));
        }
        let resolved: Value = serde_json::from_str(&finished.stdout).map_err(|_| {
            LaunchError::app("the Compose files resolve to more than can be read; shorten them")
        })?;
        allow::deployment(&Place::top(&resolved, &self.root)).map_err(|refusal| {
            let file = self.checked.locate(&refusal.key);
            LaunchError::app(format!("{file}: {}: {}", refusal.key, refusal.why))
        })
    }
}
