//! The one stream of events from which the log and the job's status are made.

use std::ops::AddAssign;
use std::time::Duration;

pub use firesteel_scheduler::Event as SchedulerEvent;
use firesteel_scheduler::{Holder, ShuffleId, TaskDescription, Time};
use serde::{Deserialize, Serialize};

/// Something that happened in the application.
#[derive(Clone, Debug)]
pub enum Event {
    /// The scheduler reported it.
    Scheduler(SchedulerEvent),
    /// An executor reported what a task did. The task's end follows.
    TaskMetrics(TaskDescription, TaskMetrics, ShuffleRead),
    /// A shuffle will never be read again.
    ShuffleReleased(ShuffleId),
}

/// Follows the events. It is called on the driver's loop, so it must not block.
pub trait Listener: Send {
    /// Takes the next event.
    fn on_event(&mut self, time: Time, event: &Event);
}

/// What a task attempt did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskMetrics {
    /// How long it ran.
    pub run_time: Duration,
    /// Bytes read from input files.
    pub input_bytes: u64,
    /// Stored bytes of shuffle input, by where they were read from.
    pub shuffle_sources: Vec<(Holder, u64)>,
    /// Stored bytes of its map output.
    pub shuffle_write_bytes: u64,
    /// Stored bytes that it spilled to disk.
    pub spill_bytes: u64,
}

/// Stored bytes of shuffle input, by how far they travelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShuffleRead {
    /// From the reader's own executor.
    pub same_executor: u64,
    /// From another executor on its node.
    pub same_node: u64,
    /// From another node in its zone, or between two nodes that have no zone.
    pub same_zone: u64,
    /// From any other executor.
    pub other_zone: u64,
    /// From the backup folder.
    pub backup: u64,
}

impl AddAssign for ShuffleRead {
    fn add_assign(&mut self, other: Self) {
        self.same_executor += other.same_executor;
        self.same_node += other.same_node;
        self.same_zone += other.same_zone;
        self.other_zone += other.other_zone;
        self.backup += other.backup;
    }
}
