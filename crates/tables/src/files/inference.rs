//! Finds the columns of files that come without a schema. For CSV and JSON that takes a job.

use std::cmp::Reverse;

use bytes::Bytes;
use firesteel_runtime::{AccumulatorId, Task, accumulate, codec};
use firesteel_storage::files::{FileInfo, Prefetched};
use firesteel_storage::input::Split;
use firesteel_types::inference::{merge, settled};
use firesteel_types::{Field, SparkType, refuse};
use serde::{Deserialize, Serialize};

use super::csv::CsvOptions;
use super::read_ahead::{in_turn, start_split, start_tail};
use super::text::Sample;
use super::{FileFormat, ReadWarnings, SkippedFiles, avro, csv, json, limits, orc, parquet};
use crate::{Engine, Result};

/// The longest header that the driver reads.
const MAX_HEADER_BYTES: usize = 16 << 20;
/// The most that is fetched ahead from an object store.
const AHEAD_BYTES: usize = 16 << 20;

/// The tasks that read CSV or JSON files to find their types.
#[derive(Serialize, Deserialize)]
pub struct InferSchemaTask {
    format: FileFormat,
    /// How many types are found: one for each column of CSV, or one struct for JSON.
    width: usize,
    /// The splits of each task.
    splits: Vec<Vec<Split>>,
    skipped: SkippedFiles,
    warnings: AccumulatorId,
}

impl InferSchemaTask {
    /// The types in one task's splits, encoded.
    pub fn run(&self, task: &Task) -> Result<Bytes> {
        self.run_on(&self.splits[task.description().partition as usize], task)
    }

    /// The types in any splits, encoded.
    pub fn run_on(&self, splits: &[Split], task: &Task) -> Result<Bytes> {
        let mut types = vec![SparkType::Void; self.width];
        let ratio = self.format.text().and_then(|text| text.sampling_ratio);
        let mut sample = Sample::new(ratio, task.description().partition);
        let most = AHEAD_BYTES.min(limits::Limits::of(task).read_ahead);
        let mut memory = task.budget().reserve();
        let ahead = if memory.try_work(most) { most } else { 0 };
        let ask = |split: &Split| Prefetched::of(&split.file).inspect(|prefetched| start_split(prefetched, split));
        for (split, widened) in in_turn(splits, ahead, ask, |split| self.widen(&mut types, split, &mut sample, task)) {
            if let Err(error) = widened {
                accumulate(self.warnings, self.skipped.excuse(&split.file, error)?);
            }
        }
        Ok(codec::encode(&types)?)
    }

    fn widen(&self, types: &mut [SparkType], split: &Split, sample: &mut Sample, task: &Task) -> Result<()> {
        match &self.format {
            FileFormat::Csv(options) => csv::infer_types(types, split, options, sample, task),
            FileFormat::Json(options) => {
                let misreading = json::infer_type(&mut types[0], split, options, sample, task)?;
                accumulate(self.warnings, ReadWarnings::misread(&split.file.path, misreading));
                Ok(())
            }
            _ => refuse!(Internal, "only CSV and JSON take a job to find their types"),
        }
    }
}

/// The files of a table whose columns are to be found.
struct Inference<'a> {
    engine: &'a dyn Engine,
    path: &'a str,
    files: &'a [FileInfo],
    format: FileFormat,
    skipped: SkippedFiles,
}

