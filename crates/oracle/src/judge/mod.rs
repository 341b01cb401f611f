//! Judges the recorded history of one sequence. It does no I/O.
//!
//! Exchanges and read-backs come in, and [`Notes`] go out: the violations, each blamed on a claim, and
//! the goals that were reached.

mod blame;
pub mod courses;
mod findings;
mod known;
mod laws;
mod parts;
mod predict;
mod read_back;
mod seen;
mod shows;
mod specification;
mod tokens;
mod words;
mod worlds;

use std::collections::HashMap;
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::history::{Exchange, Reply};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::{Check, ClaimId, Contract, Departure, Response};
use itertools::Itertools;

use crate::infer::History;
use crate::model::{Branch, Spot, State};
use crate::plan::Goal;
use crate::verifier::Verifier;

pub use findings::{Finding, Notes};
pub use predict::{Predictor, Question};
pub use read_back::as_response;
pub use seen::Seen;
pub use specification::{Prediction, Specification};
pub use words::mismatch;
pub use worlds::{Event, Fit, Worlds};

/// The limit that a search for an order, or for a match, may come to.
const OVER_BUDGET: &str = "the search for an order or a match ran out of budget";

/// The claim and the step that get the blame for a wrong answer or a wrong state.
#[derive(Clone)]
struct Blame {
    claim: ClaimId,
    culprit: String,
    spots: Vec<Spot>,
    /// A reset, race or fault answers for all that is wrong after it, whichever read notices.
    check: Option<Check>,
}

/// A point that [`Judge::rewind`] can go back to: the possible states, and how many findings and
/// known findings there were.
#[derive(Clone)]
pub struct Checkpoint(worlds::Checkpoint<State>, usize, usize);

/// Judges one sequence, as its history comes in.
pub struct Judge<'b> {
    verifier: &'b Verifier,
    worlds: Worlds<Predictor<'b>>,
    /// The requests without a model since the reset.
    pub history: History<'b>,
    /// The operations and callers that have been judged with another tenant's id.
    intruders: Vec<(Arc<str>, Caller)>,
    blame: Blame,
    last_spots: Vec<Spot>,
    /// The state before the latest step.
    before: State,
    /// Whether a wrong read just after the reset may be the reset's doing.
    could_be_left_over: bool,
    /// The answers in which the first side of a relation ended.
    first_side: Option<Vec<String>>,
    /// How each operation has received the callers without a valid token.
    strangers: HashMap<Arc<str>, Vec<tokens::Reception>>,
    pub notes: Notes,
}

/// How `response` to `call` departs from the OpenAPI description, where that has a say.
pub fn departures(contract: &Contract, call: &Call, response: &Response) -> Option<Vec<Departure>> {
    let operation = contract.api.operations.get(&*call.operation)?;
    if let Some(RequestEdit::MediaType(media)) = call.edit().filter(|_| response.status == 415)
        // The gate's files are a few bytes of text, which an app may see through.
        && !operation.other_bodies.iter().any(|it| it.media_type == *media && it.has_file())
    {
        let observed = format!("415, though the description says that it takes {media}");
        return Some(vec![Departure::new("the media type of the request", observed)]);
    }
    let has_a_say = match call.demand() {
        Some(Demand::NoCrash | Demand::Absence | Demand::Entry) => false,
        // A description need not list every refusal, and no model has said which one is due.
        Some(
            Demand::Conformance
            | Demand::Lawful
            | Demand::Exploratory
            | Demand::Rejection
            | Demand::NoEntry
            | Demand::MayBeRefused
            | Demand::MayBeUnknown,
        ) => response.status < 300 || operation.describes(response.status),
        _ => true,
    };
    (has_a_say && !predict::breaks_path(contract, call)).then(|| operation.departures(response))
}

impl<'b> Judge<'b> {
    pub fn new(verifier: &'b Verifier) -> Self {
        Self {
            verifier,
            worlds: Self::first_worlds(verifier),
            history: History::new(&verifier.contract, &verifier.links, &Ids::default()),
            blame: Self::blame_reset(verifier),
            intruders: Vec::new(),
            last_spots: Vec::new(),
            before: verifier.model.start.clone(),
            could_be_left_over: false,
            first_side: None,
            strangers: HashMap::new(),
            notes: Notes::default(),
        }
    }

