//! Plans the probes of operations without a model. Their steps depend on what the live app takes, so each is
//! planned as one open sequence. [`Search`] tries requests until each operation succeeds, and [`cases`] builds
//! sequences on the ways that it has found.

pub mod cases;
mod scene;
mod search;

use std::sync::Arc;

use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::{Check, Law};

use super::{Planner, ReadBacks};
use crate::verifier::Verifier;

pub use scene::Ways;
pub use search::Search;

/// The operations that the laws judge, if a claim asks for them: all that have no model, are not skipped, and
/// are not the gate's own.
pub fn operations(verifier: &Verifier) -> impl Iterator<Item = Arc<str>> {
    let deployment = &verifier.contract.deployment;
    let names = verifier.contract.api.operations.keys().filter(|name| {
        verifier.contract.claims.served_by(Check::Laws).is_some()
            && deployment.infer.as_ref().is_some_and(|it| !it.skip.contains(name))
            && !deployment.is_ours(name)
            && !verifier.model.operations.contains_key(name.as_str())
    });
    names.map(|name| name.as_str().into())
}

pub(super) fn plan(planner: &mut Planner<'_>) {
    let verifier = planner.verifier;
    let is_asked = |probe: &Probe| {
        probe.check().is_some_and(|it| verifier.contract.claims.served_by(it).is_some())
    };
    let mut open = |probe, calls: &[Call]| {
        let sequence = planner.add(probe, calls);
        (sequence.is_open, sequence.read_backs) = (true, ReadBacks::Never);
    };
    if verifier.contract.claims.served_by(Check::Laws).is_none() {
        return;
    }
    open(Probe::Reach, &[]);
    for name in operations(verifier) {
        let subject =
            Call::new(&name, Caller::Nobody).altered(RequestEdit::Nothing, Demand::Lawful);
        for probe in [Probe::Malformed, Probe::Laws, Probe::Isolation].into_iter().filter(is_asked)
        {
            open(probe, std::slice::from_ref(&subject));
        }
        if !verifier.contract.is_read(&name) && verifier.contract.demands(Law::SerialOrder, &name) {
            open(Probe::Races, std::slice::from_ref(&subject));
            if verifier.contract.deployment.has_relay() {
                open(Probe::HoldBacks, &[subject]);
            }
        }
    }
}
