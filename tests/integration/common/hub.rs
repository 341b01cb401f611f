//! A GitHub on loopback, with an app's repository, a verifier's, and pull request 1.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::*;

pub const APP: &str = "acme/app";
pub const VERIFIER: &str = "acme/verifier";

pub struct Hub {
    pub github: Fake,
    pub sigstore: Fake,
    pub sandbox: Sandbox,
    /// What the next job gets, besides its event.
    pub variables: BTreeMap<String, String>,
    pub launcher: &'static str,
    /// The start of a repository's address, once the fake serves SSH.
    pub ssh_server: Option<String>,
}

impl Hub {
    /// A GitHub with no repository, whose fake runs under this `python`.
    pub fn empty(sandbox: Sandbox, launcher: &'static str, python: &str) -> Self {
        let (github, sigstore) =
            (Fake::start_with(python, &sandbox, "github"), Fake::start(&sandbox, "sigstore"));
        let variables = json!({
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": github.fact("api_url"),
            "GITHUB_SERVER_URL": github.fact("server_url"),
            "GITHUB_REPOSITORY": APP,
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_RUN_ID": "1",
            "GITHUB_EVENT_NAME": "pull_request_target",
            "GITHUB_EVENT_PATH": sandbox.path("event.json"),
            "GITHUB_OUTPUT": sandbox.path("outputs"),
            "GITHUB_STEP_SUMMARY": sandbox.path("summary"),
            "ACTIONS_ID_TOKEN_REQUEST_URL": sigstore.fact("token_url"),
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": sigstore.fact("request_token"),
            "INPUT_VERIFIER": VERIFIER,
            "INPUT_SIGNING-CONFIG": sandbox.read("sigstore/signing-config.json"),
        });
        let variables = serde_json::from_value(variables).unwrap();
        Self { github, sigstore, sandbox, variables, launcher, ssh_server: None }
    }

    /// The verifier is frozen and not yet qualified. The app is on the branch `feature`.
    pub fn new(sandbox: Sandbox, launcher: &'static str) -> Self {
        let mut hub = Self::empty(sandbox, launcher, "python3");
        for repository in [APP, VERIFIER] {
            hub.fake("repos", json!({"repository": repository}));
        }
        hub.sandbox.seal();
        hub.push_verifier();
        hub.push();
        hub.sandbox.git("switch --quiet --create feature");
        hub.push();
        hub.pull(json!({"head_ref": "feature"}));

        let grants = json!({APP: {"checks": "write", "pull_requests": "write"}});
        let app = hub.fake("apps", json!({"id": 7, "slug": "gate", "repositories": grants}));
        let variables = [
            ("GITHUB_SHA", hub.sandbox.git("rev-parse main")),
            ("INPUT_VERIFIER-TOKEN", hub.token(json!({VERIFIER: {"contents": "write"}}))),
            ("INPUT_TOKEN", hub.token(json!({APP: {"contents": "read"}}))),
            ("INPUT_APP-ID", "7".to_owned()),
            ("INPUT_APP-PRIVATE-KEY", app["private_key"].as_str().unwrap().to_owned()),
        ];
        hub.variables.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        hub
    }

    /// A job's token with these grants.
    pub fn token(&self, grants: Value) -> String {
        self.fake("tokens", json!({"repositories": grants}))["token"].as_str().unwrap().to_owned()
    }

