//! Tests the plan with mutants of the model.
//!
//! A mutant is the model with one small change. If no planned sequence can tell it from the
//! original, an app could have the same bug without the gate noticing. [`run`] takes a verifier and
//! its plan, needs no app, and returns a [`Report`].

mod baseline;
mod edits;
mod overreach;

use std::collections::BTreeMap;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::ClaimId;
use serde::{Deserialize, Serialize};

use crate::model::{File, MAIN, Variants};
use crate::plan::Plan;
use crate::verifier::Verifier;
use baseline::{Baseline, Fate};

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
    /// Its file, if that is not `model.star`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: usize,
    pub change: String,
    /// The author's reason why no app could tell the difference.
    pub equivalent: Option<String>,
}

impl Survivor {
    fn new(file: &File, line: usize, change: String) -> Self {
        let equivalent = excuse(&file.source, line, &change);
        Self { file: Some(file.name.clone()).filter(|it| it != MAIN), line, change, equivalent }
    }

    /// Its line as an editor names it, such as `model.star:12`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.as_deref().unwrap_or(MAIN), self.line)
    }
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
    let Verifier { model, contract, .. } = verifier;
    if !contract.has_service() {
        return Ok(Report::default());
    }
    let baseline = Baseline::of(verifier, plan)?;
    let mut report = Report::default();
    let mut variants = Variants::of(model, contract)?;
    for (file, edit) in edits::all(&model.files)? {
        report.total += 1;
        let Ok((mutant, changed)) = variants.with(&file.name, &edit.span, &edit.text) else {
            report.crashed += 1;
            continue;
        };
        match baseline.fate(&mutant, changed.as_deref()) {
            Fate::Crashed => report.crashed += 1,
            Fate::Killed(claims) => {
                claims.into_iter().for_each(|claim| *report.killed.entry(claim).or_default() += 1)
            }
            Fate::Survived => report.survivors.push(Survivor::new(file, edit.line, edit.change)),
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
    for mutant in
        overreach::spreads(model, &baseline).into_iter().chain(overreach::targets(model, &baseline))
    {
        report.total += 1;
        let (file, line) = model.files.locate(mutant.line);
        match mutant.killer {
            Some(claim) => *report.killed.entry(claim).or_default() += 1,
            None => report.survivors.push(Survivor::new(file, line, mutant.change)),
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests;
