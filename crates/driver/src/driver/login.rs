//! Gets each caller's token from the contract's login operation.

use blindgate_base::failure::Halt;
use blindgate_contract::Response;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use serde_json::Value;

use super::{Client, PAUSE};

/// The text at a pointer into the body, or else of the header of that name.
pub(super) fn value_at(response: &Response, place: &str) -> Option<Value> {
    match place.starts_with('/') {
        true => response.json()?.pointer(place).cloned(),
        false => response.header(place).map(Value::from),
    }
}

fn cookie(response: &Response, name: &str) -> Option<Value> {
    let set =
        response.headers.get_all(http::header::SET_COOKIE).iter().filter_map(|it| it.to_str().ok());
    let mut pairs = set.filter_map(|line| line.split(';').next()?.split_once('='));
    pairs.rfind(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().into())
}

fn filled(template: &Value, who: &str, secret: &str) -> Value {
    match template {
        Value::String(text) => text.replace("$CALLER", who).replace("$SECRET", secret).into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key, filled(it, who, secret))).collect()
        }
        other => other.clone(),
    }
}

/// Logs every caller in. A caller whose login fails is left without a token.
pub(super) async fn log_in(client: &Client<'_>) -> Result<(), Halt> {
    let deployment = &client.contract.deployment;
    let Some(login) = &deployment.login.operation else { return Ok(()) };
    for who in deployment.callers.keys().filter(|it| !deployment.signatures.contains_key(*it)) {
        let secret = client.identities.password(who).map_or("", String::as_str);
        let arguments =
            login.arguments.iter().map(|(key, it)| (key.clone(), filled(it, who, secret)));
        let call = Call {
            arguments: arguments.map(|(key, it)| (key, it.into())).collect(),
            ..Call::new(&login.id.as_str().into(), Caller::Nobody)
        };
        let ask = Ask { call, process: 0 };
        let mut exchange = client.ask(&ask, &Ids::default()).await?;
        while exchange.excused {
            tokio::time::sleep(PAUSE).await;
            exchange = client.ask(&ask, &Ids::default()).await?;
        }
        let response = exchange.response().filter(|response| response.status < 400);
        let token = response.and_then(|response| match &login.token {
            Some(place) => value_at(response, place),
            None => cookie(response, &deployment.login.name),
        });
        // A header may bring the word that goes before the token.
        let token = token.as_ref().and_then(|it| it.as_str()?.rsplit(' ').next());
        client.identities.hand_out(who, token);
    }
    client.identities.logged_in_at.set(Some(client.timing.now()));
    Ok(())
}
