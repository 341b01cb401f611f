//! Guesses from an API's description how its callers sign up, log in and show who they are.

use blindgate_contract::{Api, Carrier, Flow, Operation, Scheme, SecurityScheme, Shape, Variables};
use itertools::Itertools;
use serde_json::{Map, Value, json};

/// It has a character of each class, for the rules that an app has for passwords and does not describe.
const PASSWORD: &str = "Aa1!$SECRET";
/// For an app that takes no password as long as a drawn one.
const SHORT_PASSWORD: &str = "Gate-7-blind";
const NAMES: [&str; 9] = [
    "username",
    "login",
    "user",
    "identifier",
    "identity",
    "account",
    "name",
    "nickname",
    "fullname",
];
const LOGIN_WORDS: [&str; 5] = ["login", "signin", "token", "session", "auth"];
const SIGN_UP_WORDS: [&str; 4] = ["regist", "signup", "user", "account"];
/// An operation with one of these words does something else with a password.
const OTHER_WORDS: [&str; 8] =
    ["refresh", "reset", "logout", "verify", "forgot", "recover", "change", "private"];

/// The keys of `deployment.yaml` that are about callers.
#[derive(Clone)]
pub struct Logins {
    pub callers: Vec<&'static str>,
    /// The variable with the callers' token or password.
    pub variable: &'static str,
    pub secrets: Vec<String>,
    pub variables: Variables,
    /// The keys under `login`.
    pub keys: Map<String, Value>,
}

fn squeezed(text: &str) -> String {
    text.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "")
}

fn is_password(name: &str) -> bool {
    ["password", "passwd", "pwd"].iter().any(|word| squeezed(name).contains(word))
}

fn is_email(name: &str, shape: &Shape) -> bool {
    squeezed(name).contains("email") && shape.without_null().kind() != Some("boolean")
}

/// Each input of an operation and each field below one, by its name.
fn fields(operation: &Operation) -> Vec<(String, Shape)> {
    let inner =
        |shape: &Shape| shape.without_null().fields().into_iter().map(|(name, it, _)| (name, it));
    let inputs = operation.inputs.iter();
    inputs
        .flat_map(|it| [(it.name.clone(), it.shape.clone())].into_iter().chain(inner(&it.shape)))
        .collect()
}

/// How the texts of a sign-up and of a login are filled in.
struct Templates {
    password: &'static str,
    /// What a caller is known by at its login.
    name: &'static str,
    /// Whether it is a sign-up, which gives every name of the caller. Its login may ask for any of them.
    is_sign_up: bool,
}

impl Templates {
    /// The arguments for these fields: the required ones, the password, and one that names the caller.
    fn arguments(
        &self,
        fields: Vec<(String, String, Shape, bool)>,
        depth: usize,
    ) -> Map<String, Value> {
        let mut arguments = Map::new();
        let names_one = |(_, name, shape, _): &&(String, String, Shape, bool)| {
            NAMES.contains(&&*squeezed(name)) || is_email(name, shape)
        };
        let identity =
            fields.iter().filter(names_one).min_by_key(|it| !it.3).map(|it| it.0.clone());
        for (key, name, shape, required) in fields {
            let (shape, word) = (shape.without_null(), squeezed(&name));
            let inner = shape
                .fields()
                .into_iter()
                .map(|(name, it, required)| (name.clone(), name, it, required))
                .collect_vec();
            let value = match word.as_str() {
                _ if !required
                    && !is_password(&name)
                    && word != "granttype"
                    && identity.as_ref() != Some(&key)
                    && !(self.is_sign_up
                        && (NAMES.contains(&&*word) || is_email(&name, &shape))) =>
                {
                    continue;
                }
                _ if !inner.is_empty() && depth > 0 => {
                    Some(self.arguments(inner, depth - 1).into())
                }
                _ if is_password(&name) && shape.kind() != Some("boolean") => {
                    Some(self.password.into())
                }
                _ if is_email(&name, &shape) => Some("$CALLER@example.com".into()),
                "granttype" => Some("password".into()),
                "name" | "nickname" | "fullname" => Some("$CALLER".into()),
                other if NAMES.contains(&other) => Some(self.name.into()),
                _ => shape.sample(),
            };
            arguments.extend(value.map(|it| (key, it)));
        }
        arguments
    }

