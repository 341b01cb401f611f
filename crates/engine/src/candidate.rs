//! The app to judge, on its way from a folder to a healthy deployment.

use std::path::PathBuf;

use blindgate_base::failure::Halt;
use blindgate_contract::progress::Progress;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::launch::{self, Built, Cache, LaunchError, Launcher};
use blindgate_driver::{App, Driver, Remote, SqlQuery};
use blindgate_oracle::verifier::Verifier;

#[derive(Clone)]
pub enum Candidate {
    Folder(Launcher, PathBuf),
    Built(Built),
    /// Its build has been tried, and failed.
    Unbuilt(LaunchError),
    Remote(Remote),
}

/// The contract's variables with new secrets, and `extra` on top.
pub fn variables(contract: &Contract, extra: &Variables) -> Result<Variables, Halt> {
    Ok(blindgate_driver::secrets(&contract.deployment)?.into_iter().chain(extra.clone()).collect())
}

impl Candidate {
    /// The same, built if it is a folder.
    pub async fn build(
        &self,
        contract: &Contract,
        variables: &Variables,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Self, Halt> {
        match self {
            Self::Folder(launcher, folder) => {
                progress(Progress::Begin("build", None));
                let (spec, suites) = (
                    blindgate_driver::spec(contract, folder, Cache::Shared),
                    contract.suites.as_ref(),
                );
                Ok(Self::Built(launch::build(*launcher, &spec, suites, variables).await?))
            }
            Self::Unbuilt(error) => Err(error.clone().into()),
            Self::Built(_) | Self::Remote(_) => Ok(self.clone()),
        }
    }

    /// Builds and starts it, and waits for its health.
    pub async fn start<'a>(
        &self,
        contract: &'a Contract,
        sql: &[SqlQuery],
        variables: Variables,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Driver<'a>, Halt> {
        let app = match self.build(contract, &variables, progress).await? {
            Self::Built(built) => {
                progress(Progress::Begin("start", None));
                App::start(&built, &variables).await?
            }
            Self::Remote(remote) => App::Remote(remote),
            Self::Folder(..) | Self::Unbuilt(_) => {
                return Err(Halt::Panic("it was not built".into()));
            }
        };
        Driver::new(contract, sql, app, variables).await
    }
}

/// The verifier's SQL invariants, as the driver takes them.
pub fn queries(verifier: &Verifier) -> Vec<SqlQuery> {
    verifier.sql.iter().map(|it| SqlQuery { query: it.query.clone(), line: it.line }).collect()
}
