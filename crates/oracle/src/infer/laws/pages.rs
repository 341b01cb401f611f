//! The laws on the pages of a list.

use std::collections::BTreeSet;

use blindgate_base::text::clip;
use blindgate_contract::Law;
use itertools::Itertools;
use serde_json::Value;

use super::lists::{asked, ids, listed, whole, without};
use super::{Moment, Ruling};
use crate::infer::bodies::Thing;
use crate::infer::links;
use crate::infer::paging::{self, Paging, Turn};

/// The pages from a list's first one to the latest entry.
struct Pages {
    size: i64,
    /// The ids on each page.
    ids: Vec<Vec<String>>,
    has_ended: bool,
    /// The ids of the same list in one large page, from the time of the first page.
    whole: Option<BTreeSet<String>>,
}

impl Pages {
    /// The first page is looked for in the quiet time before `began`, and the others in that before `now`.
    fn up_to<'h, 'a>(began: Moment<'h, 'a>, now: Moment<'h, 'a>) -> Option<Self> {
        let (latest, paging) = (now.latest, Paging::of(now.latest.operation)?);
        let began = Moment { latest, ..began };
        let (size, position) = (latest.argument(paging.size)?.as_i64()?, &paging.position.own_key);
        let rest = without(&latest.arguments, &[position]);
        let (mut all, mut next) = (Vec::<Vec<String>>::new(), None);
        loop {
            let is_next =
                |it: &Thing| it.get(position) == next.as_ref() && without(it, &[position]) == rest;
            let is_latest = is_next(&latest.arguments);
            let page = match (is_latest, all.is_empty()) {
                (true, _) => latest,
                (false, true) => asked(began, is_next)?,
                (false, false) => asked(now, is_next)?,
            };
            // An app may raise a size that is too small for it.
            let own = ids(now, page).filter(|it| it.len() as i64 <= size)?;
            // Past the last page, some apps answer with that page again.
            if matches!(paging.turn, Turn::Number { .. })
                && all.len() > 1
                && all.last() == Some(&own)
            {
                return None;
            }
            next = match paging.after(all.len() + 1, size) {
                Some(position) => (own.len() as i64 == size).then(|| position.into()),
                None => page.body().and_then(paging::next_cursor).cloned(),
            };
            all.push(own);
            if is_latest || all.len() > now.earlier.len() {
                break;
            }
            next.as_ref()?;
        }
        let size_key = &paging.size.own_key;
        let is_large = |it: &Thing| {
            it.get(size_key).and_then(Value::as_i64) > Some(size)
                && without(it, &[size_key]) == without(&rest, &[size_key])
        };
        let whole = asked(began, is_large).and_then(|it| whole(now, it));
        // A cursor that stands where the gate does not look is no end of the list.
        let has_ended = next.is_none() && (paging.turn != Turn::Cursor || all.len() > 1);
        Some(Self { size, ids: all, has_ended, whole })
    }

    fn text(&self) -> String {
        self.ids.iter().map(listed).join(" ")
    }

    fn repeat(&self) -> Option<String> {
        let id = self.ids.iter().flatten().duplicates().next()?;
        Some(format!("{} comes twice in the pages {}", clip(id, 60), self.text()))
    }

    /// None if it cannot be told whether an item is on no page.
    fn loss(&self) -> Option<Option<String>> {
        let all = self.whole.as_ref().filter(|it| self.has_ended && it.len() as i64 > self.size)?;
        let is_lost = all.iter().any(|it| !self.ids.iter().flatten().contains(it));
        Some(is_lost.then(|| format!("the pages {}, and in one page {}", self.text(), listed(all))))
    }
}

pub fn hold_each_item_once(now: Moment<'_, '_>) -> Option<Ruling> {
    let pages = Pages::up_to(now, now)?;
    Ruling::on(now.latest, Law::Pages, pages.repeat().map(Some).or_else(|| pages.loss())?)
}

/// The pages up to the latest entry, if one more item was made just after the first.
fn around_a_creation(now: Moment<'_, '_>) -> Option<Pages> {
    let is_new_item = |it: &Moment<'_, '_>| {
        links::is_creation(it.latest.operation) && it.latest.resource == now.latest.resource
    };
    Pages::up_to(now.last_write().filter(is_new_item)?, now).filter(|it| it.ids.len() > 1)
}

pub fn across_a_write(now: Moment<'_, '_>) -> Option<Ruling> {
    Ruling::on(now.latest, Law::PagesAcrossAWrite, around_a_creation(now)?.loss()?)
}

/// A new item may push others to a later page, so an offset repeats one. Many cursors are offsets in disguise, and so
/// this holds only on request.
pub fn are_stable(now: Moment<'_, '_>) -> Option<Ruling> {
    Ruling::on(now.latest, Law::StablePages, around_a_creation(now)?.repeat())
}
