//! Varies the values of a sequence, to try the others of each domain or to get fresh entities.

use std::collections::BTreeMap;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Name};
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::Scene;
use super::search::Found;
use super::swarm::Swarm;
use crate::model::{DomainSource, Model, Renaming, State};

/// If at most this many values lead to the same branches, all are played. Of more, only the first
/// and the last are.
const FEW: usize = 8;
/// The calls that are drawn in search of one with every optional input.
const DRAWS: usize = 60;

/// A fixed caller or a plain value in a call.
pub(super) struct Slot {
    pub value: Term,
    /// The values that could stand in its place, the spare ones last.
    pub options: Vec<Term>,
    /// Whether the description gave them, and does not list them.
    pub is_sample: bool,
    pub is_enum: bool,
}

pub(super) fn slots(model: &Model, call: &Call) -> Vec<Slot> {
    let Some(operation) = model.operations.get(&call.operation) else { return Vec::new() };
    let who = call.who.name().filter(|it| matches!(it, Name::Fixed(_)));
    let callers = || operation.callers.iter().map(Name::term).collect();
    let who = who.map(|it| Slot {
        value: it.term(),
        options: callers(),
        is_sample: false,
        is_enum: false,
    });
    let plain = operation
        .choices(call)
        .into_iter()
        .filter(|(_, it)| it.as_id().is_none() && **it != Term::NULL);
    let plain = plain.map(|(domain, value)| Slot {
        value: value.clone(),
        options: domain
            .listed()
            .chain(&*domain.spare)
            .filter(|it| **it != Term::NULL)
            .cloned()
            .collect(),
        is_sample: domain.source == DomainSource::Schema && !domain.is_enum,
        is_enum: domain.is_enum,
    });
    who.into_iter().chain(plain).collect()
}

/// `call` with its ids, its caller and its values renamed, wherever the new one is in the domain.
pub(super) fn renamed(model: &Model, call: &Call, names: &Renaming) -> Call {
    let mut new = call.with_symbols(&|id| names.get(&Term::Id(id.clone()))?.as_id().cloned());
    let Some(operation) = model.operations.get(&call.operation) else { return new };
    let who = call.who.name().and_then(|it| Name::of(names.get(&it.term())?)).map(Caller::Named);
    new.who = who.filter(|it| operation.is_called_by(it)).unwrap_or(new.who);
    for (key, domain) in &operation.arguments {
        new.arguments.set(key, new.arguments.get(key).map(|it| domain.renamed(it, names)));
    }
    new
}

pub(super) fn all_renamed(model: &Model, calls: &[Call], names: &Renaming) -> Vec<Call> {
    calls.iter().map(|call| renamed(model, call, names)).collect()
}

/// The site that each call reaches, unless one needs an id that is never made.
pub(super) fn sites(model: &Model, calls: &[Call]) -> Result<Option<Vec<usize>>, BadInput> {
    let sites = model.visit(&model.start, |session| {
        let (mut made, mut sites) = (model.seeded.clone(), Vec::new());
        for call in calls {
            if call.needs().any(|id| !made.contains(&id)) {
                return Ok(None);
            }
            let glimpse = session.glimpse(call)?;
            made.extend(glimpse.made);
            sites.push(glimpse.site);
        }
        Ok(Some(sites))
    });
    sites.map_err(|error| model.explained(error, calls.to_vec()))
}

/// The state after playing `calls` from `state`, with the first option of every `choose`.
pub(super) fn state_after(model: &Model, state: &State, calls: &[Call]) -> Result<State, BadInput> {
    model.visit(state, |session| {
        let mut line = 1;
        for call in calls {
            line = model.sites[session.glimpse(call)?.site].line;
        }
        session.snapshot(line)
    })
}

/// Each operation's success again with the other values of each domain, as far as [`FEW`] allows.
pub(super) fn edges(model: &Model, found: &Found) -> Result<Vec<Vec<Call>>, BadInput> {
    let mut edges = Vec::new();
    for calls in found.successes() {
        for slot in
            calls.last().into_iter().flat_map(|last| slots(model, last)).filter(|it| !it.is_sample)
        {
            let mut by_sites: BTreeMap<Vec<usize>, Vec<Vec<Call>>> = BTreeMap::new();
            for new in slot.options {
                let variant = all_renamed(model, calls, &[(slot.value.clone(), new)].into());
                if let Some(sites) = sites(model, &variant)? {
                    by_sites.entry(sites).or_default().push(variant);
                }
            }
            for mut alike in by_sites.into_values() {
                if alike.len() > FEW {
                    alike.drain(1..alike.len() - 1);
                }
                edges.append(&mut alike);
            }
        }
    }
    Ok(edges)
}

/// A call that does after `scene` what `usual` does, with as many inputs as can be given.
pub(super) fn fullest(scene: &Scene<'_>, usual: &Call, dice: &mut Dice) -> Result<Call, BadInput> {
    let draws = Swarm::of(scene.model.operations.get(&usual.operation)).full().draws(
        DRAWS,
        &scene.stock,
        dice,
    );
    let trials = scene.trials([usual.clone()].into_iter().chain(draws))?;
    let alike = trials
        .iter()
        .filter(|it| it.succeeds() == trials[0].succeeds() && (it.acts || !trials[0].acts));
    let fullest = alike
        .max_set_by_key(|it| it.call.arguments.leaves().filter(|it| **it != Term::NULL).count());
    Ok(fullest.first().map_or(usual, |it| &it.call).clone())
}
