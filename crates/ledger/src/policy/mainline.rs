//! What is known of the default branch: what reached it without a final, and what it has passed.

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Status, Verdict};
use blindgate_contract::step::Stage;

use super::{Commit, Execution, History};

impl History {
    /// Under any manifest: the check was green when it merged.
    pub fn passed_final(&self, built: &str) -> Option<&Execution> {
        self.on_tree(built).rfind(|it| it.is_final() && it.verdict() == Some(Verdict::Pass))
    }

    pub fn has_landed(&self, commit: &str) -> bool {
        self.landed.contains(commit)
    }

    /// The commit that brought this tree to the default branch without a passed final.
    pub fn overridden(&self, built: &str) -> Option<&Commit> {
        self.overrides.iter().rfind(|it| it.built == built)
    }

    /// The commits of `line` that are new overrides. It runs from the newest commit back along the
    /// first parents, and its last one is only there to compare with.
    pub fn overrides_in(&self, line: &[Commit]) -> Vec<Commit> {
        let (mut found, mut rest) = (Vec::new(), line);
        while let [commit, older @ ..] = rest
            && let Some(parent) = older.first()
        {
            rest = older;
            match self.passed_final(&commit.built) {
                _ if commit.built == parent.built => {}
                // A rebase lands each commit of a pull request, and the final speaks for them all.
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

    /// Whether a base with this tree had passed `claim` under this contract, or took the place of
    /// one that had by an override. Only then is a failure that it shares no fault of the builder's:
    /// an app that is still being written fails on every base.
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
