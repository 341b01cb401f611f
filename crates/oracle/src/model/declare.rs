//! Runs the model's files once, and collects what their top levels declare.
//!
//! It takes the files and the contract, and returns a [`Model`]. The builtins that declare things,
//! such as `operation`, `view` and `scenario`, are defined here.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use blindgate_base::text::suggest;
use blindgate_base::watchdog;
use blindgate_contract::call::Caller;
use blindgate_contract::symbol::Symbol;
use itertools::Itertools;
use starlark::any::ProvidesStaticType;
use starlark::collections::SmallMap;
use starlark::docs::{DocItem, DocMember};
use starlark::environment::{Globals, GlobalsBuilder, Module};
use starlark::eval::{Evaluator, ReturnFileLoader};
use starlark::starlark_module;
use starlark::syntax::AstModule;
use starlark::values::Value;
use starlark::values::float::UnpackFloat;
use starlark::values::list_or_tuple::UnpackListOrTuple;
use starlark::values::none::NoneType;

use super::builtins::Printed;
use super::state::to_json;
use super::syntax::Contents;
use super::*;

pub(super) static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
    let own = [
        builtins::steps,
        matchers::matchers,
        marks::watchers,
        domain_builtins::domains,
        declarations,
    ];
    own.into_iter().fold(GlobalsBuilder::standard(), GlobalsBuilder::with).build()
});

/// The functions that the gate finds by their names.
pub(super) const NAMED: [(&str, Function); 3] =
    [("start", Function::Start), ("guard", Function::Guard), ("elapse", Function::Elapse)];

/// The name under which a Starlark module keeps a declared function. It holds a space, so no
/// identifier can clash with it.
fn slot(function: &Function) -> String {
    format!("the {function:?}")
}

#[derive(Default)]
struct Declared {
    operations: IndexMap<Arc<str>, Operation>,
    /// For each operation, the [`parameters`] of its function.
    parameters: Vec<Vec<(String, bool)>>,
    views: Vec<View>,
    invariants: Vec<Invariant>,
    scenarios: Vec<Scenario>,
    relations: Vec<Relation>,
}

/// What the declaring builtins share while the model's files run.
#[derive(ProvidesStaticType)]
struct Loading<'a> {
    contract: &'a Contract,
    files: &'a Files,
    contents: &'a Contents,
    declared: RefCell<Declared>,
    /// The functions that the present file has declared.
    slots: RefCell<Vec<Function>>,
    printed: Printed,
    /// The line of the latest top-level statement. An error that stops a loop has no line of its own.
    line: Cell<usize>,
}

pub(super) fn evaluate(files: Files, contract: &Contract) -> Result<Model, BadInput> {
    let mut contents = Contents::default();
    let asts: Vec<_> = files
        .iter()
        .map(|it| syntax::instrument(it, &contract.claims, &mut contents))
        .try_collect()?;
    let loading = Loading {
        contract,
        files: &files,
        contents: &contents,
        declared: RefCell::default(),
        slots: RefCell::default(),
        printed: RefCell::new(Some(Vec::new())),
        line: Cell::new(1),
    };
    let (mut modules, mut functions) = (HashMap::new(), HashMap::new());
    for (file, ast) in files.iter().zip(asts) {
        let module = loading.run(file, ast, &modules)?;
        functions.extend(
            loading
                .slots
                .take()
                .into_iter()
                .filter_map(|it| Some((module.get(&slot(&it)).ok()?, it)))
                .map(|(value, it)| (it, value)),
        );
        modules.insert(file.name.clone(), module);
    }
    let module =
        modules.remove(MAIN).ok_or_else(|| files.error(1, "the model has no file", "write one"))?;
    functions.extend(
        NAMED
            .into_iter()
            .filter_map(|(name, it)| Some((it, module.get_any_visibility(name).ok()?.0))),
    );
    if !functions.contains_key(&Function::Start) {
        let remedy = "add `def start():`, and return the state after a reset as a `record(...)`";
        return Err(files.error(1, "the model has no `start`", remedy));
    }
    let Declared { mut operations, parameters, views, invariants, mut scenarios, mut relations } =
        loading.declared.take();
    let printed = loading.printed.take().unwrap_or_default();
    let caller_ids = caller_ids(&contents, &files, contract)?;

    for (operation, parameters) in operations.values_mut().zip(parameters) {
        let completed = check::complete(operation, &parameters, contract, &contents.thresholds);
        completed.map_err(|(problem, remedy)| files.error(operation.line, problem, remedy))?;
    }
    let sides = relations.iter_mut().flat_map(|it| &mut it.sides);
    sides
        .chain(scenarios.iter_mut().map(|it| &mut it.calls))
        .flatten()
        .for_each(|call| fill(call, &operations));
    let mut model = Model {
        has_choices: files.iter().any(|it| it.source.text.contains("choose")),
        has_parts: files.iter().any(|it| it.source.text.contains("serves")),
        free_texts: operations
            .values()
            .flat_map(|it| &it.arguments)
            .flat_map(|(_, it)| it.free_texts())
            .collect(),
        files: files.clone(),
        classes: classes(&operations),
        callers: operations.values().flat_map(|it| &it.callers).cloned().collect(),
        operations,
        sites: contents.sites,
        views,
        invariants,
        scenarios,
        relations,
        start: State::empty(),
        seeded: Vec::new(),
        told: Vec::new(),
        judges_429: contents.integers.contains(&429),
        printed,
        has_guard: functions.contains_key(&Function::Guard),
        module,
        functions,
        overrides: HashMap::new(),
    };
    (model.start, model.seeded) = model.visit(&model.start, |session| session.start())?;
    model.seeded.extend(caller_ids.iter().cloned());
    let login = &contract.deployment.login;
    if login.sign_up.iter().chain(&login.operation).any(|it| it.user_id.is_some()) {
        model.told = caller_ids;
    }
    Ok(model)
}

