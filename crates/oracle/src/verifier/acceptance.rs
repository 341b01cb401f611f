//! Reads `tests.yaml`, which lists the hidden tests, each with its claim and the text of its card.

use std::path::Path;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::{ClaimId, Contract, schemas};
use serde::Deserialize;

/// The folder of the hidden tests, relative to the verifier.
pub const TESTS: &str = "hidden/tests";
/// The folder among the tests that only a final gets.
pub const HELD_BACK: &str = "final";

/// The hidden acceptance tests: the contents of `tests.yaml`.
#[derive(Debug, Deserialize)]
pub struct Acceptance {
    /// The command that runs the tests and writes JUnit XML.
    pub run: String,
    pub tests: Vec<Test>,
}

/// One hidden test. Its card is made of `steps`, `expected` and `observed` alone.
#[derive(Debug, Deserialize)]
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
}

impl Acceptance {
    pub(super) fn load(root: &Path, contract: &Contract) -> Result<Option<Self>, BadInput> {
        let (path, folder) = (root.join("hidden/tests.yaml"), root.join(TESTS));
        if !path.exists() && !folder.exists() {
            return Ok(None);
        }
        let source = Source::read(&path)?;
        let file: Self = source.load(schemas::TESTS)?;
        if contract.suites.is_none() {
            let remedy = "add public/suites.yaml, with `format: 1`";
            return Err(source.error(1, "the contract does not say that tests will run", remedy));
        }
        if !folder.is_dir() {
            return Err(BadInput::file(&folder, "is not a folder", "put the hidden tests there"));
        }
        for (index, test) in file.tests.iter().enumerate() {
            let at = |key| format!("/tests/{index}/{key}");
            contract.claims.named_at(&test.claim, &source, &at("claim"))?;
            if file.tests[..index].iter().any(|earlier| earlier.name == test.name) {
                let problem = format!("the test `{}` comes twice", test.name);
                return Err(source.error_at(&at("name"), problem, "give each test to one claim"));
            }
            if test.held_back && !folder.join(HELD_BACK).is_dir() {
                let remedy = "put it in hidden/tests/final/, which no feedback round gets";
                return Err(source.error_at(&at("final"), "this test is not held back", remedy));
            }
        }
        Ok(Some(file))
    }

    /// The tests of a final, or of a feedback round, each with its place in the file.
    pub fn due(&self, is_final: bool) -> impl Iterator<Item = (usize, &Test)> + Clone {
        self.tests.iter().enumerate().filter(move |(_, test)| is_final || !test.held_back)
    }
}
