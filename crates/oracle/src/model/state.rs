//! Holds the model's state outside the interpreter, where it can be kept, compared and hashed.
//!
//! It converts between Starlark values and a [`State`], and between Starlark values and JSON. It
//! also finds what a step changed, from which the planner derives races and read-backs.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use blindgate_contract::pattern::Ids;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use itertools::Itertools;
use serde_json::Value as Json;
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::float::StarlarkFloat;
use starlark::values::list::{AllocList, ListRef};
use starlark::values::tuple::{AllocTuple, TupleRef};
use starlark::values::{Heap, UnpackValue, Value, ValueIdentity, ValueLike};

use super::null::Null;
use super::record::Record;

const MAX_DEPTH: usize = 64;
/// The most that a state or an answer may weigh. A value that stands in many places counts each time.
const MAX_BYTES: usize = 32 << 20;
const BYTES_OF_A_VALUE: usize = 64;

/// An immutable snapshot of the model's state. It is cheap to clone and to hash.
#[derive(Clone, Debug, Eq)]
pub struct State {
    hash: u64,
    pub(super) data: Arc<Data>,
    pub(super) cursors: Cursors,
}

/// The position in its list that each cursor stands for. A read may add to these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Cursors(Arc<Vec<(Symbol, Json)>>);

impl Cursors {
    pub fn add(&mut self, cursor: Symbol, position: Json) {
        Arc::make_mut(&mut self.0).push((cursor, position));
    }

    pub fn position(&self, cursor: &Symbol) -> Option<&Json> {
        self.0.iter().rfind(|(own, _)| own == cursor).map(|(_, position)| position)
    }
}

/// A Starlark value as a plain tree. A float is kept as its bits, so that it can be hashed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Data {
    None,
    Null,
    Bool(bool),
    Int(i64),
    Float(u64),
    Text(String),
    List(Vec<Data>),
    Tuple(Vec<Data>),
    Dict(Vec<(Data, Data)>),
    Record(Arc<[String]>, Vec<Data>),
}

/// What a step did to the state.
#[derive(Debug, Default)]
pub struct Difference {
    /// The paths of the values that it replaced or removed.
    pub rewritten: BTreeSet<String>,
    /// The paths of the lists that it made longer.
    pub extended: BTreeSet<String>,
    /// The strings that the change concerns: the dict keys on the way to it, the strings in the
    /// changed values, and the string fields of the records around it.
    pub mentions: BTreeSet<String>,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.has_data_of(other) && self.cursors == other.cursors
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}

impl State {
    pub(super) fn empty() -> Self {
        Self::of(Data::None, Cursors::default())
    }

    pub(super) fn of(data: Data, cursors: Cursors) -> Self {
        let mut hasher = DefaultHasher::new();
        data.hash(&mut hasher);
        Self { hash: hasher.finish(), data: Arc::new(data), cursors }
    }

    pub(super) fn snapshot(value: Value<'_>, cursors: Cursors) -> Result<Self> {
        Ok(Self::of(Data::of(value, &mut HashSet::new(), &Room::default(), 0)?, cursors))
    }

    pub(super) fn with_cursors(&self, cursors: Cursors) -> Self {
        Self { cursors, ..self.clone() }
    }

    /// Whether the two are equal, apart from the cursors that have been given out.
    pub fn has_data_of(&self, other: &Self) -> bool {
        self.hash == other.hash && (Arc::ptr_eq(&self.data, &other.data) || self.data == other.data)
    }

    /// Whether the id is anywhere in the state.
    pub fn holds(&self, id: &Symbol) -> bool {
        self.data.holds(id.as_str())
    }

