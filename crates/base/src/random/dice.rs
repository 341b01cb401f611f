//! This module is the planner's only source of randomness.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::Seed;

/// A seeded random number generator. One seed gives the same stream on every platform.
pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: &Seed) -> Self {
        Self(ChaCha8Rng::from_seed(seed.bytes()))
    }

    /// A number in `0..bound`. The range is mapped here and not by a library, whose method may
    /// change between versions.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// True with a probability of `chance` percent.
    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
