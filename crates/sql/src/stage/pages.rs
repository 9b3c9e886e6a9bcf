//! A query's result, which stays on the executors as a map output and comes to the driver a few pages at a time.
//! A small result comes with the tasks' reports instead, and needs no fetch.
//!
//! A lost output is computed again, and may then differ from what has been handed on. Each page's checksum shows that,
//! so the reader either goes on where it was or fails; it never skips or repeats a row.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Bound};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::{AccumulatorId, ShuffleReader, ShuffleWriter, Task, TaskOutput, accumulate, codec};
use firesteel_scheduler::{Rerun, ShuffleId};
use firesteel_types::refuse;
use serde::{Deserialize, Serialize};

use super::ipc::{self, Encoder};
use super::lineage::{StageInput, StageInputs};
use super::{Accumulator, Batches, Branch, Exchange, Origin, QueryContext, Sink, StageRunner, Work};
use crate::exec_error::Result;

/// A task's pages go to this many reducers in turn, so that a fetch reads little but the pages that it wants.
pub(super) const REDUCERS: u32 = 1024;
/// No page is larger. A batch that is goes on in the next pages.
const PAGE_BYTES: usize = 4 << 20;
/// The most that all of a result's tasks together send with their reports.
const MAX_INLINE_BYTES: usize = 1 << 20;
/// Recomputed pages that do not match their listing this many times in a row will never do.
const MAX_MISMATCHES: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct PageId {
    /// The partition of the task that wrote it.
    map: u32,
    number: u32,
}

impl PageId {
    fn reducer(self) -> u32 {
        self.number % REDUCERS
    }
}

/// What the driver knows of a page before it fetches it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Listing {
    bytes: usize,
    checksum: u32,
    ends_inside_batch: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    listings: BTreeMap<PageId, Listing>,
    /// The pages of the tasks that had little to send.
    inline: BTreeMap<PageId, Bytes>,
}

impl AddAssign for Contents {
    fn add_assign(&mut self, other: Self) {
        self.listings.extend(other.listings);
        self.inline.extend(other.inline);
    }
}

pub(super) fn write(
    schema: &SchemaRef,
    batches: Batches,
    shuffle: ShuffleId,
    listings: AccumulatorId,
    max_inline_bytes: usize,
    task: &Task,
) -> Result<TaskOutput> {
    let mut writer = ShuffleWriter::new(task, shuffle, REDUCERS);
    let mut encoder = Encoder::new(schema)?;
    let mut contents = Contents::default();
    let mut page = PageId { map: task.description().partition, number: 0 };
    let mut inline = Some(Vec::new());
    for batch in batches {
        let mut pieces = encoder.encode(&batch?)?.chunks(PAGE_BYTES).peekable();
        while let Some(piece) = pieces.next() {
            if contents.listings.get(&page).is_some_and(|listing| listing.bytes + piece.len() > PAGE_BYTES) {
                page.number += 1;
            }
            inline.take_if(|all| all.len() + piece.len() > max_inline_bytes);
            inline.iter_mut().for_each(|all| all.extend_from_slice(piece));
            let record = (page, Bytes::copy_from_slice(piece));
            writer.write(page.reducer() as usize, |block| Ok(codec::encode_into(block, &record)?))?;

            let listing = contents.listings.entry(page).or_default();
            let mut hasher = crc32fast::Hasher::new_with_initial(listing.checksum);
            hasher.update(piece);
            listing.bytes += piece.len();
            listing.checksum = hasher.finalize();
            listing.ends_inside_batch = pieces.peek().is_some();
        }
    }
    contents.inline.extend(inline.map(|all| (page, all.into())));
    accumulate(listings, contents);
    Ok(writer.finish()?)
}

#[derive(Serialize, Deserialize)]
struct Fetch {
    shuffle: ShuffleId,
    pages: BTreeSet<PageId>,
}

impl Fetch {
    fn reducers(&self) -> BTreeSet<u32> {
        self.pages.iter().map(|page| page.reducer()).collect()
    }
}

impl Work for Fetch {
    fn run(&self, task: &Task) -> Result<TaskOutput> {
        let mut pages: BTreeMap<PageId, Vec<u8>> = self.pages.iter().map(|&id| (id, Vec::new())).collect();
        for reducer in self.reducers() {
            let maps: BTreeSet<_> =
                self.pages.iter().filter(|page| page.reducer() == reducer).map(|page| page.map).collect();
            for block in ShuffleReader::open_some(task, self.shuffle, reducer..reducer + 1, |map| maps.contains(&map))?
            {
                for (id, piece) in codec::decode_all::<(PageId, Bytes)>(&block?)? {
                    if let Some(page) = pages.get_mut(&id) {
                        page.extend_from_slice(&piece);
                    }
                }
            }
        }
        Ok(TaskOutput::Result(codec::encode(&pages.into_values().map(Bytes::from).collect::<Vec<_>>())?))
    }
}

/// The most that comes to the driver at once, unless one page is more.
fn max_fetch_bytes(context: &QueryContext) -> usize {
    match context.driver.settings().max_result_size as usize / 2 {
        0 => 4 * PAGE_BYTES,
        half => half.min(4 * PAGE_BYTES),
    }
}

pub struct Pages {
    context: Arc<QueryContext>,
    schema: SchemaRef,
    exchange: Arc<Exchange>,
    /// What the tasks have reported, with any that ran again.
    reported: Accumulator<Contents>,
    /// The pages as they were when the stage was last known to be whole.
    contents: Contents,
    /// The last page that has been fetched.
    last: Option<PageId>,
    /// The start of a batch whose end has not been fetched yet.
    unfinished: Vec<u8>,
}

