//! Walks the model at random, and keeps a short sequence to each aim that it meets.
//!
//! [`explore`] takes the verifier and seeded dice. It notes the cheapest walk to each [`Aim`], and
//! shrinks that walk on the model. Most of the plan is built on the resulting [`Found`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::{drop_dangling, renumber};
use itertools::Itertools;

use super::access;
use super::aims::{Aim, Trail};
use super::related::RelatedOperations;
use super::swarm::Swarm;
use crate::model::{Branch, Model, Operation};
use crate::shrink::Shrinker;
use crate::verifier::Verifier;

/// How many steps on the model every search takes at least.
const STEPS: usize = 30_000;
/// The search goes on up to here, with longer walks, while a branch is still missing.
const MAX_STEPS: usize = 300_000;
/// In a large model, the further steps among each set of operations that meet in the state.
const STEPS_IN_A_GROUP: usize = 1_000;

/// A model is too slow to plan if its steps take more turns of its loops than this, on average.
const TURNS_IN_A_STEP: usize = 20_000;
/// The turns that any model may take beyond that.
const SPARE_TURNS: usize = 20_000_000;

/// The sequences that the search found.
pub(super) struct Found {
    /// The shortest sequence that ends in each branch.
    pub branches: BTreeMap<Branch, Witness>,
    /// Sequences that together end in every aim that was met.
    pub all: Vec<Vec<Call>>,
    /// A subset of `all` that still meets every aim, since a long sequence meets some on its way.
    /// Each comes with the number of its leading calls that only set up the state.
    pub cover: Vec<(Vec<Call>, usize)>,
    pub related: RelatedOperations,
}

/// A sequence that ends in a given branch.
pub(super) struct Witness {
    pub calls: Vec<Call>,
    /// Whether its last call gets a status below 400.
    pub succeeds: bool,
}

impl Found {
    /// For each operation that has one, the shortest sequence that ends in a success of it.
    pub fn successes(&self) -> Vec<&Vec<Call>> {
        let successes = self.branches.iter().filter(|(_, witness)| witness.succeeds);
        let by_operation = successes.chunk_by(|(branch, _)| &branch.operation);
        let shortest = by_operation
            .into_iter()
            .filter_map(|(_, all)| all.map(|(_, w)| &w.calls).min_by_key(|c| c.len()));
        shortest.collect()
    }
}

/// A walk, and for each of its calls whether it was a write that succeeded.
type Walk = Vec<(Call, bool)>;

/// Where an aim was met with the fewest successful writes before it.
struct Sighting {
    cost: usize,
    walk: Rc<Walk>,
    step: usize,
}

struct Search<'m> {
    model: &'m Model,
    reached: HashSet<usize>,
    sightings: HashMap<Aim, Sighting>,
    /// How many more turns the model may take.
    turns_left: usize,
}

impl Search<'_> {
    /// Takes one walk of up to 8 + `spread` steps. Returns how many it was allowed.
    fn walk(
        &mut self,
        among: &[&Operation],
        spread: usize,
        dice: &mut Dice,
    ) -> Result<usize, BadInput> {
        let length = 8 + dice.below(spread);
        let (walk, met) = wander(self.model, among, dice, length, &mut self.turns_left)?;
        let walk = Rc::new(walk);
        let mut cost = 0;
        for (step, aims) in met.into_iter().enumerate() {
            for aim in aims {
                if let Aim::Branch(branch) = &aim {
                    self.reached.insert(branch.site);
                }
                if self.sightings.get(&aim).is_none_or(|best| cost < best.cost) {
                    self.sightings.insert(aim, Sighting { cost, walk: walk.clone(), step });
                }
            }
            cost += usize::from(walk[step].1);
        }
        Ok(length)
    }

    /// In a large model, finds the related operations and gives each set of them walks of its own.
    /// Among many operations, those that belong together would seldom meet.
    fn walk_related(&mut self, dice: &mut Dice) -> Result<RelatedOperations, BadInput> {
        let model = self.model;
        if !RelatedOperations::is_large_model(model) {
            return Ok(RelatedOperations::default());
        }
        let branches = self.sightings.iter().filter(|(aim, _)| matches!(aim, Aim::Branch(_)));
        let witnesses = branches.map(|(aim, it)| shorten(model, aim, &it.walk[..=it.step]));
        let related = RelatedOperations::of(model, &witnesses.collect::<Result<Vec<_>, _>>()?)?;
        for group in related.state_groups() {
            let among = group.iter().filter_map(|name| model.operations.get(name)).collect_vec();
            let mut spent = 0;
            while spent < STEPS_IN_A_GROUP {
                spent += self.walk(&among, 30, dice)?;
            }
        }
        Ok(related)
    }
}

