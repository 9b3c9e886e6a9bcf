//! What must always hold.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Invariant {
    EveryJobEnds,
    ResultsAreDeliveredOnce,
    GenerationsNeverMix,
    InputsExistBeforeLaunch,
    SlotsAreNeverOversubscribed,
    NothingIsRecomputedWithoutCause,
    OneAttemptIsPublished,
    FaultsWithinBudgetsFailNoJob,
    NothingIsLeft,
    /// Only a stage's live attempt launches tasks, within their tries, and a speculative copy goes to another node.
    LaunchesFollowTheRules,
    /// Whatever starts ends once, in the events too.
    EventsPairUp,
    /// An output with a holder left is not computed again, unless it is rolled back.
    ASurvivingCopyIsNeverRecomputed,
    /// The scheduler knows of exactly the copies that it was told of and has no cause to doubt.
    CopiesAreTracked,
    /// No slot goes to a pool while one with fewer running tasks would take it.
    PoolsShareFairly,
    TheTargetFollowsTheWork,
    /// A retired executor was idle and beyond the target, and leaves no output with nowhere to go.
    OnlySpareExecutorsRetire,
}

pub struct Violation(pub Invariant, pub String);

pub type Checked = Result<(), Violation>;

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is broken: {}", self.0, self.1)
    }
}

macro_rules! broken {
    ($invariant:ident, $($detail:tt)+) => {
        return Err($crate::invariant::Violation($crate::invariant::Invariant::$invariant, format!($($detail)+)))
    };
}

macro_rules! ensure {
    ($invariant:ident, $holds:expr, $($detail:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $crate::invariant::broken!($invariant, $($detail)+);
        }
    };
}

pub(crate) use {broken, ensure};
