//! Where a task's rows go.

use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::{AccumulatorId, ShuffleWriter, Task, TaskOutput, accumulate, codec};
use firesteel_scheduler::ShuffleId;
use serde::{Deserialize, Serialize};

use super::ipc::Encoder;
use super::{Batches, Deal, KeyOrder, Sample, Sieve, pages};
use crate::fault::Result;
use crate::table::writer::Writer;

#[derive(Debug, Serialize, Deserialize)]
pub enum Sink {
    Shuffle {
        shuffle: ShuffleId,
        reducers: u32,
        deal: Deal,
        tally: AccumulatorId,
    },
    /// To the driver, which has made sure that they are few.
    Collect,
    /// Nowhere, but for up to this many of their keys.
    Sample(Vec<KeyOrder>, usize),
    /// Nowhere, but for their hashes, of which the driver builds a [`Sieve`].
    Sieve,
    /// To pages that the driver fetches as it needs them.
    Pages {
        shuffle: ShuffleId,
        contents: AccumulatorId,
    },
    Files(Box<Writer>),
}

impl Sink {
    pub(super) fn take(&self, schema: &SchemaRef, batches: Batches, task: &Task) -> Result<TaskOutput> {
        Ok(match self {
            Self::Shuffle { shuffle, reducers, deal, tally } => {
                let mut writer = ShuffleWriter::new(task, *shuffle, *reducers);
                accumulate(*tally, deal.write(schema, batches, *reducers, &mut writer, task)?);
                writer.finish()?
            }
            Self::Collect => {
                let (mut encoder, mut bytes) = (Encoder::new(schema)?, Vec::new());
                for batch in batches {
                    bytes.extend_from_slice(encoder.encode(&batch?)?);
                }
                TaskOutput::Result(bytes.into())
            }
            Self::Sample(orders, size) => TaskOutput::Result(codec::encode(&Sample::take(batches, orders, *size)?)?),
            Self::Sieve => TaskOutput::Result(Sieve::report(batches)?),
            Self::Pages { shuffle, contents } => pages::write(schema, batches, *shuffle, *contents, task)?,
            Self::Files(writer) => TaskOutput::Result(codec::encode(&writer.write(schema, batches, task)?)?),
        })
    }
}
