//! One write, from the checks before its tasks run to its record in the log.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::finish::{Finished, Role, finish, settle};
use super::log::{Log, Verdict};
use super::record::{self, Add, Content, Receipt, Record};
use super::retries::{OwnTokens, is_in_place};
use super::staging::StagingArea;
use super::{Partitions, Protected, SUCCESS, StagedFile, Staging, WriteTurn, conflicts, guards, removals, version_1};
use crate::files::{Entry, FileSystem, both, is_hidden, is_local, join, relative, resolved, unique_name};
use crate::foreign::ForeignTable;
use crate::input::Listing;
use crate::{Error, Result};

/// What to do if the output folder holds data already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SaveMode {
    /// Fail, even if it holds only a `_SUCCESS`.
    #[default]
    ErrorIfExists,
    /// Fail if it holds a data file. A table can be made again in a folder that has been emptied.
    Create,
    /// Delete it, once the new data is in place.
    Overwrite,
    /// Add to it.
    Append,
}

/// Where a write goes, and what it must not destroy.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// The output folder.
    pub folder: String,
    /// What to do about the data that it holds.
    pub mode: SaveMode,
    /// What the new rows are computed from. If the write replaces some of this, that must not have changed meanwhile.
    pub inputs: Vec<Arc<Listing>>,
    /// Folders that must not be overwritten, apart from those that never may be.
    pub protected: Vec<Protected>,
    /// Whether the folder is that of a Delta table which is being dropped. Its log then goes with its data.
    pub drops_delta_table: bool,
}

/// What a write has to publish.
#[derive(Default)]
pub struct Staged<'a> {
    /// One attempt's files for each partition.
    pub files: Vec<StagedFile>,
    /// The partitions whose data is replaced, though the mode is to append.
    pub replaced: Option<Partitions<'a>>,
    /// The last word on whether the write is made.
    pub before_record: Option<BeforeRecord<'a>>,
}

/// Called when a write has passed its checks and is about to take a turn, and again if it loses that turn.
pub type BeforeRecord<'a> = Box<dyn Fn(&WriteTurn) -> Result<()> + 'a>;

impl FromIterator<StagedFile> for Staged<'_> {
    fn from_iter<I: IntoIterator<Item = StagedFile>>(files: I) -> Self {
        Self { files: files.into_iter().collect(), ..Self::default() }
    }
}

/// Names one write, in the same way in every attempt at a program.
#[derive(Clone, Debug)]
pub struct WriteId {
    /// What all attempts share.
    pub run: String,
    /// When this attempt started. It takes over from those that started earlier.
    pub attempt_started: SystemTime,
    /// How many of the run's writes to this folder came before.
    pub ordinal: u32,
    /// The ordinals of the earlier writes that failed.
    pub failed: Vec<u32>,
    /// The [tokens](Publication::token) of this attempt's writes to any folder, since a folder can be moved.
    pub own_tokens: OwnTokens,
    /// The call that makes it.
    pub source: String,
    /// The [checksums](Self::checksum) of the earlier writes, by their ordinals.
    pub earlier_sources: Vec<u32>,
}

impl WriteId {
    /// Stands for the call that makes the write.
    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.source.as_bytes())
    }
}

/// A write that has begun. If it is dropped unpublished, its staged files are removed and nothing else has changed.
pub struct Publication {
    log: Log,
    destination: Destination,
    id: WriteId,
    token: String,
    /// The output folder and the log's root, if they were not there before.
    made_folders: Vec<String>,
    /// `None` only until the checks have passed.
    area: Option<StagingArea>,
    /// Whether an unfinished record may point at the staged files, which must then stay.
    is_pending: bool,
}

/// The folder between two writes.
struct Turn {
    /// The number that is free for a record.
    number: u64,
    receipts: Vec<Receipt>,
    entries: Vec<Entry>,
}

impl Turn {
    fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name() == name)
    }
}

