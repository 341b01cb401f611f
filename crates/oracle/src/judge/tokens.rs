//! Judges whether an operation turns away callers without a valid token, and lets the right one in.
//!
//! An app may turn a caller away with a 404, or with a redirect to its login page. An operation that
//! checks no token may give those too. So they count only if the right token gets another answer.

use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::{Check, Response};

use super::Judge;
use crate::plan::Goal;

/// What tells the answers to one request apart: the status, and where a redirect leads.
#[derive(PartialEq)]
pub(super) struct Reception {
    status: u16,
    location: Option<String>,
}

impl Reception {
    fn of(response: &Response) -> Self {
        let location =
            response.header("location").filter(|_| (300..400).contains(&response.status));
        let path = |it: String| it.split('?').next().unwrap_or_default().to_owned();
        Self { status: response.status, location: location.map(path) }
    }

    fn is_refusal(&self) -> bool {
        matches!(self.status, 401 | 403)
    }
}

impl Judge<'_> {
    /// Takes in an allowed answer. The two strangers come first, and then the callers with a token.
    pub(super) fn compare_tokens(&mut self, call: &Call, response: &Response) {
        let (operation, own) = (&call.operation, Reception::of(response));
        if matches!(call.edit(), Some(RequestEdit::OmitCredential(_))) {
            return;
        }
        let is_stranger = call.demand() == Some(Demand::NoEntry);
        if is_stranger {
            self.strangers.entry(operation.clone()).or_default().push(Reception::of(response));
        }
        let Some([tokenless, forged]) = self.strangers.get(operation).map(Vec::as_slice) else {
            return;
        };
        // Each success may be redirected to a new place, but a login page is always the same.
        let differs = |theirs: &Reception| {
            !is_stranger && (theirs.status != own.status || (*theirs != own && tokenless == forged))
        };
        let is_let_in =
            own.status != 401 && own.status < 500 && differs(tokenless) && differs(forged);
        let are_turned_away =
            [tokenless, forged].into_iter().all(|it| it.is_refusal() || differs(it));
        self.notes.goals.extend(is_let_in.then(|| Goal::LetIn(operation.clone())));
        if are_turned_away {
            self.notes.goals.insert(Goal::TurnedAway(operation.clone()));
            self.activate_check(Check::Tokens, Oracle::Model);
        }
    }
}
