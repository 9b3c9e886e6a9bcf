//! The executor: takes orders from its driver, runs tasks on its own threads, and keeps their outputs.

mod accumulators;
mod broadcasts;
mod cache;
mod copies;
mod ordered_reader;
mod peak_memory;
mod pool;
mod process;
mod shuffle_reader;
mod shuffle_writer;
mod store;
mod task;
mod unwinding;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use firesteel_scheduler::{ExecutorId, NodeName, TaskId};
use firesteel_storage::{MemoryBudget, Scratch};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use crate::Settings;
use crate::map_table::RecentTables;
use crate::protocol::{Answer, Fetch, Hello, PayloadKey, Peer, Question, ToDriver, ToExecutor};
use crate::transport::{Allowance, Arrival, Fetched, Link, Outgoing, Peers, Unreadable};
pub use accumulators::accumulate;
pub use broadcasts::BroadcastSource;
use broadcasts::Broadcasts;
pub use cache::StorageLevel;
use peak_memory::PeakMemory;
use pool::{Assignment, Pool, Stage};
pub(crate) use process::from_json;
pub use process::serve_if_executor;
pub use shuffle_reader::ShuffleReader;
pub use shuffle_writer::ShuffleWriter;
pub(crate) use store::{OutputStore, StoredPiece, StoredPieces};
pub use task::{Task, TaskError, TaskResult};
pub use unwinding::{Panic, abort_task, catch_panic};

/// What an executor has before it meets its driver.
pub(crate) struct Setup {
    hello: Hello,
    store: Arc<OutputStore>,
    peers: Option<Peers>,
    scratch: Option<Scratch>,
    /// Cancelled when the process is asked to end in its own time.
    leave: CancellationToken,
}

impl Setup {
    /// For an executor that has no peers.
    pub fn alone(hello: Hello) -> Self {
        Self { hello, store: Arc::default(), peers: None, scratch: None, leave: CancellationToken::new() }
    }
}

/// What an executor's tasks share.
struct Shared {
    id: ExecutorId,
    node: NodeName,
    settings: Settings,
    scratch: Scratch,
    budget: MemoryBudget,
    store: Arc<OutputStore>,
    backup_folder: Option<String>,
    broadcasts: Broadcasts,
    peers: Option<Peers>,
    runtime: tokio::runtime::Handle,
    driver: Outgoing<ToDriver>,
    /// Each running task's kill switch.
    running: Mutex<HashMap<TaskId, CancellationToken>>,
    peak_memory: PeakMemory,
    last_question: AtomicU64,
    unanswered: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

impl Shared {
    async fn fetch<T>(
        &self,
        peer: Peer,
        fetch: &Fetch,
        allowance: &Allowance,
        sink: &tokio::sync::mpsc::Sender<T>,
        wrap: impl Fn(Fetched) -> T,
    ) -> Result<(), Unreadable> {
        let peers = self.peers.as_ref().ok_or_else(|| Unreadable(0, "this executor has no peers".into()))?;
        peers.fetch(peer, fetch, self.settings.network_timeout, allowance, sink, wrap).await
    }

    fn report_memory(&self) {
        if let Some(bytes) = self.peak_memory.risen() {
            self.driver.send(ToDriver::PeakMemory(bytes));
        }
    }

