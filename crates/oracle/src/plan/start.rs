//! Plans the check of the state that a deployment starts in, which its first reset would cover up.

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Ask, Probe, Step};

use super::{Planner, ReadBacks, followed_by, reads};

/// Plans each read that needs no token from a reset or a login, on every process. Each read is a
/// sequence of its own, since the state will be gone by the time that a card could be shrunk.
pub(super) fn plan(planner: &mut Planner<'_>) -> Result<(), BadInput> {
    let (deployment, model) = (&planner.verifier.contract.deployment, &planner.verifier.model);
    let has_token = |call: &Call| {
        call.who.name().is_none_or(|who| {
            deployment.login.operation.is_none()
                && deployment.login.sign_up.is_none()
                && deployment.callers.contains_key(who.as_str())
        })
    };
    for call in reads::all(model, &model.start, &[])?.into_iter().filter(has_token) {
        let calls = followed_by(&[], std::iter::repeat_n(call, planner.processes()));
        let asks = calls.into_iter().zip(0..).map(|(call, process)| Ask { call, process });
        let sequence = planner.add(Probe::Start, &[]);
        (sequence.steps, sequence.read_backs) = (asks.map(Step::Ask).collect(), ReadBacks::Never);
    }
    Ok(())
}
