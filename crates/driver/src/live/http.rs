//! HTTP/1.1 toward one process of the app. It never follows a redirect or uses a proxy.
//!
//! A server may close a connection after any answer, without saying so. A read that meets such a
//! connection is sent again on a new one. A write is never sent twice, so it takes a kept connection
//! only if another has already served more requests than that one.

use std::cell::{Cell, RefCell};
use std::io::Read;
use std::iter::{once, repeat};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use blindgate_contract::history::Reply;
use blindgate_contract::{Response, is_stream};
use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderValue;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use super::valve::Valve;
use crate::app::Request;

/// Older connections are not used again, lest the server close one just as a request goes out.
const MAX_IDLE: Duration = Duration::from_millis(900);

/// A subscription to events has no end and changes nothing, so its start is enough.
const LISTEN_TO_EVENTS: Duration = Duration::from_millis(500);

const TOO_LONG: &str =
    "an answer is larger than the gate's limit of 8 MiB, or of 32 MiB for all of one step";
/// The most interim answers, such as `102 Processing`, before the real one. To read a flood of them
/// would keep the gate from its clock.
const MAX_INTERIM: usize = 1000;

/// The connections to one process of the app.
pub struct Client {
    address: SocketAddr,
    idle: RefCell<Vec<(Connection, Instant)>>,
    /// The most requests that the process has answered on one connection.
    most_served: Cell<usize>,
}

/// One connection, which closes when it is dropped.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    valve: Valve,
    task: JoinHandle<()>,
    /// How many requests have been answered on it.
    served: usize,
}

/// Keeps back the last byte of a connection's next request.
pub struct Trigger(Valve);

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, idle: RefCell::default(), most_served: Cell::default() }
    }

    pub fn forget_connections(&self) {
        self.idle.borrow_mut().clear();
    }

    /// A kept connection or a new one, for a request that may or may not be sent again.
    pub async fn connect(&self, may_resend: bool) -> Option<Connection> {
        let newest = || self.idle.borrow_mut().pop();
        while let Some((mut connection, since)) = newest() {
            let is_safe = may_resend || connection.served < self.most_served.get();
            if is_safe && since.elapsed() < MAX_IDLE && connection.sender.ready().await.is_ok() {
                return Some(connection);
            }
        }
        self.connect_anew().await
    }

    async fn connect_anew(&self) -> Option<Connection> {
        let stream = TcpStream::connect(self.address).await.ok()?;
        stream.set_nodelay(true).ok()?;
        let valve = Valve::new(stream);
        let (sender, driver) = handshake(TokioIo::new(valve.clone())).await.ok()?;
        // The request's own future reports whatever goes wrong with the connection.
        Some(Connection {
            sender,
            valve,
            task: tokio::spawn(async { _ = driver.await }),
            served: 0,
        })
    }

    /// Sends the request, on the connection that was `lined_up` for it if there is one. Also returns how
    /// many bytes of body it has read.
    pub async fn send(&self, lined_up: Option<Connection>, request: Request) -> (Reply, usize) {
        let mut connection = match lined_up {
            None => self.connect(request.is_read).await,
            lined_up => lined_up,
        };
        while let Some(open) = connection {
            let may_resend = request.is_read && open.served > 0;
            match self.exchange(open, &request).await {
                Some(done) => return done,
                None if may_resend => connection = self.connect_anew().await,
                None => break,
            }
        }
        (Reply::Lost, 0)
    }

    /// None if the connection closed before the head of an answer.
    async fn exchange(&self, mut connection: Connection, sent: &Request) -> Option<(Reply, usize)> {
        let (began, room) = (Instant::now(), sent.max_body);
        let mut request = sent.http.clone().map(Full::new);
        request.headers_mut().extend(self.address.to_string().parse().map(|host| (HOST, host)));
        request
            .headers_mut()
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("identity"));
        let (valve, interim) = (connection.valve.clone(), AtomicUsize::new(0));
        hyper::ext::on_informational(&mut request, move |_| {
            if interim.fetch_add(1, Ordering::Relaxed) == MAX_INTERIM {
                valve.break_off();
            }
        });
        let (head, body) = match connection.sender.send_request(request).await {
            Ok(response) => response.into_parts(),
            Err(_) if connection.valve.is_broken_off() => {
                return Some((Reply::Garbage("interim answers without end".into()), 0));
            }
            Err(error) if error.is_parse() => {
                return Some((Reply::Garbage("an answer that is not HTTP".into()), 0));
            }
            Err(_) => return None,
        };
        let media_type = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let stream =
            media_type.filter(|it| is_stream(it) && !head.headers.contains_key(CONTENT_LENGTH));
        let until = stream.zip(sent.listen).map(|(it, listen)| {
            match sent.is_read && it.contains("event-stream") {
                true => Instant::now() + listen.min(LISTEN_TO_EVENTS),
                false => began + listen,
            }
        });
        let over_limit = Reply::OverLimit { status: head.status.as_u16(), limit: TOO_LONG };
        let Some((bytes, is_whole)) = read(body, room, until).await else {
            return Some((Reply::Lost, 0));
        };
        let encoding = head.headers.get(CONTENT_ENCODING);
        if is_whole {
            connection.served += 1;
            self.most_served.set(self.most_served.get().max(connection.served));
        }
        let is_readable = bytes.len() <= room;
        if is_whole && is_readable && sent.reuse && !head.status.is_server_error() {
            self.idle.borrow_mut().push((connection, Instant::now()));
        }
        let plain = match is_whole {
            true if is_readable => decoded(bytes.into(), encoding, room),
            true => Err(TOO_LONG),
            // The start of a compressed stream is of no use.
            false => Ok(if encoding.is_some() { Bytes::new() } else { bytes.into() }),
        };
        Some(match plain {
            Ok(it) => {
                (Reply::Answer(Response::new(head.status.as_u16(), head.headers, &it)), it.len())
            }
            Err(TOO_LONG) => (over_limit, room),
            Err(what) => (Reply::Garbage(what.into()), 0),
        })
    }
}

