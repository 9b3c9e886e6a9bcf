//! This process's parent of workers, and the workers that no task holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_runtime::{Task, TaskError, TaskResult};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::line::Line;
use crate::parent::{Forked, Imports, Parent};

/// A task holds a worker for each of its Python steps that are under way, and that is seldom more than this.
const MAX_IDLE_FOR_EACH_SLOT: u64 = 3;

static POOL: Mutex<Option<Pool>> = Mutex::new(None);

/// What all the workers of one parent have in common.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Setup {
    /// Tells one `SparkContext` from the next, which must not meet the modules of the last.
    context: String,
    environment: BTreeMap<String, String>,
}

struct Pool {
    setup: Setup,
    parent: Arc<Parent>,
    idle: Vec<Process>,
}

pub struct Process {
    pub line: Line,
    pub forked: Forked,
}

/// An idle worker, or else a new one.
pub fn take(setup: &Setup, imports: Imports, task: &Task) -> TaskResult<Process> {
    let mut slot = POOL.lock();
    slot.take_if(|pool| pool.setup != *setup || !pool.parent.is_running());
    let pool = match &mut *slot {
        Some(pool) => pool,
        none => {
            let parent = Parent::start(&setup.environment, task)?;
            none.insert(Pool { setup: setup.clone(), parent, idle: Vec::new() })
        }
    };
    while let Some(process) = pool.idle.pop() {
        if process.line.is_quiet() {
            return Ok(process);
        }
    }
    let parent = Arc::clone(&pool.parent);
    drop(slot);
    let (line, theirs) = Line::pair().map_err(|error| TaskError::Failed(format!("cannot open a socket: {error}")))?;
    Ok(Process { line, forked: parent.fork(&theirs, imports)? })
}

/// Leaves a worker for another task.
pub fn give_back(process: Process, task: &Task) {
    let max_idle = MAX_IDLE_FOR_EACH_SLOT * u64::from(task.settings().slots());
    let mut slot = POOL.lock();
    let pool = slot.as_mut().filter(|pool| Arc::ptr_eq(&pool.parent, &process.forked.parent));
    if let Some(pool) = pool.filter(|pool| (pool.idle.len() as u64) < max_idle) {
        pool.idle.push(process);
    }
}
