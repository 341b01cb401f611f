//! Turns a call into the bytes of a request, or into a curl command.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_base::failure::Halt;
use blindgate_contract::call::{Call, RequestEdit};
use blindgate_contract::pattern::Ids;
use blindgate_contract::term::{pointer, steps};
use blindgate_contract::{Contract, Encoding, Input, Location, Login, Operation, Scheme, Style};
use bytes::Bytes;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Identities, signature};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A cookie that the app has set goes back as it came, with any quotes.
const NOT_IN_A_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b';');
const BOUNDARY: &str = "blindgate-7f3c9a1e5b";

/// An HTTP request, as it is sent.
#[derive(Debug, PartialEq)]
pub struct Wire {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

/// The names and texts of a request, by where they go.
#[derive(Default)]
struct Parts(Vec<(Location, String, String)>);

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `value` as the names and texts that stand for it.
fn spell(input: &Input, value: &Value) -> Vec<(String, String)> {
    let one = |text| vec![(input.name.clone(), text)];
    match (input.style, value) {
        _ if input.is_json() => one(value.to_string()),
        (Style::Json, _) => one(value.to_string()),
        (Style::Joined(sign), Value::Array(items)) => {
            one(items.iter().map(plain).join(&sign.to_string()))
        }
        (Style::Joined(sign), Value::Object(fields)) => one(fields
            .iter()
            .flat_map(|(key, it)| [key.clone(), plain(it)])
            .join(&sign.to_string())),
        (_, Value::Array(items)) => items.iter().flat_map(|item| one(plain(item))).collect(),
        (Style::Deep, Value::Object(fields)) => {
            fields.iter().map(|(key, it)| (format!("{}[{key}]", input.name), plain(it))).collect()
        }
        (_, Value::Object(fields)) => {
            fields.iter().map(|(key, it)| (key.clone(), plain(it))).collect()
        }
        _ => one(plain(value)),
    }
}

/// Makes `change`, if that is one to a part of this input's `value`.
fn edit_inside(input: &Input, value: &mut Value, change: &RequestEdit) -> Option<()> {
    let inside = |place: &str| {
        place
            .strip_prefix(&input.own_key)
            .filter(|it| it.is_empty() || it.starts_with('/'))
            .map(str::to_owned)
    };
    match change {
        RequestEdit::Set(place, text) => {
            *value.pointer_mut(&inside(place)?)? = serde_json::from_str(text).ok()?
        }
        RequestEdit::Omit(place) => {
            let place = inside(place)?;
            value
                .pointer_mut(place.rsplit_once('/')?.0)?
                .as_object_mut()?
                .shift_remove(&steps(&place).last()?);
        }
        RequestEdit::Lengthen(place, length) => {
            let items = value.pointer_mut(&inside(place)?)?.as_array_mut()?;
            items.resize(*length, items.last()?.clone());
        }
        RequestEdit::Add(at, fields) => {
            let top = if input.location == Location::Body {
                pointer("", &input.name)
            } else {
                String::new()
            };
            value
                .pointer_mut(at.strip_prefix(&top).filter(|_| input.is_json())?)?
                .as_object_mut()?
                .extend(fields.clone());
        }
        _ => {}
    }
    Some(())
}

impl Parts {
    fn at(&self, location: Location) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(move |it| it.0 == location).map(|(_, name, text)| (name, text))
    }

    fn form(&self, location: Location) -> String {
        self.at(location)
            .map(|(name, text)| format!("{}={}", encoded(name), encoded(text)))
            .join("&")
    }

    fn log_in(&mut self, login: &Login, word: Option<&str>, (who, token): (&str, String)) {
        let header = |word, token| (Location::Header, "Authorization", word, token);
        let (location, name, usual, token) = match login.scheme {
            Scheme::Bearer => header("Bearer", token),
            Scheme::Basic => header("Basic", BASE64_STANDARD.encode(format!("{who}:{token}"))),
            Scheme::Header => (Location::Header, login.name.as_str(), "", token),
            Scheme::Query => (Location::Query, login.name.as_str(), "", token),
            Scheme::Cookie => (Location::Cookie, login.name.as_str(), "", token),
        };
        let word = word.or(login.prefix.as_deref()).unwrap_or(usual);
        self.0.retain(|it| it.0 != location || !it.1.eq_ignore_ascii_case(name));
        self.0.push((location, name.to_owned(), format!("{word} {token}").trim().to_owned()));
    }

