//! `OPTIMIZE`: chooses the files that are written again as fewer.

use std::collections::BTreeMap;

use datafusion::logical_expr::Expr;
use firesteel_types::refuse;

use super::actions::Add;
use super::snapshot::Replay;
use super::table::{FileSource, file_task};
use super::{DeltaTable, Transaction};
use crate::{Result, Table, partitions};

/// Groups one partition's files, so that each group has at most `max_bytes` and is worth writing again.
fn groups(mut files: Vec<Add>, max_bytes: u64) -> Vec<Vec<Add>> {
    // Files that were written at about the same time tend to have like values, and so keep their bounds narrow.
    files.sort_by_key(|file| file.modification_time);
    let mut groups: Vec<(u64, Vec<Add>)> = Vec::new();
    for file in files.into_iter().filter(|file| file.size < max_bytes / 2 || file.deletion_vector.is_some()) {
        match groups.last_mut() {
            Some((bytes, group)) if *bytes + file.size <= max_bytes => {
                *bytes += file.size;
                group.push(file);
            }
            _ => groups.push((file.size, vec![file])),
        }
    }
    let groups = groups.into_iter().map(|(_, group)| group);
    groups.filter(|group| group.len() > 1 || group[0].deletion_vector.is_some()).collect()
}

impl Transaction<'_> {
    /// Removes the small files of the partitions that pass `filter`, or all their files if `takes_all`. Gives their rows,
    /// if there are any, which must be written again.
    pub fn compact(&mut self, table: &DeltaTable, filter: Option<Expr>, takes_all: bool) -> Result<Option<DeltaTable>> {
        if filter.as_ref().is_some_and(|filter| !partitions::is_decided_by_partition(table.definition(), filter)) {
            refuse!("the WHERE of OPTIMIZE can use only partition columns");
        }
        self.changes_data = false;
        let filter = table.filter(filter.as_slice(), self.engine)?;
        let mut by_partition = BTreeMap::<_, Vec<Add>>::new();
        table.snapshot.files(Replay::Files, |files| {
            for file in filter.keep(files)? {
                by_partition.entry(file.partition_values.clone()).or_default().push(Add { stats: None, ..file });
            }
            Ok(())
        })?;
        let max_bytes = self.engine.delta_settings().compacted_bytes;
        let chosen =
            by_partition.into_values().flat_map(|files| if takes_all { vec![files] } else { groups(files, max_bytes) });
        let mut tasks = Vec::new();
        for group in chosen {
            self.removes.extend(group.iter().map(Add::removal));
            tasks.push(group.iter().map(|file| file_task(file, &table.snapshot)).collect::<Result<Vec<_>>>()?);
        }
        let source = if takes_all { FileSource::Files(tasks.concat()) } else { FileSource::Groups(tasks) };
        Ok((!self.removes.is_empty()).then(|| table.reading(source)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_files_are_grouped_up_to_the_size_and_a_file_that_would_be_alone_stays() {
        let files = [40, 40, 90, 30, 30, 45].map(|size| Add { size, ..Add::default() });

        let sizes: Vec<Vec<_>> =
            groups(files.into(), 100).iter().map(|group| group.iter().map(|file| file.size).collect()).collect();

        assert_eq!(sizes, [[40, 40], [30, 30]]);
    }
}
