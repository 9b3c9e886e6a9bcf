//! Reads a task's files in turn, and meanwhile fetches what comes next from an object store.
//!
//! A file is read in steps: a row group, a few MiB of text, or all of a small file. Between two batches, the steps that
//! the reader has passed are let go, and later ones are asked for, in order and across files, while there is memory for
//! them. Footers are asked for further ahead, since they say what the steps are. None of this can change a result: a reader
//! asks for what it lacks, and it alone reports errors.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::Task;
use firesteel_storage::Reservation;
use firesteel_storage::files::{FileInfo, Prefetched};
use firesteel_storage::input::Split;

use super::limits::Limits;
use super::parquet::{TAIL, footer_cache};
use super::{Batches, FileScan, FileTask, Pushdown};
use crate::Result;

/// How many files are fetched from at once.
const MAX_FILES: usize = 64;
/// The most that is held ahead.
const MAX_BYTES: u64 = 64 << 20;
/// The most until a second batch is wanted, which under a `LIMIT` it may never be.
const FIRST_BYTES: u64 = 8 << 20;
/// A columnar file up to this size is fetched whole, in one request.
const SMALL_FILE: u64 = 1 << 20;
const SEQUENTIAL_STEP: u64 = 4 << 20;
/// A reader of lines starts a line ending before its split, and goes on after it to the end of a line.
const BEFORE_SPLIT: u64 = 64;
const AFTER_SPLIT: u64 = 65 << 10;

/// How a format's reader goes through a file.
#[derive(Clone, Copy)]
pub enum Layout {
    /// From the start of its split to the end.
    Sequential,
    /// The footer, and then the ranges that it names.
    Columnar,
    Unread,
}

/// What is still to be read of a file, in order.
#[derive(Default)]
pub struct Steps {
    steps: VecDeque<Step>,
    /// How many at the front have been asked for, or are left to the reader.
    begun: usize,
    /// What the file's parsed footer takes.
    footer_bytes: u64,
}

/// Ranges that are read together.
struct Step {
    ranges: Vec<Range<u64>>,
    /// From the start of the first to the end of the last.
    span: Range<u64>,
}

impl Steps {
    /// Each step's ranges are in order.
    pub fn new(steps: impl Iterator<Item = Vec<Range<u64>>>, footer_bytes: usize) -> Self {
        let step = |ranges: Vec<Range<u64>>| Some(Step { span: ranges.first()?.start..ranges.last()?.end, ranges });
        Self { steps: steps.filter_map(step).collect(), begun: 0, footer_bytes: footer_bytes as u64 }
    }

    fn sequential(range: Range<u64>) -> Self {
        let step = |start: u64| Vec::from_iter(std::iter::once(start..range.end.min(start + SEQUENTIAL_STEP)));
        Self::new(range.clone().step_by(SEQUENTIAL_STEP as usize).map(step), 0)
    }

    /// `None` if it takes a footer to tell.
    fn of(split: &Split, layout: Layout) -> Option<Self> {
        let file = &split.file;
        match layout {
            Layout::Sequential => Some(Self::sequential(with_margins(split))),
            Layout::Columnar if file.bytes <= SMALL_FILE => Some(Self::sequential(0..file.bytes)),
            Layout::Columnar => None,
            Layout::Unread => Some(Self::default()),
        }
    }

    /// Lets go of the steps before the one that the reader has come to.
    fn follow_reader(&mut self, prefetched: &Prefetched) {
        let Some(position) = prefetched.take_position() else { return };
        let Some(passed) = self.steps.iter().position(|step| step.span.contains(&position)) else { return };
        self.steps.drain(..passed).for_each(|step| prefetched.release(&step.span));
        self.begun = self.begun.saturating_sub(passed).max(1);
    }

    /// Asks for steps while there is room, and says whether none is left. One that could never fit is left to the reader.
    fn ask(&mut self, prefetched: &Prefetched, room: &mut Room) -> bool {
        while let Some(Step { ranges, .. }) = self.steps.get(self.begun) {
            let bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
            if bytes <= room.most {
                if !room.take(bytes) {
                    return false;
                }
                ranges.iter().for_each(|range| prefetched.start(range));
            }
            self.begun += 1;
        }
        true
    }
}

/// The memory for what is fetched ahead.
struct Room {
    reservation: Reservation,
    held: u64,
    /// The most for now, and the most ever.
    allowed: u64,
    most: u64,
}

impl Room {
    fn hold(&mut self, bytes: u64) {
        if bytes != self.held {
            self.held = bytes;
            self.reservation.take_up_to(bytes as usize);
        }
    }

    fn take(&mut self, bytes: u64) -> bool {
        let wanted = self.held + bytes;
        let is_granted = wanted <= self.allowed && self.reservation.try_work(wanted as usize);
        if is_granted {
            self.held = wanted;
        }
        is_granted
    }
}

struct Upcoming {
    file: FileTask,
    /// `None` for a local file.
    prefetched: Option<Prefetched>,
    /// `None` until its footer has been read.
    steps: Option<Steps>,
}

impl Upcoming {
    fn bytes(&self) -> u64 {
        self.prefetched.as_ref().map_or(0, Prefetched::bytes)
            + self.steps.as_ref().map_or(0, |steps| steps.footer_bytes)
    }
}

/// Asks for the end of a columnar file, unless its footer is at hand.
pub fn start_tail(prefetched: &Prefetched, file: &FileInfo) {
    if !footer_cache::has(file) {
        prefetched.start(&(file.bytes.saturating_sub(TAIL)..file.bytes));
    }
}

