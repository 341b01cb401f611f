//! This module carries the bytes of each connection between the app and PostgreSQL.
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

use super::conversation::Conversation;
use super::state::{RelayState, Signal};
use super::wire::Scanner;
use super::{Side, lock};

const CHUNK: usize = 16 * 1024;
/// Beyond this much, the rest of a held trip waits in the sender's socket.
const MAX_HELD: usize = 8 * 1024 * 1024;
/// PostgreSQL's own limit on a start-up packet.
const MAX_STARTUP: usize = 10_000;
const SSL_REQUEST: u32 = 80_877_103;
const GSSENC_REQUEST: u32 = 80_877_104;

/// Relays every connection to `address` to one that `dial` opens. Many an app waits for its database's
/// port before it migrates, so the relay's port is open only while the database's is.
pub async fn serve<D, F>(address: SocketAddr, relay_state: Arc<RelayState>, dial: D)
where
    D: Fn() -> F,
    F: Future<Output = io::Result<TcpStream>> + Send + 'static,
{
    loop {
        if dial().await.is_ok()
            && let Ok(listener) = TcpListener::bind(address).await
        {
            tokio::select! {
                () = relay_all(&listener, &relay_state, &dial) => {}
                () = relay_state.database_is_gone.notified() => {}
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn relay_all<D, F>(listener: &TcpListener, relay_state: &Arc<RelayState>, dial: &D)
where
    D: Fn() -> F,
    F: Future<Output = io::Result<TcpStream>> + Send + 'static,
{
    loop {
        let app = accept(listener).await;
        let Some((id, closed)) = relay_state.admit() else { continue };
        let connection = Connection {
            id,
            relay_state: Arc::clone(relay_state),
            conversation: Mutex::new(Conversation::started()),
            reply_hold: Mutex::new(None),
        };
        let database = dial();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = closed => {}
                _ = connection.carry(app, database) => {}
            }
            connection.relay_state.leave(id);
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

struct Connection {
    id: u64,
    relay_state: Arc<RelayState>,
    conversation: Mutex<Conversation>,
    /// Set when the reply of the current trip must be held. The request direction counts the trip
    /// and sets this, and the reply direction takes it.
    reply_hold: Mutex<Option<Signal>>,
}

impl Connection {
    async fn carry(
        &self,
        mut app: TcpStream,
        database: impl Future<Output = io::Result<TcpStream>>,
    ) -> io::Result<()> {
        let packet = startup_packet(&mut app).await?;
        let mut database = database.await?;
        database.set_nodelay(true)?;
        database.write_all(&packet).await?;
        let (from_app, to_app) = app.split();
        let (from_database, to_database) = database.split();
        // The directions run apart: each side may write a lot before it reads.
        tokio::select! {
            end = self.requests(from_app, to_database) => end,
            end = self.replies(from_database, to_app) => end,
        }
    }

    async fn requests(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let (mut scanner, mut buffer) = (Scanner::default(), Vec::new());
        while read(&mut from, &mut buffer).await? {
            // A trip is counted at the last byte of its first statement, and that byte is still
            // in the buffer, so the database cannot have begun on it.
            let mut scanned = 0;
            while let Some(mut released) = self.scan_requests(&mut scanner, &buffer[scanned..])? {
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
        let (mut scanner, mut buffer) = (Scanner::default(), Vec::new());
        while read(&mut from, &mut buffer).await? {
            let mut whole = self.scan_replies(&mut scanner, &buffer)?;
            let hold = lock(&self.reply_hold).take();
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
                            whole = self.scan_replies(&mut scanner, &buffer[scanned..])?;
                        }
                    }
                }
                self.ensure_open()?;
            }
            flush(&mut to, &mut buffer).await?;
        }
        Ok(())
    }

    /// Counts the trips in `bytes`. If these bytes must be held, returns the signal that releases
    /// them.
    fn scan_requests(&self, scanner: &mut Scanner, bytes: &[u8]) -> io::Result<Option<Signal>> {
        let mut conversation = lock(&self.conversation);
        conversation.enter(self.relay_state.arming());
        let mut hold = None;
        scanner.scan(bytes, |message| {
            if conversation.client_sent(&message) {
                match self.relay_state.count(self.id) {
                    Some((Side::Request, released)) => hold = Some(released),
                    Some((Side::Reply, released)) => *lock(&self.reply_hold) = Some(released),
                    None => {}
                }
            }
        })?;
        Ok(hold)
    }

    /// Follows the database's messages in `bytes`, and returns whether they complete the reply.
    fn scan_replies(&self, scanner: &mut Scanner, bytes: &[u8]) -> io::Result<bool> {
        let mut conversation = lock(&self.conversation);
        scanner.scan(bytes, |message| {
            conversation.server_sent(&message);
            if message.kind == b'K' {
                self.relay_state.saw_backend(conversation.backend_pid);
            }
        })?;
        Ok(conversation.is_answered())
    }

    fn announce(&self) {
        let receipt = lock(&self.conversation).receipt();
        self.relay_state.announce(self.id, receipt);
    }

    fn ensure_open(&self) -> io::Result<()> {
        if self.relay_state.is_open(self.id) {
            Ok(())
        } else {
            Err(io::ErrorKind::BrokenPipe.into())
        }
    }
}

/// The packet that opens a session or cancels a query. Offers of encryption are declined here,
/// because the relay could not follow an encrypted stream.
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
