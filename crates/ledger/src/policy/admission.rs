//! Whether an execution may start.

use blindgate_base::digest::Digest;
use blindgate_base::text::clip;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use jiff::Timestamp;

use super::{Declaration, Dispute, Execution, History, Rules, Start, Terms};

/// Of one author. More would only bury the owner.
const MAX_OPEN_DISPUTES: usize = 10;

#[derive(Debug, PartialEq)]
pub enum Admission {
    Play,
    /// This earlier execution has the answer, and nothing is played or spent.
    Recorded(usize),
}

impl History {
    /// Numbers `start`, places it in its series, and leaves out what was declared there before.
    pub fn place(&self, mut start: Start) -> Start {
        let series = self.open_series(&start.series.name);
        let known = self.in_series(&series.name).flat_map(|it| &it.start.declared);
        start.declared.retain(|new| known.clone().all(|old| old.commit != new.commit));
        start.series = series.clone();
        Start { execution: self.executions.len() + 1, ..start }
    }

    /// For a `start` that has been placed. The builder may read a refusal.
    pub fn admit(&self, start: &Start, rules: &Rules, now: Timestamp) -> Result<Admission, String> {
        if start.stage == Stage::Final {
            return self.admit_final(start, rules).map(|()| Admission::Play);
        }
        let recorded = self.settled(start.observed.built(), &start.terms);
        match recorded.or_else(|| self.passed(start, start.stage)).or_else(|| self.undecided(start))
        {
            Some(execution) => Ok(Admission::Recorded(execution.number())),
            None => self.stop(start, rules, now).map_or(Ok(Admission::Play), Err),
        }
    }

    /// The dispute in `declared`, unless the ledger has it.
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
            text,
        })
    }

    /// Whether the owner has overruled a reviewer on this tree. Asking it again would undo that.
    pub fn is_review_void(&self, tree: &str) -> bool {
        self.on_tree(tree)
            .any(|it| it.voided && it.end.as_ref().is_some_and(|end| end.review.is_some()))
    }

    /// A violation sticks to its tree, in every series and under every manifest.
    pub fn violation(&self, tree: &str) -> Option<&Execution> {
        self.on_tree(tree).find(|it| it.verdict() == Some(Verdict::Fail))
    }

    /// What has decided a tree: a violation, or else a passed final or a failure of its base's.
    pub fn settled(&self, tree: &str, terms: &Terms) -> Option<&Execution> {
        self.violation(tree).or_else(|| {
            let mut alike = self.on_tree(tree).filter(|it| it.start.terms.cover(terms));
            alike
                .clone()
                .find(|it| it.ends_its_part())
                .or_else(|| alike.find(|it| it.is_inherited()))
        })
    }

    /// The earlier executions of this very commit in its series, the latest first.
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

    /// A re-run must not spend a second round. A new commit asks for one.
    fn undecided(&self, start: &Start) -> Option<&Execution> {
        self.alike(start).find(|it| {
            it.verdict() == Some(Verdict::NoVerdict)
                && it.is_spent()
                && it.start.stage == start.stage
        })
    }

    fn admit_final(&self, start: &Start, rules: &Rules) -> Result<(), String> {
        let tree = start.observed.built();
        // Under an earlier manifest, neither of these still counts, so they must not stand in the way.
        let is_outdated = |it: &Execution| {
            (it.verdict() == Some(Verdict::Pass) || it.is_inherited())
                && !it.start.terms.cover(&start.terms)
        };
        if let Some(earlier) =
            self.on_tree(tree).find(|it| it.is_final() && !it.voided && !is_outdated(it))
        {
            return Err(format!("this tree has had its final, as execution {}", earlier.number()));
        }
        if let Some(failed) = self.violation(tree) {
            return Err(format!("this tree failed in execution {}", failed.number()));
        }
        if self.passed(start, Stage::System).is_none() {
            return Err("the final needs a passing `system` round on this commit".to_owned());
        }
        // Also one that is still running, or a builder could have many at once and keep the best.
        let mut open = self.unanswered.iter().map(|number| &self.executions[number - 1]);
        // Another name on the commit does not make it another builder's series.
        let by_author =
            |it: &Execution| it.start.author == start.author && rules.binds(&start.author);
        if let Some(it) = open.find(|it| by_author(it) || it.start.series.name == start.series.name)
        {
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
                "the final bank is spent, as {why}. The owner makes a new one with `blindgate freeze`"
            )),
            None => Ok(()),
        }
    }

    /// Each verdict tells a builder a little of the bank, and a released card tells a lot.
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
