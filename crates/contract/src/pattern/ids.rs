//! Keeps track of which real id each symbol stands for, as the app reveals them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::equal;
use crate::call::Symbol;

/// The ids that the app has chosen so far, by symbol: `<hold:3>` may be bound to `"h_81"`.
///
/// Two ids of one kind are never equal, unless their symbols allow it with `~`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ids(Arc<BTreeMap<String, Id>>);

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

fn spelt(value: &Value) -> String {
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

impl Ids {
    pub fn get(&self, symbol: &str) -> Option<&Id> {
        self.0.get(symbol)
    }

    /// Keeps only the symbols that `other` binds to the same id.
    pub fn shared_with(mut self, other: &Self) -> Self {
        if self != *other {
            Arc::make_mut(&mut self.0).retain(|symbol, id| other.get(symbol) == Some(id));
        }
        self
    }

    /// Each id with its kind, sorted, and without the symbol that it is bound to.
    pub fn chosen(&self) -> impl Iterator<Item = (Option<&str>, String)> {
        self.0
            .iter()
            .map(|(text, id)| (Symbol::parse(text).map(|s| s.kind), id.to_string()))
            .sorted()
    }

    pub fn symbols(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Id> {
        let is_kind = move |text: &str| Symbol::parse(text).is_some_and(|s| s.kind == kind);
        self.0.iter().filter(move |(text, _)| is_kind(text)).map(|(_, id)| id)
    }

    /// These ids, with the symbol `text` bound to `id`. `None` if `id` is neither a number nor a
    /// non-empty string, or if it must be unique and is already taken.
    pub(super) fn with(&self, text: &str, id: Id) -> Option<Self> {
        let symbol = Symbol::parse(text)?;
        let is_id = match &id {
            Id::Json(Value::String(text)) | Id::Text(text) => !text.is_empty(),
            Id::Json(other) => other.is_number(),
        };
        if !is_id || (symbol.is_unique && self.of_kind(symbol.kind).any(|taken| taken.equals(&id)))
        {
            return None;
        }
        let mut ids = self.clone();
        Arc::make_mut(&mut ids.0).insert(text.to_owned(), id);
        Some(ids)
    }
}
