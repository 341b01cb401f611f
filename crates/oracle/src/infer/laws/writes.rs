//! The laws on what a write does to the thing that it names.

use std::collections::BTreeSet;

use blindgate_base::text::clip;
use blindgate_contract::call::RequestEdit;
use blindgate_contract::{Input, Law, Location, Operation};
use serde_json::Value;

use super::{Moment, Ruling, against};
use crate::infer::bodies::{Thing, are_alike, is_bookkeeping, is_scalar, spelt, stable};
use crate::infer::history::{Entry, is_choice, writable};
use crate::infer::links;

/// The header with which a client marks a request as the repeat of an earlier one.
pub fn key_header(operation: &Operation) -> Option<&Input> {
    operation
        .inputs
        .iter()
        .find(|it| it.location == Location::Header && it.name.to_lowercase().contains("idempoten"))
}

/// The header with which a client names the version that its write is meant for.
pub fn match_header(operation: &Operation) -> Option<&Input> {
    let is_it =
        |it: &&Input| it.location == Location::Header && it.name.eq_ignore_ascii_case("if-match");
    operation.inputs.iter().find(is_it)
}

/// The last write, if the latest entry reads the thing that it wrote, and comes from the same caller.
fn write_of_this<'h, 'a>(now: Moment<'h, 'a>) -> Option<Moment<'h, 'a>> {
    let (then, read) = (now.last_write()?, now.latest);
    let write = then.latest;
    let is_it = match links::is_creation(write.operation) {
        true => links::last_parameter(read.operation).is_some_and(|last| {
            let label = last.argument(&read.call.arguments).and_then(|it| it.as_id()?.label());
            label == Some(write.call.label) && holds(write, read)
        }),
        false => read.address() == write.address(),
    };
    (is_it && read.operation.method == "GET" && read.call.who == write.call.who).then_some(then)
}

/// Whether the path of `one` is that of `collection`, and one id more.
fn holds(collection: &Entry<'_>, one: &Entry<'_>) -> bool {
    one.address().rsplit_once('/').is_some_and(|it| it.0 == collection.address())
}

/// The thing as it read before the write at `then`, and as it reads `now`.
fn before_and_after<'h>(
    then: Moment<'h, '_>,
    now: Moment<'h, '_>,
) -> Option<(&'h Thing, &'h Thing)> {
    Some((then.read_before(now.latest)?.thing()?, now.latest.thing()?))
}

/// An app may trim, round or override what it is sent, so the answer to the write says what was written.
pub fn reads_back(now: Moment<'_, '_>) -> Option<Ruling> {
    let then = write_of_this(now).filter(|it| it.latest.operation.method != "DELETE")?;
    let (write, read) = (then.latest, now.latest);
    if read.status() == 404 && links::is_creation(write.operation) {
        return Ruling::on(write, Law::ReadsBack, Some(format!("{} gets 404", read.call)));
    }
    let (shown, sent) = (read.thing()?, write.sent());
    let is_compared = |(name, value): &(&String, &Value)| {
        shown.contains_key(*name)
            && !is_bookkeeping(name, value)
            && !name.to_lowercase().contains("password")
    };
    let mut fields = sent.iter().filter(is_compared).peekable();
    fields.peek()?;
    let breach = fields.find_map(|(name, value)| {
        let (shown, answered) = (&shown[name], write.thing().and_then(|it| it.get(name)));
        let is_as_sent = !is_scalar(value) || !is_scalar(shown) || are_alike(value, shown);
        // Nothing forbids an app to show a list in more detail in one answer than in another.
        let is_lost = answered.is_some_and(|it| match (it, shown) {
            (Value::Array(one), Value::Array(other)) => one.len() != other.len(),
            _ => !is_as_sent && is_scalar(it) && !are_alike(it, shown),
        });
        let is_dropped = answered.is_none() && shown.is_null() && !is_as_sent;
        (is_lost || is_dropped).then(|| {
            format!(
                "`{name}` was written as {}, and {} shows {}",
                against(answered.filter(|_| is_lost).unwrap_or(value), shown),
                read.call.operation,
                against(shown, answered.filter(|_| is_lost).unwrap_or(value))
            )
        })
    });
    Ruling::on(write, Law::ReadsBack, breach)
}

pub fn patch_keeps_the_rest(now: Moment<'_, '_>) -> Option<Ruling> {
    let then = write_of_this(now).filter(|it| it.latest.operation.method == "PATCH")?;
    let ((before, after), patch) = (before_and_after(then, now)?, then.latest);
    let (sent, keys) = (patch.sent(), now.history.links.keys(patch.operation));
    // A change of state may clear other fields, as `done: false` does with `done_on`.
    let is_switch = |(name, value): (&String, &Value)| {
        value.is_boolean() || links::stem(name).is_some() || is_choice(patch.operation, name)
    };
    if sent.iter().any(is_switch) {
        return None;
    }
    let is_kept = |name: &String| {
        !sent.contains_key(name)
            && !keys.clone().any(|it| it.is_field(name))
            && before.get(name).is_some_and(|it| is_scalar(it) && !is_bookkeeping(name, it))
    };
    let mut others = writable(patch.operation).into_iter().filter(is_kept).peekable();
    others.peek()?;
    let breach = others.find_map(|name| {
        let (old, new) = (&before[&name], after.get(&name).unwrap_or(&Value::Null));
        // One field may set another, as a title does a slug.
        let is_lost = old != new && (new.is_null() || new == "");
        is_lost.then(|| {
            format!(
                "`{name}` was not sent, and went from {} to {}",
                against(old, new),
                against(new, old)
            )
        })
    });
    Ruling::on(patch, Law::PatchKeepsTheRest, breach)
}

