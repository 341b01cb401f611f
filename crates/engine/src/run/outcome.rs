//! The end of a run: what the builder may see, and apart from it, what only the owner may.

use std::collections::{BTreeMap, BTreeSet};

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::{self, Card, Evidence, Oracle, Replay};
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, ClaimId, schemas};
use blindgate_driver::Driver;
use blindgate_oracle::plan::{Goal, samples};
use blindgate_oracle::tally::{self, Extent};
use itertools::Itertools;

use super::board::Haul;
use super::{Counterexample, Run, cards, known};
use crate::pool::survive;

/// A claim, and the operations or the test at which it failed.
type Symptom = (ClaimId, String);

pub struct Outcome {
    /// For the caller to label.
    pub evidence: Evidence,
    pub private: Private,
}

/// For the verifier's owner alone.
#[derive(Debug, Default)]
pub struct Private {
    /// How the verifier, the engine or the machine broke.
    pub breakdown: Option<Halt>,
    pub app_logs: String,
    /// What saw each failed claim's first violation.
    pub caught_by: BTreeMap<ClaimId, (Probe, Oracle)>,
    /// Of every violation of a blocking claim, with a card or not.
    pub symptoms: BTreeSet<Symptom>,
    /// One for each card.
    pub counterexamples: Vec<Counterexample>,
    /// One for each of the symptoms.
    pub witnesses: BTreeMap<Symptom, Counterexample>,
    /// What `known.yaml` would need to list the violations.
    pub listing: String,
    pub review_prompt: Option<String>,
    /// Of a final: the evidence that a feedback round would have shown.
    pub findings: Option<Evidence>,
}

impl<'a> Run<'a> {
    pub(super) async fn conclude(
        mut self,
        mut lab: Option<Driver<'a>>,
        halt: Option<Halt>,
    ) -> Outcome {
        let mut private = Private::default();
        let mut build_output = std::mem::take(&mut self.own_output);
        let mut broke = None;
        let never_served = matches!(halt, Some(Halt::App { .. }));
        match halt {
            Some(Halt::App { what, output }) => {
                self.lane.stage = self.reached();
                self.lane.strand("the app builds, starts, reports healthy and can be reset", what);
                build_output = output;
            }
            Some(halt) => broke = Some(private.take_in(halt)),
            None => {}
        }
        let reached = self.reached();
        let mut haul = self.board.harvest(reached);
        self.tell(haul.tally.failed.keys().cloned());
        let (other_requests, other_logs) = std::mem::take(&mut *lock(&self.board.others));
        if let Some(lab) = &lab {
            haul.totals.seconds = lab.now().as_secs_f64();
            haul.totals.requests = lab.requests() + other_requests;
        }
        if !haul.tally.failed.is_empty() {
            haul.totals.first_failure_seconds.get_or_insert(haul.totals.seconds);
        }
        let unplayed =
            self.doubt_the_unplayed(&mut haul, reached, lab.as_ref()).unwrap_or_else(|halt| {
                broke.get_or_insert(private.take_in(halt));
                1
            });
        let symptoms = haul.violations.iter().map(|violation| violation.symptom.clone());
        let claims = &self.lane.verifier.contract.claims;
        // Two builds or starts that fail for different reasons would look the same.
        if !never_served {
            private.symptoms =
                symptoms.filter(|(claim, _)| claims.severity(claim).blocks()).collect();
        }
        let blocking =
            || haul.violations.iter().filter(|it| claims.severity(&it.symptom.0).blocks());
        private.witnesses =
            blocking().map(|it| (it.symptom.clone(), it.counterexample())).collect();
        private.listing = known::to_list(self.lane.verifier, blocking());
        let (cards, replays, counterexamples): (_, _, Vec<_>) =
            survive(self.cards(&mut haul, lab.as_mut().filter(|_| broke.is_none())))
                .await
                .unwrap_or_else(|halt| {
                    broke.get_or_insert(private.take_in(halt));
                    Default::default()
                });
        let extent = Extent { asked: self.options.stage, reached, unplayed, broke };
        let claims = haul.tally.results(claims, &self.lane.plan.goals, &extent);
        let gate = tally::verdict(&claims, &extent);
        if let Some(lab) = lab
            .as_ref()
            .filter(|_| gate.verdict != evidence::Verdict::Pass && self.board.makes_cards)
        {
            private.app_logs = lab.logs().await + &other_logs;
        }
        if gate.verdict != evidence::Verdict::Pass {
            private.app_logs += &self.hidden_output;
        }
        let is_whole = reached >= Stage::System && gate.verdict == evidence::Verdict::Pass;
        let mut evidence = Evidence {
            known: known::listed(self.lane.verifier, &haul, is_whole),
            claims,
            cards,
            replays,
            not_checked: self.not_checked(&haul, reached, lab.as_ref()),
            totals: Some(haul.totals),
            receipts: haul.receipts,
            quarantined: haul.quarantined,
            build_output,
            ..Evidence::bare(self.options.stage, gate)
        };
        if evidence.stage == Stage::Final {
            evidence = Evidence::of_final(private.findings.insert(evidence));
        }
        private.caught_by = haul.tally.failed;
        for (symptom, shrunk) in counterexamples {
            private.witnesses.entry(symptom).and_modify(|it| *it = shrunk.clone());
            private.counterexamples.push(shrunk);
        }
        Outcome { evidence, private }
    }

