//! An operation as the model declares it: who may call it in a plan, and with which values.

use std::sync::Arc;

use blindgate_contract::call::{Call, Caller, Name};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;

use super::Domain;

/// An operation that the model declares, with the callers and values that the planner may use.
#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub name: Arc<str>,
    pub line: usize,
    /// The fixed callers that a plan may use.
    pub callers: Vec<Name>,
    /// The kinds of id whose holders call it too: `user` for `who = ref("user")`.
    pub made_callers: Vec<Arc<str>>,
    /// Whether `who` has `None`, for a call without a token.
    pub may_be_anonymous: bool,
    pub arguments: Vec<(String, Domain)>,
    /// The arguments that go to the body, and how many of them must be there (`minProperties`).
    pub body_fields: (Vec<String>, usize),
    pub is_read: bool,
}

impl Operation {
    pub fn domain(&self, key: &str) -> Option<&Domain> {
        self.arguments.iter().find(|(name, _)| name == key).map(|(_, domain)| domain)
    }

    /// Whether the function gets the caller.
    pub fn takes_who(&self) -> bool {
        !self.callers.is_empty() || !self.made_callers.is_empty() || self.may_be_anonymous
    }

    /// Whether a plan may have `who` call it.
    pub fn is_called_by(&self, who: &Caller) -> bool {
        match who {
            Caller::Nobody => self.may_be_anonymous || !self.takes_who(),
            Caller::Named(Name::Made(id)) => self.made_callers.iter().any(|kind| id.is_id_of(kind)),
            Caller::Named(fixed) => self.callers.contains(fixed),
            Caller::Forged(..) => false,
        }
    }

    /// Every caller that a plan may use, once the app has made `ids` and the tokens among them.
    pub fn callers_with<'a>(&self, ids: impl IntoIterator<Item = &'a Symbol>) -> Vec<Caller> {
        let made =
            ids.into_iter().filter(|_| !self.made_callers.is_empty()).filter_map(Symbol::holder);
        let others = made.map(|id| Caller::Named(Name::Made(id))).chain([Caller::Nobody]);
        self.callers
            .iter()
            .cloned()
            .map(Caller::Named)
            .chain(others.filter(|it| self.is_called_by(it)))
            .collect()
    }

    /// Whether `call` has as many fields in its body as the description asks for.
    pub fn has_enough_fields(&self, call: &Call) -> bool {
        let (keys, least) = &self.body_fields;
        keys.iter().filter(|key| call.arguments.get(key).is_some()).count() >= *least
    }

    /// Each part of the arguments of `call` that was drawn whole, with its domain.
    pub fn choices<'a>(&'a self, call: &'a Call) -> Vec<(&'a Domain, &'a Term)> {
        let mut all = Vec::new();
        for (key, domain) in &self.arguments {
            call.arguments.get(key).into_iter().for_each(|it| {
                domain.each_choice(it, &mut |domain, term| all.push((domain, term)))
            });
        }
        all
    }
}
