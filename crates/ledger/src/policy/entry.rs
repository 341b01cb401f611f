//! What the ledger holds. An entry is small, and names what is large or hidden by its digest.

use std::collections::BTreeMap;
use std::fmt;

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{ReviewAnswer, Status, Verdict};
use blindgate_contract::step::Stage;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Declaration;

pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    /// From 1, without gaps.
    pub number: usize,
    /// Of the bytes of the entry before.
    pub previous: Option<Digest>,
    pub time: Timestamp,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Start(Box<Start>),
    End(End),
    Decision(Decision),
    Merged(Merged),
    Qualified(Pair),
    Dispute(Dispute),
    Adopted(Adopted),
    Landed(Landed),
}

/// A branch or a pull request. A decided final ends a part, and the next head begins another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeriesId {
    pub name: String,
    /// From 1.
    pub part: usize,
}

impl fmt::Display for SeriesId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blindgate_base::text::clip(&self.name, 200))?;
        if self.part > 1 { write!(f, " (part {})", self.part) } else { Ok(()) }
    }
}

/// Written before any hidden request is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// From 1, over the whole ledger.
    pub execution: usize,
    pub series: SeriesId,
    pub author: String,
    pub stage: Stage,
    pub terms: Terms,
    pub observed: Observed,
    /// The builder's own word, for each commit that is new to the series.
    pub declared: Vec<Declaration>,
}

/// The configuration under which an execution is judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub manifest: Digest,
    pub manifest_number: usize,
    /// Of the authority's answer, if the manifest has one.
    pub timestamp: Option<Digest>,
    pub digests: Digests,
    pub qualification: Digest,
    pub engine: String,
    pub launcher: String,
}

impl Terms {
    /// Whether a pass under these terms holds under `other` too.
    pub fn cover(&self, other: &Self) -> bool {
        self.manifest == other.manifest && self.launcher == other.launcher
    }
}

/// What a manifest fixes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    /// All of the verifier. A qualification is bound to this.
    pub bundle: Digest,
    pub contract: Digest,
    /// All of `hidden/` but the seeds.
    pub logic: Digest,
    pub model: Digest,
    pub stopping_rules: Digest,
    /// Of the seeds alone, so that a comment makes no new bank.
    pub feedback_bank: Digest,
    pub final_bank: Digest,
}

/// What git shows of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observed {
    /// The commit that the series last had judged, or the one that it set out from.
    pub commit_in: Option<String>,
    pub commit_out: String,
    /// Of the app's folder.
    pub tree: String,
    /// The same without the ignored paths, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built: Option<String>,
    /// What a build would get of the commit at which the change left its base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub diff: Diff,
}

impl Observed {
    /// The tree that was judged, and that a verdict holds for.
    pub fn built(&self) -> &str {
        self.built.as_ref().unwrap_or(&self.tree)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diff {
    /// Differs from `commit_in` only when that commit could no longer be fetched.
    pub from: Option<String>,
    pub patch: Digest,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// Whether the patch is not whole: it was too long, or the old files were not to be had.
    pub cut: bool,
}

/// Written before anyone sees the result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub execution: usize,
    pub verdict: Verdict,
    /// Whether the verifier, the engine or the machine broke.
    pub error: bool,
    /// The commit of the base, if that failed in the same way. The execution then spends nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// As the builder saw them.
    pub claims: BTreeMap<ClaimId, Status>,
    pub cards: usize,
    pub review: Option<Reviewed>,
    /// Equal for identical failures. A final has none.
    pub symptoms: Option<Digest>,
    /// The seconds that each piece of work took. A final has none.
    pub times: Vec<(String, f64)>,
    pub evidence: Digest,
    /// What only the owner may see.
    pub private: Digest,
}

/// The evidence has the reasons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewed {
    pub model: String,
    pub cost: Option<f64>,
    pub answers: BTreeMap<ClaimId, ReviewAnswer>,
}

/// A builder says that a card is not enough, or that the contract contradicts itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispute {
    pub series: String,
    pub author: String,
    pub commit: String,
    /// The digest of the contract that is meant.
    pub contract: Digest,
    pub text: String,
}

/// The owner's. It is attested, so the builder reads the reason too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub by: String,
    pub reason: String,
    pub act: Act,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// The execution no longer counts: not against its tree, and not against a limit.
    Void {
        execution: usize,
    },
    Extend {
        whose: Whose,
        rounds: usize,
        cost: f64,
    },
    /// The author of this failed final may have another.
    AllowFinal {
        execution: usize,
    },
    /// The same, and its cards go to the builder, which retires their seeds.
    Release {
        execution: usize,
    },
    /// This manifest has the ruling. Disputes count from 1.
    Answer {
        dispute: usize,
        manifest_number: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whose {
    Series(SeriesId),
    Author(String),
}

/// Every part of the series so far stops counting against its authors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merged {
    pub series: String,
    /// Who or what saw the merge.
    pub witness: String,
}

/// A commit of the verifier's repository and an engine that have qualified together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub commit: String,
    pub engine: String,
    /// The gate's image, in which that engine ran.
    pub image: Option<String>,
    pub launcher: String,
    pub manifest: Digest,
    pub manifest_number: usize,
    pub qualification: Digest,
    /// Of a pending amendment: what a commit's `public-spec/` must be for it to judge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Digest>,
}

/// The default branch has the contract of a pending amendment, which is in force from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adopted {
    pub manifest: Digest,
    pub commit: String,
}

/// The default branch has been looked at up to `commit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    pub commit: String,
    /// Those that changed the app without a passed final.
    pub overridden: Vec<Commit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub tree: String,
    /// Without the ignored paths.
    pub built: String,
}
