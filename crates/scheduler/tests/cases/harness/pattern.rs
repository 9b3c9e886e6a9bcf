//! Ways to name tasks. A pattern equals any task that has what it specifies.

use firesteel_scheduler::{Locality, ShuffleId, TaskDescription, TaskKind};

use super::Rdd;

/// A task, with its executor's name.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub description: TaskDescription,
    pub on: &'static str,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Pattern {
    is_map: Option<bool>,
    partition: Option<u32>,
    shuffle: Option<ShuffleId>,
    executor: Option<&'static str>,
    locality: Option<Locality>,
    stage_attempt: Option<u32>,
    speculative: Option<bool>,
}

pub const NONE: [Pattern; 0] = [];

pub fn any_task() -> Pattern {
    Pattern::default()
}

pub fn map_task(partition: u32) -> Pattern {
    Pattern { is_map: Some(true), partition: Some(partition), ..any_task() }
}

pub fn result_task(partition: u32) -> Pattern {
    Pattern { is_map: Some(false), partition: Some(partition), ..any_task() }
}

impl Pattern {
    pub fn on(self, executor: &'static str) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// It writes the shuffle that `reader` reads.
    pub fn feeding(self, reader: &Rdd) -> Self {
        Self { shuffle: Some(reader.input().id), ..self }
    }

    pub fn at(self, locality: Locality) -> Self {
        Self { locality: Some(locality), ..self }
    }

    pub fn in_attempt(self, stage_attempt: u32) -> Self {
        Self { stage_attempt: Some(stage_attempt), ..self }
    }

    pub fn speculative(self) -> Self {
        Self { speculative: Some(true), ..self }
    }
}

impl PartialEq<Pattern> for Task {
    fn eq(&self, pattern: &Pattern) -> bool {
        let task = &self.description;
        pattern.is_map.is_none_or(|is_map| is_map == matches!(task.kind, TaskKind::ShuffleMap(_)))
            && pattern.partition.is_none_or(|partition| partition == task.partition)
            && pattern.shuffle.is_none_or(|shuffle| TaskKind::ShuffleMap(shuffle) == task.kind)
            && pattern.executor.is_none_or(|executor| executor == self.on)
            && pattern.locality.is_none_or(|locality| locality == task.locality)
            && pattern.stage_attempt.is_none_or(|attempt| attempt == task.stage_attempt)
            && pattern.speculative.is_none_or(|speculative| speculative == task.speculative)
    }
}
