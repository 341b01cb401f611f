//! Reads `suites.yaml`, which says that test suites judge the candidate, and under what conditions.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use blindgate_base::source::{BadInput, Source};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

use super::{ClaimId, Claims};
use crate::schemas;

/// Where the usual runners look for tests, as patterns of a `.gitignore`.
const TEST_FILES: [&str; 13] = [
    "tests/",
    "test/",
    "__tests__/",
    "testdata/",
    "/spec/",
    "test_*.py",
    "*_test.py",
    "tests.py",
    "conftest.py",
    "*_test.go",
    "*.test.{js,jsx,mjs,cjs,ts,tsx,mts}",
    "*.spec.{js,jsx,mjs,cjs,ts,tsx,mts}",
    // These are modules of a crate, which does not compile with another version of them.
    "!**/src/**/*.rs",
];
const CODE: [&str; 30] = [
    "c", "cc", "cjs", "clj", "cpp", "cs", "dart", "erl", "ex", "go", "h", "hpp", "hs", "java",
    "js", "jsx", "kt", "lua", "mjs", "mts", "php", "pl", "py", "rb", "rs", "scala", "sh", "swift",
    "ts", "tsx",
];

/// The contents of `suites.yaml`, with the Dockerfiles beside it.
#[derive(Debug, Deserialize)]
pub struct Suites {
    seconds: Option<u64>,
    pub own: Option<OwnSuite>,
    /// The text of `suites.Dockerfile`: under Compose, the image for tests that load the app's code.
    #[serde(skip)]
    pub dockerfile: Option<String>,
    /// The text of `client.Dockerfile`: under Compose, the image for tests of the running app.
    #[serde(skip)]
    pub client_dockerfile: Option<String>,
}

/// The candidate's own test suite: the command that runs it, and the claim that it serves.
#[derive(Debug, Deserialize)]
pub struct OwnSuite {
    pub claim: ClaimId,
    pub run: String,
    /// The base's tests, by name or by file, that a candidate no longer has to pass.
    #[serde(default)]
    pub retired: Vec<String>,
    #[serde(default, deserialize_with = "patterns")]
    files: Option<Gitignore>,
}

fn matcher<T: AsRef<str>>(lines: &[T]) -> Result<Gitignore, ignore::Error> {
    let mut patterns = GitignoreBuilder::new(".");
    lines.iter().try_for_each(|line| patterns.add_line(None, line.as_ref()).map(drop))?;
    patterns.build()
}

fn patterns<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Gitignore>, D::Error> {
    matcher(&Vec::<String>::deserialize(from)?).map(Some).map_err(serde::de::Error::custom)
}

fn matches(patterns: &Gitignore, file: &Path) -> bool {
    file.is_relative() && patterns.matched_path_or_any_parents(file, false).is_ignore()
}

pub(super) fn is_usual_test_file(file: &Path) -> bool {
    static USUAL: LazyLock<Gitignore> =
        LazyLock::new(|| matcher(&TEST_FILES).unwrap_or_else(|_| Gitignore::empty()));
    matches(&USUAL, file)
}

/// Whether `file` is source code of a common language, by its extension.
pub fn is_code(file: &Path) -> bool {
    file.extension().is_some_and(|extension| CODE.iter().any(|it| extension == *it))
}

impl OwnSuite {
    pub(super) fn has_file(&self, file: &Path) -> bool {
        self.files.as_ref().map_or_else(|| is_usual_test_file(file), |it| matches(it, file))
    }
}

impl Suites {
    /// Reads the file, if there is one, from a verifier's `public/` or a builder's `public-spec/`.
    pub fn load(folder: &Path, claims: &Claims) -> Result<Option<Self>, BadInput> {
        let Some(source) = Source::read_optional(&folder.join("suites.yaml"))? else {
            return Ok(None);
        };
        let suites: Self = source.load(schemas::SUITES)?;
        if let Some(own) = &suites.own {
            claims.named_at(&own.claim, &source, "/own/claim")?;
        }
        let text = |name| {
            Source::read_optional(&folder.join(name)).map(|it| it.map(|it| it.text.to_string()))
        };
        let (dockerfile, client_dockerfile) =
            (text("suites.Dockerfile")?, text("client.Dockerfile")?);
        Ok(Some(Self { dockerfile, client_dockerfile, ..suites }))
    }

    /// The time limit of each suite.
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.seconds.unwrap_or(600))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_runners_files_are_tests_and_their_neighbours_are_not() {
        for file in
            ["tests/a.py", "src/test/java/A.java", "a/b_test.go", "src/a.spec.ts", "conftest.py"]
        {
            assert!(is_usual_test_file(file.as_ref()), "{file}");
        }
        for file in
            ["src/spec/a.rs", "src/tests/a.rs", "openapi.spec.yaml", "testing.py", "contest/a.py"]
        {
            assert!(!is_usual_test_file(file.as_ref()), "{file}");
        }
    }
}
