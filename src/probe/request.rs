//! Turns a call into the bytes of a request, or into a curl command.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Halt;
use crate::contract::{Contract, Deployment, Input, Location, Variables};
use crate::model::{Call, Caller, Change, Forgery, Ids, Symbol};
use crate::target::http::Request;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The tokens and the namespace of the present world.
pub struct Identities {
    fixed: HashMap<String, String>,
    handed_out: HashMap<String, String>,
    /// An app may go on honouring old tokens, so a forgery must differ from those too.
    ever: HashSet<String>,
    /// Random, for ids, tokens and namespaces that nobody has used.
    nonce: String,
    world: u64,
}

#[derive(Debug, PartialEq)]
pub struct Wire {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

impl Identities {
    pub(super) fn new(deployment: &Deployment, variables: &Variables, nonce: String) -> Self {
        let token = |(caller, name): (&String, &String)| {
            Some((caller.clone(), variables.get(name)?.clone()))
        };
        let fixed: HashMap<_, _> = deployment.callers.iter().filter_map(token).collect();
        Self {
            ever: fixed.values().cloned().collect(),
            fixed,
            handed_out: HashMap::new(),
            nonce,
            world: 0,
        }
    }

    /// Takes the tokens that can stand in a header from a map of callers to tokens.
    pub(super) fn new_world(&mut self, tokens: Option<&Value>) {
        let usable = |token: &&str| {
            (1..=8192).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let tokens = tokens.and_then(Value::as_object).into_iter().flatten().take(1000);
        let tokens = tokens.filter_map(|(who, token)| {
            Some((who.clone(), token.as_str().filter(usable)?.to_owned()))
        });
        self.handed_out = tokens.collect();
        // A forgery of a long token cannot hit another one, so those need no memory.
        self.ever.extend(self.handed_out.values().filter(|token| token.len() <= 128).cloned());
        self.world += 1;
    }

    pub fn is_first_world(&self) -> bool {
        self.world <= 1
    }

    pub fn token(&self, who: &str) -> Option<&String> {
        self.fixed.get(who).or_else(|| self.handed_out.get(who))
    }

    fn forged(&self, of: &str, how: Forgery) -> String {
        let real = self.token(of).map_or("", String::as_str);
        let swap = |c: char| {
            if c.is_ascii_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }
        };
        let forged = match how {
            Forgery::MadeUp => String::new(),
            Forgery::CutShort => real[..real.len().saturating_sub(1)].to_owned(),
            Forgery::Extended => format!("{real}0"),
            Forgery::OtherCase => real.chars().map(swap).collect(),
        };
        if forged.is_empty() || forged == real || self.ever.contains(&forged) {
            self.nonce.clone()
        } else {
            forged
        }
    }

    /// A well-formed id that names nothing.
    fn unknown(&self, input: &Input, kind: &str, ids: &Ids) -> Value {
        let hex = &self.nonce;
        let uuid = format!(
            "{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..]
        );
        let number = 2_000_000_000 + u32::from_str_radix(&hex[..6], 16).unwrap_or(0);
        let mut candidates = vec![
            json!(uuid),
            json!(hex),
            json!(hex[..12]),
            json!(number),
            json!(number.to_string()),
        ];
        candidates.push(input.schema["maximum"].clone());
        let free = |id: &Value| {
            input.validator.is_valid(id) && ids.of_kind(kind).all(|(_, taken)| taken != id)
        };
        candidates.into_iter().find(free).unwrap_or_else(|| json!(hex))
    }

    fn value(&self, contract: &Contract, input: &Input, call: &Call, ids: &Ids) -> Option<Value> {
        if contract.deployment.namespace() == Some(&input.key) {
            return Some(format!("n{}{}", &self.nonce[..10], self.world).into());
        }
        let value = call.arguments.get(&input.key)?;
        Some(match value.as_str().and_then(|text| Some((text, Symbol::parse(text)?))) {
            Some((text, symbol)) => {
                ids.get(text).cloned().unwrap_or_else(|| self.unknown(input, symbol.kind, ids))
            }
            None => value.clone(),
        })
    }

