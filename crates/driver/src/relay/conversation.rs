//! This module follows PostgreSQL's protocol on one connection, to tell which message begins a
//! round trip and when its reply is complete.

use std::collections::VecDeque;

use super::Held;
use super::wire::{Message, is_empty_query};

const MAX_COMMANDS: usize = 256;

/// The state of the protocol on one connection. It does no I/O.
#[derive(Default)]
pub struct Conversation {
    pub backend_pid: i32,
    in_transaction: bool,
    /// `ReadyForQuery` messages that the server still owes.
    owed: usize,
    /// `Execute`s with no `Sync` after them and no answer yet. A client that pages through a
    /// portal sends `Flush` instead, and gets no `ReadyForQuery`.
    unsynced: usize,
    /// Whether a trip that was counted under this arming still awaits its reply.
    in_trip: bool,
    arming: u64,
    commands: VecDeque<String>,
}

impl Conversation {
    /// The state after the start-up packet, which is also answered by a `ReadyForQuery`.
    pub fn started() -> Self {
        Self { owed: 1, ..Self::default() }
    }

    /// Forgets what happened before the relay was last armed.
    pub fn enter(&mut self, arming: u64) {
        if self.arming != arming {
            self.arming = arming;
            self.in_trip = false;
            self.commands.clear();
        }
    }

    /// Notes a message from the app. True if it begins a trip.
    pub fn client_sent(&mut self, message: &Message) -> bool {
        match message.kind {
            b'Q' | b'S' | b'F' => (self.owed, self.unsynced) = (self.owed + 1, 0),
            b'E' => self.unsynced += 1,
            _ => {}
        }
        let executes =
            message.kind == b'E' || message.kind == b'Q' && !is_empty_query(message.head);
        executes && !std::mem::replace(&mut self.in_trip, true)
    }

    /// Notes a message from the database.
    pub fn server_sent(&mut self, message: &Message) {
        match (message.kind, message.head) {
            (b'K', &[a, b, c, d, ..]) => self.backend_pid = i32::from_be_bytes([a, b, c, d]),
            (b'Z', status) => {
                self.in_transaction = status != b"I";
                self.owed = self.owed.saturating_sub(1);
            }
            (b'C', tag) => self.completed(tag),
            // The server now waits for `COPY` data, and ignores a `Sync` that is on its way.
            (b'G' | b'W', _) => (self.owed, self.unsynced) = (0, 0),
            _ => {}
        }
        if self.owed == 0 {
            match message.kind {
                b'C' | b's' | b'I' => self.unsynced = self.unsynced.saturating_sub(1),
                b'E' => self.unsynced = 0,
                _ => {}
            }
        }
        if self.is_answered() {
            self.in_trip = false;
        }
    }

    /// Whether the server has said all that it will say until the app speaks again.
    pub fn is_answered(&self) -> bool {
        self.owed == 0 && self.unsynced == 0
    }

    /// Describes the connection's state, as the receipt for a held trip.
    pub fn receipt(&self) -> Held {
        Held {
            backend_pid: self.backend_pid,
            in_transaction: self.in_transaction,
            commands: self.commands.iter().cloned().collect(),
        }
    }

    fn completed(&mut self, tag: &[u8]) {
        if self.commands.len() == MAX_COMMANDS {
            self.commands.pop_front();
        }
        let word = tag.iter().take_while(|byte| byte.is_ascii_alphabetic());
        self.commands.push_back(word.copied().map(char::from).collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays turns of message kinds, the client's first, and counts the trips.
    fn trips(turns: &[&str]) -> usize {
        let (mut conversation, mut trips) = (Conversation::default(), 0);
        for (turn, kinds) in turns.iter().enumerate() {
            for kind in kinds.bytes() {
                let message = Message { kind, head: b"I" };
                if turn % 2 == 0 {
                    trips += usize::from(conversation.client_sent(&message));
                } else {
                    conversation.server_sent(&message);
                }
            }
        }
        assert!(conversation.is_answered(), "{turns:?}");
        trips
    }

    #[test]
    fn only_trips_that_execute_count() {
        assert_eq!(trips(&["PDS", "1tTZ", "BES", "2DCZ", "CS", "3Z"]), 1);
    }

    #[test]
    fn a_pipeline_is_one_trip_until_all_of_it_is_answered() {
        assert_eq!(trips(&["QBES", "CZ", "Q", "2CZCZ", "Q", "CZ"]), 2);
    }

    #[test]
    fn a_flushed_portal_is_answered_without_ready_for_query() {
        assert_eq!(trips(&["BEH", "2Ds", "EH", "DC", "S", "Z"]), 2);
    }

    #[test]
    fn the_sync_that_copy_ignores_is_not_waited_for() {
        assert_eq!(trips(&["BES", "2G", "dcS", "CZ", "Q", "CZ"]), 2);
    }
}
