//! The laws that say that a request changes nothing: a read, a refused or repeated write, or another tenant's.

use std::collections::BTreeSet;

use blindgate_contract::Law;
use itertools::Itertools;

use super::{Moment, Ruling, against, isolation, lists, short, writes};
use crate::infer::bodies::{differences, stable};
use crate::infer::history::is_choice;

/// The law by which the write at `then` may change nothing that `reader` sees, if there is one.
fn law_against_change(then: Moment<'_, '_>, now: Moment<'_, '_>) -> Option<Law> {
    let write = then.latest;
    if !isolation::foreign(then).is_empty() && isolation::are_apart(now, write, now.latest) {
        return Some(Law::Isolation);
    } else if write.is_refused() {
        return Some(Law::RefusalChangesNothing);
    }
    then.last_write().filter(|it| it.latest.is_same_request(write) && write.has_succeeded())?;
    match write.operation.method.as_str() {
        // A log of revisions or events may well grow.
        _ if now.latest.resource != write.resource => None,
        "PUT" | "DELETE" => Some(Law::Repeatable),
        _ => write.argument(writes::key_header(write.operation)?).map(|_| Law::IdempotencyKey),
    }
}

/// Compares a read with the same read before the latest write. What differs between two reads before that
/// write changes by itself, as a count of views does, and is left out.
pub fn by_what_should_change_nothing(now: Moment<'_, '_>) -> Option<Ruling> {
    let read = Some(now.latest).filter(|it| it.operation.is_read)?;
    let at = now.earlier.iter().rposition(|it| !it.operation.is_read)?;
    let then = Moment { earlier: &now.earlier[..at], latest: &now.earlier[at], ..now };
    let law = law_against_change(then, now)?;
    let same = then.quiet().filter(|it| it.is_same_request(read) && it.has_succeeded());
    let last = then
        .earlier
        .iter()
        .rev()
        .take_while(|it| it.operation.is_read)
        .find(|it| it.is_same_request(read))?;
    let (second, first) = same.collect_vec().into_iter().rev().take(2).collect_tuple()?;
    let [first, second, before] =
        [first.body()?, second.body()?, last.body()?].map(|it| stable(it, &BTreeSet::new()));
    let varying: BTreeSet<_> =
        differences("", &first, &second).iter().map(|it| it.field.to_owned()).collect();
    if varying.contains("") {
        return None;
    } else if read.status() == 404 {
        return Ruling::on(then.latest, law, Some(format!("afterwards {} gets 404", read.call)));
    }
    let [before, after] = [&before, read.body()?].map(|it| stable(it, &varying));
    let breach = differences("", &before, &after).first().map(|it| {
        let place =
            if it.field.is_empty() { "the answer".to_owned() } else { format!("`{}`", it.field) };
        format!(
            "in {}, {place} went from {} to {}",
            read.call.operation,
            against(it.before, it.after),
            against(it.after, it.before)
        )
    });
    Some(Ruling { ignored: varying, ..Ruling::on(then.latest, law, breach)? })
}

/// Compares a read with the same read before others. Sound apps count views and mark things as seen, so only the
/// texts that were written count, and the things that were made.
pub fn by_reads(now: Moment<'_, '_>) -> Option<Ruling> {
    let read = Some(now.latest).filter(|it| it.operation.is_read)?;
    let reads = now.earlier.iter().rev().take_while(|it| it.operation.is_read).collect_vec();
    let at = reads.iter().position(|it| it.is_same_request(read) && it.has_succeeded())?;
    let (before, between) = (reads[at], &reads[..at]);
    let is_made = |id: &&String| {
        let keys = now.history.links.keys(read.operation);
        keys.cartesian_product(now.earlier).any(|(key, it)| {
            it.resource == read.resource && it.made(key).is_some_and(|it| it.text() == **id)
        })
    };
    let written = now.written();
    let is_free_text = |name: &str| {
        written.contains(name) && !now.earlier.iter().any(|it| is_choice(it.operation, name))
    };
    let breach = if read.status() == 404 && read.call.ids().next().is_some() {
        Some("it gets 404".to_owned())
    } else if read.items().is_some() {
        let (old, new) = (lists::whole(now, before)?, lists::whole(now, read)?);
        old.difference(&new)
            .find(is_made)
            .map(|it| format!("its item {} is gone", short(&it.as_str().into())))
    } else {
        let [old, new] = [before.body()?, read.body()?].map(|it| stable(it, &BTreeSet::new()));
        let changed = differences("", &old, &new);
        let lost = changed.iter().find(|it| {
            is_free_text(it.field)
                && now.earlier.iter().any(|write| {
                    write.sent().get(it.field) == Some(it.before) && it.before.is_string()
                })
        });
        lost.map(|it| {
            format!(
                "`{}` went from {} to {}",
                it.field,
                against(it.before, it.after),
                against(it.after, it.before)
            )
        })
    };
    let breach = breach.map(|it| format!("when {} comes again, {it}", read.call.operation));
    Ruling::on(between.iter().exactly_one().map_or(read, |it| it), Law::ReadChangesNothing, breach)
}
