//! Plans writes whose lists have items that differ only in their ids, such as equal shares of a cost.
//!
//! A rule that breaks a tie shows only there, and items that are drawn at random seldom tie.

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::Scene;
use super::{Planner, places, values};

/// Plays the operation of `usual` after `scene` with tied items: once with the least of each number,
/// which leaves a remainder in a division, and once with the next.
pub(super) fn plan(
    planner: &mut Planner<'_>,
    scene: &Scene<'_>,
    usual: &Call,
) -> Result<(), BadInput> {
    let operations = &planner.verifier.contract.api.operations;
    let Some(operation) = operations.get(&*usual.operation) else { return Ok(()) };
    let mut batch = scene.clone();
    for rank in 0..2 {
        let fullest = values::fullest(&batch, usual, &mut planner.dice)?;
        let places = places::of(operation, &fullest.arguments);
        let lists = places.iter().filter_map(|it| Some((it, tied(it.value)?))).collect_vec();
        if lists.is_empty() {
            break;
        }
        let tied = lists.iter().fold(fullest.clone(), |call, (place, list)| place.put(&call, list));
        let small = values::slots(scene.model, &tied).into_iter().filter_map(|slot| {
            let numbers = slot.options.into_iter().filter_map(|it| {
                Some((it.as_plain()?.as_i64().filter(|number| *number > 0)?, it.clone()))
            });
            Some((slot.value, numbers.sorted_by_key(|(number, _)| *number).nth(rank)?.1))
        });
        let calls = [values::renamed(scene.model, &tied, &small.collect()), tied];
        batch.add_first(calls, |_, it| it.takes_effect())?;
    }
    if batch.calls.len() > scene.calls.len() {
        planner.add_batch(&batch.calls, scene.calls.len());
    }
    Ok(())
}

/// A list of several objects, with the first one's numbers in all of them.
fn tied(term: &Term) -> Option<Term> {
    let Term::List(items) = term else { return None };
    let [first @ Term::Object(_), _, ..] = &items[..] else { return None };
    let numbers = first.parts().into_iter();
    let numbers = numbers.filter(|(_, it)| it.as_plain().is_some_and(|it| it.is_number()));
    let numbers = numbers.collect_vec();
    let like_first = |item: &Term| {
        numbers
            .iter()
            .fold(item.clone(), |item, (key, it)| item.with_at(std::slice::from_ref(key), it))
    };
    Some(Term::List(items.iter().map(like_first).collect()))
}
