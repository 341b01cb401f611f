//! Turns a seed into one run without a model, on the simulated notebooks.
//!
//! Each of their bugs shows whenever its request comes, so an app with one must never pass.

use std::sync::Arc;

use blindgate_base::random::{Dice, Seed};
use blindgate_base::source::{BadInput, Source};
use blindgate_contract::evidence::Verdict;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::host::Host;
use blindgate_engine::{Candidate, Jobs, Options, Stop};
use blindgate_oracle::model::Model;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::{Bank, Verifier};
use blindgate_simulator::{Mishap, Notebooks, Simulation, block_on};
use blindgate_testkit::repository;

use crate::Report;

const CONTRACT: &str = "tests/integration/fixtures/notebooks/public";
const SAME: &str =
    "  - {id: SAME, severity: major, promise: It is as it was., checks: [equivalence]}\n";

/// The last two break no law, and only differ from the reference.
const BUGS: [&str; 12] = [
    "forgets_edits",
    "read_burns",
    "skips_a_row",
    "ignores_keys",
    "any_note",
    "takes_no_lock",
    "two_commits",
    "ignores_lost_commit",
    "forgets_at_start",
    "never_recovers",
    "keeps_spaces",
    "random_rank",
];

pub fn play(seed: u64) -> Result<Report, BadInput> {
    let dice = &mut Dice::new(&Seed(format!("inferred {seed}")));
    let is_compared = dice.percent(30);
    let bug =
        dice.percent(50).then(|| BUGS[dice.below(BUGS.len() - if is_compared { 0 } else { 2 })]);
    let read = |name: &str, more: &str| {
        let source = Source::read(&repository().join(CONTRACT).join(name))?;
        Ok::<_, BadInput>(Source::new(
            name,
            &format!("{}{}", source.text, if is_compared { more } else { "" }),
        ))
    };
    let (claims, deployment) =
        (read("claims.yaml", SAME)?, read("deployment.yaml", "compare: reference\n")?);
    let contract = Contract::parse(&claims, &deployment, &read("openapi.yaml", "")?)?;
    let model = Model::none(&contract)?;
    let verifier = Arc::new(Verifier::of(contract, model));
    let plan = Arc::new(Plan::new(&verifier, &Bank::numbered(seed as _))?);

    let mut simulation = Simulation::new(Notebooks, seed);
    for _ in 0..dice.below(3) {
        let mishap = [Mishap::LostRequest, Mishap::LostAnswer, Mishap::Stall][dice.below(3)];
        simulation = simulation.with_mishap(mishap, [100, 2000, 8000][dice.below(3)]);
    }
    let (host, app): (Arc<dyn Host>, _) =
        (Arc::new(simulation.clone()), Candidate::Built(Ok(Arc::new(simulation.clone()))));
    let variables = Variables::from([("QUIRK".to_owned(), bug.unwrap_or("other_ids").to_owned())]);
    let options = Options {
        variables: &variables,
        reference: Some(&app),
        jobs: if dice.percent(20) { Jobs::TWO } else { Jobs::ONE },
        stop: Stop::AfterPlay,
        ..Options::new(&host)
    };
    let evidence =
        block_on(blindgate_engine::run(&verifier, &plan, &app, options)).ok().map(|it| it.evidence);
    let (verdict, mishaps) = (evidence.as_ref().map(|it| it.gate.verdict), simulation.mishaps());
    let fault = match (verdict, bug) {
        (None, _) => Some("it was not played"),
        (Some(Verdict::Fail), None) => Some("a correct app failed without a model"),
        (Some(Verdict::Pass), Some(_)) => Some("an app with a bug passed without a model"),
        (Some(Verdict::NoVerdict), _) if mishaps.is_empty() => {
            Some("no verdict without a model, and no mishap")
        }
        _ => None,
    };
    let names = ["runs".to_owned(), "runs without a model".to_owned()].into_iter();
    let names = names.chain(is_compared.then(|| "runs against a reference".to_owned()));
    let names = names.chain(verdict.map(|it| format!("verdict {it} without a model")));
    let story = format!(
        "{}\n{}\nbug: {bug:?}, mishaps: {mishaps:?}",
        simulation.requests().join("\n"),
        serde_json::json!(evidence)
    );
    Ok(Report { counts: names.map(|it| (it, 1)).collect(), fault, story })
}
