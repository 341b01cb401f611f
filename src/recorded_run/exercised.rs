//! This module works out which of a change's lines the checks of a run have executed.

use std::path::PathBuf;

use blindgate_base::failure::Failure;
use blindgate_contract::evidence::{Exercised, Verdict};
use blindgate_contract::step::Stage;
use blindgate_contract::{Contract, is_code};
use blindgate_engine::Outcome;
use blindgate_ledger::git::Change;
use blindgate_oracle::suite::coverage::Lines;
use itertools::Itertools;

/// The lines of source code that `change` has added or changed since the tree `base`, apart from its tests.
pub async fn changed_code(
    change: &Change,
    base: &str,
    contract: &Contract,
) -> Result<Lines, Failure> {
    let mut changed = change.changed_lines(base).await?;
    changed.retain(|file, _| is_code(file) && !contract.is_test_file(file));
    Ok(changed)
}

/// Holds the run's coverage against the `changed` lines of an app with these `files`. A passed final's
/// evidence gets the rounded figures. Returns the exact ones and the lines that did not run, for the owner.
pub(super) fn measure(
    changed: &Lines,
    files: &[PathBuf],
    Outcome { evidence, private }: &mut Outcome,
) -> String {
    let (hidden, mut all) =
        (private.hidden_coverage.within(files), private.declared_coverage.within(files));
    all.join(&hidden);
    // The app's own word must not shrink the hidden tests' task.
    let (for_hidden, for_all) = (hidden.runnable(changed), all.runnable(changed));
    let count = |lines: &Lines| lines.values().map(|it| it.len()).sum::<usize>();
    let (unrun, total) = (all.unrun(&for_all), count(&for_all));
    if all.is_empty() || total == 0 {
        return String::new();
    }
    let by_hidden = count(&for_hidden) - count(&hidden.unrun(&for_hidden));
    let by_all = total - count(&unrun);
    if evidence.stage == Stage::Final && evidence.gate.verdict == Verdict::Pass {
        let tens = |part: usize, whole: usize| (10 * part).checked_div(whole).unwrap_or(0) * 10;
        let by_hidden_tests = (!hidden.is_empty()).then(|| tens(by_hidden, count(&for_hidden)));
        evidence.exercised = Some(Exercised { by_hidden_tests, declared: tens(by_all, total) });
    }
    let lines = unrun.iter().map(|(file, lines)| {
        format!("\nNo test ran these lines of {}: {}", file.display(), lines.iter().join(", "))
    });
    format!(
        "Of {total} changed lines, the hidden tests ran {by_hidden}, and {by_all} with what the app declares.{}",
        lines.format("")
    )
}
