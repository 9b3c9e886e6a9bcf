//! What a job knows of the catalog: the entries that it has read, and the definitions that they come to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_storage::output::OwnTokens;
use firesteel_types::refuse;

use super::format::{Entry, Key, Object, Snapshot, VERSION};
use super::log::Log;
use crate::Result;

/// A job that starts reads the snapshot and about half this many entries.
const ENTRIES_PER_SNAPSHOT: u64 = 16;

/// The attempt at a program that is using the catalog.
#[derive(Clone)]
pub struct Attempt {
    pub run: Option<String>,
    pub own_tokens: OwnTokens,
}

pub struct State {
    attempt: Attempt,
    /// That of the last entry read.
    pub number: u64,
    token: String,
    objects: BTreeMap<Key, Arc<Object>>,
    /// Those that have not been concluded, by their numbers.
    pub proposals: BTreeMap<u64, Entry>,
    /// The numbers of those that are known to be published. A job that may only read cannot conclude them.
    pub published: BTreeSet<u64>,
    /// What earlier attempts changed, and this one has yet to reach, in order. It is hidden until then.
    pub ahead: Vec<Entry>,
    has_noted_run: bool,
}

impl State {
    pub fn read(log: &Log, attempt: Attempt) -> Result<Self> {
        let start = attempt.run.as_ref().map(|run| log.start_of_run(run)).transpose()?.flatten();
        let empty = || Snapshot {
            version: VERSION,
            number: 0,
            token: String::new(),
            objects: Vec::new(),
            proposals: [].into(),
        };
        let Snapshot { number, token, objects, proposals, .. } = log.snapshot()?.unwrap_or_else(empty);
        let mut state = Self {
            attempt,
            number,
            token,
            objects: objects.into_iter().collect(),
            proposals,
            published: BTreeSet::new(),
            ahead: Vec::new(),
            has_noted_run: start.is_some(),
        };
        for earlier in start.unwrap_or(number) + 1..=number {
            let Some(entry) = log.entry(earlier)? else {
                refuse!("the catalog's file {} is missing", log.entry_path(earlier))
            };
            state.note_if_ahead(&entry);
        }
        state.catch_up(log)?;
        if log.entry(state.number + 2)?.is_some() && log.entry(state.number + 1)?.is_none() {
            refuse!("the catalog's file {} is missing", log.entry_path(state.number + 1));
        }
        Ok(state)
    }

    pub fn catch_up(&mut self, log: &Log) -> Result<()> {
        while let Some(entry) = log.entry(self.number + 1)? {
            if entry.previous != self.token {
                refuse!("the catalog's file {} does not follow the one before it", log.entry_path(self.number + 1));
            }
            self.apply(entry);
        }
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        self.number += 1;
        self.token.clone_from(&entry.token);
        self.note_if_ahead(&entry);
        if let Some(proposal) = entry.concludes {
            self.proposals.remove(&proposal);
            self.published.remove(&proposal);
        }
        if entry.write.is_some() {
            self.proposals.insert(self.number, entry);
            return;
        }
        for change in entry.changes {
            match change.after {
                Some(object) => self.objects.insert(change.key, object),
                None => self.objects.remove(&change.key),
            };
        }
    }

    fn note_if_ahead(&mut self, entry: &Entry) {
        let Attempt { run, own_tokens } = &self.attempt;
        let is_of_earlier_attempt = run.is_some() && entry.run == *run && !own_tokens.contains(&entry.token);
        if is_of_earlier_attempt && entry.write.is_none() && !entry.changes.is_empty() {
            self.ahead.push(entry.clone());
        }
    }

    /// Adds an entry after the last that has been read. The result is false if another job has added one there.
    pub fn append(&mut self, log: &Log, entry: Entry) -> Result<bool> {
        if let Some(run) = self.attempt.run.as_ref().filter(|_| !self.has_noted_run) {
            log.note_start_of_run(run, self.number)?;
            self.has_noted_run = true;
        }
        let entry = Entry { previous: self.token.clone(), ..entry };
        if !log.append(self.number + 1, &entry)? {
            return Ok(false);
        }
        self.apply(entry);
        if self.number.is_multiple_of(ENTRIES_PER_SNAPSHOT)
            && let Err(error) = log.save_snapshot(&self.snapshot())
        {
            tracing::warn!("the catalog's snapshot is left as it was: {error}");
        }
        Ok(true)
    }

    /// Records what became of a proposal's write, unless another job has.
    pub fn conclude(&mut self, log: &Log, number: u64, is_published: bool) -> Result<()> {
        while let Some(proposal) = self.proposals.get(&number).cloned() {
            if is_published {
                self.published.insert(number);
            }
            let changes = if is_published { proposal.changes } else { Vec::new() };
            if !self.append(log, Entry { changes, write: None, concludes: Some(number), ..proposal })? {
                self.catch_up(log)?;
            }
        }
        Ok(())
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            version: VERSION,
            number: self.number,
            token: self.token.clone(),
            objects: self.objects.clone().into_iter().collect(),
            proposals: self.proposals.clone(),
        }
    }

    /// What takes the place of the log's latest word on some keys. The first for each key counts.
    fn overlay(&self) -> impl Iterator<Item = (&Key, Option<&Arc<Object>>)> {
        let hidden = self.ahead.iter().flat_map(|entry| &entry.changes);
        let published = self.published.iter().filter_map(|number| self.proposals.get(number));
        let published = published.flat_map(|entry| &entry.changes).map(|change| (&change.key, change.after.as_ref()));
        hidden.map(|change| (&change.key, change.before.as_ref())).chain(published)
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.overlay().find(|(own, _)| *own == key).map_or_else(|| self.objects.get(key), |(_, object)| object)
    }

    /// All that is defined, in order.
    pub fn all(&self) -> impl Iterator<Item = (&Key, &Arc<Object>)> {
        let mut found = BTreeMap::new();
        for (key, object) in self.overlay().chain(self.objects.iter().map(|(key, object)| (key, Some(object)))) {
            found.entry(key).or_insert(object);
        }
        found.into_iter().filter_map(|(key, object)| Some((key, object?)))
    }
}
