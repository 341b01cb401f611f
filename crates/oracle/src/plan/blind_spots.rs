//! Says what no plan varies. It would be a map for a builder, so only the verifier's owner is told.

use blindgate_base::source::Source;
use itertools::Itertools;

use crate::model::Operation;
use crate::verifier::{Acceptance, Verifier};

/// A line for each modelled operation with an input or a caller that is never varied.
pub fn blind_spots(Verifier { contract, model, .. }: &Verifier) -> Vec<String> {
    let line = |operation: &Operation| {
        let described = contract.api.operations.get(&*operation.name)?;
        let paging = contract.deployment.pages.get(&*operation.name).and_then(|it| it.parameter());
        let inputs = described
            .inputs
            .iter()
            .map(|it| if operation.domain(&it.own_key).is_some() { &it.own_key } else { &it.key })
            .unique()
            .filter(|key| Some(*key) != paging);
        let inputs = inputs.filter_map(|key| match operation.domain(key) {
            None if contract.deployment.namespace() == Some(key) => {
                Some(format!("`{key}` is the same within a sequence"))
            }
            None => Some(format!("`{key}` is never sent")),
            Some(domain) if !domain.varies() => Some(format!("`{key}` has one value")),
            Some(_) => None,
        });
        let caller = match operation.callers.as_slice() {
            [only] if !model.has_guard && operation.made_callers.is_empty() => {
                Some(format!("only {only} calls it"))
            }
            _ => None,
        };
        let spots = inputs.chain(caller).join(", ");
        (!spots.is_empty()).then(|| format!("{}: {spots}", operation.name))
    };
    model.operations.values().filter_map(line).collect()
}

/// Whether the final's seeds or its held-back tests can lead to anything that a round has not played.
pub fn final_can_differ(verifier: &Verifier) -> bool {
    let has_choices = |it: &Operation| {
        !it.is_read
            || it
                .arguments
                .iter()
                .any(|(_, domain)| domain.values.len() > 1 || !domain.trees.is_empty())
    };
    let has_new_tests = |suite: &Acceptance| {
        let takes_seed =
            |file| Source::read(&suite.folder.join(file)).is_ok_and(|it| it.text.contains("SEED"));
        suite.due(true).next().is_some()
            && (suite.due(true).any(|(_, test)| test.held_back)
                || suite.run.contains("SEED")
                || blindgate_base::files::files(&suite.folder, false)
                    .unwrap_or_default()
                    .iter()
                    .any(takes_seed))
    };
    verifier.model.operations.values().any(has_choices)
        || super::inferred::walks(verifier) > 0
        || verifier.acceptance.iter().any(has_new_tests)
}
