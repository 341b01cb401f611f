//! This module runs a test suite on the candidate, and brings back its reports.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use blindgate_base::process::SuiteRun;

use super::janitor::{Janitor, make_folder};
use super::{LaunchError, Launcher, Spec, command, compose};
use crate::app::Suite;

/// The shell script around a suite. It starts in the candidate's folder, and its arguments are our
/// work folder, the folder to run in, and the command. Only the reports go to standard output.
const WRAPPER: &str = r#"export APP="$PWD" REPORTS="$1/reports"
(cd "$2" && exec sh -c "$3") >&2
status=$?
for report in "$REPORTS"/*.xml; do cat "$report" 2>/dev/null && printf '\000'; done
exit $status"#;

/// A runner of test suites on one candidate, in containers or as plain processes.
pub struct SuiteRunner {
    app: PathBuf,
    janitor: Janitor,
    image: Option<compose::SuiteRunner>,
}

impl SuiteRunner {
    /// Runs suites as plain processes.
    pub fn here(app: &Path) -> Result<Self, LaunchError> {
        let app = app.canonicalize().map_err(LaunchError::cannot("find the app's folder"))?;
        Ok(Self { app, janitor: Janitor::spawn()?, image: None })
    }

    pub(super) async fn build(
        launcher: Launcher,
        spec: &Spec,
        dockerfile: Option<&str>,
    ) -> Result<Self, LaunchError> {
        let mut suite_runner = Self::here(&spec.app)?;
        if launcher == Launcher::Compose {
            let missing = "the verifier has no public/suites.Dockerfile for its tests to run in; \
                           add one, or use `--launcher process`";
            let dockerfile = dockerfile.ok_or_else(|| LaunchError::Machine(missing.into()))?;
            suite_runner.image = Some(
                compose::SuiteRunner::build(
                    &suite_runner.app,
                    dockerfile,
                    spec.cache,
                    &suite_runner.janitor,
                )
                .await?,
            );
        }
        Ok(suite_runner)
    }

    pub async fn run(&self, suite: &Suite<'_>) -> Result<SuiteRun, LaunchError> {
        let (private, _ticket) = self.janitor.folder(0o700)?;
        let work = private.join("work");
        lay_out(&work, suite).map_err(LaunchError::cannot("copy the tests"))?;
        let words = |work: &str| {
            let place = suite.tests.map_or(".".to_owned(), |_| format!("{work}/tests"));
            ["-c", WRAPPER, "sh", work, &place, suite.command].map(str::to_owned)
        };
        let finished = match &self.image {
            Some(image) => image.run(&work, words, suite).await?,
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
