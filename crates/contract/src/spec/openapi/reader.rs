//! Reads the operations from a description in OpenAPI 3.0, 3.1 or Swagger 2.0.
//!
//! It takes a linked [`Document`] and returns an [`Api`], in which the differences between the
//! versions are gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use indexmap::IndexMap;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::body::FORM;
use super::document::{Document, Version, escape};
use super::keywords::METHODS;
use super::shape::Way;
use super::{
    Api, Content, Encoding, Header, Input, Location, Operation, RequestBody, SecurityScheme, Shape,
    Style, dialect, names,
};

const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub fn read(document: Document, base_path: Option<&str>) -> Result<Api, BadInput> {
    dialect::check_all(&document)?;
    let reader = Reader(Arc::new(document));
    let mut operations = IndexMap::new();
    let paths = reader.keys("/0/paths").filter(|path| !path.starts_with("x-"));
    for (path, method) in paths.cartesian_product(METHODS) {
        let item = reader.0.follow(&format!("/0/paths/{}", escape(path)))?;
        let at = format!("{item}/{method}");
        if reader.0.at(&at).is_null() {
            continue;
        }
        let at = reader.0.follow(&at)?;
        let name = match reader.0.at(&at)["operationId"].as_str() {
            Some(id) => names::of_id(id),
            None => names::of_route(method, path),
        };
        // Many files use one id twice, and the route tells the two apart.
        let others = (2..).map(|number| format!("{}_{number}", names::of_route(method, path)));
        let mut names = [name, names::of_route(method, path)].into_iter().chain(others);
        let name = names.find(|name| !operations.contains_key(name)).unwrap_or_default();
        let base = base_path.map_or_else(|| reader.server(&[&at, &item]).0, str::to_owned);
        let route = reader.route(&at, &base, path)?;
        operations.insert(name, reader.operation(route, &item, &at, method)?);
    }
    if operations.is_empty() {
        return Err(reader.0.error("/0/paths", "there is no operation", "add one under `paths`"));
    }
    Ok(Api {
        operations,
        files: reader.0.sources.iter().map(|source| source.path.clone()).collect(),
        port: reader.server(&[]).1,
    })
}

/// Reads a document by JSON pointer, so that every error can name its file and line.
struct Reader(Arc<Document>);

impl Reader {
    fn keys(&self, at: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.0.at(at).as_object().into_iter().flat_map(|all| all.keys())
    }

