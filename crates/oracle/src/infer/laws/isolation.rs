//! The law that keeps tenants apart.

use std::collections::BTreeSet;

use blindgate_contract::Law;
use blindgate_contract::symbol::Symbol;
use itertools::Itertools;

use super::{Moment, Ruling, short};
use crate::infer::bodies::{Thing, is_bookkeeping, spelt, stable};
use crate::infer::history::Entry;
use crate::infer::links;

fn tenant(now: Moment<'_, '_>, entry: &Entry<'_>) -> Option<usize> {
    now.history.contract.tenant_of(entry.call.who.name()?.as_str())
}

/// Whether the callers of two entries belong to different tenants.
pub fn are_apart(now: Moment<'_, '_>, one: &Entry<'_>, other: &Entry<'_>) -> bool {
    tenant(now, one).zip(tenant(now, other)).is_some_and(|(one, other)| one != other)
}

/// Whether what `entry` has made belongs to its caller's tenant. What anybody can make, such as an account, does not.
fn makes_own(now: Moment<'_, '_>, entry: &Entry<'_>) -> bool {
    links::is_creation(entry.operation)
        && entry.operation.needs_login
        && now.history.contract.demands(Law::Isolation, &entry.call.operation)
}

/// The ids in the latest request that name another tenant's things.
pub fn foreign<'h>(now: Moment<'h, '_>) -> Vec<&'h Symbol> {
    let (ids, latest) = (&now.history.ids, now.latest);
    let origin = |id: &Symbol| now.earlier.iter().find(|it| Some(it.call.label) == id.label());
    let is_foreign =
        |id: &Symbol| origin(id).is_some_and(|it| makes_own(now, it) && are_apart(now, it, latest));
    // Where things are numbered within their parent, the same number names one of the caller's own.
    let is_ambiguous = |id: &Symbol| {
        ids.iter().any(|(other, value)| {
            other.kind() == id.kind()
                && Some(value) == ids.get(id)
                && origin(other).is_none_or(|it| makes_own(now, it) && !are_apart(now, it, latest))
        })
    };
    latest.call.ids().filter(|it| is_foreign(it) && !is_ambiguous(it)).collect()
}

/// Some operations succeed whatever id they get. So a success is a breach only if the same request was refused
/// with ids that name nothing.
pub fn foreign_ids(now: Moment<'_, '_>) -> Option<Ruling> {
    let (latest, ids) = (now.latest, Some(foreign(now)).filter(|it| !it.is_empty())?);
    if latest.is_refused() {
        return Ruling::on(latest, Law::Isolation, None)
            .filter(|_| !matches!(latest.status(), 401 | 429));
    }
    let blank =
        latest.call.with_symbols(&|it| ids.contains(&it).then(|| Symbol::unknown(it.kind())));
    let control = now.earlier.iter().rfind(|it| it.call.labelled(0) == blank.labelled(0))?;
    let response = latest.response.as_ref().filter(|it| it.status < 300)?;
    let tells = |list: &Entry<'_>| list.items().is_some_and(|it| !it.is_empty());
    // An empty list tells nothing of another's things.
    let is_let_in = if latest.items().is_some() {
        tells(latest) && !tells(control)
    } else {
        control.is_refused()
    };
    let [own, usual] = [latest, control].map(|it| it.body().map(|it| stable(it, &BTreeSet::new())));
    if !is_let_in && latest.operation.is_read && latest.items().is_none() && own != usual {
        // It may only repeat the id, or tell of the thing.
        return None;
    }
    let breach = is_let_in.then(|| {
        format!("with {} of another tenant: {response}", ids.iter().unique().join(" and "))
    });
    Ruling::on(latest, Law::Isolation, breach)
}

/// An item is another tenant's if it has the id and the fields that its creation was answered with.
pub fn foreign_items(now: Moment<'_, '_>) -> Option<Ruling> {
    let (list, items) =
        (now.latest, now.latest.items().filter(|_| now.latest.operation.needs_login)?);
    let creations = now
        .earlier
        .iter()
        .filter(|it| it.resource == list.resource && it.has_succeeded() && makes_own(now, it));
    let (theirs, own): (Vec<_>, Vec<_>) = creations.partition(|it| are_apart(now, it, list));
    let key = now
        .history
        .links
        .keys(list.operation)
        .find(|key| theirs.iter().any(|it| it.made(key).is_some()))?;
    let own: BTreeSet<_> = own.iter().filter_map(|it| Some(it.made(key)?.text())).collect();
    let is_theirs = |item: &&Thing| {
        let id = key.of(item).map(spelt).filter(|it| !own.contains(it));
        theirs.iter().any(|made| {
            let fields = made.thing().cloned().unwrap_or_else(|| made.sent());
            let mut common = fields
                .iter()
                .filter(|(name, it)| !is_bookkeeping(name, it))
                .filter_map(|(name, it)| Some(item.get(name)? == it));
            id.is_some()
                && made.made(key).map(|it| it.text()) == id
                && common.all(|is_same| is_same)
        })
    };
    let breach = items
        .into_iter()
        .find(is_theirs)
        .map(|it| format!("the list has another tenant's {}", short(&it.clone().into())));
    Ruling::on(list, Law::Isolation, breach)
}

/// A caller's own account is its tenant's. As with ids, a success counts only if the same request was refused for an
/// account that does not exist.
pub fn foreign_account(now: Moment<'_, '_>) -> Option<Ruling> {
    let (latest, contract) = (now.latest, now.history.contract);
    let (input, source) = now.history.links.account(&latest.call.operation, latest.operation)?;
    let named = |entry: &Entry<'_>| {
        let mut callers = contract.deployment.callers.keys();
        callers.find(|it| source.of_caller(it).as_ref() == input.argument(&entry.call.arguments))
    };
    let owner = named(latest).filter(|it| {
        contract.tenant_of(it).zip(tenant(now, latest)).is_some_and(|it| it.0 != it.1)
    })?;
    let control = now.earlier.last().filter(|it| {
        (&it.call.operation, &it.call.who) == (&latest.call.operation, &latest.call.who)
            && named(it).is_none()
    })?;
    let response =
        latest.response.as_ref().filter(|_| latest.has_succeeded() && control.is_refused());
    Ruling::on(
        latest,
        Law::Isolation,
        response.map(|it| format!("on the account of {owner}: {it}")),
    )
}
