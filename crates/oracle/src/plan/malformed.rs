//! Plans requests that break the OpenAPI description in one way each.
//!
//! It takes a well-formed call and its operation's schemas, and derives three kinds of change:
//! those that the app must refuse, those that it must ignore, and those that it need only survive.

use blindgate_contract::call::{Call, Demand, RequestEdit, Symbol};
use blindgate_contract::step::Probe;
use blindgate_contract::{Contract, Encoding, Input, Location, Operation, Scheme};
use serde_json::{Map, Value, json};

use super::search::Found;
use super::{Planner, ReadBacks, followed_by};

/// A `maxLength` above this is not worth the bytes of testing.
const MAX_LENGTH: u64 = 4096;

/// Plans each operation's success with its malformed forms just before it. They must leave nothing
/// behind that would stop the well-formed request.
pub(super) fn plan(planner: &mut Planner<'_>, found: &Found) {
    let contract = &planner.verifier.contract;
    for calls in found.successes() {
        let Some((call, prefix)) = calls.split_last() else { continue };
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
        let mut odd = against_format(contract.deployment.namespace(), operation);
        if contract.deployment.malformed.tolerant {
            odd.extend(left_open(contract, operation, call));
        }
        if !odd.is_empty() {
            // The app may accept any of these, so the state is unknown and is not read back.
            let odd = altered(odd, Demand::NoCrash);
            planner.add(Probe::Malformed, &followed_by(prefix, odd)).read_backs = ReadBacks::Never;
        }
    }
}

/// The changes that make a call with these arguments malformed beyond doubt.
pub fn refused(
    namespace: Option<&str>,
    operation: &Operation,
    arguments: &Map<String, Value>,
) -> Vec<RequestEdit> {
    let mut changes = Vec::new();
    // A key that names two inputs would break both at once, and either refusal would be right.
    let is_alone =
        |input: &&Input| operation.inputs.iter().filter(|it| it.key == input.key).count() == 1;
    for input in operation.inputs.iter().filter(is_alone) {
        let key = &input.key;
        let sample =
            arguments.get(key).filter(|value| value.as_str().and_then(Symbol::parse).is_none());
        let invalid =
            candidates(input, sample).into_iter().filter(|value| !input.shape.allows(value));
        changes.extend(
            invalid
                .filter_map(|value| spelling(input, &value))
                .map(|text| RequestEdit::Set(key.clone(), text)),
        );
        if input.required
            && !matches!(input.location, Location::Path | Location::WholeBody)
            && namespace != Some(key)
        {
            changes.push(RequestEdit::Omit(key.clone()));
        }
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
            input.key.clone(),
            spelling(input, candidates.iter().find(breaks_it)?)?,
        ))
    };
    let has_format =
        |input: &&Input| namespace != Some(&input.key) && !input.shape.keyword("format").is_null();
    operation.inputs.iter().filter(has_format).filter_map(change).collect()
}

/// Values near a valid one. The schema decides which of them are invalid.
fn candidates(input: &Input, sample: Option<&Value>) -> Vec<Value> {
    let shape = &input.shape;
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
    if !matches!(shape.kind(), Some("integer" | "number")) {
        values.extend(["\0", "\n", " x", "é", "'", "%"].map(|odd| json!(format!("{word}{odd}"))));
        let lengths = [
            shape.whole("minLength").map(i64::unsigned_abs).and_then(|n| n.checked_sub(1)),
            shape.whole("maxLength").map(i64::unsigned_abs).map(|n| n + 1),
        ];
        for length in lengths.into_iter().flatten().filter(|length| *length <= MAX_LENGTH) {
            // Padded at the front, so that it is the length alone that is wrong.
            let first = word.chars().take(1).cycle();
            let padded: Vec<char> = first.take(length as usize).chain(word.chars()).collect();
            values.push(padded[padded.len() - length as usize..].iter().collect::<String>().into());
        }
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
    values
}

/// `value` as it stands in a request, if it is still invalid there and can be sent at all.
fn spelling(input: &Input, value: &Value) -> Option<String> {
    if matches!(input.location, Location::Body | Location::WholeBody) {
        return Some(value.to_string());
    }
    // Outside a body everything is text, and lists and flags have many spellings.
    let text = match (input.shape.kind()?, value) {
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

/// A change that must make no difference.
fn ignored(contract: &Contract, operation: &Operation) -> Option<RequestEdit> {
    match &operation.body {
        Some(body) => body.takes_unknown_fields.then_some(RequestEdit::Pad(1)),
        None => (contract.deployment.malformed.tolerant && !operation.is_read)
            .then(|| RequestEdit::Body("{\"a\":1}".into())),
    }
}

/// Changes that an app may accept or refuse, but must survive.
fn left_open(contract: &Contract, operation: &Operation, call: &Call) -> Vec<RequestEdit> {
    let mut changes = Vec::new();
    for input in operation.inputs.iter().filter(|input| input.location != Location::Path) {
        let set = |text: &str| RequestEdit::Set(input.key.clone(), text.to_owned());
        if input.shape.kind() == Some("integer") {
            changes.extend(["1.0", "1e3", "007", "+1"].map(set));
        }
        if input.location == Location::Query {
            changes.push(set(""));
        }
        if !matches!(input.location, Location::Body | Location::WholeBody) {
            changes.push(RequestEdit::Repeat(input.key.clone()));
        }
    }
    if operation.body.is_some() {
        changes.extend([
            RequestEdit::ContentType("text/plain".into()),
            RequestEdit::Pad(70_000),
            RequestEdit::Body("[".repeat(20_000)),
        ]);
    }
    if call.who.name().is_some() && contract.deployment.login.scheme == Scheme::Bearer {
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
