//! This module prepares the builds with which a commit is held to the tests of its base.
//!
//! One is the base, which shows what tests pass there. The other is the commit with the base's test
//! files in place of its own, so that to delete or weaken a test hides nothing.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_contract::is_code;
use blindgate_driver::launch::Cache;
use blindgate_engine::{BaseTests, Candidate, candidate};
use blindgate_ledger::git::{Change, Checkout};

use super::RecordedRun;

impl RecordedRun<'_> {
    /// The builds for the tree `base`, and the folders that they need. `None` if the contract has no own suite.
    /// `retired` has what requests retire that the base has not merged.
    pub(super) async fn build_base_tests(
        &self,
        (change, base): (&Change, &str),
        mut retired: Vec<String>,
        cache: Cache,
    ) -> Result<Option<(BaseTests, Vec<Checkout>)>, Failure> {
        let Some(own) = self.contract.suites.as_ref().and_then(|it| it.own.as_ref()) else {
            return Ok(None);
        };
        retired.extend(own.retired.iter().cloned());
        let is_test = |file: &Path| self.contract.is_test_file(file);
        let is_retired =
            |file: &Path| is_test(file) && retired.iter().any(|it| file.starts_with(it));
        let on_base = change.tree_without(base, is_retired).await?;
        // The commit's new data stays, since a test inside a source file may not compile without it.
        let restored = change
            .tree_with(base, |file| is_test(file) && !is_retired(file), |file| !is_code(file))
            .await?;
        let mut folders = Vec::new();
        let mut build = async |tree: &str| {
            let checkout = folders.push_mut(change.checkout_of(tree).await?);
            let built = candidate::build_for_suites(
                &**self.host,
                self.launcher,
                self.contract,
                &checkout.app,
                cache,
            );
            Ok::<_, Failure>(Candidate::Built(built.await))
        };
        let base = build(&on_base).await?;
        let restored = if restored == change.built { None } else { Some(build(&restored).await?) };
        Ok(Some((BaseTests { base, restored, retired }, folders)))
    }
}
