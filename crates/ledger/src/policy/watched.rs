//! This module applies the stopping rules to a gate that only observes.
//!
//! Such a gate has no manifest and signs nothing, so its rounds are no executions. They are only counted.

use blindgate_base::digest::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{History, Rules};

/// The event that a round gave cards while the gate only observed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedRound {
    pub series: String,
    pub author: String,
    /// A digest of what failed, which is equal for identical failures.
    pub symptoms: Digest,
}

impl History {
    /// The series of each round that counts against `author`, unless that series has merged.
    pub fn watched_series(&self, author: &str, rules: &Rules, now: Timestamp) -> Vec<&str> {
        let recent =
            self.watched.iter().filter(|it| it.0 >= rules.window(now) && it.1.author == author);
        recent.filter(|_| rules.binds(author)).map(|it| it.1.series.as_str()).collect()
    }

    /// The rounds that may still give cards to `series`, whose author has used `of_the_author`.
    pub fn watched_rounds_left(&self, series: &str, of_the_author: usize, rules: &Rules) -> usize {
        let own = self.watched.iter().rev().filter(|it| it.1.series == series);
        let symptoms: Vec<_> = own.map(|it| &it.1.symptoms).collect();
        if symptoms.iter().take_while(|it| **it == symptoms[0]).count() >= rules.identical_failures
        {
            return 0;
        }
        rules
            .series
            .rounds
            .saturating_sub(symptoms.len())
            .min(rules.author.rounds.saturating_sub(of_the_author))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Event;
    use super::super::testing::Table;
    use super::*;

    #[test]
    fn each_stopping_rule_ends_the_cards() {
        let (mut table, rules) = (Table::new(), Rules::parse(None).unwrap());
        let mut fail = |series: &str, symptom: usize| {
            let round = WatchedRound {
                series: series.into(),
                author: "bot".into(),
                symptoms: Digest::of(symptom.to_string()),
            };
            table.add(Event::Watched(round)).unwrap();
            table.history.watched_rounds_left(series, 0, &rules)
        };
        assert_eq!(
            (0..12).map(|it| fail("varied", it)).collect::<Vec<_>>(),
            Vec::from_iter((0..12).rev())
        );
        assert_eq!(
            (0..rules.identical_failures).map(|_| fail("stuck", 0)).position(|it| it == 0),
            Some(rules.identical_failures - 1)
        );
        assert_eq!(table.history.watched_rounds_left("new", rules.author.rounds - 1, &rules), 1);
    }
}
