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

/// The addresses of a GitHub and of its API, of which each follows from the other.
fn addresses(server: Option<String>, api: Option<String>) -> [String; 2] {
    let [server, api] = [server, api].map(|it| it.map(|url| url.trim_end_matches('/').to_owned()));
    let of_the_api =
        api.as_ref().map(|it| it.trim_end_matches("/api/v3").replacen("://api.", "://", 1));
    let server = server.or(of_the_api).unwrap_or("https://github.com".to_owned());
    let is_hosted = server.ends_with("://github.com") || server.ends_with(".ghe.com");
    let usual =
        if is_hosted { server.replacen("://", "://api.", 1) } else { format!("{server}/api/v3") };
    [server, api.unwrap_or(usual)]
}

/// The addresses of the user's GitHub and of its API: github.com, unless GITHUB_SERVER_URL or GITHUB_API_URL names another.
pub fn users_github() -> [String; 2] {
    addresses(variable("GITHUB_SERVER_URL"), variable("GITHUB_API_URL"))
}

/// The user's own token for that GitHub.
pub fn users_token() -> Result<String, Failure> {
    let of_gh = || {
        let [server, _] = users_github();
        let words = ["auth", "token", "--hostname", server.rsplit('/').next()?];
        let output = std::process::Command::new("gh").args(words).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
    };
    let token = variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN")).or_else(of_gh);
    token.ok_or_else(|| {
        Failure::Usage("there is no token for GitHub; set GH_TOKEN, or run `gh auth login`".into())
    })
}

/// The comment does not say whether a job is at work, so the head of a pull request is taken to have one.
async fn in_a_comment(github: &GitHub, commit: &str) -> Result<Found, Failure> {
    let Some(comments) = github.comments_for(commit).await? else { return Ok(Found::Nothing) };
    let mut all = comments.iter().filter_map(|it| Feedback::in_comment(it));
    Ok(all.rfind(|it| it.commit == commit).map_or(Found::Running, |it| Found::Judged(it.into())))
}

impl Source {
    pub fn github(repository: &str, check: &str) -> Result<Self, Failure> {
        let ([_, api], token) = (users_github(), users_token()?);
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_goes_to_one_github_whichever_of_its_addresses_is_given() {
        for both in [
            ["https://github.com", "https://api.github.com"],
            ["https://a.ghe.com", "https://api.a.ghe.com"],
            ["https://git.example", "https://git.example/api/v3"],
        ] {
            assert_eq!(super::addresses(Some(format!("{}/", both[0])), None), both);
            assert_eq!(super::addresses(None, Some(both[1].into())), both);
        }
    }
}
