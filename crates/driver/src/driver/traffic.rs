//! Plants a defect in the traffic between the gate and a correct app, so that a verifier can qualify with no defect
//! written by hand.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use blindgate_base::failure::Halt;
use blindgate_contract::call::{Call, Caller, Demand};
use blindgate_contract::history::Reply;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Ask, FaultKind};
use blindgate_contract::{Body, Check, Response};
use serde_json::{Value, json};

use super::Client;

/// A way in which the traffic makes a correct app look wrong.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TrafficDefect {
    /// No request is answered, and the app seems to have exited.
    DeadApp,
    /// A success has a status and a body that no description lists.
    WrongForm,
    /// A malformed request succeeds.
    AcceptedNonsense,
    /// A request without a valid token goes out with one.
    OpenDoor,
    /// A write gets the answer of an earlier one, and is never sent.
    DroppedWrite,
    /// A read gets the answer that it first got.
    StaleRead,
    /// Each success has one more field.
    AddedField,
    /// Each read goes out as that of the first tenant.
    LeakedRow,
    /// Each racer's write is sent again, and a refused racer is told that it succeeded.
    DoubledRacer,
    /// A write that a fault has stopped is acknowledged.
    LostCommit,
    /// After a fault, the app stays unavailable.
    NoRecovery,
    /// After a restart, each read finds nothing, and says so as the description allows: with a 404, or an empty list.
    LostAtRestart,
}

impl TrafficDefect {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The checks that should notice it.
    pub fn checks(self) -> &'static [Check] {
        match self {
            Self::DeadApp => &[Check::Boot],
            Self::WrongForm => &[Check::Conformance],
            Self::AcceptedNonsense => &[Check::Malformed],
            Self::OpenDoor => &[Check::Tokens],
            Self::DroppedWrite => &[Check::Laws, Check::Equivalence],
            Self::StaleRead => &[Check::Laws, Check::Equivalence, Check::Reads],
            Self::AddedField => &[Check::Equivalence],
            Self::LeakedRow => &[Check::Isolation],
            Self::DoubledRacer => &[Check::Races],
            Self::LostCommit => &[Check::Faults],
            Self::NoRecovery => &[Check::Recovery],
            Self::LostAtRestart => &[Check::Restarts],
        }
    }
}

/// A planted defect, and what it remembers of the traffic.
pub(super) struct Planted {
    pub defect: TrafficDefect,
    /// The latest success of each operation.
    successes: RefCell<HashMap<Arc<str>, Response>>,
    /// The latest 404 of each operation.
    absences: RefCell<HashMap<Arc<str>, Response>>,
    /// The first answer to each read since the reset.
    reads: RefCell<HashMap<Call, Reply>>,
    /// Whether there was a fault that starts the defect.
    is_triggered: Cell<bool>,
}

impl Planted {
    pub fn new(defect: TrafficDefect) -> Self {
        Self {
            defect,
            successes: RefCell::default(),
            absences: RefCell::default(),
            reads: RefCell::default(),
            is_triggered: false.into(),
        }
    }

    pub fn note_reset(&self) {
        self.reads.take();
        self.is_triggered.set(self.is_triggered.get() && self.defect == TrafficDefect::NoRecovery);
    }

    pub fn note_fault(&self, kind: &FaultKind) {
        let is_restart = matches!(kind, FaultKind::Kill { .. });
        self.is_triggered.set(is_restart == (self.defect == TrafficDefect::LostAtRestart));
    }