impl Publication {
    /// Checks that the write can be made. `None` means that an earlier attempt has made it. The folder is canonical.
    pub fn begin(files: &Arc<dyn FileSystem>, mut destination: Destination, id: WriteId) -> Result<Option<Self>> {
        guards::check_partitions_have_values(&destination.folder)?;
        // A link such as `latest` may lead to a partition, whose table has the log.
        let real = resolved(&destination.folder);
        if Log::root_of(&destination.folder) == destination.folder && Log::root_of(&real) != real {
            destination.folder = real;
        }
        let log = Log::of(files, &destination.folder);
        let folder = destination.folder.clone();
        if destination.mode == SaveMode::Overwrite {
            guards::check_may_be_emptied(&folder, &destination.protected)?;
        }
        let mut made_folders = Vec::new();
        for folder in std::iter::once(&folder).chain(Some(&log.root).filter(|root| **root != folder)) {
            match files.stat(folder)? {
                Some(Entry::Folder(_)) => break,
                Some(Entry::File(_)) => {
                    return Err(Error::Refused(format!("cannot write to {folder}: it is a file, not a folder")));
                }
                None => made_folders.push(folder.clone()),
            }
        }
        let mut write =
            Self { log, destination, id, token: unique_name(), made_folders, area: None, is_pending: false };
        let (turn, around) = both(&**files, || write.wait_for_turn(), || ForeignTable::around(&**files, &folder));
        let turn = turn?;
        let is_made = write.was_made(&turn)?;
        if !is_made {
            let is_dropped = |table: &ForeignTable| write.destination.drops_delta_table && table.folder == folder;
            if let Some(table) = around?.filter(|table| !is_dropped(table)) {
                return Err(table.refusal_to_write(&folder));
            }
            write.removals(&turn, &Staged::default(), &[])?;
        }
        // Even a write that is skipped sweeps up after the attempt that made it.
        let area = write.area.insert(StagingArea::open(&write.log, &write.token, &write.id)?);
        if turn.has(version_1::TEMPORARY) {
            let now = area.store_time()?.unwrap_or(SystemTime::UNIX_EPOCH);
            warn_if_failed(version_1::sweep(&**files, &folder, &write.id.run, now));
        }
        Ok((!is_made).then_some(write))
    }

    /// This write's own name, which is in the names of its files.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Where tasks write to.
    pub fn staging(&self) -> Staging {
        // Only one write can ever be published in this mode, so its files can have Spark's plain names.
        let is_alone = self.destination.mode == SaveMode::ErrorIfExists;
        Staging {
            output: self.destination.folder.clone(),
            folder: self.area.as_ref().map(StagingArea::folder).unwrap_or_default(),
            mark: if is_alone { String::new() } else { format!("-{}", self.token) },
        }
    }

    /// Makes the staged files the folder's, in one step as far as our readers can tell.
    pub fn publish(mut self, staged: &Staged<'_>) -> Result<()> {
        let finished = loop {
            let turn = self.wait_for_turn()?;
            if turn.receipts.iter().any(|receipt| receipt.token == self.token && receipt.is_abandoned) {
                break Finished { verdict: Some(Verdict::Abandon), obstacle: None };
            }
            // An attempt that was thought dead may have made this write while this one's tasks ran.
            if self.was_made(&turn)? {
                return Ok(());
            }
            let record = self.record(&turn, staged)?;
            if let Some(before_record) = &staged.before_record {
                let folder = self.log.root.clone();
                before_record(&WriteTurn { folder, number: turn.number, token: self.token.clone() })?;
            }
            self.is_pending = true;
            let finished = self.commit(turn.number, &record).map_err(|error| {
                Error::Refused(format!(
                    "{error}\n  the write to {} was cut short while it was being published; if it is on record, the \
                     next job that reads or writes there finishes it once the cause is mended, so look at the rows \
                     before you append them again",
                    self.destination.folder
                ))
            })?;
            self.is_pending = false;
            if finished.verdict.is_some() {
                break finished;
            }
        };
        warn_if_failed(self.log.trim());
        if finished.verdict == Some(Verdict::Abandon) {
            let cause =
                finished.obstacle.map_or("another job could not put its files in place".into(), |e| e.to_string());
            return Err(Error::Refused(format!("nothing was written to {}: {cause}", self.destination.folder)));
        }
        if self.destination.mode == SaveMode::Overwrite && is_local(&self.destination.folder) {
            removals::prune_empty_folders(self.destination.folder.as_ref());
        }
        Ok(())
    }