/// Asks for the first step of a split that is read from start to end.
pub fn start_split(prefetched: &Prefetched, split: &Split) {
    let Range { start, end } = with_margins(split);
    prefetched.start(&(start..end.min(start + SEQUENTIAL_STEP)));
}

fn with_margins(Split { file, start, end }: &Split) -> Range<u64> {
    start.saturating_sub(BEFORE_SPLIT)..file.bytes.min(end + AFTER_SPLIT)
}

/// What `read` makes of each item. Meanwhile `ask` is called for later ones, until they hold `most` bytes.
pub fn in_turn<'a, T, R>(
    items: &'a [T],
    most: usize,
    ask: impl Fn(&T) -> Option<Prefetched> + 'a,
    mut read: impl FnMut(&T) -> R + 'a,
) -> impl Iterator<Item = (&'a T, R)> {
    let mut asked: VecDeque<Option<Prefetched>> = VecDeque::new();
    items.iter().enumerate().map(move |(at, item)| {
        while asked.len() < MAX_FILES
            && asked.iter().flatten().map(Prefetched::bytes).sum::<u64>() < most as u64
            && let Some(later) = items.get(at + asked.len())
        {
            asked.push_back(ask(later));
        }
        (item, serve(asked.pop_front().flatten().as_ref(), || read(item)))
    })
}

/// Calls `read`, with what has been prefetched if anything has.
fn serve<T>(prefetched: Option<&Prefetched>, read: impl FnOnce() -> T) -> T {
    match prefetched {
        Some(prefetched) => prefetched.serve(read),
        None => read(),
    }
}

/// The batches of all of a task's files.
pub struct ReadAhead {
    scan: Arc<FileScan>,
    schema: SchemaRef,
    pushdown: Pushdown,
    task: Task,
    /// The rest of the first upcoming file, once that is open.
    batches: Option<Batches>,
    upcoming: VecDeque<Upcoming>,
    later: std::vec::IntoIter<FileTask>,
    room: Room,
}

impl ReadAhead {
    pub fn new(scan: Arc<FileScan>, files: Vec<FileTask>, schema: SchemaRef, pushdown: Pushdown, task: Task) -> Self {
        let most = MAX_BYTES.min(Limits::of(&task).read_ahead as u64);
        let room = Room { reservation: task.budget().reserve(), held: 0, allowed: most.min(FIRST_BYTES), most };
        Self { scan, schema, pushdown, task, batches: None, upcoming: VecDeque::new(), later: files.into_iter(), room }
    }

    fn ask_ahead(&mut self) {
        let Self { scan, schema, pushdown, task, upcoming, room, .. } = self;
        for file in self.later.by_ref().take(MAX_FILES - upcoming.len()) {
            let prefetched = Prefetched::of(&file.split.file);
            let steps = prefetched.as_ref().and_then(|_| Steps::of(&file.split, scan.layout(schema)));
            upcoming.push_back(Upcoming { file, prefetched, steps });
        }
        room.hold(upcoming.iter().map(Upcoming::bytes).sum());
        // Footers must leave most of the room to the rows that come before them.
        let footers_ahead = (room.allowed / 4 / TAIL) as usize;
        for Upcoming { file, prefetched, steps } in upcoming.iter().take(1 + footers_ahead) {
            if let (Some(prefetched), None) = (prefetched, steps)
                && prefetched.bytes() == 0
                && !footer_cache::has(&file.split.file)
                && room.take(TAIL)
            {
                start_tail(prefetched, &file.split.file);
            }
        }
        for (place, Upcoming { file, prefetched, steps }) in upcoming.iter_mut().enumerate() {
            let Some(prefetched) = prefetched else { continue };
            let has_footer =
                || if prefetched.bytes() == 0 { footer_cache::has(&file.split.file) } else { prefetched.has_arrived() };
            let steps = match steps {
                Some(steps) => steps,
                // The reader is about to wait for the first file's footer in any case.
                None if place == 0 || room.held < room.allowed && has_footer() => {
                    let found = prefetched.serve(|| scan.steps(file, schema, pushdown, task)).unwrap_or_default();
                    prefetched.take_position();
                    room.hold(room.held + found.footer_bytes);
                    steps.insert(found)
                }
                None => return,
            };
            if !steps.ask(prefetched, room) {
                return;
            }
        }
    }

    /// The next batch of the first upcoming file.
    fn next_in_file(&mut self) -> Option<Result<RecordBatch>> {
        let Upcoming { file, prefetched, steps } = self.upcoming.front_mut()?;
        let batch = serve(prefetched.as_ref(), || match &mut self.batches {
            Some(batches) => batches.next(),
            None => match self.scan.read(file, &self.schema, &self.pushdown, &self.task) {
                Ok(batches) => self.batches.insert(batches).next(),
                Err(error) => {
                    self.batches = Some(Box::new(std::iter::empty()));
                    Some(Err(error))
                }
            },
        });
        if let (Some(prefetched), Some(steps)) = (prefetched, steps) {
            steps.follow_reader(prefetched);
        }
        batch
    }
}

impl Iterator for ReadAhead {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.ask_ahead();
            let batch = self.next_in_file();
            self.room.allowed = self.room.most;
            if batch.is_some() {
                return batch;
            }
            self.batches = None;
            self.upcoming.pop_front()?;
        }
    }
}
