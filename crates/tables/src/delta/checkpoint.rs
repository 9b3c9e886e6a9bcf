//! Checkpoints: all of a version's actions in Parquet, so that a reader need not replay the commits before it.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::json::{LineDelimitedWriter, ReaderBuilder};
use firesteel_storage::files::FileInfo;
use firesteel_types::{Field, SparkError, SparkType, error};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::actions::{Action, Add};
use super::folder::RUN_PREFIX;
use super::log::{Log, split_name};
use super::properties::{self, CHECKPOINT_INTERVAL, CLEANS_LOG, HOUR_MILLIS};
use super::snapshot::{FileAction, Replay, Snapshot};
use crate::Result;
use crate::files::parquet::FileBytes;

const BATCH_ROWS: usize = 2048;
const ROW_GROUP_ROWS: usize = 32 << 10;
const READ_AHEAD: usize = 8 << 20;
const DEFAULT_INTERVAL: u64 = 10;
/// How long a run is remembered, so that a retry of it can skip what it has committed.
const RUN_RETENTION_MILLIS: i64 = 30 * 24 * HOUR_MILLIS;

const DELETION_VECTOR: &str =
    "STRUCT<storageType: STRING, pathOrInlineDv: STRING, offset: INT, sizeInBytes: INT, cardinality: BIGINT>";

fn schema() -> Result<Schema> {
    let columns = format!(
        "STRUCT<\
         txn: STRUCT<appId: STRING, version: BIGINT, lastUpdated: BIGINT>, \
         add: STRUCT<path: STRING, partitionValues: MAP<STRING, STRING>, size: BIGINT, modificationTime: BIGINT, \
           dataChange: BOOLEAN, stats: STRING, tags: MAP<STRING, STRING>, deletionVector: {DELETION_VECTOR}>, \
         remove: STRUCT<path: STRING, deletionTimestamp: BIGINT, dataChange: BOOLEAN, extendedFileMetadata: BOOLEAN, \
           partitionValues: MAP<STRING, STRING>, size: BIGINT, deletionVector: {DELETION_VECTOR}>, \
         metaData: STRUCT<id: STRING, name: STRING, description: STRING, \
           format: STRUCT<provider: STRING, options: MAP<STRING, STRING>>, schemaString: STRING, \
           partitionColumns: ARRAY<STRING>, configuration: MAP<STRING, STRING>, createdTime: BIGINT>, \
         protocol: STRUCT<minReaderVersion: INT, minWriterVersion: INT, readerFeatures: ARRAY<STRING>, \
           writerFeatures: ARRAY<STRING>>, \
         domainMetadata: STRUCT<domain: STRING, configuration: STRING, removed: BOOLEAN>>"
    );
    let SparkType::Struct(columns) = columns.parse()? else { return Ok(Schema::empty()) };
    Ok(Schema::new(columns.iter().map(Field::storage).collect::<Vec<_>>()))
}

/// Gives `visit` a Parquet file's actions. `is_wanted` chooses the fields, by the action's name and their own.
pub fn read(
    file: &FileInfo,
    is_wanted: impl Fn(&str, &str) -> bool,
    mut visit: impl FnMut(Action) -> Result<()>,
) -> Result<()> {
    let tail = FileBytes::new(file, std::iter::once(file.bytes.saturating_sub(256 << 10)..file.bytes), READ_AHEAD);
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata =
        parquet::arrow::arrow_reader::ArrowReaderMetadata::load(&tail, options).map_err(|error| tail.explain(error))?;
    let schema = metadata.parquet_schema();
    let is_read = |&leaf: &usize| match schema.column(leaf).path().parts() {
        [action, field, ..] => !field.ends_with("_parsed") && is_wanted(action, field),
        _ => false,
    };
    let leaves: Vec<_> = (0..schema.num_columns()).filter(is_read).collect();
    if leaves.is_empty() {
        return Ok(());
    }
    for (number, group) in metadata.metadata().row_groups().iter().enumerate() {
        let extents = leaves.iter().map(|&leaf| crate::files::parquet::extent(group.column(leaf)));
        let bytes = FileBytes::new(file, extents, READ_AHEAD);
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone())
            .with_projection(ProjectionMask::leaves(schema, leaves.iter().copied()))
            .with_row_groups(vec![number])
            .with_batch_size(BATCH_ROWS)
            .build();
        for batch in batches.map_err(|error| bytes.explain(error))? {
            // By way of JSON, a row is read by the same code as a commit's line.
            let mut lines = LineDelimitedWriter::new(Vec::new());
            lines.write(&batch.map_err(|error| bytes.explain(error))?)?;
            for line in lines.into_inner().split(|&byte| byte == b'\n').filter(|line| line.len() > "{}".len()) {
                visit(
                    serde_json::from_slice(line)
                        .map_err(|cause| error!("the checkpoint {} is damaged: {cause}", file.path))?,
                )?;
            }
        }
    }
    Ok(())
}

