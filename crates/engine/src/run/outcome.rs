//! The end of a run: what the builder may see, and apart from it, what only the owner may.

use std::collections::{BTreeMap, BTreeSet};

use blindgate_base::digest::Digest;
use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::{self, Card, Evidence, Oracle, Replay};
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{ClaimId, schemas};
use blindgate_driver::Driver;
use blindgate_oracle::plan::{self, Goal};
use blindgate_oracle::suite::coverage::Coverage;
use blindgate_oracle::tally::{self, Extent};
use itertools::Itertools;

use super::{Run, known};
use crate::cards;
use crate::counterexample::Counterexample;
use crate::options::Selection;
use crate::pool::survive;
use crate::schedule::StageResults;

const ENDED_EARLY: &str = "the round ended soon after its first failure";

/// A claim, and the operations or the test at which it failed.
type Symptom = (ClaimId, String);

/// The result of a run, in two parts that are kept apart.
pub struct Outcome {
    /// The builder's view. The caller has yet to add the launcher and the qualification.
    pub evidence: Evidence,
    pub private: Private,
}

/// What a run found out that is for the verifier's owner alone.
#[derive(Debug, Default)]
pub struct Private {
    /// How the verifier, the engine or the machine broke.
    pub breakdown: Option<Halt>,
    pub app_logs: String,
    /// The probe and the oracle that saw each failed claim's first violation.
    pub caught_by: BTreeMap<ClaimId, (Probe, Oracle)>,
    /// The symptom of every violation of a blocking claim, with a card or not.
    pub symptoms: BTreeSet<Symptom>,
    /// The steps of each card.
    pub counterexamples: Vec<Counterexample>,
    /// Steps that show each of the symptoms.
    pub witnesses: BTreeMap<Symptom, Counterexample>,
    /// What `known.yaml` would need to list the violations.
    pub listing: String,
    /// The hidden tests that passed, each as its claim and its name.
    pub passed_tests: Vec<(ClaimId, String)>,
    /// Which lines the hidden tests have run.
    pub hidden_coverage: Coverage,
    /// Which lines the app and its own tests say that they have run.
    pub declared_coverage: Coverage,
    pub review_prompt: Option<String>,
    /// For a final, the evidence that a feedback round would have shown.
    pub findings: Option<Evidence>,
}

