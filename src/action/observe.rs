//! This module is the Action's `observe` mode. It judges a pull request with the verifier's default
//! branch as it stands, and signs nothing.
//!
//! Its cards tell a builder as much as the gate's. So it plays seeds that it throws away, and counts each round
//! with cards in the ledger before it shows them.

use std::sync::Arc;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::Source;
use blindgate_contract::progress::Progress;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::host;
use blindgate_driver::launch::Cache;
use blindgate_engine::{Candidate, Options, Outcome, candidate};
use blindgate_feedback::out_folder;
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;
use blindgate_feedback::standing::Standing;
use blindgate_github::runner::inert;
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::{STOPPING_RULES, redact};
use blindgate_ledger::policy::{Event, History, Rules, WatchedRound};
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;
use jiff::Timestamp;

use super::Job;
use super::pull::Judgement;
use super::verifier_repository::{ALL_FOLDERS, PUBLIC_FOLDERS, VerifierRepository};

/// How many of the author's rounds with cards were in series that have merged since.
async fn merged_rounds(
    history: &History,
    rules: &Rules,
    author: &str,
    has_merged: impl AsyncFn(&str) -> bool,
) -> usize {
    let mut merged = 0;
    for (series, count) in
        history.watched_series(author, rules, Timestamp::now()).into_iter().counts()
    {
        if has_merged(series).await {
            merged += count;
        }
    }
    merged
}

/// Judges `change`. `has_merged` is asked about the author's other series.
pub async fn judge(
    job: &Job<'_>,
    repository: &VerifierRepository<'_>,
    mut change: Change,
    has_merged: impl AsyncFn(&str) -> bool,
) -> Result<Judgement, Failure> {
    let (commit, mut ledger) = tokio::try_join!(repository.head(), repository.ledger())?;
    let public = repository.fetch(&commit, PUBLIC_FOLDERS).await?;
    let contract = Contract::load(&public.path().join("public"))?;
    let rules = Rules::parse(Source::read_optional(&public.path().join(STOPPING_RULES))?.as_ref())?;
    change.narrow(&contract.build).await?;
    if change.is_outside_the_app().await? {
        return Ok(Judgement::Unchanged { is_awaited: change.is_declared_done().await });
    }
    let checkout = change.checkout().await?;
    let (host, none) = (host::system(), Variables::new());
    let built =
        candidate::build(&*host, job.launcher, &contract, &checkout.app, Cache::Shared, &none);
    let candidate = Candidate::Built(built.await);

    let whole = repository.fetch(&commit, ALL_FOLDERS).await?;
    let verifier = Arc::new(Verifier::load(whole.path()).map_err(redact(whole.path()))?);
    let bank =
        verifier.feedback.replaced(&blindgate_base::random::hex(16).map_err(Failure::Broke)?);
    let plan = Arc::new(Plan::new(&verifier, &bank).map_err(redact(whole.path()))?);
    let reporter = Reporter::new();
    reporter.show(Progress::Begin("judge system", None));
    let options = Options { jobs: job.inputs.jobs, ..Options::new(&host) };
    let Outcome { mut evidence, private } =
        blindgate_engine::run(&verifier, &plan, &candidate, options).await;
    evidence.label(job.launcher.to_string(), None);

    let merged = merged_rounds(&ledger.history, &rules, &change.author, has_merged).await;
    let rounds_left = |history: &History| {
        let all = history.watched_series(&change.author, &rules, Timestamp::now()).len();
        history.watched_rounds_left(&change.series, all.saturating_sub(merged), &rules)
    };
    let mut withheld = None;
    if !evidence.cards.is_empty() {
        let symptoms = private.digest_of_symptoms();
        let round =
            WatchedRound { series: change.series.clone(), author: change.author.clone(), symptoms };
        if rounds_left(&ledger.history) == 0 {
            withheld = Some(
                "a stopping rule applies. The owner can raise the limits in stopping-rules.yaml",
            );
        } else if ledger.record(&[], Event::Watched(round)).await.is_err() {
            withheld = Some(
                "it cannot count this round. The owner must let its token write to the verifier's repository",
            );
        }
    }
    if withheld.is_some() {
        (evidence.cards, evidence.replays) = Default::default();
    }
    let left = if withheld.is_some() { 0 } else { rounds_left(&ledger.history) };
    let json = files::json(&evidence).map_err(Failure::Broke)?;
    out_folder::save_evidence(job.out, &evidence, json.as_bytes()).map_err(Failure::Broke)?;
    out_folder::save_report(job.out, &evidence, &[]).map_err(Failure::Broke)?;
    let standing = Standing::observed(evidence, left, withheld);
    say(&inert(&standing.text()));
    Ok(Judgement::Played(standing.into()))
}
