//! This module folds the ledger's entries into a [`History`].
//!
//! Entries come in one at a time, and one that cannot follow the earlier ones is refused.
//! Executions are indexed by series, tree and author, so the rules need not walk the whole ledger.

use std::collections::{BTreeSet, HashMap, HashSet};

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::{KilledMutants, Verdict};
use blindgate_contract::step::Stage;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Act, Cause, Commit, Decision, Dispute, End, Entry, Event, OpenedRequest, QualifiedVerifier,
    SeriesId, Start, Terms, WatchedRound, Whose,
};

/// The state that the ledger's entries add up to.
#[derive(Debug, Default)]
pub struct History {
    pub executions: Vec<Execution>,
    /// The parts of each series, in the order in which the series began.
    pub(super) series: IndexMap<String, Vec<Part>>,
    /// Execution numbers by the tree that was judged, which is without the ignored paths.
    by_tree: HashMap<String, Vec<usize>>,
    by_author: HashMap<String, Vec<usize>>,
    /// The execution numbers of failed finals, by the digest of their seed bank.
    pub(super) failed_finals: HashMap<Digest, Vec<usize>>,
    /// The finals that block their author's next one: they are running or did not pass, and the
    /// owner has not decided on them.
    pub(super) unanswered: BTreeSet<usize>,
    pub(super) decisions: Vec<Decided>,
    pub pairs: Vec<QualifiedVerifier>,
    /// The pending manifests that have come into force.
    pub(super) adopted: HashSet<Digest>,
    /// The commits up to which the default branch has been checked for overrides.
    pub(super) landed: HashSet<String>,
    /// The commits that changed the app on the default branch without a passed final.
    pub overrides: Vec<Commit>,
    pub disputes: Vec<RecordedDispute>,
    /// The latest version of each feature request, in the order in which they were first opened.
    pub requests: IndexMap<String, OpenedRequest>,
    /// All their versions, the latest last.
    pub request_versions: Vec<OpenedRequest>,
    /// Execution numbers by the request that they answer.
    pub(super) by_request: HashMap<String, Vec<usize>>,
    /// The names of the tests that have been proven, by the digest of their request's tests.
    pub(super) proven: HashMap<Digest, HashSet<String>>,
    /// How a request's tests fared against mutants, by their digest.
    pub mutants: HashMap<Digest, KilledMutants>,
    /// The rounds that gave cards while the gate only observed, each with its time.
    pub(super) watched: Vec<(Timestamp, WatchedRound)>,
}

/// A recorded dispute, with its number and whether the owner has answered it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedDispute {
    /// The dispute's number, counted from 1 over the whole ledger.
    pub number: usize,
    pub time: Timestamp,
    pub dispute: Dispute,
    pub is_answered: bool,
}

/// The execution numbers of one part of a series, and whether the part has merged.
#[derive(Debug, Default)]
pub(super) struct Part {
    pub executions: Vec<usize>,
    pub merged: bool,
}

/// An owner's decision, with the moment at which it was recorded.
#[derive(Debug)]
pub(super) struct Decided {
    pub decision: Decision,
    pub time: Timestamp,
    /// The number of executions that had started by then.
    pub after: usize,
}

/// One recorded run: its start, its end if it has one, and what the owner decided about it.
#[derive(Debug)]
pub struct Execution {
    pub start: Start,
    pub began: Timestamp,
    /// The digest of the entry that recorded the start.
    pub entry: Digest,
    pub end: Option<End>,
    pub voided: bool,
    /// Whether it is void because it failed only unproven tests, which the owner then changed.
    pub refunded: bool,
    /// Whether this is a held final whose tests the owner has found right.
    pub upheld: bool,
    /// Whether this is a failed final whose cards the owner has given to the builder.
    pub released: bool,
    /// Whether another round of the same tree spent a round while this one was going on. The two then
    /// count as they would have one after the other.
    pub is_twin: bool,
    /// How many executions had started when this one ended.
    ended_after: Option<usize>,
}

impl Execution {
    pub fn number(&self) -> usize {
        self.start.execution
    }

    pub fn is_final(&self) -> bool {
        self.start.stage == Stage::Final
    }

