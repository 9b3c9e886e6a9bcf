//! Carries out a record. Every step can be taken twice, and by several jobs at once, so any job that meets an
//! unfinished write finishes it, and need not know whether its writer is alive.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::SUCCESS;
use super::log::{Log, Phase, Position, Verdict};
use super::record::{Add, Content, Record, folders_of};
use crate::files::{in_parallel, is_local, join};
use crate::{Error, Result};

/// How long a write is left to its own writer, and the time between two tries at placing files. Tests want the races.
pub const PAUSE: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_secs(1) };
/// A store may turn one job away while it completes the same upload for another.
const PLACING_TRIES: u32 = 4;

/// A reader abandons a write only if a staged file is lost. Whatever else stops it is most likely its own lack of rights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Writer,
    Reader,
}

/// What [`finish`] saw.
#[derive(Default)]
pub struct Finished {
    /// `None` if another job got to the end first.
    pub verdict: Option<Verdict>,
    /// Why this job could not place a file.
    pub obstacle: Option<Error>,
}

impl Finished {
    fn warn_if_undone(&self, log: &Log) {
        if let Some(obstacle) = &self.obstacle {
            tracing::warn!("an interrupted write to {} cannot be finished, and is undone: {obstacle}", log.root);
        }
    }
}

/// Finishes the last write if need be, and gives its number.
pub fn settle(log: &Log) -> Result<u64> {
    loop {
        let position = wait_briefly(log)?;
        if position.is_done() {
            return Ok(position.number);
        }
        match log.record(position.number)? {
            Some(record) => {
                let finished = finish(log, position.number, &record, Role::Writer).map_err(|error| {
                    Error::Refused(format!(
                        "an earlier write to {}, by {}, must be finished before any other is made: {error}",
                        log.root, record.write.source
                    ))
                })?;
                finished.warn_if_undone(log);
            }
            // Somebody has deleted it, so there is nothing left to go by.
            None => log.mark_done(position.number)?,
        }
    }
}

/// Finishes the last write if a reader can, and gives the position that this leaves.
pub fn try_to_finish(log: &Log) -> Result<Position> {
    let position = wait_briefly(log)?;
    let record = if position.is_done() { None } else { log.record(position.number)? };
    let Some(record) = record.filter(|record| may_reader_finish(log, position.number, record)) else {
        return Ok(position);
    };
    match finish(log, position.number, &record, Role::Reader) {
        Ok(finished) => finished.warn_if_undone(log),
        Err(error) => tracing::info!("a write to {} is left for a later job to finish: {error}", log.root),
    }
    log.position()
}

fn wait_briefly(log: &Log) -> Result<Position> {
    let start = Instant::now();
    let first = log.position()?;
    let mut position = first;
    while !position.is_done() && position.number == first.number && start.elapsed() < PAUSE {
        sleep(PAUSE / 20);
        position = log.position()?;
    }
    Ok(position)
}

/// Reading a folder must not delete files elsewhere through its links, or fill it with another user's files.
fn may_reader_finish(log: &Log, number: u64, record: &Record) -> bool {
    let owner = |path: &str| std::fs::metadata(path).ok().map(|found| found.uid());
    let is_own = || owner(&log.path(number, Phase::Recorded)) == owner("/proc/self");
    !is_local(&log.root) || is_own() && !leads_through_link(log, record)
}

pub fn leads_through_link(log: &Log, record: &Record) -> bool {
    let success = join(&record.write.folder, SUCCESS);
    let folders = folders_of(record.paths().chain(record.staged_files()).chain([&success]));
    let is_link = |folder: &&str| !folder.is_empty() && Path::new(&log.absolute(folder)).is_symlink();
    is_local(&log.root) && folders.iter().any(is_link)
}

pub fn finish(log: &Log, number: u64, record: &Record, role: Role) -> Result<Finished> {
    let steps = Steps { log, number, record };
    let mut finished = Finished::default();
    let was_undecided = steps.is_at(Phase::Recorded)?;
    if was_undecided {
        finished.obstacle = steps.place_and_decide(role)?;
    }
    // The verdict can be trusted only if the write is still the last after it has been read.
    if let Some(verdict) = log.verdict(number)?
        && steps.is_at(Phase::Decided)?
    {
        match verdict {
            Verdict::Publish => steps.delete(record.removes.iter())?,
            Verdict::Abandon => steps.undo()?,
        }
        if steps.is_at(Phase::Decided)? {
            steps.mark_success(verdict)?;
            log.mark_done(number)?;
            finished.verdict = Some(verdict);
            return Ok(finished);
        }
    }
    if was_undecided {
        steps.repair_after_being_overtaken()?;
    }
    Ok(finished)
}

