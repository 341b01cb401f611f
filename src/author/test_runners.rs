//! This module writes the files of a verifier that say how tests are run: for a library by the app's own
//! test runner, and for a service by pytest as its client.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::source::Source;
use serde::Deserialize;

use super::scaffold::{Files, common, yaml};

const RUNNERS: &str = include_str!("../../templates/request/runners.yaml");
const CLAIMS: &str = "format: 1

claims:
  - id: BOOT
    severity: critical
    promise: The code builds and loads, and its tests end in time.
    checks: [boot]
  - id: OWN-TESTS
    severity: major
    promise: The change's own tests pass, and so do those of its base.
";
const CLIENT: &str = r#"format: 1
target: app
run: pytest -q -p no:cacheprovider -o junit_family=xunit1 --junitxml="$REPORTS/hidden.xml"
"#;
const CLIENT_DOCKERFILE: &str = "FROM python:3.11-slim-bookworm
RUN python3 -m pip install --no-cache-dir pytest httpx
USER nobody
";

/// How one test runner is called.
#[derive(Deserialize)]
pub struct Runner {
    /// The files by which an app shows that it uses this runner.
    files: Vec<String>,
    own: String,
    hidden: String,
    pub dockerfile: Option<String>,
}

/// `text` as the value of a key whose line is indented by `depth` spaces.
fn block(text: &str, depth: usize) -> String {
    text.lines().fold("|".to_owned(), |all, line| format!("{all}\n{:depth$}  {line}", ""))
}

impl Runner {
    pub fn of(app: &Path) -> Result<Option<Self>, Failure> {
        let all = serde_json::from_value::<Vec<Self>>(Source::new("runners.yaml", RUNNERS).yaml()?);
        let mut all = all.map_err(Failure::cannot("read the list of runners"))?.into_iter();
        Ok(all.find(|it| it.files.iter().any(|file| app.join(file).exists())))
    }

    /// A whole verifier for a library, but for its `defects.yaml`. It holds a change to its own tests and
    /// its base's, and is ready for requests.
    pub fn verifier(&self) -> Result<Files, Failure> {
        let mut files = common()?;
        files.extend([
            yaml("public/claims.yaml", CLAIMS),
            yaml(
                "public/suites.yaml",
                &format!("format: 1\nown:\n  claim: OWN-TESTS\n  run: {}\n", block(&self.own, 2)),
            ),
            yaml("hidden/tests.yaml", &format!("format: 1\nrun: {}\n", block(&self.hidden, 0))),
        ]);
        files.extend(
            self.dockerfile.clone().map(|it| ("public/suites.Dockerfile".into(), it.into())),
        );
        Ok(files)
    }
}

/// What a service's verifier needs besides, so that pytest can test the running app.
pub fn for_a_service() -> Files {
    vec![
        yaml("public/suites.yaml", "format: 1\n"),
        ("public/client.Dockerfile".into(), CLIENT_DOCKERFILE.into()),
        yaml("hidden/tests.yaml", CLIENT),
    ]
}

/// A `defects.yaml` for a qualification of this `kind` on a `commit` of the app's own `repository`.
pub fn defects(kind: &str, (repository, folder): (&Path, &Path), commit: &str) -> Files {
    let [repository, folder] =
        [repository, folder].map(|it| serde_json::Value::from(it.to_string_lossy()));
    let reference =
        format!("  repository: {repository}\n  commit: \"{commit}\"\n  folder: {folder}\n");
    vec![yaml(
        "hidden/defects.yaml",
        &format!("format: 1\nqualification: {kind}\nreference:\n{reference}"),
    )]
}
