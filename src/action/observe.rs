//! This module is the Action's `observe` mode. It judges a pull request with the verifier's default
//! branch as it stands, and records and signs nothing.

use std::sync::Arc;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_contract::progress::Progress;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::host;
use blindgate_driver::launch::Cache;
use blindgate_engine::{Candidate, Options, candidate};
use blindgate_feedback::comment::Standing;
use blindgate_feedback::out_folder;
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;
use blindgate_github::runner::inert;
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::redact;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;

use super::Job;
use super::verifier_repository::{ALL_FOLDERS, PUBLIC_FOLDERS, VerifierRepository};

/// Judges `change`. Returns `None` if it touches nothing of the app.
pub async fn judge(
    job: &Job<'_>,
    repository: &VerifierRepository<'_>,
    mut change: Change,
) -> Result<Option<Standing>, Failure> {
    let commit = repository.head().await?;
    let contract =
        Contract::load(&repository.fetch(&commit, PUBLIC_FOLDERS).await?.path().join("public"))?;
    change.narrow(&contract.build).await?;
    if change.is_outside_the_app().await? {
        return Ok(None);
    }
    let checkout = change.checkout().await?;
    let (host, none) = (host::system(), Variables::new());
    let built =
        candidate::build(&*host, job.launcher, &contract, &checkout.app, Cache::Shared, &none);
    let candidate = Candidate::Built(built.await);

    let whole = repository.fetch(&commit, ALL_FOLDERS).await?;
    let verifier = Arc::new(Verifier::load(whole.path()).map_err(redact(whole.path()))?);
    let plan = Arc::new(Plan::new(&verifier, &verifier.feedback).map_err(redact(whole.path()))?);
    let reporter = Reporter::new();
    reporter.show(Progress::Begin("judge system", None));
    let options = Options { jobs: job.inputs.jobs, ..Options::new(&host) };
    let mut evidence = blindgate_engine::run(&verifier, &plan, &candidate, options).await.evidence;
    evidence.label(job.launcher.to_string(), None);
    let json = files::json(&evidence).map_err(Failure::Broke)?;
    out_folder::save_evidence(job.out, &evidence, json.as_bytes()).map_err(Failure::Broke)?;
    let standing = Standing::observed(evidence);
    say(&inert(&standing.text()));
    Ok(Some(standing))
}
