//! Judges a read-back: against the model, and by the rules that need no model.

use std::time::Duration;

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::history::{Exchange, Observation, Reach, ReadBack, Tables};
use blindgate_contract::step::Ask;
use blindgate_contract::{Check, Response, pattern};
use itertools::Itertools;
use serde_json::Value;

use super::blame::Miss;
use super::worlds::{Event, Fit};
use super::{Judge, OVER_BUDGET, Question, Seen, Specification, departures, shows, words};
use crate::plan::Goal;
use crate::verifier::Known;

impl Judge<'_> {
    pub fn read_back(&mut self, read_back: &ReadBack) -> Result<(), BadInput> {
        self.notes.observations.clear();
        let answered =
            read_back.exchanges.iter().filter_map(|e| Some((e, self.vet(e)?))).collect_vec();
        let (mut views, was_in_step) = (Vec::new(), !self.notes.diverged);
        let boot = self.verifier.contract.claims.blamed_for(Check::Boot).clone();
        let expected = "the views of deployment.yaml can be read".to_owned();
        match &read_back.tables {
            None => {}
            Some(Tables::Unfit(observed)) => {
                self.diverge(boot, Oracle::Rows, expected, observed.clone())
            }
            Some(Tables::Silent(observed)) => {
                self.violate(boot, Oracle::Liveness, expected, observed.clone())
            }
            Some(Tables::Read { sent, ended, rows, breaches }) => {
                self.sql_invariants(breaches);
                views = self.views(rows).into_iter().map(|rows| (rows, *sent, *ended)).collect();
            }
        }
        let mut known_reads = Vec::new();
        // A known breach of a rule ends the play, but the model still has its say on this state.
        if was_in_step && !matches!(read_back.tables, Some(Tables::Unfit(_))) {
            let mut misses = self.lockstep(&answered, &views, &mut known_reads)?;
            misses.retain(|miss| {
                let (Some(claim), Observation::Read(Ask { call, .. })) =
                    (&miss.own, &miss.observation)
                else {
                    return true;
                };
                let spots = self.spots_of(call);
                let Some(listed) = self.verifier.known_at(claim, &spots, &miss.shows) else {
                    return true;
                };
                listed.into_iter().for_each(|index| self.take_as_known(index));
                known_reads.push(call.clone());
                false
            });
            self.lay_blame(misses, &answered);
            if self.blame.check == Some(Check::Reset) && !self.notes.has_ended() {
                self.activate_check(Check::Reset, Oracle::Model);
            }
        }
        // With a write still to land, the reads are not of one state.
        if read_back.reach != Reach::Part
            && !self.has_pending()
            && answered.len() == read_back.exchanges.len()
        {
            self.invariants(&answered, &known_reads, read_back.reach == Reach::WholeEverywhere)?;
        }
        Ok(())
    }

    fn sql_invariants(&mut self, breaches: &[Value]) {
        for (invariant, rows) in self.verifier.sql.iter().zip(breaches) {
            match rows {
                Value::Null => self.count(&invariant.claim, Oracle::Sql),
                rows => self.violate(
                    invariant.claim.clone(),
                    Oracle::Sql,
                    invariant.rule.clone(),
                    format!("the views show {rows}"),
                ),
            }
        }
    }

    /// The rows for each view of the model.
    fn views(&self, rows: &[Value]) -> Vec<Response> {
        let names = self.verifier.contract.deployment.view_names();
        let of = |name| names.iter().position(|known| known == name).and_then(|at| rows.get(at));
        let views = self.verifier.model.views.iter();
        views
            .map(|view| {
                as_response(of(&view.name).unwrap_or(&Value::Null), view.order_by.as_deref())
            })
            .collect()
    }

    /// Judges each read and view by the model. A read that fits only with a known finding is added to
    /// `known_reads`.
    fn lockstep(
        &mut self,
        answered: &[(&Exchange, &Response)],
        views: &[(Response, Duration, Duration)],
        known_reads: &mut Vec<Call>,
    ) -> Result<Vec<Miss>, BadInput> {
        let calls = answered.iter().map(|(exchange, _)| Question::Call(exchange.ask.call.clone()));
        let questions = calls.chain((0..views.len()).map(Question::View)).collect_vec();
        self.worlds.prepare(&questions.iter().collect_vec())?;
        let mut misses = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            let (response, sent, ended, oracle, observation) = match question {
                Question::Call(_) => {
                    let (exchange, response) = answered[index];
                    (
                        response,
                        exchange.sent,
                        exchange.ended,
                        Oracle::Model,
                        Observation::Read(exchange.ask.clone()),
                    )
                }
                Question::View(at) => {
                    let ((rows, sent, ended), view) =
                        (&views[*at], &self.verifier.model.views[*at]);
                    let observation = Observation::View {
                        name: view.name.clone(),
                        order_by: view.order_by.clone(),
                    };
                    (rows, *sent, *ended, Oracle::Rows, observation)
                }
            };
            let known = self.notes.known.len();
            match (
                self.observe(&[Event { question, response: Some(response), sent, ended }])?,
                question,
            ) {
                (Fit::OverBudget, _) => self.notes.limit = Some(OVER_BUDGET),
                (Fit::Yes { sites, narrowed }, Question::Call(call)) => {
                    known_reads.extend((self.notes.known.len() > known).then(|| call.clone()));
                    let parts = self.parts_of(question)?;
                    self.activate_call(call, &sites, &parts);
                    self.activate_check(Check::Reads, oracle);
                    self.notes.observations.extend(narrowed.then_some(observation));
                }
                (Fit::Yes { narrowed, .. }, Question::View(_)) => {
                    let claim =
                        self.claim_of(question)?.unwrap_or_else(|| self.blame.claim.clone());
                    self.count(&claim, oracle);
                    self.notes.observations.extend(narrowed.then_some(observation));
                }
                (Fit::No(allowed), _) => {
                    let (expected, observed) = words::afterwards(
                        &self.verifier.contract,
                        &observation,
                        &allowed,
                        response,
                    );
                    let part = self.wrong_part(&allowed, response);
                    misses.push(Miss {
                        is_part: part.is_some(),
                        own: part.or(self.claim_of(question)?),
                        oracle,
                        observation,
                        shows: shows::wrong_answer(&allowed, response),
                        expected,
                        observed,
                    });
                }
            }
        }
        Ok(misses)
    }

    /// The author's rules over what each process said. They are written for answers of the
    /// described form, so they do not run on others; those are findings already.
    fn invariants(
        &mut self,
        answered: &[(&Exchange, &Response)],
        known_reads: &[Call],
        everywhere: bool,
    ) -> Result<(), BadInput> {
        let (contract, model, state) =
            (&self.verifier.contract, &self.verifier.model, self.state().clone());
        let witnesses = if everywhere { contract.deployment.services.len() } else { 1 };
        let mut seen = vec![Seen::new(model); witnesses];
        for (exchange, response) in answered {
            let (call, witness) = (&exchange.ask.call, exchange.ask.process % witnesses);
            let predictions =
                self.worlds.specification.predict(&state, &Question::Call(call.clone()))?;
            let foreseen = predictions.iter().any(|p| p.answer.statuses.contains(&response.status));
            let is_known = |(_, it): (_, &Known)| it.spot.operation == call.operation;
            if !foreseen
                || known_reads.contains(call)
                || departures(contract, call, response).is_some_and(|it| !it.is_empty())
            {
                match self.claim_of(&Question::Call(call.clone()))? {
                    // Blocking rules must still get their turn; one that trips over the gap is skipped.
                    Some(claim) if self.is_minor(&claim) => seen[witness].leave_out(call),
                    _ if self.verifier.listed().any(is_known) => seen[witness].leave_out(call),
                    _ => return Ok(()),
                }
                continue;
            }
            seen[witness].add(call, response.status, response.json().cloned());
        }
        for seen in seen.into_iter().map(Value::from) {
            for (index, invariant) in model.invariants.iter().enumerate() {
                match model.visit(&model.start, |session| session.invariant(index, &seen)) {
                    Ok(None) => {
                        self.activate(&invariant.claim, Oracle::Invariant, Goal::Invariant(index))
                    }
                    Ok(Some(observed)) => self.violate(
                        invariant.claim.clone(),
                        Oracle::Invariant,
                        invariant.rule.clone(),
                        observed,
                    ),
                    // Answers that the model has just refused may well trip a rule up.
                    Err(_) if !self.notes.findings.is_empty() => {}
                    Err(_) if !self.notes.known.is_empty() => {
                        _ = self.notes.excused.insert(Goal::Invariant(index))
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// A whole read-back, already judged, at the end of one side of relation number `index`.
    pub fn side_of_relation(&mut self, index: usize, read_back: &ReadBack) -> Result<(), BadInput> {
        let relation = &self.verifier.model.relations[index];
        let (state, ids) = (self.state().clone(), self.ids());
        let mut outlines = Vec::new();
        for exchange in
            read_back.exchanges.iter().filter(|e| relation.reads.contains(&e.ask.call.operation))
        {
            let predictions = self
                .worlds
                .specification
                .predict(&state, &Question::Call(exchange.ask.call.clone()))?;
            let pattern =
                predictions.first().and_then(|prediction| prediction.answer.body.as_ref());
            let body = exchange.response().and_then(Response::json).zip(pattern);
            let outline = body.map(|(body, pattern)| pattern::outline(pattern, body, &ids));
            let status = exchange.response().map_or(0, |response| response.status);
            outlines.push(format!(
                "{} gives {status} {}",
                exchange.ask.call.with_unknown_ids(),
                outline.unwrap_or_default()
            ));
        }
        outlines.sort();
        let Some(first) = self.first_side.replace(outlines.clone()) else { return Ok(()) };
        match first
            .iter()
            .zip_longest(&outlines)
            .map(|pair| pair.left_and_right())
            .find(|(a, b)| a != b)
        {
            None if outlines.is_empty() => {}
            None => self.activate(&relation.claim, Oracle::Relation, Goal::Relation(index)),
            Some((before, after)) => {
                let show =
                    |side: Option<&String>| clip(side.map_or("nothing", String::as_str), 130);
                let observed =
                    format!("before the reset {}; after it {}", show(before), show(after));
                self.violate(
                    relation.claim.clone(),
                    Oracle::Relation,
                    relation.rule.clone(),
                    observed,
                );
            }
        }
        Ok(())
    }
}

/// A view's rows, in the form and the order in which they are compared with the model's.
pub fn as_response(rows: &Value, order_by: Option<&str>) -> Response {
    let mut rows = rows.as_array().cloned().unwrap_or_default();
    if let Some(column) = order_by {
        rows.sort_by(|a, b| pattern::order(&a[column], &b[column]));
    }
    Response::of_json(200, rows.into())
}