impl<'a> Run<'a> {
    pub(super) async fn conclude(
        mut self,
        mut driver: Option<Driver<'a>>,
        halt: Option<Halt>,
    ) -> Outcome {
        let mut private = Private::default();
        let mut build_output = std::mem::take(&mut self.traces.own_output);
        let mut broke = None;
        let never_served = matches!(halt, Some(Halt::App { .. }));
        self.worker.unrecorded.record();
        match halt {
            Some(Halt::App { output, .. }) if !self.schedule.can_blame_the_app(&output) => {}
            Some(Halt::App { what, output }) => {
                self.worker.stage = self.reached();
                self.worker.fail_as_a_whole(
                    "the app builds, starts, reports healthy and can be reset",
                    what,
                );
                build_output = output;
            }
            Some(halt) => broke = Some(private.take_in(halt)),
            None => {}
        }
        if let Some(why) = self.schedule.full_disk.get() {
            broke = Some(private.take_in(Halt::Machine(why.clone())));
        }
        let reached = self.reached();
        let mut results = self.schedule.take_results(reached);
        self.tell(results.tally.failed.keys().cloned());
        let retired = std::mem::take(&mut *lock(&self.schedule.retired));
        if let Some(driver) = &driver {
            results.totals.seconds = driver.timing().now().as_secs_f64();
            results.totals.requests = driver.client.requests() + retired.requests;
            results.totals.restore_seconds = driver.median_restore().map(|it| it.as_secs_f64());
        }
        if !results.tally.failed.is_empty() {
            results.totals.first_failure_seconds.get_or_insert(results.totals.seconds);
        }
        let doubts_of_play = results.tally.doubts.clone();
        let unplayed = self
            .doubt_the_unplayed(&mut results, reached, driver.as_ref())
            .unwrap_or_else(|halt| {
                broke.get_or_insert(private.take_in(halt));
                1
            });
        let (cards, replays, counterexamples): (_, _, Vec<_>) =
            survive(self.cards(&mut results, driver.as_mut().filter(|_| broke.is_none())))
                .await
                .unwrap_or_else(|halt| {
                    broke.get_or_insert(private.take_in(halt));
                    Default::default()
                });
        let symptoms = results.violations.iter().map(|violation| violation.symptom.clone());
        let claims = &self.worker.verifier.contract.claims;
        // A failed build or start gets no symptom, since two with different causes would look alike.
        if !never_served {
            private.symptoms =
                symptoms.filter(|(claim, _)| claims.severity(claim).blocks()).collect();
        }
        let blocking =
            || results.violations.iter().filter(|it| claims.severity(&it.symptom.0).blocks());
        private.witnesses =
            blocking().map(|it| (it.symptom.clone(), it.counterexample())).collect();
        private.listing = known::to_list(self.worker.verifier, blocking());
        let extent = Extent { asked: self.options.stage, reached, unplayed, broke };
        let mut claims = results.tally.results(claims, &self.worker.plan.goals, &extent);
        let is_partial = matches!(self.options.selection, Selection::Only(..));
        // The user knows why the rest was not played.
        for claim in claims.iter_mut().filter(|_| is_partial) {
            claim
                .doubts
                .retain(|why| doubts_of_play.get(&claim.id).is_some_and(|it| it.contains(why)));
        }
        let due = self.worker.plan.sequences.iter().filter(|it| it.probe.stage() <= reached);
        let is_cut_short = self.schedule.has_ended_early()
            && (results.played.len() < due.count()
                || reached >= Stage::System && !results.has_played_the_faults());
        for claim in claims.iter_mut().filter(|it| is_cut_short && !it.doubts.is_empty()) {
            let seen = doubts_of_play.get(&claim.id).into_iter().flatten().cloned().collect_vec();
            claim.doubts = if seen.is_empty() { vec![ENDED_EARLY.to_owned()] } else { seen };
        }
        let mut gate = tally::verdict(&claims, &extent);
        if is_partial && gate.verdict != evidence::Verdict::Fail && extent.broke.is_none() {
            let reason = format!(
                "only a part was played: {} sequences, of which none failed",
                results.totals.sequences
            );
            gate = evidence::Gate { verdict: evidence::Verdict::NoVerdict, reason };
        }
        let has_passed = gate.verdict == evidence::Verdict::Pass;
        if let Some(driver) = driver
            .as_ref()
            .filter(|_| self.options.keeps_logs || !has_passed && self.schedule.shrinks_cards)
        {
            private.app_logs = driver.client.logs().await + &retired.logs;
        }
        if !has_passed {
            private.app_logs += &self.traces.hidden_output;
        }
        for (index, suite) in self.worker.verifier.acceptance.iter().enumerate() {
            let passed = suite
                .due(true)
                .filter(|(test, _)| results.tally.has_reached(&Goal::Test(index, *test)));
            private.passed_tests.extend(passed.map(|(_, it)| (it.claim.clone(), it.name.clone())));
        }
        private.hidden_coverage = std::mem::take(&mut self.traces.hidden_coverage);
        private.declared_coverage = std::mem::take(&mut self.traces.declared_coverage);
        let is_whole = reached >= Stage::System && has_passed;
        let mut evidence = Evidence {
            known: known::listed(self.worker.verifier, &results, is_whole),
            claims,
            cards,
            replays,
            operations: self.oracles(&results),
            not_checked: self.not_checked(reached, &results.tally, driver.as_ref()),
            totals: Some(results.totals),
            receipts: results.receipts,
            quarantined: results.quarantined,
            build_output,
            ..Evidence::bare(self.options.stage, gate)
        };
        if is_cut_short {
            evidence.not_checked.insert(0, format!("the rest of the plan, since {ENDED_EARLY}"));
        }
        if evidence.stage == Stage::Final {
            evidence = Evidence::of_final(
                private.findings.insert(evidence),
                plan::final_can_differ(self.worker.verifier),
            );
        }
        private.caught_by = results.tally.failed;
        for (symptom, shrunk) in counterexamples {
            private.witnesses.entry(symptom).and_modify(|it| *it = shrunk.clone());
            private.counterexamples.push(shrunk);
        }
        Outcome { evidence, private }
    }

