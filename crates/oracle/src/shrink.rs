//! Makes a list shorter while it keeps some property. The caller does the testing, so that the
//! planner can test on the model and the gate on the app.

/// A search for a shorter list, in the manner of delta debugging.
///
/// It proposes the list with one run of items left out, from the end to the start. Long runs come
/// first, then single items until none can go.
pub struct Shrinker<T> {
    best: Vec<T>,
    /// The length of the runs that this pass leaves out.
    run: usize,
    /// The next run to leave out ends here.
    end: usize,
    progressed: bool,
}

impl<T: Clone> Shrinker<T> {
    pub fn new(items: Vec<T>) -> Self {
        Self {
            run: items.len().div_ceil(2).max(1),
            end: items.len(),
            progressed: false,
            best: items,
        }
    }

    /// The next list to test. It counts as rejected unless it is passed to [`Shrinker::accept`].
    pub fn propose(&mut self) -> Option<Vec<T>> {
        while self.end == 0 {
            if self.run == 1 && !self.progressed {
                return None;
            }
            (self.run, self.end, self.progressed) = (self.run.div_ceil(2), self.best.len(), false);
        }
        let gap = self.end.saturating_sub(self.run)..self.end;
        self.end = gap.start;
        Some([&self.best[..gap.start], &self.best[gap.end..]].concat())
    }

    /// Goes on from `shorter`: the last proposal, or a part of it.
    pub fn accept(&mut self, shorter: Vec<T>) {
        self.end = self.end.min(shorter.len());
        self.progressed = true;
        self.best = shorter;
    }

    pub fn finish(self) -> Vec<T> {
        self.best
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_what_is_needed_is_left(needed in proptest::collection::vec(any::<bool>(), 0..40)) {
            let wanted: Vec<usize> = (0..needed.len()).filter(|at| needed[*at]).collect();
            let mut shrinker = Shrinker::new((0..needed.len()).collect());
            while let Some(shorter) = shrinker.propose() {
                if wanted.iter().all(|item| shorter.contains(item)) {
                    shrinker.accept(shorter);
                }
            }
            prop_assert_eq!(shrinker.finish(), wanted);
        }
    }
}
