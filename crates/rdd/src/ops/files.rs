//! Datasets read from files.

use std::sync::Arc;

use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Task, TaskError, TaskResult};
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::{self, Lines, Listing, Split};

use crate::batches::{self, BATCH_BYTES, BATCH_RECORDS, Batches};
use crate::graph::{Shape, Site};
use crate::{Context, Data, Rdd};

impl Context {
    /// See `firesteel::SparkContext::text_file`.
    #[track_caller]
    pub fn text_file(&self, path: impl AsRef<str>) -> Rdd<String> {
        self.files(&Site::of("text_file"), path.as_ref(), true, (), |(), task, split| {
            parse_lines(task, split, |line| Ok(Some(String::from_utf8_lossy(line).into_owned())))
        })
    }

    /// See `firesteel::SparkContext::whole_text_files`.
    #[track_caller]
    pub fn whole_text_files(&self, path: impl AsRef<str>) -> Rdd<(String, String)> {
        self.files(&Site::of("whole_text_files"), path.as_ref(), false, (), |(), task, split| {
            let mut file = Lines::open(split, task.max_record_bytes())?;
            let text = String::from_utf8_lossy(file.whole_text()?).into_owned();
            task.metrics().input_bytes += file.position();
            Ok(batches::from_iter(task, [(split.file.path.clone(), text)]))
        })
    }

    /// See `firesteel::SparkContext::json_lines`.
    #[track_caller]
    pub fn json_lines<T: Data>(&self, path: impl AsRef<str>) -> Rdd<T> {
        self.files(&Site::of("json_lines"), path.as_ref(), true, (), |(), task, split| {
            parse_lines(task, split, |line| {
                let record = (!line.trim_ascii().is_empty()).then(|| serde_json::from_slice(line)).transpose();
                record.map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
            })
        })
    }

    /// See `firesteel::SparkContext::binary_records`.
    #[track_caller]
    pub fn binary_records(&self, path: impl AsRef<str>, length: usize) -> Rdd<Vec<u8>> {
        self.files(&Site::of("binary_records"), path.as_ref(), true, length, |&length, task, split| {
            let records = input::fixed_records(split, length, task.max_record_bytes())?;
            task.metrics().input_bytes += split.end - split.start;
            Ok(batches::from_results(task, records.map(|record| Ok(record?))))
        })
    }

    /// A dataset of what `read` gives for each split. `read` captures nothing.
    pub(super) fn files<S: Data, T: Data>(
        &self,
        site: &Site,
        path: &str,
        may_cut: bool,
        state: S,
        read: impl Fn(&S, &Task, &Split) -> TaskResult<Batches<T>> + Send + Sync + 'static,
    ) -> Rdd<T> {
        let settings = self.driver.settings();
        let place = |path: &str| settings.data_locations.of(path);
        let cut = |files: &[FileInfo]| {
            let partitions = input::plan_splits(files, settings.split_sizes, may_cut, place);
            partitions.into_iter().map(|(_, splits)| splits).collect()
        };
        self.files_cut_by(site, path, cut, state, read)
    }

    /// Like [`files`](Self::files). `cut` gives the splits of each partition, of which there is at least one.
    pub(crate) fn files_cut_by<S: Data, T: Data>(
        &self,
        site: &Site,
        path: &str,
        cut: impl FnOnce(&[FileInfo]) -> Vec<Vec<Split>>,
        state: S,
        read: impl Fn(&S, &Task, &Split) -> TaskResult<Batches<T>> + Send + Sync + 'static,
    ) -> Rdd<T> {
        let read = Code::new(read);
        let listed = Listing::flat(path).map(Arc::new).and_then(|now| Ok((self.driver.as_first_seen(&now)?, now)));
        let planned = listed.map_err(|error| site.error(error)).map(|(seen, listing)| {
            let splits = cut(seen.files());
            let places = &self.driver.settings().data_locations;
            let hints = splits.iter().map(|splits| places.of(&splits[0].file.path).to_vec()).collect();
            (Shape { hints, listings: vec![listing], ..Shape::source(splits.len()) }, (splits, state))
        });
        Rdd::new(&self.driver, site, planned, move |state, step| {
            let state = state.clone();
            let task = step.task.clone();
            let partition = step.partition as usize;
            let mut opened = 0;
            Ok(batches::chain(std::iter::from_fn(move || {
                let split = state.0[partition].get(opened);
                opened += 1;
                task.set_input(split.map(|split| split.file.path.as_str()));
                let split = split?;
                Some(split.file.check_is_not_gone().map_err(Into::into).and_then(|()| read(&state.1, &task, split)))
            })))
        })
    }
}

/// `parse` gives a line's record if it has one, or says what is wrong with it.
fn parse_lines<T: Data>(
    task: &Task,
    split: &Split,
    parse: impl Fn(&[u8]) -> Result<Option<T>, String> + 'static,
) -> TaskResult<Batches<T>> {
    let mut lines = Lines::open(split, task.max_record_bytes())?;
    let counted = task.clone();
    Ok(batches::from_fn(task, move || {
        let mut batch = Vec::new();
        let start = lines.position();
        while batch.is_empty() || batch.len() < BATCH_RECORDS && lines.position() - start < BATCH_BYTES as u64 {
            let Some(line) = lines.next_line()? else { break };
            batch.extend(parse(line).map_err(|problem| TaskError::fatal(format!("{}: {problem}", lines.place())))?);
        }
        counted.metrics().input_bytes += lines.position() - start;
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }))
}
