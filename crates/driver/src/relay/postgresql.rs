//! Follows PostgreSQL's protocol on one connection.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::conversation::Conversation;
use super::wire::Scanner;

/// PostgreSQL's own limit on a start-up packet.
const MAX_STARTUP: usize = 10_000;
const SSL_REQUEST: u32 = 80_877_103;
const GSSENC_REQUEST: u32 = 80_877_104;

/// A connection after its start-up packet.
pub struct Messages {
    requests: Scanner<5>,
    replies: Scanner<5>,
    state: State,
}

#[derive(Default)]
struct State {
    backend_pid: Option<i32>,
    in_transaction: bool,
    /// `ReadyForQuery` messages that the server still owes.
    owed: usize,
    /// `Execute`s with no `Sync` after them and no answer yet. A client that pages through a
    /// portal sends `Flush` instead, and gets no `ReadyForQuery`.
    unsynced: usize,
}

pub async fn open(app: &mut TcpStream, database: &mut TcpStream) -> io::Result<Messages> {
    database.write_all(&startup_packet(app).await?).await?;
    Ok(Messages::started())
}

/// The packet that opens a session or cancels a query. Offers of encryption are declined.
async fn startup_packet(app: &mut TcpStream) -> io::Result<Vec<u8>> {
    loop {
        let length = app.read_u32().await?;
        if !(8..=MAX_STARTUP).contains(&(length as usize)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let code = app.read_u32().await?;
        let mut packet = [length.to_be_bytes(), code.to_be_bytes()].concat();
        packet.resize(length as usize, 0);
        app.read_exact(&mut packet[8..]).await?;
        if !matches!(code, SSL_REQUEST | GSSENC_REQUEST) {
            return Ok(packet);
        }
        app.write_all(b"N").await?;
    }
}

impl Messages {
    /// The start-up packet is also answered by a `ReadyForQuery`.
    pub fn started() -> Self {
        let length =
            |[_, length @ ..]: [u8; 5]| (u32::from_be_bytes(length) as usize).checked_sub(4);
        let state = State { owed: 1, ..State::default() };
        Self { requests: Scanner::new(length), replies: Scanner::new(length), state }
    }
}

impl State {
    /// Notes a message from the app. True if it executes something.
    fn client_sent(&mut self, kind: u8, head: &[u8]) -> bool {
        match kind {
            b'Q' | b'S' | b'F' => (self.owed, self.unsynced) = (self.owed + 1, 0),
            b'E' => self.unsynced += 1,
            _ => {}
        }
        kind == b'E' || kind == b'Q' && !is_empty_query(head)
    }

    fn server_sent(&mut self, kind: u8, head: &[u8]) {
        match (kind, head) {
            (b'K', &[a, b, c, d, ..]) => self.backend_pid = Some(i32::from_be_bytes([a, b, c, d])),
            (b'Z', status) => {
                self.in_transaction = status != b"I";
                self.owed = self.owed.saturating_sub(1);
            }
            // The server now waits for `COPY` data, and ignores a `Sync` that is on its way.
            (b'G' | b'W', _) => (self.owed, self.unsynced) = (0, 0),
            _ => {}
        }
        if self.owed == 0 {
            match kind {
                b'C' | b's' | b'I' => self.unsynced = self.unsynced.saturating_sub(1),
                b'E' => self.unsynced = 0,
                _ => {}
            }
        }
    }
}

impl Conversation for Messages {
    fn client_sent(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let mut executes = false;
        self.requests
            .scan(bytes, |it| executes |= self.state.client_sent(it.header[0], it.head))?;
        Ok(executes)
    }

    fn server_sent(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.replies.scan(bytes, |it| self.state.server_sent(it.header[0], it.head))
    }

    fn is_answered(&self) -> bool {
        self.state.owed == 0 && self.state.unsynced == 0
    }

    fn in_transaction(&self) -> bool {
        self.state.in_transaction
    }

    fn session(&self) -> Option<i32> {
        self.state.backend_pid
    }
}

/// Whether a `Query` with this head has no statement. Pools ping with ``, `;` or `-- ping`.
fn is_empty_query(head: &[u8]) -> bool {
    let Some(mut text) = head.strip_suffix(&[0]) else { return false };
    loop {
        text = match text.trim_ascii_start() {
            [] => return true,
            [b';', rest @ ..] => rest,
            [b'-', b'-', rest @ ..] => {
                &rest[rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len())..]
            }
            [b'/', b'*', rest @ ..] => match rest.windows(2).position(|pair| pair == b"*/") {
                Some(end) => &rest[end + 2..],
                None => return false,
            },
            _ => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays turns of message kinds, the client's first. Gives a letter for each turn: `x` if it executes
    /// something, `a` if all is answered after it, and else `-`.
    fn follow(turns: &[&str]) -> String {
        let mut messages = Messages { state: State::default(), ..Messages::started() };
        let turn = |(index, kinds): (usize, &&str)| {
            let bytes: Vec<u8> = kinds.bytes().flat_map(|kind| [kind, 0, 0, 0, 5, b'I']).collect();
            if index % 2 == 0 {
                return if messages.client_sent(&bytes).unwrap() { 'x' } else { '-' };
            }
            messages.server_sent(&bytes).unwrap();
            if messages.is_answered() { 'a' } else { '-' }
        };
        turns.iter().enumerate().map(turn).collect()
    }

    #[test]
    fn only_trips_that_execute_count() {
        assert_eq!(follow(&["PDS", "1tTZ", "BES", "2DCZ", "CS", "3Z"]), "-axa-a");
    }

    #[test]
    fn a_pipeline_is_one_trip_until_all_of_it_is_answered() {
        assert_eq!(follow(&["QBES", "CZ", "Q", "2CZCZ", "Q", "CZ"]), "x-xaxa");
    }

    #[test]
    fn a_flushed_portal_is_answered_without_ready_for_query() {
        assert_eq!(follow(&["BEH", "2Ds", "EH", "DC", "S", "Z"]), "xaxa-a");
    }

    #[test]
    fn the_sync_that_copy_ignores_is_not_waited_for() {
        assert_eq!(follow(&["BES", "2G", "dcS", "CZ", "Q", "CZ"]), "xa-axa");
    }

    #[test]
    fn pings_are_empty_and_statements_are_not() {
        for ping in ["\0", " ;\0", "-- ping\0", "/* ping */ ;\0"] {
            assert!(is_empty_query(ping.as_bytes()), "{ping}");
        }
        for statement in ["select 1\0", "-- why\ncommit\0", "/**/commit\0", "-- cut short"] {
            assert!(!is_empty_query(statement.as_bytes()), "{statement}");
        }
    }
}
