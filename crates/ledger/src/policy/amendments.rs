//! This module chooses which qualified manifest judges a commit while the contract is changing.
//!
//! A pending amendment judges only commits that carry its contract, until that contract merges. The
//! latest manifest in force judges all other commits.

use blindgate_base::digest::Digest;

use super::{History, QualifiedVerifier};

/// Picks the highest-numbered manifest that qualified with `engine`, or else with any engine. The
/// order in which the qualification jobs ended makes no difference.
fn best<'a>(
    pairs: impl Iterator<Item = &'a QualifiedVerifier>,
    engine: &str,
) -> Option<&'a QualifiedVerifier> {
    pairs.max_by_key(|it| (it.engine == engine, it.manifest_number))
}

impl History {
    fn under(&self, launcher: &str) -> impl Iterator<Item = &QualifiedVerifier> {
        self.pairs.iter().filter(move |it| it.launcher == launcher)
    }

    fn is_in_force(&self, pair: &QualifiedVerifier) -> bool {
        pair.pending.is_none() || self.adopted.contains(&pair.manifest)
    }

    /// The latest qualified manifest, whether it is pending or in force.
    pub fn last_qualified(&self, engine: &str, launcher: &str) -> Option<&QualifiedVerifier> {
        best(self.under(launcher), engine)
    }

    /// The latest qualified manifest that is in force.
    pub fn current(&self, engine: &str, launcher: &str) -> Option<&QualifiedVerifier> {
        best(self.under(launcher).filter(|it| self.is_in_force(it)), engine)
    }

    /// The pending amendments that are newer than every manifest in force. For example, when
    /// amendment 5 comes into force, the pending amendments 3 and 4 are withdrawn.
    fn waiting(&self, launcher: &str) -> impl Iterator<Item = &QualifiedVerifier> {
        let in_force = self.under(launcher).filter(|it| self.is_in_force(it));
        let last = in_force.map(|it| it.manifest_number).max();
        self.under(launcher).filter(move |it| Some(it.manifest_number) > last)
    }

    pub fn has_pending(&self, launcher: &str) -> bool {
        self.waiting(launcher).next().is_some()
    }

    /// The pending amendment whose contract is `spec`.
    pub fn pending(
        &self,
        engine: &str,
        launcher: &str,
        spec: &Digest,
    ) -> Option<&QualifiedVerifier> {
        best(self.waiting(launcher).filter(|it| it.pending.as_ref() == Some(spec)), engine)
    }
}
