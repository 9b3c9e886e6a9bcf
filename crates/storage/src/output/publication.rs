//! Moves staged files into place, so that an output is complete exactly when its `_SUCCESS` is there, and so that a
//! driver that dies at any step leaves enough behind for its retry to finish the write, once.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StagedFile;
use super::record::{Pending, Record};
use crate::files::{Entry, FileSystem, in_parallel, join, unique_name};
use crate::{Error, Result};

const SUCCESS: &str = "_SUCCESS";
const TEMPORARY: &str = "_temporary";

/// What to do if the output folder holds data already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SaveMode {
    /// Fail.
    #[default]
    ErrorIfExists,
    /// Delete it, once the new data is in place.
    Overwrite,
    /// Add to it.
    Append,
}

/// What a write has to publish.
#[derive(Clone, Debug, Default)]
pub struct Staged {
    /// One attempt's files for each partition.
    pub files: Vec<StagedFile>,
    /// Folders inside the output whose data is replaced, whatever the mode.
    pub replaced: Vec<String>,
}

impl FromIterator<StagedFile> for Staged {
    fn from_iter<I: IntoIterator<Item = StagedFile>>(files: I) -> Self {
        Self { files: files.into_iter().collect(), replaced: Vec::new() }
    }
}

/// Names one write, in the same way in every attempt at a program.
#[derive(Clone, Debug)]
pub struct WriteId {
    /// What all attempts share. It must be fit for a file's name.
    pub run: String,
    /// Whether a later attempt could have the same `run`. If not, no record of a finished write is kept.
    pub may_be_retried: bool,
    /// How many of the run's writes to this folder came before.
    pub ordinal: u32,
    /// Those of them that failed.
    pub failed: Vec<u32>,
    /// The call that makes it.
    pub source: String,
}

/// Returns when no other attempt at the program can be publishing.
type Fence<'a> = &'a dyn Fn() -> Result<()>;

/// A write that has begun. If it is dropped unpublished, its staging folder is removed and nothing else has changed.
pub struct Publication {
    files: Arc<dyn FileSystem>,
    folder: String,
    mode: SaveMode,
    id: WriteId,
    token: String,
    made_folder: bool,
    /// Whether a record may point at the staged files, which must then stay.
    recorded: bool,
}

/// What a folder holds.
struct Survey {
    entries: Vec<Entry>,
    own: Option<Record>,
    /// A write by another run that has not finished.
    interrupted: Option<Record>,
}

impl Publication {
    /// Checks that the write can be made, and makes its staging folder. `None` means that an earlier attempt got as far
    /// as publishing it, and that it is now complete.
    pub fn begin(
        files: Arc<dyn FileSystem>,
        folder: &str,
        mode: SaveMode,
        id: WriteId,
        fence: Fence<'_>,
    ) -> Result<Option<Self>> {
        let made_folder = match files.stat(folder)? {
            Some(Entry::File(_)) => {
                return Err(Error::Refused(format!("cannot write to {folder}: it is a file, not a folder")));
            }
            found => found.is_none(),
        };
        let write = Self { files, folder: folder.into(), mode, id, token: unique_name(), made_folder, recorded: false };
        let survey = write.survey()?;
        if write.resume(&survey, fence)? {
            return Ok(None);
        }
        write.check(&survey)?;
        // This also proves, before any task runs, that the folder can be written to.
        write.files.put(&join(&write.staging(), ".begun"), b"")?;
        Ok(Some(write))
    }

    /// The folder that tasks write to.
    pub fn staging(&self) -> String {
        join(&self.folder, &self.staging_name())
    }

    /// Moves the files into place.
    pub fn publish(mut self, staged: &Staged, fence: Fence<'_>) -> Result<()> {
        fence()?;
        let survey = self.survey()?;
        // An attempt that was thought dead may have got here while this one's tasks ran.
        if self.resume(&survey, fence)? {
            return Ok(());
        }
        self.check(&survey)?;

        let is_data = |entry: &&Entry| !entry.is_hidden();
        let is_bare = !survey.entries.iter().any(|entry| is_data(&entry));
        let mark = if is_bare { String::new() } else { format!("-{}", self.token) };
        let name = |file: &StagedFile| format!("{}{}{mark}{}", file.folder, file.stem, file.extension);
        let moves = staged.files.iter().map(|file| (join(&self.staging_name(), &file.staged), name(file)));
        let is_replaced = |entry: &&Entry| {
            let is_foreign_record = Record::is_named(entry.name()) && entry.name() != Record::name(&self.id.run);
            self.mode == SaveMode::Overwrite && (is_data(entry) || is_foreign_record || entry.name().ends_with(".crc"))
        };
        let deletes = survey.entries.iter().filter(is_replaced).map(|entry| entry.name().to_owned());
        let deletes = self.around(&staged.files, deletes.chain(staged.replaced.iter().cloned()).collect())?;
        let pending = Pending { moves: moves.collect(), deletes };

        fence()?;
        self.recorded = true;
        Record::new(&self.id, Some(pending.clone())).write(&*self.files, &self.folder)?;
        self.complete(&pending, fence)
            .map_err(|error| Error::Refused(format!("{error}\n  {}", self.how_to_finish(&self.id.run))))
    }

