//! Implements `record(...)`, a value whose named fields can be assigned, as in `s.now += ms`.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use allocative::Allocative;
use starlark::any::ProvidesStaticType;
use starlark::values::{Heap, NoSerialize, StarlarkValue, Trace, Value, ValueLike, starlark_value};

/// A Starlark value with a fixed set of named fields, whose values can change.
#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
pub(super) struct Record<'v> {
    #[trace(static)]
    #[allocative(skip)]
    pub names: Arc<[String]>,
    #[allocative(skip)]
    pub values: RefCell<Vec<Value<'v>>>,
}

impl<'v> Record<'v> {
    pub fn alloc(heap: Heap<'v>, names: Arc<[String]>, values: Vec<Value<'v>>) -> Value<'v> {
        heap.alloc_complex_no_freeze(Self { names, values: RefCell::new(values) })
    }

    fn position(&self, field: &str) -> Option<usize> {
        self.names.iter().position(|name| name == field)
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record({})", self.names.join(", "))
    }
}

#[starlark_value(type = "record")]
impl<'v> StarlarkValue<'v> for Record<'v> {
    fn get_attr(&self, field: &str, _heap: Heap<'v>) -> Option<Value<'v>> {
        self.position(field).map(|index| self.values.borrow()[index])
    }

    fn set_attr(&self, field: &str, value: Value<'v>) -> starlark::Result<()> {
        let index = self.position(field).ok_or_else(|| {
            anyhow::anyhow!("{self} has no field `{field}`; name every field when it is made")
        })?;
        self.values.borrow_mut()[index] = value;
        Ok(())
    }

    fn dir_attr(&self) -> Vec<String> {
        self.names.to_vec()
    }

    fn equals(&self, other: Value<'v>) -> starlark::Result<bool> {
        let Some(other) = other.downcast_ref::<Self>().filter(|other| other.names == self.names)
        else {
            return Ok(false);
        };
        for (mine, theirs) in self.values.borrow().iter().zip(other.values.borrow().iter()) {
            if !mine.equals(*theirs)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
