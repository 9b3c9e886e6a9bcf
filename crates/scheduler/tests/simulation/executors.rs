//! Executors, which really hold data and compute from whatever they find.
//!
//! A task asks where its input is, reads it, fills the cache and ends, at four different moments. Anything can happen
//! in between.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use firesteel_scheduler::{
    DatasetId, ExecutorId, FetchFailure, Holder, Input, MapBlock, Outcome, ShuffleId, TaskDescription, TaskId, TaskKind,
};

use crate::coverage::Seen;
use crate::data::{Records, Stored, block_bytes};
use crate::drains::Transfer;
use crate::invariant::{Checked, Violation};
use crate::program::Partition;
use crate::world::{Action, Millis, World};

pub type Blocks = Result<Vec<(Holder, Vec<MapBlock>)>, FetchFailure>;

/// What a task computes, and which datasets it caches on the way.
#[derive(Clone)]
pub struct Code {
    pub dataset: DatasetId,
    pub cached: Rc<BTreeSet<DatasetId>>,
}

pub enum Order {
    Launch(TaskDescription, Code),
    Kill(TaskId),
    DropCache(DatasetId),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Well,
    /// It gets no more orders, and its reports arrive only after it has been given up.
    Silent {
        until: Millis,
        serves_peers: bool,
    },
}

pub struct Executor {
    pub node: u32,
    pub health: Health,
    pub leaving: bool,
    pub cache: BTreeMap<Partition, Records>,
    /// When the latest message in each direction arrives.
    pub last_order: Millis,
    pub last_report: Millis,
    pub map_outputs: BTreeMap<TaskId, Records>,
    tasks: BTreeMap<TaskId, Task>,
}

impl Executor {
    pub fn on(node: u32) -> Self {
        let (cache, map_outputs, tasks) = Default::default();
        Self { node, health: Health::Well, leaving: false, cache, last_order: 0, last_report: 0, map_outputs, tasks }
    }
}

struct Task {
    description: TaskDescription,
    code: Code,
    phase: Phase,
}

enum Phase {
    Asking,
    Reading(Directions),
    Caching(Vec<(Partition, Records)>, Result<Records, FetchFailure>),
    Ending(Result<Records, FetchFailure>),
}

/// The driver's answers, which may be out of date by the time that they are used.
#[derive(Default)]
struct Directions {
    blocks: BTreeMap<(ShuffleId, u32), Blocks>,
    holders: BTreeMap<Partition, Vec<ExecutorId>>,
}

/// One task's pass over its input.
struct Reading<'a> {
    executor: ExecutorId,
    code: &'a Code,
    directions: Directions,
    meets_bad_block: bool,
    computed: BTreeMap<Partition, Records>,
    to_cache: Vec<(Partition, Records)>,
}

impl World {
    pub fn obey(&mut self, id: ExecutorId, order: Order) {
        let Some(executor) = self.executors.get_mut(&id).filter(|it| it.health == Health::Well) else { return };
        match order {
            Order::Launch(description, code) => {
                executor.tasks.insert(description.id, Task { description, code, phase: Phase::Asking });
                self.report(id, Input::TaskRunning(description.id));
                self.within(20, Action::Work(id, description.id));
            }
            Order::Kill(task) => {
                if !self.random.chance(self.scenario.rates.deaf_to_kill) && executor.tasks.remove(&task).is_some() {
                    self.report(id, Input::TaskEnded(task, Outcome::Killed));
                }
            }
            Order::DropCache(dataset) => executor.cache.retain(|&(held, _), _| held != dataset),
        }
    }

    pub fn work(&mut self, executor: ExecutorId, id: TaskId) -> Checked {
        let Some(mut task) = self.executors.get_mut(&executor).and_then(|it| it.tasks.remove(&id)) else {
            return Ok(());
        };
        let root = (task.code.dataset, task.description.partition);
        task.phase = match task.phase {
            Phase::Asking => Phase::Reading(self.ask(id, root)?),
            Phase::Reading(directions) => {
                let meets_bad_block = self.random.chance(self.scenario.rates.unreadable_block);
                let (computed, to_cache) = Default::default();
                let mut reading =
                    Reading { executor, code: &task.code, directions, meets_bad_block, computed, to_cache };
                let records = self.compute(&mut reading, root);
                self.trace(format_args!("task {id} computes {root:?} as {records:x?}"));
                Phase::Caching(reading.to_cache, records)
            }
            Phase::Caching(blocks, records) => {
                if !self.random.chance(self.scenario.rates.no_room_to_cache) {
                    self.cache(executor, id, blocks);
                }
                Phase::Ending(records)
            }
            Phase::Ending(records) => {
                let outcome = self.conclude(&task.description, records);
                self.report(executor, Input::TaskEnded(id, outcome));
                return Ok(());
            }
        };
        let straggles = self.random.chance(self.scenario.rates.straggler / 3.0);
        self.referee.coverage.note_if(straggles, Seen::Stragglers);
        self.within(if straggles { 6000 } else { 60 }, Action::Work(executor, id));
        self.executors.entry(executor).and_modify(|executor| drop(executor.tasks.insert(id, task)));
        Ok(())
    }

