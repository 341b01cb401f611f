//! Makes valid values for inputs, and whole requests, from the description alone.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use super::{Encoding, Input, Location, Operation, Shape};

/// How many schemas one sample may look at. Schemas can refer to each other in circles.
const FUEL: usize = 500;
const MAX_LENGTH: usize = 4096;
/// Lists in lists multiply, so a larger one is not made.
const MAX_LIST_BYTES: usize = 1 << 16;

impl Input {
    /// A valid value that can be sent: the description's example, or else a simple one.
    pub fn sample(&self) -> Option<Value> {
        let own =
            Some(self.example.clone()).filter(|it| !it.is_null() && self.shape.allows_strictly(it));
        let sample = own.or_else(|| sample(&self.shape, &mut { FUEL }))?;
        let fits_a_header = |text: &str| text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let can_be_sent = match self.location {
            Location::Header => fits_a_header(&sample.to_string()),
            Location::Path => sample != "",
            _ => true,
        };
        can_be_sent.then_some(sample)
    }
}

impl Operation {
    /// Arguments that lead to this operation, whether or not they are well-formed.
    pub fn rough_sample(&self) -> Map<String, Value> {
        let argument = |input: &Input| {
            let in_path = (input.location == Location::Path).then(|| json!("1"));
            Some((input.key.clone(), input.sample().or(in_path)?))
        };
        let required = self.inputs.iter().filter(|input| input.required);
        self.sample().unwrap_or_else(|| required.filter_map(argument).collect())
    }

    /// The arguments of a well-formed request, if the description is enough to make one.
    pub fn sample(&self) -> Option<Map<String, Value>> {
        let is_needed = |input: &&Input| input.required || input.location == Location::WholeBody;
        let needed = self.inputs.iter().filter(is_needed);
        let mut arguments: Map<_, _> =
            needed.map(|it| Some((it.key.clone(), it.sample()?))).collect::<Option<_>>()?;
        let Some(body) = &self.body else { return Some(arguments) };
        let fields = || self.inputs.iter().filter(|input| input.location == Location::Body);
        let is_whole = self.inputs.iter().any(|input| input.location == Location::WholeBody);
        match body.encoding {
            Encoding::Other => return (!body.required).then_some(arguments),
            Encoding::Json if !is_whole => {}
            _ => return Some(arguments),
        }
        // A body may ask for more than its required fields, such as one of two others.
        let mut optional = fields().filter(|input| !input.required);
        loop {
            let sent =
                fields().filter_map(|it| Some((it.name.clone(), arguments.get(&it.key)?.clone())));
            if body.shape.allows(&sent.collect()) {
                return Some(arguments);
            }
            let more = optional.next()?;
            arguments.extend(more.sample().map(|value| (more.key.clone(), value)));
        }
    }
}

fn sample(shape: &Shape, fuel: &mut usize) -> Option<Value> {
    *fuel = fuel.checked_sub(1)?;
    let fits = |value: &Value| !value.is_null() && shape.allows_strictly(value);
    let lists = ["examples", "enum"].into_iter().filter_map(|key| shape.keyword(key).as_array());
    let mut given = ["const", "example", "default"]
        .map(|key| shape.keyword(key))
        .into_iter()
        .chain(lists.flatten());
    if let Some(given) = given.find(|value| fits(value)) {
        return Some(given.clone());
    }
    let fields = shape.fields();
    let own = match shape.kind() {
        Some("boolean") => vec![json!(true)],
        Some("integer" | "number") => numbers(shape),
        Some("array") => {
            let item = shape.items().first().map_or(Some(json!("a")), |it| sample(it, fuel));
            let count = length(shape, "minItems").max(1);
            item.filter(|item| item.to_string().len() * count <= MAX_LIST_BYTES)
                .map(|item| json!(vec![item; count]))
                .into_iter()
                .chain([json!([])])
                .collect()
        }
        kind if kind == Some("object") || !fields.is_empty() => {
            let required = fields.into_iter().filter(|(.., required)| *required);
            let filled = required.map(|(name, field, _)| Some((name, sample(&field, fuel)?)));
            vec![filled.collect::<Option<Value>>()?]
        }
        _ => texts(shape),
    };
    // An option may add to the fields that all options share.
    let with_option = |option: &Shape| match (sample(option, fuel)?, own.first()) {
        (Value::Object(more), Some(Value::Object(shared))) => {
            Some(shared.clone().into_iter().chain(more).collect())
        }
        (other, _) => Some(other),
    };
    shape.options().iter().filter_map(with_option).chain(own.iter().cloned()).find(fits)
}

fn length(shape: &Shape, keyword: &str) -> usize {
    shape.whole(keyword).map_or(0, |length| MAX_LENGTH.min(length as usize))
}

fn numbers(shape: &Shape) -> Vec<Value> {
    let keys = ["minimum", "exclusiveMinimum", "multipleOf", "maximum", "exclusiveMaximum"];
    let bounds = keys.into_iter().filter_map(|key| shape.keyword(key).as_f64());
    let near = bounds.flat_map(|it| [0, 1, -1].map(|step| json!((it as i64).saturating_add(step))));
    [json!(1)].into_iter().chain(near).chain([json!(0.5)]).collect()
}

fn texts(shape: &Shape) -> Vec<Value> {
    let usual = match shape.keyword("format").as_str().unwrap_or_default() {
        "date-time" => "2030-01-02T03:04:05Z",
        "date" => "2030-01-02",
        "time" => "03:04:05Z",
        "duration" => "P1D",
        "email" => "a@example.com",
        "hostname" => "example.com",
        "uri" | "url" => "https://example.com/",
        "uuid" => "3f2b8c1e-7a4d-4e9b-8c5a-1d6f0e2b9a47",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "byte" => "YQ==",
        "int32" | "int64" | "uint64" => "1",
        _ => "a",
    };
    let least = length(shape, "minLength");
    let pattern = shape.keyword("pattern").as_str().and_then(|it| regex_syntax::parse(it).ok());
    let matches = pattern.iter().flat_map(|pattern| {
        [0, 1, least].map(|turns| {
            let mut text = String::new();
            spell(pattern, turns, &mut text);
            text
        })
    });
    let all = [format!("{usual:a<least$}")].into_iter().chain(matches);
    all.filter(|text| !text.is_empty()).map(Value::from).collect()
}

/// Adds a match of `pattern` in which each repetition comes `turns` times, if it may.
fn spell(pattern: &Hir, turns: usize, text: &mut String) {
    match pattern.kind() {
        _ if text.len() > MAX_LENGTH => {}
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |sign: &char| class.iter().any(|it| (it.start()..=it.end()).contains(sign));
            let plain = "a1A".chars().chain('!'..='~').find(has);
            text.extend(plain.or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(it) => {
            let count =
                turns.max(it.min as usize).min(it.max.map_or(usize::MAX, |max| max as usize));
            for _ in 0..count.min(MAX_LENGTH) {
                let before = text.len();
                spell(&it.sub, turns, text);
                if text.len() == before {
                    break;
                }
            }
        }
        HirKind::Capture(group) => spell(&group.sub, turns, text),
        HirKind::Concat(all) => all.iter().for_each(|part| spell(part, turns, text)),
        HirKind::Alternation(all) => all.iter().take(1).for_each(|part| spell(part, turns, text)),
    }
}