    fn request(&self, name: &str, operation: &Operation) -> Value {
        let inputs = operation
            .inputs
            .iter()
            .map(|it| (it.own_key.clone(), it.name.clone(), it.shape.clone(), it.required));
        let (arguments, mut request) = (self.arguments(inputs.collect(), 2), json!({"id": name}));
        if !arguments.is_empty() {
            request["arguments"] = arguments.into();
        }
        request
    }
}

/// The `POST` with the shortest path that `fits`, and has one of `words` in its name or its path.
fn find<'a>(
    api: &'a Api,
    words: &[&str],
    fits: impl Fn(&str, &Operation) -> bool,
) -> Option<(&'a String, &'a Operation)> {
    let is_about = |(name, it): &(&String, &Operation)| {
        let text = squeezed(&format!("{name} {}", it.path));
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        it.method == "POST"
            && !it.path.contains('{')
            && has(words)
            && !has(&OTHER_WORDS)
            && fits(&text, it)
    };
    api.operations.iter().filter(is_about).min_by_key(|(_, it)| it.path.len())
}

fn takes_password(operation: &Operation) -> bool {
    !operation.needs_login && fields(operation).iter().any(|(name, _)| is_password(name))
}

fn takes_only_basic(operation: &Operation) -> bool {
    operation.needs_login
        && operation.security.iter().flatten().all(|it| it.carrier.scheme == Scheme::Basic)
}

/// Where a sign-up's answer has the new caller's id.
fn user_id(operation: &Operation) -> Option<&'static str> {
    let answers = operation.responses.iter().filter(|(status, _)| status.starts_with('2'));
    let shapes = answers.flat_map(|(_, it)| it.json_shapes()).collect_vec();
    ["/id", "/user/id", "/data/id", "/user_id"]
        .into_iter()
        .find(|it| shapes.iter().any(|shape| shape.below(it).is_some()))
}

fn carrier_keys(carrier: &Carrier) -> Map<String, Value> {
    let mut keys = Map::from_iter([("scheme".to_owned(), carrier.scheme.to_string().into())]);
    keys.extend(
        (!carrier.name.is_empty()).then(|| ("name".to_owned(), carrier.name.as_str().into())),
    );
    keys
}

fn is_csrf(carrier: &Carrier) -> bool {
    ["csrf", "xsrf"].iter().any(|word| carrier.name.to_lowercase().contains(word))
}

/// The credential that names the caller in most operations, and those that go with it in any.
fn credentials(api: &Api) -> Option<(&SecurityScheme, Vec<&Carrier>)> {
    let is_plain = |it: &SecurityScheme| {
        it.carrier.name.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
    };
    let ways =
        || api.operations.values().flat_map(|it| &it.security).filter(|it| it.iter().all(is_plain));
    let rank = |it: &&SecurityScheme| {
        (is_csrf(&it.carrier), matches!(it.carrier.scheme, Scheme::Header | Scheme::Query))
    };
    let mains = ways().filter_map(|way| way.iter().min_by_key(rank)).collect_vec();
    let counts = mains.iter().counts();
    let main = *mains.iter().rev().max_by_key(|it| counts[it])?;
    let beside = ways().filter(|way| way.contains(main)).flatten().map(|it| &it.carrier);
    Some((
        main,
        beside.filter(|it| **it != main.carrier && it.scheme != Scheme::Basic).unique().collect(),
    ))
}

