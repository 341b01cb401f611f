//! Keeps track of which real id each symbol stands for, as the app reveals them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::equal;
use crate::symbol::{Nature, Symbol};

/// The ids that the app has chosen so far, by symbol: `<hold:3>` may be bound to `"h_81"`.
///
/// Two ids of one kind are never equal, unless the [`Nature`] of their symbols allows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ids(Arc<BTreeMap<Symbol, Id>>);

/// A value that the app chose for a symbol.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Json(Value),
    /// An id that was seen only inside a string, so in JSON it may be a number or a string.
    Text(String),
}

impl Id {
    pub fn is(&self, value: &Value) -> bool {
        match self {
            Self::Json(own) => equal(own, value),
            Self::Text(own) => (value.is_string() || value.is_number()) && *own == spelt(value),
        }
    }

    /// The id as it is written inside a string, without quotes.
    pub fn text(&self) -> String {
        match self {
            Self::Json(value) => spelt(value),
            Self::Text(text) => text.clone(),
        }
    }

    fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (one, Self::Json(value)) | (Self::Json(value), one) => one.is(value),
            (one, other) => one == other,
        }
    }
}

/// A value as it stands inside a string, without quotes.
pub fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Json(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl FromIterator<(Symbol, Id)> for Ids {
    fn from_iter<T: IntoIterator<Item = (Symbol, Id)>>(bindings: T) -> Self {
        Self(Arc::new(bindings.into_iter().collect()))
    }
}

impl Ids {
    /// The id that the symbol with this spelling must match. A token need not match an earlier one.
    pub fn get(&self, symbol: &str) -> Option<&Id> {
        self.0
            .get_key_value(symbol)
            .filter(|(it, _)| it.nature() != Nature::Token)
            .map(|(_, id)| id)
    }

    /// What is sent for `symbol`, once the app has shown it.
    pub fn value(&self, symbol: &Symbol) -> Option<&Id> {
        self.0.get(symbol)
    }

    /// Keeps the tokens, and only those ids that `other` binds alike.
    pub fn shared_with(mut self, other: &Self) -> Self {
        if self != *other {
            Arc::make_mut(&mut self.0).retain(|symbol, id| {
                symbol.nature() == Nature::Token || other.value(symbol) == Some(id)
            });
        }
        self
    }

    /// Each id with its kind, sorted, and without the symbol that it is bound to.
    pub fn chosen(&self) -> impl Iterator<Item = (&str, String)> {
        let ids = self.0.iter().filter(|(symbol, _)| symbol.nature() != Nature::Token);
        ids.map(|(symbol, id)| (symbol.kind(), id.to_string())).sorted()
    }

    pub fn symbols(&self) -> Vec<Symbol> {
        self.0.keys().cloned().collect()
    }

    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Id> {
        self.0.iter().filter(move |(symbol, _)| symbol.is_id_of(kind)).map(|(_, id)| id)
    }

    /// These ids, with the symbol `text` bound to `id`. `None` if `id` is neither a number nor a
    /// non-empty string, or if it must be unique and is already taken.
    pub(super) fn with(&self, text: &str, id: Id) -> Option<Self> {
        let symbol = Symbol::parse(text)?;
        let is_id = match &id {
            Id::Json(Value::String(text)) | Id::Text(text) => !text.is_empty(),
            Id::Json(other) => other.is_number(),
        };
        let is_taken = || self.of_kind(symbol.kind()).any(|taken| taken.equals(&id));
        if !is_id || (symbol.nature() == Nature::Unique && is_taken()) {
            return None;
        }
        let mut ids = self.clone();
        Arc::make_mut(&mut ids.0).insert(symbol, id);
        Some(ids)
    }
}
