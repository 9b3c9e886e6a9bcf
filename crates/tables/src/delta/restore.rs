//! `RESTORE`: a new version that has the files and the definition of an earlier one.

use std::collections::HashMap;

use firesteel_analyzer::Moment;
use firesteel_storage::files::{file_system, in_parallel};
use firesteel_types::refuse;

use super::actions::whole_path;
use super::properties::MAX_COLUMN_ID;
use super::snapshot::Replay;
use super::{Operation, Transaction};
use crate::Result;

impl Transaction<'_> {
    /// Takes the table back to a moment, and says so for the history.
    pub fn restore(&mut self, moment: Moment) -> Result<Operation> {
        let (latest, wanted) = (self.folder.latest()?.clone(), self.folder.at(moment)?);
        let table = self.folder.path().to_owned();
        if latest.layout.mapping != wanted.layout.mapping {
            refuse!(Unsupported, "{table} cannot be restored to a version from before it mapped its columns");
        }
        let mut missing = HashMap::new();
        wanted
            .each_file(Replay::FilesWithStatistics, |add| add.key(&table).map(|key| drop(missing.insert(key, add))))?;
        let (files, bytes) = (missing.len() as u64, missing.values().map(|add| add.size).sum());
        latest.each_file(Replay::Files, |add| {
            let key = add.key(&table)?;
            self.folder.reads.lock().paths.insert(key.0.clone());
            self.removes.extend(missing.remove(&key).is_none().then(|| add.removal()));
            Ok(())
        })?;
        self.folder.reads.lock().tests.push(Box::new(Ok));

        let mut needed = Vec::new();
        for add in missing.values() {
            needed.push(whole_path(&table, &add.path)?);
            needed.extend(add.deletion_vector.as_ref().map(|vector| vector.file(&table)).transpose()?.flatten());
        }
        let times = in_parallel(&*self.folder.log.files, &needed, |path| file_system(path)?.modified(path))?;
        if let Some((path, _)) = needed.iter().zip(times).find(|(_, time)| time.is_none()) {
            refuse!("{table} cannot be restored to version {}: {path} is gone, perhaps by VACUUM", wanted.version);
        }
        self.adds.extend(missing.into_values());

        // No id may be given twice, and the commits must go on giving their times.
        let mut metadata = wanted.metadata.clone();
        let stays = |name: &str| name == MAX_COLUMN_ID || name.to_lowercase().contains("incommittimestamp");
        metadata.configuration.retain(|name, _| !stays(name));
        metadata
            .configuration
            .extend(latest.metadata.configuration.clone().into_iter().filter(|(name, _)| stays(name)));
        self.definition = Some((latest.protocol.clone(), metadata, wanted.layout.clone()));
        let operation = Operation::named("RESTORE").with("version", wanted.version);
        Ok(operation.counting("tableSizeAfterRestore", bytes).counting("numOfFilesAfterRestore", files))
    }
}
