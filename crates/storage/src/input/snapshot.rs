//! Lists folders as they are between two writes, however many are being published meanwhile.
//!
//! A folder's log is read before the folder is listed, and again after all folders have been. If it has moved, the
//! folders that the writes changed are listed again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use globset::GlobMatcher;

use super::flat::folders_in;
use crate::files::{
    Entry, FileInfo, FileSystem, LOG_FOLDER, in_parallel, is_hidden, join, name, parent, relative, resolved,
    unless_forbidden,
};
use crate::foreign::{ForeignTable, Format};
use crate::output::{Log, Position, SUCCESS, finish_interrupted, is_version_1_record, mark_in, try_to_finish};
use crate::{Error, Result};

const MAX_ROUNDS: usize = 100;

/// Which of a folder's entries are asked for.
pub enum Names {
    Visible,
    /// A hidden name matches only if it is spelt out.
    Matching(GlobMatcher),
}

impl Names {
    fn glob(&self) -> &str {
        match self {
            Self::Visible => "*",
            Self::Matching(matcher) => matcher.glob().glob(),
        }
    }

    pub fn include(&self, name: &str) -> bool {
        match self {
            Self::Visible => !is_hidden(name),
            Self::Matching(matcher) => name == self.glob() || !is_hidden(name) && matcher.is_match(name),
        }
    }
}

/// What a log said before its folders were listed.
struct Reading {
    /// `None` if the job may not read the log, as when it has rights to one partition only.
    position: Option<Position>,
    hidden: Vec<String>,
}

pub struct Snapshot {
    files: Arc<dyn FileSystem>,
    /// By each log's root.
    readings: BTreeMap<String, Reading>,
    /// What all the readings hide.
    hidden: HashSet<String>,
    /// By folder and glob.
    listings: HashMap<(String, String), Vec<Entry>>,
    /// The tables of other formats that are among the listed folders.
    foreign: Vec<ForeignTable>,
}

/// The paths under which a log may know a folder. They differ if the folder is a link, as in `latest` for `sales/day=1`, or
/// is inside a partition that is one.
fn paths_in_logs(folder: &str) -> [String; 2] {
    let root = Log::root_of(folder);
    let by_root = match relative(folder, root) {
        Some("") | None => resolved(root),
        Some(partition) => join(&resolved(root), partition),
    };
    [by_root, resolved(folder)]
}

/// The hidden names that a listing goes by.
fn is_telling(name: &str) -> bool {
    name == SUCCESS || is_version_1_record(name) || Format::with_log(name).is_some()
}

fn read(log: &Log) -> Result<Reading> {
    let position = unless_forbidden(try_to_finish(log))?;
    let hidden = position.map(|position| log.hidden_at(position)).transpose()?.unwrap_or_default();
    Ok(Reading { position, hidden })
}

impl Snapshot {
    /// Gives what `walk` finds. It is called again for as long as writes get in its way.
    pub fn take<T>(files: &Arc<dyn FileSystem>, path: &str, walk: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let (readings, hidden, listings, foreign) = Default::default();
        let mut snapshot = Self { files: Arc::clone(files), readings, hidden, listings, foreign };
        for _ in 0..MAX_ROUNDS {
            let found = walk(&mut snapshot);
            if matches!(found, Err(Error::Io { .. })) || snapshot.is_current()? {
                return found;
            }
        }
        Err(Error::Refused(format!("cannot read {path}: other jobs changed it {MAX_ROUNDS} times while it was listed")))
    }

    /// The entries of each of these folders.
    pub fn list(&mut self, folders: &[String], names: &Names) -> Result<Vec<Vec<Entry>>> {
        self.read_logs(folders)?;
        let files = Arc::clone(&self.files);
        let key = |folder: &String| (folder.clone(), names.glob().to_owned());
        let is_wanted = |name: &str| names.include(name) || is_telling(name);
        let unlisted: Vec<_> = folders.iter().filter(|folder| !self.listings.contains_key(&key(folder))).collect();
        for (folder, entries) in
            unlisted.iter().zip(in_parallel(&*files, &unlisted, |folder| files.list(folder, &is_wanted))?)
        {
            self.note_logs(folder, &entries)?;
            self.listings.insert(key(folder), entries);
        }
        let shown = |folder: &String| {
            let paths = if self.hidden.is_empty() { Vec::new() } else { paths_in_logs(folder).to_vec() };
            let is_shown =
                |name: &str| names.include(name) && !paths.iter().any(|path| self.hidden.contains(&join(path, name)));
            self.listings[&key(folder)].iter().filter(|entry| is_shown(entry.name())).cloned().collect()
        };
        Ok(folders.iter().map(shown).collect())
    }