/// The ids of the contract's callers, if the model names any with `id_of`.
fn caller_ids(
    contents: &syntax::Contents,
    files: &Files,
    contract: &Contract,
) -> Result<Vec<Symbol>, BadInput> {
    let uses = if contents.has_own_id_of { &[] } else { &contents.caller_ids[..] };
    let deployment = &contract.deployment;
    let callers =
        || deployment.callers.keys().filter(|it| !deployment.signatures.contains_key(*it));
    for (line, name) in uses {
        if let Some(name) = name.as_ref().filter(|name| !callers().any(|it| it == *name)) {
            let problem = format!("`{name}` is not among `callers` in deployment.yaml");
            return Err(files.error(*line, problem, suggest(name, callers())));
        }
    }
    Ok(callers().filter(|_| !uses.is_empty()).map(|it| Symbol::of_caller(it)).collect())
}

/// Gives a step of a scenario a value for each required argument that it leaves to the schema.
fn fill(call: &mut Call, operations: &IndexMap<Arc<str>, Operation>) {
    for (key, domain) in operations.get(&call.operation).into_iter().flat_map(|it| &it.arguments) {
        if domain.source == DomainSource::Schema
            && !domain.is_optional()
            && call.arguments.get(key).is_none()
        {
            call.arguments.set(key, domain.examples(&[]).into_iter().next());
        }
    }
}

fn classes(operations: &IndexMap<Arc<str>, Operation>) -> HashMap<Term, usize> {
    let lists = operations.values().flat_map(|operation| {
        let domains =
            operation.arguments.iter().filter(|(_, it)| it.source != DomainSource::Schema);
        let texts =
            domains.map(|(_, it)| it.listed().filter(|it| it.is_text()).cloned().collect_vec());
        texts.chain([operation.callers.iter().map(Name::term).collect()])
    });
    let homes = lists
        .enumerate()
        .flat_map(|(index, list)| list.into_iter().map(move |it| (it, index)))
        .into_group_map();
    let distinct = homes.values().sorted().dedup().collect_vec();
    homes
        .iter()
        .map(|(term, own)| (term.clone(), distinct.partition_point(|it| *it < own)))
        .collect()
}

fn loading<'a, 'e>(eval: &Evaluator<'_, 'a, 'e>) -> Result<&'a Loading<'e>> {
    let loading = eval.extra.and_then(|extra| extra.downcast_ref());
    loading.context("this belongs at the top level of the model, outside every function")
}

/// Where `print` prints to while the files are being loaded.
pub(super) fn printed<'a>(eval: &Evaluator<'_, 'a, '_>) -> Option<&'a Printed> {
    Some(&loading(eval).ok()?.printed)
}

fn line(eval: &Evaluator<'_, '_, '_>) -> usize {
    let line = |span| loading(eval).ok()?.files.line_of(&span);
    eval.call_stack_top_location().and_then(line).unwrap_or(1)
}

