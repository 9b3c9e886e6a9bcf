//! Where frames come from. Files are cut as Hadoop cuts them, because a program can see its partitions.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Driver, Result, Task, TaskError, TaskResult};
use firesteel_scheduler::Rerun;
use firesteel_storage::files::{FileInfo, file_system};
use firesteel_storage::input::{self, Lines, Listing, Split};
use serde::{Deserialize, Serialize};

use super::{Chunks, Frames, Site, chunk};
use crate::batches::{self, BATCH_BYTES};
use crate::graph::Shape;
use crate::ops::collections::cut;
use crate::{Context, Data, Foreign, Rdd};

/// Hadoop's block size for local files and for S3.
const MAX_SPLIT_BYTES: u64 = 32 << 20;

/// What the frames of a file are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileLayout {
    /// Runs of lines, each of which ends with a line feed.
    Lines,
    /// Records of this many bytes.
    Records(usize),
    /// The file's URL, and then its text.
    WholeText,
    /// The file's URL, and then its bytes.
    WholeBytes,
    /// The file's URL, and then its bytes in pieces. Each file is a partition.
    Pieces,
}

impl Frames {
    /// The frames in `bytes`, in even slices.
    pub fn parallelize(driver: &Driver, site: &Site, bytes: &Bytes, partitions: usize) -> Result<Self> {
        let count = if partitions == 0 { 0 } else { site.partitions(partitions)? };
        let mut starts = vec![0];
        for frame in chunk::frames(bytes) {
            starts.push(starts[starts.len() - 1] + frame.len());
        }
        let start_of = |partition| starts[cut(starts.len() as u64 - 1, count, partition) as usize];
        let mut shape = Shape::source(partitions);
        let mut blobs = Vec::new();
        for partition in 0..count {
            let slice = bytes.slice(start_of(partition)..start_of(partition + 1));
            let held = (!slice.is_empty()).then(|| driver.new_blob(slice));
            blobs.push(held.as_ref().map(|&(blob, _)| blob));
            shape.leases.extend(held.map(|(_, lease)| Box::new(lease) as _));
        }
        Self::of(Rdd::new(driver, site, Ok((shape, blobs)), |blobs, step| {
            let slice = blobs[step.partition as usize].map(|blob| step.task.blob(blob).map(Vec::from));
            Ok(Box::new(slice.into_iter()))
        }))
    }

    /// The frames of the files that `path` names, in about `partitions` or more.
    pub fn of_files(driver: &Driver, site: &Site, path: &str, layout: FileLayout, partitions: u32) -> Result<Self> {
        // As in Hadoop, the paths of a list are read in their order, and a file is read as often as it is named.
        let paths = input::comma_separated(path);
        let list = |path| driver.as_first_seen(&Arc::new(Listing::flat(path)?));
        let listed = (paths.len() > 1).then(|| paths.into_iter().map(list).collect::<Result<Vec<_>, _>>().ok());
        let in_order =
            listed.flatten().map(|each| each.iter().flat_map(|listing| listing.files()).cloned().collect::<Vec<_>>());
        let cut = |files: &[FileInfo]| {
            let files = in_order.as_deref().unwrap_or(files);
            match layout {
                FileLayout::Lines | FileLayout::Records(_) => cut_files(files, partitions),
                FileLayout::WholeText | FileLayout::WholeBytes => pack_files(files, partitions),
                FileLayout::Pieces => files.iter().map(|file| vec![Split::whole(file.clone())]).collect(),
            }
        };
        let context = Context { driver: driver.clone() };
        Self::of(context.files_cut_by(site, path, cut, layout, |layout, task, split| match *layout {
            FileLayout::Lines => lines(split, task),
            FileLayout::Records(length) => records(split, length, task),
            FileLayout::WholeText => whole_text(split, task),
            FileLayout::WholeBytes => pieces(&split.file, None, task),
            FileLayout::Pieces => pieces(&split.file, Some(BATCH_BYTES as u64), task),
        }))
    }

    /// What `compute` gives for each partition of another front end's dataset. It must capture nothing.
    pub fn of_foreign<S: Data>(
        driver: &Driver,
        site: &Site,
        foreign: Arc<dyn Foreign>,
        partitions: usize,
        listings: Vec<Arc<Listing>>,
        state: S,
        compute: impl Fn(&S, &Task, u32) -> TaskResult<Chunks> + Send + Sync + 'static,
    ) -> Result<Self> {
        let compute = Code::new(compute);
        // Later steps are opaque, and may number their records, as `zipWithIndex` does.
        let rerun = Rerun::OrderSensitive;
        let shape = Shape { foreign: Some(foreign), listings, rerun, ..Shape::source(partitions) };
        Self::of(Rdd::new(driver, site, Ok((shape, state)), move |state, step| {
            compute(state, &step.task, step.partition)
        }))
    }
}

