//! This module carries the bytes of each connection between the app and a database.
//!
//! It reports each round trip to the shared [`RelayState`], and holds back the request or the reply
//! of the trip that the relay is armed for.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};

use super::conversation::{self, Conversation};
use super::state::{RelayState, Signal};
use super::{Held, Relayed, Side, lock};

const CHUNK: usize = 16 * 1024;
/// Beyond this much, the rest of a held trip waits in the sender's socket.
const MAX_HELD: usize = 8 * 1024 * 1024;

/// Relays every connection to `address` to one that `dial` opens. Many an app waits for its database's
/// port before it migrates, so the relay's port is open only while the database's is.
pub async fn serve<D, F>(
    address: SocketAddr,
    database: Relayed,
    relay_state: Arc<RelayState>,
    dial: D,
) where
    D: Fn() -> F,
    F: Future<Output = io::Result<TcpStream>> + Send + 'static,
{
    loop {
        if dial().await.is_ok()
            && let Ok(listener) = TcpListener::bind(address).await
        {
            tokio::select! {
                () = relay_all(&listener, &database, &relay_state, &dial) => {}
                () = relay_state.is_gone(&database.service) => {}
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn relay_all<D, F>(
    listener: &TcpListener,
    database: &Relayed,
    relay_state: &Arc<RelayState>,
    dial: &D,
) where
    D: Fn() -> F,
    F: Future<Output = io::Result<TcpStream>> + Send + 'static,
{
    loop {
        let mut app = accept(listener).await;
        let Some((id, closed)) = relay_state.admit() else { continue };
        let (Relayed { service, kind }, relay_state, dialled) =
            (database.clone(), relay_state.clone(), dial());
        tokio::spawn(async move {
            let carry = async {
                let (database, conversation) = conversation::open(&kind, &mut app, dialled).await?;
                let progress =
                    Progress { conversation, trip: None, reply_hold: None, is_reported: false };
                let connection = Connection {
                    id,
                    service,
                    relay_state: &relay_state,
                    progress: progress.into(),
                };
                connection.carry(app, database).await
            };
            tokio::select! {
                biased;
                _ = closed => {}
                _ = carry => {}
            }
            relay_state.leave(id);
        });
    }
}

/// The next connection. A failure, such as running out of descriptors, is waited out.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
            Ok(_) => {}
            Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}

struct Connection<'a> {
    id: u64,
    /// The service that runs the database.
    service: String,
    relay_state: &'a RelayState,
    progress: Mutex<Progress>,
}

/// How far a connection has come. Both directions move it on.
struct Progress {
    conversation: Box<dyn Conversation>,
    /// While a trip awaits its reply, the arming under which it was counted.
    trip: Option<u64>,
    /// Set when the reply of the current trip must be held. The request direction counts the trip
    /// and sets this, and the reply direction takes it.
    reply_hold: Option<Signal>,
    /// Whether the relay has been told the id of the session.
    is_reported: bool,
}

impl Connection<'_> {
    async fn carry(&self, mut app: TcpStream, mut database: TcpStream) -> io::Result<()> {
        self.report_session(&mut lock(&self.progress));
        let (from_app, to_app) = app.split();
        let (from_database, to_database) = database.split();
        // The directions run apart: each side may write a lot before it reads.
        tokio::select! {
            end = self.requests(from_app, to_database) => end,
            end = self.replies(from_database, to_app) => end,
        }
    }

    async fn requests(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = Vec::new();
        while read(&mut from, &mut buffer).await? {
            // A trip is counted at the last byte of its first statement, and that byte is still
            // in the buffer, so the database cannot have begun on it.
            let mut scanned = 0;
            while let Some(mut released) = self.scan_requests(&buffer[scanned..])? {
                scanned = buffer.len();
                self.announce();
                loop {
                    tokio::select! {
                        biased;
                        // Reading on is how an app that gives up is noticed.
                        more = read(&mut from, &mut buffer), if buffer.len() < MAX_HELD => {
                            if !more? {
                                return Ok(());
                            }
                        }
                        _ = &mut released => break,
                    }
                }
                self.ensure_open()?;
            }
            flush(&mut to, &mut buffer).await?;
        }
        Ok(())
    }

    async fn replies(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = Vec::new();
        while read(&mut from, &mut buffer).await? {
            let mut whole = self.scan_replies(&buffer)?;
            let hold = lock(&self.progress).reply_hold.take();
            if let Some(mut released) = hold {
                loop {
                    let held = whole || buffer.len() >= MAX_HELD;
                    if held {
                        self.announce();
                    }
                    let scanned = buffer.len();
                    tokio::select! {
                        _ = &mut released => break,
                        more = read(&mut from, &mut buffer), if !held => {
                            if !more? {
                                break;
                            }
                            whole = self.scan_replies(&buffer[scanned..])?;
                        }
                    }
                }
                self.ensure_open()?;
            }
            flush(&mut to, &mut buffer).await?;
        }
        Ok(())
    }

    /// Counts the trip that begins in `bytes`, if one does. If these bytes must be held, returns the
    /// signal that releases them.
    fn scan_requests(&self, bytes: &[u8]) -> io::Result<Option<Signal>> {
        let (mut progress, arming) = (lock(&self.progress), self.relay_state.arming());
        if !progress.conversation.client_sent(bytes)?
            || progress.trip.replace(arming) == Some(arming)
        {
            return Ok(None);
        }
        Ok(match self.relay_state.count(self.id) {
            Some((Side::Request, released)) => Some(released),
            Some((Side::Reply, released)) => {
                progress.reply_hold = Some(released);
                None
            }
            None => None,
        })
    }

    /// Follows the database's messages in `bytes`, and returns whether they complete the reply.
    fn scan_replies(&self, bytes: &[u8]) -> io::Result<bool> {
        let mut progress = lock(&self.progress);
        progress.conversation.server_sent(bytes)?;
        self.report_session(&mut progress);
        let is_answered = progress.conversation.is_answered();
        progress.trip.take_if(|_| is_answered);
        Ok(is_answered)
    }

    fn report_session(&self, progress: &mut Progress) {
        if let Some(session) = progress.conversation.session().filter(|_| !progress.is_reported) {
            progress.is_reported = true;
            self.relay_state.saw_session(&self.service, session);
        }
    }

    fn announce(&self) {
        let progress = lock(&self.progress);
        let held = Held {
            service: self.service.clone(),
            session: progress.conversation.session().unwrap_or_default(),
            in_transaction: progress.conversation.in_transaction(),
        };
        self.relay_state.announce(self.id, held);
    }

    fn ensure_open(&self) -> io::Result<()> {
        if self.relay_state.is_open(self.id) {
            Ok(())
        } else {
            Err(io::ErrorKind::BrokenPipe.into())
        }
    }
}

/// Appends what has arrived; false at the end of the stream. Cancel-safe.
async fn read(from: &mut ReadHalf<'_>, buffer: &mut Vec<u8>) -> io::Result<bool> {
    buffer.reserve(CHUNK);
    Ok(from.read_buf(buffer).await? > 0)
}

async fn flush(to: &mut WriteHalf<'_>, buffer: &mut Vec<u8>) -> io::Result<()> {
    to.write_all(buffer).await?;
    buffer.clear();
    buffer.shrink_to(CHUNK);
    Ok(())
}
