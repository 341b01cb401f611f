//! A verifier must show that it can see before it may judge.

mod record;
mod reference;
mod self_checks;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use record::{Qualification, Row};
pub use reference::Copy;

use crate::bundle::{Bundle, Defect, Digest, Method};
use crate::contract::{Check, ClaimId, Variables};
use crate::evidence::{Evidence, Shown, Status, Verdict};
use crate::gate::{self, Candidate, Options, Outcome, Progress};
use crate::launch::{Cache, Launcher};
use crate::mutate;
use crate::plan::{Harm, Plan};
use crate::probe::Halt;
use crate::source::BadInput;

const BANKS: [&str; 2] = ["feedback", "final"];

struct Examiner<'a> {
    bundle: &'a Bundle,
    /// One for each of [`BANKS`].
    plans: [Plan; 2],
    launcher: Launcher,
    progress: &'a dyn Fn(Progress<'_>),
    record: Qualification,
}

/// Stops at the first part that gives a reason to refuse. A halt means that nothing was decided.
pub async fn run(
    bundle: &Bundle,
    digest: Digest,
    launcher: Launcher,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Qualification, Halt> {
    progress(Progress::Begin("mutants", None));
    let [feedback, last] = std::thread::scope(|scope| {
        let study = |bank| {
            let plan = Plan::new(bundle, bank)?;
            // The mutants of a branch that no plan reaches would only say the same at length.
            let reaches_all = unreachable(bundle, &plan).is_empty();
            Ok::<_, BadInput>((
                if reaches_all { mutate::run(bundle, &plan)? } else { mutate::Report::default() },
                plan,
            ))
        };
        let threads =
            [&bundle.feedback, &bundle.final_bank].map(|bank| scope.spawn(move || study(bank)));
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let ((mutants, feedback), (more_mutants, last)) = (feedback?, last?);
    let record = Qualification::new(bundle, digest, launcher, weaker(mutants, more_mutants));
    let mut examiner = Examiner { bundle, plans: [feedback, last], launcher, progress, record };
    examiner.on_paper();
    if examiner.record.reasons.is_empty() {
        match bundle.defects.qualification {
            Method::Defects => examiner.on_the_reference().await?,
            Method::Mutants => {
                progress(Progress::Begin("the gate's own failures", None));
                examiner.record.take_self_checks(self_checks::on_a_stub().await?);
            }
        }
    }
    Ok(examiner.finish())
}

/// The blocking claims that nothing can activate, each with the reason.
fn unreachable(bundle: &Bundle, plan: &Plan) -> Vec<String> {
    let blocking =
        plan.goals.iter().filter(|(_, need)| bundle.contract.claims.severity(&need.claim).blocks());
    blocking
        .filter_map(|(goal, need)| {
            Some(format!("{}: {}", need.claim, goal.why_unreachable(&bundle.model)?))
        })
        .collect()
}

/// A mutant counts as killed only if both banks kill it.
fn weaker(mut one: mutate::Report, other: mutate::Report) -> mutate::Report {
    one.killed = one
        .killed
        .into_iter()
        .filter_map(|(claim, n)| Some((claim.clone(), n.min(*other.killed.get(&claim)?))))
        .collect();
    let only_there = other
        .survivors
        .into_iter()
        .filter(|survivor| !one.survivors.contains(survivor))
        .collect_vec();
    one.survivors.extend(only_there);
    one.survivors.sort();
    one
}

impl Examiner<'_> {
    fn blocking(&self) -> impl Iterator<Item = &ClaimId> {
        self.bundle
            .contract
            .claims
            .iter()
            .filter(|claim| claim.severity.blocks())
            .map(|claim| &claim.id)
    }

    /// All that needs no app.
    fn on_paper(&mut self) {
        let Bundle { model, defects, .. } = self.bundle;
        let mut reasons =
            self.plans.iter().flat_map(|plan| unreachable(self.bundle, plan)).collect_vec();
        let unexplained = self
            .record
            .mutants
            .survivors
            .iter()
            .filter(|survivor| survivor.equivalent.is_none())
            .count();
        if unexplained > 0 {
            reasons.push(format!("{unexplained} of the model's mutants survive unexplained"));
        }
        let killed = &self.record.mutants.killed;
        if defects.qualification == Method::Mutants {
            let served = |claim: &&ClaimId| {
                model
                    .sites
                    .iter()
                    .map(|s| &s.claim)
                    .chain(model.invariants.iter().map(|i| &i.claim))
                    .contains(claim)
            };
            let blind = self.blocking().filter(served).filter(|claim| !killed.contains_key(claim));
            reasons.extend(blind.map(|claim| format!("{claim}: no mutant was killed for it")));
            reasons.extend(killed.is_empty().then(|| "no mutant was killed".to_owned()));
        } else if defects.defects.is_empty() {
            reasons.push(
                "defects.yaml names no defect; add some, or choose `qualification: mutants`"
                    .to_owned(),
            );
        } else {
            let covered = |claim: &&ClaimId| {
                defects.waivers.contains_key(claim)
                    || defects.defects.iter().any(|d| d.claims.contains(claim))
            };
            let bare = self.blocking().filter(|claim| !covered(claim));
            reasons
                .extend(bare.map(|claim| format!("{claim}: it has neither a defect nor a waiver")));
        }
        self.record.reasons = reasons.into_iter().unique().collect();
    }

    /// Both banks at once, each on a deployment of its own.
    async fn both(
        &self,
        candidate: &Candidate,
        options: Options<'_>,
    ) -> Result<[Outcome; 2], Halt> {
        let [one, other] =
            self.plans.each_ref().map(|plan| gate::run(self.bundle, plan, candidate, options));
        let (one, other) = tokio::join!(one, other);
        Ok([one.unbroken()?, other.unbroken()?])
    }

    async fn on_the_reference(&mut self) -> Result<(), Halt> {
        (self.progress)(Progress::Begin("build the reference", None));
        let original = Copy::of_reference(self.bundle).await?;
        let candidate = match original.build(self.bundle, self.launcher, Cache::Private).await {
            Err(Halt::App { what, output }) => {
                self.record.reasons.push(format!("the reference app does not build: {what}"));
                self.record.build_output = output;
                return Ok(());
            }
            built => built?,
        };
        (self.progress)(Progress::Begin("the reference", None));
        let none = Variables::new();
        // A hunt for no claim plays everything, and makes no card of the final bank.
        for (bank, outcome) in BANKS
            .iter()
            .zip(self.both(&candidate, Options { hunt: Some(&[]), ..Options::new(&none) }).await?)
        {
            let reasons = self.shortcomings(&outcome.evidence);
            self.record
                .reasons
                .extend(reasons.into_iter().map(|why| format!("with the {bank} bank, {why}")));
        }
        if !self.record.reasons.is_empty() {
            return Ok(());
        }
        (self.progress)(Progress::Begin("the gate's own failures", None));
        let [one, other] =
            self.plans.each_ref().map(|plan| self_checks::run(self.bundle, plan, &candidate));
        let (one, other) = tokio::join!(one, other);
        self.record.take_self_checks([one, other].concat());

        (self.progress)(Progress::Begin("defects", Some(self.bundle.defects.defects.len())));
        for defect in &self.bundle.defects.defects {
            let row = self.defect(defect, &original, &candidate).await?;
            self.record.reasons.extend(row.why_not_caught());
            self.record.defects.push(row);
            (self.progress)(Progress::Advance);
        }
        Ok(())
    }

    /// Why the reference's run does not count as passed.
    fn shortcomings(&self, evidence: &Evidence) -> Vec<String> {
        let blocking = evidence.claims.iter().filter(|claim| claim.severity.blocks());
        let failed = blocking
            .clone()
            .filter(|claim| claim.status == Status::Fail)
            .map(|claim| &claim.id)
            .join(", ");
        if !failed.is_empty() {
            return vec![format!(
                "the reference app fails {failed}; `blindgate run --trial` shows the cards"
            )];
        }
        let open = blocking.filter(|claim| claim.status != Status::Pass || claim.activations == 0);
        let mut reasons = open
            .map(|c| {
                format!("{} is {} on the reference app: {}", c.id, c.status, c.doubts.join("; "))
            })
            .collect_vec();
        if reasons.is_empty() && evidence.gate.verdict != Verdict::Pass {
            reasons.push(format!("the reference app gets no verdict: {}", evidence.gate.reason));
        }
        let contract = &self.bundle.contract;
        let asked = |check| contract.claims.served_by(check).is_some();
        let cuts = asked(Check::Faults) || asked(Check::Recovery);
        let kinds = [
            (Harm::Cut, cuts),
            (Harm::Terminate, cuts && contract.deployment.reader().is_some()),
            (Harm::Outage { ms: 0 }, cuts),
            (Harm::Kill { services: Vec::new() }, asked(Check::Restarts)),
        ];
        let shown = |kind: &Harm| {
            evidence.receipts.iter().any(|receipt| receipt.harm.to_string() == kind.to_string())
        };
        let unshown = kinds.into_iter().filter(|(kind, due)| *due && !shown(kind));
        reasons.extend(unshown.map(|(kind, _)| {
            format!(
                "no fault of the kind `{kind}` left a receipt under the {} launcher",
                self.launcher
            )
        }));
        reasons
    }

    async fn defect(
        &self,
        defect: &Defect,
        original: &Copy,
        unpatched: &Candidate,
    ) -> Result<Row, Halt> {
        let mut row =
            Row { id: defect.id.clone(), names: defect.claims.clone(), failed: BTreeMap::new() };
        let copy = match &defect.patch {
            Some(patch) => {
                Some(original.patched(&self.bundle.root.join("hidden").join(patch)).await?)
            }
            None => None,
        };
        let built = match &copy {
            Some(copy) => copy.build(self.bundle, self.launcher, Cache::Private).await,
            None => Ok(unpatched.clone()),
        };
        let failed = match built {
            Err(Halt::App { .. }) => {
                let boot = self.bundle.contract.claims.blamed_for(Check::Boot);
                [0, 1].map(|_| BTreeMap::from([(boot.clone(), "boot/liveness".to_owned())]))
            }
            built => self
                .both(
                    &built?,
                    Options { hunt: Some(&defect.claims), ..Options::new(&defect.variables) },
                )
                .await?
                .map(|outcome| {
                    let kinds = outcome.private.caught_by.into_iter();
                    kinds
                        .map(|(claim, (probe, oracle))| (claim, format!("{probe}/{oracle}")))
                        .collect()
                }),
        };
        row.failed = BANKS.map(str::to_owned).into_iter().zip(failed).collect();
        Ok(row)
    }

    fn finish(self) -> Qualification {
        let mut record = self.record;
        let shown = |claim: &ClaimId| {
            let rows = record
                .defects
                .iter()
                .filter(|row| row.names.contains(claim) && row.always_fails(claim));
            Shown {
                claim: claim.clone(),
                defects_caught: rows.clone().count(),
                kinds: rows
                    .flat_map(|row| row.failed.values())
                    .map(|failed| failed[claim].clone())
                    .sorted()
                    .dedup()
                    .collect(),
                mutants_killed: record.mutants.killed.get(claim).copied().unwrap_or(0),
                waiver: self.bundle.defects.waivers.get(claim).cloned(),
            }
        };
        record.shown.claims =
            self.bundle.contract.claims.iter().map(|claim| shown(&claim.id)).collect();
        // A defect that names several claims stands only for those that it did fail.
        if record.reasons.is_empty() && record.shown.method == Method::Defects {
            let blocks =
                |shown: &&Shown| self.bundle.contract.claims.severity(&shown.claim).blocks();
            let unshown = record
                .shown
                .claims
                .iter()
                .filter(blocks)
                .filter(|s| s.defects_caught == 0 && s.waiver.is_none());
            record.reasons = unshown
                .map(|s| {
                    format!(
                        "{}: the defects that name it were caught by other claims only",
                        s.claim
                    )
                })
                .collect();
        }
        record.qualified = record.reasons.is_empty();
        record
    }
}
