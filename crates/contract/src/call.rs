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

use crate::symbol::Symbol;
use crate::term::{Fields, Term};

/// One request to an operation. A card prints it as `c17: hold(seat="A48")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The number in the symbols of the ids that this call makes, such as the 3 in `<hold:3>`. It
    /// is not a position, so the symbols stay valid when other calls are dropped.
    pub label: u32,
    pub operation: Arc<str>,
    pub who: Caller,
    /// The arguments by their names in the model.
    pub arguments: Fields,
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
    Named(Name),
    /// The request has an invalid token, forged from that of the named caller.
    Forged(Name, Forgery),
}

/// A caller who has a token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Name {
    /// One that the deployment or its reset names.
    Fixed(Arc<str>),
    /// One that the app made, such as a user who signed up in an earlier step.
    Made(Symbol),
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
/// A JSON pointer after the name leads into the input, as in `order/lines/0/count`.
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
    /// Repeats the last item of this list until it has this many.
    Lengthen(String, usize),
    /// Adds these fields, which the operation does not take, to the object at this pointer in the body.
    Add(String, Map<String, Value>),
    /// Replaces the whole body with this text.
    Body(String),
    /// Adds a body field that the description does not have, with a value of this many bytes.
    Pad(usize),
    ContentType(String),
    /// Writes the body in this media type, which is another of those that the operation takes.
    MediaType(String),
    /// Asks for the answer in this media type.
    Accept(String),
    /// Leaves out the one of `login.also` that has this name.
    OmitCredential(String),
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
    /// What the model says, or a 4xx and no change. The contract leaves open whether it is valid.
    MayBeRefused,
    /// What the model says, or 404 and no change. It has a value that may name nothing.
    MayBeUnknown,
    /// Anything but a 5xx. The state is unknown afterwards.
    NoCrash,
    /// 404, and no change.
    Absence,
    /// No 5xx, and an answer that fits the description. The model has no say.
    Conformance,
    /// For an operation without a model: what the laws say, given the requests before it.
    Lawful,
    /// For an operation without a model, in a search or a random sequence: of the laws, only that it gets no 5xx.
    Exploratory,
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
            arguments: Fields::default(),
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

    pub fn edit(&self) -> Option<&RequestEdit> {
        self.alteration.as_ref().map(|alteration| &alteration.edit)
    }

    /// Whether the model alone says what the call does.
    pub fn is_foreseen(&self) -> bool {
        matches!(self.demand(), None | Some(Demand::NoDifference))
    }

    /// Whether it is a well-formed request that is judged without a model.
    pub fn is_inferred(&self) -> bool {
        matches!(self.demand(), Some(Demand::Lawful | Demand::Exploratory))
    }

    /// Whether the app may answer as the model says, or else refuse the call.
    pub fn is_refusable(&self) -> bool {
        matches!(self.demand(), Some(Demand::MayBeRefused | Demand::MayBeUnknown))
    }

    /// The symbols among the arguments that stand for a real id.
    pub fn ids(&self) -> impl Iterator<Item = &Symbol> {
        self.arguments.leaves().filter_map(Term::as_id).filter(|it| it.label().is_some())
    }

    /// All that the app must have chosen before the call can be sent: its ids, and its caller's token.
    pub fn needs(&self) -> impl Iterator<Item = Symbol> {
        let token = match &self.who {
            Caller::Forged(_, Forgery::MadeUp) => None,
            Caller::Named(Name::Made(id)) | Caller::Forged(Name::Made(id), _) => Some(id.token()),
            _ => None,
        };
        self.ids().cloned().chain(token)
    }

    /// The same call, with each symbol that `new` gives another for replaced, the caller's too.
    pub fn with_symbols(&self, new: &impl Fn(&Symbol) -> Option<Symbol>) -> Self {
        let name = |old: &Name| match old {
            Name::Made(id) => new(id).map_or_else(|| old.clone(), Name::Made),
            Name::Fixed(_) => old.clone(),
        };
        Self {
            label: self.label,
            operation: self.operation.clone(),
            who: match &self.who {
                Caller::Nobody => Caller::Nobody,
                Caller::Named(who) => Caller::Named(name(who)),
                Caller::Forged(of, how) => Caller::Forged(name(of), *how),
            },
            arguments: self.arguments.replaced(&|leaf| new(leaf.as_id()?).map(Term::Id)),
            alteration: self.alteration.clone(),
            wait: self.wait,
        }
    }

    /// The same call, with each symbol replaced by a well-formed id that names nothing.
    pub fn with_unknown_ids(&self) -> Self {
        self.with_symbols(&|id| Some(Symbol::unknown(id.kind())))
    }

    /// The same call, with `new` applied to its own label and to the label in each of its symbols.
    pub fn relabelled(&self, new: &impl Fn(u32) -> u32) -> Self {
        Self { label: new(self.label), ..self.with_symbols(&|id| Some(id.relabelled(new))) }
    }
}

