//! Plans requests that break the OpenAPI description in one way each.
//!
//! It takes a well-formed call and its operation's schemas, and derives three kinds of change:
//! those that the app must refuse, those that it must ignore, and those that it need only survive.

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::term::{Fields, Term, pointer};
use blindgate_contract::{
    Contract, Encoding, Field, Input, Location, Operation, Scheme, Shape, resized,
};
use itertools::Itertools;
use serde_json::{Value, json};

use super::scene::Scene;
use super::search::Found;
use super::{Planner, ReadBacks, extremes, followed_by, places, values};

/// A `maxLength` above this is not worth the bytes of testing.
const MAX_LENGTH: u64 = 4096;
/// The most fields that are added to one object, one at a time.
const MAX_EXTRA_FIELDS: usize = 12;

/// Plans each operation's success with its malformed forms just before it. They must leave nothing
/// behind that would stop the well-formed request.
pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) -> Result<(), BadInput> {
    let (contract, model) = (&planner.verifier.contract, &planner.verifier.model);
    for calls in found.successes() {
        let Some((usual, prefix)) = calls.split_last() else { continue };
        let scene = Scene::after(model, prefix)?;
        let call = &values::fullest(&scene, usual, &mut planner.dice)?;
        let Some(operation) = contract.api.operations.get(&*call.operation) else { continue };
        let altered = |changes: Vec<RequestEdit>, demand| {
            changes.into_iter().map(move |c| call.altered(c, demand))
        };
        let mut steps: Vec<Call> = altered(
            refused(contract.deployment.namespace(), operation, &call.arguments),
            Demand::Refusal,
        )
        .collect();
        let harmless = ignored(contract, operation);
        if !steps.is_empty() || harmless.is_some() {
            steps.push(
                harmless.map_or_else(
                    || call.clone(),
                    |change| call.altered(change, Demand::NoDifference),
                ),
            );
            planner.add(Probe::Malformed, &followed_by(prefix, steps)).read_backs =
                ReadBacks::From(prefix.len());
        }
        let extras = extra_fields(operation, &call.arguments)
            .into_iter()
            .map(|it| call.altered(it, Demand::MayBeRefused));
        extremes::add_in_batches(planner, &scene, extras.collect(), Probe::Malformed)?;
        let mut odd = against_format(contract.deployment.namespace(), operation);
        if contract.deployment.malformed.tolerant {
            odd.extend(left_open(contract, operation, call));
        }
        extremes::add_to_survive(planner, prefix, altered(odd, Demand::NoCrash), Probe::Malformed);
    }
    Ok(())
}

/// The changes that make a call with these arguments malformed beyond doubt.
pub fn refused(
    namespace: Option<&str>,
    operation: &Operation,
    arguments: &Fields,
) -> Vec<RequestEdit> {
    let mut changes = Vec::new();
    for input in &operation.inputs {
        let key = &input.own_key;
        let invalid = invalid(&input.shape, input.argument(arguments)).into_iter();
        changes.extend(
            invalid
                .filter_map(|value| spelling(input, &value))
                .map(|text| RequestEdit::Set(key.clone(), text)),
        );
        if input.required
            && !matches!(input.location, Location::Path | Location::WholeBody | Location::RawBody)
            && namespace != Some(&input.key)
        {
            changes.push(RequestEdit::Omit(key.clone()));
        }
    }
    // An app that checks only the first item of a list is wrong in the last.
    for place in places::of(operation, arguments)
        .iter()
        .filter(|it| it.input.is_json() && it.is_in_last_items(arguments))
    {
        if !place.path.is_empty() {
            changes.extend(
                invalid(&place.shape, Some(place.value))
                    .iter()
                    .map(|it| RequestEdit::Set(place.name(), it.to_string())),
            );
            changes.extend(place.required.then(|| RequestEdit::Omit(place.name())));
        }
        let most = place
            .shape
            .without_null()
            .whole("maxItems")
            .map(i64::unsigned_abs)
            .filter(|it| *it < MAX_LENGTH);
        let has_items = matches!(place.value, Term::List(items) if !items.is_empty());
        changes.extend(
            most.filter(|_| has_items)
                .map(|most| RequestEdit::Lengthen(place.name(), most as usize + 1)),
        );
    }
    if let Some(body) = operation.body.as_ref().filter(|body| body.encoding == Encoding::Json) {
        let others = [json!([]), json!(null), json!("text"), json!(7)];
        let others =
            others.into_iter().filter(|other| !body.shape.allows(other)).map(|v| v.to_string());
        let broken = ["{", "not JSON", "{\"a\":1}}"].into_iter().chain(body.required.then_some(""));
        changes.extend(others.chain(broken.map(str::to_owned)).map(RequestEdit::Body));
    }
    changes
}

