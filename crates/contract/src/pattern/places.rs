//! Finds every place at which an answer misses its pattern, and a pattern that leaves those open.
//!
//! A known finding names such places, such as `/items/*/price`, and excuses no others.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    ABSENT, ANY, ASCENDING, Answer, Ids, ONE_OF, Shape, UNORDERED, fits, may_lack, pairing, shape,
};
use crate::Response;

/// The most items without a partner for which the nearest partner is looked for.
const MAX_UNPAIRED: usize = 50;

type Places = BTreeSet<String>;

impl Answer {
    /// The places at which the body and the headers of `response` miss this answer, and the same
    /// answer with anything allowed there.
    pub fn loosened(&self, response: &Response, ids: &Ids) -> (Places, Self) {
        let mut places = Places::new();
        let body = match (&self.body, response.readings().next()) {
            (None, _) => None,
            (Some(pattern), Some(body)) => {
                Some(loosened(pattern, Some(body), ids, "", &mut places))
            }
            (Some(_), None) => {
                places.insert("the body".to_owned());
                None
            }
        };
        let (Value::Object(patterns), have) = self.headers_of(response) else {
            return (places, Self { body, ..self.clone() });
        };
        let header = |(name, pattern): (String, Value)| {
            let loose = loosened(
                &pattern,
                have.get(&name),
                ids,
                &format!("the header {name}"),
                &mut places,
            );
            (name, loose)
        };
        let headers = patterns.into_iter().map(header).collect();
        (places, Self { statuses: self.statuses.clone(), body, headers })
    }
}

/// `pattern`, with anything allowed wherever `value` misses it. Adds those places under `at`.
fn loosened(
    pattern: &Value,
    value: Option<&Value>,
    ids: &Ids,
    at: &str,
    places: &mut Places,
) -> Value {
    let is_right = |pattern, value| fits(pattern, value, ids).is_ok_and(|ways| !ways.is_empty());
    if value.map_or_else(|| may_lack(pattern), |value| is_right(pattern, value)) {
        return pattern.clone();
    }
    let mut inner = Places::new();
    let mut item = |(item, value)| loosened(item, Some(value), ids, &format!("{at}/*"), &mut inner);
    let loose = match (shape(pattern), value) {
        (Shape::List(items), Some(Value::Array(values))) if items.len() == values.len() => {
            items.iter().zip(values).map(item).collect()
        }
        (Shape::Ascending(key, items), Some(Value::Array(values)))
            if items.len() == values.len() =>
        {
            json!({ASCENDING: items.iter().zip(values).map(item).collect::<Value>(), "by": key})
        }
        (Shape::Unordered(items), Some(Value::Array(values))) if items.len() == values.len() => {
            json!({UNORDERED: nearest_pairs(items, values, ids).into_iter().map(&mut item).collect::<Value>()})
        }
        (Shape::Object(fields), Some(Value::Object(have))) => fields
            .iter()
            .map(|(key, it)| {
                (key, loosened(it, have.get(key), ids, &format!("{at}/{key}"), &mut inner))
            })
            .collect(),
        (Shape::Refined(within, condition), Some(value)) if condition.holds(within, value) => {
            return loosened(within, Some(value), ids, at, places);
        }
        _ => pattern.clone(),
    };
    // The parts may each be right while the whole is not, as in a list that is out of order.
    if !inner.is_empty() && value.is_some_and(|value| is_right(&loose, value)) {
        places.append(&mut inner);
        return loose;
    }
    places.insert(if at.is_empty() { "the body" } else { at }.to_owned());
    json!({ONE_OF: [{ANY: "value"}, {ABSENT: true}]})
}

/// Pairs each value with an item that it fits, or else with the one that it misses at the fewest places.
fn nearest_pairs<'a>(
    items: &'a [Value],
    values: &'a [Value],
    ids: &Ids,
) -> Vec<(&'a Value, &'a Value)> {
    let pairs = pairing(items, values, ids);
    let mut free: Vec<_> = (0..items.len()).filter(|it| !pairs.contains(&Some(*it))).collect();
    let pair = |(paired, value): (&Option<usize>, &'a Value)| {
        let misses = |at: &usize| {
            let mut places = Places::new();
            loosened(&items[free[*at]], Some(value), ids, "", &mut places);
            places.len()
        };
        let nearest =
            (0..free.len()).take(MAX_UNPAIRED).filter(|_| paired.is_none()).min_by_key(misses);
        Some((&items[paired.or_else(|| Some(free.remove(nearest?)))?], value))
    };
    pairs.iter().zip(values).filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wrong_place_is_named_and_the_loose_answer_still_learns_ids() {
        let rows = json!({UNORDERED: [{"name": "a", "price": 1}, {"name": "b", "price": 2}]});
        let answer = Answer::new(
            [200],
            Some(json!({"id": "<order:1>", "rows": rows, "word": "full", "tags": [1]})),
        );
        let rows = json!([{"name": "b", "price": 20}, {"name": "a", "price": 10}]);
        let response = Response::of_json(200, json!({"id": 7, "rows": rows, "tags": [1, 2]}));
        let (places, loose) = answer.loosened(&response, &Ids::default());
        assert_eq!(Vec::from_iter(places), ["/rows/*/price", "/tags", "/word"]);
        assert!(loose.fits(&response, &Ids::default()).unwrap()[0].get("<order:1>").is_some());
    }
}
