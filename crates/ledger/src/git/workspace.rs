//! This module reads the builder's own repository, for commands that the builder runs, such as the
//! Stop hook. The gate never uses it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use blindgate_base::failure::Failure;

use super::text;
use crate::policy::Declaration;

/// The git working tree in which the builder works.
pub struct Workspace {
    pub root: PathBuf,
    /// The repository's git directory, which is usually `.git`.
    pub private: PathBuf,
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.args(arguments).current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
    git.output().ok().filter(|it| it.status.success()).map(|it| text(&it.stdout))
}

impl Workspace {
    /// Finds the working tree that contains `folder`.
    pub fn around(folder: &Path) -> Result<Self, Failure> {
        let paths = git(folder, &["rev-parse", "--show-toplevel", "--absolute-git-dir"]);
        let paths = paths.as_deref().and_then(|lines| lines.split_once('\n'));
        let (root, private) = paths.ok_or_else(|| {
            Failure::Usage("git finds no repository here; run this in the app's".to_owned())
        })?;
        Ok(Self { root: root.into(), private: private.into() })
    }

    /// The commit at `HEAD`, with what its trailers declare.
    pub fn head(&self) -> Option<Declaration> {
        let format = "--format=%H%n%(trailers:only,unfold)";
        let shown = git(&self.root, &["log", "--max-count=1", "--no-show-signature", format])?;
        let (commit, trailers) = shown.split_once('\n').unwrap_or((&shown, ""));
        Some(Declaration::parse(commit, trailers))
    }

    /// Lists the files under `folder` that differ from `HEAD`, or are untracked and not ignored.
    pub fn uncommitted(&self, folder: &Path) -> Result<Vec<PathBuf>, Failure> {
        let words = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "."];
        let status =
            git(folder, &words).ok_or_else(|| Failure::Broke("`git status` failed".into()))?;
        Ok(status.split('\0').filter_map(|line| Some(line.get(3..)?.into())).collect())
    }

    /// `OWNER/NAME`, if `origin` is on github.com.
    pub fn on_github(&self) -> Option<String> {
        let url = git(&self.root, &["remote", "get-url", "origin"])?;
        let (before, path) = url.split_once("github.com")?;
        let path = path.strip_prefix([':', '/']).filter(|_| before.ends_with(['@', '/']))?;
        Some(path.trim_end_matches('/').trim_end_matches(".git").to_owned())
    }
}
