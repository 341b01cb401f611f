//! Reads `review.yaml`, which names the language model that reviews a change after its tests pass.

use std::time::Duration;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::schemas;
use serde::Deserialize;

/// The contents of `review.yaml`: the reviewing model, how to ask it, and its limits.
#[derive(Debug, Deserialize)]
pub struct Reviewer {
    pub model: String,
    /// The URL at which the model is asked. Exactly one of this and `command` is set.
    pub endpoint: Option<String>,
    pub command: Option<String>,
    seconds: Option<u64>,
    max_diff_bytes: Option<usize>,
    pub price: Option<Price>,
}

/// The price of a million tokens of input, and of output.
#[derive(Debug, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Reviewer {
    pub(super) fn parse(source: &Source) -> Result<Self, BadInput> {
        let reviewer: Self = source.load(schemas::REVIEW)?;
        if reviewer.endpoint.is_some() == reviewer.command.is_some() {
            let remedy = "write either `endpoint` or `command`";
            return Err(source.error_at(
                "/model",
                "the reviewer needs exactly one way to reach its model",
                remedy,
            ));
        }
        Ok(reviewer)
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.seconds.unwrap_or(300))
    }

    pub fn max_diff_bytes(&self) -> usize {
        self.max_diff_bytes.unwrap_or(200_000)
    }
}
