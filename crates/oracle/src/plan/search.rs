//! Walks the model at random, and notes the cheapest walk to each aim that it meets.
//!
//! [`explore`] takes the verifier and seeded dice. `cover.rs` turns what it has met into short
//! sequences. Most of the plan is built on the resulting [`Found`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use itertools::Itertools;

use super::aims::{Aim, Trail};
use super::cover::shorten;
use super::related::RelatedOperations;
use super::swarm::{Stock, Swarm};
use super::{access, cover, twins};
use crate::model::{Branch, Model, Operation};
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
/// A walk seldom gets this far by itself, so a sequence this long is kept for others to begin with.
const LEAD: usize = 3;

/// The sequences that the search found.
pub(super) struct Found {
    /// The shortest sequence that ends in each branch.
    pub branches: BTreeMap<Branch, Witness>,
    /// Short sequences, each of which ends in an aim.
    pub all: Vec<Vec<Call>>,
    /// Sequences that together meet every aim. Each comes with the number of its leading calls that
    /// only set up the state.
    pub cover: Vec<(Vec<Call>, usize)>,
    /// The same for those that share a long setup among many aims.
    pub batches: Vec<(Vec<Call>, usize)>,
    /// Sequences to the writes that take several others to reach.
    pub leads: Vec<Vec<Call>>,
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
        by_operation
            .into_iter()
            .filter_map(|(_, all)| all.map(|(_, w)| &w.calls).min_by_key(|c| c.len()))
            .collect()
    }
}

/// A walk, and for each of its calls whether it was a write that succeeded.
pub(super) type Walk = Vec<(Call, bool)>;

/// Where an aim was met with the fewest successful writes before it.
pub(super) struct Sighting {
    cost: usize,
    walk: Rc<Walk>,
    step: usize,
}

impl Sighting {
    pub fn steps(&self) -> &[(Call, bool)] {
        &self.walk[..=self.step]
    }
}

struct Search<'m> {
    model: &'m Model,
    reached: HashSet<usize>,
    sightings: HashMap<Aim, Sighting>,
    /// A short sequence to each branch in which a write succeeds, if it has [`LEAD`] calls.
    leads: Vec<Vec<Call>>,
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
        let is_among = |lead: &&Vec<Call>| {
            lead.last().is_some_and(|last| among.iter().any(|it| it.name == last.operation))
        };
        let leads = self.leads.iter().filter(is_among).collect_vec();
        let lead =
            dice.pick(&leads).filter(|_| dice.percent(60)).map_or(Vec::new(), |it| (*it).clone());
        let lead = if dice.percent(30) { twins::with_one(self.model, &lead, dice)? } else { lead };
        let length = lead.len() + 8 + dice.below(spread);
        let (walk, met) = self.wander(Swarm::among(among, dice, 50), lead, dice, length)?;
        let (walk, mut cost) = (Rc::new(walk), 0);
        for (step, aims) in met.into_iter().enumerate() {
            for aim in aims {
                let best = self.sightings.get(&aim).map(|it| it.cost);
                if let (Aim::Branch(branch), None) = (&aim, best) {
                    self.reached.insert(branch.site);
                    let lead = walk[step]
                        .1
                        .then(|| shorten(self.model, &aim, &walk[..=step]))
                        .transpose()?;
                    self.leads.extend(lead.filter(|it| it.len() >= LEAD));
                }
                if best.is_none_or(|best| cost < best) {
                    self.sightings.insert(aim, Sighting { cost, walk: walk.clone(), step });
                }
            }
            cost += usize::from(walk[step].1);
        }
        Ok(length)
    }

    /// Plays `lead` and then random steps, up to `length` in all. Returns all with the aims that each meets.
    fn wander(
        &mut self,
        swarm: Swarm<'_>,
        lead: Vec<Call>,
        dice: &mut Dice,
        length: usize,
    ) -> Result<(Walk, Vec<Vec<Aim>>), BadInput> {
        let model = self.model;
        let (mut stock, mut trail, mut lead) =
            (Stock::new(model), Trail::default(), lead.into_iter());
        model.visit(&model.start, |session| {
            let (mut walk, mut met) = (Walk::new(), Vec::new());
            while let Some(call) = lead.next().or_else(|| swarm.draw(&stock, dice)).filter(|_| walk.len() < length) {
                let before = session.turns();
                let glimpse = session.watch(&call).map_err(|error| {
                    model.explained(error, walk.iter().map(|(it, _)| it).chain([&call]).cloned().collect())
                })?;
                self.turns_left = (self.turns_left + TURNS_IN_A_STEP).checked_sub(session.turns() - before).ok_or_else(|| {
                    let problem = format!("the model's steps take more than {TURNS_IN_A_STEP} turns of its loops, on average");
                    let remedy = "the planner plays tens of thousands of steps; make the loops or the state smaller";
                    model.files.error(model.sites[glimpse.site].line, problem, remedy)
                })?;
                met.push(trail.aims(model, &call, &glimpse));
                trail.note(model, &call, &glimpse);
                stock.note(model, &call, &glimpse);
                let wrote = glimpse.status < 400 && !model.is_read(&call);
                walk.push((call, wrote));
            }
            Ok((walk, met))
        })
    }

    /// In a large model, finds the related operations and gives each set of them walks of its own.
    /// Among many operations, those that belong together would seldom meet.
    fn walk_related(&mut self, dice: &mut Dice) -> Result<RelatedOperations, BadInput> {
        let model = self.model;
        if !RelatedOperations::is_large_model(model) {
            return Ok(RelatedOperations::default());
        }
        let branches = self.sightings.iter().filter(|(aim, _)| matches!(aim, Aim::Branch(_)));
        let witnesses = branches.map(|(aim, it)| shorten(model, aim, it.steps()));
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
    let mut search = Search {
        model,
        reached,
        sightings: HashMap::new(),
        leads: Vec::new(),
        turns_left: SPARE_TURNS,
    };
    let operations = model.operations.values().collect_vec();
    let mut spent = if operations.is_empty() { MAX_STEPS } else { 0 };
    while spent < STEPS || (spent < MAX_STEPS && search.reached.len() < model.sites.len()) {
        spent += search.walk(&operations, 60 + spent / 1000, dice)?;
    }
    let related = search.walk_related(dice)?;
    search.sightings.retain(|aim, _| match aim {
        Aim::Pair { first, second, .. } => related.are(&first.operation, &second.operation),
        _ => true,
    });
    let mut found = Found {
        branches: BTreeMap::new(),
        all: Vec::new(),
        cover: Vec::new(),
        batches: Vec::new(),
        leads: search.leads,
        related,
    };
    cover::fill(&mut found, model, search.sightings, dice)?;
    Ok(found)
}
