//! Runs the model's file once, and collects what its top level declares.
//!
//! It takes the text of `model.star` and the contract, and returns a [`Model`]. The builtins that
//! declare things, such as `operation`, `view` and `scenario`, are defined here.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use blindgate_base::text::suggest;
use blindgate_base::watchdog;
use itertools::Itertools;
use serde_json::Value as Json;
use starlark::any::ProvidesStaticType;
use starlark::collections::SmallMap;
use starlark::environment::{Globals, GlobalsBuilder, Module};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::Value;
use starlark::values::float::UnpackFloat;
use starlark::values::list_or_tuple::UnpackListOrTuple;
use starlark::values::none::NoneType;

use super::state::to_json;
use super::*;

const REFERENCE: &str = "$ref";

static GLOBALS: LazyLock<Globals> =
    LazyLock::new(|| GlobalsBuilder::standard().with(builtins::steps).with(declarations).build());

/// The name under which the Starlark module keeps a declared function, such as `view 0`. It holds a
/// space, so no identifier can clash with it.
pub(super) fn slot(kind: &str, index: usize) -> String {
    format!("{kind} {index}")
}

#[derive(Default)]
struct Declared {
    operations: IndexMap<Arc<str>, Operation>,
    views: Vec<View>,
    invariants: Vec<Invariant>,
    scenarios: Vec<Scenario>,
    relations: Vec<Relation>,
}

/// What the declaring builtins share while the model's file runs.
#[derive(ProvidesStaticType)]
struct Loading<'a> {
    contract: &'a Contract,
    /// The model's integer literals, which `integers(...)` draws on.
    integers: BTreeSet<i64>,
    declared: RefCell<Declared>,
    /// The line of the latest top-level statement. An error that stops a loop has no line of its
    /// own.
    line: Cell<usize>,
}

pub(super) fn evaluate(source: &Source, contract: &Contract) -> Result<Model, BadInput> {
    let syntax::Instrumented { ast, sites, integers } =
        syntax::instrument(source, &contract.claims)?;
    let loading = Loading { contract, integers, declared: RefCell::default(), line: Cell::new(1) };
    let module = Module::with_temp_heap(|module| {
        let budget = session::Budget::default();
        let mut eval = budget.evaluator(&module);
        eval.extra = Some(&loading);
        let blame = |error| budget.blame(source, &error, loading.line.get());
        watchdog::watched(1, || eval.eval_module(ast, &GLOBALS)).map_err(blame)?;
        drop(eval);
        module.freeze().map_err(|_| {
            source.error(1, "a record stands outside every function", "make it in `start()`")
        })
    })?;
    let Declared { operations, views, invariants, scenarios, relations } = loading.declared.take();
    if module.get("start").is_err() {
        let remedy = "add `def start():`, and return the state after a reset as a `record(...)`";
        return Err(source.error(1, "the model has no `start`", remedy));
    }
    let (source, start, has_guard) = (source.clone(), State::empty(), module.get("guard").is_ok());
    let mut model = Model {
        source,
        operations,
        sites,
        views,
        invariants,
        scenarios,
        relations,
        start,
        has_guard,
        module,
    };
    model.start = model.visit(&model.start, |session| session.start())?;
    Ok(model)
}

fn loading<'a, 'e>(eval: &Evaluator<'_, 'a, 'e>) -> Result<&'a Loading<'e>> {
    let loading = eval.extra.and_then(|extra| extra.downcast_ref());
    loading.context("this belongs at the top level of the model, outside every function")
}

fn line(eval: &Evaluator<'_, '_, '_>) -> usize {
    eval.call_stack_top_location().map_or(1, |span| span.resolve_span().begin.line + 1)
}

fn name_of(function: Value<'_>) -> Result<Arc<str>> {
    ensure!(
        function.get_type() == "function",
        "expected a function, not this {}",
        function.get_type()
    );
    Ok(function.to_str().rsplit('.').next().unwrap_or_default().into())
}

impl Loading<'_> {
    fn claim(&self, name: &str) -> Result<ClaimId> {
        self.contract.claims.named(name).map_err(|(problem, remedy)| anyhow!("{problem}; {remedy}"))
    }
}

fn domain(key: &str, value: Value<'_>) -> Result<Domain> {
    let mut domain = Domain::default();
    let items = match to_json(value)? {
        Json::Array(items) if !items.is_empty() => items,
        reference if reference[REFERENCE].is_string() => vec![reference],
        _ => bail!("`{key}` needs a list of values, `integers(...)` or `ref(...)`"),
    };
    for item in items.into_iter().unique() {
        match item[REFERENCE].as_str() {
            Some(kind) => {
                ensure!(domain.ids.is_none(), "`{key}` can take only one `ref(...)`");
                (domain.ids, domain.unknown) = (Some(kind.to_owned()), item["unknown"] == true)
            }
            None => domain.values.push(item),
        }
    }
    Ok(domain)
}

/// Turns the results of `step(...)` into calls, labelled from 1 in their order.
fn calls(steps: UnpackListOrTuple<Value<'_>>) -> Result<Vec<Call>> {
    let call = |(label, step): (u32, Value<'_>)| {
        let call: Call =
            serde_json::from_value(to_json(step)?).context("expected a list of `step(...)`")?;
        ensure!(
            call.needs().all(|(_, from)| from < label),
            "step {label} uses an id before it is made"
        );
        Ok(call.labelled(label))
    };
    (1..).zip(steps.items).map(call).collect()
}

