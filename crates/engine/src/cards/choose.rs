//! Sorts a run's violations into faults, and picks the faults that get a card.
//!
//! One bug breaks a claim at many operations, and several claims at one. Nothing outside the app can prove that two
//! violations have one cause, so they share a card when they look alike, and the card names each.

use blindgate_contract::evidence::{MAX_CARDS, Oracle};
use blindgate_oracle::judge::Finding;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::Violation;

/// The clearest violation of each fault, for at most [`MAX_CARDS`] faults. The worst and shortest come first, and each
/// claim's first fault gets a card before any claim's second.
pub(crate) fn choose(verifier: &Verifier, violations: Vec<Violation>) -> Vec<Violation> {
    let severity = |claim| verifier.contract.claims.severity(claim);
    let blocks = |it: &Violation| verifier.contract.claims.severity(&it.symptom.0).blocks();
    let clearest_first =
        violations.iter().sorted_by_key(|it| (it.rank().0, severity(&it.symptom.0), it.rank()));
    let mut faults: Vec<Violation> = Vec::new();
    for violation in clearest_first {
        let is_alike = |it: &&mut Violation| {
            blocks(it) == blocks(violation) && are_variations(verifier, it, violation)
        };
        let Some(fault) = faults.iter_mut().find(is_alike) else {
            faults.push(violation.clone());
            continue;
        };
        let Finding { claim, culprit, oracle, .. } = &violation.finding;
        // A test's name is hidden.
        let operations = if *oracle == Oracle::Test { String::new() } else { culprit.clone() };
        fault.variations.push((claim.clone(), operations));
        fault.variations.extend(violation.variations.iter().cloned());
    }
    let weight = |it: &Violation| {
        let claims = it.variations.iter().chain([&it.symptom]);
        (claims.map(|(claim, _)| verifier.contract.claims.severity(claim)).min(), it.rank())
    };
    let mut named = Vec::new();
    let turn = |fault: Violation| {
        let turn = named.iter().filter(|it| **it == fault.symptom.0).count();
        named.extend(
            fault.variations.iter().chain([&fault.symptom]).map(|it| it.0.clone()).unique(),
        );
        ((!blocks(&fault), turn), fault)
    };
    let in_turns =
        faults.into_iter().sorted_by_key(weight).map(turn).sorted_by_key(|(turn, _)| *turn);
    in_turns.take(MAX_CARDS).map(|(_, fault)| fault).sorted_by_key(weight).collect()
}

/// Whether the two look like one fault.
fn are_variations(verifier: &Verifier, clearer: &Violation, later: &Violation) -> bool {
    let (one, other) = (&clearer.finding, &later.finding);
    if one.oracle == Oracle::Test || other.oracle == Oracle::Test {
        // Tests whose author wrote no card would all get their claim's.
        let text = |it: &Finding| {
            let test = verifier.test(&it.claim, &it.culprit)?;
            Some((
                it.claim.clone(),
                it.expected.clone(),
                it.observed.clone(),
                test.steps.clone(),
                test.is_unproven,
            ))
        };
        return text(one).is_some() && text(one) == text(other);
    }
    let steps = &clearer.sequence.steps;
    let is_one_play = !steps.is_empty() && *steps == later.sequence.steps;
    let shares_an_operation =
        one.culprit.split(", ").any(|it| !it.is_empty() && other.culprit.split(", ").contains(&it));
    // An invariant breaks in the wake of a wrong write.
    let is_one_step = shares_an_operation && later.is_of_hidden_rule();
    let is_one_race =
        shares_an_operation && one.claim == other.claim && clearer.is_timed() && later.is_timed();
    is_one_play
        || is_one_step
        || is_one_race
        || !clearer.is_timed() && !later.is_timed() && show_alike(one, other)
}

/// Whether the same answer is wrong in the same place, or one claim is broken in the same way at two operations.
fn show_alike(one: &Finding, other: &Finding) -> bool {
    // One claim stands for all the laws, and two operations break a law each for its own reason.
    let is_law = |it: &Finding| it.oracle == Oracle::Law && !it.is_crash();
    let Some((read, how)) = one.sightings().next().filter(|_| !is_law(one)) else { return false };
    other.sightings().filter(|(_, it)| *it == how).any(|(other_read, _)| {
        let is_one_answer = read.unwrap_or(&one.culprit) == other_read.unwrap_or(&other.culprit);
        match (read, other_read) {
            (None, None) => {
                one.claim == other.claim
                    || is_one_answer && one.observed == other.observed && how.contains('/')
            }
            _ => is_one_answer,
        }
    })
}

impl Violation {
    /// Whether it took a race or a fault.
    fn is_timed(&self) -> bool {
        self.counterexample().is_timed()
    }
}
