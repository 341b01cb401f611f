//! A recorded run judges one commit and writes the execution to the ledger.
//!
//! It checks that the stopping rules admit the run, builds the app, records the start, plays the
//! plan, and records the result. If the ledger has the answer already, nothing is played.

mod base_tests;
mod end;
mod exercised;
mod inherited;
mod owner_record;
mod review;
mod tree;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::text::quoted;
use blindgate_contract::evidence::{Evidence, Qualified, Verdict};
use blindgate_contract::progress::Progress;
use blindgate_contract::step::Stage;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::host::Host;
use blindgate_driver::launch::{Cache, LaunchError, Launcher};
use blindgate_engine::qualify::Qualification;
use blindgate_engine::{Candidate, Counterexample, Jobs, Options, candidate};
use blindgate_feedback::log;
use blindgate_feedback::standing::Standing;
use blindgate_ledger::git::{Change, Checkout};
use blindgate_ledger::manifest::{Frozen, redact};
use blindgate_ledger::policy::{Admission, Event, Execution, History, Merged, Rules, Start, Terms};
use blindgate_ledger::store::Ledger;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use jiff::Timestamp;
use tempfile::TempDir;

use crate::request::{self, Due};
use review::DueReview;

pub use exercised::changed_code;
pub use owner_record::OwnerRecord;
pub use tree::require_no_verifier;

/// Once this many counterexamples of earlier rounds are collected for replay, older rounds are left
/// out. Each replay may wait out a deadline.
const MAX_EARLIER: usize = 25;

/// The verifier and the settings with which commits are judged and recorded.
pub struct RecordedRun<'a> {
    pub host: &'a Arc<dyn Host>,
    pub frozen: &'a Frozen,
    pub contract: &'a Contract,
    pub launcher: Launcher,
    /// The digest of the stored qualification.
    pub qualification: Digest,
    pub time_limit: Duration,
    pub jobs: Jobs,
    pub review_key: Option<String>,
    pub progress: &'a dyn Fn(Progress<'_>),
}

/// The verifier with its hidden files. It need not be on disk until the app has been built.
pub struct WholeVerifier {
    pub root: PathBuf,
    pub qualification: Vec<u8>,
    /// The temporary folder that holds `root`, if any. It is removed when the execution is over.
    pub _scratch: Option<TempDir>,
}

/// The execution whose verdict applies to a change.
#[derive(Clone, Copy)]
pub struct Judged {
    pub execution: usize,
    /// False if the verdict comes from another execution that the ledger already had.
    pub played: bool,
}

