//! Plans the authorization probe. Each successful branch is tried by another caller of every role,
//! on the first caller's resources, and with a missing or wrong token.

use std::collections::{BTreeMap, HashSet};

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Demand, Forgery, Name, RequestEdit};
use blindgate_contract::step::Probe;
use itertools::Itertools;

use super::search::Found;
use super::{Planner, ReadBacks, followed_by, malformed};
use crate::verifier::Verifier;

/// The callers, grouped by the operations that name them. Such a group is a role.
fn roles(verifier: &Verifier) -> Vec<Vec<Name>> {
    let fixed = verifier.contract.deployment.callers.keys().map(|name| Name::from(name.as_str()));
    let mut roles: BTreeMap<Vec<bool>, Vec<Name>> = BTreeMap::new();
    for who in verifier.model.callers().cloned().chain(fixed).unique() {
        let named_by = verifier.model.operations.values().map(|op| op.callers.contains(&who));
        roles.entry(named_by.collect()).or_default().push(who);
    }
    roles.into_values().collect()
}

/// A caller without a token, and one with each forgery of the token of `of`.
fn strangers(of: &Name) -> impl Iterator<Item = Caller> {
    let forgeries = [Forgery::MadeUp, Forgery::CutShort, Forgery::Extended, Forgery::OtherCase];
    [Caller::Nobody].into_iter().chain(forgeries.map(|how| Caller::Forged(of.clone(), how)))
}

/// A call of the reset, which the model knows only through `guard`.
fn reset(verifier: &Verifier) -> Option<Call> {
    let blindgate_contract::Reset::Operation { id, caller: Some(caller), .. } =
        &verifier.contract.deployment.reset
    else {
        return None;
    };
    Some(Call::new(&id.as_str().into(), Caller::Named(caller.as_str().into())))
}

/// The sites in `guard` that some caller reaches. No walk of the model needs to look for them.
pub(super) fn guard_sites(verifier: &Verifier) -> Result<HashSet<usize>, BadInput> {
    let named = roles(verifier).into_iter().flatten().collect_vec();
    let anyone =
        named.first().cloned().or(verifier.model.has_made_callers().then(|| "someone".into()));
    let callers = anyone.iter().flat_map(strangers).chain(named.iter().cloned().map(Caller::Named));
    let operations =
        verifier.model.operations.keys().cloned().chain(reset(verifier).map(|call| call.operation));
    verifier.model.visit(&verifier.model.start, |session| {
        let calls = operations
            .cartesian_product(callers.collect_vec())
            .map(|(name, who)| Call::new(&name, who));
        calls.map(|call| session.refusal(&call)).filter_map_ok(|refusal| Some(refusal?.0)).collect()
    })
}

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) -> Result<(), BadInput> {
    let verifier = planner.verifier;
    let roles = roles(verifier);

    let successes = found.successes();
    let mut cases =
        found.branches.values().filter(|w| w.succeeds).map(|w| w.calls.clone()).collect_vec();
    // A reset that gets past its guard must have something to destroy.
    let busiest = successes.iter().max_by_key(|calls| calls.len()).map_or(&[][..], |calls| calls);
    cases.extend(reset(verifier).map(|reset| followed_by(busiest, [reset])));
    for calls in cases {
        let Some((call, prefix)) = calls.split_last() else { continue };
        let someone = verifier.model.has_made_callers().then(|| Name::from("someone"));
        let Some(of) = call.who.name().or(roles.iter().flatten().next()).or(someone.as_ref())
        else {
            continue;
        };
        let mut callers = strangers(of).collect_vec();
        for role in &roles {
            let others = role.iter().filter(|who| Some(*who) != call.who.name()).collect_vec();
            callers.extend(planner.dice.pick(&others).map(|who| Caller::Named((*who).clone())));
        }
        let operation = verifier.model.operations.get(&call.operation);
        let needs_nobody = operation.is_some_and(|operation| !operation.takes_who());
        // A model without a guard says nothing of callers that an operation does not name.
        let named = |who: &Caller| {
            operation.zip(who.name()).is_some_and(|(op, who)| op.callers.contains(who))
        };
        callers.retain(|who| verifier.model.has_guard || named(who));
        let mut attempts = Vec::new();
        for who in callers {
            let attempt = Call { who, ..call.clone() };
            let refused = verifier
                .model
                .visit(&verifier.model.start, |session| session.refusal(&attempt))?
                .is_some();
            // An operation's function that takes `who` is never called with a missing or forged
            // token.
            if refused || needs_nobody || (operation.is_some() && attempt.who.name().is_some()) {
                attempts.extend(malformed_variant(verifier, &attempt).filter(|_| refused));
                attempts.push(attempt);
            }
        }
        attempts.extend(operation.map(|_| call.clone()));
        planner.add(Probe::Authorization, &followed_by(prefix, attempts)).read_backs =
            ReadBacks::From(prefix.len());
    }
    Ok(())
}

/// A malformed form of `call`, if the contract says that authorization is checked before form.
fn malformed_variant(verifier: &Verifier, call: &Call) -> Option<Call> {
    let contract = &verifier.contract;
    let operation = contract
        .api
        .operations
        .get(&*call.operation)
        .filter(|_| contract.deployment.malformed.after_authorization)?;
    let in_path = |key: &str| {
        operation
            .input(key)
            .is_some_and(|input| input.location == blindgate_contract::Location::Path)
    };
    let mut changes =
        malformed::refused(contract.deployment.namespace(), operation, &call.arguments).into_iter();
    let change =
        changes.rfind(|change| !matches!(change, RequestEdit::Set(key, _) if in_path(key)))?;
    (!matches!(call.who, Caller::Forged(_, how) if how != Forgery::MadeUp))
        .then(|| call.altered(change, Demand::Refusal))
}
