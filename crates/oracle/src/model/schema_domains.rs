//! Holds an operation's domains against the description, and takes from it those that the author has
//! left out. A planned request must be well-formed, or a correct app would be right to refuse it.

use std::collections::BTreeSet;

use blindgate_base::text::clip;
use blindgate_contract::term::{Term, pointer};
use blindgate_contract::{Input, Location, Shape};
use itertools::Itertools;
use serde_json::Value;

use super::domain::{Domain, Source, Tree};

/// A problem, and its remedy.
pub(super) type Fault = (String, String);

/// How many values a text or a number gets, so that they both meet and differ.
const USUAL: usize = 3;
/// How many values of an `enum` the walks use. Each of the others is played once.
const USUAL_LISTED: usize = 12;
const SPARE: usize = 60;
/// Deeper than this, optional fields are left out. A schema may refer to itself.
const MAX_DEPTH: usize = 4;
/// The keywords that tie an object's fields to each other, so that these cannot be drawn one by one.
const JOINT: [&str; 7] = [
    "not",
    "if",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "minProperties",
    "maxProperties",
];

/// The place of a value in a request.
pub(super) struct Place<'a> {
    pub input: &'a Input,
    /// The argument's name, and then a JSON pointer into it.
    pub at: String,
    pub shape: Shape,
    pub required: bool,
    /// The integers that the model's rules name.
    pub thresholds: &'a BTreeSet<i64>,
}

