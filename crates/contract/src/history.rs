//! The history is the record of what the app was sent and what it answered.
//!
//! The driver writes it and the judge reads it. Times count from when the app was healthy.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec::Response;
use crate::step::Ask;

/// One request and what came of it, with the times of both.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub ask: Ask,
    /// The earliest time at which the app can have had the whole request.
    pub sent: Duration,
    pub ended: Duration,
    pub reply: Reply,
    /// The app was unavailable, at a time when the contract allows that.
    pub excused: bool,
}

/// What came back for a request: a response, or one of the ways to get none.
#[derive(Clone, Debug)]
pub enum Reply {
    Answer(Response),
    TimedOut,
    /// There was no connection, or it closed without an answer.
    Lost,
    /// The bytes were not HTTP, or went round in a circle. The text says what was wrong.
    Garbage(String),
    /// An answer came, and was too large for the gate. That says nothing against the app.
    OverLimit {
        status: u16,
        limit: &'static str,
    },
}

/// A look at the app's state after a step: the answers to reads, and the rows of the views.
#[derive(Debug)]
pub struct ReadBack {
    pub exchanges: Vec<Exchange>,
    pub tables: Option<Tables>,
    pub reach: Reach,
}

/// How much of the state a read-back covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Part,
    /// Every read was answered, each by one of the processes.
    Whole,
    /// Every read was answered by every process.
    WholeEverywhere,
}

/// The result of one look at the database's views and the stand-ins' recorded calls.
#[derive(Debug)]
pub enum Tables {
    Read {
        sent: Duration,
        ended: Duration,
        /// A list of rows for each view of the contract, then one for each route of a stand-in.
        rows: Vec<Value>,
        /// For each SQL invariant, the first rows that break it, or null.
        breaches: Vec<Value>,
    },
    /// The views are not as the contract says.
    Unfit(String),
    /// The database did not answer.
    Silent(String),
}

impl Exchange {
    /// The app's response, unless there was none or it was excused as unavailability.
    pub fn response(&self) -> Option<&Response> {
        match &self.reply {
            Reply::Answer(response) if !self.excused => Some(response),
            _ => None,
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(response) => response.fmt(f),
            Self::TimedOut => f.write_str("no answer in time"),
            Self::Lost => f.write_str("no connection, or one that closed without an answer"),
            Self::Garbage(what) => f.write_str(what),
            Self::OverLimit { limit, .. } => f.write_str(limit),
        }
    }
}

/// A read or a view that the judgement of a read-back rests on, and that a replay repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    Read(Ask),
    View { name: String, order_by: Option<String> },
}
