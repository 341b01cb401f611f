//! Watches calls into the model for what its interpreter cannot count.
//!
//! The interpreter counts the turns of loops. But one operation, such as `x * x` on a huge number, can
//! take any time and any memory, and nothing can interrupt it. So each call runs inside [`watched`],
//! and another thread asks a [`Watchdog`] whether one has gone on for too long.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::failure::lock;

/// The processor time that the process may use while one call goes on.
const MAX_TIME: Duration = Duration::from_secs(5);
/// How much the process may grow while one call goes on.
const MAX_GROWTH: usize = 256 << 20;

static THREADS: Mutex<Vec<Weak<Calls>>> = Mutex::new(Vec::new());
static IS_CANCELLED: AtomicBool = AtomicBool::new(false);

/// The calls of one thread.
#[derive(Default)]
struct Calls {
    /// How many have begun.
    begun: AtomicUsize,
    /// The line of the model for the one that is going on. Lines count from 1, so 0 is none.
    line: AtomicUsize,
    /// The model's file that has this line.
    file: Mutex<String>,
}

thread_local! {
    static CALLS: Arc<Calls> = {
        let calls = Arc::default();
        lock(&THREADS).push(Arc::downgrade(&calls));
        calls
    };
}

/// Ends a call, also when it panics.
struct Call;

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.with(|calls| calls.line.store(0, Relaxed));
    }
}

/// Runs `work`, a call of the function at `line` of the model's `file`.
pub fn watched<T>(file: &str, line: usize, work: impl FnOnce() -> T) -> T {
    CALLS.with(|calls| {
        file.clone_into(&mut lock(&calls.file));
        calls.begun.fetch_add(1, Relaxed);
        calls.line.store(line, Relaxed);
    });
    let _call = Call;
    work()
}

/// Tells every model in this process to stop, since its result is no longer wanted.
pub fn cancel() {
    IS_CANCELLED.store(true, Relaxed);
}

pub fn is_cancelled() -> bool {
    IS_CANCELLED.load(Relaxed)
}

/// Remembers when it first saw each of the calls that are going on.
#[derive(Default)]
pub struct Watchdog(Vec<Sighting>);

struct Sighting {
    thread: Arc<Calls>,
    call: usize,
    time: Duration,
    memory: usize,
}

/// A call that has gone past a limit.
pub struct Runaway {
    /// As an editor names it, such as `model.star:12`.
    pub place: String,
    pub problem: String,
}

impl Watchdog {
    /// Looks at the calls. It must be asked every few milliseconds, since memory fills fast.
    pub fn look(&mut self) -> Option<Runaway> {
        self.0.retain(|it| it.thread.begun.load(Relaxed) == it.call && it.thread.is_busy());
        let mut threads = lock(&THREADS);
        threads.retain(|it| it.strong_count() > 0);
        let busy: Vec<_> =
            threads.iter().filter_map(Weak::upgrade).filter(|it| it.is_busy()).collect();
        if busy.is_empty() {
            return None;
        }
        let (time, memory) = (processor_time(), resident_memory());
        for thread in busy {
            if !self.0.iter().any(|it| Arc::ptr_eq(&it.thread, &thread)) {
                self.0.push(Sighting { call: thread.begun.load(Relaxed), thread, time, memory });
            }
        }
        self.0.iter().find_map(|it| {
            let problem = if time > it.time + MAX_TIME {
                format!("one call of the model took more than {MAX_TIME:?}")
            } else if memory > it.memory + MAX_GROWTH {
                format!("one call of the model took more than {} MiB", MAX_GROWTH >> 20)
            } else {
                return None;
            };
            let place = format!("{}:{}", lock(&it.thread.file), it.thread.line.load(Relaxed));
            Some(Runaway { place, problem })
        })
    }
}

impl Calls {
    fn is_busy(&self) -> bool {
        self.line.load(Relaxed) > 0
    }
}

/// Unlike the time of day, this does not run on while the machine is busy with other work.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// In bytes. Only Linux tells it, so elsewhere only the time is limited.
fn resident_memory() -> usize {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes.split(' ').nth(1).and_then(|it| it.parse::<usize>().ok());
    pages.unwrap_or(0) * rustix::param::page_size()
}
