//! The laws on lists: their items, their filters and their order.

use std::collections::BTreeSet;

use blindgate_base::text::clip;
use blindgate_contract::{Input, Law, Location, Operation, pattern};
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::Value;

use super::{Moment, Ruling, against};
use crate::infer::bodies::{Thing, are_alike, is_bookkeeping, is_scalar, spelt};
use crate::infer::history::{Entry, field_shape, is_choice};
use crate::infer::links;
use crate::infer::paging;

/// A list with no parameter for its size is taken to be whole if it has fewer items than this.
const USUAL_PAGE: i64 = 10;

/// The id of each item.
pub fn ids(now: Moment<'_, '_>, list: &Entry<'_>) -> Option<Vec<String>> {
    let items = list.items()?;
    now.history
        .links
        .keys(list.operation)
        .find_map(|key| items.iter().map(|it| key.of(it).map(spelt)).collect())
}

/// The ids of a list that has no further page.
pub fn whole(now: Moment<'_, '_>, list: &Entry<'_>) -> Option<BTreeSet<String>> {
    let size = paging::size(list.operation)
        .and_then(|it| list.argument(it)?.as_i64())
        .unwrap_or(USUAL_PAGE);
    let ids = ids(now, list).filter(|it| {
        (it.len() as i64) < size && list.body().and_then(paging::next_cursor).is_none()
    })?;
    Some(ids.into_iter().collect())
}

/// The list that the latest one's caller got with these arguments, since the last change.
pub fn asked<'h, 'a>(now: Moment<'h, 'a>, is_it: impl Fn(&Thing) -> bool) -> Option<&'h Entry<'a>> {
    let call = &now.latest.call;
    now.quiet().find(|it| {
        (&it.call.operation, &it.call.who) == (&call.operation, &call.who) && is_it(&it.arguments)
    })
}

pub fn without(arguments: &Thing, keys: &[&String]) -> Thing {
    arguments
        .iter()
        .filter(|it| !keys.contains(&it.0))
        .map(|(key, it)| (key.clone(), it.clone()))
        .collect()
}

pub fn listed<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    clip(&format!("[{}]", ids.into_iter().join(", ")), 90)
}

/// Only fields that a write has sent are compared, since others may change with each read.
pub fn agree_with_reads(now: Moment<'_, '_>) -> Option<Ruling> {
    let read = Some(now.latest).filter(|it| it.operation.is_read)?;
    let last = links::last_parameter(read.operation)?;
    let (key, id) = (
        now.history.links.key(last.argument(&read.call.arguments)?.as_id()?.kind())?,
        spelt(read.argument(last)?),
    );
    let list = now.quiet().find(|it| {
        it.call.who == read.call.who
            && it.operation.is_read
            && format!("{}/{id}", it.address()) == read.address()
    })?;
    let (item, thing) = (
        list.items()?.into_iter().find(|it| key.of(it).map(spelt).as_ref() == Some(&id))?,
        read.thing()?,
    );
    let written = now.written();
    // A list may leave a field empty, and load it only for a single read.
    let is_compared = |(name, it): &(&String, &Value)| {
        written.contains(*name)
            && is_scalar(it)
            && !it.is_null()
            && *it != ""
            && !is_bookkeeping(name, it)
    };
    let mut pairs = item
        .iter()
        .filter(is_compared)
        .filter_map(|(name, it)| Some((name, it, thing.get(name).filter(|it| is_scalar(it))?)))
        .peekable();
    pairs.peek()?;
    let breach = pairs.find(|(_, one, other)| !are_alike(one, other)).map(|(name, one, other)| {
        format!(
            "`{name}` is {} in the list, and {} in {}",
            against(one, other),
            against(other, one),
            read.call.operation
        )
    });
    Ruling::on(list, Law::ListAgrees, breach)
}

