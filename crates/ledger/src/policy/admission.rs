//! This module decides whether an execution may start.
//!
//! The history, the stopping rules and the proposed start come in. The answer is to play it, to
//! repeat an earlier execution's result, or a refusal that the builder may read.

use blindgate_base::digest::Digest;
use blindgate_base::text::clip;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use jiff::Timestamp;

use super::{Declaration, Dispute, Execution, History, Rules, Start, Terms};

/// The most open disputes that one author may have. More would only bury the owner.
const MAX_OPEN_DISPUTES: usize = 10;

/// What to do with a start that the rules do not refuse.
#[derive(Debug, PartialEq)]
pub enum Admission {
    /// Record the start and run the execution.
    Play,
    /// Show the result of the earlier execution with this number. Nothing is played or spent.
    Recorded(usize),
}

impl History {
    /// Gives `start` the next execution number and the open part of its series, and drops the
    /// declarations of commits that the series has already recorded.
    pub fn place(&self, mut start: Start) -> Start {
        let series = self.open_series(&start.series.name);
        let known = self.in_series(&series.name).flat_map(|it| &it.start.declared);
        start.declared.retain(|new| known.clone().all(|old| old.commit != new.commit));
        start.series = series.clone();
        Start { execution: self.executions.len() + 1, ..start }
    }

    /// Decides on a `start` from [`Self::place`]. An error is a refusal, which the builder may
    /// read.
    pub fn admit(&self, start: &Start, rules: &Rules, now: Timestamp) -> Result<Admission, String> {
        if start.stage == Stage::Final {
            return match self.settled(start.observed.built(), &start.terms) {
                // Its attestation may have been lost.
                Some(it) if it.is_final() && it.verdict() == Some(Verdict::Pass) => {
                    Ok(Admission::Recorded(it.number()))
                }
                _ => self.admit_final(start, rules).map(|()| Admission::Play),
            };
        }
        let recorded = self.settled(start.observed.built(), &start.terms);
        match recorded.or_else(|| self.passed(start, start.stage)).or_else(|| self.undecided(start))
        {
            Some(execution) => Ok(Admission::Recorded(execution.number())),
            None => self.stop(start, rules, now).map_or(Ok(Admission::Play), Err),
        }
    }

    /// The new dispute that `declared` raises. `None` if it raises none, if the series already has
    /// the same text, or if the author has too many open disputes.
    pub fn dispute(&self, start: &Start, declared: &Declaration) -> Option<Dispute> {
        let (series, text) = (start.series.name.clone(), declared.dispute.clone()?);
        let is_known =
            self.disputes.iter().any(|it| it.dispute.series == series && it.dispute.text == text);
        let open =
            self.disputes.iter().filter(|it| !it.is_answered && it.dispute.author == start.author);
        (!is_known && open.count() < MAX_OPEN_DISPUTES).then(|| Dispute {
            series,
            author: start.author.clone(),
            commit: declared.commit.clone(),
            contract: start.terms.digests.contract.clone(),
            request: start.terms.request.clone(),
            text,
        })
    }

    /// Whether the owner has voided a review of this tree. A second review would undo that
    /// decision.
    pub fn is_review_void(&self, tree: &str) -> bool {
        self.on_tree(tree)
            .any(|it| it.voided && it.end.as_ref().is_some_and(|end| end.review.is_some()))
    }

    /// The execution in which `tree` failed, unless it has passed that stage since, under a mended
    /// verifier.
    pub fn violation(&self, tree: &str) -> Option<&Execution> {
        let is_cleared = |failed: &Execution| {
            self.on_tree(tree).any(|it| {
                it.number() > failed.number()
                    && it.verdict() == Some(Verdict::Pass)
                    && it.start.stage >= failed.start.stage
                    && !failed.binds_under(&it.start.terms)
            })
        };
        self.on_tree(tree).find(|it| it.verdict() == Some(Verdict::Fail) && !is_cleared(it))
    }

    /// The execution in which `tree` failed what `terms` demand. A violation sticks to its tree, in
    /// every series and with any seeds. Of twins, this is the one that spent the round.
    pub fn violation_under(&self, tree: &str, terms: &Terms) -> Option<&Execution> {
        let failed = |it: &&Execution| it.verdict() == Some(Verdict::Fail) && it.binds_under(terms);
        self.on_tree(tree).filter(failed).min_by_key(|it| it.is_twin)
    }

    /// The execution that makes another round on `tree` pointless. That is a violation, or else,
    /// under the same terms, a passed final or a failure that the base has too.
    pub fn settled(&self, tree: &str, terms: &Terms) -> Option<&Execution> {
        self.violation_under(tree, terms).or_else(|| {
            let mut alike = self.on_tree(tree).filter(|it| it.start.terms.cover(terms));
            alike
                .clone()
                .find(|it| it.ends_its_part())
                .or_else(|| alike.find(|it| it.is_inherited()))
        })
    }

