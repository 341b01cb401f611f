//! This module reads and checks the inputs that `action.yml` declares.

use blindgate_base::failure::Failure;
use blindgate_base::text::{clip, suggest};
use blindgate_driver::launch::REGISTRY_LOGIN;
use blindgate_engine::Jobs;
use blindgate_engine::qualify::Shard;
use blindgate_github::api::Credential;
use blindgate_github::runner::Runner;
use blindgate_ledger::store::DEFAULT_BRANCH;
use blindgate_signing::{Key, Services, Signer};

/// What the job is to do, from the inputs `mode` and `shard`.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Gate,
    Observe,
    Qualify,
    /// One part of a qualification.
    Shard(Shard),
    Merge,
}

impl Mode {
    /// Whether this mode is part of a qualification, and so runs in the verifier's repository.
    pub fn qualifies(self) -> bool {
        matches!(self, Self::Qualify | Self::Shard(_) | Self::Merge)
    }
}

/// The Action's checked inputs. They hold secrets, so the type has no `Debug`.
pub struct Inputs {
    pub mode: Mode,
    pub jobs: Jobs,
    pub verifier: String,
    /// The verifier's folder in its repository, with a trailing slash. Empty for the root.
    pub verifier_path: String,
    pub verifier_token: Option<String>,
    pub verifier_key: Option<String>,
    pub ledger_branch: String,
    /// The GitHub App's id and private key.
    pub app: Option<(String, String)>,
    pub token: String,
    pub check_name: String,
    pub review_key: Option<String>,
    /// Kept only to mask its password in the log. The launcher reads it from the environment.
    registry_login: Option<String>,
    signing_key: Option<String>,
    signing_key_password: Option<String>,
    signing_config: Option<String>,
}

fn bad(input: &str, problem: &str) -> Failure {
    Failure::Usage(format!("the input `{input}` {problem}"))
}

pub fn is_repository(text: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

impl Inputs {
    pub fn read(runner: &Runner) -> Result<Self, Failure> {
        let mode = match runner.input("mode").map(|mode| mode.to_lowercase()).as_deref() {
            None | Some("gate") => Mode::Gate,
            Some("observe") => Mode::Observe,
            Some("qualify") => Mode::Qualify,
            Some("merge") => Mode::Merge,
            Some(other) => {
                let remedy = suggest(other, ["gate", "observe", "qualify", "merge"]);
                return Err(bad("mode", &format!("is `{}`; {remedy}", clip(other, 40))));
            }
        };
        let mode = match (runner.input("shard"), mode) {
            (None, mode) => mode,
            (Some(text), Mode::Qualify) => {
                Mode::Shard(text.parse().map_err(|why| bad("shard", &format!("is wrong: {why}")))?)
            }
            (Some(_), _) => return Err(bad("shard", "needs `mode: qualify`")),
        };
        let jobs = runner.input("jobs").map(|text| text.parse()).transpose();
        let jobs = jobs.map_err(|why| bad("jobs", &format!("is wrong: {why}")))?;
        let own = mode.qualifies().then(|| runner.repository.clone());
        let verifier = runner.input("verifier").or(own).filter(|name| is_repository(name));
        let verifier =
            verifier.ok_or_else(|| bad("verifier", "must be a repository, as OWNER/NAME"))?;
        let path = runner.input("verifier-path").unwrap_or_default();
        let folders = path.split('/').filter(|folder| !matches!(*folder, "" | "."));
        let app = match (runner.input("app-id"), runner.input("app-private-key")) {
            (Some(id), Some(key)) => Some((id, key)),
            (None, None) => None,
            (Some(_), None) => return Err(bad("app-private-key", "is empty, but `app-id` is set")),
            (None, Some(_)) => return Err(bad("app-id", "is empty, but `app-private-key` is set")),
        };
        Ok(Self {
            mode,
            jobs: jobs.unwrap_or(if mode.qualifies() {
                Jobs::TWO
            } else {
                Jobs::for_this_machine()
            }),
            verifier,
            verifier_path: folders.map(|folder| format!("{folder}/")).collect(),
            verifier_token: runner.input("verifier-token"),
            verifier_key: runner.input("verifier-key"),
            ledger_branch: runner.input("ledger-branch").unwrap_or(DEFAULT_BRANCH.to_owned()),
            app,
            token: runner.input("token").ok_or_else(|| bad("token", "is empty; leave it out"))?,
            check_name: runner.input("check-name").unwrap_or("blindgate".to_owned()),
            registry_login: runner.variable(REGISTRY_LOGIN).map(str::to_owned),
            review_key: runner.input("review-key"),
            signing_key: runner.input("signing-key"),
            signing_key_password: runner.input("signing-key-password"),
            signing_config: runner.input("signing-config"),
        })
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        [&self.verifier_token, &self.verifier_key, &self.signing_key, &self.signing_key_password]
            .into_iter()
            .flatten()
            .chain(&self.review_key)
            .chain(self.app.iter().map(|(_, key)| key))
            .map(String::as_str)
            .chain(self.registry_login.iter().filter_map(|it| Some(it.split_once(':')?.1)))
    }

    /// The credential that sets the check and writes the comment: the App's. A gate that only observes may use the token.
    pub fn credential(&self) -> Credential {
        match self.app.clone() {
            Some((id, private_key)) => Credential::App { id, private_key },
            None => Credential::Token(self.token.clone()),
        }
    }

    /// The signers, in the order in which they are tried: keyless, then the key. Having none is an
    /// error, which comes before a round is spent.
    pub fn signers(&self, runner: &Runner) -> Result<Vec<Signer>, Failure> {
        let services = match &self.signing_config {
            _ if !blindgate_signing::can_sign_keyless() => {
                Err("the job lacks `id-token: write`".to_owned())
            }
            Some(json) => Services::from_config(json, runner.public),
            None => Services::github(runner.public, &runner.server_url),
        };
        let password = self.signing_key_password.as_deref();
        let key = self.signing_key.as_ref().map(|pem| Key::parse(pem, password)).transpose();
        let key = key.map_err(|why| bad("signing-key", &format!("cannot be used: {why}")))?;
        match (services, key) {
            (Err(why), None) => Err(bad(
                "signing-key",
                &format!("is empty, and there is no keyless signing: {why}"),
            )),
            (services, key) => Ok(services
                .ok()
                .map(Signer::Keyless)
                .into_iter()
                .chain(key.map(Signer::Key))
                .collect()),
        }
    }
}
