//! Commits a transaction as the next version, unless a commit that got in first conflicts with it.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use firesteel_storage::files::{Entry, is_local};
use firesteel_types::{ErrorClass, SparkError, error, refuse};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::actions::{Action, Add, Remove, Txn, whole_path};
use super::folder::{run_application, token};
use super::log::{JsonFile, LogFiles, Wanted};
use super::properties::IN_COMMIT_TIMESTAMPS;
use super::snapshot::Snapshot;
use super::{Transaction, checkpoint, history};
use crate::Result;

/// The field of `commitInfo` that names the statement, in the same way in every attempt at a program.
pub(super) const STATEMENT: &str = "firesteelStatement";
/// The field that tells one turn of a loop from another, since some turns may commit nothing.
pub(super) const TURN: &str = "firesteelTurn";
/// The longest wait before another try at a version.
const MAX_PAUSE_MILLIS: u64 = 200;

/// Counts that the history shows, by Delta's names for them.
pub type Metrics = BTreeMap<String, u64>;

/// What the history says of a commit.
#[derive(Default)]
pub struct Operation {
    /// Such as `WRITE` or `MERGE`.
    pub name: String,
    /// Such as the mode of a write.
    pub parameters: BTreeMap<&'static str, String>,
    /// The counts that only the statement knows.
    pub metrics: Metrics,
    /// Whether it needs no commit if it has changed nothing.
    is_optional: bool,
}

impl Operation {
    /// An operation with no parameters and no metrics.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// The same, for one that the history need not show if it has changed nothing.
    pub fn optional(name: &str) -> Self {
        Self { is_optional: true, ..Self::named(name) }
    }

    /// The same with one more parameter.
    #[must_use]
    pub fn with(mut self, parameter: &'static str, value: impl ToString) -> Self {
        self.parameters.insert(parameter, value.to_string());
        self
    }

    /// The same with one more metric.
    #[must_use]
    pub fn counting(mut self, metric: &str, count: u64) -> Self {
        self.metrics.insert(metric.to_owned(), count);
        self
    }
}

pub(super) fn metrics_in(info: &Json) -> Metrics {
    let entries = info["operationMetrics"].as_object().into_iter().flatten();
    entries.filter_map(|(name, count)| Some((name.clone(), count.as_str()?.parse().ok()?))).collect()
}

/// What a commit must follow on from, as of the last one that has been looked at.
struct Tip {
    next_version: u64,
    /// The number of this run's next commit.
    run_version: i64,
    /// The least time that the commit may give for itself.
    earliest_time: i64,
}

