//! The budget of executor crashes, which ends a crash loop that no single task is blamed for.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use firesteel_scheduler::{EndReason, ExecutorId, Loss, LossKind, StageId};

use crate::event::SchedulerEvent;

pub struct CrashBudget {
    allowed: u32,
    /// How long a crash counts, if not for ever.
    validity: Option<Duration>,
    /// When each of those that count happened.
    crashes: Vec<Duration>,
    stages: HashMap<StageId, Arc<str>>,
    /// The latest task that an executor's loss interrupted.
    interrupted: Option<(ExecutorId, String)>,
}

impl CrashBudget {
    pub fn new(allowed: u32, validity: Option<Duration>) -> Self {
        Self { allowed, validity, crashes: Vec::new(), stages: HashMap::new(), interrupted: None }
    }

    pub fn observe(&mut self, event: &SchedulerEvent) {
        match event {
            SchedulerEvent::StageSubmitted(stage) => drop(self.stages.insert(stage.id, Arc::clone(&stage.name))),
            SchedulerEvent::StageCompleted(stage, _) => drop(self.stages.remove(&stage.id)),
            SchedulerEvent::TaskEnd(task, EndReason::ExecutorLost(_)) => {
                let name = self.stages.get(&task.stage).map_or_else(String::new, |name| format!(" ({name})"));
                self.interrupted =
                    Some((task.executor, format!("stage {}{name}, partition {}", task.stage, task.partition)));
            }
            _ => {}
        }
    }

    /// Counts a loss that the scheduler has been told of. If it overdraws the budget, this says why the application fails.
    pub fn charge(&mut self, now: Duration, executor: ExecutorId, described: &str, loss: &Loss) -> Option<String> {
        if loss.kind != LossKind::Crashed {
            return None;
        }
        self.crashes.retain(|&then| self.validity.is_none_or(|validity| now.saturating_sub(then) < validity));
        self.crashes.push(now);
        if self.crashes.len() <= self.allowed as usize {
            return None;
        }
        let mut cause = format!(
            "{} executors have crashed, which is more than spark.executor.maxNumFailures\n  last was {described}: {}",
            self.crashes.len(),
            loss.message
        );
        if let Some((_, task)) = self.interrupted.as_ref().filter(|(on, _)| *on == executor) {
            let _ = write!(cause, "\n  it was running {task}");
        }
        if let Some(advice) = &loss.advice {
            let _ = write!(cause, "\n  {advice}");
        }
        Some(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn charge(budget: &mut CrashBudget, second: u64, kind: LossKind) -> Option<String> {
        let loss = Loss { kind, message: "OOMKilled".into(), advice: Some("raise memory".into()) };
        budget.charge(Duration::from_secs(second), ExecutorId(7), "executor 7", &loss)
    }

    #[test]
    fn only_crashes_count_and_the_last_is_explained() {
        let mut budget = CrashBudget::new(1, None);
        for kind in [LossKind::Disrupted, LossKind::Crashed, LossKind::Retired, LossKind::Disrupted] {
            assert_eq!(charge(&mut budget, 0, kind), None);
        }

        assert_eq!(
            charge(&mut budget, 1_000_000, LossKind::Crashed).unwrap(),
            "2 executors have crashed, which is more than spark.executor.maxNumFailures\n  \
             last was executor 7: OOMKilled\n  raise memory"
        );
    }

    #[test]
    fn a_crash_stops_counting_after_the_validity_interval() {
        let mut budget = CrashBudget::new(1, Some(Duration::from_secs(60)));

        let overdrawn = [0, 60, 119].map(|second| charge(&mut budget, second, LossKind::Crashed).is_some());

        assert_eq!(overdrawn, [false, false, true]);
    }
}
