//! The driver: one loop that feeds the scheduler and carries out its commands, and the handle through which a program's
//! threads reach that loop.

mod application;
mod crashes;
mod executors;
mod inbox;
mod jobs;
mod main_loop;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use firesteel_scheduler::{DatasetId, JobId, ShuffleId};

use crate::{BlobId, Job, JobHandle, Settings};
pub use application::Application;
pub use inbox::Cancel;
pub(crate) use inbox::Inbox;
use inbox::{Message, Resource};

/// A handle on a running driver, for front ends.
#[derive(Clone)]
pub struct Driver(Arc<Handle>);

struct Handle {
    inbox: Inbox,
    settings: Settings,
    jobs: AtomicU32,
    datasets: AtomicU32,
    shuffles: AtomicU32,
    blobs: AtomicU64,
}

impl Driver {
    fn new(inbox: Inbox, settings: Settings) -> Self {
        let [jobs, datasets, shuffles] = Default::default();
        Self(Arc::new(Handle { inbox, settings, jobs, datasets, shuffles, blobs: AtomicU64::new(0) }))
    }

    /// The application's settings.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Whether two handles are on one driver.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// A number for a new dataset.
    pub fn new_dataset(&self) -> DatasetId {
        DatasetId(self.0.datasets.fetch_add(1, Relaxed))
    }

    /// A number for a new shuffle, whose map outputs are kept as long as the lease.
    pub fn new_shuffle(&self) -> (ShuffleId, Lease) {
        let shuffle = ShuffleId(self.0.shuffles.fetch_add(1, Relaxed));
        (shuffle, self.lease(Resource::Shuffle(shuffle)))
    }

    /// Holds bytes for tasks to ask for, as long as the lease.
    pub fn new_blob(&self, bytes: Bytes) -> (BlobId, Lease) {
        let blob = BlobId(self.0.blobs.fetch_add(1, Relaxed));
        self.0.inbox.send(Message::Hold(blob, bytes));
        (blob, self.lease(Resource::Blob(blob)))
    }

    /// Starts a job.
    pub fn submit(&self, job: Job) -> JobHandle {
        let (sender, updates) = mpsc::channel();
        self.0.inbox.send(Message::Submit(JobId(self.0.jobs.fetch_add(1, Relaxed)), job, sender));
        JobHandle { updates }
    }

    /// Lets executors keep a dataset's partitions, as long as the lease.
    pub fn new_cache(&self, dataset: DatasetId) -> Lease {
        self.lease(Resource::Cache(dataset))
    }

    /// Cancels jobs.
    pub fn cancel(&self, which: Cancel) {
        self.0.inbox.send(Message::Cancel(which));
    }

    fn lease(&self, resource: Resource) -> Lease {
        Lease { inbox: self.0.inbox.clone(), resource }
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