impl Place<'_> {
    fn below(&self, step: &str) -> Option<Self> {
        let fields = self.shape.without_null().fields();
        Some(Self {
            at: pointer(&self.at, step),
            shape: self.shape.child(step)?,
            required: fields
                .iter()
                .find(|(name, ..)| name == step)
                .is_none_or(|(.., required)| *required),
            ..*self
        })
    }

    fn fault(&self, problem: impl Fn(&str) -> String, remedy: &str) -> Fault {
        (problem(&format!("`{}`", self.at)), remedy.to_owned())
    }

    /// Fills what `domain` leaves to the schema, and checks the rest.
    pub fn settle(&self, domain: &mut Domain) -> Result<(), Fault> {
        let shape = self.shape.without_null();
        self.check(domain)?;
        if domain.source == Source::Schema {
            let Domain { mut values, trees, spare, .. } = self.derive()?;
            values.retain(|it| !domain.values.contains(it));
            (domain.samples, domain.spare) = (values.len(), spare);
            domain.values.extend(values);
            domain.trees.extend(trees);
        }
        domain.is_enum = shape.keyword("enum").is_array();
        Ok(())
    }

    fn check(&self, domain: &mut Domain) -> Result<(), Fault> {
        let remedy = "remove the value; the gate derives malformed requests by itself";
        for value in &domain.values {
            let json = value.clone().map(Value::from);
            let is_allowed = match (value, &json) {
                (Some(term), _) if term.leaves().any(|it| it.as_id().is_some()) => true,
                (_, Some(json)) => {
                    self.shape.allows(json) && (self.input.is_json() || !json.is_null())
                }
                (_, None) => !self.required,
            };
            if !is_allowed {
                let shown = json.map_or("null".to_owned(), |it| clip(&it.to_string(), 200));
                return Err(self
                    .fault(|at| format!("openapi.yaml does not allow {shown} for {at}"), remedy));
            }
        }
        domain.trees.iter_mut().try_for_each(|tree| self.check_tree(tree))
    }

    fn check_tree(&self, tree: &mut Tree) -> Result<(), Fault> {
        let shape = self.shape.without_null();
        let (kind, lengths) = match tree {
            Tree::Object(_) => ("object", None),
            Tree::List(items) => ("array", Some(items.len()..=items.len())),
            Tree::ListOf { lengths, is_distinct, .. } => {
                *is_distinct = shape.keyword("uniqueItems") == true;
                ("array", Some(lengths.clone()))
            }
        };
        let [least, most] =
            ["minItems", "maxItems"].map(|it| shape.whole(it).map(|it| it as usize));
        let has_length = lengths.is_none_or(|it| {
            least <= Some(*it.start()) && most.is_none_or(|most| *it.end() <= most)
        });
        if shape.kind().is_some_and(|it| it != kind) || !has_length {
            let remedy = "give it the type and the length that the description asks for";
            return Err(self
                .fault(|at| format!("openapi.yaml does not allow this {kind} for {at}"), remedy));
        }
        let parts = match tree {
            Tree::List(items) => {
                items.iter_mut().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
            }
            Tree::ListOf { item, .. } => vec![("0".to_owned(), item)],
            Tree::Object(fields) => {
                fields.iter_mut().map(|(key, it)| (key.clone(), it)).collect_vec()
            }
        };
        let is_missing = |(name, _, required): &(String, Shape, bool)| {
            *required && parts.iter().all(|it| it.0 != *name)
        };
        if let Some((name, ..)) = shape.fields().into_iter().find(is_missing) {
            return Err(self.fault(
                |at| format!("{at} needs the field `{name}`"),
                "add it, if need be as `from_schema()`",
            ));
        }
        parts.into_iter().try_for_each(|(step, domain)| match self.below(&step) {
            Some(place) => place.settle(domain),
            None if domain.source == Source::Schema => Err(self.no_values()),
            None => Ok(()),
        })
    }

    fn no_values(&self) -> Fault {
        self.fault(
            |at| format!("the description is not enough to make values for {at}"),
            "list some",
        )
    }

    /// Whether the value names something that must exist. The gate would have to make it up.
    fn is_id(&self) -> bool {
        let name = self.at.rsplit('/').find(|it| it.parse::<usize>().is_err()).unwrap_or_default();
        let name = name.strip_suffix('s').unwrap_or(name);
        let is_named_so = name == "id" || ["_id", "Id", "ID"].iter().any(|end| name.ends_with(end));
        (is_named_so || self.input.location == Location::Path)
            && !self.shape.without_null().keyword("enum").is_array()
    }

    fn derive(&self) -> Result<Domain, Fault> {
        let (shape, depth) = (self.shape.without_null(), self.at.matches('/').count());
        let mut domain = Domain { source: Source::Schema, ..Domain::default() };
        let below = |step: &str| {
            let (place, mut domain) =
                (self.below(step).ok_or_else(|| self.no_values())?, domain.clone());
            place.settle(&mut domain).map(|()| domain)
        };
        let is_plain =
            shape.options().is_empty() && JOINT.iter().all(|it| shape.keyword(it).is_null());
        let fields = shape
            .fields()
            .into_iter()
            .filter(|(.., required)| *required || depth < MAX_DEPTH)
            .collect_vec();
        if depth > 4 * MAX_DEPTH {
            return Err(self.no_values());
        } else if shape.kind() == Some("array") && self.below("0").is_some() {
            let [least, most] =
                ["minItems", "maxItems"].map(|it| shape.whole(it).map(|it| it as usize));
            let least = least.unwrap_or_default().max(1).min(most.unwrap_or(usize::MAX));
            let lengths = least..=least.max(USUAL).min(most.unwrap_or(usize::MAX));
            domain.trees = vec![Tree::ListOf {
                item: below("0")?,
                lengths,
                is_distinct: shape.keyword("uniqueItems") == true,
            }];
        } else if is_plain && !fields.is_empty() {
            let fields =
                fields.into_iter().map(|(name, ..)| Ok::<_, Fault>((name.clone(), below(&name)?)));
            domain.trees = vec![Tree::Object(fields.try_collect()?)];
        } else if self.is_id() {
            let remedy = "write `ref(\"KIND\")` for ids that the app makes, or list values; `from_schema()` may stand for the rest";
            return Err(self.fault(
                |at| format!("{at} needs a domain (the values to try), since it looks like an id"),
                remedy,
            ));
        } else {
            let (usual, spare) = self.values(&shape);
            (domain.values, domain.spare) = (usual.into_iter().map(Some).collect(), spare.into());
        }
        if domain.values.is_empty() && domain.trees.is_empty() {
            return Err(self.no_values());
        }
        if self.input.is_json() && shape.kind().is_some() && self.shape.allows(&Value::Null) {
            domain.values.push(Some(Term::NULL));
        }
        domain.values.splice(..0, (!self.required).then_some(None));
        Ok(domain)
    }

    /// The usual values for a place without parts, and the spare ones.
    fn values(&self, shape: &Shape) -> (Vec<Term>, Vec<Term>) {
        let (usual, count) = match (shape.keyword("enum").is_array(), shape.kind()) {
            (true, _) => (USUAL_LISTED, USUAL_LISTED),
            (_, Some("string")) => (USUAL, USUAL + SPARE),
            _ => (USUAL, USUAL),
        };
        let mut values = shape.samples(count);
        let spare = values.split_off(usual.min(values.len()));
        values.extend(shape.options().iter().filter_map(Shape::sample));
        let near =
            self.thresholds.iter().flat_map(|it| [it.saturating_sub(1), *it, it.saturating_add(1)]);
        // Zero and less may be refused unless the description has a lower bound.
        let is_vouched = |number: &i64| *number > 0 || !shape.keyword("minimum").is_null();
        values.extend(
            near.filter(|it| shape.kind() == Some("integer") && is_vouched(it)).map(Value::from),
        );
        let is_fit = |it: &Value| {
            !it.is_null() && self.shape.allows_strictly(it) && self.input.can_carry(it)
        };
        let terms =
            |all: Vec<Value>| all.into_iter().filter(is_fit).unique().map(Term::from).collect();
        (terms(values), terms(spare))
    }
}
