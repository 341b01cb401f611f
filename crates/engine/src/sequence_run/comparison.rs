//! Plays a sequence on the reference app too, and compares the two plays.
//!
//! A difference counts only at a place where the reference is steady. So the reference plays the steps again, many
//! times and on a new deployment, before a place first fails.

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::Check;
use blindgate_contract::call::Call;
use blindgate_contract::history::Reply;
use blindgate_contract::step::{Ask, Step};
use blindgate_driver::Driver;
use blindgate_oracle::infer::History;
use blindgate_oracle::infer::compare::Answers;
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::verifier::Verifier;

use super::SequenceRun;
use crate::reference::blame_verifier;

/// A place that goes one of two ways at random looks steady in so many plays once in 65,000 times.
const PLAYS_TO_BE_STEADY: usize = 16;
/// After this many, the reference starts anew, which shows what depends on its port or on the time of its start.
const PLAYS_BEFORE_NEW_START: usize = 2;

/// How often the candidate gets to show a new difference again.
const REPEATS: usize = 3;
const ONLY_ONCE: &str =
    "an answer differed from the reference's once, and not when the steps were played again";

/// One app, while it plays a sequence of which nothing is judged.
pub(crate) struct UnjudgedPlay<'p, 'a> {
    driver: &'p mut Driver<'a>,
    pub history: History<'a>,
}

impl<'p, 'a> UnjudgedPlay<'p, 'a> {
    async fn begin(driver: &'p mut Driver<'a>, verifier: &'a Verifier) -> Result<Self, Halt> {
        if let Some(reset) =
            driver.reset().await?.filter(|it| it.response().is_none_or(|it| it.status >= 300))
        {
            return Err(Halt::App {
                what: format!("its reset got {}", reset.reply),
                output: String::new(),
            });
        }
        let history =
            History::new(&verifier.contract, &verifier.links, &driver.client.identities.ids());
        Ok(Self { driver, history })
    }

    /// Resets the reference of the app that `candidate` drives, or else starts it anew. None if it has none.
    pub async fn of_reference(
        candidate: &'p mut Driver<'a>,
        verifier: &'a Verifier,
        is_new: bool,
    ) -> Result<Option<Self>, Halt> {
        let Some(driver) = Box::pin(candidate.reference()).await? else { return Ok(None) };
        if is_new {
            Box::pin(driver.relaunch()).await?;
        }
        Box::pin(Self::begin(driver, verifier)).await.map(Some)
    }

    /// Sends a request, unless it needs an id that the app has not shown.
    pub async fn ask(&mut self, ask: &Ask) -> Result<(), Halt> {
        let ids = self.history.ids_with(Default::default());
        if ask.call.needs().any(|it| ids.value(&it).is_none()) {
            return Ok(());
        }
        for exchange in self.driver.client.insist(ask, &ids).await? {
            if let Reply::TimedOut | Reply::Lost = exchange.reply
                && let Some(what) = self.driver.client.exits().await?
            {
                return Err(Halt::App { what, output: String::new() });
            }
            self.history.observe(&ask.call, exchange.response());
        }
        Ok(())
    }

    async fn answers(mut self, steps: &[Step]) -> Result<Answers, Halt> {
        for ask in steps.iter().flat_map(Step::asks) {
            self.ask(ask).await?;
        }
        Ok(self.history.answers())
    }
}

/// What the reference answers to `steps`. None if there is no reference.
async fn answers<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    steps: &[Step],
    is_new: bool,
) -> Result<Option<Answers>, Halt> {
    let play = async {
        let Some(play) = UnjudgedPlay::of_reference(driver, verifier, is_new).await? else {
            return Ok(None);
        };
        play.answers(steps).await.map(Some)
    };
    play.await.map_err(|it| blame_verifier(verifier, it))
}

/// What the reference answers to `sequence`, if the two are to be compared.
pub(super) async fn expected<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    sequence: &Sequence,
) -> Result<Option<Answers>, Halt> {
    let is_plain = |step: &Step| matches!(step, Step::Ask(_)) && step.is_inferred();
    match &sequence.reference {
        _ if sequence.is_rehearsal
            || sequence.steps.is_empty()
            || !sequence.steps.iter().all(is_plain) =>
        {
            Ok(None)
        }
        Some(known) if known.0 == sequence.steps => Ok(Some(known.1.clone())),
        _ => answers(driver, verifier, &sequence.steps, false).await,
    }
}

impl SequenceRun<'_, '_> {
    /// Holds the steps so far against what the reference answered before them. After a difference, the steps end there.
    pub(super) async fn compare_with_reference(
        &mut self,
        sequence: &Sequence,
        expected: Answers,
    ) -> Result<(), Halt> {
        let (verifier, habits) = (self.verifier, self.driver.reference_habits());
        let (deployment, own) = (&verifier.contract.deployment, self.judge.history.answers());
        let has_model = |name: &str| verifier.model.operations.contains_key(name);
        let compare =
            |own: &Answers| expected.compare(own, (deployment, &lock(&habits).varying), has_model);
        let (mut suspect, mut plays) = (None, 0);
        let mut outcome = loop {
            let mut outcome = compare(&own);
            let Some(difference) = &outcome.difference else { break outcome };
            let (place, steps) = (
                (difference.call.operation.clone(), difference.pattern.clone()),
                up_to(&sequence.steps, &difference.call),
            );
            if suspect.replace(place.clone()) != Some(place.clone()) {
                plays = 0;
            }
            // One play before the candidate's and one after show a field that follows the clock.
            if plays > 0 && lock(&habits).steady.contains(&place) {
                break outcome;
            } else if plays == PLAYS_TO_BE_STEADY {
                // The reference may do the same too rarely to have shown it, as when a second ends between two writes.
                let mut comes_again = false;
                for _ in 0..REPEATS {
                    comes_again = comes_again
                        || compare(
                            &UnjudgedPlay::begin(self.driver, verifier)
                                .await?
                                .answers(steps)
                                .await?,
                        )
                        .difference
                        .is_some();
                }
                if comes_again {
                    lock(&habits).steady.insert(place);
                } else {
                    let claim = verifier.contract.claims.blamed_for(Check::Equivalence);
                    self.judge.notes.doubts.push((claim.clone(), ONLY_ONCE));
                    outcome.difference = None;
                }
                break outcome;
            }
            let again =
                answers(self.driver, verifier, steps, plays == PLAYS_BEFORE_NEW_START).await?;
            expected.learn(&again.unwrap_or_default(), deployment, &mut lock(&habits).varying);
            plays += 1;
        };
        if let Some(difference) = &mut outcome.difference
            && let Some(reference) = self.driver.reference().await?
        {
            difference.values[0] = reference.client.redacted(&difference.values[0]);
            difference.expected.take_if(|it| it.value != difference.values[0]);
        }
        let steps = outcome.difference.as_ref().map(|it| up_to(&self.steps, &it.call).len());
        let findings = self.judge.notes.findings.len();
        self.judge.take_comparison(outcome);
        // The steps serve the card of an earlier finding too.
        if let Some(steps) =
            steps.filter(|_| findings == 0 && !self.judge.notes.findings.is_empty())
        {
            self.steps.truncate(steps);
        } else {
            self.judge.notes.reference = None;
        }
        Ok(())
    }
}

fn up_to<'s>(steps: &'s [Step], last: &Call) -> &'s [Step] {
    let at = steps.iter().position(|it| it.asks().iter().any(|it| it.call.label == last.label));
    &steps[..at.map_or(steps.len(), |it| it + 1)]
}
