//! Plans each success beside the like rows of bystanders, and looks at those afterwards.

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::Probe;
use itertools::Itertools;

use super::scene::Scene;
use super::search::Found;
use super::swarm::Swarm;
use super::{Planner, ReadBacks, twins, values};
use crate::model::{Operation, State};

/// The calls of each operation that are drawn in search of those that show a bystander's row.
const DRAWS: usize = 60;
/// The most reads, and the most writes, that look at the bystanders in one table.
const READS: usize = 16;
const WRITES: usize = 4;

pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) -> Result<(), BadInput> {
    let model = &planner.verifier.model;
    for witness in found.branches.values().filter(|it| it.succeeds) {
        let Some((usual, prefix)) = witness.calls.split_last() else { continue };
        let bare = Scene::after(model, prefix)?;
        for last in
            [usual.clone(), values::fullest(&bare, usual, &mut planner.dice)?].into_iter().dedup()
        {
            let mut scene = bare.clone();
            let twins = twins::add_all(&mut scene, &last, &mut planner.dice)?;
            let (setup, before) = (scene.calls.len(), scene.state.clone());
            scene.play(last.clone())?;
            let family = found.related.family(model, &last.operation);
            for spread in model.spreads(&before, &scene.state) {
                look(planner, &mut scene, &family, spread.state)?;
            }
            // A query that takes the first row that it finds is right for the original alone.
            for twin in twins.iter().map(|names| values::renamed(model, &last, names)).unique() {
                scene.add_first([twin], |_, it| {
                    it.succeeds() && it.call.labelled(last.label) != last
                })?;
            }
            if !twins.is_empty() {
                let sequence = planner.add(Probe::Branches, &scene.calls);
                (sequence.read_backs, sequence.ends_whole) = (ReadBacks::From(setup), true);
            }
        }
    }
    Ok(())
}

/// Adds calls that would get another answer in the `wrong` state: reads, or else writes.
fn look(
    planner: &mut Planner<'_>,
    scene: &mut Scene<'_>,
    family: &[&Operation],
    wrong: State,
) -> Result<(), BadInput> {
    let model = scene.model;
    for (is_read, most) in
        [(true, READS), (false, WRITES)].into_iter().filter(|_| wrong != scene.state).collect_vec()
    {
        let operations = family.iter().filter(|it| it.is_read == is_read);
        let draws = operations
            .flat_map(|it| Swarm::of([*it]).draws(DRAWS, &scene.stock, &mut planner.dice));
        let mut draws = draws.unique().collect_vec();
        // The plainest read shows the most.
        planner.dice.shuffle(&mut draws);
        draws.sort_by_key(|it| it.arguments.iter().count());
        let calls = draws.iter().collect_vec();
        let right = model.effects(&scene.state, &calls)?;
        // No run leads the model to the wrong state, so an error there is none of the model's.
        let Ok(wrong) = model.effects(&wrong, &calls) else { continue };
        let telling = itertools::izip!(calls, right, wrong)
            .filter(|(_, right, wrong)| !right[0].answer.covers(&wrong[0].answer));
        let telling: Vec<Call> = telling.map(|(call, ..)| call.clone()).take(most).collect();
        for call in &telling {
            scene.play(call.clone())?;
        }
        if !telling.is_empty() {
            break;
        }
    }
    Ok(())
}
