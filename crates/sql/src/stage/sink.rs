//! Where a task's rows go.

use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::{AccumulatorId, ShuffleWriter, Task, TaskOutput, accumulate, codec};
use firesteel_scheduler::ShuffleId;
use firesteel_tables::FileWriter;
use firesteel_tables::database::StagingWriter;
use firesteel_tables::delta::DataWriter;
use serde::{Deserialize, Serialize};

use super::ipc::Encoder;
use super::{Batches, Copies, Holders, KeyOrder, KeySet, Partitioning, Sample, pages};
use crate::exec_error::Result;

#[derive(Debug, Serialize, Deserialize)]
pub enum Sink {
    Shuffle {
        shuffle: ShuffleId,
        reducers: u32,
        partitioning: Partitioning,
        stats: AccumulatorId,
        /// A task with no more than so many bytes of rows adds them to these [`Copies`] too.
        copies: Option<(AccumulatorId, usize)>,
    },
    /// To the driver, which has made sure that they are few.
    Collect,
    /// Nowhere, but for a sample of their sort keys.
    Sample {
        orders: Vec<KeyOrder>,
        max_keys: usize,
    },
    /// Nowhere, but for their hashes, of which the driver builds a Bloom filter.
    BloomFilter,
    /// To pages that the driver fetches as it needs them.
    Pages {
        shuffle: ShuffleId,
        contents: AccumulatorId,
        /// A task with no more than this sends its pages along with its report.
        max_inline_bytes: usize,
    },
    Files(Box<FileWriter>),
    DeltaFiles(Box<DataWriter>),
    Database(Box<StagingWriter>),
}

impl Sink {
    /// Whether a row's reducer depends on how many rows came before it.
    pub(super) fn is_round_robin(&self) -> bool {
        matches!(self, Self::Shuffle { partitioning: Partitioning::RoundRobin, reducers: 2.., .. })
    }

    pub(super) fn take(&self, schema: &SchemaRef, batches: Batches, task: &Task) -> Result<TaskOutput> {
        Ok(match self {
            Self::Shuffle { shuffle, reducers, partitioning, stats, copies } => {
                let mut writer = ShuffleWriter::new(task, *shuffle, *reducers);
                let mut copy = copies.map(|_| Vec::new());
                let max_copied_bytes = copies.map_or(0, |(_, bytes)| bytes);
                let mut write = |reducer: u32, encoded: &[u8]| {
                    copy.take_if(|copy| copy.len() + encoded.len() > max_copied_bytes);
                    copy.iter_mut().for_each(|copy| copy.extend_from_slice(encoded));
                    Ok(writer.write_encoded(reducer as usize, encoded)?)
                };
                accumulate(*stats, partitioning.write(schema, batches, *reducers, &mut write, task)?);
                if let Some(((copies, _), copy)) = copies.zip(copy) {
                    accumulate(copies, Copies([(task.description().partition, copy.into())].into()));
                }
                let (output, stored) = writer.finish_and_describe()?;
                if let Partitioning::Own(holders) = partitioning {
                    accumulate(*holders, Holders([(task.description().partition, (task.executor(), stored))].into()));
                }
                output
            }
            Self::Collect => {
                let mut encoder = Encoder::new(schema)?;
                let mut bytes = Vec::new();
                for batch in batches {
                    bytes.extend_from_slice(encoder.encode(&batch?)?);
                }
                TaskOutput::Result(bytes.into())
            }
            Self::Sample { orders, max_keys } => {
                TaskOutput::Result(codec::encode(&Sample::take(batches, orders, *max_keys)?)?)
            }
            Self::BloomFilter => TaskOutput::Result(KeySet::report(batches)?),
            Self::Pages { shuffle, contents, max_inline_bytes } => {
                pages::write(schema, batches, *shuffle, *contents, *max_inline_bytes, task)?
            }
            Self::DeltaFiles(writer) => TaskOutput::Result(writer.write(batches, task)?),
            Self::Database(writer) => TaskOutput::Result(writer.write(batches.map(|batch| Ok(batch?)), task)?),
            Self::Files(writer) => TaskOutput::Result(codec::encode(&writer.write(batches, task)?)?),
        })
    }
}
