//! The builtins with which a model's author writes domains, and the reading of what they give.

use anyhow::{Context, Result, bail, ensure};
use blindgate_contract::symbol::{START, Symbol};
use blindgate_contract::term::Term;
use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::list::AllocList;
use starlark::values::list_or_tuple::UnpackListOrTuple;
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, UnpackValue, Value};

use super::domain::{Domain, Ref, Source, Tree};
use super::state::to_json;

/// Each builtin returns a dict whose first key is one of these.
const REF: &str = "$ref";
const ANY_OF: &str = "$any_of";
const ONLY: &str = "$only";
const EXAMPLES: &str = "$examples";
const LIST_OF: &str = "$list_of";
const FROM_SCHEMA: &str = "$from_schema";
const CURSORS: &str = "$cursors";

/// The most items in a list that the planner draws.
const MAX_ITEMS: usize = 100;

fn marked<'v>(heap: Heap<'v>, mark: &str, arguments: Vec<Value<'v>>) -> Value<'v> {
    heap.alloc(AllocDict([(mark, heap.alloc(AllocList(arguments)))]))
}

fn items(value: Value<'_>) -> Option<Vec<Value<'_>>> {
    Some(UnpackListOrTuple::unpack_value(value).ok()??.items)
}

/// The mark and the arguments, if `value` is what one of the builtins gave.
fn unmarked(value: Value<'_>) -> Option<(&str, Vec<Value<'_>>)> {
    let (key, arguments) = DictRef::from_value(value)?.iter().next()?;
    let mark = key
        .unpack_str()
        .filter(|it| [REF, ANY_OF, ONLY, EXAMPLES, LIST_OF, FROM_SCHEMA, CURSORS].contains(it))?;
    Some((mark, items(arguments)?))
}

/// The domain that the author gave the argument `key`. Here, and only here, a list is a choice.
pub(super) fn read(key: &str, value: Value<'_>) -> Result<Domain> {
    // This refuses a value that is too deep or too large.
    to_json(value)?;
    match items(value) {
        Some(options) if !options.is_empty() => any(options),
        None if DictRef::from_value(value).is_some() => part(value),
        _ => bail!("`{key}` needs a list of values, or a domain such as `ref(...)`"),
    }
}

/// The values of all the `options`, where `None` leaves the place out.
fn any(options: Vec<Value<'_>>) -> Result<Domain> {
    let mut all = Domain::default();
    for option in options {
        let one = if option.is_none() { Domain::of(None) } else { part(option)? };

        all.source = if one.source == Source::Author { all.source } else { one.source };
        for value in one.values {
            all.values.extend((!all.values.contains(&value)).then_some(value));
        }
        all.refs.extend(one.refs);
        all.trees.extend(one.trees);
    }
    Ok(all)
}

/// The domain of one value, which may have choices anywhere inside it.
fn part(value: Value<'_>) -> Result<Domain> {
    let tree = |tree| Domain { trees: vec![tree], ..Domain::default() };
    let from = |source| Domain { source, ..Domain::default() };
    let length =
        |it: &Value<'_>| usize::unpack_value(*it).ok().flatten().context("a length is a number");
    if let Some((mark, arguments)) = unmarked(value) {
        return Ok(match (mark, arguments.as_slice()) {
            (REF, [kind, unknown]) => Domain {
                refs: vec![Ref { kind: kind.to_str().into(), unknown: unknown.to_bool() }],
                ..Domain::default()
            },
            (LIST_OF, [item, min, max]) => tree(Tree::ListOf {
                item: part(*item)?,
                lengths: length(min)?..=length(max)?,
                is_distinct: false,
            }),
            (FROM_SCHEMA, _) => from(Source::Schema),
            (CURSORS, _) => Domain { values: vec![None], ..from(Source::Cursor) },
            (EXAMPLES, _) => Domain { source: Source::Examples, ..any(arguments)? },
            (ONLY, _) => Domain { source: Source::Only, ..any(arguments)? },
            _ => any(arguments)?,
        });
    }
    let is_fixed = |it: &Domain| it.source == Source::Author && !it.varies() && !it.is_optional();
    if let Some(items) = items(value) {
        let parts: Vec<_> = items.into_iter().map(part).collect::<Result<_>>()?;
        if !parts.iter().all(is_fixed) {
            return Ok(tree(Tree::List(parts)));
        }
        return Ok(Domain::of(Some(Term::List(
            parts.iter().flat_map(Domain::listed).cloned().collect(),
        ))));
    } else if let Some(dict) = DictRef::from_value(value) {
        let parts: Vec<_> =
            dict.iter().map(|(key, it)| Ok((key.to_str(), part(it)?))).collect::<Result<_>>()?;
        if !parts.iter().all(|(_, it)| is_fixed(it)) {
            return Ok(tree(Tree::Object(parts)));
        }
        let fields = parts
            .iter()
            .flat_map(|(key, it)| it.listed().map(|value| (key.clone(), value.clone())));
        return Ok(Domain::of(Some(Term::Object(fields.collect()))));
    }
    let term = Term::from(to_json(value)?);
    let is_of_a_step = term.as_id().is_some_and(|id| id.label() != Some(START));
    ensure!(!is_of_a_step, "in a domain, `made` can only name step 0, the start; write `ref(...)`");
    Ok(Domain::of(Some(term)))
}

#[starlark_module]
pub(super) fn domains(builder: &mut GlobalsBuilder) {
    fn r#ref<'v>(
        kind: &str,
        #[starlark(default = true)] unknown: bool,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(Symbol::is_kind(kind), "a kind of id is written in letters, digits and `_`");
        Ok(marked(heap, REF, vec![heap.alloc(kind), Value::new_bool(unknown)]))
    }

    fn any_of<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`any_of` needs at least one option");
        Ok(marked(heap, ANY_OF, options.items))
    }

    fn only<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`only` needs at least one option");
        Ok(marked(heap, ONLY, options.items))
    }

    fn examples<'v>(
        #[starlark(args)] options: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(!options.items.is_empty(), "`examples` needs at least one value");
        Ok(marked(heap, EXAMPLES, options.items))
    }

    fn list_of<'v>(
        item: Value<'v>,
        #[starlark(require = named, default = 1)] min: u32,
        #[starlark(require = named, default = 3)] max: u32,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        ensure!(
            min <= max && max as usize <= MAX_ITEMS,
            "`list_of` needs `min` <= `max` <= {MAX_ITEMS}"
        );
        Ok(marked(heap, LIST_OF, vec![item, heap.alloc(min), heap.alloc(max)]))
    }

    fn from_schema<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(marked(heap, FROM_SCHEMA, Vec::new()))
    }

    fn cursors<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(marked(heap, CURSORS, Vec::new()))
    }
}
