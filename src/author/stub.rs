//! This module writes the first `model.star`. It has a commented-out stub for each operation, with
//! the arguments and the status that the API's description suggests.

use blindgate_base::text::clip;
use blindgate_contract::Location;
use blindgate_contract::{Api, Input, Operation};
use itertools::Itertools;
use serde_json::Value;

const HEAD: &str = r#""""What the app should do. Write it from the requirements, and never from the app's code."""

def start():
    return record()

# Each operation below is not judged until you model it. AUTHORING.md says how.
"#;

pub fn model(api: &Api, login: Option<&str>) -> String {
    // The gate sends the login by itself.
    let stubs =
        api.operations.iter().filter(|it| Some(it.0.as_str()) != login).map(|(name, operation)| {
            stub(name, operation)
                .iter()
                .map(|line| format!("\n# {line}").trim_end().to_owned())
                .join("")
                + "\n"
        });
    format!("{HEAD}{}", stubs.format(""))
}

fn stub(name: &str, operation: &Operation) -> Vec<String> {
    let inputs = operation.inputs.iter().unique_by(|input| &input.key).collect_vec();
    let who = operation.needs_login.then_some(("who", r#"["tester"]"#.to_owned()));
    let arguments =
        who.into_iter().chain(inputs.iter().map(|it| (it.key.as_str(), domain(it)))).collect_vec();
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
    lines.push(format!(r#"    return expect("CLAIM", {success})"#));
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
