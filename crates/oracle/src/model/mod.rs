//! Loads and runs the author's Starlark model, which says what the app should do.
//!
//! [`Model::load`] takes the text of `model.star` and the contract. The model then acts as a pure
//! function: given a [`State`] and a call, it returns the allowed answers and the states after
//! them. docs/model.md describes the language.

// Starlark derives `unsafe` marker traits for the types that three of these modules hand to it.
#[allow(unsafe_code)]
mod builtins;
mod check;
#[allow(unsafe_code)]
mod declare;
#[allow(unsafe_code)]
mod record;
mod session;
mod state;
pub mod syntax;
#[cfg(test)]
pub mod testing;

use std::collections::BTreeSet;
use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::call::{Call, Caller, Symbol};
use blindgate_contract::{ClaimId, Contract};
use indexmap::IndexMap;
use serde_json::Value;
use starlark::environment::FrozenModule;

pub use session::{Effect, Glimpse, Mark, Session};
pub use state::{State, StatePart};

/// The argument that names the caller. It goes to no parameter; it picks the token.
pub const WHO: &str = "who";

/// A loaded `model.star`: its declarations, its starting state and its compiled functions.
pub struct Model {
    pub source: Source,
    pub operations: IndexMap<Arc<str>, Operation>,
    /// Every `expect` in the file, in order, whether or not anything reaches it.
    pub sites: Vec<Site>,
    pub views: Vec<View>,
    pub invariants: Vec<Invariant>,
    pub scenarios: Vec<Scenario>,
    pub relations: Vec<Relation>,
    /// The state after a reset.
    pub start: State,
    /// Whether the model defines `guard`, which may refuse a caller before any operation runs.
    pub has_guard: bool,
    module: FrozenModule,
}

/// An operation that the model declares, with the callers and values that the planner may use.
#[derive(Debug)]
pub struct Operation {
    pub name: Arc<str>,
    pub line: usize,
    /// Who may be the caller in a plan. Empty when the function takes no `who`.
    pub callers: Vec<Arc<str>>,
    pub arguments: Vec<(String, Domain)>,
    pub is_read: bool,
}

/// The values that the planner may give an argument.
#[derive(Clone, Debug, Default)]
pub struct Domain {
    /// `null` among them leaves the argument out.
    pub values: Vec<Value>,
    /// The kind of id that the argument takes besides `values`: `hold` for `ref("hold")`.
    pub ids: Option<String>,
    /// Whether it also takes an id of that kind that names nothing.
    pub unknown: bool,
}

/// One `expect(...)` in the model's text. Elsewhere a site is an index into [`Model::sites`].
#[derive(Debug)]
pub struct Site {
    pub claim: ClaimId,
    pub line: usize,
}

/// An `expect` as one operation reaches it. Operations may share a site through a helper.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Branch {
    pub operation: Arc<str>,
    pub site: usize,
}

/// Where a call led: its operation, and the site that answered it. There is no site if the model
/// has no say, as for a malformed request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub operation: Arc<str>,
    pub site: Option<usize>,
}

impl From<Branch> for Spot {
    fn from(Branch { operation, site }: Branch) -> Self {
        Self { operation, site: Some(site) }
    }
}

/// A `view(...)` of the model, which predicts the rows of an SQL view or of a stand-in's calls.
#[derive(Debug)]
pub struct View {
    pub name: String,
    pub line: usize,
    /// The claim to blame for a wrong row, if nothing but that claim's reads and views is wrong.
    pub claim: Option<ClaimId>,
    pub order_by: Option<String>,
}

/// A rule over the app's own answers to a whole read-back.
#[derive(Debug)]
pub struct Invariant {
    pub claim: ClaimId,
    pub rule: String,
}

/// A sequence of calls that the model's author wrote out.
#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    pub line: usize,
    pub calls: Vec<Call>,
}

/// Two sequences after which `reads` must answer alike.
#[derive(Debug)]
pub struct Relation {
    pub claim: ClaimId,
    pub rule: String,
    pub line: usize,
    pub sides: [Vec<Call>; 2],
    pub reads: Vec<Arc<str>>,
}

impl Model {
    pub fn load(source: &Source, contract: &Contract) -> Result<Self, BadInput> {
        let model = declare::evaluate(source, contract)?;
        check::against(&model, contract)?;
        Ok(model)
    }

    /// An empty model, for a contract without a service or one that only samples judge.
    pub fn none(contract: &Contract) -> Result<Self, BadInput> {
        declare::evaluate(&Source::new("no model", "def start(): return 0\n"), contract)
    }

    /// The claim that the `expect` at `site` serves.
    pub fn claim(&self, site: usize) -> &ClaimId {
        &self.sites[site].claim
    }

    /// Every caller that some operation names.
    pub fn callers(&self) -> BTreeSet<&Arc<str>> {
        self.operations.values().flat_map(|operation| &operation.callers).collect()
    }

    /// Whether `call` leaves every state as it is.
    pub fn is_read(&self, call: &Call) -> bool {
        // A wait before a read runs `elapse`, which may change the state.
        call.wait.is_none() && self.operations.get(&call.operation).is_some_and(|it| it.is_read)
    }
}

impl Operation {
    pub fn domain(&self, key: &str) -> Option<&Domain> {
        self.arguments.iter().find(|(name, _)| name == key).map(|(_, domain)| domain)
    }
}

#[cfg(test)]
mod tests;
