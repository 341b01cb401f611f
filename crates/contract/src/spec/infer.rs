//! The keys `infer` and `tenants` of `deployment.yaml`, and the laws that judge an operation without a model.

use std::collections::BTreeMap;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use itertools::Itertools;
use serde::Deserialize;

use super::{Check, Contract, Reset};

/// The `infer` key, which has each operation without a model judged by [`Law`]s.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Infer {
    /// The operations that are never sent.
    pub skip: Vec<String>,
    /// The owner's corrections: for `OPERATION.FIELD`, the kind of id that it takes, or `none`.
    pub links: BTreeMap<String, String>,
    /// For each operation, the laws that do not hold for it.
    pub except: BTreeMap<String, Vec<Law>>,
}

/// A rule that holds for any well-behaved API.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Law {
    NoServerError,
    ReadsBack,
    RefusalChangesNothing,
    Repeatable,
    PatchKeepsTheRest,
    ReadOnly,
    DeletedIsGone,
    ListAgrees,
    Pages,
    Filters,
    IdempotencyKey,
    Isolation,
    SerialOrder,
}

impl Law {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The law in the words that a card quotes.
    pub fn text(self) -> &'static str {
        match self {
            Self::NoServerError => "a well-formed request gets no 5xx",
            Self::ReadsBack => "what was written reads back",
            Self::RefusalChangesNothing => "a refused request changes nothing",
            Self::Repeatable => "a PUT or a DELETE that comes again changes nothing more",
            Self::PatchKeepsTheRest => "a PATCH leaves the other fields alone",
            Self::ReadOnly => "a field that only answers have cannot be set",
            Self::DeletedIsGone => "what was deleted is gone from reads and lists",
            Self::ListAgrees => "the items of a list agree with their own reads",
            Self::Pages => "small pages hold the same items as a large one, once each",
            Self::Filters => "two filters give the items that both give alone",
            Self::IdempotencyKey => {
                "a repeated idempotency key repeats the answer, and changes nothing"
            }
            Self::Isolation => {
                "no caller reads, changes, lists or refers to another tenant's things"
            }
            Self::SerialOrder => "a race ends as its requests do one at a time, in some order",
        }
    }

    /// The check that a claim names to ask for this law.
    pub fn check(self) -> Check {
        match self {
            Self::Isolation => Check::Isolation,
            Self::SerialOrder => Check::Races,
            _ => Check::Laws,
        }
    }
}

impl Contract {
    /// Whether `law` is asked for, and `operation` is not excepted from it.
    pub fn demands(&self, law: Law, operation: &str) -> bool {
        let holds = |it: &Infer| it.except.get(operation).is_none_or(|all| !all.contains(&law));
        self.claims.served_by(law.check()).is_some()
            && self.deployment.infer.as_ref().is_some_and(holds)
    }

    /// The place under `tenants` of the tenant that `caller` belongs to.
    pub fn tenant_of(&self, caller: &str) -> Option<usize> {
        self.deployment.tenants.values().position(|all| all.iter().any(|it| it == caller))
    }

    pub(super) fn check_infer(&self, source: &Source) -> Result<(), BadInput> {
        let deployment = &self.deployment;
        let members =
            deployment.tenants.iter().flat_map(|(name, all)| all.iter().map(move |it| (name, it)));
        for (tenant, caller) in members.clone() {
            let pointer = format!("/tenants/{tenant}");
            if !deployment.callers.contains_key(caller) {
                let problem = format!("`{caller}` is not among `callers`");
                return Err(source.error_at(
                    &pointer,
                    problem,
                    suggest(caller, deployment.callers.keys()),
                ));
            } else if members.clone().map(|it| it.1).duplicates().contains(caller) {
                let problem = format!("`{caller}` comes twice under `tenants`");
                return Err(source.error_at(&pointer, problem, "give each caller to one tenant"));
            }
        }
        let Some(infer) = &deployment.infer else { return Ok(()) };
        if matches!(deployment.reset, Reset::Never) {
            let remedy = "add one, such as `reset: {snapshot: true}`";
            return Err(source.error_at("/infer", "inference needs a `reset`", remedy));
        }
        for name in &infer.skip {
            self.operation_at(source, "/infer/skip", name)?;
        }
        for name in infer.except.keys() {
            self.operation_at(source, &format!("/infer/except/{name}"), name)?;
        }
        Ok(())
    }
}
