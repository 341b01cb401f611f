//! This module walks Compose's resolved JSON while it tracks the key, so that a refusal can name
//! it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::launch::compose::files::{inside, unescape};

/// A JSON object, such as the keys of one service.
pub type Object = Map<String, Value>;

/// A key of the app's Compose files that is not allowed, and the reason.
#[derive(Debug)]
pub struct Refusal {
    pub key: String,
    /// The reason and the remedy. It never quotes the value, which may come from a secret.
    pub why: String,
}

/// A cursor: a value in the resolved JSON, with its dotted key, such as `services.app.pid`.
#[derive(Clone)]
pub struct Place<'a> {
    pub value: &'a Value,
    key: String,
    root: &'a Path,
}

impl<'a> Place<'a> {
    pub fn top(value: &'a Value, root: &'a Path) -> Self {
        Self { value, key: String::new(), root }
    }

    /// The child at `key`, whose value is null if there is no such key.
    pub fn at(&self, key: &str) -> Self {
        self.child(key, &self.value[key])
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.child(key, value)))
    }

    pub fn items(&self) -> impl Iterator<Item = Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, value)| self.child(&index.to_string(), value))
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    /// Compose writes sizes as strings and counts as numbers.
    pub fn number(&self) -> Option<f64> {
        self.value.as_f64().or_else(|| self.text().parse().ok())
    }

    /// Whether the value is anything but null, false, `[]` or `{}`, which Compose leaves for unset
    /// keys.
    pub fn is_set(&self) -> bool {
        match self.value {
            Value::Null | Value::Bool(false) => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            _ => true,
        }
    }

    /// Copies the keys in `kept`, and refuses any other key that is set. Exempt are `x-` extensions
    /// and the keys in `handled`, which the caller rewrites or drops.
    pub fn select(&self, kept: &[&str], handled: &[&str]) -> Result<Object, Refusal> {
        let mut copy = Object::new();
        for (key, place) in self.entries() {
            if kept.contains(&key) {
                if !place.value.is_null() {
                    copy.insert(key.into(), place.copy()?);
                }
            } else if place.is_set() && !handled.contains(&key) && !key.starts_with("x-") {
                return Err(
                    place.refuse("is not allowed, as it is not known to stay within the app's containers; remove it")
                );
            }
        }
        Ok(copy)
    }

    /// Copies the value in a form that is safe to give to Compose again. Null entries are dropped,
    /// since Compose would fill them from its environment. A `$` in a key is refused, since Compose
    /// doubles it on every pass.
    pub fn copy(&self) -> Result<Value, Refusal> {
        Ok(match self.value {
            Value::Object(_) => {
                let mut copy = Object::new();
                for (key, place) in self.entries().filter(|(_, place)| !place.value.is_null()) {
                    place.require(!key.contains('$'), "has a `$` in its name; rename it")?;
                    copy.insert(key.into(), place.copy()?);
                }
                copy.into()
            }
            Value::Array(_) => self.items().map(|item| item.copy()).collect::<Result<_, _>>()?,
            scalar => scalar.clone(),
        })
    }

    /// Reads the value as an absolute path and returns the real one, which must be in the app's
    /// folder.
    pub fn path(&self) -> Result<PathBuf, Refusal> {
        self.confine(Path::new(&unescape(self.text())))
    }

    /// The real path of `path`, or a refusal of this key if it leaves the app's folder.
    pub fn confine(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let why = "leads out of the app's folder; use a relative path that stays inside it";
        inside(self.root, path).ok_or_else(|| self.refuse(why))
    }

    pub fn require(&self, condition: bool, why: &str) -> Result<(), Refusal> {
        if condition { Ok(()) } else { Err(self.refuse(why)) }
    }

    /// Refuses a value that is set to anything but one of `allowed`.
    pub fn one_of(&self, allowed: &[&str]) -> Result<(), Refusal> {
        let why = format!("may only be {}; change or remove it", allowed.join(" or "));
        self.require(!self.is_set() || allowed.contains(&self.text()), &why)
    }

    pub fn refuse(&self, why: &str) -> Refusal {
        Refusal { key: self.key.clone(), why: why.into() }
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        let key: String = key.escape_debug().take(100).collect();
        Self { value, key: format!("{}{dot}{key}", self.key), root: self.root }
    }
}