    /// The value of `key` in the first of `places` that has it, or else at the root.
    fn inherited(&self, places: &[&str], key: &str) -> &Value {
        let values = places.iter().chain(&["/0"]).map(|at| &self.0.at(at)[key]);
        values.into_iter().find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn list(&self, at: &str, key: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.inherited(&[at], key).as_array().into_iter().flatten()
    }

    /// The ways into an operation, each with the schemes that it takes at once.
    fn security(&self, at: &str) -> Vec<Vec<SecurityScheme>> {
        let scheme = |name: &String| {
            let place = match self.0.version {
                Version::Swagger => "securityDefinitions",
                _ => "components/securitySchemes",
            };
            let at = self.0.follow(&format!("/0/{place}/{}", escape(name)));
            SecurityScheme::of(at.map_or(&Value::Null, |at| self.0.at(&at)))
        };
        let way =
            |it: &Value| it.as_object().into_iter().flat_map(|it| it.keys()).map(scheme).collect();
        self.list(at, "security").map(way).collect()
    }

    /// The base path and the port of the first server.
    fn server(&self, places: &[&str]) -> (String, Option<u16>) {
        let (root, server) = (self.0.at("/0"), &self.inherited(places, "servers")[0]);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut url = server["url"].as_str().unwrap_or_default().to_owned();
        for (name, variable) in server["variables"].as_object().into_iter().flatten() {
            url = url.replace(&format!("{{{name}}}"), &text(&variable["default"]));
        }
        let (host, path) = match url.split_once("//") {
            _ if self.0.version == Version::Swagger => {
                let [host, path] =
                    ["host", "basePath"].map(|key| root[key].as_str().unwrap_or_default());
                (host, path)
            }
            Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", url.trim_start_matches('.')),
        };
        (
            format!("/{}", path.trim_matches('/')),
            host.rsplit_once(':').and_then(|(_, port)| port.parse().ok()),
        )
    }

    fn route(&self, at: &str, base: &str, path: &str) -> Result<String, BadInput> {
        // A fragment only serves to describe one path twice.
        let whole =
            format!("{}{}", base.trim_end_matches('/'), path.split('#').next().unwrap_or_default());
        let route = utf8_percent_encode(&whole, NOT_IN_A_PATH).to_string();
        if !path.starts_with('/')
            || route.replace(['{', '}'], "").parse::<http::uri::PathAndQuery>().is_err()
        {
            let problem = format!("`{}` is no path", clip(&whole, 200));
            return Err(self.0.error(
                at,
                problem,
                "start it with `/`, and percent-encode special characters",
            ));
        }
        Ok(route)
    }

    fn shape(&self, at: String, way: Way) -> Shape {
        let pointers = Some(at).filter(|at| !self.0.at(at).is_null());
        Shape::new(&self.0, pointers.into_iter().collect(), way)
    }

    fn operation(
        &self,
        path: String,
        item: &str,
        at: &str,
        method: &str,
    ) -> Result<Operation, BadInput> {
        let (mut inputs, mut bodies) = (Vec::<Input>::new(), Vec::new());
        let consumed = self.list(at, "consumes").filter_map(Value::as_str).collect_vec();
        for list in [item, at].map(|holder| format!("{holder}/parameters")) {
            for index in 0..self.0.at(&list).as_array().map_or(0, Vec::len) {
                let parameter = self.0.follow(&format!("{list}/{index}"))?;
                if self.0.at(&parameter)["in"] == "body" {
                    let schema = format!("{parameter}/schema");
                    let types =
                        consumed.iter().chain(consumed.is_empty().then_some(&"application/json"));
                    bodies = types.map(|it| self.body(&parameter, it, &schema)).collect();
                } else if let Some(new) = self.parameter(&parameter)? {
                    inputs.retain(|old| (&old.name, old.location) != (&new.name, new.location));
                    inputs.push(new);
                }
            }
        }
        for name in path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !inputs.iter().any(|it| it.location == Location::Path && it.name == name) {
                inputs.push(Input::new(
                    name,
                    Location::Path,
                    true,
                    Shape::new(&self.0, Vec::new(), Way::In),
                ));
            }
        }
        let request = self.0.follow(&format!("{at}/requestBody"))?;
        for media in self.keys(&format!("{request}/content")) {
            bodies.push(self.body(
                &request,
                media,
                &format!("{request}/content/{}/schema", escape(media)),
            ));
        }
        if bodies.is_empty() && inputs.iter().any(|input| input.location == Location::Form) {
            let form =
                |media: &str| self.body(at, media, &format!("{at}/no-schema")).with_fields(&inputs);
            bodies.extend(consumed.iter().map(|it| form(it)));
            bodies.retain(|it| matches!(it.encoding, Encoding::Form | Encoding::Multipart));
            bodies.extend(bodies.is_empty().then(|| form(FORM)));
        }
        bodies.sort_by_key(|it| it.encoding);
        let mut bodies = bodies.into_iter().unique_by(|it| it.media_type.clone());
        let body = bodies.next();
        let other_bodies = bodies.filter(|it| it.encoding != Encoding::Other).collect();
        inputs.extend(body.iter().flat_map(RequestBody::inputs));
        tell_apart(&mut inputs);
        let mut responses = BTreeMap::new();
        for status in self.keys(&format!("{at}/responses")).filter(|it| !it.starts_with("x-")) {
            let response = self.0.follow(&format!("{at}/responses/{}", escape(status)))?;
            responses.insert(status.to_uppercase(), self.content(at, &response)?);
        }
        let security = self.security(at);
        Ok(Operation {
            method: method.to_uppercase(),
            path,
            summary: self.0.at(at)["summary"].as_str().unwrap_or_default().to_owned(),
            is_read: matches!(method, "get" | "head"),
            needs_login: !security.is_empty() && !security.iter().any(Vec::is_empty),
            security,
            inputs,
            body,
            other_bodies,
            responses,
        })
    }

