//! Checks that what a model declares agrees with the contract, and with itself.

use blindgate_base::source::BadInput;
use blindgate_base::text::{clip, suggest};
use blindgate_contract::call::Call;
use blindgate_contract::{Contract, Encoding, Reset};

use super::{Model, Operation};

pub(super) fn against(model: &Model, contract: &Contract) -> Result<(), BadInput> {
    let error =
        |line, (problem, remedy): (String, String)| model.source.error(line, problem, remedy);
    if model.operations.is_empty() && contract.deployment.samples.is_none() {
        let remedy = "add `operation(FUNCTION, ARGUMENT = [VALUES])` for each function";
        return Err(model.source.error(1, "the model declares no operation", remedy));
    }
    for operation in model.operations.values() {
        inputs(operation, contract).map_err(|fault| error(operation.line, fault))?;
    }
    for view in &model.views {
        // A stand-in records whatever fields it is sent.
        if contract.deployment.recordings().contains(&view.name) {
            continue;
        }
        let Some((_, columns)) = contract.deployment.views().find(|(name, _)| **name == view.name)
        else {
            let remedy = suggest(&view.name, contract.deployment.view_names());
            return Err(error(
                view.line,
                (format!("deployment.yaml has no view `{}`", view.name), remedy),
            ));
        };
        if let Some(column) = view.order_by.as_ref().filter(|column| !columns.contains_key(*column))
        {
            let problem = format!("the view has no column `{column}`");
            return Err(error(view.line, (problem, suggest(column, columns.keys()))));
        }
    }
    let scenarios = model.scenarios.iter().map(|it| (it.line, &it.name, &it.calls));
    let sides =
        model.relations.iter().flat_map(|r| r.sides.iter().map(|side| (r.line, &r.rule, side)));
    for (line, name, calls) in scenarios.chain(sides) {
        let named = |(problem, remedy)| error(line, (format!("in \"{name}\": {problem}"), remedy));
        calls.iter().try_for_each(|call| step(model, call)).map_err(named)?;
    }
    for relation in &model.relations {
        let reads = || model.operations.values().filter(|op| op.is_read).map(|op| &op.name);
        if let Some(read) = relation.reads.iter().find(|read| !reads().any(|known| known == *read))
        {
            return Err(error(
                relation.line,
                (format!("`{read}` is no declared read"), suggest(read, reads())),
            ));
        }
    }
    Ok(())
}

/// Checks an operation's domains against its described inputs. A planned request must be
/// well-formed, or a correct app would be right to refuse it.
fn inputs(operation: &Operation, contract: &Contract) -> Result<(), (String, String)> {
    let name = &*operation.name;
    if contract.deployment.is_ours(name) {
        let remedy = "remove it; `start()` says what a reset leaves".to_owned();
        return Err((
            format!("`{name}` is the reset or the login, which the gate calls by itself"),
            remedy,
        ));
    }
    if !operation.is_read && matches!(contract.deployment.reset, Reset::Never) {
        let remedy = "say under `reset` in deployment.yaml how the app starts over".to_owned();
        return Err((format!("`{name}` is a write, and nothing undoes it"), remedy));
    }
    let Some(described) = contract.api.operations.get(name) else { return Ok(()) };
    if let Some(body) =
        described.body.as_ref().filter(|it| it.required && it.encoding == Encoding::Other)
    {
        let problem = format!("the gate cannot write a body of {}", clip(&body.media_type, 100));
        return Err((problem, "leave this operation out of the model".to_owned()));
    }
    let paging = contract.deployment.pages.get(name).and_then(|pages| pages.parameter());
    if let Some(key) = paging.filter(|key| operation.domain(key).is_some()) {
        return Err((
            format!("the gate turns the pages with `{key}`"),
            "remove this argument".to_owned(),
        ));
    }
    let inputs =
        || described.inputs.iter().filter(|i| contract.deployment.namespace() != Some(&i.key));
    for (key, domain) in &operation.arguments {
        let Some(input) = inputs().find(|input| input.key == *key) else {
            let problem = format!("openapi.yaml gives `{name}` no input `{key}`");
            return Err((problem, suggest(key, inputs().map(|input| &input.key))));
        };
        let allowed = |value: &&serde_json::Value| match value.is_null() {
            true => !input.required,
            false => input.shape.allows(value),
        };
        if let Some(value) = domain.values.iter().find(|value| !allowed(value)) {
            let remedy = "remove the value; the gate derives malformed requests by itself";
            return Err((
                format!("openapi.yaml does not allow {value} for `{key}`"),
                remedy.to_owned(),
            ));
        }
    }
    match inputs().find(|input| input.required && operation.domain(&input.key).is_none()) {
        Some(input) => Err((
            format!("`{name}` needs `{}`", input.key),
            format!("add `{} = [VALUES]` here, and the argument to the function", input.key),
        )),
        None => Ok(()),
    }
}

/// Checks one step of a scenario or a relation against the declared operations.
fn step(model: &Model, call: &Call) -> Result<(), (String, String)> {
    let Some(operation) = model.operations.get(&call.operation) else {
        let problem = format!("`{}` is no declared operation", call.operation);
        return Err((problem, suggest(&call.operation, model.operations.keys())));
    };
    if call.wait.is_some() && model.module.get("elapse").is_err() {
        let remedy = "add `def elapse(s, seconds):`, and change the state there".to_owned();
        return Err(("the model does not say what the time does".to_owned(), remedy));
    }
    let keys = || operation.arguments.iter().map(|(key, _)| key);
    if let Some(key) = call.arguments.keys().find(|key| operation.domain(key).is_none()) {
        return Err((
            format!("`{}` has no argument `{key}`", call.operation),
            suggest(key, keys()),
        ));
    }
    let needed = |key: &&String| {
        operation.domain(key).is_some_and(|d| !d.values.iter().any(|v| v.is_null()))
    };
    if let Some(key) = keys().filter(needed).find(|key| !call.arguments.contains_key(*key)) {
        return Err((format!("step {} lacks `{key}`", call.label), "add it".to_owned()));
    }
    match call.who.name().filter(|who| !model.callers().contains(who)) {
        Some(who) => {
            Err((format!("no operation has the caller `{who}`"), suggest(who, model.callers())))
        }
        None => Ok(()),
    }
}
