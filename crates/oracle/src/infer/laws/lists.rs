//! The laws on lists: their items, their pages and their filters.

use std::collections::BTreeSet;

use blindgate_base::text::clip;
use blindgate_contract::{Law, Location};
use itertools::Itertools;
use serde_json::Value;

use super::{Moment, Ruling, short};
use crate::infer::bodies::{Thing, are_alike, is_bookkeeping, is_scalar, spelt};
use crate::infer::history::Entry;
use crate::infer::links;
use crate::infer::paging::{self, Paging, Turn};

/// A list with no parameter for its size is taken to be whole if it has fewer items than this.
const USUAL_PAGE: i64 = 10;

/// The id of each item.
fn ids(now: Moment<'_, '_>, list: &Entry<'_>) -> Option<Vec<String>> {
    let items = list.items()?;
    now.history
        .links
        .keys(list.operation)
        .find_map(|key| items.iter().map(|it| key.of(it).map(spelt)).collect())
}

/// The ids of a list that has no further page.
fn whole(now: Moment<'_, '_>, list: &Entry<'_>) -> Option<BTreeSet<String>> {
    let size = paging::size(list.operation)
        .and_then(|it| list.argument(it)?.as_i64())
        .unwrap_or(USUAL_PAGE);
    let ids = ids(now, list).filter(|it| {
        (it.len() as i64) < size && list.body().and_then(paging::next_cursor).is_none()
    })?;
    Some(ids.into_iter().collect())
}

/// The list that the latest one's caller got with these arguments, since the last change.
fn asked<'h, 'a>(now: Moment<'h, 'a>, is_it: impl Fn(&Thing) -> bool) -> Option<&'h Entry<'a>> {
    let call = &now.latest.call;
    now.quiet().find(|it| {
        (&it.call.operation, &it.call.who) == (&call.operation, &call.who) && is_it(&it.arguments)
    })
}

fn without(arguments: &Thing, keys: &[&String]) -> Thing {
    arguments
        .iter()
        .filter(|it| !keys.contains(&it.0))
        .map(|(key, it)| (key.clone(), it.clone()))
        .collect()
}

fn listed<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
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
    let written: BTreeSet<_> =
        now.earlier.iter().flat_map(|it| it.sent().into_iter().map(|it| it.0)).collect();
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
            short(one),
            short(other),
            read.call.operation
        )
    });
    Ruling::on(list, Law::ListAgrees, breach)
}

pub fn pages(now: Moment<'_, '_>) -> Option<Ruling> {
    let (latest, paging) = (now.latest, Paging::of(now.latest.operation)?);
    let (size, position) = (latest.argument(paging.size)?.as_i64()?, &paging.position.own_key);
    let rest = without(&latest.arguments, &[position]);
    // Walks from the first page to the latest one.
    let (mut walk, mut next) = (Vec::new(), None);
    let mut seen = Vec::new();
    loop {
        let is_next =
            |it: &Thing| it.get(position) == next.as_ref() && without(it, &[position]) == rest;
        let is_latest = is_next(&latest.arguments);
        let page = if is_latest { latest } else { asked(now, is_next)? };
        // An app may raise a size that is too small for it.
        let own = ids(now, page).filter(|it| it.len() as i64 <= size)?;
        // Past the last page, some apps answer with that page again.
        if matches!(paging.turn, Turn::Number { .. })
            && walk.len() > 1
            && walk.last() == Some(&listed(&own))
        {
            return None;
        }
        seen.extend(own.clone());
        walk.push(listed(&own));
        next = match paging.after(walk.len(), size) {
            Some(position) => (own.len() as i64 == size).then(|| position.into()),
            None => page.body().and_then(paging::next_cursor).cloned(),
        };
        if is_latest || walk.len() > now.earlier.len() {
            break;
        }
        next.as_ref()?;
    }
    let (walk, base) = (walk.join(" "), without(&rest, &[&paging.size.own_key]));
    if let Some(id) = seen.iter().duplicates().next() {
        return Ruling::on(
            latest,
            Law::Pages,
            Some(format!("{} comes twice in the pages {walk}", clip(id, 60))),
        );
    }
    let is_large = |it: &Thing| {
        it.get(&paging.size.own_key).and_then(Value::as_i64) > Some(size)
            && without(it, &[&paging.size.own_key]) == base
    };
    let all =
        whole(now, asked(now, is_large)?).filter(|it| next.is_none() && it.len() as i64 > size)?;
    // A cursor that stands where the gate does not look is no end of the list.
    if paging.turn == Turn::Cursor && latest.argument(paging.position).is_none() {
        return None;
    }
    let breach = all
        .iter()
        .any(|it| !seen.contains(it))
        .then(|| format!("the pages {walk}, and in one page {}", listed(&all)));
    Ruling::on(latest, Law::Pages, breach)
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
