//! This module judges a pull request, and reports the result to GitHub as a check and a comment.

use blindgate_base::failure::Failure;
use blindgate_contract::step::Stage;
use blindgate_feedback::comment::{self, WorkflowRun};
use blindgate_feedback::output;
use blindgate_feedback::output::say;
use blindgate_feedback::standing::{Hold, Standing, UNCHANGED};
use blindgate_feedback::summary::Feedback;
use blindgate_feedback::{log, out_folder};
use blindgate_github::api::{Check, GitHub, Pull, State, TEXT_BYTES};
use blindgate_github::runner::{Level, annotation, inert};
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::Execution;
use jiff::Timestamp;

use super::inputs::Mode;
use super::verifier_in_force::VerifierInForce;
use super::verifier_repository::VerifierRepository;
use super::{Ending, Job, heed, observe};
use crate::merge_policy::{self, Merge, NextStep, Proposal};
use crate::{attest, recorded_run};

/// What a pull request has come to.
pub enum Judgement {
    Played(Box<Standing>),
    /// It touches nothing of the app. `is_awaited` if an agent has declared it done, and so waits for a word.
    Unchanged {
        is_awaited: bool,
    },
}

pub async fn run(job: &Job<'_>) -> Result<Ending, Failure> {
    let Job { runner, inputs, out, .. } = job;
    out_folder::clear(out);
    let (Some(number), Some(head)) = (runner.pull_number, &runner.head_sha) else {
        return Err(Failure::Refused("the event names no pull request of this repository".into()));
    };
    let github = GitHub::new(&runner.api_url, &runner.repository, inputs.credential())?;
    let pull = github.pull(number).await;
    // A pull request that is not admitted may share its head commit with one that is, and must not
    // turn that one's check red.
    let is_foreign = pull.as_ref().is_ok_and(|pull| admit(job, pull).is_err());
    let owns_check = inputs.mode == Mode::Gate && !is_foreign;
    let set_check = async |state, title: &str, summary: &str, text: String| {
        if !owns_check {
            return Ok(());
        }
        let (title, summary) = (title.to_owned(), summary.to_owned());
        let check =
            Check { state, title, summary, text, details_url: Some(runner.run_url.clone()) };
        github.set_check(head, &inputs.check_name, check).await
    };
    // Leave the check alone if the pull request is closed, or a newer run has taken over.
    if pull.as_ref().is_ok_and(|pull| !pull.open || pull.head_sha != *head) {
        return Err(Failure::Refused("the pull request is closed, or has a newer head".to_owned()));
    }
    set_check(State::Pending, "The gate is running", "", String::new()).await?;
    let comment = async |page: &str, create_if_absent: bool| {
        let commented = async {
            if github.pull(number).await?.head_sha == *head {
                github.keep_comment(number, page, create_if_absent).await?;
            }
            runner.summary(page)
        };
        // The check matters more than the comment, and does not depend on it.
        if let Err(error) = commented.await {
            output::command(&annotation(
                Level::Warning,
                &format!("the comment may be out of date: {error}"),
            ));
        }
    };
    let standing = match async { judge(job, &github, &pull?).await }.await {
        Ok(Judgement::Unchanged { is_awaited }) => {
            let page = comment::unchanged(head, &runner.run_url);
            say(UNCHANGED);
            // Half of a team's pull requests may leave the app unchanged, so those get no new comment
            // unless an agent waits for one.
            comment(&page, is_awaited).await;
            let feedback = Feedback::unchanged(head).fenced(TEXT_BYTES);
            set_check(State::Success, UNCHANGED, &page, feedback).await?;
            return Ok(Ending::Unchanged);
        }
        Ok(Judgement::Played(standing)) => Ok(*standing),
        Err(failure) => Err(failure),
    };
    let (state, title) = match &standing {
        Ok(standing) => (state(standing), standing.title()),
        Err(failure) => (State::Failure, failure.to_string()),
    };
    let artifact = runner.variable("GATE_ARTIFACT").unwrap_or("blindgate-evidence-1");
    let page =
        comment::page(standing.as_ref(), head, &WorkflowRun { url: &runner.run_url, artifact });
    comment(&page, true).await;
    if let Ok(standing) = &standing {
        runner.output("stage", &standing.evidence.stage.to_string())?;
        runner.output("rounds-left", &standing.rounds_left.to_string())?;
        if standing.evidence.inherited.is_some() {
            output::command(&annotation(Level::Warning, log::FOR_THE_OWNER));
        }
    }
    let feedback = Feedback::new(head, standing.as_ref()).fenced(TEXT_BYTES);
    let checked = set_check(state, title.lines().next().unwrap_or_default(), &page, feedback).await;
    let standing = standing?;
    checked?;
    match standing.hold {
        Some(Hold::Stopped(failure)) => Err(failure),
        _ if inputs.mode == Mode::Observe => Ok(Ending::Observed(standing.evidence.gate.verdict)),
        _ => Ok(Ending::Judged(standing.evidence.gate.verdict)),
    }
}