    /// No claim passes that an unplayed sequence or fault would have served. Returns their number.
    fn doubt_the_unplayed(
        &self,
        haul: &mut Haul,
        reached: Stage,
        lab: Option<&Driver<'a>>,
    ) -> Result<usize, Halt> {
        let why = match lab.is_some_and(|lab| !lab.has_control()) {
            true => "some of its probes were not played, or need control of the app",
            false => "some of its probes were not played to their end",
        };
        let due =
            self.lane.plan.sequences.iter().enumerate().filter(|(_, s)| s.probe.stage() <= reached);
        let unplayed = due.filter(|(index, _)| !haul.played.contains(index)).collect_vec();
        let mut claims = unplayed
            .iter()
            .map(|(_, s)| self.lane.claims_served(s))
            .flatten_ok()
            .collect::<Result<Vec<_>, _>>()?;
        if reached >= Stage::System && !haul.faults_played {
            let checks = super::side::FAULT_CHECKS.into_iter();
            claims.extend(
                checks
                    .filter_map(|check| self.lane.verifier.contract.claims.served_by(check))
                    .cloned(),
            );
        }
        claims.iter().for_each(|claim| haul.tally.doubt(claim, why));
        let tried_to_hold = haul
            .played
            .iter()
            .any(|index| self.lane.plan.sequences[*index].probe == Probe::HoldBacks);
        if tried_to_hold && !haul.has_held_back {
            haul.tally.doubt(self.lane.claim_for(Check::Races), blindgate_driver::AROUND);
        }
        // A minor claim that has failed leaves its other sequences unplayed, and blocks nothing.
        let excused = |probe: Probe| {
            probe
                .check()
                .is_some_and(|check| haul.tally.failed.contains_key(self.lane.claim_for(check)))
        };
        let unplayed = unplayed.iter().filter(|(_, sequence)| !excused(sequence.probe));
        Ok(unplayed.count() + usize::from(self.skipped_suites))
    }

