//! Says what became of each known finding, and writes the entries that would list new ones.

use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{KnownFinding, Occurrence};
use blindgate_oracle::model::Spot;
use blindgate_oracle::verifier::{Known, Verifier};
use itertools::Itertools;

use crate::cards::Violation;
use crate::schedule::StageResults;

/// What became of each listed finding. Only a run that `is_whole` can show that one is gone.
pub(crate) fn listed(
    verifier: &Verifier,
    results: &StageResults,
    is_whole: bool,
) -> Vec<KnownFinding> {
    let entries = verifier.known.iter().enumerate().map(|(index, it)| KnownFinding {
        claim: it.claim.clone(),
        operation: it.spot.operation.to_string(),
        reason: it.reason.clone(),
        until: it.until,
        state: match results.tally.known.contains(&index) {
            _ if it.is_expired => Occurrence::Expired,
            true => Occurrence::Seen,
            false if is_whole => Occurrence::Gone,
            false => Occurrence::Unknown,
        },
    });
    entries.collect()
}

/// The entries for `violations`. A broken rule may be noticed steps after it broke, and an entry for
/// that later step would excuse too much. So one that another entry may explain is left out.
pub(crate) fn to_list<'v>(
    verifier: &Verifier,
    violations: impl Iterator<Item = &'v Violation>,
) -> String {
    let found = violations.filter_map(|it| Some((it.way(verifier), it.entry()?)));
    let mut entries = Vec::new();
    for (way, entry) in found.sorted_by_key(|(way, _)| way.len()) {
        let explains =
            |(claim, spot, _): &(&ClaimId, &Spot, _)| *claim == entry.0 && way.contains(spot);
        if !entries.iter().any(explains) {
            entries.push(entry);
        }
    }
    Known::listing(&verifier.model, entries.into_iter())
}
