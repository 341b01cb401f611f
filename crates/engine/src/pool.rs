//! Work that goes on beside the caller's, on whatever the host starts it on.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use blindgate_base::failure::Halt;
use blindgate_driver::host::{Host, Task};
use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::oneshot;

use crate::jobs::Jobs;

/// Pieces of work in progress. Dropping it cancels those that are left, and waits until they have
/// cleaned up.
pub struct Tasks<T> {
    host: Arc<dyn Host>,
    results: FuturesUnordered<oneshot::Receiver<Result<T, Halt>>>,
    started: Vec<Box<dyn Task>>,
}

impl<T: Send + 'static> Tasks<T> {
    pub fn new(host: &Arc<dyn Host>) -> Self {
        Self { host: host.clone(), results: FuturesUnordered::new(), started: Vec::new() }
    }

    pub fn spawn(
        &mut self,
        work: impl AsyncFnOnce() -> Result<T, Halt> + Send + 'static,
    ) -> Result<(), Halt> {
        let (mut sender, receiver) = oneshot::channel();
        let until_cancelled = move || {
            async move {
                let result = tokio::select! {
                    biased;
                    () = sender.closed() => return,
                    result = Box::pin(survive(work())) => result,
                };
                _ = sender.send(result);
            }
            .boxed_local()
        };
        let task = self.host.spawn(Box::new(until_cancelled));
        self.started
            .push(task.map_err(|error| Halt::Machine(format!("cannot start a thread: {error}")))?);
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

impl<T> Tasks<T> {
    /// Drops the work that is left, and does not wait for it to clean up.
    pub fn cancel(&mut self) {
        self.results = FuturesUnordered::new();
    }
}

impl<T> Drop for Tasks<T> {
    fn drop(&mut self) {
        self.cancel();
        self.started.drain(..).for_each(Task::finish);
    }
}

/// A bounded number of tasks at a time, whose results come in the order in which the work was given.
pub struct Pool<T> {
    tasks: Tasks<(usize, T)>,
    jobs: Jobs,
    done: BTreeMap<usize, T>,
}

impl<T: Send + 'static> Pool<T> {
    pub fn new(host: &Arc<dyn Host>, jobs: Jobs) -> Self {
        Self { tasks: Tasks::new(host), jobs, done: BTreeMap::new() }
    }

    /// Waits until there is room for `work`, and starts it.
    pub async fn add(
        &mut self,
        work: impl AsyncFnOnce() -> Result<T, Halt> + Send + 'static,
    ) -> Result<(), Halt> {
        self.wait_for(self.jobs.get() - 1).await?;
        let number = self.done.len() + self.tasks.busy();
        self.tasks.spawn(async move || Ok((number, work().await?)))
    }

    pub async fn finish(mut self) -> Result<Vec<T>, Halt> {
        self.wait_for(0).await?;
        Ok(self.done.into_values().collect())
    }

    async fn wait_for(&mut self, at_most: usize) -> Result<(), Halt> {
        while self.tasks.busy() > at_most {
            self.done.extend(self.tasks.next().await.transpose()?);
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
    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_halt_and_dropped_work_is_gone_when_the_drop_returns() {
        let (mut tasks, held) = (Tasks::<()>::new(&blindgate_driver::host::system()), Arc::new(()));
        let theirs = held.clone();
        let endless = async move || {
            let _held = theirs;
            std::future::pending().await
        };
        tasks.spawn(endless).unwrap();
        tasks.spawn(async || panic!("on purpose")).unwrap();
        assert!(matches!(tasks.next().await, Some(Err(Halt::Panic(text))) if text == "on purpose"));
        assert_eq!((tasks.busy(), Arc::strong_count(&held)), (1, 2));
        drop(tasks);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