    /// There is no verdict if another write took the turn.
    fn commit(&self, number: u64, record: &Record) -> Result<Finished> {
        if !self.log.append(number, record)? {
            return Ok(Finished::default());
        }
        let mut finished = finish(&self.log, number, record, Role::Writer)?;
        if finished.verdict.is_none() {
            finished.verdict = self.log.outcome(&self.token)?;
        }
        Ok(finished)
    }

    fn wait_for_turn(&self) -> Result<Turn> {
        let Self { log, destination: Destination { folder, .. }, .. } = self;
        loop {
            let last = settle(log)?;
            let (receipts, entries) = both(&*log.files, || log.receipts(last), || log.files.list(folder, &is_telling));
            let turn = Turn { number: last + 1, receipts: receipts?, entries: entries? };
            match version_1::interrupted(log, folder, &turn.entries, Some(&self.id.run), &turn.receipts)? {
                Some(record) => drop(log.append(turn.number, &record)?),
                None => return Ok(turn),
            }
        }
    }

    fn in_log<'p>(&self, path: &'p str) -> &'p str {
        relative(path, &self.log.root).unwrap_or_default()
    }

    /// The receipt of this run's last write to this folder.
    fn own_receipt(&self, turn: &Turn) -> Result<Option<Receipt>> {
        let folder = &self.destination.folder;
        let mut published = turn.receipts.iter().filter(|receipt| !receipt.is_abandoned);
        let own = published.find(|receipt| receipt.run == self.id.run && receipt.folder == self.in_log(folder));
        // A partition's receipt outlives its folder. Unless a later write can have removed that, a person has deleted
        // it to have it written again.
        let is_explained = published.any(|later| relative(folder, &self.log.absolute(&later.folder)).is_some());
        if own.is_some() && !is_explained && self.log.files.stat(folder)?.is_none() {
            return Ok(None);
        }
        Ok(own.cloned())
    }

    /// Whether this run has published this write, or a later one.
    fn was_made(&self, turn: &Turn) -> Result<bool> {
        let Self { id, destination: Destination { folder, .. }, .. } = self;
        let in_log = self.own_receipt(turn)?;
        let receipts = in_log.into_iter().chain(version_1::finished(&self.log, folder, &turn.entries, &id.run)?);
        let is_ahead = |last: &Receipt| last.ordinal >= id.ordinal && !id.own_tokens.contains(&last.token);
        let Some(last) = receipts.max_by_key(|receipt| receipt.ordinal).filter(is_ahead) else { return Ok(false) };
        // The program must meet what it met before, or its later writes would not be the ones that were recorded.
        if last.failed.contains(&id.ordinal) {
            return Err(Error::Refused(format!(
                "this write to {folder} failed in an earlier attempt of this run, and is not made out of turn; start a \
                 new run"
            )));
        }
        if last.ordinal == id.ordinal && ![&id.source, version_1::without_checksum(&id.source)].contains(&&*last.source)
        {
            return Err(Error::OutOfTurn(format!(
                "cannot write to {folder}: this run's write number {} there was made by {}; \
                 a different program needs a different spark.firesteel.runId",
                last.ordinal, last.source
            )));
        }
        if last.earlier_sources.get(id.ordinal as usize).is_some_and(|&source| source != id.checksum()) {
            return Err(Error::OutOfTurn(format!(
                "cannot write to {folder}: this run's write number {} there was of other rows, or by another call; look \
                 at the rows, and start a new run",
                id.ordinal
            )));
        }
        // The program may expect the files anew, or have moved them on for good. Either guess could cost rows.
        if !is_in_place(&self.log, &last, id.ordinal)? {
            return Err(Error::Refused(format!(
                "files that an earlier attempt of this run wrote to {folder} have been deleted or moved, so this write \
                 can be neither skipped nor made again; look at the rows, and start a new run"
            )));
        }
        if last.ordinal == id.ordinal {
            id.own_tokens.add(&last.token);
        }
        Ok(true)
    }

    fn record(&self, turn: &Turn, staged: &Staged<'_>) -> Result<Record> {
        let Staging { output, folder, .. } = self.staging();
        let new: Vec<String> = staged.files.iter().map(|file| join(&output, &file.path())).collect();
        let removes = self.removals(turn, staged, &new)?;
        self.log.files.check_deletable(&removes)?;
        if self.destination.mode == SaveMode::Overwrite || staged.replaced.is_some() {
            conflicts::check_inputs(&self.destination, staged.replaced.as_ref(), &self.id.own_tokens)?;
        }
        let add = |(file, path): (&StagedFile, &String)| Add {
            path: self.in_log(path).to_owned(),
            content: match &file.upload {
                Some(upload) => Content::Upload(upload.clone()),
                None => Content::Staged(self.in_log(&join(&folder, &file.staged)).to_owned()),
            },
        };
        let WriteId { run, ordinal, failed, source, earlier_sources, .. } = self.id.clone();
        let token = self.token.clone();
        let folder = self.in_log(&output).to_owned();
        let time = record::now();
        let write = Receipt { token, run, folder, ordinal, failed, source, earlier_sources, time, is_abandoned: false };
        let adds = staged.files.iter().zip(&new).map(add).collect();
        let removes = removes.iter().map(|path| self.in_log(path).to_owned()).collect();
        Ok(Record::new(write, turn.has(SUCCESS), adds, removes, &turn.receipts))
    }

    /// The files that must go to make way for the `new` ones, if the mode and the guards let them.
    fn removals(&self, turn: &Turn, staged: &Staged<'_>, new: &[String]) -> Result<Vec<String>> {
        let files = &*self.log.files;
        let Destination { folder, mode, .. } = &self.destination;
        let has_entries = turn.entries.iter().any(|entry| !is_hidden(entry.name()));
        let is_data = |path: &String| relative(path, folder).is_some_and(|path| !path.split('/').any(is_hidden));
        let exists = match mode {
            SaveMode::ErrorIfExists => has_entries || turn.has(SUCCESS),
            SaveMode::Create => has_entries && files.list_all(folder)?.iter().any(is_data),
            SaveMode::Overwrite | SaveMode::Append => false,
        };
        if exists {
            return Err(Error::OutputExists(folder.clone()));
        }
        let mut removed = match (mode, &staged.replaced) {
            (SaveMode::Overwrite, _) => removals::whole_folder(files, folder, new)?,
            (_, Some(partitions)) => partitions.files(files, folder)?,
            (_, None) => Vec::new(),
        };
        guards::check_holds_no_table(folder, &removed)?;
        if self.destination.drops_delta_table {
            for hidden in ["_delta_log", "_change_data"] {
                removed.extend(files.list_all(&join(folder, hidden))?);
            }
            return Ok(removed);
        }
        if *mode == SaveMode::Overwrite && !turn.has(SUCCESS) && turn.receipts.is_empty() {
            guards::check_holds_no_output(folder, &removed)?;
        }
        Ok(removed)
    }
}

/// The names in the output folder that a write goes by.
fn is_telling(name: &str) -> bool {
    !is_hidden(name) || name == SUCCESS || name == version_1::TEMPORARY || version_1::is_record(name)
}

/// What cannot be swept up is hidden from readers, and a later write tries again.
fn warn_if_failed(swept: Result<()>) {
    if let Err(error) = swept {
        tracing::warn!("some temporary files are left: {error}");
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        if let Some(area) = self.area.take().filter(|_| !self.is_pending) {
            warn_if_failed(area.sweep());
            self.log.files.prune(&self.made_folders);
        }
    }
}
