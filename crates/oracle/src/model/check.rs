//! Checks that what a model declares agrees with the contract, and with itself.

use std::collections::BTreeSet;

use blindgate_base::source::BadInput;
use blindgate_base::text::{clip, suggest};
use blindgate_contract::call::{Call, Name};
use blindgate_contract::{Contract, Encoding, Location, Reset, Scheme};
use itertools::Itertools;

use super::schema_domains::{Fault, Place};
use super::{Domain, DomainSource, Function, Model, Operation, WHO};

pub(super) fn against(model: &Model, contract: &Contract) -> Result<(), BadInput> {
    let error =
        |line, (problem, remedy): (String, String)| model.files.error(line, problem, remedy);
    if model.operations.is_empty() && contract.deployment.infer.is_none() {
        let remedy = "add `operation(FUNCTION, ARGUMENT = [VALUES])` for each function";
        return Err(model.files.error(1, "the model declares no operation", remedy));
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
                (
                    format!("`{read}` is not a read operation that the model declares"),
                    suggest(read, reads()),
                ),
            ));
        }
    }
    Ok(())
}

/// Checks that the gate can send the operation at all.
fn can_be_sent(operation: &Operation, contract: &Contract) -> Result<(), Fault> {
    let name = &*operation.name;
    if !operation.made_callers.is_empty()
        && contract.deployment.login.carrier.scheme == Scheme::Basic
    {
        let problem =
            "a caller that the app makes needs a token, and basic authentication has none";
        return Err((
            problem.to_owned(),
            "list the callers under `callers` in deployment.yaml".to_owned(),
        ));
    }
    if contract.deployment.is_ours(name) {
        let remedy = "remove it; `start()` says what a reset leaves".to_owned();
        return Err((
            format!("`{name}` is the reset or the login, which the gate calls by itself"),
            remedy,
        ));
    }
    if !operation.is_read && matches!(contract.deployment.reset, Reset::Never) {
        let remedy = "say under `reset` in deployment.yaml how the app starts over".to_owned();
        return Err((
            format!("`{name}` is a write, and nothing undoes it between test sequences"),
            remedy,
        ));
    }
    let Some(described) = contract.api.operations.get(name) else { return Ok(()) };
    if let Some(body) =
        described.body.as_ref().filter(|it| it.required && it.encoding == Encoding::Other)
    {
        let problem = format!("the gate cannot write a body of {}", clip(&body.media_type, 100));
        return Err((problem, "leave this operation out of the model".to_owned()));
    }
    Ok(())
}

/// Checks an operation against its described inputs. Each of its function's `parameters` that has no
/// domain gets one from the description.
pub(super) fn complete(
    operation: &mut Operation,
    parameters: &[(String, bool)],
    contract: &Contract,
    thresholds: &BTreeSet<i64>,
) -> Result<(), Fault> {
    can_be_sent(operation, contract)?;
    let name = operation.name.clone();
    let Some(described) = contract.api.operations.get(&*name) else { return Ok(()) };
    let paging = contract.deployment.pages.get(&*name).and_then(|pages| pages.parameter());
    let inputs =
        || described.inputs.iter().filter(|it| contract.deployment.namespace() != Some(&it.key));
    let input = |key: &str| inputs().find(|it| it.own_key == key || it.key == key);
    for (key, has_default) in parameters {
        if key == WHO && !has_default && !operation.takes_who() {
            return Err((
                format!("`{name}` takes `who`, and has no callers"),
                "add `who = [NAMES]` or `who = ref(\"KIND\")`".to_owned(),
            ));
        } else if key != WHO
            && operation.domain(key).is_none()
            && (!has_default || (input(key).is_some() && paging != Some(key)))
        {
            operation
                .arguments
                .push((key.clone(), Domain { source: DomainSource::Schema, ..Domain::default() }));
        }
    }
    if let Some(key) = paging.filter(|key| operation.domain(key).is_some()) {
        let remedy =
            "remove this argument; or, to model single pages, remove the operation from `pages`";
        return Err((
            format!(
                "the gate turns the pages with `{key}`, so the model cannot set that parameter"
            ),
            remedy.to_owned(),
        ));
    }
    for (key, domain) in &mut operation.arguments {
        let Some(input) = input(key) else {
            let problem = format!("openapi.yaml gives `{name}` no input `{key}`");
            return Err((
                problem,
                suggest(key, inputs().flat_map(|it| [&it.key, &it.own_key]).unique()),
            ));
        };
        Place {
            input,
            at: key.clone(),
            shape: input.shape.clone(),
            required: input.required,
            thresholds,
        }
        .settle(domain)?;
    }
    let is_sent = |key: &&String| operation.domain(key).is_some();
    if let Some(input) =
        inputs().find(|it| it.required && ![&it.key, &it.own_key].iter().any(is_sent))
    {
        let remedy = "add it to the function's arguments; its values come from the description unless you list some";
        return Err((format!("`{name}` needs `{}`", input.own_key), remedy.to_owned()));
    }
    if let Some(least) = described.body.as_ref().and_then(|it| it.shape.whole("minProperties")) {
        let fields = inputs().filter(|it| it.location == Location::Body);
        let keys = fields
            .filter_map(|it| [&it.own_key, &it.key].into_iter().find(is_sent))
            .cloned()
            .collect_vec();
        operation.body_fields = (keys.clone(), keys.len().min(least as usize));
    }
    Ok(())
}

/// Checks one step of a scenario or a relation against the declared operations.
fn step(model: &Model, call: &Call) -> Result<(), Fault> {
    let Some(operation) = model.operations.get(&call.operation) else {
        let problem = format!("`{}` is not an operation that the model declares", call.operation);
        return Err((problem, suggest(&call.operation, model.operations.keys())));
    };
    if call.wait.is_some() && model.function(&Function::Elapse).is_none() {
        let remedy = "add `def elapse(s, seconds):`, and change the state there".to_owned();
        return Err((
            "this step waits, but the model does not say how its state changes as time passes"
                .to_owned(),
            remedy,
        ));
    }
    let keys = || operation.arguments.iter().map(|(key, _)| key);
    if let Some(key) =
        call.arguments.iter().map(|(key, _)| key).find(|key| operation.domain(key).is_none())
    {
        return Err((
            format!("`{}` has no argument `{key}`", call.operation),
            suggest(key, keys()),
        ));
    }
    let needed = |key: &&String| operation.domain(key).is_some_and(|d| !d.is_optional());
    if let Some(key) = keys().filter(needed).find(|key| call.arguments.get(key).is_none()) {
        return Err((format!("step {} lacks `{key}`", call.label), "add it".to_owned()));
    }
    match call
        .who
        .name()
        .filter(|who| matches!(who, Name::Fixed(_)) && !model.callers().contains(who))
    {
        Some(who) => Err((
            format!("no operation has the caller `{who}`"),
            suggest(who.as_str(), model.callers().map(Name::as_str)),
        )),
        None => Ok(()),
    }
}
