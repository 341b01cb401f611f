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

use itertools::Itertools;
use serde_json::Value;

use place::Place;

use super::docker::{ANSWER_TIME_LIMIT, Docker};
use super::{blame, files};
use crate::launch::{LaunchError, Variables};

pub use allow::{Deployment, Service};
pub use raw::FILE_NAMES;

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
        let deployment =
            allow::deployment(&Place::top(&resolved, &self.root)).map_err(|refusal| {
                let file = self.checked.locate(&refusal.key);
                LaunchError::app(format!("{file}: {}: {}", refusal.key, refusal.why))
            })?;
        // Compose warns: The \"NAME\" variable is not set.
        let warned = finished.stderr.lines().filter_map(|it| it.split_once(" variable is not set"));
        let unset = warned
            .filter_map(|(start, _)| start.rsplit(' ').next())
            .map(|it| it.trim_matches(['\\', '"']));
        Ok(Deployment { unset: unset.map(str::to_owned).sorted().dedup().collect(), ..deployment })
    }
}

/// Puts one file through both halves of the guard in the empty `folder`, with no Compose between them.
/// Panics if what the guard writes for Compose does not read back as the same.
pub fn guard_compose_file(folder: &Path, bytes: &[u8]) -> Option<()> {
    let rewritten = |text: &str| {
        let mut written = String::new();
        yaml::write(yaml::parse("compose.yaml", text).ok()?.first()?, &mut written);
        Some(written)
    };
    let text = std::str::from_utf8(bytes).ok()?;
    let once = rewritten(text)?;
    assert!(rewritten(&once).is_none_or(|twice| twice == once));
    let root = folder.join("app");
    std::fs::create_dir(&root)
        .and_then(|()| std::fs::write(root.join("compose.yaml"), bytes))
        .ok()?;
    let is_readable = raw::check(&root, &[], &folder.join("env")).is_ok();
    let resolved = blindgate_base::source::Source::new("compose.yaml", text).yaml().ok()?;
    allow::deployment(&Place::top(&resolved, &root)).ok().filter(|_| is_readable).map(drop)
}
