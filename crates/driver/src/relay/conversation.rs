//! What the relay must know of a database's protocol: which bytes complete a statement, and when the
//! reply to it is whole.

use std::io;

use blindgate_contract::DatabaseKind;
use tokio::net::TcpStream;

use super::{mysql, postgresql, redis};

/// The state of the protocol on one connection. It does no I/O.
pub trait Conversation: Send {
    /// Follows bytes from the app. True if a statement that executes something ends within them.
    fn client_sent(&mut self, bytes: &[u8]) -> io::Result<bool>;

    /// Follows bytes from the database.
    fn server_sent(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Whether the server has said all that it will say until the app speaks again.
    fn is_answered(&self) -> bool;

    fn in_transaction(&self) -> bool;

    /// The id by which the server knows the session, once it is known.
    fn session(&self) -> Option<i32>;
}

/// Connects an app to its database, and carries the first bytes, in which the two would agree on
/// encryption. The relay could not follow that, so it is declined.
pub async fn open(
    kind: &DatabaseKind,
    app: &mut TcpStream,
    database: impl Future<Output = io::Result<TcpStream>>,
) -> io::Result<(TcpStream, Box<dyn Conversation>)> {
    let mut database = database.await?;
    database.set_nodelay(true)?;
    let conversation: Box<dyn Conversation> = match kind {
        DatabaseKind::MySql => Box::new(mysql::open(app, &mut database).await?),
        DatabaseKind::Redis => Box::new(redis::Commands::new(database.local_addr()?.port())),
        _ => Box::new(postgresql::open(app, &mut database).await?),
    };
    Ok((database, conversation))
}

/// Follows `bytes` as each side of a connection in turn, `size` at a time, under each protocol. Returns
/// what the relay makes of them in the end, which must not depend on `size`.
pub fn follow(bytes: &[u8], size: usize) -> [Option<(bool, bool, bool)>; 3] {
    let all: [Box<dyn Conversation>; 3] = [
        Box::new(postgresql::Messages::started()),
        Box::new(mysql::Packets::logged_in()),
        Box::new(redis::Commands::new(0)),
    ];
    all.map(|mut it| {
        let executes = bytes
            .chunks(size)
            .try_fold(false, |any, part| Some(it.client_sent(part).ok()? | any))?;
        bytes.chunks(size).try_for_each(|part| it.server_sent(part)).ok()?;
        Some((executes, it.is_answered(), it.in_transaction()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn fuzz_causes_no_panic() {
        for good in [
            "Q\0\0\0\x06a\0Z\0\0\0\x05I",
            "\x02\0\0\0\x03a\x07\0\0\x01\0\0\0\x01\0\0\0",
            "*2\r\n$3\r\nGET\r\n$1\r\na\r\n",
        ] {
            blindgate_testkit::fuzz::survives(good, |text| {
                super::follow(text.as_bytes(), 3).iter().flatten().any(|(executes, ..)| *executes)
            });
        }
    }
}
