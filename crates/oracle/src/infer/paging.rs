//! Tells by their usual names which parameters of a list turn its pages.

use blindgate_contract::{Input, Location, Operation};
use heck::ToSnakeCase;
use serde_json::Value;

const SIZES: [&str; 7] =
    ["limit", "size", "page_size", "per_page", "take", "items_per_page", "max_results"];
const CURSORS: [&str; 4] = ["cursor", "page_token", "next_token", "next_cursor"];
const NEXT_CURSORS: [&str; 4] = ["next_cursor", "next_page_token", "next_token", "cursor"];

/// The kind of the symbols that stand for cursors.
pub const CURSOR: &str = "cursor";

/// How the pages of one list are asked for.
pub struct Paging<'a> {
    pub size: &'a Input,
    /// The parameter that says where a page begins.
    pub position: &'a Input,
    pub turn: Turn,
}

/// What the position of a page is.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Cursor,
    Offset,
    Number { first: i64 },
}

fn parameter<'a>(operation: &'a Operation, names: &[&str]) -> Option<&'a Input> {
    let is_it =
        |it: &&Input| it.location == Location::Query && names.contains(&&*it.name.to_snake_case());
    operation.inputs.iter().find(is_it)
}

/// The parameter for the size of a page.
pub fn size(operation: &Operation) -> Option<&Input> {
    parameter(operation, &SIZES)
}

/// Whether the parameter has to do with pages, and so is no filter.
pub fn is_paging(input: &Input) -> bool {
    let others = ["offset", "skip", "page", "page_number"];
    SIZES.iter().chain(&CURSORS).chain(&others).any(|it| *it == input.name.to_snake_case())
}

impl<'a> Paging<'a> {
    pub fn of(operation: &'a Operation) -> Option<Self> {
        let numbered = || {
            let input = parameter(operation, &["page", "page_number"])?;
            // Without a default, nothing says whether the first page is 0 or 1.
            Some((input, Turn::Number { first: input.shape.whole("default")? }))
        };
        let (position, turn) = (parameter(operation, &CURSORS).zip(Some(Turn::Cursor)))
            .or(parameter(operation, &["offset", "skip"]).zip(Some(Turn::Offset)))
            .or_else(numbered)?;
        Some(Self { size: size(operation)?, position, turn })
    }

    /// The position of the page after `pages` pages of `size`, unless that is a cursor.
    pub fn after(&self, pages: usize, size: i64) -> Option<i64> {
        match self.turn {
            Turn::Cursor => None,
            Turn::Offset => Some(pages as i64 * size),
            Turn::Number { first } => Some(first.saturating_add(pages as i64)),
        }
    }
}

/// The cursor of the next page, at the top of `body` or one object below.
pub fn next_cursor(body: &Value) -> Option<&Value> {
    let top = body.as_object()?;
    let fields = || top.iter().chain(top.values().filter_map(Value::as_object).flatten());
    let found =
        NEXT_CURSORS.iter().find_map(|name| fields().find(|it| it.0.to_snake_case() == *name))?;
    Some(found.1).filter(|it| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty()))
}
