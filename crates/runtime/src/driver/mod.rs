//! The driver: one loop that feeds the scheduler and carries out its commands, and the handle through which a program's
//! threads reach that loop.

mod accumulators;
mod application;
mod backups;
mod crashes;
mod executors;
mod inbox;
mod jobs;
mod main_loop;
mod writes;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use firesteel_scheduler::{DatasetId, JobId, ShuffleId};
use firesteel_storage::files::{StoreSettings, unique_name};
use parking_lot::Mutex;

use crate::event::{Event, OperationId};
use crate::{BlobId, BlobRange, Job, JobHandle, Settings};
pub use accumulators::{AccumulatorId, AccumulatorUpdates};
pub use application::Application;
pub use inbox::Cancel;
pub(crate) use inbox::Inbox;
use inbox::{Message, Resource};
use writes::{Run, Writes};

/// A handle on a running driver, for front ends.
#[derive(Clone)]
pub struct Driver {
    shared: Arc<Handle>,
    run: Arc<Run>,
    /// The pool for jobs that name none.
    pool: Option<Arc<str>>,
}

struct Handle {
    inbox: Inbox,
    settings: Settings,
    jobs: AtomicU32,
    datasets: AtomicU32,
    shuffles: AtomicU32,
    operations: AtomicU32,
    /// Numbers blobs and accumulators.
    values: AtomicU64,
    writes: Writes,
}

impl Driver {
    fn new(inbox: Inbox, settings: Settings) -> Self {
        let (jobs, datasets, shuffles, operations, values, writes) = Default::default();
        let run = Arc::new(Run::new(settings.run_id.clone()));
        let shared = Arc::new(Handle { inbox, settings, jobs, datasets, shuffles, operations, values, writes });
        Self { shared, run, pool: None }
    }

