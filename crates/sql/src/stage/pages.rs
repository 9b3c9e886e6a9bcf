//! A query's result, which stays on the executors as a map output and comes to the driver a few pages at a time.
//!
//! A lost output is computed again, and may then differ from what has been handed on. Each page's checksum shows that,
//! so the reader either goes on where it was or fails; it never skips or repeats a row.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_dialect::refuse;
use firesteel_runtime::{AccumulatorId, Ledger, ShuffleReader, ShuffleWriter, Task, TaskOutput, accumulate, codec};
use firesteel_scheduler::{Rerun, ShuffleId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::ipc::{self, Encoder};
use super::{Batches, Branch, Exchange, Jobs, Origin, Sink, Work, total};
use crate::fault::Result;

/// Each page of a task's output is one reducer's part of it.
const PAGES: u32 = 1024;
const PAGE_BYTES: usize = 4 << 20;
/// Recomputed pages that do not match their listing this many times in a row will never do.
const MAX_MISMATCHES: u32 = 8;

/// A task's partition, and a page's number in it.
type PageId = (u32, u32);

/// Each page's size and checksum.
#[derive(Default, Serialize, Deserialize)]
struct Contents(BTreeMap<PageId, (usize, u32)>);

impl AddAssign for Contents {
    fn add_assign(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

pub(super) fn write(
    schema: &SchemaRef,
    batches: Batches,
    shuffle: ShuffleId,
    ledger: AccumulatorId,
    task: &Task,
) -> Result<TaskOutput> {
    let (mut writer, mut encoder) = (ShuffleWriter::new(task, shuffle, PAGES), Encoder::new(schema)?);
    let (map, mut page, mut contents) = (task.description().partition, 0, Contents::default());
    for batch in batches {
        let encoded = encoder.encode(&batch?)?;
        writer.write(page as usize, |block| Ok(codec::encode_into(block, &(map, Bytes::copy_from_slice(encoded)))?))?;
        let (bytes, checksum) = contents.0.entry((map, page)).or_default();
        let mut hasher = crc32fast::Hasher::new_with_initial(*checksum);
        hasher.update(encoded);
        (*bytes, *checksum) = (*bytes + encoded.len(), hasher.finalize());
        page += u32::from(*bytes >= PAGE_BYTES && page + 1 < PAGES);
    }
    accumulate(ledger, contents);
    Ok(writer.finish()?)
}

#[derive(Serialize, Deserialize)]
struct Fetch(ShuffleId, BTreeSet<PageId>);

impl Fetch {
    fn reducers(&self) -> BTreeSet<u32> {
        self.1.iter().map(|&(_, page)| page).collect()
    }
}

impl Work for Fetch {
    fn run(&self, task: &Task) -> Result<TaskOutput> {
        let mut pages: BTreeMap<PageId, Vec<u8>> = self.1.iter().map(|&id| (id, Vec::new())).collect();
        for page in self.reducers() {
            for block in ShuffleReader::open_some(task, self.0, page, |map| self.1.contains(&(map, page)))? {
                for (map, batch) in codec::decode_all::<(u32, Bytes)>(&block?)? {
                    pages.entry((map, page)).or_default().extend_from_slice(&batch);
                }
            }
        }
        Ok(TaskOutput::Result(codec::encode(&pages.into_values().map(Bytes::from).collect::<Vec<_>>())?))
    }
}

pub struct Pages {
    jobs: Arc<Jobs>,
    schema: SchemaRef,
    exchange: Arc<Exchange>,
    ledger: Arc<Mutex<Ledger>>,
    contents: Contents,
    /// The last page that has been handed on.
    last: Option<PageId>,
}

impl Pages {
    /// Plans the last stage. It has not run until [`fill`](Self::fill) returns.
    pub fn new(jobs: &Arc<Jobs>, branches: &[Branch]) -> Result<Self> {
        let (contents, ledger) = jobs.driver.new_accumulator();
        let exchange = jobs.exchange("result", branches, PAGES, |shuffle| Sink::Pages { shuffle, contents })?;
        Ok(Self {
            jobs: Arc::clone(jobs),
            schema: branches[0].plan.schema(),
            exchange,
            ledger,
            contents: Contents::default(),
            last: None,
        })
    }

    pub fn fill(&mut self) -> Result<()> {
        self.jobs.fill(&self.exchange)?;
        let old = std::mem::replace(&mut self.contents, total(&self.ledger)?);
        let Some(last) = self.last else { return Ok(()) };
        // If a rerun gives each partition the same rows, then those that have been handed on whole no longer matter.
        let may_differ = self.exchange.stage.may_differ;
        let is_between_partitions = !old.0.contains_key(&(last.0, last.1 + 1));
        let given =
            if may_differ { (0, 0) } else { (last.0, 0) }..=if is_between_partitions { (last.0, PAGES) } else { last };
        if is_between_partitions && !may_differ {
            self.last = Some((last.0, PAGES));
        } else if !old.0.range(given.clone()).eq(self.contents.0.range(given)) {
            refuse!(
                "an executor was lost while the result was being read, and the rows came out in another order the second time; run the query again, or write its result to a table"
            );
        }
        Ok(())
    }

    /// The next few pages' rows, or `None` after the last.
    pub fn next(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        let limit = Some(self.jobs.driver.settings().max_result_size as usize / 2)
            .filter(|&limit| limit > 0)
            .unwrap_or(usize::MAX);
        for _ in 0..MAX_MISMATCHES {
            let (mut wanted, mut bytes) = (BTreeMap::new(), 0);
            for (&id, &(size, checksum)) in
                self.contents.0.range(self.last.map_or((0, 0), |(map, page)| (map, page + 1))..)
            {
                bytes += size;
                if bytes > limit.min(4 * PAGE_BYTES) && !wanted.is_empty() {
                    break;
                }
                wanted.insert(id, checksum);
            }
            let Some(&last) = wanted.keys().next_back() else { return Ok(None) };
            let fetch = Fetch(self.exchange.shuffle.id, wanted.keys().copied().collect());
            let origin = Arc::new(Origin { exchange: Some(Arc::clone(&self.exchange)), ..Origin::default() });
            let reads = vec![(origin, vec![fetch.reducers().into_iter().collect()])];
            let stage = self.jobs.stage("reading the result", &fetch, vec![Vec::new()], reads, Rerun::LikeInput)?;
            let pages: Vec<Bytes> = codec::decode(&self.jobs.run(&stage)?[0])?;
            let is_as_listed = pages.iter().map(|page| crc32fast::hash(page)).eq(wanted.into_values());
            // A rerun can also add a page, or move a row to one that is not wanted yet.
            if is_as_listed && total::<Contents>(&self.ledger)?.0 == self.contents.0 {
                self.last = Some(last);
                return ipc::decode_all(&self.schema, pages)?.collect::<Result<_>>().map(Some);
            }
            self.fill()?;
        }
        refuse!("the result was lost and computed again {MAX_MISMATCHES} times before it could be read")
    }
}
