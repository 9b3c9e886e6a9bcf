//! The budget of executor crashes, which ends a crash loop that no single task is blamed for.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use firesteel_scheduler::{EndReason, ExecutorId, Loss, LossKind, StageId};

use crate::event::SchedulerEvent;

pub struct CrashBudget {
    allowed: u32,
    crashes: u32,
    stages: HashMap<StageId, Arc<str>>,
    /// The latest task that an executor's loss interrupted.
    interrupted: Option<(ExecutorId, String)>,
}

impl CrashBudget {
    pub fn new(allowed: u32) -> Self {
        Self { allowed, crashes: 0, stages: HashMap::new(), interrupted: None }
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
    pub fn charge(&mut self, executor: ExecutorId, described: &str, loss: &Loss) -> Option<String> {
        self.crashes += u32::from(loss.kind == LossKind::Crashed);
        if loss.kind != LossKind::Crashed || self.crashes <= self.allowed {
            return None;
        }
        let mut cause = format!(
            "{} executors have crashed, which is more than spark.executor.maxNumFailures\n  last was {described}: {}",
            self.crashes, loss.message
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