    async fn cards(
        &self,
        results: &mut StageResults,
        driver: Option<&mut Driver<'a>>,
    ) -> Result<(Vec<Card>, Vec<Replay>, Vec<(Symptom, Counterexample)>), Halt> {
        let mut chosen = cards::choose(self.worker.verifier, results.violations.clone());
        let can_play =
            self.schedule.shrinks_cards && !results.is_unusable && !self.worker.is_unusable;
        if let Some(driver) = driver.filter(|_| can_play && !chosen.is_empty()) {
            (self.options.progress)(Progress::Begin("shrink", Some(chosen.len())));
            let is_shrunk_here = |probe: Probe| probe != Probe::Tests && !probe.needs_fresh_app();
            let mut worse = Vec::new();
            for violation in chosen.iter_mut().filter(|it| is_shrunk_here(it.probe())) {
                // A violation that cannot be shrunk is a violation still.
                if violation.shrink(driver, self.worker.verifier, &mut worse).await.is_err() {
                    break;
                }
                (self.options.progress)(Progress::Advance);
            }
            let claims = &self.worker.verifier.contract.claims;
            if results.tally.failed.keys().all(|claim| !claims.severity(claim).blocks()) {
                worse.extend(
                    driver
                        .client
                        .exits()
                        .await?
                        .map(|exits| self.worker.as_a_whole("the app keeps running", exits)),
                );
            }
            if !worse.is_empty() && self.schedule.can_blame_the_app("") {
                for violation in worse.into_iter().unique_by(|it| it.symptom.clone()) {
                    results.keep(violation.clone());
                    if chosen.iter().all(|it| it.symptom != violation.symptom) {
                        chosen.push(violation);
                    }
                }
            } else if let Some(why) = self.schedule.full_disk.get() {
                return Err(Halt::Machine(why.clone()));
            }
        }
        let chosen = cards::choose(self.worker.verifier, chosen);
        let mut unnamed = results.tally.failed.keys().cloned().collect_vec();
        let cards = chosen.iter().enumerate().map(|(index, violation)| {
            let (mut card, replay) = violation.card(self.worker.verifier, index)?;
            unnamed.retain(|claim| !card.breaks(claim));
            if index + 1 == chosen.len() {
                card.no_room_for.clone_from(&unnamed);
            }
            let checked = serde_json::to_value(&card)
                .map_err(|e| e.to_string())
                .and_then(|card| schemas::CARD.check(&card).map_err(|e| e.to_string()));
            checked
                .map(|()| (card, replay, (violation.symptom.clone(), violation.counterexample())))
                .map_err(|breach| Halt::Panic(format!("a card breaks its schema: {breach}")))
        });
        cards.collect()
    }
}

impl Outcome {
    /// The outcome, unless the verifier, the engine or the machine broke.
    pub fn unbroken(mut self) -> Result<Self, Halt> {
        self.private.breakdown.take().map_or(Ok(self), Err)
    }
}

impl Private {
    /// A digest of what failed, which is equal for identical failures.
    pub fn digest_of_symptoms(&self) -> Digest {
        Digest::of(
            self.symptoms.iter().map(|(claim, culprit)| format!("{claim} {culprit}\n")).join(""),
        )
    }

    /// Keeps what may quote hidden files, and returns what the builder may be told.
    fn take_in(&mut self, halt: Halt) -> String {
        match self.breakdown.get_or_insert(halt) {
            Halt::Machine(what) | Halt::App { what, .. } => what.clone(),
            Halt::Verifier(_) => "the verifier broke".to_owned(),
            Halt::Panic(_) => "the engine crashed".to_owned(),
        }
    }
}
