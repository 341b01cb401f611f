//! This module lists, copies and atomically writes files.

use std::fmt;
use std::fs::{Metadata, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::source::BadInput;

/// The error for a file of the user's that cannot be read.
pub fn unreadable(path: &Path, error: impl fmt::Display) -> BadInput {
    BadInput::file(path, format!("cannot be read: {error}"), "make it readable, or remove it")
}

/// The files and links under `folder`, relative to it and sorted. With `ignoring`, what its
/// `.gitignore` files name is left out, since build output is not part of an app.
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

/// Copies the [`files`] of a folder, and links as links.
pub fn copy(from: &Path, to: &Path, ignoring: bool) -> std::io::Result<()> {
    for file in files(from, ignoring).map_err(std::io::Error::other)? {
        let (from, to) = (from.join(&file), to.join(&file));
        to.parent().map(std::fs::create_dir_all).transpose()?;
        match from.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, to)?,
            Err(_) => _ = std::fs::copy(from, to)?,
        }
    }
    Ok(())
}

/// The path of `file` in `folder`, unless a link on the way could lead out of that.
pub fn inside(folder: &Path, file: &Path) -> Option<PathBuf> {
    let mut steps = file.ancestors().filter(|it| !it.as_os_str().is_empty());
    (!steps.any(|it| folder.join(it).is_symlink())).then(|| folder.join(file))
}

/// Whether a file manager has left this file behind, as macOS does with `.DS_Store`.
pub fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&&*name) || name.starts_with("._")
}

/// Writes a file atomically, so that a full disk or a kill never leaves half of it. A file that was
/// there keeps its mode.
pub fn save(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let old = path.symlink_metadata().ok().filter(Metadata::is_file);
    save_as(path, bytes.as_ref(), old.map(|it| it.permissions()))
}

/// Like [`save`], for hidden material: only its owner can read the file.
pub fn save_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
    save_as(path, bytes.as_ref(), Some(Permissions::from_mode(0o600)))
}

/// Without a `mode`, the umask decides.
fn save_as(path: &Path, bytes: &[u8], mode: Option<Permissions>) -> Result<(), String> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let at_most = mode.clone().unwrap_or(Permissions::from_mode(0o666));
        let mut file = tempfile::Builder::new().permissions(at_most).tempfile_in(folder)?;
        mode.map(|mode| file.as_file().set_permissions(mode)).transpose()?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error: std::io::Error| {
        format!("cannot write {}: {}", path.display(), error.kind())
    })
}

/// Takes all access to a folder, if it is there, from everyone but its owner.
pub fn close_to_others(folder: &Path) -> Result<(), String> {
    let mode = folder.metadata().map_or(0, |it| it.permissions().mode());
    if mode & 0o077 == 0 {
        return Ok(());
    }
    std::fs::set_permissions(folder, Permissions::from_mode(mode & !0o077))
        .map_err(|error| format!("cannot make {} private: {}", folder.display(), error.kind()))
}

pub fn json(value: &impl serde::Serialize) -> Result<String, String> {
    Ok(serde_json::to_string_pretty(value).map_err(|error| error.to_string())? + "\n")
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> Result<(), String> {
    save(path, json(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_mode_and_a_hidden_one_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        let mode = || path.metadata().unwrap().permissions().mode() & 0o777;
        save_private(&path, "first").unwrap();
        assert_eq!(mode(), 0o600);
        for kept in [0o600, 0o664, 0o755] {
            std::fs::set_permissions(&path, Permissions::from_mode(kept)).unwrap();
            save(&path, "second").unwrap();
            assert_eq!(mode(), kept);
        }
    }
}
