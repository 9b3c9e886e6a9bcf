//! Datasets read from files.

use firesteel_storage::input::{self, Lines, Split};

use crate::batches::{self, BATCH_BYTES, BATCH_RECORDS};
use crate::graph::{Shape, Site};
use crate::{Rdd, SparkContext};

impl SparkContext {
    /// The lines of a file, of the files in a folder, or of the files that a glob matches.
    ///
    /// Names that start with `_` or `.` are skipped. A line ends at LF, CRLF or CR, a byte order mark is dropped, and
    /// bytes that are not UTF-8 become U+FFFD. The files are listed now, and every executor must see the same paths.
    #[track_caller]
    pub fn text_file(&self, path: impl AsRef<str>) -> Rdd<String> {
        let site = Site::of("text_file");
        let planned = input::list(path.as_ref()).map_err(|error| site.error(error)).map(|files| {
            let settings = self.driver.settings();
            let partitions =
                input::plan_splits(&files, settings.split_sizes, true, |path| settings.data_locations.of(path));
            let (hints, splits): (Vec<_>, Vec<Vec<Split>>) =
                partitions.into_iter().map(|(places, splits)| (places.to_vec(), splits)).unzip();
            (Shape { hints, ..Shape::source(splits.len()) }, splits)
        });
        Rdd::new(&self.driver, &site, planned, |splits, step| {
            let mut splits = splits[step.partition as usize].clone().into_iter();
            let mut open: Option<Lines> = None;
            let task = step.task.clone();
            Ok(batches::from_fn(&step.task, move || {
                loop {
                    let lines = match &mut open {
                        Some(lines) => lines,
                        closed => {
                            let split = splits.next();
                            task.set_input(split.as_ref().map(|split| split.file.path.as_str()));
                            let Some(split) = split else { return Ok(None) };
                            closed.insert(Lines::open(&split, (task.budget().total() / 4).max(1 << 20))?)
                        }
                    };
                    let (mut batch, start) = (Vec::new(), lines.position());
                    while batch.len() < BATCH_RECORDS && lines.position() - start < BATCH_BYTES as u64 {
                        let Some(line) = lines.next_line()? else { break };
                        batch.push(String::from_utf8_lossy(line).into_owned());
                    }
                    task.metrics().input_bytes += lines.position() - start;
                    if !batch.is_empty() {
                        return Ok(Some(batch));
                    }
                    open = None;
                }
            }))
        })
    }
}
