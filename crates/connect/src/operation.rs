//! One execution of a plan, and its responses.
//!
//! An operation outlives the stream that asked for it. It keeps each response until the client has released it, so a
//! client whose stream is cut attaches again and goes on after the last one that it got.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_sql::Cancellation;
use futures::Stream;
use parking_lot::{Condvar, Mutex};
use prost::Message;
use tokio::sync::Notify;
use tonic::Status;

use crate::failure::{Failure, Result};
use crate::proto::ExecutePlanResponse;
use crate::proto::execute_plan_response::{ResponseType, ResultComplete};

/// The query waits while this much has not been sent.
const MAX_UNSENT_BYTES: usize = 8 << 20;
/// What has been sent is kept up to this much, even for a client that never releases it.
const MAX_SENT_BYTES: usize = 64 << 20;
/// A client gives up on a stream that is silent for long, and so may a proxy.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub struct Operation {
    pub tags: Vec<String>,
    pub cancellation: Cancellation,
    is_reattachable: bool,
    /// A response with nothing but the ids that every one has.
    blank: ExecutePlanResponse,
    state: Mutex<State>,
    has_room: Condvar,
    has_news: Notify,
}

#[derive(Default)]
struct State {
    /// The responses from number `first` on. They are numbered from 1, and each has its number as its id.
    kept: VecDeque<ExecutePlanResponse>,
    /// How many are no longer kept.
    dropped: usize,
    /// How many the current stream has passed.
    sent: usize,
    outcome: Option<Result<(), Status>>,
    /// Counts the streams. Only the latest is served.
    attachments: u64,
    detached_since: Option<Instant>,
}

impl State {
    fn bytes_in<'r>(responses: impl Iterator<Item = &'r ExecutePlanResponse>) -> usize {
        responses.map(Message::encoded_len).sum()
    }

    fn drop_until(&mut self, number: usize) {
        let count = number.min(self.sent).saturating_sub(self.dropped);
        self.kept.drain(..count);
        self.dropped += count;
    }
}

/// The number of the last real response that a client has, given the id of its last of any kind.
fn number_in(response_id: &str) -> Result<usize> {
    let number = response_id.split('.').next().and_then(|number| number.parse().ok());
    number.ok_or_else(position_not_available)
}

fn position_not_available() -> Failure {
    Failure::of_class(
        "INVALID_CURSOR.POSITION_NOT_AVAILABLE",
        "HY109",
        "those responses are no longer kept; run the query again",
    )
}

impl Operation {
    pub fn new(blank: ExecutePlanResponse, tags: Vec<String>, is_reattachable: bool) -> Self {
        Self {
            tags,
            cancellation: Cancellation::default(),
            is_reattachable,
            blank,
            state: Mutex::default(),
            has_room: Condvar::new(),
            has_news: Notify::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.blank.operation_id
    }

    pub fn blank_response(&self) -> ExecutePlanResponse {
        self.blank.clone()
    }

    /// Adds a response. This blocks while the client is far behind.
    pub fn send(&self, response: ExecutePlanResponse) -> Result<()> {
        let mut state = self.state.lock();
        while State::bytes_in(state.kept.range(state.sent - state.dropped..)) > MAX_UNSENT_BYTES {
            self.cancellation.check()?;
            self.has_room.wait(&mut state);
        }
        self.push(&mut state, response);
        Ok(())
    }

    fn push(&self, state: &mut State, response: ExecutePlanResponse) {
        let response_id = (state.dropped + state.kept.len() + 1).to_string();
        state.kept.push_back(ExecutePlanResponse { response_id, ..response });
        self.has_news.notify_waiters();
    }

    pub fn finish(&self, outcome: Result<(), Status>) {
        let mut state = self.state.lock();
        // Some calls wait for exactly one response.
        if outcome.is_ok() && (self.is_reattachable || state.dropped + state.kept.len() == 0) {
            let response_type = Some(ResponseType::ResultComplete(ResultComplete {}));
            self.push(&mut state, ExecutePlanResponse { response_type, ..self.blank_response() });
        }
        state.outcome = Some(outcome);
        self.has_news.notify_waiters();
    }

    /// Stops the query, and says whether it was still running.
    pub fn cancel(&self) -> bool {
        // With the lock, the query cannot be between its check and its wait.
        let state = self.state.lock();
        self.cancellation.cancel();
        self.has_room.notify_all();
        state.outcome.is_none()
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().outcome.is_none()
    }

    /// Whether no client is going to read any more of it. One that can attach again has `patience` to do so.
    pub fn is_abandoned(&self, patience: Duration) -> bool {
        self.state.lock().detached_since.is_some_and(|since| !self.is_reattachable || since.elapsed() >= patience)
    }

    pub fn release_until(&self, response_id: &str) -> Result<()> {
        self.state.lock().drop_until(number_in(response_id)?);
        Ok(())
    }

    /// The responses after the one with an id, or all of them. Any earlier stream ends.
    pub fn attach(
        self: &Arc<Self>,
        last_response_id: Option<&str>,
    ) -> Result<impl Stream<Item = Result<ExecutePlanResponse, Status>> + use<>> {
        let position = last_response_id.map_or(Ok(0), number_in)?;
        let mut state = self.state.lock();
        if !(state.dropped..=state.dropped + state.kept.len()).contains(&position) {
            return Err(position_not_available());
        }
        state.sent = position;
        state.attachments += 1;
        state.detached_since = None;
        self.has_news.notify_waiters();
        let reader = Reader { operation: Arc::clone(self), attachment: state.attachments, heartbeats: 0 };
        Ok(futures::stream::unfold(Some(reader), async |reader| {
            let mut reader = reader?;
            let item = reader.next().await?;
            let rest = item.is_ok().then_some(reader);
            Some((item, rest))
        }))
    }
}

/// One stream of an operation's responses.
struct Reader {
    operation: Arc<Operation>,
    attachment: u64,
    heartbeats: u64,
}

enum Polled {
    Response(Box<ExecutePlanResponse>),
    Failed(Status),
    End,
    /// There is nothing after this many responses yet.
    Pending(usize),
}

impl Reader {
    async fn next(&mut self) -> Option<Result<ExecutePlanResponse, Status>> {
        loop {
            let news = self.operation.has_news.notified();
            let sent = match self.poll() {
                Polled::Response(response) => return Some(Ok(*response)),
                Polled::Failed(status) => return Some(Err(status)),
                Polled::End => return None,
                Polled::Pending(sent) => sent,
            };
            // A client that has had no response yet takes an unknown operation for one that never arrived, and sends
            // its plan again. After a restart, that would repeat a write.
            let is_first = self.operation.is_reattachable && sent == 0 && self.heartbeats == 0;
            if is_first || tokio::time::timeout(HEARTBEAT, news).await.is_err() {
                self.heartbeats += 1;
                let response_id = format!("{sent}.{}.{}", self.attachment, self.heartbeats);
                return Some(Ok(ExecutePlanResponse { response_id, ..self.operation.blank_response() }));
            }
        }
    }

