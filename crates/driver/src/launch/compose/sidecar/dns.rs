//! Asks Docker's own resolver for a container's address.
//!
//! The C library's resolver needs modules that the image does not have, and waits whole seconds
//! for the answer that older engines never give about a stopped container.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};
use tokio::net::UdpSocket;

/// Docker's resolver has this address in every container.
const RESOLVER: (Ipv4Addr, u16) = (Ipv4Addr::new(127, 0, 0, 11), 53);
const ASK_AGAIN: Duration = Duration::from_millis(50);

/// Finds the address of the container called `name`. It asks until there is an answer, so the
/// caller must set a time limit.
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

/// Encodes a query for the A records of `name`.
fn question(name: &str) -> io::Result<Vec<u8>> {
    let name = Name::new(name).map_err(io::Error::other)?;
    let mut query = Packet::new_query(1);
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    query.questions.push(Question::new(name, TYPE::A.into(), CLASS::IN.into(), false));
    query.build_bytes_vec().map_err(io::Error::other)
}

/// Takes the last address from a reply, unless the reply reports an error.
fn address(reply: &[u8]) -> Option<Ipv4Addr> {
    let reply = Packet::parse(reply).ok().filter(|reply| reply.rcode() == RCODE::NoError)?;
    reply.answers.iter().rev().find_map(|record| match &record.rdata {
        RData::A(record) => Some(record.address.into()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_with_a_record_gives_an_address() {
        let mut reply = question("db").unwrap();
        assert_eq!(reply, b"\0\x01\x01\0\0\x01\0\0\0\0\0\0\x02db\0\0\x01\0\x01");
        assert_eq!(address(&reply), None);
        reply[7] = 1;
        reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 2, 88, 0, 4, 192, 0, 2, 7]);
        assert_eq!(address(&reply), Some(Ipv4Addr::new(192, 0, 2, 7)));
        reply[3] = 2;
        assert_eq!(address(&reply), None);
    }
}