    fn first_worlds(Verifier { contract, model, .. }: &'b Verifier) -> Worlds<Predictor<'b>> {
        Worlds::new(Predictor::new(contract, model), contract.deployment.seconds.settle)
    }

    fn blame_reset(verifier: &Verifier) -> Blame {
        let claim = verifier.contract.claims.blamed_for(Check::Reset).clone();
        Blame {
            claim,
            culprit: "the reset".to_owned(),
            spots: Vec::new(),
            check: Some(Check::Reset),
        }
    }

    pub fn state(&self) -> &State {
        self.worlds.state()
    }

    pub fn ids(&self) -> Ids {
        self.history.ids_with(self.worlds.ids())
    }

    /// In how many ways all that was seen can be explained.
    pub fn worlds(&self) -> usize {
        self.worlds.count()
    }

    pub fn has_pending(&self) -> bool {
        self.worlds.has_pending()
    }

    /// In how many different ways an unanswered write could change the state now.
    pub fn openings(&mut self) -> Result<usize, BadInput> {
        self.worlds.openings()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.worlds.checkpoint(), self.notes.findings.len(), self.notes.known.len())
    }

    /// Forgets what the model made of the read-backs since `checkpoint`.
    pub fn rewind(&mut self, Checkpoint(worlds, findings, known): Checkpoint) {
        self.notes.known.truncate(known);
        self.worlds.rewind(worlds);
        let since = self.notes.findings.split_off(findings).into_iter();
        self.notes.findings.extend(
            since.filter(|finding| !matches!(finding.oracle, Oracle::Model | Oracle::Rows)),
        );
        self.notes.diverged = false;
    }

    /// The world starts over. `tokenless` says in words which of the model's callers have no token, and
    /// `ids` has those of the callers that the app has told.
    pub fn reset(
        &mut self,
        exchange: Option<&Exchange>,
        tokenless: Option<String>,
        ids: &Ids,
        is_first: bool,
    ) {
        self.could_be_left_over = !is_first;
        self.last_spots.clear();
        self.notes.near.clear();
        self.worlds = Self::first_worlds(self.verifier);
        let told = self.verifier.model.told.iter();
        self.worlds
            .start_ids(&told.filter_map(|it| Some((it.clone(), ids.value(it)?.clone()))).collect());
        self.history = History::new(&self.verifier.contract, &self.verifier.links, ids);
        self.blame = Self::blame_reset(self.verifier);
        let claim = self.blame.claim.clone();
        let response = exchange.and_then(|exchange| self.vet(exchange));
        if let Some(response) = response.filter(|response| !(200..300).contains(&response.status)) {
            self.diverge(
                claim,
                Oracle::Model,
                "the reset succeeds".to_owned(),
                response.to_string(),
            );
        } else if let Some(observed) = tokenless.filter(|_| !self.notes.has_ended()) {
            let has_login = self.verifier.contract.deployment.login.operation.is_some();
            let giver = if has_login { "login" } else { "reset" };
            self.diverge(
                claim,
                Oracle::Model,
                format!("the {giver} hands out a token for every caller"),
                observed,
            );
        }
    }

    /// From here on, whatever goes wrong is blamed on this race or fault.
    pub fn under(&mut self, check: Check, asks: &[Ask]) {
        let claim = self.verifier.contract.claims.blamed_for(check).clone();
        let culprit = asks.iter().map(|ask| &ask.call.operation).sorted().dedup().join(", ");
        // A fault between two requests is blamed on the one before.
        let spots = if asks.is_empty() { self.last_spots.clone() } else { Vec::new() };
        self.blame = Blame { claim, culprit, spots, check: Some(check) };
        self.history.is_disturbed = true;
    }

