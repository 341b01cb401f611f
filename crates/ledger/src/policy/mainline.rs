//! This module answers questions about the default branch: which commits reached it without a
//! passed final (*overrides*), and which claims its trees have passed.

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Status, Verdict};
use blindgate_contract::step::Stage;

use super::{Commit, Execution, History};

impl History {
    /// The last final that the tree `built` passed. Any manifest counts, since the check was green
    /// when the tree merged.
    pub fn passed_final(&self, built: &str) -> Option<&Execution> {
        self.on_tree(built).rfind(|it| it.is_final() && it.verdict() == Some(Verdict::Pass))
    }

    /// Whether an earlier check of the default branch for overrides ended at `commit`.
    pub fn has_landed(&self, commit: &str) -> bool {
        self.landed.contains(commit)
    }

    /// The commit that brought this tree to the default branch without a passed final.
    pub fn overridden(&self, built: &str) -> Option<&Commit> {
        self.overrides.iter().rfind(|it| it.built == built)
    }

    /// Finds the overrides in `line` that the ledger does not have yet. `line` runs from the newest
    /// commit back along first parents, and its last commit is only there to compare with.
    pub fn overrides_in(&self, line: &[Commit]) -> Vec<Commit> {
        let (mut found, mut rest) = (Vec::new(), line);
        while let [commit, older @ ..] = rest
            && let Some(parent) = older.first()
        {
            rest = older;
            match self.passed_final(&commit.built) {
                _ if commit.built == parent.built => {}
                // A rebase merge lands every commit of a pull request, and the final covers them
                // all. So skip back to the base that the final recorded.
                Some(last) => {
                    let base = last.start.observed.base.as_ref();
                    rest =
                        &older[older.iter().position(|it| Some(&it.built) == base).unwrap_or(0)..];
                }
                None if self.overrides.contains(commit) => {}
                None => found.push(commit.clone()),
            }
        }
        found
    }

    /// Whether the base tree `built` has passed `claim` under this contract. A base that came by an
    /// override counts too, if any final has passed the claim under this contract.
    ///
    /// Only then is the builder excused for a failure that the base shares, since an app that is
    /// still being written fails on every base.
    pub fn had_passed(&self, built: &str, contract: &Digest, claim: &ClaimId) -> bool {
        let shows = |it: &Execution| {
            let status = it.end.as_ref().and_then(|end| end.claims.get(claim));
            it.verdict() == Some(Verdict::Pass)
                && it.start.stage >= Stage::System
                && it.start.terms.digests.contract == *contract
                && matches!(status, Some(Status::Pass | Status::Known))
        };
        self.on_tree(built).any(shows)
            || self.overridden(built).is_some()
                && self.executions.iter().rev().any(|it| it.is_final() && shows(it))
    }
}
