//! Signs the contract's callers up, logs them in, and keeps track of when their tokens run out.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use blindgate_base::failure::Halt;
use blindgate_base::text::clip;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::history::Reply;
use blindgate_contract::pattern::{Id, Ids};
use blindgate_contract::step::Ask;
use blindgate_contract::{Carrier, Login, LoginRequest, Response, Scheme};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Client, PAUSE, Wire};

/// The names that a token usually has in the answer to a login, the likeliest first.
const TOKEN_FIELDS: [&str; 8] =
    ["access_token", "accessToken", "token", "auth_token", "authToken", "jwt", "access", "key"];
/// How long a token is taken to last if nothing says so.
const USUAL_LIFETIME: Duration = Duration::from_secs(600);
/// A sequence begins with new tokens once they are this old.
const OLD: Duration = Duration::from_secs(60);
/// Stands for a secret in a request that is shown.
const HIDDEN: &str = "***";
const MAX_COOKIES: usize = 20;

/// What the app has given one caller at its sign-up and its login, apart from the token.
#[derive(Default)]
pub(super) struct Account {
    pub cookies: BTreeMap<String, String>,
    /// The values that `login.also` takes from an answer, by their place in it.
    pub told: BTreeMap<String, String>,
    pub id: Option<Id>,
    /// Whether it has been signed up since the data was last wiped, with success or not.
    is_tried: bool,
    has_ever_signed_up: bool,
    /// Why the caller has no way in: each request that failed, with its answer.
    pub trouble: Option<String>,
}

impl Account {
    /// Only what `login.also` sends, and the cookies that repeat it.
    pub fn without_session(&self, login: &Login) -> Self {
        let mut cookies = self.cookies.clone();
        cookies.retain(|name, value| {
            login.also.iter().any(|it| it.cookie.as_ref() == Some(name))
                || self.told.values().contains(&*value)
        });
        Self { cookies, told: self.told.clone(), ..Self::default() }
    }
}

/// When the callers were last logged in, and how long the shortest-lived of their tokens lasts.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Logins {
    at: Duration,
    lifetime: Duration,
}

impl Logins {
    /// Whether the next step needs new tokens.
    pub fn are_running_out(self, now: Duration) -> bool {
        now > self.at + self.lifetime / 2
    }

    /// Whether the next sequence should begin with new ones.
    pub fn are_old(self, now: Duration) -> bool {
        now > self.at + OLD.min(self.lifetime / 4)
    }
}

/// The text at a pointer into the body, or else of the header of that name.
pub(super) fn value_at(response: &Response, place: &str) -> Option<Value> {
    match place.starts_with('/') {
        true => response.json()?.pointer(place).cloned(),
        false => response.header(place).map(Value::from),
    }
}

/// The name, the value and the `Max-Age` of each cookie that the answer sets.
fn cookies(response: &Response) -> impl Iterator<Item = (&str, &str, Option<f64>)> {
    let lines = response.headers.get_all(http::header::SET_COOKIE).iter();
    lines.filter_map(|line| {
        let mut pairs = line.to_str().ok()?.split(';').filter_map(|it| it.split_once('='));
        let (name, value) = pairs.next()?;
        let age = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("max-age"));
        Some((name.trim(), value.trim(), age.and_then(|(_, it)| it.trim().parse().ok())))
    })
}

/// The field with the first of these names, at the top of `body` or inside a few wrapping objects.
fn field<'a>(body: &'a Value, names: &[&str], fits: fn(&Value) -> bool) -> Option<&'a Value> {
    let inner = |level: &Vec<&'a Value>| {
        Some(level.iter().filter_map(|it| it.as_object()).flat_map(Map::values).collect())
    };
    let objects: Vec<_> =
        std::iter::successors(Some(vec![body]), inner).take(3).flatten().collect();
    names.iter().find_map(|name| objects.iter().map(|it| &it[name]).find(|it| fits(it)))
}

/// The seconds that a JSON Web Token lasts. `now` is in Unix seconds.
fn lifetime_of_jwt(token: &str, now: i64) -> Option<f64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Some(claims["exp"].as_f64()? - now as f64)
}

fn callers<'a>(client: &Client<'a>) -> impl Iterator<Item = &'a String> {
    let deployment = &client.contract.deployment;
    deployment.callers.keys().filter(|it| !deployment.signatures.contains_key(*it))
}

fn update<T>(client: &Client<'_>, who: &str, change: impl FnOnce(&mut Account) -> T) -> T {
    change(client.identities.accounts.borrow_mut().entry(who.to_owned()).or_default())
}

/// Notes that the app's data was wiped, so that the callers must sign up and log in again.
pub(super) fn forget_accounts(client: &Client<'_>) {
    client.identities.accounts.borrow_mut().values_mut().for_each(|it| it.is_tried = false);
    client.identities.logins.take();
}

