//! This module renders evidence, cards and replays as text for a terminal.

use blindgate_base::text::{clip, counted, quoted};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::evidence::{
    Card, Evidence, KnownFinding, Occurrence, Opinion, Status, Verdict,
};
use blindgate_contract::transcript::{Ending, Transcript};
use console::{StyledObject, style};
use itertools::Itertools;

/// The most lines on what was not checked.
const MAX_GAPS: usize = 20;
const UNPROVEN: &str =
    "no solution or candidate has passed this test yet; if it is wrong, dispute it";

fn status(status: Status) -> StyledObject<String> {
    let text = style(format!("{:12}", status.to_string()));
    match status {
        Status::Pass => text.green(),
        Status::Fail => text.red().bold(),
        Status::Known | Status::Inconclusive | Status::Error => text.yellow(),
        Status::Skipped => text.dim(),
    }
}

pub fn verdict(verdict: Verdict) -> StyledObject<String> {
    let text = style(verdict.to_string().replace('_', " ")).bold();
    match verdict {
        Verdict::Pass => text.green(),
        Verdict::Fail => text.red(),
        Verdict::NoVerdict => text.yellow(),
    }
}

pub(crate) fn own_output(output: &str) -> Option<String> {
    (!output.is_empty()).then(|| format!("\nThe app's own output ends:\n{}", quoted(output)))
}

pub(crate) fn heading(number: usize, card: &Card) -> StyledObject<String> {
    style(format!("Card {number}: {} ({})", card.claim_id, card.severity)).bold()
}

/// A card's body, without colour.
pub fn card(card: &Card) -> String {
    let mut lines = (1..)
        .zip(&card.counterexample)
        .map(|(number, step)| format!("{number:>4}. {step}"))
        .collect_vec();
    lines.extend((!lines.is_empty()).then(String::new));
    lines.push(format!("  expected  {}", card.expected));
    lines.push(format!("  observed  {}", card.observed));
    lines.extend(
        card.reproduced.map(|again| format!("  again     {} of {} times", again.times, again.of)),
    );
    lines.extend(card.also.iter().map(|it| match it.operations.as_slice() {
        [] => format!("  also      {}", it.claim_id),
        operations => {
            format!("  also      {} at {}", it.claim_id, clip(&operations.join(", "), 600))
        }
    }));
    lines.extend(card.unproven.then(|| format!("  unproven  {UNPROVEN}")));
    lines.extend((!card.seed.is_empty()).then(|| format!("  seed      {}", card.seed)));
    if !card.no_room_for.is_empty() {
        lines.push(format!(
            "\n  No card has room for {}, which failed too.",
            card.no_room_for.iter().join(", ")
        ));
    }
    lines.join("\n")
}

