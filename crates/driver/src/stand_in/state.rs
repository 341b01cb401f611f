//! This module records the calls that the stand-ins of one deployment receive, and decides their
//! answers.
//!
//! A stand-in plays an outside service that the app calls. The app's requests and the gate's orders
//! come in. The gate can read the recorded calls, or have one call held and cut as a fault.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use blindgate_base::failure::lock;
use blindgate_contract::{Route, StandIns};
use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::app::Side;

/// The most bytes of calls that are recorded between resets. An app that sends more has surely sent
/// too much.
const MAX_BYTES: usize = 512 << 10;

/// A stand-in's response: its status, and its JSON body if it has one.
pub type Answer = (u16, Option<Value>);

/// An order from the gate to the stand-ins.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    /// Return the recorded calls, as one list for each route.
    Recordings,
    /// Forget all calls and answers, and disarm.
    Clear,
    /// Hold the next call that is not a `GET`. It is recorded only if the side is its reply.
    Arm(Side),
    /// Wait up to this long for a call to be held, and say whether one is.
    Held(Duration),
    /// Disarm, and close the held call's connection without an answer.
    Cut,
}

/// The state that all stand-ins of one deployment share: their routes, the recorded calls, and
/// whether a call is held.
pub struct StandInState {
    stand_ins: StandIns,
    recorded: Mutex<Recordings>,
    is_holding: watch::Sender<bool>,
}

#[derive(Default)]
struct Recordings {
    /// The recorded calls, each with the number of its route, counted over all stand-ins.
    rows: Vec<(usize, Value)>,
    /// The first answer for each route and value of its `once_per` header. A repeat gets it again.
    answered: HashMap<(usize, Vec<u8>), Answer>,
    bytes: usize,
    armed: Option<Side>,
}

/// The path's parameters, if the call is for `route`.
fn parameters(route: &Route, head: &Parts) -> Option<Map<String, Value>> {
    let (wanted, given) = (route.path.split('/'), head.uri.path().split('/'));
    let mut found = Map::new();
    (head.method == *route.method && wanted.clone().count() == given.clone().count())
        .then_some(())?;
    for (wanted, given) in wanted.zip(given) {
        match wanted.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
            Some(name) => {
                _ = found.insert(name.into(), percent_decode_str(given).decode_utf8_lossy().into())
            }
            None => (wanted == given).then_some(())?,
        }
    }
    Some(found)
}

/// The record of one call: the fields of its query, its body and its path, in one object.
fn row(head: &Parts, body: &[u8], path: Map<String, Value>) -> Value {
    let form =
        |bytes| url::form_urlencoded::parse(bytes).map(|(name, it)| (name.into_owned(), it.into()));
    let mut row: Map<_, _> = form(head.uri.query().unwrap_or_default().as_bytes()).collect();
    match blindgate_base::json::parse(body) {
        Ok(Value::Object(fields)) => row.extend(fields),
        Ok(other) => _ = row.insert("body".into(), other),
        Err(_) => row.extend(form(body)),
    }
    row.extend(path);
    row.into()
}

/// `body` with `{n}` in its strings replaced.
fn numbered(body: &Value, number: usize) -> Value {
    match body {
        Value::String(text) => text.replace("{n}", &number.to_string()).into(),
        Value::Array(items) => items.iter().map(|it| numbered(it, number)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| (name.clone(), numbered(it, number))).collect()
        }
        other => other.clone(),
    }
}

impl StandInState {
    pub fn new(stand_ins: StandIns) -> Self {
        Self { stand_ins, recorded: Mutex::default(), is_holding: watch::Sender::new(false) }
    }

    /// All routes, each with the index of its stand-in.
    fn routes(&self) -> impl Iterator<Item = (usize, &Route)> {
        let all = self.stand_ins.values().enumerate();
        all.flat_map(|(index, it)| it.routes.values().map(move |route| (index, route)))
    }

