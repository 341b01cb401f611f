//! Defines the Starlark builtins that a model's functions call while they play a step, such as
//! `expect`, `fresh`, `choose` and the matchers. docs/model.md describes them.

use std::cell::{Cell, RefCell};

use anyhow::{Context, ensure};
use blindgate_contract::call::Symbol;
use blindgate_contract::pattern::{ABSENT, ANY, ASCENDING, KINDS, ONE_OF, TEXT, UNORDERED};
use starlark::any::ProvidesStaticType;
use starlark::collections::SmallMap;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::list_or_tuple::UnpackListOrTuple;
use starlark::values::none::NoneType;
use starlark::values::tuple::{AllocTuple, UnpackTuple};
use starlark::values::{Heap, UnpackValue, Value};
use starlark_syntax::syntax::ast::BinOp;

use super::Mark;
use super::record::Record;
use super::state::to_json;
use super::syntax::COMPARISONS;

/// The first item of the tuple that `expect` returns.
pub(super) const EXPECTED: &str = "<expect>";

/// What the builtins need to know of the step that is being played, and what they note of it.
#[derive(Debug, Default, ProvidesStaticType)]
pub(super) struct Trace {
    /// The label of the call that is being played, which goes into the symbols of `fresh`.
    pub label: Cell<u32>,
    /// The symbols that `fresh` has made in this call.
    pub made: RefCell<Vec<String>>,
    /// For each `choose` in turn, the option to take and how many there are.
    pub choices: RefCell<Vec<(usize, usize)>>,
    /// How many times this call has used `choose` so far.
    pub chosen: Cell<usize>,
    /// How the comparisons in this call came out.
    pub marks: RefCell<Vec<Mark>>,
}

fn trace<'a>(eval: &Evaluator<'_, 'a, '_>) -> Option<&'a Trace> {
    eval.extra?.downcast_ref()
}

fn matcher<'v>(heap: Heap<'v>, key: &str, value: Value<'v>) -> Value<'v> {
    heap.alloc(AllocDict([(key, value)]))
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

    fn fresh<'v>(
        kind: &str,
        #[starlark(default = true)] unique: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<String> {
        ensure!(Symbol::is_kind(kind), "a kind of id is written in letters, digits and `_`");
        let trace = trace(eval).context("`fresh` can only be called while an operation runs")?;
        let mut made = trace.made.borrow_mut();
        let earlier = made.iter().filter_map(|id| Symbol::parse(id)).filter(|id| id.kind == kind);
        let symbol = Symbol::made(kind, unique, trace.label.get(), earlier.count() + 1);
        made.push(symbol.clone());
        Ok(symbol)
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

    fn anything<'v>(
        #[starlark(default = "value")] kind: &str,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(KINDS.contains(&kind), "`anything` takes one of: {}", KINDS.join(", "));
        Ok(matcher(heap, ANY, heap.alloc(kind)))
    }

    fn absent<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(matcher(heap, ABSENT, Value::new_bool(true)))
    }

    fn text<'v>(
        #[starlark(args)] parts: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let gap = serde_json::json!({ANY: "value"});
        let is_part = |part: &Value<'v>| to_json(*part).is_ok_and(|it| it.is_string() || it == gap);
        ensure!(parts.items.iter().all(is_part), "`text` takes strings, ids and `anything()`");
        Ok(matcher(heap, TEXT, heap.alloc(AllocList(parts.items))))
    }

    fn one_of<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`one_of` needs at least one option");
        Ok(matcher(heap, ONE_OF, heap.alloc(AllocList(options.items))))
    }

    fn unordered<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(matcher(heap, UNORDERED, heap.alloc(AllocList(items.items))))
    }

    fn ascending<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        by: &str,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let items = heap.alloc(AllocList(items.items));
        Ok(heap.alloc(AllocDict([(ASCENDING, items), ("by", heap.alloc(by))])))
    }

    /// Stands in for each comparison after `syntax::instrument`, and notes how it came out.
    fn _compare<'v>(
        #[starlark(require = pos)] place: u32,
        #[starlark(require = pos)] code: u32,
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<bool> {
        let holds = match COMPARISONS.get(code as usize) {
            Some(BinOp::Equal) => left.equals(right)?,
            Some(BinOp::NotEqual) => !left.equals(right)?,
            Some(BinOp::Less) => left.compare(right)?.is_lt(),
            Some(BinOp::LessOrEqual) => left.compare(right)?.is_le(),
            Some(BinOp::Greater) => left.compare(right)?.is_gt(),
            Some(BinOp::GreaterOrEqual) => left.compare(right)?.is_ge(),
            Some(BinOp::In) => right.is_in(left)?,
            _ => !right.is_in(left)?,
        };
        if let Some(trace) = trace(eval) {
            let integer = |value| i64::unpack_value(value).ok().flatten();
            let gap = match integer(left).zip(integer(right)) {
                Some((left, right)) => left.saturating_sub(right).clamp(-2, 2) as i8,
                None => i8::from(holds),
            };
            let mark = Mark { place, gap };
            let mut marks = trace.marks.borrow_mut();
            if !marks.contains(&mark) {
                marks.push(mark);
            }
        }
        Ok(holds)
    }
}
