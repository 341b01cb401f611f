//! This module lists every file that a verifier's author wrote, and computes digests over them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::files::is_litter;
use blindgate_base::files::{files, unreadable};
use blindgate_base::source::BadInput;
use blindgate_base::source::Source;

pub const STOPPING_RULES: &str = "preregistration/stopping-rules.yaml";
const REFERENCE: &str = "hidden/reference";

/// The digest of the whole verifier in `root`, to which a manifest and a qualification are bound.
pub fn verifier_digest(root: &Path) -> Result<Digest, BadInput> {
    Ok(Listing::read(root)?.digest(|_| true))
}

/// The path, kind and digest of each file in `public/` and `hidden/`, and of the stopping rules.
/// The kind is 0 for a plain file, 1 for an executable, and 2 for a link that leads to no file.
pub struct Listing(Vec<(PathBuf, u8, Digest)>);

impl Listing {
    /// One digest over the files that `wanted` selects by their path from the verifier's folder.
    pub fn digest(&self, wanted: impl Fn(&Path) -> bool) -> Digest {
        let files = self.0.iter().filter(|(file, ..)| wanted(file));
        let parts = files.flat_map(|(file, kind, digest)| {
            [file.as_os_str().as_bytes().to_vec(), vec![0, *kind], digest.bytes()]
        });
        Digest::of(parts.flatten().collect::<Vec<_>>())
    }

    /// The digest of each file of the contract, by its path from `public/`.
    pub fn public(&self) -> BTreeMap<String, Digest> {
        let public = self.0.iter().filter_map(|(file, _, digest)| {
            Some((file.strip_prefix("public").ok()?.to_string_lossy().into(), digest.clone()))
        });
        public.collect()
    }

    /// Lists the verifier in `root`. What a file manager leaves behind, and what git or Windows does
    /// to line ends, makes no difference.
    pub fn read(root: &Path) -> Result<Self, BadInput> {
        let (mut plain, mut exact) = (Vec::new(), Vec::new());
        for file in files_of_verifier(root)? {
            let (kind, bytes) = content(root, &file)?;
            plain.extend((!is_litter(&file)).then(|| (file.clone(), kind, digest_of_text(&bytes))));
            exact.push((file, kind, Digest::of(bytes)));
        }
        // A manifest of version 0.1 has the digest of the exact bytes, and holds for as long as they do.
        let manifest =
            Source::read(&root.join(super::CURRENT)).and_then(|it| it.yaml()).unwrap_or_default();
        let exact = Self(exact);
        let is_frozen = manifest["digests"]["bundle"] == exact.digest(|_| true).to_string();
        Ok(if is_frozen { exact } else { Self(plain) })
    }
}

/// The digest of a file, with `\r\n` taken for `\n` unless the file is binary.
pub(super) fn digest_of_text(bytes: &[u8]) -> Digest {
    if bytes.contains(&0) {
        return Digest::of(bytes);
    }
    let kept = bytes.iter().enumerate().filter(|(at, _)| !bytes[*at..].starts_with(b"\r\n"));
    Digest::of(kept.map(|(_, byte)| *byte).collect::<Vec<_>>())
}

fn files_of_verifier(root: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let under = |folder: &str, ignoring| -> Result<Vec<PathBuf>, BadInput> {
        let all = root.join(folder).is_dir().then(|| files(&root.join(folder), ignoring));
        Ok(all
            .transpose()?
            .into_iter()
            .flatten()
            .map(|file| Path::new(folder).join(file))
            .collect())
    };
    let mut all = under("public", false)?;
    all.extend(under("hidden", false)?.into_iter().filter(|file| !file.starts_with(REFERENCE)));
    all.extend(under(REFERENCE, true)?);
    all.extend(Some(STOPPING_RULES.into()).filter(|file| root.join(file).exists()));
    Ok(all)
}

/// The kind and the bytes of a file. A link to a file counts as that file, since that is what the
/// gate would read.
fn content(root: &Path, file: &Path) -> Result<(u8, Vec<u8>), BadInput> {
    let path = root.join(file);
    let (kind, bytes) = match path.metadata() {
        Ok(meta) if meta.is_file() => {
            (u8::from(meta.permissions().mode() & 0o100 != 0), std::fs::read(&path))
        }
        Ok(meta) if meta.is_dir() && !file.starts_with(REFERENCE) => {
            let problem = "is a link to a folder, whose files the digest would miss";
            return Err(BadInput::file(
                &path,
                problem,
                "put the folder itself here, or link each file",
            ));
        }
        _ => (2, path.read_link().map(|target| target.as_os_str().as_bytes().to_vec())),
    };
    Ok((kind, bytes.map_err(|error| unreadable(&path, error))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_authored_file_counts_and_nothing_else_does() {
        let root = tempfile::tempdir().unwrap();
        let changes = |path: &str, text: &str| {
            let before = verifier_digest(root.path()).unwrap();
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
            verifier_digest(root.path()).unwrap() != before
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
        assert!(verifier_digest(root.path()).unwrap_err().problem.contains("link to a folder"));
    }

    #[test]
    fn line_ends_and_litter_are_no_change_unless_a_manifest_froze_them() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            blindgate_base::files::save(&root.path().join(file), text).unwrap()
        };
        write("public/claims.yaml", "a\nb\n");
        let plain = verifier_digest(root.path()).unwrap();
        write("public/claims.yaml", "a\r\nb\r\n");
        write("hidden/.DS_Store", "\0");
        assert_eq!(verifier_digest(root.path()).unwrap(), plain);

        let files = [("public/claims.yaml", "a\r\nb\r\n"), ("hidden/.DS_Store", "\0")];
        let exact = Listing(files.map(|(file, text)| (file.into(), 0, Digest::of(text))).into())
            .digest(|_| true);
        write(crate::manifest::CURRENT, &format!(r#"{{"digests": {{"bundle": "{exact}"}}}}"#));
        assert_eq!(verifier_digest(root.path()).unwrap(), exact);
    }
}