    /// One request, or several that overlapped.
    pub fn step(&mut self, exchanges: &[Exchange]) -> Result<(), BadInput> {
        if exchanges.iter().filter(|it| self.apply_laws(it)).count() > 0 {
            return Ok(());
        }
        self.before = self.state().clone();
        let questions = exchanges
            .iter()
            .map(|exchange| Question::Call(exchange.ask.call.clone()))
            .collect_vec();
        let alone = matches!(self.blame.check, None | Some(Check::Reset));
        if let ([exchange], true) = (exchanges, alone) {
            let claim = self.claim_of(&questions[0])?.unwrap_or_else(|| self.blame.claim.clone());
            let culprit = exchange.ask.call.operation.to_string();
            self.blame = Blame { claim, culprit, spots: Vec::new(), check: None };
        }
        self.last_spots = exchanges.iter().flat_map(|it| self.spots_of(&it.ask.call)).collect();
        if self.blame.spots.is_empty() {
            self.blame.spots = self.last_spots.clone();
        }
        self.notes.near.extend(self.listed_at(&self.last_spots));
        let mut events = Vec::new();
        for (exchange, question) in exchanges.iter().zip(&questions) {
            // A server may hang up on a request that is too large for it.
            if exchange.ask.call.demand() != Some(Demand::NoCrash)
                || !matches!(exchange.reply, Reply::Lost)
            {
                let response = self.vet(exchange);
                events.push(Event {
                    question,
                    response,
                    sent: exchange.sent,
                    ended: exchange.ended,
                });
            }
        }
        if self.notes.diverged || self.notes.limit.is_some() {
            return Ok(());
        }
        let claim = self.blame.claim.clone();
        let parts = if let [question] = questions.as_slice() {
            self.parts_of(question)?
        } else {
            Vec::new()
        };
        self.worlds.tried = self.verifier.has_known_findings().then(Vec::new);
        let fit = self.observe(&events)?;
        let spot = |(question, site)| match question {
            Question::Call(Call { operation, .. }) => Some(Spot { operation, site }),
            Question::View(_) => None,
        };
        let tried = self.worlds.tried.take().into_iter().flatten().filter_map(spot).collect_vec();
        self.notes.near.extend(self.listed_at(&tried));
        let is_only_minor = matches!(fit, Fit::No(_)) && self.fits_but_for_minor_claims(&events)?;
        match (fit, exchanges) {
            (Fit::OverBudget, _) => self.notes.limit = Some(OVER_BUDGET),
            (Fit::Yes { sites, .. }, [exchange]) if alone => {
                if let Some(response) = exchange.response() {
                    self.compare_tokens(&exchange.ask.call, response);
                    if is_informative(&exchange.ask.call, response) {
                        self.activate_call(&exchange.ask.call, &sites, &parts);
                    }
                }
            }
            (Fit::Yes { .. }, _) => {}
            (Fit::No(_), _) if is_only_minor && !alone => {}
            (Fit::No(allowed), [exchange]) => {
                let (expected, observed) = words::mismatch(&allowed, exchange.response());
                let shown = exchange
                    .response()
                    .map(|it| shows::wrong_answer(&allowed, it))
                    .unwrap_or_default();
                let claim = exchange
                    .response()
                    .filter(|_| alone)
                    .and_then(|it| self.wrong_part(&allowed, it))
                    .unwrap_or(claim);
                let finding = self.finding(claim, Oracle::Model, expected, observed, shown);
                // A wrong read that does not block must not end the play that other claims need.
                let blocks = !self.is_minor(&finding.claim)
                    && self
                        .verifier
                        .known_at(&finding.claim, &finding.spots, &finding.shows)
                        .is_none();
                self.notes.diverged =
                    blocks || !(is_only_minor || self.worlds.specification.is_read(&questions[0]));
                self.note(finding);
            }
            (Fit::No(_), _) => {
                let expected =
                    "answers that some order of these requests, one at a time, would give"
                        .to_owned();
                let statuses = exchanges
                    .iter()
                    .filter_map(Exchange::response)
                    .map(|it| shows::wrong_status(it.status));
                self.note(self.finding(
                    claim,
                    Oracle::Model,
                    expected,
                    words::answers(exchanges),
                    statuses.collect(),
                ));
                self.notes.diverged = true;
            }
        }
        Ok(())
    }

    fn is_minor(&self, claim: &ClaimId) -> bool {
        !self.verifier.contract.claims.severity(claim).blocks()
    }

