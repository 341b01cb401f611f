//! Work that goes on beside the caller's, each piece on a thread and a runtime of its own.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::thread::JoinHandle;

use blindgate_base::failure::Halt;
use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::oneshot;

/// A run's futures are large, and a model may recurse.
const STACK: usize = 16 << 20;

/// How much may go on at once.
#[derive(Clone, Copy, Debug)]
pub struct Jobs(usize);

impl Jobs {
    pub const ONE: Self = Self(1);
    pub const TWO: Self = Self(2);

    pub fn get(self) -> usize {
        self.0
    }
}

impl std::str::FromStr for Jobs {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = text.parse().ok().filter(|count| (1..=64).contains(count));
        count.map(Self).ok_or("write a number from 1 to 64")
    }
}

/// Dropping it drops all work that is left, and waits until that has cleaned up.
pub struct Crew<T> {
    results: FuturesUnordered<oneshot::Receiver<Result<T, Halt>>>,
    threads: Vec<JoinHandle<()>>,
}

impl<T: Send + 'static> Crew<T> {
    pub fn new() -> Self {
        Self { results: FuturesUnordered::new(), threads: Vec::new() }
    }

    pub fn spawn(
        &mut self,
        work: impl AsyncFnOnce() -> Result<T, Halt> + Send + 'static,
    ) -> Result<(), Halt> {
        let cannot = |error| Halt::Machine(format!("cannot start a thread: {error}"));
        let (mut sender, receiver) = oneshot::channel();
        let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || {
            let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(async {
                    tokio::select! {
                        result = Box::pin(survive(work())) => Some(result),
                        () = sender.closed() => None,
                    }
                }),
                Err(error) => Some(Err(cannot(error))),
            };
            _ = result.map(|result| sender.send(result));
        });
        self.threads.push(thread.map_err(cannot)?);
        self.results.push(receiver);
        Ok(())
    }

    /// How many pieces have not yet given their result.
    pub fn busy(&self) -> usize {
        self.results.len()
    }

    /// The result of whichever piece ends first.
    pub async fn next(&mut self) -> Option<Result<T, Halt>> {
        let result = self.results.next().await?;
        Some(result.unwrap_or_else(|_| Err(Halt::Panic("a thread ended without a word".into()))))
    }
}

impl<T> Crew<T> {
    /// Drops the work that is left, and does not wait for it to clean up.
    pub fn dismiss(&mut self) {
        self.results = FuturesUnordered::new();
    }
}

impl<T> Drop for Crew<T> {
    fn drop(&mut self) {
        self.dismiss();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

/// A crew of bounded size, whose results come in the order in which the work was given.
pub struct Pool<T> {
    crew: Crew<(usize, T)>,
    jobs: Jobs,
    done: BTreeMap<usize, T>,
}

impl<T: Send + 'static> Pool<T> {
    pub fn new(jobs: Jobs) -> Self {
        Self { crew: Crew::new(), jobs, done: BTreeMap::new() }
    }

    /// Waits until there is room for `work`, and starts it.
    pub async fn add(
        &mut self,
        work: impl AsyncFnOnce() -> Result<T, Halt> + Send + 'static,
    ) -> Result<(), Halt> {
        self.wait_for(self.jobs.get() - 1).await?;
        let number = self.done.len() + self.crew.busy();
        self.crew.spawn(async move || Ok((number, work().await?)))
    }

    pub async fn finish(mut self) -> Result<Vec<T>, Halt> {
        self.wait_for(0).await?;
        Ok(self.done.into_values().collect())
    }

    async fn wait_for(&mut self, at_most: usize) -> Result<(), Halt> {
        while self.crew.busy() > at_most {
            self.done.extend(self.crew.next().await.transpose()?);
        }
        Ok(())
    }
}

/// Turns a panic of ours into a halt.
pub async fn survive<T>(work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Halt::Panic(text.unwrap_or("a panic").to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_halt_and_dropped_work_is_gone_when_the_drop_returns() {
        let (mut crew, held) = (Crew::<()>::new(), Arc::new(()));
        let theirs = held.clone();
        let endless = async move || {
            let _held = theirs;
            std::future::pending().await
        };
        crew.spawn(endless).unwrap();
        crew.spawn(async || panic!("on purpose")).unwrap();
        assert!(matches!(crew.next().await, Some(Err(Halt::Panic(text))) if text == "on purpose"));
        assert_eq!((crew.busy(), Arc::strong_count(&held)), (1, 2));
        drop(crew);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
