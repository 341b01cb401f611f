//! Runs test suites by themselves on a copy of an app, for a qualification.
//!
//! With it a verifier shows that its tests meet the candidate: they must not pass once the app's code
//! is taken away. Otherwise they may be loading an installed copy, and would pass any candidate.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::process::SuiteRun;
use blindgate_contract::{Check, Variables};
use blindgate_driver::app::{Entrance, Suite};
use blindgate_driver::launch::{Cache, LaunchError};
use blindgate_driver::{Recipe, host};
use blindgate_oracle::plan::Goal;
use blindgate_oracle::suite;
use blindgate_oracle::verifier::{Acceptance, Target, Verifier};

use super::{BANKS, Qualifier, Row, Settings};
use crate::candidate;
use crate::hidden_tests::{HiddenTests, REPORTS};
use crate::reference::ReferenceCopy;

/// The defect's name in the matrix.
const TAKEN_AWAY: &str = "code_taken_away";
/// An address at which no app listens.
const NOWHERE: &str = "http://127.0.0.1:1";

/// Runs suites on an app. Each time it builds a new copy, so that no run meets another's leftovers.
#[derive(Clone, Copy)]
pub(super) struct SuiteBench<'a> {
    pub settings: Settings<'a>,
    pub verifier: &'a Verifier,
    pub time_limit: Duration,
}

impl<'a> SuiteBench<'a> {
    pub fn new(settings: Settings<'a>, verifier: &'a Verifier) -> Self {
        let time_limit = verifier.contract.suites.as_ref().map(|it| it.time_limit());
        Self { settings, verifier, time_limit: time_limit.unwrap_or_default() }
    }

    /// Runs `suite` on the app in `folder`, once for each of `finals`: as a final does, or as a round.
    /// With `is_app_there` false, tests of the running app get an address at which nothing listens.
    pub async fn hidden<const N: usize>(
        self,
        (folder, cache): (&Path, Cache),
        suite: &Acceptance,
        (finals, is_app_there): ([bool; N], bool),
    ) -> Result<[SuiteRun; N], Halt> {
        let (Settings { host, launcher, .. }, contract) = (self.settings, &self.verifier.contract);
        let (copy, none) = (ReferenceCopy::of_folder(folder)?, Variables::new());
        let variables = host::variables(&**host, &contract.deployment, &none)?;
        let is_started = suite.target == Target::App && is_app_there;
        let build = match is_started {
            true => {
                candidate::build(&**host, launcher, contract, &copy.folder(), cache, &variables)
                    .await?
            }
            false => {
                candidate::build_for_suites(&**host, launcher, contract, &copy.folder(), cache)
                    .await?
            }
        };
        let mut driver = None;
        if is_started {
            driver = Some(
                Recipe::new(host.clone(), build.clone(), variables.clone(), Vec::new())
                    .start(contract)
                    .await?,
            );
        }
        let place = build.suites().ok_or_else(no_place)?;
        let mut runs = finals.map(|_| SuiteRun::failed(String::new()));
        for (ran, is_final) in runs.iter_mut().zip(finals) {
            let bank = if is_final { &self.verifier.final_bank } else { &self.verifier.feedback };
            let tests = HiddenTests {
                place,
                suite,
                seed: &bank.seed(),
                is_final,
                time_limit: self.time_limit,
            };
            *ran = match (&mut driver, suite.target) {
                (Some(driver), _) => tests.run_against(driver).await?,
                (None, Target::App) => {
                    tests
                        .run(&variables, Some(&Entrance { url: NOWHERE.to_owned(), network: None }))
                        .await?
                }
                (None, Target::Code) => tests.run(&none, None).await?,
            };
        }
        Ok(runs)
    }

    /// Runs `command` in a copy of the app in `folder`, and reads the files that `reports` names.
    pub async fn command(
        self,
        (folder, cache): (&Path, Cache),
        command: &str,
        reports: &str,
    ) -> Result<SuiteRun, Halt> {
        let (Settings { host, launcher, .. }, copy) =
            (self.settings, ReferenceCopy::of_folder(folder)?);
        let build = match candidate::build_for_suites(
            &**host,
            launcher,
            &self.verifier.contract,
            &copy.folder(),
            cache,
        )
        .await
        {
            Err(LaunchError::App { output, .. }) => return Ok(SuiteRun::failed(output)),
            built => built?,
        };
        let (variables, time_limit) = (&Variables::new(), self.time_limit);
        let suite = Suite { command, tests: None, entrance: None, variables, reports, time_limit };
        build.suites().ok_or_else(no_place)?.run(&suite).await
    }

    /// A round's run of `suite` on `emptied`, which is an app without its code.
    pub async fn without_code(
        self,
        emptied: &ReferenceCopy,
        suite: &Acceptance,
    ) -> Result<SuiteRun, Halt> {
        match self.hidden((&emptied.folder(), Cache::Private), suite, ([false], false)).await {
            Err(Halt::App { output, .. }) => Ok(SuiteRun::failed(output)),
            ran => ran.map(|[ran]| ran),
        }
    }
}

fn no_place() -> Halt {
    Halt::Machine("the build has no place for tests".to_owned())
}

/// The remedy for tests that do not depend on the app.
pub(super) fn how_to_meet(target: Target) -> &'static str {
    match target {
        Target::Code => "Have them load the code from $APP, ahead of any installed copy",
        Target::App => "Have them send their requests to $APP_URL",
    }
}

impl Qualifier<'_> {
    /// Runs the verifier's suites on `app` without its code. The row names the claims that lose a test.
    pub(super) async fn take_the_code_away(
        &mut self,
        app: &ReferenceCopy,
    ) -> Result<Option<Row>, Halt> {
        let verifier = &**self.verifier;
        let Some(suites) = &verifier.contract.suites else { return Ok(None) };
        let emptied = app
            .without_code(&verifier.contract)?
            .map_or_else(|| ReferenceCopy::empty("".as_ref()), Ok)?;
        let (bench, mut caught) = (SuiteBench::new(self.settings, verifier), BTreeMap::new());
        let boot = verifier.contract.claims.blamed_for(Check::Boot);
        for it in verifier.acceptance.iter().filter(|it| it.due(false).next().is_some()) {
            let passed = suite::hidden(
                (0, &it.tests),
                false,
                boot,
                &bench.without_code(&emptied, it).await?,
            )
            .notes
            .goals;
            let mut lost = it
                .due(false)
                .filter(|(index, _)| !passed.contains(&Goal::Test(0, *index)))
                .peekable();
            if lost.peek().is_none() {
                let reason = format!(
                    "the hidden tests pass with the app's code taken away. {}",
                    how_to_meet(it.target)
                );
                self.record.reasons.push(reason);
            }
            caught.extend(lost.map(|(_, test)| (test.claim.clone(), "tests/test".to_owned())));
        }
        if let Some(own) = &suites.own
            && !suite::own(
                own,
                &bench.command((&emptied.folder(), Cache::Private), &own.run, REPORTS).await?,
            )
            .is_clean()
        {
            caught.insert(own.claim.clone(), "tests/test".to_owned());
        }
        let (names, failed) =
            (caught.keys().cloned().collect(), [(BANKS[0].to_owned(), caught)].into());
        Ok(Some(Row { id: TAKEN_AWAY.to_owned(), names, failed }).filter(|it| !it.names.is_empty()))
    }
}
