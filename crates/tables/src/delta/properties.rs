//! The table properties that start with `delta.`.

use std::collections::BTreeSet;

use firesteel_plan::Properties;
use firesteel_types::{error, refuse, suggestion};

use super::actions::Metadata;
use super::protocol::COLUMN_MAPPING;
use crate::Result;
use crate::files::parquet::mapping::ColumnMapping;
use crate::options::{choice, flag};

pub const APPEND_ONLY: &str = "delta.appendOnly";
pub const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
pub const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
pub const CLEANS_LOG: &str = "delta.enableExpiredLogCleanup";
pub const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
pub const LOG_RETENTION: &str = "delta.logRetentionDuration";
pub const MAPPING_MODE: &str = "delta.columnMapping.mode";
pub const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub const MIN_READER: &str = "delta.minReaderVersion";
pub const MIN_WRITER: &str = "delta.minWriterVersion";
const DELETION_VECTORS: &str = "delta.enableDeletionVectors";
/// These start a name.
pub const CONSTRAINT: &str = "delta.constraints.";
pub const FEATURE: &str = "delta.feature.";

pub const HOUR_MILLIS: i64 = 3_600_000;

enum Kind {
    Flag,
    /// A feature that we cannot turn on.
    Off,
    Count,
    Duration,
    Mapping,
    /// It concerns only speed, or only other writers.
    Any,
}

/// The properties that can be set.
const KNOWN: [(&str, Kind); 24] = [
    (APPEND_ONLY, Kind::Flag),
    (CHANGE_FEED, Kind::Off),
    (CHECKPOINT_INTERVAL, Kind::Count),
    (CLEANS_LOG, Kind::Flag),
    (DELETION_VECTORS, Kind::Flag),
    (FILE_RETENTION, Kind::Duration),
    (IN_COMMIT_TIMESTAMPS, Kind::Off),
    (INDEXED_COLUMNS, Kind::Any),
    (LOG_RETENTION, Kind::Duration),
    (MAPPING_MODE, Kind::Mapping),
    (MIN_READER, Kind::Count),
    (MIN_WRITER, Kind::Count),
    ("delta.autoOptimize.autoCompact", Kind::Any),
    ("delta.autoOptimize.optimizeWrite", Kind::Any),
    ("delta.checkpoint.writeStatsAsJson", Kind::Flag),
    ("delta.checkpoint.writeStatsAsStruct", Kind::Flag),
    ("delta.dataSkippingStatsColumns", Kind::Any),
    ("delta.enableIcebergCompatV2", Kind::Off),
    ("delta.enableRowTracking", Kind::Off),
    ("delta.enableTypeWidening", Kind::Off),
    ("delta.isolationLevel", Kind::Any),
    ("delta.setTransactionRetentionDuration", Kind::Duration),
    ("delta.targetFileSize", Kind::Any),
    ("delta.tuneFileSizesForRewrites", Kind::Any),
];

pub fn is_of_delta(name: &str) -> bool {
    name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("delta."))
}

/// Checks a property that is being set, and gives its name as Delta spells it.
pub fn checked(name: &str, value: &str) -> Result<String> {
    if !is_of_delta(name) || name.starts_with(FEATURE) {
        return Ok(name.to_owned());
    }
    let Some((known, kind)) = KNOWN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        let nearest = suggestion(name, KNOWN.iter().map(|(known, _)| *known));
        refuse!(DeltaUnknownProperty, "the table property {name} is not supported{nearest}")
    };
    let is_valid = match kind {
        Kind::Off if flag(value) != Ok(false) => {
            refuse!(Unsupported, "the table property {name}={value} is not supported")
        }
        Kind::Off | Kind::Any => true,
        Kind::Flag => flag(value).is_ok(),
        Kind::Count => value.parse::<u32>().is_ok_and(|count| count > 0),
        Kind::Duration => millis(value).is_some(),
        Kind::Mapping => mapping_named(value).is_ok(),
    };
    if !is_valid {
        refuse!("'{value}' is not a valid value for the table property {name}");
    }
    Ok((*known).to_owned())
}

/// The features that these properties ask for.
pub fn features(properties: &Properties) -> BTreeSet<String> {
    let feature = |(name, value): (&String, &String)| match name.as_str() {
        APPEND_ONLY if flag(value) == Ok(true) => Some("appendOnly".to_owned()),
        DELETION_VECTORS if flag(value) == Ok(true) => Some("deletionVectors".to_owned()),
        MAPPING_MODE if !value.eq_ignore_ascii_case("none") => Some(COLUMN_MAPPING.to_owned()),
        _ => name.strip_prefix(FEATURE).map(str::to_owned),
    };
    properties.iter().filter_map(feature).collect()
}

pub fn mapping_named(name: &str) -> Result<ColumnMapping> {
    let modes = [("none", ColumnMapping::None), ("name", ColumnMapping::Name), ("id", ColumnMapping::Id)];
    Ok(choice(name, modes).map_err(|cause| error!(Unsupported, "{MAPPING_MODE} is not supported: {cause}"))?)
}

/// A length of time such as `interval 2 weeks` or `1 day 12 hours`.
fn millis(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    let words: Vec<_> = text.trim_start_matches("interval").split_whitespace().collect();
    let term = |term: &[&str]| {
        let unit = match term.get(1)?.trim_end_matches('s') {
            "millisecond" => 1,
            "second" => 1000,
            "minute" => 60_000,
            "hour" => HOUR_MILLIS,
            "day" => 24 * HOUR_MILLIS,
            "week" => 7 * 24 * HOUR_MILLIS,
            _ => return None,
        };
        Some(i64::from(term[0].parse::<u32>().ok()?) * unit)
    };
    words.chunks(2).try_fold(0_i64, |sum, words| sum.checked_add(term(words)?)).filter(|_| !words.is_empty())
}

/// A property that is a length of time, in milliseconds.
fn duration(metadata: &Metadata, name: &str, default_days: i64) -> Result<i64> {
    let Some(text) = metadata.property(name) else { return Ok(default_days * 24 * HOUR_MILLIS) };
    Ok(millis(text).ok_or_else(|| error!("the table property {name} is '{text}', which is not a length of time"))?)
}

/// How long a file is kept after it has left the table.
pub fn file_retention(metadata: &Metadata) -> Result<i64> {
    duration(metadata, FILE_RETENTION, 7)
}

/// How long a commit is kept.
pub fn log_retention(metadata: &Metadata) -> Result<i64> {
    duration(metadata, LOG_RETENTION, 30)
}
