//! Reads `suites.yaml`, which says that test suites judge the candidate, and under what conditions.

use std::path::Path;
use std::time::Duration;

use blindgate_base::source::{BadInput, Source};
use serde::Deserialize;

use super::{ClaimId, Claims};
use crate::schemas;

/// The contents of `suites.yaml`, with the Dockerfile beside it.
#[derive(Debug, Deserialize)]
pub struct Suites {
    seconds: Option<u64>,
    pub own: Option<OwnSuite>,
    /// The text of `suites.Dockerfile`, which the Compose launcher needs.
    #[serde(skip)]
    pub dockerfile: Option<String>,
}

/// The candidate's own test suite: the command that runs it, and the claim that it serves.
#[derive(Debug, Deserialize)]
pub struct OwnSuite {
    pub claim: ClaimId,
    pub run: String,
}

impl Suites {
    /// Reads the file, if there is one, from a verifier's `public/` or a builder's `public-spec/`.
    pub fn load(folder: &Path, claims: &Claims) -> Result<Option<Self>, BadInput> {
        let Some(source) = Source::read_optional(&folder.join("suites.yaml"))? else {
            return Ok(None);
        };
        let suites: Self = source.load(schemas::SUITES)?;
        if let Some(own) = &suites.own {
            claims.named_at(&own.claim, &source, "/own/claim")?;
        }
        let dockerfile = Source::read_optional(&folder.join("suites.Dockerfile"))?;
        Ok(Some(Self { dockerfile: dockerfile.map(|it| it.text.to_string()), ..suites }))
    }

    /// The time limit of each suite.
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.seconds.unwrap_or(600))
    }
}