/// Whether a table's metadata asks for a checkpoint of this version.
pub fn is_due(metadata: &super::actions::Metadata, version: u64) -> bool {
    let interval = metadata.property(CHECKPOINT_INTERVAL).and_then(|text| text.parse().ok());
    version > 0 && version.is_multiple_of(interval.unwrap_or(DEFAULT_INTERVAL))
}

/// Writes a snapshot's checkpoint, and deletes what has expired before it.
pub fn write(snapshot: &Snapshot) -> Result<()> {
    let schema = Arc::new(schema()?);
    let properties = WriterProperties::builder()
        .set_coerce_types(true)
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let mut file = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema), options)?;
    let mut decoder = ReaderBuilder::new(schema).build_decoder()?;
    let mut count = 0;
    let mut append = |actions: Vec<Action>| -> Result<()> {
        count += actions.len();
        decoder.serialize(&actions)?;
        decoder.flush()?.map(|batch| file.write(&batch)).transpose()?;
        Ok(())
    };

    let mut pending = header(snapshot);
    let oldest_kept = super::now() - properties::file_retention(&snapshot.metadata)?;
    snapshot.replay(Replay::Everything, |action| {
        match action {
            FileAction::Add(add) => {
                pending.push(Action { add: Some(Add { data_change: false, ..add }), ..Action::default() })
            }
            FileAction::Remove(remove) if remove.deletion_timestamp.unwrap_or(0) > oldest_kept => {
                pending.push(Action { remove: Some(remove), ..Action::default() });
            }
            FileAction::Remove(_) => {}
        }
        if pending.len() < BATCH_ROWS { Ok(()) } else { append(std::mem::take(&mut pending)) }
    })?;
    append(pending)?;

    let Snapshot { log, version, metadata, .. } = snapshot;
    log.files.put(&log.path(&format!("{version:020}.checkpoint.parquet")), &file.into_inner()?)?;
    let pointer = serde_json::to_vec(&json!({"version": version, "size": count})).map_err(SparkError::new)?;
    log.files.put(&log.path("_last_checkpoint"), &pointer)?;
    if metadata.property(CLEANS_LOG).is_none() || metadata.is_on(CLEANS_LOG) {
        delete_expired(log, super::now() - properties::log_retention(metadata)?)?;
    }
    Ok(())
}

fn header(snapshot: &Snapshot) -> Vec<Action> {
    let oldest_run = super::now() - RUN_RETENTION_MILLIS;
    let transactions = snapshot.transactions.values();
    let transactions =
        transactions.filter(|txn| !txn.app_id.starts_with(RUN_PREFIX) || txn.last_updated > Some(oldest_run));
    let domains = snapshot.domains.values().filter(|domain| !domain.removed);
    let mut actions = vec![
        Action { protocol: Some(Box::new(snapshot.protocol.clone())), ..Action::default() },
        Action { metadata: Some(Box::new(snapshot.metadata.clone())), ..Action::default() },
    ];
    actions.extend(transactions.map(|txn| Action { txn: Some(txn.clone()), ..Action::default() }));
    actions
        .extend(domains.map(|domain| Action { domain_metadata: Some(Box::new(domain.clone())), ..Action::default() }));
    actions
}

/// Deletes all that comes before the last checkpoint whose commit is older than `cutoff`. As in Delta, that is rounded
/// down to a whole day, so that even a retention of nothing leaves what running jobs need.
fn delete_expired(log: &Log, cutoff: i64) -> Result<()> {
    const DAY_MILLIS: i64 = 24 * HOUR_MILLIS;
    let cutoff = (cutoff - HOUR_MILLIS).div_euclid(DAY_MILLIS) * DAY_MILLIS;
    let listed = log.list()?;
    let expired = listed.commits.iter().take_while(|(_, file)| file.modified_millis < cutoff).last();
    let Some((&first_kept, _)) = expired.and_then(|(&version, _)| listed.checkpoints.range(..=version).next_back())
    else {
        return Ok(());
    };
    let is_old = |entry: &firesteel_storage::files::Entry| {
        split_name(entry.name()).is_some_and(|(version, _)| version < first_kept)
    };
    let mut old: Vec<_> =
        log.numbered_files()?.into_iter().filter(is_old).map(|entry| entry.path().to_owned()).collect();
    old.sort();
    Ok(log.files.delete_files(&old)?)
}
