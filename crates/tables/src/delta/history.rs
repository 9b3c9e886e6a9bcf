//! What the log says of a table's past: `DESCRIBE HISTORY`, `DESCRIBE DETAIL`, and the version at a time.

use std::ops::RangeInclusive;

use firesteel_types::time::Zone;
use firesteel_types::{Field, SparkType, Value, error, refuse, text};
use serde_json::Value as Json;

use super::DeltaFolder;
use super::log::{JsonFile, Log};
use super::properties::IN_COMMIT_TIMESTAMPS;
use super::snapshot::Replay;
use crate::Result;

/// Rows that the driver has made.
pub struct Report {
    /// The columns.
    pub columns: Vec<Field>,
    /// The rows.
    pub rows: Vec<Vec<Value<'static>>>,
}

impl Report {
    /// `columns` are as `CREATE TABLE` lists them.
    pub fn new(columns: &str, rows: Vec<Vec<Value<'static>>>) -> Result<Self> {
        let SparkType::Struct(columns) = SparkType::from_schema(columns)? else {
            refuse!(Internal, "a report has no columns")
        };
        Ok(Self { columns: columns.to_vec(), rows })
    }
}

const HISTORY: &str = "version BIGINT, timestamp TIMESTAMP, userId STRING, userName STRING, operation STRING, \
    operationParameters MAP<STRING, STRING>, \
    job STRUCT<jobId: STRING, jobName: STRING, jobRunId: STRING, runId: STRING, jobOwnerId: STRING, triggerType: STRING>, \
    notebook STRUCT<notebookId: STRING>, clusterId STRING, readVersion BIGINT, isolationLevel STRING, isBlindAppend BOOLEAN, \
    operationMetrics MAP<STRING, STRING>, userMetadata STRING, engineInfo STRING";

const DETAIL: &str = "format STRING, id STRING, name STRING, description STRING, location STRING, createdAt TIMESTAMP, \
    lastModified TIMESTAMP, partitionColumns ARRAY<STRING>, clusteringColumns ARRAY<STRING>, numFiles BIGINT, \
    sizeInBytes BIGINT, properties MAP<STRING, STRING>, minReaderVersion INT, minWriterVersion INT, tableFeatures ARRAY<STRING>";

/// The time that a commit gives for itself, in a table that has such.
pub(super) fn in_commit_time(log: &Log, commit: &JsonFile) -> Result<i64> {
    let time = log.commit_info(commit)?["inCommitTimestamp"].as_i64();
    Ok(time.ok_or_else(|| error!("the commit {} is damaged: it has no inCommitTimestamp", commit.file.path))?)
}

/// The versions that the log still has, each with its time in milliseconds. As in Delta, each is later than the last.
fn commit_times(folder: &DeltaFolder, versions: RangeInclusive<u64>) -> Result<Vec<(u64, i64)>> {
    let metadata = &folder.latest()?.metadata;
    let since = metadata.property("delta.inCommitTimestampEnablementVersion").and_then(|version| version.parse().ok());
    let own_times_from = if metadata.is_on(IN_COMMIT_TIMESTAMPS) { since.unwrap_or(0) } else { u64::MAX };
    let mut times: Vec<(u64, i64)> = Vec::new();
    for (&version, file) in folder.listed.commits.range(versions) {
        let time = match version >= own_times_from {
            true => in_commit_time(&folder.log, &folder.log.open([file])?[0])?,
            false => times.last().map_or(file.modified_millis, |(_, last)| file.modified_millis.max(last + 1)),
        };
        times.push((version, time));
    }
    Ok(times)
}

fn timestamp(millis: i64) -> Value<'static> {
    Value::Int(millis.saturating_mul(1000))
}

