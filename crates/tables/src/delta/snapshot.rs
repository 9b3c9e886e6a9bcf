//! One version of a table.

use std::collections::{BTreeMap, HashSet};

use firesteel_storage::files::FileInfo;
use firesteel_types::refuse;

use super::actions::{Action, Add, DomainMetadata, Metadata, Remove, Txn, whole_path};
use super::checkpoint;
use super::log::{JsonFile, Log, LogFiles, Wanted};
use super::protocol::Protocol;
use super::schema::Layout;
use crate::Result;

/// How many files are looked at together.
const BATCH_FILES: usize = 4096;

pub struct Snapshot {
    pub log: Log,
    pub version: u64,
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub layout: Layout,
    /// By application.
    pub transactions: BTreeMap<String, Txn>,
    pub domains: BTreeMap<String, DomainMetadata>,
    /// The version's own commit, if the log still has it.
    pub commit: Option<FileInfo>,
    /// The commits since the checkpoint, newest first.
    commits: Vec<JsonFile>,
    /// The checkpoint's parts and sidecars.
    checkpoint: Vec<FileInfo>,
}

/// The last word on one file.
pub enum FileAction {
    Add(Add),
    Remove(Remove),
}

/// How much of the log is read. More than that may be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    /// The table's files.
    Files,
    /// The same with their statistics, which are most of a checkpoint's bytes.
    FilesWithStatistics,
    /// Those, and the files that have left the table.
    Everything,
}

/// The first of each action that has been seen, going back in time.
#[derive(Default)]
struct Header {
    protocol: Option<Box<Protocol>>,
    metadata: Option<Box<Metadata>>,
    transactions: BTreeMap<String, Txn>,
    domains: BTreeMap<String, DomainMetadata>,
    sidecars: Vec<FileInfo>,
}

impl Header {
    fn take(&mut self, action: Action, log: &Log) -> Result<()> {
        self.protocol = self.protocol.take().or(action.protocol);
        self.metadata = self.metadata.take().or(action.metadata);
        if let Some(txn) = action.txn {
            self.transactions.entry(txn.app_id.clone()).or_insert(txn);
        }
        if let Some(domain) = action.domain_metadata {
            self.domains.entry(domain.domain.clone()).or_insert(*domain);
        }
        if let Some(sidecar) = action.sidecar {
            let path = whole_path(&log.path("_sidecars"), &sidecar.path)?;
            self.sidecars.push(FileInfo { path, bytes: sidecar.size_in_bytes, version: None, modified_millis: 0 });
        }
        Ok(())
    }
}

fn read_checkpoint(
    log: &Log,
    file: &FileInfo,
    wanted: Wanted,
    is_wanted: impl Fn(&str, &str) -> bool,
    visit: impl FnMut(Action) -> Result<()>,
) -> Result<()> {
    match file.path.ends_with(".json") {
        true => log.read_all(&log.open([file])?[0], wanted, visit),
        false => checkpoint::read(file, is_wanted, visit),
    }
}

impl Snapshot {
    /// Reads all about a version but its files, and refuses a table that we would misread.
    pub fn read(log: &Log, listed: &LogFiles, version: u64) -> Result<Self> {
        let table = &log.table;
        let base = listed.checkpoints.range(..=version).next_back();
        let commits = log.commits(listed, (base.map_or(0, |(base, _)| base + 1)..=version).rev())?;
        let mut checkpoint = base.map(|(_, parts)| parts.clone()).unwrap_or_default();
        let mut header = Header::default();
        for commit in &commits {
            log.read_all(commit, Wanted::Header, |action| header.take(action, log))?;
        }
        let is_in_header =
            |action: &str, _: &str| matches!(action, "protocol" | "metaData" | "txn" | "domainMetadata" | "sidecar");
        for part in &checkpoint {
            read_checkpoint(log, part, Wanted::Header, is_in_header, |action| header.take(action, log))?;
        }
        checkpoint.append(&mut header.sidecars);

        let (Some(protocol), Some(metadata)) = (header.protocol, header.metadata) else {
            refuse!("the log of {table} is damaged: version {version} has no protocol, or no metadata")
        };
        protocol.check_readable(table)?;
        Ok(Self {
            log: log.clone(),
            version,
            layout: Layout::of(&metadata, &protocol, table)?,
            protocol: *protocol,
            metadata: *metadata,
            transactions: header.transactions,
            domains: header.domains,
            commit: listed.commits.get(&version).cloned(),
            commits,
            checkpoint,
        })
    }

    /// Gives `visit` the newest action on each file.
    pub fn replay(&self, replay: Replay, mut visit: impl FnMut(FileAction) -> Result<()>) -> Result<()> {
        let table = &self.log.table;
        // A checkpoint has each file once, so only the commits' files need be remembered.
        let mut seen = HashSet::new();
        let mut offer = |action: Action, is_in_commit: bool| {
            let (key, action) = match (action.add, action.remove) {
                (Some(mut add), _) => {
                    // A NULL is lost on its way out of a checkpoint, and other programs need it in what we write.
                    if add.partition_values.len() < self.layout.partitioned_by.len() {
                        for &at in &self.layout.partitioned_by {
                            add.partition_values.entry(self.layout.physical_names[at].clone()).or_default();
                        }
                    }
                    (add.key(table)?, FileAction::Add(add))
                }
                (_, Some(remove)) => (remove.key(table)?, FileAction::Remove(remove)),
                _ => return Ok(()),
            };
            let is_newest = if is_in_commit { seen.insert(key) } else { !seen.contains(&key) };
            if is_newest { visit(action) } else { Ok(()) }
        };
        for commit in &self.commits {
            self.log.read_all(commit, Wanted::All, |action| offer(action, true))?;
        }
        let is_wanted = |action: &str, field: &str| match action {
            "add" => field != "stats" || replay != Replay::Files,
            "remove" => replay == Replay::Everything,
            _ => false,
        };
        for part in &self.checkpoint {
            read_checkpoint(&self.log, part, Wanted::All, is_wanted, |action| offer(action, false))?;
        }
        Ok(())
    }

    /// Gives `visit` the table's files, some thousands at a time.
    pub fn files(&self, replay: Replay, mut visit: impl FnMut(Vec<Add>) -> Result<()>) -> Result<()> {
        let mut batch = Vec::new();
        self.replay(replay, |action| {
            if let FileAction::Add(add) = action {
                batch.push(add);
            }
            if batch.len() < BATCH_FILES { Ok(()) } else { visit(std::mem::take(&mut batch)) }
        })?;
        visit(batch)
    }

    /// Gives `visit` each of the table's files.
    pub fn each_file(&self, replay: Replay, mut visit: impl FnMut(Add) -> Result<()>) -> Result<()> {
        self.replay(replay, |action| if let FileAction::Add(add) = action { visit(add) } else { Ok(()) })
    }
}