impl Logins {
    /// None if the description names no credential.
    pub fn of(api: &Api) -> Option<Self> {
        let (main, extras) = credentials(api)?;
        let is_basic = main.carrier.scheme == Scheme::Basic;
        let is_login = |text: &str, it: &Operation| {
            (takes_password(it) || takes_only_basic(it))
                && !["regist", "signup"].iter().any(|word| text.contains(word))
        };
        let path = main.flow.as_ref().map(token_path);
        let at_token_url = api.operations.iter().find(|(_, it)| {
            it.method == "POST" && path.as_ref().is_some_and(|path| it.path.ends_with(path))
        });
        let login =
            at_token_url.or_else(|| find(api, &LOGIN_WORDS, is_login)).filter(|_| !is_basic);
        let is_sign_up = |_: &str, it: &Operation| {
            takes_password(it) && login.is_none_or(|(_, login)| login.path != it.path)
        };
        let sign_up = find(api, &SIGN_UP_WORDS, is_sign_up)
            .filter(|_| login.is_some() || main.flow.is_some() || is_basic);

        let given = sign_up.map(|(_, it)| fields(it)).unwrap_or_default();
        let is_long_allowed = given
            .iter()
            .filter(|(name, _)| is_password(name))
            .all(|(_, it)| it.whole("maxLength").is_none_or(|it| it >= 36));
        let has_name = given
            .iter()
            .any(|(name, _)| NAMES[..6].contains(&&*squeezed(name)) && squeezed(name) != "user");
        let templates = Templates {
            is_sign_up: false,
            password: if sign_up.is_some() && is_long_allowed && !is_basic {
                PASSWORD
            } else {
                "$SECRET"
            },
            name: if sign_up.is_none() || has_name { "$CALLER" } else { "$CALLER@example.com" },
        };
        let operation = match (&main.flow, login) {
            (Some(flow), _) if flow.grant_type != "password" || at_token_url.is_none() => {
                Some(token_request(flow, &templates))
            }
            (_, Some((name, it))) => {
                let mut request = templates.request(name, it);
                if takes_only_basic(it) {
                    request["basic"] = format!("{}:{}", templates.name, templates.password).into();
                }
                Some(request)
            }
            _ => None,
        };

        let variable = if operation.is_some() || sign_up.is_some() {
            "TESTER_PASSWORD"
        } else {
            "TESTER_TOKEN"
        };
        let mut logins = Self {
            callers: if sign_up.is_some() { vec!["tester", "tester2"] } else { vec!["tester"] },
            variable,
            secrets: is_long_allowed.then(|| variable.to_owned()).into_iter().collect(),
            variables: (!is_long_allowed)
                .then(|| (variable.to_owned(), SHORT_PASSWORD.to_owned()))
                .into_iter()
                .collect(),
            keys: if main.carrier.scheme == Scheme::Bearer {
                Map::new()
            } else {
                carrier_keys(&main.carrier)
            },
        };
        if let Some((name, it)) = sign_up {
            let mut request = Templates { is_sign_up: true, ..templates }.request(name, it);
            user_id(it).inspect(|it| request["user_id"] = json!(it));
            logins.keys.insert("sign_up".into(), request);
        }
        let has_login = operation.is_some();
        logins.keys.extend(operation.map(|it| ("operation".to_owned(), it)));
        let also =
            extras.iter().filter_map(|it| logins.extra(it, &extras, has_login)).collect_vec();
        logins.keys.extend((!also.is_empty()).then(|| ("also".to_owned(), also.into())));
        Some(logins)
    }

    /// The entry under `also` for a further credential. A cookie that the login sets needs none.
    fn extra(&self, carrier: &Carrier, all: &[&Carrier], has_login: bool) -> Option<Value> {
        let mut entry = carrier_keys(carrier);
        let source = match carrier.scheme {
            Scheme::Cookie if has_login => return None,
            _ if has_login && is_csrf(carrier) => {
                let described = all.iter().find(|it| it.scheme == Scheme::Cookie && is_csrf(it));
                // These are the names that Laravel and Spring, and Django, give the cookie.
                let usual = if carrier.name.to_lowercase().contains("xsrf") {
                    "XSRF-TOKEN"
                } else {
                    "csrftoken"
                };
                ("cookie", described.map_or(usual, |it| &it.name))
            }
            _ => ("variable", self.variable),
        };
        entry.insert(source.0.into(), source.1.into());
        Some(entry.into())
    }

    /// What the file says above these keys.
    pub fn comment(&self) -> &'static str {
        match (self.keys.contains_key("sign_up"), self.keys.contains_key("operation")) {
            (true, _) => "Each caller signs up with the password in its variable.",
            (false, true) => {
                "Each caller logs in with the password in its variable. The app must have these accounts."
            }
            (false, false) => {
                "Each caller sends the token in its variable, which the app must accept."
            }
        }
    }
}

/// The path of a flow's token URL. The gate sends nothing to another host.
fn token_path(flow: &Flow) -> String {
    let url = &flow.token_url;
    let path = url
        .split_once("//")
        .map_or(url.as_str(), |(_, rest)| rest.find('/').map_or("", |at| &rest[at..]));
    format!(
        "/{}",
        path.trim_start_matches(['.', '/']).replace(|it: char| !it.is_ascii_graphic(), "")
    )
}