    /// The verdict, unless the execution has not ended or was voided.
    pub fn verdict(&self) -> Option<Verdict> {
        self.end
            .as_ref()
            .filter(|_| !self.voided)
            .map(|end| if self.upheld { Verdict::Fail } else { end.verdict })
    }

    /// Whether the execution used up a round. One that never ended does, since it may have shown
    /// the builder anything.
    pub fn is_spent(&self) -> bool {
        let told = |end: &End| match end.verdict {
            _ if end.inherited.is_some() => false,
            Verdict::Fail => true,
            Verdict::NoVerdict => end.cards > 0 || !end.error,
            Verdict::Pass => end.cards > 0,
        };
        !self.voided
            && !self.is_twin
            && self.end.as_ref().is_none_or(|end| !self.is_final() && told(end))
    }

    /// Whether the execution failed only in ways in which its base fails too.
    pub fn is_inherited(&self) -> bool {
        !self.voided && self.end.as_ref().is_some_and(|end| end.inherited.is_some())
    }

    /// Whether what this execution failed is demanded under `terms` too.
    pub(super) fn binds_under(&self, terms: &Terms) -> bool {
        let own = &self.start.terms;
        match self.end.as_ref().and_then(|end| end.cause) {
            Some(Cause::Verifier) => own.have_the_same_verifier(terms),
            Some(Cause::BaseTests) => own.demand_the_same(terms) && own.base == terms.base,
            None => own.demand_the_same(terms),
        }
    }

    pub(super) fn ends_its_part(&self) -> bool {
        self.is_final() && matches!(self.verdict(), Some(Verdict::Pass | Verdict::Fail))
    }
}

impl History {
    /// Adds the next entry, or says why it cannot follow the earlier ones.
    pub fn add(&mut self, entry: Entry, digest: &Digest) -> Result<(), String> {
        self.check(&entry.event)?;
        match entry.event {
            Event::Start(start) => {
                let number = start.execution;
                let parts = self.series.entry(start.series.name.clone()).or_default();
                parts.resize_with(parts.len().max(start.series.part), Part::default);
                parts[start.series.part - 1].executions.push(number);
                self.by_tree.entry(start.observed.built().to_owned()).or_default().push(number);
                self.by_author.entry(start.author.clone()).or_default().push(number);
                if let Some(request) = &start.terms.request {
                    self.by_request.entry(request.name.clone()).or_default().push(number);
                }
                if start.stage == Stage::Final {
                    self.unanswered.insert(number);
                }
                self.executions.push(Execution {
                    start: *start,
                    began: entry.time,
                    entry: digest.clone(),
                    end: None,
                    voided: false,
                    refunded: false,
                    upheld: false,
                    released: false,
                    is_twin: false,
                    ended_after: None,
                });
            }
            Event::End(end) => {
                let (is_twin, started) = (self.has_elder_twin(&end), self.executions.len());
                let execution = &mut self.executions[end.execution - 1];
                (execution.is_twin, execution.ended_after) = (is_twin, Some(started));
                if execution.is_final() && end.verdict == Verdict::Fail {
                    let bank = execution.start.terms.digests.final_bank.clone();
                    self.failed_finals.entry(bank).or_default().push(end.execution);
                }
                if execution.is_final() && end.verdict != Verdict::Pass && end.inherited.is_none() {
                    self.unanswered.insert(end.execution);
                } else {
                    self.unanswered.remove(&end.execution);
                }
                // A late result cancels a void: the owner voided an execution that seemed dead, and
                // had not seen its findings.
                let number = end.execution;
                (execution.end, execution.voided) = (Some(end), false);
                self.note_proofs(number);
            }
            Event::Decision(decision) => {
                match decision.act {
                    Act::Void { execution } => {
                        self.unanswered.remove(&execution);
                        self.executions[execution - 1].voided = true;
                    }
                    Act::AllowFinal { execution } => _ = self.unanswered.remove(&execution),
                    Act::Release { execution } => {
                        self.unanswered.remove(&execution);
                        self.executions[execution - 1].released = true;
                    }
                    Act::Uphold { execution } => {
                        let it = &mut self.executions[execution - 1];
                        it.upheld = true;
                        self.failed_finals
                            .entry(it.start.terms.digests.final_bank.clone())
                            .or_default()
                            .push(execution);
                        self.note_proofs(execution);
                    }
                    Act::Answer { dispute, .. } => self.disputes[dispute - 1].is_answered = true,
                    Act::Extend { .. } => {}
                }
                let (time, after) = (entry.time, self.executions.len());
                self.decisions.push(Decided { decision, time, after });
            }
            Event::Merged(merged) => {
                let parts = self.series.get_mut(&merged.series).into_iter().flatten();
                parts.for_each(|part| part.merged = true);
            }
            Event::Qualified(pair) => self.pairs.push(pair),
            Event::Request(opened) => {
                let name = opened.terms.name.clone();
                self.request_versions.push((*opened).clone());
                self.requests.insert(name.clone(), *opened);
                self.refund(&name);
            }
            Event::Mutated(it) => _ = self.mutants.insert(it.tests, it.mutants),
            Event::Watched(round) => self.watched.push((entry.time, round)),
            Event::Adopted(adopted) => _ = self.adopted.insert(adopted.manifest),
            Event::Landed(landed) => {
                self.landed.insert(landed.commit);
                self.overrides.extend(landed.overridden);
            }
            Event::Dispute(dispute) => {
                let number = self.disputes.len() + 1;
                self.disputes.push(RecordedDispute {
                    number,
                    time: entry.time,
                    dispute,
                    is_answered: false,
                });
            }
        }
        Ok(())
    }

