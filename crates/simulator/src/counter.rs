//! A counter that stops at a limit. It has the contract of `tests/integration/fixtures/counter`.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};

use crate::HANG_UP;
use crate::database::{Connection, Disconnected};
use crate::program::{Answer, Process, Program};

const LIMIT: i64 = 5;

/// The counter. It is correct, unless the variable `QUIRK` lists ways to misbehave, with commas between
/// them. Its data is the list of the amounts so far.
pub struct Counter;

fn has(process: &Process, quirk: &str) -> bool {
    process.variable("QUIRK").split(',').any(|it| it == quirk)
}

fn connect(process: &Process) -> Result<Connection, Disconnected> {
    match has(process, "around_relay") {
        true => process.connect_around_the_relay(),
        false => process.connect(),
    }
}

fn total(amounts: &Value) -> i64 {
    amounts.as_array().into_iter().flatten().filter_map(Value::as_i64).sum()
}

fn append(amount: i64) -> impl FnOnce(&mut Value) {
    move |data| {
        *data = data.as_array().into_iter().flatten().cloned().chain([amount.into()]).collect()
    }
}

#[async_trait]
impl Program for Counter {
    async fn start(&self, process: &Process) -> Result<(), Disconnected> {
        if has(process, "dies_at_start") {
            process.exit(1);
        } else if has(process, "starts_at_one") {
            connect(process)?.write(append(1)).await?;
        } else if has(process, "lost_on_restart") {
            connect(process)?.write(|data| *data = Value::Null).await?;
        }
        Ok(())
    }

    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        if process.is_set("has lost its pool") {
            return Err(Disconnected);
        }
        let answer = route(process, request).await;
        if answer.is_err() && has(process, "dead_pool") {
            process.set("has lost its pool");
        }
        answer
    }
}

async fn route(process: &Process, request: &http::Request<Bytes>) -> Result<Answer, Disconnected> {
    let has = |quirk| has(process, quirk);
    if request.uri().path() == "/reset" && process.set("has been reset") {
        // Outlasts the time after a start in which the contract excuses a silence.
        tokio::time::sleep(Duration::from_millis(150)).await;
    }
    let is_production = process.variable("MODE") == "production" && !has("always_lab");
    Ok(match request.uri().path() {
        "/reset" | "/motto" if is_production => (404, json!({})),
        "/health" if has("never_healthy") => (503, json!({})),
        "/health" => (200, json!({"status": if has("wrong_health") { "fine" } else { "ok" }})),
        "/reset" if has("never_resets") => (200, json!({})),
        "/reset" => {
            connect(process)?.write(|data| *data = Value::Null).await.map(|()| (200, json!({})))?
        }
        "/add" | "/total" if has("limits_rate") && process.once_in(4) => (429, json!({})),
        "/add" if has("always_limited") => (429, json!({})),
        "/add" => {
            let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
            match body["amount"].as_i64().filter(|amount| (1..=3).contains(amount)) {
                Some(amount) => add(process, amount).await?,
                None => (if has("crashes_on_bad_input") { 500 } else { 400 }, json!({})),
            }
        }
        "/total" => {
            let amounts = connect(process)?.read().await?;
            let note = match (has("tells_order"), has("note_is_number")) {
                (true, _) => json!(amounts.to_string()),
                (_, true) => json!(7),
                _ => json!("plain"),
            };
            (200, json!({"total": total(&amounts), "note": note}))
        }
        "/motto" => {
            (200, json!({"motto": if has("wrong_motto") { "count us out" } else { "count on us" }}))
        }
        _ => (404, json!({})),
    })
}

async fn add(process: &Process, mut amount: i64) -> Result<Answer, Disconnected> {
    let has = |quirk| has(process, quirk);
    if has("exits") {
        process.exit(7);
    }
    if has("exits") || has("hangs") || (has("hangs_once") && process.set("has hung")) {
        std::future::pending::<()>().await;
    }
    if has("first_add_fails") && process.set("has failed") {
        return Ok((500, json!({})));
    }
    // The total never falls, so what was too much once is too much for ever.
    if has("remembers_refusals")
        && process.cache().as_ref().and_then(Value::as_i64).is_some_and(|it| it <= amount)
    {
        return Ok((409, json!({"error": "full"})));
    }
    let mut database = connect(process)?;
    let unlocked = if has("crashes_when_overtaken") { Some(database.read().await?) } else { None };
    // With `hangs_up_when_over`, the race is open only until it has struck once.
    let is_racy = has("racy") && !process.is_set("has hung up");
    if !is_racy && !has("torn") {
        database.begin().await?;
    }
    let before = total(&database.read().await?);
    if unlocked.is_some_and(|it| total(&it) != before) && before + amount > LIMIT {
        return Ok((500, json!({})));
    }
    if has("clamps") {
        amount = amount.min(LIMIT - before);
    }
    if before + amount > LIMIT && !has("no_limit") {
        *process.cache() = Some(amount.into());
        let words = [("other_words", "no_room"), ("third_words", "later")];
        let error = words.iter().find(|(quirk, _)| has(quirk)).map_or("full", |(_, error)| error);
        return Ok((409, json!({"error": error})));
    }
    if has("torn") {
        // Only both statements together are right.
        database.write(append(2 * amount)).await?;
        database.write(append(-amount)).await?;
    } else {
        amount *= if has("adds_twice") { 2 } else { 1 };
        database.write(append(amount)).await?;
    }
    database.commit().await?;
    if has("hangs_up_when_over") && total(&database.read().await?) > LIMIT {
        process.set("has hung up");
        return Ok(HANG_UP);
    }
    Ok((200, json!({"total": before + amount})))
}