    fn poll(&self) -> Polled {
        let operation = &*self.operation;
        let mut state = operation.state.lock();
        if state.attachments != self.attachment {
            let message = "another stream has attached to this operation";
            return Polled::Failed(Failure::of_class("INVALID_CURSOR.DISCONNECTED", "HY109", message).into());
        }
        let Some(response) = state.kept.get(state.sent - state.dropped).cloned() else {
            return match &state.outcome {
                Some(Ok(())) => Polled::End,
                Some(Err(status)) => Polled::Failed(status.clone()),
                None => Polled::Pending(state.sent),
            };
        };
        state.sent += 1;
        let allowance = if operation.is_reattachable { MAX_SENT_BYTES } else { 0 };
        while State::bytes_in(state.kept.range(..state.sent - state.dropped)) > allowance {
            let oldest = state.dropped + 1;
            state.drop_until(oldest);
        }
        operation.has_room.notify_all();
        Polled::Response(Box::new(response))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut state = self.operation.state.lock();
        if state.attachments == self.attachment {
            state.detached_since = Some(Instant::now());
            drop(state);
            if !self.operation.is_reattachable {
                self.operation.cancel();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    fn operation(is_reattachable: bool, responses: usize) -> Arc<Operation> {
        let operation = Arc::new(Operation::new(ExecutePlanResponse::default(), Vec::new(), is_reattachable));
        (0..responses).for_each(|_| operation.send(operation.blank_response()).unwrap());
        operation
    }

    async fn ids(operation: &Arc<Operation>, after: Option<&str>, count: usize) -> Vec<String> {
        operation.attach(after).unwrap().take(count).map(|response| response.unwrap().response_id).collect().await
    }

    #[tokio::test]
    async fn a_new_stream_goes_on_after_the_last_response_that_arrived() {
        let operation = operation(true, 3);
        assert_eq!(ids(&operation, None, 3).await, ["1", "2", "3"]);
        assert!(operation.cancellation.check().is_ok());
        operation.release_until("1").unwrap();
        operation.finish(Ok(()));
        assert_eq!(ids(&operation, Some("1"), 9).await, ["2", "3", "4"]);
        assert_eq!(operation.attach(None).err().unwrap().class.unwrap().0, "INVALID_CURSOR.POSITION_NOT_AVAILABLE");
    }

    #[tokio::test]
    async fn a_client_hears_at_once_that_its_plan_has_arrived() {
        let operation = operation(true, 0);
        let first = ids(&operation, None, 1).await;
        operation.finish(Ok(()));
        assert_eq!(ids(&operation, Some(&first[0]), 9).await, ["1"]);
    }

    #[tokio::test]
    async fn a_query_that_cannot_be_attached_to_again_ends_with_its_stream() {
        let operation = operation(false, 1);
        assert_eq!(ids(&operation, None, 1).await, ["1"]);
        assert!(operation.cancellation.check().is_err());
        assert!(operation.is_abandoned(Duration::MAX));
    }
}
