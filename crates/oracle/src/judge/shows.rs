//! Words how a violation shows, for the `shows` of a known finding.
//!
//! The words leave out the values and the ids, so they are the same wherever one bug is met, and
//! differ for another bug in the same branch. They are stored in `known.yaml`, and must not change.

use blindgate_contract::history::Observation;
use blindgate_contract::pattern::{Answer, Ids};
use blindgate_contract::{Check, Departure, Law, Response};

const WRONG_AT: &str = ", wrong at ";
const UNDESCRIBED_AT: &str = ", not as described at ";
const AFTERWARDS: &str = "afterwards ";

pub(super) fn wrong_status(status: u16) -> String {
    format!("the status {status}")
}

/// The status is right, and `place` is not.
pub(super) fn wrong_field(status: u16, place: &str) -> String {
    format!("{status}{WRONG_AT}{place}")
}

/// How `response` misses the nearest of the `allowed` answers.
pub(super) fn wrong_answer(allowed: &[(Answer, Ids)], response: &Response) -> Vec<String> {
    let same_status = allowed.iter().filter(|(it, _)| it.statuses.contains(&response.status));
    let places = same_status.map(|(answer, ids)| answer.loosened(response, ids).0);
    match places.filter(|it| !it.is_empty()).min_by_key(|it| it.len()) {
        Some(places) => places.iter().map(|it| wrong_field(response.status, it)).collect(),
        None => vec![wrong_status(response.status)],
    }
}

/// A read or a view after the step shows that its state is wrong.
pub(super) fn wrong_state(observation: &Observation, shown: &str) -> String {
    match observation {
        Observation::Read(ask) => format!("{AFTERWARDS}{}: {shown}", ask.call.operation),
        Observation::View { name, .. } => format!("{AFTERWARDS}the view {name}: {shown}"),
    }
}

/// Undoes [`wrong_state`]: the read or the view, if `shown` names one, and how its answer is wrong.
pub(super) fn split(shown: &str) -> (Option<&str>, &str) {
    let afterwards = shown.strip_prefix(AFTERWARDS).and_then(|it| it.split_once(": "));
    afterwards.map_or((None, shown), |(read, how)| (Some(read), how))
}

pub(super) fn undescribed(status: u16, departure: &Departure) -> String {
    format!("{status}{UNDESCRIBED_AT}{}", departure.place)
}

pub(super) fn broken_rule(rule: &str) -> String {
    format!("a breach of the rule: {rule}")
}

pub(super) fn broken_law(law: Law) -> String {
    format!("against the law {law}")
}

pub(super) fn unlike_the_reference(place: &str) -> String {
    format!("unlike the reference in {place}")
}

/// Which answer or read of a race or a fault is wrong is a matter of chance, so only a crash is named.
pub(super) fn under(check: Check, own: Vec<String>) -> Vec<String> {
    let general = match check {
        Check::Races => "a wrong result of a race",
        Check::Faults | Check::Restarts => "a wrong result of a fault",
        _ => return own,
    };
    let crashes = own.into_iter().filter(|it| is_crash(it));
    [general.to_owned()].into_iter().chain(crashes).collect()
}

pub(super) fn is_crash(shown: &str) -> bool {
    (500..600).any(|status| shown == wrong_status(status))
}

/// Whether the model no longer knows the app's state after a violation that shows like this.
pub(super) fn loses_track(shown: &str) -> bool {
    shown.starts_with(AFTERWARDS) || !(shown.contains(WRONG_AT) || shown.contains(UNDESCRIBED_AT))
}
