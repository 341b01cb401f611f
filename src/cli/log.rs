//! `blindgate log` shows the owner what the ledger holds: the rounds of a series, one execution,
//! claim or commit, disputes and statistics. It can also check the ledger's integrity.

use std::path::PathBuf;

use blindgate_base::digest::Digest;
use blindgate_base::files;
use blindgate_base::text::{clip, quoted, suggest};
use blindgate_contract::evidence::Status;
use blindgate_feedback::output::say;
use blindgate_feedback::{log, terminal};
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::{Round, Story};
use blindgate_ledger::store::Ledger;
use itertools::Itertools;

use super::{Exit, Failure, place};
use crate::recorded_run::{self, OwnerRecord};

#[derive(clap::Args)]
pub struct Args {
    /// The series to show, by the name of its branch or pull request [default: the only series, or
    /// else a list of all]
    series: Option<String>,
    #[command(flatten)]
    place: place::Args,
    /// Show each failure of this claim, with its card and the change that followed
    #[arg(long, value_name = "ID", group = "view")]
    claim: Option<String>,
    /// Show all that is recorded of run N, including what is hidden from the builder
    #[arg(long, value_name = "N", group = "view", conflicts_with = "series")]
    execution: Option<usize>,
    /// Show how this commit was judged. A squashed or rebased commit is found by its git tree
    #[arg(long, value_name = "REV", group = "view", conflicts_with = "series")]
    commit: Option<String>,
    /// With --commit: the app's folder, in a checkout that has the commit
    #[arg(long, value_name = "DIR", default_value = ".", requires = "commit")]
    app: PathBuf,
    /// Check that no entry of the ledger, and no file that an entry names, is damaged
    #[arg(long, group = "view", conflicts_with = "series")]
    check: bool,
    /// For each coding agent and AI model, count the commits that it declared done, and those of
    /// them that then failed
    #[arg(long, group = "view")]
    stats: bool,
    /// List the objections that builders have raised with the commit trailer `Blindgate-Dispute`
    #[arg(long, group = "view", conflicts_with = "series")]
    disputes: bool,
    /// Print the history of each series, or --stats, as JSON
    #[arg(long, conflicts_with_all = ["claim", "execution", "commit", "check", "disputes"])]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let ledger = args.place.ledger().await?;
    let history = &ledger.history;
    if args.check {
        let (objects, entries) = (ledger.check_objects().await?, ledger.entries());
        let executions = history.executions.len();
        say(&format!(
            "The ledger is whole: {entries} entries, {executions} executions, {objects} objects."
        ));
        ledger.head().iter().for_each(|head| say(&format!("Its last entry is {head}.")));
        return Ok(Exit::Pass);
    }
    if let Some(number) = args.execution {
        return execution(&ledger, number).await.map(|()| Exit::Pass);
    }
    if let Some(revision) = &args.commit {
        let change = Change::local_at(&super::app::folder(&args.app)?, revision, None).await?;
        say(&log::commit(&change.describe(&change.commit).await?, history));
        return Ok(Exit::Pass);
    }
    if args.disputes {
        let lines = history.disputes.iter().map(log::dispute).join("\n");
        say(if lines.is_empty() { "Nothing has been disputed." } else { &lines });
        return Ok(Exit::Pass);
    }
    let is_wanted = |name: &&str| args.series.as_deref().is_none_or(|wanted| wanted == *name);
    let stories =
        history.series_names().filter(is_wanted).map(|name| history.story(name)).collect_vec();
    if let (Some(name), []) = (&args.series, stories.as_slice()) {
        let remedy = match history.executions.is_empty() {
            true => "it is empty".to_owned(),
            false => suggest(name, history.series_names()),
        };
        return Err(Failure::Usage(format!(
            "the ledger has no series `{name}`; {}",
            clip(&remedy, 500)
        )));
    }
    let stats = || history.stats(|name| is_wanted(&name));
    match (&args.claim, stories.as_slice()) {
        _ if args.json => {
            let all = match args.stats {
                true => serde_json::json!({"format": 1, "stats": stats()}),
                false => serde_json::json!({"format": 1, "series": stories}),
            };
            say(files::json(&all).map_err(Failure::Broke)?.trim_end());
        }
        (_, []) => say("The ledger has no execution yet."),
        _ if args.stats => say(&blindgate_feedback::stats::table(&stats())),
        (Some(id), _) => claim(&ledger, &stories, id).await?,
        (None, [story]) => say(&log::story(story)),
        (None, _) => say(&log::overview(&stories, history)),
    }
    Ok(Exit::Pass)
}

