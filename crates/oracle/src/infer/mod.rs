//! Judges operations that have no model, from their description alone.
//!
//! [`Links`] say which answers give the ids that other requests take. [`Search`] tries requests on the live
//! app until each operation succeeds, and [`cases`] builds sequences on the ways that it has found. A
//! [`History`] takes in the exchanges of one sequence, learns their ids, and holds them against the laws. It
//! needs nothing hidden, so a replay judges a card in the same way.

mod bodies;
pub mod cases;
mod history;
mod laws;
mod links;
mod orders;
mod paging;
mod scene;
mod search;

use std::sync::Arc;

use blindgate_contract::Check;

pub use history::History;
pub use laws::Ruling;
pub use links::{Links, Slot, Source};
pub use orders::{Ending, rehearsals};
pub use scene::Ways;
pub use search::Search;

use crate::verifier::Verifier;

/// The operations that the laws judge, if a claim asks for them: all that have no model, are not skipped, and are not the gate's own.
pub fn operations(verifier: &Verifier) -> impl Iterator<Item = Arc<str>> {
    let deployment = &verifier.contract.deployment;
    let names = verifier.contract.api.operations.keys().filter(|name| {
        verifier.contract.claims.served_by(Check::Laws).is_some()
            && deployment.infer.as_ref().is_some_and(|it| !it.skip.contains(name))
            && !deployment.is_ours(name)
            && !verifier.model.operations.contains_key(name.as_str())
    });
    names.map(|name| name.as_str().into())
}
