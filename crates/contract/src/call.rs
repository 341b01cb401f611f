//! One request, in the model's terms, with symbols in place of the ids that the app chooses.

use std::fmt;
use std::sync::Arc;

use blindgate_base::text::clip;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// Names the ids that this call makes, so that they keep their names when others are dropped.
    pub label: u32,
    pub operation: Arc<str>,
    pub who: Caller,
    pub arguments: Map<String, Value>,
    #[serde(default, rename = "twist", skip_serializing_if = "Option::is_none")]
    pub alteration: Option<Box<Alteration>>,
    /// The milliseconds that pass on the real clock before it is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Nobody,
    Named(Arc<str>),
    /// A token that is nobody's, made from that of the named caller.
    Forged(Arc<str>, Forgery),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forgery {
    MadeUp,
    CutShort,
    Extended,
    OtherCase,
}

/// A departure from the plain request, and what it must lead to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Alteration {
    #[serde(rename = "change")]
    pub edit: RequestEdit,
    pub demand: Demand,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestEdit {
    Nothing,
    /// This text for an input: JSON in a body, plain elsewhere.
    Set(String, String),
    Omit(String),
    Repeat(String),
    Body(String),
    /// A field that nobody described, with this many bytes.
    Pad(usize),
    ContentType(String),
    Scheme(String),
    Route {
        method: String,
        path: String,
    },
}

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
    /// Of an operation without a model, like the next two: no 5xx, and an answer that conforms.
    Conformance,
    /// A 4xx, since the request is malformed.
    Rejection,
    /// No success, since the caller is nobody.
    NoEntry,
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

    /// The ids that this call needs from earlier ones, with the labels of those.
    pub fn needs(&self) -> impl Iterator<Item = (&str, u32)> {
        let texts = self.arguments.values().filter_map(Value::as_str);
        texts.filter_map(|text| Some((text, Symbol::parse(text)?.label()?)))
    }

    /// The same call about ids that name nothing.
    pub fn with_unknown_ids(&self) -> Self {
        let mut call = self.clone();
        for value in call.arguments.values_mut() {
            if let Some(id) = value.as_str().and_then(Symbol::parse) {
                *value = Symbol::unknown(id.kind).into();
            }
        }
        call
    }

    /// The same call among others whose labels were all changed by `new`.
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

/// Stands for an id. `<hold:3>` is the hold that the call labelled 3 made, `<hold:3.2>` its second
/// one, and `<hold:unknown>` is well-formed but names nothing. `<~time:3>` may equal another time.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    pub kind: &'a str,
    pub is_unique: bool,
    origin: &'a str,
}

impl<'a> Symbol<'a> {
    pub fn made(kind: &str, is_unique: bool, label: u32, nth: usize) -> String {
        let mark = if is_unique { "" } else { "~" };
        match nth {
            1 => format!("<{mark}{kind}:{label}>"),
            _ => format!("<{mark}{kind}:{label}.{nth}>"),
        }
    }

    pub fn unknown(kind: &str) -> String {
        format!("<{kind}:unknown>")
    }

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
