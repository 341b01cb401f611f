//! This module writes the pull request's comment in Markdown. The same text is the summary of the
//! check run and of the workflow step.

use blindgate_base::failure::Failure;
use blindgate_base::text::{clip, counted};
use blindgate_contract::evidence::{Oracle, Status, Verdict};
use blindgate_contract::step::Stage;
use blindgate_github::api::COMMENT_LIMIT;
use blindgate_github::markdown::{block, fit, inline};
use itertools::Itertools;

use crate::log::FOR_THE_OWNER;
use crate::standing::{Hold, Standing, UNCHANGED};
use crate::summary::{Feedback, Next};
use crate::terminal;

/// The bytes of a comment that are kept for the feedback that a program reads.
const FEEDBACK_BYTES: usize = 24_000;

/// The workflow run that a comment is from.
pub struct WorkflowRun<'a> {
    pub url: &'a str,
    /// The name of the artifact that holds its evidence.
    pub artifact: &'a str,
}

impl Standing {
    /// What to do now. `next` is the same in a word.
    fn next_step(&self, next: Next) -> &'static str {
        let evidence = &self.evidence;
        match (next, &self.hold) {
            _ if evidence.inherited.is_some() => FOR_THE_OWNER,
            (_, Some(Hold::Draft)) => "Mark the pull request ready for review.",
            (_, Some(Hold::Behind)) => "Update the branch.",
            (Next::Done, _) if self.is_observed => "Nothing.",
            (Next::Done, _) => "The gate lets it merge.",
            (Next::Stop, _)
                if evidence.stage == Stage::Final && evidence.gate.verdict == Verdict::Fail =>
            {
                "Ask the verifier's owner. A final shows no cards, and stands."
            }
            (Next::Stop, _) if self.broke => {
                "Run the job again. If it breaks again, tell the verifier's owner."
            }
            (Next::Stop, _) => "Ask the verifier's owner. Another commit does not help.",
            (Next::Mend, _) if evidence.cards.is_empty() => "Mend what is named below, and push.",
            (Next::Mend, _) => "Mend what the cards show, and push.",
        }
    }

    fn head(&self, next: Next) -> String {
        let evidence = &self.evidence;
        let mut head =
            format!("### blindgate: {}\n\n**Next:** {}", self.title(), self.next_step(next));
        if evidence.stage < Stage::Final && evidence.inherited.is_none() {
            head += &format!(" **{} left.**", counted(self.rounds_left, "round"));
        }
        head += &format!("\n\n{}.", inline(&evidence.gate.reason));
        if self.is_observed {
            head += &format!(" {}", inline(&self.record));
        }
        if let Some(it) = evidence.execution.as_ref().filter(|_| self.is_borrowed) {
            head += &format!(
                " Apart from ignored paths, this commit has the files of {}, which was judged.",
                inline(&it.commit)
            );
        }
        if let Some(caveat) = evidence.qualification.as_ref().and_then(|it| it.method.caveat()) {
            head += &format!(" The verifier was qualified {caveat}.");
        }
        if let Some(request) = &evidence.request {
            head += &format!(" The request's tests were qualified {}.", request.qualification);
        }
        head += &self.open_disputes();
        if let Some(Hold::Stopped(failure)) = &self.hold {
            head += &block(&failure.to_string());
        }
        head + "\n"
    }

    /// The comment's sections, most important first, since the last are dropped if it is too long.
    fn parts(&self, run: &WorkflowRun<'_>) -> Vec<String> {
        let evidence = &self.evidence;
        let cards = (1..).zip(&evidence.cards).map(|(number, card)| {
            let claim = evidence.claims.iter().find(|claim| claim.id == card.claim_id);
            let title = format!(
                "<b>Card {number}: {}</b> ({}): {}",
                inline(card.claim_id.as_ref()),
                card.severity,
                inline(&clip(claim.map_or("", |claim| claim.promise.trim()), 300))
            );
            let id = run.url.rsplit('/').next().unwrap_or_default();
            let replay = format!(
                "gh run download {id} --name {} --dir blindgate-out/{id}\nblindgate replay blindgate-out/{id}/evidence.json --card {number}",
                run.artifact
            );
            let has_steps = evidence.replays.get(number - 1).is_some_and(|it| it.oracle != Oracle::Test);
            let replay = has_steps.then(|| format!("\nTo play it again on your checkout:{}", block(&replay)));
            folded(&title, &(block(&terminal::card(card)) + &replay.unwrap_or_default()))
        });
        let mut parts = cards.collect_vec();
        let concerns = evidence.review.iter().flat_map(|it| it.concerns());
        parts.extend(concerns.map(|it| {
            format!(
                "\n#### The reviewer on {}: {}{}",
                inline(it.claim.as_ref()),
                it.answer,
                block(&it.reason)
            )
        }));
        if !evidence.known.is_empty() {
            let lines = evidence.known.iter().map(terminal::known).join("\n");
            parts.push(format!("\n#### Known findings{}", block(&lines)));
        }
        if !evidence.build_output.is_empty() {
            parts.push(folded("The end of the app's own output", &block(&evidence.build_output)));
        }
        let extent = terminal::extent(evidence);
        if !extent.is_empty() {
            let lines = extent
                .iter()
                .map(|line| format!("- {}\n", inline(&line.replace('`', ""))))
                .join("");
            parts.push(folded("What was and was not tried", &format!("\n\n{lines}")));
        }
        if !evidence.claims.is_empty() {
            let rows = evidence.claims.iter().sorted_by_key(|claim| claim.status == Status::Pass);
            let rows = rows.map(|claim| {
                let (id, doubts) = (inline(claim.id.as_ref()), inline(&claim.doubts.join("; ")));
                format!(
                    "| {id} | {} | {} {doubts} | {} |\n",
                    claim.severity, claim.status, claim.activations
                )
            });
            let table = "\n\n| claim | severity | status | activations |\n|---|---|---|--:|\n";
            let passed =
                evidence.claims.iter().filter(|claim| claim.status == Status::Pass).count();
            let title = format!("{passed} of {} passed", counted(evidence.claims.len(), "claim"));
            parts.push(folded(&title, &(table.to_owned() + &rows.collect::<String>())));
        }
        parts
    }
}

