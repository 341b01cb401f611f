//! Lists what a verdict does not speak for among the operations without a model.

use blindgate_base::text::clip;
use blindgate_contract::step::Stage;
use blindgate_contract::{Check, Law, Varying};
use itertools::Itertools;

use super::Tally;
use crate::infer::compare::place_in_words;
use crate::plan::{Goal, inferred};
use crate::verifier::Verifier;

/// The lines of the evidence's `not_checked`. `varying` has what differed between plays of the reference.
pub fn inference_gaps(
    verifier: &Verifier,
    tally: &Tally,
    reached: Stage,
    varying: &Varying,
) -> Vec<String> {
    let (contract, deployment) = (&verifier.contract, &verifier.contract.deployment);
    let (asks_for, all) =
        (|check| contract.claims.asks_for(check), inferred::operations(verifier).collect_vec());
    let mut gaps = Vec::new();
    if asks_for(Check::Laws) && reached > Stage::Fast {
        let is_idle = |it: &&Law| {
            it.check() == Check::Laws
                && all.iter().any(|name| contract.holds(**it, name))
                && !tally.has_reached(&Goal::Law(**it))
        };
        let idle = Law::ALL.iter().filter(is_idle);
        gaps.extend(
            idle.map(|it| format!("the law `{it}`, for which no operation gave an occasion")),
        );
    }
    if asks_for(Check::Isolation) {
        let open = all.iter().filter(|it| {
            contract.api.operations[&***it].needs_login
                && !tally.has_reached(&Goal::KeptOut((*it).clone()))
        });
        let names = clip(&open.format(", ").to_string(), 1000);
        gaps.extend(
            (!names.is_empty())
                .then(|| format!("another tenant's ids, since none could be sent to {names}")),
        );
    }
    if asks_for(Check::Faults) && deployment.full_inference().is_some() && reached >= Stage::System
    {
        let unread = all.iter().filter(|it| {
            !contract.is_read(it) && !tally.has_reached(&Goal::ReadBack((*it).clone()))
        });
        let names = clip(&unread.format(", ").to_string(), 1000);
        gaps.extend((!names.is_empty()).then(|| {
            format!("what a fault leaves of {names}, since no read was seen to follow one")
        }));
    }
    if asks_for(Check::Equivalence) {
        gaps.push("the reference's headers but `Content-Type`, its answers to malformed requests and to those that it crashes on, and ids of no known kind".to_owned());
        gaps.extend(
            deployment
                .intended
                .iter()
                .map(|it| format!("`{it}` against the reference, since its change is intended")),
        );
        for (name, places) in &varying.keys().chunk_by(|it| &it.0) {
            let places = clip(&places.map(|it| place_in_words(&it.1)).join(", "), 600);
            gaps.push(format!("in {name}, what varies on the reference itself: {places}"));
        }
    } else if asks_for(Check::Laws) && !all.is_empty() {
        gaps.push("the business rules of the operations without a model".to_owned());
    } else {
        gaps.extend(all.iter().map(|name| {
            format!("what the operation {name} does: it has no model, and only samples were sent")
        }));
    }
    if deployment.full_inference().is_some() && !all.is_empty() {
        let names = clip(&tally.ignored.iter().map(|it| format!("`{it}`")).join(", "), 1000);
        gaps.extend((!names.is_empty()).then(|| {
            format!("by the laws, the fields that hold a time or change by themselves: {names}")
        }));
        let is_disturbed = [Check::Races, Check::Faults, Check::Restarts].into_iter().any(asks_for);
        gaps.extend(is_disturbed.then(|| {
            "which ids an operation without a model shows after a race or a fault".to_owned()
        }));
    }
    let unreached = all
        .iter()
        .filter(|it| !asks_for(Check::Laws) && !tally.has_reached(&Goal::Success((*it).clone())));
    gaps.extend(unreached.map(|name| format!("a success of {name}{}", tally.refusal(name))));
    for (name, laws) in deployment.infer.iter().flat_map(|it| &it.except) {
        gaps.extend(laws.iter().map(|law| format!("the law `{law}` on {name}, which is excepted")));
    }
    gaps.extend(
        inferred::unsent(verifier).map(|name| format!("the operation {name}, which has no model")),
    );
    gaps
}