/// A partition for each split. A file's last split may be a tenth larger than the others.
fn cut_files(files: &[FileInfo], partitions: u32) -> Vec<Vec<Split>> {
    let total: u64 = files.iter().map(|file| file.bytes).sum();
    let size = (total / u64::from(partitions.max(1))).clamp(1, MAX_SPLIT_BYTES);
    let mut splits = Vec::new();
    for file in files {
        let mut offset = 0;
        let mut start = 0;
        while Split::can_cut(file) && (file.bytes - offset) * 10 > size * 11 {
            offset += size;
            // In Hadoop, a line that starts right at a split's end is still that split's.
            splits.push(vec![Split { file: file.clone(), start, end: offset + 1 }]);
            start = offset + 1;
        }
        splits.push(vec![Split { file: file.clone(), start, end: file.bytes }]);
    }
    splits
}

/// Whole files, until a partition has its share of the bytes.
fn pack_files(files: &[FileInfo], partitions: u32) -> Vec<Vec<Split>> {
    let share = files.iter().map(|file| file.bytes).sum::<u64>().div_ceil(partitions.max(1).into()).max(1);
    let mut packed: Vec<Vec<Split>> = Vec::new();
    let mut filled = 0;
    for file in files {
        match packed.last_mut().filter(|_| filled < share) {
            Some(splits) => splits.push(Split::whole(file.clone())),
            None => {
                packed.push(vec![Split::whole(file.clone())]);
                filled = 0;
            }
        }
        filled += file.bytes;
    }
    packed
}

fn chunk_of(contents: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    contents.iter().for_each(|content| chunk::push(&mut bytes, content));
    bytes
}

fn url(file: &FileInfo) -> String {
    if file.path.starts_with('/') { format!("file:{}", file.path) } else { file.path.clone() }
}

fn lines(split: &Split, task: &Task) -> TaskResult<Chunks> {
    let mut lines = Lines::open(split, task.max_record_bytes())?;
    let counted = task.clone();
    Ok(batches::from_fn(task, move || {
        let mut text = Vec::new();
        let start = lines.position();
        while text.len() < BATCH_BYTES
            && let Some(line) = lines.next_line()?
        {
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        counted.metrics().input_bytes += lines.position() - start;
        Ok((!text.is_empty()).then(|| chunk_of(&[String::from_utf8_lossy(&text).as_bytes()])))
    }))
}

fn records(split: &Split, length: usize, task: &Task) -> TaskResult<Chunks> {
    let mut records = input::fixed_records(split, length, task.max_record_bytes())?;
    task.metrics().input_bytes += split.end - split.start;
    Ok(batches::from_fn(task, move || {
        let mut bytes = Vec::new();
        while bytes.len() < BATCH_BYTES
            && let Some(record) = records.next()
        {
            chunk::push(&mut bytes, &record?);
        }
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }))
}

fn whole_text(split: &Split, task: &Task) -> TaskResult<Chunks> {
    let mut file = Lines::open(split, task.max_record_bytes())?;
    let bytes = chunk_of(&[url(&split.file).as_bytes(), String::from_utf8_lossy(file.whole_text()?).as_bytes()]);
    task.metrics().input_bytes += file.position();
    Ok(Box::new(std::iter::once(Ok(bytes))))
}

/// A file's URL, and then its bytes in pieces of `size`, or else in one.
fn pieces(file: &FileInfo, size: Option<u64>, task: &Task) -> TaskResult<Chunks> {
    let size = size.unwrap_or(file.bytes.max(1));
    let limit = task.max_record_bytes();
    if size > limit as u64 {
        return Err(TaskError::fatal(format!("{} has more than {limit} bytes, the limit for one record", file.path)));
    }
    let mut reader = file_system(&file.path)?.open(file, 0, file.bytes)?;
    task.metrics().input_bytes += file.bytes;
    let total = file.bytes;
    let read = move |start: u64| {
        let mut piece = vec![0; size.min(total - start) as usize];
        reader.read_exact(&mut piece).map_err(|error| TaskError::Failed(error.to_string()))?;
        Ok(chunk_of(&[&piece]))
    };
    let name = std::iter::once(Ok(chunk_of(&[url(file).as_bytes()])));
    Ok(Box::new(name.chain((0..total.max(1)).step_by(size as usize).map(read))))
}