    pub(super) fn alloc<'v>(&self, heap: Heap<'v>) -> Value<'v> {
        self.data.alloc(heap)
    }

    /// Whether `value` is still this state. Much quicker than a snapshot.
    pub(super) fn is(&self, value: Value<'_>) -> bool {
        self.data.is(value)
    }

    /// A hash of the state with the app's ids in place of their symbols. Two states with the same
    /// fingerprint differ only in which call is taken to have made an id.
    pub fn fingerprint(&self, ids: &Ids) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.data.feed(ids, &mut hasher);
        ids.chosen().for_each(|id| id.hash(&mut hasher));
        hasher.finish()
    }

    /// The top-level parts in which `one` and `other` differ.
    ///
    /// A part is the position of a field or key in `self`, the starting state. Whatever has no such
    /// position counts as one more part.
    pub fn parts_that_differ(&self, one: &Self, other: &Self) -> BTreeSet<StatePart> {
        match [self, one, other].map(|state| &*state.data) {
            _ if one == other => BTreeSet::new(),
            [_, Data::Record(names, old), Data::Record(same, new)] if names == same => {
                old.iter().zip(new).positions(|(old, new)| old != new).map(StatePart::At).collect()
            }
            [Data::Dict(start), Data::Dict(old), Data::Dict(new)] => {
                let [old, new] = [old, new].map(HashSet::<_>::from_iter);
                let place = |(key, _): &&(Data, Data)| start.iter().position(|it| it.0 == *key);
                old.symmetric_difference(&new)
                    .map(|it| place(it).map_or(StatePart::Elsewhere, StatePart::At))
                    .collect()
            }
            _ => [StatePart::Elsewhere].into(),
        }
    }

    pub fn difference(&self, after: &Self) -> Difference {
        let mut difference = Difference::default();
        difference.add(&self.data, &after.data, "");
        difference
    }
}

/// A part of the state that an operation may write or depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StatePart {
    /// The top-level field or key with this place in the first state.
    At(usize),
    /// All that the first state has no place for.
    Elsewhere,
}

/// Counts the bytes of a value while it is being copied out of the interpreter.
#[derive(Default)]
struct Room(Cell<usize>);

impl Room {
    fn take(&self, value: Value<'_>) -> Result<()> {
        self.0.update(|used| used + BYTES_OF_A_VALUE + value.unpack_str().map_or(0, str::len));
        ensure!(self.0.get() <= MAX_BYTES, "this value is larger than {} MiB", MAX_BYTES >> 20);
        Ok(())
    }
}

fn integer(value: Value<'_>) -> Option<i64> {
    i64::unpack_value(value).ok().flatten()
}

