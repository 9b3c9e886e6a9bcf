//! Where executors come from. Threads, processes and pods differ only in their [`SchedulerBackend`].

mod processes;
mod threads;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_scheduler::{Demand, ExecutorId, Loss, NodeName, ZoneName};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};

use crate::Progress;
pub(crate) use processes::Processes;
pub(crate) use threads::Threads;

/// The variable that turns a program into an executor. [`Launcher::environment`] gives its value.
pub const EXECUTOR_ENV: &str = "FIRESTEEL_EXECUTOR";
/// The variable that holds an executor's key and certificates. [`Launcher::credentials`] gives its value.
pub const CREDENTIALS_ENV: &str = "FIRESTEEL_EXECUTOR_CREDENTIALS";
/// The variable that names the node on which an executor runs. Without it, the node is `localhost`.
pub const NODE_ENV: &str = "FIRESTEEL_NODE_NAME";
/// The variable that holds the IP address at which peers reach an executor. Without it, loopback is used.
pub const ADDRESS_ENV: &str = "FIRESTEEL_POD_IP";

/// Starts executors, keeps them at the number wanted, and tells the driver what became of them.
pub trait SchedulerBackend: Send {
    /// The address on which the driver listens for this backend's executors.
    fn driver_address(&self) -> IpAddr;

    /// Runs until the orders end, and then removes every executor that it started. An error fails the application,
    /// so it says what to change.
    fn run(self: Box<Self>, link: BackendLink) -> BoxFuture<'static, Result<(), String>>;
}

/// A backend's connection to the driver.
pub struct BackendLink {
    /// How to start an executor.
    pub launcher: Launcher,
    /// What is wanted now.
    pub wanted: watch::Receiver<Wanted>,
    /// How far the application has come.
    pub progress: watch::Receiver<Progress>,
    /// What to do. This closes when the driver stops.
    pub orders: mpsc::UnboundedReceiver<Order>,
    /// Where to report.
    pub reports: mpsc::UnboundedSender<Report>,
}

/// The executors that the driver wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// How many, counting those that are still starting.
    pub executors: u32,
    /// How many may be waiting to start at once, if there is a limit.
    pub most_pending: Option<u32>,
    /// The work that waits for them, and where it would rather run.
    pub demand: Demand,
    /// Executors that have been told to end and are draining. They do not count, so that their replacements can take over.
    pub leaving: Vec<ExecutorId>,
    /// Whether a job is waiting with no executor at all.
    pub starved: bool,
}

/// From the driver to its backend.
#[derive(Debug)]
pub enum Order {
    /// The driver has let an executor go, for this reason. It no longer counts as one of those wanted: end it.
    Remove(ExecutorId, Loss),
    /// The driver is about to publish output. Answer once it is certain whether this attempt is still the current one.
    Confirm(std::sync::mpsc::Sender<Result<(), String>>),
}

/// From a backend to the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// An executor has ended or vanished, whether or not it ever registered.
    Lost(ExecutorId, Loss),
    /// An executor that was drained and let go had been told to leave because it passed a limit of its own.
    Blamed(ExecutorId, Loss),
    /// The zone of every node that has one.
    Zones(BTreeMap<NodeName, ZoneName>),
}

/// What a process needs to become an executor of this driver. It must run the driver's own binary.
#[derive(Clone)]
pub struct Launcher {
    pub(crate) driver: SocketAddr,
    pub(crate) credentials: Arc<str>,
}

/// The value of [`EXECUTOR_ENV`], as JSON.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub driver: SocketAddr,
    pub executor: ExecutorId,
    pub name: String,
    /// A scratch folder that the backend has made, and will remove if the executor cannot.
    pub scratch: Option<PathBuf>,
}

impl Launcher {
    /// The value of [`EXECUTOR_ENV`] for one executor. `name` is what messages call it, such as `pod sales-exec-3`.
    pub fn environment(&self, executor: ExecutorId, name: &str) -> String {
        self.assignment(executor, name, None)
    }

    /// The value of [`CREDENTIALS_ENV`], which is the same for all executors and must be kept secret.
    pub fn credentials(&self) -> &str {
        &self.credentials
    }

    fn assignment(&self, executor: ExecutorId, name: &str, scratch: Option<PathBuf>) -> String {
        let assignment = Assignment { driver: self.driver, executor, name: name.to_owned(), scratch };
        // Only a path that is not UTF-8 could fail, and the executor then refuses the empty value by name.
        serde_json::to_string(&assignment).unwrap_or_default()
    }
}