    /// Records a call and returns its answer. `None` if the call was held, and is to get no answer.
    pub(super) async fn take(&self, stand_in: usize, head: &Parts, body: &[u8]) -> Option<Answer> {
        let mut own = self.routes().enumerate().filter(|(_, (index, _))| *index == stand_in);
        let Some((number, route, path)) =
            own.find_map(|(number, (_, route))| Some((number, route, parameters(route, head)?)))
        else {
            return Some((404, Some(json!({"error": "deployment.yaml lists no such route"}))));
        };
        let key = route.once_per.as_ref().and_then(|name| head.headers.get(name));
        let key = key.map(|value| (number, value.as_bytes().to_vec()));
        {
            let mut recorded = lock(&self.recorded);
            // A `GET` is never held: it may be only a look-up before the call that has the effect.
            let armed = recorded.armed.take_if(|_| route.method != "GET");
            let earlier = key.as_ref().and_then(|key| recorded.answered.get(key)).cloned();
            let answer =
                (route.status, route.body.as_ref().map(|it| numbered(it, recorded.rows.len() + 1)));
            if earlier.is_none() && armed != Some(Side::Request) && recorded.bytes <= MAX_BYTES {
                let row = row(head, body, path);
                recorded.bytes += row.to_string().len() + key.as_ref().map_or(0, |it| it.1.len());
                let row = if recorded.bytes > MAX_BYTES {
                    json!("more than can be recorded")
                } else {
                    row
                };
                recorded.rows.push((number, row));
                recorded.answered.extend(key.map(|key| (key, answer.clone())));
            }
            if armed.is_none() {
                return Some(earlier.unwrap_or(answer));
            }
            self.is_holding.send_replace(true);
        }
        _ = self.is_holding.subscribe().wait_for(|is| !is).await;
        None
    }

    /// Carries out an order, and returns its answer as JSON.
    pub async fn carry_out(&self, order: Order) -> String {
        match order {
            Order::Recordings => {
                let recorded = lock(&self.recorded);
                let rows = |route| {
                    recorded
                        .rows
                        .iter()
                        .filter(|it| it.0 == route)
                        .map(|it| it.1.clone())
                        .collect::<Value>()
                };
                return (0..self.routes().count()).map(rows).collect::<Value>().to_string();
            }
            Order::Held(wait) => {
                let mut is_holding = self.is_holding.subscribe();
                return tokio::time::timeout(wait, is_holding.wait_for(|is| *is))
                    .await
                    .is_ok()
                    .to_string();
            }
            Order::Clear => *lock(&self.recorded) = Recordings::default(),
            Order::Arm(side) => lock(&self.recorded).armed = Some(side),
            Order::Cut => {
                lock(&self.recorded).armed = None;
                self.is_holding.send_replace(false);
            }
        }
        Value::Null.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state() -> StandInState {
        let route = r#"{"method": "POST", "path": "/pay/{card}", "once_per": "key", "status": 201, "body": ["ch_{n}"]}"#;
        StandInState::new(
            serde_json::from_str(&format!(
                r#"{{"bank": {{"port": 1, "routes": {{"pay": {route}}}}}}}"#
            ))
            .unwrap(),
        )
    }

    async fn call(state: &StandInState, path: &str, key: &str, body: &str) -> Option<Answer> {
        let head = http::Request::post(path).header("key", key).body(()).unwrap().into_parts().0;
        state.take(0, &head, body.as_bytes()).await
    }

    #[tokio::test]
    async fn a_repeated_key_gets_the_first_answer_and_has_no_effect() {
        let state = state();
        for (key, body, id) in
            [("a", r#"{"cents": 1}"#, "ch_1"), ("b", "cents=2", "ch_2"), ("a", "{}", "ch_1")]
        {
            assert_eq!(call(&state, "/pay/x%20y", key, body).await, Some((201, Some(json!([id])))));
        }
        assert_eq!(call(&state, "/pay", "c", "").await.unwrap().0, 404);
        let rows = json!([[{"cents": 1, "card": "x y"}, {"cents": "2", "card": "x y"}]]);
        assert_eq!(state.carry_out(Order::Recordings).await, rows.to_string());
    }

    #[tokio::test]
    async fn a_held_call_has_its_effect_only_if_the_reply_is_held() {
        for (side, rows) in [(Side::Request, "[[]]"), (Side::Reply, r#"[[{"card":"x"}]]"#)] {
            let state = state();
            state.carry_out(Order::Arm(side)).await;
            let gate = async {
                assert_eq!(state.carry_out(Order::Held(Duration::from_secs(60))).await, "true");
                state.carry_out(Order::Cut).await
            };
            assert_eq!(tokio::join!(call(&state, "/pay/x", "a", ""), gate).0, None);
            assert_eq!(state.carry_out(Order::Recordings).await, rows);
        }
    }
}
