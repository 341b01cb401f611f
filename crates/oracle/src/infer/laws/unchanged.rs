//! The laws that say that a request changes nothing: a refused one, a repeated one, or another tenant's.

use std::collections::BTreeSet;

use blindgate_contract::Law;
use itertools::Itertools;

use super::{Moment, Ruling, isolation, short, writes};
use crate::infer::bodies::{differences, stable};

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
            short(it.before),
            short(it.after)
        )
    });
    Ruling::on(then.latest, law, breach)
}
