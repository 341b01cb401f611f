//! This module writes the first `model.star`. It has a commented-out stub for each operation, with the arguments and
//! the status that the API's description suggests, and the ids that inference has linked.

use std::collections::BTreeMap;

use blindgate_base::text::clip;
use blindgate_contract::{Contract, Input, Location, Operation};
use blindgate_oracle::infer::{Links, Source};
use itertools::Itertools;
use serde_json::Value;

pub fn model(contract: &Contract) -> String {
    let links = Links::of(contract);
    // Of the kinds that one operation makes, the first is its id, and the others are such as `article_slug`.
    let makers = links
        .providers
        .iter()
        .flat_map(|(kind, all)| all.iter().map(move |it| (it.as_str(), kind.as_str())));
    let made = makers
        .filter(|it| !contract.is_read(it.0) && answers_with_id(&contract.api.operations[it.0]))
        .unique_by(|it| it.0)
        .collect::<BTreeMap<_, _>>();
    let operations = contract.api.operations.iter().filter(|it| !contract.deployment.is_ours(it.0));
    let stubs = operations.map(|(name, operation)| {
        let named = |input: &Input| match links
            .slots
            .get(name)?
            .iter()
            .find(|it| it.field == input.name && it.is_sure)?
            .sources
            .first()?
        {
            Source::Kind(kind) => made.values().find(|it| *it == kind).copied(),
            _ => None,
        };
        let lines = stub(name, operation, made.get(name.as_str()).copied(), named);
        lines.iter().map(|line| format!("\n# {line}").trim_end().to_owned()).join("") + "\n"
    });
    format!(
        r#""""What the app should do. Write it from the requirements, and never from the app's code."""

def start():
    return record({})

# Each operation below is judged without a model until you uncomment it. docs/model.md says how.
{}"#,
        made.values().unique().map(|it| format!("{} = {{}}", table(it))).format(", "),
        stubs.format("")
    )
}

fn answers_with_id(operation: &Operation) -> bool {
    let successes = operation.responses.iter().filter(|it| it.0.starts_with('2'));
    successes.flat_map(|it| &it.1.bodies).any(|it| it.1.fields().iter().any(|it| it.0 == "id"))
}

/// The field of the state that holds the things of `kind`.
fn table(kind: &str) -> String {
    format!("by_{kind}_id")
}

/// `makes` is the kind of thing that the operation makes, and `named` gives the kind that an input names.
fn stub<'a>(
    name: &str,
    operation: &Operation,
    makes: Option<&str>,
    named: impl Fn(&Input) -> Option<&'a str>,
) -> Vec<String> {
    let inputs = operation.inputs.iter().unique_by(|input| &input.key).collect_vec();
    let who = operation.needs_login.then_some(("who", r#"["tester"]"#.to_owned()));
    let arguments = who
        .into_iter()
        .chain(inputs.iter().map(|it| {
            (
                it.key.as_str(),
                named(it)
                    .filter(|_| it.required && it.shape.kind() != Some("array"))
                    .map_or_else(|| domain(it), |kind| format!(r#"ref("{kind}")"#)),
            )
        }))
        .collect_vec();
    let statuses = operation.responses.keys();
    let success = statuses
        .clone()
        .filter_map(|it| it.parse::<u16>().ok())
        .find(|status| *status < 400)
        .unwrap_or(200);
    let about = format!("{} {} -> {}", operation.method, operation.path, statuses.format(", "));
    let summary = Some(&operation.summary)
        .filter(|it| !it.is_empty())
        .map(|it| format!("    # {}", clip(it.trim(), 200)));
    let mut lines = vec![
        format!("def {name}(s{}):", arguments.iter().map(|(key, _)| format!(", {key}")).format("")),
        format!("    # {}", clip(&about, 300)),
    ];
    lines.extend(summary);
    for (input, kind) in inputs
        .iter()
        .filter(|it| it.location == Location::Path)
        .filter_map(|it| Some((it, named(it)?)))
    {
        lines.push(format!("    if {} not in s.{}:", input.key, table(kind)));
        lines.push(r#"        return expect("CLAIM", 404)"#.to_owned());
    }
    match makes {
        Some(kind) => {
            let fields = arguments.iter().map(|(key, _)| format!("{key} = {key}"));
            lines.push(format!(r#"    made = fresh("{kind}")"#));
            lines.push(format!("    s.{}[made] = record({})", table(kind), fields.format(", ")));
            lines.push(format!(r#"    return expect("CLAIM", {success}, {{"id": made}})"#));
        }
        None => lines.push(format!(r#"    return expect("CLAIM", {success})"#)),
    }
    let is_plain = |it: &&Input| {
        let name = it.key.to_lowercase();
        it.location != Location::Path
            && !name.ends_with("id")
            && it.sample().is_some_and(|it| !it.is_array() && !it.is_object())
            && !name.ends_with("ids")
    };
    // The description gives the values of the others.
    let domains = arguments
        .iter()
        .filter(|(key, _)| operation.input(key).filter(is_plain).is_none())
        .map(|(key, domain)| format!(", {key} = {domain}"));
    lines.push(format!("operation({name}{})", domains.format("")));
    lines
}

fn domain(input: &Input) -> String {
    let listed = input
        .shape
        .keyword("enum")
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| input.shape.allows(it));
    let values =
        input.sample().into_iter().chain(listed.take(8).cloned()).filter(|it| !it.is_null());
    let short = values.map(|value| starlark(&value)).filter(|text| text.len() < 400);
    format!(
        "[{}]",
        (!input.required).then(|| "None".to_owned()).into_iter().chain(short).unique().format(", ")
    )
}

fn starlark(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(starlark).format(", ")),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, it)| format!("{}: {}", Value::from(key.as_str()), starlark(it)));
            format!("{{{}}}", fields.format(", "))
        }
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}
