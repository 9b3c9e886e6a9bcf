//! The names of things, and the time.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! numbered {
    ($($(#[$doc:meta])* $name:ident($repr:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $repr);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbered! {
    /// A job. The caller numbers jobs upward, and lower numbers are served first.
    JobId(u32);
    /// A stage. A parent's number is below its child's.
    StageId(u32);
    /// One attempt at one partition, unique for the driver's life. It also names the attempt's output.
    TaskId(u64);
    /// A dataset in a lineage.
    DatasetId(u32);
    /// A shuffle.
    ShuffleId(u32);
    /// An executor. Numbers are never reused.
    ExecutorId(u32);
}

macro_rules! named {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Arc<str>);

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

named! {
    /// A machine: Spark's host.
    NodeName;
    /// An availability zone: Spark's rack.
    ZoneName;
}

/// Something that has the bytes of a map output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
// A reducer reports a thousand of these in a large cluster, and the name of a variant costs more than the number.
#[serde(from = "Option<ExecutorId>", into = "Option<ExecutorId>")]
pub enum Holder {
    /// The executor that wrote it, or one that copied it.
    Executor(ExecutorId),
    /// The store at `spark.firesteel.shuffle.backupPath`.
    Backup,
}

impl From<Option<ExecutorId>> for Holder {
    fn from(executor: Option<ExecutorId>) -> Self {
        executor.map_or(Self::Backup, Self::Executor)
    }
}

impl From<Holder> for Option<ExecutorId> {
    fn from(holder: Holder) -> Self {
        if let Holder::Executor(executor) = holder { Some(executor) } else { None }
    }
}

/// A moment, as the time since the driver started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Duration);

impl Time {
    /// How long ago `earlier` was, or zero if it is yet to come.
    pub fn since(self, earlier: Time) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, later: Duration) -> Time {
        Time(self.0.saturating_add(later))
    }
}
