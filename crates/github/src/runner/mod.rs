//! This module is a step's interface to the GitHub Actions runner.
//!
//! The step's variables, its inputs and the event's payload come in. Outputs and the step's summary
//! go out, through the files that the runner names.

mod commands;

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::{env, fmt};

use serde_json::Value;

use crate::Error;
use crate::text::whole_lines;

pub use commands::{Level, annotation, inert};

/// The most bytes in a step's summary. The runner drops a larger summary altogether.
pub const SUMMARY_LIMIT: usize = 1 << 20;

/// What the runner tells a step about its job and about the event that started it.
#[derive(Clone, Debug)]
pub struct Runner {
    /// The API's address. Like `server_url`, it has no slash at the end.
    pub api_url: String,
    pub server_url: String,
    /// `owner/name`.
    pub repository: String,
    /// The reference that the workflow comes from, such as `refs/heads/main`. Neither this nor
    /// `sha` is the pull request's head.
    pub git_ref: String,
    pub sha: String,
    pub run_url: String,

    pub event_name: String,
    /// True only if the event gives the repository's visibility as exactly `public`.
    pub public: bool,
    pub default_branch: Option<String>,
    /// The repository's address for git over SSH, as `git@github.com:owner/name.git`.
    pub ssh_url: Option<String>,
    /// The event's pull request. A `workflow_run` event has none if the pull request is from a
    /// fork, or if several could be meant.
    pub pull_number: Option<u64>,
    /// The head when the event happened. It may have moved since.
    pub head_sha: Option<String>,
    /// `github-hosted` or `self-hosted`.
    pub environment: Option<String>,
    variables: Variables,
}

/// The step's environment. It includes the inputs, and so the secrets, which `Debug` leaves out.
#[derive(Clone)]
struct Variables(HashMap<String, String>);

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Variables {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    fn required(&self, name: &str) -> Result<String, Error> {
        let problem = || format!("{name} is not set; this runs only in a job of GitHub Actions");
        self.get(name).map(str::to_owned).ok_or_else(|| Error::Setup(problem()))
    }

    fn url(&self, name: &str) -> Result<String, Error> {
        Ok(self.required(name)?.trim_end_matches('/').to_owned())
    }

    fn number(&self, name: &str) -> Result<u64, Error> {
        self.required(name)?.parse().map_err(|_| Error::Setup(format!("{name} is not a number")))
    }
}

impl Runner {
    pub fn from_env() -> Result<Self, Error> {
        Self::new(env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Result<Self, Error> {
        let variables = Variables(variables.into_iter().collect());
        let event_name = variables.required("GITHUB_EVENT_NAME")?;
        let event = read_event(&variables.required("GITHUB_EVENT_PATH")?)?;
        let (pull_number, head_sha) = match event_name.as_str() {
            "pull_request" | "pull_request_target" => {
                (event["pull_request"]["number"].as_u64(), &event["pull_request"]["head"]["sha"])
            }
            "workflow_run" => (pull_of_run(&event), &event["workflow_run"]["head_sha"]),
            _ => (None, &Value::Null),
        };
        let server_url = variables.url("GITHUB_SERVER_URL")?;
        let repository = variables.required("GITHUB_REPOSITORY")?;
        let run_id = variables.number("GITHUB_RUN_ID")?;
        Ok(Self {
            api_url: variables.url("GITHUB_API_URL")?,
            run_url: format!("{server_url}/{repository}/actions/runs/{run_id}"),
            server_url,
            repository,
            git_ref: variables.required("GITHUB_REF")?,
            sha: variables.required("GITHUB_SHA")?,

            event_name,
            public: event["repository"]["visibility"] == "public",
            default_branch: event["repository"]["default_branch"].as_str().map(str::to_owned),
            ssh_url: event["repository"]["ssh_url"].as_str().map(str::to_owned),
            pull_number,
            head_sha: head_sha.as_str().map(str::to_owned),
            environment: variables.get("RUNNER_ENVIRONMENT").map(str::to_owned),
            variables,
        })
    }

    /// Any variable of the step. An empty one is unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)
    }

    /// The input `name` of `action.yml`, without the space around it. An empty one is unset.
    pub fn input(&self, name: &str) -> Option<String> {
        // The runner keeps hyphens, but a shell on the way may drop a variable that has one.
        let exact = format!("INPUT_{}", name.to_uppercase().replace(' ', "_"));
        let value = self.variable(&exact).or_else(|| self.variable(&exact.replace('-', "_")));
        value.map(|value| value.trim().to_owned())
    }

    /// Sets an output of the step, if the runner gave a file for them.
    pub fn output(&self, name: &str, value: &str) -> Result<(), Error> {
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        {
            return Err(Error::Setup(format!("{name:?} cannot be the name of an output")));
        }
        // The delimiter is 128 fresh random bits, so no value can have been written to contain it.
        let end = super::nonce()?;
        self.append("GITHUB_OUTPUT", &format!("{name}<<{end}\n{value}\n{end}\n"))
    }

    /// Adds to the step's summary as many lines of `markdown` as there is still room for.
    pub fn summary(&self, markdown: &str) -> Result<(), Error> {
        let file = self.variable("GITHUB_STEP_SUMMARY").and_then(|path| fs::metadata(path).ok());
        let used = file.map_or(0, |file| usize::try_from(file.len()).unwrap_or(usize::MAX));
        let lines = format!("{}\n", markdown.strip_suffix('\n').unwrap_or(markdown));
        self.append("GITHUB_STEP_SUMMARY", &whole_lines(&lines, SUMMARY_LIMIT.saturating_sub(used)))
    }

    /// The workflow command that hides `secret` in the rest of the log and in the summary, but
    /// nowhere else. `None` outside Actions, where printing it would only show the secret.
    #[must_use]
    pub fn mask(&self, secret: &str) -> Option<String> {
        (self.variable("GITHUB_ACTIONS") == Some("true") && !secret.trim().is_empty())
            .then(|| commands::command("add-mask", secret))
    }

    fn append(&self, variable: &str, text: &str) -> Result<(), Error> {
        let Some(path) = self.variable(variable) else { return Ok(()) };
        let file = OpenOptions::new().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| Error::Setup(format!("{variable} cannot be written: {error}")))
    }
}

fn read_event(path: &str) -> Result<Value, Error> {
    let bytes = fs::read(path)
        .map_err(|error| Error::Setup(format!("GITHUB_EVENT_PATH cannot be read: {error}")))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::Setup(format!("GITHUB_EVENT_PATH is not JSON: {error}")))
}

/// The pull request that a `workflow_run` event is about. The event lists every pull request with
/// that head branch, even those in other repositories.
fn pull_of_run(event: &Value) -> Option<u64> {
    let repository = &event["repository"];
    let mut pulls: Vec<_> = event["workflow_run"]["pull_requests"].as_array()?.iter().collect();
    pulls.retain(|pull| pull["base"]["repo"]["id"] == repository["id"]);
    if pulls.len() > 1 {
        pulls.retain(|pull| pull["base"]["ref"] == repository["default_branch"]);
    }
    match pulls[..] {
        [pull] => pull["number"].as_u64(),
        _ => None,
    }
}
