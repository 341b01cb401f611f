//! This module says where a commit stands after a run. The comment and `feedback.json` are both made from that.

use blindgate_base::failure::Failure;
use blindgate_base::text::counted;
use blindgate_contract::evidence::{Evidence, Verdict};
use blindgate_contract::step::Stage;

use crate::terminal;

pub const UNCHANGED: &str = "Only ignored paths have changed, so there is nothing to judge";

/// Where a pull request stands after a run: its evidence, and what the ledger says about it.
pub struct Standing {
    pub evidence: Evidence,
    pub rounds_left: usize,
    /// Whether the gate only observes, and so blocks nothing.
    pub is_observed: bool,
    /// Whether the result comes from another commit that differs only in ignored paths.
    pub is_borrowed: bool,
    pub hold: Option<Hold>,
    /// Whether the verifier, the engine or the machine broke in a round.
    pub broke: bool,
    /// The numbers of the series' disputes that the owner has not answered yet.
    pub disputes: Vec<usize>,
    /// A sentence that says how the run was recorded in the ledger.
    pub record: String,
}

/// The reason why a commit that passed its round has no final yet.
pub enum Hold {
    Draft,
    /// The head lacks commits of its base.
    Behind,
    /// The final was refused, or gave no result.
    Stopped(Failure),
}

impl Standing {
    /// The standing when the gate only observes. `withheld` says why the evidence has lost its cards, if it has.
    pub fn observed(evidence: Evidence, rounds_left: usize, withheld: Option<&str>) -> Self {
        let withheld =
            withheld.map(|why| format!(" It shows no cards, since {why}.")).unwrap_or_default();
        let record = format!("The gate only observes, so this blocks nothing.{withheld}");
        Self {
            evidence,
            rounds_left,
            is_observed: true,
            is_borrowed: false,
            hold: None,
            broke: false,
            disputes: Vec::new(),
            record,
        }
    }

    /// A one-line title. It contains no text that came from the app.
    pub fn title(&self) -> String {
        let evidence = &self.evidence;
        let request = evidence.request.as_ref().map(|it| format!(" (request {})", it.name));
        self.outcome() + &request.unwrap_or_default()
    }

    fn outcome(&self) -> String {
        let evidence = &self.evidence;
        match (evidence.gate.verdict, &self.hold, evidence.stage) {
            _ if evidence.is_held() => "The final waits for the owner's ruling".into(),
            _ if evidence.inherited.is_some() => "No verdict, since the base fails too".into(),
            (_, Some(Hold::Draft), _) => {
                "Passed; mark the pull request ready for the blind final".into()
            }
            (_, Some(Hold::Behind), _) => "Passed, but behind its base; update the branch".into(),
            (_, Some(Hold::Stopped(_)), _) => "Passed, but has no blind final".into(),
            (Verdict::Pass, None, Stage::Final) => format!("Passed the {}", evidence.final_name()),
            (Verdict::Pass, None, _) => "Passed".into(),
            (Verdict::Fail, None, Stage::Final) => format!("Failed the {}", evidence.final_name()),
            (Verdict::Fail, None, _) if evidence.review.is_some() => "Failed the review".into(),
            (Verdict::Fail, None, _) if evidence.cards.is_empty() => "Failed".into(),
            (Verdict::Fail, None, _) => {
                format!("Failed, with {}", counted(evidence.cards.len(), "card"))
            }
            (Verdict::NoVerdict, None, _) => "No verdict".into(),
        }
    }

    pub(crate) fn open_disputes(&self) -> String {
        self.disputes
            .iter()
            .map(|number| format!(" Dispute {number} waits for the verifier's owner."))
            .collect()
    }

    /// The standing as plain text, for a terminal or a log.
    pub fn text(&self) -> String {
        format!("{}\n{}{}", terminal::evidence(&self.evidence), self.record, self.open_disputes())
    }
}
