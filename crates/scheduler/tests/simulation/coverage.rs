//! Counts of what happened, which show that the invariants were put to the test.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! kinds {
    ($($kind:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Seen { $($kind),* }

        const KINDS: &[Seen] = &[$(Seen::$kind),*];
    };
}

kinds! {
    Steps,
    Jobs,
    ConcurrentJobs,
    PartialJobs,
    MapStageJobs,
    JobsSucceeded,
    JobsSucceededAfterRepair,
    JobsCancelled,
    JobsAborted,
    JobsOutOfTaskTries,
    JobsOutOfStageAttempts,
    JobsThatCouldNotRollBack,
    JobsThatSawACachedPartitionChange,
    SharedStages,
    SkippedStages,
    EarlierStagesOvertaken,
    Tasks,
    TasksShelteredByACache,
    SpeculativeCopies,
    SpeculativeWins,
    ZombieSuccesses,
    SuccessesAfterAKill,
    SuccessesFromAnOldEpoch,
    TaskErrors,
    Stragglers,
    FetchFailures,
    FetchFailuresWithNoLocation,
    FetchFailuresExcused,
    Rollbacks,
    Retractions,
    CachesDropped,
    LocalCacheReads,
    RemoteCacheReads,
    Evictions,
    ShufflesReleased,
    DatasetsReleased,
    DatasetsCachedAgain,
    Crashes,
    Disruptions,
    Silences,
    DisconnectsBeforeLoss,
    Drains,
    DrainsCutShort,
    CopiesToPeers,
    CopiesToBackup,
    CopiesIgnored,
    ReadsFromBackup,
    BadBackups,
    OutputsSavedByACopy,
    Retirements,
    ScaledToZero,
    NodesLost,
    ZonesLost,
    LateZones,
    LateMessages,
    DuplicatedMessages,
    ReorderedMessages,
    ReportsOfSettledTasks,
}

#[derive(Debug, Default, PartialEq)]
pub struct Coverage(BTreeMap<Seen, u64>);

impl Coverage {
    pub fn note(&mut self, kind: Seen) {
        *self.0.entry(kind).or_default() += 1;
    }

    pub fn note_if(&mut self, happened: bool, kind: Seen) {
        if happened {
            self.note(kind);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (&kind, count) in &other.0 {
            *self.0.entry(kind).or_default() += count;
        }
    }

    pub fn missing(&self) -> Vec<Seen> {
        KINDS.iter().copied().filter(|kind| !self.0.contains_key(kind)).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        KINDS.iter().try_for_each(|kind| writeln!(f, "{:>12} {kind:?}", self.0.get(kind).unwrap_or(&0)))
    }
}