    /// The earlier executions of the same commit, in the same part of the series and under the same
    /// terms, latest first.
    fn alike(&self, start: &Start) -> impl Iterator<Item = &Execution> {
        self.in_part(&start.series).rev().filter(|it| {
            it.start.terms.cover(&start.terms)
                && it.start.observed.commit_out == start.observed.commit_out
                && it.start.observed.tree == start.observed.tree
        })
    }

    fn passed(&self, start: &Start, stage: Stage) -> Option<&Execution> {
        self.alike(start).find(|it| it.verdict() == Some(Verdict::Pass) && it.start.stage >= stage)
    }

    /// An earlier round of this commit and stage that was spent without a verdict. Running the
    /// commit again must not spend a second round; the builder asks for one with a new commit.
    fn undecided(&self, start: &Start) -> Option<&Execution> {
        self.alike(start).find(|it| {
            it.verdict() == Some(Verdict::NoVerdict)
                && it.is_spent()
                && it.start.stage == start.stage
        })
    }

    fn admit_final(&self, start: &Start, rules: &Rules) -> Result<(), String> {
        let tree = start.observed.built();
        // A result under other terms may no longer count, and must then not block a new final.
        let is_outdated = |it: &Execution| match it.verdict() {
            Some(Verdict::Fail) => !it.binds_under(&start.terms),
            verdict => {
                (verdict == Some(Verdict::Pass) || it.is_inherited())
                    && !it.start.terms.cover(&start.terms)
            }
        };
        // Match the series as well as the author, since a builder can put any name on a commit.
        let is_own = |it: &&Execution| {
            it.start.author == start.author && rules.binds(&start.author)
                || it.start.series.name == start.series.name
        };
        // A final that is still running blocks too, or a builder could start many and keep the best.
        let open = self.unanswered.iter().map(|number| &self.executions[number - 1]).find(is_own);
        if let Some(number) = open.filter(|it| it.is_held()).map(Execution::number) {
            return Err(format!(
                "the final in execution {number} waits for the owner, who can mend the request's tests, \
                 or find them right with `blindgate owner uphold {number} ...`"
            ));
        }
        if let Some(earlier) =
            self.on_tree(tree).find(|it| it.is_final() && !it.voided && !is_outdated(it))
        {
            let number = earlier.number();
            let way_on = match earlier.verdict() {
                Some(Verdict::Fail) => {
                    "That final failed; `--stage system` gives its attestation again".to_owned()
                }
                Some(_) => format!(
                    "It had no verdict, so the owner can allow another: `blindgate owner void {number} ...`"
                ),
                None => format!(
                    "If that never ends, the owner can allow another: `blindgate owner void {number} ...`"
                ),
            };
            return Err(format!("this tree has had its final, as execution {number}. {way_on}"));
        }
        if let Some(failed) = self.violation_under(tree, &start.terms) {
            return Err(format!(
                "this tree failed in execution {}, so it gets no final; commit a fix",
                failed.number()
            ));
        }
        if self.passed(start, Stage::System).is_none() {
            return Err("the final needs a passing `system` round on this commit; run with `--stage system` first".to_owned());
        }
        if let Some(it) = open {
            let (how, act) = match it.verdict() {
                Some(Verdict::Fail) => ("failed, so the next one needs", "allow-final"),
                Some(_) => ("had no verdict, so the next one needs", "void"),
                None => {
                    ("has not ended. Run again when it has; if it never does, that needs", "void")
                }
            };
            return Err(format!(
                "the final of {} in execution {number} {how} the owner: \
                 `blindgate owner {act} {number} ...`",
                clip(&it.start.author, 100),
                number = it.number()
            ));
        }
        match self.why_spent(&start.terms.digests.final_bank, rules) {
            Some(why) => Err(format!(
                "the final bank is spent, as {why}. The owner draws new seeds for finals with `blindgate freeze`"
            )),
            None => Ok(()),
        }
    }

    /// Says why a final seed bank may no longer be used, or `None` if it still may. Each failed
    /// final tells a builder a little about the bank, and a released card tells a lot.
    pub fn why_spent(&self, bank: &Digest, rules: &Rules) -> Option<String> {
        let mut failed = self.numbered(self.failed_finals.get(bank));
        let count = failed.clone().count();
        if count >= rules.failed_finals {
            return Some(format!("{count} finals have failed on it"));
        }
        let released = failed.find(|it| it.released)?;
        Some(format!("the cards of execution {} were released", released.number()))
    }
}
