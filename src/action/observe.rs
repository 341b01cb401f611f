//! Judges a pull request with the verifier as it stands, and records and signs nothing.

use std::sync::Arc;

use super::Job;
use super::verifier::{OPEN, Verifier, WHOLE};
use crate::bundle::Bundle;
use crate::contract::{Contract, Variables};
use crate::failure::Failure;
use crate::gate::{self, Candidate, Options};
use crate::git::Change;
use crate::github::runner::inert;
use crate::launch::{self, Cache};
use crate::manifest::veil;
use crate::plan::Plan;
use crate::probe;
use crate::report::comment::Standing;
use crate::report::{self, Reporter, say};

/// None if the change is outside the app.
pub async fn judge(
    job: &Job<'_>,
    verifier: &Verifier<'_>,
    mut change: Change,
) -> Result<Option<Standing>, Failure> {
    let commit = verifier.head().await?;
    let contract = Contract::load(&verifier.fetch(&commit, OPEN).await?.path().join("public"))?;
    change.narrow(&contract.build).await?;
    if change.is_outside_the_app().await? {
        return Ok(None);
    }
    let checkout = change.checkout().await?;
    let spec = probe::spec(&contract, &checkout.app, Cache::Shared);
    let secrets = probe::secrets(&contract.deployment)?;
    let built = launch::build(job.launcher, &spec, contract.suites.as_ref(), &secrets).await;
    let candidate = built.map_or_else(Candidate::Unbuilt, Candidate::Built);

    let whole = verifier.fetch(&commit, WHOLE).await?;
    let bundle = Arc::new(Bundle::load(whole.path()).map_err(veil(whole.path()))?);
    let plan = Arc::new(Plan::new(&bundle, &bundle.feedback).map_err(veil(whole.path()))?);
    let (reporter, none) = (Reporter::new(), Variables::new());
    reporter.show(gate::Progress::Begin("judge system", None));
    let options = Options { jobs: job.inputs.jobs.get(), ..Options::new(&none) };
    let mut evidence = gate::run(&bundle, &plan, &candidate, options).await.evidence;
    evidence.label(job.launcher.to_string(), None);
    let json = report::json(&evidence).map_err(Failure::Broke)?;
    report::save_evidence(job.out, &evidence, json.as_bytes()).map_err(Failure::Broke)?;
    let standing = Standing::observed(evidence);
    say(&inert(&standing.text()));
    Ok(Some(standing))
}