fn folded(title: &str, body: &str) -> String {
    format!("\n<details><summary>{title}</summary>{body}\n</details>\n")
}

fn tail(commit: &str, execution: &str, run_url: &str) -> String {
    format!(
        "\n<sub>Commit {}{execution} · [the run and its evidence]({run_url})</sub>\n",
        inline(commit)
    )
}

/// The comment for a change that touches only ignored paths.
pub fn unchanged(commit: &str, run_url: &str) -> String {
    let why = "`public-spec/build.yaml` lists them. They are removed before every build, so they cannot affect the app.";
    let feedback = Feedback::unchanged(commit).hidden(FEEDBACK_BYTES);
    format!("### blindgate: {UNCHANGED}\n\n{why}\n{}{feedback}", tail(commit, "", run_url))
}

/// The whole comment, cut to GitHub's limit. For a failure, it says why nothing was judged.
pub fn page(standing: Result<&Standing, &Failure>, commit: &str, run: &WorkflowRun<'_>) -> String {
    let feedback = Feedback::new(commit, standing);
    let (head, parts, execution) = match standing {
        Ok(standing) => (
            standing.head(feedback.next),
            standing.parts(run),
            standing.evidence.execution.as_ref(),
        ),
        Err(failure) => {
            (format!("### blindgate: Not judged{}", block(&failure.to_string())), Vec::new(), None)
        }
    };
    let execution = execution.map(|it| format!(" · execution {}", it.number)).unwrap_or_default();
    let tail = tail(commit, &execution, run.url) + &feedback.hidden(FEEDBACK_BYTES);
    fit(&head, &parts, &tail, COMMENT_LIMIT, |count| {
        format!("\n{} left out for lack of room; the evidence has all.\n", counted(count, "part"))
    })
}
