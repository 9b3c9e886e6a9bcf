//! Numbers a program's writes to each folder, in the same way in every attempt at the program.

use std::collections::HashMap;
use std::sync::Arc;

use firesteel_storage::files::{canonical, file_system, unique_name};
use firesteel_storage::output::{Publication, SaveMode, Staged, WriteId};
use parking_lot::Mutex;

use super::Driver;
use crate::{Error, Result};

pub struct Writes {
    /// Stands in for `spark.firesteel.runId`.
    own_run: String,
    /// A write holds its folder's lock from start to end.
    made: Mutex<HashMap<String, Arc<Mutex<History>>>>,
}

#[derive(Default)]
struct History {
    writes: u32,
    failed: Vec<u32>,
}

impl Default for Writes {
    fn default() -> Self {
        Self { own_run: unique_name(), made: Mutex::default() }
    }
}

impl Driver {
    /// Makes one write to `folder`. `stage` runs the job that fills the staging folder that it is given, unless an
    /// earlier attempt at the program made this write.
    pub fn save(
        &self,
        source: &str,
        folder: &str,
        mode: SaveMode,
        stage: impl FnOnce(String) -> Result<Staged>,
    ) -> Result<()> {
        let failed = |error: firesteel_storage::Error| Error::msg(format_args!("{source}: {error}"));
        let folder = canonical(folder).map_err(failed)?;
        let made = Arc::clone(self.0.writes.made.lock().entry(folder.clone()).or_default());
        let mut made = made.lock();
        let run = self.settings().run_id.as_ref();
        let id = WriteId {
            run: run.unwrap_or(&self.0.writes.own_run).clone(),
            may_be_retried: run.is_some(),
            ordinal: made.writes,
            failed: made.failed.clone(),
            source: source.to_owned(),
        };
        // It counts as failed until it has succeeded.
        made.failed.push(id.ordinal);
        made.writes += 1;
        let fence = || self.confirm_in_charge().map_err(firesteel_storage::Error::Refused);
        match file_system(&folder)
            .and_then(|files| Publication::begin(files, &folder, mode, id, &fence))
            .map_err(failed)?
        {
            Some(write) => {
                let staged = stage(write.staging())?;
                write.publish(&staged, &fence).map_err(failed)?;
            }
            None => tracing::warn!("{source}: an earlier attempt made this write to {folder}, so it is not made again"),
        }
        made.failed.pop();
        Ok(())
    }
}