/// The columns of some files of the table at `path`.
pub fn columns(
    engine: &dyn Engine,
    path: &str,
    files: &[FileInfo],
    format: &FileFormat,
    skipped: SkippedFiles,
) -> Result<Vec<Field>> {
    if let Some(columns) = format.stated_columns()? {
        return Ok(columns);
    }
    let inference =
        Inference { engine, path, files, format: format.with_settings(&engine.table_settings()?)?, skipped };
    let max_footer_bytes = limits::footer_bytes(engine.driver().settings());
    let columns = match &inference.format {
        FileFormat::Plain(_) | FileFormat::Binary => refuse!(Internal, "this format has stated its columns"),
        FileFormat::Delimited(_) => {
            refuse!(UnableToInferSchema, "the format textfile does not say what its columns are; list them")
        }
        _ if files.is_empty() => Vec::new(),
        FileFormat::Parquet(options) => {
            inference.stored_columns(options.merges_schemas, |file| parquet::columns(file, max_footer_bytes))?
        }
        FileFormat::Orc(options) => {
            inference.stored_columns(options.merges_schemas, |file| orc::columns(file, max_footer_bytes))?
        }
        FileFormat::Avro(_) => inference.stored_columns(false, avro::columns)?,
        FileFormat::Json(options) => match settled(&inference.run_job(1)?[0], options.json.inference.drops_null_fields)
        {
            Some(SparkType::Struct(fields)) => fields.to_vec(),
            _ => Vec::new(),
        },
        FileFormat::Csv(options) => inference.csv_columns(options)?,
    };
    if columns.is_empty() {
        refuse!(
            UnableToInferSchema,
            "cannot find the columns of {path}: it holds no data in that format; check the options, or list the columns"
        );
    }
    Ok(columns)
}

impl Inference<'_> {
    /// What was found in a file, or nothing if it is one to pass over.
    fn unless_skipped<T: Default>(&self, file: &FileInfo, found: Result<T>) -> Result<T> {
        found.or_else(|error| {
            self.engine.add_warnings(self.path, self.skipped.excuse(file, error)?);
            Ok(T::default())
        })
    }

    /// The columns of the first file that has any, or with `merges` those of all the files.
    fn stored_columns(&self, merges: bool, columns_of: impl Fn(&FileInfo) -> Result<Vec<Field>>) -> Result<Vec<Field>> {
        let mut columns = Vec::new();
        let ask = |file: &FileInfo| Prefetched::of(file).inspect(|prefetched| start_tail(prefetched, file));
        for (file, found) in in_turn(self.files, if merges { AHEAD_BYTES } else { 0 }, ask, columns_of) {
            columns = parquet::merge_columns(columns, self.unless_skipped(file, found)?, file)?;
            if !merges && !columns.is_empty() {
                break;
            }
        }
        Ok(columns)
    }

    fn csv_columns(&self, options: &CsvOptions) -> Result<Vec<Field>> {
        let names = self.csv_names(options)?;
        let types = if options.infers_types { self.run_job(names.len())? } else { vec![SparkType::Void; names.len()] };
        Ok(names
            .iter()
            .zip(&types)
            .filter_map(|(name, ty)| Some(Field::new(name, settled(ty, false)?, true)))
            .collect())
    }

    /// Spark takes the header of the largest file.
    fn csv_names(&self, options: &CsvOptions) -> Result<Vec<String>> {
        let mut by_size: Vec<_> = self.files.iter().collect();
        by_size.sort_by_key(|file| Reverse(file.bytes));
        for file in by_size {
            if let Some(header) = self.unless_skipped(file, csv::header(file, options, MAX_HEADER_BYTES))? {
                self.engine.add_warnings(self.path, ReadWarnings::misread(&file.path, header.misreading));
                return Ok(header.names);
            }
        }
        Ok(Vec::new())
    }

    fn run_job(&self, width: usize) -> Result<Vec<SparkType>> {
        let Self { engine, format, .. } = self;
        let sizes = engine.table_settings()?.split_sizes;
        let (hints, splits) = format.plan_splits(self.files, sizes, engine.driver()).into_iter().unzip();
        let task = InferSchemaTask {
            format: format.clone(),
            width,
            splits,
            skipped: self.skipped,
            warnings: engine.warnings_accumulator(self.path),
        };
        let mut types = vec![SparkType::Void; width];
        for result in engine.infer_schema(task, hints)? {
            for (ty, found) in types.iter_mut().zip(codec::decode::<Vec<SparkType>>(&result)?) {
                *ty = merge(ty, &found);
            }
        }
        Ok(types)
    }
}
