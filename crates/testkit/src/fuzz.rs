//! This module fuzzes a parser with damaged forms of a good input, none of which may cause a panic.

use blindgate_base::random::{Dice, Seed};

const SPLINTERS: [&str; 24] = [
    "",
    "\n",
    " ",
    "\t",
    "\0",
    "é",
    "😀",
    "\u{feff}",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    ":",
    ",",
    "'",
    "\"",
    "#",
    "/",
    "~",
    "-1",
    "99999999999999999999999",
    "null",
];

/// Damaged forms of `good`: 300 of them, or as many as `BLINDGATE_FUZZ_CASES` says.
fn damaged(good: &str) -> impl Iterator<Item = String> {
    let cases = std::env::var("BLINDGATE_FUZZ_CASES").map_or(300, |it| it.parse().unwrap());
    let mut dice = Dice::new(&Seed(format!("{:032x}", 0)).derive("bank"));
    let words: Vec<_> = good
        .split_inclusive(|it: char| !it.is_alphanumeric())
        .flat_map(|word| {
            let (letters, sign) =
                word.split_at(word.trim_end_matches(|it: char| !it.is_alphanumeric()).len());
            [letters, sign].into_iter().filter(|it| !it.is_empty())
        })
        .collect();
    (0..cases).map(move |_| {
        let mut changed = words.clone();
        for _ in 0..=dice.below(3) {
            let (at, other) = (dice.below(words.len()), words[dice.below(words.len())]);
            changed[at] =
                if dice.percent(50) { other } else { SPLINTERS[dice.below(SPLINTERS.len())] };
        }
        changed.concat()
    })
}

/// Feeds damaged forms of `good` to the parser `accepts`. Fails unless it accepts some and refuses
/// some, since the test would otherwise show little.
#[track_caller]
pub fn survives(good: &str, accepts: impl Fn(&str) -> bool) {
    assert!(accepts(good));
    let outcomes: std::collections::HashSet<_> = damaged(good).map(|text| accepts(&text)).collect();
    assert_eq!(outcomes.len(), 2);
}
