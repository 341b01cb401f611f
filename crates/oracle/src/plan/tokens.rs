//! Plans the check `tokens`. Each operation that the description gives `security` is sent without a
//! token, then with a made-up one, then without each further credential that it needs, and then with
//! all of them.

use std::sync::Arc;

use blindgate_contract::call::{Call, Caller, Demand, Forgery, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::{Contract, Reset};
use itertools::Itertools;

use super::search::Found;
use super::{Planner, ReadBacks, followed_by, inferred};
use crate::verifier::Verifier;

/// The operations that need a token, but for those that inference must skip. The login is left out, and so
/// is a reset that the gate itself sends without a token.
pub fn secured(verifier: &Verifier) -> impl Iterator<Item = Arc<str>> {
    let deployment = &verifier.contract.deployment;
    let is_tried = move |name: &String| match &deployment.reset {
        Reset::Operation { id, caller, .. } if id == name => caller.is_some(),
        _ if verifier.model.operations.contains_key(name.as_str()) => true,
        _ => !deployment.is_ours(name) && deployment.infer.iter().all(|it| !it.skip.contains(name)),
    };
    let operations = verifier.contract.api.operations.iter();
    operations
        .filter(move |(name, it)| it.needs_login && is_tried(name))
        .map(|(name, _)| name.as_str().into())
}

/// Whether the operation `name` is also sent with the right token, and so carried out. A write without a
/// model is carried out only if the owner has asked for inference.
pub fn tries_the_right_token(verifier: &Verifier, name: &str) -> bool {
    let Verifier { contract, model, .. } = verifier;
    let is_harmless = contract.is_read(name) && !contract.deployment.callers.is_empty();
    model.operations.contains_key(name) || is_harmless || inferred::may_send(verifier, name)
}

fn strangers(contract: &Contract, call: &Call) -> Vec<Call> {
    let forged =
        Caller::Forged(call.who.name().cloned().unwrap_or("nobody".into()), Forgery::MadeUp);
    let tokenless = [Caller::Nobody, forged]
        .map(|who| Call { who, ..call.altered(RequestEdit::Nothing, Demand::NoEntry) });
    let operation = contract.api.operations.get(&*call.operation);
    let needed = operation.into_iter().flat_map(|it| contract.deployment.login.needed_by(it));
    let edits = needed.map(|it| RequestEdit::OmitCredential(it.place().1.to_owned()));
    tokenless.into_iter().chain(edits.map(|it| call.altered(it, Demand::NoEntry))).collect()
}

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) {
    let verifier = planner.verifier;
    for name in secured(verifier) {
        if verifier.model.operations.contains_key(&name) {
            modelled(planner, found, &name);
        } else {
            let arguments = verifier.contract.api.operations[&*name].rough_sample();
            let sample = Call { arguments, ..Call::new(&name, Caller::Nobody) };
            let sequence =
                planner.add(Probe::Tokens, &followed_by(&[], without_model(verifier, &sample)));
            // A request that is known to succeed shows more than a sample, which may be refused for its body.
            let is_inferred = verifier.contract.deployment.full_inference().is_some()
                && inferred::may_send(verifier, &name);
            (sequence.read_backs, sequence.is_open) = (ReadBacks::Never, is_inferred);
            sequence.steps.truncate(if is_inferred { 1 } else { usize::MAX });
        }
    }
}

/// The model gives a request that would succeed, and the read-back shows that a refusal changed nothing.
fn modelled(planner: &mut Planner<'_>, found: &Found, name: &Arc<str>) {
    let has_caller = |it: &Call| it.operation == *name && it.who.name().is_some();
    let witnesses = found.branches.values().filter(|it| it.calls.last().is_some_and(has_caller));
    let best = witnesses.min_by_key(|it| (!it.succeeds, it.calls.len()));
    if let Some((call, prefix)) = best.and_then(|it| it.calls.split_last()) {
        let calls = followed_by(
            prefix,
            strangers(&planner.verifier.contract, call).into_iter().chain([call.clone()]),
        );
        planner.add(Probe::Tokens, &calls).read_backs = ReadBacks::From(prefix.len());
    }
}

/// Nothing says which caller may use the operation, so each one tries.
pub(super) fn without_model(verifier: &Verifier, sample: &Call) -> Vec<Call> {
    let contract = &verifier.contract;
    let callers = contract
        .deployment
        .first_caller()
        .into_iter()
        .chain(contract.deployment.callers.keys())
        .unique();

    let entry = |who: &String| Call {
        who: Caller::Named(who.as_str().into()),
        ..sample.altered(RequestEdit::Nothing, Demand::Entry)
    };
    let mut entries = callers.map(entry).collect_vec();
    let strangers = strangers(contract, entries.first().unwrap_or(sample));
    entries.retain(|_| tries_the_right_token(verifier, &sample.operation));
    strangers.into_iter().chain(entries).collect()
}
