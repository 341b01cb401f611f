//! A run reports its progress to its caller through these events.

use crate::spec::ClaimId;

/// One event of a run, for a progress bar or a log line.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A piece of work begins. It has this name and, if that is known, this many parts.
    Begin(&'a str, Option<usize>),
    /// One part of the current piece of work is done.
    Advance,
    /// This claim has failed.
    Failed(&'a ClaimId),
}
