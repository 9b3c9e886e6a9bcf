//! The queue into the driver's loop.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc as blocking};

use bytes::Bytes;
use firesteel_scheduler::{DatasetId, ExecutorId, JobId, ShuffleId};
use firesteel_storage::files::StoreSettings;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::event::Event;
use crate::job::JobUpdate;
use crate::protocol::{Hello, ToDriver, ToExecutor};
use crate::transport::{Arrival, Link, Outgoing};
use crate::{AccumulatorId, AccumulatorUpdates, BlobId, BlobRange, Job};

#[derive(Clone, Copy)]
pub enum Resource {
    Shuffle(ShuffleId),
    Cache(DatasetId),
    Blobs(BlobRange),
    Broadcast(BlobId),
}

/// Which jobs to cancel.
pub enum Cancel {
    /// One job.
    Job(JobId),
    /// Those of a group.
    Group {
        /// The group.
        group: Arc<str>,
        /// Whether jobs that join it later are cancelled too.
        future_jobs: bool,
    },
    /// All that are active.
    All,
}

pub enum Message {
    Submit(JobId, Job, mpsc::UnboundedSender<JobUpdate>),
    Cancel(Cancel),
    Announce(Event),
    Hold(BlobRange, Vec<Bytes>),
    Release(Resource),
    OpenAccumulator(AccumulatorId, Arc<Mutex<AccumulatorUpdates>>),
    Confirm(blocking::Sender<Result<(), String>>),
    /// Nothing is sent to it. It is dropped when the tasks that have been killed so far have ended.
    AwaitKilled(blocking::Sender<()>),
    Stores(StoreSettings),
    Attached(Hello, Connection),
    From(ExecutorId, ToDriver),
    Detached(ExecutorId),
    Stop,
}

/// The driver's hold on an executor's link. Dropping it hangs up.
pub struct Connection {
    pub outgoing: Outgoing<ToExecutor>,
    /// Set whenever anything arrives, without waiting for the loop.
    pub heard: Arc<AtomicBool>,
    _hang_up: oneshot::Sender<()>,
}

#[derive(Clone)]
pub struct Inbox(mpsc::UnboundedSender<Message>);

impl Inbox {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Once the driver has stopped, the message is dropped, and with it whatever channel awaited a reply.
    pub(super) fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }

    /// Passes on what an executor says, until either side hangs up.
    pub async fn serve_executor(self, mut link: Link<ToExecutor, ToDriver>) {
        let Some(Arrival::Message(ToDriver::Hello(hello))) = link.incoming.recv().await else { return };
        let executor = hello.executor;
        let heard = Arc::new(AtomicBool::new(true));
        let (hang_up, mut hung_up) = oneshot::channel();
        let connection = Connection { outgoing: link.outgoing, heard: Arc::clone(&heard), _hang_up: hang_up };
        self.send(Message::Attached(hello, connection));
        loop {
            let arrival = tokio::select! {
                biased;
                _ = &mut hung_up => return,
                arrival = link.incoming.recv() => arrival,
            };
            match arrival {
                Some(Arrival::Message(ToDriver::Heartbeat) | Arrival::Piece) => {}
                Some(Arrival::Message(message)) => self.send(Message::From(executor, message)),
                Some(Arrival::Broken(cause)) => {
                    tracing::info!("the connection to executor {executor} broke: {cause}");
                    return self.send(Message::Detached(executor));
                }
                None => return self.send(Message::Detached(executor)),
            }
            heard.store(true, Relaxed);
        }
    }
}
