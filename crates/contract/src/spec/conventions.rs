//! What `deployment.yaml` says of an API that OpenAPI cannot: how to log in, and how to turn pages.

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Contract, Operation};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Login {
    pub scheme: Scheme,
    /// Of the header, the parameter or the cookie.
    pub name: String,
    pub prefix: Option<String>,
    /// With it, a caller's variable holds a password, and this turns that into a token.
    pub operation: Option<LoginOperation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    #[default]
    Bearer,
    Basic,
    Header,
    Query,
    Cookie,
}

#[derive(Debug, Deserialize)]
pub struct LoginOperation {
    pub id: String,
    pub arguments: Map<String, Value>,
    /// A pointer into the answer, or a header's name. Without it, the cookie that is set.
    pub token: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Pages {
    /// A pointer to the list.
    pub items: String,
    next: Option<String>,
    cursor: Option<String>,
    offset: Option<String>,
    number: Option<String>,
    first: Option<usize>,
    #[serde(default)]
    pub with: Map<String, Value>,
}

/// How one page leads to the next.
pub enum Turn<'a> {
    /// The answer has its URL at this place.
    Link(&'a str),
    Cursor {
        place: &'a str,
        parameter: &'a str,
    },
    Offset(&'a str),
    Number {
        parameter: &'a str,
        first: usize,
    },
}

/// That operations without a model are sent requests made from their description.
#[derive(Debug, Deserialize)]
pub struct Samples {
    pub caller: Option<String>,
    #[serde(default)]
    pub skip: Vec<String>,
}

impl Pages {
    /// The parameter that the gate turns pages with.
    pub fn parameter(&self) -> Option<&String> {
        [&self.cursor, &self.offset, &self.number].into_iter().flatten().next()
    }

    pub fn turn(&self) -> Turn<'_> {
        match (&self.next, &self.cursor, &self.offset) {
            (Some(place), Some(parameter), _) => Turn::Cursor { place, parameter },
            (Some(place), None, _) => Turn::Link(place),
            (None, _, Some(parameter)) => Turn::Offset(parameter),
            (None, _, None) => Turn::Number {
                parameter: self.number.as_deref().unwrap_or_default(),
                first: self.first.unwrap_or(1),
            },
        }
    }
}

impl Contract {
    pub(super) fn check_conventions(&self, source: &Source) -> Result<(), BadInput> {
        let (deployment, operations) = (&self.deployment, &self.api.operations);
        let operation = |pointer: &str, name: &str| {
            operations.get(name).ok_or_else(|| {
                let problem = format!("the API has no operation `{name}`");
                source.error_at(pointer, problem, suggest(name, operations.keys()))
            })
        };
        let input = |pointer: &str, operation: &Operation, key: &String| {
            operation.input(key).map(drop).ok_or_else(|| {
                let remedy = suggest(key, operation.inputs.iter().map(|it| &it.key));
                source.error_at(pointer, format!("this operation has no input `{key}`"), remedy)
            })
        };
        let skipped = deployment.samples.iter().flat_map(|it| &it.skip);
        let named = deployment.reads.iter().map(|name| ("/reads", name));
        for (pointer, name) in named.chain(skipped.map(|name| ("/samples/skip", name))) {
            operation(pointer, name)?;
        }
        for name in deployment.delayed.keys() {
            let pointer = format!("/delayed/{name}");
            if operation(&pointer, name)?.is_read {
                return Err(source.error_at(
                    &pointer,
                    "this is a read",
                    "name the write that is late",
                ));
            }
        }
        for (name, pages) in &deployment.pages {
            let pointer = format!("/pages/{name}");
            let read = operation(&pointer, name)?;
            if !read.is_read {
                return Err(source.error_at(
                    &pointer,
                    "only a read has pages",
                    "list it under `reads`",
                ));
            }
            let keys = pages.parameter().into_iter();
            keys.chain(pages.with.keys()).try_for_each(|key| input(&pointer, read, key))?;
        }
        let Some(login) = &deployment.login.operation else { return Ok(()) };
        let described = operation("/login/operation/id", &login.id)?;
        login
            .arguments
            .keys()
            .try_for_each(|key| input("/login/operation/arguments", described, key))?;
        if login.token.is_none() && deployment.login.scheme != Scheme::Cookie {
            let remedy = "add `token`, with a pointer such as /access_token, or a header's name";
            return Err(source.error_at(
                "/login/operation",
                "it does not say where the token is",
                remedy,
            ));
        }
        Ok(())
    }
}
