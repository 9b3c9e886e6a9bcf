//! Stops a script from another thread.

use std::sync::Arc;

use firesteel_runtime::Error;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Cancels a [session](crate::Session)'s script from any thread.
#[derive(Clone, Default)]
pub struct Canceller {
    latest_script: Arc<Mutex<Cancellation>>,
}

impl Canceller {
    /// Stops the session's latest script: its running jobs, its later stages and statements, and the reading of its
    /// rows. These fail with an error that [is cancelled](Error::is_cancelled). A write that is already being published
    /// is finished, and any other leaves nothing behind. Scripts that start later are not affected.
    pub fn cancel(&self) {
        self.latest_script.lock().cancel();
    }

    /// The cancellation of a script that starts now.
    pub(crate) fn start_script(&self) -> Cancellation {
        let cancellation = Cancellation::default();
        *self.latest_script.lock() = cancellation.clone();
        cancellation
    }
}

/// Whether one script or command has been cancelled.
#[derive(Clone, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Stops it, as [`Canceller::cancel`] does.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Fails if it has been cancelled.
    pub fn check(&self) -> Result<(), Error> {
        if self.0.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    /// Blocks until `work` ends. If the script is cancelled first, `work` is dropped, and that cancels its jobs.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        self.check()?;
        firesteel_storage::block_on(self.0.run_until_cancelled(work)).ok_or_else(cancelled)
    }
}

fn cancelled() -> Error {
    firesteel_runtime::cancelled("the statement was asked to stop")
}
