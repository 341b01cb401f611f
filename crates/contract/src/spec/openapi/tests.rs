//! These tests read small descriptions in each version, and check operations, samples and errors.

use std::fs;

use serde_json::json;

use super::*;
use crate::spec::Response;

const V30: &str = r#"
openapi: 3.0.3
servers: [{url: 'http://localhost:9000/v1'}]
security: [{key: []}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, schema: {type: string, pattern: '^p[0-9]{3}$'}}]
    put:
      operationId: pets/put
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
        2XX: {content: {application/json: {schema: {$ref: '#/components/schemas/Any'}}}}
        4xx: {content: {text/html: {}, application/json: {schema: {type: object}}}}
        x-note: passed over
    delete: {security: [{}], responses: {default: {description: anything}}}
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
  schemas:
    Pet:
      allOf:
        - {$ref: '#/components/schemas/Named'}
        - required: [id, secret]
          properties:
            parent: {$ref: '#/components/schemas/Pet'}
            size: {type: string, enum: [s, l, null], nullable: true}
            age: {type: integer, minimum: 3, exclusiveMinimum: true, nullable: true}
    Named:
      type: object
      required: [name]
      properties:
        id: {type: integer, readOnly: true}
        secret: {type: string, writeOnly: true, minLength: 3}
        name: {type: string, example: {$ref: nowhere}}
        nullable: {type: boolean}
    Any: {oneOf: [{$ref: '#/components/schemas/Cat'}, {type: object}], discriminator: {propertyName: kind}}
    Cat: {allOf: [{$ref: '#/components/schemas/Any'}, {required: [kind]}]}
"#;

const SWAGGER: &str = r##"{"swagger": "2.0", "basePath": "/api/", "paths": {"/a": {
  "post": {"operationId": "step", "consumes": ["application/x-www-form-urlencoded"],
    "parameters": [{"name": "tags", "in": "formData", "required": true, "type": "array", "items": {"type": "integer"}}],
    "responses": {"201": {"schema": {"$ref": "#/definitions/A"}}}},
  "put": {"operationId": "step", "parameters": [{"name": "it", "in": "body", "schema": {"$ref": "#/definitions/A"}}]}}},
  "definitions": {"A": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "x-nullable": true}}}}}"##;

fn parse(text: &str) -> Result<Api, BadInput> {
    Api::parse(&Source::new("openapi.yaml", text), Path::new(""), None)
}

fn refusal(text: &str) -> String {
    let error = parse(text).unwrap_err();
    format!("{error}; {}", error.remedy)
}

fn departure(operation: &Operation, status: u16, media: &str, body: &str) -> String {
    let headers =
        media.parse().ok().filter(|_| !media.is_empty()).map(|it| (http::header::CONTENT_TYPE, it));
    let response = Response::new(status, headers.into_iter().collect(), body.as_bytes());
    operation.departures(&response).into_iter().next().map(|it| it.observed).unwrap_or_default()
}

#[test]
fn operations_have_names_routes_inputs_and_samples() {
    let api = parse(V30).unwrap();
    assert_eq!(api.operations.keys().collect::<Vec<_>>(), ["pets_put", "delete_pets_id"]);
    assert_eq!(
        (api.port, api.operations[0].security[0][0].carrier.place().1),
        (Some(9000), "X-Key")
    );
    let (put, delete) = (&api.operations[0], &api.operations[1]);
    assert_eq!(
        (put.path.as_str(), put.needs_login, delete.needs_login),
        ("/v1/pets/{id}", true, false)
    );
    assert_eq!(put.inputs.iter().filter(|input| input.key == "id").count(), 1);
    assert_eq!(json!(put.sample()), json!({"id": "p111", "secret": "aaa", "name": "a"}));
    assert_eq!(put.input("age").unwrap().sample(), Some(json!(4)));
    assert_eq!(put.input("parent").unwrap().sample(), Some(json!({"secret": "aaa", "name": "a"})));
}

