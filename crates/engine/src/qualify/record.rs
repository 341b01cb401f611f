//! This module defines `qualification.json`. It holds the matrix of defects by claims, and names
//! the verifier, engine and launcher for which the result is valid.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::{ClaimQualification, ENGINE, Method, Qualified, Verdict};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::launch::Launcher;
use blindgate_oracle::mutate;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::self_checks::SelfCheck;

const FORMAT: u32 = 1;

/// The stored result of a qualification. It names the defects, so it is for the verifier's owner.
/// It holds no seed and no step of either bank.
#[derive(Debug, Serialize, Deserialize)]
pub struct Qualification {
    format: u32,
    pub engine: String,
    pub launcher: Launcher,
    pub qualified: bool,
    /// Why the verifier does not qualify. Empty if it does.
    pub reasons: Vec<String>,
    /// The summary that the builder may see. The evidence of every recorded run repeats it.
    pub shown: Qualified,
    pub defects: Vec<Row>,
    pub self_checks: Vec<SelfCheck>,
    pub mutants: mutate::Report,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build_output: String,
}

/// One row of the matrix: a defect, and the claims that it made fail.
#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub names: Vec<ClaimId>,
    /// For each bank, the claims that failed before the run stopped, each with `probe/oracle`.
    pub failed: BTreeMap<String, BTreeMap<ClaimId, String>>,
}

/// Under `qualification: base`, the claim on `boot` needs no defect: only the gate itself checks that.
pub(super) fn needs_no_catch(verifier: &Verifier, claim: &ClaimId) -> bool {
    let claims = &verifier.contract.claims;
    verifier.defects.qualification == Method::Base
        && claims.get(claim).is_some_and(|it| it.checks == [Check::Boot])
}

impl Row {
    pub fn always_fails(&self, claim: &ClaimId) -> bool {
        self.failed.values().all(|failed| failed.contains_key(claim))
    }

    pub fn why_not_caught(&self) -> Option<String> {
        let (bank, failed) = self
            .failed
            .iter()
            .find(|(_, failed)| !self.names.iter().any(|c| failed.contains_key(c)))?;
        let instead = if failed.is_empty() {
            "no claim".to_owned()
        } else {
            format!("only {}", failed.keys().join(", "))
        };
        Some(format!(
            "the defect {} is not caught with the {bank} bank: it names {}, and fails {instead}",
            self.id,
            self.names.iter().join(", ")
        ))
    }
}

impl Qualification {
    pub(super) fn new(
        verifier: &Verifier,
        digest: Digest,
        launcher: Launcher,
        mutants: mutate::Report,
    ) -> Self {
        Self {
            format: FORMAT,
            engine: ENGINE.to_owned(),
            launcher,
            qualified: false,
            reasons: Vec::new(),
            shown: Qualified {
                method: verifier.defects.qualification,
                bundle: digest,
                claims: Vec::new(),
            },
            defects: Vec::new(),
            self_checks: Vec::new(),
            mutants,
            build_output: String::new(),
        }
    }

    pub(super) fn take_self_checks(&mut self, checks: Vec<SelfCheck>) {
        let reason = |check: &SelfCheck| match (check.sabotage, check.verdict) {
            (None, Verdict::Pass) | (Some(_), Verdict::NoVerdict) => None,
            (None, verdict) => {
                Some(format!("the control run for the gate's own failures ended in {verdict}"))
            }
            (Some(sabotage), verdict) => {
                Some(format!("a forced {sabotage} of the gate ended in {verdict}"))
            }
        };
        self.reasons.extend(checks.iter().filter_map(reason).unique());
        self.self_checks = checks;
    }

    /// Adds the results of a later shard to this record.
    pub(super) fn join(mut self, later: Self) -> Self {
        self.reasons = self.reasons.into_iter().chain(later.reasons).unique().collect();
        self.defects.extend(later.defects);
        if self.build_output.is_empty() {
            self.build_output = later.build_output;
        }
        self
    }

    /// Sums up each claim and decides whether the verifier qualifies, once all shards are in.
    pub(super) fn concluded(self, verifier: &Verifier) -> Self {
        let mut record = self;
        let shown = |claim: &ClaimId| {
            let rows = record
                .defects
                .iter()
                .filter(|row| row.names.contains(claim) && row.always_fails(claim));
            ClaimQualification {
                claim: claim.clone(),
                defects_caught: rows.clone().count(),
                kinds: rows
                    .flat_map(|row| row.failed.values())
                    .map(|failed| failed[claim].clone())
                    .sorted()
                    .dedup()
                    .collect(),
                mutants_killed: record.mutants.killed.get(claim).copied().unwrap_or(0),
                waiver: verifier.defects.waivers.get(claim).cloned(),
            }
        };
        record.shown.claims =
            verifier.contract.claims.iter().map(|claim| shown(&claim.id)).collect();
        // A defect that names several claims counts only for those that it made fail.
        if record.reasons.is_empty() && record.shown.method != Method::Mutants {
            let is_weaker = record.shown.method != Method::Defects;
            let blocks = |shown: &&ClaimQualification| {
                verifier.contract.claims.severity(&shown.claim).blocks()
            };
            let unshown = record
                .shown
                .claims
                .iter()
                .filter(blocks)
                .filter(|s| s.defects_caught == 0 && s.waiver.is_none())
                .filter(|s| !is_weaker || s.mutants_killed == 0)
                .filter(|s| !needs_no_catch(verifier, &s.claim));
            let why = match record.shown.method {
                Method::Base => {
                    "its tests pass with the app's code taken away; have them load that code, or give it a waiver"
                }
                Method::Traffic => {
                    "it caught no defect in the traffic; if the API gives none an occasion, give it a waiver"
                }
                _ => "the defects that name it were caught by other claims only",
            };
            record.reasons = unshown.map(|s| format!("{}: {why}", s.claim)).collect();
        }
        record.qualified = record.reasons.is_empty();
        record
    }

    pub fn path(state: &Path, launcher: Launcher) -> PathBuf {
        state.join(format!("qualification-{launcher}.json"))
    }

    /// The summary of a stored qualification, or why it does not hold for this verifier, engine and
    /// launcher. The builder may read either.
    pub fn in_force(
        bytes: &[u8],
        digest: &Digest,
        launcher: Launcher,
    ) -> Result<Qualified, String> {
        let record = serde_json::from_slice::<Self>(bytes)
            .ok()
            .filter(|record| record.format == FORMAT && record.launcher == launcher);
        match record {
            None => Err("the stored qualification is damaged, or from a later release".to_owned()),
            Some(record) if record.shown.bundle != *digest => {
                Err("the verifier has changed since it was qualified".to_owned())
            }
            Some(record) if record.engine != ENGINE => Err(format!(
                "the verifier was qualified with blindgate {}, and this is {ENGINE}",
                record.engine
            )),
            Some(record) if !record.qualified => {
                Err("the verifier failed its last qualification".to_owned())
            }
            Some(record) => Ok(record.shown),
        }
    }
}
