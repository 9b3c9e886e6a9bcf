//! Plans a scan of a folder: leaves out the partitions that cannot pass the filters, and shares out the other files.

use std::collections::HashMap;

use datafusion::logical_expr::Expr;
use firesteel_storage::input::Split;

use super::FolderTable;
use crate::{Engine, FileScan, FileTask, Result, ScanPlan, ScanTask, partitions};

pub fn plan(table: &FolderTable, filters: &[Expr], engine: &dyn Engine) -> Result<ScanPlan> {
    let settings = engine.table_settings()?;
    let format = &table.options.files;
    let snapshot = table.snapshot()?;
    let listing = engine.driver().as_first_seen(&snapshot.listing)?;
    let files = table.files(&listing, &snapshot.listed)?;
    let value = |file: usize, depth: usize| files[file].levels[depth].value.as_deref();
    let passes = partitions::pass(&table.definition, files.len(), value, filters, settings.semantics.zone)?;
    let kept: Vec<_> = files.iter().zip(passes).filter_map(|(file, passes)| passes.then_some(file)).collect();
    kept.iter().try_for_each(|file| file.info.check_is_not_gone())?;

    let levels: HashMap<_, _> = kept.iter().map(|file| (&file.info.path, &file.levels)).collect();
    let file_task = |split: Split| FileTask {
        partition_values: levels[&split.file.path].iter().map(|level| level.value.clone()).collect(),
        split,
        deleted: Vec::new(),
        number: 0,
    };
    let infos: Vec<_> = kept.iter().map(|file| file.info.clone()).collect();
    let tasks = format.plan_splits(&infos, settings.split_sizes, engine.driver()).into_iter();
    Ok(ScanPlan {
        scan: FileScan::new(&table.definition, format, engine)?,
        tasks: tasks
            .map(|(hints, splits)| ScanTask { hints, files: splits.into_iter().map(file_task).collect() })
            .collect(),
        files: files.len(),
        files_read: kept.len(),
        bytes: infos.iter().map(|info| format.decoded_bytes(info)).sum(),
    })
}
