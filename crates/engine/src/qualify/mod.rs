//! A verifier must show that it can see before it may judge.

mod incident;
mod record;
mod reference;
mod self_checks;
mod shard;

use std::collections::BTreeMap;
use std::sync::Arc;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Halt;
use blindgate_contract::evidence::{Evidence, Method, Status, Verdict};
use blindgate_contract::progress::Progress;
use blindgate_contract::step::FaultKind;
use blindgate_contract::{Check, ClaimId, Variables};
use blindgate_driver::launch::{Cache, LaunchError, Launcher};
use blindgate_oracle::mutate;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::{Defect, Verifier};
use itertools::Itertools;

use crate::candidate::Candidate;
use crate::pool::{Jobs, Pool};
use crate::run::{self, Options, Outcome};

pub use incident::try_patch;
pub use record::{Qualification, Row};
pub use reference::Copy;
pub use shard::{Part, Shard, merge};

const BANKS: [&str; 2] = ["feedback", "final"];

#[derive(Clone, Copy)]
pub struct Orders<'a> {
    pub launcher: Launcher,
    /// How many runs go on at once.
    pub jobs: Jobs,
    pub progress: &'a dyn Fn(Progress<'_>),
}

struct Examiner<'a> {
    verifier: &'a Arc<Verifier>,
    /// One for each of [`BANKS`].
    plans: Vec<Arc<Plan>>,
    orders: Orders<'a>,
    shard: Shard,
    record: Qualification,
}

/// A halt means that nothing was decided.
pub async fn run(
    verifier: &Arc<Verifier>,
    digest: Digest,
    orders: Orders<'_>,
) -> Result<Qualification, Halt> {
    Ok(play(verifier, digest, orders, Shard::WHOLE).await?.record.concluded(verifier))
}

/// Plays one shard, and stops at the first part that gives a reason to refuse.
pub async fn play(
    verifier: &Arc<Verifier>,
    digest: Digest,
    orders: Orders<'_>,
    shard: Shard,
) -> Result<Part, Halt> {
    (orders.progress)(Progress::Begin(if shard.is_first() { "mutants" } else { "plans" }, None));
    let (reports, plans): (Vec<_>, Vec<_>) =
        study(verifier, shard.is_first()).await?.into_iter().unzip();
    let mutants = reports.into_iter().reduce(weaker).unwrap_or_default();
    let record = Qualification::new(verifier, digest, orders.launcher, mutants);
    let mut examiner = Examiner { verifier, plans, orders, shard, record };
    if shard.is_first() {
        examiner.on_paper();
    }
    match verifier.defects.qualification {
        _ if !examiner.record.reasons.is_empty() => {}
        Method::Defects => examiner.on_the_reference().await?,
        Method::Mutants if shard.is_first() => {
            (orders.progress)(Progress::Begin("the gate's own failures", None));
            examiner.record.take_self_checks(self_checks::on_a_stub().await?);
        }
        Method::Mutants => {}
    }
    Ok(Part::new(shard, examiner.record))
}

/// Each bank's plan, and how it fares against the model's mutants.
async fn study(
    verifier: &Arc<Verifier>,
    with_mutants: bool,
) -> Result<Vec<(mutate::Report, Arc<Plan>)>, Halt> {
    let mut pool = Pool::new(Jobs::TWO);
    for is_final in [false, true] {
        let verifier = verifier.clone();
        let study = async move || {
            let plan = Plan::new(
                &verifier,
                if is_final { &verifier.final_bank } else { &verifier.feedback },
            )?;
            // The mutants of a branch that no plan reaches would only say the same at length.
            let is_due = with_mutants && unreachable(&verifier, &plan).is_empty();
            let report = is_due.then(|| mutate::run(&verifier, &plan)).transpose()?;
            Ok((report.unwrap_or_default(), Arc::new(plan)))
        };
        pool.add(study).await?;
    }
    pool.finish().await
}

/// The blocking claims that nothing can activate, each with the reason.
fn unreachable(verifier: &Verifier, plan: &Plan) -> Vec<String> {
    let blocking = plan
        .goals
        .iter()
        .filter(|(_, need)| verifier.contract.claims.severity(&need.claim).blocks());
    blocking
        .filter_map(|(goal, need)| {
            Some(format!("{}: {}", need.claim, goal.why_unreachable(&verifier.model)?))
        })
        .collect()
}

