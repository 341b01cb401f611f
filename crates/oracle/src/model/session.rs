//! Plays calls on the model.
//!
//! A [`State`] is loaded into the Starlark interpreter, and calls run against it within limits on
//! loops and memory. Out come [`Effect`]s for the judge, or the cheaper [`Glimpse`]s for the
//! planner. Any error is the model's, and names a line of its file.

use std::cell::Cell;

use anyhow::{Context, anyhow, ensure};
use blindgate_base::source::BadInput;
use blindgate_base::watchdog;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::pattern::{ASCENDING, Answer, ONE_OF, UNORDERED};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use serde_json::Value as Json;
use starlark::environment::Module;
use starlark::eval::Evaluator;
use starlark::values::tuple::TupleRef;
use starlark::values::{UnpackValue, Value};

use super::builtins::{EXPECTED, Trace};
use super::marks::{Mark, Marks};
use super::null::Null;
use super::state::{from_json, from_term, to_json};
use super::{Files, Function, Model, State, WHO};

/// What `guard` sees as the caller when the token is nobody's.
const STRANGER: &str = "<stranger>";
/// The limit on function calls and turns of loops, in thousands, as the interpreter reports them.
const MAX_THOUSANDS: u32 = 5_000;
const MAX_HEAP_BYTES: usize = 128 << 20;
const MAX_OUTCOMES: usize = 64;

/// One possible outcome of a call: the site, the answer and the state afterwards. A call has
/// several if the model uses `choose`.
#[derive(Clone, Debug)]
pub struct Effect {
    pub site: usize,
    pub answer: Answer,
    pub state: State,
    /// The symbols of the ids that the call made.
    pub made: Vec<Symbol>,
}

/// The part of a call's outcome that the planner needs. It leaves out the body, which costs the
/// most.
#[derive(Clone, Debug)]
pub struct Glimpse {
    pub site: usize,
    pub status: u16,
    pub made: Vec<Symbol>,
    pub marks: Vec<Mark>,
}

/// Counts the interpreter's work, to stop a model that does not end.
#[derive(Default)]
pub(super) struct Budget {
    /// In the present call.
    thousands: Cell<u32>,
    /// In all calls so far.
    all_thousands: Cell<usize>,
}

impl Budget {
    pub fn evaluator<'v, 'a, 'e>(&'a self, module: &'a Module<'v>) -> Evaluator<'v, 'a, 'e> {
        let mut eval = Evaluator::new(module);
        // It fails only when a limit is zero or was set before.
        _ = eval.set_max_heap_size(MAX_HEAP_BYTES);
        eval.set_check_cancelled(Box::new(|| {
            self.all_thousands.update(|it| it + 1);
            self.thousands.replace(self.thousands.get() + 1) > MAX_THOUSANDS
                || watchdog::is_cancelled()
        }));
        eval
    }

    /// Turns an error of the interpreter into one of the model, and says so if the budget ran out.
    pub fn blame(&self, files: &Files, error: &starlark::Error, line: usize) -> BadInput {
        let mut blame = files.blame(error, line);
        if self.thousands.get() > MAX_THOUSANDS {
            blame.problem = format!(
                "the model was stopped after {} million turns of its loops",
                MAX_THOUSANDS / 1000
            );
            blame.remedy =
                "look for a loop without an end here, or in the function that this line names"
                    .to_owned();
        }
        blame
    }
}

/// An interpreter with the model and a live state, which calls change in place.
pub struct Session<'v, 'a, 'e> {
    model: &'a Model,
    eval: Evaluator<'v, 'a, 'e>,
    trace: &'a Trace,
    budget: &'a Budget,
    operations: Vec<Option<Value<'v>>>,
    guard: Option<Value<'v>>,
    state: Value<'v>,
}

/// The parts of the tuple that `expect` returned.
struct Expected<'v> {
    site: usize,
    statuses: Vec<u16>,
    body: Value<'v>,
    headers: Value<'v>,
}

impl Model {
    /// Runs `work` in a new session whose live state is a copy of `state`.
    pub fn visit<T>(
        &self,
        state: &State,
        work: impl for<'v, 'a, 'e> FnOnce(&mut Session<'v, 'a, 'e>) -> Result<T, BadInput>,
    ) -> Result<T, BadInput> {
        Module::with_temp_heap(|module| {
            let (trace, budget) = (Trace::default(), Budget::default());
            let mut eval = budget.evaluator(&module);
            eval.extra = Some(&trace);
            // The state is no root that the collector knows of.
            eval.disable_gc();
            trace.cursors.replace(state.cursors.clone());
            let state = state.alloc(module.heap());
            let operations = vec![None; self.operations.len()];
            work(&mut Session {
                model: self,
                eval,
                trace: &trace,
                budget: &budget,
                operations,
                guard: None,
                state,
            })
        })
    }

    /// For each call, all its possible outcomes. Each call starts from `state`.
    pub fn effects(&self, state: &State, calls: &[&Call]) -> Result<Vec<Vec<Effect>>, BadInput> {
        self.visit(state, |session| calls.iter().map(|call| session.effects(state, call)).collect())
    }

    /// The outcome of `call` in `state` when every `choose` takes its first option.
    pub fn effect(&self, state: &State, call: &Call) -> Result<Effect, BadInput> {
        self.visit(state, |session| session.effect(state, call))
    }
}

