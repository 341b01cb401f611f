//! Tells the model's author which probes reach each operation, and what cannot be played as written.

use std::collections::{HashMap, HashSet};

use blindgate_base::source::BadInput;
use blindgate_contract::Check;
use blindgate_contract::call::Call;
use blindgate_contract::step::Probe;
use blindgate_contract::symbol::Symbol;
use itertools::Itertools;

use super::{Plan, reads};
use crate::model::{Effect, Model, Operation, State};
use crate::verifier::Verifier;

/// The probes that are planned for each operation in turn.
pub const PROBES: [Probe; 8] = [
    Probe::Successes,
    Probe::Branches,
    Probe::Malformed,
    Probe::Tokens,
    Probe::Authorization,
    Probe::Races,
    Probe::HoldBacks,
    Probe::Faults,
];

/// For each of [`PROBES`], how many calls of `operation` it is about, or else why there is none.
pub type Reach = [Result<usize, &'static str>; 8];

pub fn by_operation<'v>(verifier: &'v Verifier, plan: &Plan) -> Vec<(&'v str, Reach)> {
    let mut counts: HashMap<(&str, Probe), usize> = HashMap::new();
    for sequence in &plan.sequences {
        for call in sequence.subjects() {
            *counts.entry((&call.operation, sequence.probe)).or_default() += 1;
        }
    }
    let claims = &verifier.contract.claims;
    let has_faults = [Check::Faults, Check::Restarts, Check::Recovery]
        .into_iter()
        .any(|it| claims.served_by(it).is_some());
    counts.extend(
        plan.writes
            .iter()
            .filter(|_| has_faults)
            .filter_map(|it| Some(((&*it.last()?.operation, Probe::Faults), 1))),
    );
    let reach = |operation: &'v Operation| {
        let count = |probe| counts.get(&(&*operation.name, probe)).copied();
        let why = |probe: Probe| match probe {
            Probe::Races | Probe::HoldBacks | Probe::Faults if operation.is_read => "it is a read",
            Probe::Faults if !has_faults => "no claim asks for its check",
            _ if probe.check().is_some_and(|it| claims.served_by(it).is_none()) => {
                "no claim asks for its check"
            }
            _ if count(Probe::Successes).is_none() => "no plan makes it succeed",
            Probe::Malformed => "no request to it can be malformed",
            Probe::Tokens | Probe::Authorization => "it needs no token",
            Probe::HoldBacks if !verifier.contract.deployment.has_relay() => {
                "the database has no relay"
            }
            Probe::Races | Probe::HoldBacks => "no write collides with it",
            Probe::Faults => "it changes no state",
            _ => "other sequences meet all its aims",
        };
        (&*operation.name, PROBES.map(|probe| count(probe).ok_or_else(|| why(probe))))
    };
    verifier.model.operations.values().map(reach).collect()
}

/// The read to send next on the way to learning `wanted`: one that shows it, or else one that shows
/// another id that is not `known` yet.
pub fn read_towards(
    model: &Model,
    state: &State,
    reads: Vec<Call>,
    known: &[Symbol],
    wanted: &Symbol,
) -> Result<Option<(Call, Vec<Symbol>)>, BadInput> {
    let effects = model.effects(state, &reads.iter().collect_vec())?;
    let new = |effects: Vec<Effect>| {
        effects[0]
            .answer
            .texts()
            .into_iter()
            .filter_map(Symbol::parse)
            .filter(|it| !known.contains(it))
            .collect_vec()
    };
    let telling =
        reads.into_iter().zip(effects.into_iter().map(new)).filter(|(_, new)| !new.is_empty());
    Ok(telling.min_by_key(|(_, new)| !new.contains(wanted)))
}

/// An error for each id that the shortest sequences send, and that no answer has shown by then.
pub fn unshown_ids(model: &Model, plan: &Plan) -> Result<Vec<BadInput>, BadInput> {
    let (mut errors, mut told) = (Vec::new(), HashSet::new());
    for calls in plan.shortest.iter().chain(model.scenarios.iter().map(|it| &it.calls)) {
        let needed = calls.iter().flat_map(Call::needs).collect_vec();
        let (mut state, mut known, mut made) =
            (model.start.clone(), model.told.clone(), model.seeded.clone());
        for call in calls {
            for id in made.iter().filter(|it| needed.contains(it)) {
                while !known.contains(id)
                    && let Some((_, new)) =
                        read_towards(model, &state, reads::all(model, &state, &known)?, &known, id)?
                {
                    known.extend(new);
                }
            }
            if let Some(id) = call.needs().find(|it| !known.contains(it)) {
                let (problem, remedy) = match made.contains(&id) {
                    true => (
                        "which no answer shows",
                        "put it in the body or a header of an `expect`, where the app gives it",
                    ),
                    false => (
                        "which no earlier step makes",
                        "check the kind, the step and the options of `made`; a caller needs `token_of`",
                    ),
                };
                let line = model.operations.get(&call.operation).map_or(1, |it| it.line);
                let error =
                    model.files.error(line, format!("`{call}` needs {id}, {problem}"), remedy);
                errors.extend(told.insert((id.kind().to_owned(), problem)).then_some(error));
                break;
            }
            let effect = model.effect(&state, call)?;
            known.extend(effect.answer.texts().into_iter().filter_map(Symbol::parse));
            made.extend(effect.made);
            state = effect.state;
        }
    }
    Ok(errors)
}