/// Signs up each caller that has no account yet. A reset may have kept the account, so a refusal counts
/// only if the caller then has no way in.
pub(super) async fn sign_up(client: &Client<'_>) -> Result<(), Halt> {
    let Some(request) = &client.contract.deployment.login.sign_up else { return Ok(()) };
    for who in callers(client) {
        if !update(client, who, |it| std::mem::replace(&mut it.is_tried, true)) {
            let failure = send(client, who, request).await?.err();
            update(client, who, |it| {
                it.has_ever_signed_up |= failure.is_none();
                it.trouble = failure.filter(|_| !it.has_ever_signed_up);
            });
        }
    }
    Ok(())
}

/// Logs every caller in. A caller whose login fails is left without a token.
pub(super) async fn log_in(client: &Client<'_>) -> Result<(), Halt> {
    let login = &client.contract.deployment.login;
    let Some(request) = &login.operation else { return Ok(()) };
    let (at, mut shortest) = (client.timing.now(), None::<f64>);
    for who in callers(client) {
        let answer = send(client, who, request).await?;
        let (token, lifetime) =
            answer.as_ref().ok().and_then(|(it, _)| token(client, request, it)).unzip();
        shortest = shortest.into_iter().chain(lifetime.flatten()).reduce(f64::min);
        client.identities.hand_out(who, token.as_deref());
        let failure = match answer {
            Ok(_) if client.identities.token(who).is_some() => None,
            Ok((_, shown)) => Some(format!("{shown}, with no token where `login` says")),
            Err(shown) => Some(shown),
        };
        update(client, who, |it| {
            // A failed sign-up is the likelier cause, and comes first.
            let earlier = it.trouble.take().filter(|_| it.is_tried && !it.has_ever_signed_up);
            it.trouble = failure.map(|last| earlier.unwrap_or(last));
        });
    }
    let lifetime = login.seconds.or(shortest).and_then(|it| Duration::try_from_secs_f64(it).ok());
    client.identities.logins.set(Some(Logins { at, lifetime: lifetime.unwrap_or(USUAL_LIFETIME) }));
    Ok(())
}

/// Logs every caller in again, in the middle of a sequence. Without its token, a caller's next request
/// would fail a claim that is not to blame.
pub(super) async fn renew(client: &Client<'_>) -> Result<(), Halt> {
    let identities = &client.identities;
    let had_token = callers(client).filter(|it| identities.token(it).is_some()).collect_vec();
    log_in(client).await?;
    match identities.without_token(had_token.into_iter().map(String::as_str)) {
        Some(why) => Err(Halt::Machine(format!("a token could not be renewed, which left {why}"))),
        None => Ok(()),
    }
}

/// The token in the answer to a login, and the seconds that it lasts if anything says so.
fn token(
    client: &Client<'_>,
    request: &LoginRequest,
    response: &Response,
) -> Option<(String, Option<f64>)> {
    let Carrier { scheme, name, .. } = &client.contract.deployment.login.carrier;
    let body = response.json().unwrap_or(&Value::Null);
    let cookie = cookies(response).filter(|it| it.0 == name).last();
    let (token, age) = match &request.token {
        Some(place) => (value_at(response, place)?, None),
        None if *scheme == Scheme::Cookie => cookie.map(|(_, value, age)| (value.into(), age))?,
        None => (
            field(body, &TOKEN_FIELDS, Value::is_string)
                .cloned()
                .or_else(|| value_at(response, "authorization"))?,
            None,
        ),
    };
    // A header may bring the word that goes before the token.
    let token = token.as_str()?.rsplit(' ').next()?.to_owned();
    let told = field(body, &["expires_in", "expiresIn"], Value::is_number).and_then(Value::as_f64);
    let lifetimes = [age, told, lifetime_of_jwt(&token, client.host.unix_seconds())];
    Some((
        token,
        lifetimes
            .into_iter()
            .flatten()
            .filter(|it| *it > 0.0)
            .reduce(f64::min)
            .map(|it| it.min(1e9)),
    ))
}

