//! `spark.read.json(rdd)` and `spark.read.csv(rdd)`, where each frame is a record. A task writes its partition to a scratch
//! file, and reads that as any other. So an RDD's records mean just what a file's would.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_plan::{Relation, RelationKind, digest};
use firesteel_rdd::frames::{Chunks, Frames, FramesReader, chunk};
use firesteel_runtime::{AccumulatorId, Driver, Error, Task, TaskOutput};
use firesteel_scheduler::Location;
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::Split;
use firesteel_tables::delta::{DeltaFolders, DeltaSettings};
use firesteel_tables::{
    Engine, FileScan, FileTask, InferSchemaTask, ReadWarnings, Table, TableSettings, TableSpec, TableType,
};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::RddRows;
use crate::ddl::format;
use crate::exec_error::Result;
use crate::session::Listing;
use crate::stage::{Batches, QueryContext, StageRunner, Work};
use crate::{FileSource, Request, Session};

/// What the driver knows of an RDD of records.
pub struct TextRecords {
    /// A table of the one file `_sample`, which has the format and the columns.
    table: Arc<dyn Table>,
    _sample: NamedTempFile,
    header: Bytes,
}

impl Session {
    /// A relation of the records in some frames. `first` is a line that shows how many columns there are. If `is_header`,
    /// it is not among the frames.
    pub fn rdd_records(
        &self,
        frames: Frames,
        source: &FileSource,
        first: &str,
        is_header: bool,
        request: &Request,
    ) -> Result<Relation, Error> {
        self.with_relation(&RelationKind::OneRow.into(), request, Listing::Listed, |context| {
            let line = Bytes::from(format!("{first}\n"));
            let folder = &self.driver.settings().local_dir;
            std::fs::create_dir_all(folder)?;
            let (sample, split) = spool(folder, &line, Box::new(std::iter::empty()))?;
            let header = if is_header { line } else { Bytes::new() };
            let spec = TableSpec {
                path: split.file.path,
                format: format(&source.options, context)?,
                table_type: TableType::View,
                columns: source.columns.clone(),
                partitioned_by: Vec::new(),
            };
            let table = spec.discover(&OverFrames { context, frames: &frames, header: &header })?;
            let columns = table.columns();
            let text = Some(TextRecords { table, _sample: sample, header });
            Ok(RddRows { frames, columns, text }.into_relation(digest(source)))
        })
    }
}

impl TextRecords {
    pub fn scan(&self, context: &QueryContext) -> Result<TextScan> {
        Ok(TextScan { scan: self.table.plan_scan(&[], context)?.scan, header: self.header.clone() })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TextScan {
    scan: FileScan,
    header: Bytes,
}

impl TextScan {
    pub fn read(&self, records: Chunks, schema: &SchemaRef, task: &Task) -> Result<Batches> {
        let (file, split) = spool(task.scratch(), &self.header, records)?;
        let batches = self.scan.read(
            &FileTask { split, partition_values: Vec::new(), deleted: Vec::new(), number: 0 },
            schema,
            &firesteel_tables::Pushdown::default(),
            task,
        )?;
        Ok(Box::new(batches.map(move |batch| {
            let _kept_while_it_is_read = &file;
            Ok(batch?)
        })))
    }
}

fn spool(folder: &Path, header: &[u8], records: Chunks) -> Result<(NamedTempFile, Split)> {
    let file = tempfile::Builder::new().prefix("rdd-records-").tempfile_in(folder)?;
    let mut writer = BufWriter::new(file.as_file());
    writer.write_all(header)?;
    for chunk in records {
        for frame in chunk::frames(&chunk?) {
            writer.write_all(chunk::content(frame))?;
            writer.write_all(b"\n")?;
        }
    }
    let bytes = writer.into_inner().map_err(std::io::Error::from)?.metadata()?.len();
    let path = file.path().to_string_lossy().into_owned();
    Ok((file, Split::whole(FileInfo { path, bytes, version: None, modified_millis: 0 })))
}

/// A statement that finds a table's types in an RDD's records, and not in the table's files.
struct OverFrames<'a> {
    context: &'a QueryContext,
    frames: &'a Frames,
    header: &'a Bytes,
}

impl Engine for OverFrames<'_> {
    fn driver(&self) -> &Driver {
        self.context.driver()
    }

    fn identity(&self) -> &str {
        self.context.identity()
    }

    fn table_settings(&self) -> firesteel_tables::Result<TableSettings> {
        self.context.table_settings()
    }

    fn delta_settings(&self) -> &DeltaSettings {
        self.context.delta_settings()
    }

    fn delta_folders(&self) -> &DeltaFolders {
        self.context.delta_folders()
    }

    fn warnings_accumulator(&self, path: &str) -> AccumulatorId {
        self.context.warnings_accumulator(path)
    }

    fn add_warnings(&self, path: &str, warnings: ReadWarnings) {
        self.context.add_warnings(path, warnings);
    }

    fn infer_schema(&self, inference: InferSchemaTask, _: Vec<Vec<Location>>) -> firesteel_tables::Result<Vec<Bytes>> {
        let reader = self.frames.reader().map_err(firesteel_tables::Error::Job)?;
        let work = Inference { inference, reader, header: self.header.clone() };
        Ok(StageRunner::new(self.context).run_over("finding the columns", self.frames, &work)?)
    }
}

#[derive(Serialize, Deserialize)]
struct Inference {
    inference: InferSchemaTask,
    reader: FramesReader,
    header: Bytes,
}

impl Work for Inference {
    fn run(&self, task: &Task) -> Result<TaskOutput> {
        let (_file, split) =
            spool(task.scratch(), &self.header, self.reader.read(task.description().partition, task)?)?;
        Ok(TaskOutput::Result(self.inference.run_on(&[split], task)?))
    }
}