async fn quote(ledger: &Ledger, title: &str, object: &Digest) -> Result<(), Failure> {
    section(title, &String::from_utf8_lossy(&ledger.object(object).await?));
    Ok(())
}

fn section(title: &str, text: &str) {
    if !text.is_empty() {
        say(&format!("\n{title}\n{}", quoted(&text.replace('\t', "    "))));
    }
}

async fn execution(ledger: &Ledger, number: usize) -> Result<(), Failure> {
    let execution = ledger.history.execution(number).map_err(Failure::Usage)?;
    let start = &execution.start;
    ledger
        .history
        .story_of(execution)
        .rounds
        .last()
        .iter()
        .for_each(|round| say(&log::round(round)));
    quote(ledger, "The change:", &start.observed.diff.patch).await?;
    for (file, digest) in start.declared.iter().flat_map(|it| &it.instructions).unique() {
        if let Some(digest) = digest {
            quote(ledger, &format!("The instructions in {file}:"), digest).await?;
        }
    }
    let Some(end) = &execution.end else { return Ok(()) };
    let (kept, (told, _)) = (
        ledger.json::<OwnerRecord>(&end.private).await?,
        recorded_run::evidence(ledger, number).await?,
    );
    say(&format!("\n{}", terminal::evidence(kept.findings.as_ref().unwrap_or(&told))));
    section("The reviewer's prompt:", &kept.review_prompt.unwrap_or_default());
    section("To list these as known, in hidden/known.yaml:", &kept.listing);
    section("The changed lines:", &kept.exercised);
    section("What broke:", &kept.breakdown.unwrap_or_default());
    section("The app's logs:", &kept.app_logs);
    Ok(())
}

async fn claim(ledger: &Ledger, stories: &[Story], id: &str) -> Result<(), Failure> {
    let status = |round: &Round| {
        let mut claims = round.result.iter().flat_map(|told| &told.claims);
        claims.find(|(claim, _)| claim.as_ref().eq_ignore_ascii_case(id)).map(|(_, status)| *status)
    };
    let rounds = || stories.iter().flat_map(|story| &story.rounds);
    let judged = rounds().filter_map(status).collect_vec();
    if judged.is_empty() {
        let told = rounds().filter_map(|round| round.result.as_ref());
        let known = told.flat_map(|told| told.claims.keys()).unique().collect_vec();
        let remedy =
            if known.is_empty() { "none has ended".to_owned() } else { suggest(id, known) };
        return Err(Failure::Usage(format!("no execution has judged a claim `{id}`; {remedy}")));
    }
    let count = |wanted| judged.iter().filter(|status| **status == wanted).count();
    let (id, failed, passed) = (id.to_uppercase(), count(Status::Fail), count(Status::Pass));
    say(&format!(
        "{id} failed in {failed} and passed in {passed} of {} executions.",
        rounds().count()
    ));
    for story in stories {
        for (index, round) in story.rounds.iter().enumerate() {
            if status(round) != Some(Status::Fail) {
                continue;
            }
            say(&format!("\n{}\n{}", round.series, log::round(round)));
            let (evidence, _) = recorded_run::evidence(ledger, round.execution).await?;
            let claim = evidence.claims.iter().find(|it| it.id.as_ref() == id);
            for card in
                evidence.cards.iter().filter(|card| claim.is_some_and(|it| card.breaks(&it.id)))
            {
                say(&format!("\n{}", terminal::card(card)));
            }
            let Some(next) = story.rounds[index..]
                .iter()
                .find(|it| it.observed.built() != round.observed.built())
            else {
                say("\nNo change has followed.");
                continue;
            };
            let after = status(next).map_or("not judged".to_owned(), |status| status.to_string());
            say(&format!(
                "\nThis change followed, and after it {id} was {after}:\n{}",
                log::round(next)
            ));
            quote(ledger, "", &next.observed.diff.patch).await?;
        }
    }
    for round in rounds().filter(|round| {
        round.stage == blindgate_contract::step::Stage::Final && status(round).is_none()
    }) {
        let number = round.execution;
        say(&format!(
            "\nThe final {number} named no claims. `--execution {number}` shows them to the owner."
        ));
    }
    Ok(())
}
