//! Follows the protocol of MySQL and MariaDB on one connection.
//!
//! A reply has no mark of its end that is the same for all commands. So each command is noted with the
//! form of reply that it awaits.

use std::collections::VecDeque;
use std::io;

use mysql_common::constants::{CapabilityFlags, Command, MAX_PAYLOAD_LEN, StatusFlags};
use mysql_common::io::{ParseBuf, ReadMysqlExt};
use mysql_common::packets::HandshakePacket;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::conversation::Conversation;
use super::wire::{Message, Scanner};

/// What the relay could not see through. The app is not offered these.
const OPAQUE: CapabilityFlags = CapabilityFlags::CLIENT_SSL
    .union(CapabilityFlags::CLIENT_COMPRESS)
    .union(CapabilityFlags::CLIENT_ZSTD_COMPRESSION_ALGORITHM);
const OK: u8 = 0;
const SEND_A_FILE: u8 = 0xfb;
const END: u8 = 0xfe;
const ERROR: u8 = 0xff;
/// MariaDB's command for one statement with many rows of parameters.
const BULK_EXECUTE: u8 = 0xfa;
/// An app with more commands than this in flight is no longer followed.
const MAX_AWAITED: usize = 1 << 16;

/// A connection after the server's greeting.
pub struct Packets {
    requests: Scanner<4>,
    replies: Scanner<4>,
    state: State,
}

#[derive(Default)]
struct State {
    id: Option<i32>,
    /// The server's at first, and after the app's first packet those that both have.
    capabilities: CapabilityFlags,
    has_app_spoken: bool,
    is_opaque: bool,
    in_transaction: bool,
    awaited: VecDeque<Awaited>,
    /// The first byte of the command that the app is sending, if that takes several packets.
    long_command: Option<u8>,
    is_in_long_reply: bool,
    is_sending_a_file: bool,
}

/// What remains of the reply to one command.
#[derive(Clone, Copy)]
enum Awaited {
    /// Any packets, up to an OK or an error.
    Login,
    /// An OK, an error, or the start of a result set.
    Result,
    /// Columns and rows, up to this many end markers.
    Rows(u8),
    /// The first packet of the reply to a prepare, which says how many follow.
    Prepared,
    Packets(usize),
}

fn length([a, b, c, _]: [u8; 4]) -> usize {
    u32::from_le_bytes([a, b, c, 0]) as usize
}

/// Whether the next packet goes on where this one ends.
fn is_continued(packet: &Message) -> bool {
    packet.header.try_into().is_ok_and(|it| length(it) == MAX_PAYLOAD_LEN)
}

/// Passes the server's greeting on, without the offers of [`OPAQUE`].
pub async fn open(app: &mut TcpStream, database: &mut TcpStream) -> io::Result<Packets> {
    let mut header = [0; 4];
    database.read_exact(&mut header).await?;
    let mut greeting = vec![0; length(header)];
    database.read_exact(&mut greeting).await?;
    let mut state = State { awaited: [Awaited::Login].into(), ..State::default() };
    if greeting.first() != Some(&ERROR) {
        let parsed: HandshakePacket = ParseBuf(&greeting).parse(())?;
        state.id = Some(parsed.connection_id() as i32);
        state.capabilities = parsed.capabilities() - OPAQUE;
        // The halves of the flags lie apart, after the version, the id and the first part of the salt.
        let at = parsed.server_version_ref().len() + 15;
        for (offset, byte) in [0, 1, 5, 6].into_iter().zip(OPAQUE.bits().to_le_bytes()) {
            greeting.get_mut(at + offset).into_iter().for_each(|it| *it &= !byte);
        }
    }
    app.write_all(&[&header, greeting.as_slice()].concat()).await?;
    Ok(Packets::new(state))
}

impl Packets {
    fn new(state: State) -> Self {
        let scanner = || Scanner::new(|header| Some(length(header)));
        Self { requests: scanner(), replies: scanner(), state }
    }

    pub fn logged_in() -> Self {
        Self::new(State { has_app_spoken: true, ..State::default() })
    }
}

impl State {
    /// How many end markers follow a list of columns.
    fn column_markers(&self) -> u8 {
        u8::from(!self.capabilities.contains(CapabilityFlags::CLIENT_DEPRECATE_EOF))
    }

