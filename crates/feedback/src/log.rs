//! This module renders the ledger's history as text, for `blindgate log` and `blindgate verify`.
//! The builder may read all of it.

use std::collections::BTreeMap;

use blindgate_base::text::{clip, counted};
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Method, Status, Verdict};
use blindgate_ledger::policy::{
    Act, Commit, Decision, Declaration, Dispute, Execution, History, RecordedDispute, Resolution,
    Reviewed, Round, Story, Whose,
};
use blindgate_ledger::statement::Attested;
use console::style;
use itertools::Itertools;

use crate::terminal;

pub const FOR_THE_OWNER: &str = "The base has this bug, so no round or final was spent. The verifier's \
    owner can list it in known.yaml, as `blindgate log --execution` shows, or have the base mended.";

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// Says how an execution was recorded, and what the builder has left. `played` is false if an
/// earlier result was repeated.
pub fn standing(execution: &Execution, played: bool, rounds_left: usize) -> String {
    let (number, series) = (execution.number(), &execution.start.series);
    let mut text = match played {
        true => format!("Recorded as execution {number}, in the series {series}."),
        false => format!("This is the recorded result of execution {number}; nothing was spent."),
    };
    if execution.is_inherited() {
        text += &format!(" {FOR_THE_OWNER}");
    } else if !execution.is_final() {
        text += &format!(" {} left.", counted(rounds_left, "round"));
    } else if execution.is_held() {
        text += &format!(
            " No final was spent. The owner reads `blindgate log --execution {number}`, and mends or upholds the tests."
        );
    } else if execution.verdict() == Some(Verdict::Fail) {
        text += " A failed final stands, and the next one needs the verifier's owner.";
    }
    // A final reveals only its verdict, so do not even say that it had an error.
    if execution.end.as_ref().is_some_and(|end| end.error) && !execution.is_final() {
        text += &format!(
            "\nThe verifier's owner finds the cause with `blindgate log --execution {number}`."
        );
    }
    text
}

pub fn decision(decision: &Decision) -> String {
    let act = match &decision.act {
        Act::Void { execution } => format!("voided execution {execution}"),
        Act::AllowFinal { execution } => {
            format!("allowed another final after execution {execution}")
        }
        Act::Release { execution } => format!("released the cards of execution {execution}"),
        Act::Uphold { execution } => format!("upheld the tests that the final {execution} failed"),
        Act::Answer { dispute, manifest_number } => {
            format!("answered dispute {dispute} in manifest {manifest_number}")
        }
        Act::Extend { whose, rounds, cost } => {
            let whose = match whose {
                Whose::Series(series) => format!("the series {series}"),
                Whose::Author(author) => clip(author, 200),
            };
            format!("gave {whose} {} and a cost of {cost} more", counted(*rounds, "round"))
        }
    };
    format!("{} {act}: {}", clip(&decision.by, 200), clip(&decision.reason, 2000))
}

fn verdict(round: &Round) -> String {
    let verdict = round.result.as_ref().map(|told| terminal::verdict(told.verdict).to_string());
    let is_inherited = round.result.as_ref().is_some_and(|told| told.inherited.is_some());
    let marks = [
        (round.voided && !round.refunded, " (void)"),
        (round.refunded, " (given back, as its tests were mended)"),
        (is_inherited, " (the base fails too)"),
        (round.overridden, " (overridden)"),
    ];
    verdict.unwrap_or("not ended".to_owned())
        + &marks.iter().filter(|it| it.0).map(|it| it.1).join("")
}

fn declared(it: &Declaration) -> Vec<String> {
    let files = it.instructions.iter().map(|(file, kept)| match kept {
        Some(_) => format!("instructions {file}"),
        None => format!("instructions {file} (not in the commit)"),
    });
    let facts = (it.agent.iter().map(|agent| format!("agent {agent}")))
        .chain(it.model.iter().map(|model| format!("model {model}")))
        .chain([it.cost.map_or("cost unknown".to_owned(), |cost| format!("cost {cost}"))])
        .chain(files)
        .chain(
            it.sent_back
                .iter()
                .dedup_with_count()
                .map(|(count, why)| format!("sent back {} for {why}", counted(count, "time"))),
        )
        .chain(it.done.then(|| "done".to_owned()))
        .join(", ");
    let words = it.explanation.iter().map(|words| format!("    says      \"{words}\" (unchecked)"));
    [format!("    declared  {}: {facts}", short(&it.commit))].into_iter().chain(words).collect()
}

