//! Varies the values of a sequence, to try the edges of each domain or to get fresh entities.

use std::collections::{BTreeMap, HashMap};

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Symbol};
use itertools::Itertools;
use serde_json::Value;

use super::followed_by;
use super::search::Found;
use super::swarm::Swarm;
use crate::model::{Model, State};

/// If at most this many values lead to the same branches, all are played. Of more, only the first
/// and the last are.
const FEW: usize = 8;
/// The most calls that try out the optional arguments of one read.
const READ_VARIANTS: usize = 24;

/// Each caller and plain value of `call`, with the values that could stand in its place.
pub(super) fn slots(model: &Model, call: &Call) -> Vec<(Value, Vec<Value>)> {
    let Some(operation) = model.operations.get(&call.operation) else { return Vec::new() };
    let callers = || operation.callers.iter().map(|who| Value::from(&**who)).collect();
    let who = call.who.name().map(|who| (Value::from(&**who), callers()));
    let plain =
        call.arguments.iter().filter(|(_, value)| value.as_str().and_then(Symbol::parse).is_none());
    let others = |key| {
        operation.domain(key).into_iter().flat_map(|d| &d.values).filter(|v| !v.is_null()).cloned()
    };
    who.into_iter()
        .chain(plain.map(|(key, value)| (value.clone(), others(key).collect())))
        .collect()
}

/// `calls` with values replaced throughout, if each new one is in its domain wherever it lands.
pub(super) fn renamed(
    model: &Model,
    calls: &[Call],
    names: &HashMap<Value, Value>,
) -> Option<Vec<Call>> {
    let rename = |call: &Call| {
        let fits =
            |(old, all): &(Value, Vec<Value>)| names.get(old).is_none_or(|new| all.contains(new));
        slots(model, call).iter().all(fits).then_some(())?;
        let mut call = call.clone();
        if let Some(new) = call.who.name().and_then(|who| names.get(&Value::from(&**who))) {
            call.who = Caller::Named(new.as_str()?.into());
        }
        for value in call.arguments.values_mut() {
            *value = names.get(value).unwrap_or(value).clone();
        }
        Some(call)
    };
    calls.iter().map(rename).collect()
}

/// The site that each call reaches, unless one needs an id that is never made.
pub(super) fn sites(model: &Model, calls: &[Call]) -> Result<Option<Vec<usize>>, BadInput> {
    model.visit(&model.start, |session| {
        let (mut made, mut sites) = (Vec::new(), Vec::new());
        for call in calls {
            if call.needs().any(|(id, _)| !made.iter().any(|known| known == id)) {
                return Ok(None);
            }
            let glimpse = session.glimpse(call)?;
            made.extend(glimpse.made);
            sites.push(glimpse.site);
        }
        Ok(Some(sites))
    })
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

/// Each operation's success again with the other values of each domain, as far as [`FEW`] allows,
/// and then the reads with their optional arguments.
pub(super) fn edges(
    model: &Model,
    found: &Found,
    dice: &mut Dice,
) -> Result<Vec<Vec<Call>>, BadInput> {
    let mut edges = Vec::new();
    for calls in found.successes() {
        for (old, all) in calls.last().into_iter().flat_map(|last| slots(model, last)) {
            let mut by_sites: BTreeMap<Vec<usize>, Vec<Vec<Call>>> = BTreeMap::new();
            for new in all {
                let Some(variant) = renamed(model, calls, &[(old.clone(), new)].into()) else {
                    continue;
                };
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
    edges.extend(read_variants(model, found, dice)?);
    Ok(edges)
}

/// A read-back leaves optional arguments out, so they get a turn here, on a well-filled state.
fn read_variants(
    model: &Model,
    found: &Found,
    dice: &mut Dice,
) -> Result<Vec<Vec<Call>>, BadInput> {
    let Some(prefix) = found.all.iter().max_by_key(|calls| calls.len()) else {
        return Ok(Vec::new());
    };
    let optional = |op: &&crate::model::Operation| {
        op.arguments.iter().any(|(_, d)| d.values.contains(&Value::Null))
    };
    let mut variants = Vec::new();
    for operation in model.operations.values().filter(|op| op.is_read).filter(optional) {
        let mut swarm = Swarm::of(operation);
        model.visit(&model.start, |session| {
            prefix
                .iter()
                .try_for_each(|call| session.glimpse(call).map(|g| swarm.note(call, &g.made)))
        })?;
        let reads =
            (0..READ_VARIANTS * 4).filter_map(|_| swarm.draw(dice)).unique().take(READ_VARIANTS);
        variants.push(followed_by(prefix, reads));
    }
    Ok(variants)
}
