//! `blindgate check`

use std::path::PathBuf;

use itertools::Itertools;

use super::{Exit, Failure};
use crate::bundle::{Bundle, STOPPING_RULES};
use crate::plan::Plan;
use crate::protocol::Rules;
use crate::report;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The folder with public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let bundle = Bundle::load(&args.verifier)?;
    let (model, plan) = (&bundle.model, Plan::new(&bundle, &bundle.feedback)?);
    Rules::parse(Source::read_optional(&args.verifier.join(STOPPING_RULES))?.as_ref())?;
    let claims = bundle.contract.claims.iter().count();
    let (operations, branches, sql) = (model.operations.len(), model.sites.len(), bundle.sql.len());
    let mut parts = vec![format!("{claims} claims")];
    if bundle.contract.has_service() {
        parts.push(format!("{operations} operations, {branches} branches, {sql} SQL invariants"));
    }
    if let Some(it) = &bundle.acceptance {
        let held_back = it.tests.iter().filter(|test| test.held_back).count();
        parts.push(format!("{} hidden tests, {held_back} of them held back", it.tests.len()));
    }
    report::say(&parts.join(", "));
    for batch in plan.sequences.chunk_by(|a, b| a.probe == b.probe) {
        let steps: usize = batch.iter().map(|sequence| sequence.steps.len()).sum();
        report::say(&format!(
            "  {:14} {:>5} sequences {steps:>6} steps",
            batch[0].probe.to_string(),
            batch.len()
        ));
    }
    let problem = |(goal, need): (&crate::plan::Goal, &crate::plan::Need)| {
        Some(format!("{}: {}", need.claim, goal.why_unreachable(model)?))
    };
    let problems = plan.goals.iter().filter_map(problem).collect_vec();
    report::say(&if problems.is_empty() {
        "Every claim can be activated.".to_owned()
    } else {
        problems.join("\n")
    });
    Ok(if problems.is_empty() { Exit::Pass } else { Exit::BadInput })
}
