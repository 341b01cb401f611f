//! Puts into words what a finding expected, and what it observed.

use blindgate_base::text::{clip, clip_at_difference};
use blindgate_contract::evidence::describe;
use blindgate_contract::history::{Exchange, Observation};
use blindgate_contract::pattern::{self, Answer, Ids};
use blindgate_contract::step::Step;
use blindgate_contract::{Contract, Response};
use itertools::Itertools;

/// An answer this short is shown whole; of a longer one, the part that differs.
const SHORT: usize = 110;

/// For each allowed answer, what it asks and what `response` has instead.
fn contrasts(
    allowed: &[(Answer, Ids)],
    response: &Response,
    whole_up_to: usize,
) -> Vec<(String, String)> {
    let contrast = |(answer, ids): &(Answer, Ids)| {
        let without_headers = Answer::new(answer.statuses.clone(), answer.body.clone());
        if let Some(ids) =
            without_headers.fits(response, ids).ok().and_then(|it| it.into_iter().next())
        {
            let (expected, have) = answer.headers_of(response);
            let part = pattern::difference(&expected, &have, &ids);
            let name = part.at.trim_start_matches('/');
            return (
                format!("the header {name}: {}", clip(&part.expected, 200)),
                clip(&part.observed, 200),
            );
        }
        let bodies = answer
            .body
            .as_ref()
            .zip(response.readings().next())
            .filter(|_| answer.statuses.contains(&response.status));
        match bodies.map(|(expected, body)| pattern::difference(expected, body, ids)) {
            // The whole would not show why an id is wrong.
            Some(part)
                if answer.to_string().len() > whole_up_to
                    || response.readings().any(|it| it.to_string().len() > 200)
                    || part.expected.starts_with('<') =>
            {
                let at =
                    if part.at.is_empty() { String::new() } else { format!(" at {}", part.at) };
                (
                    format!("{}{at}", clip_at_difference(&part.expected, &part.observed, 200)),
                    format!("{}{at}", clip_at_difference(&part.observed, &part.expected, 200)),
                )
            }
            _ => (clip(&answer.to_string(), 200), response.to_string()),
        }
    };
    allowed.iter().map(contrast).unique().collect()
}

fn joined(contrasts: Vec<(String, String)>) -> (String, String) {
    let (expected, observed): (Vec<_>, Vec<_>) = contrasts.into_iter().unzip();
    (expected.iter().unique().join(", or "), observed.iter().unique().join(", and "))
}

pub fn mismatch(allowed: &[(Answer, Ids)], response: Option<&Response>) -> (String, String) {
    response.map(|response| joined(contrasts(allowed, response, SHORT))).unwrap_or_default()
}

/// A read or a view that was wrong after the last step.
pub fn afterwards(
    contract: &Contract,
    observation: &Observation,
    allowed: &[(Answer, Ids)],
    response: &Response,
) -> (String, String) {
    let (expected, observed) = joined(contrasts(allowed, response, 0));
    let subject = match observation {
        Observation::View { name, .. } => format!("the view {name}"),
        Observation::Read(ask) => {
            format!("`{}`", clip(&describe(&Step::Ask(ask.clone()), &contract.deployment), 220))
        }
    };
    (format!("afterwards {subject} shows {expected}"), observed)
}

/// The answers to a race, in the order of its requests.
pub fn answers(exchanges: &[Exchange]) -> String {
    let width = 280 / exchanges.len().max(1);
    let short = |exchange: &Exchange| match exchange.response() {
        Some(response) if width < 40 => response.status.to_string(),
        _ => clip(&exchange.reply.to_string(), width),
    };
    exchanges.iter().map(short).join(" | ")
}