    /// Steers the fake; `tests/fakes/github.py` says how.
    pub fn fake(&self, name: &str, body: Value) -> Value {
        let address = self.github.fact("server_url").trim_start_matches("http://");
        let (mut stream, body) = (TcpStream::connect(address).unwrap(), body.to_string());
        let (method, length) = (if name == "state" { "GET" } else { "POST" }, body.len());
        let head = format!("{method} /_fake/{name} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n");
        stream.write_all((head + &body).as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer[9..].starts_with('2'), "{answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> Vec<Value> {
        items(&self.fake("state", json!({}))[name]).to_vec()
    }

    /// Sets fields of pull request 1, or of the one with the `number` given.
    pub fn pull(&self, mut fields: Value) {
        fields["repository"] = APP.into();
        fields["number"] = fields["number"].as_u64().unwrap_or(1).into();
        self.fake("pulls", fields);
    }

    pub fn bare(&self, repository: &str) -> String {
        self.sandbox.path(&format!("github/repos/{repository}.git")).display().to_string()
    }

    pub fn push(&self) {
        self.sandbox.git(&format!("push --quiet --force {} HEAD", self.bare(APP)));
    }

    pub fn commit(&self, message: &str) {
        self.sandbox.commit(message);
        self.push();
    }

    pub fn push_verifier(&self) {
        self.sandbox.commit_in("verifier", "Freeze");
        self.sandbox.git_in("verifier", &["push", "--quiet", &self.bare(VERIFIER), "HEAD"]);
    }

    /// Writes the event for the app's present commit.
    pub fn event(&self, number: u64) {
        let head = json!({"sha": self.sandbox.git("rev-parse HEAD")});
        let branch = self.variables["GITHUB_REF"].trim_start_matches("refs/heads/");
        let ssh_url = self.ssh_server.as_ref().map(|it| format!("{it}{APP}.git"));
        let repository =
            json!({"default_branch": branch, "visibility": "private", "ssh_url": ssh_url});
        let event =
            json!({"pull_request": {"number": number, "head": head}, "repository": repository});
        self.sandbox.write("event.json", &event.to_string());
    }

    pub fn job(&self, number: u64) -> Command {
        self.event(number);
        ["outputs", "summary"].iter().for_each(|file| self.sandbox.write(file, ""));
        let mut command =
            self.sandbox.command(&format!("action --out out --launcher {}", self.launcher));
        command.envs(&self.variables);
        command
    }

    pub fn gate(&self) -> Outcome {
        self.sandbox.finish(&mut self.job(1))
    }

    /// The job in the verifier's own repository.
    pub fn qualify(&self) -> Outcome {
        let mut job = self.job(1);
        job.envs([
            ("INPUT_MODE", "qualify"),
            ("GITHUB_EVENT_NAME", "push"),
            ("GITHUB_REPOSITORY", VERIFIER),
        ]);
        job.env("GITHUB_SHA", self.sandbox.git_in("verifier", &["rev-parse", "HEAD"]));
        let outcome = self.sandbox.finish(&mut job);
        _ = fs::remove_dir_all(self.sandbox.path("out"));
        outcome
    }

    /// The latest check run of the app's present commit, as `STATE: TITLE`.
    pub fn check(&self) -> String {
        let (head, runs) = (self.sandbox.git("rev-parse HEAD"), self.list("check_runs"));
        let Some(run) = runs.iter().rfind(|run| run["head_sha"] == head) else {
            return "none".into();
        };
        assert!(
            run["name"] == "blindgate" && run["app"].as_str().unwrap().contains("gate"),
            "{run}"
        );
        format!(
            "{}: {}",
            run["conclusion"].as_str().unwrap_or("pending"),
            run["title"].as_str().unwrap()
        )
    }

    /// There must be exactly one.
    pub fn comment(&self) -> String {
        let comments = self.list("comments");
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments[0]["body"].as_str().unwrap().to_owned()
    }

    /// The executions of pull request 1.
    pub fn rounds(&self) -> Vec<Value> {
        self.sandbox.rounds(&format!("--ledger {}", self.bare(VERIFIER)))
    }

    /// Demands the workflow's own signature, for the present commit.
    pub fn verify(&self, folder: &str) -> Outcome {
        self.sandbox.blindgate(&format!(
            "verify {folder}/attestation.sigstore.json --identity {} --repository {APP} \
             --trusted-root sigstore/trusted-root.json --commit {}",
            self.sigstore.fact("identity"),
            self.sandbox.git("rev-parse HEAD")
        ))
    }
}
