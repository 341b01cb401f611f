//! All that a simulation leaves to its seed: how long each message takes, and where mishaps fall.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use blindgate_base::failure::lock;
use blindgate_base::random::{Dice, Seed};

/// The longest that one message takes, in milliseconds.
const MAX_LATENCY: usize = 3;

/// Something that happens to one request, by no fault of the program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The connection is lost before the app has the request.
    LostRequest,
    /// The app carries the request out, and the connection is lost before its answer.
    LostAnswer,
    /// The request is never answered.
    Stall,
    /// The process exits when it gets the request.
    Crash,
    /// The disk is full from here on, so that every request gets a 500.
    FullDisk,
}

/// The seeded source of all chance in one simulation.
pub struct Chance {
    dice: Mutex<Dice>,
    /// By the number of the request that they befall, counted from 0 over all deployments.
    mishaps: Mutex<BTreeMap<usize, Mishap>>,
}

impl Chance {
    pub fn new(seed: u64) -> Self {
        Self { dice: Dice::new(&Seed(format!("{seed:032x}"))).into(), mishaps: Mutex::default() }
    }

    pub fn below(&self, bound: usize) -> usize {
        lock(&self.dice).below(bound)
    }

    /// Waits for as long as one message takes. Other requests go on meanwhile.
    pub async fn latency(&self) {
        let ms = 1 + self.below(MAX_LATENCY);
        tokio::time::sleep(Duration::from_millis(ms as u64)).await;
    }

    /// Lets `mishap` befall one of the first `requests` requests.
    pub fn place(&self, mishap: Mishap, requests: usize) {
        lock(&self.mishaps).insert(self.below(requests), mishap);
    }

    pub fn mishap_at(&self, request: usize) -> Option<Mishap> {
        lock(&self.mishaps).get(&request).copied()
    }
}
