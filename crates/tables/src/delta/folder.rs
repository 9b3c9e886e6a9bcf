//! A table's folder as one statement sees it.
//!
//! A retried program must meet what its first attempt met, or it would not come to the same writes. So it sees the table
//! as it was before the first of that attempt's commits which it has yet to reach. When it reaches one, it skips it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use firesteel_analyzer::Moment;
use firesteel_storage::files::{canonical, is_hidden, name, relative, resolved};
use firesteel_types::{SparkError, error, refuse};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::actions::{Add, Txn};
use super::history;
use super::log::{Log, LogFiles, Wanted};
use super::skipping::FileFilter;
use super::snapshot::Snapshot;
use super::writer::NAME_MARK;
use crate::{Engine, Result};

/// A run's commits have a `txn` whose application is this and the run's id, and whose version counts them.
pub const RUN_PREFIX: &str = "firesteel-run-";

/// The Delta tables that one statement has opened, by where their folders really are.
#[derive(Default)]
pub struct DeltaFolders(Mutex<HashMap<String, Arc<DeltaFolder>>>);

/// A folder that holds a Delta table, or is about to.
pub struct DeltaFolder {
    pub(super) log: Log,
    pub(super) listed: LogFiles,
    /// `None` if there is no table yet.
    pub(super) snapshot: Option<Arc<Snapshot>>,
    pub(super) ahead: Option<EarlierCommit>,
    pub(super) reads: Mutex<Reads>,
}

/// The next commit of an earlier attempt at the program.
pub(super) struct EarlierCommit {
    pub token: String,
    pub info: Json,
}

/// Says which of some files a statement would have read.
pub(super) type FileTest = Box<dyn Fn(Vec<Add>) -> Result<Vec<Add>> + Send>;

/// What a statement has read of a table. Its commit fails if another has changed any of that.
#[derive(Default)]
pub(super) struct Reads {
    pub tests: Vec<FileTest>,
    /// Whole paths.
    pub paths: HashSet<String>,
    /// The files whose rows have been given ids, by the upper half of those.
    pub numbered: Vec<Add>,
}

impl Reads {
    pub fn note_filter(&mut self, filter: FileFilter) {
        self.tests.push(Box::new(move |files| filter.keep(files)));
    }
}

/// What tells one commit of a run from any other.
pub(super) fn token(table_id: &str, txn: &Txn) -> String {
    format!("{table_id} {} {:?}", txn.version, txn.last_updated)
}

pub(super) fn run_application(engine: &dyn Engine) -> Option<String> {
    engine.driver().retried_run().map(|run| format!("{RUN_PREFIX}{run}"))
}

impl DeltaFolder {
    /// The folder as it was when the statement first opened it.
    pub fn open(path: &str, engine: &dyn Engine) -> Result<Arc<Self>> {
        let path = canonical(path)?;
        let mut open = engine.delta_folders().0.lock();
        let key = resolved(&path);
        if !open.contains_key(&key) {
            open.insert(key.clone(), Arc::new(Self::read(&path, engine)?));
        }
        Ok(Arc::clone(&open[&key]))
    }

    /// Has the statement read the log afresh when it next opens the folder.
    pub(super) fn close(&self, engine: &dyn Engine) {
        engine.delta_folders().0.lock().remove(&resolved(self.path()));
    }

    fn read(path: &str, engine: &dyn Engine) -> Result<Self> {
        let log = Log::of(path)?;
        let listed = log.list()?;
        let mut snapshot = listed.latest().map(|version| Snapshot::read(&log, &listed, version)).transpose()?;
        let mut ahead = None;
        if let Some(latest) = &snapshot
            && let Some((version, commit)) = next_of_earlier_attempt(latest, &listed, engine)?
        {
            snapshot = version.checked_sub(1).map(|version| Snapshot::read(&log, &listed, version)).transpose()?;
            tracing::info!(
                "{path} is seen as it was before version {version}, which an earlier attempt of this run made"
            );
            ahead = Some(commit);
        }
        Ok(Self { log, listed, snapshot: snapshot.map(Arc::new), ahead, reads: Mutex::default() })
    }

    /// The canonical path.
    pub fn path(&self) -> &str {
        &self.log.table
    }

