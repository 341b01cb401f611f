//! Plans the probes of operations without a model. Their steps depend on what the live app takes, so each is
//! planned as one open sequence.

use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::{Check, Law};

use super::{Planner, ReadBacks};
use crate::infer;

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
    for name in infer::operations(verifier) {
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
