//! Holds the API's conventions, which OpenAPI cannot express and `deployment.yaml` does: how to turn
//! pages, which operations only read, and which show their result late.

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Contract, Deployment, Operation};
use crate::call::Call;

/// How one read splits its list into pages: an entry under `pages` in `deployment.yaml`.
#[derive(Debug, Deserialize)]
pub struct Pages {
    /// A JSON pointer to the list within a page's body.
    pub items: String,
    next: Option<String>,
    cursor: Option<String>,
    offset: Option<String>,
    number: Option<String>,
    first: Option<usize>,
    /// Where an answer has the number of items on all pages: a JSON pointer, or a header.
    pub total: Option<String>,
    /// Arguments that are added to every request, such as a small page size.
    #[serde(default)]
    pub with: Map<String, Value>,
}

/// How one page leads to the next.
pub enum Turn<'a> {
    /// The answer has the next page's URL at this place, which is a JSON pointer or a header.
    Link(&'a str),
    /// The answer has a cursor at `place`, which the next request sends as `parameter`.
    Cursor {
        place: &'a str,
        parameter: &'a str,
    },
    /// This parameter is the number of items so far.
    Offset(&'a str),
    Number {
        parameter: &'a str,
        first: usize,
    },
}

impl Deployment {
    /// How the gate pages through the answer to `call`, if it does.
    pub fn pages_of(&self, call: &Call) -> Option<&Pages> {
        self.pages
            .get(&*call.operation)
            .filter(|_| call.alteration.is_none() || call.is_refusable())
    }
}

impl Pages {
    /// The request for the first page of `call`.
    pub fn first_page(&self, call: &Call) -> Call {
        let mut first = call.clone();
        for (key, value) in self.with.iter().filter(|(key, _)| call.arguments.get(key).is_none()) {
            first.arguments.set(key, Some(value.clone().into()));
        }
        first
    }

    /// The parameter that the gate turns pages with.
    pub fn parameter(&self) -> Option<&String> {
        [&self.cursor, &self.offset, &self.number].into_iter().flatten().next()
    }

    pub fn turn(&self) -> Turn<'_> {
        match (&self.next, &self.cursor, &self.offset) {
            (Some(place), Some(parameter), _) => Turn::Cursor { place, parameter },
            (Some(place), None, _) => Turn::Link(place),
            (None, _, Some(parameter)) => Turn::Offset(parameter),
            (None, _, None) => Turn::Number {
                parameter: self.number.as_deref().unwrap_or_default(),
                first: self.first.unwrap_or(1),
            },
        }
    }
}

impl Contract {
    /// Checks that `reads`, `delayed` and `pages` fit the API's operations.
    pub(super) fn check_conventions(&self, source: &Source) -> Result<(), BadInput> {
        let deployment = &self.deployment;
        let operation = |pointer: &str, name: &str| self.operation_at(source, pointer, name);
        for name in &deployment.reads {
            operation("/reads", name)?;
        }
        for name in deployment.delayed.keys() {
            let pointer = format!("/delayed/{name}");
            if operation(&pointer, name)?.is_read {
                return Err(source.error_at(
                    &pointer,
                    "this is a read, and `delayed` lists only writes",
                    "name the write operation whose effect shows up late",
                ));
            }
        }
        for (name, pages) in &deployment.pages {
            let pointer = format!("/pages/{name}");
            let read = operation(&pointer, name)?;
            if !read.is_read {
                return Err(source.error_at(
                    &pointer,
                    "only a read has pages, and this operation counts as a write",
                    "if it changes nothing, list it under `reads`",
                ));
            }
            let keys = pages.parameter().into_iter();
            keys.chain(pages.with.keys())
                .try_for_each(|key| read.input_at(source, &pointer, key))?;
        }
        Ok(())
    }

    /// The operation that the value at `pointer` names.
    pub(super) fn operation_at(
        &self,
        source: &Source,
        pointer: &str,
        name: &str,
    ) -> Result<&Operation, BadInput> {
        self.api.operations.get(name).ok_or_else(|| {
            let problem = format!("the API has no operation `{name}`");
            source.error_at(pointer, problem, suggest(name, self.api.operations.keys()))
        })
    }
}

impl Operation {
    /// Checks that the value at `pointer` names one of its inputs.
    pub(super) fn input_at(
        &self,
        source: &Source,
        pointer: &str,
        key: &str,
    ) -> Result<(), BadInput> {
        self.input(key).map(drop).ok_or_else(|| {
            let remedy = suggest(key, self.inputs.iter().map(|it| &it.key));
            source.error_at(pointer, format!("this operation has no input `{key}`"), remedy)
        })
    }
}