    fn ask(&mut self, task: TaskId, root: Partition) -> Result<Directions, Violation> {
        let mut directions = Directions::default();
        for partition @ (dataset, index) in self.program.reach(root, |_| false) {
            directions.holders.insert(partition, self.scheduler.cache_locations(dataset, index).to_vec());
            for shuffle in self.program.shuffles_read(dataset) {
                let blocks = self.scheduler.map_blocks(shuffle, index..index + 1).map(|blocks| blocks.by_holder());
                self.referee.check_answer(&self.program, &self.scheduler, task, shuffle, index, &blocks)?;
                directions.blocks.insert((shuffle, index), blocks);
            }
        }
        Ok(directions)
    }

    fn compute(&mut self, reading: &mut Reading, partition: Partition) -> Result<Records, FetchFailure> {
        let (dataset, index) = partition;
        let cached = reading.code.cached.contains(&dataset);
        if let Some(records) = reading.computed.get(&partition) {
            return Ok(records.clone());
        }
        if cached && let Some(records) = self.find_cached(reading, partition) {
            return Ok(records);
        }
        let mut records = Records::start(partition);
        for input in self.program.narrow_inputs(partition) {
            records.append(&self.compute(reading, input)?);
        }
        for shuffle in self.program.shuffles_read(dataset).collect::<Vec<_>>() {
            self.fetch(reading, shuffle, index, &mut records)?;
        }
        records.transform(self.program.node(dataset).dataset.rerun, &mut self.random);
        if cached {
            records = records.stored_as(Stored::Cached(dataset, index));
            reading.to_cache.push((partition, records.clone()));
        }
        reading.computed.insert(partition, records.clone());
        Ok(records)
    }

    fn find_cached(&mut self, reading: &mut Reading, partition: Partition) -> Option<Records> {
        let held_by = |holder| self.reachable(reading.executor, holder)?.cache.get(&partition).cloned();
        if let Some(records) = held_by(reading.executor) {
            self.note(Seen::LocalCacheReads);
            return Some(records);
        }
        let records = reading.directions.holders[&partition].iter().copied().find_map(held_by)?;
        self.note(Seen::RemoteCacheReads);
        if self.random.chance(0.5) {
            reading.to_cache.push((partition, records.clone()));
        }
        Some(records)
    }

    fn fetch(
        &mut self,
        reading: &Reading,
        shuffle: ShuffleId,
        reduce: u32,
        into: &mut Records,
    ) -> Result<(), FetchFailure> {
        for (holder, blocks) in reading.directions.blocks[&(shuffle, reduce)].clone()? {
            for MapBlock { map, task, .. } in blocks {
                self.referee.coverage.note_if(holder == Holder::Backup, Seen::ReadsFromBackup);
                let output = match holder {
                    Holder::Executor(id) => {
                        self.reachable(reading.executor, id).and_then(|it| it.map_outputs.get(&task))
                    }
                    Holder::Backup => self.backup.get(&task),
                };
                match output.cloned().filter(|_| !(reading.meets_bad_block && self.random.chance(0.5))) {
                    Some(output) => into.append(&output),
                    None => {
                        return Err(FetchFailure {
                            shuffle,
                            map,
                            source: Some((holder, task)),
                            message: "reset".into(),
                        });
                    }
                }
            }
        }
        into.scramble(&mut self.random);
        Ok(())
    }

    fn reachable(&self, reader: ExecutorId, holder: ExecutorId) -> Option<&Executor> {
        let answers =
            |it: &&Executor| reader == holder || !matches!(it.health, Health::Silent { serves_peers: false, .. });
        self.executors.get(&holder).filter(answers)
    }

    fn cache(&mut self, id: ExecutorId, task: TaskId, blocks: Vec<(Partition, Records)>) {
        for (partition @ (dataset, index), records) in blocks {
            self.trace(format_args!("task {task} caches {partition:?} on executor {id}"));
            self.executors.entry(id).and_modify(|executor| drop(executor.cache.insert(partition, records)));
            self.report(id, Input::BlockCached(task, dataset, index));
        }
    }

    fn conclude(&mut self, task: &TaskDescription, records: Result<Records, FetchFailure>) -> Outcome {
        let records = match records {
            Ok(records) => records,
            Err(failure) => return Outcome::FetchFailed(failure),
        };
        if self.random.chance(self.scenario.rates.error) {
            return if self.random.chance(0.02) {
                Outcome::Fatal("bad".into())
            } else {
                Outcome::Failed("oops".into())
            };
        }
        let TaskKind::ShuffleMap(shuffle) = task.kind else {
            self.referee.note_product(task.id, records);
            return Outcome::Result(100);
        };
        let records = records.stored_as(Stored::MapOutput(shuffle, task.partition));
        self.referee.note_product(task.id, records.clone());
        self.executors.entry(task.executor).and_modify(|executor| drop(executor.map_outputs.insert(task.id, records)));
        if self.random.chance(self.scenario.rates.backup) {
            let transfer =
                Transfer { shuffle, map: task.partition, task: task.id, from: task.executor, to: Holder::Backup };
            let longest = self.random.one_of([30, 30, 2000]);
            self.within(longest, Action::Copy(transfer));
        }
        let reducers = 0..self.program.shuffle(shuffle).reducers;
        Outcome::MapOutput(
            reducers.map(|reduce| block_bytes(shuffle, task.partition, reduce)).collect::<Vec<_>>().into(),
        )
    }
}
