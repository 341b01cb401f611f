//! Plays the way to each branch again, with the ids of one write arranged in each other way.
//!
//! A member who has paid an expense may not be removed, and neither may one who shares in it. On the
//! shortest way to that refusal one member may do both, and an app that checks only the shares passes.

use blindgate_base::source::BadInput;
use blindgate_contract::Operation;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Probe, renumber};
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::{Scene, Trial};
use super::search::Found;
use super::{Planner, ReadBacks, places, values};

/// The most arrangements that are tried on the model, and the most that are played, for one branch.
const MAX_TRIED: usize = 64;
const MAX_PLAYED: usize = 6;

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) -> Result<(), BadInput> {
    let (api, model) = (&planner.verifier.contract.api, &planner.verifier.model);
    for witness in found.branches.values() {
        let Some((at, calls)) = with_late_write(&witness.calls) else { continue };
        let Some(operation) = api.operations.get(&*calls[at].operation) else { continue };
        let scene = Scene::after(model, &calls[..at])?;
        let trials = scene.trials(arrangements(&scene, operation, &calls[at]))?;
        let trials = trials.into_iter().filter(Trial::takes_effect).collect_vec();
        if trials.len() < 2 {
            continue;
        }
        for trial in trials.into_iter().take(MAX_PLAYED) {
            let calls = [&calls[..at], &[trial.call], &calls[at + 1..]].concat();
            if values::sites(model, &calls)?.is_some() {
                planner.add(Probe::Branches, &calls).read_backs = ReadBacks::From(calls.len() - 1);
            }
        }
    }
    Ok(())
}

/// Finds the step before the last that has the most ids, if it has several. Moves it as late as it
/// can go, where more ids exist. Returns its new index and all the steps.
fn with_late_write(calls: &[Call]) -> Option<(usize, Vec<Call>)> {
    let (_, way) = calls.split_last()?;
    let from = way.iter().position_max_by_key(|it| it.ids().count())?;
    let write = Some(&way[from]).filter(|it| it.ids().count() > 1)?;
    let is_free = |call: &&Call| call.needs().all(|id| id.label() != Some(write.label));
    let to = from + way[from + 1..].iter().take_while(is_free).count();
    let mut moved = calls.to_vec();
    moved[from..=to].rotate_left(1);
    renumber(&mut moved);
    Some((to, moved))
}

/// `write` with one item in each list, and with each id of the scene in each place that takes it.
fn arrangements(scene: &Scene<'_>, operation: &Operation, write: &Call) -> Vec<Call> {
    let mut short = write.clone();
    for place in places::of(operation, &write.arguments).iter().rev() {
        if let Term::List(items) = place.value {
            let one = Term::List(items.iter().take(1).cloned().collect());
            if place.domain(scene.model, write).is_some_and(|it| it.contains(Some(&one))) {
                short = place.put(&short, &one);
            }
        }
    }
    let mut all = vec![short.clone()];
    for place in places::of(operation, &short.arguments) {
        let domain = place.domain(scene.model, &short).filter(|_| place.value.as_id().is_some());
        let ids = scene.stock.symbols().filter(|id| domain.is_some_and(|it| it.takes_id(id)));
        let ids = ids.cloned().map(Term::Id).collect_vec();
        if !ids.is_empty() {
            let each = all.iter().cartesian_product(&ids).map(|(call, id)| place.put(call, id));
            all = each.take(MAX_TRIED).collect();
        }
    }
    all
}