/// A parameter counts as a filter only if it leaves out some items of the whole list, and adds none.
pub fn filters(now: Moment<'_, '_>) -> Option<Ruling> {
    let latest = now.latest;
    let inputs = latest
        .operation
        .inputs
        .iter()
        .filter(|it| it.location == Location::Query && !it.required && !paging::is_paging(it));
    let (one, other) =
        inputs.filter(|it| latest.argument(it).is_some()).map(|it| &it.own_key).collect_tuple()?;
    let lacking =
        |keys: &[&String]| whole(now, asked(now, |it| *it == without(&latest.arguments, keys))?);
    let (all, both) = (lacking(&[one, other])?, whole(now, latest)?);
    // A number that names no field may be a page's size or start under another name.
    let fields = asked(now, |it| *it == without(&latest.arguments, &[one, other]))?
        .items()?
        .first()?
        .keys()
        .collect_vec();
    let is_filter = |key: &&String| {
        !latest.arguments[*key].is_number()
            || links::stem(key).is_some()
            || fields.iter().any(|it| key.contains(*it))
    };
    if ![one, other].iter().all(is_filter) {
        return None;
    }
    let narrowed = |keys| lacking(keys).filter(|it| it.is_subset(&all) && *it != all);
    let (first, second) = (narrowed(&[other])?, narrowed(&[one])?);
    let breach = (both != &first & &second).then(|| {
        format!(
            "`{one}` gives {}, `{other}` gives {}, and both give {}",
            listed(&first),
            listed(&second),
            listed(&both)
        )
    });
    Ruling::on(latest, Law::Filters, breach)
}

fn listing<'a>(operation: &'a Operation, names: &[&str], is_direction: bool) -> Option<&'a Input> {
    operation.inputs.iter().find(|it| {
        let shape = it.shape.without_null();
        let values = shape.keyword("enum").as_array();
        it.location == Location::Query
            && names.contains(&&*it.name.to_snake_case())
            && values.is_some_and(|all| {
                all.iter().all(|it| descends(&spelt(it)).is_some()) == is_direction
            })
    })
}

/// The parameter that lists the fields to sort by.
pub fn sort_parameter(operation: &Operation) -> Option<&Input> {
    listing(operation, &["sort", "sort_by", "order_by", "ordering", "order", "sort_field"], false)
}

/// The parameter that takes `asc` or `desc`.
pub fn direction_parameter(operation: &Operation) -> Option<&Input> {
    listing(
        operation,
        &["order", "direction", "dir", "sort_order", "sort_dir", "sort_direction"],
        true,
    )
}

fn descends(word: &str) -> Option<bool> {
    match &*word.to_lowercase() {
        "asc" | "ascending" => Some(false),
        "desc" | "descending" => Some(true),
        _ => None,
    }
}

/// Compares only what any collation orders alike, and only items with the same flags, since pinned ones may come first.
/// With no direction named, either will do.
pub fn sorted(now: Moment<'_, '_>) -> Option<Ruling> {
    let list = now.latest;
    let asked = list.argument(sort_parameter(list.operation)?)?.as_str()?;
    let suffixed =
        asked.rsplit_once([':', ',', '_', '.', ' ']).and_then(|it| Some((it.0, descends(it.1)?)));
    let (field, is_descending) = match asked.strip_prefix('-').map(|it| (it, true)).or(suffixed) {
        Some((field, is_descending)) => (field, Some(is_descending)),
        None => {
            let direction = direction_parameter(list.operation).and_then(|it| list.argument(it));
            (asked, direction.and_then(|it| descends(it.as_str()?)))
        }
    };
    let maker = now
        .earlier
        .iter()
        .find(|it| it.resource == list.resource && field_shape(it.operation, field).is_some());
    let is_plain_text = |text: &str| {
        maker.is_some_and(|it| !is_choice(it.operation, field))
            && (text.bytes().all(|it| it.is_ascii_lowercase())
                || text.parse::<jiff::civil::Date>().is_ok())
    };
    let flags = |item: &Thing| item.values().filter_map(Value::as_bool).collect_vec();
    let values = list.items()?.into_iter().filter_map(|item| {
        let value = item
            .get(field)
            .filter(|it| it.is_number() || it.as_str().is_some_and(is_plain_text))?;
        Some((flags(item), value))
    });
    let groups = values.into_group_map().into_iter().sorted_by_key(|it| it.0.clone());
    let mut groups = groups.map(|it| it.1).filter(|it| !it.iter().all_equal()).peekable();
    groups.peek()?;
    let runs = |values: &[&Value], is_descending: bool| {
        values.is_sorted_by(|one, other| {
            let order = one
                .as_str()
                .zip(other.as_str())
                .map_or(pattern::order(one, other), |(one, other)| one.cmp(other));
            if is_descending { order.is_ge() } else { order.is_le() }
        })
    };
    let is_sorted = |values: &[&Value]| {
        [false, true]
            .into_iter()
            .filter(|it| is_descending.is_none_or(|asked| asked == *it))
            .any(|it| runs(values, it))
    };
    let breach = groups
        .find(|it| !is_sorted(it))
        .map(|it| format!("`{field}` runs {}", clip(&it.iter().join(", "), 200)));
    Ruling::on(list, Law::Sorted, breach)
}
