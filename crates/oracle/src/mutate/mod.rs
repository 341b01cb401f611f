//! Tests the plan with mutants of the model.
//!
//! A mutant is the model with one small change. If no planned sequence can tell it from the
//! original, an app could have the same bug without the gate noticing. [`run`] takes a verifier and
//! its plan, needs no app, and returns a [`Report`].

mod baseline;
mod edits;

use std::collections::BTreeMap;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::ClaimId;
use serde::{Deserialize, Serialize};

use baseline::{Baseline, Fate};

use crate::model::Model;
use crate::plan::Plan;
use crate::verifier::Verifier;

/// What became of all the mutants of a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub total: usize,
    /// How many mutants each claim killed. A kill counts for the claim of the step, and for that of
    /// the read at which the difference showed.
    pub killed: BTreeMap<ClaimId, usize>,
    /// Mutants that throw. They are told apart, but show nothing about any claim.
    pub crashed: usize,
    pub survivors: Vec<Survivor>,
}

/// A mutant that no planned sequence tells from the model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Survivor {
    pub line: usize,
    pub change: String,
    /// The author's reason why no app could tell the difference.
    pub equivalent: Option<String>,
}

/// The reason in a comment `# equivalent(CHANGE): REASON` on `line`, or in the comments above it.
fn excuse(source: &Source, line: usize, change: &str) -> Option<String> {
    let above =
        (1..line).rev().map(|number| source.line(number)).take_while(|text| text.starts_with('#'));
    let mark = format!("equivalent({change}):");
    let reason = |text: &str| {
        Some(text.split_once(&mark)?.1.trim().to_owned()).filter(|reason| !reason.is_empty())
    };
    [source.line(line)].into_iter().chain(above).find_map(reason)
}

/// Makes every mutant of the verifier's model, and plays `plan` on each.
pub fn run(verifier: &Verifier, plan: &Plan) -> Result<Report, BadInput> {
    let (source, contract) = (&verifier.model.source, &verifier.contract);
    if !contract.has_service() {
        return Ok(Report::default());
    }
    let baseline = Baseline::of(verifier, plan)?;
    let mut report = Report::default();
    for edit in edits::all(source)? {
        report.total += 1;
        let Ok(mutant) = Model::load(&edit.apply(source), contract) else {
            report.crashed += 1;
            continue;
        };
        match baseline.fate(&mutant) {
            Fate::Crashed => report.crashed += 1,
            Fate::Killed(claims) => {
                claims.into_iter().for_each(|claim| *report.killed.entry(claim).or_default() += 1)
            }
            Fate::Survived => {
                let equivalent = excuse(source, edit.line, &edit.change);
                report.survivors.push(Survivor {
                    line: edit.line,
                    change: edit.change,
                    equivalent,
                });
            }
        }
        // A claim that only an invariant serves has no branch to kill a mutant with, so the
        // invariant itself must object to one.
        for (index, rule) in verifier.model.invariants.iter().enumerate() {
            let has_branch = verifier.model.sites.iter().any(|site| site.claim == rule.claim);
            if !has_branch
                && !report.killed.contains_key(&rule.claim)
                && baseline.breaks_rule(&mutant, index)
            {
                report.killed.insert(rule.claim.clone(), 1);
            }
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests;
