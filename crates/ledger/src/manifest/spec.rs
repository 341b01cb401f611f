//! This module writes and checks `public-spec/`, the copy of the contract in the app's repository.

use std::collections::BTreeMap;
use std::path::Path;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::BadInput;
use blindgate_contract::SPEC;

use super::{Frozen, differences};

fn is_link(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_symlink())
}

/// Makes the app's copy equal to `public/`, and returns the number of files.
pub fn publish(root: &Path, app: &Path) -> Result<usize, Failure> {
    let (public, spec) = (root.join("public"), app.join(SPEC));
    let mut contract = BTreeMap::new();
    for file in files::files(&public, false)? {
        let path = public.join(&file);
        let unreadable =
            |error| BadInput::file(&path, format!("cannot be read: {error}"), "mend it");
        contract.insert(file, std::fs::read(&path).map_err(unreadable)?);
    }
    if is_link(&spec) {
        return Err(BadInput::file(&spec, "is a link", "remove it, and publish again").into());
    }
    // Remove stale files and links first, so that a builder's link cannot redirect a write.
    for file in spec.is_dir().then(|| files::files(&spec, false)).transpose()?.into_iter().flatten()
    {
        if !contract.contains_key(&file) || is_link(&spec.join(&file)) {
            std::fs::remove_file(spec.join(file)).map_err(Failure::cannot("clear public-spec/"))?;
        }
    }
    for (file, bytes) in &contract {
        files::save(&spec.join(file), bytes).map_err(Failure::Broke)?;
    }
    Ok(contract.len())
}

/// The digest of each file in an app's copy.
fn files_of(app: &Path) -> Result<BTreeMap<String, Digest>, Failure> {
    let spec = app.join(SPEC);
    let is_folder = spec.is_dir() && !is_link(&spec);
    let mut found = BTreeMap::new();
    for file in is_folder.then(|| files::files(&spec, false)).transpose()?.into_iter().flatten() {
        // Never follow a link: a match would reveal the content of a file outside the app.
        let path = spec.join(&file);
        let bytes = if is_link(&path) { Ok(b"\0link".to_vec()) } else { std::fs::read(path) };
        let bytes = bytes.map_err(Failure::cannot("read public-spec/"))?;
        found.insert(file.to_string_lossy().into_owned(), Digest::of(bytes));
    }
    Ok(found)
}

fn digest(files: &BTreeMap<String, Digest>) -> Digest {
    Digest::of(serde_json::json!(files).to_string())
}

/// The digest of an app's `public-spec/`. It equals a manifest's [`Frozen::spec`] if the app has
/// that manifest's contract.
pub fn spec_of(app: &Path) -> Result<Digest, Failure> {
    Ok(digest(&files_of(app)?))
}

impl Frozen {
    /// The digest that [`spec_of`] gives for an app with this manifest's contract.
    pub fn spec(&self) -> Digest {
        digest(&self.manifest.public)
    }

    /// Refuses an app whose `public-spec/` differs from this manifest's contract.
    pub fn check_spec(&self, app: &Path) -> Result<(), Failure> {
        let lines = differences(&self.manifest.public, &files_of(app)?);
        if lines.is_empty() {
            return Ok(());
        }
        Err(Failure::Refused(format!(
            "the commit's copy of the contract differs from the frozen one:\n  {SPEC}/{}\n\
             Commit what `blindgate publish` writes there, unchanged.",
            lines.join(&format!("\n  {SPEC}/"))
        )))
    }
}