impl Pages {
    /// Plans the last stage. It has not run until [`fill`](Self::fill) returns.
    pub fn new(context: &Arc<QueryContext>, branches: &[Branch]) -> Result<Self> {
        let reported = Accumulator::new(&context.driver);
        let tasks: usize = branches.iter().map(|branch| branch.tasks).sum();
        let max_inline_bytes = MAX_INLINE_BYTES.min(max_fetch_bytes(context)) / tasks;
        let sink = |shuffle| Sink::Pages { shuffle, contents: reported.id, max_inline_bytes };
        let exchange = StageRunner::new(context).prepare_exchange("result", branches, REDUCERS, sink)?;
        Ok(Self {
            context: Arc::clone(context),
            schema: branches[0].plan.schema(),
            exchange,
            reported,
            contents: Contents::default(),
            last: None,
            unfinished: Vec::new(),
        })
    }

    /// Runs what is missing of the last stage, and checks that the pages which have been handed on are still the same.
    pub fn fill(&mut self) -> Result<()> {
        self.context.wait(StageRunner::new(&self.context).fill(&self.exchange))?;
        let old = std::mem::replace(&mut self.contents, self.reported.total()?);
        let Some(last) = self.last else { return Ok(()) };
        // If a rerun gives each partition the same rows, then those that have been handed on whole no longer matter.
        let is_indeterminate = self.exchange.stage.is_indeterminate;
        let is_between_partitions =
            !old.listings.contains_key(&PageId { number: last.number.saturating_add(1), ..last });
        let partition_end = PageId { number: u32::MAX, ..last };
        let first = PageId { map: if is_indeterminate { 0 } else { last.map }, number: 0 };
        let given = first..=if is_between_partitions { partition_end } else { last };
        if is_between_partitions && !is_indeterminate {
            self.last = Some(partition_end);
        } else if !old.listings.range(given.clone()).eq(self.contents.listings.range(given)) {
            refuse!(
                "an executor was lost while the result was being read, and the rows came out in another order the second time; run the query again, or write its result to a table"
            );
        }
        Ok(())
    }

    /// Fails if the statement has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        Ok(self.context.cancellation.check()?)
    }

    /// The next few pages' rows, or `None` after the last.
    pub fn next(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        let mut whole = Vec::new();
        while whole.is_empty() {
            let Some(pages) = self.fetch()? else { return Ok(None) };
            for (page, listing) in pages {
                if self.unfinished.is_empty() && !listing.ends_inside_batch {
                    whole.push(page);
                    continue;
                }
                self.unfinished.extend_from_slice(&page);
                if !listing.ends_inside_batch {
                    whole.push(std::mem::take(&mut self.unfinished).into());
                }
            }
        }
        ipc::decode_all(&self.schema, whole)?.collect::<Result<_>>().map(Some)
    }

    /// The pages that the next fetch should bring.
    fn wanted(&self) -> BTreeMap<PageId, Listing> {
        let max_bytes = max_fetch_bytes(&self.context);
        let start = self.last.map_or(Bound::Unbounded, Bound::Excluded);
        let mut wanted = BTreeMap::new();
        let mut bytes = 0;
        for (&id, &listing) in self.contents.listings.range((start, Bound::Unbounded)) {
            bytes += listing.bytes;
            if bytes > max_bytes && !wanted.is_empty() {
                break;
            }
            wanted.insert(id, listing);
        }
        wanted
    }

    /// Brings some pages to the driver, in a job of one task.
    fn run(&self, fetch: &Fetch) -> Result<Vec<Bytes>> {
        let origin = Arc::new(Origin { exchange: Some(Arc::clone(&self.exchange)), ..Origin::default() });
        let leaf = StageInput { origin, first_task: 0, partitions: vec![fetch.reducers().into_iter().collect()] };
        let inputs = StageInputs { leaves: vec![leaf], hints: vec![Vec::new()], blobs: Vec::new() };
        let runner = StageRunner::new(&self.context);
        let stage = runner.prepare_work("reading the result", fetch, inputs, Rerun::LikeInput)?;
        Ok(codec::decode(&self.context.wait(runner.run(&stage))?[0])?)
    }

    fn fetch(&mut self) -> Result<Option<Vec<(Bytes, Listing)>>> {
        for _ in 0..MAX_MISMATCHES {
            let wanted = self.wanted();
            let Some(&last) = wanted.keys().next_back() else { return Ok(None) };
            let at_hand = |(id, &listing): (&PageId, &Listing)| Some((self.contents.inline.get(id)?.clone(), listing));
            if let Some(pages) = wanted.iter().map(at_hand).collect() {
                self.last = Some(last);
                return Ok(Some(pages));
            }
            let fetch = Fetch { shuffle: self.exchange.shuffle.id, pages: wanted.keys().copied().collect() };
            let pages = self.run(&fetch)?;
            let checksums = pages.iter().map(|page| crc32fast::hash(page));
            let is_as_listed = checksums.eq(wanted.values().map(|listing| listing.checksum));
            // A rerun can also add a page, or move a row to one that is not wanted yet.
            if is_as_listed && self.reported.total()?.listings == self.contents.listings {
                self.last = Some(last);
                return Ok(Some(pages.into_iter().zip(wanted.into_values()).collect()));
            }
            self.fill()?;
        }
        refuse!("the result was lost and computed again {MAX_MISMATCHES} times before it could be read")
    }
}
