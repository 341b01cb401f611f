//! This module sets the gate's check on a commit: a check run.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::retry::Attempt;
use super::{GitHub, commit_id};
use crate::text::{one_line, whole_lines};
use crate::{Error, nonce};

/// The prefix of our check runs' external ids. It tells them from a job's own check run, which may
/// have the same name and the same App.
const STAMP: &str = "blindgate:";
const CHECKS: &str = "checks: write";
const TITLE_CHARACTERS: usize = 200;
/// The most bytes in a check run's summary, and in its text.
pub const TEXT_BYTES: usize = 65_000;

/// The state of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Success,
    Failure,
}

/// What the gate's check on a commit shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub state: State,
    /// One line of plain text.
    pub title: String,
    /// Markdown. Lines beyond 65,000 bytes are lost.
    pub summary: String,
    /// Markdown with the same limit, which [`GitHub::check_text`] reads back.
    pub text: String,
    pub details_url: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    status: String,
    external_id: Option<String>,
    app: Option<App>,
    #[serde(default)]
    output: Value,
}

impl Run {
    fn is_stamped(&self) -> bool {
        self.external_id.as_ref().is_some_and(|id| id.starts_with(STAMP))
    }
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl GitHub {
    /// Makes `check` the latest of that name on the commit.
    pub async fn set_check(&self, sha: &str, name: &str, check: Check) -> Result<(), Error> {
        let sha = commit_id(sha)?;
        let run = check.as_run(name, &format!("{STAMP}{}", nonce()?));
        self.retry_policy.run(|| self.write_run(sha, name, &run)).await
    }

    /// The text of the gate's latest check run of that name. `None` if the commit has no such run.
    pub async fn check_text(&self, sha: &str, name: &str) -> Result<Option<String>, Error> {
        let sha = commit_id(sha)?;
        let runs = match self.retry_policy.run(|| self.runs(sha, name, "checks: read")).await {
            // The commit has not been pushed.
            Err(Error::Refused { status: 422, .. }) => Vec::new(),
            runs => runs?,
        };
        let latest = runs.into_iter().filter(Run::is_stamped).max_by_key(|run| run.id);
        Ok(latest.map(|run| run.output["text"].as_str().unwrap_or_default().trim().to_owned()))
    }

    async fn runs(&self, sha: &str, name: &str, permission: &'static str) -> Attempt<Vec<Run>> {
        let list = self.call(Method::GET, &format!("commits/{sha}/check-runs"), permission);
        self.list(&list.query("check_name", name).query("filter", "all"), "/check_runs", |_| true)
            .await
    }

    /// GitHub does not reopen a completed run, so only an open one is updated.
    async fn write_run(&self, sha: &str, name: &str, run: &Value) -> Attempt<()> {
        let runs = self.runs(sha, name, CHECKS).await?;
        let latest = runs.iter().map(|each| each.id).max();
        let mut reusable = None;
        for each in &runs {
            let written = each.external_id.as_deref() == run["external_id"].as_str();
            let (is_latest, open) = (Some(each.id) == latest, each.status != "completed");
            if !(written || open) || !self.is_our_run(each).await? {
                continue;
            }
            let update = self.call(Method::PATCH, &format!("check-runs/{}", each.id), CHECKS);
            if is_latest && written {
                return Ok(());
            } else if is_latest {
                reusable = Some(update);
            } else if open {
                // A later run has superseded this one, which would be shown as running for ever.
                let cancelled = json!({ "status": "completed", "conclusion": "cancelled" });
                self.send(&update.body(cancelled)).await?;
            }
        }
        let mut body = run.clone();
        let call = reusable.unwrap_or_else(|| {
            body["head_sha"] = json!(sha);
            self.call(Method::POST, "check-runs", CHECKS)
        });
        self.send(&call.body(body)).await.map(drop)
    }

    async fn is_our_run(&self, run: &Run) -> Attempt<bool> {
        match run.app.as_ref().and_then(|app| app.slug.as_ref()) {
            Some(slug) if run.is_stamped() => self.is_us(&format!("{slug}[bot]")).await,
            _ => Ok(false),
        }
    }
}

impl Check {
    fn as_run(&self, name: &str, external_id: &str) -> Value {
        let title = one_line(&self.title, TITLE_CHARACTERS);
        let mut run = json!({
            "name": name,
            "external_id": external_id,
            "status": "in_progress",
            "output": {
                "title": if title.is_empty() { name } else { &title },
                "summary": whole_lines(&self.summary, TEXT_BYTES),
                "text": whole_lines(&self.text, TEXT_BYTES),
            },
        });
        if self.state != State::Pending {
            run["status"] = json!("completed");
            run["conclusion"] = json!(self.word());
        }
        if let Some(url) = &self.details_url {
            run["details_url"] = json!(url);
        }
        run
    }

    /// GitHub's word for the state. It is never `neutral` or `skipped`, which a required check
    /// takes for a pass.
    fn word(&self) -> &'static str {
        match self.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
        }
    }
}
