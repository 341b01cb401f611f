//! The builtins that make patterns, for what a contract leaves open. docs/model.md describes them.

use anyhow::{anyhow, ensure};
use blindgate_contract::pattern::{
    self, ABSENT, ANY, ASCENDING, BETWEEN, CONTAINING, EXACTLY, KINDS, MATCHES, ONE_OF, ORDERED,
    SERVES, SOME_OF, TEXT, UNORDERED,
};
use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::dict::AllocDict;
use starlark::values::float::UnpackFloat;
use starlark::values::list::AllocList;
use starlark::values::list_or_tuple::UnpackListOrTuple;
use starlark::values::none::NoneType;
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, UnpackValue, Value};

use super::state::to_json;

fn matcher<'v, const N: usize>(heap: Heap<'v>, fields: [(&str, Value<'v>); N]) -> Value<'v> {
    heap.alloc(AllocDict(fields))
}

fn of_items<'v>(heap: Heap<'v>, key: &str, items: Vec<Value<'v>>) -> Value<'v> {
    matcher(heap, [(key, heap.alloc(AllocList(items)))])
}

pub(super) fn any<'v>(heap: Heap<'v>, kind: &str) -> Value<'v> {
    matcher(heap, [(ANY, heap.alloc(kind))])
}

fn range<'v>(heap: Heap<'v>, low: Value<'v>, high: Value<'v>) -> Value<'v> {
    matcher(heap, [(BETWEEN, any(heap, "number")), ("low", low), ("high", high)])
}

#[starlark_module]
pub(super) fn matchers(builder: &mut GlobalsBuilder) {
    fn anything<'v>(
        #[starlark(default = "value")] kind: &str,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(KINDS.contains(&kind), "`anything` takes one of: {}", KINDS.join(", "));
        Ok(any(heap, kind))
    }

    fn absent<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(matcher(heap, [(ABSENT, Value::new_bool(true))]))
    }

    fn text<'v>(
        #[starlark(args)] parts: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let gap = serde_json::json!({ANY: "value"});
        let is_part = |part: &Value<'v>| to_json(*part).is_ok_and(|it| it.is_string() || it == gap);
        ensure!(parts.items.iter().all(is_part), "`text` takes strings, ids and `anything()`");
        Ok(of_items(heap, TEXT, parts.items))
    }

    fn matches<'v>(regex: &str, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        pattern::check_regex(regex)
            .map_err(|error| anyhow!("`matches` cannot use this expression: {error}"))?;
        Ok(matcher(heap, [(MATCHES, any(heap, "string")), ("regex", heap.alloc(regex))]))
    }

    fn between<'v>(low: Value<'v>, high: Value<'v>, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        let is_bound = |it: Value<'v>| it.is_none() || matches!(it.get_type(), "int" | "float");
        ensure!(
            is_bound(low) && is_bound(high),
            "`between` takes two numbers, or `None` for an open end"
        );
        Ok(range(heap, low, high))
    }

    fn about<'v>(
        value: UnpackFloat,
        within: UnpackFloat,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        // 0.7 + 0.1 is less than 0.8 in floating point.
        let slack = within.0.abs() + (value.0.abs() + within.0.abs()) * 4.0 * f64::EPSILON;
        Ok(range(heap, heap.alloc(value.0 - slack), heap.alloc(value.0 + slack)))
    }

    fn one_of<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`one_of` needs at least one option");
        Ok(of_items(heap, ONE_OF, options.items))
    }

    fn exactly<'v>(fields: Value<'v>, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        ensure!(
            matches!(fields.get_type(), "dict" | "record"),
            "`exactly` takes a dict or a record"
        );
        Ok(matcher(heap, [(EXACTLY, fields)]))
    }

    fn unordered<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(of_items(heap, UNORDERED, items.items))
    }

    fn containing<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(of_items(heap, CONTAINING, items.items))
    }

    fn some_of<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        count: Option<u32>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let count =
            count.map_or(Value::new_none(), |it| heap.alloc(it.min(items.items.len() as u32)));
        Ok(matcher(heap, [(SOME_OF, heap.alloc(AllocList(items.items))), ("count", count)]))
    }

    fn ascending<'v>(
        items: UnpackListOrTuple<Value<'v>>,
        by: &str,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(matcher(heap, [(ASCENDING, heap.alloc(AllocList(items.items))), ("by", heap.alloc(by))]))
    }

    /// `items` is a list, or a pattern for one, such as `some_of(...)`.
    fn ordered<'v>(
        items: Value<'v>,
        by: UnpackListOrTuple<&str>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let listed = UnpackListOrTuple::unpack_value(items).ok().flatten();
        let items = listed.map_or(items, |it| of_items(heap, UNORDERED, it.items));
        Ok(matcher(heap, [(ORDERED, items), ("by", heap.alloc(AllocList(by.items)))]))
    }

    fn serves<'v>(
        claim: &str,
        #[starlark(default = NoneType)] pattern: Value<'v>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        Ok(matcher(heap, [(SERVES, pattern), ("claim", heap.alloc(claim))]))
    }
}