    /// Whether a round of the same tree has been spent, since the execution that now comes to its
    /// `end` began. A failure is a twin only of another failure, since it shows more than anything else.
    fn has_elder_twin(&self, end: &End) -> bool {
        let own = &self.executions[end.execution - 1].start;
        own.stage < Stage::Final
            && self.on_tree(own.observed.built()).any(|it| {
                it.ended_after >= Some(own.execution)
                    && it.is_spent()
                    && it.start.terms.cover(&own.terms)
                    && (end.verdict != Verdict::Fail || it.verdict() == Some(Verdict::Fail))
            })
    }

    /// Checks that `event` can come next. The error is worded for whoever tried to record it.
    pub fn check(&self, event: &Event) -> Result<(), String> {
        let demand = |holds: bool, why: String| holds.then_some(()).ok_or(why);
        match event {
            Event::Start(start) => demand(
                start.execution == self.executions.len() + 1
                    && (1..=self.parts(&start.series.name).len() + 1).contains(&start.series.part),
                format!("execution {} starts out of turn", start.execution),
            ),
            Event::End(end) => demand(
                self.execution(end.execution)?.end.is_none(),
                format!("execution {} has ended before", end.execution),
            ),
            Event::Decision(Decision { act: Act::Void { execution }, .. }) => {
                let it = self.execution(*execution)?;
                demand(!it.voided, format!("execution {execution} is void already"))?;
                demand(
                    !it.ends_its_part(),
                    format!(
                        "execution {execution} is a decided final, which stands for good: a final that passed or failed cannot be voided"
                    ),
                )
            }
            Event::Decision(Decision {
                act: Act::AllowFinal { execution } | Act::Release { execution },
                ..
            }) => {
                let it = self.execution(*execution)?;
                demand(
                    it.is_final() && it.verdict() == Some(Verdict::Fail),
                    format!("execution {execution} is not a failed final"),
                )
            }
            Event::Decision(Decision { act: Act::Uphold { execution }, .. }) => demand(
                self.execution(*execution)?.is_held(),
                format!("execution {execution} is not a final that waits for a ruling"),
            ),
            Event::Request(opened) => match self
                .request_with_a_claim_of(&opened.terms.name, &opened.claims)
            {
                Some((other, id)) => Err(format!("the request {other} has a requirement {id} too")),
                None => Ok(()),
            },
            Event::Decision(Decision { act: Act::Extend { whose, .. }, .. }) => demand(
                match whose {
                    Whose::Series(series) => self.part(series).is_some(),
                    Whose::Author(author) => self.by_author.contains_key(author),
                },
                "the ledger has no such series or author; `blindgate log` lists them".to_owned(),
            ),
            Event::Merged(merged) => demand(
                self.series.contains_key(&merged.series),
                "the ledger has no such series; `blindgate log` lists them".to_owned(),
            ),
            Event::Decision(Decision { act: Act::Answer { dispute, .. }, .. }) => demand(
                !self.raised(*dispute)?.is_answered,
                format!("dispute {dispute} has its answer already"),
            ),
            Event::Qualified(_)
            | Event::Dispute(_)
            | Event::Adopted(_)
            | Event::Landed(_)
            | Event::Mutated(_)
            | Event::Watched(_) => Ok(()),
        }
    }

