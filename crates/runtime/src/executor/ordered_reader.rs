//! Reads map outputs one after the other. A request for each would take a round trip for each, so a run of small ones
//! is fetched at once, in any order, and sorted.

use std::ops::Range;

use firesteel_scheduler::{MapBlock, ShuffleId};
use firesteel_storage::block;

use super::shuffle_reader::{Block, locate};
use super::{ShuffleReader, Task, TaskResult};
use crate::protocol::Source;

/// The most stored bytes that the outputs of one run have.
const RUN_BYTES: u64 = 2 << 20;

type Run = Vec<(Source, MapBlock)>;

impl ShuffleReader {
    /// Like [`open_some`](Self::open_some), with the map outputs one after the other.
    pub fn open_in_order<W: Fn(u32) -> bool>(
        task: &Task,
        shuffle: ShuffleId,
        reducers: Range<u32>,
        wanted: W,
    ) -> TaskResult<impl Iterator<Item = TaskResult<Vec<u8>>> + use<W>> {
        let runs = runs(locate(task, shuffle, reducers.clone(), wanted)?);
        let task = task.clone();
        Ok(runs.into_iter().flat_map(move |run| -> Box<dyn Iterator<Item = _>> {
            let is_alone = run.len() == 1;
            let reader = Self::of_outputs(&task, shuffle, reducers.clone(), run);
            if is_alone { Box::new(reader) } else { reader.sorted() }
        }))
    }

    fn sorted(mut self) -> Box<dyn Iterator<Item = TaskResult<Vec<u8>>>> {
        let mut blocks = Vec::new();
        loop {
            match self.next_block() {
                // It waits in its sealed form, since only that has a known size.
                Ok(Some(Block { map, sealed, .. })) => blocks.push((map, sealed)),
                Ok(None) => break,
                Err(error) => return Box::new(std::iter::once(Err(error))),
            }
        }
        blocks.sort_by_key(|&(map, _)| map);
        Box::new(blocks.into_iter().map(|(_, sealed)| Ok(block::open(&sealed)?)))
    }
}

/// Cuts outputs into runs, in which a large one is alone.
fn runs(outputs: Run) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut run_bytes = 0u64;
    for output @ (_, block) in outputs {
        run_bytes = run_bytes.saturating_add(block.bytes);
        match runs.last_mut() {
            Some(run) if run_bytes <= RUN_BYTES => run.push(output),
            _ => {
                runs.push(vec![output]);
                run_bytes = block.bytes;
            }
        }
    }
    runs
}
