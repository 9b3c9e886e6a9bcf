//! Finding the tasks that are slow enough to deserve a second copy.

use std::time::Duration;

use super::TaskScheduler;
use super::task_set::TaskSetManager;
use crate::context::Context;
use crate::{Speculation, StageId};

/// The least time between checks, and how far past its limit a task must be.
const RESOLUTION: Duration = Duration::from_millis(1);

/// What a set's running tasks are measured against.
enum Yardstick {
    Median,
    Fixed(Duration),
}

impl TaskScheduler {
    /// Makes sure of a check within one interval, if the set is far enough along to have slow tasks.
    pub(super) fn watch_for_slow_tasks(&mut self, cx: &Context, stage: StageId) {
        let Some(rule) = &cx.config.speculation else { return };
        if self.sets.get(&stage).is_some_and(|set| yardstick(rule, set, self.slots.widest()).is_some()) {
            let soon = cx.now + rule.interval.max(RESOLUTION);
            self.speculation_deadline = Some(self.speculation_deadline.map_or(soon, |due| due.min(soon)));
        }
    }

    pub(super) fn find_slow_tasks(&mut self, cx: &Context) {
        let Some(rule) = &cx.config.speculation else { return };
        if self.speculation_deadline.is_none_or(|due| cx.now < due) {
            return;
        }
        let mut next_slow = None;
        let mut woken = Vec::new();
        for set in self.sets.values_mut() {
            let limit = match yardstick(rule, set, self.slots.widest()) {
                Some(Yardstick::Median) => limit_from_median(rule, &mut set.durations),
                Some(Yardstick::Fixed(threshold)) => threshold,
                None => continue,
            };
            for attempt in self.attempts.of_stage(set.stage) {
                let Some(index) = set.sole_copy(attempt) else { continue };
                let slow_at = attempt.launched + limit + RESOLUTION;
                if cx.now >= slow_at {
                    set.ask_for_copy(cx, index, attempt.task.executor);
                    woken.push(set.stage);
                } else {
                    next_slow = next_slow.into_iter().chain([slow_at]).min();
                }
            }
        }
        self.speculation_deadline = next_slow.map(|slow_at| slow_at.max(cx.now + rule.interval));
        for stage in woken {
            self.wake(stage);
        }
    }
}

fn yardstick(rule: &Speculation, set: &TaskSetManager, slots_per_executor: usize) -> Option<Yardstick> {
    let quorum = ((rule.quantile * set.len() as f64).floor() as usize).max(1);
    if set.finished() >= quorum {
        Some(Yardstick::Median)
    } else {
        rule.threshold.filter(|_| set.len() <= slots_per_executor).map(Yardstick::Fixed)
    }
}

fn limit_from_median(rule: &Speculation, durations: &mut [Duration]) -> Duration {
    let middle = durations.len() / 2;
    let median = if durations.is_empty() { Duration::ZERO } else { *durations.select_nth_unstable(middle).1 };
    let seconds = (median.as_secs_f64() * rule.multiplier).max(0.0);
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).max(rule.min_runtime)
}