    pub fn execution(&self, number: usize) -> Result<&Execution, String> {
        number.checked_sub(1).and_then(|index| self.executions.get(index)).ok_or_else(|| {
            format!("there is no execution {number}; the ledger has {}", self.executions.len())
        })
    }

    /// The dispute with this number.
    pub fn raised(&self, number: usize) -> Result<&RecordedDispute, String> {
        let found = number.checked_sub(1).and_then(|index| self.disputes.get(index));
        found.ok_or_else(|| {
            format!("there is no dispute {number}; `blindgate log --disputes` lists them")
        })
    }

    pub(super) fn numbered<'a>(
        &'a self,
        numbers: Option<&'a Vec<usize>>,
    ) -> impl DoubleEndedIterator<Item = &'a Execution> + Clone {
        numbers.into_iter().flatten().map(|number| &self.executions[number - 1])
    }

    pub(super) fn parts(&self, name: &str) -> &[Part] {
        self.series.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn part(&self, series: &SeriesId) -> Option<&Part> {
        self.parts(&series.name).get(series.part.checked_sub(1)?)
    }

    pub fn series_names(&self) -> impl Iterator<Item = &str> {
        self.series.keys().map(String::as_str)
    }

    /// The part of the series `name` that its next execution will belong to.
    pub fn open_series(&self, name: &str) -> SeriesId {
        let parts = self.parts(name);
        let is_over = parts.last().is_none_or(|last| {
            last.merged || self.numbered(Some(&last.executions)).any(Execution::ends_its_part)
        });
        SeriesId { name: name.to_owned(), part: parts.len() + usize::from(is_over) }
    }

    /// The series of `author`'s next execution, when the owner names none. A builder can rename its
    /// `branch` at will, so that is taken only if the author has no series that is still open.
    pub fn series_of<'a>(&'a self, author: &str, branch: &'a str) -> &'a str {
        let mut own = self.numbered(self.by_author.get(author)).map(|it| &it.start.series);
        own.next_back()
            .filter(|it| self.open_series(&it.name) == **it)
            .map_or(branch, |it| &it.name)
    }

    pub fn latest_series(&self, name: &str) -> SeriesId {
        SeriesId { name: name.to_owned(), part: self.parts(name).len() }
    }

    pub(super) fn in_part(
        &self,
        series: &SeriesId,
    ) -> impl DoubleEndedIterator<Item = &Execution> + Clone {
        self.numbered(self.part(series).map(|part| &part.executions))
    }

    /// The executions of all parts of the series `name`, in order.
    pub fn in_series(&self, name: &str) -> impl DoubleEndedIterator<Item = &Execution> + Clone {
        self.parts(name).iter().flat_map(|part| self.numbered(Some(&part.executions)))
    }

    pub fn on_tree(&self, tree: &str) -> impl DoubleEndedIterator<Item = &Execution> + Clone {
        self.numbered(self.by_tree.get(tree))
    }

    pub fn is_merged(&self, series: &SeriesId) -> bool {
        self.part(series).is_some_and(|part| part.merged)
    }

    /// The executions in an author's unmerged series since a time, the latest first.
    pub fn unmerged(
        &self,
        author: &str,
        since: Timestamp,
    ) -> impl Iterator<Item = &Execution> + Clone {
        let recent = self.numbered(self.by_author.get(author)).rev();
        recent
            .take_while(move |it| it.began >= since)
            .filter(|it| !self.is_merged(&it.start.series))
    }
}