impl Caller {
    /// The caller's name, if the request carries that caller's valid token.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Named(name) => Some(name),
            _ => None,
        }
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Fixed(name) => name,
            Self::Made(id) => id.as_str(),
        }
    }

    /// The caller as the value of an argument.
    pub fn term(&self) -> Term {
        match self {
            Self::Fixed(name) => Term::text(name),
            Self::Made(id) => Term::Id(id.clone()),
        }
    }

    /// The caller that `term` names, if it is a string or an id.
    pub fn of(term: &Term) -> Option<Self> {
        match term {
            Term::Id(id) => Some(Self::Made(id.clone())),
            other => Some(Self::Fixed(other.as_plain()?.as_str()?.into())),
        }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Symbol::parse(text).map_or_else(|| Self::Fixed(text.into()), Self::Made)
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().to_owned()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The text of an edit. A long one is written as a [`Term`], which shortens its repetitions.
fn whole(text: &str) -> String {
    match text.len() {
        ..=80 => clip(text, usize::MAX),
        _ => serde_json::from_str(text).unwrap_or_else(|_| Term::text(text)).to_string(),
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = self.edit();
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
        let arguments =
            self.arguments.iter().map(|(key, value)| format!("{}={value}", clip(key, 240)));
        write!(f, "{}({})", self.operation, arguments.format(", "))?;
        match change {
            None | Some(RequestEdit::Nothing | RequestEdit::Route { .. }) => Ok(()),
            Some(RequestEdit::Set(key, text)) if text.is_empty() => {
                write!(f, " but with {key} empty")
            }
            Some(RequestEdit::Set(key, text)) => write!(f, " but with {key} as {}", whole(text)),
            Some(RequestEdit::Omit(key) | RequestEdit::OmitCredential(key)) => {
                write!(f, " but without {key}")
            }
            Some(RequestEdit::Lengthen(key, items)) => {
                write!(f, " but with {items} items in {key}")
            }
            Some(RequestEdit::Add(_, fields)) => {
                write!(f, " and also {}", Term::Object(fields.clone().into()))
            }
            Some(RequestEdit::Repeat(key)) => write!(f, " but with {key} twice"),
            Some(RequestEdit::Body(text)) if text.is_empty() => {
                write!(f, " but with an empty body")
            }
            Some(RequestEdit::Body(text)) => write!(f, " but with the body {}", whole(text)),
            Some(RequestEdit::Pad(bytes)) => write!(f, " with an unknown field of {bytes} bytes"),
            Some(RequestEdit::ContentType(media)) => write!(f, " but sent as {media}"),
            Some(RequestEdit::MediaType(media)) => write!(f, " written as {media}"),
            Some(RequestEdit::Accept(media)) => write!(f, " asking for {media}"),
            Some(RequestEdit::Scheme(word)) => write!(f, " but with `{word}` before the token"),
        }
    }
}