impl<'v> Session<'v, '_, '_> {
    fn function(&self, name: &Function) -> Result<Value<'v>, BadInput> {
        let function = self
            .model
            .function(name)
            .ok_or_else(|| self.error(1, &anyhow!("the model has no {name:?}")))?;
        Ok(self.eval.heap().access_owned_frozen_value(function))
    }

    fn error(&self, line: usize, error: &anyhow::Error) -> BadInput {
        self.model.files.error(line, error, "correct the model; see docs/model.md")
    }

    fn run(
        &mut self,
        line: usize,
        function: Value<'v>,
        plain: &[Value<'v>],
        named: &[(&str, Value<'v>)],
    ) -> Result<Value<'v>, BadInput> {
        self.budget.thousands.set(0);
        if watchdog::is_cancelled() {
            return Err(self.error(line, &anyhow!("the model was interrupted")));
        }
        let result =
            self.model.files.watched(line, || self.eval.eval_function(function, plain, named));
        result.map_err(|error| self.budget.blame(&self.model.files, &error, line))
    }

    /// How many turns of loops and calls of functions this session has taken, to the nearest thousand.
    pub fn turns(&self) -> usize {
        self.budget.all_thousands.get() * 1000
    }

    /// The state after a reset, and the ids that the app has then.
    pub(super) fn start(&mut self) -> Result<(State, Vec<Symbol>), BadInput> {
        let line = self.model.files.definition("start").unwrap_or(1);
        self.state = self.run(line, self.function(&Function::Start)?, &[], &[])?;
        Ok((self.snapshot(line)?, self.trace.made.take()))
    }

    /// A copy of the live state. If it is no valid state, the error names `line`.
    pub fn snapshot(&self, line: usize) -> Result<State, BadInput> {
        State::snapshot(self.state, self.trace.cursors.borrow().clone())
            .map_err(|error| self.error(line, &error))
    }

    fn who(&self, who: &Caller) -> Value<'v> {
        match who {
            Caller::Nobody => Value::new_none(),
            Caller::Named(name) => self.eval.heap().alloc(name.as_str()),
            Caller::Forged(..) => self.eval.heap().alloc(STRANGER),
        }
    }

    fn ask_guard(&mut self, call: &Call) -> Result<Option<Expected<'v>>, BadInput> {
        if !self.model.has_guard {
            return Ok(None);
        }
        let guard = self.guard.map_or_else(|| self.function(&Function::Guard), Ok)?;
        self.guard = Some(guard);
        let arguments = [self.eval.heap().alloc(&*call.operation), self.who(&call.who)];
        let result = self.run(1, guard, &arguments, &[])?;
        (!result.is_none()).then(|| self.expected(result, 1, "guard")).transpose()
    }

    /// The site and the answer with which `guard` refuses the caller, if it does.
    pub fn refusal(&mut self, call: &Call) -> Result<Option<(usize, Answer)>, BadInput> {
        self.ask_guard(call)?.map(|expected| self.answer_of(expected)).transpose()
    }

    fn play(&mut self, call: &Call) -> Result<Expected<'v>, BadInput> {
        self.trace.label.set(call.label);
        self.trace.chosen.set(0);
        self.trace.made.borrow_mut().clear();

        if let Some(ms) = call.wait {
            let seconds = self.eval.heap().alloc(f64::from(ms) / 1000.0);
            self.run(1, self.function(&Function::Elapse)?, &[self.state, seconds], &[])?;
        }
        if let Some(refusal) = self.ask_guard(call)? {
            return Ok(refusal);
        }
        let model = self.model;
        let (index, _, operation) =
            model.operations.get_full(&call.operation).ok_or_else(|| {
                self.error(1, &anyhow!("the model has no operation `{}`", call.operation))
            })?;
        let function = self.operations[index]
            .map_or_else(|| self.function(&Function::Operation(index)), Ok)?;
        self.operations[index] = Some(function);
        let heap = self.eval.heap();
        let value = |key| match call.arguments.get(key) {
            None => Value::new_none(),
            Some(Term::Plain(Json::Null)) => heap.alloc(Null),
            Some(term) => {
                match term.as_id().and_then(|id| self.trace.cursors.borrow().position(id).cloned())
                {
                    Some(position) => from_json(&position, heap),
                    None => from_term(term, heap),
                }
            }
        };
        let mut named: Vec<_> =
            operation.arguments.iter().map(|(key, _)| (key.as_str(), value(key))).collect();
        if operation.takes_who() {
            named.push((WHO, self.who(&call.who)));
        }
        let result =
            self.run(operation.line, function, &[self.state], &named).map_err(|mut error| {
                error.remedy += &format!("\nThe call was {call}");
                error
            })?;
        self.expected(result, operation.line, call)
    }

    fn expected(
        &self,
        result: Value<'v>,
        line: usize,
        of: impl std::fmt::Display,
    ) -> Result<Expected<'v>, BadInput> {
        let parts = TupleRef::from_value(result).map(TupleRef::content);
        let parsed = match parts {
            Some([tag, site, status, body, headers]) if tag.unpack_str() == Some(EXPECTED) => {
                let site = usize::unpack_value(*site).ok().flatten();
                site.filter(|site| *site < self.model.sites.len())
                    .map(|site| (site, *status, *body, *headers))
            }
            _ => None,
        };
        let (site, status, body, headers) = parsed.ok_or_else(|| {
            let problem = format!(
                "{of} returned {}",
                blindgate_base::text::clip(
                    &self.model.files.watched(line, || result.to_repr()),
                    60
                )
            );
            self.model.files.error(
                line,
                problem,
                "end every path of the function in `return expect(...)`",
            )
        })?;
        let statuses =
            statuses(status).map_err(|error| self.error(self.model.sites[site].line, &error))?;
        Ok(Expected { site, statuses, body, headers })
    }

    fn answer_of(
        &self,
        Expected { site, statuses, body, headers }: Expected<'v>,
    ) -> Result<(usize, Answer), BadInput> {
        let body = (!body.is_none()).then(|| to_json(body)).transpose();
        let blame = |error| self.error(self.model.sites[site].line, &error);
        let headers = match to_json(headers).map_err(blame)? {
            Json::Null => Default::default(),
            Json::Object(named) => named,
            _ => return Err(blame(anyhow!("`headers` is a dict of names and patterns"))),
        };
        Ok((site, Answer { statuses, body: body.map_err(blame)?, headers }))
    }

    /// Plays `call` in place, taking the first option of every `choose`.
    pub fn glimpse(&mut self, call: &Call) -> Result<Glimpse, BadInput> {
        self.glimpse_with(call, None)
    }

    /// The same, and slower, with the marks of its conditions.
    pub fn watch(&mut self, call: &Call) -> Result<Glimpse, BadInput> {
        self.glimpse_with(call, Some(Marks::default()))
    }

    fn glimpse_with(&mut self, call: &Call, marks: Option<Marks>) -> Result<Glimpse, BadInput> {
        self.trace.choices.borrow_mut().clear();
        self.trace.marks.replace(marks);
        let played = self.play(call);
        let marks = self.trace.marks.take().unwrap_or_default().all;
        let Expected { site, statuses, .. } = played?;
        Ok(Glimpse { site, status: statuses[0], made: self.trace.made.take(), marks })
    }

    /// Plays `call` as [`Session::watch`] does, and puts the live state back to `before`. Also
    /// returns the state that the call left.
    pub fn try_glimpse(
        &mut self,
        before: &State,
        call: &Call,
    ) -> Result<(Glimpse, State), BadInput> {
        let glimpse = self.watch(call)?;
        let after = self.take_state(before, self.model.sites[glimpse.site].line)?;
        Ok((glimpse, after))
    }

    /// The live state, which is then put back to `before`.
    fn take_state(&mut self, before: &State, line: usize) -> Result<State, BadInput> {
        let mut state = before.with_cursors(self.trace.cursors.borrow().clone());
        if !before.is(self.state) {
            state = self.snapshot(line)?;
            self.state = before.alloc(self.eval.heap());
        }
        self.trace.cursors.replace(before.cursors.clone());
        Ok(state)
    }

    /// Plays `call` with the present choices, and puts the live state back to `before`.
    fn try_out(&mut self, before: &State, call: &Call) -> Result<Effect, BadInput> {
        let expected = self.play(call)?;
        let (site, answer) = self.answer_of(expected)?;
        let line = self.model.sites[site].line;
        let state = self.take_state(before, line)?;
        if self.model.is_read(call) && !state.has_data_of(before) {
            let problem = format!("`{}` is a read, but changed the state", call.operation);
            return Err(self.model.files.error(line, problem, "leave the state alone in a read"));
        }
        Ok(Effect { site, answer, state, made: self.trace.made.take() })
    }

    fn effect(&mut self, before: &State, call: &Call) -> Result<Effect, BadInput> {
        self.trace.choices.borrow_mut().clear();
        self.try_out(before, call)
    }

    /// All possible outcomes of `call`. The live state must equal `before`, and does so afterwards.
    pub fn effects(&mut self, before: &State, call: &Call) -> Result<Vec<Effect>, BadInput> {
        let mut effects = vec![self.effect(before, call)?];
        while next_choices(&mut self.trace.choices.borrow_mut()) {
            if effects.len() == MAX_OUTCOMES {
                let line = self.model.sites[effects[0].site].line;
                let problem = format!("`{}` has more than {MAX_OUTCOMES} outcomes", call.operation);
                return Err(self.model.files.error(
                    line,
                    problem,
                    "use `choose` less: where only the response varies and the state does not, use a matcher such as `one_of`",
                ));
            }
            effects.push(self.try_out(before, call)?);
        }
        Ok(effects)
    }

    /// The site and the answer of each outcome of `call`. The live state goes on from the first.
    pub fn step(&mut self, call: &Call) -> Result<Vec<(usize, Answer)>, BadInput> {
        // A snapshot costs more than most calls, and only these need one.
        if self.model.has_choices || self.model.is_read(call) {
            let effects = self.effects(&self.snapshot(1)?, call)?;
            self.state = effects[0].state.alloc(self.eval.heap());
            self.trace.cursors.replace(effects[0].state.cursors.clone());
            return Ok(effects.into_iter().map(|it| (it.site, it.answer)).collect());
        }
        let expected = self.play(call)?;
        Ok(vec![self.answer_of(expected)?])
    }

    /// Plays `call` in place, and returns what it prints, whether or not it ends in an error.
    pub fn printed(&mut self, call: &Call) -> Vec<String> {
        self.trace.choices.borrow_mut().clear();
        self.trace.printed.replace(Some(Vec::new()));
        _ = self.play(call);
        self.trace.printed.take().unwrap_or_default()
    }

    /// The pattern for the rows of the model's view number `index`.
    pub fn rows(&mut self, index: usize) -> Result<Json, BadInput> {
        let view = &self.model.views[index];
        let rows =
            self.run(view.line, self.function(&Function::View(index))?, &[self.state], &[])?;
        let rows = to_json(rows).and_then(|rows| {
            ensure!(rows.is_array(), "a view's function returns a list of rows");
            Ok(rows)
        });
        let rows = rows.map_err(|error| self.error(view.line, &error))?;
        Ok(match &view.order_by {
            Some(column) => serde_json::json!({ASCENDING: rows, "by": column}),
            None => serde_json::json!({UNORDERED: rows}),
        })
    }

    /// Runs invariant number `index` on the app's answers. It returns what is wrong, if anything.
    pub fn invariant(&mut self, index: usize, seen: &Json) -> Result<Option<String>, BadInput> {
        let seen = from_json(seen, self.eval.heap());
        let result = self.run(1, self.function(&Function::Invariant(index))?, &[seen], &[])?;
        match result.unpack_str() {
            None if !result.is_none() => {
                let rule = &self.model.invariants[index].rule;
                let main = self.model.files.main();
                let line = main.text.find(rule).map_or(1, |at| main.line_of(at));
                let remedy =
                    "return None when the rule holds, and else a string that says what was seen";
                Err(self.model.files.error(
                    line,
                    format!("an invariant returned a {}", result.get_type()),
                    remedy,
                ))
            }
            wrong => Ok(wrong.map(str::to_owned)),
        }
    }
}

/// Advances `choices` to the next combination of options, like an odometer. False after the last.
fn next_choices(choices: &mut Vec<(usize, usize)>) -> bool {
    while let Some((taken, options)) = choices.pop() {
        if taken + 1 < options {
            choices.push((taken + 1, options));
            return true;
        }
    }
    false
}

fn statuses(status: Value<'_>) -> anyhow::Result<Vec<u16>> {
    let valid =
        |number: i64| u16::try_from(number).ok().filter(|status| (100..600).contains(status));
    let all = match status.unpack_i32() {
        Some(one) => valid(one.into()).map(|one| vec![one]),
        None => to_json(status)?[ONE_OF]
            .as_array()
            .filter(|all| !all.is_empty())
            .and_then(|all| all.iter().map(|one| valid(one.as_i64()?)).collect()),
    };
    all.context("a status is a number from 100 to 599, or `one_of` several")
}