    async fn cards(
        &self,
        haul: &mut Haul,
        lab: Option<&mut Driver<'a>>,
    ) -> Result<(Vec<Card>, Vec<Replay>, Vec<(Symptom, Counterexample)>), Halt> {
        let mut chosen = cards::choose(self.lane.verifier, std::mem::take(&mut haul.violations));
        let can_play = self.board.makes_cards && !haul.stranded && !self.lane.stranded;
        if let Some(lab) = lab.filter(|_| can_play && !chosen.is_empty()) {
            (self.options.progress)(Progress::Begin("shrink", Some(chosen.len())));
            let is_of_lab = |probe: Probe| probe != Probe::Tests && !probe.needs_fresh_app();
            for violation in chosen.iter_mut().filter(|it| is_of_lab(it.probe())) {
                // A violation that cannot be shrunk is a violation still.
                if violation.shrink(lab, self.lane.verifier).await.is_err() {
                    break;
                }
                (self.options.progress)(Progress::Advance);
            }
        }
        let chosen = cards::choose(self.lane.verifier, chosen);
        let cards = chosen.iter().enumerate().map(|(index, violation)| {
            let (card, replay) = violation.card(self.lane.verifier, index)?;
            let checked = serde_json::to_value(&card)
                .map_err(|e| e.to_string())
                .and_then(|card| schemas::CARD.check(&card).map_err(|e| e.to_string()));
            checked
                .map(|()| (card, replay, (violation.symptom.clone(), violation.counterexample())))
                .map_err(|breach| Halt::Panic(format!("a card breaks its schema: {breach}")))
        });
        cards.collect()
    }

    fn not_checked(&self, haul: &Haul, reached: Stage, lab: Option<&Driver<'a>>) -> Vec<String> {
        let contract = &self.lane.verifier.contract;
        let deployment = &contract.deployment;
        let mut gaps = Vec::new();
        let later = [Stage::Behavioral, Stage::System, Stage::Final]
            .into_iter()
            .filter(|stage| *stage > reached);
        gaps.extend(later.map(|stage| format!("the stage {stage}")));
        gaps.extend(samples::unmodelled(self.lane.verifier).map(|(name, sample)| match sample {
            Some(_) => format!(
                "what the operation {name} does: it has no model, and only samples were sent"
            ),
            None => format!("the operation {name}, which has no model"),
        }));
        let tried = self
            .lane
            .plan
            .sequences
            .iter()
            .filter(|it| it.probe == Probe::Tokens && reached > Stage::Fast);
        let tried = tried
            .filter_map(|sequence| Some(&sequence.steps.first()?.asks().first()?.call.operation));
        let unshown = tried.filter(|name| !haul.tally.has(&Goal::TurnedAway((*name).clone())));
        gaps.extend(
            unshown
                .map(|name| format!("that {name} needs its token: its sample got no 401 or 403")),
        );
        let checks = [
            Check::Conformance,
            Check::Malformed,
            Check::Races,
            Check::Faults,
            Check::Restarts,
            Check::Recovery,
            Check::Production,
        ];
        let unasked = checks
            .into_iter()
            .filter(|check| contract.has_service() && contract.claims.served_by(*check).is_none());
        gaps.extend(unasked.map(|check| format!("the check `{check}`, which no claim asks for")));
        if contract.suites.is_some() {
            gaps.push(
                "whether the candidate read or fooled the tests, as code in their process can"
                    .to_owned(),
            );
        }
        if deployment.views().next().is_some() && lab.is_some_and(|lab| !lab.can_query()) {
            gaps.push("the database's views, whose address was not given".to_owned());
        }
        if !deployment.stand_ins.is_empty() && lab.is_some_and(|lab| !lab.has_control()) {
            gaps.push("the calls to stand-ins, which only a launcher can provide".to_owned());
        }
        if deployment.production.is_some() {
            let mode = deployment
                .variables
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .join(" ");
            gaps.push(format!("production mode, beyond its absent paths and what needs no token: all other claims were judged in lab mode ({mode})"));
        }
        gaps
    }
}

impl Outcome {
    /// The outcome, unless something broke on our side.
    pub fn unbroken(mut self) -> Result<Self, Halt> {
        self.private.breakdown.take().map_or(Ok(self), Err)
    }
}

impl Private {
    /// Keeps what may quote hidden files, and returns what the builder may be told.
    fn take_in(&mut self, halt: Halt) -> String {
        match self.breakdown.get_or_insert(halt) {
            Halt::Machine(what) | Halt::App { what, .. } => what.clone(),
            Halt::Verifier(_) => "the verifier broke".to_owned(),
            Halt::Panic(_) => "the engine crashed".to_owned(),
        }
    }
}
