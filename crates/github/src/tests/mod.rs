//! This module holds the crate's tests and their shared helpers. The API is tested against
//! `tests/fakes/github.py`, and the rest against files and hostile text.

mod auth;
mod checks;
mod comments;
mod git;
mod markdown;
mod pulls;
mod retries;
mod runner;
mod setup;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{Check, Credential, GitHub, RetryPolicy, State};

const REPOSITORY: &str = "owner/app";
const ACTIONS: &str = "github-actions[bot]";

/// A GitHub with one repository, whose pull request 1 is from the branch `work`.
struct Fake {
    process: Child,
    folder: TempDir,
    url: String,
    http: reqwest::Client,
    head: String,
}

impl Fake {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut process = Command::new("python3")
            .arg(blindgate_testkit::repository().join("tests/fakes/github.py"))
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut ready = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let ready: Value = serde_json::from_str(&ready).unwrap();
        let url = ready["api_url"].as_str().unwrap().to_owned();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut fake = Self { process, folder, url, http, head: String::new() };
        fake.set("repos", json!({ "repository": REPOSITORY })).await;
        fake.commit(REPOSITORY, "main", "base");
        fake.head = fake.commit(REPOSITORY, "work", "head");
        fake.pull(json!({ "head_ref": "work" })).await;
        fake
    }

    async fn set(&self, name: &str, body: Value) -> Value {
        let request = self.http.post(format!("{}/_fake/{name}", self.url)).json(&body);
        let reply = request.send().await.unwrap();
        assert_eq!(reply.status(), 200, "{}", reply.text().await.unwrap());
        reply.json().await.unwrap()
    }

    async fn pull(&self, mut fields: Value) {
        (fields["repository"], fields["number"]) = (json!(REPOSITORY), json!(1));
        self.set("pulls", fields).await;
    }

    async fn comment(&self, user: Option<&str>, body: &str, count: usize) -> Value {
        let fields = json!({
            "repository": REPOSITORY, "number": 1, "user": user, "body": body, "count": count,
        });
        self.set("comments", fields).await["id"].take()
    }

    /// One field of each entry of a list in the fake's state.
    async fn column(&self, list: &str, field: &str) -> Vec<Value> {
        let state = self.set("state", json!({})).await;
        state[list].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
    }

    /// The method and status of each request whose path holds `part`.
    async fn log(&self, part: &str) -> Vec<String> {
        let state = self.set("state", json!({})).await;
        let requests = state["requests"].as_array().unwrap().iter();
        requests
            .filter(|each| each["path"].as_str().unwrap().contains(part))
            .map(|each| format!("{} {}", each["method"].as_str().unwrap(), each["status"]))
            .collect()
    }

    fn commit(&self, repository: &str, branch: &str, message: &str) -> String {
        let bare = self.folder.path().join(format!("repos/{repository}.git"));
        let tree = git(&bare, &["mktree"]).unwrap();
        let sha = git(&bare, &["commit-tree", &tree, "-m", message]).unwrap();
        git(&bare, &["update-ref", &format!("refs/heads/{branch}"), &sha]).unwrap();
        sha
    }

    async fn token(&self, login: &str, permissions: Value) -> String {
        let fields = json!({ "login": login, "repositories": { REPOSITORY: permissions } });
        self.set("tokens", fields).await["token"].as_str().unwrap().to_owned()
    }

    async fn client(&self, login: &str, permissions: Value) -> GitHub {
        self.connect(Credential::Token(self.token(login, permissions).await))
    }

    /// A client with the token of an Actions job.
    async fn job(&self) -> GitHub {
        self.client(ACTIONS, all()).await
    }

    /// Installs the App `gate`, number 7, and returns its key.
    async fn install(&self, mut fields: Value) -> String {
        let defaults = json!({ "id": 7, "slug": "gate", "repositories": { REPOSITORY: all() } });
        for (name, value) in defaults.as_object().unwrap() {
            fields.as_object_mut().unwrap().entry(name).or_insert(value.clone());
        }
        self.set("apps", fields).await["private_key"].as_str().unwrap().to_owned()
    }

    async fn app(&self, fields: Value) -> GitHub {
        self.connect(Credential::App { id: "7".into(), private_key: self.install(fields).await })
    }

    fn connect(&self, credential: Credential) -> GitHub {
        let mut github = GitHub::new(&self.url, REPOSITORY, credential).unwrap();
        let backoff = Duration::from_millis(2);
        github.retry_policy =
            RetryPolicy { backoff, limit_backoff: backoff, ..github.retry_policy };
        github
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which it exits.
        self.process.wait().unwrap();
    }
}

fn all() -> Value {
    json!({ "checks": "write", "statuses": "write", "pull_requests": "write", "contents": "write" })
}

fn check(state: State) -> Check {
    let details_url = Some("https://example.com/run".to_owned());
    Check {
        state,
        title: "A title".to_owned(),
        summary: "A summary".to_owned(),
        text: String::new(),
        details_url,
    }
}

/// Runs git, and returns its stdout if it succeeded, or else its stderr.
fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new("git")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")])
        .args(["-c", "user.name=builder", "-c", "user.email=builder@example.com"])
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Pieces of Markdown, of HTML and of the runner's commands, in any order among other characters.
fn hostile() -> impl Strategy<Value = String> {
    const PIECES: &str = "@owner #1 GH-1 owner/app#1 a@b.co www. WWW. example.com http :// : :tada: \
        [ ]( ) ![ < > <img <!-- --> </code> &#64; &lt; & | \\ ` ``` ~~~ * _ $ - 1. = deadbeef a \
        :: ::error:: # ##[ %0A";
    const UNSEEN: [&str; 10] =
        [" ", "  ", "\t", "\n", "\r", "\r\n", "\u{85}", "\u{a0}", "\u{200b}", "\u{202e}"];
    let piece = prop_oneof![
        6 => prop::sample::select(PIECES.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned),
        3 => prop::sample::select(&UNSEEN[..]).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}
