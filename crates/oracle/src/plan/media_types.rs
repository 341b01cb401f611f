//! Plans a request in each further media type that an operation takes, and one that asks for each type
//! that it gives.
//!
//! A form or an XML element cannot say all that JSON can, so the model has no say on these. They must
//! get no 5xx, and an answer that fits the description.

use blindgate_contract::Contract;
use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;

use super::search::Found;
use super::{Planner, extremes};

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) {
    for calls in found.successes() {
        let Some((call, prefix)) = calls.split_last() else { continue };
        // A write may succeed only once, so each gets a sequence of its own.
        for altered in in_other_types(&planner.verifier.contract, call) {
            extremes::add_to_survive(planner, prefix, [altered], Probe::Samples);
        }
    }
}

pub(super) fn in_other_types(contract: &Contract, call: &Call) -> Vec<Call> {
    let Some(operation) = contract.api.operations.get(&*call.operation) else {
        return Vec::new();
    };
    let taken =
        operation.other_bodies.iter().map(|it| RequestEdit::MediaType(it.media_type.clone()));
    let usual = operation.usual_answer_type();
    let given =
        operation.answer_types().into_iter().filter(|it| usual.is_some_and(|usual| usual != *it));
    let edits = taken.chain(given.map(|it| RequestEdit::Accept(it.to_owned())));
    edits.map(|edit| call.altered(edit, Demand::Conformance)).collect()
}