impl RecordedRun<'_> {
    pub async fn judge(
        &self,
        ledger: &mut Ledger,
        change: &Change,
        stage: Stage,
        fetch_verifier: impl AsyncFnOnce(&Ledger) -> Result<WholeVerifier, Failure>,
    ) -> Result<Judged, Failure> {
        let checkout = change.checkout().await?;
        let mut objects = Vec::new();
        let previous = ledger.history.in_series(&change.series).next_back();
        let previous = previous.filter(|it| !ledger.history.is_merged(&it.start.series));
        let previous = previous.map(|it| it.start.observed.commit_out.as_str());
        let (observed, declared) = change.since(previous, &mut objects).await?;
        let started_at = change.start(&ledger.history).await?;
        let base = match &observed.base {
            Some(tree) => tree.clone(),
            None => change.tree_of(started_at.as_deref()).await?,
        };
        let environment = request::environment(self.contract, self.launcher);
        let due = Due::of(&ledger.history, (change, started_at.as_deref()), &environment).await;
        let terms = Terms {
            base: self.contract.suites.as_ref().map(|_| base.clone()),
            ..self.frozen.terms(self.qualification.clone(), &self.launcher.to_string())
        };
        let proposed = Start {
            execution: 0,
            series: ledger.history.open_series(&change.series),
            author: change.author.clone(),
            stage,
            terms: due.as_ref().unwrap_or(&Due::default()).within(terms),
            observed,
            declared,
        };
        // Record disputes before any check that can refuse the run: a builder who is refused has
        // all the more reason to dispute.
        for declared in proposed.declared.iter().filter(|it| it.dispute.is_some()) {
            ledger
                .append(&[], |history, _| {
                    Ok((history.dispute(&proposed, declared).map(Event::Dispute), ()))
                })
                .await?;
        }
        let due = due?;
        self.frozen.check_spec(&checkout.app)?;
        tree::require_whole(change, &checkout, self.launcher).await?;
        due.require_page(&checkout.app)?;
        let admit = |history: &History, now| {
            if change.is_series_guessed
                && history.series_of(&change.author, &change.series) != change.series
            {
                return Err(Failure::Refused(
                    "another run has just begun a series; run again".to_owned(),
                ));
            }
            let start = history.place(proposed.clone());
            let admission = history.admit(&start, &self.frozen.manifest.stopping_rules, now);
            Ok::<_, Failure>((admission.map_err(Failure::Stopped)?, start))
        };
        let recorded = |execution| Ok(Judged { execution, played: false });
        // This early check only saves a build. The admission that counts is repeated below, as the
        // start is appended to the ledger.
        if let (Admission::Recorded(execution), _) = admit(&ledger.history, Timestamp::now())? {
            return recorded(execution);
        }

        let clock = Clock::default();
        clock.begin("build");
        (self.progress)(Progress::Begin("build", None));
        let files = files::files(&checkout.app, false)?;
        let candidate = self.build(&checkout, stage).await?;
        let mut base_tests = None;
        if matches!(candidate, Candidate::Built(Ok(_))) {
            base_tests = self
                .build_base_tests((change, &base), due.retired.clone(), cache_for(stage))
                .await?;
        }

        clock.begin("plan");
        let whole = fetch_verifier(ledger).await?;
        let (mut verifier, qualified) = self.load(&whole)?;
        let requests = due.load(ledger, &mut verifier).await?;
        let bank = if stage == Stage::Final { &verifier.final_bank } else { &verifier.feedback };
        let plan = Arc::new(Plan::new(&verifier, bank).map_err(redact(&whole.root))?);
        let verifier = Arc::new(verifier);
        tree::require_no_verifier(change, &whole.root).await?;
        objects.push(whole.qualification.clone());
        let earlier = earlier(ledger, &proposed, &verifier).await?;
        let review = DueReview::of(&verifier, &ledger.history, change, &proposed).await?;
        let decide = |history: &History, now| {
            let (admission, start) = admit(history, now)?;
            let event = (admission == Admission::Play).then(|| Event::Start(start.clone().into()));
            Ok((event, (admission, start)))
        };
        let start = match ledger.append(&objects, decide).await? {
            (Admission::Recorded(execution), _) => return recorded(execution),
            (Admission::Play, start) => start,
        };

        // Until the result is recorded, nothing may show how the run is going.
        (self.progress)(Progress::Begin(&format!("judge {stage}"), None));
        let in_silence = |progress: Progress<'_>| {
            if let Progress::Begin(what, _) = progress {
                clock.begin(what);
            }
        };
        let options = Options {
            stage,
            time_limit: self.time_limit,
            jobs: self.jobs,
            earlier: &earlier,
            base_tests: base_tests.as_ref().map(|(tests, _)| tests),
            progress: &in_silence,
            ..Options::new(self.host)
        };
        let mut outcome = blindgate_engine::run(&verifier, &plan, &candidate, options).await;
        if outcome.evidence.gate.verdict == Verdict::Fail {
            clock.begin("base");
            self.blame_the_base(&ledger.history, change, (&verifier, &plan), &mut outcome).await;
        }
        let unproven = due.conclude(requests, &verifier, &mut outcome);
        let mut exercised = String::new();
        if !(outcome.private.hidden_coverage.is_empty()
            && outcome.private.declared_coverage.is_empty())
            && let Ok(changed) = changed_code(change, &base, self.contract).await
        {
            exercised = exercised::measure(&changed, &files, &mut outcome);
        }
        if let Some(review) = review {
            clock.begin("review");
            review.carry_out(&verifier, self.review_key.as_deref(), &mut outcome).await;
        }
        outcome.evidence.label(self.launcher.to_string(), Some(qualified));
        due.note_those_not_run(&mut outcome.evidence);
        end::record(ledger, (&start, self.contract), outcome, (unproven, exercised), clock.times())
            .await?;
        // Another execution may have failed this tree in the meantime.
        let violation =
            ledger.history.violation_under(&change.built, &start.terms).map(Execution::number);
        let execution = violation.unwrap_or(start.execution);
        Ok(Judged { execution, played: execution == start.execution })
    }

    async fn build(&self, checkout: &Checkout, stage: Stage) -> Result<Candidate, Failure> {
        let (host, cache, none) = (&**self.host, cache_for(stage), Variables::new());
        match candidate::build(host, self.launcher, self.contract, &checkout.app, cache, &none)
            .await
        {
            Err(error) if stage == Stage::Final => {
                let mut text =
                    format!("the fresh build failed, so the final is not spent: {error}");
                if let LaunchError::App { output, .. } = &error {
                    text = format!("{text}\n{}", quoted(output));
                }
                Err(Failure::Broke(text))
            }
            built => Ok(Candidate::Built(built)),
        }
    }

    fn load(&self, whole: &WholeVerifier) -> Result<(Verifier, Qualified), Failure> {
        let root = &whole.root;
        let verifier = Verifier::load(root).map_err(redact(root))?;
        // Check after loading, so that what was loaded is what was frozen.
        self.frozen.check(root)?;
        let digest = &self.frozen.manifest.digests.bundle;
        let qualified = Qualification::in_force(&whole.qualification, digest, self.launcher);
        Ok((verifier, qualified.map_err(Failure::Refused)?))
    }
}

