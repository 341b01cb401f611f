//! A failure card tells the builder of one violation, and its replay data lets it be played again.

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Oracle, Receipt, Status};
use crate::history::{Exchange, Observation};
use crate::pattern::Answer;
use crate::spec::{ClaimId, Deployment, Severity};
use crate::step::{Ask, Fault, FaultKind, Moment, Step};

/// The builder's report of one violation: the claim, the difference and the steps that lead to it.
///
/// Its format is `public/failure-card.schema.yaml`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub claim_id: ClaimId,
    pub severity: Severity,
    pub status: Status,
    pub expected: String,
    pub observed: String,
    pub seed: String,
    /// The steps after a reset, one line each.
    pub counterexample: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproduced: Option<Reproduced>,
    /// Whether the card is of a hidden test that no solution and no candidate has passed yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unproven: bool,
    /// The variations of this failure: further claims that it breaks, and further operations that show it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Variation>,
    /// On the last card, the failed claims that no card had room for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub no_room_for: Vec<ClaimId>,
    /// A pointer to the card's [`Replay`] in `evidence.json`.
    pub artifacts: String,
}

impl Card {
    /// Whether the card's failure breaks `claim`, in its own steps or in a variation.
    pub fn breaks(&self, claim: &ClaimId) -> bool {
        self.claim_id == *claim || self.also.iter().any(|it| it.claim_id == *claim)
    }
}

/// A claim that fails in the same way as a card's own, and so shares that card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variation {
    pub claim_id: ClaimId,
    /// The operations at which it fails. A hidden test has none.
    pub operations: Vec<String>,
}

/// How often a violation came again: in `times` out of `of` new plays.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reproduced {
    pub times: usize,
    pub of: usize,
}

/// One set of answers that is allowed for a replay as a whole.
///
/// It has an entry for each request of [`Replay::steps`], then one for each observation of
/// [`Replay::then`]. `None` stands for no answer.
pub type Course = Vec<Option<Answer>>;

/// A card's steps as data, with the answers that the contract allows them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    /// Whether the steps are played in production mode.
    pub production: bool,
    /// Whether the steps are played on an app in lab mode that has just started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_reset: bool,
    /// Whether a 429 is waited out, and the request sent again. Otherwise it is judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_out_429: bool,
    pub oracle: Oracle,
    pub steps: Vec<Step>,
    /// What to look at after the last step.
    pub then: Vec<Observation>,
    pub allowed: Vec<Course>,
    /// Whether `allowed` holds every allowed course. If not, a replay can show but not judge.
    pub complete: bool,
    /// The times of the last race or fault among the steps, in the play that showed the violation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Span>,
    /// For a difference from the reference, what the last step's answer should have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Expected>,
}

/// What the reference's answer has at one place. Nothing else of that answer is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    /// A JSON pointer into `{"status": ..., "type": ..., "body": ...}`.
    pub place: String,
    /// A scalar as JSON, an id's symbol, or words such as `a list of 3`.
    pub value: String,
}

/// One bar of a timeline: a request or an injected fault, timed from the start of its step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub what: String,
    pub outcome: String,
    pub from_ms: f64,
    pub to_ms: f64,
}

/// The timeline of a step that started at `began`: its requests, then its fault if it has one.
pub fn timeline(
    exchanges: &[Exchange],
    receipt: Option<&Receipt>,
    began: Duration,
    deployment: &Deployment,
) -> Vec<Span> {
    let ms = |time: Duration| time.saturating_sub(began).as_micros() as f64 / 1000.0;
    let request = |it: &Exchange| Span {
        what: describe(&Step::Ask(it.ask.clone()), deployment),
        // Only the status: the card already shows as much of the answer as is safe.
        outcome: it.response().map_or("no answer".to_owned(), |it| it.status.to_string()),
        from_ms: ms(it.sent),
        to_ms: ms(it.ended),
    };
    let fault = receipt.map(|it| {
        let at = ms(Duration::from_secs_f64(it.seconds));
        let what = describe(&Step::Fault { during: None, kind: it.kind.clone() }, deployment);
        Span { what, outcome: it.effect.clone(), from_ms: at, to_ms: at }
    });
    exchanges.iter().map(request).chain(fault).collect()
}

/// One step, as a line of a card.
pub fn describe(step: &Step, deployment: &Deployment) -> String {
    let ask = |ask: &Ask| {
        let pages = deployment.pages_of(&ask.call);
        let mut line =
            pages.map_or(ask.call.to_string(), |it| it.first_page(&ask.call).to_string());
        if let Some((service, _)) =
            deployment.services.get_index(ask.process).filter(|_| deployment.services.len() > 1)
        {
            line += &format!(" on {service}");
        }
        if let Some(pages) = pages {
            let by = pages.parameter().map_or("its link", String::as_str);
            line += &format!(", with each next page by {by}, as one list");
        }
        line
    };
    match step {
        Step::Ask(one) => ask(one),
        Step::Race { asks, hold_back } => match (hold_back, asks.split_first()) {
            (Some(trip), Some((first, others))) => format!(
                "{}, and while its round trip {trip} to the database is held back: {}",
                ask(first),
                others.iter().map(ask).join(" | ")
            ),
            _ => format!("at once: {}", asks.iter().map(ask).join(" | ")),
        },
        Step::Fault { during, kind } => {
            let fault = match kind {
                FaultKind::Cut => "the connection is cut".to_owned(),
                FaultKind::Terminate => "its session is ended by pg_terminate_backend".to_owned(),
                FaultKind::Outage { ms } => format!("the database goes out of reach for {ms} ms"),
                FaultKind::Kill { services } => {
                    format!("SIGKILL and a new start of {}", services.join(", "))
                }
            };
            match during {
                None => fault,
                Some(Fault { ask: write, moment: Moment::BeforeCall }) => {
                    format!(
                        "{}; before the stand-in acts on the call that follows, {fault}",
                        ask(write)
                    )
                }
                Some(Fault { ask: write, moment: Moment::AfterCall }) => {
                    format!(
                        "{}; before the app hears the stand-in's answer to the call that follows, {fault}",
                        ask(write)
                    )
                }
                Some(Fault { ask: write, moment: Moment::Before(trip) }) => {
                    format!(
                        "{}; before the database sees its round trip {trip}, {fault}",
                        ask(write)
                    )
                }
                Some(Fault { ask: write, moment: Moment::After(trip) }) => {
                    format!(
                        "{}; before the app hears the reply to its round trip {trip}, {fault}",
                        ask(write)
                    )
                }
            }
        }
        Step::Settle => {
            format!("wait until an unanswered write is {:?} old", deployment.seconds.settle)
        }
        Step::Reset => "reset".to_owned(),
    }
}