impl Data {
    fn of<'v>(
        value: Value<'v>,
        seen: &mut HashSet<ValueIdentity<'v>>,
        room: &Room,
        depth: usize,
    ) -> Result<Self> {
        room.take(value)?;
        if let Some(text) = value.unpack_str() {
            return Ok(Self::Text(text.to_owned()));
        } else if let Some(number) = integer(value) {
            return Ok(Self::Int(number));
        } else if let Some(flag) = value.unpack_bool() {
            return Ok(Self::Bool(flag));
        } else if value.is_none() {
            return Ok(Self::None);
        } else if Null::is(value) {
            return Ok(Self::Null);
        } else if let Some(number) = value.downcast_ref::<StarlarkFloat>() {
            return Ok(Self::Float(number.0.to_bits()));
        }
        ensure!(depth < MAX_DEPTH, "the state is nested more than {MAX_DEPTH} deep");
        let can_change = value.unpack_frozen().is_none() && TupleRef::from_value(value).is_none();
        ensure!(
            !can_change || seen.insert(value.identity()),
            "the state holds one {} in two places; keep it in one, and its key in the other",
            value.get_type()
        );
        let mut part = |value: Value<'v>| Self::of(value, seen, room, depth + 1);
        Ok(if let Some(list) = ListRef::from_value(value) {
            Self::List(list.iter().map(part).try_collect()?)
        } else if let Some(tuple) = TupleRef::from_value(value) {
            Self::Tuple(tuple.iter().map(part).try_collect()?)
        } else if let Some(dict) = DictRef::from_value(value) {
            Self::Dict(dict.iter().map(|(k, v)| Ok((part(k)?, part(v)?))).collect::<Result<_>>()?)
        } else if let Some(record) = value.downcast_ref::<Record>() {
            let values = record.values.borrow().iter().copied().map(part).try_collect()?;
            Self::Record(record.names.clone(), values)
        } else {
            bail!("the state cannot hold this {}", value.get_type())
        })
    }

    fn alloc<'v>(&self, heap: Heap<'v>) -> Value<'v> {
        let all = |items: &[Self]| items.iter().map(|item| item.alloc(heap)).collect_vec();
        match self {
            Self::None => Value::new_none(),
            Self::Null => heap.alloc(Null),
            Self::Bool(flag) => Value::new_bool(*flag),
            Self::Int(number) => heap.alloc(*number),
            Self::Float(bits) => heap.alloc(f64::from_bits(*bits)),
            Self::Text(text) => heap.alloc(text.as_str()),
            Self::List(items) => heap.alloc(AllocList(all(items))),
            Self::Tuple(items) => heap.alloc(AllocTuple(all(items))),
            Self::Dict(entries) => {
                heap.alloc(AllocDict(entries.iter().map(|(k, v)| (k.alloc(heap), v.alloc(heap)))))
            }
            Self::Record(names, values) => Record::alloc(heap, names.clone(), all(values)),
        }
    }

    fn is(&self, value: Value<'_>) -> bool {
        let all = |items: &[Self], values: &[Value<'_>]| {
            items.len() == values.len() && items.iter().zip(values).all(|(item, v)| item.is(*v))
        };
        match self {
            Self::None => value.is_none(),
            Self::Null => Null::is(value),
            Self::Bool(flag) => value.unpack_bool() == Some(*flag),
            Self::Int(number) => integer(value) == Some(*number),
            Self::Float(bits) => {
                value.downcast_ref::<StarlarkFloat>().is_some_and(|n| n.0.to_bits() == *bits)
            }
            Self::Text(text) => value.unpack_str() == Some(text),
            Self::List(items) => {
                ListRef::from_value(value).is_some_and(|v| all(items, v.content()))
            }
            Self::Tuple(items) => {
                TupleRef::from_value(value).is_some_and(|v| all(items, v.content()))
            }
            Self::Dict(entries) => DictRef::from_value(value).is_some_and(|dict| {
                dict.len() == entries.len()
                    && entries.iter().zip(dict.iter()).all(|((k, v), (a, b))| k.is(a) && v.is(b))
            }),
            Self::Record(names, values) => (value.downcast_ref::<Record>()).is_some_and(|record| {
                record.names == *names && all(values, &record.values.borrow())
            }),
        }
    }

    /// Hashes this value, with each symbol that `ids` binds replaced by its id.
    fn feed(&self, ids: &Ids, hasher: &mut DefaultHasher) {
        match self {
            Self::Text(text) => (ids.get(text).ok_or(text)).hash(hasher),
            Self::List(items) | Self::Tuple(items) | Self::Record(_, items) => {
                items.len().hash(hasher);
                items.iter().for_each(|item| item.feed(ids, hasher));
            }
            Self::Dict(entries) => {
                entries.len().hash(hasher);
                entries.iter().flat_map(|(k, v)| [k, v]).for_each(|part| part.feed(ids, hasher));
            }
            plain => plain.hash(hasher),
        }
    }

    fn holds(&self, text: &str) -> bool {
        match self {
            Self::Text(own) => own == text,
            Self::List(items) | Self::Tuple(items) | Self::Record(_, items) => {
                items.iter().any(|it| it.holds(text))
            }
            Self::Dict(entries) => {
                entries.iter().any(|(key, value)| key.holds(text) || value.holds(text))
            }
            _ => false,
        }
    }

    fn texts(&self, into: &mut BTreeSet<String>) {
        match self {
            Self::Text(text) => _ = into.insert(text.clone()),
            Self::List(items) | Self::Tuple(items) | Self::Record(_, items) => {
                items.iter().for_each(|item| item.texts(into));
            }
            Self::Dict(entries) => entries.iter().for_each(|(_, value)| value.texts(into)),
            _ => {}
        }
    }
}