    /// The content type and the text.
    fn body(&self, operation: &Operation) -> Option<(String, String)> {
        let body = operation.body.as_ref()?;
        let text = match body.encoding {
            Encoding::Json
                if operation.inputs.iter().any(|it| it.location == Location::WholeBody) =>
            {
                self.at(Location::WholeBody).next()?.1.clone()
            }
            Encoding::Json => {
                let fields =
                    self.at(Location::Body).map(|(name, text)| format!("{}:{text}", json!(name)));
                format!("{{{}}}", fields.format(","))
            }
            Encoding::Form => self.form(Location::Form),
            Encoding::Multipart => {
                let part = |(name, text): (&String, &String)| {
                    let is_file = |it: &Input| {
                        it.name == *name
                            && (it.shape.keyword("format") == "binary"
                                || it.shape.kind() == Some("file"))
                    };
                    let file = if operation.inputs.iter().any(is_file) {
                        "; filename=\"file\""
                    } else {
                        ""
                    };
                    let head =
                        format!("Content-Disposition: form-data; name={}{file}", json!(name));
                    format!("--{BOUNDARY}\r\n{head}\r\n\r\n{text}\r\n")
                };
                let text =
                    format!("{}--{BOUNDARY}--\r\n", self.at(Location::Form).map(part).format(""));
                return Some((format!("multipart/form-data; boundary={BOUNDARY}"), text));
            }
            Encoding::Other => return None,
        };
        Some((body.media_type.clone(), text))
    }
}

