//! What a run tells its caller while it goes on.

use crate::spec::ClaimId;

/// One event of a run, for a progress bar or a log line.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A piece of work begins, with this many parts, if that is known.
    Begin(&'a str, Option<usize>),
    Advance,
    Failed(&'a ClaimId),
}
