//! `VACUUM`: deletes the old files that no recent version has.

use std::collections::HashSet;
use std::path::Path;

use firesteel_storage::files::{Entry, FileInfo, in_parallel, is_hidden, parent, resolved};
use firesteel_types::refuse;

use super::DeltaFolder;
use super::actions::whole_path;
use super::log::{LOG_FOLDER, Wanted};
use super::properties::{self, FILE_RETENTION, HOUR_MILLIS};
use super::snapshot::{FileAction, Replay};
use crate::{Engine, Result};

impl DeltaFolder {
    /// Deletes the files that have been out of the table for `hours`, or for as long as the table asks. With `is_dry` it
    /// deletes nothing. Gives their paths.
    pub fn vacuum(&self, hours: Option<f64>, is_dry: bool, engine: &dyn Engine) -> Result<Vec<String>> {
        let snapshot = self.latest()?;
        let table = self.path();
        snapshot.protocol.check_writable(table)?;
        let usual = properties::file_retention(&snapshot.metadata)?;
        let retention = hours.map_or(usual, |hours| (hours * HOUR_MILLIS as f64) as i64);
        if retention < usual && engine.delta_settings().checks_retention {
            refuse!(
                DeltaRetentionTooShort,
                "{table} keeps files for {} hours, by {FILE_RETENTION}. To keep them for less can delete files that a running \
                 job is reading, or is about to commit. If no other job is using the table, set \
                 spark.databricks.delta.retentionDurationCheck.enabled to false",
                usual / HOUR_MILLIS
            );
        }
        // An earlier attempt has been past this point, and this snapshot lacks the files that it added afterwards.
        if self.ahead.is_some() {
            return Ok(Vec::new());
        }
        let cutoff = super::now().saturating_sub(retention);
        let mut unused = self.files_older_than(cutoff)?;
        // The log is read after the listing, so that a file which was committed meanwhile stays.
        self.close(engine);
        let needed = Self::open(table, engine)?.files_needed_since(cutoff, retention > usual)?;
        unused.retain(|file| !needed.contains(&resolved(&file.path)));
        let mut paths: Vec<_> = unused.into_iter().map(|file| file.path).collect();
        paths.sort();
        if !is_dry {
            self.log.files.delete_files(&paths)?;
            let holders = paths.iter().flat_map(|path| std::iter::successors(parent(path), |inner| parent(inner)));
            let folders: std::collections::BTreeSet<_> = holders.filter(|folder| folder.len() > table.len()).collect();
            self.log.files.prune(&folders.into_iter().rev().map(str::to_owned).collect::<Vec<_>>());
        }
        Ok(paths)
    }

    /// The real paths of the table's files, and of those that have left it since `cutoff`. `is_longer` says that
    /// this is longer ago than the table keeps files for.
    fn files_needed_since(&self, cutoff: i64, is_longer: bool) -> Result<HashSet<String>> {
        let mut needed = HashSet::new();
        let mut note = |action| {
            let (uri, vector) = match action {
                FileAction::Add(add) => (add.path, add.deletion_vector),
                FileAction::Remove(remove) if remove.deletion_timestamp > Some(cutoff) => {
                    (remove.path, remove.deletion_vector)
                }
                FileAction::Remove(_) => return Ok(()),
            };
            needed.insert(resolved(&whole_path(self.path(), &uri)?));
            needed.extend(
                vector.map(|vector| vector.file(self.path())).transpose()?.flatten().map(|path| resolved(&path)),
            );
            Ok(())
        };
        let snapshot = self.latest()?;
        snapshot.replay(Replay::Everything, &mut note)?;
        // A checkpoint has forgotten the files that left before the table's own retention, but their commits have not.
        if is_longer {
            for (&version, _) in self.listed.commits.iter().filter(|(_, file)| file.modified_millis > cutoff) {
                let commit = self.log.commits(&self.listed, version..=version)?.remove(0);
                self.log.read_all(&commit, Wanted::All, |action| {
                    action.remove.map_or(Ok(()), |remove| note(FileAction::Remove(remove)))
                })?;
            }
        }
        Ok(needed)
    }

    /// Hidden files are left out, and so is what a link leads to, and any table inside this one's folder.
    fn files_older_than(&self, cutoff: i64) -> Result<Vec<FileInfo>> {
        let files = &*self.log.files;
        let is_wanted = |name: &str| !is_hidden(name) || name == "_change_data" || name == LOG_FOLDER;
        let mut found = Vec::new();
        let mut level = vec![self.path().to_owned()];
        while !level.is_empty() {
            let listings = in_parallel(files, &level, |folder| files.list(folder, &is_wanted))?;
            for (folder, entries) in std::mem::take(&mut level).into_iter().zip(listings) {
                if folder != self.path() && entries.iter().any(|entry| entry.name() == LOG_FOLDER) {
                    continue;
                }
                for entry in entries.into_iter().filter(|entry| entry.name() != LOG_FOLDER) {
                    match entry {
                        Entry::File(file) if file.modified_millis <= cutoff => found.push(file),
                        Entry::Folder(inner) if !Path::new(&inner).is_symlink() => level.push(inner),
                        _ => {}
                    }
                }
            }
        }
        Ok(found)
    }
}
