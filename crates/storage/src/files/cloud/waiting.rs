//! Lets a task that is killed stop waiting for a store.

use std::cell::RefCell;
use std::io;

use tokio_util::sync::CancellationToken;

use crate::block_on;

thread_local! {
    static STOP: RefCell<Option<CancellationToken>> = const { RefCell::new(None) };
}

/// From now on, this thread's downloads and uploads fail once `stop` is cancelled, and their requests end.
pub fn stop_transfers_on(stop: Option<CancellationToken>) {
    STOP.set(stop);
}

pub fn wait<T>(transfer: impl Future<Output = T>) -> io::Result<T> {
    match STOP.with_borrow(Clone::clone) {
        Some(stop) => block_on(stop.run_until_cancelled(transfer)).ok_or_else(stopped),
        None => Ok(block_on(transfer)),
    }
}

pub fn stopped() -> io::Error {
    io::Error::other("the transfer was stopped")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_for_an_answer_that_never_comes_can_be_stopped() {
        let stop = CancellationToken::new();
        stop_transfers_on(Some(stop.clone()));

        let outcome = wait(async {
            std::thread::spawn(move || stop.cancel());
            std::future::pending::<()>().await
        });

        stop_transfers_on(None);
        assert_eq!(outcome.unwrap_err().to_string(), stopped().to_string());
    }
}
