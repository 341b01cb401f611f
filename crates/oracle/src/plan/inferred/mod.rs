//! Plans the probes of operations without a model. Their steps depend on what the live app takes, so each is
//! planned as one open sequence. [`Search`] tries requests until each operation succeeds, and the other modules
//! build sequences on the ways that it has found.

mod cases;
pub mod disturbances;
mod isolation;
mod lists;
mod observers;
mod scene;
mod search;
mod variants;
mod walk;

use std::sync::Arc;

use blindgate_base::random::{Dice, Seed};
use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::step::{Ask, Probe, Step};
use blindgate_contract::{Check, Law, Reset};

use super::{Planner, ReadBacks, media_types};
use crate::verifier::Verifier;

pub use cases::cases;
pub(super) use isolation::takes_a_tenants_id;
pub use scene::Ways;
pub use search::Search;
pub use walk::{WALK_STEPS, Walker};

/// Whether the operation `name`, which has no model, may be sent a request that it would carry out.
pub(super) fn may_send(Verifier { contract, model, .. }: &Verifier, name: &str) -> bool {
    let deployment = &contract.deployment;
    // Nothing would undo a write, and the model would not know of it.
    let misleads = !contract.is_read(name)
        && matches!(deployment.reset, Reset::Never)
        && !model.operations.is_empty();
    let is_wanted = deployment.infer.as_ref().is_some_and(|it| it.skip.iter().all(|it| it != name));
    is_wanted && !misleads && !deployment.is_ours(name)
}

/// Each operation that has no model and is not the gate's own, with whether it is sent.
fn unmodelled(verifier: &Verifier) -> impl Iterator<Item = (&String, bool)> {
    let (deployment, all) =
        (&verifier.contract.deployment, verifier.contract.api.operations.iter());
    let all = all.filter(|it| {
        !verifier.model.operations.contains_key(it.0.as_str()) && !deployment.is_ours(it.0)
    });
    all.map(|(name, operation)| {
        (
            name,
            may_send(verifier, name)
                && (deployment.full_inference().is_some() || operation.sample().is_some()),
        )
    })
}

/// The operations that are judged without a model.
pub fn operations(verifier: &Verifier) -> impl Iterator<Item = Arc<str>> {
    unmodelled(verifier).filter(|it| it.1).map(|it| it.0.as_str().into())
}

/// The operations that have no model, and are not sent either.
pub fn unsent(verifier: &Verifier) -> impl Iterator<Item = &String> {
    unmodelled(verifier).filter(|it| !it.1).map(|it| it.0)
}

/// How many random sequences are played. With a reference to judge them by, they find much more.
pub fn walks(verifier: &Verifier) -> usize {
    let claims = &verifier.contract.claims;
    match operations(verifier).next() {
        Some(_) if claims.asks_for(Check::Equivalence) => 40,
        Some(_) if claims.asks_for(Check::Laws) => 5,
        _ => 0,
    }
}

/// Sends neighbouring calls to different processes, so that one has to know what the other did.
#[derive(Clone, Copy)]
pub struct Spread {
    first: usize,
    processes: usize,
}

impl Spread {
    pub fn new(verifier: &Verifier, seed: &Seed) -> Self {
        let processes = verifier.contract.deployment.services.len();
        Self { first: Dice::new(&seed.derive("processes")).below(processes), processes }
    }

    pub fn ask(self, call: Call) -> Ask {
        Ask { process: (self.first + call.label as usize) % self.processes, call }
    }

    pub fn steps(self, calls: Vec<Call>) -> Vec<Step> {
        calls.into_iter().map(|it| Step::Ask(self.ask(it))).collect()
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) {
    let (verifier, contract) = (planner.verifier, &planner.verifier.contract);
    let asks_for = |check| contract.claims.asks_for(check);
    let mut open = |probe, calls: &[Call]| {
        let sequence = planner.add(probe, calls);
        (sequence.is_open, sequence.read_backs) = (true, ReadBacks::Never);
    };
    if operations(verifier).next().is_some() {
        open(Probe::Reach, &[]);
    }
    if walks(verifier) > 0 {
        open(Probe::Walks, &[]);
    }
    for name in operations(verifier) {
        let subject =
            Call::new(&name, Caller::Nobody).altered(RequestEdit::Nothing, Demand::Lawful);
        let is_raced = !contract.is_read(&name) && contract.demands(Law::SerialOrder, &name);
        let has_other_types = !media_types::in_other_types(contract, &subject).is_empty();
        for (probe, is_due) in [
            (Probe::Samples, asks_for(Check::Conformance) && has_other_types),
            (
                Probe::Malformed,
                asks_for(Check::Malformed) && cases::can_be_malformed(verifier, &name),
            ),
            (Probe::Laws, asks_for(Check::Laws) || asks_for(Check::Equivalence)),
            (Probe::Isolation, asks_for(Check::Isolation)),
            (Probe::Races, is_raced),
            (Probe::HoldBacks, is_raced && contract.deployment.has_relay()),
        ] {
            if is_due {
                open(probe, std::slice::from_ref(&subject));
            }
        }
    }
}