/// Reads a body to its end, or a stream `until` then, and says whether it ended. It keeps no more than it
/// takes to show that `room` is too small. None if the connection broke.
///
/// A body that ends is at worst too large for the gate. One that does not, and is no stream, is a time-out.
async fn read(mut body: Incoming, room: usize, until: Option<Instant>) -> Option<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    let all = async {
        while let Some(frame) = body.frame().await {
            let data = frame.ok()?.into_data().unwrap_or_default();
            match bytes.len() <= room {
                true => bytes.extend_from_slice(&data),
                false => tokio::task::yield_now().await,
            }
        }
        Some(())
    };
    let ended = match until {
        Some(until) => tokio::time::timeout_at(until.into(), all).await.ok(),
        None => Some(all.await),
    };
    match ended {
        Some(ended) => ended.map(|()| (bytes, true)),
        None => Some((bytes, false)),
    }
}

/// Some servers compress although they were asked not to.
fn decoded(
    bytes: Bytes,
    encoding: Option<&HeaderValue>,
    room: usize,
) -> Result<Bytes, &'static str> {
    let encoding =
        encoding.filter(|_| !bytes.is_empty()).map(|it| it.as_bytes().to_ascii_lowercase());
    let reader: Box<dyn Read> = match encoding.as_deref() {
        None | Some(b"identity") => return Ok(bytes),
        Some(b"gzip" | b"x-gzip") => Box::new(MultiGzDecoder::new(&*bytes)),
        Some(b"deflate") => Box::new(ZlibDecoder::new(&*bytes)),
        Some(_) => return Err("an answer in an encoding that was not asked for"),
    };
    let mut plain = Vec::new();
    match reader.take(room as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length > room => Err(TOO_LONG),
        Ok(_) => Ok(plain.into()),
        Err(_) => Err("an answer that cannot be decompressed"),
    }
}

impl Connection {
    pub fn trigger(&self) -> Trigger {
        self.valve.shut();
        Trigger(self.valve.clone())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Trigger {
    pub async fn primed(&self) {
        self.0.primed().await;
    }

    /// Sends every last byte, the first one `lag` before the others. True if no request had an answer
    /// by the time of the last.
    pub fn pull(all: &[Self], lag: Duration) -> bool {
        let Some((last, others)) = all.split_last() else { return false };
        for (trigger, pause) in others.iter().zip(once(lag).chain(repeat(Duration::ZERO))) {
            trigger.0.open();
            // The runtime's timers know nothing finer than a millisecond.
            std::thread::sleep(pause);
        }
        let overlap = !all.iter().any(|trigger| trigger.0.has_answer());
        last.0.open();
        overlap
    }
}
