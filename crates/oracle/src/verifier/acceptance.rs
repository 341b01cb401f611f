//! Reads `tests.yaml`, which says how hidden tests are run, and gives each its claim and its card.

use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::{ClaimId, Contract, schemas};
use serde::{Deserialize, Serialize};

/// The folder of the hidden tests, relative to a verifier or to a request.
pub const TESTS: &str = "hidden/tests";
/// The folder among the tests that only a final gets.
pub const HELD_BACK: &str = "final";

/// One suite of hidden tests: the verifier's own, or a feature request's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acceptance {
    /// The command that runs the tests and writes JUnit XML.
    pub run: String,
    #[serde(default)]
    pub target: Target,
    #[serde(default)]
    pub tests: Vec<Test>,
    /// The folder with the tests' files.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// What hidden tests are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// The candidate's files, before any service starts.
    #[default]
    Code,
    /// The address of the running app, and none of its files.
    App,
}

/// One hidden test. Its card is made of `steps`, `expected` and `observed` alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    /// The test's name in the report, as `NAME` or `CLASS::NAME`.
    pub name: String,
    pub claim: ClaimId,
    /// Whether only a final runs this test.
    #[serde(default, rename = "final")]
    pub held_back: bool,
    #[serde(default)]
    pub steps: Vec<String>,
    pub expected: String,
    pub observed: Option<String>,
    /// Whether no solution and no candidate has passed it yet, so that it may be wrong.
    #[serde(default, rename = "unproven")]
    pub is_unproven: bool,
    /// Whether a later request has retired its claim. It still runs, and counts for nothing.
    #[serde(skip)]
    pub is_retired: bool,
}

impl Test {
    /// Whether it counts in a final, or in a feedback round.
    pub fn is_due(&self, is_final: bool) -> bool {
        !self.is_retired && (is_final || !self.held_back)
    }
}

impl Acceptance {
    /// Reads `hidden/tests.yaml` under `root`, if it is there. `check_claim` refuses a test's claim, at
    /// a pointer into the file.
    pub fn read(
        root: &Path,
        contract: &Contract,
        check_claim: impl Fn(&ClaimId, &Source, &str) -> Result<(), BadInput>,
    ) -> Result<Option<Self>, BadInput> {
        let Some(source) = Source::read_optional(&root.join("hidden/tests.yaml"))? else {
            return Ok(None);
        };
        let file = Self { folder: root.join(TESTS), ..source.load(schemas::TESTS)? };
        if contract.suites.is_none() {
            let remedy = "add public/suites.yaml, with `format: 1`";
            return Err(source.error(1, "the contract does not say that tests will run", remedy));
        }
        if file.target == Target::App && !contract.has_service() {
            let remedy = "say in public/deployment.yaml how it is started";
            return Err(source.error_at("/target", "the contract has no app to start", remedy));
        }
        if !file.tests.is_empty() && !file.folder.is_dir() {
            return Err(BadInput::file(
                &file.folder,
                "is not a folder",
                "put the hidden tests there",
            ));
        }
        for (index, test) in file.tests.iter().enumerate() {
            let at = |key| format!("/tests/{index}/{key}");
            check_claim(&test.claim, &source, &at("claim"))?;
            if file.tests[..index].iter().any(|earlier| earlier.name == test.name) {
                let problem = format!("the test `{}` comes twice", test.name);
                return Err(source.error_at(&at("name"), problem, "give each test to one claim"));
            }
            if test.held_back && !file.folder.join(HELD_BACK).is_dir() {
                let remedy = "put it in hidden/tests/final/, which no feedback round gets";
                return Err(source.error_at(&at("final"), "this test is marked `final`, but there is no folder of tests held back for the final", remedy));
            }
        }
        Ok(Some(file))
    }

    /// The verifier's own suite. It has no tests if its file only tells requests how to run theirs.
    pub(super) fn load(root: &Path, contract: &Contract) -> Result<Option<Self>, BadInput> {
        let suite =
            Self::read(root, contract, |id, source, at| contract.claims.named_at(id, source, at))?;
        if root.join(TESTS).exists() && suite.as_ref().is_none_or(|it| it.tests.is_empty()) {
            let remedy = "in hidden/tests.yaml, set `run` to the test command, and list each test with its claim under `tests`";
            return Err(BadInput::file(
                &root.join("hidden/tests.yaml"),
                "lists none of the tests in hidden/tests/",
                remedy,
            ));
        }
        Ok(suite)
    }

    /// The tests of a final, or of a feedback round, each with its place in the suite.
    pub fn due(&self, is_final: bool) -> impl Iterator<Item = (usize, &Test)> + Clone {
        self.tests.iter().enumerate().filter(move |(_, test)| test.is_due(is_final))
    }
}
