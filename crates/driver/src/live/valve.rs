//! A socket that can keep back the last byte written to it. Requests that lack only that byte can
//! be set off within microseconds of each other.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use rustix::net::{RecvFlags, Shutdown, recv, shutdown};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;

/// A socket that, while it is shut, keeps back the last byte of what is written to it.
#[derive(Clone)]
pub(super) struct Valve(Arc<Shared>);

struct Shared {
    stream: TcpStream,
    state: Mutex<State>,
    flushed: Notify,
}

#[derive(Default)]
struct State {
    shut: bool,
    kept: Option<u8>,
    heard: bool,
    is_broken_off: bool,
}

impl Valve {
    pub fn new(stream: TcpStream) -> Self {
        Self(Arc::new(Shared { stream, state: Mutex::default(), flushed: Notify::new() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn shut(&self) {
        *self.state() = State { shut: true, ..State::default() };
    }

    /// Returns once all but the last byte of a request is out.
    pub async fn primed(&self) {
        while self.state().kept.is_none() {
            self.0.flushed.notified().await;
        }
    }

    pub fn open(&self) {
        let mut state = self.state();
        state.shut = false;
        if let Some(byte) = state.kept.take() {
            // A socket that cannot take one byte is broken, and its request will end as lost.
            _ = self.0.stream.try_write(&[byte]);
        }
    }

    /// Makes every further read fail.
    pub fn break_off(&self) {
        self.state().is_broken_off = true;
    }

    pub fn is_broken_off(&self) -> bool {
        self.state().is_broken_off
    }

    /// Whether the app has begun to answer since the valve was shut.
    pub fn has_answer(&self) -> bool {
        self.state().heard
            || recv(&self.0.stream, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
    }

    fn send(&self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.0.stream.poll_write_ready(context))?;
            match self.0.stream.try_write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return Poll::Ready(done),
            }
        }
    }
}

impl AsyncRead for Valve {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.is_broken_off() {
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        loop {
            ready!(self.0.stream.poll_read_ready(context))?;
            match self.0.stream.try_read_buf(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => {
                    self.state().heard = true;
                    return Poll::Ready(done.map(drop));
                }
            }
        }
    }
}

impl AsyncWrite for Valve {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.state();
        if let Some(byte) = state.kept {
            ready!(self.send(context, &[byte]))?;
            state.kept = None;
        }
        match bytes {
            [last] if state.shut => {
                state.kept = Some(*last);
                Poll::Ready(Ok(1))
            }
            [most @ .., _] if state.shut => self.send(context, most),
            all => self.send(context, all),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.state().kept.is_some() {
            self.0.flushed.notify_one();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        // A server may wait for this before it takes its next request. The peer may be gone already.
        _ = shutdown(&self.0.stream, Shutdown::Write);
        Poll::Ready(Ok(()))
    }
}