#[starlark_module]
fn declarations(builder: &mut GlobalsBuilder) {
    fn operation<'v>(
        #[starlark(require = pos)] function: Value<'v>,
        #[starlark(kwargs)] domains: SmallMap<String, Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let loading = loading(eval)?;
        let name = name_of(function)?;
        let known = &loading.contract.api.operations;
        ensure!(
            known.contains_key(&*name),
            "openapi.yaml has no operation `{name}`; {}",
            suggest(&name, known.keys())
        );
        let is_read = loading.contract.is_read(&name);
        let mut operation =
            Operation { name, line: line(eval), callers: vec![], arguments: vec![], is_read };
        for (key, value) in domains {
            let domain = domain(&key, value)?;
            if key == WHO {
                let names = domain.values.iter().map(|who| who.as_str().map(Arc::from));
                let names = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
                operation.callers = names.context("`who` needs a list of names")?;
            } else {
                operation.arguments.push((key, domain));
            }
        }
        let operations = &mut loading.declared.borrow_mut().operations;
        ensure!(
            !operations.contains_key(&operation.name),
            "`{}` is declared twice",
            operation.name
        );
        eval.module().set(&slot("operation", operations.len()), function);
        operations.insert(operation.name.clone(), operation);
        Ok(NoneType)
    }

    fn _line<'v>(number: u32, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<NoneType> {
        loading(eval)?.line.set(number as usize);
        Ok(NoneType)
    }

    fn r#ref<'v>(
        kind: &str,
        #[starlark(default = true)] unknown: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(Symbol::is_kind(kind), "a kind of id is written in letters, digits and `_`");
        Ok(state::from_json(&serde_json::json!({REFERENCE: kind, "unknown": unknown}), eval.heap()))
    }

    /// Both bounds and, between them, each integer literal of the model with its two neighbours.
    fn integers<'v>(
        low: i64,
        high: i64,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Vec<i64>> {
        ensure!(low <= high, "`integers` takes the lower bound first");
        let near = |n: &i64| [n.saturating_sub(1), *n, n.saturating_add(1)];
        let all = loading(eval)?.integers.iter().flat_map(near).chain([low, high]);
        Ok(all.filter(|n| (low..=high).contains(n)).sorted().dedup().collect())
    }

    fn view<'v>(
        name: String,
        function: Value<'v>,
        claim: Option<&str>,
        order_by: Option<String>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let loading = loading(eval)?;
        let claim = claim.map(|claim| loading.claim(claim)).transpose()?;
        let views = &mut loading.declared.borrow_mut().views;
        eval.module().set(&slot("view", views.len()), function);
        views.push(View { name, line: line(eval), claim, order_by });
        Ok(NoneType)
    }

    fn invariant<'v>(
        claim: &str,
        rule: String,
        function: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let loading = loading(eval)?;
        let invariants = &mut loading.declared.borrow_mut().invariants;
        eval.module().set(&slot("invariant", invariants.len()), function);
        invariants.push(Invariant { claim: loading.claim(claim)?, rule });
        Ok(NoneType)
    }

    fn step<'v>(
        #[starlark(require = pos)] function: Value<'v>,
        #[starlark(kwargs)] arguments: SmallMap<String, Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let mut call = Call::new(&name_of(function)?, Caller::Nobody);
        for (key, value) in arguments.into_iter().filter(|(_, value)| !value.is_none()) {
            match value.unpack_str().filter(|_| key == WHO) {
                Some(who) => call.who = Caller::Named(who.into()),
                None => _ = call.arguments.insert(key, to_json(value)?),
            }
        }
        Ok(state::from_json(&serde_json::to_value(call)?, eval.heap()))
    }

    /// The same step, sent once this much time has passed on the real clock.
    fn wait<'v>(
        seconds: UnpackFloat,
        step: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!((0.001..=600.0).contains(&seconds.0), "`wait` takes from 0.001 to 600 seconds");
        let call: Call =
            serde_json::from_value(to_json(step)?).context("expected a `step(...)`")?;
        let call = Call { wait: Some((seconds.0 * 1000.0).round() as u32), ..call };
        Ok(state::from_json(&serde_json::to_value(call)?, eval.heap()))
    }

    /// The id of this kind that step number `step` made.
    fn made(
        kind: &str,
        step: u32,
        #[starlark(default = true)] unique: bool,
    ) -> anyhow::Result<String> {
        ensure!(Symbol::is_kind(kind), "a kind of id is written in letters, digits and `_`");
        Ok(Symbol::made(kind, unique, step, 1))
    }

    fn scenario<'v>(
        name: String,
        steps: UnpackListOrTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let scenario = Scenario { name, line: line(eval), calls: calls(steps)? };
        loading(eval)?.declared.borrow_mut().scenarios.push(scenario);
        Ok(NoneType)
    }

    fn relation<'v>(
        claim: &str,
        rule: String,
        one: UnpackListOrTuple<Value<'v>>,
        other: UnpackListOrTuple<Value<'v>>,
        reads: UnpackListOrTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let loading = loading(eval)?;
        ensure!(!reads.items.is_empty(), "`reads` needs at least one operation");
        let relation = Relation {
            claim: loading.claim(claim)?,
            rule,
            line: line(eval),
            sides: [calls(one)?, calls(other)?],
            reads: reads.items.into_iter().map(name_of).try_collect()?,
        };
        loading.declared.borrow_mut().relations.push(relation);
        Ok(NoneType)
    }
}
