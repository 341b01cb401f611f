//! This module holds the crate's tests and their shared helpers. They run against a Sigstore
//! instance on loopback, with cosign, gh and openssl as second opinions.

mod choice;
mod files;
mod keyless;
mod keys;
mod roots;
mod timestamps;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;
use crate::keyless::TokenSource;

const ARTIFACT: &str = "evidence\n";
const PREDICATE_TYPE: &str = "https://example.com/verdict/v1";
const EMPTY_ROOT: &str =
    r#"{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#;

/// A statement whose spacing and number would not survive being parsed and written again.
fn statement(verdict: &str) -> Vec<u8> {
    let digest = hex::encode(Sha256::digest(ARTIFACT));
    format!(
        r#"{{"_type": "https://in-toto.io/Statement/v1", "subject": [
        {{"name": "commit", "digest": {{"gitCommit": "{commit}"}}}},
        {{"name": "artifact", "digest": {{"sha256": "{digest}"}}}}],
        "predicateType": "{PREDICATE_TYPE}", "predicate": {{"verdict": "{verdict}", "cost": 1.50}}}}"#,
        commit = "a".repeat(40)
    )
    .into_bytes()
}

fn no_roots() -> Roots {
    Roots::parse(EMPTY_ROOT).unwrap()
}

fn holder(key: &Key) -> Signatory {
    Signatory::Key { pem: key.public_pem() }
}

fn signed_by(key: &Key, verdict: &str) -> String {
    json_line(&key.sign(&statement(verdict)).unwrap()).unwrap()
}

fn edited(json: &str, edit: impl FnOnce(&mut Value)) -> String {
    let mut value = serde_json::from_str(json).unwrap();
    edit(&mut value);
    value.to_string()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, String>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(words), "`{words}` is not in: {error}");
    assert!(error.contains("; ") && !error.contains('\n'), "not a cause and a remedy: {error}");
}

/// The positions at which one of `changes` to a single byte goes unnoticed.
fn unnoticed(
    original: &[u8],
    changes: impl Fn(u8) -> Vec<u8>,
    accepts: impl Fn(&[u8]) -> bool,
) -> Vec<usize> {
    assert!(accepts(original));
    let slips = |at: &usize| {
        changes(original[*at]).into_iter().filter(|byte| *byte != original[*at]).any(|byte| {
            let mut changed = original.to_vec();
            changed[*at] = byte;
            accepts(&changed)
        })
    };
    (0..original.len()).filter(slips).collect()
}

fn opens(bytes: &[u8], signatory: &Signatory, roots: &Roots) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| open(text, signatory, roots).is_ok())
}

/// A temporary folder in which cosign, gh and openssl run.
struct ToolFolder(TempDir);

impl ToolFolder {
    fn new() -> Self {
        let state = Self(TempDir::new().unwrap());
        state.write("artifact", ARTIFACT);
        state
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Runs a command `line`, which is split at spaces. The error is what the tool printed.
    fn run(&self, line: &str) -> Result<(), String> {
        self.run_with_password(line, "")
    }

    fn run_with_password(&self, line: &str, password: &str) -> Result<(), String> {
        let mut words = line.split_whitespace();
        let tool = words.next().unwrap();
        let output = Command::new(tool)
            .args(words)
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.0.path())
            .env("COSIGN_PASSWORD", password)
            .envs([("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "0"), ("DO_NOT_TRACK", "1")])
            // Should a tool reach for the internet all the same, it gets no further than loopback.
            .envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &*DEAD_END)))
            .output()
            .unwrap_or_else(|cause| panic!("this test needs `{tool}` on the PATH: {cause}"));
        let printed = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.success() { Ok(()) } else { Err(printed) }
    }
}

/// The URL of a server that hangs up on everyone.
static DEAD_END: LazyLock<String> = LazyLock::new(|| {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
});

/// A running `tests/fakes/sigstore.py`, whose files are in the folder `state`.
struct Instance {
    server: Child,
    ready: Value,
    state: ToolFolder,
}

impl Instance {
    fn start(options: &[&str]) -> Self {
        let state = ToolFolder::new();
        let mut server = Command::new("python3")
            .arg(blindgate_testkit::repository().join("tests/fakes/sigstore.py"))
            .arg(state.0.path())
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("this test needs `python3` on the PATH");
        let mut line = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let ready = serde_json::from_str(&line).expect("the fake needs `openssl` on the PATH");
        Self { server, ready, state }
    }

    fn get(&self, name: &str) -> String {
        self.ready[name].as_str().unwrap().to_owned()
    }

    fn roots(&self) -> Roots {
        Roots::parse(&self.state.read("trusted-root.json")).unwrap()
    }

    fn services(&self) -> Services {
        Services::from_config(&self.state.read("signing-config.json"), false).unwrap()
    }

    fn token_source(&self) -> TokenSource {
        TokenSource { url: self.get("token_url"), bearer: self.get("request_token") }
    }

    fn workflow(&self, repository: Option<&str>) -> Signatory {
        Signatory::Identity {
            identity: self.get("identity"),
            issuer: self.get("issuer"),
            repository: repository.map(Into::into),
        }
    }

    async fn sign(&self, verdict: &str) -> String {
        let bundle = self.services().sign(&statement(verdict), &self.token_source()).await;
        json_line(&bundle.unwrap()).unwrap()
    }

    async fn stamp(&self, bytes: &[u8]) -> Vec<u8> {
        timestamp(bytes, &self.get("timestamp_url"), &self.roots()).await.unwrap()
    }

    fn requests(&self) -> Vec<String> {
        self.state.read("requests.log").lines().map(Into::into).collect()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // Waiting closes the server's standard input first, which ends it.
        self.server.wait().unwrap();
    }
}

fn timestamps_of(response: &[u8]) -> Value {
    let response = sigstore_verify::types::TimestampToken::from_bytes(response);
    json!({"rfc3161Timestamps": [{"signedTimestamp": response}]})
}

fn with_payload(bundle: &str, payload: &[u8]) -> String {
    let payload = sigstore_verify::types::PayloadBytes::from_bytes(payload);
    edited(bundle, |bundle| bundle["dsseEnvelope"]["payload"] = json!(payload))
}