    /// Lists partitions and all below them with a few requests, where the store can. They must be all the folders that their
    /// parents show. What this leaves out is listed when it is asked for.
    pub fn list_partitions_ahead(&mut self, folders: &[String]) -> Result<()> {
        let files = Arc::clone(&self.files);
        let key = |folder: &str| (folder.to_owned(), Names::Visible.glob().to_owned());
        let mut unlisted = BTreeMap::new();
        for folder in folders.iter().filter(|folder| !self.listings.contains_key(&key(folder))) {
            // Any other folder has a log of its own, which must be read before it is listed.
            if let Some(outer) = parent(folder).filter(|_| name(folder).contains('='))
                && self.readings.contains_key(Log::root_of(folder))
            {
                *unlisted.entry(outer).or_insert(0) += 1;
            }
        }
        let outer: Vec<_> = unlisted.into_iter().filter(|&(_, partitions)| partitions > 1).collect();
        let listed = in_parallel(&*files, &outer, |&(outer, partitions)| Ok(files.list_flat(outer, partitions)))?;
        for ((outer, _), objects) in outer.into_iter().zip(listed) {
            for (folder, mut entries) in folders_in(outer, objects.unwrap_or_default()) {
                entries.retain(|entry| !is_hidden(entry.name()) || is_telling(entry.name()));
                self.note_logs(&folder, &entries)?;
                self.listings.insert(key(&folder), entries);
            }
        }
        Ok(())
    }

    /// The folders whose logs have a write.
    pub fn logs(&self) -> Vec<String> {
        let has_writes = |reading: &Reading| reading.position.is_some_and(|position| position.number > 0);
        self.readings.iter().filter(|(_, reading)| has_writes(reading)).map(|(root, _)| root.clone()).collect()
    }

    /// Refuses files that only a log which has not been read can vouch for. They were looked for in `base`.
    pub fn check_plain<'a>(&self, base: &str, files: impl Iterator<Item = &'a FileInfo> + Clone) -> Result<()> {
        for (root, _) in self.readings.iter().filter(|(_, reading)| reading.position.is_none()) {
            let is_ours = |file: &FileInfo| mark_in(name(&file.path)).is_some_and(|token| !token.is_empty());
            if files.clone().any(|file| is_ours(file) && relative(&resolved(&file.path), root).is_some()) {
                return Err(Error::Refused(format!(
                    "cannot read the files in {root}: this job may not list {}, which says whether a write to them is \
                     part-way; give it that right",
                    join(root, LOG_FOLDER)
                )));
            }
        }
        // A file that is named by itself is read as it is.
        if self.listings.is_empty() {
            return Ok(());
        }
        let mut inside: Vec<_> =
            files.clone().filter_map(|file| ForeignTable::with_log_file(&file.path, base)).collect();
        inside.dedup_by(|a, b| a.folder == b.folder);
        self.foreign.iter().chain(&inside).try_for_each(|table| table.check_owns_none(files.clone()))
    }

    fn read_logs(&mut self, folders: &[String]) -> Result<()> {
        let files = Arc::clone(&self.files);
        let paths = folders.iter().flat_map(|folder| paths_in_logs(folder));
        let roots: BTreeSet<String> = paths.map(|path| Log::root_of(&path).to_owned()).collect();
        let unread: Vec<_> = roots.into_iter().filter(|root| !self.readings.contains_key(root)).collect();
        let readings = in_parallel(&*files, &unread, |root| read(&Log::of(&files, root)))?;
        self.hidden.extend(readings.iter().flat_map(|reading| reading.hidden.iter().cloned()));
        self.readings.extend(unread.into_iter().zip(readings));
        Ok(())
    }

    fn note_logs(&mut self, folder: &str, entries: &[Entry]) -> Result<()> {
        let mut names = entries.iter().map(Entry::name);
        let formats = names.clone().filter_map(Format::with_log);
        self.foreign.extend(formats.map(|format| ForeignTable { folder: folder.to_owned(), format }));
        if names.clone().any(is_version_1_record) && !names.any(|name| name == SUCCESS) {
            // This moves the log, so that the folder is listed again.
            finish_interrupted(&self.files, folder)?;
        }
        Ok(())
    }

    /// Whether no log has moved. It forgets the listings that are out of date.
    fn is_current(&mut self) -> Result<bool> {
        let files = Arc::clone(&self.files);
        let known = self.readings.iter().filter_map(|(root, reading)| Some((Log::of(&files, root), reading.position?)));
        let known: Vec<_> = known.collect();
        let positions = in_parallel(&*files, &known, |(log, _)| log.position())?;
        let moved: Vec<_> = known.iter().zip(positions).filter(|((_, before), now)| before != now).collect();
        for ((log, before), _) in &moved {
            let reading = read(log)?;
            let changed = reading.position.map(|now| log.changed_between(*before, now)).transpose()?.flatten();
            let changed: Option<HashSet<_>> = changed.map(|folders| folders.into_iter().collect());
            let is_stale = |path: &String| match &changed {
                Some(changed) => changed.contains(path),
                None => relative(path, &log.root).is_some(),
            };
            self.listings.retain(|(folder, _), _| !paths_in_logs(folder).iter().any(is_stale));
            self.readings.insert(log.root.clone(), reading);
        }
        self.hidden = self.readings.values().flat_map(|reading| reading.hidden.iter().cloned()).collect();
        Ok(moved.is_empty())
    }
}
