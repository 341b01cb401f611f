//! These modules set the gate up on GitHub, and find what is wrong with a set-up.
//!
//! A set-up is a list of [`Part`]s. `blindgate doctor` examines each, and `blindgate setup` also makes those that are
//! missing. Nothing records how far it got: it looks again, so it can be stopped and repeated at any point.

mod app;
mod app_files;
mod code_owners;
mod git;
pub mod machine;
mod qualification;
mod repositories;
mod rules;
mod secrets;
mod verifier_files;
pub mod workflows;

use std::path::{Path, PathBuf};
use std::time::Duration;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::Source;
use blindgate_github::api::{Credential, GitHub};
use serde_json::Value;
use strum::VariantArray;

use crate::freeze::Authority;
pub use app_files::present_workflow;
pub use workflows::Pin;

/// The name of the environment, of the check and of the app's ruleset.
const NAME: &str = "blindgate";

/// A GitHub, and the user's token for it.
pub struct Server {
    pub url: String,
    pub api: String,
    pub token: String,
}

/// A repository on GitHub, which need not exist yet, and its folder on this machine.
pub struct Repository {
    pub name: String,
    api: GitHub,
    pub folder: PathBuf,
}

/// The two repositories of a set-up, and what is wanted of them.
pub struct Site {
    pub server: Server,
    /// The user's own account.
    pub user: Value,
    pub app: Repository,
    pub verifier: Repository,
    /// The verifier's own folder, which is that of its repository or lies within it.
    pub root: PathBuf,
    /// The accounts of the coding agents.
    pub builders: Vec<String>,
    pub only_observes: bool,
    /// The version of the Action. `None` accepts the one that the workflows have.
    pub pin: Option<Pin>,
    pub authority: Option<Authority>,
    /// How long to wait for a person in the browser, or for the qualification.
    pub patience: Duration,
}

/// What an examination finds of one part.
#[derive(PartialEq)]
pub enum State {
    Fine,
    /// It is missing or wrong in this way, and the set-up can make it.
    Missing(String),
    /// It is wrong in a way that only the user can mend. The text has the remedy.
    Blocked(String),
    /// It may be wrong, or cannot be seen from here. The text says what to look at.
    Doubtful(String),
}

impl State {
    fn unless(is_fine: bool, problem: impl Into<String>) -> Self {
        if is_fine { Self::Fine } else { Self::Missing(problem.into()) }
    }
}

/// One thing that a set-up needs. They are made in this order: nothing hidden is pushed before it is known who
/// can read it, and no check is required before the verifier may judge.
#[derive(Clone, Copy, PartialEq, VariantArray)]
pub enum Part {
    AppRepository,
    VerifierRepository,
    Builders,
    Environment,
    DeployKey,
    App,
    Installation,
    VerifierFiles,
    VerifierRules,
    Qualification,
    AppFiles,
    AppRules,
}

impl Part {
    /// The parts that `site` needs, in order.
    pub fn all(site: &Site) -> impl Iterator<Item = Self> {
        use Part::*;
        Self::VARIANTS.iter().copied().filter(|it| {
            !(site.only_observes && matches!(it, App | Installation | Qualification | AppRules))
        })
    }

    /// What holds when the part is fine.
    pub fn title(self, site: &Site) -> String {
        let (app, verifier) = (&site.app.name, &site.verifier.name);
        match self {
            Self::AppRepository => format!("{app} holds the app"),
            Self::VerifierRepository => format!("{verifier} is private"),
            Self::Builders => format!("no builder can read {verifier}, or administer {app}"),
            Self::Environment => format!("the environment `{NAME}` admits only the default branch"),
            Self::DeployKey => format!("a secret there lets the gate into {verifier}"),
            Self::App => "a GitHub App of its own sets the check".to_owned(),
            Self::Installation => format!("that App is installed on {app}"),
            Self::VerifierFiles => format!("{verifier} has the verifier"),
            Self::VerifierRules => {
                "nobody can rewrite the history of the verifier or its ledger".to_owned()
            }
            Self::Qualification => "the verifier is qualified for the Action's version".to_owned(),
            Self::AppFiles => format!("{app} has the workflow, its code owner and the contract"),
            Self::AppRules => {
                "a ruleset requires that App's check on an up-to-date branch, and a review"
                    .to_owned()
            }
        }
    }