pub fn read_only(now: Moment<'_, '_>) -> Option<Ruling> {
    let then = write_of_this(now)?;
    let Some(RequestEdit::Add(_, added)) = then.latest.call.edit() else { return None };
    let (before, after) = before_and_after(then, now)?;
    let breach = added.iter().find_map(|(name, value)| {
        let (old, new) = (before.get(name)?, after.get(name)?);
        (!are_alike(old, value) && are_alike(new, value))
            .then(|| format!("`{name}` went from {} to {}", against(old, new), against(new, old)))
    });
    Ruling::on(then.latest, Law::ReadOnly, breach)
}

/// An app may go on showing what was deleted, if it marks it as such in any way.
pub fn deleted_is_gone(now: Moment<'_, '_>) -> Option<Ruling> {
    let then = now.last_write().filter(|it| it.latest.operation.method == "DELETE")?;
    let (delete, latest) = (then.latest, now.latest);
    let (last, is_same_thing) =
        (links::last_parameter(delete.operation)?, latest.address() == delete.address());
    // A DELETE may also put a default back, where nothing was made.
    let label = last.argument(&delete.call.arguments)?.as_id()?.label()?;
    now.earlier.iter().find(|it| {
        it.call.label == label && links::is_creation(it.operation) && it.resource == delete.resource
    })?;
    let is_still_there = if is_same_thing && latest.operation.method == "PATCH" {
        now.quiet().find(|it| {
            it.operation.is_read && it.address() == delete.address() && it.is_refused()
        })?;
        latest.has_succeeded() && latest.status() != 201
    } else if is_same_thing && latest.operation.is_read {
        let before = then.read_before(latest)?;
        latest.has_succeeded() && latest.body().is_some() && latest.body() == before.body()
    } else if holds(latest, delete) {
        let (key, id) = (
            now.history.links.key(last.argument(&delete.call.arguments)?.as_id()?.kind())?,
            spelt(delete.argument(last)?),
        );
        let before = then.read_before(latest)?.items()?;
        let item = before.into_iter().find(|it| key.of(it).map(spelt).as_ref() == Some(&id))?;
        latest.items()?.contains(&item)
    } else {
        return None;
    };
    let breach = is_still_there.then(|| {
        format!(
            "{} still gets {}",
            latest.call,
            latest.response.as_ref().map(ToString::to_string).unwrap_or_default()
        )
    });
    Ruling::on(delete, Law::DeletedIsGone, breach)
}

pub fn idempotency_key(now: Moment<'_, '_>) -> Option<Ruling> {
    let again = now.latest;
    again.argument(key_header(again.operation)?).filter(|_| again.has_succeeded())?;
    let first = now.last_write().map(|it| it.latest).filter(|it| it.is_same_request(again))?;
    let key = now.history.links.keys(again.operation).find(|it| first.made(it).is_some())?;
    let [one, other] = [first, again].map(|it| it.made(key).map(|it| it.text()));
    let [old, new] =
        [first, again].map(|it| stable(it.body().unwrap_or(&Value::Null), &BTreeSet::new()));
    Ruling::on(
        again,
        Law::IdempotencyKey,
        (one != other?.into())
            .then(|| format!("first {}, and then {}", against(&old, &new), against(&new, &old))),
    )
}

/// HTTP lets a write with a stale ETag succeed if its change has been made already, so it must ask for another.
pub fn stale_etag(now: Moment<'_, '_>) -> Option<Ruling> {
    let write = Some(now.latest).filter(|it| !it.operation.is_read)?;
    let sent = write.argument(match_header(write.operation)?)?.as_str()?;
    let tag = |it: &Entry<'_>| {
        it.etag().filter(|_| it.operation.is_read && it.address() == write.address())
    };
    let current = now.quiet().find_map(tag).filter(|it| it != sent)?;
    let then = now.last_write().filter(|it| it.latest.address() == write.address())?;
    then.quiet().find_map(tag).filter(|it| it == sent && then.latest.sent() != write.sent())?;
    let breach = write.has_succeeded().then(|| {
        format!(
            "{} for {}, though the ETag was {} by then",
            write.status(),
            clip(sent, 80),
            clip(&current, 80)
        )
    });
    Ruling::on(write, Law::StaleEtag, breach)
}