    fn ask(&self, question: Question) -> oneshot::Receiver<Answer> {
        let number = self.last_question.fetch_add(1, Relaxed);
        let (answered, answer) = oneshot::channel();
        self.unanswered.lock().insert(number, answered);
        self.driver.send(ToDriver::Ask(number, question));
        answer
    }
}

struct Executor {
    shared: Arc<Shared>,
    pool: Pool,
    stages: HashMap<PayloadKey, Arc<Stage>>,
    tables: RecentTables,
}

/// Serves the driver at the other end of `link` until it says goodbye. Dropping the future ends the executor too.
pub(crate) async fn serve(mut link: Link<ToDriver, ToExecutor>, setup: Setup) -> Result<(), String> {
    let id = setup.hello.executor;
    let node = setup.hello.node.clone();
    link.outgoing.send(ToDriver::Hello(setup.hello));
    // A driver that finishes while this executor is joining may hang up without a word.
    let Ok(ToExecutor::Welcome(welcome)) = next(&mut link.incoming).await else { return Ok(()) };
    let settings = Settings::new(welcome.settings, welcome.in_cluster).map_err(|error| error.to_string())?;
    crate::log::install(&settings);
    let is_in_driver = setup.peers.is_none();
    if !is_in_driver {
        firesteel_storage::files::configure(&welcome.stores);
    }
    let scratch = match setup.scratch {
        Some(scratch) => Ok((scratch, None)),
        None if is_in_driver => {
            Scratch::create_with_sweeper(&settings.local_dir).map(|(scratch, sweeper)| (scratch, Some(sweeper)))
        }
        None => Scratch::create(&settings.local_dir).map(|scratch| (scratch, None)),
    };
    let (scratch, _sweeper) = scratch.map_err(|error| error.to_string())?;
    let mut heartbeat = tokio::time::interval(settings.heartbeat);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let shared = Arc::new(Shared {
        id,
        node,
        scratch,
        budget: MemoryBudget::new(settings.memory_budget),
        settings,
        store: setup.store,
        backup_folder: welcome.backup_folder,
        broadcasts: Broadcasts::default(),
        peers: setup.peers,
        runtime: tokio::runtime::Handle::current(),
        driver: link.outgoing,
        running: Mutex::default(),
        peak_memory: PeakMemory::default(),
        last_question: AtomicU64::new(0),
        unanswered: Mutex::default(),
    });
    let mut executor =
        Executor { pool: Pool::start(&shared)?, shared, stages: HashMap::new(), tables: RecentTables::default() };
    let mut is_leaving = false;
    loop {
        tokio::select! {
            () = setup.leave.cancelled(), if !is_leaving => {
                if !executor.shared.settings.decommission {
                    return Ok(());
                }
                is_leaving = true;
                executor.shared.driver.send(ToDriver::Leaving);
            }
            _ = heartbeat.tick() => {
                executor.shared.driver.send(ToDriver::Heartbeat);
                executor.shared.report_memory();
            }
            message = next(&mut link.incoming) => match message? {
                ToExecutor::Goodbye => return Ok(()),
                message => executor.obey(message)?,
            },
        }
    }
}

pub(crate) async fn next(
    incoming: &mut tokio::sync::mpsc::UnboundedReceiver<Arrival<ToExecutor>>,
) -> Result<ToExecutor, String> {
    loop {
        match incoming.recv().await {
            Some(Arrival::Message(message)) => return Ok(message),
            Some(Arrival::Piece) => {}
            Some(Arrival::Broken(cause)) => return Err(format!("lost the driver: {cause}")),
            None => return Err("the driver hung up".into()),
        }
    }
}

impl Executor {
    fn obey(&mut self, message: ToExecutor) -> Result<(), String> {
        let shared = &self.shared;
        match message {
            ToExecutor::Payload(key, payload) => drop(self.stages.insert(key, Arc::new(Stage::new(payload)))),
            ToExecutor::ForgetPayload(key) => drop_elsewhere(self.stages.remove(&key)),
            ToExecutor::Launch(task, blobs) => {
                let stage = self.stages.get(&(task.stage, task.stage_attempt));
                let stage = stage.ok_or_else(|| format!("task {} came without its stage", task.id))?;
                let killed = CancellationToken::new();
                shared.running.lock().insert(task.id, killed.clone());
                self.pool.run(Assignment { description: task, stage: Arc::clone(stage), blobs, killed });
            }
            ToExecutor::Kill(task) => {
                if let Some(killed) = shared.running.lock().get(&task) {
                    killed.cancel();
                }
            }
            ToExecutor::Answer(number, mut answer) => {
                if let Answer::MapBlocks(Ok(blocks)) = &mut answer {
                    self.tables.restore(blocks);
                }
                if let Some(asker) = shared.unanswered.lock().remove(&number) {
                    // The task may have been killed since it asked.
                    let _ = asker.send(answer);
                }
            }
            ToExecutor::TakeOver(from, outputs) => {
                let shared = Arc::clone(shared);
                tokio::task::spawn_blocking(move || copies::take_over(&shared, from, outputs));
            }
            ToExecutor::ForgetPeer(executor) => shared.peers.iter().for_each(|peers| peers.forget(executor)),
            ToExecutor::DropShuffle(shuffle) => {
                let outputs = shared.store.remove_shuffle(shuffle);
                if !outputs.iter().all(|output| output.in_memory()) {
                    drop_elsewhere(outputs);
                }
            }
            ToExecutor::DropCache(dataset) => drop_elsewhere(shared.store.cache.remove_dataset(dataset)),
            ToExecutor::DropBroadcast(blob) => drop_elsewhere(shared.broadcasts.remove(blob)),
            ToExecutor::Stores(stores) if shared.peers.is_some() => firesteel_storage::files::configure(&stores),
            // Inside the driver's process, the stores are the driver's.
            ToExecutor::Stores(_) | ToExecutor::Welcome(..) | ToExecutor::Goodbye => {}
        }
        Ok(())
    }
}

/// Deleting files, or running the `Drop` of a user's state, must not hold up heartbeats.
fn drop_elsewhere(garbage: impl Send + 'static) {
    tokio::task::spawn_blocking(move || drop(garbage));
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.shared.running.lock().values().for_each(CancellationToken::cancel);
        self.shared.unanswered.lock().clear();
        self.shared.scratch.remove();
    }
}
