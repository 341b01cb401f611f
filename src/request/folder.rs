//! This module reads a request as its author keeps it, in `requests/NAME/` of the verifier.

use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use blindgate_contract::Request;
use blindgate_engine::qualify::request::Draft;
use blindgate_ledger::manifest::Listing;
use blindgate_oracle::verifier::{Acceptance, TESTS, Verifier};

const FOLDER: &str = "requests";
const PAGE: &str = "public/request.md";
const HIDDEN: [&str; 4] = ["tests", "tests.yaml", "solution.patch", "stubs.patch"];

/// The folder of one request.
pub struct Folder {
    pub name: String,
    pub root: PathBuf,
}

/// Accepts a name that is safe as a file's, and in a commit's trailer.
pub fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    match is_plain && (1..=64).contains(&text.len()) && !text.starts_with('-') && text != "none" {
        true => Ok(text.to_owned()),
        false => Err("write up to 64 lower-case letters, digits and hyphens, as in count-by"),
    }
}

impl Folder {
    pub fn of(verifier: &Path, name: &str) -> Self {
        Self { name: name.to_owned(), root: verifier.join(FOLDER).join(name) }
    }

    /// The names of the verifier's requests, in force or not.
    pub fn names(verifier: &Path) -> Vec<String> {
        let entries = verifier.join(FOLDER).read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|it| it.path().is_dir());
        let mut names: Vec<_> =
            folders.filter_map(|it| name(it.file_name().to_str()?).ok()).collect();
        names.sort();
        names
    }

    pub fn page(&self) -> PathBuf {
        self.root.join(PAGE)
    }

    pub fn tests(&self) -> PathBuf {
        self.root.join(TESTS)
    }

    /// Reads the request. Its tests are run as its own `hidden/tests.yaml` says, or else as the verifier's.
    pub fn read(&self, verifier: &Verifier) -> Result<Draft, Failure> {
        if !self.root.is_dir() {
            let remedy = format!("start it with `blindgate request new {}`", self.name);
            return Err(BadInput::file(&self.root, "is not there", remedy).into());
        }
        let hidden = self.root.join("hidden");
        for path in hidden.read_dir().into_iter().flatten().flatten().map(|it| it.path()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !HIDDEN.contains(&&*name) && !name.starts_with('.') && !files::is_litter(&path) {
                let remedy =
                    format!("tests go in {TESTS}/; for this name, {}", suggest(&name, HIDDEN));
                return Err(BadInput::file(&path, "is not read", remedy).into());
            }
        }
        let request = Request::parse(&Source::read(&self.page())?)?;
        let ids = request.ids();
        let own = Acceptance::read(&self.root, &verifier.contract, |id, source, at| {
            match ids.contains(id) {
                true => Ok(()),
                false => Err(source.error_at(
                    at,
                    format!("the page has no requirement {id}"),
                    suggest(id.as_ref(), &ids),
                )),
            }
        })?;
        let usual = verifier.acceptance.first().map(|it| Acceptance {
            tests: Vec::new(),
            folder: self.tests(),
            ..it.clone()
        });
        let suite = own.or(usual).ok_or_else(|| {
            let remedy = "write `format: 1` there, and the command that runs tests as `run`";
            BadInput::file(&verifier.root.join("hidden/tests.yaml"), "is missing", remedy)
        })?;
        if files::files(&suite.folder, false)
            .unwrap_or_default()
            .iter()
            .all(|it| files::is_litter(it))
        {
            return Err(BadInput::file(
                &suite.folder,
                "has no file",
                "put the request's tests there",
            )
            .into());
        }
        let patch = |name| Some(hidden.join(name)).filter(|it| it.exists());
        Ok(Draft { request, suite, solution: patch("solution.patch"), stubs: patch("stubs.patch") })
    }
}

/// A digest of all that decides whether a candidate passes `suite`, whose request has this `listing`.
pub(super) fn digest_of_tests(listing: &Listing, suite: &Acceptance) -> Digest {
    let files = listing.digest(|file| file.starts_with(TESTS) || file == "hidden/tests.yaml");
    Digest::of(serde_json::json!([files, suite.run, suite.target]).to_string())
}