impl Difference {
    fn add(&mut self, before: &Data, after: &Data, path: &str) {
        match (before, after) {
            _ if before == after => {}
            (Data::Record(names, old), Data::Record(same, new)) if names == same => {
                for ((name, old), new) in names.iter().zip(old).zip(new) {
                    self.add(old, new, &format!("{path}.{name}"));
                    if let Data::Text(_) = new {
                        new.texts(&mut self.mentions);
                    }
                }
            }
            (Data::Dict(old), Data::Dict(new)) => {
                let value =
                    |entries: &'_ [(Data, Data)], key| entries.iter().position(|(k, _)| k == key);
                for key in old.iter().chain(new).map(|(key, _)| key).unique() {
                    let before = value(old, key).map(|at| &old[at].1);
                    let after = value(new, key).map(|at| &new[at].1);
                    if before != after {
                        key.texts(&mut self.mentions);
                        let path = format!("{path}[{key:?}]");
                        self.add(
                            before.unwrap_or(&Data::None),
                            after.unwrap_or(&Data::None),
                            &path,
                        );
                    }
                }
            }
            (Data::List(old), Data::List(new)) if new.starts_with(old) => {
                self.extended.insert(path.to_owned());
                new[old.len()..].iter().for_each(|item| item.texts(&mut self.mentions));
            }
            _ => {
                self.rewritten.insert(path.to_owned());
                before.texts(&mut self.mentions);
                after.texts(&mut self.mentions);
            }
        }
    }
}

/// A Starlark value as JSON. A record becomes an object.
pub(super) fn to_json(value: Value<'_>) -> Result<Json> {
    fn convert(value: Value<'_>, room: &Room, depth: usize) -> Result<Json> {
        room.take(value)?;
        ensure!(depth < MAX_DEPTH, "this value is nested more than {MAX_DEPTH} deep");
        let part = |value| convert(value, room, depth + 1);
        if let Some(text) = value.unpack_str() {
            Ok(text.into())
        } else if let Some(number) = integer(value) {
            Ok(number.into())
        } else if Null::is(value) {
            Ok(Json::Null)
        } else if let Some(dict) = DictRef::from_value(value) {
            let key = |key: Value<'_>| {
                key.unpack_str().map(str::to_owned).context("a key in JSON must be a string")
            };
            dict.iter().map(|(k, v)| Ok((key(k)?, part(v)?))).collect()
        } else if let Some(list) = ListRef::from_value(value) {
            list.iter().map(part).collect()
        } else if let Some(tuple) = TupleRef::from_value(value) {
            tuple.iter().map(part).collect()
        } else if let Some(record) = value.downcast_ref::<Record>() {
            let values = record.values.borrow();
            record
                .names
                .iter()
                .zip(values.iter())
                .map(|(k, v)| Ok((k.clone(), part(*v)?)))
                .collect()
        } else {
            value.to_json_value().with_context(|| format!("JSON has no {}", value.get_type()))
        }
    }
    convert(value, &Room::default(), 0)
}

pub(super) fn from_json<'v>(json: &Json, heap: Heap<'v>) -> Value<'v> {
    match json {
        Json::Null => Value::new_none(),
        Json::Bool(flag) => Value::new_bool(*flag),
        Json::String(text) => heap.alloc(text.as_str()),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => heap.alloc(whole),
            None => heap.alloc(number.as_f64().unwrap_or(f64::NAN)),
        },
        Json::Array(items) => heap.alloc(AllocList(items.iter().map(|item| from_json(item, heap)))),
        Json::Object(fields) => {
            heap.alloc(AllocDict(fields.iter().map(|(k, v)| (k.as_str(), from_json(v, heap)))))
        }
    }
}

/// An argument as the model's function gets it. An id is its spelling there, and so can be a key.
pub(super) fn from_term<'v>(term: &Term, heap: Heap<'v>) -> Value<'v> {
    match term {
        Term::Plain(plain) => from_json(plain, heap),
        Term::Id(symbol) => heap.alloc(symbol.as_str()),
        Term::List(items) => heap.alloc(AllocList(items.iter().map(|it| from_term(it, heap)))),
        Term::Object(fields) => heap
            .alloc(AllocDict(fields.iter().map(|(key, it)| (key.as_str(), from_term(it, heap))))),
    }
}
