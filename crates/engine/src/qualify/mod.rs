//! This module qualifies a verifier: before it may judge, it must pass a correct app and catch
//! known defects.
//!
//! A qualification plays the model's mutants, the reference app, failures of the gate itself, and
//! each defect, all with both seed banks. Its result is a [`Qualification`].

mod changed_lines;
mod incident;
mod record;
pub mod request;
mod self_checks;
mod shard;
mod suites;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Arc;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Halt;
use blindgate_contract::evidence::{Evidence, Method, Status, Verdict};
use blindgate_contract::progress::Progress;
use blindgate_contract::step::FaultKind;
use blindgate_contract::{Check, ClaimId, Variables};
use blindgate_driver::TrafficDefect;
use blindgate_driver::host::Host;
use blindgate_driver::launch::{Cache, LaunchError, Launcher};
use blindgate_oracle::mutate;
use blindgate_oracle::plan::{Goal, Plan};
use blindgate_oracle::verifier::{Defect, Verifier};
use itertools::Itertools;

use crate::candidate::Candidate;
use crate::jobs::Jobs;
use crate::options::{Options, Stop};
use crate::pool::Pool;
use crate::reference::ReferenceCopy;
use crate::run::Outcome;

pub use changed_lines::{MutantReport, play_mutants};
pub use incident::try_patch;
pub use record::{Qualification, Row};
pub use shard::{Part, Shard, merge};

const BANKS: [&str; 2] = ["feedback", "final"];

/// The settings with which a qualification is carried out.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub host: &'a Arc<dyn Host>,
    pub launcher: Launcher,
    /// How many runs go on at once.
    pub jobs: Jobs,
    pub progress: &'a dyn Fn(Progress<'_>),
}

/// A qualification while it is being carried out.
struct Qualifier<'a> {
    verifier: &'a Arc<Verifier>,
    /// One for each of [`BANKS`].
    plans: Vec<Arc<Plan>>,
    settings: Settings<'a>,
    shard: Shard,
    /// The reference app, once it is built.
    reference: Option<Candidate>,
    record: Qualification,
}

/// Plays a whole qualification. An error means that nothing was decided, not that the verifier
/// failed to qualify.
pub async fn run(
    verifier: &Arc<Verifier>,
    digest: Digest,
    settings: Settings<'_>,
) -> Result<Qualification, Halt> {
    Ok(play(verifier, digest, settings, Shard::WHOLE).await?.record.concluded(verifier))
}

/// Plays one shard, and stops after the first phase that finds a reason not to qualify.
pub async fn play(
    verifier: &Arc<Verifier>,
    digest: Digest,
    settings: Settings<'_>,
    shard: Shard,
) -> Result<Part, Halt> {
    (settings.progress)(Progress::Begin(if shard.is_first() { "mutants" } else { "plans" }, None));
    let (reports, plans): (Vec<_>, Vec<_>) =
        plan_and_mutate(settings.host, verifier, shard.is_first()).await?.into_iter().unzip();
    let mutants = reports.into_iter().reduce(weaker).unwrap_or_default();
    let record = Qualification::new(verifier, digest, settings.launcher, mutants);
    let mut qualifier = Qualifier { verifier, plans, settings, shard, reference: None, record };
    if shard.is_first() {
        qualifier.check_without_app();
    }
    match verifier.defects.qualification {
        _ if !qualifier.record.reasons.is_empty() => {}
        Method::Defects => qualifier.on_the_reference().await?,
        Method::Traffic | Method::Base if shard.is_first() => qualifier.on_the_reference().await?,
        Method::Mutants if shard.is_first() => {
            (settings.progress)(Progress::Begin("the gate's own failures", None));
            qualifier.record.take_self_checks(self_checks::on_a_stub(settings.host).await?);
            qualifier.take_the_code_away(&ReferenceCopy::empty("".as_ref())?).await?;
        }
        Method::Mutants | Method::Traffic | Method::Base => {}
    }
    Ok(Part::new(shard, qualifier.record))
}

