//! This module reads `stopping-rules.yaml`, the limits on a builder's attempts.

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::schemas;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The stopping rules: the limits on rounds, cost and failures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub series: SeriesLimits,
    pub author: AuthorLimits,
    /// How many identical failures in a row stop a series or an author.
    pub identical_failures: usize,
    /// How many failed finals spend a final seed bank.
    pub failed_finals: usize,
}

/// The limits on spent rounds and declared cost for one part of a series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesLimits {
    pub rounds: usize,
    pub cost: f64,
}

/// The limits on spent rounds and declared cost for an author's unmerged series of the last `days`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthorLimits {
    /// The authors to whom these limits do not apply, such as bots.
    pub exempt: Vec<String>,
    pub days: u32,
    pub rounds: usize,
    pub cost: f64,
}

impl Rules {
    /// Reads the default rules, and overrides each value that `source` sets.
    pub fn parse(source: Option<&Source>) -> Result<Self, BadInput> {
        let defaults = Source::new("the default stopping rules", schemas::DEFAULT_STOPPING_RULES);
        let source = source.unwrap_or(&defaults);
        let mut rules = defaults.yaml()?;
        overlay(&mut rules, source.load(schemas::STOPPING_RULES)?);
        serde_json::from_value(rules)
            .map_err(|error| source.error(1, error, "write each count without a decimal point"))
    }
}

fn overlay(base: &mut Value, over: Value) {
    match over {
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, value)| overlay(&mut base[key], value))
        }
        value => *base = value,
    }
}
