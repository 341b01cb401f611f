//! What the evidence says of the feature request that a commit answers, and of how much of the
//! change the checks ran.

use std::fmt;

use blindgate_base::digest::Digest;
use serde::{Deserialize, Serialize};

/// The feature request by which a commit was judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnsweredRequest {
    pub name: String,
    /// The digest of the request's own manifest.
    pub manifest: Digest,
    pub qualification: RequestMethod,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutants: Option<KilledMutants>,
    /// Whether a final failed only tests that no candidate has passed, and so waits for the owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}

/// How the tests of a request were qualified.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RequestMethod {
    /// The tests of new behaviour fail on the base, and the others pass there.
    Base,
    /// A solution passes them all.
    Solution,
}

/// How many mutants of a passing candidate's changed lines the request's tests have failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KilledMutants {
    pub killed: usize,
    pub total: usize,
}

/// The percentage of a change's lines that ran. It is rounded down to tens, and given only after a
/// passed final, so that a builder cannot map the hidden tests with it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exercised {
    /// `None` if the hidden tests wrote no coverage report.
    pub by_hidden_tests: Option<usize>,
    /// The same with what the running app and its own tests report, which nothing checks.
    pub declared: usize,
}

impl fmt::Display for RequestMethod {
    /// It completes "qualified".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Base => "on the base with no solution, which is the weaker kind",
            Self::Solution => "with a solution",
        })
    }
}

impl fmt::Display for AnsweredRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, whose tests were qualified {}", self.name, self.qualification)?;
        match self.mutants {
            Some(KilledMutants { killed, total }) => {
                write!(f, ", and fail {killed} of {total} mutants of a passing change")
            }
            None => Ok(()),
        }
    }
}

impl fmt::Display for Exercised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declared = self.declared;
        match self.by_hidden_tests {
            Some(own) if own == declared => write!(f, "at least {own}% in the hidden tests"),
            Some(own) => write!(
                f,
                "at least {own}% in the hidden tests, and {declared}% with what the app declares"
            ),
            None => write!(f, "at least {declared}%, as the app declares"),
        }
    }
}
