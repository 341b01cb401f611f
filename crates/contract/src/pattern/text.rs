//! Matches the `text(...)` pattern: a string that is made of literal parts, ids and gaps.

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Id, Ids, Shape, shape};

/// The most trials in one match. The app chooses the text, and must not be able to make the search
/// take as long as it likes.
const FUEL: usize = 50_000;

/// Every way in which `text` is `parts` in a row, as the ids known afterwards.
pub(super) fn ways(parts: &[Value], text: &str, ids: &Ids) -> Vec<Ids> {
    let mut found = Vec::new();
    search(parts, text, ids, parts.len() == 1, &mut { FUEL }, &mut found);
    found.into_iter().unique().collect()
}

/// The text that `part` must match, if it is a literal or an id that is already known.
fn literal(part: &Value, ids: &Ids) -> Option<String> {
    match shape(part) {
        Shape::Id(symbol) => ids.get(symbol).map(Id::text),
        _ => part.as_str().map(str::to_owned),
    }
}

fn search(
    parts: &[Value],
    text: &str,
    ids: &Ids,
    is_alone: bool,
    fuel: &mut usize,
    found: &mut Vec<Ids>,
) {
    let Some((part, rest)) = parts.split_first() else {
        return found.extend(text.is_empty().then(|| ids.clone()));
    };
    let (own, next) = (literal(part, ids), rest.first().map(|next| literal(next, ids)));
    let symbol = if let Shape::Id(symbol) = shape(part) { Some(symbol) } else { None };
    // Even with every byte percent-encoded, a known part is no longer than this.
    let lengths = match &own {
        Some(own) if symbol.is_some() && text.bytes().take(own.len()).contains(&b'%') => {
            own.len()..=3 * own.len()
        }
        Some(own) => own.len()..=own.len(),
        None => 0..=text.len(),
    };
    let ends = lengths.filter(|end| text.is_char_boundary(*end));
    for (head, tail) in ends.map(|end| text.split_at(end)) {
        let may_end_here = match &next {
            None => tail.is_empty(),
            Some(Some(next)) if !matches!(shape(&rest[0]), Shape::Id(_)) => tail.starts_with(next),
            Some(_) => true,
        };
        if !may_end_here {
            continue;
        }
        let Some(left) = fuel.checked_sub(1) else { return };
        *fuel = left;
        // In a URL an id may be percent-encoded. A text that is all id is taken as it stands.
        let decoded = percent_decode_str(head).decode_utf8_lossy();
        let after = match (&own, symbol) {
            (Some(own), _) => {
                (head == own || (symbol.is_some() && decoded == *own)).then(|| ids.clone())
            }
            (None, Some(symbol)) if is_alone => ids.with(symbol, Id::Text(head.to_owned())),
            (None, Some(symbol)) => ids.with(symbol, Id::Text(decoded.into_owned())),
            (None, None) => Some(ids.clone()),
        };
        after.iter().for_each(|ids| search(rest, tail, ids, false, fuel, found));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
