//! This module defines the object in which the ledger keeps one version of a request, whole.
//!
//! A run takes a request from there and never from its folder. So an edit that is half done breaks no
//! one's run, and the Action needs nothing but the ledger.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::{BadInput, Source};
use blindgate_contract::evidence::RequestMethod;
use blindgate_contract::{REQUESTS, Request};
use blindgate_ledger::policy::OpenedRequest;
use blindgate_ledger::store::Ledger;
use blindgate_oracle::verifier::Acceptance;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// The most bytes that the files of a request's tests may have together.
const MAX_BYTES: u64 = 16 << 20;

/// A qualified request: its page, the list of its tests, and their files.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    format: u32,
    pub page: String,
    pub qualification: RequestMethod,
    suite: Acceptance,
    files: BTreeMap<PathBuf, File>,
}

#[derive(Serialize, Deserialize)]
struct File {
    base64: String,
    executable: bool,
}

impl Stored {
    /// Refuses tests that are too large to be stored.
    pub(super) fn check_size(folder: &Path) -> Result<(), BadInput> {
        let size = |file: &PathBuf| folder.join(file).metadata().map_or(0, |it| it.len());
        match files::files(folder, false)?.iter().map(size).sum::<u64>() {
            ..=MAX_BYTES => Ok(()),
            _ => Err(BadInput::file(
                folder,
                "has more than 16 MiB",
                "keep only the tests there, and let them make their data",
            )),
        }
    }

    pub(super) fn new(
        request: &Request,
        suite: Acceptance,
        qualification: RequestMethod,
    ) -> Result<Self, BadInput> {
        let mut stored = BTreeMap::new();
        for file in files::files(&suite.folder, false)? {
            let path = suite.folder.join(&file);
            let read = std::fs::read(&path)
                .and_then(|bytes| Ok((bytes, path.metadata()?.permissions().mode())));
            let (bytes, mode) = read.map_err(|error| files::unreadable(&path, error))?;
            stored.insert(
                file,
                File { base64: BASE64_STANDARD.encode(bytes), executable: mode & 0o100 != 0 },
            );
        }
        Ok(Self {
            format: FORMAT,
            page: request.source.text.to_string(),
            qualification,
            suite,
            files: stored,
        })
    }

    pub async fn of(ledger: &Ledger, request: &OpenedRequest) -> Result<Self, Failure> {
        let stored =
            Some(ledger.json::<Self>(&request.record).await?).filter(|it| it.format == FORMAT);
        stored.ok_or_else(|| {
            Failure::Refused(format!(
                "the request {} needs a later release of blindgate",
                request.terms.name
            ))
        })
    }

    pub fn request(&self, name: &str) -> Result<Request, BadInput> {
        Request::parse(&Source::new(format!("{REQUESTS}/{name}.md"), &self.page))
    }

    /// Writes the tests' files into `folder`, and returns their suite.
    pub fn unpack(self, folder: PathBuf) -> Result<Acceptance, Failure> {
        for (name, file) in self.files {
            let (path, stays_inside) = (
                folder.join(&name),
                name.components().all(|it| matches!(it, Component::Normal(_))),
            );
            let mode = PermissionsExt::from_mode(if file.executable { 0o700 } else { 0o600 });
            let bytes = BASE64_STANDARD.decode(file.base64).ok().filter(|_| stays_inside);
            // An error must not name a hidden file.
            bytes
                .and_then(|bytes| files::save_private(&path, bytes).ok())
                .and_then(|()| std::fs::set_permissions(&path, mode).ok())
                .ok_or_else(|| {
                    Failure::Broke(
                        "cannot write a request's tests to a temporary folder".to_owned(),
                    )
                })?;
        }
        Ok(Acceptance { folder, ..self.suite })
    }
}
