//! A call is one request in the model's terms: an operation, a caller and arguments.
//!
//! The app chooses its own ids, so a call holds a [`Symbol`] such as `<hold:3>` in place of each.
//! The driver puts in the real ids when it turns the call into an HTTP request.

use std::fmt;
use std::sync::Arc;

use blindgate_base::text::clip;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One request to an operation. A card prints it as `c17: hold(seat="A48")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The number in the symbols of the ids that this call makes, such as the 3 in `<hold:3>`. It
    /// is not a position, so the symbols stay valid when other calls are dropped.
    pub label: u32,
    pub operation: Arc<str>,
    pub who: Caller,
    /// The arguments by their names in the model. An argument that is left out has no entry.
    pub arguments: Map<String, Value>,
    #[serde(default, rename = "twist", skip_serializing_if = "Option::is_none")]
    pub alteration: Option<Box<Alteration>>,
    /// The milliseconds of real time to wait before the call is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<u32>,
}

/// Whose credentials a request carries.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// The request has no token.
    Nobody,
    Named(Arc<str>),
    /// The request has an invalid token, forged from that of the named caller.
    Forged(Arc<str>, Forgery),
}

/// The way in which a valid token is turned into an invalid one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forgery {
    MadeUp,
    CutShort,
    Extended,
    OtherCase,
}

/// A deliberate change to a well-formed request, and how the app must respond to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Alteration {
    #[serde(rename = "change")]
    pub edit: RequestEdit,
    pub demand: Demand,
}

/// What an [`Alteration`] changes in the request. Inputs go by their names in the model.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestEdit {
    /// Changes nothing. It lets an ordinary request carry a [`Demand`].
    Nothing,
    /// Gives an input (the first string) this text (the second): JSON in a body, plain elsewhere.
    Set(String, String),
    /// Leaves this input out.
    Omit(String),
    /// Sends this input twice.
    Repeat(String),
    /// Replaces the whole body with this text.
    Body(String),
    /// Adds a body field that the description does not have, with a value of this many bytes.
    Pad(usize),
    ContentType(String),
    /// Puts this word before the token, in place of `Bearer`.
    Scheme(String),
    /// Sends the request with this method and path, in place of the operation's own.
    Route {
        method: String,
        path: String,
    },
}

/// What the app must do with an altered request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    /// The contract's answer to a malformed request, and no change.
    Refusal,
    /// Just what the plain request would get.
    NoDifference,
    /// Anything but a 5xx. The state is unknown afterwards.
    NoCrash,
    /// 404, and no change.
    Absence,
    /// For an operation without a model: no 5xx, and an answer that fits the description.
    Conformance,
    /// For an operation without a model: a 4xx, since the request is malformed.
    Rejection,
    /// A redirect or a 4xx, since the caller has no valid token.
    NoEntry,
    /// Any answer. It is only compared with those to the same request without a valid token.
    Entry,
}

impl Call {
    pub fn new(operation: &Arc<str>, who: Caller) -> Self {
        Self {
            label: 0,
            operation: operation.clone(),
            who,
            arguments: Map::new(),
            alteration: None,
            wait: None,
        }
    }

    pub fn altered(&self, edit: RequestEdit, demand: Demand) -> Self {
        Self { alteration: Some(Box::new(Alteration { edit, demand })), ..self.clone() }
    }

    pub fn labelled(&self, label: u32) -> Self {
        Self { label, ..self.clone() }
    }

    pub fn demand(&self) -> Option<Demand> {
        self.alteration.as_ref().map(|alteration| alteration.demand)
    }

    /// The symbols among the arguments, each with the label of the earlier call that makes its id.
    pub fn needs(&self) -> impl Iterator<Item = (&str, u32)> {
        let texts = self.arguments.values().filter_map(Value::as_str);
        texts.filter_map(|text| Some((text, Symbol::parse(text)?.label()?)))
    }

    /// The same call, with each symbol replaced by a well-formed id that names nothing.
    pub fn with_unknown_ids(&self) -> Self {
        let mut call = self.clone();
        for value in call.arguments.values_mut() {
            if let Some(id) = value.as_str().and_then(Symbol::parse) {
                *value = Symbol::unknown(id.kind).into();
            }
        }
        call
    }

    /// The same call, with `new` applied to its own label and to the label in each of its symbols.
    pub fn relabelled(&self, new: &impl Fn(u32) -> u32) -> Self {
        let mut call = self.labelled(new(self.label));
        for value in call.arguments.values_mut() {
            let symbol = value.as_str().and_then(Symbol::parse);
            if let Some(text) = symbol.and_then(|symbol| symbol.relabelled(new)) {
                *value = text.into();
            }
        }
        call
    }
}

impl Caller {
    /// The caller's name, if the request carries that caller's valid token.
    pub fn name(&self) -> Option<&Arc<str>> {
        match self {
            Self::Named(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = self.alteration.as_ref().map(|alteration| &alteration.edit);
        if let Some(ms) = self.wait {
            write!(f, "after {:?}, ", std::time::Duration::from_millis(ms.into()))?;
        }
        match &self.who {
            Caller::Nobody if self.demand() == Some(Demand::NoEntry) => write!(f, "no token: ")?,
            Caller::Nobody => {}
            Caller::Named(name) => write!(f, "{name}: ")?,
            Caller::Forged(_, Forgery::MadeUp) => write!(f, "a made-up token: ")?,
            Caller::Forged(of, Forgery::CutShort) => write!(f, "{of}'s token, cut short: ")?,
            Caller::Forged(of, Forgery::Extended) => write!(f, "{of}'s token, extended: ")?,
            Caller::Forged(of, Forgery::OtherCase) => {
                write!(f, "{of}'s token in the other case: ")?
            }
        }
        if let Some(RequestEdit::Route { method, path }) = change {
            return write!(f, "{method} {path}");
        }
        let arguments = self.arguments.iter().map(|(key, value)| match value.as_str() {
            Some(text) if Symbol::parse(text).is_some() => format!("{key}={text}"),
            _ => format!("{key}={}", clip(&value.to_string(), 40)),
        });
        write!(f, "{}({})", self.operation, arguments.format(", "))?;
        match change {
            None | Some(RequestEdit::Nothing | RequestEdit::Route { .. }) => Ok(()),
            Some(RequestEdit::Set(key, text)) if text.is_empty() => {
                write!(f, " but with {key} empty")
            }
            Some(RequestEdit::Set(key, text)) if text.len() > 40 => {
                write!(f, " but with {key} as {} ({} bytes)", clip(text, 12), text.len())
            }
            Some(RequestEdit::Set(key, text)) => write!(f, " but with {key} as {}", clip(text, 60)),
            Some(RequestEdit::Omit(key)) => write!(f, " but without {key}"),
            Some(RequestEdit::Repeat(key)) => write!(f, " but with {key} twice"),
            Some(RequestEdit::Body(text)) if text.is_empty() => {
                write!(f, " but with an empty body")
            }
            Some(RequestEdit::Body(text)) => write!(f, " but with the body {}", clip(text, 40)),
            Some(RequestEdit::Pad(bytes)) => write!(f, " with an unknown field of {bytes} bytes"),
            Some(RequestEdit::ContentType(media)) => write!(f, " but sent as {media}"),
            Some(RequestEdit::Scheme(word)) => write!(f, " but with `{word}` before the token"),
        }
    }
}

/// A placeholder for an id, or another value, that the app chooses.
///
/// `<hold:3>` is the hold that the call labelled 3 made, `<hold:3.2>` is that call's second hold,
/// and `<hold:unknown>` is a well-formed id that names nothing. A `~` marks a value that need not
/// be unique: `<~time:3>` may equal another time.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    pub kind: &'a str,
    pub is_unique: bool,
    origin: &'a str,
}

impl<'a> Symbol<'a> {
    /// The symbol for the `nth` id of `kind`, counted from 1, that the call with `label` makes.
    pub fn made(kind: &str, is_unique: bool, label: u32, nth: usize) -> String {
        let mark = if is_unique { "" } else { "~" };
        match nth {
            1 => format!("<{mark}{kind}:{label}>"),
            _ => format!("<{mark}{kind}:{label}.{nth}>"),
        }
    }

    /// The symbol for a well-formed id of `kind` that names nothing.
    pub fn unknown(kind: &str) -> String {
        format!("<{kind}:unknown>")
    }

    /// Whether `kind` is a valid name for a kind of id.
    pub fn is_kind(kind: &str) -> bool {
        !kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    pub fn parse(text: &'a str) -> Option<Self> {
        let (kind, origin) = text.strip_prefix('<')?.strip_suffix('>')?.split_once(':')?;
        let (kind, is_unique) = kind.strip_prefix('~').map_or((kind, true), |kind| (kind, false));
        let symbol = Self { kind, is_unique, origin };
        (Self::is_kind(kind) && (origin == "unknown" || symbol.label().is_some())).then_some(symbol)
    }

    /// The label of the call that makes the id. An unknown id has none.
    pub fn label(self) -> Option<u32> {
        self.origin.split('.').next()?.parse().ok()
    }

    fn relabelled(self, new: &impl Fn(u32) -> u32) -> Option<String> {
        let nth = self.origin.split_once('.').and_then(|(_, nth)| nth.parse().ok());
        Some(Self::made(self.kind, self.is_unique, new(self.label()?), nth.unwrap_or(1)))
    }
}
