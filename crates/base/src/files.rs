//! This module lists, copies and atomically writes files.

use std::fmt;
use std::io::Write;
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

/// Writes a file atomically, so that a full disk or a kill never leaves half of it.
pub fn save(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        file.write_all(bytes.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error: std::io::Error| {
        format!("cannot write {}: {}", path.display(), error.kind())
    })
}

pub fn json(value: &impl serde::Serialize) -> Result<String, String> {
    Ok(serde_json::to_string_pretty(value).map_err(|error| error.to_string())? + "\n")
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> Result<(), String> {
    save(path, json(value)?)
}
