//! Judges a pull request, and tells GitHub what the ledger then says.

use jiff::Timestamp;

use super::verifier::{OPEN, Verifier, WHOLE};
use super::{Job, warn};
use crate::attest;
use crate::contract::Contract;
use crate::evidence::{ENGINE, Verdict};
use crate::failure::Failure;
use crate::feedback::Feedback;
use crate::gate;
use crate::git::{Change, Origin};
use crate::github::api::{Check, GitHub, Pull, State, TEXT_BYTES};
use crate::github::runner::{Level, annotation, inert};
use crate::ledger::Ledger;
use crate::manifest::Frozen;
use crate::plan::Stage;
use crate::protocol::Execution;
use crate::referee::{self, Referee, Revealed};
use crate::report::comment::{self, Hold, Standing};
use crate::report::{self, Reporter, say};

pub async fn run(job: &Job<'_>) -> Result<Verdict, Failure> {
    let Job { runner, inputs, out, .. } = job;
    report::clear(out);
    let (Some(number), Some(head)) = (runner.pull_number, &runner.head_sha) else {
        return Err(Failure::Refused("the event names no pull request of this repository".into()));
    };
    let github = GitHub::new(&runner.api_url, &runner.repository, inputs.credential())?;
    let pull = github.pull(number).await;
    // Another pull request may have the same head, and this one must not turn its check red.
    let owns_check = !pull.as_ref().is_ok_and(|pull| admit(job, pull).is_err());
    let set_check = async |state, title: &str, summary: &str, text: String| {
        if !owns_check {
            return Ok(());
        }
        let (title, summary) = (title.to_owned(), summary.to_owned());
        let check =
            Check { state, title, summary, text, details_url: Some(runner.run_url.clone()) };
        github.set_check(head, &inputs.check_name, check).await
    };
    // The check of a commit that has merged, or that a newer run has in hand, is left as it is.
    if pull.as_ref().is_ok_and(|pull| !pull.open || pull.head_sha != *head) {
        return Err(Failure::Refused("the pull request is closed, or has a newer head".to_owned()));
    }
    set_check(State::Pending, "The gate is running", "", String::new()).await?;
    let standing = async { judge(job, &github, &pull?).await }.await;

    let (state, title) = match &standing {
        Ok(standing) => (state(standing), standing.title()),
        Err(failure) => (State::Failure, failure.to_string()),
    };
    let page = comment::page(standing.as_ref(), head, &runner.run_url);
    let commented = async {
        if github.pull(number).await?.head_sha == *head {
            github.keep_comment(number, &page).await?;
        }
        runner.summary(&page)
    };
    // The check matters more than the comment, and does not depend on it.
    if let Err(error) = commented.await {
        say(&annotation(Level::Warning, &format!("the comment may be out of date: {error}")));
    }
    if let Ok(standing) = &standing {
        runner.output("stage", &standing.evidence.stage.to_string())?;
        runner.output("rounds-left", &standing.rounds_left.to_string())?;
    }
    let feedback = Feedback::new(head, standing.as_ref()).fenced(TEXT_BYTES);
    let checked = set_check(state, title.lines().next().unwrap_or_default(), &page, feedback).await;
    let standing = standing?;
    checked?;
    match standing.hold {
        Some(Hold::Stopped(failure)) => Err(failure),
        _ => Ok(standing.evidence.gate.verdict),
    }
}

fn state(standing: &Standing) -> State {
    match (standing.evidence.gate.verdict, standing.evidence.stage, &standing.hold) {
        (Verdict::Pass, Stage::Final, None) => State::Success,
        (Verdict::Pass, _, Some(Hold::Draft)) => State::Pending,
        _ => State::Failure,
    }
}

/// A check belongs to a commit, so only one kind of pull request may earn it.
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

async fn judge(job: &Job<'_>, github: &GitHub, pull: &Pull) -> Result<Standing, Failure> {
    let Job { runner, inputs, launcher, out } = job;
    admit(job, pull)?;
    let (signers, verifier) = (inputs.signers(runner)?, Verifier::of(job).await?);
    let own = Origin::with_token(
        format!("{}/{}.git", runner.server_url, runner.repository),
        &inputs.token,
    );
    let prefix = format!("{}#", runner.repository);
    let names = [format!("{prefix}{}", pull.number), pull.author.clone()];
    let base = format!("refs/heads/{}", pull.base_ref);
    let (warnings, ledger, change) = tokio::join!(
        github.setup_warnings(&pull.base_ref, &inputs.check_name),
        verifier.ledger(),
        Change::remote(&own, names, &pull.head_sha, &base)
    );
    warn(&warnings);
    let (mut ledger, change) = (ledger?, change?);
    let pair = ledger.history.pair(ENGINE, &launcher.to_string()).filter(|it| it.engine == ENGINE);
    let pair = pair.cloned().ok_or_else(|| {
        Failure::Refused(format!(
            "the verifier has not been qualified for blindgate {ENGINE}. Its owner can run the \
             workflow `blindgate qualify` in its repository, with this version"
        ))
    })?;
    let open = verifier.fetch(&pair.commit, OPEN).await?;
    let frozen = Frozen::current(open.path())?.filter(|frozen| frozen.digest == pair.manifest);
    let frozen = frozen.ok_or_else(|| {
        Failure::Usage(
            "the qualified manifest is not there; check the input `verifier-path`".into(),
        )
    })?;
    let rules = &frozen.manifest.stopping_rules;
    let is_merged = async |it: &Execution| {
        let number = it.start.series.name.strip_prefix(&prefix).and_then(|it| it.parse().ok());
        match number.filter(|number| *number != pull.number) {
            Some(number) => github
                .pull(number)
                .await
                .is_ok_and(|other| other.merged && other.base_ref == pull.base_ref),
            None => false,
        }
    };
    let recent = (pull.author.as_str(), rules.window(Timestamp::now()));
    referee::note_merges(&mut ledger, recent, "GitHub", is_merged).await?;

    let reporter = Reporter::new();
    let referee = Referee {
        frozen: &frozen,
        contract: &Contract::load(&open.path().join("public"))?,
        launcher: *launcher,
        qualification: pair.qualification.clone(),
        time_limit: gate::TIME_LIMIT,
        jobs: inputs.jobs,
        review_key: inputs.review_key.clone(),
        sabotage: None,
        progress: &|progress| reporter.show(progress),
    };
    let reveal = async |ledger: &Ledger| {
        let (whole, qualification) = tokio::try_join!(
            verifier.fetch(&pair.commit, WHOLE),
            ledger.object(&pair.qualification)
        )?;
        Ok(Revealed { root: whole.path().to_owned(), qualification, _scratch: Some(whole) })
    };
    let mut judged = referee.judge(&mut ledger, &change, Stage::System, reveal).await?;
    let round = ledger.history.execution(judged.execution).map_err(Failure::Broke)?;
    let (passed, is_final) = (round.verdict() == Some(Verdict::Pass), round.is_final());
    let mut hold = None;
    if passed && !change.contains_base().await {
        hold = Some(Hold::Behind);
    } else if passed && !is_final && pull.draft {
        hold = Some(Hold::Draft);
    } else if passed && !is_final {
        match referee.judge(&mut ledger, &change, Stage::Final, reveal).await {
            Ok(last) => judged = last,
            Err(failure) => hold = Some(Hold::Stopped(failure)),
        }
    }

    let evidence = attest::publish(&ledger, judged.execution, &signers, out).await?;
    let standing = referee::standing(&ledger.history, rules, &change, judged, evidence)?;
    say(&inert(&standing.text()));
    Ok(Standing { hold, ..standing })
}
