//! Plans a scan of a folder: leaves out the partitions that cannot pass the filters, and shares out the other files.

use datafusion::logical_expr::Expr;
use firesteel_storage::input::Split;

use super::FolderTable;
use crate::{Engine, FileScan, FileTask, Result, ScanPlan, ScanTask, TableType, partitions};

pub fn plan(table: &FolderTable, filters: &[Expr], engine: &dyn Engine) -> Result<ScanPlan> {
    let settings = engine.table_settings()?;
    let format = &table.options.files;
    let snapshot = table.snapshot()?;
    let listing = engine.driver().as_first_seen(&snapshot.listing)?;
    let mut files = table.files(&listing, &snapshot.listed)?;
    let is_in_time = table.options.filter.time_test(settings.semantics.zone)?;
    files.retain(|file| is_in_time(file.info));
    let value = |file: usize, depth: usize| files[file].levels[depth].value.as_deref();
    let passes = partitions::pass(&table.definition, files.len(), value, filters, settings.semantics.zone)?;
    let kept: Vec<_> = files.iter().zip(passes).filter_map(|(file, passes)| passes.then_some(file)).collect();
    kept.iter().try_for_each(|file| file.info.check_is_not_gone())?;

    // The splits come in the order of their files.
    let mut at = 0;
    let mut file_task = |split: Split| {
        while kept[at].info.path != split.file.path {
            at += 1;
        }
        let partition_values = kept[at].levels.iter().map(|level| level.value.clone()).collect();
        FileTask { partition_values, split, deleted: Vec::new(), number: 0 }
    };
    // Spark reads a file once for each path that names it, unless it is in a partition's folder.
    let is_repeated = table.definition.table_type == TableType::View && table.definition.partitioned_by.is_empty();
    let times = |file| if is_repeated { listing.times_named(file) } else { 1 };
    let infos: Vec<_> = kept.iter().flat_map(|file| std::iter::repeat_n(file.info, times(file.info))).collect();
    let tasks = format.plan_splits(&infos, settings.split_sizes, engine.driver()).into_iter();
    Ok(ScanPlan {
        scan: FileScan::new(&table.definition, format, engine)?.skipping(table.options.skipped(&settings)),
        tasks: tasks
            .map(|(hints, splits)| ScanTask { hints, files: splits.into_iter().map(&mut file_task).collect() })
            .collect(),
        files: files.len(),
        files_read: kept.len(),
        bytes: infos.iter().map(|info| format.decoded_bytes(info)).sum(),
    })
}
