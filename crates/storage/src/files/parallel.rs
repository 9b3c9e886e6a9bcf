//! Makes many calls to a file system at once. In an object store, each is a slow request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::ScopedJoinHandle;

use super::FileSystem;
use crate::Result;

/// Runs `step` on as many items at once as suits `files`. Of several errors, it gives the earliest item's.
pub fn in_parallel<T: Sync, R: Send>(
    files: &dyn FileSystem,
    items: &[T],
    step: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    on_threads(files.concurrency(), items, step)
}

/// Each thread takes the next item that is free, until its own first error.
pub(crate) fn on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    step: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.len() < 2 || threads < 2 {
        return items.iter().map(step).collect();
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done: Vec<(usize, Result<R>)> = Vec::new();
        while done.last().is_none_or(|(_, outcome)| outcome.is_ok()) {
            let at = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(at) else { break };
            done.push((at, step(item)));
        }
        done
    };
    let mut done: Vec<_> = std::thread::scope(|scope| {
        // A pod may have a limit on threads. Those that have started then take the rest of the items.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let workers: Vec<_> = (1..threads.min(items.len())).map_while(start).collect();
        work().into_iter().chain(workers.into_iter().flat_map(joined)).collect()
    });
    done.sort_unstable_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Makes two calls whose order does not matter. In an object store they are made at once.
pub(crate) fn both<A, B: Send>(
    files: &dyn FileSystem,
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if !files.is_remote() {
        return (first(), second());
    }
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), joined(second))
    })
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order_and_the_earliest_error_is_given() {
        let items: Vec<u32> = (0..500).collect();
        let below =
            |bound| move |&item: &u32| if item < bound { Ok(item) } else { Err(Error::Refused(item.to_string())) };

        assert_eq!(on_threads(7, &items, below(500)).unwrap(), items);
        assert_eq!(on_threads(7, &items, below(123)).unwrap_err().to_string(), "123");
    }
}
