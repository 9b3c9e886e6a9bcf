//! Executors that do no work, so that one machine can show a driver a large cluster. Each has a connection of its own,
//! and says what a real one would for a task: that it runs, which map outputs it needs, and how it ended.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{BlockSizes, ExecutorId, Holder, Outcome, ShuffleId, TaskDescription};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::backend::{Assignment, CREDENTIALS_ENV, EXECUTOR_ENV};
use crate::event::TaskMetrics;
use crate::executor::{from_json, next};
use crate::map_table::{MapTable, RecentTables};
use crate::protocol::{Answer, Hello, PackedBlocks, PayloadKey, Question, TaskReport, ToDriver, ToExecutor};
use crate::transport::{self, Credentials, Link, Outgoing};
use crate::{AccumulatorId, Error, Result, Settings, shipping};

/// The size that a reducer takes each of its blocks to have.
pub const BLOCK_BYTES: u64 = 4096;
const EXECUTORS_PER_NODE: u32 = 4;

/// What a task would have done. It ends as a map task does.
pub struct StandInTask {
    /// The reducers whose input it asks the driver for.
    pub input: Option<(ShuffleId, Range<u32>)>,
    /// What it says that it wrote.
    pub sizes: BlockSizes,
    /// Its metrics, to which its input is added: the blobs that came with it, and the blocks that it was told of.
    pub metrics: TaskMetrics,
    /// What it adds to accumulators.
    pub sums: Vec<(AccumulatorId, Bytes)>,
}

/// Says what the task for each partition of a stage would have done.
pub type StandInStage = Arc<dyn Fn(u32) -> StandInTask + Send + Sync>;

/// What all stand-ins share, to spare the cores that the driver runs on too.
struct Shared {
    open: fn(&Bytes) -> Result<StandInStage>,
    stages: Mutex<HashMap<PayloadKey, StandInStage>>,
    /// The table of map outputs that came last, and its holders.
    last_table: Mutex<(Bytes, Arc<[Holder]>)>,
}

/// Runs this many stand-ins until their driver stops. A backend must have started this process as it would start an
/// executor. `open` reads a stage's payload.
pub fn serve(executors: u32, open: fn(&Bytes) -> Result<StandInStage>) -> Result<()> {
    Credentials::install_provider();
    let driver = from_json::<Assignment>(EXECUTOR_ENV).map_err(Error::msg)?.driver;
    let credentials: Credentials = from_json(CREDENTIALS_ENV).map_err(Error::msg)?;
    let build = shipping::build_id().map_err(Error::msg)?;
    let shared = Arc::new(Shared { open, stages: Mutex::default(), last_table: Mutex::default() });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut running = JoinSet::new();
        for number in 1..=executors {
            let link = transport::attach(driver, &credentials, &build).await.map_err(Error::msg)?;
            running.spawn(stand_in(ExecutorId(number), link, Arc::clone(&shared)));
        }
        while let Some(ended) = running.join_next().await {
            ended.map_err(Error::msg)??;
        }
        Ok(())
    })
}

async fn stand_in(executor: ExecutorId, mut link: Link<ToDriver, ToExecutor>, shared: Arc<Shared>) -> Result<()> {
    let node = format!("node-{}", executor.0 / EXECUTORS_PER_NODE).as_str().into();
    // Nobody dials it, but an address takes room in the answers to reducers.
    let address = Some(SocketAddr::from((Ipv4Addr::LOCALHOST, u16::MAX)));
    link.outgoing.send(ToDriver::Hello(Hello { executor, name: "a stand-in".into(), node, address }));
    let Ok(ToExecutor::Welcome(welcome)) = next(&mut link.incoming).await else { return Ok(()) };
    let mut heartbeat = tokio::time::interval(Settings::new(welcome.settings, welcome.in_cluster)?.heartbeat);
    let mut asking = HashMap::new();
    let mut tables = RecentTables::default();
    loop {
        let message = tokio::select! {
            _ = heartbeat.tick() => {
                link.outgoing.send(ToDriver::Heartbeat);
                continue;
            }
            message = next(&mut link.incoming) => message,
        };
        match message {
            Ok(ToExecutor::Goodbye) | Err(_) => return Ok(()),
            Ok(ToExecutor::Payload(key, code)) => shared.open(key, &code.payload.bytes)?,
            Ok(ToExecutor::Launch(description, blobs)) => {
                link.outgoing.send(ToDriver::Running(description.id));
                let mut task = shared.task(&description)?;
                task.metrics.input_bytes += blobs.iter().map(|(_, blob)| blob.len() as u64).sum::<u64>();
                if let Some((shuffle, reducers)) = task.input.take() {
                    link.outgoing.send(ToDriver::Ask(description.id.0, Question::MapBlocks(shuffle, reducers)));
                    asking.insert(description.id.0, (description, task));
                } else {
                    report(&link.outgoing, &description, task);
                }
            }
            Ok(ToExecutor::Answer(number, Answer::MapBlocks(blocks))) => {
                let (description, mut task) = asking.remove(&number).ok_or_else(|| Error::msg("nobody asked"))?;
                let mut blocks = blocks.map_err(|failure| Error::msg(failure.message))?;
                tables.restore(&mut blocks);
                task.metrics.shuffle_sources = shared.sources(blocks)?;
                report(&link.outgoing, &description, task);
            }
            Ok(_) => {}
        }
    }
}

fn report(driver: &Outgoing<ToDriver>, description: &TaskDescription, task: StandInTask) {
    let report = TaskReport(description.id, Outcome::MapOutput(task.sizes), Bytes::new(), task.metrics, task.sums);
    driver.send(ToDriver::Ended(Box::new(report)));
}

impl Shared {
    fn open(&self, key: PayloadKey, payload: &Bytes) -> Result<()> {
        if !self.stages.lock().contains_key(&key) {
            self.stages.lock().insert(key, (self.open)(payload)?);
        }
        Ok(())
    }

    fn task(&self, task: &TaskDescription) -> Result<StandInTask> {
        let stages = self.stages.lock();
        let stage = stages.get(&(task.stage, task.stage_attempt));
        Ok(stage.ok_or_else(|| Error::msg(format!("task {} came without its stage", task.id)))?(task.partition))
    }

    /// The bytes of the blocks in an answer, spread evenly over the holders in it.
    fn sources(&self, blocks: PackedBlocks) -> Result<Vec<(Holder, u64)>> {
        let mut last = self.last_table.lock();
        if last.0 != blocks.table {
            let table = MapTable::unpack(blocks.table.clone()).ok_or_else(|| Error::msg("a table is damaged"))?;
            *last = (blocks.table, table.sources.into_keys().collect());
        }
        let holders = last.1.len() as u64;
        let count: u64 = blocks.non_empty.iter().map(|bits| u64::from(bits.count_ones())).sum();
        let share = |(&holder, place)| (holder, (count / holders + u64::from(place < count % holders)) * BLOCK_BYTES);
        Ok(last.1.iter().zip(0u64..).map(share).collect())
    }
}
