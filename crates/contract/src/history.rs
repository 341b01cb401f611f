//! What happened, as the probes recorded it. Times count from when the app was healthy.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec::Response;
use crate::step::Ask;

#[derive(Clone, Debug)]
pub struct Exchange {
    pub ask: Ask,
    /// The app cannot have had the whole request before this.
    pub sent: Duration,
    pub ended: Duration,
    pub reply: Reply,
    /// The app was unavailable, at a time when the contract allows that.
    pub excused: bool,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Answer(Response),
    TimedOut,
    Lost,
    /// Not HTTP, or without an end.
    Garbage(String),
}

/// The reads after a step, on every process, and one look at the views.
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
    /// All of it, between the processes.
    Whole,
    WholeEverywhere,
}

#[derive(Debug)]
pub enum Tables {
    Read {
        sent: Duration,
        ended: Duration,
        /// A list of rows for each view of the contract.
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
    /// The answer, unless a fault excuses the lack of one.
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
        }
    }
}

/// An observation of a read-back that the verdict on it rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    Read(Ask),
    View { name: String, order_by: Option<String> },
}
