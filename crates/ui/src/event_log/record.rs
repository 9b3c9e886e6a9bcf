//! The lines of an event log. What Spark does not know is under the key `Firesteel`, or in events of our own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970.
pub type Moment = u64;
pub type Text = Arc<str>;
pub type Properties = BTreeMap<String, String>;

macro_rules! objects {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $key:literal $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$about])* #[serde(rename = $key, skip_serializing_if = "Presence::is_absent")] pub $field: $ty,)*
        }

        impl Presence for $name {}
    )*};
}

macro_rules! records {
    ($($name:literal $variant:ident,)*) => {
        /// Spark finds its events by how a line starts, so `Event` must be the first key.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "Event")]
        #[expect(clippy::large_enum_variant, reason = "the largest, a task's end, is also the most common")]
        pub enum Record {
            $(#[serde(rename = $name)] $variant($variant),)*
        }

        impl Record {
            /// `None` for an event that this release does not know.
            pub fn parse(line: &[u8]) -> serde_json::Result<Option<Self>> {
                #[derive(Deserialize)]
                struct Head {
                    #[serde(rename = "Event")]
                    event: String,
                }
                Ok(match &*serde_json::from_slice::<Head>(line)?.event {
                    $($name => Some(Self::$variant(serde_json::from_slice(line)?)),)*
                    _ => None,
                })
            }
        }

        $(impl From<$variant> for Record {
            fn from(fields: $variant) -> Self {
                Self::$variant(fields)
            }
        })*
    };
}

/// A value that is `None` is left out, because Spark does not take `null` everywhere.
trait Presence {
    fn is_absent(&self) -> bool {
        false
    }
}

impl<T> Presence for Option<T> {
    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T> Presence for Vec<T> {}
impl<K, V> Presence for BTreeMap<K, V> {}
impl Presence for Text {}
impl Presence for bool {}
impl Presence for u32 {}
impl Presence for u64 {}
impl Presence for Number {}

/// An executor's number, which Spark writes as a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Number(pub u32);

impl From<Number> for String {
    fn from(number: Number) -> Self {
        number.0.to_string()
    }
}

impl TryFrom<String> for Number {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

records! {
    "SparkListenerLogStart" LogStart,
    "SparkListenerEnvironmentUpdate" Environment,
    "SparkListenerApplicationStart" ApplicationStart,
    "SparkListenerApplicationEnd" ApplicationEnd,
    "SparkListenerExecutorAdded" ExecutorAdded,
    "SparkListenerExecutorRemoved" ExecutorRemoved,
    "SparkListenerJobStart" JobStart,
    "SparkListenerJobEnd" JobEnd,
    "SparkListenerStageSubmitted" StageSubmitted,
    "SparkListenerStageCompleted" StageCompleted,
    "SparkListenerTaskStart" TaskStart,
    "SparkListenerTaskEnd" TaskEnd,
    "FiresteelExecutorZone" ExecutorZone,
    "FiresteelPeakMemory" PeakMemory,
    "FiresteelLocalityWait" LocalityWait,
    "FiresteelCacheUsed" CacheUsed,
    "FiresteelCacheChanged" CacheChanged,
    "FiresteelCacheReleased" CacheReleased,
    "FiresteelStatementStart" StatementStart,
    "FiresteelStatementEnd" StatementEnd,
    "FiresteelSettingChanged" SettingChanged,
    "FiresteelEventsDropped" EventsDropped,
}

objects! {
    LogStart {
        "Spark Version" release: Text,
        "Firesteel" own: Option<LogFacts>,
    }
    LogFacts {
        "Version" version: u32,
    }
    Environment {
        "JVM Information" jvm: Properties,
        "Spark Properties" settings: Properties,
        "Hadoop Properties" hadoop: Properties,
        "System Properties" system: Properties,
        "Classpath Entries" classpath: Properties,
        "Firesteel" own: EnvironmentFacts,
    }
    EnvironmentFacts {
        "Defaults" defaults: Properties,
    }
    ApplicationStart {
        "App Name" name: Text,
        "App ID" id: Text,
        "Timestamp" time: Moment,
        "User" user: Text,
    }
    ApplicationEnd {
        "Timestamp" time: Moment,
        "ExitCode" code: u32,
        "Firesteel" own: Ending,
    }
    Ending {
        "Failure" failure: Option<Text>,
    }

    ExecutorAdded {
        "Timestamp" time: Moment,
        "Executor ID" executor: Number,
        "Executor Info" info: ExecutorInfo,
        "Firesteel" own: ExecutorFacts,
    }
    ExecutorInfo {
        "Host" node: Text,
        "Total Cores" cores: u32,
        "Log Urls" logs: Properties,
    }
    ExecutorFacts {
        "Name" name: Text,
        "Zone" zone: Option<Text>,
    }
    ExecutorRemoved {
        "Timestamp" time: Moment,
        "Executor ID" executor: Number,
        "Removed Reason" reason: Text,
        "Firesteel" own: LossFacts,
    }
    LossFacts {
        /// `Crashed`, `Disrupted` or `Retired`.
        "Kind" kind: Text,
        "Advice" advice: Option<Text>,
    }
    ExecutorZone {
        "Executor ID" executor: Number,
        "Zone" zone: Option<Text>,
    }
    PeakMemory {
        "Executor ID" executor: Number,
        "Bytes" bytes: u64,
    }

    JobStart {
        "Job ID" job: u32,
        "Submission Time" time: Moment,
        "Stage Infos" stages: Vec<StageInfo>,
        "Stage IDs" stage_ids: Vec<u32>,
        "Properties" properties: JobProperties,
        "Firesteel" own: JobFacts,
    }
    JobProperties {
        "spark.job.description" name: Text,
    }
    JobFacts {
        "Statement ID" statement: Option<u32>,
        /// The operators of its last stage, each with its depth.
        "Operators" operators: Vec<(u32, Text)>,
    }
    JobEnd {
        "Job ID" job: u32,
        "Completion Time" time: Moment,
        "Job Result" result: JobResult,
    }
    JobResult {
        "Result" name: Text,
        "Exception" exception: Option<Exception>,
    }
    Exception {
        "Message" message: Text,
        "Stack Trace" stack: Vec<Properties>,
    }

    StageSubmitted {
        "Stage Info" stage: StageInfo,
    }
    StageCompleted {
        "Stage Info" stage: StageInfo,
    }
    StageInfo {
        "Stage ID" id: u32,
        "Stage Attempt ID" attempt: u32,
        "Stage Name" name: Text,
        "Number of Tasks" tasks: u32,
        "RDD Info" datasets: Vec<Properties>,
        "Parent IDs" parents: Vec<u32>,
        "Submission Time" submitted: Option<Moment>,
        "Completion Time" completed: Option<Moment>,
        "Failure Reason" failure: Option<Text>,
        "Firesteel" own: StageFacts,
    }
    StageFacts {
        "Missing Partitions" missing: u32,
        "Shuffle ID" shuffle: Option<u32>,
    }
    LocalityWait {
        "Stage ID" stage: u32,
        "Duration" millis: u64,
    }

    TaskStart {
        "Stage ID" stage: u32,
        "Stage Attempt ID" stage_attempt: u32,
        "Task Info" task: TaskInfo,
    }
    TaskEnd {
        "Stage ID" stage: u32,
        "Stage Attempt ID" stage_attempt: u32,
        "Task Type" kind: Text,
        "Task End Reason" reason: EndReason,
        "Task Info" task: TaskInfo,
        "Task Metrics" metrics: Option<TaskMetrics>,
        "Firesteel" own: TaskFacts,
    }
    TaskInfo {
        "Task ID" id: u64,
        "Index" index: u32,
        "Attempt" attempt: u32,
        "Partition ID" partition: u32,
        "Launch Time" launched: Moment,
        "Executor ID" executor: Number,
        "Host" node: Text,
        "Locality" locality: Text,
        "Speculative" speculative: bool,
        "Getting Result Time" fetched: Moment,
        "Finish Time" finished: Moment,
        "Failed" failed: bool,
        "Killed" killed: bool,
    }
    EndReason {
        "Reason" name: Text,
        "Class Name" class: Option<Text>,
        "Description" description: Option<Text>,
        "Stack Trace" stack: Option<Vec<Properties>>,
        "Shuffle ID" shuffle: Option<u32>,
        "Map ID" map: Option<u32>,
        "Map Index" map_index: Option<u32>,
        "Reduce ID" reduce: Option<u32>,
        "Message" message: Option<Text>,
        "Kill Reason" kill: Option<Text>,
        "Executor ID" executor: Option<Number>,
        "Exit Caused By App" is_to_blame: Option<bool>,
        "Loss Reason" loss: Option<Text>,
    }
    TaskFacts {
        "Zone" zone: Option<Text>,
        /// The executor that last had the map output which this task made again.
        "Recomputed For" recomputed_for: Option<Number>,
        /// Shuffle bytes read from executors, by their zone. No zone is the empty string.
        "Bytes By Zone" by_zone: BTreeMap<Text, u64>,
        "Other Zone Bytes" other_zone: u64,
        "Backup Bytes" backup: u64,
        /// For each operator: its place in the job's list, its rows, and its time in microseconds.
        "Operators" operators: Option<Vec<(u32, u64, u64)>>,
    }
    TaskMetrics {
        "Executor Deserialize Time" deserialize_millis: u64,
        "Executor Run Time" run_millis: u64,
        "Result Size" result_bytes: u64,
        "JVM GC Time" gc_millis: u64,
        "Result Serialization Time" serialize_millis: u64,
        "Memory Bytes Spilled" memory_spill: u64,
        "Disk Bytes Spilled" spill: u64,
        "Shuffle Read Metrics" read: ShuffleRead,
        "Shuffle Write Metrics" write: ShuffleWrite,
        "Input Metrics" input: Input,
    }
    ShuffleRead {
        "Remote Blocks Fetched" remote_blocks: u64,
        "Local Blocks Fetched" local_blocks: u64,
        "Fetch Wait Time" wait_millis: u64,
        "Remote Bytes Read" remote: u64,
        "Local Bytes Read" local: u64,
    }
    ShuffleWrite {
        "Shuffle Bytes Written" bytes: u64,
        "Shuffle Write Time" nanos: u64,
    }
    Input {
        "Bytes Read" bytes: u64,
    }

    CacheUsed {
        "Dataset ID" dataset: u32,
        "Name" name: Text,
        "Partitions" partitions: u32,
    }
    CacheChanged {
        "Dataset ID" dataset: u32,
        "Partition ID" partition: u32,
        "Executor ID" executor: Number,
        /// Absent once it has been dropped.
        "Bytes" bytes: Option<u64>,
        "In Memory" in_memory: bool,
    }
    CacheReleased {
        "Dataset ID" dataset: u32,
    }

    StatementStart {
        "Statement ID" statement: u32,
        "Timestamp" time: Moment,
        "Name" name: Text,
        "Text" text: Text,
    }
    StatementEnd {
        "Statement ID" statement: u32,
        "Timestamp" time: Moment,
        "Failure" failure: Option<Text>,
    }
    SettingChanged {
        "Key" key: Text,
        "Value" value: Option<Text>,
    }
    EventsDropped {
        "Count" count: u64,
    }
}
