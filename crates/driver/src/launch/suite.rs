//! This module runs a test suite on the candidate, and brings back its reports.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use blindgate_base::process::SuiteRun;
use blindgate_contract::Suites;

use super::janitor::{Janitor, make_folder};
use super::{LaunchError, Launcher, Spec, command, compose};
use crate::app::Suite;

/// The shell script around a suite. It starts in the candidate's folder, and its arguments are our
/// work folder, the folder to run in, the command and the reports' patterns. Only the reports go to standard output.
const WRAPPER: &str = r#"export APP="$PWD" REPORTS="$1/reports"
(cd "$2" && exec sh -c "$3") >&2
status=$?
cd "$REPORTS" && for report in $4; do cat "./$report" 2>/dev/null && printf '\000'; done
exit $status"#;

/// A runner of test suites on one candidate, in containers or as plain processes.
pub struct SuiteRunner {
    app: PathBuf,
    janitor: Janitor,
    /// `None` under the process launcher.
    images: Option<Images>,
}

/// The images of `suites.Dockerfile` and `client.Dockerfile`, as far as the verifier has those.
struct Images {
    code: Option<compose::SuiteRunner>,
    client: Option<compose::SuiteRunner>,
}

fn lacks(dockerfile: &str) -> LaunchError {
    LaunchError::Machine(format!(
        "the verifier has no public/{dockerfile} for its tests to run in; add one, or use `--launcher process`"
    ))
}

impl SuiteRunner {
    /// Runs suites as plain processes.
    pub fn here(app: &Path) -> Result<Self, LaunchError> {
        let app = app.canonicalize().map_err(LaunchError::cannot("find the app's folder"))?;
        Ok(Self { app, janitor: Janitor::spawn()?, images: None })
    }

    pub(super) async fn build(
        launcher: Launcher,
        spec: &Spec,
        suites: &Suites,
    ) -> Result<Self, LaunchError> {
        let mut suite_runner = Self::here(&spec.app)?;
        if launcher == Launcher::Compose {
            if suites.dockerfile.is_none()
                && (suites.own.is_some() || suites.client_dockerfile.is_none())
            {
                return Err(lacks("suites.Dockerfile"));
            }
            let Self { app, janitor, .. } = &suite_runner;
            let image = async |dockerfile: &Option<String>, app, cache| match dockerfile {
                Some(text) => {
                    compose::SuiteRunner::build(app, text, cache, janitor).await.map(Some)
                }
                None => Ok(None),
            };
            // The client's image has nothing of the candidate, so its failure is not the candidate's.
            let client =
                image(&suites.client_dockerfile, None, spec.cache).await.map_err(|error| {
                    match error {
                        LaunchError::App { what, output } => LaunchError::Machine(format!(
                            "public/client.Dockerfile does not build: {what}\n{output}"
                        )),
                        machine => machine,
                    }
                })?;
            let code = image(&suites.dockerfile, Some(app.as_path()), spec.cache).await?;
            suite_runner.images = Some(Images { code, client });
        }
        Ok(suite_runner)
    }

    pub async fn run(&self, suite: &Suite<'_>) -> Result<SuiteRun, LaunchError> {
        let (private, _ticket) = self.janitor.folder(0o700)?;
        let work = private.join("work");
        lay_out(&work, suite).map_err(LaunchError::cannot("copy the tests"))?;
        let words = |work: &str| {
            let place = suite.tests.map_or(".".to_owned(), |_| format!("{work}/tests"));
            ["-c", WRAPPER, "sh", work, &place, suite.command, suite.reports].map(str::to_owned)
        };
        let finished = match &self.images {
            Some(Images { code, client }) => {
                let (image, file) = match suite.entrance {
                    Some(_) => (client, "client.Dockerfile"),
                    None => (code, "suites.Dockerfile"),
                };
                image.as_ref().ok_or_else(|| lacks(file))?.run(&work, words, suite).await?
            }
            None => {
                let inherited = |name| Some((name, std::env::var_os(name)?));
                let mut shell = Command::new("/bin/sh");
                shell.args(words(&work.to_string_lossy())).current_dir(&self.app).env_clear();
                shell
                    .envs(["PATH", "HOME"].into_iter().filter_map(inherited))
                    .envs(suite.variables);
                command::run_and_sweep(shell, suite.time_limit, &self.janitor).await?
            }
        };
        Ok(SuiteRun { ending: finished.ending, reports: finished.stdout, output: finished.stderr })
    }
}

/// Makes the work folder and copies the tests into it. All is writable by everyone, since an image
/// may run as any user.
fn lay_out(work: &Path, suite: &Suite<'_>) -> std::io::Result<()> {
    let (tests, reports) = (work.join("tests"), work.join("reports"));
    [work, &tests, &reports].iter().try_for_each(|folder| make_folder(folder, 0o777))?;
    let Some((from, files)) = suite.tests else { return Ok(()) };
    for file in files {
        let copy = tests.join(file);
        let folders: Vec<_> = copy.ancestors().skip(1).take_while(|it| !it.exists()).collect();
        folders.iter().rev().try_for_each(|folder| make_folder(folder, 0o777))?;
        std::fs::copy(from.join(file), &copy)?;
        let is_program = copy.metadata()?.permissions().mode() & 0o100 != 0;
        let mode = if is_program { 0o777 } else { 0o666 };
        std::fs::set_permissions(&copy, PermissionsExt::from_mode(mode))?;
    }
    Ok(())
}
