//! Values that an executor fetches from the driver once, for all of its tasks.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use firesteel_storage::{Reservation, block_on};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Shared, Task, TaskError, TaskResult};
use crate::protocol::{Answer, Question};
use crate::{BlobId, codec};

type Slot = OnceLock<TaskResult<(Arc<dyn Any + Send + Sync>, Reservation)>>;

#[derive(Default)]
pub struct Broadcasts(Mutex<HashMap<BlobId, Arc<Slot>>>);

impl Broadcasts {
    pub fn remove(&self, blob: BlobId) -> Option<Arc<Slot>> {
        self.0.lock().remove(&blob)
    }
}

/// An executor's broadcast values. Unlike a [`Task`], it works from any thread.
#[derive(Clone)]
pub struct BroadcastSource(Weak<Shared>);

impl BroadcastSource {
    /// That of the task that is running on this thread.
    pub fn current() -> Option<Self> {
        Task::with_current(|task| Self(Arc::downgrade(task.shared())))
    }

    /// The value, which the first caller fetches and decodes while the others wait.
    pub fn get<T: Serialize + DeserializeOwned + Send + Sync + 'static>(&self, blob: BlobId) -> TaskResult<Arc<T>> {
        let shared = self.0.upgrade().ok_or(TaskError::Killed)?;
        let slot = Arc::clone(shared.broadcasts.0.lock().entry(blob).or_default());
        let fetched = slot.get_or_init(|| {
            let answer = block_on(shared.ask(Question::Blob(blob))).or(Err(TaskError::Killed))?;
            let Answer::Blob(Some(bytes)) = &answer else {
                return Err(TaskError::Fatal("a broadcast value was dropped while a task still needed it".into()));
            };
            let value: T = codec::decode(bytes)?;
            // It cannot spill, so it is kept whatever the budget says. Counting it makes operators spill sooner.
            let mut reservation = shared.budget.reserve();
            reservation.take_up_to(codec::weigh(&value));
            Ok((Arc::new(value), reservation))
        });
        let (value, _) = fetched.as_ref().map_err(Clone::clone)?;
        Arc::clone(value).downcast().or(Err(TaskError::Fatal("a broadcast value was read as another type".into())))
    }
}
