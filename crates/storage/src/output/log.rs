//! The numbered log through which the writers of a folder take turns.
//!
//! A write has three files in `.firesteel`, each created only if it is absent, and never changed:
//!
//! | File | From then on | Readers pass over |
//! |---|---|---|
//! | `N.record` | The new files are being put in place | The new files |
//! | `N.verdict` | `publish`: they are all there, and the old ones are being deleted | The old files |
//! | | `abandon`: one could not be put there, and the others are being deleted | The new files |
//! | `N.done` | Write `N + 1` may be recorded | Nothing |

use std::sync::Arc;

use super::record::{Receipt, Record};
use crate::error::Context;
use crate::files::{FileSystem, LOG_FOLDER, join, mounts, name, parent};
use crate::{Error, Result};

/// A reader whose listing was overtaken by no more writes than this lists only the folders that they changed.
pub const WRITES_KEPT: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Recorded,
    Decided,
    Done,
}

/// How far the last write has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub number: u64,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Publish,
    Abandon,
}

impl Position {
    pub const START: Self = Self { number: 0, phase: Phase::Done };

    pub fn is_done(self) -> bool {
        self.phase == Phase::Done
    }

    fn file_name(self) -> String {
        let extension = match self.phase {
            Phase::Recorded => "record",
            Phase::Decided => "verdict",
            Phase::Done => "done",
        };
        format!("{:010}.{extension}", self.number)
    }

    fn from_file_name(name: &str) -> Option<Self> {
        let number = name.split_once('.')?.0.parse().ok()?;
        let phases = [Phase::Recorded, Phase::Decided, Phase::Done];
        phases.into_iter().map(|phase| Self { number, phase }).find(|position| position.file_name() == name)
    }
}

#[derive(Clone)]
pub struct Log {
    pub files: Arc<dyn FileSystem>,
    /// The folder that holds `.firesteel`.
    pub root: String,
}

impl Log {
    pub fn of(files: &Arc<dyn FileSystem>, folder: &str) -> Self {
        Self { files: Arc::clone(files), root: Self::root_of(folder).to_owned() }
    }

    /// A partition's folder shares its table's log, so that a write to one is ordered with a write to the other.
    pub fn root_of(mut folder: &str) -> &str {
        while let Some(outer) = parent(folder).filter(|_| name(folder).contains('=') && !mounts::is_mount_point(folder))
        {
            folder = outer;
        }
        folder
    }

    /// The whole path for one that is relative to the root.
    pub fn absolute(&self, path: &str) -> String {
        if path.is_empty() { self.root.clone() } else { join(&self.root, path) }
    }

    pub fn path(&self, number: u64, phase: Phase) -> String {
        join(&self.absolute(LOG_FOLDER), &Position { number, phase }.file_name())
    }

    fn entries(&self) -> Result<Vec<Position>> {
        let listed = self.files.list(&self.absolute(LOG_FOLDER), &|name| Position::from_file_name(name).is_some())?;
        Ok(listed.iter().filter_map(|entry| Position::from_file_name(entry.name())).collect())
    }

    pub fn position(&self) -> Result<Position> {
        Ok(self.entries()?.into_iter().max().unwrap_or(Position::START))
    }

    /// `None` once later writes have trimmed it.
    pub fn record(&self, number: u64) -> Result<Option<Record>> {
        let path = self.path(number, Phase::Recorded);
        self.files.get(&path)?.map(|json| Record::parse(&json, &path)).transpose()
    }

    pub fn verdict(&self, number: u64) -> Result<Option<Verdict>> {
        let path = self.path(number, Phase::Decided);
        match self.files.get(&path)?.as_deref() {
            None => Ok(None),
            Some(b"publish") => Ok(Some(Verdict::Publish)),
            Some(b"abandon") => Ok(Some(Verdict::Abandon)),
            Some(_) => Err(Error::Refused(format!("cannot read {path}: it says neither publish nor abandon"))),
        }
    }

    /// The receipts of the writes up to this one that have a verdict.
    pub fn receipts(&self, number: u64) -> Result<Vec<Receipt>> {
        let record = if number == 0 { None } else { self.record(number)? };
        let Some(Record { write, mut earlier, .. }) = record else { return Ok(Vec::new()) };
        if let Some(verdict) = self.verdict(number)? {
            let last = Receipt { is_abandoned: verdict == Verdict::Abandon, ..write };
            earlier.retain(|old| {
                (&old.run, &old.folder, old.is_abandoned) != (&last.run, &last.folder, last.is_abandoned)
            });
            earlier.push(last);
        }
        Ok(earlier)
    }

    /// What became of a write, if it has been decided.
    pub fn outcome(&self, token: &str) -> Result<Option<Verdict>> {
        let receipt = self.receipts(self.position()?.number)?.into_iter().find(|receipt| receipt.token == token);
        Ok(receipt.map(|receipt| if receipt.is_abandoned { Verdict::Abandon } else { Verdict::Publish }))
    }

    /// Says whether the number was free. That is so of a trimmed one too, so only the position tells whose turn it is.
    pub fn append(&self, number: u64, record: &Record) -> Result<bool> {
        let path = self.path(number, Phase::Recorded);
        let json = serde_json::to_vec(record).context("write", &path)?;
        self.files.put_if_absent(&path, &json)?;
        Ok(self.files.get(&path)? == Some(json))
    }

    /// The first verdict stands.
    pub fn decide(&self, number: u64, verdict: Verdict) -> Result<()> {
        let word = match verdict {
            Verdict::Publish => b"publish",
            Verdict::Abandon => b"abandon",
        };
        self.files.put_if_absent(&self.path(number, Phase::Decided), word)
    }

    pub fn mark_done(&self, number: u64) -> Result<()> {
        self.files.put_if_absent(&self.path(number, Phase::Done), b"")
    }

    /// Deletes the files of all but the last few writes.
    pub fn trim(&self) -> Result<()> {
        let entries = self.entries()?;
        let last = entries.iter().map(|entry| entry.number).max().unwrap_or(0);
        let old = entries.iter().filter(|entry| entry.number + WRITES_KEPT <= last);
        self.files.delete_files(&old.map(|entry| self.path(entry.number, entry.phase)).collect::<Vec<_>>())
    }

    /// The files that a reader must pass over at this position.
    pub fn hidden_at(&self, position: Position) -> Result<Vec<String>> {
        let record = if position.is_done() { None } else { self.record(position.number)? };
        let Some(record) = record else { return Ok(Vec::new()) };
        if position.phase == Phase::Decided && self.verdict(position.number)? == Some(Verdict::Publish) {
            return Ok(record.removes.iter().map(|path| self.absolute(path)).collect());
        }
        Ok(record.adds.iter().map(|add| self.absolute(&add.path)).collect())
    }

    /// The folders whose listings may differ between two positions. `None` if the log no longer says.
    pub fn changed_between(&self, before: Position, after: Position) -> Result<Option<Vec<String>>> {
        let first = before.number + u64::from(before.is_done());
        if after < before || after.number >= first + WRITES_KEPT {
            return Ok(None);
        }
        let mut changed = vec![self.root.clone()];
        for number in first..=after.number {
            let Some(record) = self.record(number)? else { return Ok(None) };
            changed.extend(super::record::folders_of(record.paths()).into_iter().map(|folder| self.absolute(folder)));
        }
        // A writer that is long overtaken can put its own record in the place of a trimmed one.
        Ok((self.position()?.number < first + WRITES_KEPT).then_some(changed))
    }
}
