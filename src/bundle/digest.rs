//! Digests, and the one over all that a verifier's author wrote.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::source::BadInput;

const PREFIX: &str = "sha256:";
pub const STOPPING_RULES: &str = "preregistration/stopping-rules.yaml";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hex = |hex: &str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let fits = text.strip_prefix(PREFIX).is_some_and(|hex| hex.len() == 64 && is_hex(hex));
        if fits { Ok(Self(text)) } else { Err("this is no SHA-256 digest") }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn unreadable(path: &Path, error: impl fmt::Display) -> BadInput {
    BadInput::file(path, format!("cannot be read: {error}"), "make it readable, or remove it")
}

/// The files and links under `folder`, relative to it and in order. With `ignoring`, what the
/// `.gitignore` files inside it name is left out, as build output is no part of an app.
pub fn files(folder: &Path, ignoring: bool) -> Result<Vec<PathBuf>, BadInput> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).git_ignore(ignoring).require_git(false);
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build() {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        if entry.depth() > 0
            && entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
        {
            files.extend(entry.path().strip_prefix(folder).map(Path::to_owned));
        }
    }
    files.sort();
    Ok(files)
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(format!("{PREFIX}{}", hex::encode(Sha256::digest(bytes))))
    }

    pub fn hex(&self) -> &str {
        &self.0[PREFIX.len()..]
    }

    pub fn bytes(&self) -> Vec<u8> {
        hex::decode(self.hex()).unwrap_or_default()
    }

    pub fn of_bundle(root: &Path) -> Result<Self, BadInput> {
        Ok(Listing::read(root)?.digest(|_| true))
    }
}

/// The names, the executable bits and the bytes in `public/` and `hidden/`, and the stopping rules.
pub struct Listing(Vec<(PathBuf, u8, Digest)>);

impl Listing {
    /// Over the files whose path from the verifier's folder is `wanted`.
    pub fn digest(&self, wanted: impl Fn(&Path) -> bool) -> Digest {
        let files = self.0.iter().filter(|(file, ..)| wanted(file));
        let parts = files.flat_map(|(file, kind, digest)| {
            [file.as_os_str().as_bytes().to_vec(), vec![0, *kind], digest.bytes()]
        });
        Digest::of(parts.flatten().collect::<Vec<_>>())
    }

    /// Each file of the contract, by its path from `public/`.
    pub fn public(&self) -> BTreeMap<String, Digest> {
        let public = self.0.iter().filter_map(|(file, _, digest)| {
            Some((file.strip_prefix("public").ok()?.to_string_lossy().into(), digest.clone()))
        });
        public.collect()
    }

    pub fn read(root: &Path) -> Result<Self, BadInput> {
        let reference = Path::new("hidden/reference");
        let under = |folder: &Path, ignoring| -> Result<Vec<PathBuf>, BadInput> {
            let all = root.join(folder).is_dir().then(|| files(&root.join(folder), ignoring));
            Ok(all.transpose()?.into_iter().flatten().map(|file| folder.join(file)).collect())
        };
        let mut all = under("public".as_ref(), false)?;
        all.extend(
            under("hidden".as_ref(), false)?
                .into_iter()
                .filter(|file| !file.starts_with(reference)),
        );
        all.extend(under(reference, true)?);
        all.extend(Some(STOPPING_RULES.into()).filter(|file| root.join(file).exists()));
        let mut listing = Vec::new();
        for file in all {
            let path = root.join(&file);
            // A link to a file counts as that file, since that is what the gate would read.
            let (kind, bytes) = match path.metadata() {
                Ok(meta) if meta.is_file() => {
                    (u8::from(meta.permissions().mode() & 0o100 != 0), std::fs::read(&path))
                }
                Ok(meta) if meta.is_dir() && !file.starts_with(reference) => {
                    let problem = "is a link to a folder, whose files the digest would miss";
                    return Err(BadInput::file(
                        &path,
                        problem,
                        "put the folder itself here, or link each file",
                    ));
                }
                _ => (2, path.read_link().map(|target| target.as_os_str().as_bytes().to_vec())),
            };
            listing.push((
                file,
                kind,
                Digest::of(bytes.map_err(|error| unreadable(&path, error))?),
            ));
        }
        Ok(Self(listing))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_authored_file_counts_and_nothing_else_does() {
        let root = tempfile::tempdir().unwrap();
        let changes = |path: &str, text: &str| {
            let before = Digest::of_bundle(root.path()).unwrap();
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
            Digest::of_bundle(root.path()).unwrap() != before
        };
        assert!(changes("public/claims.yaml", "a"));
        assert!(changes("hidden/.gitignore", "model.star"));
        assert!(changes("hidden/model.star", "a"));
        assert!(changes("hidden/model.star", "b"));
        assert!(changes("hidden/reference/.gitignore", "target"));
        assert!(changes("hidden/reference/app.py", "a"));
        assert!(changes("preregistration/stopping-rules.yaml", "a"));
        assert!(!changes("hidden/reference/target/app", "a"));
        assert!(!changes("state/qualification.json", "a"));
        std::os::unix::fs::symlink("../state", root.path().join("hidden/seeds")).unwrap();
        assert!(Digest::of_bundle(root.path()).unwrap_err().problem.contains("link to a folder"));
    }
}
