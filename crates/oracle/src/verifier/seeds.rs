//! Reads the seed banks, from which all randomness in a plan derives.

use blindgate_base::digest::Digest;
use blindgate_base::random::{MIN_DIGITS, Seed};
use blindgate_base::source::{BadInput, Source};
use itertools::Itertools;

/// A non-empty list of hidden seeds. Each gives one random sequence, and together they seed the
/// rest of the plan.
#[derive(Debug)]
pub struct Bank(Vec<Seed>);

impl Bank {
    /// Parses a bank, which may repeat none of the seeds in `taken`. An error names its line but
    /// shows no text, since the lines around it are seeds too.
    pub(super) fn parse(source: &Source, taken: &[Seed]) -> Result<Self, BadInput> {
        let remedy = "write one new seed on each line; `openssl rand -hex 16` draws one";
        let mut seeds = Vec::new();
        for (number, line) in (1..).zip(source.text.lines()) {
            let seed = Seed(line.split('#').next().unwrap_or_default().trim().to_lowercase());
            let problem = if seed.0.is_empty() {
                continue;
            } else if seed.0.len() < MIN_DIGITS || !seed.0.bytes().all(|b| b.is_ascii_hexdigit()) {
                "is not 32 or more hexadecimal digits"
            } else if seeds.contains(&seed) || taken.contains(&seed) {
                "repeats a seed from this seed file or the other one"
            } else {
                seeds.push(seed);
                continue;
            };
            return Err(BadInput::file(&source.path, format!("line {number} {problem}"), remedy));
        }
        if seeds.is_empty() {
            return Err(BadInput::file(&source.path, "has no seed", remedy));
        }
        Ok(Self(seeds))
    }

    pub fn seeds(&self) -> &[Seed] {
        &self.0
    }

    /// The seed of what is planned once for the whole bank.
    pub fn seed(&self) -> Seed {
        Seed(self.0.iter().map(|seed| seed.0.as_str()).collect::<Vec<_>>().join(" ")).derive("bank")
    }

    /// A digest that is the same for any order of the same seeds. Nothing that is played derives
    /// from it.
    pub fn digest(&self) -> Digest {
        Digest::of(self.0.iter().map(|seed| &seed.0).sorted().join("\n"))
    }

    /// A bank of the same size whose seeds come from `salt` alone, and so tell nothing of these.
    pub fn replaced(&self, salt: &str) -> Self {
        Self(
            (0..self.0.len())
                .map(|index| Seed(salt.to_owned()).derive(&index.to_string()))
                .collect(),
        )
    }

    /// A bank of one seed that anyone could guess, for where nothing is hidden.
    pub fn numbered(number: u32) -> Self {
        Self(vec![Seed(format!("{number:032x}"))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEED: &str = "00112233445566778899aabbccddeeff";

    fn parse(text: &str, taken: &[Seed]) -> Result<Bank, BadInput> {
        Bank::parse(&Source::new("final.txt", text), taken)
    }

    #[test]
    fn case_comments_and_blank_lines_make_no_difference() {
        let untidy = format!("# a bank\n\n  {} # one\n", SEED.to_uppercase());
        assert_eq!(parse(&untidy, &[]).unwrap().seed(), parse(SEED, &[]).unwrap().seed());
    }

    #[test]
    fn a_short_or_shared_seed_is_refused_without_showing_any() {
        let short = parse(&format!("{SEED}\nabc123"), &[]).unwrap_err();
        assert_eq!(short.to_string(), "final.txt: line 2 is not 32 or more hexadecimal digits");
        let shared = parse(SEED, &[Seed(SEED.to_owned())]).unwrap_err();
        assert!(shared.problem.contains("repeats") && !format!("{shared:?}").contains(SEED));
    }

    #[test]
    fn fuzz_causes_no_panic() {
        let good = format!("# a\n{} # b\n{}\n", "a".repeat(32), "1".repeat(40));
        blindgate_testkit::fuzz::survives(&good, |text| {
            Bank::parse(&Source::new("a", text), &[]).is_ok()
        });
    }
}