/// The names of a function's parameters after the state, each with whether it has a default.
fn parameters(function: Value<'_>) -> Vec<(String, bool)> {
    let DocItem::Member(DocMember::Function(it)) = function.documentation() else {
        return Vec::new();
    };
    let all = it
        .params
        .pos_only
        .into_iter()
        .chain(it.params.pos_or_named)
        .skip(1)
        .chain(it.params.named_only);
    all.map(|it| (it.name, it.default_value.is_some())).collect()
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
    /// Runs one file, given the `modules` of those before it.
    fn run(
        &self,
        file: &File,
        ast: AstModule,
        modules: &HashMap<String, FrozenModule>,
    ) -> Result<FrozenModule, BadInput> {
        let modules = modules.iter().map(|(name, module)| (name.as_str(), module)).collect();
        let loader = ReturnFileLoader { modules: &modules };
        Module::with_temp_heap(|module| {
            // A model whose own function hides a builtin can load that under another name.
            for (name, value) in GLOBALS.iter().filter(|_| file.is_library()) {
                module.set(name, value.to_value());
            }
            let budget = session::Budget::default();
            let mut eval = budget.evaluator(&module);
            eval.extra = Some(self);
            eval.set_loader(&loader);
            let blame = |error| budget.blame(self.files, &error, self.line.get());
            watchdog::watched(&file.name, 1, || eval.eval_module(ast, &GLOBALS)).map_err(blame)?;
            drop(eval);
            module.freeze().map_err(|_| {
                file.source.error(
                    1,
                    "a record stands outside every function, where the model may keep only constants",
                    "create the `record(...)` inside `start()`",
                )
            })
        })
    }

    fn keep<'v>(&self, name: Function, function: Value<'v>, eval: &Evaluator<'v, '_, '_>) {
        eval.module().set(&slot(&name), function);
        self.slots.borrow_mut().push(name);
    }

    fn claim(&self, name: &str) -> Result<ClaimId> {
        self.contract.claims.named(name).map_err(|(problem, remedy)| anyhow!("{problem}; {remedy}"))
    }
}

/// Turns the results of `step(...)` into calls, labelled from 1 in their order.
fn calls(steps: UnpackListOrTuple<Value<'_>>) -> Result<Vec<Call>> {
    let call = |(label, step): (u32, Value<'_>)| {
        let call: Call =
            serde_json::from_value(to_json(step)?).context("expected a list of `step(...)`")?;
        ensure!(
            call.needs().all(|id| id.label() < Some(label)),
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
        let mut operation = Operation { name, line: line(eval), is_read, ..Operation::default() };
        for (key, value) in domains {
            let domain = domain_builtins::read(&key, value)?;
            if key == WHO {
                let names = domain.listed().map(Name::of).collect::<Option<_>>();
                operation.callers = names
                    .filter(|_| domain.trees.is_empty() && !domain.source.is_derived())
                    .context("`who` takes names, `ref(...)` and `None`")?;
                operation.made_callers = domain.refs.iter().map(|it| it.kind.clone()).collect();
                operation.may_be_anonymous = domain.is_optional();
            } else {
                operation.arguments.push((key, domain));
            }
        }
        let mut declared = loading.declared.borrow_mut();
        declared.parameters.push(parameters(function));
        let operations = &mut declared.operations;
        ensure!(
            !operations.contains_key(&operation.name),
            "`{}` is declared twice",
            operation.name
        );
        loading.keep(Function::Operation(operations.len()), function, eval);
        operations.insert(operation.name.clone(), operation);
        Ok(NoneType)
    }

    fn _line<'v>(number: u32, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<NoneType> {
        loading(eval)?.line.set(number as usize);
        Ok(NoneType)
    }

    /// Both bounds and, between them, each integer literal of the model with its two neighbours.
    fn integers<'v>(
        low: i64,
        high: i64,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Vec<i64>> {
        ensure!(low <= high, "`integers` takes the lower bound first");
        let near = |n: &i64| [n.saturating_sub(1), *n, n.saturating_add(1)];
        let all = loading(eval)?.contents.integers.iter().flat_map(near).chain([low, high]);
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
        loading.keep(Function::View(views.len()), function, eval);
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
        loading.keep(Function::Invariant(invariants.len()), function, eval);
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
                None => call.arguments.set(&key, Some(to_json(value)?.into())),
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

    /// The `nth` id of this kind that step number `step` made. Step 0 is the start.
    fn made(
        kind: &str,
        step: u32,
        #[starlark(default = true)] unique: bool,
        #[starlark(require = named, default = false)] reused: bool,
        #[starlark(require = named, default = 1)] nth: u32,
    ) -> anyhow::Result<String> {
        Ok(Symbol::made(kind, builtins::nature(kind, unique, reused)?, step, nth as usize)
            .to_string())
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
