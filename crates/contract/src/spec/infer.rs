//! The keys of `deployment.yaml` for operations without a model, and the laws that judge those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use itertools::Itertools;
use serde::Deserialize;

use super::{Check, Contract, Deployment, Reset};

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
    /// The laws that hold only on request.
    pub also: Vec<Law>,
    /// Set if the file has `samples` in the place of `infer`.
    #[serde(skip)]
    pub samples: Option<Samples>,
}

/// The `samples` key: inference with one caller, and only for the checks `conformance`, `malformed` and `tokens`.
/// It needs no reset.
#[derive(Debug, Deserialize)]
pub struct Samples {
    /// The caller that sends the requests. Without it, they have no token.
    pub caller: Option<String>,
    #[serde(default)]
    skip: Vec<String>,
}

/// The `compare` key: what the answers of the operations without a model are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compare {
    Reference,
}

/// A way in which one place of an answer differs between two plays of the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variance {
    /// A list has the same items in another order.
    Order,
    /// A scalar has another value of the same type.
    Value,
    /// The type, a list's length, or whether it is there at all.
    Wholly,
}

/// What varies on the reference, by operation and by place, such as `/body/items/*/created_at`.
pub type Varying = BTreeMap<(Arc<str>, String), BTreeSet<Variance>>;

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
    ReadChangesNothing,
    Repeatable,
    PatchKeepsTheRest,
    ReadOnly,
    DeletedIsGone,
    ListAgrees,
    Pages,
    PagesAcrossAWrite,
    StablePages,
    Filters,
    Sorted,
    IdempotencyKey,
    StaleEtag,
    AcceptsValid,
    Isolation,
    SerialOrder,
    AllOrNothing,
    SurvivesRestart,
}

impl Law {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The law in the words that a card quotes.
    pub fn text(self) -> &'static str {
        match self {
            Self::NoServerError => "a well-formed request gets no 5xx",
            Self::ReadsBack => "what was written reads back",
            Self::RefusalChangesNothing => "a refused request changes nothing",
            Self::ReadChangesNothing => "a read changes nothing that was written",
            Self::Repeatable => "a PUT or a DELETE that comes again changes nothing more",
            Self::PatchKeepsTheRest => "a PATCH leaves the other fields alone",
            Self::ReadOnly => "a field that only answers have cannot be set",
            Self::DeletedIsGone => "what was deleted is gone from reads and lists",
            Self::ListAgrees => "the items of a list agree with their own reads",
            Self::Pages => "small pages hold the same items as a large one, once each",
            Self::PagesAcrossAWrite => "a new item between two pages hides no other",
            Self::StablePages => "a new item between two pages makes no other come twice",
            Self::Sorted => "a sorted list is in the order that was asked for",
            Self::StaleEtag => "a write with a stale ETag in If-Match is refused",
            Self::AcceptsValid => "what the description allows is not refused as malformed",
            Self::Filters => "two filters give the items that both give alone",
            Self::IdempotencyKey => {
                "a repeated idempotency key repeats the answer, and changes nothing"
            }
            Self::Isolation => {
                "no caller reads, changes, lists or refers to another tenant's things"
            }
            Self::SerialOrder => "a race ends as its requests do one at a time, in some order",
            Self::AllOrNothing => {
                "a write that meets a fault happens wholly or not at all, and wholly if it succeeds"
            }
            Self::SurvivesRestart => "a restart changes nothing that was acknowledged",
        }
    }

    /// The check that a claim names to ask for this law.
    pub fn check(self) -> Check {
        match self {
            Self::Isolation => Check::Isolation,
            Self::SerialOrder => Check::Races,
            Self::AllOrNothing => Check::Faults,
            Self::SurvivesRestart => Check::Restarts,
            _ => Check::Laws,
        }
    }
}

