//! This module builds the image in which test suites run, and runs them in it. The Dockerfile is
//! the verifier's, and only the files are the candidate's.

use std::path::Path;

use super::docker::Docker;
use super::leftover::Resource;
use super::{files, images, project_name};
use crate::app::Suite;
use crate::launch::command::Finished;
use crate::launch::janitor::{Janitor, Ticket};
use crate::launch::{Cache, LaunchError};

const CONFINED: [&str; 5] = [
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--memory=4g",
    "--pids-limit=4096",
    "--log-driver=none",
];

/// A built image that runs each test suite in a new container, with no network or on the app's closed one.
pub struct SuiteRunner {
    docker: Docker,
    tag: String,
    /// In the order of cleaning up: the image, then the folder with Docker's configuration.
    _tickets: [Ticket; 2],
}

impl SuiteRunner {
    /// Without an `app`, the build gets no files.
    pub async fn build(
        app: Option<&Path>,
        dockerfile: &str,
        cache: Cache,
        janitor: &Janitor,
    ) -> Result<Self, LaunchError> {
        let (folder, folder_ticket) = janitor.folder(0o700)?;
        let docker = Docker::find(&folder, janitor).await?;
        let (tag, context, file) = (project_name()?, folder.join("app"), folder.join("Dockerfile"));
        let copied =
            app.map_or_else(|| std::fs::create_dir(&context), |app| files::copy(app, &context));
        let copied = copied.and_then(|()| std::fs::write(&file, dockerfile));
        copied.map_err(LaunchError::cannot("copy the app"))?;
        let plan = images::Plan::of_one(&context, &file, &tag, &images::cache_name(cache)?);
        let image_ticket = docker.ticket(Resource::Tags(vec![tag.clone()]));
        plan.carry_out(&docker, &tag, &folder.join("build.json"), cache).await?;
        Ok(Self { docker, tag, _tickets: [image_ticket, folder_ticket] })
    }

    /// Runs `sh` in a new container. `words` makes its arguments from the path of a copy of `work`.
    pub async fn run(
        &self,
        work: &Path,
        words: impl Fn(&str) -> [String; 7],
        suite: &Suite<'_>,
    ) -> Result<Finished, LaunchError> {
        // The name is random, so the build cannot have planted anything at the path made from it.
        let (docker, name) = (&self.docker, project_name()?);
        let _container = docker.ticket(Resource::Project(name.clone()));
        let mut create =
            vec!["create".to_owned(), format!("--name={name}"), "--entrypoint=sh".into()];
        create.push(format!("--label=com.docker.compose.project={name}"));
        let network = suite.entrance.and_then(|it| it.network.as_deref());
        create.push(format!("--network={}", network.unwrap_or("none")));
        create.extend(CONFINED.map(String::from));
        create.extend(suite.variables.iter().map(|(name, value)| format!("--env={name}={value}")));
        create.extend([self.tag.clone()].into_iter().chain(words(&format!("/{name}"))));
        docker.call(&create.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        docker.call(&["cp", &work.to_string_lossy(), &format!("{name}:/{name}")]).await?;
        let start = docker.client.command(&["start", "--attach", &name]);
        let finished = docker.run(start, suite.time_limit).await?;
        if !finished.ending.succeeded() {
            // A dead daemon may have left no sign in the output, so check that it still answers.
            docker.call(&["version"]).await?;
        }
        Ok(finished)
    }
}
