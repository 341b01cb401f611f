//! Plans the requests to operations without a model: a sample made from the description, and its
//! malformed forms.
//!
//! Nothing says what these requests change, so nothing is read back.

use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::{Check, Reset};

use super::{Planner, ReadBacks, followed_by, malformed};
use crate::verifier::Verifier;

/// Each operation without a model, and its sample if the contract asks for one and it can be made.
pub fn unmodelled(verifier: &Verifier) -> impl Iterator<Item = (&String, Option<Call>)> {
    let deployment = &verifier.contract.deployment;
    let all = verifier.contract.api.operations.iter();
    let is_judged =
        |name: &str| verifier.model.operations.contains_key(name) || deployment.is_ours(name);
    all.filter(move |(name, _)| !is_judged(name)).map(|(name, operation)| {
        let samples = deployment.samples.as_ref().filter(|_| may_send(verifier, name));
        let call = samples.and_then(|samples| {
            let who =
                samples.caller.as_deref().map_or(Caller::Nobody, |it| Caller::Named(it.into()));
            Some(Call {
                arguments: operation.sample()?.into(),
                ..Call::new(&name.as_str().into(), who)
            })
        });
        (name, call)
    })
}

/// Whether the operation `name`, which has no model, may be sent a request that it would carry out.
pub(super) fn may_send(Verifier { contract, model, .. }: &Verifier, name: &str) -> bool {
    let deployment = &contract.deployment;
    // Nothing would undo a write, and the model would not know of it.
    let misleads = !contract.is_read(name)
        && matches!(deployment.reset, Reset::Never)
        && !model.operations.is_empty();
    let is_wanted =
        deployment.samples.as_ref().is_some_and(|it| it.skip.iter().all(|it| it != name));
    is_wanted && !misleads && !deployment.is_ours(name)
}

pub(super) fn plan(planner: &mut Planner<'_>) {
    let contract = &planner.verifier.contract;
    for (name, call) in unmodelled(planner.verifier) {
        let (Some(call), operation) = (call, &contract.api.operations[name]) else { continue };
        let changes =
            malformed::refused(contract.deployment.namespace(), operation, &call.arguments)
                .into_iter();
        let odd = malformed::against_format(contract.deployment.namespace(), operation).into_iter();
        let probes = [
            (
                Probe::Samples,
                Check::Conformance,
                vec![call.altered(RequestEdit::Nothing, Demand::Conformance)],
            ),
            (
                Probe::Malformed,
                Check::Malformed,
                changes.map(|it| call.altered(it, Demand::Rejection)).collect(),
            ),
            (
                Probe::Malformed,
                Check::Malformed,
                odd.map(|it| call.altered(it, Demand::NoCrash)).collect(),
            ),
        ];
        for (probe, check, calls) in probes {
            if !calls.is_empty() && contract.claims.served_by(check).is_some() {
                planner.add(probe, &followed_by(&[], calls)).read_backs = ReadBacks::Never;
            }
        }
    }
}
