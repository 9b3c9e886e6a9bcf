//! A session's operations.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::failure::{Failure, Result};
use crate::operation::Operation;

/// The most operations that run at once, over all sessions. Each has a thread.
pub const MAX_RUNNING: usize = 256;
/// The most of those that one session of a shared server may have.
pub const MAX_RUNNING_IN_SESSION: usize = 64;
/// How long an operation waits for its client to attach again.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
/// How many ended commands a session remembers.
const MAX_ENDED: usize = 10_000;

#[derive(Default)]
pub struct Operations(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    open: HashMap<String, Entry>,
    /// The ids of the commands that are no longer open, the latest first. A query may run twice, but a command may not.
    ended: VecDeque<String>,
    is_closed: bool,
}

struct Entry {
    operation: Arc<Operation>,
    is_command: bool,
}

pub enum Admission {
    New,
    /// The client has sent its plan again, because it did not hear that it arrived.
    Known(Arc<Operation>),
}

fn abandoned() -> Failure {
    Failure::of_handle("INVALID_HANDLE.OPERATION_ABANDONED", "the operation has ended, and is not run again")
}

impl Registry {
    fn remove(&mut self, id: &str) {
        let Some(Entry { operation, is_command }) = self.open.remove(id) else { return };
        operation.cancel();
        if is_command {
            self.ended.truncate(MAX_ENDED - 1);
            self.ended.push_front(id.to_owned());
        }
    }
}

impl Operations {
    pub fn admit(&self, operation: &Arc<Operation>, is_command: bool) -> Result<Admission> {
        let mut registry = self.0.lock();
        if let Some(known) = registry.open.get(operation.id()) {
            return Ok(Admission::Known(Arc::clone(&known.operation)));
        }
        if registry.is_closed || is_command && registry.ended.iter().any(|id| id == operation.id()) {
            return Err(abandoned());
        }
        registry.open.insert(operation.id().to_owned(), Entry { operation: Arc::clone(operation), is_command });
        Ok(Admission::New)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Operation>> {
        let registry = self.0.lock();
        match registry.open.get(id) {
            Some(entry) => Ok(Arc::clone(&entry.operation)),
            None if registry.ended.iter().any(|ended| ended == id) => Err(abandoned()),
            None => Err(Failure::of_handle("INVALID_HANDLE.OPERATION_NOT_FOUND", "there is no such operation")),
        }
    }

    pub fn remove(&self, id: &str) {
        self.0.lock().remove(id);
    }

    /// Cancels the running operations that are chosen, and gives their ids.
    pub fn interrupt(&self, is_chosen: impl Fn(&Operation) -> bool) -> Vec<String> {
        let registry = self.0.lock();
        let chosen = registry.open.values().map(|entry| &entry.operation).filter(|operation| is_chosen(operation));
        chosen.filter(|operation| operation.cancel()).map(|operation| operation.id().to_owned()).collect()
    }

    pub fn running(&self) -> usize {
        self.0.lock().open.values().filter(|entry| entry.operation.is_running()).count()
    }

    pub fn is_busy(&self) -> bool {
        self.running() > 0
    }

    pub fn remove_abandoned(&self) {
        let mut registry = self.0.lock();
        let abandoned = registry.open.iter().filter(|(_, entry)| entry.operation.is_abandoned(PATIENCE));
        for id in abandoned.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            registry.remove(&id);
        }
    }

    /// Cancels all, and admits no more.
    pub fn close(&self) {
        let mut registry = self.0.lock();
        registry.is_closed = true;
        registry.open.drain().for_each(|(_, entry)| _ = entry.operation.cancel());
    }
}