/// Sends a sign-up or a login, and keeps what its answer gives. Either way it returns the request and
/// the answer in words, without any secret.
async fn send(
    client: &Client<'_>,
    who: &str,
    request: &LoginRequest,
) -> Result<Result<(Response, String), String>, Halt> {
    let login = &client.contract.deployment.login;
    update(client, who, |it| it.cookies.clear());
    if let Some(path) = &login.before {
        let mut wire = Wire::get(path);
        wire.add(client.identities.beside_the_token(login, None).parts);
        exchange(client, who, "", wire).await?;
    }
    let id = request.id.as_deref().unwrap_or_default();
    let reply = exchange(client, who, id, wire(client, who, request, false)?).await?;
    let Wire { method, target, body, .. } = wire(client, who, request, true)?;
    let body = body.map_or(String::new(), |it| format!(" {}", clip(&it, 200)));
    let basic = if request.basic.is_some() { " with basic authentication" } else { "" };
    let sent = client.redacted(&format!("{method} {target}{body}{basic}"));
    Ok(match reply {
        Reply::Answer(response) if response.status < 400 => {
            let id = request.user_id.as_ref().and_then(|place| value_at(&response, place));
            update(client, who, |it| it.id = id.map(Id::Json).or(it.id.take()));
            // Its texts may be tokens that the gate does not know for such, so only its keys are shown.
            let keys: Vec<_> = response
                .json()
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(Map::keys)
                .collect();
            let shown = format!(
                "{sent} got {} with the fields {}",
                response.status,
                clip(&format!("{keys:?}"), 200)
            );
            Ok((response, shown))
        }
        Reply::Answer(response) => {
            // An app may echo the password, which must go before the text is cut short.
            let body = response
                .readings()
                .next()
                .map_or(String::new(), |it| client.redacted(&it.to_string()));
            Err(format!("{sent} got {} {}", response.status, clip(&body, 200))
                .trim_end()
                .to_owned())
        }
        Reply::OverLimit { limit, .. } => {
            return Err(Halt::Machine(format!("at a login, {limit}")));
        }
        other => Err(format!("{sent} got {other}")),
    })
}

/// The request for `who`. One that `is_shown` has no secret in it.
fn wire(
    client: &Client<'_>,
    who: &str,
    request: &LoginRequest,
    is_shown: bool,
) -> Result<Wire, Halt> {
    let (contract, identities) = (client.contract, &client.identities);
    let fill = |text: &str| {
        let secret = |value: &'_ str| if is_shown { HIDDEN.to_owned() } else { value.to_owned() };
        let password = secret(identities.password(who).map_or("", String::as_str));
        let text = text.replace("$CALLER", who).replace("$SECRET", &password);
        identities
            .variables
            .iter()
            .fold(text, |text, (name, it)| text.replace(&format!("${{{name}}}"), &secret(it)))
    };
    let mut credentials = identities
        .beside_the_token(&contract.deployment.login, identities.accounts.borrow().get(who));
    if let Some(pair) = &request.basic {
        credentials.add(
            &Carrier { scheme: Scheme::Basic, ..Carrier::default() },
            None,
            &fill(pair),
        );
    }
    credentials.parts.retain(|_| !is_shown);
    let arguments: Map<_, _> =
        request.arguments.iter().map(|(key, it)| (key.clone(), filled(it, &fill))).collect();
    match (&request.id, &request.path) {
        (Some(id), _) => {
            let call = Call {
                arguments: arguments.into(),
                ..Call::new(&id.as_str().into(), Caller::Nobody)
            };
            identities.wire(contract, &call, &Ids::default(), credentials, 0)
        }
        (None, path) => {
            let mut wire = Wire::form(path.as_deref().unwrap_or("/"), &arguments);
            wire.add(credentials.parts);
            Ok(wire)
        }
    }
}

fn filled(template: &Value, fill: &impl Fn(&str) -> String) -> Value {
    match template {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|it| filled(it, fill)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key, filled(it, fill))).collect(),
        other => other.clone(),
    }
}

/// Sends `wire`, again for as long as the contract excuses its failure. Keeps the cookies of its answer, and
/// what `login.also` takes from it.
async fn exchange(
    client: &Client<'_>,
    who: &str,
    operation: &str,
    wire: Wire,
) -> Result<Reply, Halt> {
    let ask = Ask { call: Call::new(&operation.into(), Caller::Nobody), process: 0 };
    let reply = loop {
        let sent = client.timing.now();
        let exchange = client.record(&ask, sent, client.exchange(&ask, wire.clone(), None).await?);
        if !exchange.excused {
            break exchange.reply;
        }
        tokio::time::sleep(PAUSE).await;
    };
    if let Reply::Answer(response) = &reply {
        let places =
            client.contract.deployment.login.also.iter().filter_map(|it| it.answer.as_ref());
        let told = places
            .filter_map(|it| Some((it.clone(), value_at(response, it)?.as_str()?.to_owned())));
        let set = cookies(response)
            .take(MAX_COOKIES)
            .map(|(name, value, _)| (name.to_owned(), value.to_owned()));
        update(client, who, |it| {
            it.told.extend(told);
            it.cookies.extend(set);
            it.cookies.retain(|_, value| !value.is_empty());
        });
    }
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_found_by_its_usual_name_inside_a_wrapper() {
        let body =
            json!({"key": "no", "data": {"refresh_token": "no", "token": {"access_token": "yes"}}});
        assert_eq!(field(&body, &TOKEN_FIELDS, Value::is_string), Some(&json!("yes")));
    }

    #[test]
    fn a_json_web_token_tells_its_lifetime() {
        let token = format!("a.{}.b", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1030}"#));
        assert_eq!(
            (lifetime_of_jwt(&token, 1000), lifetime_of_jwt("a.b.c", 0)),
            (Some(30.0), None)
        );
    }
}
