//! What a retried program must know of its earlier attempts' files, when it reads, deletes or moves them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::finish::settle;
use super::log::{Log, Phase, Position, Verdict, WRITES_KEPT};
use super::record::Receipt;
use crate::Result;
use crate::files::{Entry, FileSystem, file_system, name, parent, relative};

/// The tokens of the writes that one attempt has made, or has caught up with. Its copies are one set.
#[derive(Clone, Debug, Default)]
pub struct OwnTokens(Arc<Mutex<HashSet<String>>>);

impl OwnTokens {
    /// Notes a write.
    pub fn add(&self, token: &str) {
        self.0.lock().insert(token.to_owned());
    }

    /// Whether a write has been noted.
    pub fn contains(&self, token: &str) -> bool {
        self.0.lock().contains(token)
    }
}

/// How far one attempt at a run has come.
pub struct Attempt<'a> {
    /// The run's id.
    pub run: &'a str,
    /// The writes that the attempt has made, or has caught up with.
    pub own_tokens: &'a OwnTokens,
    /// How many writes to a folder it has begun.
    pub writes_to: &'a (dyn Fn(&str) -> u32 + Sync),
}

/// What earlier attempts did to the files in one log, after the point that the present attempt has reached.
#[derive(Default)]
pub(crate) struct WritesAhead {
    pub added: HashSet<String>,
    /// The files that were there at that point.
    pub removed: BTreeSet<String>,
    /// The folders with so many writes since then that the log no longer has them all.
    pub forgotten: Vec<String>,
}

impl WritesAhead {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.forgotten.is_empty()
    }
}

impl Attempt<'_> {
    pub(crate) fn writes_ahead(&self, root: &str) -> Result<WritesAhead> {
        let log = Log { files: file_system(root)?, root: root.to_owned() };
        let last = log.position()?.number;
        let is_ahead = |write: &Receipt| {
            let is_unreached = || write.ordinal >= (self.writes_to)(&log.absolute(&write.folder));
            write.run == self.run && !write.is_abandoned && !self.own_tokens.contains(&write.token) && is_unreached()
        };
        let latest: Vec<_> = log.receipts(last)?.into_iter().filter(is_ahead).collect();
        let mut ahead = WritesAhead::default();
        if latest.is_empty() {
            return Ok(ahead);
        }
        let mut seen = HashSet::new();
        for number in last.saturating_sub(WRITES_KEPT) + 1..=last {
            let Some(record) = log.record(number)?.filter(|record| is_ahead(&record.write)) else { continue };
            if log.verdict(number)? == Some(Verdict::Publish) {
                let removed = record.removes.iter().map(|path| log.absolute(path));
                ahead.removed.extend(removed.filter(|path| !ahead.added.contains(path)));
                ahead.added.extend(record.adds.iter().map(|add| log.absolute(&add.path)));
                seen.insert((record.write.folder, record.write.ordinal));
            }
        }
        for Receipt { folder, ordinal, failed, .. } in latest {
            let mut unreached = (self.writes_to)(&log.absolute(&folder))..=ordinal;
            if !unreached.all(|ordinal| failed.contains(&ordinal) || seen.contains(&(folder.clone(), ordinal))) {
                ahead.forgotten.push(log.absolute(&folder));
            }
        }
        Ok(ahead)
    }
}

/// Whether the writes of a receipt's run to its folder, from the one with this ordinal on, still have their files. Only
/// those that the log still has can be looked at, and a file that a later write removed is not missed.
pub fn is_in_place(log: &Log, receipt: &Receipt, ordinal: u32) -> Result<bool> {
    loop {
        let last = settle(log)?;
        let expected = expected_files(log, last, receipt, ordinal)?;
        let mut found = 0;
        for folder in expected.iter().filter_map(|path| parent(path)).collect::<BTreeSet<_>>() {
            found += log.files.list(folder, &|_| true)?.iter().filter(|entry| expected.contains(entry.path())).count();
        }
        // A write that has come meanwhile may have removed some.
        if found == expected.len() || log.position()? == (Position { number: last, phase: Phase::Done }) {
            return Ok(found == expected.len());
        }
    }
}

fn expected_files(log: &Log, last: u64, receipt: &Receipt, ordinal: u32) -> Result<BTreeSet<String>> {
    let mut added: Vec<(u32, String)> = Vec::new();
    for number in last.saturating_sub(WRITES_KEPT) + 1..=last {
        let Some(record) = log.record(number)? else { continue };
        if log.verdict(number)? != Some(Verdict::Publish) {
            continue;
        }
        let removed: HashSet<_> = record.removes.iter().collect();
        added.retain(|(_, path)| !removed.contains(path));
        let write = &record.write;
        if write.run == receipt.run && write.folder == receipt.folder {
            // A write that was made again stands for itself and for those that had followed it.
            added.retain(|(earlier, _)| *earlier < write.ordinal);
            added.extend(record.adds.iter().map(|add| (write.ordinal, add.path.clone())));
        }
    }
    Ok(added.into_iter().filter(|(own, _)| *own >= ordinal).map(|(_, path)| log.absolute(&path)).collect())
}

/// Whether an earlier attempt of the run has made a write around this partition, which the present attempt has yet to
/// reach. The earlier one has then passed this point of the program, and the partition may hold what it wrote afterwards.
pub fn is_written_ahead(files: &Arc<dyn FileSystem>, entry: &Entry, run: &str, own: &OwnTokens) -> Result<bool> {
    let path = entry.path();
    let is_partition = matches!(entry, Entry::Folder(_)) && name(path).contains('=');
    let Some(folder) = parent(path).filter(|_| is_partition) else { return Ok(false) };
    let log = Log::of(files, folder);
    let is_ahead = |receipt: &Receipt| {
        let written = log.absolute(&receipt.folder);
        let is_around = written != path && relative(path, &written).is_some();
        receipt.run == run && !receipt.is_abandoned && !own.contains(&receipt.token) && is_around
    };
    Ok(log.receipts(settle(&log)?)?.iter().any(is_ahead))
}
