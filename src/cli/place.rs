//! This module holds the flags that say where a verifier and its ledger are.

use std::path::Path;
use std::path::PathBuf;

use blindgate_base::source::BadInput;
use blindgate_ledger::git::Origin;
use blindgate_ledger::store::{DEFAULT_BRANCH, GitBranch, Ledger};

use super::Failure;

#[derive(Clone, clap::Args)]
#[group(id = "place")]
pub struct Args {
    /// The verifier's folder, which holds public/ and hidden/
    #[arg(long, value_name = "DIR")]
    pub verifier: PathBuf,
    /// The folder for the results of `blindgate qualify` and for the ledger, the history of
    /// recorded runs [default: state/ in the verifier]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Use the ledger on a branch of this git repository, where the GitHub Action keeps it
    #[arg(long, value_name = "URL")]
    ledger: Option<String>,
    /// With --ledger: the branch that holds the ledger
    #[arg(long, value_name = "NAME", default_value = DEFAULT_BRANCH, requires = "ledger")]
    ledger_branch: String,
}

impl Args {
    pub fn state(&self) -> PathBuf {
        self.state.clone().unwrap_or_else(|| self.verifier.join("state"))
    }

    pub async fn ledger(&self) -> Result<Ledger, Failure> {
        // A mistyped path must not pass for an empty ledger.
        if !self.verifier.join("public").is_dir() {
            let remedy = "name the folder that holds public/ and hidden/";
            return Err(BadInput::file(&self.verifier, "is not a verifier", remedy).into());
        }
        match &self.ledger {
            Some(url) => {
                Ledger::on(GitBranch::new(&Origin::of_the_user(url), &self.ledger_branch).await?)
                    .await
            }
            None => Ledger::open(&self.state()),
        }
    }
}

/// The folder for output that shows hidden material: `out` if the user has named one, or else one of its
/// own in the verifier's `state`, away from what a builder is given.
pub fn for_the_owner(out: Option<&Path>, state: &Path) -> PathBuf {
    out.map_or_else(|| state.join("owner"), Path::to_owned)
}