    fn parameter(&self, at: &str) -> Result<Option<Input>, BadInput> {
        let parameter = self.0.at(at);
        let (Some(name), Some(place)) = (parameter["name"].as_str(), parameter["in"].as_str())
        else {
            return Err(self.0.error(
                at,
                "this is not a valid parameter",
                "give it `name` and `in`",
            ));
        };
        let location = match place {
            "path" => Location::Path,
            "query" => Location::Query,
            "cookie" => Location::Cookie,
            "formData" => Location::Form,
            // OpenAPI says to ignore these.
            _ if ["accept", "content-type", "authorization"].contains(&&*name.to_lowercase()) => {
                return Ok(None);
            }
            _ if name.parse::<http::HeaderName>().is_ok() => Location::Header,
            _ => return Err(self.0.error(at, "no header can have this name", "correct it")),
        };
        let media = self.keys(&format!("{at}/content")).next();
        let is_swagger = self.0.version == Version::Swagger;
        let schema = match media {
            Some(media) => format!("{at}/content/{}/schema", escape(media)),
            None if is_swagger && !parameter["type"].is_null() => at.to_owned(),
            None => format!("{at}/schema"),
        };
        let style = match location {
            _ if media.is_some() => Style::Json,
            Location::Query | Location::Cookie if !is_swagger => Style::of(parameter, "form"),
            _ => Style::of(parameter, "simple"),
        };
        let required = location == Location::Path || parameter["required"] == true;
        let named = parameter["examples"].as_object().and_then(|all| all.values().next());
        let examples = [&parameter["example"], &parameter["x-example"]]
            .into_iter()
            .chain(named.map(|it| &it["value"]));
        let example = examples.into_iter().find(|it| !it.is_null()).cloned().unwrap_or_default();
        Ok(Some(Input {
            style,
            example,
            ..Input::new(name, location, required, self.shape(schema, Way::In))
        }))
    }

    /// The body that the object `at` describes, in one of its media types.
    fn body(&self, at: &str, media: &str, schema: &str) -> RequestBody {
        let (shape, described) = (self.shape(schema.to_owned(), Way::In), self.0.at(at));
        let encodings = &described["content"][media]["encoding"];
        RequestBody::new(media, shape, described["required"] == true, encodings)
    }

    fn content(&self, operation: &str, response: &str) -> Result<Content, BadInput> {
        let (schema, is_swagger) =
            (format!("{response}/schema"), self.0.version == Version::Swagger);
        let mut bodies = Vec::new();
        if is_swagger && self.0.at(&schema).is_object() {
            let types = self.list(operation, "produces").filter_map(Value::as_str).collect_vec();
            let usual =
                if self.0.at(&schema)["type"] == "file" { "*/*" } else { "application/json" };
            let types = if types.is_empty() || usual == "*/*" { vec![usual] } else { types };
            bodies.extend(
                types.iter().map(|it| (it.to_string(), self.shape(schema.clone(), Way::Out))),
            );
        }
        for media in self.keys(&format!("{response}/content")) {
            let schema = format!("{response}/content/{}/schema", escape(media));
            bodies.push((media.clone(), self.shape(schema, Way::Out)));
        }
        let mut headers = Vec::new();
        // OpenAPI says to ignore a described `Content-Type`.
        let names = self.keys(&format!("{response}/headers"));
        for name in names.filter(|it| !it.eq_ignore_ascii_case("content-type")) {
            let at = self.0.follow(&format!("{response}/headers/{}", escape(name)))?;
            let required = self.0.at(&at)["required"] == true;
            let schema = if is_swagger { at } else { format!("{at}/schema") };
            headers.push(Header {
                name: name.clone(),
                required,
                shape: self.shape(schema, Way::Out),
            });
        }
        Ok(Content { bodies, headers })
    }
}

/// Gives each of several inputs with one key a key of its own, such as `path_name` and `body_name`.
fn tell_apart(inputs: &mut [Input]) {
    let counts = inputs.iter().map(|it| it.key.clone()).counts();
    for input in inputs.iter_mut().filter(|it| counts[&it.key] > 1) {
        let place = match input.location {
            Location::Path => "path",
            Location::Query => "query",
            Location::Header => "header",
            Location::Cookie => "cookie",
            Location::Body | Location::Form | Location::WholeBody | Location::RawBody => "body",
        };
        input.own_key = format!("{place}_{}", input.key);
    }
}