    /// Whether it holds a table.
    pub fn has_table(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Whether it holds nothing but a managed table that we have only just made. If no catalog has that table, its job
    /// is about to enter it there, or was killed before it could.
    pub fn holds_new_managed_table(path: &str, engine: &dyn Engine) -> Result<bool> {
        let folder = Self::read(&canonical(path)?, engine)?;
        if folder.snapshot.as_ref().is_none_or(|snapshot| snapshot.version > 0) {
            return Ok(false);
        }
        let info = folder.log.commit_info(&folder.log.commits(&folder.listed, 0..1)?[0])?;
        Ok(info[super::commit::STATEMENT].is_string() && info["operationParameters"]["isManaged"] == "true")
    }

    pub(super) fn latest(&self) -> Result<&Arc<Snapshot>> {
        let Some(snapshot) = &self.snapshot else {
            let path = self.path();
            if self.ahead.is_some() || self.log.files.stat(path)?.is_none() {
                return Err(error!(PathNotFound, "there is no Delta table at {path}: that path does not exist")
                    .with("path", path)
                    .into());
            }
            refuse!(DeltaNotATable, "{path} is not a Delta table: it has no commit in a _delta_log")
        };
        Ok(snapshot)
    }

    /// The table as it was at a version or at a time.
    pub(super) fn at(&self, moment: Moment) -> Result<Arc<Snapshot>> {
        let latest = self.latest()?;
        let earliest = self.listed.earliest().unwrap_or(latest.version);
        let version = match moment {
            Moment::Version(version) => version,
            Moment::Instant(micros) => history::version_at(self, earliest..=latest.version, micros)?,
        };
        if !(earliest..=latest.version).contains(&version) {
            refuse!(
                DeltaVersionNotFound,
                "{} has no version {version}; it has those from {earliest} to {}",
                self.path(),
                latest.version
            );
        }
        Ok(Arc::new(Snapshot::read(&self.log, &self.listed, version)?))
    }

    /// Fails if the folder has files which a table there would not own. `VACUUM` would delete them.
    pub(super) fn check_is_unused(&self) -> Result<()> {
        let is_foreign = |path: &&String| {
            let is_visible = relative(path, self.path()).is_some_and(|inside| !inside.split('/').any(is_hidden));
            let name = name(path);
            is_visible
                && !(name.starts_with("part-") && name.contains(&format!("{NAME_MARK}.")) && name.ends_with(".parquet"))
        };
        match self.log.files.list_all(self.path())?.iter().find(is_foreign) {
            Some(file) => refuse!(
                DeltaTableNotEmpty,
                "cannot make a Delta table in {}: it holds other files, such as {file}; choose an empty folder",
                self.path()
            ),
            None => Ok(()),
        }
    }

    /// Counts the times that an attempt which may be retried has begun this statement here. The first is 0.
    pub(super) fn next_turn(&self, engine: &dyn Engine) -> u64 {
        if engine.driver().retried_run().is_none() {
            return 0;
        }
        let (tokens, folder) = (engine.driver().own_tokens(), resolved(self.path()));
        let token = |turn: u64| format!("turn {turn} of {} in {folder}", engine.identity());
        let turn = (0..u64::MAX).take_while(|&turn| tokens.contains(&token(turn))).count() as u64;
        tokens.add(&token(turn));
        turn
    }

    pub(super) fn out_of_turn(&self, earlier: &EarlierCommit) -> SparkError {
        error!(
            "nothing was written to {}: an earlier attempt of this run changed it next by {}, and this one would change it in \
             another way; look at its history, and start a new run",
            self.path(),
            earlier.info[super::commit::STATEMENT].as_str().unwrap_or_default()
        )
    }
}

/// The first commit of this run that this attempt has neither made nor skipped, with its version.
fn next_of_earlier_attempt(
    latest: &Snapshot,
    listed: &LogFiles,
    engine: &dyn Engine,
) -> Result<Option<(u64, EarlierCommit)>> {
    let is_reached = |txn: &Txn| engine.driver().own_tokens().contains(&token(&latest.metadata.id, txn));
    let Some(last) =
        run_application(engine).and_then(|run| latest.transactions.get(&run)).filter(|last| !is_reached(last))
    else {
        return Ok(None);
    };
    let log = &latest.log;
    let mut next = None;
    for version in (0..=latest.version).rev() {
        let commit = log.commits(listed, version..=version)?.remove(0);
        let mut own = None;
        log.read_all(&commit, Wanted::Header, |action| {
            own = own.take().or(action.txn.filter(|txn| txn.app_id == last.app_id));
            Ok(())
        })?;
        let Some(txn) = own else { continue };
        if is_reached(&txn) {
            break;
        }
        next =
            Some((version, EarlierCommit { token: token(&latest.metadata.id, &txn), info: log.commit_info(&commit)? }));
        if txn.version == 0 {
            break;
        }
    }
    Ok(next)
}