pub(super) fn explore(verifier: &Verifier, dice: &mut Dice) -> Result<Found, BadInput> {
    let model = &verifier.model;
    let reached = access::guard_sites(verifier)?;
    let mut search = Search { model, reached, sightings: HashMap::new(), turns_left: SPARE_TURNS };
    let operations = model.operations.values().collect_vec();
    let mut spent = if operations.is_empty() { MAX_STEPS } else { 0 };
    while spent < STEPS || (spent < MAX_STEPS && search.reached.len() < model.sites.len()) {
        spent += search.walk(&operations, 60 + spent / 1000, dice)?;
    }
    let related = search.walk_related(dice)?;
    search.sightings.retain(|aim, _| match aim {
        Aim::QualifiedVerifier { first, second, link } => {
            link.by_id || related.are(&first.operation, &second.operation)
        }
        _ => true,
    });
    let mut found =
        Found { branches: BTreeMap::new(), all: Vec::new(), cover: Vec::new(), related };
    let mut covered = HashSet::new();
    for (aim, sighting) in search.sightings.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        if !covered.contains(&aim) {
            let calls = shorten(model, &aim, &sighting.walk[..=sighting.step])?;
            let (aims, succeeds) = ending(model, &calls)?;
            covered.extend(aims);
            if let Aim::Branch(branch) = aim {
                found.branches.insert(branch, Witness { calls: calls.clone(), succeeds });
            }
            found.all.push(calls);
        }
    }
    for calls in found.all.iter().sorted_by_key(|calls| std::cmp::Reverse(calls.len())) {
        let mut lead = calls.len();
        while lead > 0 {
            let (aims, _) = ending(model, &calls[..lead])?;
            if aims.iter().filter(|aim| covered.remove(aim)).count() == 0 {
                break;
            }
            lead -= 1;
        }
        found.cover.extend((lead < calls.len()).then(|| (calls.clone(), lead)));
    }
    Ok(found)
}

/// Takes one random walk of up to `length` steps. Returns it with the aims that each step meets.
fn wander(
    model: &Model,
    among: &[&Operation],
    dice: &mut Dice,
    length: usize,
    turns_left: &mut usize,
) -> Result<(Walk, Vec<Vec<Aim>>), BadInput> {
    let mut swarm = Swarm::among(among, dice, 50);
    let mut trail = Trail::default();
    model.visit(&model.start, |session| {
        let (mut walk, mut met) = (Vec::new(), Vec::new());
        while let Some(call) = swarm.draw(dice).filter(|_| walk.len() < length) {
            let before = session.turns();
            let glimpse = session.glimpse(&call)?;
            *turns_left = (*turns_left + TURNS_IN_A_STEP).checked_sub(session.turns() - before).ok_or_else(|| {
                let problem = format!("the model's steps take more than {TURNS_IN_A_STEP} turns of its loops, on average");
                let remedy = "the planner plays tens of thousands of steps; make the loops or the state smaller";
                model.source.error(model.sites[glimpse.site].line, problem, remedy)
            })?;
            swarm.note(&call, &glimpse.made);
            met.push(trail.aims(model, &call, &glimpse));
            let wrote = glimpse.status < 400 && !model.is_read(&call);
            walk.push((call, wrote));
        }
        Ok((walk, met))
    })
}

/// The aims that the last call meets, and whether it succeeds. No aims if an id is never made.
fn ending<C: std::borrow::Borrow<Call>>(
    model: &Model,
    calls: &[C],
) -> Result<(Vec<Aim>, bool), BadInput> {
    let mut trail = Trail::default();
    let mut made: Vec<String> = Vec::new();
    model.visit(&model.start, |session| {
        let mut last = (Vec::new(), false);
        for call in calls.iter().map(C::borrow) {
            if call.needs().any(|(id, _)| !made.iter().any(|known| known == id)) {
                return Ok((Vec::new(), false));
            }
            let glimpse = session.glimpse(call)?;
            last = (trail.aims(model, call, &glimpse), glimpse.status < 400);
            made.extend(glimpse.made);
        }
        Ok(last)
    })
}

/// Shrinks `walk` to few calls whose last still meets `aim`, and labels them from 1.
fn shorten(model: &Model, aim: &Aim, walk: &[(Call, bool)]) -> Result<Vec<Call>, BadInput> {
    let Some(((last, _), before)) = walk.split_last() else { return Ok(Vec::new()) };
    let meets = |prefix: &[&Call]| {
        ending(model, &[prefix, &[last]].concat()).map(|(aims, _)| aims.contains(aim))
    };
    let writes = before.iter().filter(|(_, wrote)| *wrote).map(|(call, _)| call).collect_vec();
    let everything = || before.iter().map(|(call, _)| call).collect();
    let mut shrinker = Shrinker::new(if meets(&writes)? { writes } else { everything() });
    while let Some(shorter) = shrinker.propose() {
        let shorter = drop_dangling(shorter, |call| vec![call]);
        let has_ids = last.needs().all(|(_, from)| shorter.iter().any(|call| call.label == from));
        if has_ids && meets(&shorter)? {
            shrinker.accept(shorter);
        }
    }
    let mut calls = shrinker.finish().into_iter().chain([last]).cloned().collect_vec();
    renumber(&mut calls);
    Ok(calls)
}
