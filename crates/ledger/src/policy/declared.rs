//! This module parses the `Blindgate-*` trailers of a commit. They are the builder's own word, and
//! nothing in them is verified.

use std::collections::BTreeMap;

use blindgate_base::digest::Digest;
use blindgate_base::text::clip;
use serde::{Deserialize, Serialize};

const MAX_INSTRUCTIONS: usize = 20;
const MAX_SENT_BACK: usize = 100;
/// The cap on one declared cost, so that sums of costs stay finite.
const MAX_COST: f64 = 1e12;

/// What the builder declared in the trailers of one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    pub commit: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The cost of this commit alone. `None` means unknown, which is not zero.
    pub cost: Option<f64>,
    pub explanation: Option<String>,
    /// Whether the builder says that the work is complete.
    pub done: bool,
    pub dispute: Option<String>,
    /// Why the Stop hook sent the agent back since its last commit that said so, once for each time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent_back: Vec<String>,
    /// The agent's instruction files, by path. Each has the digest under which the ledger keeps its
    /// content, or `None` if it was not read from the commit.
    pub instructions: BTreeMap<String, Option<Digest>>,
}

impl Declaration {
    /// `trailers` has one `Key: value` a line. A key's letter case makes no difference.
    pub fn parse(commit: &str, trailers: &str) -> Self {
        let values = |key: &'static str| {
            let pairs = trailers.lines().filter_map(|line| line.split_once(':'));
            pairs
                .filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key))
                .map(|(_, value)| value.trim())
                .filter(|value| !value.is_empty())
        };
        let words = |key, limit| {
            let all: Vec<_> = values(key).collect();
            (!all.is_empty()).then(|| clip(&all.join("; "), limit))
        };
        let costs = values("Blindgate-Cost").filter_map(|text| {
            text.parse::<f64>().ok().filter(|cost| cost.is_sign_positive() && cost.is_finite())
        });
        let files = values("Blindgate-Instructions").flat_map(|list| list.split(','));
        Self {
            commit: commit.to_owned(),
            agent: words("Blindgate-Agent", 200),
            model: words("Blindgate-Model", 200),
            cost: costs.map(|cost| cost.min(MAX_COST)).reduce(|sum, cost| sum + cost),
            explanation: words("Blindgate-Explanation", 2000),
            done: values("Blindgate-Done")
                .any(|it| ["yes", "true"].contains(&it.to_lowercase().as_str())),
            dispute: words("Blindgate-Dispute", 2000),
            sent_back: values("Blindgate-Sent-Back")
                .take(MAX_SENT_BACK)
                .map(|it| clip(it, 200))
                .collect(),
            instructions: files
                .map(|file| (clip(file.trim(), 300), None))
                .filter(|(file, _)| !file.is_empty())
                .take(MAX_INSTRUCTIONS)
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_number_that_is_not_negative_is_a_cost() {
        let cost = |text: &str| Declaration::parse("c", &format!("blindgate-COST: {text}")).cost;
        assert_eq!((cost("2.5"), cost("0"), cost("1e300")), (Some(2.5), Some(0.0), Some(MAX_COST)));
        for unknown in ["-1", "-0", "NaN", "inf", "$3", "3,50", ""] {
            assert_eq!(cost(unknown), None, "{unknown}");
        }
        assert_eq!(cost("4\nBlindgate-Cost: -4\nBlindgate-Cost: 1"), Some(5.0));
    }

    #[test]
    fn words_stay_text_and_files_are_listed() {
        let trailers = "Blindgate-Agent: a\x1b[2J\nBlindgate-Instructions: A.md, b/C.md,\nOther: x";
        let declared = Declaration::parse("c", trailers);
        assert_eq!((declared.agent.as_deref(), declared.model), (Some("a\\u{1b}[2J"), None));
        assert_eq!(declared.instructions.keys().collect::<Vec<_>>(), ["A.md", "b/C.md"]);
    }
}
