//! `stopping-rules.yaml`

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::schemas;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub series: SeriesLimits,
    pub author: AuthorLimits,
    pub identical_failures: usize,
    pub failed_finals: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesLimits {
    pub rounds: usize,
    pub cost: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthorLimits {
    pub exempt: Vec<String>,
    pub days: u32,
    pub rounds: usize,
    pub cost: f64,
}

impl Rules {
    /// The defaults, with whatever `source` says instead.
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
