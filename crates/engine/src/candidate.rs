//! The app to judge, on its way from a folder to a healthy deployment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::failure::Halt;
use blindgate_base::text::redacted;
use blindgate_contract::progress::Progress;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::app::Build;
use blindgate_driver::host::{self, Host};
use blindgate_driver::launch::{Cache, LaunchError, Launcher, Spec};

/// An app to judge.
#[derive(Clone)]
pub enum Candidate {
    /// The run builds it, with the same variables as it then starts it with.
    Folder(Launcher, PathBuf),
    /// Its build has been tried. One that failed by the app's fault gets a card like any failure.
    Built(Result<Arc<dyn Build>, LaunchError>),
}

/// Builds the app in `folder`. Every command that builds an app does it here. The build gets the
/// contract's variables, new secrets, and `extra` on top.
pub async fn build(
    host: &dyn Host,
    launcher: Launcher,
    contract: &Contract,
    folder: &Path,
    cache: Cache,
    extra: &Variables,
) -> Result<Arc<dyn Build>, LaunchError> {
    let variables = host::variables(host, &contract.deployment, extra)?;
    let spec = Spec::new(contract, folder, cache);
    host.build(launcher, &spec, contract.suites.as_ref(), &variables).await.map_err(|error| {
        match error {
            LaunchError::App { what, output } => {
                let secrets =
                    contract.deployment.secrets.iter().filter_map(|name| variables.get(name));
                LaunchError::App { what, output: redacted(&output, secrets) }
            }
            machine => machine,
        }
    })
}

/// Builds only the place in which suites run on the code in `folder`, and none of its services.
pub async fn build_for_suites(
    host: &dyn Host,
    launcher: Launcher,
    contract: &Contract,
    folder: &Path,
    cache: Cache,
) -> Result<Arc<dyn Build>, LaunchError> {
    let spec = Spec { services: Vec::new(), ..Spec::new(contract, folder, cache) };
    host.build(launcher, &spec, contract.suites.as_ref(), &Variables::new()).await
}

impl Candidate {
    /// Its build, which is made now if it is still a folder.
    pub(crate) async fn built(
        &self,
        host: &dyn Host,
        contract: &Contract,
        variables: &Variables,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Arc<dyn Build>, Halt> {
        Ok(match self {
            Self::Folder(launcher, folder) => {
                progress(Progress::Begin("build", None));
                build(host, *launcher, contract, folder, Cache::Shared, variables).await?
            }
            Self::Built(built) => built.clone()?,
        })
    }
}