/// The request of an OAuth2 flow, as RFC 6749 has it.
fn token_request(flow: &Flow, templates: &Templates) -> Value {
    let mut request =
        json!({"path": token_path(flow), "arguments": {"grant_type": flow.grant_type}});
    if flow.grant_type == "password" {
        request["arguments"]["username"] = templates.name.into();
        request["arguments"]["password"] = templates.password.into();
    } else {
        request["basic"] = "$CALLER:$SECRET".into();
    }
    if !flow.scopes.is_empty() {
        request["arguments"]["scope"] = flow.scopes.join(" ").into();
    }
    request
}

#[cfg(test)]
mod tests {
    use blindgate_base::source::Source;

    use super::*;
    use crate::author::draft::inline;

    fn guess(security: &str, schemes: &str, paths: &str) -> String {
        let text = format!(
            "openapi: 3.1.0\nsecurity: [{security}]\ncomponents: {{securitySchemes: {{{schemes}}}}}\n\
             paths:\n  /a: {{get: {{}}, put: {{}}}}\n{paths}"
        );
        let api = Api::parse(&Source::new("openapi.yaml", &text), "".as_ref(), None).unwrap();
        inline(&Logins::of(&api).unwrap().keys.into())
    }

    fn post(path: &str, required: &str) -> String {
        let schema = format!(
            "{{required: [{required}], properties: {{{}}}}}",
            required.split(", ").map(|it| format!("{it}: {{type: string}}")).join(", ")
        );
        format!(
            "  {path}: {{post: {{security: [], requestBody: {{content: {{application/json: {{schema: {schema}}}}}}}, \
             responses: {{201: {{content: {{application/json: {{schema: {{properties: {{id: {{}}}}}}}}}}}}}}}}}}\n"
        )
    }

    #[test]
    fn a_basic_login_that_gives_a_bearer_token_follows_a_sign_up() {
        let paths = post("/users", "username, email, password")
            + "  /tokens: {post: {security: [{basic: []}]}}";
        assert_eq!(
            guess(
                "{token: []}",
                "token: {type: http, scheme: bearer}, basic: {type: http, scheme: basic}",
                &paths
            ),
            "{sign_up: {id: post_users, arguments: {username: $CALLER, email: $CALLER@example.com, password: \"Aa1!$SECRET\"}, \
             user_id: /id}, operation: {id: post_tokens, basic: \"$CALLER:Aa1!$SECRET\"}}"
        );
    }

    #[test]
    fn a_sign_up_gives_each_name_though_its_description_requires_none() {
        let sign_up = post("/users", "email, username, password")
            .replace("required: [email, username, password], ", "");
        let keys = guess(
            "{token: []}",
            "token: {type: http, scheme: bearer}",
            &(sign_up + &post("/login", "username, password")),
        );
        assert!(
            keys.contains("{email: $CALLER@example.com, username: $CALLER, password:"),
            "{keys}"
        );
    }

    #[test]
    fn both_flows_of_oauth2_go_to_the_token_url() {
        let flow = |name| {
            format!(
                "o: {{type: oauth2, flows: {{{name}: {{tokenUrl: 'https://a.example/oauth/token', scopes: {{read: r}}}}}}}}"
            )
        };
        assert_eq!(
            guess("{o: []}", &flow("clientCredentials"), ""),
            "{operation: {path: /oauth/token, arguments: {grant_type: client_credentials, scope: read}, basic: \"$CALLER:$SECRET\"}}"
        );
        let by_address = guess("{o: []}", &flow("password"), &post("/signup", "email, password"));
        assert!(
            by_address.contains(
                "{grant_type: password, username: $CALLER@example.com, password: \"Aa1!$SECRET\""
            ),
            "{by_address}"
        );
    }

    #[test]
    fn a_csrf_token_and_an_api_key_go_with_the_session() {
        let schemes = "s: {type: apiKey, in: cookie, name: sid}, c: {type: apiKey, in: header, name: X-XSRF-TOKEN}, \
            k: {type: apiKey, in: query, name: key}";
        let guessed = guess("{k: [], c: [], s: []}", schemes, &post("/login", "login, password"));
        let also = "also: [{scheme: query, name: key, variable: TESTER_PASSWORD}, {scheme: header, name: X-XSRF-TOKEN, cookie: XSRF-TOKEN}]}";
        assert!(
            guessed.starts_with("{scheme: cookie, name: sid, operation: {id: post_login")
                && guessed.ends_with(also),
            "{guessed}"
        );
    }
}
