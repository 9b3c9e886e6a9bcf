//! The step of a Python RDD that runs a function on each partition. The other end is `rdds.py`.

use bytes::Bytes;
use firesteel_rdd::frames::{Chunks, Frames, Site, chunk};
use firesteel_runtime::settings::Master;
use firesteel_runtime::{Error, Task, TaskError, TaskResult};
use firesteel_worker::{Added, Imports};

use super::{Call, Reply};
use crate::exec_error::Result;

/// A shuffle's blocks could not hold much more.
const MAX_FRAME_BYTES: usize = 1000 << 20;

/// What a pickled function makes of each partition.
pub fn map_in_python(input: &Frames, site: &Site, function: Bytes, imports: Imports) -> Result<Frames, Error> {
    input.map_partitions(site, (function, imports), |state, task, partition, input| {
        let (function, imports) = &**state;
        let mut call = Call::acquire(task, *imports)?;
        call.worker.begin(function, &partition, &[])?;
        let input = Box::new(input.filter(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty)).fuse());
        Ok(Box::new(Piped { call: Some(call), input, started: Vec::new(), max_bytes: max_frame_bytes(task) }))
    })
}

/// A frame may hold all of one key's values. Tasks in the driver's own process have no pod whose limit it could pass.
fn max_frame_bytes(task: &Task) -> usize {
    match task.settings().master {
        Master::Threads(_) => MAX_FRAME_BYTES,
        Master::Processes(_) => (2 * task.max_record_bytes()).min(MAX_FRAME_BYTES),
    }
}

struct Piped {
    /// `None` once it has ended, so that the next step can have its worker.
    call: Option<Call>,
    input: Chunks,
    /// The start of a frame, since Python cuts its output anywhere.
    started: Vec<u8>,
    max_bytes: usize,
}

impl Piped {
    fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        while let Some(call) = &mut self.call {
            match call.reply(self.max_bytes, Added::count)? {
                Reply::WantsInput => call.worker.give(&self.input.next().transpose()?.unwrap_or_default())?,
                Reply::Done => {
                    self.call = None;
                    self.input = Box::new(std::iter::empty());
                }
                Reply::Output(bytes) => {
                    let mut bytes = if self.started.is_empty() { bytes } else { [&self.started[..], &bytes].concat() };
                    let whole = chunk::frames(&bytes).map(<[u8]>::len).sum();
                    self.started = bytes.split_off(whole);
                    if whole > 0 {
                        return Ok(Some(bytes));
                    }
                }
            }
        }
        if !self.started.is_empty() {
            return Err(TaskError::fatal("a serializer has stopped in the middle of a record").into());
        }
        Ok(None)
    }
}

impl Iterator for Piped {
    type Item = TaskResult<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().map_err(TaskError::from).transpose()
    }
}
