//! This module follows PostgreSQL's message framing in constant memory, however the bytes are
//! split.

use std::io;

/// How much of a message's body is kept: enough for a command tag, a key, or a pool's ping.
const HEAD: usize = 64;
const HEADER: usize = 5;

/// A message whose last byte has just been seen.
pub struct Message<'a> {
    pub kind: u8,
    /// The start of its body.
    pub head: &'a [u8],
}

/// A scanner that finds the ends of messages in one direction of a connection, after the start-up
/// packet.
#[derive(Default)]
pub struct Scanner {
    /// The header and head of the current message, as far as they have come.
    seen: Vec<u8>,
    /// Bytes of its body still to come.
    left: usize,
}

impl Scanner {
    /// Calls `each` for every message that ends within `bytes`.
    pub fn scan(&mut self, mut bytes: &[u8], mut each: impl FnMut(Message)) -> io::Result<()> {
        while !bytes.is_empty() {
            if self.seen.len() < HEADER {
                let (part, rest) = bytes.split_at(bytes.len().min(HEADER - self.seen.len()));
                self.seen.extend_from_slice(part);
                bytes = rest;
                let &[_, a, b, c, d] = self.seen.as_slice() else { break };
                self.left = (u32::from_be_bytes([a, b, c, d]) as usize)
                    .checked_sub(4)
                    .ok_or(io::ErrorKind::InvalidData)?;
            }
            let (part, rest) = bytes.split_at(bytes.len().min(self.left));
            let room = HEADER + HEAD - self.seen.len();
            self.seen.extend_from_slice(&part[..part.len().min(room)]);
            self.left -= part.len();
            bytes = rest;
            if self.left == 0 {
                each(Message { kind: self.seen[0], head: &self.seen[HEADER..] });
                self.seen.clear();
            }
        }
        Ok(())
    }
}

/// Whether a `Query` with this head has no statement. Pools ping with ``, `;` or `-- ping`.
pub fn is_empty_query(head: &[u8]) -> bool {
    let Some(mut text) = head.strip_suffix(&[0]) else { return false };
    loop {
        text = match text.trim_ascii_start() {
            [] => return true,
            [b';', rest @ ..] => rest,
            [b'-', b'-', rest @ ..] => {
                &rest[rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len())..]
            }
            [b'/', b'*', rest @ ..] => match rest.windows(2).position(|pair| pair == b"*/") {
                Some(end) => &rest[end + 2..],
                None => return false,
            },
            _ => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_stream_is_split() {
        let stream = [b"Q\0\0\0\x06a\0S\0\0\0\x04d\0\0\x01\x04".as_slice(), &[7; 256]].concat();
        for size in 1..=stream.len() {
            let (mut scanner, mut found) = (Scanner::default(), Vec::new());
            for chunk in stream.chunks(size) {
                scanner.scan(chunk, |m| found.push((m.kind, m.head.to_vec()))).unwrap();
            }
            assert_eq!(found, [(b'Q', b"a\0".to_vec()), (b'S', vec![]), (b'd', vec![7; HEAD])]);
        }
    }

    #[test]
    fn an_impossible_length_is_an_error() {
        assert!(Scanner::default().scan(b"Q\0\0\0\x03", |_| ()).is_err());
    }

    #[test]
    fn pings_are_empty_and_statements_are_not() {
        for ping in ["\0", " ;\0", "-- ping\0", "/* ping */ ;\0"] {
            assert!(is_empty_query(ping.as_bytes()), "{ping}");
        }
        for statement in ["select 1\0", "-- why\ncommit\0", "/**/commit\0", "-- cut short"] {
            assert!(!is_empty_query(statement.as_bytes()), "{statement}");
        }
    }

    #[test]
    fn fuzz_causes_no_panic() {
        let good = "Q\0\0\0\x06;\0Z\0\0\0\x05IS\0\0\0\x04";
        blindgate_testkit::fuzz::survives(good, |text| {
            Scanner::default().scan(text.as_bytes(), |_| {}).is_ok()
        });
    }
}