    /// Sends `ask` through `client`, or does not, and returns what the gate is to see.
    pub async fn reply(
        &self,
        client: &Client<'_>,
        ask: &Ask,
        ids: &Ids,
        racer: Option<usize>,
    ) -> Result<Reply, Halt> {
        use TrafficDefect::*;
        let (contract, call) = (client.contract, &ask.call);
        let (is_read, deployment) = (contract.is_read(&call.operation), &contract.deployment);
        let status = |status| Reply::Answer(Response::of_json(status, json!({})));
        let is_plain = call.demand().is_none() || call.is_inferred();
        let earlier =
            self.successes.borrow().get(&call.operation).cloned().filter(|_| is_plain && !is_read);
        let first = deployment.first_caller().or(deployment.callers.keys().next());
        let as_first =
            first.map(|it| Call { who: Caller::Named(it.as_str().into()), ..call.clone() });
        // Without its creations nothing else would be reached, so those are dropped only if there is no other write,
        // and not during the search for each success.
        let is_droppable = || {
            let mut writes = contract
                .api
                .operations
                .iter()
                .filter(|it| !it.1.is_read && it.1.method != "POST")
                .peekable();
            let is_search = call.demand() == Some(Demand::Exploratory);
            writes.peek().is_none() && !is_search || writes.any(|it| **it.0 == *call.operation)
        };
        let sent = match (self.defect, &earlier) {
            _ if deployment.is_ours(&call.operation) => {
                return client.pass_on(ask, ids, racer).await;
            }
            (DeadApp, _) if racer.is_none() => return Ok(Reply::Lost),
            (NoRecovery, _) if self.is_triggered.get() && racer.is_none() => {
                return Ok(status(deployment.unavailable.unwrap_or(503)));
            }
            (DroppedWrite, Some(success)) if racer.is_none() && is_droppable() => {
                return Ok(Reply::Answer(success.clone()));
            }
            (OpenDoor, _) if call.demand() == Some(Demand::NoEntry) => as_first,
            (LeakedRow, _) if is_read && is_plain => as_first,
            _ => None,
        };
        let sent = Ask { call: sent.unwrap_or(call.clone()), ..ask.clone() };
        let reply = client.pass_on(&sent, ids, racer).await?;
        let success = match &reply {
            Reply::Answer(it) if it.status < 300 => Some(it.clone()),
            _ => None,
        };
        self.successes.borrow_mut().extend(success.clone().map(|it| (call.operation.clone(), it)));
        if let Reply::Answer(it @ Response { status: 404, .. }) = &reply {
            self.absences.borrow_mut().insert(call.operation.clone(), it.clone());
        }
        let is_stopped = !matches!(&reply, Reply::Answer(it) if it.status < 500);
        Ok(match (self.defect, success, earlier) {
            (WrongForm, Some(_), _) => Reply::Answer(Response::of_json(299, true.into())),
            (AcceptedNonsense, ..)
                if matches!(call.demand(), Some(Demand::Refusal | Demand::Rejection)) =>
            {
                status(200)
            }
            (StaleRead, Some(_), _) if is_read => {
                self.reads.borrow_mut().entry(call.labelled(0)).or_insert(reply).clone()
            }
            (AddedField, Some(mut success), _) => {
                if let Body::Json(Value::Object(fields)) = &mut success.body {
                    fields.insert("planted".to_owned(), true.into());
                }
                Reply::Answer(success)
            }
            (DoubledRacer, Some(_), _) if racer.is_some() => {
                client.pass_on(ask, ids, None).await.map(|_| reply)?
            }
            (DoubledRacer, None, Some(success)) if racer.is_some() => Reply::Answer(success),
            (LostCommit, None, Some(success)) if is_stopped => Reply::Answer(success),
            (LostAtRestart, Some(success), _) if is_read && self.is_triggered.get() => {
                let operation = contract.api.operations.get(&*call.operation);
                let fits = |it: &Response| {
                    operation.is_some_and(|operation| operation.departures(it).is_empty())
                };
                let bare = Some(Response::of_json(404, json!({}))).filter(fits);
                let absent = self.absences.borrow().get(&call.operation).cloned().or(bare);
                Reply::Answer(absent.unwrap_or_else(|| without_items(success)))
            }
            _ => reply,
        })
    }
}

/// `answer` with its list emptied, be that the body or a field of it.
fn without_items(mut answer: Response) -> Response {
    match &mut answer.body {
        Body::Json(Value::Array(items)) => items.clear(),
        Body::Json(Value::Object(fields)) => {
            fields.values_mut().filter_map(Value::as_array_mut).for_each(Vec::clear)
        }
        _ => {}
    }
    answer
}
