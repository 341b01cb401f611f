//! `VARIANT=liberal`: a second correct app, which does what the contract allows and a careless
//! verifier would not expect. Besides what is here, every write takes the world's lock alone, and a
//! ticket has its hold's id.

use std::future::{Ready, ready};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_postgres::Socket;
use tokio_postgres::tls::{MakeTlsConnect, NoTlsStream, TlsConnect};

use crate::App;
use crate::error::{Error, Result};
use crate::pool::Connection;
use crate::world::random_name;
use crate::writes::{self, Transaction, Write};

/// The `index`-th of an endless list of distinct names. The first ones are very short or very long,
/// differ only in case, or look like something else. Each reset deals them out in a new order.
fn odd_name(resets: i64, index: i64) -> String {
    const SHORT: [&str; 14] =
        ["a", "A", "-", "_", "0", "00", "A1", "c1", "null", "NULL", "-1", "1e3", "--x", "refund"];
    const ODD: i64 = SHORT.len() as i64 + 2;

    let index = if index < ODD { (index + resets) % ODD } else { index };
    let letter = if index % 2 == 0 { 'z' } else { 'Z' };
    match SHORT.get(index as usize) {
        Some(name) => (*name).into(),
        None if index < ODD => format!("{letter:_>128}"),
        None => format!("{letter}-{}", index / 2),
    }
}

pub async fn hold_id(tx: &mut Transaction<'_>) -> Result<String> {
    let row =
        tx.db.query_one("SELECT resets, (SELECT count(*) FROM holds) FROM world", &[]).await?;
    Ok(odd_name(row.get(0), row.get(1)))
}

/// After a reset, the same tokens are back, and most belong to someone else.
pub fn token(resets: i64, index: i64) -> String {
    odd_name(resets, index)
}

pub fn seq_step() -> Result<i64> {
    Ok(i64::from(getrandom::u32()? % 1000) + 1)
}

/// Gives every object more fields, one of which is never the same twice.
pub fn add_fields(body: &mut Value) {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    match body {
        Value::Array(items) => items.iter_mut().for_each(add_fields),
        Value::Object(fields) => {
            // An object inside an object is `tokens`, whose keys are data.
            fields.values_mut().filter(|value| value.is_array()).for_each(add_fields);
            fields.insert("_serial".into(), SERIAL.fetch_add(1, Ordering::Relaxed).into());
            fields.insert("meta".into(), json!({"id": null, "load": 0.5, "venue": "Großer Saal"}));
        }
        _ => {}
    }
}

/// Holds back a rare answer, which adds about three seconds to 30,000 requests.
pub async fn dawdle() {
    match getrandom::u32().map(|number| number % 30_000) {
        Ok(0) => sleep(Duration::from_millis(1_500)).await,
        Ok(1..=10) => sleep(Duration::from_millis(150)).await,
        _ => {}
    }
}

/// A write that loses its connection is answered with 503, and tried once more up to 2 s later.
/// The first attempt may have committed unheard, which its receipt then shows.
pub async fn write_now_or_later(app: &Arc<App>, write: Write, deadline: Instant) -> Result<Value> {
    let receipt = random_name("r")?;
    let outcome = writes::perform(app, &write, Some(&receipt)).await;
    if outcome == Err(Error::Unavailable) && !matches!(write, Write::Reset) {
        let pause = Duration::from_millis(u64::from(getrandom::u32()? % 2_000));
        let app = Arc::clone(app);
        tokio::spawn(timeout_at(deadline, async move {
            sleep(pause).await;
            writes::perform(&app, &write, Some(&receipt)).await
        }));
    }
    outcome
}

/// Whether no attempt with this receipt has committed. One that is still open is waited for.
pub async fn claim_receipt(tx: &mut Transaction<'_>, receipt: &str) -> Result<bool> {
    let sql = "INSERT INTO receipts VALUES ($1) ON CONFLICT DO NOTHING RETURNING receipt";
    Ok(tx.db.query_optional(sql, &[&receipt]).await?.is_some())
}

pub async fn forget_old_receipts(tx: &mut Transaction<'_>) -> Result<()> {
    tx.db.query("DELETE FROM receipts WHERE written_at < now() - interval '1 minute'", &[]).await?;
    Ok(())
}

pub async fn answers_ping(connection: &Connection) -> bool {
    connection.client.batch_execute("").await.is_ok()
}

/// `sslmode=prefer` as the server sees it: the client asks for TLS, and goes on without when it is
/// refused. With `NoTls` it would not even ask. No deployment of this app accepts.
pub struct PreferTls;

impl MakeTlsConnect<Socket> for PreferTls {
    type Stream = NoTlsStream;
    type TlsConnect = Self;
    type Error = io::Error;

    fn make_tls_connect(&mut self, _domain: &str) -> io::Result<Self> {
        Ok(Self)
    }
}

impl TlsConnect<Socket> for PreferTls {
    type Stream = NoTlsStream;
    type Error = io::Error;
    type Future = Ready<io::Result<NoTlsStream>>;

    fn connect(self, _socket: Socket) -> Self::Future {
        ready(Err(io::Error::other("the server accepted TLS, which this build cannot speak")))
    }
}