fn review(review: &Reviewed, resolutions: &BTreeMap<ClaimId, Resolution>) -> Vec<String> {
    let cost = review.cost.map_or("unknown".to_owned(), |cost| format!("{cost:.4}"));
    let concerns = resolutions.iter().map(|(claim, resolution)| {
        let since = match resolution {
            Resolution::Open => "still open".to_owned(),
            Resolution::Voided => "voided by the owner".to_owned(),
            Resolution::AcceptedIn(number) => format!("accepted in execution {number}"),
        };
        format!("              {claim} {}, {since}", review.answers[claim])
    });
    [format!("    reviewed  by {}, cost {cost}", clip(&review.model, 200))]
        .into_iter()
        .chain(concerns)
        .collect()
}

pub fn dispute(it: &RecordedDispute) -> String {
    let (Dispute { series, author, commit, text, .. }, state) =
        (&it.dispute, if it.is_answered { "answered" } else { "open" });
    format!(
        "Dispute {} ({state}), by {} in {} at {}: \"{}\"",
        it.number,
        clip(author, 200),
        clip(series, 200),
        short(commit),
        clip(text, 2000)
    )
}

pub fn round(round: &Round) -> String {
    let (observed, diff) = (&round.observed, &round.observed.diff);
    let heading = format!("Execution {}, round {}, {}:", round.execution, round.round, round.stage);
    let mut lines = vec![format!(
        "  {} {}  {}",
        style(heading).bold(),
        verdict(round),
        style(round.began.strftime("%Y-%m-%d %H:%M UTC")).dim()
    )];
    let change = match diff.files {
        0 if diff.cut => "a change that could not be read".to_owned(),
        0 => "no change".to_owned(),
        files => format!("{} +{} -{}", counted(files, "file"), diff.added, diff.removed),
    };
    let from = observed.commit_in.as_deref().map_or("nothing", short);
    let aside = if diff.from == observed.commit_in { "" } else { " against the base" };
    lines.push(format!("    observed  {from} -> {}, {change}{aside}", short(&observed.commit_out)));
    lines.extend(
        round
            .terms
            .request
            .iter()
            .map(|it| format!("    request   {} (manifest {})", it.name, it.manifest_number)),
    );
    if let Some(told) = &round.result {
        let failed = told.claims.iter().filter(|(_, status)| **status == Status::Fail);
        let failed = failed.map(|(claim, _)| claim).join(", ");
        if !failed.is_empty() {
            lines.push(format!("    failed    {failed} ({})", counted(told.cards, "card")));
        }
        lines.extend(told.review.iter().flat_map(|it| review(it, &told.resolutions)));
    }
    lines.extend(round.declared.iter().flat_map(declared));
    lines.join("\n")
}

/// The total declared cost. An unknown cost is not counted as zero: the total is then "at least".
fn cost(story: &Story) -> String {
    let costs = story.rounds.iter().flat_map(|round| &round.declared).map(|it| it.cost);
    match (costs.clone().flatten().reduce(|sum, cost| sum + cost), costs.clone().contains(&None)) {
        (None, _) => "unknown".to_owned(),
        (Some(sum), true) => format!("at least {sum:.2}"),
        (Some(sum), false) => format!("{sum:.2}"),
    }
}

fn sum(story: &Story) -> String {
    let spent = story.rounds.iter().filter(|round| round.spent).count();
    let executions = counted(story.rounds.len(), "execution");
    format!("{executions}, {} spent, declared cost {}", counted(spent, "round"), cost(story))
}

