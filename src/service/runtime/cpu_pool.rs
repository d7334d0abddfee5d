//! Runs long computations off the threads that answer requests, a few at a time to bound their memory.

use std::sync::LazyLock;

use tokio::{
    sync::Semaphore,
    task::{JoinError, JoinHandle},
};

/// Work waits only behind work of its own kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// A caller's model or tool call is held up until it is done.
    Decision,
    Other,
}

const LARGE_INPUT: usize = 64 << 10;

impl Work {
    /// Does the work at once if its input has few `bytes`.
    pub async fn offload_if_large<T: Send + 'static>(
        self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if bytes > LARGE_INPUT { self.offload(work).await } else { work() }
    }

    pub async fn offload<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> T {
        static TURNS: LazyLock<[Semaphore; 2]> = LazyLock::new(|| {
            let cores = std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
            [cores; 2].map(Semaphore::new)
        });
        let turn = TURNS[self as usize].acquire().await;
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        finished(working).await
    }
}

/// For all that no decision waits for.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    Work::Other.offload(work).await
}

/// Awaits a task. One that was cancelled by shutdown never answers.
pub(crate) async fn finished<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}
