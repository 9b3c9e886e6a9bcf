//! The DataFrames that a session knows, by the plan ids that its client gave them.
//!
//! A stock client sends a DataFrame's whole plan with each request, and never says when it is done with one. So a
//! relation is known for as long as a view, a cache or a recent request holds it, and is lowered anew after that. Our
//! launcher has each DataFrame kept, and releases it.

use std::collections::{HashMap, VecDeque};

use firesteel_plan::{Mark, WeakMark};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::proto::StorageLevel;

/// How many requests' relations are held, so that their files are not listed and their columns not found again.
const MAX_RECENT: usize = 32;

#[derive(Default)]
pub struct Frames(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    known: HashMap<i64, Known>,
    /// The size of `known` at which it is next cleared of relations that are gone.
    next_pruning: usize,
    recent: VecDeque<Mark>,
    /// By the id under which a plan names them.
    kept: HashMap<String, Mark>,
    storage_levels: Vec<(WeakMark, StorageLevel)>,
}

struct Known {
    mark: WeakMark,
    encoding: Checksum,
}

/// Tells the relations apart that two clients of one session have given the same plan id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Checksum {
    bytes: usize,
    crc: u32,
}

impl Checksum {
    pub fn of(encoded: &[u8]) -> Self {
        Self { bytes: encoded.len(), crc: crc32fast::hash(encoded) }
    }
}

fn kept_id(plan_id: i64) -> String {
    format!("plan-{plan_id}")
}

impl Frames {
    /// The relation that was last lowered under a plan id.
    pub fn by_plan_id(&self, plan_id: i64) -> Option<Mark> {
        self.0.lock().known.get(&plan_id)?.mark.upgrade()
    }

    /// The same, if it was lowered from these bytes.
    pub fn lowered_from(&self, plan_id: i64, encoding: Checksum) -> Option<Mark> {
        self.0.lock().known.get(&plan_id).filter(|known| known.encoding == encoding)?.mark.upgrade()
    }

    pub fn note(&self, plan_id: i64, encoding: Checksum, mark: &Mark) {
        let mut registry = self.0.lock();
        registry.known.insert(plan_id, Known { mark: mark.downgrade(), encoding });
        if registry.known.len() >= registry.next_pruning {
            registry.known.retain(|_, known| known.mark.upgrade().is_some());
            registry.next_pruning = 2 * registry.known.len() + 64;
        }
    }

    /// Holds the relation of a request for a while.
    pub fn note_use(&self, mark: &Mark) {
        let mut registry = self.0.lock();
        registry.recent.retain(|other| other != mark);
        registry.recent.truncate(MAX_RECENT - 1);
        registry.recent.push_front(mark.clone());
    }

    pub fn keep_plan(&self, plan_id: i64, mark: Mark) {
        self.0.lock().kept.insert(kept_id(plan_id), mark);
    }

    pub fn release_plan(&self, plan_id: i64) {
        self.0.lock().kept.remove(&kept_id(plan_id));
    }

    /// Keeps a relation under a new id, until it is [released](Self::release).
    pub fn keep(&self, mark: Mark) -> String {
        let id = Uuid::new_v4().to_string();
        self.0.lock().kept.insert(id.clone(), mark);
        id
    }

    pub fn kept(&self, id: &str) -> Option<Mark> {
        self.0.lock().kept.get(id).cloned()
    }

    pub fn release(&self, id: &str) {
        let mut registry = self.0.lock();
        registry.kept.remove(id);
        // Any of these may be made from it, and would keep its rows on the executors.
        registry.recent.clear();
    }

    pub fn set_storage_level(&self, mark: &Mark, level: StorageLevel) {
        let levels = &mut self.0.lock().storage_levels;
        levels.retain(|(other, _)| other.upgrade().is_some_and(|other| other != *mark));
        levels.push((mark.downgrade(), level));
    }

    /// The level that a relation was last asked to be kept at. It is only told back, since all rows are kept alike.
    pub fn storage_level(&self, mark: &Mark) -> Option<StorageLevel> {
        let registry = self.0.lock();
        registry
            .storage_levels
            .iter()
            .find(|(other, _)| other.upgrade().as_ref() == Some(mark))
            .map(|(_, level)| *level)
    }
}
