//! This module keeps the end of a stream of output, in bounded memory.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use super::lock;

/// A buffer that keeps the last bytes written to it. Clones share the buffer.
#[derive(Clone)]
pub struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    limit: usize,
}

impl Default for Tail {
    /// Large enough for a stack trace or a compiler's errors.
    fn default() -> Self {
        Self::new(32 * 1024)
    }
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Arc::default(), limit }
    }

    pub fn push(&self, more: &[u8]) {
        let mut bytes = lock(&self.bytes);
        bytes.extend(more);
        let excess = bytes.len().saturating_sub(self.limit);
        bytes.drain(..excess);
    }

    /// The kept text without control characters, with which an app could redraw its reader's
    /// terminal.
    pub fn text(&self) -> String {
        self.verbatim().replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
    }

    pub fn verbatim(&self) -> String {
        String::from_utf8_lossy(lock(&self.bytes).make_contiguous()).into_owned()
    }
}

impl io::Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_end_and_drops_control_characters() {
        let tail = Tail::new(6);
        tail.push(b"forgotten");
        tail.push(b"\x1b[2J\n");
        assert_eq!(tail.text(), "n[2J\n");
    }
}
