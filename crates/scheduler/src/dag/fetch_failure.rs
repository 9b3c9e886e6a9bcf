//! Fetch failures: which outputs they discredit, and when they have cost a stage too many attempts.

use std::time::Duration;

use super::DagScheduler;
use super::completion::times;
use super::loss::explain;
use super::stage::StageState;
use crate::cluster::Presence;
use crate::context::Context;
use crate::map_output::Absence;
use crate::task::Attempt;
use crate::{ExecutorId, FetchFailure, LossKind, StageId, Time};

const RESUBMISSION_PAUSE: Duration = Duration::from_millis(200);

/// A stage attempt that ended in a fetch failure.
pub(super) struct Strike {
    at: Time,
    /// The executor whose disruption would excuse it.
    suspect: Option<ExecutorId>,
    failure: FetchFailure,
}

impl DagScheduler {
    pub(super) fn fetch_failed(&mut self, cx: &mut Context, attempt: &Attempt, failure: FetchFailure) {
        let id = attempt.task.stage;
        let (shuffle, map, source) = (failure.shuffle, failure.map, failure.source);
        let reason = format!(
            "partition {} could not read output {map} of {}: {}",
            attempt.task.partition,
            self.describe_shuffle(shuffle),
            failure.message
        );
        let strike = self.strike_for(cx, attempt, failure);
        let Some(stage) = self.stages.get_mut(&id) else { return };
        if attempt.task.stage_attempt + 1 != stage.attempts {
            return;
        }
        stage.proven_needs.insert(shuffle);
        if matches!(stage.state, StageState::Running { .. }) {
            stage.strikes.extend(strike);
            self.set_state(cx, id, StageState::Failed { resubmit_at: cx.now + RESUBMISSION_PAUSE }, Some(&reason));
            self.judge_strikes(cx, id);
        } else {
            self.to_review.insert(id);
        }

        if let Some(source @ (executor, _)) = source {
            if cx.cluster.is_connected(executor) && !self.outputs.dropped_since(executor, attempt.epoch) {
                self.drop_holdings(cx, executor);
            } else if self.outputs.unregister(shuffle, map, source) {
                self.outputs_lost(cx, executor, [(shuffle, map)]);
                self.review_active_stages();
            }
        }
        // Rolling back now, and not after the pause, keeps zombie tasks from delivering results in between.
        let still_reads = self.stages.get(&id).is_some_and(|stage| !matches!(stage.state, StageState::Idle));
        if still_reads && self.outputs.needs_rollback(shuffle) {
            self.roll_back(cx, shuffle);
        }
    }

    /// `None` if the failure is the scheduler's own doing.
    fn strike_for(&self, cx: &Context, attempt: &Attempt, failure: FetchFailure) -> Option<Strike> {
        let suspect = match failure.source {
            // An executor that was gone before the launch excuses nothing, or the failure could recur for ever.
            Some((executor, _)) => Some(executor).filter(|&executor| {
                cx.cluster.is_connected(executor) || self.outputs.dropped_since(executor, attempt.epoch)
            }),
            None => match self.outputs.explain_absence(failure.shuffle, failure.map, attempt.epoch) {
                Absence::Foreseen => return None,
                Absence::LostFrom(executor) => Some(executor),
                Absence::Unexplained => None,
            },
        };
        Some(Strike { at: cx.now, suspect, failure })
    }

    /// Refunds the strikes that disruptions caused. If too many remain, aborts the stage, or has it wait while a
    /// refund may yet come.
    pub(super) fn judge_strikes(&mut self, cx: &mut Context, id: StageId) {
        let Some(stage) = self.stages.get_mut(&id) else { return };
        let loss = |strike: &Strike| cx.cluster.loss(strike.suspect?);
        stage.strikes.retain(|strike| loss(strike).is_none_or(|loss| loss.kind == LossKind::Crashed));
        if stage.strikes.len() < cx.config.max_stage_attempts.max(1) as usize {
            if matches!(stage.state, StageState::AwaitingVerdict { .. }) {
                self.resubmit(cx, id, None);
            }
            return;
        }

        let mut fate_is_due = false;
        let mut deadline = None;
        for strike in &stage.strikes {
            match strike.suspect.and_then(|suspect| cx.cluster.presence(suspect)) {
                Some(Presence::Disconnected) => fate_is_due = true,
                Some(Presence::Schedulable | Presence::Unschedulable) => {
                    deadline = deadline.max(Some(strike.at + cx.config.loss_wait).filter(|&end| end > cx.now));
                }
                Some(Presence::Lost) | None => {}
            }
        }
        if fate_is_due || deadline.is_some() {
            return self.set_state(cx, id, StageState::AwaitingVerdict { deadline }, None);
        }

        let times = times(stage.strikes.len());
        let Some(Strike { suspect, failure, .. }) = stage.strikes.pop() else { return };
        let mut problem = format!(
            " failed {times} because it could not read its input\n  last, output {} of {}",
            failure.map,
            self.describe_shuffle(failure.shuffle)
        );
        if let Some(executor) = suspect.or(failure.source.map(|(executor, _)| executor)) {
            problem += &format!(" from {}", cx.cluster.describe(executor));
        }
        let cause = suspect.and_then(|suspect| cx.cluster.loss(suspect)).map_or(failure.message, explain);
        self.abort_stage(cx, id, &format!("{problem}: {cause}"));
    }
}
