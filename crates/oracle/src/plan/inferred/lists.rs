//! Writes the sequences about a list: several rows, and then its filters, its orders and its pages.

use blindgate_contract::Input;
use blindgate_contract::call::Call;
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::term::Term;
use itertools::Itertools;
use serde_json::Value;

use super::scene::{Calls, Scene};
use crate::infer::laws::{direction_parameter, sort_parameter};
use crate::infer::links;
use crate::infer::paging::{self, CURSOR, Paging};

/// How many things are made for a list.
const ROWS: usize = 5;
const LARGE_PAGE: i64 = 50;
const MAX_FILTERS: usize = 6;
const MAX_ORDERS: usize = 8;

fn with(base: &Call, more: &[&(String, Term)]) -> Call {
    let add = |all: blindgate_contract::term::Fields, (key, it): &&(String, Term)| {
        all.with(key, Some(it.clone()))
    };
    Call { arguments: more.iter().fold(base.arguments.clone(), add), ..base.clone() }
}

/// Adds one more row. What its body names is new if `is_fresh`, so that a filter on that has something to leave out.
fn add_row(scene: &mut Scene<'_>, maker: &str, is_fresh: bool) {
    let Some(mut made) = scene.known_call(maker) else { return };
    let named = scene.ids_in_body(&made);
    let is_taken =
        |id: &Symbol| id.kind() == "user" && scene.calls.iter().any(|it| *it.operation == *maker);
    if is_fresh || named.iter().any(is_taken) {
        named.iter().for_each(|it| scene.forget(it));
        made = scene.known_call(maker).unwrap_or(made);
    }
    scene.push(made);
}

/// Adds the pages of this `size`. With a `maker`, one more row is made after the first.
fn add_pages(scene: &mut Scene<'_>, first: &Call, size: i64, maker: Option<&str>) {
    let Some(paging) = Paging::of(scene.operation(&first.operation)) else { return };
    let mut label = scene.push(first.clone()).label;
    maker.inspect(|it| add_row(scene, it, false));
    for pages in 1..=(ROWS + 2).div_ceil(size as usize) {
        let cursor = Term::Id(Symbol::made(CURSOR, Nature::Unique, label, 1));
        let position = paging.after(pages, size).map_or(cursor, |it| Value::from(it).into());
        label = scene.push(with(first, &[&(paging.position.own_key.clone(), position)])).label;
    }
}

/// Each listed value of a parameter.
fn choices(input: Option<&Input>) -> Vec<(String, Term)> {
    let values = |it: &Input| {
        it.shape
            .without_null()
            .samples(MAX_ORDERS)
            .into_iter()
            .map(|value| (it.own_key.clone(), value.into()))
            .collect_vec()
    };
    input.map(values).unwrap_or_default()
}

pub(super) fn cases(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, operation) = (scene.clone(), scene.operation(&call.operation));
    let makers =
        scene.verifier.links.providers.get(&links::resource(operation)).into_iter().flatten();
    let mut makers =
        makers.filter(|it| !scene.operation(it).is_read && links::may_be_list(operation));
    let Some(maker) = makers.find(|it| scene.ways.contains_key(it.as_str())) else {
        return Vec::new();
    };
    (0..ROWS).for_each(|row| add_row(&mut scene, maker, row == 2));
    let sized = |size: i64| {
        let input = paging::size(operation)?;
        let size = size.min(input.shape.without_null().whole("maximum").unwrap_or(size));
        let argument = (input.own_key.clone(), Value::from(size).into());
        input.shape.allows(&size.into()).then(|| with(call, &[&argument]))
    };
    let is_filter =
        |it: &(String, Term)| operation.input(&it.0).is_some_and(|it| !paging::is_paging(it));
    let filters =
        scene.parameters(call).into_iter().filter(is_filter).take(MAX_FILTERS).collect_vec();
    let whole = sized(LARGE_PAGE).unwrap_or(call.clone());
    let combinations = (0..=2).flat_map(|count| filters.iter().combinations(count));
    scene.push_all(&combinations.map(|it| with(&whole, &it)).collect_vec());
    let directions = choices(direction_parameter(operation));
    for order in choices(sort_parameter(operation)) {
        scene.push(with(&whole, &[&order]));
        directions.iter().for_each(|it| _ = scene.push(with(&whole, &[&order, it])));
    }
    for (size, maker) in [(1, None), (2, None), (2, Some(maker.as_str()))] {
        sized(size).inspect(|first| add_pages(&mut scene, first, size, maker));
    }
    vec![scene.calls]
}
