//! Lets a task go on to its next file while the ends of its earlier ones are still being sent.

use std::collections::VecDeque;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::waiting::wait;
use crate::error::Context;
use crate::files::OpenUpload;
use crate::{MemoryBudget, Reservation, Result, block_on};

const MAX_FILES: usize = 64;
const MAX_BYTES: usize = 32 << 20;
/// How long a task that has failed waits to learn the ids of the uploads that it must abort.
const CLEAN_UP: Duration = Duration::from_secs(2);

/// Files that are being finished in the background. If this is dropped, they are given up.
pub struct Uploads {
    sending: VecDeque<Sending>,
    sent: Vec<OpenUpload>,
    memory: Reservation,
    max_bytes: usize,
    stop: CancellationToken,
}

struct Sending {
    path: String,
    bytes: usize,
    outcome: AbortOnDropHandle<Result<Option<OpenUpload>>>,
}

impl Uploads {
    /// A file whose bytes the budget has no room for is waited for.
    pub fn new(budget: &MemoryBudget) -> Self {
        let (sending, sent, stop) = Default::default();
        Self { sending, sent, memory: budget.reserve(), max_bytes: MAX_BYTES.min(budget.total() / 8), stop }
    }

    /// Starts `send`, which holds so many `bytes`, and ends when its token is cancelled. Fails if an earlier one has.
    pub(super) fn start<F>(
        &mut self,
        path: String,
        bytes: usize,
        send: impl FnOnce(CancellationToken) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<Option<OpenUpload>>> + Send + 'static,
    {
        let outcome = super::start(send(self.stop.clone())).context("write", &path)?;
        self.sending.push_back(Sending { path, bytes, outcome });
        loop {
            let bytes = self.sending.iter().map(|file| file.bytes).sum();
            let has_room = self.sending.len() < MAX_FILES && bytes <= self.max_bytes && self.memory.try_work(bytes);
            if has_room && !self.sending.front().is_some_and(|first| first.outcome.is_finished()) {
                return Ok(());
            }
            self.wait_for_first()?;
        }
    }

    fn wait_for_first(&mut self) -> Result<()> {
        let Some(Sending { path, outcome, .. }) = self.sending.front_mut() else { return Ok(()) };
        let ended = wait(outcome).context("write", &path)?.context("write", &path);
        self.sending.pop_front();
        self.sent.extend(ended??);
        Ok(())
    }

    /// Waits for all the files, and gives the uploads of the drafts among them, in order.
    pub fn finish(mut self) -> Result<Vec<OpenUpload>> {
        while !self.sending.is_empty() {
            self.wait_for_first()?;
        }
        Ok(std::mem::take(&mut self.sent))
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        self.stop.cancel();
        if self.sending.is_empty() {
            return;
        }
        // An upload that is opened after the driver has swept up would be left for a later write.
        let all = futures::future::join_all(self.sending.drain(..).map(|file| file.outcome));
        if let Ok(ended) = super::start(async { drop(tokio::time::timeout(CLEAN_UP, all).await) }) {
            let _ = block_on(ended);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::Barrier;

    use super::*;
    use crate::Error;

    fn upload(bytes: u64) -> Result<Option<OpenUpload>> {
        Ok(Some(OpenUpload { id: String::new(), parts: Vec::new(), bytes }))
    }

    #[test]
    fn files_are_sent_at_once_and_given_in_order() {
        let mut uploads = Uploads::new(&MemoryBudget::new(1000));
        let all_started = Arc::new(Barrier::new(10));

        for number in 0..10 {
            let all_started = Arc::clone(&all_started);
            let send = async move {
                tokio::time::timeout(Duration::from_secs(60), all_started.wait()).await.unwrap();
                upload(number)
            };
            uploads.start("file".into(), 10, |_| send).unwrap();
        }

        assert!(uploads.finish().unwrap().iter().map(|upload| upload.bytes).eq(0..10));
    }

    #[test]
    fn a_file_that_the_budget_has_no_room_for_is_waited_for() {
        let mut uploads = Uploads::new(&MemoryBudget::new(0));

        uploads.start("file".into(), 10, |_| async { upload(1) }).unwrap();

        assert_eq!((uploads.sending.len(), uploads.sent.len()), (0, 1));
    }

    #[test]
    fn one_failure_fails_the_whole_and_stops_the_other_files() {
        let budget = MemoryBudget::new(1000);
        let mut uploads = Uploads::new(&budget);
        let other_started = CancellationToken::new();
        let (report, stopped) = std::sync::mpsc::channel();
        let failing = other_started.clone().cancelled_owned();
        let fail = |_| async {
            failing.await;
            Err(Error::Refused("denied".into()))
        };
        uploads.start("first".into(), 10, fail).unwrap();
        let hang = |stop: CancellationToken| async move {
            stop.cancelled().await;
            report.send(()).unwrap();
            upload(1)
        };
        uploads.start("second".into(), 10, hang).unwrap();
        other_started.cancel();

        assert_eq!(uploads.finish().unwrap_err().to_string(), "denied");

        assert_eq!((stopped.recv_timeout(Duration::from_secs(60)), budget.free()), (Ok(()), 1000));
    }
}
