//! Datasets read from files.

use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Task, TaskError, TaskResult};
use firesteel_storage::input::{self, Lines, Split};

use crate::batches::{self, BATCH_BYTES, BATCH_RECORDS, Batches};
use crate::graph::{Shape, Site};
use crate::{Data, Rdd, SparkContext};

impl SparkContext {
    /// The lines of a file, of the files in a folder, or of the files that a glob matches. The path may be local,
    /// `s3://`, `gs://` or `abfss://`.
    ///
    /// Names that start with `_` or `.` are skipped, and `.gz` and `.zst` files are decompressed. A line ends at LF, CRLF
    /// or CR, a byte order mark is dropped, and bytes that are not UTF-8 become U+FFFD. The files are listed now, and
    /// every executor must see the same paths.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/a.txt"), "one\r\ntwo")?;
    /// assert_eq!(sc.text_file(format!("{dir}/*.txt")).collect()?, ["one", "two"]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn text_file(&self, path: impl AsRef<str>) -> Rdd<String> {
        self.files(&Site::of("text_file"), path.as_ref(), true, (), |(), task, split| {
            // The lossy reader is several times slower, even on sound text.
            parse_lines(task, split, |line| {
                Ok(Some(
                    str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line).into_owned(), str::to_owned),
                ))
            })
        })
    }

    /// Each file's path and its whole text. A file may be up to a quarter of an executor's memory budget.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/a.txt"), "one\ntwo\n")?;
    /// assert_eq!(sc.whole_text_files(format!("{dir}")).collect()?, [(format!("{dir}/a.txt"), "one\ntwo\n".to_owned())]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn whole_text_files(&self, path: impl AsRef<str>) -> Rdd<(String, String)> {
        self.files(&Site::of("whole_text_files"), path.as_ref(), false, (), |(), task, split| {
            let mut file = Lines::open(split, task.max_record_bytes())?;
            let text = String::from_utf8_lossy(file.whole_text()?).into_owned();
            task.metrics().input_bytes += file.position();
            Ok(batches::from_iter(task, [(split.file.path.clone(), text)]))
        })
    }

    /// The JSON value on each line that is not blank. A line that is not a `T` fails the job, with its file and place.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Click { user: String, at: u64 }
    ///
    /// std::fs::write(format!("{dir}/clicks.json"), r#"{"user": "a", "at": 7}"#)?;
    /// assert_eq!(sc.json_lines::<Click>(format!("{dir}/clicks.json")).map(|click| click.at).collect()?, [7]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn json_lines<T: Data>(&self, path: impl AsRef<str>) -> Rdd<T> {
        self.files(&Site::of("json_lines"), path.as_ref(), true, (), |(), task, split| {
            parse_lines(task, split, |line| {
                let record = (!line.trim_ascii().is_empty()).then(|| serde_json::from_slice(line)).transpose();
                record.map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
            })
        })
    }

    /// The records of files in which each takes `length` bytes. A compressed file, or one with bytes left over, fails the job.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/pairs.bin"), [1, 2, 3, 4])?;
    /// assert_eq!(sc.binary_records(format!("{dir}/pairs.bin"), 2).collect()?, [[1, 2], [3, 4]]);
    /// # Ok(()) }).unwrap();
    /// ```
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
        let read = Code::new(read);
        let planned = input::list(path).map_err(|error| site.error(error)).map(|files| {
            let settings = self.driver.settings();
            let partitions =
                input::plan_splits(&files, settings.split_sizes, may_cut, |path| settings.data_locations.of(path));
            let (hints, splits): (Vec<_>, Vec<Vec<Split>>) =
                partitions.into_iter().map(|(places, splits)| (places.to_vec(), splits)).unzip();
            (Shape { hints, ..Shape::source(splits.len()) }, (splits, state))
        });
        Rdd::new(&self.driver, site, planned, move |state, step| {
            let (state, task, partition) = (state.clone(), step.task.clone(), step.partition as usize);
            let mut opened = 0;
            Ok(batches::chain(std::iter::from_fn(move || {
                let split = state.0[partition].get(opened);
                opened += 1;
                task.set_input(split.map(|split| split.file.path.as_str()));
                Some(read(&state.1, &task, split?))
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
        let (mut batch, start) = (Vec::new(), lines.position());
        while batch.is_empty() || batch.len() < BATCH_RECORDS && lines.position() - start < BATCH_BYTES as u64 {
            let Some(line) = lines.next_line()? else { break };
            batch.extend(parse(line).map_err(|problem| TaskError::Fatal(format!("{}: {problem}", lines.place())))?);
        }
        counted.metrics().input_bytes += lines.position() - start;
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }))
}
