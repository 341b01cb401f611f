//! Runs one suite of hidden tests, on the candidate's code or against its running app.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::process::SuiteRun;
use blindgate_base::random::Seed;
use blindgate_contract::Variables;
use blindgate_driver::Driver;
use blindgate_driver::app::{Entrance, Suite, Suites};
use blindgate_oracle::verifier::{Acceptance, HELD_BACK};

/// The files in `$REPORTS` that hold JUnit, Cobertura or LCOV.
pub(crate) const REPORTS: &str = "*.xml *.info *.lcov";

/// One run of a suite of hidden tests.
#[derive(Clone, Copy)]
pub(crate) struct HiddenTests<'a> {
    pub place: &'a dyn Suites,
    pub suite: &'a Acceptance,
    /// The seed of the bank that is played.
    pub seed: &'a Seed,
    pub is_final: bool,
    pub time_limit: Duration,
}

impl HiddenTests<'_> {
    /// Runs them on the candidate's code, or as a client of the app at `entrance`.
    pub async fn run(
        self,
        variables: &Variables,
        entrance: Option<&Entrance>,
    ) -> Result<SuiteRun, Halt> {
        let Self { place, suite, seed, is_final, time_limit } = self;
        let mut files = files::files(&suite.folder, false)?;
        files.retain(|file| is_final || !file.starts_with(HELD_BACK));
        let mut variables = variables.clone();
        variables.insert("SEED".to_owned(), seed.derive("tests").to_string());
        variables.extend(entrance.map(|it| ("APP_URL".to_owned(), it.url.clone())));
        let (tests, variables) = (Some((suite.folder.as_path(), files.as_slice())), &variables);
        place
            .run(&Suite {
                command: &suite.run,
                tests,
                entrance,
                variables,
                reports: REPORTS,
                time_limit,
            })
            .await
    }

    /// Resets the app, and runs them against it. They get its variables, since those hold its logins.
    pub async fn run_against(self, driver: &mut Driver<'_>) -> Result<SuiteRun, Halt> {
        driver.reset().await?;
        let unreached = || Halt::Machine("the hidden tests have no way to the app".to_owned());
        let entrance = driver.client.entrance().ok_or_else(unreached)?;
        let ran = self.run(driver.variables(), Some(&entrance)).await?;
        Ok(SuiteRun { output: driver.client.redacted(&ran.output), ..ran })
    }
}

/// Runs `command` in the candidate's folder, with no hidden file beside it.
pub(crate) async fn run_own(
    place: &dyn Suites,
    command: &str,
    variables: &Variables,
    time_limit: Duration,
) -> Result<SuiteRun, Halt> {
    place
        .run(&Suite {
            command,
            tests: None,
            entrance: None,
            variables,
            reports: REPORTS,
            time_limit,
        })
        .await
}
