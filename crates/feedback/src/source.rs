//! This module fetches the gate's feedback for the builder, from a folder or from GitHub.
//!
//! On GitHub it is in the check run. A fine-grained token cannot read that, and a gate that only observes
//! sets none, so the comment has it too.

use std::path::PathBuf;
use std::time::Duration;

use blindgate_base::failure::Failure;
use blindgate_github::Error;
use blindgate_github::api::{Credential, GitHub};
use tokio::time::Instant;

use crate::summary::{FILE, Feedback};

/// The place where the builder looks for the gate's feedback.
pub enum Source {
    /// A folder that holds `feedback.json`.
    Folder(PathBuf),
    /// A repository on GitHub, and the name of the gate's check in it.
    GitHub(Box<GitHub>, String),
}

/// What a [`Source`] has for one commit.
pub enum Found {
    Nothing,
    Running,
    Judged(Box<Feedback>),
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The address of GitHub's API, and the user's own token for it.
pub fn users_login() -> Result<(String, String), Failure> {
    let of_gh = || {
        let output = std::process::Command::new("gh").args(["auth", "token"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
    };
    let token = variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN")).or_else(of_gh);
    let token = token.ok_or_else(|| {
        Failure::Usage("there is no token for GitHub; set GH_TOKEN, or run `gh auth login`".into())
    })?;
    let api = variable("GITHUB_API_URL").unwrap_or("https://api.github.com".to_owned());
    Ok((api.trim_end_matches('/').to_owned(), token))
}

/// The comment does not say whether a job is at work, so the head of a pull request is taken to have one.
async fn in_a_comment(github: &GitHub, commit: &str) -> Result<Found, Failure> {
    let Some(comments) = github.comments_for(commit).await? else { return Ok(Found::Nothing) };
    let mut all = comments.iter().filter_map(|it| Feedback::in_comment(it));
    Ok(all.rfind(|it| it.commit == commit).map_or(Found::Running, |it| Found::Judged(it.into())))
}

impl Source {
    pub fn github(repository: &str, check: &str) -> Result<Self, Failure> {
        let (api, token) = users_login()?;
        let github = GitHub::new(&api, repository, Credential::Token(token))?;
        Ok(Self::GitHub(Box::new(github), check.to_owned()))
    }

    pub async fn look(&self, commit: &str) -> Result<Found, Failure> {
        let text = match self {
            Self::Folder(folder) => match std::fs::read_to_string(folder.join(FILE)) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
                read => Some(read.map_err(Failure::cannot("read the gate's feedback"))?),
            },
            Self::GitHub(github, check) => match github.check_text(commit, check).await {
                Ok(None) | Err(Error::Forbidden { .. }) => {
                    return in_a_comment(github, commit).await;
                }
                text => text?,
            },
        };
        Ok(match text.as_deref() {
            None => Found::Nothing,
            Some("") if matches!(self, Self::GitHub(..)) => Found::Running,
            Some(text) => match Feedback::parse(text)? {
                feedback if feedback.commit == commit => Found::Judged(Box::new(feedback)),
                _ => Found::Nothing,
            },
        })
    }

    /// Polls until the commit is judged. Waits until `start_by` for the gate to begin, and until
    /// `end_by` for it to finish.
    pub async fn wait(
        &self,
        commit: &str,
        start_by: Instant,
        end_by: Instant,
    ) -> Result<Found, Failure> {
        let pause = Duration::from_millis(if matches!(self, Self::Folder(_)) { 200 } else { 5000 });
        loop {
            let found = self.look(commit).await?;
            let deadline =
                if matches!(found, Found::Nothing) { start_by.min(end_by) } else { end_by };
            if matches!(found, Found::Judged(_)) || Instant::now() >= deadline {
                return Ok(found);
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + pause)).await;
        }
    }
}