    /// The claim that the answer to `question` would serve now.
    fn claim_of(&mut self, question: &Question) -> Result<Option<ClaimId>, BadInput> {
        let (model, state) = (&self.verifier.model, self.state().clone());
        let call = match question {
            Question::View(index) => return Ok(model.views[*index].claim.clone()),
            Question::Call(call) => call,
        };
        let site =
            self.worlds.specification.predict(&state, question)?.first().and_then(|p| p.site);
        Ok(match (site, call.demand()) {
            (Some(site), None | Some(Demand::Refusal)) => Some(model.claim(site).clone()),
            (Some(site), _) if is_extreme(call) => Some(model.claim(site).clone()),
            _ => Some(self.verifier.contract.claims.blamed_for(check_of_alteration(call)).clone()),
        })
    }

    /// The checks that need no model. Returns the answer, if there is one to judge.
    fn vet<'e>(&mut self, exchange: &'e Exchange) -> Option<&'e Response> {
        let contract = &self.verifier.contract;
        let call = &exchange.ask.call;
        if let Reply::Answer(response) = &exchange.reply {
            self.check_form(exchange, response);
        }
        if exchange.response().is_some()
            && call.demand().is_none()
            && self.verifier.model.operations.contains_key(&call.operation)
        {
            self.notes.judged.insert(call.operation.clone(), Oracle::Model);
        }
        let after_fault = matches!(self.blame.check, Some(Check::Faults | Check::Restarts));
        let oracle = match &exchange.reply {
            _ if exchange.excused => return None,
            Reply::Answer(response)
                if !(after_fault && contract.deployment.means_unavailable(response.status)) =>
            {
                return Some(response);
            }
            Reply::OverLimit { limit, .. } => {
                self.notes.limit = Some(limit);
                return None;
            }
            Reply::Garbage(_) => Oracle::Schema,
            _ => Oracle::Liveness,
        };
        let (seconds, shown) = (&contract.deployment.seconds, clip(&call.to_string(), 300));
        let (claim, expected) =
            match contract.claims.served_by(Check::Recovery).filter(|_| after_fault) {
                Some(claim) => (
                    claim,
                    format!(
                        "{shown} is answered again within {:?} of the fault's end",
                        seconds.recover
                    ),
                ),
                None => {
                    (&self.blame.claim, format!("{shown} is answered within {:?}", seconds.answer))
                }
            };
        self.violate(claim.clone(), oracle, expected, exchange.reply.to_string());
        // A silence leaves the model in step: the write has happened or not, and all else is judged.
        self.notes.diverged |= oracle == Oracle::Schema;
        None
    }

    /// Holds an answer against the OpenAPI description, if a claim asks for that.
    fn check_form(&mut self, exchange: &Exchange, response: &Response) {
        let (contract, call) = (&self.verifier.contract, &exchange.ask.call);
        let Some(claim) = contract.claims.served_by(Check::Conformance) else { return };
        // The contract itself allows this status here, whether or not openapi.yaml lists it.
        let operation = contract.api.operations.get(&*call.operation);
        let unlisted =
            exchange.excused && operation.is_some_and(|it| !it.describes(response.status));
        let Some(departures) = departures(contract, call, response).filter(|_| !unlisted) else {
            return;
        };
        let says_something = is_informative(call, response) && !exchange.excused;
        if says_something
            && (call.is_inferred() || matches!(call.demand(), None | Some(Demand::Conformance)))
        {
            self.notes.judged.entry(call.operation.clone()).or_insert(Oracle::Schema);
        }
        match departures.first() {
            None if says_something => {
                self.activate(claim, Oracle::Schema, Goal::Check(Check::Conformance))
            }
            None => {}
            Some(first) => {
                let any_branch = Spot { operation: call.operation.clone(), site: None };
                let spots = [vec![any_branch], self.spots_of(call)].concat();
                self.note(Finding {
                    claim: claim.clone(),
                    oracle: Oracle::Schema,
                    culprit: call.operation.to_string(),
                    spots,
                    shows: departures
                        .iter()
                        .map(|it| shows::undescribed(response.status, it))
                        .collect(),
                    expected: format!("an answer to {} that fits openapi.yaml", call.operation),
                    observed: first.observed.clone(),
                    implicates: Vec::new(),
                });
            }
        }
    }

    fn activate_call(&mut self, call: &Call, sites: &[usize], parts: &[ClaimId]) {
        // The app may have refused it, and then no branch was tried.
        if call.is_refusable() {
            return;
        }
        parts
            .iter()
            .for_each(|claim| self.activate(claim, Oracle::Model, Goal::Part(claim.clone())));
        for site in sites {
            let branch = Branch { operation: call.operation.clone(), site: *site };
            self.activate(self.verifier.model.claim(*site), Oracle::Model, Goal::Branch(branch));
        }

        // Only the schema can show that an answer conforms.
        if call.demand().is_some_and(|demand| demand != Demand::Conformance) {
            self.activate_check(check_of_alteration(call), Oracle::Model);
        }
    }

    pub fn activate_check(&mut self, check: Check, oracle: Oracle) {
        if let Some(claim) = self.verifier.contract.claims.served_by(check) {
            self.activate(claim, oracle, Goal::Check(check));
        }
    }

    fn activate(&mut self, claim: &ClaimId, oracle: Oracle, goal: Goal) {
        self.count(claim, oracle);
        self.notes.goals.insert(goal);
    }

    /// An activation that reaches no goal: the app's own views never pass a claim.
    fn count(&mut self, claim: &ClaimId, oracle: Oracle) {
        *self.notes.activations.entry((claim.clone(), oracle)).or_default() += 1;
    }

    /// Keeps the first finding of each claim and oracle.
    pub fn note(&mut self, finding: Finding) {
        if !self.is_known(&finding)
            && !self
                .notes
                .findings
                .iter()
                .any(|f| (&f.claim, f.oracle) == (&finding.claim, finding.oracle))
        {
            self.notes.findings.push(finding);
        }
    }

    /// A finding that is blamed on the latest step.
    fn finding(
        &self,
        claim: ClaimId,
        oracle: Oracle,
        expected: String,
        observed: String,
        shown: Vec<String>,
    ) -> Finding {
        let Blame { culprit, spots, check, .. } = self.blame.clone();
        let shows = match check.filter(|_| matches!(oracle, Oracle::Model | Oracle::Rows)) {
            Some(check) => shows::under(check, shown),
            None => shown,
        };
        Finding { claim, oracle, culprit, spots, shows, expected, observed, implicates: Vec::new() }
    }

    fn violate(&mut self, claim: ClaimId, oracle: Oracle, expected: String, observed: String) {
        let is_rule = matches!(oracle, Oracle::Sql | Oracle::Invariant | Oracle::Relation);
        let shown = if is_rule { shows::broken_rule(&expected) } else { observed.clone() };
        self.note(self.finding(claim, oracle, expected, observed, vec![shown]));
    }

    /// A violation after which the model does not know the app's state.
    pub fn diverge(&mut self, claim: ClaimId, oracle: Oracle, expected: String, observed: String) {
        self.violate(claim, oracle, expected, observed);
        self.notes.diverged = true;
    }
}

/// Whether the answer to a sample shows what it was sent to show. A caller who is turned away
/// learns nothing of the form, and `tokens.rs` says what a token has shown.
fn is_informative(call: &Call, response: &Response) -> bool {
    let is_turned_away = matches!(response.status, 300..=399 | 401 | 403 | 429);
    match call.demand() {
        Some(Demand::NoEntry | Demand::Entry) => false,
        Some(Demand::Conformance | Demand::Lawful | Demand::Exploratory | Demand::Rejection) => {
            !is_turned_away && response.status != 404
        }
        _ => true,
    }
}

/// Whether the call is well-formed, and has a value that the app may refuse.
fn is_extreme(call: &Call) -> bool {
    call.is_refusable() && call.edit() == Some(&RequestEdit::Nothing)
}

fn check_of_alteration(call: &Call) -> Check {
    match call.demand() {
        Some(Demand::Absence) => Check::Production,
        Some(Demand::Conformance) => Check::Conformance,
        Some(Demand::NoEntry | Demand::Entry) => Check::Tokens,
        _ => Check::Malformed,
    }
}

#[cfg(test)]
mod tests;
