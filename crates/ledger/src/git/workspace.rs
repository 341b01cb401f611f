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

    /// Whether the default branch has `HEAD`. That of `origin` counts, or else the local one.
    pub fn is_on_the_base(&self) -> bool {
        let names = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
        let base =
            names.into_iter().find(|it| git(&self.root, &["rev-parse", "--verify", it]).is_some());
        base.is_some_and(|base| {
            git(&self.root, &["merge-base", "--is-ancestor", "HEAD", base]).is_some()
        })
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        git(&self.root, &["symbolic-ref", "--short", "HEAD"])
    }

    /// Adds an empty commit in the name of the last one's committer. Returns false if git refuses.
    pub fn commit_message(&self, message: &str) -> bool {
        let last = |format| {
            git(&self.root, &["log", "--max-count=1", "--no-show-signature", format])
                .unwrap_or_default()
        };
        let [name, email] = ["--format=user.name=%cn", "--format=user.email=%ce"].map(last);
        let commit =
            ["-c", &name, "-c", &email, "commit", "--only", "--allow-empty", "--message", message];
        git(&self.root, &commit).is_some()
    }

    /// `OWNER/NAME`, if `origin` is on this `host`.
    pub fn name_on(&self, host: &str) -> Option<String> {
        let url = git(&self.root, &["remote", "get-url", "origin"])?;
        let (before, path) = url.split_once(host)?;
        let path = path.strip_prefix([':', '/']).filter(|_| before.ends_with(['@', '/']))?;
        Some(path.trim_end_matches('/').trim_end_matches(".git").to_owned())
    }
}