/// For each input that has a `format`, a change that breaks only that. OpenAPI does not oblige an app
/// to check a format, so it may take these or refuse them, but must survive them.
pub fn against_format(namespace: Option<&str>, operation: &Operation) -> Vec<RequestEdit> {
    let change = |input: &Input| {
        let sample = input
            .sample()
            .and_then(|it| it.as_str().map(|it| it.replace(|it: char| it.is_alphanumeric(), "z")));
        let candidates = [json!("not so"), json!(sample), json!(1_u64 << 32), json!(u64::MAX)];
        let breaks_it =
            |value: &&Value| input.shape.allows(value) && !input.shape.allows_strictly(value);
        Some(RequestEdit::Set(
            input.own_key.clone(),
            spelling(input, candidates.iter().find(breaks_it)?)?,
        ))
    };
    let has_format = |input: &&Input| {
        namespace != Some(&input.key) && !input.shape.without_null().keyword("format").is_null()
    };
    operation.inputs.iter().filter(has_format).filter_map(change).collect()
}

/// Values near `usual` that do not fit the schema.
fn invalid(schema: &Shape, usual: Option<&Term>) -> Vec<Value> {
    let (shape, sample) = (schema.without_null(), usual.and_then(Term::as_plain));
    let word = sample.and_then(Value::as_str).filter(|word| word.len() < 40).unwrap_or("a");
    let mut values = vec![
        json!(null),
        json!(true),
        json!(7),
        json!(1.5),
        json!("7"),
        json!({}),
        json!([sample]),
    ];
    values.extend((shape.kind() == Some("array")).then(|| json!([])));
    if !matches!(shape.kind(), Some("integer" | "number")) {
        values.extend(["\0", "\n", " x", "é", "'", "%"].map(|odd| json!(format!("{word}{odd}"))));
        let lengths = [
            shape.whole("minLength").map(i64::unsigned_abs).and_then(|n| n.checked_sub(1)),
            shape.whole("maxLength").map(i64::unsigned_abs).map(|n| n + 1),
        ];
        let lengths = lengths.into_iter().flatten().filter(|length| *length <= MAX_LENGTH);
        values.extend(lengths.map(|length| resized(word, length as usize).into()));
    } else {
        let beyond = |bound: &str, step| shape.whole(bound).and_then(|n| n.checked_add(step));
        let bounds = [
            beyond("minimum", -1),
            beyond("maximum", 1),
            beyond("exclusiveMinimum", 0),
            beyond("exclusiveMaximum", 0),
        ];
        values.extend(bounds.into_iter().flatten().map(Value::from));
        values.extend([json!("abc"), json!(-1), json!(1_u64 << 32), json!(u64::MAX)]);
        values.extend("100000000000000000000000000000".parse().map(Value::Number));
    }
    values.retain(|value| !schema.allows(value));
    values
}

/// `value` as it stands in a request, if it is still invalid there and can be sent at all.
fn spelling(input: &Input, value: &Value) -> Option<String> {
    if input.is_json() {
        return Some(value.to_string());
    }
    // Outside a body everything is text, and lists and flags have many spellings.
    let text = match (input.shape.without_null().kind()?, value) {
        ("string", Value::String(text)) => text.clone(),
        ("integer" | "number", Value::Number(number)) => number.to_string(),
        ("integer" | "number", Value::String(text)) if text.parse::<f64>().is_err() => text.clone(),
        _ => return None,
    };
    let can_be_sent = match input.location {
        Location::Header | Location::Cookie => {
            text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
                && (input.required || !text.is_empty())
        }
        _ => !text.is_empty(),
    };
    can_be_sent.then_some(text)
}

