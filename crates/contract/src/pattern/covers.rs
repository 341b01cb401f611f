//! Decides whether one pattern allows all that another does.
//!
//! A mutant of the model is caught only if it may give an answer that the model does not allow.

use serde_json::Value;

use super::{
    Answer, Condition, Ids, Shape, equal, is_of_kind, may_fit, may_lack, pairing_by, shape,
};

impl Answer {
    /// Whether every response that fits `other` fits this answer too.
    pub fn covers(&self, other: &Self) -> bool {
        let covers_body = |own| other.body.as_ref().is_some_and(|theirs| covers(own, theirs));
        other.statuses.iter().all(|status| self.statuses.contains(status))
            && self.body.as_ref().is_none_or(covers_body)
            && covers(&self.headers.clone().into(), &other.headers.clone().into())
    }
}

/// Whether `wide` allows each value that `narrow` stands for. An object of `narrow` has its listed
/// fields and no others.
fn covers(wide: &Value, narrow: &Value) -> bool {
    use Shape::{
        Absent, Any, Ascending, Containing, Id, List, Object, OneOf, Plain, Refined, SomeOf, Text,
        Unordered,
    };
    let in_order = |wide: &[Value], narrow: &[Value]| {
        wide.len() == narrow.len() && wide.iter().zip(narrow).all(|(a, b)| covers(a, b))
    };
    let paired = |wide: &[Value], narrow: &[Value]| {
        pairing_by(wide, narrow, covers).iter().flatten().count()
    };
    match (shape(wide), shape(narrow)) {
        _ if wide == narrow => true,
        (_, OneOf(options)) => options.iter().all(|option| covers(wide, option)),
        (OneOf(options), _) => options.iter().any(|option| covers(option, narrow)),
        (wide, Absent) => matches!(wide, Absent),
        (Any("value"), _)
        | (Any("number"), Any("integer"))
        | (Any("string"), Any("timestamp") | Text(_))
        | (Any("string" | "integer" | "number"), Id(_))
        | (Any("list"), Containing(_) | SomeOf(..) | List(_) | Unordered(_) | Ascending(..))
        | (Any("object"), Object(_)) => true,
        (Id(wide), Id(narrow)) => wide == narrow,
        (Any(wide), Any(narrow)) => wide == narrow,
        (Text(wide), Text(narrow)) => wide == narrow,
        (Any(kind), Plain(narrow)) => is_of_kind(kind, narrow),
        (Plain(wide), Plain(narrow)) => equal(wide, narrow),
        (Text(_) | Refined(..), Plain(narrow)) => may_fit(wide, narrow, &Ids::default()),
        (Refined(wide, own), Refined(narrow, theirs)) => {
            own.covers(theirs)
                && covers(wide, narrow)
                && (own != Condition::NoOtherFields || own.holds(wide, narrow))
        }
        (_, Refined(narrow, _)) => covers(wide, narrow),
        (Containing(wide), Containing(narrow) | Unordered(narrow) | List(narrow)) => {
            paired(wide, narrow) == wide.len()
        }
        (SomeOf(wide, count), SomeOf(narrow, same)) => {
            count == same && paired(wide, narrow) == narrow.len()
        }
        (List(wide), List(narrow) | Ascending(_, narrow)) => in_order(wide, narrow),
        (Ascending(key, wide), Ascending(same, narrow)) => key == same && in_order(wide, narrow),
        (Unordered(wide), List(narrow) | Unordered(narrow) | Ascending(_, narrow)) => {
            wide.len() == narrow.len() && paired(wide, narrow) == wide.len()
        }
        (Object(wide), Object(narrow)) => wide.iter().all(|(key, field)| {
            narrow.get(key).map_or_else(|| may_lack(field), |theirs| covers(field, theirs))
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wider_pattern_covers_a_narrower_one_and_not_the_reverse() {
        for (wide, narrow) in [
            (json!({"$one_of": [true, false]}), json!({"$one_of": [false, false]})),
            (json!({"$any": "number"}), json!(3)),
            (json!({"a": 1}), json!({"a": 1, "b": 2})),
            (json!({"a": {"$one_of": [1, {"$absent": true}]}}), json!({"a": {"$absent": true}})),
            (json!({"$unordered": [{"$any": "value"}, 1]}), json!([1, 2])),
        ] {
            assert!(covers(&wide, &narrow) && !covers(&narrow, &wide), "{wide} and {narrow}");
        }
        assert!(covers(&json!({"$unordered": [1, 2]}), &json!({"$unordered": [2, 1]})));
    }
}
