//! Which qualified manifest judges a commit, while the contract changes.

use blindgate_base::digest::Digest;

use super::{History, Pair};

/// The latest manifest that has qualified with this engine, or else with any, in whatever order the
/// jobs ended.
fn best<'a>(pairs: impl Iterator<Item = &'a Pair>, engine: &str) -> Option<&'a Pair> {
    pairs.max_by_key(|it| (it.engine == engine, it.manifest_number))
}

impl History {
    fn under(&self, launcher: &str) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().filter(move |it| it.launcher == launcher)
    }

    fn is_in_force(&self, pair: &Pair) -> bool {
        pair.pending.is_none() || self.adopted.contains(&pair.manifest)
    }

    /// Pending or not.
    pub fn last_qualified(&self, engine: &str, launcher: &str) -> Option<&Pair> {
        best(self.under(launcher), engine)
    }

    pub fn current(&self, engine: &str, launcher: &str) -> Option<&Pair> {
        best(self.under(launcher).filter(|it| self.is_in_force(it)), engine)
    }

    /// An amendment that comes into force withdraws the pending ones before it.
    fn waiting(&self, launcher: &str) -> impl Iterator<Item = &Pair> {
        let in_force = self.under(launcher).filter(|it| self.is_in_force(it));
        let last = in_force.map(|it| it.manifest_number).max();
        self.under(launcher).filter(move |it| Some(it.manifest_number) > last)
    }

    pub fn has_pending(&self, launcher: &str) -> bool {
        self.waiting(launcher).next().is_some()
    }

    /// The pending amendment whose contract is `spec`.
    pub fn pending(&self, engine: &str, launcher: &str, spec: &Digest) -> Option<&Pair> {
        best(self.waiting(launcher).filter(|it| it.pending.as_ref() == Some(spec)), engine)
    }
}