    /// What to delete in the place of these names. A folder that gets new files must stay, and lose only its old ones.
    fn around(&self, new: &[StagedFile], mut names: Vec<String>) -> Result<Vec<String>> {
        let kept: HashSet<&str> =
            new.iter().flat_map(|file| file.folder.match_indices('/').map(|(end, _)| &file.folder[..end])).collect();
        let mut deletes = Vec::new();
        while !names.is_empty() {
            deletes.extend(names.extract_if(.., |name| !kept.contains(name.as_str())));
            let inside = |name: &String| {
                let entries = self.files.list(&join(&self.folder, name), &|_| true)?;
                Ok(entries.iter().map(|entry| join(name, entry.name())).collect::<Vec<_>>())
            };
            names = in_parallel(&names, inside)?.concat();
        }
        Ok(deletes)
    }

    fn staging_name(&self) -> String {
        format!("{TEMPORARY}/{}.{}", self.id.run, self.token)
    }

    fn how_to_finish(&self, run: &str) -> String {
        format!(
            "a write to {} is part-way through publishing; to finish it, run its program again with \
             spark.firesteel.runId={run}, or else overwrite the folder",
            self.folder
        )
    }

    fn survey(&self) -> Result<Survey> {
        let entries = self.files.list(&self.folder, &|_| true)?;
        let mut survey = Survey { own: None, interrupted: None, entries };
        // Beside `_SUCCESS`, other runs' records are all finished, and an output that is appended to can have many.
        let is_complete = survey.entries.iter().any(|entry| entry.name() == SUCCESS);
        for entry in survey.entries.iter().filter(|entry| Record::is_named(entry.name())) {
            if entry.name() == Record::name(&self.id.run) {
                survey.own = Some(Record::read(&*self.files, entry)?);
            } else if !is_complete && self.mode != SaveMode::Overwrite && survey.interrupted.is_none() {
                survey.interrupted = Some(Record::read(&*self.files, entry)?).filter(|record| record.pending.is_some());
            }
        }
        Ok(survey)
    }

    /// Finishes this write from its record, if it has one, and says whether it had.
    fn resume(&self, survey: &Survey, fence: Fence<'_>) -> Result<bool> {
        let Some(record) = survey.own.as_ref().filter(|record| record.ordinal >= self.id.ordinal) else {
            return Ok(false);
        };
        // The program must meet what it met before, or its later writes would not be the ones that were recorded.
        if record.failed.contains(&self.id.ordinal) {
            return Err(Error::Refused(format!(
                "this write to {} failed in an earlier attempt of this run, and is not made out of turn; start a new run",
                self.folder
            )));
        }
        if record.ordinal > self.id.ordinal {
            return Ok(true);
        }
        if record.source != self.id.source {
            return Err(Error::Refused(format!(
                "cannot write to {}: this run's write number {} there was made by {}; a different program needs a \
                 different spark.firesteel.runId",
                self.folder, record.ordinal, record.source
            )));
        }
        let is_marked = survey.entries.iter().any(|entry| entry.name() == SUCCESS);
        match &record.pending {
            Some(pending) => self.complete(pending, fence)?,
            None if is_marked || survey.interrupted.is_some() => {}
            None => fence().and_then(|()| self.files.put(&join(&self.folder, SUCCESS), b""))?,
        }
        Ok(true)
    }

    fn check(&self, survey: &Survey) -> Result<()> {
        let own = survey.own.as_ref().filter(|own| own.pending.is_some() && self.mode != SaveMode::Overwrite);
        if let Some(other) = survey.interrupted.as_ref().or(own) {
            return Err(Error::Refused(self.how_to_finish(&other.run)));
        }
        let has_data = survey.entries.iter().any(|entry| !entry.is_hidden() || entry.name() == SUCCESS);
        if has_data && self.mode == SaveMode::ErrorIfExists {
            return Err(Error::Refused(format!(
                "the output {} already exists; choose another folder, or save with overwrite or append",
                self.folder
            )));
        }
        Ok(())
    }

    /// Any step can be slow enough for another attempt to take over, so the fence comes before each that destroys.
    fn complete(&self, pending: &Pending, fence: Fence<'_>) -> Result<()> {
        let inside = |name: &str| join(&self.folder, name);
        fence()?;
        self.remove(SUCCESS)?;
        in_parallel(&pending.moves, |(from, to)| self.files.rename(&inside(from), &inside(to)))?;
        fence()?;
        in_parallel(&pending.deletes, |name| self.remove(name))?;
        fence()?;
        if self.id.may_be_retried {
            Record::new(&self.id, None).write(&*self.files, &self.folder)?;
        } else {
            self.remove(&Record::name(&self.id.run))?;
        }
        let own = |name: &str| name.rsplit_once('.').is_some_and(|(run, _)| run == self.id.run);
        // A zombie task can be writing there still. What it leaves is hidden, and no reason to fail.
        for staging in self.files.list(&inside(TEMPORARY), &own).unwrap_or_default() {
            let _ = self.files.delete(&staging);
        }
        self.files.prune(&inside(TEMPORARY));
        self.files.put(&inside(SUCCESS), b"")
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.files.stat(&join(&self.folder, name))?.map_or(Ok(()), |entry| self.files.delete(&entry))
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        if !self.recorded {
            // What cannot be removed is hidden from readers.
            let _ = self.files.delete(&Entry::Folder(self.staging()));
            self.files.prune(&join(&self.folder, TEMPORARY));
            if self.made_folder {
                self.files.prune(&self.folder);
            }
        }
    }
}
