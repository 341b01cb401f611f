//! Follows the protocol of Redis on one connection, in which each command gets one reply.

use std::io::{self, Read};

use redis::{Parser, Value};

use super::conversation::Conversation;

/// The parser keeps a whole value in memory. After a larger one, the connection is no longer followed.
const MAX_VALUE: usize = 32 << 20;
/// These set a connection up, or wait for work to come. They are no part of a request of the gate's.
const NO_TRIP: [&str; 15] = [
    "AUTH",
    "BLMOVE",
    "BLMPOP",
    "BLPOP",
    "BRPOP",
    "BRPOPLPUSH",
    "BZMPOP",
    "BZPOPMAX",
    "BZPOPMIN",
    "CLIENT",
    "HELLO",
    "INFO",
    "PING",
    "QUIT",
    "SELECT",
];
/// After these, the server speaks without being asked.
const NO_MORE_TURNS: [&str; 4] = ["MONITOR", "PSUBSCRIBE", "SSUBSCRIBE", "SUBSCRIBE"];

/// A connection to Redis.
pub struct Commands {
    /// The port from which the relay is connected, by which the server lists the client.
    port: u16,
    /// None once the bytes can no longer be told apart as commands and replies.
    streams: Option<[Stream; 2]>,
    owed: usize,
    in_transaction: bool,
    /// For each `MULTI`, `EXEC` or `DISCARD` in flight: the replies owed up to its own, and whether a
    /// transaction is open after it.
    turns: Vec<(usize, bool)>,
}

/// One direction of a connection.
#[derive(Default)]
struct Stream {
    parser: Parser,
    /// The bytes since the last whole value.
    unparsed: usize,
}

/// Bytes, after which more may come.
struct SoFar<'a>(&'a [u8]);

impl Read for SoFar<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { self.0.read(buffer) }
    }
}

impl Stream {
    /// The values that end within `bytes`, and whether the stream can be followed beyond them.
    fn values(&mut self, bytes: &[u8]) -> (Vec<Value>, bool) {
        let (mut values, mut rest) = (Vec::new(), SoFar(bytes));
        self.unparsed += bytes.len();
        loop {
            match self.parser.parse_value(&mut rest) {
                Ok(value) => {
                    self.unparsed = rest.0.len();
                    values.push(value);
                }
                Err(error) => return (values, error.is_timeout() && self.unparsed < MAX_VALUE),
            }
        }
    }
}

impl Commands {
    pub fn new(port: u16) -> Self {
        Self {
            port,
            streams: Some(Default::default()),
            owed: 0,
            in_transaction: false,
            turns: Vec::new(),
        }
    }
}

impl Conversation for Commands {
    fn client_sent(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let Some([requests, _]) = &mut self.streams else { return Ok(false) };
        let ((commands, mut goes_on), mut executes) = (requests.values(bytes), false);
        for command in commands {
            let words = command.as_sequence().unwrap_or_default();
            let is = |word: &Value, names: &[&str]| matches!(word, Value::BulkString(word) if names.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())));
            let is_called = |names: &[&str]| words.first().is_some_and(|it| is(it, names));
            if is_called(&NO_MORE_TURNS) {
                goes_on = false;
                break;
            }
            let waits =
                is_called(&["XREAD", "XREADGROUP"]) && words.iter().any(|it| is(it, &["BLOCK"]));
            executes |= !is_called(&NO_TRIP) && !waits;
            self.owed += 1;
            if is_called(&["MULTI", "EXEC", "DISCARD"]) {
                self.turns.push((self.owed, is_called(&["MULTI"])));
            }
        }
        self.streams.take_if(|_| !goes_on);
        Ok(executes)
    }

    fn server_sent(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some([_, replies]) = &mut self.streams else { return Ok(()) };
        let (values, goes_on) = replies.values(bytes);
        let count = values.iter().filter(|it| !matches!(it, Value::Push { .. })).count();
        self.owed = self.owed.saturating_sub(count);
        for (_, is_open) in self.turns.extract_if(.., |(owed, _)| *owed <= count) {
            self.in_transaction = is_open;
        }
        self.turns.iter_mut().for_each(|(owed, _)| *owed -= count);
        self.streams.take_if(|_| !goes_on);
        Ok(())
    }

    fn is_answered(&self) -> bool {
        self.owed == 0 || self.streams.is_none()
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    fn session(&self) -> Option<i32> {
        Some(self.port.into())
    }
}
