//! Checks the matching of answers against `boon`, a validator that shares no code with ours.
//!
//! Each random schema is written twice: as a version of OpenAPI spells it, and as the JSON Schema
//! 2020-12 that it stands for. Both must accept the same values.

use std::path::Path;

use blindgate_base::random::{Dice, Seed};
use blindgate_base::source::Source;
use serde_json::{Value, json};

use super::Api;
use crate::Response;

const SCHEMAS: usize = 400;
const VALUES: usize = 40;
const FIELDS: [&str; 3] = ["a", "b", "c"];
const TEXTS: [&str; 14] = [
    "",
    "a",
    "ab",
    "é😀",
    "2024-02-29",
    "2023-02-29",
    "2024-01-01T10:00:00Z",
    "2024-01-01T10:00Z",
    "10:00:00+01:00",
    "3f2b8c1e-7a4d-4e9b-8c5a-1d6f0e2b9a47",
    "a@example.com",
    "192.0.2.1",
    "https://example.com/a",
    "P1D",
];

struct Generator {
    dice: Dice,
    is_old: bool,
    /// The schemas that are referred to, in both spellings.
    named: Vec<[Value; 2]>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        self.dice.pick(options).unwrap().clone()
    }

    fn value(&mut self, depth: usize) -> Value {
        let length = self.dice.below(4);
        match self.dice.below(if depth == 0 { 5 } else { 9 }) {
            0 => self.pick(&[json!(null), json!(true), json!(false)]),
            1 | 2 => self.pick(&[json!(-1), json!(0), json!(2), json!(3), json!(2.5)]),
            3 | 4 => self.pick(&TEXTS).into(),
            5 => (0..length).map(|_| self.value(depth - 1)).collect(),
            _ => (0..length).map(|_| (self.pick(&FIELDS), self.value(depth - 1))).collect(),
        }
    }

    /// A schema of one or two rules, for the description and for `boon`.
    fn schema(&mut self, depth: usize) -> [Value; 2] {
        let mut both = self.rule(depth);
        let more = self.rule(depth);
        let fields = |it: &Value| it.as_object().unwrap().clone();
        // Before 3.1 nothing beside a `$ref` counts, and `nullable` speaks of the whole schema.
        let stands_alone =
            |it: &Value| self.is_old && !(it["$ref"].is_null() && it["nullable"].is_null());
        let collides =
            |side: usize| fields(&more[side]).keys().any(|key| both[side].get(key).is_some());
        if !stands_alone(&both[0]) && !stands_alone(&more[0]) && !collides(0) && !collides(1) {
            both = [0, 1]
                .map(|side| fields(&both[side]).into_iter().chain(fields(&more[side])).collect());
        }
        both
    }

    fn rule(&mut self, depth: usize) -> [Value; 2] {
        let same = |rule: Value| [rule.clone(), rule];
        let (small, field) = (self.dice.below(3), self.pick(&FIELDS));
        let kind = self.pick(&["string", "integer", "number", "boolean", "array", "object"]);
        if depth > 0 && self.dice.percent(65) {
            return self.composition(depth - 1);
        }
        match self.dice.below(9) {
            0 => same(json!({"type": kind})),
            1 if self.is_old => {
                [json!({"type": kind, "nullable": true}), json!({"type": [kind, "null"]})]
            }
            1 => same(json!({"const": self.value(0)})),
            2 if self.is_old => [
                json!({"minimum": small, "exclusiveMinimum": true}),
                json!({"exclusiveMinimum": small}),
            ],
            2 => same(json!({"exclusiveMaximum": small, "dependentRequired": {field: ["a"]}})),
            3 => same(json!({"enum": [self.value(1), "ab"]})),
            4 => same(json!({"required": [field]})),
            5 => same(
                json!({"format": self.pick(&["date", "date-time", "time", "uuid", "email", "ipv4", "uri", "duration"])}),
            ),
            6 => same(
                json!({"pattern": self.pick(&["^a", "^\\d{4}-", "^..$"]), "multipleOf": small + 1}),
            ),
            7 => same(
                json!({"uniqueItems": true, self.pick(&["maxItems", "maxLength", "maxProperties", "maximum"]): small}),
            ),
            _ => same(json!({self.pick(&["minItems", "minLength", "minProperties"]): small})),
        }
    }

    fn composition(&mut self, depth: usize) -> [Value; 2] {
        let (one, other, field) = (self.schema(depth), self.schema(depth), self.pick(&FIELDS));
        let (list, choice) = (
            self.pick(&["allOf", "anyOf", "oneOf"]),
            self.dice.below(if self.is_old { 7 } else { 12 }),
        );
        if choice == 0 {
            self.named.push(one);
            return ["components/schemas", "$defs"]
                .map(|at| json!({"$ref": format!("#/{at}/{}", self.named.len() - 1)}));
        }
        [0, 1].map(|side| {
            let (one, other) = (&one[side], &other[side]);
            match choice {
                1 | 2 => json!({list: [one, other]}),
                3 => json!({"not": one}),
                4 => json!({"items": one}),
                5 => json!({"properties": {field: one}}),
                6 => json!({"properties": {field: one}, "additionalProperties": other}),
                7 => json!({"if": one, "then": other, "else": {"type": "string"}}),
                8 => json!({"prefixItems": [one], "unevaluatedItems": other}),
                9 => json!({list: [{"properties": {field: one}}, other], "unevaluatedProperties": false}),
                10 => json!({"contains": one, "maxContains": 1, "propertyNames": other}),
                _ => json!({"dependentSchemas": {field: one}, "patternProperties": {"^[ab]": other}}),
            }
        })
    }
}

#[test]
fn generated_answers_fit_exactly_when_another_validator_says_so() {
    let mut outcomes = [0, 0];
    for number in 0..SCHEMAS {
        let dice = Dice::new(&Seed(number.to_string()));
        let mut generator = Generator { dice, is_old: number % 2 == 0, named: Vec::new() };
        let [ours, theirs] = generator.schema(3);
        let named = |side: usize| -> Value {
            generator
                .named
                .iter()
                .enumerate()
                .map(|(at, it)| (at.to_string(), it[side].clone()))
                .collect()
        };
        let description = json!({
            "openapi": if generator.is_old { "3.0.3" } else { "3.1.0" },
            "paths": {"/a": {"get": {"responses": {"200": {"content": {"application/json": {"schema": ours}}}}}}},
            "components": {"schemas": named(0)},
        });
        let api =
            Api::parse(&Source::new("openapi.json", &description.to_string()), Path::new(""), None)
                .unwrap();

        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.set_default_draft(boon::Draft::V2020_12);
        compiler.enable_format_assertions();
        compiler.add_resource("urn:schema", json!({"allOf": [theirs], "$defs": named(1)})).unwrap();
        let compiled = compiler.compile("urn:schema", &mut schemas).unwrap();

        for _ in 0..VALUES {
            let value = generator.value(2);
            let fits =
                api.operations[0].departures(&Response::of_json(200, value.clone())).is_empty();
            assert_eq!(
                fits,
                schemas.validate(&value, compiled).is_ok(),
                "{value} in {description}"
            );
            outcomes[usize::from(fits)] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > SCHEMAS * VALUES / 5), "{outcomes:?}");
}
