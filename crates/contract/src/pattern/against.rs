//! Checks that the OpenAPI description allows what a model expects.

use blindgate_base::text::{clip, suggest};
use serde_json::Value;

use super::{Shape, shape, show};
use crate::spec;
use crate::spec::Field;

/// Describes a part of `pattern` that fits none of the `schemas`, if there is one. `at` is the
/// pattern's path within the body, which is empty for the body itself.
pub fn objection(pattern: &Value, schemas: &[spec::Shape], at: &str) -> Option<String> {
    if schemas.is_empty() {
        return None;
    }
    let may_be = |kinds: &[&str]| {
        schemas.iter().any(|it| it.kind().is_none_or(|kind| kinds.contains(&kind)))
    };
    let refused = || {
        let place = if at.is_empty() { "as the body".to_owned() } else { format!("at `{at}`") };
        Some(format!("the description does not allow {} {place}", clip(&show(pattern), 80)))
    };
    match shape(pattern) {
        Shape::Plain(plain) if schemas.iter().any(|it| it.allows(plain)) => None,
        Shape::Refined(inner, _) => objection(inner, schemas, at),
        Shape::Absent | Shape::Any("value") => None,
        Shape::Id(_) if may_be(&["string", "integer", "number"]) => None,
        Shape::Text(_) | Shape::Any("string" | "timestamp") if may_be(&["string"]) => None,
        Shape::Any("integer" | "number") if may_be(&["integer", "number"]) => None,
        Shape::Any("list") if may_be(&["array"]) => None,
        Shape::Any(kind) if may_be(&[kind]) => None,
        // One allowed option is enough: the model may allow more than the description does.
        Shape::OneOf(options) => {
            options.iter().map(|it| objection(it, schemas, at)).reduce(Option::and)?
        }
        Shape::List(items)
        | Shape::Unordered(items)
        | Shape::Ascending(_, items)
        | Shape::Containing(items)
        | Shape::SomeOf(items, _)
            if may_be(&["array"]) =>
        {
            let schemas: Vec<_> = schemas.iter().flat_map(spec::Shape::items).collect();
            items.iter().find_map(|item| objection(item, &schemas, &format!("{at}/*")))
        }
        Shape::Object(fields) if may_be(&["object"]) => fields.iter().find_map(|(name, field)| {
            let (mut described, mut others) = (Vec::new(), Vec::new());
            for schema in schemas {
                match schema.field(name) {
                    Field::Open => return None,
                    Field::Described(all) => described.extend(all),
                    Field::Unknown(names) => others.extend(names),
                }
            }
            let at = format!("{at}/{name}");
            match described.is_empty() && !matches!(shape(field), Shape::Absent) {
                true => {
                    Some(format!("the description has no field `{at}`; {}", suggest(name, others)))
                }
                false => objection(field, &described, &at),
            }
        }),
        _ => refused(),
    }
}