#[test]
fn answers_are_held_to_what_the_description_means() {
    let api = parse(V30).unwrap();
    let says = |status, media, body| departure(&api.operations[0], status, media, body);
    let json = "Application/JSON; charset=utf-8";
    let pet = r#"{"id":1,"name":"a","size":null,"age":null,"parent":{"id":2,"name":"b"}}"#;
    for (status, media, body) in [
        (200, json, pet),
        (202, json, r#"{"kind":"cat"}"#),
        (204, "", ""),
        (418, "text/html", "<p>"),
    ] {
        assert_eq!(says(status, media, body), "");
    }
    for (status, media, body, why) in [
        (200, json, r#"{"name":"a"}"#, r#""id" is a required"#),
        (200, json, r#"{"id":1,"name":"a","parent":{"id":2,"name":"b","age":3}}"#, "`/parent/age`"),
        (200, json, r#"{"id":1,"name":"a","size":"m"}"#, "`/size`"),
        (200, json, r#"{"id":1,"name":"a","nullable":null}"#, "`/nullable`"),
        (200, "text/html", "<p>", "the content type text/html"),
        (200, json, "<p>", "no JSON"),
        (200, json, "", "no JSON"),
        (200, "", pet, "the content type none"),
        (400, json, "[]", "object"),
        (500, json, "{}", "not described"),
    ] {
        assert!(says(status, media, body).contains(why), "{body}: {}", says(status, media, body));
    }
}

#[test]
fn swagger_has_forms_bodies_and_a_base_path() {
    let api = parse(SWAGGER).unwrap();
    let (post, put) = (&api.operations["step_"], &api.operations["put_a"]);
    assert_eq!(
        (post.path.as_str(), post.body.as_ref().unwrap().encoding),
        ("/api/a", Encoding::Form)
    );
    assert_eq!(
        (json!(post.sample()), post.inputs[0].style),
        (json!({"tags": [1]}), Style::Joined(','))
    );
    assert_eq!(put.input("n").unwrap().location, Location::Body);
    assert_eq!(departure(post, 201, "application/json", r#"{"n":null}"#), "");
    assert_ne!(departure(post, 201, "application/json", r#"{"n":"1"}"#), "");
}

#[test]
fn a_body_of_several_forms_is_one_input() {
    let body =
        "{oneOf: [{required: [a], properties: {a: {type: [integer, 'null']}}}, {type: array}]}";
    let post = format!("{{requestBody: {{content: {{application/json: {{schema: {body}}}}}}}}}");
    let api = parse(&format!("{{openapi: 3.1.0, paths: {{/: {{post: {post}}}}}}}")).unwrap();
    assert_eq!(json!(api.operations["post"].sample()), json!({"body": {"a": 1}}));
}

#[test]
fn any_media_type_a_closed_reference_and_a_body_of_text_are_understood() {
    let schema = "{$ref: '#/x-a', unevaluatedProperties: false}";
    let get = format!("{{responses: {{200: {{content: {{'*/*': {{schema: {schema}}}}}}}}}}}");
    let api = format!(
        "{{openapi: 3.1.0, paths: {{/: {{get: {get}}}}}, x-a: {{properties: {{id: {{}}}}}}}}"
    );
    let api = parse(&api).unwrap();
    let says = |body| departure(&api.operations[0], 200, "application/json", body);
    assert!(says(r#"{"id":1}"#).is_empty() && says(r#"{"other":1}"#).contains("other"));

    let api =
        parse(&SWAGGER.replace(r#""put": {"#, r#""put": {"consumes": ["text/plain"], "#)).unwrap();
    assert_eq!(api.operations["put_a"].body.as_ref().unwrap().encoding, Encoding::Other);
}

#[test]
fn a_slip_is_named_with_its_line_and_what_was_meant() {
    for (old, new, message) in [
        ("    put:", "    PUT:", "8: unknown key `PUT`; did you mean `put`?"),
        ("operationId", "operationID", "9: unknown key `operationID`; did you mean `operationId`?"),
        (
            "required: [name]",
            "requried: [name]",
            "30: unknown key `requried`; did you mean `required`?",
        ),
        ("in: path", "in: Path", "7: `Path` is not a valid value for `in`; did you mean `path`?"),
        (
            "type: boolean",
            "type: Boolean",
            "35: `Boolean` is not a valid value for `type`; did you mean `boolean`?",
        ),
        (
            "schemas/Named'",
            "schemas/Name'",
            "22: `#/components/schemas/Name` is not here; did you mean `Named`?",
        ),
        ("minLength: 3", "minLength: three", "28: this schema cannot be used"),
        ("{3}$", "{3}($", "7: this schema cannot be used"),
        (
            "Cat: {allOf",
            "Cat: {$ref: '#/components/schemas/Cat', allOf",
            "37: this `$ref` leads in a circle",
        ),
        (
            "'#/components/schemas/Any'}}}}",
            "'https://example.com/a'}}}}",
            "13: `https://example.com/a` is a URL",
        ),
    ] {
        let said = refusal(&V30.replace(old, new));
        assert!(said.starts_with(&format!("openapi.yaml:{message}")), "{said}");
    }
    assert!(refusal("openapi: 4.0.0").contains("no description in OpenAPI"));
}

#[test]
fn a_description_may_lie_in_many_files_inside_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let public = folder.path().join("public");
    let write =
        |name: &str, text: &str| blindgate_base::files::save(&public.join(name), text).unwrap();
    let load = || Api::parse(&Source::read(&public.join("api.yaml"))?, &public, Some("/base"));
    write(
        "api.yaml",
        "openapi: 3.1.0\npaths: {/a: {$ref: 'paths/a%20b.yaml'}}\nx-id: {type: integer}",
    );
    write(
        "paths/a b.yaml",
        "get:\n  responses:\n    200: {content: {application/json: {schema: {$ref: ../tree.json}}}}",
    );
    write(
        "tree.json",
        r##"{"properties": {"id": {"$ref": "api.yaml#/x-id"}, "child": {"$ref": "#"}}}"##,
    );
    let api = load().unwrap();
    assert_eq!((api.files.len(), api.operations[0].path.as_str()), (3, "/base/a"));
    assert!(
        departure(&api.operations[0], 200, "application/json", r#"{"child":{"id":"1"}}"#)
            .contains("/child/id")
    );

    fs::write(folder.path().join("outside.yaml"), "{}").unwrap();
    write("tree.json", "{\n\"$ref\": \"../outside.yaml\"}");
    let error = load().unwrap_err().to_string();
    assert!(error.contains("tree.json:2: `../outside.yaml` lies outside the contract"), "{error}");
}

#[test]
fn fuzz_leaves_only_descriptions_that_can_be_used() {
    let is_usable = |api: Api| {
        for operation in api.operations.values() {
            _ = operation.sample();
            let answers = operation.responses.values().flat_map(Content::json_shapes);
            for shape in operation.inputs.iter().map(|it| it.shape.clone()).chain(answers) {
                assert_ne!(
                    shape.breaches(&json!({"parent": {}})).first().map(|it| it.observed.as_str()),
                    Some("its schema cannot be used")
                );
            }
        }
    };
    for good in
        [V30, SWAGGER, &V30.replace("3.0.3", "3.1.0").replace("Minimum: true", "Minimum: 3")]
    {
        blindgate_testkit::fuzz::survives(good, |text| parse(text).map(is_usable).is_ok());
    }
}

/// An API whose one operation has this response, in OpenAPI 3.0.
fn answering(response: &str) -> Api {
    let components = "{schemas: {Cat: {required: [purrs]}, Dog: {required: [barks]}}, headers: {Count: {required: true, schema: {type: integer}}}}";
    parse(&format!("{{openapi: 3.0.3, components: {components}, paths: {{/a: {{get: {{responses: {{200: {response}}}}}}}}}}}")).unwrap()
}

#[test]
fn an_answer_fits_exactly_when_its_schema_says_so() {
    let pets = "{oneOf: [{$ref: '#/components/schemas/Cat'}, {$ref: '#/components/schemas/Dog'}], \
                discriminator: {propertyName: kind, mapping: {cat: '#/components/schemas/Cat'}}}";
    for (schema, right, wrong) in [
        ("{format: date-time}", r#""9999-12-31T23:59:59Z""#, r#""2024-01-01T10:00Z""#),
        ("{format: uuid}", r#""3f2b8c1e-7a4d-4e9b-8c5a-1d6f0e2b9a47""#, r#""3f2b""#),
        ("{format: date}", r#""2024-02-29""#, r#""2023-02-29""#),
        ("{format: int32}", "2147483647", "2147483648"),
        ("{type: string, format: our-own}", r#""any""#, "1"),
        (r"{pattern: '^[\w-\.]+@[\w-]+$'}", r#""a.b@c""#, r#""a b@c""#),
        ("{required: [pin], properties: {pin: {writeOnly: true}}}", "{}", r#"{"pin":1}"#),
        ("{type: integer}", "1", r#"{"$serde_json::private::Number":"1"}"#),
        ("{properties: {a: {type: integer}}}", r#"{"a":1}"#, r#"{"a":"x","a":1}"#),
        (pets, r#"{"kind":"cat","purrs":1,"barks":1}"#, r#"{"kind":"cat","barks":1}"#),
    ] {
        let api = answering(&format!("{{content: {{application/json: {{schema: {schema}}}}}}}"));
        let says = |body| departure(&api.operations[0], 200, "application/json", body);
        assert_eq!(says(right), "", "{schema}");
        assert_ne!(says(wrong), "", "{schema}");
    }
}

#[test]
fn an_answer_is_held_against_the_schema_of_its_own_media_type() {
    let api = answering(
        "{content: {application/json: {schema: {required: [a]}}, application/hal+json: {schema: {required: [b]}}, \
         'application/json; v=2': {schema: {required: [c]}}, text/*: {}}}",
    );
    let fitting = |media| {
        let fits = |field: &&str| {
            departure(&api.operations[0], 200, media, &json!({*field: 1}).to_string()).is_empty()
        };
        ["a", "b", "c"].into_iter().filter(fits).collect::<String>()
    };
    assert_eq!(fitting("Application/JSON; charset=utf-8"), "a");
    assert_eq!(fitting("application/hal+json"), "b");
    assert_eq!(fitting("application/json;v=2"), "c");
    assert_eq!(fitting("text/plain"), "abc");
    assert_eq!(fitting("application/xml"), "");
}

#[test]
fn a_described_header_must_be_there_if_required_and_fit_its_schema() {
    let api = answering(
        "{headers: {x-count: {$ref: '#/components/headers/Count'}, X-Sizes: {schema: {type: array, items: {type: integer}}}}}",
    );
    let places = |headers: &[(&'static str, &str)]| {
        let headers = headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap()));
        let departures = api.operations[0].departures(&Response::new(200, headers.collect(), b""));
        departures.into_iter().map(|it| it.place).collect::<Vec<_>>()
    };
    assert!(places(&[("X-Count", "3"), ("x-sizes", "1, 2")]).is_empty());
    assert_eq!(places(&[]), ["the header x-count"]);
    assert_eq!(places(&[("x-count", "many"), ("x-sizes", "1,b")]).len(), 2);
}

#[test]
fn lists_in_lists_that_would_fill_the_memory_get_no_sample() {
    let list = (0..7).fold("{type: integer}".to_owned(), |it, _| {
        format!("{{type: array, minItems: 60, items: {it}}}")
    });
    let body = format!("{{required: true, content: {{application/json: {{schema: {list}}}}}}}");
    let api =
        parse(&format!("{{openapi: 3.1.0, paths: {{/a: {{post: {{requestBody: {body}}}}}}}}}"))
            .unwrap();
    assert_eq!(api.operations[0].sample(), None);
}

/// An operation whose one input is a text with these further keywords.
fn taking_a_text(keywords: &str) -> Api {
    let input =
        format!("{{name: a, in: query, required: true, schema: {{type: string, {keywords}}}}}");
    parse(&format!("{{openapi: 3.1.0, paths: {{/: {{post: {{parameters: [{input}]}}}}}}}}"))
        .unwrap()
}

#[test]
fn a_sample_fits_a_pattern_with_lookaheads() {
    let api = taking_a_text("pattern: '^(?=.*[A-Z])(?=.*[0-9])(?=.*[!?]).{8,}$'");
    let sample = api.operations["post"].inputs[0].sample().unwrap();
    let text = sample.as_str().unwrap();
    assert!(text.len() >= 8 && text.contains(['!', '?']), "{text}");
    assert!(text.contains(char::is_uppercase) && text.contains(char::is_numeric), "{text}");
}

#[test]
fn a_text_with_a_format_is_sent_at_its_longest_unless_the_format_is_unknown() {
    for (format, wanted) in [
        ("markdown", Some(Footing::Bound)),
        ("email", Some(Footing::Open)),
        ("uri", Some(Footing::Open)),
        ("iban", None),
    ] {
        let api = taking_a_text(&format!("format: {format}, maxLength: 60"));
        let input = &api.operations["post"].inputs[0];
        let extremes = input.shape.extremes(&input.sample().unwrap());
        let longest = extremes.iter().find(|it| it.value.as_str().unwrap().len() == 60);
        assert_eq!(longest.map(|it| it.footing), wanted, "{format}");
    }
}