    /// Notes a packet from the app. True if it completes a command that executes something.
    fn client_sent(&mut self, packet: &Message) -> bool {
        if !std::mem::replace(&mut self.has_app_spoken, true) {
            let asked = packet.head.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
            self.is_opaque = asked & CapabilityFlags::CLIENT_SSL.bits() != 0;
            self.capabilities &= CapabilityFlags::from_bits_retain(asked);
            return false;
        }
        if self.is_sending_a_file {
            // An empty packet ends the file, and the server then answers.
            self.is_sending_a_file = !packet.head.is_empty();
            self.awaited.extend(packet.head.is_empty().then_some(Awaited::Result));
            return false;
        }
        // A command begins with the packet numbered 0. Others belong to a login.
        let first = packet.head.first().copied().filter(|_| packet.header[3] == 0);
        let Some(command) = self.long_command.take().or(first).filter(|_| !self.is_opaque) else {
            return false;
        };
        if is_continued(packet) {
            self.long_command = Some(command);
            return false;
        }
        let is = |commands: &[Command]| commands.iter().any(|it| *it as u8 == command);
        let (awaited, executes) = match command {
            _ if is(&[Command::COM_QUERY, Command::COM_STMT_EXECUTE]) => (Awaited::Result, true),
            BULK_EXECUTE => (Awaited::Result, true),
            _ if is(&[Command::COM_STMT_FETCH]) => (Awaited::Rows(1), true),
            _ if is(&[Command::COM_FIELD_LIST]) => (Awaited::Rows(1), false),
            _ if is(&[Command::COM_STMT_PREPARE]) => (Awaited::Prepared, false),
            _ if is(&[Command::COM_CHANGE_USER]) => (Awaited::Login, false),
            _ if is(&[Command::COM_PING, Command::COM_RESET_CONNECTION]) => {
                (Awaited::Result, false)
            }
            _ if is(&[
                Command::COM_QUIT,
                Command::COM_STMT_CLOSE,
                Command::COM_STMT_SEND_LONG_DATA,
            ]) =>
            {
                return false;
            }
            _ => (Awaited::Packets(1), false),
        };
        self.awaited.push_back(awaited);
        self.is_opaque = self.awaited.len() > MAX_AWAITED;
        executes
    }

    fn server_sent(&mut self, packet: &Message) {
        let is_long = is_continued(packet);
        if std::mem::replace(&mut self.is_in_long_reply, is_long) {
            return;
        }
        let Some(awaited) = self.awaited.pop_front() else { return };
        let rest = match (awaited, packet.head) {
            // MariaDB reports the progress of a long statement as an error with this code.
            (_, [ERROR, 0xff, 0xff, ..]) => Some(awaited),
            (_, [ERROR, ..]) | (Awaited::Login, [OK, ..]) => None,
            (Awaited::Result, [OK, rest @ ..]) => self.after(status_of_ok(rest)),
            (Awaited::Result, [SEND_A_FILE, ..]) => {
                self.is_sending_a_file = true;
                None
            }
            (Awaited::Result, _) => Some(Awaited::Rows(self.column_markers() + 1)),
            // A row begins like this only if it fills a whole packet.
            (Awaited::Rows(markers), [END, rest @ ..]) if !is_long => {
                let status = match self.column_markers() {
                    0 => status_of_ok(rest),
                    _ => status(rest.get(2..).unwrap_or_default()),
                };
                let has_rows =
                    markers > 1 && !status.contains(StatusFlags::SERVER_STATUS_CURSOR_EXISTS);
                if has_rows { Some(Awaited::Rows(markers - 1)) } else { self.after(status) }
            }
            (Awaited::Prepared, &[_, _, _, _, _, a, b, c, d, ..]) => {
                let lists =
                    [[a, b], [c, d]].map(u16::from_le_bytes).into_iter().filter(|it| *it > 0);
                let packets =
                    lists.map(|it| usize::from(it) + usize::from(self.column_markers())).sum();
                (packets > 0).then_some(Awaited::Packets(packets))
            }
            (Awaited::Packets(left), _) => (left > 1).then(|| Awaited::Packets(left - 1)),
            (Awaited::Prepared, _) => None,
            (Awaited::Login | Awaited::Rows(_), _) => Some(awaited),
        };
        rest.into_iter().for_each(|it| self.awaited.push_front(it));
    }

    /// What is awaited after a result that ends with `status`.
    fn after(&mut self, status: StatusFlags) -> Option<Awaited> {
        self.in_transaction = status.contains(StatusFlags::SERVER_STATUS_IN_TRANS);
        status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS).then_some(Awaited::Result)
    }
}

fn status(bytes: &[u8]) -> StatusFlags {
    StatusFlags::from_bits_retain(bytes.first_chunk().map_or(0, |it| u16::from_le_bytes(*it)))
}

/// The status follows the number of affected rows and the last inserted id.
fn status_of_ok(mut bytes: &[u8]) -> StatusFlags {
    _ = (bytes.read_lenenc_int(), bytes.read_lenenc_int());
    status(bytes)
}

impl Conversation for Packets {
    fn client_sent(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let mut executes = false;
        self.requests.scan(bytes, |it| executes |= self.state.client_sent(&it))?;
        Ok(executes)
    }

    fn server_sent(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.replies.scan(bytes, |it| self.state.server_sent(&it))
    }

    fn is_answered(&self) -> bool {
        self.state.awaited.is_empty() && !self.state.is_in_long_reply
    }

    fn in_transaction(&self) -> bool {
        self.state.in_transaction
    }

    /// A connection that the relay cannot follow counts as one that goes around it.
    fn session(&self) -> Option<i32> {
        self.state.id.filter(|_| self.state.has_app_spoken && !self.state.is_opaque)
    }
}
