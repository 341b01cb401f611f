//! Makes valid values for inputs, and whole requests, from the description alone.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{Encoding, Input, Location, Operation, Shape, spelling};
use crate::term::Fields;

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

impl Shape {
    /// One valid value.
    pub fn sample(&self) -> Option<Value> {
        sample(self, &mut { FUEL })
    }

    /// Up to `count` different and unremarkable values for a boolean, a number or a string.
    pub fn samples(&self, count: usize) -> Vec<Value> {
        let fits = |value: &Value| !value.is_null() && self.allows_strictly(value);
        let all: Vec<_> = match (self.keyword("enum").as_array(), self.kind()) {
            (Some(listed), _) => listed.clone(),
            (_, Some("boolean")) => vec![true.into(), false.into()],
            (_, Some("integer" | "number")) => {
                let step = self.whole("multipleOf").unwrap_or(1);
                let first = numbers(self).into_iter().find(fits).and_then(|it| it.as_i64());
                let more = |first: i64| {
                    (0..count as i64)
                        .map(move |n| first.saturating_add(n.saturating_mul(step)).into())
                };
                first.into_iter().flat_map(more).collect()
            }
            _ => (0..count)
                .filter_map(|variety| texts(self, variety).into_iter().find(fits))
                .collect(),
        };
        let all = all.into_iter().filter(fits).unique().take(count).collect_vec();
        if all.is_empty() { self.sample().into_iter().collect() } else { all }
    }
}

impl Operation {
    /// Arguments that lead to this operation, whether or not they are well-formed.
    pub fn rough_sample(&self) -> Fields {
        let argument = |input: &Input| {
            let in_path = (input.location == Location::Path).then(|| json!("1"));
            Some((input.own_key.clone(), input.sample().or(in_path)?))
        };
        let required = self.inputs.iter().filter(|input| input.required);
        self.sample().unwrap_or_else(|| required.filter_map(argument).collect()).into()
    }

    /// The arguments of a well-formed request, if the description is enough to make one.
    pub fn sample(&self) -> Option<Map<String, Value>> {
        let is_needed = |input: &&Input| {
            input.required || matches!(input.location, Location::WholeBody | Location::RawBody)
        };
        let needed = self.inputs.iter().filter(is_needed);
        let mut arguments: Map<_, _> =
            needed.map(|it| Some((it.own_key.clone(), it.sample()?))).collect::<Option<_>>()?;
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
            let sent = fields()
                .filter_map(|it| Some((it.name.clone(), arguments.get(&it.own_key)?.clone())));
            if body.shape.allows(&sent.collect()) {
                return Some(arguments);
            }
            let more = optional.next()?;
            arguments.extend(more.sample().map(|value| (more.own_key.clone(), value)));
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
        _ => texts(shape, 0),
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

/// Texts that may fit. Each `variety` gives others.
fn texts(shape: &Shape, variety: usize) -> Vec<Value> {
    let word =
        ('a'..='z').cycle().nth(variety).unwrap_or_default().to_string().repeat(1 + variety / 26);
    let (day, number) = (2 + variety % 26, variety + 1);
    let usual = match shape.keyword("format").as_str().unwrap_or_default() {
        "date-time" => format!("2030-01-{day:02}T03:04:05Z"),
        "date" => format!("2030-01-{day:02}"),
        "time" => format!("03:{:02}:05Z", day + 2),
        "duration" => format!("P{number}D"),
        "email" => format!("{word}@example.com"),
        "hostname" if variety == 0 => "example.com".to_owned(),
        "hostname" => format!("{word}.example.com"),
        "uri" | "url" => format!("https://example.com/{}", if variety == 0 { "" } else { &word }),
        "uuid" => format!("3f2b8c1e-7a4d-4e9b-8c5a-1d6f0e2b{:04x}", 0x9a47 + variety),
        "ipv4" => format!("192.0.2.{number}"),
        "ipv6" => format!("2001:db8::{number}"),
        "byte" => {
            format!("{}Q==", ('Y'..='Z').chain('A'..='X').cycle().nth(variety).unwrap_or_default())
        }
        "int32" | "int64" | "uint64" => number.to_string(),
        _ => word,
    };
    let least = length(shape, "minLength");
    let pattern = shape.keyword("pattern").as_str();
    let matches = pattern.into_iter().flat_map(|it| spelling::candidates(it, least, variety));
    let all = [format!("{usual:a<least$}")].into_iter().chain(matches);
    all.filter(|text| !text.is_empty()).map(Value::from).collect()
}
