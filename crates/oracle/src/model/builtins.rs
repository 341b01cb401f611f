//! Defines the Starlark builtins that a model's functions call while they play a step, such as
//! `expect`, `fresh` and `choose`. docs/model.md describes them.

use std::cell::{Cell, RefCell};

use anyhow::{Context, bail, ensure};
use blindgate_base::text::clip;
use blindgate_contract::symbol::{Nature, START, Symbol};
use itertools::Itertools;
use starlark::any::ProvidesStaticType;
use starlark::collections::SmallMap;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::none::NoneType;
use starlark::values::tuple::{AllocTuple, UnpackTuple};
use starlark::values::{Heap, Value};

use super::marks::Marks;
use super::null::Null;
use super::record::Record;
use super::state::{Cursors, to_json};
use super::{CURSOR, matchers};

/// The first item of the tuple that `expect` returns.
pub(super) const EXPECTED: &str = "<expect>";

/// The most lines that are kept of what `print` prints.
const MAX_PRINTED: usize = 200;

/// What the builtins need to know of the step that is being played, and what they note of it.
#[derive(Debug, Default, ProvidesStaticType)]
pub(super) struct Trace {
    /// The label of the call that is being played, which goes into the symbols of `fresh`.
    pub label: Cell<u32>,
    /// The symbols that this call has made.
    pub made: RefCell<Vec<Symbol>>,
    /// For each `choose` in turn, the option to take and how many there are.
    pub choices: RefCell<Vec<(usize, usize)>>,
    /// How many times this call has used `choose` so far.
    pub chosen: Cell<usize>,
    /// How the conditions in this call came out, if the planner wants to know.
    pub marks: RefCell<Option<Marks>>,
    /// The conditions whose right operand has failed where the left one had decided.
    pub guarded: RefCell<Vec<u32>>,
    pub cursors: RefCell<Cursors>,
    pub printed: Printed,
}

/// The lines that `print` has printed, if anyone wants to see them.
pub(super) type Printed = RefCell<Option<Vec<String>>>;

impl Trace {
    fn make(&self, kind: &str, nature: Nature) -> Symbol {
        let mut made = self.made.borrow_mut();
        let earlier = made.iter().filter(|id| id.is_id_of(kind)).count();
        made.push_mut(Symbol::made(kind, nature, self.label.get(), earlier + 1)).clone()
    }
}

pub(super) fn trace<'a>(eval: &Evaluator<'_, 'a, '_>) -> Option<&'a Trace> {
    eval.extra?.downcast_ref()
}

/// The nature of the ids that `fresh` or `made` is asked for.
pub(super) fn nature(kind: &str, unique: bool, reused: bool) -> anyhow::Result<Nature> {
    ensure!(Symbol::is_kind(kind), "a kind of id is written in letters, digits and `_`");
    Ok(match (reused, unique) {
        (true, _) => Nature::Reused,
        (_, true) => Nature::Unique,
        (_, false) => Nature::Repeating,
    })
}

#[starlark_module]
pub(super) fn steps(builder: &mut GlobalsBuilder) {
    /// `claim` is the number of this site: `syntax::instrument` has put it in place of the id.
    fn expect<'v>(
        claim: u32,
        status: Value<'v>,
        #[starlark(default = NoneType)] body: Value<'v>,
        #[starlark(require = named, default = NoneType)] headers: Value<'v>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(heap.alloc(AllocTuple([heap.alloc(EXPECTED), heap.alloc(claim), status, body, headers])))
    }

    fn record<'v>(
        #[starlark(kwargs)] fields: SmallMap<String, Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let values = fields.values().copied().collect();
        Ok(Record::alloc(heap, fields.into_keys().collect(), values))
    }

    /// Sets a field of a record by its name, for the library.
    fn _assign<'v>(row: Value<'v>, name: &str, value: Value<'v>) -> starlark::Result<NoneType> {
        row.set_attr(name, value).map(|()| NoneType)
    }

    fn null<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(heap.alloc(Null))
    }

    fn fresh<'v>(
        kind: &str,
        #[starlark(default = true)] unique: bool,
        #[starlark(require = named, default = false)] reused: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let nature = nature(kind, unique, reused)?;
        let trace =
            trace(eval).context("`fresh` can only be called while `start` or an operation runs")?;
        Ok(eval.heap().alloc(trace.make(kind, nature).as_str()))
    }

    fn id_of<'v>(caller: &str, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(heap.alloc(Symbol::of_caller(caller).as_str()))
    }

    fn token_of<'v>(caller: &str, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        let Some(id) = Symbol::parse(caller).filter(|it| it.nature() == Nature::Unique) else {
            bail!("`token_of` takes the id of a caller, as `fresh(KIND)` makes it");
        };
        let trace = trace(eval).context("`token_of` can only be called while an operation runs")?;
        Ok(eval.heap().alloc(trace.made.borrow_mut().push_mut(id.token()).as_str()))
    }

    fn cursor_at<'v>(
        position: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let trace =
            trace(eval).context("`cursor_at` can only be called while an operation runs")?;
        // No step follows the cursor of a read-back.
        if trace.label.get() == START {
            return Ok(matchers::any(eval.heap(), "value"));
        }
        let symbol = trace.make(CURSOR, Nature::Repeating);
        trace.cursors.borrow_mut().add(symbol.clone(), to_json(position)?);
        Ok(eval.heap().alloc(symbol.as_str()))
    }

    fn choose<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`choose` needs at least one option");
        let trace = trace(eval).context("`choose` can only be called while an operation runs")?;
        let turn = trace.chosen.replace(trace.chosen.get() + 1);
        let mut choices = trace.choices.borrow_mut();
        if turn == choices.len() {
            choices.push((0, options.items.len()));
        }
        options.items.get(choices[turn].0).copied().context("`choose` lost an option")
    }

    fn print<'v>(
        #[starlark(args)] values: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let printed = trace(eval).map(|it| &it.printed).or_else(|| super::declare::printed(eval));
        if let Some(printed) = printed
            && let Some(lines) = printed.borrow_mut().as_mut().filter(|it| it.len() < MAX_PRINTED)
        {
            let shown = |it: &Value<'v>| match (it.unpack_str(), to_json(*it)) {
                (None, Ok(json)) if it.length().is_ok() || json.is_object() => json.to_string(),
                _ => it.to_str(),
            };
            lines.push(clip(&values.items.iter().map(shown).join(" "), 1000));
        }
        Ok(NoneType)
    }
}
