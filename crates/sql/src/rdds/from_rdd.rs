//! `createDataFrame(rdd)`: an RDD's last step as a leaf of a query. Each frame is an Arrow stream, which `rows.py` writes.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use firesteel_plan::Relation;
use firesteel_rdd::frames::{Frames, FramesReader, chunk};
use firesteel_runtime::Task;
use firesteel_types::Field;
use serde::{Deserialize, Serialize};

use super::text::{TextRecords, TextScan};
use crate::Session;
use crate::exec_error::Result;
use crate::held::Held;
use crate::plan::PhysicalPlan;
use crate::python::{decode_results, from_python};
use crate::stage::{self, Batches, LeafTable, Origin, QueryContext, Source, SourceExec, chain, schema_by_position};

/// Nothing is known of an RDD's size, so it is taken to be too large to broadcast until it has been measured.
const GUESSED_PARTITION_BYTES: u64 = 64 << 20;

/// An RDD, and how its frames are rows.
pub struct RddRows {
    pub frames: Frames,
    pub columns: Vec<Field>,
    /// Without this, the frames are Arrow.
    pub(super) text: Option<TextRecords>,
}

impl RddRows {
    pub(super) fn into_relation(self, digest: u64) -> Relation {
        Held::Rdd(Arc::new(self)).into_relation(digest, BTreeSet::new())
    }
}

impl Session {
    /// A relation of the rows in some frames. `digest` stands for where they come from.
    pub fn rdd_rows(&self, frames: Frames, columns: Vec<Field>, digest: u64) -> Relation {
        RddRows { frames, columns, text: None }.into_relation(digest)
    }
}

/// An RDD's rows, as one statement scans them.
pub struct RddTable {
    pub rows: Arc<RddRows>,
    pub context: Arc<QueryContext>,
}

impl fmt::Debug for RddTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RDD {}", self.rows.frames.dataset().0)
    }
}

impl LeafTable for RddTable {
    fn schema(&self) -> SchemaRef {
        match self.rows.text {
            // The reader of a format finds its columns by name.
            Some(_) => Arc::new(Schema::new(self.rows.columns.iter().map(Field::storage).collect::<Vec<_>>())),
            None => schema_by_position(&self.rows.columns),
        }
    }

    fn plan(&self, columns: Vec<usize>) -> Result<PhysicalPlan> {
        let schema = Arc::new(self.schema().project(&columns)?);
        let content = match &self.rows.text {
            Some(text) => Content::Text(Box::new(text.scan(&self.context)?)),
            None => Content::Arrow(columns),
        };
        let frames = &self.rows.frames;
        let scan = RddScan { reader: frames.reader()?, partitions: frames.partitions(), content };
        let origin = Origin {
            label: format!("Read an RDD of {} partitions", scan.partitions),
            tasks: scan.tasks(),
            bytes: u64::from(scan.partitions) * GUESSED_PARTITION_BYTES,
            is_ordered: true,
            rdd: Some(frames.clone()),
            ..Origin::default()
        };
        Ok(Arc::new(SourceExec::new(schema, Source::Rdd(scan), origin)))
    }
}

/// What tasks know of an RDD's rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct RddScan {
    reader: FramesReader,
    partitions: u32,
    content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
enum Content {
    /// The positions of the columns that are wanted.
    Arrow(Vec<usize>),
    Text(Box<TextScan>),
}

impl RddScan {
    /// Even an RDD with no partitions is read by a task.
    pub fn tasks(&self) -> usize {
        self.partitions.max(1) as usize
    }

    pub fn read(&self, number: usize, schema: SchemaRef, task: &Task) -> Result<Batches> {
        if self.partitions == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        let chunks = self.reader.read(number as u32, task)?;
        let columns = match &self.content {
            Content::Text(scan) => return scan.read(chunks, &schema, task),
            Content::Arrow(columns) => columns.clone(),
        };
        let batch_of = move |frame: &[u8]| {
            let sent = decode_results(chunk::content(frame))?;
            let wanted = columns.iter().zip(schema.fields());
            let arrays = wanted.map(|(&at, field)| from_python(sent.column(at), field.data_type()));
            stage::batch(&schema, arrays.collect::<Result<_>>()?, sent.num_rows())
        };
        let batches_of = move |chunk: Vec<u8>| chunk::frames(&chunk).map(&batch_of).collect::<Vec<_>>().into_iter();
        Ok(Box::new(chain(chunks.map(move |chunk| Ok(batches_of(chunk?))))))
    }
}
