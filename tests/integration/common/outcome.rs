//! What a command printed and wrote.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitStatus;
use std::{fmt, fs};

use blindgate_testkit::{assert_valid, items};
use serde_json::Value;

pub struct Outcome {
    status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The files in `--out` when the command had ended.
    pub files: BTreeMap<String, String>,
}

impl Outcome {
    pub fn new(status: ExitStatus, stdout: String, stderr: String, out: &Path) -> Self {
        let paths = fs::read_dir(out).into_iter().flatten().map(|entry| entry.unwrap().path());
        let files = paths.filter(|path| path.is_file()).map(|path| {
            let name = path.file_name().unwrap().to_string_lossy().into_owned();
            (name, String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
        });
        Self { status, stdout, stderr, files: files.collect() }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.to_string().contains(text), "it does not say {text:?}\n{self}");
        self
    }

    /// Neither in the output, nor in a file of `--out`.
    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.to_string().contains(text), "it says {text:?}\n{self}");
        for (name, content) in &self.files {
            assert!(!content.contains(text), "{name} has {text:?}");
        }
        self
    }

    /// Checked against its schema, as is each card.
    #[track_caller]
    pub fn evidence(&self) -> Value {
        let text = self.files.get("evidence.json").unwrap_or_else(|| panic!("no evidence\n{self}"));
        let evidence: Value = serde_json::from_str(text).unwrap();
        assert_valid("evidence", &evidence);
        items(&evidence["cards"]).iter().for_each(|card| assert_valid("failure-card", card));
        evidence
    }

    /// The claims that have this status.
    #[track_caller]
    pub fn claims(&self, status: &str) -> Vec<String> {
        let evidence = self.evidence();
        let claims = items(&evidence["claims"]).iter().filter(|claim| claim["status"] == status);
        claims.map(|claim| claim["id"].as_str().unwrap().to_owned()).collect()
    }

    /// The first card that names a claim.
    #[track_caller]
    pub fn card(&self, claim: &str) -> Value {
        let evidence = self.evidence();
        let card = items(&evidence["cards"]).iter().find(|card| {
            let also = card["also"].as_array().into_iter().flatten();
            also.chain([*card]).any(|it| it["claim_id"] == claim)
        });
        card.unwrap_or_else(|| panic!("no card for {claim}\n{self}")).clone()
    }

    /// The exit code and the evidence agree on this verdict.
    #[track_caller]
    pub fn ends_in(self, verdict: &str) -> Self {
        let code = match verdict {
            "PASS" => 0,
            "FAIL" => 1,
            _ => 3,
        };
        let this = self.exits(code);
        assert_eq!(this.evidence()["gate"]["verdict"], verdict, "{this}");
        this
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--- stderr\n{}--- stdout\n{}", self.stderr, self.stdout)
    }
}