    /// Whether the gate is worthless, or does not run, without this part.
    pub fn is_vital(self) -> bool {
        !matches!(self, Self::VerifierFiles | Self::VerifierRules)
    }

    pub async fn examine(self, site: &Site) -> Result<State, Failure> {
        match self {
            Self::AppRepository => repositories::examine_the_apps(site).await,
            Self::VerifierRepository => repositories::examine_the_verifiers(site).await,
            Self::Builders => repositories::examine_access(site).await,
            Self::Environment => secrets::examine_environment(site).await,
            Self::DeployKey => secrets::examine_deploy_key(site).await,
            Self::App => app::examine(site).await,
            Self::Installation => app::examine_installation(site).await,
            Self::VerifierFiles => verifier_files::examine(site).await,
            Self::VerifierRules => rules::examine_the_verifiers(site).await,
            Self::Qualification => qualification::examine(site).await,
            Self::AppFiles => app_files::examine(site).await,
            Self::AppRules => rules::examine_the_apps(site).await,
        }
    }

    /// Makes a part that is missing.
    pub async fn make(self, site: &Site) -> Result<(), Failure> {
        match self {
            Self::AppRepository => repositories::make_the_apps(site).await,
            Self::VerifierRepository => site.verifier.create(site).await,
            Self::Builders => Ok(()),
            Self::Environment => secrets::make_environment(site).await,
            Self::DeployKey => secrets::make_deploy_key(site).await,
            Self::App => app::make(site).await,
            Self::Installation => app::await_installation(site).await,
            Self::VerifierFiles => verifier_files::push(site).await,
            Self::VerifierRules => rules::make_the_verifiers(site).await,
            Self::Qualification => qualification::wait(site).await,
            Self::AppFiles => app_files::push(site).await,
            Self::AppRules => rules::make_the_apps(site).await,
        }
    }
}

impl Server {
    pub fn repository(&self, name: String, folder: PathBuf) -> Result<Repository, Failure> {
        let api = GitHub::new(&self.api, &name, Credential::Token(self.token.clone()))?;
        Ok(Repository { name, api, folder })
    }
}

impl Repository {
    fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// What GitHub says of the repository. Null if it has none.
    async fn facts(&self) -> Result<Value, Failure> {
        self.read("").await
    }

    /// The object at `path`, which is under the repository unless it starts with a slash. Null if there is none.
    pub async fn read(&self, path: &str) -> Result<Value, Failure> {
        Ok(self.api.read(path).await?.unwrap_or_default())
    }

    async fn default_branch(&self) -> Result<String, Failure> {
        Ok(self.facts().await?["default_branch"].as_str().unwrap_or("main").to_owned())
    }
}

impl Site {
    /// The verifier's folder within its repository.
    fn verifier_path(&self) -> &Path {
        self.root.strip_prefix(&self.verifier.folder).unwrap_or(Path::new(""))
    }

    fn login(&self) -> &str {
        self.user["login"].as_str().unwrap_or_default()
    }

    /// Asks `is_done` every few seconds, until it is or patience runs out.
    async fn wait_for(
        &self,
        what: &str,
        is_done: impl AsyncFn() -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let began = tokio::time::Instant::now();
        while !is_done().await? {
            if began.elapsed() >= self.patience {
                return Err(Failure::Broke(format!(
                    "{what} has not happened yet. Run this again when it has"
                )));
            }
            tokio::time::sleep(
                (began.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(20)),
            )
            .await;
        }
        Ok(())
    }
}

fn text_in(folder: &Path, file: &str) -> Result<Option<String>, Failure> {
    Ok(Source::read_optional(&folder.join(file))?.map(|it| it.text.to_string()))
}

fn save_in(folder: &Path, file: &str, text: &str) -> Result<(), Failure> {
    let path = files::inside(folder, file.as_ref())
        .ok_or_else(|| Failure::Usage(format!("{file} is or lies behind a link; remove that")))?;
    files::save(&path, text).map_err(Failure::Broke)
}