/// Each bank's plan, and how it fares against the model's mutants.
async fn plan_and_mutate(
    host: &Arc<dyn Host>,
    verifier: &Arc<Verifier>,
    with_mutants: bool,
) -> Result<Vec<(mutate::Report, Arc<Plan>)>, Halt> {
    let mut pool = Pool::new(host, Jobs::TWO);
    for is_final in [false, true] {
        let verifier = verifier.clone();
        let plan_and_mutate = async move || {
            let plan = Plan::new(
                &verifier,
                if is_final { &verifier.final_bank } else { &verifier.feedback },
            )?;
            // Skip the mutants if a claim is unreachable: their survival would only repeat that.
            let is_due = with_mutants
                && !verifier.model.operations.is_empty()
                && unreachable(&verifier, &plan).is_empty();
            let report = is_due.then(|| mutate::run(&verifier, &plan)).transpose()?;
            Ok((report.unwrap_or_default(), Arc::new(plan)))
        };
        pool.add(plan_and_mutate).await?;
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

/// Combines the reports of the two banks. A mutant counts as killed only if both kill it.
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

impl Qualifier<'_> {
    fn blocking(&self) -> impl Iterator<Item = &ClaimId> {
        self.verifier
            .contract
            .claims
            .iter()
            .filter(|claim| claim.severity.blocks())
            .map(|claim| &claim.id)
    }

    /// Finds the reasons not to qualify that need no app, such as surviving mutants.
    fn check_without_app(&mut self) {
        let Verifier { model, defects, .. } = &**self.verifier;
        let mut reasons =
            self.plans.iter().flat_map(|plan| unreachable(self.verifier, plan)).collect_vec();
        reasons.extend(self.verifier.vague_findings());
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
            let remedy = if model.operations.is_empty() {
                "; with no model, choose `qualification: traffic` in defects.yaml, or `base` for tests alone"
            } else {
                ""
            };
            reasons.extend(killed.is_empty().then(|| format!("no mutant was killed{remedy}")));
        } else if defects.qualification != Method::Defects {
            let of_tests = self.plans[0]
                .goals
                .iter()
                .filter(|(goal, _)| matches!(goal, Goal::Test(..) | Goal::OwnSuite));
            let of_tests = of_tests.map(|(_, need)| need.claim.clone());
            let planted = self.traffic_defects().flat_map(|it| it.1).chain(of_tests).collect_vec();
            let covered = |claim: &&ClaimId| {
                defects.waivers.contains_key(claim)
                    || killed.contains_key(claim)
                    || planted.contains(claim)
                    || record::needs_no_catch(self.verifier, claim)
            };
            let bare = self.blocking().filter(|claim| !covered(claim));
            reasons.extend(bare.map(|claim| {
                let kind = if defects.qualification == Method::Base {
                    "of this kind of qualification"
                } else {
                    "in the traffic"
                };
                format!("{claim}: no defect {kind} breaks it; give it a waiver")
            }));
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

    /// Adds a run for each bank to `pool`. With `claims`, a run ends when one of them fails.
    async fn with_each_bank<T: Send + 'static>(
        &self,
        pool: &mut Pool<T>,
        (copy, candidate): (&Arc<ReferenceCopy>, &Candidate),
        (variables, planted, claims): (&Variables, Option<TrafficDefect>, Option<&[ClaimId]>),
        keep: fn(Outcome) -> T,
    ) -> Result<(), Halt> {
        for plan in &self.plans {
            let (verifier, plan, copy) = (self.verifier.clone(), plan.clone(), copy.clone());
            let (candidate, variables, claims) =
                (candidate.clone(), variables.clone(), claims.map(<[_]>::to_vec));
            let (host, reference) = (self.settings.host.clone(), self.reference.clone());
            let run = async move || {
                let all = Options {
                    variables: &variables,
                    planted,
                    // Another claim may notice a defect in the traffic a stage sooner.
                    keeps_going: planted.is_some(),
                    reference: reference.as_ref(),
                    stop: Stop::AfterPlay,
                    ..Options::new(&host)
                };
                let options = claims.as_deref().map_or(all, |claims| all.looking_for(claims));
                let outcome = crate::run::run(&verifier, &plan, &candidate, options).await;
                drop((candidate, copy));
                outcome.unbroken().map(keep)
            };
            pool.add(run).await?;
        }
        Ok(())
    }

    async fn on_the_reference(&mut self) -> Result<(), Halt> {
        let Settings { host, launcher, jobs, progress } = self.settings;
        progress(Progress::Begin("build the reference", None));
        let original = Arc::new(ReferenceCopy::of_reference(self.verifier).await?);
        let candidate = match original.build(&**host, self.verifier, launcher, Cache::Private).await
        {
            Err(Halt::App { what, output }) => {
                self.record.reasons.push(format!("the reference app does not build: {what}"));
                self.record.build_output = output;
                return Ok(());
            }
            built => built?,
        };
        self.reference = Some(candidate.clone());
        let mut without_code = None;
        if self.shard.is_first() {
            without_code = self.take_the_code_away(&original).await?;
            progress(Progress::Begin("the reference", None));
            let (mut pool, app) = (Pool::new(host, jobs), (&original, &candidate));
            self.with_each_bank(&mut pool, app, (&Variables::new(), None, None), |it| it.evidence)
                .await?;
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
        // Every shard plays the control run, which must pass. Otherwise, on a machine where nothing
        // runs, every defect would look caught.
        let checks =
            &self_checks::ALL[..if self.shard.is_first() { self_checks::ALL.len() } else { 1 }];
        progress(Progress::Begin("the gate's own failures", None));
        let mut pool = Pool::new(host, jobs);
        for (plan, &sabotage) in self.plans.iter().cartesian_product(checks) {
            let (verifier, plan, candidate) =
                (self.verifier.clone(), plan.clone(), candidate.clone());
            let host = host.clone();
            pool.add(async move || {
                Ok(self_checks::run(&host, &verifier, &plan, &candidate, sabotage).await)
            })
            .await?;
        }
        self.record.take_self_checks(pool.finish().await?);

        if self.verifier.defects.qualification != Method::Defects {
            self.record.defects = self.plant_in_traffic(&original, &candidate).await?;
            self.record.defects.extend(without_code);
            return Ok(());
        }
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
            (FaultKind::Terminate, cuts && contract.deployment.can_end_sessions()),
            (FaultKind::Outage { ms: 0 }, cuts),
            (FaultKind::Kill { services: Vec::new() }, asked(Check::Restarts)),
        ];
        let shown = |kind: &FaultKind| {
            evidence.receipts.iter().any(|receipt| receipt.kind.to_string() == kind.to_string())
        };
        let unshown = kinds.into_iter().filter(|(kind, due)| *due && !shown(kind));
        reasons.extend(unshown.map(|(kind, _)| {
            format!(
                "no fault of the kind `{kind}` left a receipt under the {} launcher",
                self.settings.launcher
            )
        }));
        reasons
    }

    async fn defects(
        &self,
        defects: &[&Defect],
        original: &Arc<ReferenceCopy>,
        unpatched: &Candidate,
    ) -> Result<Vec<Row>, Halt> {
        let mut pool = Pool::new(self.settings.host, self.settings.jobs);
        for defect in defects {
            let (copy, candidate) = match &defect.patch {
                None => (original.clone(), unpatched.clone()),
                Some(patch) => {
                    let copy =
                        original.patched(&self.verifier.root.join("hidden").join(patch)).await?;
                    let candidate = match copy
                        .build(
                            &**self.settings.host,
                            self.verifier,
                            self.settings.launcher,
                            Cache::Private,
                        )
                        .await
                    {
                        Err(Halt::App { what, output }) => {
                            Candidate::Built(Err(LaunchError::App { what, output }))
                        }
                        built => built?,
                    };
                    (Arc::new(copy), candidate)
                }
            };
            let planted = (&defect.variables, None, Some(defect.claims.as_slice()));
            self.with_each_bank(&mut pool, (&copy, &candidate), planted, failures).await?;
            (self.settings.progress)(Progress::Advance);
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
