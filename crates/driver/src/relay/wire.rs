//! Finds the messages in one direction of a connection, in constant memory and however the bytes are
//! split. It serves each protocol whose messages begin with their length.

use std::io;

/// How much of a message's body is kept: enough for a status, a key, or a pool's ping.
const HEAD: usize = 64;

/// A message whose last byte has just been seen.
pub struct Message<'a> {
    pub header: &'a [u8],
    /// The start of its body.
    pub head: &'a [u8],
}

/// A scanner for messages with a header of `HEADER` bytes.
pub struct Scanner<const HEADER: usize> {
    /// The length of the body that follows a header. None if no message can have that header.
    length: fn([u8; HEADER]) -> Option<usize>,
    /// The header and head of the current message, as far as they have come.
    seen: Vec<u8>,
    /// Bytes of its body still to come.
    left: usize,
}

impl<const HEADER: usize> Scanner<HEADER> {
    pub fn new(length: fn([u8; HEADER]) -> Option<usize>) -> Self {
        Self { length, seen: Vec::new(), left: 0 }
    }

    /// Calls `each` for every message that ends within `bytes`.
    pub fn scan(&mut self, mut bytes: &[u8], mut each: impl FnMut(Message)) -> io::Result<()> {
        while !bytes.is_empty() {
            if self.seen.len() < HEADER {
                let (part, rest) = bytes.split_at(bytes.len().min(HEADER - self.seen.len()));
                self.seen.extend_from_slice(part);
                bytes = rest;
                let Ok(header) = self.seen.as_slice().try_into() else { break };
                self.left = (self.length)(header).ok_or(io::ErrorKind::InvalidData)?;
            }
            let (part, rest) = bytes.split_at(bytes.len().min(self.left));
            let room = HEADER + HEAD - self.seen.len();
            self.seen.extend_from_slice(&part[..part.len().min(room)]);
            self.left -= part.len();
            bytes = rest;
            if self.left == 0 {
                let (header, head) = self.seen.split_at(HEADER);
                each(Message { header, head });
                self.seen.clear();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scanner() -> Scanner<2> {
        Scanner::new(|[_, length]| usize::from(length).checked_sub(1))
    }

    #[test]
    fn messages_are_found_however_the_stream_is_split() {
        let stream = [b"Q\x03a\0S\x01d\xff".as_slice(), &[7; 254]].concat();
        for size in 1..=stream.len() {
            let (mut scanner, mut found) = (scanner(), Vec::new());
            for chunk in stream.chunks(size) {
                scanner.scan(chunk, |m| found.push((m.header[0], m.head.to_vec()))).unwrap();
            }
            assert_eq!(found, [(b'Q', b"a\0".to_vec()), (b'S', vec![]), (b'd', vec![7; HEAD])]);
        }
    }

    #[test]
    fn an_impossible_length_is_an_error() {
        assert!(scanner().scan(b"Q\0", |_| ()).is_err());
    }
}
