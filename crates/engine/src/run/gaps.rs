//! Works out what a run has not tried: the claims that therefore cannot pass, and the list of what its
//! verdict does not speak for.

use std::collections::BTreeMap;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, Restore};
use blindgate_driver::Driver;
use blindgate_driver::fault::AROUND_THE_RELAY;
use blindgate_oracle::plan::tokens;
use blindgate_oracle::tally::{Tally, inference_gaps};
use blindgate_oracle::verifier::{Acceptance, Target};
use itertools::Itertools;

use super::Run;
use crate::faults::FAULT_CHECKS;
use crate::schedule::StageResults;

impl<'a> Run<'a> {
    /// No claim passes that an unplayed sequence or fault would have served.
    /// Returns how many sequences were not played, counting skipped hidden tests as one.
    pub(super) fn doubt_the_unplayed(
        &self,
        results: &mut StageResults,
        reached: Stage,
        driver: Option<&Driver<'a>>,
    ) -> Result<usize, Halt> {
        let why = match driver.is_some_and(|driver| !driver.client.has_control()) {
            true => "some of its probes were not played, or need control of the app",
            false => "some of its probes were not played to their end",
        };
        let due = self
            .worker
            .plan
            .sequences
            .iter()
            .enumerate()
            .filter(|(_, s)| s.probe.stage() <= reached);
        let unplayed = due.filter(|(index, _)| !results.played.contains(index)).collect_vec();
        let mut claims = unplayed
            .iter()
            .map(|(_, s)| self.worker.claims_served(s))
            .flatten_ok()
            .collect::<Result<Vec<_>, _>>()?;
        if reached >= Stage::System && !results.has_played_the_faults() {
            let checks = FAULT_CHECKS.into_iter();
            claims.extend(
                checks
                    .filter_map(|check| self.worker.verifier.contract.claims.served_by(check))
                    .cloned(),
            );
        }
        claims.iter().for_each(|claim| results.tally.doubt(claim, why));
        let tried_to_hold = results
            .played
            .iter()
            .any(|index| self.worker.plan.sequences[*index].probe == Probe::HoldBacks);
        if tried_to_hold && !results.has_held_back {
            results.tally.doubt(self.worker.claim_for(Check::Races), AROUND_THE_RELAY);
        }
        // A minor claim that has failed leaves its other sequences unplayed, and blocks nothing.
        let excused = |probe: Probe| {
            probe.check().is_some_and(|check| {
                results.tally.failed.contains_key(self.worker.claim_for(check))
            })
        };
        let unplayed = unplayed.iter().filter(|(_, sequence)| !excused(sequence.probe));
        Ok(unplayed.count() + usize::from(self.traces.are_skipped))
    }

    /// The evidence's `operations`.
    pub(super) fn oracles(&self, results: &StageResults) -> BTreeMap<String, Option<Oracle>> {
        let contract = &self.worker.verifier.contract;
        let names =
            contract.api.operations.keys().filter(|name| !contract.deployment.is_ours(name));
        names.map(|name| (name.clone(), results.tally.judged.get(name.as_str()).copied())).collect()
    }

    /// The evidence's `not_checked`.
    pub(super) fn not_checked(
        &self,
        reached: Stage,
        tally: &Tally,
        driver: Option<&Driver<'a>>,
    ) -> Vec<String> {
        let contract = &self.worker.verifier.contract;
        let deployment = &contract.deployment;
        let mut gaps = Vec::new();
        gaps.extend(match driver.and_then(Driver::restore_needed) {
            Some(Restore::Restart) => Some(
                "a long life of the app's processes: they keep state that a restore does not reach, so the \
                 gate restarted them before each sequence",
            ),
            Some(Restore::Relaunch) => Some(
                "a long life of the deployment: it keeps state that neither a restore nor a restart \
                 reaches, so the gate started it anew before each sequence",
            ),
            Some(Restore::Data) | None => None,
        }.map(str::to_owned));
        let later = [Stage::Behavioral, Stage::System, Stage::Final]
            .into_iter()
            .filter(|stage| *stage > reached);
        gaps.extend(later.map(|stage| format!("the stage {stage}")));
        if contract.claims.served_by(Check::Tokens).is_some() {
            let (verifier, tried) =
                (self.worker.verifier, tokens::secured(self.worker.verifier).collect_vec());
            let secured = contract
                .api
                .operations
                .iter()
                .filter(|(name, it)| it.needs_login && !deployment.is_ours(name));
            gaps.extend(secured.filter_map(
                |(name, _)| match tried.iter().any(|it| **it == **name) {
                    false => Some(format!("that {name} needs its token, since it is skipped")),
                    true if tokens::tries_the_right_token(verifier, name) => None,
                    true => {
                        Some(format!("that {name} takes the right token, since it gets no sample"))
                    }
                },
            ));
        } else if contract.api.operations.values().any(|it| it.needs_login)
            && !self.worker.verifier.model.has_guard
        {
            gaps.push("the check `tokens`, which no claim asks for".to_owned());
        }
        if let Some(name) = deployment.namespace() {
            gaps.push(format!(
                "one tenant against another: each sequence stays within one `{name}`"
            ));
        } else if contract.api.operations.values().any(|it| it.needs_login)
            && self.worker.verifier.model.callers().count() < 2
            && !self.worker.verifier.model.has_made_callers()
            && contract.claims.served_by(Check::Isolation).is_none()
        {
            gaps.push("one caller or tenant against another's data".to_owned());
        }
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
        gaps.extend(deployment.unrelayed().filter(|_| deployment.has_relay()).map(|it| {
            let name = it.file.as_ref().unwrap_or(&it.service);
            format!("hold-backs and faults in the database `{name}`, which is not behind the relay")
        }));
        if contract.suites.iter().any(|it| it.own.is_some()) && !self.traces.has_met_the_base {
            gaps.push(
                "the tests that the base has: no base is known, or none passes on it".to_owned(),
            );
        }
        let on_the_code = |it: &Acceptance| it.target == Target::Code;
        if contract.suites.iter().any(|it| it.own.is_some())
            || self.worker.verifier.acceptance.iter().any(on_the_code)
        {
            gaps.push(
                "whether the candidate read or fooled the tests, as code in their process can"
                    .to_owned(),
            );
        }
        if deployment.views().next().is_some()
            && driver.is_some_and(|driver| !driver.client.can_query())
        {
            gaps.push("the database's views, whose address was not given".to_owned());
        }
        if !deployment.stand_ins.is_empty()
            && driver.is_some_and(|driver| !driver.client.has_control())
        {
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
        let habits = driver.map(Driver::reference_habits).unwrap_or_default();
        gaps.extend(inference_gaps(self.worker.verifier, tally, reached, &lock(&habits).varying));
        gaps
    }
}
