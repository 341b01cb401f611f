//! The laws. Each looks at the latest entry of a history, and at those before it.
//!
//! A law rules only where the history has all that it needs, such as a read before a write and one after. So
//! it can be asked about any sequence, a shrunk one too, and says nothing when it is in doubt.

mod isolation;
mod lists;
mod pages;
mod unchanged;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;

use blindgate_base::text::{clip, clip_at_difference};
use blindgate_contract::Law;
use blindgate_contract::call::Demand;
use blindgate_contract::term::Term;
use serde_json::Value;

use super::history::{Entry, History};
use super::paging;

pub(crate) use lists::{direction_parameter, sort_parameter};
pub(crate) use writes::{key_header, match_header};

/// What one law says of one exchange.
#[derive(Debug)]
pub struct Ruling {
    pub law: Law,
    /// The operation that has kept or broken it.
    pub operation: Arc<str>,
    /// What was seen, if the law is broken.
    pub breach: Option<String>,
    /// The fields that were left out, since they change by themselves.
    pub ignored: BTreeSet<String>,
}

impl Ruling {
    fn on(entry: &Entry<'_>, law: Law, breach: Option<String>) -> Option<Self> {
        Some(Self {
            law,
            operation: entry.call.operation.clone(),
            breach,
            ignored: BTreeSet::new(),
        })
    }

    /// The law, as a card quotes it.
    pub fn expected(&self) -> String {
        format!("{} (the law `{}`)", self.law.text(), self.law)
    }
}

/// The latest entry of a history, and all before it.
#[derive(Clone, Copy)]
struct Moment<'h, 'a> {
    history: &'h History<'a>,
    earlier: &'h [Entry<'a>],
    latest: &'h Entry<'a>,
}

impl<'h, 'a> Moment<'h, 'a> {
    /// The entries since the last that may have changed something, the newest first.
    fn quiet(self) -> impl Iterator<Item = &'h Entry<'a>> + Clone {
        self.earlier.iter().rev().take_while(|it| it.is_idle())
    }

    /// The moment of the last entry that may have changed something, if that is a lawful success.
    fn last_write(self) -> Option<Self> {
        let at = self.earlier.iter().rposition(|it| !it.is_idle())?;
        Some(Self { earlier: &self.earlier[..at], latest: &self.earlier[at], ..self })
            .filter(|it| it.latest.is_lawful_success())
    }

    /// The fields that the writes so far have sent.
    fn written(self) -> BTreeSet<String> {
        self.earlier.iter().flat_map(|it| it.sent().into_iter().map(|it| it.0)).collect()
    }

    /// The same request as `read`, from the quiet time before this moment.
    fn read_before(self, read: &Entry<'_>) -> Option<&'h Entry<'a>> {
        self.quiet().find(|it| it.is_same_request(read) && it.has_succeeded())
    }
}

fn short(value: &Value) -> String {
    clip(&value.to_string(), 90)
}

/// `value` in short, from where it departs from `other`.
fn against(value: &Value, other: &Value) -> String {
    clip_at_difference(&value.to_string(), &other.to_string(), 90)
}

/// What each law that the contract demands says of the latest entry.
pub(crate) fn rule(history: &History<'_>) -> Vec<Ruling> {
    let Some((latest, earlier)) = history.entries.split_last() else { return Vec::new() };
    // After a race or a fault, and in a search or a random sequence, only the first one can be asked.
    let is_orderly = !history.is_disturbed && latest.call.demand() == Some(Demand::Lawful);
    let laws = [
        no_server_error,
        writes::reads_back,
        writes::patch_keeps_the_rest,
        writes::read_only,
        writes::deleted_is_gone,
        writes::idempotency_key,
        writes::stale_etag,
        accepts_valid,
        unchanged::by_reads,
        unchanged::by_what_should_change_nothing,
        lists::agree_with_reads,
        pages::hold_each_item_once,
        pages::across_a_write,
        pages::are_stable,
        lists::sorted,
        lists::filters,
        isolation::foreign_ids,
        isolation::foreign_items,
        isolation::foreign_account,
    ];
    let rulings = laws
        .iter()
        .take(if is_orderly { laws.len() } else { 1 })
        .filter_map(|law| law(Moment { history, earlier, latest }));
    let is_demanded = |it: &Ruling| {
        [&it.operation, &latest.call.operation]
            .iter()
            // The check of the race or the fault asks for it then.
            .all(|name| {
                if history.is_disturbed {
                    history.contract.holds(it.law, name)
                } else {
                    history.contract.demands(it.law, name)
                }
            })
    };
    rulings.filter(is_demanded).collect()
}

pub(crate) fn has_foreign_ids(history: &History<'_>) -> bool {
    let moment =
        history.entries.split_last().map(|(latest, earlier)| Moment { history, earlier, latest });
    moment.is_some_and(|it| !isolation::foreign(it).is_empty())
}

fn no_server_error(Moment { latest, .. }: Moment<'_, '_>) -> Option<Ruling> {
    let response = latest.response.as_ref()?;
    Ruling::on(latest, Law::NoServerError, (response.status >= 500).then(|| response.to_string()))
}

/// A refusal was for the values only if the same request, with the same ids and other values, succeeds just after it.
fn accepts_valid(Moment { history, earlier, latest }: Moment<'_, '_>) -> Option<Ruling> {
    let before = earlier.last().filter(|it| {
        (&it.call.operation, &it.call.who) == (&latest.call.operation, &latest.call.who)
            && it.call.alteration == latest.call.alteration
            && it.call.arguments != latest.call.arguments
            && it.call.arguments.leaves().filter_map(Term::as_id).eq(latest.call.ids())
            && latest.has_succeeded()
            // Sound APIs refuse a page past the last.
            && it.operation.inputs.iter().all(|input| !paging::is_paging(input) || it.argument(input).is_none())
    })?;
    let named = history.contract.deployment.malformed.status;
    let is_malformed =
        named.map_or([400, 422].contains(&before.status()), |it| it == before.status());
    let breach = before.response.as_ref().filter(|_| is_malformed).map(ToString::to_string);
    Ruling::on(before, Law::AcceptsValid, breach)
}