/// A change that must make no difference, if the contract says that the app is tolerant.
fn ignored(contract: &Contract, operation: &Operation) -> Option<RequestEdit> {
    match &operation.body {
        _ if !contract.deployment.malformed.tolerant => None,
        Some(body) => body.takes_unknown_fields.then_some(RequestEdit::Pad(1)),
        None => (!operation.is_read).then(|| RequestEdit::Body("{\"a\":1}".into())),
    }
}

/// Fields that an app may ignore or refuse, and must not obey: one that nothing describes, those that
/// are read-only, and those that only the answer has.
fn extra_fields(operation: &Operation, arguments: &Fields) -> Vec<RequestEdit> {
    let Some(body) = operation.body.as_ref().filter(|it| it.encoding == Encoding::Json) else {
        return Vec::new();
    };
    let places = places::of(operation, arguments)
        .into_iter()
        .filter(|it| it.input.is_json() && it.is_in_last_items(arguments));
    let objects = places.filter(|it| matches!(it.value, Term::Object(_))).map(|place| {
        let top = (place.input.location == Location::Body).then_some(&place.input.name);
        (
            top.into_iter().chain(&place.path).fold(String::new(), |at, step| pointer(&at, step)),
            place.shape,
        )
    });
    let has_fields = operation.inputs.iter().any(|it| it.location == Location::Body);
    let answers = operation
        .responses
        .iter()
        .filter(|(status, _)| status.starts_with('2'))
        .flat_map(|(_, it)| it.json_shapes())
        .collect_vec();
    let mut changes = Vec::new();
    for (at, shape) in
        has_fields.then(|| (String::new(), body.shape.clone())).into_iter().chain(objects)
    {
        let shown = answers.iter().filter_map(|it| it.below(&at)).chain([shape.clone()]);
        let named = shown.flat_map(|it| {
            it.field_names()
                .into_iter()
                .filter_map(move |name| Some((it.below(&pointer("", &name))?, name)))
        });
        let fields =
            named.filter_map(|(own, name)| Some((name, own.without_null().samples(7).pop()?)));
        let is_extra = |(name, _): &(String, Value)| match shape.field(name) {
            Field::Described(all) => all.iter().all(|it| it.keyword("readOnly") == true),
            other => matches!(other, Field::Unknown(_)),
        };
        let fields = [("not_described".to_owned(), json!("x"))]
            .into_iter()
            .chain(fields)
            .filter(is_extra)
            .unique_by(|(name, _)| name.clone());
        changes.extend(
            fields
                .take(MAX_EXTRA_FIELDS)
                .map(|field| RequestEdit::Add(at.clone(), [field].into_iter().collect())),
        );
    }
    changes
}

/// Changes that an app may accept or refuse, but must survive.
fn left_open(contract: &Contract, operation: &Operation, call: &Call) -> Vec<RequestEdit> {
    let mut changes = Vec::new();
    for input in operation.inputs.iter().filter(|input| input.location != Location::Path) {
        let set = |text: &str| RequestEdit::Set(input.own_key.clone(), text.to_owned());
        if input.shape.kind() == Some("integer") {
            changes.extend(["1.0", "1e3", "007", "+1"].map(set));
        }
        if input.location == Location::Query {
            changes.push(set(""));
        }
        if !input.is_json() && input.location != Location::RawBody {
            changes.push(RequestEdit::Repeat(input.own_key.clone()));
        }
    }
    if operation.body.is_some() {
        changes.extend([
            RequestEdit::ContentType("text/plain".into()),
            RequestEdit::Pad(70_000),
            RequestEdit::Body("[".repeat(20_000)),
        ]);
    }
    if call.who.name().is_some() && contract.deployment.login.carrier.scheme == Scheme::Bearer {
        changes.extend(["bearer", "Basic", ""].map(|word| RequestEdit::Scheme(word.to_owned())));
    }
    let taken = |method: &&str| {
        contract.api.operations.values().any(|op| op.path == operation.path && op.method == *method)
    };
    let route = |method: &str, path: String| RequestEdit::Route { method: method.to_owned(), path };
    changes.extend(
        ["PUT", "PATCH", "DELETE"]
            .into_iter()
            .find(|m| !taken(m))
            .map(|m| route(m, operation.path.clone())),
    );
    changes.push(route(&operation.method, format!("{}/no/such/route", operation.path)));
    changes
}
