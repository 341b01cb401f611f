//! Asks Docker's own resolver for a container's address.
//!
//! The C library's resolver needs modules that the image does not have, and waits whole seconds
//! for the answer that older engines never give about a stopped container.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::UdpSocket;

/// The same in every container.
const RESOLVER: (Ipv4Addr, u16) = (Ipv4Addr::new(127, 0, 0, 11), 53);
const ASK_AGAIN: Duration = Duration::from_millis(50);

/// Asks until there is an answer, so the caller sets the limit. `name` is a single label.
pub async fn resolve(name: &str) -> io::Result<Ipv4Addr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
    socket.connect(RESOLVER).await?;
    let (question, mut answer) = (question(name)?, [0; 512]);
    loop {
        socket.send(&question).await?;
        if let Ok(length) = tokio::time::timeout(ASK_AGAIN, socket.recv(&mut answer)).await {
            return address(&answer[..length?]).ok_or(io::ErrorKind::NotFound.into());
        }
    }
}

/// One question, for an A record.
fn question(name: &str) -> io::Result<Vec<u8>> {
    let length = u8::try_from(name.len()).map_err(io::Error::other)?;
    let header = [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, length];
    Ok([&header, name.as_bytes(), &[0, 0, 1, 0, 1]].concat())
}

/// Docker answers with A records and nothing after them, so a reply ends in an address.
fn address(reply: &[u8]) -> Option<Ipv4Addr> {
    match *reply {
        [_, _, _, flags, _, _, 0, 1..=255, 0, 0, 0, 0, .., 0, 4, a, b, c, d] if flags & 15 == 0 => {
            Some(Ipv4Addr::new(a, b, c, d))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_with_a_record_gives_an_address() {
        let mut reply = question("db").unwrap();
        assert_eq!(address(&reply), None);
        reply[7] = 1;
        reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 2, 88, 0, 4, 192, 0, 2, 7]);
        assert_eq!(address(&reply), Some(Ipv4Addr::new(192, 0, 2, 7)));
        reply[3] = 2;
        assert_eq!(address(&reply), None);
    }
}
