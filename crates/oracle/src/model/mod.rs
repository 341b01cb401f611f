//! The author's Starlark model: what the app should do, as pure functions of a state.

// Starlark derives its own `unsafe` marker traits for the types that these three hand to it.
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
pub use state::State;

/// The argument that names the caller. It goes to no parameter; it picks the token.
pub const WHO: &str = "who";

pub struct Model {
    pub source: Source,
    pub operations: IndexMap<Arc<str>, Operation>,
    /// Every `expect` in the file, in order, whether or not anything reaches it.
    pub sites: Vec<Site>,
    pub views: Vec<View>,
    pub invariants: Vec<Invariant>,
    pub scenarios: Vec<Scenario>,
    pub relations: Vec<Relation>,
    pub start: State,
    pub has_guard: bool,
    module: FrozenModule,
}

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
    /// The kind of id that it takes, besides `values`.
    pub ids: Option<String>,
    /// Whether it also takes an id of that kind that names nothing.
    pub unknown: bool,
}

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

/// Where a call led. It has no site if the model has no say, as for a malformed request.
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

/// The rows that an SQL view should have.
#[derive(Debug)]
pub struct View {
    pub name: String,
    pub line: usize,
    pub claim: Option<ClaimId>,
    pub order_by: Option<String>,
}

/// A rule over the app's own answers to a whole read-back.
#[derive(Debug)]
pub struct Invariant {
    pub claim: ClaimId,
    pub rule: String,
}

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

    /// For a contract without a service, or one that only samples judge.
    pub fn none(contract: &Contract) -> Result<Self, BadInput> {
        declare::evaluate(&Source::new("no model", "def start(): return 0\n"), contract)
    }

    pub fn claim(&self, site: usize) -> &ClaimId {
        &self.sites[site].claim
    }

    /// Every caller that some operation names.
    pub fn callers(&self) -> BTreeSet<&Arc<str>> {
        self.operations.values().flat_map(|operation| &operation.callers).collect()
    }

    pub fn is_read(&self, call: &Call) -> bool {
        // Time that passes may change the state.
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