impl Deployment {
    /// Reads `samples` and `compare` as the kinds of inference that they are.
    pub(super) fn settle_inference(&mut self, source: &Source) -> Result<(), BadInput> {
        let Some(mut samples) = self.samples.take() else {
            self.infer = self.infer.take().or(self.compare.map(|_| Infer::default()));
            return Ok(());
        };
        if self.infer.is_some() || self.compare.is_some() {
            let remedy = "remove `samples`, and move its `skip` to `infer`";
            return Err(source.error_at("/samples", "inference includes `samples`", remedy));
        }
        if let Some(caller) = samples.caller.as_ref().filter(|it| !self.callers.contains_key(*it)) {
            let problem = format!("`{caller}` is not among `callers`");
            let remedy = suggest(caller, self.callers.keys());
            return Err(source.error_at("/samples/caller", problem, remedy));
        }
        let skip = std::mem::take(&mut samples.skip);
        self.infer = Some(Infer { skip, samples: Some(samples), ..Infer::default() });
        Ok(())
    }

    /// The `infer` key, unless it only stands for `samples`.
    pub fn full_inference(&self) -> Option<&Infer> {
        self.infer.as_ref().filter(|it| it.samples.is_none())
    }

    /// The caller who first sends each operation without a model.
    pub fn first_caller(&self) -> Option<&String> {
        match &self.infer.as_ref()?.samples {
            Some(samples) => samples.caller.as_ref(),
            None => self.tenants.values().flatten().chain(self.callers.keys()).next(),
        }
    }

    /// Whether `operation` is meant to differ from the reference: as a whole, or else in this `field`.
    pub fn is_intended(&self, operation: &str, field: Option<&str>) -> bool {
        let names = |change: &String| match field {
            None => change == operation,
            Some(field) => [operation, "*"].iter().any(|it| *change == format!("{it}.{field}")),
        };
        self.intended.iter().any(names)
    }
}

impl Contract {
    /// The check that asks for `law`. Without a claim on `laws`, a 5xx breaks `conformance`.
    pub fn check_of(&self, law: Law) -> Check {
        match law {
            Law::NoServerError if self.claims.served_by(Check::Laws).is_none() => {
                Check::Conformance
            }
            _ => law.check(),
        }
    }

    /// Whether `law` is asked for, and `operation` is not excepted from it.
    pub fn demands(&self, law: Law, operation: &str) -> bool {
        self.claims.served_by(self.check_of(law)).is_some() && self.holds(law, operation)
    }

    /// Whether `law` holds for `operation`, if a claim asks for it.
    pub fn holds(&self, law: Law, operation: &str) -> bool {
        self.deployment.infer.as_ref().is_some_and(|infer| match law {
            _ if infer.samples.is_some() => law == Law::NoServerError,
            Law::AcceptsValid | Law::StablePages if !infer.also.contains(&law) => false,
            _ => infer.except.get(operation).is_none_or(|all| !all.contains(&law)),
        })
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
        for (index, change) in deployment.intended.iter().enumerate() {
            let pointer = format!("/intended/{index}");
            if deployment.compare.is_none() {
                let remedy = "add `compare: reference`, or remove `intended`";
                return Err(source.error_at(&pointer, "nothing is compared", remedy));
            }
            // An operation's name may have a dot of its own.
            let name =
                change.rsplit_once('.').filter(|_| !self.api.operations.contains_key(change));
            if name.is_none_or(|it| it.0 != "*") {
                self.operation_at(source, &pointer, name.map_or(change, |it| it.0))?;
            }
        }
        let Some(infer) = &deployment.infer else { return Ok(()) };
        let key = if infer.samples.is_some() { "/samples" } else { "/infer" };
        if matches!(deployment.reset, Reset::Never) && infer.samples.is_none() {
            let (key, remedy) = (
                deployment.compare.map_or(key, |_| "/compare"),
                "add one, such as `reset: {snapshot: true}`",
            );
            return Err(source.error_at(key, "inference needs a `reset`, so that each sequence of requests starts from the same data", remedy));
        }
        for name in &infer.skip {
            self.operation_at(source, &format!("{key}/skip"), name)?;
        }
        for name in infer.except.keys() {
            self.operation_at(source, &format!("/infer/except/{name}"), name)?;
        }
        Ok(())
    }
}