impl Identities {
    /// The request for `call`. `now` is in Unix seconds, for a signature.
    pub(super) fn wire(
        &self,
        contract: &Contract,
        call: &Call,
        ids: &Ids,
        now: i64,
    ) -> Result<Wire, Halt> {
        let operation = contract.api.operations.get(&*call.operation);
        let operation = operation.ok_or_else(|| {
            Halt::Machine(format!("openapi.yaml has no operation `{}`", call.operation))
        })?;
        let (change, mut parts) =
            (call.alteration.as_ref().map(|alteration| &alteration.edit), Parts::default());
        for input in &operation.inputs {
            let mut value = self.value(contract, input, call, ids)?;
            change
                .zip(value.as_mut())
                .into_iter()
                .for_each(|(change, value)| _ = edit_inside(input, value, change));
            let plain = value.map(|value| spell(input, &value));
            let one = |text: &str| (input.name.clone(), text.to_owned());
            let pairs = match change {
                Some(RequestEdit::Set(key, text)) if *key == input.own_key => vec![one(text)],
                Some(RequestEdit::Omit(key)) if *key == input.own_key => Vec::new(),
                Some(RequestEdit::Repeat(key)) if *key == input.own_key => {
                    vec![plain.unwrap_or_else(|| vec![one("1")]); 2].concat()
                }
                _ => plain.unwrap_or_default(),
            };
            parts.0.extend(pairs.into_iter().map(|(name, text)| (input.location, name, text)));
        }
        if let Some(RequestEdit::Pad(bytes)) = change {
            parts.0.push((
                Location::Body,
                "not_described".into(),
                json!("x".repeat(*bytes)).to_string(),
            ));
        }
        if let Some(RequestEdit::Add(at, fields)) = change
            && at.is_empty()
        {
            parts.0.extend(
                fields.iter().map(|(name, it)| (Location::Body, name.clone(), it.to_string())),
            );
        }
        let credentials = self.credentials(&call.who, ids);
        let signer = credentials
            .as_ref()
            .and_then(|(who, key)| Some((contract.deployment.signatures.get(*who)?, key.clone())));
        if let Some(credentials) = credentials.filter(|_| signer.is_none()) {
            let word = if let Some(RequestEdit::Scheme(word)) = change {
                Some(word.as_str())
            } else {
                None
            };
            parts.log_in(&contract.deployment.login, word, credentials);
        }

        let (method, mut target) = match change {
            Some(RequestEdit::Route { method, path }) => (method.clone(), path.clone()),
            _ => (operation.method.clone(), operation.path.clone()),
        };
        for (name, text) in parts.at(Location::Path) {
            target = target.replace(&format!("{{{name}}}"), &encoded(text));
        }
        if parts.at(Location::Query).next().is_some() {
            let sign = if target.contains('?') { '&' } else { '?' };
            target = format!("{target}{sign}{}", parts.form(Location::Query));
        }
        let mut headers = parts
            .at(Location::Header)
            .map(|(name, text)| (name.clone(), text.clone()))
            .collect_vec();
        let cookies = parts.at(Location::Cookie).map(|(name, text)| {
            [name, text].map(|it| utf8_percent_encode(it, NOT_IN_A_COOKIE)).iter().join("=")
        });
        headers.extend(
            Some(cookies.format("; ").to_string())
                .filter(|it| !it.is_empty())
                .map(|it| ("Cookie".into(), it)),
        );
        let (media, body) = parts.body(operation).filter(|_| method == operation.method).unzip();
        let (media, body) = match change {
            Some(RequestEdit::Body(text)) => {
                (media.or(Some("application/json".into())), Some(text.clone()))
            }
            Some(RequestEdit::ContentType(other)) => (Some(other.clone()), body),
            _ => (media, body),
        };
        headers.extend(media.map(|media| ("Content-Type".to_owned(), media)));
        if let Some((how, key)) = signer {
            let text = body.as_deref().unwrap_or_default();
            headers.retain(|(name, _)| !name.eq_ignore_ascii_case(&how.header));
            headers.extend(signature::header(how, &key, text, now));
        }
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

    pub(super) fn request(self) -> Result<http::Request<Bytes>, Halt> {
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
    use crate::driver::identities::tests::{identities, seatrace};
    use blindgate_base::source::Source;
    use blindgate_contract::call::Caller;

    #[test]
    fn text_from_the_app_stays_text_in_a_curl_command() {
        let mut call = Call::new(&"purchase".into(), Caller::Named("c1".into()));
        call.arguments =
            serde_json::from_value(json!({"hold_id": "'$(id)", "idempotency_key": "k"})).unwrap();
        let wire =
            identities(json!({"c1": "t'`x"})).wire(&seatrace(), &call, &Ids::default(), 0).unwrap();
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
            "Authorization: Bearer t'`x",
            "-H",
            "Content-Type: application/json",
            "--data-raw",
            r#"{"hold_id":"'$(id)"}"#,
        ];
        assert_eq!(words.lines().collect_vec(), expected);
    }

    #[test]
    fn lists_and_objects_are_written_in_their_style() {
        let api = "
openapi: 3.0.3
servers: [{url: 'https://{host}/{version}/', variables: {host: {default: a}, version: {default: v1}}}]
paths:
  /jobs/{id}:cancel:
    post:
      parameters:
        - {name: a, in: query, schema: {type: array}}
        - {name: b, in: query, explode: false, schema: {type: array}}
        - {name: c, in: query, style: deepObject, schema: {type: object}}
        - {name: from, in: cookie}
      requestBody: {content: {application/merge-patch+json: {schema: {type: array}}}}
";
        let claims = "{format: 1, claims: [{id: A, severity: major, promise: p, checks: [boot]}]}";
        let files =
            [claims, "{format: 1, services: {a: {port: 1}}}", api].map(|it| Source::new("a", it));
        let contract = Contract::parse(&files[0], &files[1], &files[2]).unwrap();
        let arguments = json!({"id": "x/y", "a": [1, "é"], "b": [1, 2], "c": {"d": 1}, "from_": "a;b", "body": [1]});
        let mut call = Call::new(&"post_jobs_id_cancel".into(), Caller::Nobody);
        call.arguments = arguments.as_object().unwrap().clone().into();
        assert_eq!(
            identities(json!({})).wire(&contract, &call, &Ids::default(), 0).unwrap().curl("a"),
            "curl -X 'POST' \"$A_URL\"'/v1/jobs/x%2Fy:cancel?a=1&a=%C3%A9&b=1%2C2&c%5Bd%5D=1' \
             -H 'Cookie: from=a%3Bb' -H 'Content-Type: application/merge-patch+json' --data-raw '[1]'"
        );
    }
}
