//! Plans a request in each further media type that an operation takes, and one that asks for each type
//! that it gives.
//!
//! A form or an XML element cannot say all that JSON can, so the model has no say on these. They must
//! get no 5xx, and an answer that fits the description.

use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use itertools::Itertools;

use super::search::Found;
use super::{Planner, extremes, samples};

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) {
    let sampled = samples::unmodelled(planner.verifier).filter_map(|(_, call)| Some(vec![call?]));
    for calls in found.successes().into_iter().cloned().chain(sampled).collect_vec() {
        let Some((call, prefix)) = calls.split_last() else { continue };
        // A write may succeed only once, so each gets a sequence of its own.
        for altered in in_other_types(planner, call) {
            extremes::add_to_survive(planner, prefix, [altered], Probe::Samples);
        }
    }
}

fn in_other_types(planner: &Planner<'_>, call: &Call) -> Vec<Call> {
    let Some(operation) = planner.verifier.contract.api.operations.get(&*call.operation) else {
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
