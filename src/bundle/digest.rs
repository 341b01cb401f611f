//! One hash over all that a verifier's author wrote.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::source::BadInput;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(String);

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
    /// Covers the names, the bytes and the executable bits in `public/` and `hidden/`, and the
    /// stopping rules.
    pub fn of_bundle(root: &Path) -> Result<Self, BadInput> {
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
        all.extend(
            Some("preregistration/stopping-rules.yaml".into())
                .filter(|file| root.join(file).exists()),
        );
        let mut hasher = Sha256::new();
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
            hasher.update(file.as_os_str().as_bytes());
            hasher.update([0, kind]);
            hasher.update(Sha256::digest(bytes.map_err(|error| unreadable(&path, error))?));
        }
        Ok(Self(format!("sha256:{}", hex::encode(hasher.finalize()))))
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