pub fn story(story: &Story) -> String {
    let mut blocks = Vec::new();
    let mut decisions = story.decisions.iter().peekable();
    let owner =
        |it: &blindgate_ledger::policy::DatedDecision| format!("  {}", decision(&it.decision));
    for part in story.rounds.chunk_by(|one, next| one.series == next.series) {
        let authors = part.iter().map(|round| clip(&round.author, 200)).unique().join(", ");
        blocks.push(format!("{}, by {authors}", style(&part[0].series).bold().underlined()));
        for each in part {
            blocks.extend(decisions.peeking_take_while(|it| it.after < each.execution).map(owner));
            blocks.push(round(each));
        }
    }
    blocks.extend(story.disputes.iter().map(|it| format!("  {}", dispute(it))));
    blocks.extend(decisions.map(owner).chain([format!("In all: {}.", sum(story))]));
    blocks.join("\n\n")
}

/// One line for each series, and then one for each override.
pub fn overview(stories: &[Story], history: &History) -> String {
    let line = |story: &Story| {
        let last = story.rounds.last()?;
        let merged = if history.is_merged(&last.series) { ", merged" } else { "" };
        Some(format!(
            "{}, by {}: {} {}{merged}; {}",
            style(clip(&last.series.name, 200)).bold(),
            clip(&last.author, 200),
            last.stage,
            verdict(last),
            sum(story)
        ))
    };
    let overrides = history.overrides.iter().map(|it| format!("{} is overridden", it.id));
    stories.iter().filter_map(line).chain(overrides).join("\n")
}

/// Says whether a commit passed a final or was overridden, with each series that judged its tree.
pub fn commit(commit: &Commit, history: &History) -> String {
    let id = short(&commit.id);
    let heading = match (history.overridden(&commit.built), history.passed_final(&commit.built)) {
        (Some(it), _) => format!(
            "{id} is overridden: {} reached the default branch without a passed final.",
            short(&it.id)
        ),
        (None, Some(it)) => {
            format!("{id} has the app that passed the final in execution {}.", it.number())
        }
        (None, None) if history.on_tree(&commit.built).next().is_none() => {
            format!("No execution has judged the app of {id}.")
        }
        (None, None) => format!("{id} has not passed a final."),
    };
    let series = history.on_tree(&commit.built).map(|it| &it.start.series.name).unique();
    [heading].into_iter().chain(series.map(|name| story(&history.story(name)))).join("\n\n")
}

/// Describes an attestation that has been verified.
pub fn attested(it: &Attested, signer: &str) -> String {
    let terms = &it.terms;
    let stamp = if terms.timestamp.is_some() { "timestamped" } else { "without a timestamp" };
    let method = it.qualification_method.and_then(Method::caveat).unwrap_or("on known defects");
    let failed = it.rounds.iter().filter(|round| round["result"]["verdict"] == "FAIL").count();
    let facts = [
        ("signer", signer.to_owned()),
        ("commit", it.commit.clone()),
        ("tree", it.tree.clone()),
        ("manifest", format!("{} (number {}, {stamp})", terms.manifest, terms.manifest_number)),
        ("qualified", format!("{method}; {} launcher, blindgate {}", terms.launcher, terms.engine)),
        ("series", it.series.to_string()),
        (
            "history",
            format!(
                "{}, of which {failed} failed; {} of the owner",
                counted(it.rounds.len(), "execution"),
                counted(it.decisions.len(), "decision")
            ),
        ),
    ];
    let known = it.known.iter().map(|known| ("known", terminal::known(known)));
    let is_overridden = it.rounds.last().is_some_and(|round| round["overridden"] == true);
    let overridden =
        is_overridden.then(|| ("overridden", "it merged without a passed final".to_owned()));
    let facts = facts
        .into_iter()
        .chain(it.request.iter().map(|it| ("request", it.to_string())))
        .chain(it.exercised.map(|it| ("lines run", it.to_string())))
        .chain(known)
        .chain(overridden)
        .map(|(name, value)| format!("  {name:10} {}\n", clip(&value, 400)))
        .join("");
    format!(
        "{facts}\n{} at the stage {}, and well signed.",
        terminal::verdict(it.verdict),
        it.stage
    )
}
