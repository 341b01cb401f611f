//! This module reads from a change's history which feature request it answers, and which it has merged.

use blindgate_base::failure::Failure;

use super::Change;
use crate::policy::History;

/// The name with which a commit takes back what an earlier one said.
const NO_REQUEST: &str = "none";

impl Change {
    /// The request that the change's latest `Blindgate-Request` trailer names. A commit that is on its
    /// base has no branch of its own, so all its recent ancestors count.
    pub async fn named_request(&self) -> Result<Option<String>, Failure> {
        let format = "--format=%(trailers:key=Blindgate-Request,valueonly,unfold,separator=%x09)";
        let before = self.merge_base().await.and(self.base.as_ref()).map(|base| format!("^{base}"));
        let mut log = vec!["log", "--topo-order", "--max-count=1000", format, &self.commit];
        log.extend(before.as_deref());
        let values = self.repository.git(&log).await?;
        let latest = values
            .lines()
            .filter_map(|it| it.split('\t').next_back())
            .map(str::trim)
            .find(|it| !it.is_empty());
        Ok(latest.map(str::to_lowercase).filter(|it| it != NO_REQUEST))
    }

    /// Whether `commit` or one of its ancestors has an app that passed a final for the request `name`.
    /// That holds after a merge, a squash and a rebase alike.
    pub async fn has_merged(
        &self,
        history: &History,
        name: &str,
        commit: &str,
    ) -> Result<bool, Failure> {
        for passed in
            history.passes_of(name).filter(|it| it.is_final()).map(|it| &it.start.observed)
        {
            if self.repository.contains(commit, &passed.commit_out).await {
                return Ok(true);
            }
            // The final contained the tip of its base, so a commit with its app comes after that tip,
            // unless history has been rewritten.
            let mut before = None;
            if let Some(tip) = &passed.base_tip
                && self.repository.contains(self.base.as_ref().unwrap_or(&self.commit), tip).await
            {
                before = Some(format!("^{tip}"));
            }
            let mut list = vec!["rev-list", "--reverse", commit];
            list.extend(before.as_deref());
            for id in self.repository.git(&list).await?.lines() {
                if self.describe(id).await?.built == passed.built() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