impl Transaction<'_> {
    /// Commits, and gives the metrics.
    pub fn commit(mut self, mut operation: Operation) -> Result<Metrics> {
        self.count_files(&mut operation);
        let mut actions = self.definition_actions()?;
        if operation.is_optional && actions.is_empty() && self.adds.is_empty() && self.removes.is_empty() {
            return Ok(operation.metrics);
        }
        if let Some(earlier) = &self.folder.ahead {
            if earlier.info[STATEMENT] == self.engine.identity() && earlier.info[TURN].as_u64() > Some(self.turn) {
                // A program that repeats a statement after a conflict must come to the turn that went through.
                refuse!(
                    DeltaConcurrentAppend,
                    "nothing was written to {}: an earlier attempt of this run committed this statement only at a later try",
                    self.folder.path()
                );
            }
            return Err(self.folder.out_of_turn(earlier).into());
        }
        if !self.removes.is_empty() {
            self.check_rows_may_go()?;
        }
        self.check_files_are_here()?;
        let application = self.options.application.clone().zip(self.options.application_version);
        let txn = application.map(|(app_id, version)| Txn { app_id, version, last_updated: Some(super::now()) });
        actions.extend(txn.map(|txn| Action { txn: Some(txn), ..Action::default() }));
        let data_change = self.changes_data;
        let removes = self
            .removes
            .iter()
            .map(|remove| Action { remove: Some(Remove { data_change, ..remove.clone() }), ..Action::default() });
        let adds =
            self.adds.iter().map(|add| Action { add: Some(Add { data_change, ..add.clone() }), ..Action::default() });
        let body = lines(actions.into_iter().chain(removes).chain(adds))?;

        self.folder.close(self.engine);
        let version = self.append(&operation, &body)?;
        if checkpoint::is_due(&self.defined()?.1, version) {
            let log = &self.folder.log;
            let written = log.list().and_then(|listed| checkpoint::write(&Snapshot::read(log, &listed, version)?));
            if let Err(error) = written {
                tracing::warn!("version {version} of {} is committed, but has no checkpoint: {error}", log.table);
            }
        }
        Ok(operation.metrics)
    }

    fn count_files(&self, operation: &mut Operation) {
        let counts = [
            self.adds.len() as u64,
            self.adds.iter().map(|add| add.size).sum(),
            self.removes.len() as u64,
            self.removes.iter().filter_map(|remove| remove.size).sum(),
        ];
        let names = match &*operation.name {
            "MERGE" => ["numTargetFilesAdded", "numTargetBytesAdded", "numTargetFilesRemoved", "numTargetBytesRemoved"],
            "UPDATE" | "DELETE" | "OPTIMIZE" => {
                ["numAddedFiles", "numAddedBytes", "numRemovedFiles", "numRemovedBytes"]
            }
            "RESTORE" => ["numRestoredFiles", "restoredFilesSize", "numRemovedFiles", "removedFilesSize"],
            _ if counts == [0; 4] && operation.metrics.is_empty() => return,
            _ => ["numFiles", "numOutputBytes", "numRemovedFiles", "numRemovedBytes"],
        };
        operation.metrics.extend(names.map(str::to_owned).into_iter().zip(counts));
    }

    /// The protocol and the metadata, if they are new.
    fn definition_actions(&self) -> Result<Vec<Action>> {
        let (protocol, metadata, layout) = self.defined()?;
        let before = self.folder.snapshot.as_deref();
        // Another writer may have spelt the same schema in another way.
        let is_same = |before: &Snapshot| {
            let respelt =
                super::actions::Metadata { schema_string: before.metadata.schema_string.clone(), ..metadata.clone() };
            before.layout.columns == layout.columns && before.metadata == respelt
        };
        let protocol = before.is_none_or(|before| before.protocol != *protocol).then(|| Box::new(protocol.clone()));
        let metadata = (!before.is_some_and(is_same)).then(|| Box::new(metadata.clone()));
        let actions = [Action { protocol, ..Action::default() }, Action { metadata, ..Action::default() }];
        Ok(actions.into_iter().filter(|action| action.protocol.is_some() || action.metadata.is_some()).collect())
    }

    /// An executor that does not share the driver's volume has written to a folder of its own.
    fn check_files_are_here(&self) -> Result<()> {
        for path in self.unpublished.iter().filter(|path| is_local(path)) {
            if !matches!(self.folder.log.files.stat(path)?, Some(Entry::File(_))) {
                refuse!(
                    "nothing was written to {}: the driver cannot find {path}; do all pods share that volume?",
                    self.folder.path()
                );
            }
        }
        Ok(())
    }

    /// Takes the first free version, and gives its number.
    fn append(&mut self, operation: &Operation, body: &[u8]) -> Result<u64> {
        let log = self.folder.log.clone();
        let before = self.folder.snapshot.clone();
        let run = run_application(self.engine);
        let mut tip = Tip {
            next_version: before.as_ref().map_or(0, |before| before.version + 1),
            run_version: run
                .as_ref()
                .and_then(|run| before.as_ref()?.transactions.get(run))
                .map_or(0, |txn| txn.version + 1),
            earliest_time: 0,
        };
        let id = Uuid::new_v4();
        for tries in 0.. {
            let listed = log.list()?;
            self.check_is_same_table(&listed)?;
            let free = listed.latest().map_or(0, |latest| latest + 1);
            for winner in log.commits(&listed, tip.next_version..free)? {
                self.check_winner(&winner, &mut tip)?;
            }
            if self.defined()?.1.is_on(IN_COMMIT_TIMESTAMPS) && free > 0 {
                tip.earliest_time = history::in_commit_time(&log, &log.commits(&listed, free - 1..free)?[0])? + 1;
            }
            let txn =
                run.clone().map(|app_id| Txn { app_id, version: tip.run_version, last_updated: Some(super::now()) });
            if let Some(txn) = &txn {
                self.engine.driver().own_tokens().add(&token(&self.defined()?.1.id, txn));
            }
            let info = Action { commit_info: Some(self.info(operation, id, &tip)?), ..Action::default() };
            let head = lines([info].into_iter().chain(txn.map(|txn| Action { txn: Some(txn), ..Action::default() })))?;
            self.engine.driver().confirm_in_charge().map_err(SparkError::new)?;
            if self.put(tip.next_version, &[&head, body].concat())? {
                break;
            }
            let longest = MAX_PAUSE_MILLIS.min(5 << u64::min(tries, 8));
            std::thread::sleep(Duration::from_millis(Uuid::new_v4().as_u64_pair().1 % longest));
        }
        Ok(tip.next_version)
    }

    /// Says whether the version was free. The new files are kept for as long as that is not known.
    fn put(&mut self, version: u64, content: &[u8]) -> Result<bool> {
        let log = &self.folder.log;
        let path = log.commit_path(version);
        let files = std::mem::take(&mut self.unpublished);
        // A request that has failed may have arrived all the same, and one that was repeated may have met itself.
        let sent = log.files.put_if_absent(&path, content);
        let cause = match (log.files.get(&path), sent) {
            (Ok(Some(stored)), _) if stored == content => return Ok(true),
            (Ok(Some(_)), _) => {
                self.unpublished = files;
                return Ok(false);
            }
            (_, Err(cause)) | (Err(cause), _) => cause.to_string(),
            (Ok(None), Ok(())) => format!("{path} was deleted as soon as it was written"),
        };
        refuse!(
            "{cause}\n  it is not known whether the write to {} was committed; look at its history before you make it again",
            log.table
        )
    }

    fn info(&self, operation: &Operation, id: Uuid, tip: &Tip) -> Result<Json> {
        let time = super::now().max(tip.earliest_time);
        let metrics: BTreeMap<_, _> = operation.metrics.iter().map(|(name, count)| (name, count.to_string())).collect();
        let user_metadata = self.options.user_metadata.as_ref().or(self.engine.delta_settings().user_metadata.as_ref());
        let mut info = json!({
            "timestamp": time,
            "inCommitTimestamp": self.defined()?.1.is_on(IN_COMMIT_TIMESTAMPS).then_some(time),
            "operation": operation.name,
            "operationParameters": operation.parameters,
            "operationMetrics": metrics,
            "readVersion": self.folder.snapshot.as_ref().map(|snapshot| snapshot.version),
            "isolationLevel": if self.changes_data { "Serializable" } else { "SnapshotIsolation" },
            "isBlindAppend": self.removes.is_empty() && self.folder.reads.lock().tests.is_empty(),
            "userMetadata": user_metadata,
            "engineInfo": concat!("Firesteel/", env!("CARGO_PKG_VERSION")),
            "txnId": id.to_string(),
            STATEMENT: self.engine.identity(),
            TURN: self.turn,
        });
        info.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(info)
    }

    fn check_is_same_table(&self, listed: &LogFiles) -> Result<()> {
        let Some(Snapshot { version, commit, .. }) = self.folder.snapshot.as_deref() else { return Ok(()) };
        let is_replaced = listed
            .commits
            .get(version)
            .zip(commit.as_ref())
            .is_some_and(|(now, before)| (now.bytes, &now.version) != (before.bytes, &before.version));
        if listed.latest() < Some(*version) || is_replaced {
            refuse!(
                DeltaMetadataChanged,
                "nothing was written to {}: the table has been dropped or replaced meanwhile",
                self.folder.path()
            );
        }
        Ok(())
    }

    /// Fails if a commit that came after the snapshot has changed what this transaction read or changes.
    fn check_winner(&self, winner: &JsonFile, tip: &mut Tip) -> Result<()> {
        let table = self.folder.path();
        let version = tip.next_version;
        let conflict = |class: ErrorClass, what: &str| -> Result<()> {
            let error = error!(
                "nothing was written to {table}: another job has meanwhile committed version {version}, which {what}; try again"
            );
            Err(error.of_class(class).into())
        };
        let run = run_application(self.engine);
        let mut added = Vec::new();
        let mut removed = HashSet::new();
        self.folder.log.read_all(winner, Wanted::All, |action| {
            if action.protocol.is_some() || version == 0 {
                return conflict(
                    ErrorClass::DeltaProtocolChanged,
                    if version == 0 { "made the table" } else { "changed its protocol" },
                );
            }
            if action.metadata.is_some() {
                return conflict(ErrorClass::DeltaMetadataChanged, "changed its columns or its properties");
            }
            if let Some(txn) = &action.txn {
                let is_of_run = Some(&txn.app_id) == run.as_ref();
                let is_own =
                    is_of_run && self.engine.driver().own_tokens().contains(&token(&self.defined()?.1.id, txn));
                if is_own {
                    tip.run_version = txn.version + 1;
                } else if is_of_run || Some(&txn.app_id) == self.options.application.as_ref() {
                    return conflict(ErrorClass::DeltaConcurrentTransaction, "is of the same run or application");
                }
            }
            added.extend(action.add.filter(|add| add.data_change && self.changes_data));
            removed.extend(action.remove.map(|remove| whole_path(table, &remove.path)).transpose()?);
            Ok(())
        })?;
        let reads = self.folder.reads.lock();
        for test in reads.tests.iter().filter(|_| !added.is_empty()) {
            if !test(added.clone())?.is_empty() {
                return conflict(ErrorClass::DeltaConcurrentAppend, "added rows that this statement would have read");
            }
        }
        if !reads.paths.is_disjoint(&removed) {
            return conflict(ErrorClass::DeltaConcurrentDeleteRead, "removed a file that this statement read");
        }
        for remove in &self.removes {
            if removed.contains(&whole_path(table, &remove.path)?) {
                return conflict(ErrorClass::DeltaConcurrentDeleteDelete, "removed a file that this statement removes");
            }
        }
        tip.next_version += 1;
        Ok(())
    }
}

fn lines(actions: impl Iterator<Item = Action>) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut lines, &action).map_err(SparkError::new)?;
        lines.push(b'\n');
    }
    Ok(lines)
}
