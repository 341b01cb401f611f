//! This module handles a push to the default branch. It records each commit that arrived without a
//! passed final as overridden, and judges the new head if it is such a commit.

use blindgate_base::failure::Failure;
use blindgate_contract::step::Stage;
use blindgate_feedback::output;
use blindgate_feedback::output::say;
use blindgate_feedback::{log, out_folder, terminal};
use blindgate_github::markdown;
use blindgate_github::runner::{Level, annotation, inert};
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::{Commit, Event, Landed};
use blindgate_ledger::store::Ledger;

use super::verifier_in_force::VerifierInForce;
use super::verifier_repository::VerifierRepository;
use super::{Ending, Job};
use crate::attest;

/// How many commits back to look for pushes that were missed while the gate was down.
const MAX_COMMITS: usize = 500;

pub async fn run(job: &Job<'_>) -> Result<Ending, Failure> {
    let Job { runner, inputs, out, .. } = job;
    out_folder::clear(out);
    let repository = VerifierRepository::of(job).await?;
    // The push gets a series and an author of its own, so that it uses up nobody's rounds.
    let name = format!("{}@{}", runner.repository, log::short(&runner.sha));
    let origin = job.origin();
    let (mut ledger, mut change) = tokio::try_join!(
        repository.ledger(),
        Change::remote(&origin, [name.clone(), name], &runner.sha, &runner.sha)
    )?;
    for commit in record(&mut ledger, &change).await? {
        let text = format!("{} has no passed final, and is recorded as overridden", commit.id);
        output::command(&annotation(Level::Warning, &text));
    }
    let in_force = VerifierInForce::open(job, &repository, &mut ledger, &mut change).await?;
    let history = &ledger.history;
    let is_judged = || history.on_tree(&change.built).any(|it| it.verdict().is_some());
    if !history.overridden(&change.built).is_some_and(|it| it.id == change.commit || !is_judged()) {
        say("Nothing to judge: this commit brings no unjudged change of the app to the branch.");
        return Ok(Ending::Unchanged);
    }
    runner.output("verdict", Ending::OVERRIDDEN)?;
    let signers = inputs.signers(runner)?;
    let judged = in_force.judge(&mut ledger, &change, Stage::System).await?;
    let evidence = attest::publish(&ledger, judged.execution, &signers, out).await?;
    let text = format!(
        "{}\nThe commit stays overridden: it has had no final.",
        terminal::evidence(&evidence)
    );
    say(&inert(&text));
    runner.summary(&markdown::block(&text))?;
    Ok(Ending::Overridden(evidence.gate.verdict))
}

/// Records the push in the ledger. Returns the overridden commits since the last recorded push.
async fn record(ledger: &mut Ledger, change: &Change) -> Result<Vec<Commit>, Failure> {
    let ids = change.line(MAX_COMMITS).await?;
    // With no recorded push, check only the head: commits from before the gate are no overrides.
    let seen = ids.iter().position(|id| ledger.history.has_landed(id)).unwrap_or(1);
    let mut line = Vec::new();
    for id in ids.iter().take(seen + 1) {
        line.push(change.describe(id).await?);
    }
    ledger
        .append(&[], |history, _| {
            let overridden = history.overrides_in(&line);
            let landed = Landed { commit: change.commit.clone(), overridden: overridden.clone() };
            Ok(((!history.has_landed(&change.commit)).then_some(Event::Landed(landed)), overridden))
        })
        .await
}
