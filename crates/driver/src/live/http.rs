//! HTTP/1.1 toward one process of the app. It never resends, follows a redirect or uses a proxy.

use std::cell::RefCell;
use std::io::Read;
use std::iter::{once, repeat};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use blindgate_contract::Response;
use blindgate_contract::history::Reply;
use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderValue;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HOST};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use super::valve::Valve;
use crate::app::Request;

/// Older connections are not used again, lest the server close one just as a request goes out.
const MAX_IDLE: Duration = Duration::from_millis(900);

const TOO_LONG: &str =
    "an answer is larger than the gate's limit of 8 MiB, or of 32 MiB for all of one step";
/// The most interim answers, such as `102 Processing`, before the real one. To read a flood of them
/// would keep the gate from its clock.
const MAX_INTERIM: usize = 1000;

/// The connections to one process of the app.
pub struct Client {
    address: SocketAddr,
    idle: RefCell<Vec<(Connection, Instant)>>,
}

/// One connection, which closes when it is dropped.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    valve: Valve,
    task: JoinHandle<()>,
}

/// Keeps back the last byte of a connection's next request.
pub struct Trigger(Valve);

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, idle: RefCell::default() }
    }

    pub fn forget_connections(&self) {
        self.idle.borrow_mut().clear();
    }

    pub async fn connect(&self) -> Option<Connection> {
        let newest = || self.idle.borrow_mut().pop();
        while let Some((mut connection, since)) = newest() {
            if since.elapsed() < MAX_IDLE && connection.sender.ready().await.is_ok() {
                return Some(connection);
            }
        }
        let stream = TcpStream::connect(self.address).await.ok()?;
        stream.set_nodelay(true).ok()?;
        let valve = Valve::new(stream);
        let (sender, driver) = handshake(TokioIo::new(valve.clone())).await.ok()?;
        // The request's own future reports whatever goes wrong with the connection.
        Some(Connection { sender, valve, task: tokio::spawn(async { _ = driver.await }) })
    }

    /// Sends the request. Also returns how many bytes of body it has read.
    pub async fn exchange(
        &self,
        mut connection: Connection,
        Request { http, max_body: room, reuse, .. }: Request,
    ) -> (Reply, usize) {
        let mut request = http.map(Full::new);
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
        let (head, mut body) = match connection.sender.send_request(request).await {
            Ok(response) => response.into_parts(),
            Err(_) if connection.valve.is_broken_off() => {
                return (Reply::Garbage("interim answers without end".into()), 0);
            }
            Err(error) if error.is_parse() => {
                return (Reply::Garbage("an answer that is not HTTP".into()), 0);
            }
            Err(_) => return (Reply::Lost, 0),
        };
        let over_limit = Reply::OverLimit { status: head.status.as_u16(), limit: TOO_LONG };
        let bytes = match Limited::new(&mut body, room).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                // An answer that ends is only too large for us. One that does not is a time-out.
                while let Some(frame) = body.frame().await {
                    if frame.is_err() {
                        return (Reply::Lost, 0);
                    }
                    tokio::task::yield_now().await;
                }
                return (over_limit, room);
            }
            Err(_) => return (Reply::Lost, 0),
        };
        if reuse && !head.status.is_server_error() {
            self.idle.borrow_mut().push((connection, Instant::now()));
        }
        match decoded(bytes, head.headers.get(CONTENT_ENCODING), room) {
            Ok(it) => {
                (Reply::Answer(Response::new(head.status.as_u16(), head.headers, &it)), it.len())
            }
            Err(TOO_LONG) => (over_limit, room),
            Err(what) => (Reply::Garbage(what.into()), 0),
        }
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