fn state(standing: &Standing) -> State {
    let Standing { evidence, hold, .. } = standing;
    match merge_policy::merge(evidence.gate.verdict, evidence.stage, hold.as_ref()) {
        Merge::Allowed => State::Success,
        Merge::NotYet => State::Pending,
        Merge::Blocked => State::Failure,
    }
}

/// Admits only pull requests from this repository into its default branch. A check belongs to a
/// commit, so one earned by any other pull request would count for these too.
fn admit(job: &Job<'_>, pull: &Pull) -> Result<(), Failure> {
    if pull.head_repository.as_ref() != Some(&pull.base_repository) {
        let why = "fork: the gate runs no code from a fork; push the branch to this repository";
        return Err(Failure::Refused(why.to_owned()));
    }
    if job.runner.default_branch.as_ref() != Some(&pull.base_ref) {
        let why = "other-base: the gate judges only pull requests for the default branch";
        return Err(Failure::Refused(why.to_owned()));
    }
    Ok(())
}

/// Plays a round, and then the final if it is due.
async fn judge(job: &Job<'_>, github: &GitHub, pull: &Pull) -> Result<Judgement, Failure> {
    let Job { runner, inputs, out, .. } = job;
    admit(job, pull)?;
    let (repository, own) = (VerifierRepository::of(job).await?, job.origin());
    let prefix = format!("{}#", runner.repository);
    let names = [format!("{prefix}{}", pull.number), pull.author.clone()];
    let base = format!("refs/heads/{}", pull.base_ref);
    let change = Change::remote(&own, names, &pull.head_sha, &base);
    let has_merged = async |series: &str| {
        let number = series.strip_prefix(&prefix).and_then(|it| it.parse().ok());
        match number.filter(|number| *number != pull.number) {
            Some(number) => github
                .pull(number)
                .await
                .is_ok_and(|other| other.merged && other.base_ref == pull.base_ref),
            None => false,
        }
    };
    if inputs.mode == Mode::Observe {
        return observe::judge(job, &repository, change.await?, has_merged).await;
    }
    let signers = inputs.signers(runner)?;
    let (workflow, app_id) =
        (job.as_the_workflow()?, inputs.app.as_ref().and_then(|it| it.0.parse().ok()));
    let (warnings, ledger, change) = tokio::join!(
        workflow.setup_warnings(&pull.base_ref, &inputs.check_name, app_id),
        repository.ledger(),
        change
    );
    heed(warnings)?;
    let (mut ledger, mut change) = (ledger?, change?);
    let in_force = VerifierInForce::open(job, &repository, &mut ledger, &mut change).await?;
    if change.is_outside_the_app().await? {
        return Ok(Judgement::Unchanged { is_awaited: change.is_declared_done().await });
    }
    in_force.require_contract(&change).await?;
    let rules = &in_force.frozen.manifest.stopping_rules;
    let is_merged = async |it: &Execution| has_merged(&it.start.series.name).await;
    let recent = (pull.author.as_str(), rules.window(Timestamp::now()));
    recorded_run::note_merges(&mut ledger, recent, "GitHub", is_merged).await?;

    let mut judged = in_force.judge(&mut ledger, &change, Stage::System).await?;
    let round = ledger.history.execution(judged.execution).map_err(Failure::Broke)?;
    let proposal = Proposal { contains_base: change.contains_base().await, is_draft: pull.draft };
    let mut hold = None;
    match merge_policy::next_step(round.verdict(), round.start.stage, proposal) {
        NextStep::Report => {}
        NextStep::Wait(why) => hold = Some(why),
        NextStep::PlayFinal => match in_force.judge(&mut ledger, &change, Stage::Final).await {
            Ok(last) => judged = last,
            Err(failure) => hold = Some(Hold::Stopped(failure)),
        },
    }

    let evidence = attest::publish(&ledger, judged.execution, &signers, out).await?;
    let execution = ledger.history.execution(judged.execution).map_err(Failure::Broke)?;
    let rounds = ledger.history.story_of(execution).rounds;
    out_folder::save_report(out, &evidence, &rounds).map_err(Failure::Broke)?;
    let standing = recorded_run::standing(&ledger.history, rules, &change, judged, evidence)?;
    say(&inert(&standing.text()));
    Ok(Judgement::Played(Standing { hold, ..standing }.into()))
}
