//! Stages as text, for `EXPLAIN`, the log and the web UI.
//!
//! ```text
//! Stage 2: result, in 1 task
//!   AggregateExec: mode=Final, gby=[k@0 as k], aggr=[count(1)]
//!     Read stage 1 (1.2 KiB)
//! ```

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::physical_plan::{ExecutionPlan, displayable};
use parking_lot::Mutex;
use recursive::recursive;

use super::SourceExec;
use crate::secrets::{Mask, plans};

const MAX_LINE_BYTES: usize = 16 << 10;

/// A line of a plan, which would otherwise hold all of a long literal.
fn shortened(line: &str) -> String {
    if line.len() <= MAX_LINE_BYTES {
        line.to_owned()
    } else {
        format!("{}...", &line[..line.floor_char_boundary(MAX_LINE_BYTES)])
    }
}

/// A stage's title as it may be shown.
pub fn shown_title(title: &str, mask: Option<&Mask>) -> String {
    mask.map_or_else(|| shortened(title), |mask| plans::title(title, mask))
}

pub struct OperatorLine {
    pub depth: u32,
    pub text: String,
    /// The number of the stage that the text names, if the operator reads one.
    reads_stage: Option<usize>,
}

/// Adds a line for each operator, before those of its inputs. Tasks count the operators' work in the same order.
#[recursive]
pub fn describe(plan: &dyn ExecutionPlan, mask: Option<&Mask>, depth: u32, lines: &mut Vec<OperatorLine>) {
    let text = match mask {
        Some(mask) => plans::operator(plan, mask),
        None => shortened(displayable(plan).one_line().to_string().trim_end()),
    };
    let origin = plan.downcast_ref::<SourceExec>().map(|source| &source.origin);
    lines.push(OperatorLine { depth, text, reads_stage: origin.and_then(|origin| origin.stage_number) });
    let nested = origin.into_iter().flat_map(|origin| &origin.nested).map(|branch| &branch.plan);
    for input in plan.children().into_iter().chain(nested) {
        describe(&**input, mask, depth + 1, lines);
    }
}

pub struct StageText {
    /// Counts a statement's stages from 1, in the order in which they were planned.
    pub number: usize,
    /// Such as `result, in 1 task`.
    pub heading: String,
    pub operators: Vec<OperatorLine>,
}

/// A statement's stages, or those of one branch of its plan.
///
/// Branches run at once, so the order in which their stages are planned differs from run to run. Each branch therefore
/// has a list of its own, and the lists are joined in the order of the plan.
#[derive(Default)]
pub struct StageList {
    stages: Mutex<Vec<Arc<StageText>>>,
    /// How many stages have been planned in all of the statement's branches.
    planned: Arc<AtomicUsize>,
}

impl StageList {
    pub(super) fn add(&self, heading: String, operators: Vec<OperatorLine>) -> Arc<StageText> {
        let number = self.planned.fetch_add(1, Ordering::Relaxed) + 1;
        let stage = Arc::new(StageText { number, heading, operators });
        self.stages.lock().push(Arc::clone(&stage));
        stage
    }

    /// An empty list for a branch.
    pub(super) fn branch(&self) -> Self {
        Self { stages: Mutex::default(), planned: Arc::clone(&self.planned) }
    }

    pub(super) fn append(&self, branch: &Self) {
        self.stages.lock().append(&mut branch.stages.lock());
    }

    /// The text of each stage. Stages are numbered by their place in the list, so the text does not depend on timing.
    pub fn texts(&self) -> Vec<String> {
        let stages = self.stages.lock();
        let places: HashMap<usize, usize> = stages.iter().map(|stage| stage.number).zip(1..).collect();
        let line = |operator: &OperatorLine| {
            let text = match operator.reads_stage.and_then(|number| places.get_key_value(&number)) {
                Some((number, place)) => {
                    operator.text.replacen(&format!("stage {number}"), &format!("stage {place}"), 1)
                }
                None => operator.text.clone(),
            };
            format!("{}{text}\n", "  ".repeat(operator.depth as usize + 1))
        };
        let text = |stage: &Arc<StageText>| {
            let operators: String = stage.operators.iter().map(line).collect();
            format!("Stage {}: {}\n{operators}", places[&stage.number], stage.heading)
        };
        stages.iter().map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_are_numbered_by_their_place_in_the_plan_whichever_branch_came_first() {
        let read = |stage: &StageText| OperatorLine {
            depth: 0,
            text: format!("Read stage {} (1 B)", stage.number),
            reads_stage: Some(stage.number),
        };
        let all = StageList::default();
        let left = all.branch();
        let right = all.branch();

        let of_right = right.add("right".into(), Vec::new());
        let of_left = left.add("left".into(), Vec::new());
        all.append(&left);
        all.append(&right);
        all.add("join".into(), vec![read(&of_left), read(&of_right)]);

        assert_eq!(
            all.texts().concat(),
            "Stage 1: left\nStage 2: right\nStage 3: join\n  Read stage 1 (1 B)\n  Read stage 2 (1 B)\n"
        );
    }
}
