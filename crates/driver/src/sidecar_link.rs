//! This module is the control protocol between the gate and its sidecar.
//!
//! The gate sends an order and its token as one line of JSON, and gets one line of JSON back. The
//! relay and the stand-ins both take their orders this way.

use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use blindgate_base::failure::lock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const MAX_ORDER: u64 = 1024;
const MAX_ANSWER: u64 = 1024 * 1024;
/// How long an answer may take, beyond the wait that the order itself asks for.
const ANSWER_TIME_LIMIT: Duration = Duration::from_secs(20);

type Line = BufReader<TcpStream>;

/// Carries out the orders on one control connection, for as long as they come with `token`.
pub async fn obey<O: DeserializeOwned, F: Future<Output = String>>(
    stream: TcpStream,
    token: &str,
    carry_out: impl Fn(O) -> F,
) -> io::Result<()> {
    let mut line = BufReader::new(stream);
    loop {
        let (given, order): (String, O) =
            serde_json::from_str(&receive(&mut line, MAX_ORDER).await?)?;
        let difference = given.bytes().zip(token.bytes()).fold(0, |sum, (a, b)| sum | (a ^ b));
        if given.len() != token.len() || difference != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let answer = tokio::select! {
            biased;
            answer = carry_out(order) => answer,
            // The caller has stopped waiting and hung up.
            _ = line.fill_buf() => return Ok(()),
        };
        line.write_all(format!("{answer}\n").as_bytes()).await?;
    }
}

/// The gate's end of the link to the sidecar.
///
/// Each order in flight has a connection to itself, which is reused only once it is answered. So a
/// waiting order blocks no other, and a cancelled one leaves no stale answer.
pub struct Remote {
    address: SocketAddr,
    token: String,
    idle: Mutex<Vec<Line>>,
}

impl Remote {
    pub fn new(address: SocketAddr, token: String) -> Self {
        Self { address, token, idle: Mutex::default() }
    }

    /// Sends `order` and returns its answer. `wait` is how long the order itself may take.
    pub async fn send(&self, order: impl Serialize, wait: Duration) -> io::Result<String> {
        tokio::time::timeout(wait.saturating_add(ANSWER_TIME_LIMIT), self.exchange(order)).await?
    }

    async fn exchange(&self, order: impl Serialize) -> io::Result<String> {
        let idle = lock(&self.idle).pop();
        let mut line = match idle {
            Some(line) => line,
            None => {
                let stream = TcpStream::connect(self.address).await?;
                stream.set_nodelay(true)?;
                BufReader::new(stream)
            }
        };
        line.write_all(format!("{}\n", json!([self.token, order])).as_bytes()).await?;
        let answer = receive(&mut line, MAX_ANSWER).await?;
        lock(&self.idle).push(line);
        Ok(answer)
    }
}

async fn receive(line: &mut Line, limit: u64) -> io::Result<String> {
    let mut text = String::new();
    line.take(limit).read_line(&mut text).await?;
    if text.ends_with('\n') {
        Ok(text)
    } else {
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the sidecar's control connection closed"))
    }
}