    pub fn wire(&self, contract: &Contract, call: &Call, ids: &Ids) -> Result<Wire, Halt> {
        let operation = contract.api.operations.get(&*call.operation);
        let operation = operation.ok_or_else(|| {
            Halt::Machine(format!("openapi.yaml has no operation `{}`", call.operation))
        })?;
        let change = call.twist.as_ref().map(|twist| &twist.change);
        let (method, mut target) = match change {
            Some(Change::Route { method, path }) => (method.clone(), path.clone()),
            _ => (operation.method.clone(), operation.path.clone()),
        };
        let (mut query, mut headers, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for input in &operation.inputs {
            let spelt = |value: Value| match value {
                Value::String(text) if input.location != Location::Body => text,
                other => other.to_string(),
            };
            let plain = self.value(contract, input, call, ids).map(spelt);
            let texts = match change {
                Some(Change::Set(key, text)) if *key == input.key => vec![text.clone()],
                Some(Change::Omit(key)) if *key == input.key => Vec::new(),
                Some(Change::Repeat(key)) if *key == input.key => {
                    vec![plain.unwrap_or_else(|| "1".to_owned()); 2]
                }
                _ => plain.into_iter().collect(),
            };
            for text in texts {
                let encoded = |text| utf8_percent_encode(text, RESERVED).to_string();
                match input.location {
                    Location::Path => {
                        target = target.replace(&format!("{{{}}}", input.name), &encoded(&text))
                    }
                    Location::Query => {
                        query.push(format!("{}={}", encoded(&input.name), encoded(&text)))
                    }
                    Location::Header => headers.push((input.name.clone(), text)),
                    Location::Body => fields.push(format!("{}:{text}", json!(input.name))),
                }
            }
        }
        if !query.is_empty() {
            target = format!("{target}?{}", query.join("&"));
        }
        if let Some(Change::Pad(bytes)) = change {
            fields.push(format!("\"not_described\":\"{}\"", "x".repeat(*bytes)));
        }
        let body = match change {
            Some(Change::Body(text)) => Some(text.clone()),
            _ => (operation.body.is_some() && method == operation.method)
                .then(|| format!("{{{}}}", fields.join(","))),
        };
        match change {
            Some(Change::ContentType(media)) => {
                headers.push(("Content-Type".to_owned(), media.clone()))
            }
            _ => headers.extend(
                body.as_ref().map(|_| ("Content-Type".to_owned(), "application/json".to_owned())),
            ),
        }
        let token = match &call.who {
            Caller::Nobody => None,
            Caller::Named(who) => self.token(who).cloned(),
            Caller::Forged(of, how) => Some(self.forged(of, *how)),
        };
        let scheme = if let Some(Change::Scheme(word)) = change { word } else { "Bearer" };
        headers.extend(token.map(|token| {
            ("Authorization".to_owned(), format!("{scheme} {token}").trim().to_owned())
        }));
        Ok(Wire { method, target, headers, body })
    }
}

impl Wire {
    pub(super) fn get(target: &str) -> Self {
        Self {
            method: "GET".to_owned(),
            target: target.to_owned(),
            headers: Vec::new(),
            body: None,
        }
    }

    pub(super) fn request(self) -> Result<Request, Halt> {
        let mut request = http::Request::builder().method(self.method.as_str()).uri(&self.target);
        for (name, value) in self.headers {
            request = request.header(name, value);
        }
        let body = self.body.unwrap_or_default();
        // Some servers insist on a length where a body could be.
        if body.is_empty() && matches!(self.method.as_str(), "POST" | "PUT" | "PATCH") {
            request = request.header("Content-Length", "0");
        }
        request
            .body(body.into())
            .map_err(|error| Halt::Machine(format!("a planned request cannot be sent: {error}")))
    }

    /// The same request for a shell, with `$NAME` standing for the address of `service`.
    pub fn curl(&self, service: &str) -> String {
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let base = format!("\"${}_URL\"", service.to_uppercase().replace('-', "_"));
        let method = if self.method == "HEAD" {
            "--head".to_owned()
        } else {
            format!("-X {}", quote(&self.method))
        };
        let header = |(name, value): &(String, String)| match value.as_str() {
            "" => format!(" -H {}", quote(&format!("{name};"))),
            _ => format!(" -H {}", quote(&format!("{name}: {value}"))),
        };
        let body = self.body.iter().map(|body| format!(" --data-raw {}", quote(body))).join("");
        format!(
            "curl {method} {base}{}{}{body}",
            quote(&self.target),
            self.headers.iter().map(header).join("")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::example;

    fn identities(tokens: Value) -> Identities {
        let mut identities = Identities::new(
            &example("seatrace").contract.deployment,
            &Variables::new(),
            "f".repeat(32),
        );
        identities.new_world(Some(&tokens));
        identities
    }

    #[test]
    fn a_forgery_is_never_a_token_that_was_handed_out() {
        let mut identities = identities(json!({"c1": "A"}));
        identities.new_world(Some(&json!({"c1": "a", "c2": "a0", "c3": "xy"})));
        for how in [Forgery::CutShort, Forgery::Extended, Forgery::OtherCase] {
            assert_eq!(identities.forged("c1", how), "f".repeat(32));
        }
        assert_eq!(identities.forged("c3", Forgery::OtherCase), "XY");
    }

    #[test]
    fn text_from_the_app_stays_text_in_a_curl_command() {
        let mut call = Call::new(&"purchase".into(), Caller::Named("c1".into()));
        call.arguments
            .extend([("hold_id".into(), json!("'$(id)")), ("idempotency_key".into(), json!("k"))]);
        let wire = identities(json!({"c1": "t'`x"}))
            .wire(&example("seatrace").contract, &call, &Ids::default())
            .unwrap();
        let script =
            format!("curl() {{ printf '%s\\n' \"$@\"; }}; APP_URL=base; {}", wire.curl("app"));
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        let words = String::from_utf8(output.stdout).unwrap();
        let expected = [
            "-X",
            "POST",
            "base/purchases",
            "-H",
            "Idempotency-Key: k",
            "-H",
            "Content-Type: application/json",
            "-H",
            "Authorization: Bearer t'`x",
            "--data-raw",
            r#"{"hold_id":"'$(id)"}"#,
        ];
        assert_eq!(words.lines().collect_vec(), expected);
    }
}