/// The last of some versions that was committed by an instant.
pub(super) fn version_at(folder: &DeltaFolder, versions: RangeInclusive<u64>, micros: i64) -> Result<u64> {
    let times = commit_times(folder, 0..=*versions.end())?;
    let times: Vec<_> = times.into_iter().filter(|(version, _)| versions.contains(version)).collect();
    let (Some(&(_, first)), Some(&(_, last))) = (times.first(), times.last()) else {
        refuse!("{} has no commits left", folder.path())
    };
    let millis = micros.div_euclid(1000);
    match times.iter().rfind(|(_, time)| *time <= millis) {
        Some(&(version, _)) if millis <= last => Ok(version),
        _ => {
            let shown = |millis| text::show(&timestamp(millis), &SparkType::Timestamp, Zone::UTC).map(String::from);
            refuse!(
                DeltaTimestampOutOfRange,
                "{} has no version for {} UTC; its commits are from {} to {} UTC",
                folder.path(),
                shown(millis)?,
                shown(first)?,
                shown(last)?
            )
        }
    }
}

/// A field of `commitInfo`, which may hold anything.
fn value_of(json: &Json, ty: &SparkType) -> Value<'static> {
    match (json, ty) {
        (Json::String(text), SparkType::String) => text.clone().into(),
        (Json::Null, _) => Value::Null,
        (_, SparkType::String) => json.to_string().into(),
        (Json::Bool(flag), SparkType::Boolean) => Value::Bool(*flag),
        (_, SparkType::BigInt) => json.as_i64().map(Value::Int).into(),
        (Json::Object(entries), SparkType::Map { value, .. }) => {
            entries.iter().map(|(key, entry)| Value::List(vec![key.clone().into(), value_of(entry, value)])).collect()
        }
        (Json::Object(_), SparkType::Struct(fields)) => {
            fields.iter().map(|field| value_of(&json[&field.name], &field.ty)).collect()
        }
        _ => Value::Null,
    }
}

fn texts(texts: impl IntoIterator<Item = String>) -> Value<'static> {
    texts.into_iter().map(Value::from).collect()
}

impl DeltaFolder {
    /// The commits, newest first.
    pub fn history(&self, limit: Option<usize>) -> Result<Report> {
        let mut report = Report::new(HISTORY, Vec::new())?;
        let times = commit_times(self, 0..=self.latest()?.version)?;
        let shown: Vec<_> = times.into_iter().rev().take(limit.unwrap_or(usize::MAX)).collect();
        for ((version, time), commit) in
            shown.iter().zip(self.log.commits(&self.listed, shown.iter().map(|(version, _)| *version))?)
        {
            let info = self.log.commit_info(&commit)?;
            let others = report.columns[2..].iter().map(|column| value_of(&info[&column.name], &column.ty));
            report.rows.push([Value::Int(*version as i64), timestamp(*time)].into_iter().chain(others).collect());
        }
        Ok(report)
    }

    /// One row about the table as it is. `name` and `location` are shown as they are given.
    pub fn detail(&self, name: Option<String>, location: String) -> Result<Report> {
        let snapshot = self.latest()?;
        let (mut files, mut bytes) = (0, 0);
        snapshot.each_file(Replay::Files, |add| {
            files += 1;
            bytes += add.size as i64;
            Ok(())
        })?;
        let metadata = snapshot.metadata.clone();
        let property = |(key, value): (String, Option<String>)| Value::List(vec![key.into(), value.into()]);
        let row = vec![
            "delta".into(),
            metadata.id.into(),
            name.or(metadata.name).into(),
            metadata.description.into(),
            location.into(),
            metadata.created_time.map(timestamp).into(),
            commit_times(self, snapshot.version..=snapshot.version)?.pop().map(|(_, time)| timestamp(time)).into(),
            texts(metadata.partition_columns),
            texts([]),
            Value::Int(files),
            Value::Int(bytes),
            metadata.configuration.into_iter().map(property).collect(),
            Value::Int(snapshot.protocol.min_reader_version.into()),
            Value::Int(snapshot.protocol.min_writer_version.into()),
            texts(snapshot.protocol.features()),
        ];
        Report::new(DETAIL, vec![row])
    }
}
