//! Implements `null()`, which is JSON's null where `None` would leave an argument out.

use std::fmt;
use std::hash::Hasher;

use allocative::Allocative;
use starlark::any::ProvidesStaticType;
use starlark::collections::StarlarkHasher;
use starlark::starlark_simple_value;
use starlark::values::{NoSerialize, StarlarkValue, Value, ValueLike, starlark_value};

/// The value of `null()`. It is false, and equal only to itself.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
pub(super) struct Null;

starlark_simple_value!(Null);

impl Null {
    pub fn is(value: Value<'_>) -> bool {
        value.downcast_ref::<Self>().is_some()
    }
}

impl fmt::Display for Null {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("null()")
    }
}

#[starlark_value(type = "null")]
impl<'v> StarlarkValue<'v> for Null {
    fn to_bool(&self) -> bool {
        false
    }

    fn equals(&self, other: Value<'v>) -> starlark::Result<bool> {
        Ok(Self::is(other))
    }

    fn write_hash(&self, hasher: &mut StarlarkHasher) -> starlark::Result<()> {
        hasher.write_u8(0);
        Ok(())
    }
}