/// Each failed claim, with the probe and the oracle that saw it first.
fn failures(outcome: Outcome) -> BTreeMap<ClaimId, String> {
    let kinds = outcome.private.caught_by.into_iter();
    kinds.map(|(claim, (probe, oracle))| (claim, format!("{probe}/{oracle}"))).collect()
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
        self.verifier
            .contract
            .claims
            .iter()
            .filter(|claim| claim.severity.blocks())
            .map(|claim| &claim.id)
    }

    /// All that needs no app.
    fn on_paper(&mut self) {
        let Verifier { model, defects, .. } = &**self.verifier;
        let mut reasons =
            self.plans.iter().flat_map(|plan| unreachable(self.verifier, plan)).collect_vec();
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

    /// Adds a run for each bank to `pool`. Each hunts for these claims, which makes no card.
    async fn with_each_bank<T: Send + 'static>(
        &self,
        pool: &mut Pool<T>,
        (copy, candidate): (&Arc<Copy>, &Candidate),
        (variables, claims): (&Variables, &[ClaimId]),
        keep: fn(Outcome) -> T,
    ) -> Result<(), Halt> {
        for plan in &self.plans {
            let (verifier, plan, copy) = (self.verifier.clone(), plan.clone(), copy.clone());
            let (candidate, variables, claims) =
                (candidate.clone(), variables.clone(), claims.to_vec());
            let run = async move || {
                let options = Options { hunt: Some(&claims), ..Options::new(&variables) };
                let outcome = run::run(&verifier, &plan, &candidate, options).await;
                drop((candidate, copy));
                outcome.unbroken().map(keep)
            };
            pool.add(run).await?;
        }
        Ok(())
    }

    async fn on_the_reference(&mut self) -> Result<(), Halt> {
        let Orders { launcher, jobs, progress } = self.orders;
        progress(Progress::Begin("build the reference", None));
        let original = Arc::new(Copy::of_reference(self.verifier).await?);
        let candidate = match original.build(self.verifier, launcher, Cache::Private).await {
            Err(Halt::App { what, output }) => {
                self.record.reasons.push(format!("the reference app does not build: {what}"));
                self.record.build_output = output;
                return Ok(());
            }
            built => built?,
        };
        if self.shard.is_first() {
            progress(Progress::Begin("the reference", None));
            let (mut pool, app) = (Pool::new(jobs), (&original, &candidate));
            self.with_each_bank(&mut pool, app, (&Variables::new(), &[]), |it| it.evidence).await?;
            for (bank, evidence) in BANKS.iter().zip(pool.finish().await?) {
                let reasons = self.shortcomings(&evidence).into_iter();
                self.record
                    .reasons
                    .extend(reasons.map(|why| format!("with the {bank} bank, {why}")));
            }
        }
        if !self.record.reasons.is_empty() {
            return Ok(());
        }
        // Every shard plays the control. On a machine where nothing runs, a defect would look caught.
        let checks =
            &self_checks::ALL[..if self.shard.is_first() { self_checks::ALL.len() } else { 1 }];
        progress(Progress::Begin("the gate's own failures", None));
        let mut pool = Pool::new(jobs);
        for (plan, &sabotage) in self.plans.iter().cartesian_product(checks) {
            let (verifier, plan, candidate) =
                (self.verifier.clone(), plan.clone(), candidate.clone());
            pool.add(async move || {
                Ok(self_checks::run(&verifier, &plan, &candidate, sabotage).await)
            })
            .await?;
        }
        self.record.take_self_checks(pool.finish().await?);

        let defects = self.shard.defects(self.verifier).collect_vec();
        progress(Progress::Begin("defects", Some(defects.len())));
        let rows = self.defects(&defects, &original, &candidate).await?;
        self.record.reasons.extend(rows.iter().filter_map(Row::why_not_caught));
        self.record.defects = rows;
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
        let open = blocking
            .filter(|claim| claim.status != Status::Known)
            .filter(|claim| claim.status != Status::Pass || claim.activations == 0);
        let mut reasons = open
            .map(|c| {
                format!("{} is {} on the reference app: {}", c.id, c.status, c.doubts.join("; "))
            })
            .collect_vec();
        if reasons.is_empty() && evidence.gate.verdict != Verdict::Pass {
            reasons.push(format!("the reference app gets no verdict: {}", evidence.gate.reason));
        }
        let contract = &self.verifier.contract;
        let asked = |check| contract.claims.served_by(check).is_some();
        let cuts = asked(Check::Faults) || asked(Check::Recovery);
        let kinds = [
            (FaultKind::Cut, cuts),
            (FaultKind::Terminate, cuts && contract.deployment.reader().is_some()),
            (FaultKind::Outage { ms: 0 }, cuts),
            (FaultKind::Kill { services: Vec::new() }, asked(Check::Restarts)),
        ];
        let shown = |kind: &FaultKind| {
            evidence.receipts.iter().any(|receipt| receipt.harm.to_string() == kind.to_string())
        };
        let unshown = kinds.into_iter().filter(|(kind, due)| *due && !shown(kind));
        reasons.extend(unshown.map(|(kind, _)| {
            format!(
                "no fault of the kind `{kind}` left a receipt under the {} launcher",
                self.orders.launcher
            )
        }));
        reasons
    }

    async fn defects(
        &self,
        defects: &[&Defect],
        original: &Arc<Copy>,
        unpatched: &Candidate,
    ) -> Result<Vec<Row>, Halt> {
        let mut pool = Pool::new(self.orders.jobs);
        for defect in defects {
            let (copy, candidate) = match &defect.patch {
                None => (original.clone(), unpatched.clone()),
                Some(patch) => {
                    let copy =
                        original.patched(&self.verifier.root.join("hidden").join(patch)).await?;
                    let candidate =
                        match copy.build(self.verifier, self.orders.launcher, Cache::Private).await
                        {
                            Err(Halt::App { what, output }) => {
                                Candidate::Unbuilt(LaunchError::App { what, output })
                            }
                            built => built?,
                        };
                    (Arc::new(copy), candidate)
                }
            };
            let hunt = (&defect.variables, defect.claims.as_slice());
            self.with_each_bank(&mut pool, (&copy, &candidate), hunt, failures).await?;
            (self.orders.progress)(Progress::Advance);
        }
        let mut failed = pool.finish().await?.into_iter();
        let row = |defect: &&Defect| Row {
            id: defect.id.clone(),
            names: defect.claims.clone(),
            failed: BANKS.map(str::to_owned).into_iter().zip(&mut failed).collect(),
        };
        Ok(defects.iter().map(row).collect())
    }
}
