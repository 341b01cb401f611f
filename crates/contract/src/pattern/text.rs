//! Matches the `text(...)` pattern: a string that is made of literal parts, ids and gaps.

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::OverBudget;
use super::{Id, Ids, Shape, shape};

/// The most trials in one match. The app chooses the text, and must not be able to make the search
/// take as long as it likes.
const FUEL: usize = 50_000;

/// The first `wanted` ways in which `text` is `parts` in a row, as the ids known afterwards.
pub(super) fn ways(
    parts: &[Value],
    text: &str,
    ids: &Ids,
    wanted: usize,
) -> Result<Vec<Ids>, OverBudget> {
    let mut search =
        Search { is_alone: parts.len() == 1, wanted, fuel: FUEL, found: IndexSet::new() };
    search.from(parts, text, ids)?;
    Ok(search.found.into_iter().collect())
}

/// The text that `part` must match, if it is a literal or an id that is already known.
fn literal(part: &Value, ids: &Ids) -> Option<String> {
    match shape(part) {
        Shape::Id(symbol) => ids.get(symbol).map(Id::text),
        _ => part.as_str().map(str::to_owned),
    }
}

/// Whether `text` begins with `known`, any byte of which may be percent-encoded.
fn may_begin_with(text: &str, known: &str) -> bool {
    text.starts_with(known) || percent_decode_str(text).take(known.len()).eq(known.bytes())
}

/// One match in progress.
struct Search {
    /// Whether the pattern has only one part.
    is_alone: bool,
    wanted: usize,
    fuel: usize,
    found: IndexSet<Ids>,
}

impl Search {
    /// Finds the ways in which the rest of the text is the rest of the parts.
    fn from(&mut self, parts: &[Value], text: &str, ids: &Ids) -> Result<(), OverBudget> {
        let Some((part, rest)) = parts.split_first() else {
            self.found.extend(text.is_empty().then(|| ids.clone()));
            return Ok(());
        };
        let (own, next) = (literal(part, ids), rest.first().map(|next| literal(next, ids)));
        let symbol = if let Shape::Id(symbol) = shape(part) { Some(symbol) } else { None };
        let lengths = match &own {
            _ if rest.is_empty() => text.len()..=text.len(),
            // Even with every byte percent-encoded, a known part is no longer than this.
            Some(own) if symbol.is_some() && text.bytes().take(own.len()).any(|it| it == b'%') => {
                own.len()..=3 * own.len()
            }
            Some(own) => own.len()..=own.len(),
            None => 0..=text.len(),
        };
        let ends = lengths.filter(|end| text.is_char_boundary(*end));
        for (head, tail) in ends.map(|end| text.split_at(end)) {
            if self.found.len() == self.wanted {
                break;
            } else if next.iter().flatten().any(|next| !may_begin_with(tail, next)) {
                continue;
            }
            // A long head takes long to look at.
            let cost = 1 + if symbol.is_some() { head.len() / 1000 } else { 0 };
            self.fuel = self.fuel.checked_sub(cost).ok_or(OverBudget)?;
            // In a URL an id may be percent-encoded. A text that is all id is taken as it stands.
            let decoded = || percent_decode_str(head).decode_utf8_lossy();
            let after = match (&own, symbol) {
                (Some(own), _) => {
                    (head == own || (symbol.is_some() && decoded() == *own)).then(|| ids.clone())
                }
                (None, Some(symbol)) if self.is_alone => {
                    ids.with(symbol, Id::Text(head.to_owned()))
                }
                (None, Some(symbol)) => ids.with(symbol, Id::Text(decoded().into_owned())),
                (None, None) => Some(ids.clone()),
            };
            after.iter().try_for_each(|ids| self.from(rest, tail, ids))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ways(parts: &[Value], text: &str, ids: &Ids) -> Vec<Ids> {
        super::ways(parts, text, ids, usize::MAX).unwrap()
    }

    fn parts() -> [Value; 3] {
        [serde_json::json!({"$any": "value"}), "/notes/".into(), "<note:1>".into()]
    }

    #[test]
    fn an_id_is_learnt_from_a_text_and_is_then_the_same_in_json() {
        let ids = ways(&parts(), "http://a/notes/7", &Ids::default()).remove(0);
        let id = ids.get("<note:1>").unwrap();
        assert!(id.is(&7.into()) && id.is(&"7".into()) && !id.is(&8.into()));
        assert_eq!(
            (ways(&parts(), "/notes/%37", &ids).len(), ways(&parts(), "/notes/8", &ids).len()),
            (1, 0)
        );
        let [gap, _, known] = parts();
        assert_eq!(
            ways(&[gap.clone(), known, gap], &format!("{}7/", "a".repeat(8000)), &ids).len(),
            1
        );
        assert_eq!(ways(&["<note:2>".into()], "7", &ids), []);
        assert_eq!(ways(&["<~note:2>".into()], "7", &ids).len(), 1);
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives("a/notes/b%20c", |text| {
            !ways(&parts(), text, &Ids::default()).is_empty()
        });
    }

    #[test]
    fn a_long_text_fits_and_a_search_out_of_fuel_decides_nothing() {
        let (gap, long) = (parts()[0].clone(), "x".repeat(60_000));
        let pattern = serde_json::json!({"$text": [gap, "<note:1>", gap]});
        let text = Value::from(format!("{long}note-1{long}"));
        let known = ways(&["<note:1>".into()], "note-1", &Ids::default()).remove(0);
        assert_eq!(crate::pattern::fits(&pattern, &text, &known).unwrap().len(), 1);
        assert_eq!(crate::pattern::fits(&pattern, &long.into(), &known), Ok(Vec::new()));
        assert_eq!(crate::pattern::fits(&pattern, &text, &Ids::default()), Err(OverBudget));
    }
}
