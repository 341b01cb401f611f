//! This module runs git for a set-up: with the user's own configuration, and their token for GitHub.

use std::path::Path;
use std::process::Stdio;

use blindgate_base::failure::Failure;
use blindgate_base::text::clip;
use blindgate_ledger::git::Origin;
use tokio::process::Command;

use super::{Repository, Site};

impl Site {
    pub(super) fn url_of(&self, repository: &Repository) -> String {
        format!("{}/{}.git", self.server.url, repository.name)
    }

    /// Runs git in `folder`, and returns its output. A commit is made in the name of the user's account.
    pub(super) async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String, Failure> {
        let mut git = Command::new("git");
        git.args(["-c", &format!("user.name={}", self.login())]);
        git.args(["-c", &format!("user.email={}@users.noreply.github.com", self.login())]);
        git.args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .env("GIT_TERMINAL_PROMPT", "0");
        git.envs(Origin::token_variables(&self.server.url, &self.server.token));
        let output = git.kill_on_drop(true).output().await.map_err(Failure::cannot("run git"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned());
        }
        let complaint = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
        let remedy = match complaint.contains("`workflow") {
            true => {
                ". Your token may not write workflows; `gh auth refresh --scopes workflow` allows it"
            }
            false => "",
        };
        Err(Failure::Broke(format!(
            "`git {}` failed: {}{remedy}",
            arguments[0],
            clip(complaint.trim(), 600)
        )))
    }

    /// The commit at the tip of the repository's default branch. `None` if it is empty or not there.
    pub(super) async fn tip_of(&self, repository: &Repository) -> Result<Option<String>, Failure> {
        if repository.facts().await?.is_null() {
            return Ok(None);
        }
        let listing =
            self.git(&repository.folder, &["ls-remote", &self.url_of(repository), "HEAD"]).await?;
        Ok(listing.split_whitespace().next().map(str::to_owned))
    }

    /// Pushes the commit in the repository's folder to its default branch. In an empty repository, the first
    /// branch that arrives becomes that.
    pub(super) async fn push(&self, repository: &Repository) -> Result<(), Failure> {
        let (folder, url) = (&repository.folder, self.url_of(repository));
        let branch = match self.tip_of(repository).await? {
            Some(_) => repository.default_branch().await?,
            None => self.git(folder, &["symbolic-ref", "--short", "HEAD"]).await?,
        };
        self.git(folder, &["push", "--quiet", &url, &format!("HEAD:refs/heads/{branch}")]).await?;
        if self.git(folder, &["remote", "get-url", "origin"]).await.is_err() {
            self.git(folder, &["remote", "add", "origin", &url]).await?;
        }
        Ok(())
    }
}
