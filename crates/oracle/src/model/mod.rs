//! Loads and runs the author's Starlark model, which says what the app should do.
//!
//! [`Model::load`] takes the text of `model.star` and the contract. The model then acts as a pure
//! function: given a [`State`] and a call, it returns the allowed answers and the states after
//! them. docs/model.md describes the language.

// Starlark derives `unsafe` marker traits for the types that four of these modules hand to it.
#[allow(unsafe_code)]
mod builtins;
mod check;
#[allow(unsafe_code)]
mod declare;
mod domain;
mod domain_builtins;
mod explain;
mod files;
mod marks;
mod matchers;
#[allow(unsafe_code)]
mod null;
mod operation;
mod purity;
#[allow(unsafe_code)]
mod record;
mod schema_domains;
mod session;
mod spread;
mod state;
pub mod syntax;
#[cfg(test)]
pub mod testing;
mod traits;
mod variant;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::call::{Call, Name};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use blindgate_contract::{ClaimId, Contract};
use indexmap::IndexMap;
use starlark::environment::FrozenModule;
use starlark::values::OwnedFrozenValue;

pub use domain::{Domain, Ref, Renaming, Source as DomainSource, Tree};
pub use files::{File, Files, MAIN, Reader};
pub use marks::{Mark, Outcome};
pub use operation::Operation;
pub use session::{Effect, Glimpse, Session};
pub use spread::Spread;
pub use state::{State, StatePart};
pub use traits::Traits;
pub use variant::Variants;

/// The kind of the symbols that `cursor_at(...)` makes.
pub const CURSOR: &str = "next_page";

/// The argument that names the caller. It goes to no parameter; it picks the token.
pub const WHO: &str = "who";

/// A loaded `model.star`: its declarations, its starting state and its compiled functions.
#[derive(Clone)]
pub struct Model {
    pub files: Files,
    pub operations: IndexMap<Arc<str>, Operation>,
    /// Every `expect` in the file, in order, whether or not anything reaches it.
    pub sites: Vec<Site>,
    pub views: Vec<View>,
    pub invariants: Vec<Invariant>,
    pub scenarios: Vec<Scenario>,
    pub relations: Vec<Relation>,
    /// The state after a reset.
    pub start: State,
    /// The ids that the app has after a reset.
    pub seeded: Vec<Symbol>,
    /// Those of them that a sign-up or a login tells: the ids of the contract's callers.
    pub told: Vec<Symbol>,
    /// Whether the model may expect a 429. If it does not, a 429 only asks the gate to wait.
    pub judges_429: bool,
    /// What the files printed as they were loaded.
    pub printed: Vec<String>,
    /// Whether the model defines `guard`, which may refuse a caller before any operation runs.
    pub has_guard: bool,
    /// For each text that the author has listed, the number of its class. Two are of one class if the
    /// same domains and lists of callers have them.
    classes: HashMap<Term, usize>,
    callers: BTreeSet<Name>,
    /// The texts of the domains that are no `enum`, such as names. They say nothing of a row's kind.
    free_texts: HashSet<String>,
    /// Whether an answer may serve several claims.
    pub has_parts: bool,
    /// Whether a call may have several outcomes.
    has_choices: bool,
    /// The top level of `model.star`.
    module: FrozenModule,
    functions: HashMap<Function, OwnedFrozenValue>,
    /// In a mutant, the functions that differ from the model's.
    overrides: HashMap<Function, OwnedFrozenValue>,
}

/// A function of the model that the gate calls. The numbers count the declarations of each kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Start,
    Guard,
    Elapse,
    Operation(usize),
    View(usize),
    Invariant(usize),
}

/// One `expect(...)` in the model's text. Elsewhere a site is an index into [`Model::sites`].
#[derive(Clone, Debug)]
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
#[derive(Clone, Debug)]
pub struct View {
    pub name: String,
    pub line: usize,
    /// The claim to blame for a wrong row, if nothing but that claim's reads and views is wrong.
    pub claim: Option<ClaimId>,
    pub order_by: Option<String>,
}

/// A rule over the app's own answers to a whole read-back.
#[derive(Clone, Debug)]
pub struct Invariant {
    pub claim: ClaimId,
    pub rule: String,
}

/// A sequence of calls that the model's author wrote out.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub line: usize,
    pub calls: Vec<Call>,
}

/// Two sequences after which `reads` must answer alike.
#[derive(Clone, Debug)]
pub struct Relation {
    pub claim: ClaimId,
    pub rule: String,
    pub line: usize,
    pub sides: [Vec<Call>; 2],
    pub reads: Vec<Arc<str>>,
}

impl Model {
    /// Loads a model of one file.
    pub fn load(source: &Source, contract: &Contract) -> Result<Self, BadInput> {
        Self::load_with(source, contract, &|name| {
            Err(BadInput::file(name.as_ref(), "is not there", "remove the `load`"))
        })
    }

    /// Loads `model.star`, and through `read` the files that it names.
    pub fn load_with(
        source: &Source,
        contract: &Contract,
        read: Reader<'_>,
    ) -> Result<Self, BadInput> {
        let model = declare::evaluate(Files::gather(source, read)?, contract)?;
        check::against(&model, contract)?;
        Ok(model)
    }

    fn function(&self, name: &Function) -> Option<&OwnedFrozenValue> {
        self.overrides.get(name).or_else(|| self.functions.get(name))
    }

    /// The class of a text that the author has listed, such as the customers among all accounts.
    pub fn class_of(&self, value: &Term) -> Option<usize> {
        self.classes.get(value).copied()
    }

    /// Whether some operation is called by users that the app makes.
    pub fn has_made_callers(&self) -> bool {
        self.operations.values().any(|it| !it.made_callers.is_empty())
    }

    /// An empty model, for a contract without a service or one that only inference judges.
    pub fn none(contract: &Contract) -> Result<Self, BadInput> {
        let source = Source::new("no model", "def start(): return 0\n");
        declare::evaluate(Files::gather(&source, &|_| Ok(source.clone()))?, contract)
    }

    /// The claim that the `expect` at `site` serves.
    pub fn claim(&self, site: usize) -> &ClaimId {
        &self.sites[site].claim
    }

    /// Every fixed caller that some operation names.
    pub fn callers(&self) -> impl Iterator<Item = &Name> {
        self.callers.iter()
    }

    /// Whether `call` leaves every state as it is.
    pub fn is_read(&self, call: &Call) -> bool {
        // A wait before a read runs `elapse`, which may change the state.
        call.wait.is_none() && self.operations.get(&call.operation).is_some_and(|it| it.is_read)
    }
}

#[cfg(test)]
mod tests;
