//! This module defines the ledger's entries, as they are stored.
//!
//! An entry is small. What is large or hidden, such as a patch or the app's logs, is stored as an
//! object, which the entry names by its digest.

use std::collections::BTreeMap;
use std::fmt;

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{ReviewAnswer, Status, Verdict};
use blindgate_contract::step::Stage;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Declaration, Mutated, OpenedRequest, RequestTerms, UnprovenTests, WatchedRound};

pub const FORMAT: u32 = 1;

/// One link of the ledger's hash chain: an event, with its number and time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    /// The entry's position in the ledger, counted from 1 without gaps.
    pub number: usize,
    /// The digest of the previous entry's line of JSON.
    pub previous: Option<Digest>,
    pub time: Timestamp,
    pub event: Event,
}

/// Something that happened, which one entry records.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Start(Box<Start>),
    End(End),
    Decision(Decision),
    Merged(Merged),
    Qualified(QualifiedVerifier),
    Dispute(Dispute),
    Adopted(Adopted),
    Landed(Landed),
    Request(Box<OpenedRequest>),
    Mutated(Mutated),
    Watched(WatchedRound),
}

/// One part of a series, which is a branch or a pull request. A passed or failed final ends a part,
/// and the next commit begins another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeriesId {
    pub name: String,
    /// The number of the part, counted from 1.
    pub part: usize,
}

impl fmt::Display for SeriesId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blindgate_base::text::clip(&self.name, 200))?;
        if self.part > 1 { write!(f, " (part {})", self.part) } else { Ok(()) }
    }
}

/// The start of an execution. It is recorded before any hidden request is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// The execution's number, counted from 1 over the whole ledger.
    pub execution: usize,
    pub series: SeriesId,
    pub author: String,
    pub stage: Stage,
    pub terms: Terms,
    pub observed: Observed,
    /// What the builder declared, for each commit that is new to the series.
    pub declared: Vec<Declaration>,
}

/// The configuration under which an execution is judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub manifest: Digest,
    pub manifest_number: usize,
    /// The digest of the timestamp authority's response, if the manifest has one.
    pub timestamp: Option<Digest>,
    pub digests: Digests,
    pub qualification: Digest,
    pub engine: String,
    pub launcher: String,
    /// The feature request that the commit answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestTerms>,
    /// One digest over the merged requests, whose tests run too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guards: Option<Digest>,
    /// The app's tree from which the change started, if tests judge it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
}

impl Terms {
    fn have_the_same_requests(&self, other: &Self) -> bool {
        let demands = |it: &Self| it.request.as_ref().map(RequestTerms::demands);
        demands(self) == demands(other) && self.guards == other.guards
    }

    /// Whether a pass under these terms holds under `other` too.
    pub fn cover(&self, other: &Self) -> bool {
        self.manifest == other.manifest
            && self.launcher == other.launcher
            && self.have_the_same_requests(other)
    }

    /// Whether a violation under these terms is one under `other` too. New seeds or new limits change
    /// nothing about that. A mended model or contract may.
    pub fn demand_the_same(&self, other: &Self) -> bool {
        self.have_the_same_verifier(other) && self.have_the_same_requests(other)
    }

    pub(super) fn have_the_same_verifier(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.digests, &other.digests);
        own.contract == theirs.contract && own.logic == theirs.logic
    }
}

/// The digests of a verifier's parts, which a manifest fixes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    /// The digest of the whole verifier. A qualification is bound to it.
    pub bundle: Digest,
    pub contract: Digest,
    /// The digest of `hidden/` without the seeds.
    pub logic: Digest,
    pub model: Digest,
    pub stopping_rules: Digest,
    /// A bank's digest covers only its seeds, so editing a comment does not make a new bank.
    pub feedback_bank: Digest,
    pub final_bank: Digest,
}

/// What git shows of a change, as opposed to what the builder declares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observed {
    /// The series' last judged commit, or else the commit that the change started from.
    pub commit_in: Option<String>,
    /// The commit that is judged.
    pub commit_out: String,
    /// The git tree id of the app's folder.
    pub tree: String,
    /// The id of that tree without the ignored paths, if it differs from `tree`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built: Option<String>,
    /// The app's tree at the merge base, without the ignored paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The commit at the tip of the base branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_tip: Option<String>,
    pub diff: Diff,
}