    /// A handle for one of a server's clients. Its jobs get a fair share of the slots, and its writes are a new run, so
    /// they are never taken for those of another client, or of an earlier attempt.
    pub fn for_client(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), run: Arc::new(Run::new(None)), pool: Some(unique_name().into()) }
    }

    /// The application's settings.
    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Whether two handles are on one driver.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// A number for a new dataset.
    pub fn new_dataset(&self) -> DatasetId {
        DatasetId(self.shared.datasets.fetch_add(1, Relaxed))
    }

    /// A number for a new shuffle, whose map outputs are kept as long as the lease.
    pub fn new_shuffle(&self) -> (ShuffleId, Lease) {
        let shuffle = ShuffleId(self.shared.shuffles.fetch_add(1, Relaxed));
        (shuffle, self.lease(Resource::Shuffle(shuffle)))
    }

    /// Holds bytes for tasks to ask for, as long as the lease.
    pub fn new_blob(&self, bytes: Bytes) -> (BlobId, Lease) {
        let (blobs, lease) = self.new_blobs(vec![bytes]);
        (blobs.get(0), lease)
    }

    /// Like [`new_blob`](Self::new_blob), for any number under one lease.
    pub fn new_blobs(&self, contents: Vec<Bytes>) -> (BlobRange, Lease) {
        let blobs = self.hold(contents);
        (blobs, self.lease(Resource::Blobs(blobs)))
    }

    /// Like [`new_blob`](Self::new_blob), for bytes that executors keep too, as long as the lease.
    pub fn new_broadcast(&self, bytes: Bytes) -> (BlobId, Lease) {
        let blob = self.hold(vec![bytes]).get(0);
        (blob, self.lease(Resource::Broadcast(blob)))
    }

    fn hold(&self, contents: Vec<Bytes>) -> BlobRange {
        let count = contents.len();
        let blobs = BlobRange { first: self.shared.values.fetch_add(count as u64, Relaxed), count };
        self.shared.inbox.send(Message::Hold(blobs, contents));
        blobs
    }

    /// A new accumulator. What tasks add to it is entered in its updates, as long as those are held.
    pub fn new_accumulator(&self) -> (AccumulatorId, Arc<Mutex<AccumulatorUpdates>>) {
        let id = AccumulatorId(self.shared.values.fetch_add(1, Relaxed));
        let updates = Arc::default();
        self.shared.inbox.send(Message::OpenAccumulator(id, Arc::clone(&updates)));
        (id, updates)
    }

    /// Waits until the backend has confirmed that no other attempt at this program has taken over.
    pub fn confirm_in_charge(&self) -> Result<(), String> {
        let (reply, answer) = mpsc::channel();
        self.shared.inbox.send(Message::Confirm(reply));
        answer.recv().unwrap_or_else(|_| Err("the driver has stopped".into()))
    }

    /// Waits until the tasks that have been told to stop have done so, or for `limit`.
    fn wait_for_killed_tasks(&self, limit: Duration) {
        let (waiter, ended) = mpsc::channel();
        self.shared.inbox.send(Message::AwaitKilled(waiter));
        let _ = ended.recv_timeout(limit);
    }

    /// Changes how the driver and the executors reach object stores.
    pub fn configure_stores(&self, stores: StoreSettings) {
        firesteel_storage::files::configure(&stores);
        self.shared.inbox.send(Message::Stores(stores));
    }

    /// Tells the listeners that an operation begins.
    pub fn start_operation(&self, name: &str, text: &str) -> OperationId {
        let operation = OperationId(self.shared.operations.fetch_add(1, Relaxed));
        self.shared.inbox.send(Message::Announce(Event::OperationStart(operation, name.into(), text.into())));
        operation
    }

    /// Tells the listeners that an operation has ended.
    pub fn end_operation(&self, operation: OperationId, failure: Option<String>) {
        self.shared.inbox.send(Message::Announce(Event::OperationEnd(operation, failure)));
    }

    /// Tells the listeners that a setting has a new value, or none any more.
    pub fn announce_setting(&self, key: &str, value: Option<&str>) {
        self.shared.inbox.send(Message::Announce(Event::SettingChanged(key.into(), value.map(Into::into))));
    }

    /// Tells listeners of a cache that a front end keeps by its own means, such as in map outputs.
    pub fn announce_cache(&self, dataset: DatasetId, name: Arc<str>, partitions: u32) {
        self.shared.inbox.send(Message::Announce(Event::CacheUsed(dataset, name, partitions)));
    }

    /// Tells listeners that an executor holds a partition of such a cache, or with `None` that it no longer does.
    pub fn announce_cached(
        &self,
        executor: firesteel_scheduler::ExecutorId,
        dataset: DatasetId,
        partition: u32,
        block: Option<crate::event::CachedBlock>,
    ) {
        self.shared.inbox.send(Message::Announce(Event::CacheChanged(executor, dataset, partition, block)));
    }

    /// Starts a job.
    pub fn submit(&self, mut job: Job) -> JobHandle {
        job.pool = job.pool.or_else(|| self.pool.clone());
        let id = JobId(self.shared.jobs.fetch_add(1, Relaxed));
        let (sender, updates) = tokio::sync::mpsc::unbounded_channel();
        self.shared.inbox.send(Message::Submit(id, job, sender));
        JobHandle::new(id, self.clone(), updates)
    }

    /// Lets executors keep a dataset's partitions, as long as the lease.
    pub fn new_cache(&self, dataset: DatasetId) -> Lease {
        self.lease(Resource::Cache(dataset))
    }

    /// Cancels jobs.
    pub fn cancel(&self, which: Cancel) {
        self.shared.inbox.send(Message::Cancel(which));
    }

    fn lease(&self, resource: Resource) -> Lease {
        Lease { inbox: self.shared.inbox.clone(), resource }
    }
}

/// Keeps something alive on the driver or the executors, until it is dropped.
pub struct Lease {
    inbox: Inbox,
    resource: Resource,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.inbox.send(Message::Release(self.resource));
    }
}