struct Steps<'a> {
    log: &'a Log,
    number: u64,
    record: &'a Record,
}

impl Steps<'_> {
    fn is_at(&self, phase: Phase) -> Result<bool> {
        Ok(self.log.position()? == Position { number: self.number, phase })
    }

    fn success(&self) -> String {
        join(&self.log.absolute(&self.record.write.folder), SUCCESS)
    }

    /// Gives the reason, if it asked for the write to be abandoned.
    fn place_and_decide(&self, role: Role) -> Result<Option<Error>> {
        let mut tries = 1;
        while let Err(error) = self.place() {
            if !self.is_at(Phase::Recorded)? {
                return Ok(None);
            }
            let is_lost = matches!(&error, Error::Io { cause, .. } if cause.kind() == ErrorKind::NotFound);
            if role == Role::Reader && !is_lost {
                return Err(error);
            }
            if tries == PLACING_TRIES {
                self.log.decide(self.number, Verdict::Abandon)?;
                return Ok(Some(error));
            }
            tries += 1;
            sleep(PAUSE);
        }
        self.log.decide(self.number, Verdict::Publish)?;
        Ok(None)
    }

    fn place(&self) -> Result<()> {
        let Self { log, record, .. } = *self;
        log.files.delete_files(&[self.success()])?;
        let place = |add: &Add| match &add.content {
            Content::Staged(staged) => log.files.rename(&log.absolute(staged), &log.absolute(&add.path)),
            Content::Upload(upload) => log.files.complete(&log.absolute(&add.path), upload),
        };
        in_parallel(&*log.files, &record.adds, place).map(drop)
    }

    /// What is staged goes first, so that a slower job cannot put it in place again.
    fn undo(&self) -> Result<()> {
        let Self { log, record, .. } = *self;
        let abort = |add: &Add| match &add.content {
            Content::Upload(upload) => log.files.abort(&log.absolute(&add.path), &upload.id),
            Content::Staged(_) => Ok(()),
        };
        // Whatever kept an upload from being completed may keep it from being aborted, and must not block the folder.
        in_parallel(&*log.files, &record.adds, |add| Ok(abort(add).is_ok()))?;
        log.files.delete_files(&record.staged_files().map(|path| log.absolute(path)).collect::<Vec<_>>())?;
        self.delete(record.adds.iter().map(|add| &add.path))
    }

    /// Deletes files, and the folders that this empties.
    fn delete<'p>(&self, paths: impl Iterator<Item = &'p String> + Clone) -> Result<()> {
        let log = self.log;
        log.files.delete_files(&paths.clone().map(|path| log.absolute(path)).collect::<Vec<_>>())?;
        let mut folders: Vec<_> = folders_of(paths).into_iter().collect();
        folders.retain(|folder| folder.len() > self.record.write.folder.len());
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.matches('/').count()));
        log.files.prune(&folders.into_iter().map(|folder| log.absolute(folder)).collect::<Vec<_>>());
        Ok(())
    }

    fn mark_success(&self, verdict: Verdict) -> Result<()> {
        let files = &self.log.files;
        let path = self.success();
        match verdict {
            Verdict::Publish => files.put(&path, b""),
            Verdict::Abandon if self.record.had_success && files.modified(&path)?.is_none() => files.put(&path, b""),
            Verdict::Abandon => Ok(()),
        }
    }

    /// This job may have deleted `_SUCCESS`, or placed a file, after another had finished the write.
    fn repair_after_being_overtaken(&self) -> Result<()> {
        let token = &self.record.write.token;
        let verdict = self.log.outcome(token)?.unwrap_or(Verdict::Publish);
        if verdict == Verdict::Abandon {
            // A name without the token may be a later write's by now.
            self.delete(self.record.adds.iter().map(|add| &add.path).filter(|path| path.contains(token)))?;
        }
        let position = self.log.position()?;
        let next = if position.is_done() { None } else { self.log.record(position.number)? };
        if next.is_some_and(|next| position.phase == Phase::Recorded && next.write.folder == self.record.write.folder) {
            return Ok(());
        }
        self.mark_success(verdict)
    }
}
