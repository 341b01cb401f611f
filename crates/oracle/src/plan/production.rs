//! Plans the probe of production mode. It tries the paths that must be gone there, and all that can
//! be checked without a token.

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Demand, Forgery, RequestEdit};
use blindgate_contract::step::{Ask, Probe, Step};

use super::search::Found;
use super::{Planner, ReadBacks, followed_by, malformed, reads};

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

/// There is no reset in production mode, so no sequence here may change the state.
pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) -> Result<(), BadInput> {
    let (contract, model) = (&planner.verifier.contract, &planner.verifier.model);
    let Some(production) = &contract.deployment.production else { return Ok(()) };
    let is_absent = |path: &str| production.absent.iter().any(|prefix| path.starts_with(prefix));
    let samples: Vec<&Call> =
        found.successes().into_iter().filter_map(|calls| calls.last()).collect();

    let mut open = reads::all(model, &model.start, &[])?;
    open.retain(|call| call.who == Caller::Nobody);
    for sample in samples.iter().map(|sample| sample.with_unknown_ids()) {
        let Some(operation) = contract.api.operations.get(&*sample.operation) else { continue };
        if let Some(who) = sample.who.name() {
            for who in [Caller::Nobody, Caller::Forged(who.clone(), Forgery::MadeUp)] {
                let call = Call { who, ..sample.clone() };
                open.extend(
                    model.visit(&model.start, |session| session.refusal(&call))?.map(|_| call),
                );
            }
        } else {
            let changes =
                malformed::refused(contract.deployment.namespace(), operation, &sample.arguments)
                    .into_iter();
            open.extend(changes.map(|change| sample.altered(change, Demand::Refusal)));
        }
    }
    open.retain(|call| {
        contract.api.operations.get(&*call.operation).is_some_and(|op| !is_absent(&op.path))
    });

    let fixed = contract.deployment.callers.keys().map(|name| name.as_str().into());
    let mut callers: Vec<Caller> = fixed.map(Caller::Named).collect();
    callers.extend([Caller::Nobody, Caller::Forged("nobody".into(), Forgery::MadeUp)]);
    let mut gone = Vec::new();
    for (name, operation) in contract.api.operations.iter().filter(|(_, op)| is_absent(&op.path)) {
        let sample = samples.iter().find(|sample| *sample.operation == **name);
        let sample = sample.map_or_else(
            || Call::new(&name.as_str().into(), Caller::Nobody),
            |s| s.with_unknown_ids(),
        );
        let others = METHODS.into_iter().filter(|method| *method != operation.method);
        for (method, who) in
            itertools::iproduct!([operation.method.as_str()].into_iter().chain(others), &callers)
        {
            let route =
                RequestEdit::Route { method: method.to_owned(), path: operation.path.clone() };
            gone.push(Call { who: who.clone(), ..sample.altered(route, Demand::Absence) });
        }
    }

    for calls in [gone, open] {
        let processes = planner.processes();
        let everywhere = calls.iter().flat_map(|call| std::iter::repeat_n(call.clone(), processes));
        let asks = followed_by(&[], everywhere).into_iter().zip((0..processes).cycle());
        let sequence = planner.add(Probe::Production, &[]);
        sequence.steps = asks.map(|(call, process)| Step::Ask(Ask { call, process })).collect();
        sequence.read_backs = ReadBacks::Never;
    }
    Ok(())
}