fn cache_for(stage: Stage) -> Cache {
    if stage == Stage::Final { Cache::Unused } else { Cache::Shared }
}

/// The counterexamples of the earlier failures of this tree and this series, newest first, to be
/// played again. After an amendment, only those count that the new model could have planned too. A
/// final replays none.
async fn earlier(
    ledger: &Ledger,
    start: &Start,
    verifier: &Verifier,
) -> Result<Vec<Counterexample>, Failure> {
    let (history, now) = (&ledger.history, &start.terms.digests);
    let of_series = history
        .in_series(&start.series.name)
        .rev()
        .filter(|it| !history.is_merged(&it.start.series));
    let executions = history.on_tree(start.observed.built()).rev().chain(of_series);
    let mut all = Vec::new();
    for it in executions.filter(|_| start.stage < Stage::Final) {
        let then = &it.start.terms.digests;
        let is_same = (&then.contract, &then.model) == (&now.contract, &now.model);
        let counts = it.verdict() == Some(Verdict::Fail) && (it.released || !it.is_final());
        if let Some(end) = it.end.as_ref().filter(|_| counts && all.len() < MAX_EARLIER) {
            for counterexample in ledger.json::<OwnerRecord>(&end.private).await?.counterexamples {
                if !all.contains(&counterexample) && (is_same || counterexample.suits(verifier)) {
                    all.push(counterexample);
                }
            }
        }
    }
    Ok(all)
}

/// The evidence that the builder got for a finished execution, parsed and as bytes.
pub async fn evidence(ledger: &Ledger, number: usize) -> Result<(Evidence, Vec<u8>), Failure> {
    let execution = ledger.history.execution(number).map_err(Failure::Usage)?;
    let end = execution.end.as_ref();
    let end = end.ok_or_else(|| Failure::Broke(format!("execution {number} has not ended")))?;
    Ok((ledger.json(&end.evidence).await?, ledger.object(&end.evidence).await?))
}

/// Where the builder of `change` stands after `judged`: the evidence, the rounds left and the open
/// disputes.
pub fn standing(
    history: &History,
    rules: &Rules,
    change: &Change,
    judged: Judged,
    evidence: Evidence,
) -> Result<Standing, Failure> {
    let execution = history.execution(judged.execution).map_err(Failure::Broke)?;
    let rounds_left = history.rounds_left(&change.series, &change.author, rules, Timestamp::now());
    let disputes =
        history.disputes.iter().filter(|it| it.dispute.series == change.series && !it.is_answered);
    Ok(Standing {
        evidence,
        rounds_left,
        is_observed: false,
        is_borrowed: execution.start.observed.commit_out != change.commit,
        hold: None,
        broke: !execution.is_final() && execution.end.as_ref().is_some_and(|end| end.error),
        disputes: disputes.map(|it| it.number).collect(),
        record: log::standing(execution, judged.played, rounds_left),
    })
}

/// Records which of the author's series have merged, so that they stop counting against the
/// author's budget. `is_merged` is asked about the last execution of each.
pub async fn note_merges(
    ledger: &mut Ledger,
    (author, since): (&str, Timestamp),
    witness: &str,
    is_merged: impl AsyncFn(&Execution) -> bool,
) -> Result<(), Failure> {
    let mut merged = Vec::new();
    for it in ledger.history.unmerged(author, since) {
        let name = &it.start.series.name;
        let last = ledger.history.in_series(name).next_back().map(Execution::number);
        if last == Some(it.number()) && is_merged(it).await {
            merged.push(name.clone());
        }
    }
    for series in merged {
        ledger.record(&[], Event::Merged(Merged { series, witness: witness.to_owned() })).await?;
    }
    Ok(())
}

/// Times the phases of a run, such as `build` and `plan`. Each ends when the next begins.
#[derive(Default)]
struct Clock(RefCell<Vec<(String, Instant)>>);

impl Clock {
    fn begin(&self, what: &str) {
        self.0.borrow_mut().push((what.to_owned(), Instant::now()));
    }

    fn times(&self) -> Vec<(String, f64)> {
        let marks = self.0.borrow();
        let ends = marks.iter().skip(1).map(|(_, at)| *at).chain([Instant::now()]);
        let seconds = |from: Instant, to: Instant| (to - from).as_millis() as f64 / 1000.0;
        marks.iter().zip(ends).map(|((what, at), end)| (what.clone(), seconds(*at, end))).collect()
    }
}