impl Observed {
    /// The tree that was judged, and that a verdict holds for.
    pub fn built(&self) -> &str {
        self.built.as_ref().unwrap_or(&self.tree)
    }
}

/// The size of a change since the last judged commit, and the digest of its patch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diff {
    /// The commit that the diff starts from. It differs from [`Observed::commit_in`] only when that
    /// commit could no longer be fetched.
    pub from: Option<String>,
    pub patch: Digest,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// Whether the patch is incomplete: it was too long, or the old files could not be fetched.
    pub cut: bool,
}

/// The result of an execution. It is recorded before anyone sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub execution: usize,
    pub verdict: Verdict,
    /// Whether the verifier, the engine or the machine broke.
    pub error: bool,
    /// The commit of the base, if that failed in the same way. The execution then spends nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// The status of each claim, as the builder saw it.
    pub claims: BTreeMap<ClaimId, Status>,
    pub cards: usize,
    pub review: Option<Reviewed>,
    /// A digest of what failed, which is equal for identical failures. A final has none.
    pub symptoms: Option<Digest>,
    /// The seconds that each piece of work took. A final has none.
    pub times: Vec<(String, f64)>,
    pub evidence: Digest,
    /// The digest of the owner's record, which the builder may not see.
    pub private: Digest,
    #[serde(default, skip_serializing_if = "UnprovenTests::is_empty")]
    pub unproven: UnprovenTests,
    /// What a round failed, if that changes the terms under which its failure holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// What a round failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A claim of the verifier itself, so the failure holds whatever request a commit names.
    Verifier,
    /// Only tests of its base, so the failure holds only on that base.
    BaseTests,
}

/// The independent reviewer's answer for each claim. Its reasons are in the evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewed {
    pub model: String,
    pub cost: Option<f64>,
    pub answers: BTreeMap<ClaimId, ReviewAnswer>,
}

/// A builder's complaint that a card is not enough, or that the contract contradicts itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispute {
    pub series: String,
    pub author: String,
    pub commit: String,
    /// The digest of the disputed contract.
    pub contract: Digest,
    /// The version of the request that the commit answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestTerms>,
    pub text: String,
}

/// A decision of the verifier's owner. It is attested, so the builder can read the reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub by: String,
    pub reason: String,
    pub act: Act,
}

/// What the owner decided, with one of the `blindgate owner` commands. `Extend` raises the limits
/// of a series or an author, and forgives the identical failures so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// The execution no longer counts against its tree or the rounds. Its declared cost stays.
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
    /// Like `AllowFinal`, and the final's cards go to the builder, which spends the final bank.
    Release {
        execution: usize,
    },
    /// The unproven tests that this final failed are right, so it becomes a failed final.
    Uphold {
        execution: usize,
    },
    /// Closes a dispute, whose ruling is in this manifest. Disputes count from 1.
    Answer {
        dispute: usize,
        manifest_number: usize,
    },
}

/// The series or the author whose limits the owner extends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whose {
    Series(SeriesId),
    Author(String),
}

/// The event that a series has merged. Its parts so far stop counting against their authors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merged {
    pub series: String,
    /// Who or what saw the merge.
    pub witness: String,
}

/// A commit of the verifier's repository and an engine that have qualified together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QualifiedVerifier {
    pub commit: String,
    pub engine: String,
    /// The commit or the tag of the Action that ran it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    pub launcher: String,
    pub manifest: Digest,
    pub manifest_number: usize,
    pub qualification: Digest,
    /// For a pending amendment, the digest of its contract. It judges only commits whose
    /// `public-spec/` has this digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Digest>,
}

/// The event that a pending amendment's contract reached the default branch. The amendment is in
/// force from then on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adopted {
    pub manifest: Digest,
    pub commit: String,
}

/// The event that the default branch was checked for overrides, up to `commit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    pub commit: String,
    /// The commits that changed the app without a passed final.
    pub overridden: Vec<Commit>,
}

/// A commit's id, with the git tree ids of the app's folder in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub tree: String,
    /// The id of `tree` without the ignored paths.
    pub built: String,
}
