//! Reads `claims.yaml`, which says what the app promises and how much each promise weighs.

use std::fmt;
use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use serde::{Deserialize, Serialize};

use crate::schemas;

/// The name of a claim, such as `NO-NEG-BALANCE`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClaimId(pub(super) Arc<str>);

impl AsRef<str> for ClaimId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ClaimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How much a claim weighs. The variants are ordered from worst to mildest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Major,
    Minor,
}

impl Severity {
    /// Whether a failure of such a claim fails the gate. A minor one is only reported.
    pub fn blocks(self) -> bool {
        self != Self::Minor
    }
}

/// A built-in check, which the engine derives by itself. It runs when a claim asks for it.
///
/// docs/verifier.md says what each one demands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Check {
    Boot,
    Reset,
    Reads,
    Conformance,
    Malformed,
    Tokens,
    Laws,
    Isolation,
    Equivalence,
    Races,
    Faults,
    Restarts,
    Recovery,
    Start,
    Production,
}

/// One promise of the app, which a run passes or fails on its own.
#[derive(Clone, Debug, Deserialize)]
pub struct Claim {
    pub id: ClaimId,
    pub severity: Severity,
    pub promise: String,
    /// The built-in checks that serve this claim.
    #[serde(default)]
    pub checks: Vec<Check>,
}

/// All the claims of a contract. Ids are unique, each check serves at most one claim, and `boot`
/// serves a blocking one.
#[derive(Debug)]
pub struct Claims {
    all: Vec<Claim>,
    boot: ClaimId,
}

impl Claims {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        #[derive(Deserialize)]
        struct File {
            claims: Vec<Claim>,
        }
        let all = source.load::<File>(schemas::CLAIMS)?.claims;
        for (index, claim) in all.iter().enumerate() {
            for earlier in &all[..index] {
                if earlier.id == claim.id {
                    let problem = format!("the claim {} comes twice", claim.id);
                    return Err(source.error_at(
                        &format!("/claims/{index}"),
                        problem,
                        "rename one",
                    ));
                }
                if let Some(check) = claim.checks.iter().find(|c| earlier.checks.contains(c)) {
                    let problem =
                        format!("the check `{check}` already serves the claim {}", earlier.id);
                    let pointer = format!("/claims/{index}/checks");
                    return Err(source.error_at(&pointer, problem, "give each check to one claim"));
                }
            }
        }
        let boot = all.iter().find(|c| c.checks.contains(&Check::Boot) && c.severity.blocks());
        let boot = boot.map(|claim| claim.id.clone()).ok_or_else(|| {
            let remedy = "add a critical or major claim with `checks: [boot]`";
            source.error_at("/claims", "no claim would fail an app that does not start", remedy)
        })?;
        Ok(Self { all, boot })
    }

    /// Adds a request's claim. Returns false, and adds nothing, if its id is taken.
    #[must_use]
    pub fn add(&mut self, claim: Claim) -> bool {
        let is_free = self.get(&claim.id).is_none();
        self.all.extend(is_free.then_some(claim));
        is_free
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter()
    }

    pub fn get(&self, id: &ClaimId) -> Option<&Claim> {
        self.iter().find(|claim| claim.id == *id)
    }

    /// The severity of the claim `id`. An unknown claim counts as critical.
    pub fn severity(&self, id: &ClaimId) -> Severity {
        self.get(id).map_or(Severity::Critical, |claim| claim.severity)
    }

    /// The claim called `name`, or the problem and the remedy for an error.
    pub fn named(&self, name: &str) -> Result<ClaimId, (String, String)> {
        let ids = || self.iter().map(|claim| &claim.id);
        let unknown = || (format!("claims.yaml has no claim `{name}`"), suggest(name, ids()));
        ids().find(|id| id.as_ref() == name).cloned().ok_or_else(unknown)
    }

    /// Demands that `id`, which stands at `pointer` in another file, is a claim.
    pub fn named_at(&self, id: &ClaimId, source: &Source, pointer: &str) -> Result<(), BadInput> {
        let known = self.named(id.as_ref()).map(drop);
        known.map_err(|(problem, remedy)| source.error_at(pointer, problem, remedy))
    }

    /// The claim that `check` serves, if the contract asks for that check.
    pub fn served_by(&self, check: Check) -> Option<&ClaimId> {
        self.iter().find(|claim| claim.checks.contains(&check)).map(|claim| &claim.id)
    }

    pub fn asks_for(&self, check: Check) -> bool {
        self.served_by(check).is_some()
    }

    /// The claim that fails when `check` does: the one that it serves, or else the `boot` claim.
    pub fn blamed_for(&self, check: Check) -> &ClaimId {
        self.served_by(check).unwrap_or(&self.boot)
    }
}