pub fn evidence(evidence: &Evidence) -> String {
    let width = evidence.claims.iter().map(|claim| claim.id.as_ref().len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for claim in &evidence.claims {
        let activations = if claim.activations == 0 {
            String::new()
        } else {
            format!("{:>7} activations", claim.activations)
        };
        let line = format!(
            "  {} {:width$}  {:8} {activations}",
            status(claim.status),
            claim.id,
            claim.severity.to_string()
        );
        lines.push(line.trim_end().to_owned());
        lines
            .extend(claim.doubts.iter().map(|doubt| format!("  {:14} {}", "", style(doubt).dim())));
    }
    lines.extend(own_output(&evidence.build_output));
    for (number, each) in (1..).zip(&evidence.cards) {
        let claim = evidence.claims.iter().find(|claim| claim.id == each.claim_id);
        let promise = claim.map(|claim| clip(claim.promise.trim(), 400)).unwrap_or_default();
        lines.push(format!(
            "\n{}\n{}\n\n{}",
            heading(number, each),
            style(promise).dim(),
            card(each)
        ));
    }
    if let Some(review) = &evidence.review {
        let accepted = review.findings.len() - review.concerns().count();
        lines.push(format!(
            "\nThe reviewer, {}, accepts {accepted} of {}.",
            clip(&review.model, 200),
            counted(review.findings.len(), "requirement")
        ));
        lines.extend(review.concerns().map(concern));
    }
    lines.push(String::new());
    lines.extend(extent(evidence).iter().map(|line| style(line).dim().to_string()));
    lines.extend(evidence.known.iter().map(|it| format!("Known: {}", known(it))));
    for entry in &evidence.quarantined {
        lines.push(format!(
            "Quarantined: {} got {}, which did not come again.",
            entry.claim, entry.observed
        ));
    }
    let caveat = evidence.qualification.as_ref().and_then(|it| it.method.caveat());
    lines.extend(caveat.map(|it| format!("The verifier was qualified {it}.")));
    if let Some(totals) = evidence.totals.as_ref().filter(|totals| totals.requests > 0) {
        lines.push(format!(
            "{} requests in {:.1} s: {} sequences, {} races, {} faults.",
            totals.requests, totals.seconds, totals.sequences, totals.races, totals.faults
        ));
    }
    let verdict = verdict(evidence.gate.verdict);
    let trial = if evidence.trial { " (trial)" } else { "" };
    lines.push(format!("{verdict}{trial}: {}", clip(&evidence.gate.reason, 1000)));
    lines.join("\n")
}

/// Says which oracle stood behind each operation, and what was not checked.
pub(crate) fn extent(evidence: &Evidence) -> Vec<String> {
    let headings = [
        (Some(Oracle::Model), "Judged by the model"),
        (Some(Oracle::Reference), "Compared with the reference"),
        (Some(Oracle::Law), "Judged by the laws, without a model"),
        (Some(Oracle::Schema), "Judged only by the description"),
        (None, "Not judged"),
    ];
    let mut lines = Vec::from_iter(headings.into_iter().filter_map(|(oracle, heading)| {
        let names = evidence
            .operations
            .iter()
            .filter(|(_, it)| **it == oracle)
            .map(|(name, _)| name)
            .join(", ");
        (!names.is_empty()).then(|| format!("{heading}: {}", clip(&names, 1000)))
    }));
    lines.extend(
        evidence
            .request
            .iter()
            .map(|it| format!("Judged by the request {}", clip(&it.to_string(), 400))),
    );
    lines.extend((!evidence.guards.is_empty()).then(|| {
        format!("Guarded by the merged requests: {}", clip(&evidence.guards.join(", "), 1000))
    }));
    lines.extend(evidence.exercised.map(|it| format!("Changed lines that ran: {it}")));
    let gaps = &evidence.not_checked;
    lines.extend(gaps.iter().take(MAX_GAPS).map(|gap| format!("Not checked: {}", clip(gap, 300))));
    lines.extend(
        (gaps.len() > MAX_GAPS).then(|| {
            format!("Not checked: {} more, which the evidence lists", gaps.len() - MAX_GAPS)
        }),
    );
    lines
}

pub fn known(it: &KnownFinding) -> String {
    let state = match it.state {
        Occurrence::Seen => "still occurs",
        Occurrence::Gone => "no longer occurs, so its entry can go",
        Occurrence::Unknown => "was not seen before the run ended",
        Occurrence::Expired => "has expired, and blocks again",
    };
    format!(
        "{} at {} {state} (until {}: {})",
        it.claim,
        clip(&it.operation, 100),
        it.until,
        clip(it.reason.trim(), 300)
    )
}

pub(crate) fn concern(it: &Opinion) -> String {
    format!("  {} is {}: {}", it.claim, it.answer, clip(&it.reason, 700))
}

pub fn replay(transcript: &Transcript) -> String {
    let mut lines = Vec::new();
    for line in &transcript.lines {
        lines.push(style(format!("# {}", clip(&line.what, 100_000))).bold().to_string());
        for (curl, reply) in &line.exchanges {
            lines.extend(curl.iter().map(|curl| clip(curl, 100_000)));
            lines.push(style(format!("# -> {reply}")).dim().to_string());
        }
    }
    lines.push(match &transcript.ending {
        Ending::Fixed if transcript.rounds > 1 => format!(
            "\n# {}: the violation did not come again in {} rounds",
            style("FIXED").green().bold(),
            transcript.rounds
        ),
        Ending::Fixed => format!(
            "\n# {}: the card's steps no longer show the violation",
            style("FIXED").green().bold()
        ),
        Ending::Undecided(why) => {
            format!("\n# {}: {}", style("UNDECIDED").yellow().bold(), clip(why, 300))
        }
        Ending::StillFails { expected, observed } => format!(
            "\n# {}\n#   expected  {}\n#   observed  {}",
            style("STILL FAILS").red().bold(),
            clip(expected, 600),
            clip(observed, 300)
        ),
    });
    lines.join("\n")
}
