//! The files in `_delta_log`.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::ops::ControlFlow;
use std::sync::Arc;

use firesteel_storage::files::{Entry, FileInfo, FileSystem, file_system, in_parallel, join};
use firesteel_types::{error, refuse};

use super::actions::Action;
use crate::Result;

pub const LOG_FOLDER: &str = "_delta_log";
const VERSION_DIGITS: usize = 20;
/// The most that is kept in memory of the commits that are opened together. The others are fetched each time.
const HELD_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Log {
    pub files: Arc<dyn FileSystem>,
    /// The table's canonical folder.
    pub table: String,
}

/// What the log held at one time, by version.
#[derive(Default)]
pub struct LogFiles {
    pub commits: BTreeMap<u64, FileInfo>,
    /// Only those that have all their parts.
    pub checkpoints: BTreeMap<u64, Vec<FileInfo>>,
}

/// A file with an action on each line.
pub struct JsonFile {
    pub file: FileInfo,
    content: Option<Vec<u8>>,
}

/// Which actions a reader wants. The others may be passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    All,
    /// All but those about files, which are nearly all of a log.
    Header,
}

/// The version that a name starts with, and the rest.
pub fn split_name(name: &str) -> Option<(u64, &str)> {
    let (digits, rest) = name.split_at_checked(VERSION_DIGITS)?;
    Some((digits.parse().ok()?, rest))
}

impl LogFiles {
    pub fn latest(&self) -> Option<u64> {
        self.commits.keys().chain(self.checkpoints.keys()).max().copied()
    }

    /// Whether a commit is missing between two that are there.
    fn has_gap(&self) -> bool {
        let since = self.checkpoints.keys().next_back().copied().unwrap_or(0);
        let versions = self.commits.range(since..).map(|(version, _)| *version);
        versions.clone().zip(versions.skip(1)).any(|(version, next)| next != version + 1)
    }

    /// The oldest version that can still be read.
    pub fn earliest(&self) -> Option<u64> {
        self.commits.contains_key(&0).then_some(0).or(self.checkpoints.keys().next().copied())
    }
}

impl Log {
    pub fn of(table: &str) -> Result<Self> {
        Ok(Self { files: file_system(table)?, table: table.to_owned() })
    }

    pub fn path(&self, name: &str) -> String {
        join(&join(&self.table, LOG_FOLDER), name)
    }

    pub fn commit_path(&self, version: u64) -> String {
        self.path(&format!("{version:020}.json"))
    }

    /// Each file whose name starts with a version.
    pub fn numbered_files(&self) -> Result<Vec<Entry>> {
        Ok(self.files.list(&join(&self.table, LOG_FOLDER), &|name| split_name(name).is_some())?)
    }

    pub fn list(&self) -> Result<LogFiles> {
        let mut found = self.list_once()?;
        // A listing can miss a commit that is made while it runs, and yet have a later one. Both are in the next.
        if let Some(latest) = found.latest().filter(|_| found.has_gap()) {
            found = self.list_once()?;
            found.commits.retain(|version, _| *version <= latest);
            found.checkpoints.retain(|version, _| *version <= latest);
        }
        Ok(found)
    }

    fn list_once(&self) -> Result<LogFiles> {
        let mut found = LogFiles::default();
        let mut parts: BTreeMap<(u64, usize), Vec<FileInfo>> = BTreeMap::new();
        for entry in self.numbered_files()? {
            let (Entry::File(file), Some((version, rest))) = (&entry, split_name(entry.name())) else { continue };
            match rest.split('.').collect::<Vec<_>>()[..] {
                ["", "json"] => _ = found.commits.insert(version, file.clone()),
                _ if file.bytes == 0 => {}
                ["", "checkpoint", "parquet"] | ["", "checkpoint", _, "parquet" | "json"] => {
                    found.checkpoints.insert(version, vec![file.clone()]);
                }
                ["", "checkpoint", _, count, "parquet"] if let Ok(count) = count.parse() => {
                    parts.entry((version, count)).or_default().push(file.clone());
                }
                _ => {}
            }
        }
        for ((version, _), files) in parts.into_iter().filter(|((_, count), files)| files.len() == *count) {
            found.checkpoints.entry(version).or_insert(files);
        }
        Ok(found)
    }

    /// Fetches the small files among these, all at once.
    pub fn open<'f>(&self, files: impl IntoIterator<Item = &'f FileInfo>) -> Result<Vec<JsonFile>> {
        let mut room = HELD_BYTES;
        let mut fits = |file: &FileInfo| room.checked_sub(file.bytes).map(|left| room = left).is_some();
        let files: Vec<_> = files.into_iter().map(|file| (file, fits(file))).collect();
        Ok(in_parallel(&*self.files, &files, |&(file, is_held)| {
            Ok(JsonFile { file: file.clone(), content: if is_held { self.files.get(&file.path)? } else { None } })
        })?)
    }

    /// The commits with these versions, which must all be there.
    pub fn commits(&self, listed: &LogFiles, versions: impl Iterator<Item = u64>) -> Result<Vec<JsonFile>> {
        let missing =
            |version| error!("the log of {} is not whole: {} is missing", self.table, self.commit_path(version));
        let files = versions.map(|version| listed.commits.get(&version).ok_or_else(|| missing(version)));
        self.open(files.collect::<Result<Vec<_>, _>>()?)
    }

    /// Gives a file's actions to `visit`, for as long as that goes on.
    pub fn read(
        &self,
        json: &JsonFile,
        wanted: Wanted,
        mut visit: impl FnMut(Action) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let JsonFile { file, content } = json;
        if file.bytes == 0 {
            refuse!("the commit {} is damaged: it is empty", file.path);
        }
        let lines: Box<dyn BufRead> = match content {
            Some(content) => Box::new(&content[..]),
            None => self.files.open(file, 0, file.bytes)?,
        };
        for (number, line) in lines.split(b'\n').enumerate() {
            let line = line?;
            let is_about_file = line.starts_with(b"{\"add\"") || line.starts_with(b"{\"remove\"");
            if line.trim_ascii().is_empty() || wanted == Wanted::Header && is_about_file {
                continue;
            }
            let action = serde_json::from_slice(&line)
                .map_err(|cause| error!("line {} of {} is damaged: {cause}", number + 1, file.path))?;
            if visit(action)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Gives all the wanted actions of a file to `visit`.
    pub fn read_all(&self, json: &JsonFile, wanted: Wanted, mut visit: impl FnMut(Action) -> Result<()>) -> Result<()> {
        self.read(json, wanted, |action| visit(action).map(ControlFlow::Continue))
    }

    /// What a commit says of itself. That is null if it says nothing.
    pub fn commit_info(&self, commit: &JsonFile) -> Result<serde_json::Value> {
        let mut info = None;
        self.read(commit, Wanted::Header, |action| {
            info = action.commit_info;
            Ok(if info.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(info.unwrap_or_default())
    }
}
