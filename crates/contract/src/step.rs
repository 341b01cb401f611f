//! Defines the steps that are played against an app, and the stages and probes that group them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::spec::Check;
use crate::symbol::START;

/// Each stage includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// Build and start the app, run its tests, and call each operation successfully once
    Fast,
    /// Also try every branch of the model, boundary values, random sequences and malformed requests
    Behavioral,
    /// Also try authorization, concurrent requests, database faults, restarts and production mode
    System,
    /// Run all stages once more, on a fresh build and with seeds that are kept for this stage. It
    /// decides the merge, allows one attempt and shows no cards
    Final,
}

/// A family of sequences, such as the malformed requests or the races.
///
/// The variants are in the order of their stages, and code compares them by that order.
/// docs/verdicts.md says what each one plays.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Probe {
    Boot,
    Tests,
    Successes,
    Samples,
    Reach,
    Branches,
    Malformed,
    Scenarios,
    Relations,
    Swarm,
    Laws,
    Isolation,
    Walks,
    Tokens,
    Authorization,
    Races,
    HoldBacks,
    Faults,
    Start,
    Production,
}

/// One step of a sequence: a request, a race, a fault, a wait or a reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Ask(Ask),
    /// Concurrent requests. Their last bytes are released together. With `hold_back`, the relay
    /// instead holds that database round trip of the first request while the others are sent.
    Race {
        asks: Vec<Ask>,
        hold_back: Option<usize>,
    },
    /// An injected fault. It hits the write in `during`, or else comes between two requests.
    Fault {
        during: Option<Fault>,
        #[serde(rename = "harm")]
        kind: FaultKind,
    },
    /// Waits until no unanswered write can land any more.
    Settle,
    Reset,
}

/// A call, and the process of the app that it is sent to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub call: Call,
    /// The index of a service in `deployment.yaml`.
    pub process: usize,
}

/// The write that a fault interrupts, and the point at which it is held for the fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub ask: Ask,
    pub moment: Moment,
}

/// The point in a write at which a fault is injected. Round trips to the database count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// The database has not seen the request.
    Before(usize),
    /// The database has answered, and the app has not heard it.
    After(usize),
    /// The app has called a stand-in, which has not acted on it.
    BeforeCall,
    /// The stand-in has acted, and the app has not heard that.
    AfterCall,
}

/// What a fault does: cut the database connection, terminate its session, take the database out of
/// reach for a while, or kill services and start them again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    Cut,
    Terminate,
    Outage { ms: u64 },
    Kill { services: Vec<String> },
}

impl Probe {
    /// The first stage that plays this probe.
    pub fn stage(self) -> Stage {
        match self {
            Self::Boot | Self::Tests | Self::Successes | Self::Samples | Self::Reach => Stage::Fast,
            Self::Branches
            | Self::Malformed
            | Self::Scenarios
            | Self::Relations
            | Self::Swarm
            | Self::Laws
            | Self::Isolation
            | Self::Walks
            | Self::Tokens => Stage::Behavioral,
            _ => Stage::System,
        }
    }

    /// The check that cannot pass unless every sequence of this probe is played to its end.
    pub fn check(self) -> Option<Check> {
        match self {
            Self::Samples => Some(Check::Conformance),
            Self::Malformed => Some(Check::Malformed),
            Self::Reach | Self::Laws | Self::Walks => Some(Check::Laws),
            Self::Isolation => Some(Check::Isolation),
            Self::Tokens => Some(Check::Tokens),
            Self::Races | Self::HoldBacks => Some(Check::Races),
            Self::Start => Some(Check::Start),
            Self::Production => Some(Check::Production),
            _ => None,
        }
    }

    /// Whether it is played on a deployment that has never been reset.
    pub fn needs_fresh_app(self) -> bool {
        matches!(self, Self::Start | Self::Production)
    }
}

impl FaultKind {
    /// The built-in check that this kind of fault serves.
    pub fn check(&self) -> Check {
        match self {
            Self::Kill { .. } => Check::Restarts,
            _ => Check::Faults,
        }
    }
}

impl Step {
    /// Whether its outcome depends on timing, as that of a race without a hold-back does.
    pub fn is_by_chance(&self) -> bool {
        matches!(self, Self::Race { hold_back: None, .. })
    }

    /// The same step, but if it is a race, with this round trip of its first request held back, or none.
    pub fn held_back_at(&self, trip: Option<usize>) -> Self {
        match self {
            Self::Race { asks, .. } => Self::Race { asks: asks.clone(), hold_back: trip },
            other => other.clone(),
        }
    }

    /// Whether it has a request that is judged without a model.
    pub fn is_inferred(&self) -> bool {
        self.asks().iter().any(|it| it.call.is_inferred())
    }

    pub fn asks(&self) -> &[Ask] {
        match self {
            Self::Ask(ask) | Self::Fault { during: Some(Fault { ask, .. }), .. } => {
                std::slice::from_ref(ask)
            }
            Self::Race { asks, .. } => asks,
            _ => &[],
        }
    }

    pub fn asks_mut(&mut self) -> &mut [Ask] {
        match self {
            Self::Ask(ask) | Self::Fault { during: Some(Fault { ask, .. }), .. } => {
                std::slice::from_mut(ask)
            }
            Self::Race { asks, .. } => asks,
            _ => &mut [],
        }
    }
}

/// Leaves out each item that needs an id from a call that is not among the items kept before it.
///
/// For example, once a shrinker has dropped the step that makes `<hold:3>`, this drops its
/// purchase.
pub fn drop_dangling<T>(mut items: Vec<T>, calls: impl Fn(&T) -> Vec<&Call>) -> Vec<T> {
    let mut labels = vec![START];
    items.retain(|item| {
        let calls = calls(item);
        let whole = calls
            .iter()
            .flat_map(|call| call.needs())
            .filter_map(|id| id.label())
            .all(|from| labels.contains(&from));
        labels.extend(calls.iter().filter(|_| whole).map(|call| call.label));
        whole
    });
    items
}

/// Labels the calls 1, 2, 3 and so on, and changes their symbols to match.
pub fn renumber(calls: &mut [Call]) {
    relabel((1..).zip(calls));
}

/// Labels each call with the number of its step, as a card shows it. The racers of step 3 get 3,
/// 1003, 2003 and so on.
pub fn number_steps(steps: &mut [Step]) {
    relabel((1..).zip(steps).flat_map(|(number, step)| {
        (number..).step_by(1000).zip(step.asks_mut().iter_mut().map(|ask| &mut ask.call))
    }));
}

/// Gives each call its new label. A symbol follows the latest earlier call that had its old label.
fn relabel<'a>(calls: impl Iterator<Item = (u32, &'a mut Call)>) {
    let mut new = HashMap::new();
    for (label, call) in calls {
        let old = call.label;
        *call = Call { label, ..call.relabelled(&|old| new.get(&old).copied().unwrap_or(START)) };
        new.insert(old, label);
    }
}
