//! This module writes and checks `public-spec/`, the copy of the contract in the app's repository.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::BadInput;
use blindgate_base::source::Source;
use blindgate_contract::SPEC;
use blindgate_contract::schemas;
use itertools::Itertools;

use super::listing::digest_of_text;
use super::{Frozen, differences};
use super::{Listing, Manifest, archived};

/// Lists every file that `publish` has written, in the verifier's folder.
const PUBLISHED: &str = "state/published.txt";
const PUBLISHED_FORMAT: &str = "format: 1";

fn is_link(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_symlink())
}

/// What `publish` has done.
pub struct Published {
    pub copied: usize,
    /// The files in `public-spec/` that are no part of the contract, and that it never wrote.
    pub strangers: Vec<PathBuf>,
}

/// Writes the contract to the app's `public-spec/`. Of the other files there, it removes only those
/// that are still as it once wrote them.
pub fn publish(root: &Path, app: &Path) -> Result<Published, Failure> {
    let (public, spec) = (root.join("public"), app.join(SPEC));
    let contract = Listing::read(root)?.public();
    if is_link(&spec) {
        return Err(BadInput::file(&spec, "is a link", "remove it, and publish again").into());
    }
    let mut written = ever_published(root);
    let mut strangers = Vec::new();
    for file in spec.is_dir().then(|| files::files(&spec, false)).transpose()?.into_iter().flatten()
    {
        let (path, name) = (spec.join(&file), file.to_string_lossy().into_owned());
        let goes = match is_link(&path) {
            // A builder's link must not redirect a write.
            true => contract.keys().any(|it| Path::new(it).starts_with(&file)),
            false if contract.contains_key(&name) => continue,
            false => std::fs::read(&path)
                .is_ok_and(|it| written.contains(&record(&name, &digest_of_text(&it)))),
        };
        if goes {
            std::fs::remove_file(path).map_err(Failure::cannot("clear public-spec/"))?;
        } else if !files::is_litter(&file) {
            strangers.push(file);
        }
    }
    for name in contract.keys() {
        let path = public.join(name);
        let bytes = std::fs::read(&path).map_err(|error| files::unreadable(&path, error))?;
        files::save(&spec.join(name), &bytes).map_err(Failure::Broke)?;
        written.insert(record(name, &digest_of_text(&bytes)));
    }
    // A verifier may be read-only. A later `publish` then only removes less.
    _ = files::save(
        &root.join(PUBLISHED),
        format!("{PUBLISHED_FORMAT}\n{}\n", written.iter().join("\n")),
    );
    Ok(Published { copied: contract.len(), strangers })
}

fn record(name: &str, digest: &Digest) -> String {
    format!("{digest} {name:?}")
}

/// The [`record`] of each file that has been frozen or published.
fn ever_published(root: &Path) -> BTreeSet<String> {
    let manifest = |number| {
        Source::read(&archived(root, number, "json")).ok()?.load::<Manifest>(schemas::MANIFEST).ok()
    };
    let frozen = (1..)
        .map_while(manifest)
        .flat_map(|it| it.public)
        .map(|(name, digest)| record(&name, &digest));
    let listed = std::fs::read_to_string(root.join(PUBLISHED)).unwrap_or_default();
    frozen.chain(listed.lines().skip(1).map(str::to_owned)).collect()
}

/// The digest of each file in an app's copy, made as a [`Listing`] makes it. A file that has exactly
/// its `frozen` bytes gets that digest.
fn files_of(
    app: &Path,
    frozen: &BTreeMap<String, Digest>,
) -> Result<BTreeMap<String, Digest>, Failure> {
    let spec = app.join(SPEC);
    let is_folder = spec.is_dir() && !is_link(&spec);
    let mut found = BTreeMap::new();
    for file in is_folder.then(|| files::files(&spec, false)).transpose()?.into_iter().flatten() {
        // Never follow a link: a match would reveal the content of a file outside the app.
        let path = spec.join(&file);
        let bytes = if is_link(&path) { Ok(b"\0link".to_vec()) } else { std::fs::read(path) };
        let bytes = bytes.map_err(Failure::cannot("read public-spec/"))?;
        let (name, exact) = (file.to_string_lossy().into_owned(), Digest::of(&bytes));
        if frozen.get(&name) == Some(&exact) {
            found.insert(name, exact);
        } else if !files::is_litter(&file) {
            found.insert(name, digest_of_text(&bytes));
        }
    }
    Ok(found)
}

fn digest(files: &BTreeMap<String, Digest>) -> Digest {
    Digest::of(serde_json::json!(files).to_string())
}

/// The digest of an app's `public-spec/`. It equals a manifest's [`Frozen::spec`] if the app has
/// that manifest's contract.
pub fn spec_of(app: &Path) -> Result<Digest, Failure> {
    Ok(digest(&files_of(app, &BTreeMap::new())?))
}

impl Frozen {
    /// The digest that [`spec_of`] gives for an app with this manifest's contract.
    pub fn spec(&self) -> Digest {
        digest(&self.manifest.public)
    }

    /// Refuses an app whose `public-spec/` differs from this manifest's contract.
    pub fn check_spec(&self, app: &Path) -> Result<(), Failure> {
        let lines = differences(&self.manifest.public, &files_of(app, &self.manifest.public)?);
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
