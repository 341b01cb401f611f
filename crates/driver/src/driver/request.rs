//! Turns a call into the bytes of a request, or into a curl command.

use blindgate_base::failure::Halt;
use blindgate_contract::call::{Call, RequestEdit};
use blindgate_contract::pattern::Ids;
use blindgate_contract::term::{pointer, steps};
use blindgate_contract::{Contract, Encoding, Input, Location, Operation, Style};
use bytes::Bytes;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::credentials::Credentials;
use super::styles::{self, Escape, in_url};
use super::{Identities, body, signature};

/// A cookie that the app has set goes back as it came, with any quotes.
const NOT_IN_A_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b';');

/// An HTTP request, as it is sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Wire {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

/// One time that a request has an input.
enum Given {
    Value(Value),
    /// A text that a malformed request has in place of a value. In a JSON body it stands as it is.
    Text(String),
}

impl Given {
    fn value(&self) -> Value {
        match self {
            Self::Value(value) => value.clone(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    fn json(&self) -> String {
        match self {
            Self::Value(value) => value.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

fn escape_for(location: Location) -> Escape {
    match location {
        Location::Header => str::to_owned,
        Location::Cookie => |text| utf8_percent_encode(text, NOT_IN_A_COOKIE).to_string(),
        _ => in_url,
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

/// The content type and the text of the body that the `given` inputs make.
fn body_of(
    operation: &Operation,
    given: &[(&Input, Given)],
    change: Option<&RequestEdit>,
) -> Option<(String, String)> {
    let usual = operation.body.as_ref()?;
    let is_whole = |it: &Input| matches!(it.location, Location::WholeBody | Location::RawBody);
    let fields = || given.iter().filter(|(input, _)| input.is_in_body());
    let whole = match operation.inputs.iter().any(is_whole) {
        true => Some(&fields().next()?.1),
        false => None,
    };
    let value = || {
        whole.map_or_else(
            || fields().map(|(input, it)| (input.name.clone(), it.value())).collect(),
            Given::value,
        )
    };
    if let Some(RequestEdit::MediaType(media_type)) = change {
        // Another type may have another schema.
        let other = operation.other_bodies.iter().find(|it| it.media_type == *media_type)?;
        let fitting =
            Some(value()).filter(|it| other.shape.allows(it)).or_else(|| other.shape.sample());
        return body::write(other, &fitting.unwrap_or_else(value));
    } else if usual.encoding != Encoding::Json {
        return body::write(usual, &value());
    }
    let added = match change {
        Some(RequestEdit::Pad(bytes)) => {
            Map::from_iter([("not_described".into(), "x".repeat(*bytes).into())])
        }
        Some(RequestEdit::Add(at, fields)) if at.is_empty() => fields.clone(),
        _ => Map::new(),
    };
    let texts = fields()
        .map(|(input, it)| (&input.name, it.json()))
        .chain(added.iter().map(|(name, it)| (name, it.to_string())));
    let object = || {
        format!("{{{}}}", texts.map(|(name, text)| format!("{}:{text}", json!(name))).format(","))
    };
    Some((usual.media_type.clone(), whole.map_or_else(object, Given::json)))
}

impl Identities {
    /// The request for `call`. `now` is in Unix seconds, for a signature.
    pub(super) fn wire(
        &self,
        contract: &Contract,
        call: &Call,
        ids: &Ids,
        credentials: Credentials<'_>,
        now: i64,
    ) -> Result<Wire, Halt> {
        let operation = contract.api.operations.get(&*call.operation);
        let operation = operation.ok_or_else(|| {
            Halt::Machine(format!("openapi.yaml has no operation `{}`", call.operation))
        })?;
        let (change, mut given) = (call.edit(), Vec::new());
        for input in &operation.inputs {
            let mut value = self.value(contract, input, call, ids)?;
            change
                .zip(value.as_mut())
                .into_iter()
                .for_each(|(change, value)| _ = edit_inside(input, value, change));
            let times = match change {
                Some(RequestEdit::Set(key, text)) if *key == input.own_key => {
                    vec![Given::Text(text.clone())]
                }
                Some(RequestEdit::Omit(key)) if *key == input.own_key => Vec::new(),
                Some(RequestEdit::Repeat(key)) if *key == input.own_key => {
                    let value = value.unwrap_or(json!(1));
                    match input.location {
                        Location::Form => vec![Given::Value(json!([value, value]))],
                        _ => vec![Given::Value(value.clone()), Given::Value(value)],
                    }
                }
                _ => value.into_iter().map(Given::Value).collect(),
            };
            given.extend(times.into_iter().map(|it| (input, it)));
        }

        let (method, target) = match change {
            Some(RequestEdit::Route { method, path }) => (method.clone(), path.clone()),
            _ => (operation.method.clone(), operation.path.clone()),
        };
        let mut wire = Wire { method, target, headers: Vec::new(), body: None };
        for (input, it) in given.iter().filter(|(input, _)| !input.is_in_body()) {
            let is_text = matches!(it, Given::Text(_)) && input.style == Style::Json;
            let style = if is_text { Style::Exploded } else { input.style };
            for (name, text) in
                styles::spell(&input.name, style, &it.value(), escape_for(input.location))
            {
                match input.location {
                    Location::Path => {
                        wire.target = wire.target.replace(&format!("{{{}}}", input.name), &text)
                    }
                    location => wire.put(location, name, text),
                }
            }
        }
        wire.add(credentials.parts);
        let accepted = match change {
            Some(RequestEdit::Accept(media_type)) => Some(media_type.as_str()),
            _ => operation.usual_answer_type(),
        };
        wire.headers.extend(accepted.map(|it| ("Accept".to_owned(), it.to_owned())));
        let (media, body) =
            body_of(operation, &given, change).filter(|_| wire.method == operation.method).unzip();
        let media_type;
        (media_type, wire.body) = match change {
            Some(RequestEdit::Body(text)) => {
                (media.or(Some("application/json".into())), Some(text.clone()))
            }
            Some(RequestEdit::ContentType(other)) => (Some(other.clone()), body),
            _ => (media, body),
        };
        wire.headers.extend(media_type.map(|it| ("Content-Type".to_owned(), it)));
        if let Some((how, key)) = credentials.signature {
            wire.headers.retain(|(name, _)| !name.eq_ignore_ascii_case(&how.header));
            let header =
                signature::header(how, &key, wire.body.as_deref().unwrap_or_default(), now);
            wire.headers.extend(header);
        }
        Ok(wire)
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

    /// A `POST` of these fields as a URL-encoded form.
    pub(super) fn form(target: &str, fields: &Map<String, Value>) -> Self {
        let pairs =
            fields.iter().flat_map(|(name, it)| styles::spell(name, Style::Exploded, it, in_url));
        Self {
            method: "POST".to_owned(),
            headers: vec![("Content-Type".into(), "application/x-www-form-urlencoded".into())],
            body: Some(styles::query(&pairs.collect_vec())),
            ..Self::get(target)
        }
    }

    /// Adds parameters, headers and cookies, whose names and texts are not escaped yet.
    pub(super) fn add(&mut self, parts: Vec<(Location, String, String)>) {
        for (location, name, text) in parts {
            self.put(location, escape_for(location)(&name), escape_for(location)(&text));
        }
    }

    fn put(&mut self, location: Location, name: String, text: String) {
        let cookies = self.headers.iter_mut().find(|(name, _)| name == "Cookie");
        match (location, cookies) {
            (Location::Query, _) => {
                self.target +=
                    &format!("{}{name}={text}", if self.target.contains('?') { '&' } else { '?' })
            }
            (Location::Cookie, Some((_, cookies))) => *cookies += &format!("; {name}={text}"),
            (Location::Cookie, None) => {
                self.headers.push(("Cookie".into(), format!("{name}={text}")))
            }
            _ => self.headers.push((name, text)),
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
        let name = service.to_uppercase().replace(['-', '.'], "_");
        let base =
            format!("\"${}{name}_URL\"", if name.starts_with(char::is_numeric) { "_" } else { "" });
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
    use blindgate_contract::call::{Caller, Demand};

    fn wire(contract: &Contract, call: &Call) -> Wire {
        let (identities, ids) = (identities(json!({"c1": "t'`x"})), Ids::default());
        identities
            .wire(contract, call, &ids, identities.credentials(contract, call, &ids), 0)
            .unwrap()
    }

    /// The one operation of `api`, and a call to it.
    fn call_to(api: &str, arguments: Value) -> (Contract, Call) {
        let claims = "{format: 1, claims: [{id: A, severity: major, promise: p, checks: [boot]}]}";
        let files =
            [claims, "{format: 1, services: {a: {port: 1}}}", api].map(|it| Source::new("a", it));
        let contract = Contract::parse(&files[0], &files[1], &files[2]).unwrap();
        let mut call =
            Call::new(&contract.api.operations.keys()[0].as_str().into(), Caller::Nobody);
        call.arguments = arguments.as_object().unwrap().clone().into();
        (contract, call)
    }

    #[test]
    fn text_from_the_app_stays_text_in_a_curl_command() {
        let mut call = Call::new(&"purchase".into(), Caller::Named("c1".into()));
        call.arguments =
            serde_json::from_value(json!({"hold_id": "'$(id)", "idempotency_key": "k"})).unwrap();
        let wire = wire(&seatrace(), &call);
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
        let arguments = json!({"id": "x/y", "a": [1, "é"], "b": [1, 2], "c": {"d": 1}, "from_": "a;b", "body": [1]});
        let (contract, call) = call_to(api, arguments);
        assert_eq!(
            wire(&contract, &call).curl("2.a"),
            "curl -X 'POST' \"$_2_A_URL\"'/v1/jobs/x%2Fy:cancel?a=1&a=%C3%A9&b=1,2&c%5Bd%5D=1' \
             -H 'Cookie: from=a%3Bb' -H 'Content-Type: application/merge-patch+json' --data-raw '[1]'"
        );
    }

    #[test]
    fn a_body_is_written_in_each_media_type_that_its_operation_takes() {
        let api = "
openapi: 3.1.0
paths:
  /pets/{ids}:
    post:
      parameters: [{name: ids, in: path, style: matrix, explode: true, schema: {type: array}}]
      requestBody:
        content:
          application/xml: {schema: {$ref: '#/components/schemas/Pet'}}
          text/csv: {schema: {type: string, example: 'a,b'}}
          application/x-protobuf: {schema: {type: object}}
          multipart/form-data: {schema: {$ref: '#/components/schemas/Pet'}, encoding: {scans: {contentType: 'image/*'}}}
          application/x-www-form-urlencoded:
            schema: {$ref: '#/components/schemas/Pet'}
            encoding: {scans: {explode: false}, owner: {style: deepObject}}
          application/json: {schema: {$ref: '#/components/schemas/Pet'}}
      responses: {200: {content: {text/csv: {}, application/json: {}}}}
components:
  schemas:
    Pet:
      properties:
        name: {type: string, xml: {attribute: true}}
        scans: {type: array, xml: {wrapped: true}, items: {type: string, format: binary, xml: {name: scan}}}
        owner: {properties: {age: {type: integer}}}
";
        let (contract, call) = call_to(
            api,
            json!({"ids": [1, 2], "name": "a&b", "scans": ["x", "y"], "owner": {"age": 7}}),
        );
        let usual = wire(&contract, &call);
        assert_eq!(
            (usual.target.as_str(), &*usual.headers[0].1),
            ("/pets/;ids=1;ids=2", "application/json")
        );
        let others = contract.api.operations[0].other_bodies.iter().map(|it| {
            let call =
                call.altered(RequestEdit::MediaType(it.media_type.clone()), Demand::Conformance);
            wire(&contract, &call)
                .body
                .unwrap()
                .replace("--blindgate-7f3c9a1e5b", "|")
                .replace("Content-Disposition: form-data; ", "")
                .replace("\r\n", " ")
        });
        let scan = |text| {
            format!("| name=\"scans\"; filename=\"file.png\" Content-Type: image/png  {text} ")
        };
        let expected = [
            "name=a%26b&scans=x,y&owner%5Bage%5D=7".to_owned(),
            format!("| name=\"name\"  a&b {}{}| name=\"owner\" Content-Type: application/json  {{\"age\":7}} |-- ", scan("x"), scan("y")),
            "<Pet name=\"a&amp;b\"><scans><scan>x</scan><scan>y</scan></scans><owner><age>7</age></owner></Pet>".to_owned(),
            "a,b".to_owned(),
        ];
        assert_eq!(others.collect_vec(), expected);
    }
}
