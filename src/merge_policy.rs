//! This module decides when a change gets its blind final, and when it may merge.
//!
//! These are pure rules. They know nothing of GitHub, which only shows what they decide.

use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use blindgate_feedback::standing::Hold;

/// What the policy needs to know of a change.
#[derive(Clone, Copy)]
pub struct Proposal {
    /// Whether it has the newest commit of its base, so that what was judged is what would merge.
    pub contains_base: bool,
    /// Whether its author has yet to offer it for a merge.
    pub is_draft: bool,
}

/// What the gate does after the latest result of a change.
pub enum NextStep {
    /// The result stands as it is.
    Report,
    /// The change has passed, but is behind its base or is still a draft.
    Wait(Hold),
    PlayFinal,
}

/// Whether a change may merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    Allowed,
    /// Nothing is wrong, but the final has yet to be played.
    NotYet,
    Blocked,
}

/// The step after a result with this verdict, at this stage.
pub fn next_step(verdict: Option<Verdict>, stage: Stage, proposal: Proposal) -> NextStep {
    match stage {
        _ if verdict != Some(Verdict::Pass) => NextStep::Report,
        _ if !proposal.contains_base => NextStep::Wait(Hold::Behind),
        Stage::Final => NextStep::Report,
        _ if proposal.is_draft => NextStep::Wait(Hold::Draft),
        _ => NextStep::PlayFinal,
    }
}

/// Only a passed final that nothing holds back allows a merge.
pub fn merge(verdict: Verdict, stage: Stage, hold: Option<&Hold>) -> Merge {
    match (verdict, stage, hold) {
        (Verdict::Pass, Stage::Final, None) => Merge::Allowed,
        (Verdict::Pass, _, Some(Hold::Draft)) => Merge::NotYet,
        _ => Merge::Blocked,
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn only_a_passed_round_that_is_up_to_date_and_no_draft_gets_a_final_and_only_that_merges() {
        let verdicts = [Verdict::Pass, Verdict::Fail, Verdict::NoVerdict];
        for (verdict, stage, contains_base, is_draft) in
            iproduct!(verdicts, [Stage::System, Stage::Final], [true, false], [true, false])
        {
            let step = next_step(Some(verdict), stage, Proposal { contains_base, is_draft });
            let is_current_pass = verdict == Verdict::Pass && contains_base;
            let is_final = stage == Stage::Final;
            assert_eq!(
                matches!(step, NextStep::PlayFinal),
                is_current_pass && !is_final && !is_draft
            );
            let hold = if let NextStep::Wait(hold) = &step { Some(hold) } else { None };
            let merge = merge(verdict, stage, hold);
            assert_eq!(merge == Merge::Allowed, is_current_pass && is_final);
            assert_eq!(merge == Merge::NotYet, is_current_pass && !is_final && is_draft);
        }
    }
}
